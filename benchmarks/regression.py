"""Intervals beside conformalised LightGBM's, and other losses beside CatBoost's.

Takes the folders that ``tables.py`` describes, and uses their regression tables without a time.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import mean_absolute_error, mean_tweedie_deviance
from sklearn.model_selection import train_test_split
from tables import for_lightgbm, for_peers, geometric, logged, markdown, tables

from rosenblatt import TabularRegressor

CATBOOST_LOSSES = {"absolute_error": "MAE", "tweedie": "Tweedie:variance_power=1.5"}
TASKS = ["interval", *CATBOOST_LOSSES]


def conformal_lightgbm(entry, rows):
    """Conformalised quantile regression (Romano, Patterson and Candès, 2019)."""
    from lightgbm import LGBMRegressor

    X, X_test, y, _ = for_lightgbm(entry, rows)
    X, X_held, y, y_held = train_test_split(X, y, test_size=0.15, random_state=0)
    low, high = (
        LGBMRegressor(objective="quantile", alpha=level, n_estimators=300, verbose=-1).fit(X, y)
        for level in (0.05, 0.95)
    )
    misses = np.maximum(low.predict(X_held) - y_held, y_held - high.predict(X_held))
    margin = np.quantile(misses, 0.9 * (1 + 1 / len(misses)), method="higher")
    return low.predict(X_test) - margin, high.predict(X_test) + margin


def interval_score(low, high, y):
    return float(np.mean(high - low + 20 * np.abs(y - np.clip(y, low, high))))


def catboost(entry, rows, loss):
    from catboost import CatBoostRegressor

    X, X_test, y, _ = for_peers(entry, rows)
    unit = y.mean() if loss == "tweedie" else 1.0  # its Tweedie loss diverges on large targets
    options = {"cat_features": entry["categorical"], "verbose": 0, "allow_writing_files": False}
    model = CatBoostRegressor(loss_function=CATBOOST_LOSSES[loss], **options)
    return unit * model.fit(X, y / unit).predict(X_test)


def measure(name, entry, rows, seed):
    (who, task), y = name.split(), rows.y_test
    model = TabularRegressor(categorical_features=entry["categorical"], random_state=seed)
    if task != "interval":
        if who == "peer":
            found = catboost(entry, rows, task)
        else:
            found = model.set_params(loss=task).fit(rows.X, rows.y).predict(rows.X_test)
        if task == "tweedie":
            return {"loss": mean_tweedie_deviance(y, found, power=1.5)}
        return {"loss": mean_absolute_error(y, found)}
    if who == "peer":
        return {"loss": interval_score(*conformal_lightgbm(entry, rows), y)}
    low, high = model.fit(rows.X, rows.y).predict_interval(rows.X_test).T
    inside = ((low <= y) & (y <= high))[model.predict(rows.X_test).argsort()]
    return {
        "loss": interval_score(low, high, y),
        "covers": inside.mean(),
        "fifths": [fifth.mean() for fifth in np.array_split(inside, 5)],
    }


def summarise(results):
    losses = results.pivot_table("loss", "table", "model", geometric)
    ratios = pd.DataFrame({task: losses[f"ours {task}"] / losses[f"peer {task}"] for task in TASKS})
    ratios.loc["**All**"] = geometric(ratios)
    ours = results[results.model == "ours interval"].groupby("table")
    shares = {
        "90% covers": ours.covers.mean(),
        "in the worst fifth": ours.fifths.agg(lambda each: np.mean(list(each), axis=0).min()),
    }
    cells = ratios.map("{:.2f}".format).join(pd.DataFrame(shares).map("{:.1%}".format))
    print(markdown(cells.fillna("").replace("nan", "")))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--splits", type=int, nargs="+", default=[0])
    parser.add_argument("--who", nargs="+", choices=["peer", "ours"], default=["peer", "ours"])
    parser.add_argument("--log", type=Path, help="keep results here, and skip those it has")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    jobs = (
        (f"{who} {task}", entry, X, y, seed)
        for seed in arguments.splits
        for task in TASKS
        for entry, X, y in tables(*arguments.folders)
        if entry["task"] == "regression" and not entry["time"]
        if task != "tweedie" or y.min() >= 0
        for who in arguments.who
    )
    summarise(logged(arguments.log, jobs, measure))


if __name__ == "__main__":
    main()

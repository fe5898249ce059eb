"""Accuracy and time beside CatBoost, LightGBM and scikit-learn, on a folder of tables.

The folder holds CSV files and an ``index.json``: a list of objects with ``name``, ``file``,
``target``, ``task`` ("regression" or anything else) and ``categorical`` (column names).
"""

import argparse
import json
import warnings
from pathlib import Path
from time import perf_counter

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn import compose, impute, neural_network, preprocessing
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from rosenblatt import TabularClassifier, TabularRegressor
from rosenblatt.plot.style import PALETTE

EFFORTS = ["fast", "default", "best"]
MODELS = ["CatBoost", "LightGBM", "scikit-learn", *EFFORTS]


def tables(folder):
    for entry in json.loads((folder / "index.json").read_text()):
        X = pd.read_csv(folder / entry["file"], keep_default_na=False, na_values=[""])
        y = X.pop(entry["target"]).to_numpy()
        yield entry, X, y


def one_hot(categorical):
    return compose.make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore", max_categories=100), categorical),
        remainder=make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler()),
        sparse_threshold=0,
    )


def test_loss(model, X, y, regression):
    """RMSE, or log loss with probabilities clipped at 1e-7."""
    if regression:
        return float(np.sqrt(np.mean((model.predict(X) - y) ** 2)))
    right = model.predict_proba(X) * (y[:, None] == np.asarray(model.classes_))
    return float(-np.log(right.sum(axis=1).clip(1e-7)).mean())


def build(name, X, categorical, regression):
    """A model with its defaults, and the table in the form that it takes."""
    if name in EFFORTS:
        kind = TabularRegressor if regression else TabularClassifier
        return kind(effort=name, categorical_features=categorical, random_state=0), X
    X = X.assign(
        **{column: X[column].astype(object).fillna("").astype(str) for column in categorical}
    )
    if name == "CatBoost":
        import catboost

        kind = catboost.CatBoostRegressor if regression else catboost.CatBoostClassifier
        return kind(cat_features=categorical, verbose=0, allow_writing_files=False), X
    if name == "LightGBM":
        import lightgbm

        X = X.astype(dict.fromkeys(categorical, "category")).set_axis(range(X.shape[1]), axis=1)
        return (lightgbm.LGBMRegressor if regression else lightgbm.LGBMClassifier)(verbose=-1), X
    mlp = neural_network.MLPClassifier(random_state=0)
    if regression:
        mlp = compose.TransformedTargetRegressor(
            neural_network.MLPRegressor(random_state=0), transformer=preprocessing.StandardScaler()
        )
    return make_pipeline(one_hot(categorical), mlp), X


def measure(name, X, y, entry, split):
    regression = entry["task"] == "regression"
    model, X = build(name, X, entry["categorical"], regression)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, random_state=split)
    started = perf_counter()
    model.fit(X, y)
    row = {
        "model": name,
        "table": entry["name"],
        "split": split,
        "seconds": perf_counter() - started,
    }
    row["loss"] = test_loss(model, X_test, y_test, regression)
    if name in EFFORTS:
        row["score_bias"] = model.validation_score_ - model.score(X_test, y_test)
        row["loss_bias"] = model.validation_loss_ / row["loss"]
        if regression:
            low, high = model.predict_interval(X_test).T
            row["covered"] = float(np.mean((low <= y_test) & (y_test <= high)))
    return row


def geometric(values):
    return np.exp(np.log(values).mean())


def markdown(frame):
    lines = [["", *frame.columns], ["---"] * (frame.shape[1] + 1), *frame.reset_index().values]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def summarise(results, chart):
    """Losses are divided by CatBoost's on the same split. Times are means over the splits."""
    reference = results[results.model == "CatBoost"].set_index(["table", "split"]).loss
    results = results.join(reference.rename("reference"), on=["table", "split"])
    by_table = results.assign(ratio=results.loss / results.reference).groupby(
        ["table", "model"], sort=False
    )
    names = [name for name in MODELS if name in set(results.model)]
    ratios, times = (
        by_table.ratio.agg(geometric).unstack()[names],
        by_table.seconds.mean().unstack()[names],
    )
    ratios.loc["**All**"], times.loc["**All**"] = geometric(ratios), times.sum()
    print(markdown(ratios.map("{:.3f}".format) + times.map(" ({:.1f} s)".format)), "\n")
    ours = results[results.model == "default"].groupby("table", sort=False)
    honesty = {
        "validation − test score": ours.score_bias.mean().map("{:+.4f}".format),
        "validation ÷ test loss": ours.loss_bias.agg(geometric).map("{:.3f}".format),
        "90% intervals cover": ours.covered.mean().map("{:.1%}".format).replace("nan%", ""),
    }
    print(markdown(pd.DataFrame(honesty)))
    if chart:
        draw(times.iloc[-1], ratios.iloc[-1], chart)


def draw(times, ratios, path):
    figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
    for name in times.index:
        point, ours = (times[name], ratios[name]), name in EFFORTS
        ax.scatter(*point, 60, PALETTE[not ours], "o" if ours else "s")
        label = f"Rosenblatt, {name}" if ours else name
        ax.annotate(label, point, (0, 8), textcoords="offset points", ha="center")
    ax.set(
        xscale="log",
        xlabel="seconds to fit every table",
        ylabel="loss ÷ CatBoost's (lower is better)",
    )
    ax.xaxis.set_major_formatter("{x:g}")
    ax.margins(0.15)
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--splits", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--log", type=Path, help="keep results here, and skip those it has")
    parser.add_argument("--chart", metavar="FILE.png")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    log = arguments.log
    rows = list(map(json.loads, log.read_text().splitlines())) if log and log.exists() else []
    done = {(row["model"], row["table"], row["split"]) for row in rows}
    for split in arguments.splits:
        for entry, X, y in tables(arguments.folder):
            for name in arguments.models:
                if (name, entry["name"], split) not in done:
                    rows.append(measure(name, X, y, entry, split))
                    if log:
                        with log.open("a") as file:
                            print(json.dumps(rows[-1]), file=file)
    summarise(pd.DataFrame(rows), arguments.chart)


if __name__ == "__main__":
    main()

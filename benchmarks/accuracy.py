"""Accuracy and time beside CatBoost and LightGBM, on folders of tables (see ``tables.py``)."""

import argparse
import warnings
from pathlib import Path
from time import perf_counter

import matplotlib.pyplot as plt
import numpy as np
from sklearn.utils import shuffle
from tables import for_lightgbm, for_peers, geometric, logged, markdown, tables, test_loss

from rosenblatt import TabularClassifier, TabularRegressor
from rosenblatt.plot.style import PALETTE

EFFORTS = ["fast", "default", "best"]
MODELS = ["CatBoost", "LightGBM", *EFFORTS]


def build(name, entry, rows, seed):
    """A model with its defaults, and the rows in the form that it takes."""
    regression, categorical = entry["task"] == "regression", entry["categorical"]
    if name == "CatBoost":
        import catboost

        kind = catboost.CatBoostRegressor if regression else catboost.CatBoostClassifier
        model = kind(cat_features=categorical, verbose=0, allow_writing_files=False)
        return model, for_peers(entry, rows)
    if name == "LightGBM":
        import lightgbm

        kind = lightgbm.LGBMRegressor if regression else lightgbm.LGBMClassifier
        return kind(verbose=-1), for_lightgbm(entry, rows)
    kind = TabularRegressor if regression else TabularClassifier
    return kind(effort=name, categorical_features=categorical, random_state=seed), rows


def measure(name, entry, rows, seed):
    regression, started = entry["task"] == "regression", perf_counter()
    model, (X, X_test, y, y_test) = build(name, entry, rows, seed)
    if not entry["text"]:  # a peer's text features are part of its fit
        started = perf_counter()
    model.fit(X, y)
    row = {"seconds": perf_counter() - started}
    row["loss"] = test_loss(model, X_test, y_test, regression)
    if name in EFFORTS:
        row["over_reported"] = row["loss"] / model.validation_loss_
        if regression:
            low, high = model.predict_interval(X_test).T
            row["covered"] = float(np.mean((low <= y_test) & (y_test <= high)))
            row["total"] = float(model.predict(X).sum() / y.sum())
    return row


def summarise(results, chart):
    """Losses are divided by CatBoost's on the same split. Times are means over the splits."""
    results["rows"] = results.split.where(results.kind != "time", 0)
    reference = results[results.model == "CatBoost"].set_index(["table", "rows"]).loss
    results = results.join(reference.rename("reference"), on=["table", "rows"])
    results["ratio"] = results.loss / results.reference
    names, keys = [name for name in MODELS if name in set(results.model)], ["kind", "table"]
    ratios = results.pivot_table("ratio", keys, "model", geometric)[names]
    times = results.pivot_table("seconds", keys, "model").reindex_like(ratios)

    def cells(ratios, times):
        return ratios.map("{:.3f}".format) + times.map(" ({:.1f} s)".format).replace(" (nan s)", "")

    kinds = cells(ratios.groupby("kind").agg(geometric), times.groupby("kind").sum(min_count=1))
    for kind, each in ratios["default"].groupby("kind"):
        kinds.loc[kind, "default wins"] = f"{(each < 1).sum()} of {len(each)}"
        kinds.loc[kind, "its worst"] = f"{each.idxmax()[1]}, {each.max():.2f}"
    ours = results[results.model == "default"].groupby(keys)
    each = cells(ratios, times).assign(
        **{
            "test ÷ reported": ours.over_reported.agg(geometric).map("{:.2f}".format),
            "90% covers": ours.covered.mean().map("{:.0%}".format).replace("nan%", ""),
        }
    )
    print(markdown(kinds), markdown(each.droplevel("kind")), sep="\n\n", end="\n\n")
    print("Test ÷ reported loss:", ours.over_reported.agg(geometric).groupby("kind").agg(geometric))
    print("Predicted ÷ true total, least and most:", *ours.total.mean().agg(["min", "max"]))
    if chart:
        timed = times.dropna().index
        draw(times.loc[timed].sum(), geometric(ratios.loc[timed]), chart)


def draw(times, ratios, path):
    figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
    for name in times.index:
        point, ours = (times[name], ratios[name]), name in EFFORTS
        ax.scatter(*point, 60, PALETTE[not ours], "o" if ours else "s")
        label = f"Rosenblatt, {name}" if ours else name
        ax.annotate(label, point, (0, 8), textcoords="offset points", ha="center")
    ax.set(
        xscale="log",
        xlabel="seconds to fit all the tables",
        ylabel="loss ÷ CatBoost's (lower is better)",
    )
    ax.xaxis.set_major_formatter("{x:g}")
    ax.margins(0.15)
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--splits", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--kinds", nargs="+", help="only tables of these kinds")
    parser.add_argument("--shuffle", action="store_true", help="the training rows' order")
    parser.add_argument("--log", type=Path, help="keep results here, and skip those it has")
    parser.add_argument("--chart", metavar="FILE.png")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    jobs = (
        (name, entry, X, y, seed)
        for seed in arguments.splits
        for entry, X, y in tables(*arguments.folders)
        if entry["kind"] in (arguments.kinds or [entry["kind"]])
        for name in arguments.models
        # A table in time has one split, and only our models are run with several seeds.
        if name in EFFORTS or not entry["time"] or seed == 0
    )

    def shuffled(name, entry, rows, seed):
        X, y = shuffle(rows.X, rows.y, random_state=seed)
        return measure(name, entry, rows._replace(X=X, y=y), seed)

    results = logged(arguments.log, jobs, shuffled if arguments.shuffle else measure)
    summarise(results, arguments.chart)


if __name__ == "__main__":
    main()

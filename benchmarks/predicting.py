"""The time to predict many rows, beside CatBoost, and what distilling costs in loss.

Takes the folders that ``tables.py`` describes, and uses their tables without text or time.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path
from time import perf_counter

import pandas as pd
from accuracy import build
from tables import geometric, markdown, split, tables, test_loss
from timing import race

ROWS, MOST_COLUMNS = 200_000, 100
TARGETS = {"loss": "at most 1.02", "ensemble": "at most 3", "distilled": "at most 0.5"}


def measure(entry, rows):
    regression = entry["task"] == "regression"
    ensemble = build("default", entry, rows, 0)[0].fit(rows.X, rows.y)
    started = perf_counter()
    student = ensemble.distill(rows.X)
    found = {"seconds to distill": perf_counter() - started}
    before, after = (
        test_loss(m, rows.X_test, rows.y_test, regression) for m in (ensemble, student)
    )
    found["loss"] = after / before
    found["reported loss"] = student.validation_loss_ / ensemble.validation_loss_
    if 4 * len(entry["categorical"]) > rows.X.shape[1] or rows.X.shape[1] > MOST_COLUMNS:
        return found  # CatBoost is at its best on numbers
    peer, theirs = build("CatBoost", entry, rows, 0)
    models = {"CatBoost": (peer.fit(theirs.X, theirs.y), theirs.X)}
    models |= {"ensemble": (ensemble, rows.X), "distilled": (student, rows.X)}
    calls = {
        name: partial(
            model.predict if regression else model.predict_proba,
            X.sample(ROWS, replace=True, random_state=0),
        )
        for name, (model, X) in models.items()
    }
    times = race(calls, 3)
    reference = times.pop("CatBoost")
    return found | {"CatBoost's seconds": reference} | {n: t / reference for n, t in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    results = {
        entry["name"]: measure(entry, split(entry, X, y, 0))
        for entry, X, y in tables(*arguments.folders)
        if not entry["text"] and not entry["time"]
    }
    results = pd.DataFrame(results).T
    results.loc["**All**"] = geometric(results)
    print(markdown(results.map("{:.3f}".format).replace("nan", "")))
    print("Losses are over the ensemble's, and times over CatBoost's. Targets:", TARGETS)


if __name__ == "__main__":
    main()

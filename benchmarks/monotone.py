"""What a true monotone constraint costs, on one table of a folder as `accuracy.py` takes it."""

import argparse
import warnings
from pathlib import Path

import numpy as np
from accuracy import build
from tables import split, tables, test_loss


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("table")
    parser.add_argument("column")
    parser.add_argument("direction", type=int, choices=[-1, 1])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    entry, X, y = next(one for one in tables(arguments.folder) if one[0]["name"] == arguments.table)
    regression = entry["task"] == "regression"
    model, (X, X_test, y, y_test) = build("default", entry, split(entry, X, y, 10), 0)
    for wanted in (None, {arguments.column: arguments.direction}):
        losses = []
        for seed in arguments.seeds:
            model.set_params(monotonic_cst=wanted, random_state=seed, n_jobs=1).fit(X, y)
            losses.append(test_loss(model, X_test, y_test, regression))
        print(f"{wanted}: mean loss {np.mean(losses):.5g}, of {np.round(losses, 4).tolist()}")


if __name__ == "__main__":
    main()

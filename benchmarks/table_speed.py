"""How the time of a table model's fit and prediction grows, on synthetic tables."""

import warnings
from functools import partial

import numpy as np
import polars as pl
from timing import race

from rosenblatt import TabularClassifier

ROWS = 200_000


def levels():
    """A fit's time for each step, as the difference between a long and a short fit."""
    rng, fits = np.random.default_rng(0), {}
    for count in (20, 10_000):
        X, y = rng.integers(count, size=(ROWS, 20)), rng.integers(2, size=ROWS)
        for steps in (2000, 6000):
            model = TabularClassifier(effort="fast", categorical_features=list(range(20)))
            options = model.set_params(n_members=2).options()
            options.overrides |= {"fewest_steps": steps, "epochs": 0}
            model.options = lambda options=options: options
            fits[count, steps] = partial(model.fit, X, y)
    times = race(fits, 2)
    few, many = (times[count, 6000] - times[count, 2000] for count in (20, 10_000))
    print(f"A step with twenty columns of 10,000 levels, against 20 levels: {many / few:.2f} times")


def million():
    from catboost import CatBoostClassifier

    rng, rows = np.random.default_rng(0), 1_000_000
    numbers = {f"n{i}": rng.normal(size=rows) for i in range(8)}
    words = {f"c{i}": rng.choice(list("abcdefgh"), rows) for i in range(6)}
    X = pl.DataFrame(numbers | words).to_pandas()
    y = (X.n0 + X.n1 * (X.c0 < "d") + rng.normal(size=rows)) > 0
    theirs = CatBoostClassifier(cat_features=list(words), verbose=0, allow_writing_files=False)
    ours = TabularClassifier(random_state=0)
    models = {"Rosenblatt": ours, "CatBoost": theirs}
    calls = {n: partial(m.fit(X[:10_000], y[:10_000]).predict_proba, X) for n, m in models.items()}
    print("Seconds to predict a million rows:", race(calls, 2))
    print("Seconds to fit them:", race({"Rosenblatt": partial(ours.fit, X, y)}, 1))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    levels()
    million()

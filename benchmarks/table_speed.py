"""The table models' speed on synthetic tables: ``python benchmarks/table_speed.py [PART...]``."""

import argparse
import multiprocessing
import re
import warnings
from functools import partial
from pathlib import Path
from time import perf_counter
from unittest import mock

import numpy as np
import pandas as pd
from tables import markdown, test_loss
from timing import Result, race, seconds

from rosenblatt import TabularClassifier, TabularRegressor
from rosenblatt.backends.cpu.engine import CpuEngine
from rosenblatt.training import race as pilots
from rosenblatt.training.teams import train

SHAPES = {"small": (2000, 10), "wide": (4000, 1000), "large": (200_000, 20)}


def synthetic(rows, columns, seed=0):
    """Numbers, and a noisy quantity that has a slope, a product, a wave and a step in them."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)).astype(np.float32)
    y = x[:, :10].sum(axis=1) / 3 + x[:, 0] * x[:, 1] + np.sin(3 * x[:, 2]) + (x[:, 3] > 0.5)
    return pd.DataFrame(x).add_prefix("x"), y + rng.normal(size=rows)


def _step_seconds(count):
    """Within a fit, whose setting up would drown the difference."""
    rng, rows, runs, run = np.random.default_rng(0), 200_000, [], CpuEngine.run
    X, y = rng.integers(count, size=(rows, 20)), rng.integers(2, size=rows)

    def timed(engine, data, orders, rates, step):
        started, losses = perf_counter(), run(engine, data, orders, rates, step)
        runs.append((perf_counter() - started) / len(rates))
        return losses

    options = {"effort": "fast", "n_members": 2, "width": 64, "depth": 2, "random_state": 0}
    with mock.patch.object(CpuEngine, "run", timed):
        TabularClassifier(categorical_features=list(range(20)), **options).fit(X, y)
    return np.median(runs)


def levels():
    few, many = np.min([[_step_seconds(20), _step_seconds(10_000)] for _ in range(3)], axis=0)
    print(f"A step with twenty columns of 10,000 levels, against 20 levels: {many / few:.2f} times")


def _arithmetic(fit):
    """The floating-point operations in the dense layers' three products, over a whole fit."""
    counts = []

    def counting(source, team, folds, *rest):
        train(source, team, folds, *rest)
        rows, weights = source.setup.total_rows, team.members[-1].network.weights
        visits = len(folds) * team.settings.steps(rows) * team.settings.batch_size(rows)
        counts.append(6 * visits * sum(array.size for array in weights))

    with mock.patch.object(pilots, "train", counting):
        fit()
    return sum(counts)


def share():
    square = np.ones((2048, 2048), np.float32)
    for name, shape in SHAPES.items():
        X, y = synthetic(*shape)
        fit = partial(TabularClassifier(random_state=0).fit, X, y > 0)
        times = race({"fit": fit, "NumPy": lambda: square @ square}, 2)
        rate, peak = _arithmetic(fit) / times["fit"], 2 * 2048**3 / times["NumPy"]
        detail = f"{times['fit']:.2f} s; {rate / 1e9:.0f} of {peak / 1e9:.0f} GFLOP/s"
        target = 70 * (name == "large")
        print(Result(f"A {name} table, {shape}", target, 100 * rate / peak, "% of NumPy", detail))


def _million(name):
    if name == "CatBoost":
        from catboost import CatBoostClassifier

        model = CatBoostClassifier(verbose=0, allow_writing_files=False)
    elif name == "LightGBM":
        from lightgbm import LGBMClassifier

        model = LGBMClassifier(verbose=-1)
    else:
        model = TabularClassifier(effort=name, random_state=0)
    (X, y), (X_test, y_test) = synthetic(1_000_000, 20), synthetic(200_000, 20, seed=1)
    fit = seconds(partial(model.fit, X, y > 0))
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return {
        "Log loss": f"{test_loss(model, X_test, y_test > 0, False):.4f}",
        "Fit": f"{fit:.1f} s",
        "Peak memory": f"{int(peak) // 1000} MB",
        "Predict 200,000 rows": f"{race({0: partial(model.predict_proba, X_test)})[0]:.2f} s",
    }


def million():
    """Each model has a process of its own, whose peak memory Linux records."""
    names = ["CatBoost", "LightGBM", "fast", "default"]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        print(markdown(pd.DataFrame(pool.map(_million, names, 1), names)))


def _features(rows):
    rng, (X, y) = np.random.default_rng(0), synthetic(rows, 20)
    words = np.array(["".join(word) for word in rng.choice(list("abcdefghijklm"), (5000, 6))])
    texts = X.assign(note=list(map(" ".join, words[rng.zipf(1.3, (rows, 20)) % len(words)])))
    model, reader = TabularRegressor(random_state=0), TabularRegressor(random_state=0)
    calls = {
        "`fit`": partial(model.fit, X, y),
        "`fit` with twenty words a row": partial(reader.fit, texts, y),
        "`predict`": partial(model.predict, X),
        "`predict` with those words": partial(reader.predict, texts),
        "`predict_quantiles`": partial(model.predict_quantiles, X, [0.1, 0.5, 0.9]),
        "`explain`, 1,000 rows": partial(model.explain, X[:1000]),
        "`drift`": partial(model.drift, X),
        "`report`": lambda: model.report(X, y)._repr_html_(),
        "`distill`": partial(model.distill, X),
    }
    return {name: f"{time:.3f} s" for name, time in race(calls, 1).items()}


def features():
    print(markdown(pd.DataFrame({f"{rows:,} rows": _features(rows) for rows in (1000, 100_000)})))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (levels, share, million, features)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    warnings.simplefilter("ignore")
    for name in parser.parse_args().parts or parts:
        parts[name]()

"""Prediction and online learning, beside onnxruntime, scikit-learn and CatBoost."""

import tempfile
from functools import partial
from pathlib import Path

import catboost
import numpy as np
import onnxruntime
import pandas as pd
from peers import WORKLOADS
from sklearn import neural_network
from timing import CORES, Result, best, race

import rosenblatt


def _sessions(model):
    with tempfile.TemporaryDirectory() as folder:
        model.to_onnx(path := Path(folder) / "model.onnx")
        for threads in sorted({1, CORES}):
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = threads
            options.add_session_config_entry("session.force_spinning_stop", "1")
            yield threads, onnxruntime.InferenceSession(path, options)


def _ratio(work, target, times, peer):
    ours, theirs = best(times, "ours"), best(times, "theirs")
    unit, scale = ("µs", 1e6) if ours < 1e-3 else ("ms", 1e3)
    detail = f"{ours * scale:.3g} against {theirs * scale:,.1f} {unit}"
    return Result(work, target, theirs / ours, f"× {peer}", detail)


def predict():
    X, y = WORKLOADS["default"]._replace(rows=200_000).data()
    model = rosenblatt.MLPClassifier(max_iter=1).fit(X, y)
    for work, target, rows, calls in [("one row", 3, X[:1], 5000), ("200,000 rows", 2, X, 1)]:
        contenders = {"ours": partial(model.predict_proba, rows)}
        for threads, session in _sessions(model):
            contenders[f"theirs {threads}"] = partial(session.run, ["probabilities"], {"X": rows})
        yield _ratio(f"`predict_proba`, {work}", target, race(contenders, 7, calls), "onnxruntime")


def partial_fit():
    X, y = WORKLOADS["default"]._replace(rows=200).data()
    for name, target in [("MLPClassifier", y), ("MLPRegressor", y.astype(np.float32))]:
        contenders = {}
        for side, library in [("ours", rosenblatt), ("theirs", neural_network)]:
            model = getattr(library, name)(max_iter=1).fit(X, target)
            contenders[side] = partial(model.partial_fit, X[:1], target[:1])
        yield _ratio(f"`{name}.partial_fit`, one row", 50, race(contenders, 5, 200), "scikit-learn")


def table_row():
    rng = np.random.default_rng(0)
    numbers = {f"n{i}": rng.normal(size=3000) for i in range(8)}
    words = {f"c{i}": rng.choice(list("abcdefgh"), 3000) for i in range(6)}
    X = pd.DataFrame(numbers | words)
    y = (X["n0"] + X["n1"] * (X["c0"] < "d") + rng.normal(size=3000)) > 0
    ours = rosenblatt.TabularClassifier().fit(X, y)
    theirs = catboost.CatBoostClassifier(
        cat_features=list(words), verbose=0, allow_writing_files=False
    )
    theirs.fit(X, y)
    cells = X.iloc[0].to_dict()
    # CatBoost takes no dict, so it gets its quickest form, a list.
    for form, row, plain in [("dict", cells, list(cells.values())), ("frame", X[:1], X[:1])]:
        contenders = {"ours": partial(ours.predict_proba, row)}
        for threads in sorted({1, CORES}):
            contenders[f"theirs {threads}"] = partial(
                theirs.predict_proba, plain, thread_count=threads
            )
        yield _ratio(
            f"Tabular prediction, one row as a {form}", 2, race(contenders, 5, 200), "CatBoost"
        )

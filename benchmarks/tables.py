"""The accuracy benchmarks' tables, their splits, and the form that each peer takes them in.

A folder holds CSV files and an ``index.json``: a list of objects with ``name``, ``file``,
``target``, ``task`` ("regression" or anything else) and ``categorical`` (column names). An object
may also have a ``kind`` to be grouped by, ``text`` columns and a ``time`` column. Only the peers
are told of those two.
"""

import json
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline


class Split(NamedTuple):
    X: pd.DataFrame
    X_test: pd.DataFrame
    y: np.ndarray
    y_test: np.ndarray


def tables(*folders):
    for folder in folders:
        for entry in json.loads((folder / "index.json").read_text()):
            X = pd.read_csv(
                folder / entry["file"], keep_default_na=False, na_values=[""], low_memory=False
            )
            y = X.pop(entry["target"]).to_numpy()
            yield {"kind": "first", "text": [], "time": None} | entry, X, y


def split(entry, X, y, seed):
    """A random fifth for testing, or the last fifth of a table in time."""
    how = {"shuffle": False} if entry["time"] else {"random_state": seed}
    return Split(*train_test_split(X, y, test_size=0.2, **how))


def for_peers(entry, rows):
    """Categories as strings, a date as six numbers, and a text as 30 SVD components."""
    frames = [rows.X.copy(), rows.X_test.copy()]
    for name in entry["text"]:
        reducer = make_pipeline(
            TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4)),
            TruncatedSVD(30, random_state=0),
        )
        for frame, reduce in zip(frames, (reducer.fit_transform, reducer.transform), strict=True):
            frame[[f"{name} {i}" for i in range(30)]] = reduce(frame.pop(name).fillna(""))
    for frame in frames:
        for name in entry["categorical"]:
            frame[name] = frame[name].astype(object).fillna("").astype(str)
        if entry["time"]:
            dates = pd.to_datetime(frame.pop(entry["time"]))
            frame["date seconds"] = (dates - pd.Timestamp(0)).dt.total_seconds()
            for part in ("weekday", "month", "hour", "day", "dayofyear"):
                frame[f"date {part}"] = getattr(dates.dt, part)
    return rows._replace(X=frames[0], X_test=frames[1])


def for_lightgbm(entry, rows):
    rows = for_peers(entry, rows)
    types = {name: pd.CategoricalDtype(rows.X[name].unique()) for name in entry["categorical"]}
    X, X_test = (x.astype(types).set_axis(range(x.shape[1]), axis=1) for x in rows[:2])
    return rows._replace(X=X, X_test=X_test)


def test_loss(model, X, y, regression):
    """RMSE, or log loss with probabilities clipped at 1e-7."""
    if regression:
        return float(np.sqrt(np.mean((model.predict(X) - y) ** 2)))
    right = model.predict_proba(X) * (y[:, None] == np.asarray(model.classes_))
    return float(-np.log(right.sum(axis=1).clip(1e-7)).mean())


def geometric(values):
    return np.exp(np.log(values).mean())


def markdown(frame):
    lines = [["", *frame.columns], ["---"] * (frame.shape[1] + 1), *frame.reset_index().values]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def logged(log, jobs, measure):
    """``measure(*job)`` for each job, as rows of a frame. A log keeps them from run to run."""
    rows = list(map(json.loads, log.read_text().splitlines())) if log and log.exists() else []
    done = {(row["model"], row["table"], row["split"]) for row in rows}
    for model, entry, X, y, seed in jobs:
        if (model, entry["name"], seed) not in done:
            key = {"model": model, "table": entry["name"], "kind": entry["kind"], "split": seed}
            rows.append(key | measure(model, entry, split(entry, X, y, seed), seed))
            if log:
                with log.open("a") as file:
                    print(json.dumps(rows[-1]), file=file)
    return pd.DataFrame(rows)

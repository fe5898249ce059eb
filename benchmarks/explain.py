"""The error and speed of explanations, what the summaries cost a fit, and drift's false alarms.

python benchmarks/explain.py {error,speed,summaries,drift} FOLDER [TABLE ...]

FOLDER has an index.json, as for accuracy.py.
"""

import argparse
import json
import math
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from timing import Result, race, seconds

from rosenblatt import TabularClassifier, TabularRegressor
from rosenblatt.estimators import tabular
from rosenblatt.inspection.columns import of_every_column, owners
from rosenblatt.inspection.summaries import Summaries


def split(folder, entry, most_columns=None):
    X = pd.read_csv(folder / entry["file"], keep_default_na=False, na_values=[""])
    y = X.pop(entry["target"]).to_numpy()
    X = X.iloc[:, :most_columns]
    kind = TabularRegressor if entry["task"] == "regression" else TabularClassifier
    categorical = [name for name in entry["categorical"] if name in X]
    train, test, y, _ = train_test_split(X, y, test_size=0.2, random_state=0)
    return kind(categorical_features=categorical, random_state=0), train, y, test


def exact(predictor, rows, background):
    """Shapley values by their definition, from every subset of the columns."""
    count = len(predictor.schema.used)
    subsets = (np.arange(2**count)[:, None] >> np.arange(count)) % 2 == 1
    weights = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)] + [0])
    sizes = subsets.sum(axis=1, keepdims=True)
    signed = np.where(subsets, weights[sizes - 1], -weights[sizes])
    values = []
    for row in rows:
        mixed = np.where(subsets[:, None, owners(predictor.schema)], row, background)
        outputs = predictor.from_features(mixed.reshape(-1, len(row)))
        values.append(signed.T @ outputs.reshape(*mixed.shape[:2], -1).mean(axis=1))
    return of_every_column(predictor.schema, np.array(values), axis=1)


def error(folder, entry):
    model, train, y, test = split(folder, entry, 10)
    predictor, rows = model.fit(train, y)._fitted(), test[:10]
    truth = exact(predictor, predictor.features(rows), Summaries.of(predictor).background)
    share = np.abs(model.explain(rows).by_output()[0] - truth).sum() / np.abs(truth).sum()
    return Result(entry["name"], 10, 100 * share, "%", f"{train.shape[1]} columns", at_most=True)


def speed(folder, entry):
    import catboost

    model, train, y, test = split(folder, entry, 20)
    categorical, kept = entry["categorical"], Path(tempfile.gettempdir(), f"{entry['name']}.cbm")
    categorical = [name for name in categorical if name in train]
    as_text = dict.fromkeys(categorical, str)
    kind = "CatBoostRegressor" if entry["task"] == "regression" else "CatBoostClassifier"
    peer = getattr(catboost, kind)(verbose=0, allow_writing_files=False)
    if not kept.exists():
        peer.fit(train.astype(as_text), y, cat_features=categorical).save_model(kept)
    peer.load_model(kept)
    model.fit(train, y)
    pool = catboost.Pool(test[:1000].astype(as_text), cat_features=categorical)
    times = race(
        {
            "ours": lambda: model.explain(test[:1000]),
            "CatBoost": lambda: peer.get_feature_importance(pool, type="ShapValues"),
        }
    )
    detail = ", ".join(f"{name} {taken:.2f} s" for name, taken in times.items())
    return Result(entry["name"], 1, times["ours"] / times["CatBoost"], "×", detail, at_most=True)


def summaries(folder, entry):
    """On one thread and at the least effort, where the share is greatest."""
    model, train, y, _ = split(folder, entry)
    summarise, spent, whole = tabular.store_summaries, [], []
    tabular.store_summaries = lambda *given: spent.append(seconds(lambda: summarise(*given)))
    model.set_params(effort="fast", n_jobs=1)
    while len(whole) < 2 or sum(whole) < 2:
        whole.append(seconds(lambda: model.fit(train, y)))
    tabular.store_summaries = summarise
    detail = f"{min(spent):.3f} of {min(whole):.2f} s, {train.shape[1]} columns"
    return Result(entry["name"], 5, 100 * min(spent) / min(whole), "%", detail, at_most=True)


def drift(folder, entry):
    model, train, y, test = split(folder, entry)
    model.set_params(effort="fast", width=16, depth=1, time_limit=0.3).fit(train, y)
    found = model.drift(test).filter("drifted").select("column", "finding").rows()
    return Result(entry["name"], 0, len(found), "alarms", str(found[:3]), at_most=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    measures = {measure.__name__: measure for measure in (error, speed, summaries, drift)}
    parser.add_argument("measure", choices=measures)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for entry in json.loads((args.folder / "index.json").read_text()):
        if entry["name"] in args.tables or not args.tables:
            print(measures[args.measure](args.folder, entry), flush=True)

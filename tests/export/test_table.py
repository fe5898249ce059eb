"""Exported table models, run by onnxruntime on inputs made as the documentation says."""

import datetime
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

from rosenblatt import TabularClassifier, TabularRegressor, read_table

ROWS = 300


def small(kind, **options):
    return kind(**{"width": 16, "n_members": 2, "effort": "fast", "random_state": 0} | options)


def feed(session, table):
    inputs = {}
    for port in session.get_inputs():
        cells = table[port.name]
        if port.type == "tensor(string)":
            cells = cells.cast(pl.String).fill_null("")
        elif cells.dtype.is_temporal():
            cells = cells.dt.epoch("us") / 1e6
        else:
            cells = cells.cast(pl.Float64)
        inputs[port.name] = cells.to_numpy().reshape(-1, 1)
    return inputs


def difference(session, model, table, y=None):
    """The largest, of a probability or of the standard deviation of ``y``."""
    found = session.run(None, feed(session, table))
    if y is not None:
        expected = model.predict(table)
        assert found[0].shape == expected.shape
        assert (expected.std(axis=0) > 0.1 * np.std(y, axis=0)).all()
        return (np.abs(found[0] - expected) / np.std(y, axis=0)).max()
    expected = model.predict_proba(table)
    assert expected.std(axis=0).max() > 0.01
    runner_up, best = np.sort(expected, axis=1)[:, -2:].T
    assert (found[0] == model.predict(table))[best - runner_up > 1e-4].all()
    return np.abs(found[1] - expected).max()


def damaged(table):
    """With a tenth of every column missing, and a tenth of each category never seen."""
    rng, columns = np.random.default_rng(1), []
    for cells in table:
        draw = rng.random(len(table))
        if cells.dtype == pl.String:
            cells = cells.clone().scatter(np.flatnonzero(draw > 0.9), "never seen")
        columns.append(cells.clone().scatter(np.flatnonzero(draw < 0.1), None))
    return pl.DataFrame(columns)


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(0)
    seconds = rng.integers(-3 * 10**8, 2 * 10**9, ROWS)
    table = pl.DataFrame(
        {
            "size": rng.lognormal(size=ROWS),
            "huge": 1e9 + rng.normal(0, 0.01, ROWS),
            "gappy": pl.Series(np.where(rng.random(ROWS) < 0.2, np.nan, rng.random(ROWS))),
            "pair": rng.integers(2, size=ROWS) * 5,
            "flag": rng.random(ROWS) < 0.5,
            "town": rng.choice(["Köln", "New York", "NA", "東京", ""], ROWS),
            "when": (seconds * 1000).astype("datetime64[ms]"),
            "day": (seconds // 86400).astype("datetime64[D]")[::-1],
            "constant": np.ones(ROWS),
        }
    )
    signal = (pl.col("huge") - 1e9) * 100 + pl.col("flag") + (pl.col("town") == "Köln") * 2
    return table, table.select(signal + pl.col("when").dt.weekday() / 3).to_numpy()[:, 0]


@pytest.mark.parametrize("cuts", [[2], [1, 2, 3]], ids=["binary", "multiclass"])
def test_a_classifier_of_every_kind_of_column(exported, mixed, cuts):
    table, y = mixed
    model = small(TabularClassifier).fit(table, np.array(list("abcd"))[np.digitize(y, cuts)])
    model._adopt(replace(model.model_, head=replace(model.model_.head, inverse_temperature=1.7)))
    session = exported(model)
    assert [port.name for port in session.get_inputs()] == table.columns[:-1]
    assert [port.name for port in session.get_outputs()] == ["label", "probabilities"]
    assert difference(session, model, damaged(table)) < 1e-5
    assert session.run(None, feed(session, table[:0]))[1].shape == (0, len(cuts) + 1)


@pytest.mark.parametrize("several", [False, True])
def test_a_regressor_also_far_from_the_training_rows(exported, mixed, several):
    table, y = mixed
    y = np.column_stack([1e9 + y, -1e-6 * y]) if several else y
    model = small(TabularRegressor).fit(table, y)
    session = exported(model)
    far = table.with_columns(
        pl.col("size") * 1e300, -pl.col("huge"), pl.col("when").dt.offset_by("-400y")
    )
    assert difference(session, model, pl.concat([damaged(table), far]), y) < 1e-5


@pytest.mark.parametrize("column", ["size", "pair", "flag", "town", "day"])
def test_a_table_of_one_column(exported, mixed, column):
    table = mixed[0].select(column)
    y = table[column].rank().to_numpy()
    model = small(TabularRegressor).fit(table, y)
    assert difference(exported(model), model, damaged(table), y) < 1e-5


def test_calendar_features_follow_the_columns_own_clock(exported, mixed):
    zone = datetime.timezone(datetime.timedelta(hours=5, minutes=30))
    when = pd.Series(mixed[0]["when"].to_numpy()).dt.tz_localize(zone)
    y = when.dt.hour.to_numpy(float)
    model = small(TabularRegressor).fit(when.to_frame("when"), y)
    session = exported(model)
    [found] = session.run(None, {"when": np.array([[moment.timestamp()] for moment in when])})
    assert model.schema_.columns[0].spelling.utc_offset == 19_800
    np.testing.assert_allclose(found, model.predict(when.to_frame("when")), atol=1e-4)


def test_categories_match_by_value_as_they_do_in_the_library(exported):
    levels = ["1", "007", "2.5", "3", "03", "Köln"]
    table = pl.DataFrame({"code": levels * 50})
    y = np.arange(ROWS) % 6.0
    model = small(TabularRegressor, categorical_features=["code"]).fit(table, y)
    spelt = ["1.0", "True", "7", "7.0", "2.5", "3", "03", "3.0", "Ko\u0308ln", "8", ""]
    assert difference(exported(model), model, pl.DataFrame({"code": levels + spelt}), y) < 1e-5


def test_columns_keep_their_names_whatever_those_clash_with(exported, mixed):
    table, y = mixed
    names = ["label", "label_", "probabilities", "prediction", 'a "b", [c]', "町", "Concat_0"]
    table = table[:, : len(names)].rename(dict(zip(table.columns, names, strict=False)))
    table = table.with_columns(pl.col("label").alias(f"constant_{i}") for i in range(4))
    model = small(TabularClassifier).fit(table, y > 2)
    session = exported(model)
    assert [port.name for port in session.get_inputs()] == table.columns
    assert [port.name for port in session.get_outputs()] == ["label__", "probabilities_"]
    assert difference(session, model, table) < 1e-5


@pytest.mark.parametrize(("name", "port"), [("", "unnamed"), (None, "x0")])
def test_a_column_without_a_name(exported, mixed, name, port):
    cells = mixed[0].select("size").to_numpy()
    table = cells if name is None else pd.DataFrame(cells, columns=[name])
    model = small(TabularRegressor).fit(table, np.log(cells[:, 0]))
    [found] = exported(model).run(None, {port: cells})
    np.testing.assert_allclose(found, model.predict(table), atol=1e-5)


def test_members_of_different_shapes(exported, mixed):
    table, y = mixed
    one, other = (small(TabularRegressor, depth=d, width=8 * d).fit(table, y) for d in (1, 3))
    networks = [model.model_.members[0] for model in (one, other)]
    one._adopt(replace(one.model_, members=networks, shares=np.array([0.3, 0.7])))
    assert difference(exported(one), one, damaged(table), y) < 1e-5


@pytest.mark.parametrize("columns", [["size", "gappy"], ["town"], ["huge", "town", "when"]])
def test_one_hot_inputs_and_scores_without_probabilities(exported, mixed, columns):
    table, rng = mixed[0].select(columns), np.random.default_rng(0)
    model = TabularClassifier(model="perceptron").fit(table, rng.integers(7, 10, len(table)))
    session, table = exported(model), damaged(table)
    label, scores = session.run(["label", "scores"], feed(session, table))
    np.testing.assert_allclose(scores, model._fitted()(table), atol=1e-5)
    assert label.tolist() == model.predict(table).tolist()


def test_the_real_tables(exported, shared_data):
    worst = {}
    for entry in json.loads((shared_data / "tables" / "index.json").read_text()):
        table = read_table(shared_data / "tables" / entry["file"])
        table = table.sample(min(len(table), 3000), shuffle=True, seed=0)
        y, regression = (
            table.drop_in_place(entry["target"]).to_numpy(),
            entry["task"] == "regression",
        )
        model = small(TabularRegressor if regression else TabularClassifier)
        model.set_params(categorical_features=entry["categorical"]).fit(table[:800], y[:800])
        worst[entry["name"]] = difference(
            exported(model), model, damaged(table), y if regression else None
        )
    assert len(worst) == 14
    assert max(worst.values()) < 1e-4, worst

"""A table in time, with text and codes, through every source of rows, back end and export."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from rosenblatt import TabularClassifier, TabularRegressor, load, words
from rosenblatt.cli import main
from rosenblatt.tables import memory
from rosenblatt.tables.sources import base
from rosenblatt.training.sources import Spilled

SMALL = {"effort": "fast", "width": 32, "random_state": 0}
LEVELS = [0.05, 0.5, 0.95]


@pytest.fixture(scope="module")
def sales():
    """Earlier and later rows. The words, the code and x each explain a third of the target."""
    rng, rows = np.random.default_rng(0), 12_000
    known = np.array(
        [
            "lovely",
            "awful",
            "coat",
            "shirt",
            "blue",
            "wool",
            "very",
            "quite",
            "small",
            "warm",
            "long",
        ]
    )
    good, code, x = rng.integers(2, size=rows), rng.integers(200, size=rows), rng.normal(size=rows)
    frame = pd.DataFrame(
        {
            "date": pd.date_range("2020-01-01", periods=rows, freq="2h"),
            "note": [" ".join([known[g], *rng.choice(known[2:], 4)]) for g in good],
            "code": 1000 + 7 * code,
            "x": x,
            "y": 20 + 2 * good + rng.normal(size=200)[code] + x + rng.normal(0, 0.2, rows),
        }
    )
    return frame[:10_000], frame[10_000:]


def check(model, later):
    assert model.model_.facts["time_column"] == "date"
    assert model.score(later, later.y) > 0.85
    assert model.validation_score_ == pytest.approx(model.score(later, later.y), abs=0.05)
    low, high = model.predict_interval(later).T
    assert np.mean((low < later.y) & (later.y < high)) == pytest.approx(0.9, abs=0.07)


def test_saved(sales, tmp_path):
    model = TabularRegressor(**SMALL).fit(sales[0], "y")
    check(model, sales[1])
    model.save(tmp_path / "model.safetensors")
    np.testing.assert_array_equal(
        load(tmp_path / "model.safetensors").predict_quantiles(sales[1], LEVELS),
        model.predict_quantiles(sales[1], LEVELS),
    )


def test_streamed(sales, monkeypatch):
    monkeypatch.setattr(memory, "memory_budget", lambda: 4_000_000)
    monkeypatch.setattr(base, "BLOCK_SIZE", 50_000)
    spills, blocks = [], Spilled.blocks
    monkeypatch.setattr(Spilled, "blocks", lambda *a: spills.append(1) or blocks(*a))
    check(TabularRegressor(**SMALL).fit(pl.from_pandas(sales[0]).lazy(), "y"), sales[1])
    assert spills


def test_on_dask(sales, client):
    from rosenblatt.dask import fit

    parts = pytest.importorskip("dask.dataframe").from_pandas(sales[0], npartitions=4)
    check(fit(TabularRegressor(**SMALL), parts, "y", client), sales[1])


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "tweedie"])
def test_on_torch(sales, loss, one_torch_thread):
    model = TabularRegressor(device="torch:cpu", n_members=2, loss=loss, **SMALL)
    check(model.fit(sales[0][5000:], "y"), sales[1])


def test_from_the_command(sales, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for frame, name in zip(sales, ("old.csv", "new.csv"), strict=True):
        frame.to_csv(name, index=False)

    def command(line):
        assert main(line.split()) == 0
        return capsys.readouterr()

    fit = "fit old.csv --target y --effort fast --out m.safetensors"
    assert "later rows" in command(f"{fit} --time date --text note --loss gamma").out
    check(model := load("m.safetensors"), sales[1])
    printed = command("predict m.safetensors new.csv --quantiles 0.05,0.5,0.95")
    assert "date" not in printed.err  # later rows have not drifted for being later
    found = pl.read_csv(printed.out.encode()).to_numpy()[:, -3:].astype(float)
    np.testing.assert_allclose(found, model.predict_quantiles(sales[1], LEVELS), rtol=1e-5)
    assert "later rows" not in command(f"{fit} --no-time").out
    command(f"{fit} --validation new.csv")
    model = load("m.safetensors")
    assert model.validation_score_ == pytest.approx(model.score(sales[1], sales[1].y), abs=1e-3)


def run_onnx(path, rows):
    split = [words(text) for text in rows.note]
    inputs = {
        "date": ((rows.date - pd.Timestamp(0)).dt.total_seconds()).to_numpy()[:, None],
        "note (words)": np.array([some + [""] * (6 - len(some)) for some in split], object),
        "code": rows[["code"]].to_numpy(float),
        "x": rows[["x"]].to_numpy(),
    }
    return pytest.importorskip("onnxruntime").InferenceSession(path).run(None, inputs)


@pytest.fixture(scope="module")
def mixed(sales):
    """Rows from within training and after it, with an empty text and an unseen code."""
    rows = pd.concat(sales)[::40].reset_index(drop=True)
    rows.loc[:2, "note"], rows.loc[3, "code"] = ["", "Lovely", "never seen words"], 5
    return rows


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
@pytest.mark.parametrize("several", [False, True])
def test_exported_quantiles(sales, mixed, tmp_path, loss, several):
    X, y = sales[0].drop(columns="y")[::3], sales[0].y[::3]
    model = TabularRegressor(loss=loss, **SMALL).fit(X, np.c_[y, np.exp(X.x)] if several else y)
    model.to_onnx(tmp_path / "model.onnx", LEVELS)
    mean, quantiles = run_onnx(tmp_path / "model.onnx", mixed)
    np.testing.assert_allclose(mean, model.predict(mixed), atol=2e-3)
    np.testing.assert_allclose(quantiles, model.predict_quantiles(mixed, LEVELS), atol=5e-3)


def test_exported_classes(sales, mixed, tmp_path):
    X, y = sales[0].drop(columns="y"), np.digitize(sales[0].y, [20, 22])
    model = TabularClassifier(**SMALL).fit(X, y)
    model.to_onnx(tmp_path / "model.onnx")
    found = run_onnx(tmp_path / "model.onnx", mixed)[1]
    np.testing.assert_allclose(found, model.predict_proba(mixed), atol=1e-4)

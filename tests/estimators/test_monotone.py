"""Monotone constraints, on targets that pull against them so that a leak would show."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st

import rosenblatt
from rosenblatt import TabularClassifier, TabularRegressor
from rosenblatt.model.layers import OneHotDense
from rosenblatt.tables import memory
from rosenblatt.training.monotone import signed_least_squares
from rosenblatt.training.recipe import MEDIUM
from rosenblatt.training.sources import Spilled

SMALL = {"effort": "fast", "width": 16, "n_members": 2, "random_state": 0, "n_jobs": 1}
WANTED = {"up": 1, "down": -1, "code": 1, "switch": -1}
FAR = np.array([10, 1e3, 1e9, 1e40, 1e300, np.inf])
GRID = np.concatenate([-FAR[::-1], np.linspace(-4, 4, 161), np.arange(5, 10), FAR])
ROUNDING = 1e-5  # of float32, for predictions of about 1


def table(rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    up, down, free = rng.normal(size=(3, rows))
    code, switch, kind = (rng.integers(count, size=rows) for count in (40, 2, 3))
    y = up * (1 + kind) / 2 + 1.5 * np.sin(4 * up) + down * np.sign(free) - down + np.cos(2 * free)
    y += np.random.default_rng(0).normal(size=40)[code] + switch + 0.2 * rng.normal(size=rows)
    up[::17] = np.nan
    numbers = {"up": up, "down": down, "free": free, "code": code * 1.0, "switch": switch * 1.0}
    return pl.DataFrame(numbers | {"kind": np.array(list("pqr"))[kind]}), y


def swept(predict, rows, column, grid=GRID):
    """(rows, grid, outputs)"""
    repeated = rows[np.repeat(np.arange(len(rows)), len(grid))]
    values = predict(repeated.with_columns(pl.Series(column, np.tile(grid, len(rows)))))
    return values.reshape(len(rows), len(grid), -1)


def wrong_way(predict, rows, wanted=WANTED, grid=GRID):
    """The greatest fall from any earlier value, so that small steps cannot add up unseen."""
    falls = []
    for column, direction in wanted.items():
        values = direction * swept(predict, rows, column, grid)
        falls.append((np.maximum.accumulate(values, axis=1) - values) / (1 + np.abs(values)))
    return np.max(falls)


def answer(model):
    if hasattr(model, "predict_proba"):
        return lambda rows: model.predict_proba(rows)[:, 1]
    return model.predict


def assert_monotone(model, X, wanted=WANTED):
    assert wrong_way(answer(model), X[:20], wanted) < ROUNDING
    assert swept(answer(model), X[:20], "up", [-2.0, 2.0]).std(axis=1).mean() > 0.1


@pytest.fixture(scope="module")
def models():
    X, y = table()
    options = SMALL | {"monotonic_cst": WANTED, "effort": "default", "n_members": None}
    return {
        "classes": TabularClassifier(**options).fit(X, np.where(y > 1, "yes", "no")),
        "targets": TabularRegressor(**options).fit(X, np.column_stack([y, -y])),
        "counts": TabularRegressor(**SMALL, monotonic_cst=WANTED, loss="poisson").fit(
            X, np.exp(y / 3)
        ),
    }


def test_without_constraints_every_column_steps_the_wrong_way():
    X, y = table()
    model = TabularRegressor(**SMALL).fit(X, y)
    assert model.model_.encoding.derived  # the means of "code"
    assert min(wrong_way(model.predict, X[:20], dict([pair])) for pair in WANTED.items()) > 0.05


@pytest.mark.parametrize("name", ["classes", "targets", "counts"])
def test_no_step_goes_the_wrong_way(models, name):
    assert_monotone(models[name], table(seed=1)[0])


CELLS = st.floats(-3, 3) | st.floats()


@pytest.mark.filterwarnings("ignore:.*unseen")
@given(st.lists(CELLS, min_size=5, max_size=5), st.sampled_from(["p", "r", "new", None]))
def test_it_holds_whatever_the_other_cells_are(models, cells, kind):
    row = pl.DataFrame([(*cells, kind)], table(1)[0].schema, orient="row")
    for model in models.values():
        assert wrong_way(answer(model), row) < ROUNDING


def test_single_rows_keep_the_order_of_infinities(models):
    row = table()[0].row(1, named=True)
    values = [models["counts"].predict(row | {"up": x})[0] for x in [*-FAR[::-1], *FAR]]
    assert np.diff(values).min() > -ROUNDING
    assert values[-1] > 2 * values[0]


def test_free_columns_stay_free(models):
    values = swept(models["targets"].predict, table()[0][:200], "free", [-1.5, 0.0, 1.5])
    left, middle, right = values[:, :, 0].mean(axis=0)
    assert middle > max(left, right) + 1


@pytest.mark.parametrize("name", ["classes", "targets"])
def test_it_holds_after_saving_and_export(models, name, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    X = table(seed=1)[0]
    models[name].save(tmp_path / "model.safetensors")
    loaded = rosenblatt.load(tmp_path / "model.safetensors")
    assert loaded.monotonic_cst == WANTED
    assert_monotone(loaded, X)
    loaded.to_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")

    def exported(rows):
        outputs = session.run(None, {c.name: c.to_numpy().reshape(-1, 1) for c in rows})
        return outputs[1][:, 1] if name == "classes" else outputs[0]

    assert wrong_way(exported, X[:20]) < ROUNDING
    np.testing.assert_allclose(exported(X), answer(loaded)(X), atol=1e-4)


@pytest.mark.parametrize("kind", [TabularRegressor, TabularClassifier])
def test_the_linear_member_obeys(kind):
    rng = np.random.default_rng(0)
    X = pl.DataFrame(rng.normal(size=(200, 8)), ["up", "down", *"abcdef"])
    y = X.to_numpy().sum(axis=1)
    wanted = {"up": 1, "down": -1}
    model = kind(**SMALL, monotonic_cst=wanted).fit(X, y > 0 if kind is TabularClassifier else y)
    assert isinstance(model.model_.members[-1].first, OneHotDense)
    assert_monotone(model, X, wanted)


@given(st.integers(0, 1000))
def test_signed_least_squares_finds_the_optimum(seed):
    rng = np.random.default_rng(seed)
    design, y, signs = rng.normal(size=(9, 6)), rng.normal(size=(9, 2)), rng.integers(-1, 2, 6)
    bounds = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    expected = [scipy.optimize.lsq_linear(design, own, bounds, "bvls").x for own in y.T]
    found = signed_least_squares(design.T @ design, design.T @ y, signs)
    np.testing.assert_allclose(found.T, expected, atol=1e-7)
    assert (found * signs[:, None] >= 0).all()


@pytest.mark.parametrize("column", ["t", "week"])
def test_the_time_and_what_moves_with_it_can_be_constrained(column):
    rng = np.random.default_rng(0)
    t = np.sort(rng.uniform(0, 300, 1000))
    X = pl.DataFrame({"t": t, "week": t // 7, "other": rng.normal(size=1000)})
    y = t / 100 + np.sin(t / 15) + X["other"].to_numpy()
    model = TabularRegressor(**SMALL, time_column="t", monotonic_cst={column: 1}).fit(X, y)
    assert model.model_.facts["time_column"] == "t"
    assert wrong_way(model.predict, X[::50], {column: 1}, np.arange(-50.0, 400)) < ROUNDING
    assert model.score(X, y) > 0.6


def test_a_column_with_odd_cells_is_monotone_in_its_numbers():
    X, y = table()
    odd = pl.when(pl.int_range(pl.len()) % 50 == 1).then(pl.lit("unknown"))
    mixed = X.with_columns(up=odd.otherwise(pl.col("up").fill_nan(None).round(3).cast(pl.String)))
    with pytest.warns(rosenblatt.TableWarning, match="unknown"):
        model = TabularRegressor(**SMALL, monotonic_cst=WANTED).fit(mixed, y)
    assert "up (rest)" in [feature.name for feature in model.schema_.features]
    assert_monotone(model, X)


def test_it_holds_when_streamed(monkeypatch):
    monkeypatch.setattr(memory, "memory_budget", lambda: 1_000_000)
    closed, close = [], Spilled.close
    monkeypatch.setattr(Spilled, "close", lambda source: closed.append(close(source)))
    X, y = table(8000)
    model = TabularRegressor(**SMALL, monotonic_cst=WANTED).fit(X.with_columns(y=y).lazy(), "y")
    assert closed
    assert_monotone(model, X)


def test_it_holds_when_a_cluster_averages_replicas(client, monkeypatch):
    import dask.array as da

    from rosenblatt.dask import engines, fit, partitions

    monkeypatch.setattr(partitions.Partitions, "fits_a_worker", lambda *_: False)
    monkeypatch.setattr(engines, "_FEWEST_STEPS", 50)
    replicas, play = [], engines.RoundEngine._play_round
    monkeypatch.setattr(
        engines.RoundEngine,
        "_play_round",
        lambda engine, *more: replicas.append(engine.replicas) or play(engine, *more),
    )
    X, y = table()
    X = X.drop("kind")
    wanted = [WANTED.get(name, 0) for name in X.columns]
    model = TabularRegressor(**SMALL | {"n_members": 1}, monotonic_cst=wanted)
    fit(model, da.from_array(X.to_numpy(), (500, -1)), da.from_array(y, 500), client)
    assert set(replicas) == {2}
    assert_monotone(model, X)


def test_the_torch_back_end_takes_the_same_steps(monkeypatch, one_torch_thread):
    # Each back end draws its own dropout masks, and a long run would magnify rounding.
    brief = replace(MEDIUM, dropout=0.0, embedding_dropout=0.0, epochs=1, fewest_steps=30)
    for pilot in ("MEDIUM", "TIGHT", "LOOSE"):
        monkeypatch.setattr(f"rosenblatt.training.race.{pilot}", brief)
    monkeypatch.setattr("rosenblatt.training.linear.is_affordable", lambda setup: False)
    X, y = table(190)
    cpu, torch = (
        TabularRegressor(**SMALL, monotonic_cst=WANTED, device=device).fit(X, y)
        for device in ("cpu", "torch:cpu")
    )
    assert_monotone(torch, X)
    np.testing.assert_allclose(torch.predict(X), cpu.predict(X), atol=0.01)


def test_wide_layers_give_the_same_model_on_any_threads():
    X, y = table(400)
    options = SMALL | {"monotonic_cst": WANTED, "width": 200, "depth": 2, "n_members": 1}
    one, two = (TabularRegressor(**options | {"n_jobs": n}).fit(X, y) for n in (1, 2))
    assert_monotone(one, X)
    np.testing.assert_array_equal(one.predict(X), two.predict(X))


def test_zeros_and_columns_that_are_left_out_change_nothing():
    X, y = table(300)
    free, same = (
        TabularRegressor(**SMALL, ignore_features=["down"], monotonic_cst=wanted).fit(X, y)
        for wanted in (None, {"up": 0, "kind": 0, "down": 1})
    )
    np.testing.assert_array_equal(free.predict(X), same.predict(X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotonic_cst": {"upp": 1}}, "no column 'upp'. Did you mean 'up'"),
        ({"monotonic_cst": {"up": 2}}, "-1, 0 or 1, but is 2 for 'up'"),
        ({"monotonic_cst": {"up": "1"}}, "-1, 0 or 1, but is '1' for 'up'"),
        ({"monotonic_cst": {"up": 1, 0: -1}}, "'up' two directions"),
        ({"monotonic_cst": [1, 0]}, "the table has 6 columns"),
        ({"monotonic_cst": {"kind": 1}}, "'kind' is read as category"),
        ({"monotonic_cst": {"code": 1}, "categorical_features": ["code"]}, "read as category"),
        ({"monotonic_cst": {"up": 1}, "model": "mlp"}, "not the model 'mlp'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        TabularRegressor(**options).fit(*table(100))


def test_three_classes_are_refused():
    X, y = table(100)
    with pytest.raises(ValueError, match="the target has 3 classes"):
        TabularClassifier(monotonic_cst={"up": 1}).fit(X, np.digitize(y, [0, 2]))

"""Fitting a LazyFrame under a memory budget so small that a few thousand rows overflow it."""

import errno
import os

import numpy as np
import polars as pl
import psutil
import pytest
from sklearn.metrics import log_loss

from rosenblatt import TabularClassifier, TabularRegressor
from rosenblatt.backends.cpu.runtime.jit import clock
from rosenblatt.tables import memory
from rosenblatt.tables.sources import base
from rosenblatt.training import teams
from rosenblatt.training.sources import Spilled

SMALL = {"width": 16, "depth": 1, "n_members": 2, "random_state": 0, "effort": "fast"}


@pytest.fixture
def cramped(monkeypatch, tmp_path):
    """Gives the blocks that training was fed, with their source and folds."""
    monkeypatch.setattr(memory, "memory_budget", lambda: 1_000_000)
    monkeypatch.setattr(base, "BLOCK_SIZE", 20_000)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", None)
    seen, blocks = [], Spilled.blocks

    def watched(source, folds, *more):
        for block in blocks(source, folds, *more):
            seen.append((source, block, folds))
            yield block

    monkeypatch.setattr(Spilled, "blocks", watched)
    return seen


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    a, b, kind = rng.normal(size=rows), rng.normal(size=rows), rng.integers(4, size=rows)
    value = a + np.abs(b) + kind + 0.5 * rng.normal(size=rows)
    label = np.array(["low", "middle", "high"])[np.digitize(value, [1.5, 3.0])]
    columns = {"a": a, "b": b, "kind": np.array(list("pqrs"))[kind]}
    return pl.DataFrame(columns | {"value": value, "label": label})


def test_a_query_that_fits_gives_the_model_of_its_frame():
    frame = table(500).drop("label")
    named = TabularRegressor(**SMALL).fit(frame.lazy(), "value")
    plain = TabularRegressor(**SMALL).fit(frame.drop("value"), frame["value"])
    np.testing.assert_array_equal(named.predict(frame), plain.predict(frame))


def test_a_table_sorted_by_class_streams_as_well_as_it_fits_in_memory(cramped):
    frame, new = table(12_000).drop("value").sort("label"), table(5000, 1)
    streamed = TabularClassifier(**SMALL).fit(frame.lazy(), "label")
    assert max(len(block.data.y) for _, block, _ in cramped) < len(frame) / 2
    whole = TabularClassifier(**SMALL).fit(frame.drop("label"), frame["label"])
    losses = [log_loss(new["label"], model.predict_proba(new)) for model in (streamed, whole)]
    assert losses[0] < 1.02 * losses[1] < 0.6


def test_the_result_does_not_depend_on_threads(cramped):
    frame = table(6000).drop("label")
    one, two = (TabularRegressor(**SMALL, n_jobs=n).fit(frame.lazy(), "value") for n in (1, 2))
    assert cramped
    np.testing.assert_array_equal(one.predict(frame), two.predict(frame))


def test_what_a_sample_would_miss_is_found(cramped):
    frame = table(20_000).drop("value").with_row_index("n").with_columns(flag=0.0, flat=1)
    frame[17_001, "label"], frame[3, "flag"] = "once", 1.0
    for row in (5, 9000, 19_999):
        frame[row, "kind"] = "rare"
    model = TabularClassifier(**SMALL).fit(frame.lazy(), "label")
    columns = {column.name: column for column in model.schema_.columns}
    assert len(cramped[0][0].data.y) < 2000
    assert "once" in model.classes_ and "rare" in columns["kind"].levels
    assert {name: c.reason for name, c in columns.items() if c.reason} == {
        "n": "row counter",
        "flat": "constant",
    }


def test_a_member_trains_on_every_row_but_those_it_holds_out(cramped):
    TabularRegressor(**SMALL).fit(table(6000).drop("label").lazy(), "value")
    source = cramped[0][0]
    unseen = source.data.x[source.setup.folds == 0]
    for member in range(2):
        fed = [
            block.data.x[block.orders[member]] for _, block, folds in cramped if not folds[member]
        ]
        trained = set(map(bytes, np.concatenate(fed)))
        assert len(unseen) > 20 and trained.isdisjoint(map(bytes, unseen))
        assert len(trained) == 6000 - len(unseen)


def test_a_group_is_held_out_of_the_whole_stream(cramped):
    # Each group has its own target, which can only be learnt by heart.
    rng = np.random.default_rng(0)
    group = rng.integers(150, size=8000)
    frame = pl.DataFrame({"group": group, "name": [f"g{g}" for g in group]})
    frame = frame.with_columns(value=rng.normal(size=150)[group])
    grouped = TabularRegressor(**SMALL).fit(frame.lazy(), "value", groups="group")
    by_row = TabularRegressor(**SMALL).fit(frame.drop("group").lazy(), "value")
    assert cramped and grouped.validation_score_ < 0.5 and by_row.validation_score_ > 0.9


def test_weights_count_on_one_scale_however_the_rows_are_sorted(cramped):
    x = np.random.default_rng(0).normal(size=9000)
    frame = pl.DataFrame(
        {"x": x, "y": np.repeat([0.0, 1.0, 50.0], 3000), "w": np.repeat([10, 30, 0], 3000)}
    )
    model = TabularRegressor(**SMALL).fit(frame.lazy(), "y", "w")
    assert cramped and model.predict(frame).mean() == pytest.approx(0.75, abs=0.04)


def test_balanced_classes_are_counted_over_the_whole_table(cramped):
    x = np.random.default_rng(0).normal(size=9000)
    frame = pl.DataFrame({"x": x, "y": np.repeat([False, True], [8000, 1000])})
    model = TabularClassifier(**SMALL, class_weight="balanced").fit(frame.lazy(), "y")
    data = cramped[0][1].data
    assert data.weight[data.y == 1][0] / data.weight[data.y == 0][0] == pytest.approx(8)
    assert model.predict_proba(frame)[:, 1].mean() == pytest.approx(0.5, abs=0.1)
    assert model.class_weight == "balanced"


def test_with_no_time_to_encode_the_table_its_sample_trains(cramped):
    frame = table(9000).drop("value").sort("label")
    model = TabularClassifier(**SMALL, time_limit=1e-3).fit(frame.lazy(), "label")
    assert 0 < len(cramped[0][1].data.y) < 3000 and len(model.classes_) == 3
    assert cramped[0][0].setup.options.deadline < clock()


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("value", None, "missing .* 8123"),
        ("w", -1.0, "Negative .* 8123"),
        ("a", np.inf, "infinite"),
    ],
)
def test_a_bad_cell_deep_in_the_table_is_named(cramped, column, value, message):
    frame = table(9000).drop("label").with_columns(w=1.0)
    frame[8123, column] = value
    with pytest.raises(ValueError, match=message):
        TabularRegressor(**SMALL, strict=True).fit(frame.lazy(), "value", "w")


def test_mistaken_arguments_are_explained():
    query = table(50).lazy()
    with pytest.raises(ValueError, match="Did you mean 'value'"):
        TabularRegressor().fit(query, "valeu")
    with pytest.raises(ValueError, match="sample_weight must name one too"):
        TabularRegressor().fit(query, "value", np.ones(50))
    with pytest.raises(ValueError, match="no rows"):
        TabularRegressor().fit(query.head(0), "value")


@pytest.mark.skipif(not psutil.LINUX, reason="lists open files through /proc")
def test_ctrl_c_keeps_a_model_and_leaves_no_file(cramped, monkeypatch, tmp_path):
    def open_here():
        links = [entry.path for entry in os.scandir("/proc/self/fd")]
        return [link for link in links if os.path.realpath(link).startswith(str(tmp_path))]

    rounds = iter([False, True])

    def interrupt(*_):
        assert len(open_here()) == 1
        if next(rounds):
            raise KeyboardInterrupt

    monkeypatch.setattr(teams, "clearly_worse", interrupt)
    model, frame = TabularRegressor(**SMALL), table(6000).drop("label")
    with pytest.raises(KeyboardInterrupt):
        model.fit(frame.lazy(), "value")
    assert not open_here() and not os.listdir(tmp_path)
    assert np.isfinite(model.predict(frame)).all()


def test_a_full_disk_names_the_folder_and_the_remedy(cramped, monkeypatch, tmp_path):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("rosenblatt.tables.overflow.pickle.dump", full)
    with pytest.raises(OSError, match=f"{tmp_path.name} .*No space.* TMPDIR"):
        TabularRegressor(**SMALL).fit(table(6000).lazy(), "value")

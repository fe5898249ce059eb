"""The command on tables that a tiny memory budget makes too large, and on a cluster."""

import os
import signal
import socket
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from rosenblatt import load
from rosenblatt.tables.sources import base

FIT = "--target dear --ignore price --out dear.safetensors"


@pytest.fixture
def many(houses):
    """The houses over and over, with some noise, sorted by class."""
    rows = pl.concat([houses.drop("ref")] * 20)
    noise = np.random.default_rng(0).normal(size=len(rows)).round(4)
    return rows.with_columns(noise=noise).sort("dear")


@pytest.fixture
def cramped(monkeypatch):
    monkeypatch.setattr("rosenblatt.cli.fit.memory_budget", lambda: 700_000)
    monkeypatch.setattr(base, "BLOCK_SIZE", 30_000)


def accuracy():
    new = pl.read_csv("new.csv")
    return load("dear.safetensors").score(new, new["dear"])


@pytest.mark.parametrize("name", ["many.csv", "many.jsonl", "many"])
def test_a_sorted_file_or_folder_is_streamed_unasked(command, cramped, many, name):
    many.write_csv("many.csv")
    many.write_ndjson("many.jsonl")
    many.write_parquet("many", partition_by="dear")
    result = command(f"fit {name} {FIT} --report report.html")
    assert "too large for memory" in result.err and "Read 8,000 rows" in result.err
    assert accuracy() > 0.93 and "8,000" in Path("report.html").read_text()


def test_every_row_is_read_as_in_memory(command, many, request):
    many = many.with_columns(weight=pl.lit("1,5"), street=pl.int_range(pl.len()) // 4)
    many[7000, "dear"], many[7001, "dear"], many[7500, "dear"] = "unsure", " YES", None
    many[7600, "dear"], many[11, "weight"] = None, "0"
    many.write_csv("many.csv", separator=";", decimal_comma=True)
    line = f"fit many.csv {FIT} --weight weight --group street --balanced"
    whole, model = command(line), load("dear.safetensors")
    request.getfixturevalue("cramped")
    streamed, again = command(line), load("dear.safetensors")
    assert "too large for memory" in streamed.err and "too large" not in whole.err
    for said in (whole.err, streamed.err):
        assert "2 rows with an empty target (first: many.csv, line 7502)" in said
        assert "1 row of zero weight" in said and "Read 7,997 rows" in said
    assert again.classes_.tolist() == model.classes_.tolist()
    assert [c.kind for c in again.schema_.columns] == [c.kind for c in model.schema_.columns]


def test_a_quantity_is_compared_with_a_baseline_on_the_same_rows(command, cramped, many):
    many.write_csv("many.csv")
    command("fit many.csv --target price --ignore dear --out price.safetensors")
    model, new = load("price.safetensors"), pl.read_csv("new.csv")
    assert model.score(new, new["price"]) > 0.97
    baseline = model.model_.facts["scores"]["rmse"][1]
    unexplained = (model.validation_loss_ / baseline) ** 2
    assert unexplained == pytest.approx(1 - model.validation_score_, rel=0.02)


def test_a_stray_word_outside_the_sample_is_placed(command, cramped, many):
    many = many.with_columns(pl.col("noise").cast(pl.String))
    many[6543, "noise"] = "loud"
    many.write_csv("many.csv")
    assert "many.csv, line 6545, column 'noise'" in command.refusal(f"fit many.csv {FIT} --strict")


def test_odd_cells_are_counted_in_the_whole_file(command, cramped, many):
    many = many.with_columns(pl.col("noise").cast(pl.String))
    for row in range(100, 8000, 200):
        many[row, "noise"] = "loud"
    many.write_csv("many.csv")
    said = command(f"fit many.csv {FIT}").err
    assert "too large" in said and "40 cells are not simply a number: 'loud' (line 102)" in said


def test_inspect_holds_only_a_sample_of_a_large_file(command, cramped, many, monkeypatch):
    monkeypatch.setattr("rosenblatt.cli.inspect.memory_budget", lambda: 700_000)
    many = many.with_columns(pl.col("noise").cast(pl.String)).with_row_index("id", 1)
    many[6543, "noise"] = "loud"
    many.write_csv("many.csv")
    found = command("inspect many.csv --json --strict --target dear").json()
    assert found["described_rows"] < 1000 < found["rows"] == 8000
    assert [c["type"] for c in found["columns"][:3]] == ["ignored", "number", "category"]
    [problem] = found["problems"]
    assert "line 6545, column 'noise'" in problem
    assert "8,000 rows and 6 columns; in a sample of" in command("inspect many.csv").out


def test_a_weight_beyond_the_limit_is_placed(command, houses):
    houses.with_columns(w=pl.Series([1.0] * 399 + [1e308])).write_csv("w.csv")
    assert "line 401, column 'w'" in command.refusal(f"fit w.csv {FIT} --weight w")


def test_only_the_ensemble_streams_or_runs_on_a_cluster(command, cramped, many):
    many.write_csv("many.csv")
    assert "too large for memory" in command.refusal(f"fit many.csv {FIT} --model mlp")
    line = f"fit many.csv {FIT} --model mlp --scheduler unused"
    assert "--scheduler applies only" in command.refusal(line)


def test_a_cluster_gives_the_local_model(command, client):
    command(f"fit houses.csv {FIT}")
    local, new = load("dear.safetensors"), pl.read_csv("new.csv")
    command(f"fit houses.csv {FIT} --scheduler {client.scheduler.address}")
    remote = load("dear.safetensors")
    np.testing.assert_array_equal(remote.predict_proba(new), local.predict_proba(new))


def test_rows_lost_with_a_worker_are_sent_again(command, cramped, many, client, monkeypatch):
    from rosenblatt.dask.engines import RoundEngine

    many.write_csv("many.csv")
    client.wait_for_workers(2)
    victims, rounds, play = list(client.run(os.getpid).values())[:1], [], RoundEngine._play_round

    def kill_one(engine, *args):
        rounds.append(args)
        if len(rounds) == 4:
            os.kill(victims.pop(), signal.SIGKILL)
        return play(engine, *args)

    monkeypatch.setattr(RoundEngine, "_play_round", kill_one)
    command(f"fit many.csv {FIT} --scheduler {client.scheduler.address}")
    assert not victims and accuracy() > 0.93


def test_a_scheduler_that_does_not_answer_is_reported(command, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("rosenblatt.dask.sources._PATIENCE", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        line = f"fit houses.csv {FIT} --scheduler 127.0.0.1:{deaf.getsockname()[1]}"
        assert "No Dask scheduler" in command.refusal(line)

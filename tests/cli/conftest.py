import json
import shlex
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

from rosenblatt.cli import main

QUICK = "--effort fast --members 2 --width 32 --depth 1"


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)

    def table(self, **options):
        return pl.read_csv(self.out.encode(), **options)


class Command:
    """Runs a command line in this process. The ensemble is kept small."""

    def __init__(self, capture):
        self._capture = capture

    def attempt(self, line):
        if line.startswith("fit") and "--model" not in line:
            line = line.replace("fit", f"fit {QUICK}", 1)
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
        return Result(status, *self._capture.readouterr())

    def __call__(self, line):
        result = self.attempt(line)
        assert result.status == 0, result.err
        return result

    def refusal(self, line):
        """The one message of a command that must fail before it trains."""
        result = self.attempt(line)
        assert result.status != 0
        assert "Training" not in result.err
        [message] = [text for text in result.err.splitlines() if text.startswith("Error: ")]
        return message


def make_houses(rows, seed):
    rng = np.random.default_rng(seed)
    area, town = rng.uniform(20, 200, rows).round(1), rng.choice(["north", "south", "east"], rows)
    price = 2 * area + 150 * (town == "north") + rng.normal(0, 10, rows)
    return pl.DataFrame(
        {
            "ref": [f"H{seed}-{row}" for row in range(rows)],
            "area": area,
            "town": town,
            "noise": rng.normal(size=rows).round(3),
            "price": price.round(2),
            "dear": np.where(price > 270, "Yes", "No"),
        }
    )


@pytest.fixture
def houses():
    return make_houses(400, 0)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys, houses):
    """Works in a folder that holds houses.csv, and other rows like its own in new.csv."""
    monkeypatch.chdir(tmp_path)
    houses.write_csv("houses.csv")
    make_houses(300, 1).write_csv("new.csv")
    return Command(capsys)


@pytest.fixture
def classifier(command):
    command("fit houses.csv --target dear --ignore price --out dear.safetensors")
    return "dear.safetensors"


@pytest.fixture
def regressor(command):
    command("fit houses.csv --target price --ignore dear --out price.safetensors")
    return "price.safetensors"

"""Time a million-row ``predict`` beside Polars' reading and writing.

python benchmarks/command.py TABLE.csv TARGET [ROWS]
"""

import contextlib
import io
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
from timing import race

from rosenblatt.cli import main, predict
from rosenblatt.estimators.loading import load_predictor

REPEATS = 5


def in_process(*words):
    with contextlib.redirect_stderr(log := io.StringIO()), contextlib.redirect_stdout(log):
        if main(list(map(str, words))):
            raise RuntimeError(log.getvalue())


def measure(folder, table, target, rows=1_000_000):
    rows = int(rows)
    names = ("large.csv", "model", "ours.csv", "theirs.csv")
    large, model, ours, theirs = (folder / name for name in names)
    frame = pl.read_csv(table, infer_schema=False)
    frame.sample(rows, with_replacement=True, seed=0).write_csv(large)
    in_process("fit", table, "--target", target, "--out", model, "--effort", "fast")

    # Outputs that the model gave earlier stand in for its networks alone, or for all of it.
    opened, around = load_predictor(model), load_predictor(model)
    earlier = opened(pl.read_csv(table, infer_schema_length=None))
    earlier = earlier[np.arange(rows) % len(earlier)]
    opened.from_features = lambda features: earlier[: len(features)]
    around._predictor.fill = lambda out, x: np.copyto(out, earlier[: len(out), None])

    def run(stand_in):
        with mock.patch.object(predict, "load_predictor", return_value=stand_in):
            in_process("predict", model, large, "--out", ours)

    run(opened)
    result = pl.read_csv(ours)
    contenders = {
        "without the networks": lambda: run(around),
        "without scaling and averaging too": lambda: run(opened),
        "Polars": lambda: (pl.read_csv(large), result.write_csv(theirs)),
    }
    times = race(contenders, REPEATS)
    for name, took in times.items():
        print(f"{rows:,} rows, {name}: {took:.2f} s, {took / times['Polars']:.1f} times Polars")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), *sys.argv[1:])

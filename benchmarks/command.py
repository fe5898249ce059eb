"""Time the command's start-up, and a million-row ``predict`` beside Polars' reading and writing.

python benchmarks/command.py TABLE.csv TARGET
"""

import contextlib
import io
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
from timing import race, seconds

from rosenblatt.cli import main, models, predict

ROWS, REPEATS = 1_000_000, 5


def in_process(*words):
    with contextlib.redirect_stderr(log := io.StringIO()), contextlib.redirect_stdout(log):
        if main(list(map(str, words))):
            raise RuntimeError(log.getvalue())


def new_process(*words):
    line = [sys.executable, "-m", "rosenblatt", *words]
    return min(
        seconds(lambda: subprocess.run(line, check=True, capture_output=True))
        for _ in range(REPEATS)
    )


def measure(table, target, folder):
    names = ("small.csv", "large.csv", "model", "ours.csv", "theirs.csv")
    small, large, model, ours, theirs = (folder / name for name in names)
    frame = pl.read_csv(table, infer_schema=False)
    frame[:200].write_csv(small)
    frame.sample(ROWS, with_replacement=True, seed=0).write_csv(large)
    in_process("fit", table, "--target", target, "--out", model, "--effort", "fast")
    print(f"--help: {new_process('--help'):.2f} s")
    print(f"predict, 200 rows: {new_process('predict', model, small):.2f} s")

    # The model is replaced by outputs that it gave earlier, which leaves all the work around it.
    opened = models.open_model(str(model))
    earlier = opened.outputs(opened.extractor(pl.read_csv(table, infer_schema_length=None)))
    earlier = earlier[np.arange(ROWS) % len(earlier)]
    opened.outputs = lambda features: earlier[: len(features)]
    with mock.patch.object(predict, "open_model", return_value=opened):
        in_process(*(words := ("predict", model, large, "--out", ours)))
        result = pl.read_csv(ours)
        contenders = {
            "predict": lambda: in_process(*words),
            "Polars": lambda: (pl.read_csv(large), result.write_csv(theirs)),
        }
        around, peer = race(contenders, REPEATS).values()
    print(
        f"predict, {ROWS:,} rows, without the model: {around:.2f} s; "
        f"Polars: {peer:.2f} s; ratio {around / peer:.1f}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(*sys.argv[1:], Path(scratch))

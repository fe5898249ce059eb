"""Time a million-row ``predict`` beside Polars' reading and writing.

python benchmarks/command.py TABLE.csv TARGET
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

from rosenblatt.cli import main, models, predict

ROWS, REPEATS = 1_000_000, 5


def in_process(*words):
    with contextlib.redirect_stderr(log := io.StringIO()), contextlib.redirect_stdout(log):
        if main(list(map(str, words))):
            raise RuntimeError(log.getvalue())


def measure(table, target, folder):
    names = ("large.csv", "model", "ours.csv", "theirs.csv")
    large, model, ours, theirs = (folder / name for name in names)
    frame = pl.read_csv(table, infer_schema=False)
    frame.sample(ROWS, with_replacement=True, seed=0).write_csv(large)
    in_process("fit", table, "--target", target, "--out", model, "--effort", "fast")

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

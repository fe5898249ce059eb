"""``rosenblatt predict``: one row out for each row in, batch by batch."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from rosenblatt.cli.console import say
from rosenblatt.cli.files import check_outputs, read_options, writing
from rosenblatt.cli.models import Model, open_model
from rosenblatt.report.wording import counted, unseen_note
from rosenblatt.tables.batches import read_batches
from rosenblatt.tables.writing import output_format, write_batches


def run(args: Namespace) -> None:
    out = None if args.out == "-" else args.out
    check_outputs([out], [args.model, args.table])
    as_text = output_format(out) != "parquet"
    model = open_model(args.model, args.jobs)
    reach = None if args.interval is None else _reach(model, args.interval)
    labels = None if model.classes is None else _labels(model.classes, as_text)
    unseen: Counter[str] = Counter()
    rows = 0

    def results() -> Iterator[pl.DataFrame]:
        nonlocal rows
        batches = read_batches(args.table, model.schema, read_options(args), keep=args.keep)
        for batch in model.bounded(batches):
            features = model.features(batch)
            outputs = model.outputs(features)
            unseen.update(model.unseen(batch.frame, features))
            rows += len(outputs)
            if labels is None:
                columns = _quantities(outputs, reach)
            else:
                columns = _classes(model, outputs, labels, as_text)
            if taken := columns.keys() & batch.kept.columns:
                raise ValueError(f"Cannot keep {taken.pop()!r}: the output has such a column.")
            yield pl.DataFrame({column.name: column for column in batch.kept} | columns)

    with writing(out):
        escaped = write_batches(out, results())
    if unseen:
        say(unseen_note(unseen))
    if escaped:
        say(
            f"Escaped {counted(escaped, 'cell')} that a spreadsheet would run as a formula, with "
            "an apostrophe. Parquet output is exact."
        )
    if out:
        say(f"Wrote {counted(rows, 'prediction')} to {out}")


def _reach(model: Model, coverage: float) -> np.ndarray:
    if model.classes is not None:
        raise ValueError("--interval is for quantities, and this model predicts classes.")
    if model.predictor is None:
        raise ValueError(f"--interval needs held-out errors, which an {model.kind} does not keep.")
    return model.predictor.half_width(coverage)


def _labels(classes: np.ndarray, as_text: bool) -> pl.Series:
    labels = pl.Series(classes.tolist())
    # The writer then checks each label for a formula once, and not in every row.
    return labels.cast(pl.Enum(labels)) if as_text and labels.dtype == pl.String else labels


def _suffixes(count: int) -> list[str]:
    return [""] if count == 1 else [f"_{number}" for number in range(1, count + 1)]


def _quantities(outputs: np.ndarray, reach: np.ndarray | None) -> dict[str, np.ndarray | pl.Series]:
    parts = {"prediction": outputs}
    if reach is not None:
        parts |= {"lower": outputs - reach, "upper": outputs + reach}
    return {
        name + suffix: values[:, at]
        for at, suffix in enumerate(_suffixes(outputs.shape[1]))
        for name, values in parts.items()
    }


def _classes(
    model: Model, outputs: np.ndarray, labels: pl.Series, as_text: bool
) -> dict[str, np.ndarray | pl.Series]:
    suffixes = _suffixes(model.n_targets)
    columns: dict[str, np.ndarray | pl.Series] = {
        f"prediction{suffix}": labels.gather(part.argmax(axis=1))
        for suffix, part in zip(suffixes, model.by_target(outputs), strict=True)
    }
    if model.has_probabilities:
        if model.n_targets == 1:
            suffixes = [f"_{label}" for label in labels.cast(pl.String)]
        # The networks work in float32, so that further digits would be noise.
        chances = outputs.T.astype(np.float32 if as_text else np.float64, order="C")
        columns |= {f"probability{s}": p for s, p in zip(suffixes, chances, strict=True)}
    return columns

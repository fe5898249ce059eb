"""``rosenblatt predict``: one row out for each row in, batch by batch."""

from argparse import Namespace
from collections.abc import Iterable
from functools import partial
from typing import Any

from rosenblatt.cli.console import say
from rosenblatt.cli.files import check_outputs, read_options, writing
from rosenblatt.estimators.loading import load_predictor
from rosenblatt.inspection.explained_files import FileExplainer
from rosenblatt.inspection.files import FilePredictions
from rosenblatt.inspection.thresholds import choose_positive
from rosenblatt.tables.names import counted
from rosenblatt.tables.writing import output_format, write_batches


def run(args: Namespace) -> None:
    out = None if args.out == "-" else args.out
    check_outputs([out], [args.model, args.table, *filter(None, [args.background])])
    as_text, model = output_format(out) != "parquet", load_predictor(args.model, args.jobs)
    if args.positive is not None and args.threshold is None:
        raise ValueError("--positive names the class for --threshold. Give both, or neither.")
    model.head = choose_positive(model.head, args.positive)
    frames = FilePredictions(
        model,
        args.table,
        read_options(args),
        args.keep,
        args.interval,
        as_text,
        args.quantiles,
        args.threshold,
    )
    if args.explain:
        options = read_options(args)
        explainer = FileExplainer(model, args.background, options, args.jobs, args.tolerance)
        frames.notes += explainer.notes
        frames.further = partial(explainer.reasons, args.explain)
    elif args.background or args.tolerance:
        raise ValueError("--background and --tolerance are for --explain, which is not given.")
    write_frames(out, frames, frames.notes)
    if out:
        say(f"Wrote {counted(frames.rows, 'prediction')} to {out}")


def write_frames(out: str | None, frames: Iterable[Any], notes: list[str]) -> None:
    """Then say the notes, which grow as the frames are made."""
    with writing(out):
        escaped = write_batches(out, frames)
    for note in notes:
        say(note)
    if escaped:
        say(
            f"Escaped {counted(escaped, 'cell')} that a spreadsheet would run as a formula, with "
            "an apostrophe. Parquet output is exact."
        )

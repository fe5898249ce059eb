"""``rosenblatt predict``: one row out for each row in, batch by batch."""

from argparse import Namespace

from rosenblatt.cli.console import say
from rosenblatt.cli.files import check_outputs, read_options, writing
from rosenblatt.estimators.loading import load_predictor
from rosenblatt.inspection.files import FilePredictions
from rosenblatt.tables.names import counted
from rosenblatt.tables.writing import output_format, write_batches


def run(args: Namespace) -> None:
    out = None if args.out == "-" else args.out
    check_outputs([out], [args.model, args.table])
    as_text, model = output_format(out) != "parquet", load_predictor(args.model, args.jobs)
    frames = FilePredictions(
        model, args.table, read_options(args), args.keep, args.interval, as_text, args.quantiles
    )
    with writing(out):
        escaped = write_batches(out, frames)
    for note in frames.notes:
        say(note)
    if escaped:
        say(
            f"Escaped {counted(escaped, 'cell')} that a spreadsheet would run as a formula, with "
            "an apostrophe. Parquet output is exact."
        )
    if out:
        say(f"Wrote {counted(frames.rows, 'prediction')} to {out}")

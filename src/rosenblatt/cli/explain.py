"""``rosenblatt explain``: how far each column moves each row's prediction."""

from argparse import Namespace

from rosenblatt.cli.console import say
from rosenblatt.cli.files import check_outputs, read_options
from rosenblatt.cli.predict import write_frames
from rosenblatt.estimators.loading import load_predictor
from rosenblatt.inspection.explained_files import FileExplainer
from rosenblatt.tables.names import counted
from rosenblatt.tables.writing import output_format


def run(args: Namespace) -> None:
    out = None if args.out == "-" else args.out
    check_outputs([out], [args.model, args.table, *filter(None, [args.background])])
    output_format(out)
    model = load_predictor(args.model, args.jobs)
    explainer = FileExplainer(model, args.background, read_options(args), args.jobs, args.tolerance)
    write_frames(out, explainer.frames(args.table, args.keep), explainer.notes)
    if out:
        say(f"Explained {counted(explainer.rows, 'row')} in {out}")

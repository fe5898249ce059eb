"""``rosenblatt drift``: how a table differs from the one that a model was trained on."""

from argparse import Namespace

from rosenblatt.cli.console import say, show, show_json, show_table
from rosenblatt.cli.files import read_options
from rosenblatt.estimators.loading import load_predictor
from rosenblatt.inspection.explained_files import file_drift
from rosenblatt.tables.names import counted


def run(args: Namespace) -> None:
    notes: list[str] = []
    frame, rows = file_drift(load_predictor(args.model), args.table, read_options(args), notes)
    for note in notes:
        say(note)
    if args.json:
        show_json({"rows": rows, "columns": frame.to_dicts()})
        return
    drifted = frame.filter("drifted").select("column", "importance", "finding").rows()
    among = f"{counted(len(frame), 'column')}, on {counted(rows, 'row')}"
    if not drifted:
        show(f"No drift in {among}.")
        return
    show(f"Drift in {len(drifted):,} of {among}:")
    lines = [[name, f"{importance:.1%}", finding] for name, importance, finding in drifted]
    show_table([["Column", "Importance", "Finding"], *lines])

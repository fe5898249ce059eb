"""``rosenblatt evaluate``: score a model on rows whose answers are known."""

from argparse import Namespace

from rosenblatt.cli.console import say, show_json
from rosenblatt.cli.files import check_outputs, read_options, table_name, writing
from rosenblatt.cli.scores import show_findings
from rosenblatt.estimators.loading import load_predictor
from rosenblatt.inspection.evaluate import evaluate_file
from rosenblatt.inspection.thresholds import choose_positive
from rosenblatt.tables.names import counted


def run(args: Namespace) -> None:
    check_outputs([args.report], [args.model, args.table])
    model, options = load_predictor(args.model, args.jobs), read_options(args)
    model.head = choose_positive(model.head, args.positive)
    result = evaluate_file(model, args.table, options, args.target, args.weight, bool(args.report))
    for note in result.notes:
        say(note)
    if args.report:
        from rosenblatt.report.page import Report

        with writing(args.report):
            Report.of_evaluation(result, table_name(args.table)).save(args.report)
        say(f"Saved the report as {args.report}")
    if args.json:
        show_json(result.summary())
    else:
        for name, findings in result.findings.items():
            show_findings(f"Score for {name!r} on {counted(result.rows, 'row')}", findings)
    for warning in result.warnings:
        say(f"Warning: {warning}")

"""``rosenblatt playground``: serve the page until Ctrl-C."""

from argparse import Namespace
from contextlib import suppress
from dataclasses import fields

from rosenblatt.cli.console import say, show
from rosenblatt.interactive import serve
from rosenblatt.interactive.table import Table
from rosenblatt.tables.sources.base import ReadOptions


def run(args: Namespace) -> None:
    if (args.table is None) != (args.target is None):
        raise ValueError("Give both a TABLE and its --target, or neither for made-up data.")
    names = ["categorical", "ignore", *(field.name for field in fields(ReadOptions))]
    options = {name: v for name, v in vars(args).items() if name in names and v not in (None, [])}
    table = None if args.table is None else Table.read(args.table, args.target, **options)
    with serve(table, args.port) as playground, suppress(KeyboardInterrupt):
        say("The playground is at this address. Ctrl-C stops it.")
        show(playground.url)
        if not args.no_browser:
            playground.open()
        playground.wait()

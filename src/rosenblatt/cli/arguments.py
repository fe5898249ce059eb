"""Every subcommand's arguments. Nothing heavy is imported, so that ``--help`` is instant."""

import argparse
import difflib
import math
from collections.abc import Callable
from typing import Any, NoReturn

import rosenblatt

_TABLE = "CSV, TSV, JSON Lines, Parquet or Excel; - for standard input"
_COLUMNS: dict[str, Any] = {"action": "extend", "nargs": 1, "default": [], "metavar": "COLUMN"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"Error: {message}. See '{self.prog} --help'.\n")

    def parse_known_args(self, *args: Any, **options: Any) -> Any:
        """Refuse what is left over here, where the subcommand's own options can be suggested."""
        parsed, unknown = super().parse_known_args(*args, **options)
        if unknown:
            near = difflib.get_close_matches(unknown[0], self._option_string_actions, 1)
            hint = f" (did you mean {near[0]}?)" if near else ""
            self.error(f"unknown argument {unknown[0]!r}{hint}")
        return parsed, unknown


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(f"rosenblatt {rosenblatt.__version__}")
        parser.exit()


def _checked(convert: Callable[[str], Any], valid: Callable[[Any], Any], expected: str) -> Any:
    def parse(text: str) -> Any:
        try:
            if valid(value := convert(text)):
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"expected {expected}, not {text!r}")

    return parse


def _count(most: int, least: int = 1) -> Any:
    return _checked(int, lambda n: least <= n <= most, f"a whole number from {least} to {most:,}")


_SEED = _count(2**32 - 1, 0)
_JOBS = _checked(int, lambda n: n and n <= 1024, "a number of threads, or -1 for all cores")
_SECONDS = _checked(float, lambda seconds: 0 < seconds < math.inf, "a positive number of seconds")
_SHARE = _checked(float, lambda share: 0 < share < 1, "a share between 0 and 1, such as 0.9")
_LEVELS = _checked(
    lambda text: tuple(map(float, text.split(","))),
    lambda levels: all(0 < level < 1 for level in levels),
    "shares between 0 and 1, such as 0.1,0.5,0.9",
)
_WIDTHS = _checked(
    lambda text: tuple(map(int, text.split(","))),
    lambda widths: all(0 < width <= 16_384 for width in widths),
    "widths of at most 16384, such as 64,64",
)


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="rosenblatt",
        description="Train perceptrons and neural networks on tables, and predict with them.",
        epilog="Try 'rosenblatt demo', then 'rosenblatt fit TABLE --target COLUMN'.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    for name, (summary, *parts) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for add_arguments in parts:
            add_arguments(command)
    return parser


def _fit(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("table", metavar="TABLE", help=_TABLE)
    add("--target", required=True, help="the column to predict: a name, 1, 2... or -1", **_COLUMNS)
    add("--out", metavar="MODEL", help="default: the table's name with .safetensors, here")
    add("--report", metavar="FILE.html", help="also write a report")
    add("--task", choices=["classification", "regression"], help="default: from the target")
    add("--weight", metavar="COLUMN", help="how much each row counts")
    add("--group", metavar="COLUMN", help="rows with the same value are held out together")
    add("--validation", metavar="TABLE", help="score on these rows, and hold none out")
    losses = ["squared_error", "absolute_error", "poisson", "gamma", "tweedie"]
    add(
        "--loss", choices=losses, help="what a prediction of a quantity aims at; default: the first"
    )
    timing = parser.add_mutually_exclusive_group().add_argument
    timing("--time", metavar="COLUMN", help="what dates the rows; default: found")
    timing("--no-time", action="store_true", help="new rows are not later ones")
    told = "may only {} the prediction, or the positive class's probability"
    add("--increasing", help=told.format("raise"), **_COLUMNS)
    add("--decreasing", help=told.format("lower"), **_COLUMNS)
    add("--balanced", action="store_true", help="make every class count the same")
    add("--seed", type=_SEED, default=0, metavar="N", help="default: 0")

    add = parser.add_argument_group("model").add_argument
    add("--model", choices=["ensemble", "mlp", "perceptron"], default="ensemble")
    add("--effort", choices=["fast", "default", "best"], help="training spent on the ensemble")
    add("--time-limit", type=_SECONDS, metavar="SECONDS", help="shorten the training to fit")
    add("--width", type=_count(16_384), metavar="N", help="units in the ensemble's layers")
    add("--depth", type=_count(100), metavar="N", help="hidden layers of its networks")
    add("--members", type=_count(1000), metavar="N", help="networks in the ensemble")
    add("--distill", action="store_true", help="save one small network that imitates them")
    add("--hidden", type=_WIDTHS, metavar="64,64", help="the layers of --model mlp; default: 100")
    add("--device", default="cpu", help="cpu (default) or cuda")
    add("--scheduler", metavar="ADDRESS", help="train on this Dask cluster")


def _output(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", metavar="FILE", help=".csv, .tsv, .jsonl, .parquet or .xlsx; default: print")
    add("--keep", help="copy this column, such as an ID, to the output", **_COLUMNS)


def _predict(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--interval", type=_SHARE, metavar="0.9", help="add lower and upper, for a quantity")
    add("--quantiles", type=_LEVELS, default=(), metavar="0.1,0.5,0.9", help="add these, likewise")
    add("--threshold", type=_SHARE, metavar="P", help="predict the positive class from this chance")


def _reasons(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--explain", type=_count(1000), metavar="N", help="add each row's N main reasons")


def _background(parser: argparse.ArgumentParser) -> None:
    about = "the rows that explanations compare with; default: a summary of training"
    parser.add_argument("--background", metavar="TABLE", help=about)
    about = "the relative error that explanations aim for; half takes four times as long"
    parser.add_argument("--tolerance", type=_SHARE, metavar="0.05", help=about)


def _evaluate(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--target", help="the true values; default: the target of training", **_COLUMNS)
    add("--weight", metavar="COLUMN", help="how much each row counts")
    add("--report", metavar="FILE.html", help="also write a report")


def _inspect(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="TABLE_OR_MODEL")
    parser.add_argument("--target", metavar="COLUMN", help="also show how fit would take this")


def _export(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("out", metavar="FILE.onnx")
    parser.add_argument(
        "--quantiles", type=_LEVELS, metavar="0.1,0.9", help="add them as an output"
    )


def _demo(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    names = ["table", "perceptron", "bit-flip", "xor"]
    add("name", nargs="?", choices=names, default="table", help="default: table, the main job")
    add("--out", metavar="FOLDER", help="default: a new folder, rosenblatt-demo")
    add("--points", type=_count(1_000_000, 2), metavar="N", help="for perceptron; default: 30")
    add("--seed", type=_SEED, metavar="N")


def _playground(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("table", nargs="?", metavar="TABLE", help=_TABLE)
    add("--target", metavar="COLUMN", help="the table's column to predict: a name, 1, 2... or -1")
    add("--port", type=_count(65_535), default=0, metavar="N", help="default: any free port")
    add("--no-browser", action="store_true", help="only print the page's address")
    add("--categorical", help="read as categories, whatever it looks like", **_COLUMNS)
    add("--text", help="read as words, such as a title or a review", **_COLUMNS)
    add("--ignore", help="leave out", **_COLUMNS)


def _model_and_table(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("table", metavar="TABLE", help=_TABLE)


def _positive(parser: argparse.ArgumentParser) -> None:
    told = "of two classes, the one to find; default: the rarer in training"
    parser.add_argument("--positive", metavar="CLASS", help=told)


def _json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def _jobs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--jobs", type=_JOBS, metavar="N", help="threads; default: all cores")


def _typing(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("columns (repeat an option, or list them: a,b)").add_argument
    add("--categorical", help="read as categories, whatever it looks like", **_COLUMNS)
    add("--text", help="read as words, such as a title or a review", **_COLUMNS)
    add("--ignore", help="leave out", **_COLUMNS)
    add("--use", help="use, although it looks like an ID or a row counter", **_COLUMNS)


def _typed_already(parser: argparse.ArgumentParser) -> None:
    """Accept the options that fit was given. The model has recorded what they did."""
    for flag in ("--categorical", "--text", "--ignore", "--use"):
        parser.add_argument(flag, help=argparse.SUPPRESS, **_COLUMNS)


def _reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading (worked out from the file by default)").add_argument
    add("--separator", metavar="CHAR", help="one character, or tab")
    add("--header", action=argparse.BooleanOptionalAction, help="the first row holds names")
    add("--skip-lines", type=int, metavar="N", help="lines above the table")
    add("--encoding", metavar="NAME", help="such as cp1252; replaces damaged characters")
    add("--decimal", metavar="MARK", help=". or ,")
    add("--date-order", choices=["dmy", "mdy"], help="how to read 01/02/2024")
    add("--missing", action="append", metavar="TEXT", help="one more marker of a missing cell")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--strict", action="store_true", help="refuse odd cells among numbers and dates")
    add("--skip-ragged", action="store_true", help="leave out rows with too many or too few cells")


_USING = (_model_and_table, _jobs, _typed_already, _reading)
_PREDICTING = (_predict, _positive, _reasons, _background)
_EVALUATING = (_evaluate, _positive, _json)
_COMMANDS: dict[str, tuple[Any, ...]] = {
    "fit": ("Train a model on a table.", _fit, _positive, _jobs, _typing, _reading),
    "predict": ("Predict each row of a table.", _output, *_PREDICTING, *_USING),
    "explain": ("Show how each column moves each prediction.", _output, _background, *_USING),
    "drift": ("Compare a table with the rows of training.", _json, *_USING),
    "evaluate": ("Score a model on rows whose answers are known.", *_EVALUATING, *_USING),
    "inspect": ("Show how a table is read, or a model.", _inspect, _json, _typing, _reading),
    "export": ("Write a model as ONNX.", _export),
    "demo": ("Run the main job on a real table, or a classic experiment.", _demo),
    "playground": ("Watch a model learn, live, in your browser.", _playground, _reading),
    "warmup": ("Compile the kernels ahead, as for a container image.",),
}

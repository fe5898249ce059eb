"""How the command reads its inputs, and what it checks before it writes."""

import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields
from pathlib import Path

from rosenblatt.model.atomic import replacing
from rosenblatt.tables.sources.base import ReadOptions, column_names

_COLUMN_OPTIONS = (
    "target",
    "weight",
    "group",
    "keep",
    "categorical",
    "ignore",
    "use",
    "text",
    "time",
)


class _Probe(Exception):
    """Abandons a trial write."""


def read_options(args: Namespace) -> ReadOptions:
    given = vars(args)
    if args.skip_ragged and given.get("keep") == []:
        raise ValueError(
            "With --skip-ragged, the results no longer line up with the table's rows. "
            "Add --keep with a column that tells the rows apart, such as an ID."
        )
    options = {
        field.name: given[field.name] for field in fields(ReadOptions) if field.name in given
    }
    return ReadOptions(**options, mentioned=column_names(*map(given.get, _COLUMN_OPTIONS)))


def table_name(path: str) -> str:
    return "standard input" if path == "-" else Path(os.path.abspath(path)).name


def check_outputs(outputs: Sequence[str | None], inputs: Sequence[str]) -> None:
    """Refuse, before any work, an output that is an input or another output, or is unwritable."""
    paths = [path for path in outputs if path is not None]
    for at, path in enumerate(paths):
        if path == "-" or not os.path.basename(path):
            raise ValueError(f"This output needs the name of a file, not {path!r}.")
        for source in inputs:
            if _would_change(source, path):
                label = "standard input" if source == "-" else source
                raise ValueError(f"Writing {path} would change the input, {label}. Name another.")
        if os.path.realpath(path) in map(os.path.realpath, paths[:at]):
            raise ValueError(f"Two outputs would both be {path}. Give each its own name.")
        with suppress(_Probe), replacing(path):
            raise _Probe
        if os.path.isfile(path):
            try:
                open(path, "ab").close()
            except PermissionError:  # as on Windows, while a spreadsheet shows the file
                raise ValueError(f"Another program has {path} open. Close it there.") from None


def _would_change(source: str, output: str) -> bool:
    if os.path.isdir(source):  # a folder of Parquet files, which a new one would join
        if Path(os.path.realpath(output)).is_relative_to(os.path.realpath(source)):
            return output.lower().endswith((".parquet", ".pq"))
        return os.path.isfile(output) and any(
            _would_change(str(part), output) for part in Path(source).rglob("*") if part.is_file()
        )
    try:
        given = os.fstat(0) if source == "-" else os.stat(source)
    except OSError:
        return False  # reading it will say why
    return os.path.isfile(output) and os.path.samestat(given, os.stat(output))


@contextmanager
def writing(path: str | None) -> Iterator[None]:
    """Name the output in the error of a failed write, as on a full disk."""
    try:
        yield
    except OSError as error:
        if error.filename or isinstance(error, BrokenPipeError):
            raise
        raise OSError(
            error.errno, error.strerror or str(error), path or "standard output"
        ) from None

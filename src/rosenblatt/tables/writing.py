"""Write a table batch by batch, atomically."""

import gzip
import io
import os
import sys
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

import polars as pl

from rosenblatt.model.atomic import replacing
from rosenblatt.tables.words import CURRENCY
from rosenblatt.tables.workbooks import within_limits, write_sheet

_FORMATS = {
    ".csv": "csv",
    ".txt": "csv",
    "": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "xlsx",
}
#: Formats that cannot be appended to.
_WHOLE = ("parquet", "xlsx")
_FORMULA = r"^(?:[\t\r\n]|\s*[=+\-@＝＋－＠])"
_HARMLESS = (
    rf"^ *[-+](?: ?{CURRENCY} ?)?(?:[.,]?[0-9][0-9.,' \u00a0\u202f]*(?:[eE][-+]?[0-9]+)?"
    rf"(?:%|{CURRENCY})?)? *$"
)


def output_format(path: str | os.PathLike[str] | None) -> str:
    """The format that a path's suffix asks for. Call it early, to refuse before the work."""
    if path is None or path == "-":
        return "csv"
    name = Path(path).name.lower()
    chosen = _FORMATS.get(Path(name.removesuffix(".gz")).suffix)
    if chosen is None or (chosen in _WHOLE and name.endswith(".gz")):
        raise ValueError(
            f"Cannot write {path}: the name must end in .csv, .tsv or .jsonl (and perhaps .gz), "
            "or in .parquet or .xlsx."
        )
    if chosen == "xlsx" and find_spec("xlsxwriter") is None:
        raise ValueError(f"To write {path}, install the extra: pip install 'rosenblatt[excel]'")
    return chosen


def write_batches(path: str | os.PathLike[str] | None, frames: Iterable[pl.DataFrame]) -> int:
    """Write frames that have the same columns as one table; None or "-" is standard output.

    The file appears only once `frames` is exhausted without an error. In CSV and TSV, text that a
    spreadsheet would run as a formula gets an apostrophe in front. Returns how many cells did.
    """
    chosen = output_format(path)
    with ExitStack() as stack:
        stream: Any
        if path is None or path == "-":
            sys.stdout.flush()
            stream = sys.stdout.buffer
            stack.callback(stream.flush)
        else:
            temporary = stack.enter_context(replacing(path))
            if chosen in _WHOLE:
                _write_whole(temporary, frames, chosen)
                return 0
            stream = stack.enter_context(temporary.open("wb"))
            if os.fspath(path).lower().endswith(".gz"):
                stream = stack.enter_context(gzip.GzipFile("", "wb", 6, stream, mtime=0))
        return _write_text(stream, frames, chosen)


def _write_text(stream: IO[bytes], frames: Iterable[pl.DataFrame], chosen: str) -> int:
    escaped = 0
    separator = "\t" if chosen == "tsv" else ","
    for position, frame in enumerate(frames):
        # Polars fills a buffer, so that a full disk or a closed pipe is Python's own OSError.
        buffer = io.BytesIO()
        if chosen == "jsonl":
            frame.write_ndjson(buffer)
        else:
            header = [pl.DataFrame([[name] for name in frame.columns])] * (position == 0)
            for part in (*header, frame):
                columns, counts = zip(*map(_escape, part), strict=True)
                pl.DataFrame(columns).write_csv(buffer, include_header=False, separator=separator)
                escaped += sum(counts)
        stream.write(buffer.getbuffer())
    return escaped


def _escape(column: pl.Series) -> tuple[pl.Series, int]:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
        raise ValueError(f"CSV cannot hold column {column.name!r} ({column.dtype}). Write Parquet.")
    if column.dtype == pl.Duration:
        return column.dt.to_string("iso"), 0
    if not isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum):
        return column, 0
    if isinstance(column.dtype, pl.Enum) and not _escape(column.dtype.categories)[1]:
        return column, 0
    text = column.cast(pl.String)
    risky = text.str.contains(_FORMULA).fill_null(False)
    if risky.any():
        risky &= ~text.str.contains(_HARMLESS)
    if not risky.any():
        return column, 0
    return ("'" + text).zip_with(risky, text).alias(column.name), int(risky.sum())


def _write_whole(path: Path, frames: Iterable[pl.DataFrame], chosen: str) -> None:
    """Batches wait on disk, and are then streamed into the file."""
    with tempfile.TemporaryDirectory(prefix=f"{path.name}.", dir=path.parent) as folder:
        parts = []
        try:
            for position, frame in enumerate(within_limits(frames) if chosen == "xlsx" else frames):
                parts.append(Path(folder, f"{position}.arrow").absolute())
                frame.write_ipc(parts[-1])
            scans = [pl.scan_ipc(part, glob=False) for part in parts]
            table = pl.concat(scans, how="vertical_relaxed")
            if chosen == "xlsx":
                write_sheet(path, table, folder)
            else:
                table.sink_parquet(path)
        except pl.exceptions.PolarsError as error:
            raise OSError(f"Cannot write the table: {error}") from None

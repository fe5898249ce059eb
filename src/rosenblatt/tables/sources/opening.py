"""Open a path, a folder or standard input as the format that its content shows."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Collection, Iterator
from compression import zstd
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from rosenblatt.model.files import is_safetensors
from rosenblatt.tables.sources.base import ReadOptions, Source
from rosenblatt.tables.sources.delimited import Delimited
from rosenblatt.tables.sources.excel import Workbook
from rosenblatt.tables.sources.jsonlines import JsonLines
from rosenblatt.tables.sources.parquet import Parquet, is_parquet
from rosenblatt.tables.sources.text import Recoded, guess_encoding, has_bare_returns

_COMPRESSED: dict[bytes, Any] = {
    b"\x1f\x8b": gzip,
    b"BZh91AY": bz2,
    b"\xfd7zXZ": lzma,
    b"\x28\xb5\x2f\xfd": zstd,
}
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NAME_ENCODING = (
    "Name the encoding, as in --encoding cp1252 or --encoding utf-8, and damaged characters are "
    "replaced."
)


@contextmanager
def open_source(
    path: str | os.PathLike[str], options: ReadOptions, expected: Collection[str] = ()
) -> Iterator[Source]:
    """Open a table. `expected` names columns that it should have, which helps find its header."""
    label = "standard input" if path == "-" else os.fspath(path)
    with ExitStack() as stack:
        file = _seekable(path, stack)
        try:
            yield _open(file, label, options, expected, stack)
        except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zstd.ZstdError) as error:
            raise ValueError(f"{label} is truncated or damaged ({error}).") from None
        except UnicodeError as error:
            start = getattr(error, "start", 0)
            near = getattr(error, "object", b"")[max(0, start - 30) : start + 30]
            raise ValueError(
                f"{label} is not text in one encoding, near {near!r}. {_NAME_ENCODING}"
            ) from None


def _seekable(path: str | os.PathLike[str], stack: ExitStack) -> Path:
    """Standard input and pipes can be read only once, so they are copied to a temporary file."""
    if path != "-" and (os.path.isfile(path) or os.path.isdir(path)):
        return Path(path).absolute()
    stream = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))  # noqa: SIM115
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "input"
    with copy.open("wb") as file:
        shutil.copyfileobj(stream, file)
    return copy


def _open(
    file: Path, label: str, options: ReadOptions, expected: Collection[str], stack: ExitStack
) -> Source:
    if file.is_dir() or is_parquet(file):
        return Parquet(file, label, {*expected, *options.mentioned})
    if is_safetensors(file):
        raise ValueError(f"{label} is a model, not a table.")
    stream: IO[bytes] = stack.enter_context(file.open("rb"))
    start = stream.read(9)
    stream.seek(0)
    if start.startswith(_WORKBOOK):
        return Workbook(stream.read(), label, options, expected)
    for magic, library in _COMPRESSED.items():
        if start.startswith(magic):
            stream = stack.enter_context(library.open(stream))
    encoding = options.encoding or guess_encoding(stream)
    if encoding is None:
        raise ValueError(
            f"{label} has damaged characters or an unusual encoding, or is not CSV, TSV, JSON "
            f"Lines, Parquet or Excel. {_NAME_ENCODING}"
        )
    recoded = None
    if options.encoding or encoding != "utf_8" or has_bare_returns(stream):
        recoded = Recoded(stream, encoding, replace=options.encoding is not None)
        stream = io.BufferedReader(recoded)
    source = _open_text(stream, ".jsonl" in file.suffixes, label, options, expected)
    if recoded:
        source.closing_notes.append(recoded.note)
    if not options.encoding and not encoding.startswith("utf"):
        source.notes.append(
            f"Guessed that the text is in {encoding}. If letters look wrong, set --encoding."
        )
    return source


def _open_text(
    stream: IO[bytes], is_json: bool, label: str, options: ReadOptions, expected: Collection[str]
) -> Source:
    origin = 3 if stream.read(3) == codecs.BOM_UTF8 else 0
    stream.seek(origin)
    opening = b"".join(stream.read(1000).split())
    stream.seek(origin)
    if is_json or opening.startswith((b'{"', b'[{"', b"{}")):
        text = io.TextIOWrapper(stream, "utf-8")
        return JsonLines(text, label, is_array=opening.startswith(b"["))
    return Delimited(stream, label, options, expected)

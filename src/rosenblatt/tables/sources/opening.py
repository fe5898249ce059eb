"""Open a path, a folder or standard input as the format that its content shows."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from rosenblatt.model.files import is_safetensors
from rosenblatt.tables.sources.base import ReadOptions, Source
from rosenblatt.tables.sources.delimited import Delimited
from rosenblatt.tables.sources.excel import Workbook
from rosenblatt.tables.sources.jsonlines import JsonLines
from rosenblatt.tables.sources.parquet import Parquet

_COMPRESSED: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh91AY": bz2, b"\xfd7zXZ": lzma}
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
#: Single-byte encodings are hard to tell apart, so among equally good ones the first wins.
_ENCODINGS = ["cp1252", "cp1250", "cp1251", "cp932", "gb18030", "cp949", "cp1253", "latin_1"]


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
        except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
            raise ValueError(f"{label} is truncated or damaged ({error}).") from None
        except UnicodeError as error:
            start = getattr(error, "start", 0)
            near = bytes(getattr(error, "object", b"")[max(0, start - 30) : start + 30])
            raise ValueError(
                f"{label} is not text in one encoding, near {near!r}. "
                "Name its encoding with --encoding, or save it as UTF-8."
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
    if file.is_dir():
        return Parquet(file, label)
    stream: IO[bytes] = stack.enter_context(file.open("rb"))
    start = stream.read(9)
    stream.seek(0)
    if start.startswith(b"PAR1\x15") or file.suffix.lower() == ".parquet":
        return Parquet(file, label)
    if is_safetensors(file):
        raise ValueError(f"{label} is a model, not a table.")
    if start.startswith(_WORKBOOK):
        return Workbook(stream.read(), label, options, expected)
    for magic, library in _COMPRESSED.items():
        if start.startswith(magic):
            stream = stack.enter_context(library.open(stream))
    stream = _as_utf8(stream, options.encoding or _encoding(stream, label), stack)
    origin = 3 if stream.read(3) == codecs.BOM_UTF8 else 0
    stream.seek(origin)
    opening = b"".join(stream.read(1000).split())
    stream.seek(origin)
    if opening.startswith((b'{"', b'[{"', b"{}")) or ".jsonl" in file.suffixes:
        text = io.TextIOWrapper(stream, "utf-8")
        return JsonLines(text, label, is_array=opening.startswith(b"["))
    return Delimited(stream, label, options, expected)


def _as_utf8(stream: IO[bytes], encoding: str, stack: ExitStack) -> IO[bytes]:
    """The stream itself if Polars can read it as it is, else a converted copy on disk."""
    try:
        is_utf8 = codecs.lookup(encoding).name == "utf-8"
    except LookupError:
        raise ValueError(f"There is no encoding called {encoding!r}.") from None
    bare_returns = re.search(rb"\r[^\n]", stream.read(2**20))
    stream.seek(0)
    if is_utf8 and not bare_returns:
        return stream
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(io.TextIOWrapper(stream, encoding), codecs.getwriter("utf-8")(copy))
    copy.seek(0)
    return copy


def _mostly_utf8(block: bytes) -> bool:
    """A UTF-8 file with a few foreign bytes must be refused, not read as another encoding."""
    text = block.decode(errors="replace")
    invalid = text.count("\ufffd") - block.count("\ufffd".encode())
    return 2 * invalid <= len(text) - len(text.encode("ascii", "ignore"))


def _encoding(stream: IO[bytes], label: str) -> str:
    """Judge by the first lines that are not ASCII, wherever in the file they are."""
    block = stream.read(2**20)
    wide = block[:200].count(0) > len(block[:200]) // 8 or block[:2] in (b"\xff\xfe", b"\xfe\xff")
    while block and block.isascii() and not wide:
        block = stream.read(2**20)
    block += b"" if wide else stream.readline(2**20)
    stream.seek(0)
    if wide:
        sample, candidates = block, ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
    elif _mostly_utf8(block):
        return "utf-8"
    else:
        sample = b"\n".join(line for line in block.splitlines() if not line.isascii())
        candidates = _ENCODINGS

    from charset_normalizer import from_bytes

    matches = from_bytes(sample, cp_isolation=candidates, threshold=1, preemptive_behaviour=False)
    scored = [
        (match.chaos + 0.1 * (name != "cp1252"), candidates.index(name), name)
        for match in matches
        for name in match.could_be_from_charset
        if name in candidates
    ]
    if not scored:
        raise ValueError(f"{label} is not CSV, TSV, JSON Lines, Parquet or Excel.")
    return min(scored)[2]

"""Turn a file's bytes into UTF-8, which is what Polars reads."""

import io
import math
import re
from typing import IO, Any

#: Offered more code pages, the library takes most Western European tables for another.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SAMPLE = 2**22
_CHUNK = 2**20


def guess_encoding(stream: IO[bytes]) -> str | None:
    from charset_normalizer import from_bytes

    sample = stream.read(_SAMPLE)
    stream.seek(0)
    if len(sample) == _SAMPLE:
        # An even length at a line's end splits no character, in UTF-16 either.
        sample = sample[: (sample.rfind(b"\n") + 1) // 2 * 2]
    fits = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf)
    # Not the library's best, which garbles valid UTF-8 that is full of signs such as £.
    return min((fit.encoding for fit in fits), key=_ENCODINGS.index, default=None)


def has_bare_returns(stream: IO[bytes]) -> bool:
    """Whether lines end as on the old Macintosh, which Excel there still writes."""
    start = stream.read(_CHUNK)
    stream.seek(0)
    return b"\r" in start and re.search(rb"\r[^\n]", start) is not None


class Recoded(io.RawIOBase):
    """A stream of text as UTF-8 with plain line ends, converted as it is read.

    With `replace`, bytes that are no character become U+FFFD, and are counted.
    """

    def __init__(self, stream: IO[bytes], encoding: str, replace: bool) -> None:
        try:
            self._text = io.TextIOWrapper(stream, encoding, "replace" if replace else "strict")
        except LookupError:
            raise ValueError(f"There is no encoding called {encoding!r}.") from None
        self._replace = replace
        self.seek(0)

    def note(self) -> str:
        if not (self._replace and self._damaged):
            return ""
        return (
            f"Replaced {self._damaged:,} damaged character{'s' * (self._damaged > 1)} with \ufffd, "
            f"the first on line {self._line}."
        )

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Start again and read up to there, which suits going back to a header."""
        self._text.seek(0)
        self._rest = memoryview(b"")
        self._position, self._damaged, self._line = 0, 0, 1
        while self._position < offset and self.read(offset - self._position):
            pass
        return self._position

    def readinto(self, buffer: Any) -> int:
        if not self._rest:
            text = self._text.read(_CHUNK)
            if not self._damaged:
                self._line += text.partition("\ufffd")[0].count("\n")
            self._damaged += text.count("\ufffd")
            self._rest = memoryview(text.encode())
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        self._position += size
        return size

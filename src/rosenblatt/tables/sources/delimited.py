"""CSV and TSV.

Polars reads every block in which each line is one full row. Any other block goes through the
`csv` module, which can say on what line a fault is.
"""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import IO

import numpy as np
import polars as pl

from rosenblatt.tables.sources import base
from rosenblatt.tables.sources.base import (
    MAX_CELL,
    MAX_LINE,
    Block,
    ReadOptions,
    Source,
    without_empty_rows,
)
from rosenblatt.tables.sources.layout import HEAD_ROWS, find_layout

#: Where two fit, the first wins: commas inside cells are far commoner than tabs or semicolons.
_SEPARATORS = ["\t", ";", ",", "|"]
_QUOTED = re.compile(r'(?:^|(?<=[\t;,| ]))"[^"]*(?:""[^"]*)*"', re.MULTILINE)
_SPACED_NUMBERS = re.compile(r"(?:.* )?[-+.0-9]+ +[-+.0-9]+(?: |$)")
_COMMA_NUMBER = re.compile(r"-?[0-9]+(?:,[0-9]+)?")
_FIRST_BLOCK = 200_000


def find_separator(sample: str) -> str | None:
    """None if the sample fits no separator, and a comma if it has just one column."""
    lines = [line for line in _QUOTED.sub("x", sample).split("\n") if line.strip()]
    if not lines:
        return ","
    common = [mark for mark in _SEPARATORS if sum(mark in line for line in lines) * 2 >= len(lines)]
    if not common:
        # Spaces separate only columns of numbers; elsewhere they are part of one column's text.
        widths = {len(line.split()) for line in lines}
        numbers = [line for line in lines[1:] if _SPACED_NUMBERS.match(line)]
        return " " if len(widths) == 1 and 0 < len(numbers) == len(lines) - 1 else ","
    if "," not in lines[0] and all(map(_COMMA_NUMBER.fullmatch, lines[1:])) and common == [","]:
        return ";"  # one column, with decimal commas
    if len(common) == 1:
        return common[0]
    # The sniffer is shown the separators alone, so that apostrophes cannot pass for quotes.
    marks = [re.sub(f"[^{''.join(common)}]+", "", line) for line in lines]
    marks = [line for line in marks if line]
    sniffer = csv.Sniffer()
    sniffer.preferred = _SEPARATORS
    # A title or a ragged row spoils the whole sample, but only one of its halves.
    for part in (marks, marks[len(marks) // 2 :], marks[: len(marks) // 2]):
        with suppress(csv.Error):
            return sniffer.sniff("\n".join(part), "".join(common)).delimiter
    return None


class Delimited(Source):
    counted = "line"

    def __init__(
        self, stream: IO[bytes], label: str, options: ReadOptions, expected: Collection[str]
    ) -> None:
        super().__init__(label)
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
        self._stream = stream
        self._line = 0  # the last line parsed
        for _ in islice(self._lines(), options.skip_lines or 0):
            self._line += 1
        origin, skipped = stream.tell(), self._line
        sample = list(islice(self._lines(), HEAD_ROWS))
        declared = re.fullmatch(r'"?sep=(.)"?\n', sample[0] if sample else "")
        if declared:
            self._line += 1
            sample.pop(0)
        self._choose_separator(options.separator or (declared and declared[1]), "".join(sample))
        self.check_width(
            max((_QUOTED.sub("", s).count(self._separator) + 1 for s in sample[:3]), default=0)
        )
        head = list(islice(self._records(chain(sample, self._lines())), HEAD_ROWS))
        if not head:
            raise ValueError(f"{label} is empty.")
        layout = find_layout([cells for _, _, cells in head], options, expected)
        self.name_columns(layout.names)
        self.has_header = layout.has_header
        first, last, _ = head[layout.titles]
        if layout.titles:
            self.notes.append(f"Skipped the title above line {first}.")
        self._line = last if layout.has_header else first - 1
        stream.seek(origin)
        for _ in islice(self._lines(), self._line - skipped):
            pass

    def _choose_separator(self, given: str | None, sample: str) -> None:
        if "\0" in sample and sum(sign < "\t" for sign in sample) * 100 > len(sample):
            raise ValueError(f"{self.label} is not CSV, TSV, JSON Lines, Parquet or Excel.")
        separator = given or find_separator(sample)
        if separator is None:
            raise ValueError(f"Cannot tell what separates cells in {self.label}. Set --separator.")
        self._separator = separator
        # Semicolons come with decimal commas as often as with points.
        self.usual_marks = {",": ".,", ";": ""}.get(separator, ".")

    def _read_line(self) -> bytes:
        line = self._stream.readline(MAX_LINE)
        if len(line) == MAX_LINE:
            raise ValueError(f"{self.label} has a line of over {MAX_LINE:,} bytes.")
        return line

    def _lines(self) -> Iterator[str]:
        return (line.decode().replace("\r\n", "\n") for line in iter(self._read_line, b""))

    def _records(
        self, lines: Iterable[str], last_line: int | None = None
    ) -> Iterator[tuple[int, int, list[str]]]:
        """The first line, last line and cells of each row that is not empty."""
        taken: list[str] = []

        def remembered() -> Iterator[str]:
            for line in lines:
                taken.append(line)
                yield line
            taken.append("")  # makes a quote left open at the end look like the fault it is

        dialect = {"delimiter": self._separator, "skipinitialspace": True}
        reader = csv.reader(remembered(), **dialect)  # type: ignore[arg-type]
        while last_line is None or self._line < last_line:
            first = self._line + 1
            try:
                if (cells := next(reader, None)) is None:
                    return
                if len(taken) > 1:  # leniency about quotes must not swallow whole rows
                    list(csv.reader(taken, strict=True, **dialect))  # type: ignore[arg-type]
            except csv.Error as error:
                problem = "a quote is not closed properly"
                if "limit" in str(error):
                    problem = f"a cell has over {MAX_CELL:,} characters, or {problem}"
                raise ValueError(f"{self.label}, line {first}: {problem}.") from None
            self._line += len(taken)
            taken.clear()
            if "".join(cells).strip():
                yield first, self._line, cells

    def blocks(self, wanted: Sequence[str] | None = None) -> Iterator[Block]:
        size = min(_FIRST_BLOCK, base.BLOCK_SIZE)
        while content := self._stream.read(size):
            size = base.BLOCK_SIZE
            content += self._read_line()
            frame, lines = self._read_regular(content) or self._read_irregular(content.decode())
            if len(frame):
                yield frame, lines

    def _read_regular(self, content: bytes) -> Block | None:
        signs = np.frombuffer(content, np.uint8)
        count = self._count_plain_lines(content, signs)
        if count is None:
            return None
        frame = self._parse(content, self.numeric)
        if frame is None and self.numeric:
            frame = self._parse(content, set())
        if frame is None or len(frame) != count:
            return None
        # Polars pads a short row with nulls, so count the separators that are not inside cells.
        if frame[:, -1].has_nulls():
            between = np.count_nonzero(signs == ord(self._separator))
            if b'"' in content:
                inside = pl.col(pl.String).str.count_matches(self._separator, literal=True)
                between -= sum(frame.select(inside.sum()).to_numpy().ravel().tolist())
            if between != count * (len(self.names) - 1):
                return None
        lines = np.arange(count) + self._line + 1
        self._line += count
        return without_empty_rows(
            frame.rename(dict(zip(frame.columns, self.names, strict=True))), lines
        )

    def _count_plain_lines(self, content: bytes, signs: np.ndarray) -> int | None:
        """None if there is something that Polars would read differently, or let pass."""
        if self._separator == " ":  # a run of spaces is one separator
            return None
        if b'"' in content:
            quotes = np.flatnonzero(signs == ord('"'))
            before = signs[quotes[::2] - 1]
            # An opening quote follows a separator, a line end, or the quote that it doubles.
            opens = np.isin(before, list(f'{self._separator}\n"'.encode())) | (quotes[::2] == 0)
            if len(quotes) % 2 or not opens.all():
                return None
        if b"\r" in content and (signs[1:][signs[:-1] == ord("\r")] != ord("\n")).any():
            return None
        step = MAX_CELL // 2  # a cell past the limit covers one of these stretches whole
        if any(content.find(b"\n", at - step, at) < 0 for at in range(step, len(signs) + 1, step)):
            return None
        return int(np.count_nonzero(signs == ord("\n"))) + (not content.endswith(b"\n"))

    def _parse(self, content: bytes, numeric: set[str]) -> pl.DataFrame | None:
        schema = {
            f"column_{at}": pl.Float64 if name in numeric else pl.String
            for at, name in enumerate(self.names)
        }
        try:
            return pl.read_csv(content, has_header=False, separator=self._separator, schema=schema)
        except pl.exceptions.PolarsError:
            return None

    def _read_irregular(self, text: str) -> Block:
        width, rows, numbers = len(self.names), [], []
        lines = io.StringIO(text, newline=None).readlines()
        # A quoted cell may run on past the end of the block.
        for first, _, cells in self._records(chain(lines, self._lines()), self._line + len(lines)):
            if len(cells) != width:
                if len(cells) < width or "".join(cells[width:]).strip():
                    raise ValueError(
                        f"{self.label}, line {first}: the row has {len(cells)} "
                        f"cell{'s' * (len(cells) > 1)}, but the table has {width} columns. "
                        f"Correct or remove it; a cell that holds {self._separator!r} needs quotes."
                    )
                cells = cells[:width]
            rows.append(cells)
            numbers.append(first)
        columns = list(zip(*rows, strict=True)) or [()] * width
        series = [
            pl.Series(n, c, pl.String).replace("", None)
            for n, c in zip(self.names, columns, strict=True)
        ]
        return pl.DataFrame(series), np.array(numbers, dtype=np.int64)

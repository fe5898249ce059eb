"""CSV and TSV.

Polars reads every block in which each line is one full row. Any other block goes through the
`csv` module, which can say on what line a fault is.
"""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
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
    Tally,
    without_empty_rows,
)
from rosenblatt.tables.sources.layout import HEAD_ROWS, find_layout
from rosenblatt.tables.sources.records import Records
from rosenblatt.tables.sources.repeats import Repeats
from rosenblatt.tables.words import tidy

#: Where two fit, the first wins: commas inside cells are far commoner than tabs or semicolons.
_SEPARATORS = ["\t", ";", ",", "|"]
#: A quoted cell, whose own quotes are doubled or follow a backslash.
_QUOTED = re.compile(
    r'(?:^|(?<=[\t;,| ]))"(?:(?:[^"]++|"")*+"(?=[\t;,|]|$)|(?:[^"\\]++|\\.|"")*+")', re.MULTILINE
)
_SPACED_NUMBERS = re.compile(r"(?:.* )?[-+.0-9]+ +[-+.0-9]+(?: |$)")
_COMMA_NUMBER = re.compile(r"-?[0-9]+(?:,[0-9]+)?")
_FIRST_BLOCK = 200_000
#: A refusal looks for no more ragged rows than this.
RAGGED = "with too many or too few cells"
_MOST_RAGGED = 1000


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
        records = self._records(chain(sample, self._lines()))
        filled = ((first, records.line, cells) for first, cells in records if any(map(tidy, cells)))
        if not (head := list(islice(filled, HEAD_ROWS))):
            raise ValueError(f"{label} is empty.")
        firsts, lasts, rows = zip(*head, strict=True)
        layout = find_layout(rows, options, expected)
        self.name_columns(layout.names)
        self.has_header = layout.has_header
        self.notes += layout.notes(self.counted, firsts)
        self._repeats = Repeats(layout, rows, self.counted)
        self._ragged, self._skip_ragged = Tally(), options.skip_ragged
        self._first_ragged_cells = 0
        self.closing_notes += [self._repeats.note, self._ragged_note]
        self._line = lasts[layout.above - 1] if layout.has_header else firsts[layout.titles] - 1
        stream.seek(origin)
        for _ in islice(self._lines(), self._line - skipped):
            pass

    def _choose_separator(self, given: str | None, sample: str) -> None:
        if "\0" in sample and sum(sign < "\t" for sign in sample) * 100 > len(sample):
            raise ValueError(
                f"{self.label} is not CSV, TSV, JSON Lines, Parquet or Excel. If it is UTF-16 with "
                "no byte-order mark, set --encoding utf-16-le or utf-16-be."
            )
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
        # Each of the files that were joined end to end may start with a byte-order mark.
        lines = (line.decode().replace("\r\n", "\n") for line in iter(self._read_line, b""))
        return (line.removeprefix("\ufeff") for line in lines)

    def _records(self, lines: Iterator[str], width: int | None = None) -> Records:
        return Records(lines, self._separator, self.label, self._line, width)

    def _blocks(self, wanted: Sequence[str] | None) -> Iterator[Block]:
        size = min(_FIRST_BLOCK, base.BLOCK_SIZE)
        while self._ragged.count < _MOST_RAGGED or self._skip_ragged:
            if not (content := self._stream.read(size)):
                break
            size = base.BLOCK_SIZE
            content += self._read_line()
            block = self._read_regular(content) or self._read_irregular(content.decode())
            # Past a ragged row, the rest is read only to name the others.
            if self._skip_ragged or not self._ragged.count:
                yield block
        if self._ragged.count and not self._skip_ragged:
            raise ValueError(self._refusal(is_whole=not self._stream.read(1)))

    def _refusal(self, is_whole: bool) -> str:
        ragged, cells = self._ragged, self._first_ragged_cells
        others = f" {'In all,' if is_whole else 'At least'} {ragged.rows()} are ragged: "
        return (
            f"{self.label}, line {ragged.first[0]}: the row has {cells} cell{'s' * (cells > 1)}, "
            f"but the table has {len(self.names)} columns."
            + f"{others}{ragged.listed('line')}."
            * (ragged.count > 1)
            + f" A cell that holds {self._separator!r} needs quotes. Correct such rows, or leave "
            "them out with --skip-ragged."
        )

    def _ragged_note(self) -> str:
        if not (self._skip_ragged and self._ragged.count):
            return ""
        where = self._ragged.listed("line")
        return f"Left out {self._ragged.rows()} {RAGGED} ({where})."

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
        frame.columns = self.names
        return without_empty_rows(*self._repeats.without(frame, lines))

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
        ragged: dict[int, int] = {}
        lines = io.StringIO(text, newline=None).readlines()
        end = self._line + len(lines)
        # A quoted cell may run on past the end of the block.
        records = self._records(chain(lines, self._lines()), width)
        for first, cells in records:
            if "".join(cells).strip():
                if len(cells) != width:
                    if len(cells) < width or "".join(cells[width:]).strip():
                        ragged[first] = len(cells)
                    cells = cells[:width] + [""] * (width - len(cells))
                rows.append(cells)
                numbers.append(first)
            if records.line >= end and not records.read_ahead:
                # A short row may be a title, which only the header below it shows.
                waits = numbers and numbers[-1] in ragged
                if not waits or records.line >= end + HEAD_ROWS:
                    break
        self._line = records.line
        columns = list(zip(*rows, strict=True)) or [()] * width
        series = [
            pl.Series(n, c, pl.String).replace("", None)
            for n, c in zip(self.names, columns, strict=True)
        ]
        frame, kept = self._repeats.without(pl.DataFrame(series), np.array(numbers, dtype=np.int64))
        faulty = np.isin(kept, list(ragged))
        if faulty.any() and not self._ragged.count:
            self._first_ragged_cells = ragged[kept[faulty][0]]
        self._ragged.add(kept[faulty])
        return frame.filter(~faulty), kept[~faulty]

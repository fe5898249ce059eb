"""Measure the sheets of an .xlsx file without loading them.

The reader allots memory for the whole rectangle up to the furthest cell, and ends the process if
it cannot. The size that a sheet declares will not do: it may be absent, or count empty cells.
"""

import io
import re
from collections.abc import Collection, Iterator
from typing import IO
from xml.etree import ElementTree
from zipfile import ZipFile

from rosenblatt.tables.sources import base
from rosenblatt.tables.sources.base import MAX_SPARSE, is_too_sparse

MAX_SHEET = 50_000_000
_PLACE = re.compile(rb' r="([A-Z]{1,7})([0-9]{1,10})"')


def check_extents(content: bytes, sheets: Collection[str], label: str) -> None:
    """Refuse a workbook if one of the named sheets is past the limits."""
    if not content.startswith(b"PK"):
        return  # the sheets of an .xls file are small by design
    with ZipFile(io.BytesIO(content)) as archive:
        for name, part in _sheet_parts(archive):
            if name in sheets:
                with archive.open(part) as xml:
                    _check_sheet(xml, f"The sheet {name!r} of {label}")


def _sheet_parts(archive: ZipFile) -> Iterator[tuple[str, str]]:
    """Each sheet's name, and its file in the archive."""
    files = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
    book, links = files.get("xl/workbook.xml"), files.get("xl/_rels/workbook.xml.rels")
    if not book or not links:
        return
    targets = {
        link.get("Id"): "xl/" + link.get("Target", "").lower().lstrip("/").removeprefix("xl/")
        for link in ElementTree.fromstring(archive.read(links))
    }
    for sheet in ElementTree.fromstring(archive.read(book)).iterfind(".//{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        if part := files.get(targets.get(link, "")):
            yield sheet.get("name", ""), part


def _check_sheet(xml: IO[bytes], where: str) -> None:
    rows, last_column, filled, cells, rest = 0, b"", 0, 0, b""
    while cells <= MAX_SHEET and (chunk := xml.read(base.BLOCK_SIZE // 8 + 1)):
        *whole_rows, rest = (rest[-base.MAX_LINE :] + chunk).split(b"row>")
        for row in whole_rows:
            # A cell with something in it has a <v> or an <is> element, and the last is furthest.
            end = max(row.rfind(b"v>"), row.rfind(b"is>"), 0)
            if place := _PLACE.match(row, row.rfind(b' r="', 0, end), end):
                rows = max(rows, int(place[2]))
                last_column = max(last_column, place[1], key=lambda name: (len(name), name))
                filled += (row.count(b"v>") + row.count(b"is>")) // 2
        cells = rows * _column_number(last_column)
    if cells > MAX_SHEET or is_too_sparse(cells, filled):
        raise ValueError(
            f"{where} reaches column {last_column.decode()} and row {rows:,}, which spans "
            f"{cells:,} cells. The limit is {MAX_SHEET:,}, or {MAX_SPARSE:,} if over 99% are "
            "empty. Delete any stray cells far from the table, choose another sheet with --sheet, "
            "or save the table as CSV."
        )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**at for at, letter in enumerate(reversed(letters)))

"""A Parquet file, or a folder of them."""

import base64
import json
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl

from rosenblatt.tables.names import listed, match_name
from rosenblatt.tables.sources import base
from rosenblatt.tables.sources.base import Block, Source, first_line
from rosenblatt.tables.sources.layout import unnamed

_OFFSET = r"([-+])([0-9]{2}):([0-9]{2})"
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def is_parquet(file: Path) -> bool:
    with file.open("rb") as stream:
        return file.suffix.lower() in (".parquet", ".pq") or stream.read(5) == b"PAR1\x15"


@dataclass
class _Part:
    """One file, with the columns that its ``key=value`` folders give and its stored index."""

    file: Path
    schema: dict[str, pl.DataType]
    keys: dict[str, str | None]
    index: list[str]


class Parquet(Source):
    """A stored pandas or Dask index is no column, unless `expected` names it."""

    def __init__(self, path: Path, label: str, expected: Collection[str]) -> None:
        super().__init__(label)
        folder, files = (path, _files(path)) if path.is_dir() else (path.parent, [path])
        if not files:
            raise ValueError(f"{label} is a folder with no Parquet files in it.")
        with self._explained():
            self._parts = [_open_part(file, folder) for file in files]
            stored = self._stored_names(expected)
            self.name_columns([name or unnamed(at) for at, name in enumerate(stored)])
            self._stored = dict(zip(self.names, stored, strict=True))
            self._types = {name: self._common_type(name) for name in stored}

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise ValueError(f"Cannot read {self.label} as Parquet: {first_line(error)}") from None

    def _stored_names(self, expected: Collection[str]) -> list[str]:
        index = list(dict.fromkeys(name for part in self._parts for name in part.index))
        asked = {match_name(name, index) for name in expected}
        unwanted = {name for at, name in enumerate(index) if at not in asked}
        if named := [name for name in index if name in unwanted and not name.startswith("__")]:
            self.notes.append(
                f"Left out the stored index {listed(named)}. To use it, name it in --use, "
                "or save the table after reset_index()."
            )
        first, *others = (
            [name for name in part.schema | part.keys if name not in unwanted]
            for part in self._parts
        )
        for part, names in zip(self._parts[1:], others, strict=True):
            if differing := sorted(set(names) ^ set(first)):
                raise ValueError(
                    f"The parts of {self.label} have different columns: only one of "
                    f"{self._parts[0].file} and {part.file} has {listed(differing)}."
                )
        return first

    def _common_type(self, name: str) -> pl.DataType:
        """The type that holds every part's values."""
        types = {part.schema.get(name, pl.String()): part for part in self._parts}
        if len(types) > 1:
            # Writers give a column with no values any type, which says nothing about the rest.
            filled = [part for part in self._parts if _has_values(part, name)] or self._parts[:1]
            types = {part.schema.get(name, pl.String()): part for part in filled}
        if len(types) == 1:
            return next(iter(types))
        if all(isinstance(dtype, pl.Datetime) and dtype.time_zone for dtype in types):
            zones = {getattr(dtype, "time_zone", None) for dtype in types}
            return pl.Datetime("us", zones.pop() if len(zones) == 1 else "UTC")
        if any(isinstance(dtype, pl.String | pl.Categorical | pl.Enum) for dtype in types):
            return pl.String()
        # Polars would also merge dates with numbers, as counts of days.
        if len({_family(dtype) for dtype in types}) == 1:
            with suppress(pl.exceptions.PolarsError):
                empty = [pl.DataFrame(schema={"column": dtype}) for dtype in types]
                return pl.concat(empty, how="vertical_relaxed").dtypes[0]
        found = " and ".join(f"{dtype} in {part.file}" for dtype, part in list(types.items())[:4])
        raise ValueError(f"The parts of {self.label} disagree about {name!r}: it is {found}.")

    def _blocks(self, wanted: Sequence[str] | None) -> Iterator[Block]:
        stored = {name: self._stored[name] for name in wanted or self.names}
        scans = []
        with self._explained():
            for _, alike in groupby(self._parts, lambda part: (part.schema, part.keys)):
                parts = list(alike)
                # Unlike select, this repeats a folder's value for each row even when it is alone.
                columns = [self._column(parts[0], stored[name]).alias(name) for name in stored]
                scan = _scan(*(part.file for part in parts)).with_columns(columns)
                names = list(dict.fromkeys([*parts[0].schema, *stored]))
                scans.append(scan.select(pl.nth([names.index(name) for name in stored])))
            yield from frames_of(pl.concat(scans))

    def _column(self, part: _Part, name: str) -> pl.Expr:
        dtype = self._types[name]
        if name not in part.schema:
            # As text, it is typed as a cell of CSV is, and so 01234 stays apart from 1234.
            return pl.lit(part.keys[name], pl.String).cast(dtype)
        column, own = pl.nth(list(part.schema).index(name)), part.schema[name]
        if isinstance(own, pl.Datetime) and re.fullmatch(_OFFSET, own.time_zone or ""):
            column = column.cast(pl.Int64).cast(pl.Datetime(own.time_unit, "UTC"))
        if isinstance(dtype, pl.Datetime) and (
            zone := re.fullmatch(_OFFSET, dtype.time_zone or "")
        ):
            # Polars has no zone for an offset such as +05:30, but text keeps it.
            clock = column.cast(pl.Datetime("us")).dt.offset_by(f"{zone[1]}{zone[2]}h{zone[3]}m")
            return clock.dt.to_string(f"%Y-%m-%dT%H:%M:%S%.f{zone[0]}")
        return column.cast(dtype)


def frames_of(query: pl.LazyFrame) -> Iterator[Block]:
    """A query's rows, a bounded number at a time."""
    done, rows = 0, base.BLOCK_SIZE // (4 * max(len(query.collect_schema()), 1)) + 1
    for frame in query.collect_batches(chunk_size=rows):
        if len(frame):
            yield frame, np.arange(len(frame)) + done + 1
        done += len(frame)


def _files(folder: Path) -> list[Path]:
    """The files in the order of their numbers: part.2 before part.10."""
    files = [
        file
        for file in folder.rglob("*")
        if not any(p.startswith((".", "_")) for p in file.relative_to(folder).parts)
        # Hive and Athena give their parts no suffix.
        and file.suffix.lower() in (".parquet", ".pq", ".parq", "")
        and file.is_file()
        and is_parquet(file)
    ]
    return sorted(files, key=lambda f: (re.sub(r"\d+", lambda n: n[0].zfill(20), str(f)), f))


def _scan(*files: Path) -> pl.LazyFrame:
    return pl.scan_parquet(list(files), glob=False, hive_partitioning=False)


def _open_part(file: Path, folder: Path) -> _Part:
    with file.open("rb") as stream:
        metadata = pl.read_parquet_metadata(stream)
    index = []
    with suppress(ValueError, KeyError, TypeError):
        if re.search(_OFFSET.encode(), base64.b64decode(metadata.get("ARROW:schema", ""))):
            # Without this setting, Polars panics at a time zone that is an offset.
            os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"
        # An index that only counts the rows is described there, and not stored.
        index = [n for n in json.loads(metadata["pandas"])["index_columns"] if isinstance(n, str)]
    pairs = [name.split("=", 1) for name in file.parent.relative_to(folder).parts if "=" in name]
    keys = {unquote(key): None if text == _NO_VALUE else unquote(text) for key, text in pairs}
    return _Part(file, dict(_scan(file).collect_schema()), keys, index)


def _has_values(part: _Part, name: str) -> bool:
    if name not in part.schema:
        return part.keys[name] is not None
    return (
        _scan(part.file).select(pl.nth(list(part.schema).index(name)).count()).collect().item() > 0
    )


def _family(dtype: pl.DataType) -> object:
    if dtype.is_numeric() or dtype == pl.Boolean:
        return pl.Float64
    return pl.Datetime if dtype == pl.Date else dtype.base_type()

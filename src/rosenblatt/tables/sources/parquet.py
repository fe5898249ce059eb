"""A Parquet file, or a folder of them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from rosenblatt.tables.sources import base
from rosenblatt.tables.sources.base import Block, Source, first_line
from rosenblatt.tables.sources.layout import unnamed


class Parquet(Source):
    def __init__(self, path: Path, label: str) -> None:
        super().__init__(label)
        self._files = _parts(path) if path.is_dir() else [path]
        if not self._files:
            raise ValueError(f"{label} is a folder with no .parquet files in it.")
        # Folders named key=value hold a column each.
        partitioned = path.is_dir() and "=" in str(self._files[0].parent.relative_to(path))
        with self._explained():
            self._scan = pl.scan_parquet(
                self._files,
                glob=False,
                hive_partitioning=partitioned,
                cast_options=pl.ScanCastOptions(integer_cast="upcast", float_cast="upcast"),
            )
            names = self._scan.collect_schema().names()
            if "" in names:
                self._scan = self._scan.rename({"": unnamed(names.index(""))})
            self.name_columns(self._scan.collect_schema().names())

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise ValueError(f"Cannot read {self.label} as Parquet: {first_line(error)}") from None

    def blocks(self, wanted: Sequence[str] | None = None) -> Iterator[Block]:
        names = list(dict.fromkeys(wanted or self.names))
        scan = self._scan.select(pl.nth([self.names.index(name) for name in names]))
        with self._explained():
            yield from frames_of(scan)


def frames_of(query: pl.LazyFrame) -> Iterator[Block]:
    """A query's rows, a bounded number at a time."""
    done, rows = 0, base.BLOCK_SIZE // (4 * max(len(query.collect_schema()), 1)) + 1
    for frame in query.collect_batches(chunk_size=rows):
        if len(frame):
            yield frame, np.arange(len(frame)) + done + 1
        done += len(frame)


def _parts(folder: Path) -> list[Path]:
    """The files in the order of their numbers: part.2 before part.10."""
    files = [
        file
        for file in folder.rglob("*.parquet")
        if file.is_file()
        and not any(p.startswith((".", "_")) for p in file.relative_to(folder).parts)
    ]
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))

"""Reads a table once: whole if it fits in memory, else as a sample with the rest on disk."""

import pickle
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from rosenblatt.backends.cpu.runtime.jit import clock
from rosenblatt.backends.cpu.runtime.threads import parallel_map
from rosenblatt.tables import memory
from rosenblatt.tables.sampling import Drawn, Sampler

Record = tuple[bytes, list[str], int, np.ndarray]  # a chunk, its names, its start and its numbers


class Chunk(NamedTuple):
    """Some of a table's rows."""

    frame: pl.DataFrame
    positions: np.ndarray  # in the whole table, from 0
    numbers: np.ndarray  # what messages call them, such as a file's lines


def group_ids(chunk: Chunk, group: str | None) -> np.ndarray:
    """int64, equal for the rows of one group in any chunk. A row without one is on its own."""
    if group is None:
        return chunk.positions
    names = chunk.frame[group].cast(pl.String).str.strip_chars().fill_null("")
    return np.where((names == "").to_numpy(), chunk.positions, names.hash().to_numpy().view("i8"))


@dataclass
class Overflow:
    """All the rows of a table that is too large for memory.

    They are copied to disk as they come, because a pipe can be read only once, and a query may
    give its rows in another order each time.
    """

    rows: int
    positions: np.ndarray  # of the sample's rows
    uniform: np.ndarray  # which of those were drawn at random, and not for being extreme
    budget: int
    began: float  # the reading, by `clock`
    seconds: float  # that it took
    copy: memory.Scratch
    names: list[str]

    def map[Result](
        self,
        function: Callable[[Chunk], Result],
        threads: int = 1,
        share: float = 1.0,
        columns: list[str] | None = None,
    ) -> Iterator[Result]:
        """Apply ``function`` to each chunk in turn, or to a random ``share`` of each one's rows."""

        def apply(record: Record) -> Result:
            packed, names, first, numbers = record
            present = [at for at, name in enumerate(names) if name in wanted] or [0]
            frame, rows = pl.read_ipc_stream(packed, columns=present), np.arange(len(numbers))
            # JSON Lines need not name every column in every chunk.
            frame = frame.with_columns(pl.lit(None).alias(name) for name in wanted - set(names))
            if share < 1:
                rows = rows[np.random.default_rng(first).random(len(rows)) < share]
                frame = frame[rows]
            return function(Chunk(frame, first + rows, numbers[rows]))

        wanted = set(columns or self.names)
        records, at_once = self._records(), max(1, min(threads, self.budget // 2**27))
        while some := list(islice(records, at_once)):
            yield from parallel_map(apply, some, at_once)

    def _records(self) -> Iterator[Record]:
        file = self.copy.file
        file.seek(0)
        while file.peek(1):
            yield pickle.load(file)  # only this process can reach the file


def gather(
    blocks: Iterable[tuple[pl.DataFrame, np.ndarray]],
    budget: int,
    target: str | None,
    categorical: Collection[str] = (),
) -> tuple[pl.DataFrame, np.ndarray, Overflow | None]:
    """A table with its rows' numbers; or, if fitting it would take over ``budget``, a sample.

    ``target`` and ``categorical`` name columns all of whose values a sample must show.
    """
    began, stream = clock(), iter(blocks)
    held, cost, rows = [], 0, 0
    for frame, numbers in stream:
        held.append((frame, numbers))
        cost += memory.fitting_cost(int(frame.estimated_size()), *frame.shape)
        rows += len(frame)
        if cost > budget:
            break
    else:
        if not rows:
            return pl.DataFrame(), np.zeros(0, np.int64), None
        frames, numbered = zip(*held, strict=True)
        whole = pl.concat(frames, how="diagonal_relaxed", rechunk=True)
        return whole, np.concatenate(numbered), None

    sampler = Sampler(memory.sample_rows(budget, cost / rows), target, categorical)
    copy, rng, rows = memory.Scratch(), np.random.default_rng(0), 0
    while block := held.pop(0) if held else next(stream, None):
        frame, numbers = block
        packed = frame.write_ipc_stream(None, compression="lz4").getvalue()
        with copy.writing() as file:
            pickle.dump((packed, frame.columns, rows, numbers), file)
        marks = np.stack([rows + np.arange(len(frame)), numbers], axis=1)
        sampler.add(Drawn(frame, marks, rng.random(len(frame))))
        rows += len(frame)
    (frame, marks, _), uniform = sampler.result()
    seconds = clock() - began
    overflow = Overflow(rows, marks[:, 0], uniform, budget, began, seconds, copy, frame.columns)
    return frame, marks[:, 1], overflow

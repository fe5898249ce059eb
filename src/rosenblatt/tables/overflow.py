"""Reads a table once: whole if it fits in memory, else as a sample with the rest on disk."""

import pickle
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from rosenblatt.backends.cpu.threads import spread
from rosenblatt.tables import memory
from rosenblatt.tables.sampling import Drawn, Sampler

Result = TypeVar("Result")


class Chunk(NamedTuple):
    """Some of a table's rows."""

    frame: pl.DataFrame
    positions: np.ndarray  # in the whole table, from 0
    numbers: np.ndarray  # what messages call them, such as a file's lines


@dataclass
class Overflow:
    """All the rows of a table that is too large for memory.

    They are copied to disk as they come, because a pipe can be read only once, and a query may
    give its rows in another order each time.
    """

    rows: int
    positions: np.ndarray  # of the sample's rows
    uniform: np.ndarray  # which of those were drawn at random, and not as witnesses
    budget: int
    began: float  # the reading, by ``time.monotonic``
    seconds: float  # that it took
    copy: memory.Scratch

    def map(
        self, function: Callable[[Chunk], Result], threads: int = 1, share: float = 1.0
    ) -> Iterator[Result]:
        """Apply ``function`` to each chunk in turn, or to a random ``share`` of each one's rows."""

        def apply(record: tuple[bytes, int, np.ndarray]) -> Result:
            packed, first, numbers = record
            frame, rows = pl.read_ipc_stream(packed), np.arange(len(numbers))
            if share < 1:
                rows = rows[np.random.default_rng(first).random(len(rows)) < share]
                frame = frame[rows]
            return function(Chunk(frame, first + rows, numbers[rows]))

        records, at_once = self._records(), max(1, min(threads, self.budget // 2**27))
        while some := list(islice(records, at_once)):
            yield from spread(apply, some, at_once)

    def _records(self) -> Iterator[tuple[bytes, int, np.ndarray]]:
        file = self.copy.file
        file.seek(0)
        while file.peek(1):
            yield pickle.load(file)  # only this process can reach the file


def gather(
    blocks: Iterable[tuple[pl.DataFrame, np.ndarray]],
    target: str | None,
    categorical: Collection[str] = (),
) -> tuple[pl.DataFrame, np.ndarray, Overflow | None]:
    """A table with its rows' numbers; or, if fitting it would not fit in memory, a sample of it.

    ``target`` and ``categorical`` name columns all of whose values a sample must show.
    """
    began, budget, stream = time.monotonic(), memory.memory_budget(), iter(blocks)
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
            pickle.dump((packed, rows, numbers), file)
        marks = np.stack([rows + np.arange(len(frame)), numbers], axis=1)
        sampler.add(Drawn(frame, marks, rng.random(len(frame))))
        rows += len(frame)
    (frame, marks, _), uniform = sampler.result()
    seconds = time.monotonic() - began
    return frame, marks[:, 1], Overflow(rows, marks[:, 0], uniform, budget, began, seconds, copy)

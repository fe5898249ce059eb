"""Shuffles more rows than memory holds, through a file."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from rosenblatt.tables.memory import Scratch
from rosenblatt.training.shards import Shard, join


class Spill:
    """Rows on disk, in runs that are each shuffled.

    A block takes the same stretch of every run, so it is a random sample of the whole table,
    whatever order that came in, and is read in long pieces.
    """

    def __init__(self, shards: Iterable[Shard], block_bytes: int, rng: np.random.Generator) -> None:
        self._scratch, self._rng = Scratch(), rng
        self._runs: list[tuple[int, int]] = []  # where each begins in the file, and its rows
        waiting: list[Shard] = []
        for shard in chain(shards, [None]):
            waiting += [] if shard is None else [shard]
            if waiting and (shard is None or sum(s.x.nbytes for s in waiting) >= block_bytes):
                run, waiting = join(*waiting), []
                self._write(run)
        self.rows, self.size = sum(rows for _, rows in self._runs), self._scratch.file.tell()
        self._blocks = -(-self.size // block_bytes)
        self.close = self._scratch.close

    def _write(self, run: Shard) -> None:
        order = self._rng.permutation(len(run.fold))
        self._blank = run.take(order[:0])
        with self._scratch.writing() as file:
            self._runs.append((file.tell(), len(order)))
            for array in run:
                if array is not None:
                    file.write(array.take(order, axis=0))

    def epoch(self) -> Iterator[Shard]:
        """Every row once."""
        for index in self._rng.permutation(self._blocks).tolist():
            yield self.read(index, self._blocks)

    def read(self, index: int, blocks: int) -> Shard:
        """One of so many equal blocks."""
        starts, counts = np.array(self._runs).T
        firsts, lasts = counts * index // blocks, counts * (index + 1) // blocks
        ends, file = np.cumsum(lasts - firsts), self._scratch.file
        block = Shard._make(
            None if a is None else np.empty((ends[-1], *a.shape[1:]), a.dtype) for a in self._blank
        )
        for array in block:
            if array is not None and len(array):
                row = array[:1].nbytes
                for at, part in zip(starts + firsts * row, np.split(array, ends[:-1]), strict=True):
                    file.seek(at)
                    file.readinto(part.data)
                starts = starts + counts * row
        return block

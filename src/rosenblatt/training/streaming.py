"""Trains an ensemble on more rows than memory holds, by shuffling them through a file."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain

import numpy as np

from rosenblatt.model.schema import Schema
from rosenblatt.tables.memory import Scratch
from rosenblatt.training.ensemble import EnsembleFit, Examples, Options, Shuffler
from rosenblatt.training.loop import Block
from rosenblatt.training.shards import Shard, join

_HELD_SHARE = 0.05  # of the whole table, as far as half of the sample reaches


class SampledFit(EnsembleFit):
    """A fit that was set up from a sample, whose rows are known by ``ids``."""

    sampled: np.ndarray  # which of the rows that the caller had in memory those are

    def __init__(
        self,
        schema: Schema,
        sample: Examples,
        classes: np.ndarray | None,
        options: Options,
        validation: Examples | None,
        total_rows: int,
        ids: np.ndarray,
        grouped: bool = False,
    ) -> None:
        groups = ids if grouped else None
        if not grouped:  # a row held out of the sample costs the table little, unlike a group
            share = float(np.clip(_HELD_SHARE * total_rows / len(ids), _HELD_SHARE, 0.5))
            options = replace(options, overrides={"held_share": share} | options.overrides)
        super().__init__(schema, sample, classes, options, groups, validation, total_rows)
        self.barred = [np.unique(ids[rows]) for rows in self.unseen]  # for each member
        self._unit = 1.0 if sample.weight is None else float(sample.weight.mean())

    def _add_linear_member(self) -> None:
        """It would need every row at once."""

    def shard(self, examples: Examples, ids: np.ndarray) -> Shard:
        """Encode any rows of the table, with all their weights on one scale."""
        x, y, _ = self.rows(examples._replace(weight=None))
        weight = examples.weight
        return Shard(x, y, None if weight is None else (weight / self._unit).astype("f4"), ids)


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
        order = self._rng.permutation(len(run.ids))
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


class StreamedFit(SampledFit):
    """Set ``spill`` before ``run``."""

    spill: Spill
    _block: Block | None = None  # what is left of the one in memory
    _stream: Iterator[Block] | None = None

    def run(self) -> None:
        with closing(self.spill):
            super().run()

    def blocks(self, steps: int) -> Iterable[Block]:
        self._stream = self._stream or self._endless()
        wanted = steps * self.settings.batch_size
        while wanted:
            data, orders = self._block or next(self._stream)
            count = min(wanted, len(orders[0]))
            rest = Block(data, [order[count:] for order in orders])
            self._block, wanted = rest if len(rest.orders[0]) else None, wanted - count
            yield Block(data, [order[:count] for order in orders])

    def _endless(self) -> Iterator[Block]:
        batch, rng = self.settings.batch_size, self.rng.spawn(1)[0]
        while True:
            trained = False
            for shard in self.spill.epoch():
                allowed = [shard.allowed(barred) for barred in self.barred]
                if all(map(len, allowed)):
                    # Members keep in step, so one with fewer rows sees a few of them twice.
                    count, trained = -(-max(map(len, allowed)) // batch) * batch, True
                    yield Block(shard.data, [Shuffler(rows, rng).take(count) for rows in allowed])
            if not trained:
                raise ValueError("No rows are left to train on beside the held-out ones.")

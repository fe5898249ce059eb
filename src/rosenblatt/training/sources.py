"""Where a table's rows are while its members train: in memory, or shuffled through a file."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from rosenblatt.backends import Engine, make_engine
from rosenblatt.model.learning import Learner, Recipe, Rows
from rosenblatt.training.holdout import is_held
from rosenblatt.training.loop import Block
from rosenblatt.training.setup import Sample, Setup
from rosenblatt.training.spill import Spill

_BLOCK_ROWS = 200_000  # in each learner's order at a time, which bounds the memory that they take


def dealt(rows: np.ndarray, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """``count`` of the rows at a time, for ever, in a new order on each pass."""
    left = rows[:0]
    while True:
        if (passes := -(-(count - len(left)) // len(rows))) > 0:
            left = np.append(left, rng.permuted(np.tile(rows, (passes, 1)), axis=1))
        yield left[:count]
        left = left[count:]


class Source:
    """All the rows, in memory. Subclasses keep them elsewhere, and know them by a sample."""

    #: Whether several engines may train at once.
    shared = True

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.setup: Setup = sample.setup
        self.data: Rows = sample.data
        self.threads = sample.setup.options.threads

    def on_sample[Result](self, function: Callable[[Sample], Result]) -> Result:
        """Call a function where the sample's cells are."""
        return function(self.sample)

    def engine(
        self,
        learners: list[Learner],
        recipe: Recipe,
        folds: Sequence[int],
        steps: int,
        threads: int,
    ) -> Engine:
        """An engine for learners that hold out these folds. It predicts for rows of the sample."""
        return make_engine(self.setup.options.device, learners, recipe, False, threads)

    def blocks(self, folds: Sequence[int], batch: int, rng: np.random.Generator) -> Iterator[Block]:
        """Whole batches without end, for learners that hold out these folds."""
        count = -(-min(_BLOCK_ROWS, 8 * len(self.setup.y)) // batch) * batch
        orders = [
            dealt(np.flatnonzero(~is_held(self.setup.folds, fold)), count, own)
            for fold, own in zip(folds, rng.spawn(len(folds)), strict=True)
        ]
        return (Block(self.data, some) for some in zip(*orders, strict=True))

    def close(self) -> None:
        """Give up what the source holds."""


class Spilled(Source):
    shared = False

    def __init__(self, sample: Sample, spill: Spill) -> None:
        super().__init__(sample)
        self.spill = spill

    def blocks(self, folds: Sequence[int], batch: int, rng: np.random.Generator) -> Iterator[Block]:
        trained = True
        while trained:
            trained = False
            for shard in self.spill.epoch():
                allowed = [shard.allowed(fold) for fold in folds]
                if all(map(len, allowed)):
                    # Members keep in step, so one with fewer rows sees a few of them twice.
                    count, trained = -(-max(map(len, allowed)) // batch) * batch, True
                    yield Block(shard.data, [next(dealt(rows, count, rng)) for rows in allowed])
        raise ValueError("No rows are left to train on beside the held-out ones.")

    def close(self) -> None:
        self.spill.close()

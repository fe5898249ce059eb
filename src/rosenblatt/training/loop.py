"""The one epoch loop, for any engine, any number of learners, and data in memory or streamed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rosenblatt.backends import Engine
from rosenblatt.backends.cpu.runtime.jit import clock
from rosenblatt.maths.ops import Tensor
from rosenblatt.maths.optimisers import OPTIMISERS
from rosenblatt.model.learning import UPDATE_ROWS, Recipe, Rows

_BURST_SHARE = 0.02  # of the time that a limit leaves

# From the numbers of some steps (1, 2, ...) to their learning rates, or to one rate for all.
Schedule = Callable[[np.ndarray], Tensor]


class Block(NamedTuple):
    """Rows in memory, and the order in which each learner visits them."""

    data: Rows
    orders: Sequence[np.ndarray]


def step_sizes(recipe: Recipe, rate: Tensor, step: Tensor) -> Tensor:
    return rate * OPTIMISERS[recipe.optimiser].correction(step, recipe.beta_1, recipe.beta_2)


class Loop:
    """Feeds an engine in bursts, short enough for Ctrl-C and progress to be noticed at once.

    Even one burst may overrun a ``deadline``, so then they start at one step, and double while they
    are short beside the time that is left.
    """

    def __init__(self, engine: Engine, step: int = 0, deadline: float | None = None) -> None:
        self.engine, self.step, self._deadline = engine, step, deadline
        learners = engine.learners()
        work = learners[0].network.row_work * (engine.recipe.batch_size + UPDATE_ROWS)
        self._longest = max(1, engine.burst_work // (work * len(learners)))
        self._burst = self._longest if deadline is None else 1

    def _bursts(self, orders: Sequence[np.ndarray]) -> Iterator[list[np.ndarray]]:
        start = 0
        while start < len(orders[0]):
            end, began = start + self._burst * self.engine.recipe.batch_size, clock()
            yield [order[start:end] for order in orders]
            start, now = end, clock()
            if self._deadline is None or end > len(orders[0]):
                continue
            if now - began < _BURST_SHARE * (self._deadline - now):
                self._burst = min(2 * self._burst, self._longest)

    def epoch(
        self,
        blocks: Iterable[Block],
        schedule: Schedule,
        proceed: Callable[[], bool] = lambda: True,
    ) -> np.ndarray:
        """Visit the blocks, and return each learner's mean loss.

        ``proceed`` is asked after each burst, and may end the epoch early.
        """
        recipe = self.engine.recipe
        total, seen = np.zeros(1), 0
        for data, orders in blocks:
            for parts in self._bursts(orders):
                steps = np.arange(-(-len(parts[0]) // recipe.batch_size)) + (self.step + 1.0)
                rates = np.empty((len(steps), 2))
                rates[:, 0] = rate = schedule(steps)
                # The correction soon reaches 1, and powers that underflow are slow to work out.
                settled = all(step_sizes(recipe, 1.0, float(steps[end])) == 1 for end in (0, -1))
                rates[:, 1] = rate if settled else step_sizes(recipe, rate, steps)
                total = total + self.engine.run(data, parts, rates, self.step)
                self.step, seen = self.step + len(steps), seen + len(parts[0])
                if not proceed():
                    return total / seen
        return total / max(seen, 1)

"""The one epoch loop, for any engine, any number of learners, and data in memory or streamed."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from rosenblatt.backends import Engine
from rosenblatt.maths.ops import Tensor
from rosenblatt.maths.optimisers import OPTIMISERS
from rosenblatt.model.learning import UPDATE_ROWS, Recipe, Rows

_FEW_STEPS = 10  # in a burst, each of which then takes far longer than a call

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

    If ``timed``, steps that take long go one by one, since even one burst may overrun a limit.
    """

    def __init__(self, engine: Engine, step: int = 0, timed: bool = False) -> None:
        self.engine, self.step = engine, step
        learners = engine.learners()
        work = learners[0].network.row_work * (engine.recipe.batch_size + UPDATE_ROWS)
        self._burst = max(1, engine.burst_work // (work * len(learners)))
        if timed and self._burst < _FEW_STEPS:
            self._burst = 1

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
        total, seen, size = np.zeros(1), 0, self._burst * recipe.batch_size
        for data, orders in blocks:
            for start in range(0, len(orders[0]), size):
                parts = [order[start : start + size] for order in orders]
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

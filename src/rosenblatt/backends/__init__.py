"""What runs a network: compiled kernels on the CPU, or PyTorch on a GPU."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from rosenblatt.model.learning import Learner, Recipe, Rows


class Engine(Protocol):
    """Trains one or more learners of the same shape side by side, each on its own rows."""

    recipe: Recipe
    burst_work: int  # forward multiply-adds that take a small fraction of a second

    def learners(self) -> list[Learner]:
        """The learners as they stand. Copy what must outlast the next run."""

    def run(
        self, data: Rows, orders: Sequence[np.ndarray], rates: np.ndarray, step: int
    ) -> list[float]:
        """Take a step for each batch of each learner's order. Orders are int64, and equally long.

        ``rates`` is float64 (steps, 2): the learning rate, and that times the optimiser's
        correction. ``step`` counts the steps taken before. Returns, for each learner, the sum of
        its batches' losses, each times the batch's size.
        """

    def predict(self, data: Rows, rows: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Each learner's outputs for its own choice of rows, without dropout."""

    def gradient(self, data: Rows) -> tuple[float, list[np.ndarray]]:
        """The first learner's mean loss over all rows, and its gradient for each of its arrays.

        The recipe's optimiser must be ``"sum"``, with no L2 term.
        """


def make_engine(
    device: str, learners: Sequence[Learner], recipe: Recipe, sparse: bool, threads: int
) -> Engine:
    """An engine that holds its own copy of ``learners``."""
    from rosenblatt.backends.cpu.engine import CpuEngine

    return CpuEngine(learners, recipe, sparse, threads)

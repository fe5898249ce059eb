"""What runs a network: compiled kernels on the CPU, or PyTorch on a GPU."""

import re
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

    def gradient(self, data: Rows) -> tuple[float, dict[str, np.ndarray]]:
        """The first learner's mean loss over all rows, and its gradient for each parameter.

        The recipe's optimiser must be ``"sum"``, with no L2 term. Edits made in place to the
        weights that `learners` has just given count.
        """


def make_engine(
    device: str, learners: Sequence[Learner], recipe: Recipe, sparse: bool, threads: int
) -> Engine:
    """An engine that holds its own copy of ``learners``."""
    if device == "cpu":
        from rosenblatt.backends.cpu.engine import CpuEngine

        return CpuEngine(learners, recipe, sparse, threads)
    # "torch:cpu" runs the GPU's back end without one, so that tests can hold it to the CPU's.
    if not re.fullmatch("cuda(:[0-9]+)?|torch:cpu", device):
        raise ValueError(f"device must be 'cpu', 'cuda' or such as 'cuda:1', not {device!r}.")
    if sparse:
        raise ValueError(
            f'Sparse input cannot be trained on {device!r}. Use device="cpu", or make it dense.'
        )
    try:
        from rosenblatt.backends.torch.engine import TorchEngine
    except ModuleNotFoundError as error:
        raise ValueError(
            f"To train on {device!r}, install the extra: pip install 'rosenblatt[gpu]' ({error})"
        ) from error
    return TorchEngine(device, learners, recipe)

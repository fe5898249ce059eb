"""Trains networks on a PyTorch device."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from rosenblatt.backends.torch.cuda import find_device
from rosenblatt.backends.torch.stack import Stack, structure
from rosenblatt.backends.torch.steps import MOST_CELLS, MOST_STEPS, Resident, Stepper
from rosenblatt.maths.optimisers import OPTIMISERS
from rosenblatt.model.learning import Learner, Recipe, Rows

# A small network's burst is bounded by its launches, and a large one's by its arithmetic.
_LEAST_WORK, _MOST_WORK = 5_000_000, 30_000_000_000


@contextmanager
def _room_for(problem: str, remedy: str) -> Iterator[None]:
    """Word a full device, whether PyTorch's allocator, CUDA or one of its libraries finds it."""
    try:
        yield
    except RuntimeError as error:
        signs = ("out of memory", "ALLOC_FAILED")
        if isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in signs):
            raise ValueError(f'{problem} has free. {remedy}, or with device="cpu".') from error
        raise


def _room_to_train(device: object) -> Any:
    return _room_for(
        f"Training needs more memory than {device}",
        "Stop other programs that use it, or train smaller networks or batches",
    )


class TorchEngine:
    """The `rosenblatt.backends.Engine` of a GPU. Learners of one shape share every kernel.

    A `Rows` is uploaded when first seen, so its arrays must not change while it is in use.
    """

    def __init__(self, device: str, learners: Sequence[Learner], recipe: Recipe) -> None:
        self.device, self.recipe = find_device(device), recipe
        step_work = sum(learner.network.n_weights for learner in learners) * recipe.batch_size
        self.burst_work = min(max(MOST_STEPS * step_work, _LEAST_WORK), _MOST_WORK)
        teams: dict[Hashable, list[int]] = {}
        for index, learner in enumerate(learners):
            teams.setdefault(structure(learner.network), []).append(index)
        moments = OPTIMISERS[recipe.optimiser].moments
        with _room_to_train(self.device):
            self._teams = [
                (team, Stepper(Stack([learners[i] for i in team], moments, self.device), recipe))
                for team in teams.values()
            ]
        self._uploads: dict[Hashable, tuple[Rows, Resident]] = {}

    def _resident(self, data: Rows, use: Hashable) -> Resident:
        """The device keeps the latest rows of each ``use``, so a streamed block ousts the last."""
        found = next((pair for pair in self._uploads.values() if pair[0] is data), None)
        self._uploads.pop(use, None)  # first, to make room
        if found is None:
            problem = f"The rows take {data.x.nbytes / 1e9:.1f} GB, more than {self.device}"
            with _room_for(problem, "Train on fewer at a time"):
                arrays = [a if a is None else torch.tensor(a, device=self.device) for a in data]
            found = data, Resident(*arrays)
        self._uploads[use] = found
        return found[1]

    def _by_learner(self, work: Callable[[list[int], Stepper], Iterable[Any]]) -> list[Any]:
        """``work`` gives a result for each member of a team."""
        results: dict[int, Any] = {}
        with _room_to_train(self.device):
            for team, stepper in self._teams:
                results.update(zip(team, work(team, stepper), strict=True))
        return [results[index] for index in range(len(results))]

    def learners(self) -> list[Learner]:
        return self._by_learner(lambda team, stepper: stepper.stack.learners())

    def run(
        self, data: Rows, orders: Sequence[np.ndarray], rates: np.ndarray, step: int
    ) -> list[float]:
        resident = self._resident(data, "run")

        def train(team: list[int], stepper: Stepper) -> list[float]:
            return stepper.run(resident, np.array([orders[i] for i in team]), rates, step).tolist()

        return self._by_learner(train)

    def predict(self, data: Rows, rows: Sequence[np.ndarray]) -> list[np.ndarray]:
        x = self._resident(data, "predict").x

        def predict(team: list[int], stepper: Stepper) -> list[np.ndarray]:
            stack, lengths = stepper.stack, [len(rows[i]) for i in team]
            padded = np.array([np.pad(rows[i], (0, max(lengths) - len(rows[i]))) for i in team])
            units = sum(sum(weights.shape) for weights in stack.form.weights)
            size = max(1, MOST_CELLS // (units * len(team)))
            parts = torch.tensor(padded, device=self.device).split(size, dim=1)
            outputs = torch.cat([stack.forward(x[part]).outputs.cpu() for part in parts], dim=1)
            return [own[:length] for own, length in zip(outputs.numpy(), lengths, strict=True)]

        return self._by_learner(predict)

    def gradient(self, data: Rows) -> tuple[float, dict[str, np.ndarray]]:
        (team, stepper), count = self._teams[0], len(data.y)
        total = count if data.weight is None else float(data.weight.sum(dtype=np.float64))
        orders, rates = np.tile(np.arange(count), (len(team), 1)), np.zeros((count, 2))
        with _room_to_train(self.device):
            stepper.stack.adopt_edits()
            stepper.stack.state[1].zero_()
            # L-BFGS comes back to each part of its data, so all of them stay.
            losses = stepper.run(self._resident(data, id(data)), orders, rates, 0, total)
        return float(losses[0]), self.learners()[0].moments[0].parameters()

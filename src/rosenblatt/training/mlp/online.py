"""Small ``partial_fit`` calls, for which setting up an engine would cost more than the work."""

from math import isfinite
from typing import Any

import numpy as np
from scipy.linalg.blas import get_blas_funcs
from sklearn.utils import check_random_state

from rosenblatt.backends.cpu.engine import CpuEngine, Stepper
from rosenblatt.backends.cpu.runtime.memory import blank, block_of, place
from rosenblatt.backends.cpu.runtime.threads import thread_count
from rosenblatt.maths.optimisers import OPTIMISERS
from rosenblatt.model.learning import UPDATE_ROWS, Learner, Rows
from rosenblatt.model.network import Network
from rosenblatt.training.loop import step_sizes
from rosenblatt.training.mlp.settings import Settings, batch_limit, make_recipe
from rosenblatt.training.mlp.stopping import History, Monitor, divergence


def most_rows(settings: Settings, network: Network) -> int:
    """How many rows one uninterrupted run may take, before Ctrl-C would have to wait."""
    work = network.row_work * (1 + UPDATE_ROWS / batch_limit(settings))
    return max(1, int(CpuEngine.burst_work / work))


class OnlineFit:
    """Trains a placed network in place, on the CPU. It serves until the settings change."""

    def __init__(
        self, settings: Settings, history: History, network: Network, loss: tuple[str, float]
    ) -> None:
        self.settings, self.history, self.network, self.loss = settings, history, network, loss
        self.monitor, self.state = Monitor(settings, history), history._optimizer
        self.recipe = make_recipe(settings, loss, batch_limit(settings))
        self.state.moments = [place(moment) for moment in self.state.moments] or [
            blank(network) for _ in range(OPTIMISERS[self.state.name].moments)
        ]
        self.most_rows = most_rows(settings, network)
        # A sum of magnitudes is the quickest test for NaN and infinity.
        self.magnitude = get_blas_funcs("asum", dtype=network.dtype)
        self._block = block_of(network)
        self._live, self._copy = self._block.data, self._block.copy().data  # the quickest to copy
        self._steppers: dict[tuple[int, bool], Stepper] = {}
        self._rates = np.zeros(2)
        self._rate_cells: Any = self._rates.data  # quicker to assign to than the array
        self._seeded_order = np.zeros(0, np.int64)

    def _stepper(self, rows: int, sparse: bool) -> Stepper:
        # Powers of two, so that batches of every length share a few plans.
        key = (min(self.recipe.batch_size, 1 << (rows - 1).bit_length()), sparse)
        if key not in self._steppers:
            learner = Learner(self.network, self.state.moments, self.state.seed)
            recipe = make_recipe(self.settings, self.loss, key[0])
            threads = thread_count(self.settings.n_jobs)
            self._steppers[key] = Stepper(learner, recipe, sparse, threads)
        return self._steppers[key]

    def _order(self, rows: int, random: np.random.RandomState | None) -> np.ndarray:
        """As in scikit-learn, a whole-number seed starts afresh in every call."""
        seed = random or self.settings.random_state
        if seed is None or isinstance(seed, np.random.RandomState):
            return check_random_state(seed).permutation(rows).astype(np.int64, copy=False)
        if len(self._seeded_order) != rows:
            self._seeded_order = check_random_state(seed).permutation(rows).astype(np.int64)
        return self._seeded_order

    def learn(self, data: Rows, random: np.random.RandomState | None = None) -> None:
        """One pass over checked rows. If it diverges, the weights are as they were."""
        state, recipe, rows = self.state, self.recipe, len(data.y)
        sparse = not isinstance(data.x, np.ndarray)
        stepper = self._steppers.get((rows, sparse)) or self._stepper(rows, sparse)
        order = self._order(rows, random) if rows > 1 and self.settings.shuffle else None
        rate, step, steps = state.learning_rate, state.step, -(-rows // recipe.batch_size)
        if steps == 1:
            rates, cells = self._rates, self._rate_cells
            cells[0], cells[1] = rate, step_sizes(recipe, rate, step + 1.0)
        else:
            rates = np.full((steps, 2), rate)
            rates[:, 1] = step_sizes(recipe, rate, np.arange(steps) + (step + 1.0))
        self._copy[:] = self._live
        loss = stepper.run(data, order, rates, step) / rows
        if not isfinite(self.magnitude(self._block) + loss):
            self._retreat()
            raise ValueError(divergence(self.settings))
        state.step = step + steps
        self.history.n_iter_ = 0
        self.monitor.trained(loss, rows)
        self.monitor.converged()

    def _retreat(self) -> None:
        self._live[:] = self._copy
        self.state.step = 0
        for moment in self.state.moments:
            block_of(moment).fill(0.0)

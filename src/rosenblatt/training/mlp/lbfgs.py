"""Fits an MLP with SciPy's L-BFGS-B, on an engine's gradient."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import scipy.optimize
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from rosenblatt.backends import make_engine
from rosenblatt.backends.cpu.runtime.threads import thread_count
from rosenblatt.model.learning import Learner, Recipe, Rows
from rosenblatt.model.network import Network
from rosenblatt.training.mlp.settings import Settings
from rosenblatt.training.mlp.stopping import History, Observer, warn

_BATCH = 384  # rows whose activations stay in cache

_thread_pools = cache(ThreadpoolController)  # finding them takes milliseconds


def _total_weight(data: Rows) -> float:
    return len(data.y) if data.weight is None else float(data.weight.sum(dtype=np.float64))


class LbfgsFit:
    """One call's training. After ``run``, or Ctrl-C during it, ``finish`` gives the weights."""

    def __init__(
        self,
        settings: Settings,
        history: History,
        network: Network,
        loss: tuple[str, float],
        data: Rows,
    ) -> None:
        self.settings, self.history, self.start, self.data = settings, history, network, data
        self.recipe = Recipe(loss[0], "sum", min(_BATCH, len(data.y)), float(loss[1]))
        # The weights come before all the biases, as in scikit-learn.
        self.names = sorted(network.shapes(), key=lambda name: name.endswith("biases"))
        self.point, self.total = self._flat(network.parameters()), _total_weight(data)
        sparse, threads = not isinstance(data.x, np.ndarray), thread_count(settings.n_jobs)
        self.engine = make_engine(settings.device, [Learner(network)], self.recipe, sparse, threads)
        # A device keeps dense parts, which are views. Sparse ones are copies, made when needed.
        self.parts = None if sparse else list(self._parts())

    def _parts(self) -> Iterator[Rows]:
        """The rows in parts, between which Ctrl-C is noticed."""
        data = self.data
        size = max(_BATCH, self.engine.burst_work // self.start.row_work)
        if len(data.y) <= size:
            yield data
            return
        for low in range(0, len(data.y), size):
            yield Rows._make(None if array is None else array[low : low + size] for array in data)

    def _flat(self, arrays: dict[str, np.ndarray]) -> np.ndarray:
        return np.concatenate([arrays[name] for name in self.names], axis=None, dtype=np.float64)

    def _unflatten(self, point: np.ndarray) -> Network:
        point, arrays, low = point.astype(self.start.dtype, copy=False), self.start.parameters(), 0
        for name in self.names:
            size = arrays[name].size
            arrays[name], low = point[low : low + size].reshape(arrays[name].shape), low + size
        return self.start.with_parameters(arrays)

    def objective(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The penalised mean loss, and its gradient."""
        self.engine.learners()[0].network.assign(self._unflatten(point))
        strength, weights = self.settings.alpha / self.total, point[: self.start.n_weights]
        value, gradient = 0.5 * strength * float(weights @ weights), np.zeros(len(point))
        gradient[: len(weights)] = strength * weights
        for part in self.parts or self._parts():
            if share := _total_weight(part) / self.total:
                loss, arrays = self.engine.gradient(part)
                value += share * loss
                gradient += share * self._flat(arrays)
        return value, gradient

    def run(self, observer: Observer | None) -> None:
        settings, history, stopped = self.settings, self.history, False

        def iterated(intermediate_result: Any) -> None:  # SciPy goes by the argument's name
            nonlocal stopped
            self.point, history.loss_ = intermediate_result.x.copy(), float(intermediate_result.fun)
            history.n_iter_ += 1
            if observer:
                observer.begin()  # SciPy tells of an iteration only once it is over
                stopped = observer.end(self.finish)
            if stopped:
                raise StopIteration

        options = {"maxiter": settings.max_iter, "maxfun": settings.max_fun, "gtol": settings.tol}
        # BLAS's idle threads spin, on the cores that ours need.
        with _thread_pools().limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
            result = scipy.optimize.minimize(
                self.objective,
                self.point,
                method="L-BFGS-B",
                jac=True,
                callback=iterated,
                options=options,
            )
            self.point, history.loss_ = result.x, float(result.fun)
            if not math.isfinite(history.loss_):  # that of a failed trial step, perhaps
                history.loss_ = self.objective(self.point)[0]
            finite = math.isfinite(history.loss_) and self.finish().is_finite()
        if not finite:
            raise ValueError(
                "Training diverged: the loss overflowed. Standardise the features and targets."
            )
        if result.status != 0 and not stopped:
            warn(
                f"lbfgs failed to converge after {history.n_iter_} iterations ({result.message}). "
                "Raise max_iter or max_fun, or standardise the features.",
                ConvergenceWarning,
            )

    def finish(self) -> Network:
        return self._unflatten(self.point)

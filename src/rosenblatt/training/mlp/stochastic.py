"""Fits an MLP by SGD or Adam, epoch by epoch."""

import math

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from rosenblatt.backends import Engine, make_engine
from rosenblatt.backends.cpu.kernels.shuffling import shuffle
from rosenblatt.backends.cpu.runtime.threads import thread_count
from rosenblatt.maths.losses import LOSSES
from rosenblatt.maths.ops import Tensor
from rosenblatt.maths.schedules import cosine
from rosenblatt.model.learning import Learner, Rows
from rosenblatt.model.network import Network
from rosenblatt.training.loop import Block, Loop
from rosenblatt.training.mlp.holdout import Validator, split
from rosenblatt.training.mlp.settings import Settings, batch_limit, make_recipe
from rosenblatt.training.mlp.stopping import History, Monitor, Observer, divergence, warn

_BLOW_UP = 1e6  # a loss this many times the starting one has diverged, though it is finite


class StochasticFit:
    """One call's training. After ``run``, or Ctrl-C during it, ``finish`` gives the weights."""

    def __init__(
        self,
        settings: Settings,
        history: History,
        network: Network,
        loss: tuple[str, float],
        data: Rows,
        validation: Rows | None,
        random: np.random.RandomState,
        incremental: bool,
    ) -> None:
        self.settings, self.history, self.start = settings, history, network
        self.data, self.random, self.incremental = data, random, incremental
        early = bool(settings.early_stopping) and not incremental
        self.order, held = self._choose_rows(early and validation is None, LOSSES[loss[0]].link)
        self.recipe = make_recipe(settings, loss, min(batch_limit(settings), len(self.order)))
        self.validator = None
        if validation is not None:
            self.validator = Validator(validation, np.arange(len(validation.y)), self.recipe)
        elif held is not None:
            self.validator = Validator(data, held, self.recipe)
        validated = self.validator is not None
        self.monitor = Monitor(settings, history, validated, early and validated)
        state = history._optimizer
        self.loop = Loop(self._engine(Learner(network, state.moments, state.seed)), state.step)
        self.best: Network | None = None
        self.diverged = False

    def _choose_rows(self, hold_out: bool, link: str) -> tuple[np.ndarray, np.ndarray | None]:
        count, fraction = len(self.data.y), self.settings.validation_fraction
        if hold_out:
            if parts := split(self.data, link, fraction, self.random):
                return parts
            warn(
                f"Too few rows to hold out: {count}, at validation_fraction={fraction}. Training "
                "uses them all, and stops on the training loss instead."
            )
        return np.arange(count, dtype=np.int64), None

    def _engine(self, learner: Learner) -> Engine:
        sparse, threads = not isinstance(self.data.x, np.ndarray), self.settings.n_jobs
        return make_engine(
            self.settings.device, [learner], self.recipe, sparse, thread_count(threads)
        )

    def _network(self) -> Network:
        return self.loop.engine.learners()[0].network

    def _rate(self, steps: np.ndarray) -> Tensor:
        rate = self.history._optimizer.learning_rate
        if self.monitor.schedule != "cosine":
            return rate
        per_epoch = -(-len(self.order) // self.recipe.batch_size)
        return rate * cosine((steps - 1) / (per_epoch * self.settings.max_iter))

    def run(self, observer: Observer | None) -> None:
        settings = self.settings
        for _ in range(1 if self.incremental else settings.max_iter):
            if observer:
                observer.begin()
            if not self._epoch():
                break
            converged = self.monitor.converged()
            if (observer and observer.end(self._network)) or converged:
                break
        else:
            # A cosine schedule is meant to use every epoch.
            if not self.incremental and self.monitor.schedule != "cosine":
                warn(
                    f"Stochastic Optimizer: Maximum iterations ({settings.max_iter}) reached and "
                    "the optimization hasn't converged yet.",
                    ConvergenceWarning,
                )
        self.diverged = self.diverged or not self._network().is_finite() or self._blew_up()
        if self.diverged and self.best is None:
            raise ValueError(divergence(settings))
        if self.diverged:
            message = f"{divergence(settings)} The best weights before that were kept."
            warn(message, ConvergenceWarning)

    def _epoch(self) -> bool:
        """Returns whether everything is still finite."""
        if self.settings.shuffle:
            shuffle(self.order, self.random)
        loss = float(self.loop.epoch([Block(self.data, [self.order])], self._rate)[0])
        self.monitor.trained(loss, len(self.order))
        finite = math.isfinite(loss)
        if self.validator:
            scores = self.validator(self.loop.engine) if finite else (math.nan, math.nan)
            finite = math.isfinite(scores[0])
            if self.monitor.validated(*scores):
                network = self._network()
                finite = network.is_finite()
                self.best = network.copy() if finite else self.best
        self.diverged = not finite
        return finite

    def _blew_up(self) -> bool:
        if self.history.loss_ < _BLOW_UP:
            return False
        validate = Validator(self.data, self.order[:100_000], self.recipe)

        def objective(engine: Engine) -> float:
            matrices = engine.learners()[0].network.weights
            with np.errstate(over="ignore"):
                squares = sum(float(np.square(matrix).sum()) for matrix in matrices)
            return validate(engine)[0] + self.settings.alpha * squares / 2 / self.recipe.batch_size

        before = objective(self._engine(Learner(self.start)))
        return not objective(self.loop.engine) < _BLOW_UP * max(before, 1.0)

    def finish(self) -> Network:
        """Store the optimiser's state, and return the weights to keep."""
        learner, state = self.loop.engine.learners()[0], self.history._optimizer
        sound = not self.diverged and learner.network.is_finite()
        state.moments, state.step = (learner.moments, self.loop.step) if sound else ([], 0)
        return self.best or (learner.network if sound else self.start)

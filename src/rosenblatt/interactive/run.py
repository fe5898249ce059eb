"""One model learning one problem a step at a time, and the script that does the same."""

from math import inf, isfinite
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from rosenblatt.estimators.mlp import MLPClassifier, MLPRegressor
from rosenblatt.estimators.perceptron import Perceptron
from rosenblatt.interactive.calls import Call
from rosenblatt.interactive.problem import Problem
from rosenblatt.interactive.settings import FEATURE_MAPS, OPTIMISERS, WHOLE_BATCH, Settings

_MOST_RECORDS = 400
# On data of about unit size, no run comes back from a loss like this.
_DIVERGED = 1e12


class Record(NamedTuple):
    """How the model did at one moment. What does not apply is NaN."""

    passes: float
    train_loss: float  # log loss or mean squared error
    test_loss: float
    train_wrong: float  # a share of the points
    test_wrong: float


class Run:
    """A step is one ``partial_fit`` on the next batch. Every pass takes them in the same order.

    Attributes
    ----------
    model : estimator
        Has the present weights, before the first step too.
    steps : int
    batches : list of ndarray
        The points of each step of a pass.
    history : list of Record
    diverged : bool
    """

    def __init__(self, problem: Problem, settings: Settings) -> None:
        self.problem, self.settings = problem, settings
        self.perceptron = settings.model == "perceptron"
        if self.perceptron and problem.classes is None:
            raise ValueError("A perceptron only classifies. Choose the MLP to regress.")
        train, size = problem.train, settings.batch_size
        if self.perceptron:
            size = WHOLE_BATCH if settings.rule == "batch" else 1
        self._size = min(size, len(train))
        self.batches = np.split(train, range(self._size, len(train), self._size))
        self._rows = [(problem.X[rows], problem.y[rows]) for rows in self.batches]
        self._options = {} if problem.classes is None else {"classes": problem.classes}
        self._make = self._estimator()
        self._learner = self._make()
        self.model = self._untrained()
        self.steps, self.diverged = 0, False
        self.history = [self._measure()]

    @property
    def rate(self) -> float:
        return self.model.eta0 if self.perceptron else self.settings.rate

    @property
    def next_batch(self) -> NDArray:
        return self.batches[self.steps % len(self.batches)]

    @property
    def converged(self) -> bool:
        """Whether a perceptron has no mistake left to learn from."""
        if not self.perceptron or self.history[-1].train_wrong:
            return False
        X, y = self.problem.X[self.problem.train], self.problem.y[self.problem.train]
        scores = self.model.decision_function(X).reshape(len(X), -1)
        signs = np.where(y[:, None] == self.model.classes_, 1, -1)[:, -scores.shape[1] :]
        return bool((signs * scores > 0).all())

    def advance(self, steps: int, seconds: float = inf) -> None:
        """Take this many steps, or as many as fit the time, and record the result."""
        if self.diverged:
            return
        deadline = perf_counter() + seconds
        for _ in range(steps):
            try:
                self._learner.partial_fit(
                    *self._rows[self.steps % len(self._rows)], **self._options
                )
            except ValueError as error:
                if "diverged" not in str(error):
                    raise
                self.diverged = True  # and the estimator has kept its last finite weights
                break
            self.model, self.steps = self._learner, self.steps + 1
            if perf_counter() > deadline:
                break
        record = self._measure()
        if not (self.perceptron or record.train_loss < _DIVERGED):
            self.diverged = True
        if len(self.history) >= _MOST_RECORDS:
            # Thinning at even distances keeps old stretches as fine as new ones.
            slots = np.array([old.passes for old in self.history]) / record.passes
            kept = np.unique((slots * _MOST_RECORDS / 2).astype(int), return_index=True)[1]
            self.history = [self.history[index] for index in kept]
        self.history.append(record)

    def script(self) -> str:
        """Return Python that ends with ``model`` as it stands now."""
        problem, size = self.problem, self._size
        classes = "" if problem.classes is None else f", classes={problem.classes.tolist()}"
        imports = sorted([*problem.imports, self._make.imported()], key=lambda i: "rosenblatt" in i)
        bumps = [
            "# A first pass places the bumps. Learning then starts from zero.",
            f"model.partial_fit(points[train], targets[train]{classes})",
            "model.coef_[:], model.intercept_[:] = 0, 0",
        ]
        lines = [
            *("from itertools import cycle, islice", "", "import numpy as np", *imports, ""),
            *(*problem.code, "", self._make.assigned("model")),
            *(bumps if self.perceptron and self.settings.feature_map == "rbf" else []),
            f"batches = np.split(train, range({size}, len(train), {size}))",
            f"for rows in islice(cycle(batches), {self.steps}):",
            f"    model.partial_fit(points[rows], targets[rows]{classes})",
        ]
        return "\n".join(lines)

    def _estimator(self) -> Call:
        settings = self.settings
        common = {"shuffle": False, "random_state": settings.seed}
        if self.perceptron:
            mapping = FEATURE_MAPS[settings.feature_map][1]
            return Call(Perceptron, rule=settings.rule, **mapping, **common)
        return Call(
            MLPRegressor if self.problem.classes is None else MLPClassifier,
            hidden_layer_sizes=settings.layers,
            activation=settings.activation,
            **OPTIMISERS[settings.optimiser][1],
            learning_rate_init=settings.rate,
            batch_size=self._size,
            alpha=settings.penalty,
            **common,
        )

    def _untrained(self) -> Any:
        """A model with the starting weights, which an estimator makes only as it first learns."""
        X, y = self.problem.X[self.problem.train], self.problem.y[self.problem.train]
        if self.perceptron:
            self._learner.partial_fit(X, y, **self._options)
            self._learner.coef_[:], self._learner.intercept_[:] = 0, 0
            return self._learner
        # The same seed draws the same weights, and a step this short moves none of them.
        twin = clone(self._learner).set_params(solver="sgd", learning_rate_init=1e-300)
        return twin.partial_fit(*self._rows[0], **self._options)

    def _measure(self) -> Record:
        problem = self.problem
        losses = wrong = np.full(len(problem.y), np.nan)
        if problem.classes is None:
            with np.errstate(all="ignore"):
                losses = (self.model.predict(problem.X) - problem.y) ** 2
        else:
            wrong = self.model.predict(problem.X) != problem.y
            if not self.perceptron:
                chances = self.model.predict_proba(problem.X)[problem.y[:, None] == problem.classes]
                losses = -np.log(np.maximum(chances, 1e-300))
        means = (
            _mean(values[rows])
            for values in (losses, wrong)
            for rows in (problem.train, problem.test)
        )
        return Record(self.steps / len(self.batches), *means)


def _mean(values: NDArray) -> float:
    with np.errstate(all="ignore"):
        mean = float(values.sum() / np.float64(len(values)))
    return mean if isfinite(mean) else np.nan

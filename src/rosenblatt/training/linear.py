"""A regularised linear model that joins the ensemble: on small tables it is hard to beat."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy.optimize
import scipy.special
from threadpoolctl import threadpool_limits

from rosenblatt.model.layers import OneHotDense
from rosenblatt.model.network import Network
from rosenblatt.tables.encoding import one_hot
from rosenblatt.training import monotone
from rosenblatt.training.holdout import EVERY_FOLD, is_held
from rosenblatt.training.setup import Sample, Setup
from rosenblatt.training.teams import Member, Team, held_out

_PENALTIES = (300.0, 60.0, 12.0, 2.5, 0.5, 0.1, 0.02)
_MOST_ROWS, _MOST_OUTPUTS, _MOST_WORK = 3000, 32, 3_000_000
_MOST_SQUARES, _MOST_LEVELS = 1e9, 40
_TUNING_FOLDS = 4
_FARTHEST = 10.0  # of a column's ranges, beyond which even a straight line levels off


def _kept_levels(setup: Setup) -> np.ndarray:
    """The levels that get a coefficient: on a large table, only the commonest."""
    order = np.argsort(-setup.level_shares, kind="stable")
    return np.sort(order if len(setup.y) <= _MOST_ROWS else order[:_MOST_LEVELS])


def is_affordable(setup: Setup) -> bool:
    """Least squares is quick on many rows too, and alone can follow a trend or a long tail."""
    rows, head = len(setup.y), setup.head
    columns = setup.encoding.width - setup.encoding.first_number + len(_kept_levels(setup))
    if head.link == "identity":
        return (rows + columns * len(_PENALTIES)) * columns**2 <= _MOST_SQUARES
    small = rows <= _MOST_ROWS and rows * columns * head.n_outputs <= _MOST_WORK
    return small and head.link == "softmax" and head.n_outputs <= _MOST_OUTPUTS


class _Problem:
    """Linear in standardised, unclipped numbers and one-hot categories."""

    def __init__(self, sample: Sample) -> None:
        self.setup, self.data = setup, data = sample.setup, sample.data
        self.softmax = setup.head.link == "softmax"
        self.folds = setup.folds[: len(setup.y)]
        self.kept, seen = _kept_levels(setup), self.folds != EVERY_FOLD
        count, x = len(self.kept), one_hot(setup.encoding, data.x[: len(setup.y)], self.kept)
        x = x.astype(np.float64)
        x[:, count + np.flatnonzero(setup.encoding.numbers == setup.era_feature)] = 0.0
        numbers = x[seen, count:]
        self.limits = np.array([numbers.min(axis=0), numbers.max(axis=0)])
        self.centres = np.pad(numbers.mean(axis=0), (count, 0))
        self.scales = np.append(np.ones(count), np.where(np.ptp(numbers, 0), numbers.std(0), 1))
        self.design = np.column_stack([(x - self.centres) / self.scales, np.ones(len(x))])
        directions = monotone.number_directions(setup.encoding, setup.directions)
        self.signs = np.pad(directions, (count, 1))
        self._moments: dict[int, np.ndarray] = {}  # for least squares, by fold

    def _predict(self, design: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        logits = design @ coefficients
        return scipy.special.softmax(logits, axis=1) if self.softmax else logits

    def solve(self, fold: int, penalty: float, start: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(~is_held(self.folds, fold))
        pull = np.append(np.full(len(start) - 1, penalty), 1e-3)  # the last is the intercept
        if fold not in self._moments:
            design, y = self.design[rows], self.data.y[rows]
            weight = (
                np.ones((len(y), 1)) if self.data.weight is None else self.data.weight[rows, None]
            )
        if not self.softmax:
            if fold not in self._moments:
                self._moments[fold] = (design * weight).T @ np.column_stack([design, y])
            gram, products = np.hsplit(self._moments[fold], [len(pull)])
            return monotone.signed_least_squares(gram + np.diag(pull), products, self.signs)
        wanted = np.eye(start.shape[1])[y] * weight

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            coefficients = flat.reshape(start.shape)
            p, pulled = self._predict(design, coefficients), pull[:, None] * coefficients
            loss = 0.5 * (pulled * coefficients).sum() - (wanted * np.log(p + 1e-300)).sum()
            return loss, (design.T @ (p * weight - wanted) + pulled).ravel()

        options = {"maxiter": 100, "ftol": 1e-5}
        signs = np.outer(self.signs, monotone.output_directions("softmax", 2)).ravel()
        bounds = monotone.sign_bounds(signs).T if signs.any() else None
        found = scipy.optimize.minimize(
            objective, start.ravel(), method="L-BFGS-B", jac=True, bounds=bounds, options=options
        )
        return found.x.reshape(start.shape)

    def member(self, fold: int, coefficients: np.ndarray) -> Member:
        encoding, weights = self.setup.encoding, coefficients[:-1] / self.scales[:, None]
        biases, limits = coefficients[-1] - self.centres @ weights, self.limits.astype(np.float32)
        link, curves = self.setup.head.link, len(encoding.ramps)
        every = np.zeros((sum(encoding.levels), len(biases)))
        every[self.kept] = weights[: len(self.kept)]
        weights = np.vstack([every, weights[len(self.kept) :]])
        layer = OneHotDense(weights, biases, link, curves, encoding.levels, limits)
        outputs = self._predict(self.design[self.setup.held(fold)], coefficients)
        return Member(Network({"linear": layer}).map(lambda a: a.astype(np.float32)), fold, outputs)


def linear_team(sample: Sample, folds: Sequence[int]) -> Team:
    """A member for each fold, at the penalty that does best on the first few."""
    problem, setup = _Problem(sample), sample.setup
    folds = folds[:1] if setup.has_validation_rows else folds
    tuning = sorted(folds, key=lambda fold: not (setup.folds == fold).any())[:_TUNING_FOLDS]
    start, best = np.zeros((problem.design.shape[1], setup.head.n_outputs)), None
    solutions = dict.fromkeys(tuning, start)
    with threadpool_limits(1):
        for penalty in _PENALTIES:
            solutions = {fold: problem.solve(fold, penalty, solutions[fold]) for fold in tuning}
            validation = held_out(setup, [problem.member(*pair) for pair in solutions.items()])
            assert validation is not None
            head, outputs, y, weight, _ = validation
            loss = head.loss_of(head.outcomes(head.read(outputs[0]), y, weight))
            if best and loss > best[0]:
                break
            best = loss, penalty, solutions
        assert best is not None
        _, penalty, solutions = best
        for fold in (*folds, EVERY_FOLD):
            if fold not in solutions:
                solutions[fold] = problem.solve(fold, penalty, solutions[tuning[0]])
        *members, final = (problem.member(f, solutions[f]) for f in (*folds, EVERY_FOLD))
    return Team(members=members, final=final.network)


def extend_linear_range(network: Network) -> Network:
    """Let a linear member go on straight past the training range, where the others level off.

    That pays where the table is nearly linear, and costs elsewhere.
    """
    layer = network.layers.get("linear")
    if not isinstance(layer, OneHotDense):
        return network
    reach = _FARTHEST * np.diff(layer.limits, axis=0) * [[-1], [1]]
    return Network({"linear": replace(layer, limits=(layer.limits + reach).astype(np.float32))})

"""A regularised linear model that joins the ensemble on small tables, where it is hard to beat."""

from dataclasses import replace

import numpy as np
import scipy.optimize
import scipy.special
from threadpoolctl import threadpool_limits

from rosenblatt.model.learning import Rows
from rosenblatt.model.network import Embedding, Network
from rosenblatt.model.table import Encoding
from rosenblatt.training.calibration import HeldOut
from rosenblatt.training.holdout import HoldOut

_PENALTIES = (300.0, 60.0, 12.0, 2.5, 0.5, 0.1, 0.02)
_MOST_ROWS, _MOST_OUTPUTS, _MOST_WORK = 3000, 32, 3_000_000
_FOLDS = 4
_FARTHEST = 10.0  # of a column's ranges, beyond which even a straight line levels off


def is_affordable(rows: int, columns: int, outputs: int) -> bool:
    """``columns`` counts each level of a category."""
    return (
        rows <= _MOST_ROWS and outputs <= _MOST_OUTPUTS and rows * columns * outputs <= _MOST_WORK
    )


class LinearMember:
    """Linear in standardised, unclipped numbers and one-hot categories.

    It takes the form of a network, so that it is saved, run and exported like the other members:
    a curve can be a straight line, and a category's vector can hold its coefficients.
    """

    def __init__(
        self, encoding: Encoding, levels: tuple[int, ...], data: Rows, outputs: int
    ) -> None:
        self.levels, self.data, self.outputs = levels, data, outputs
        self.classify = data.y.ndim == 1
        curves, x = len(encoding.ramps), data.x.astype(np.float64)
        lengths = encoding.ramps[:, 1] * encoding.ramps[:, 2]
        lengths /= lengths.max(axis=1, keepdims=True)  # or squares might overflow
        self.knots = np.cumsum(np.pad(lengths, [(0, 0), (1, 0)]), axis=1)
        for knots, positions in zip(self.knots, x.T, strict=False):
            values = np.interp(positions, np.arange(len(knots)), knots)
            centre, spread = values.mean(), values.std() or 1.0
            positions[:], knots[:] = (values - centre) / spread, (knots - centre) / spread
        hot = [x[:, curves + i, None] == np.arange(count) for i, count in enumerate(levels)]
        # The plain copies of the numbers that have curves are clipped, so they are left out.
        plain = x[:, 2 * curves + len(levels) :]
        self.design = np.hstack([x[:, :curves], *hot, plain, np.ones((len(x), 1))])

    def _predict(self, design: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        logits = design @ coefficients
        return scipy.special.softmax(logits, axis=1) if self.classify else logits

    def _solve(self, rows: np.ndarray, penalty: float, start: np.ndarray) -> np.ndarray:
        design, y = self.design[rows], self.data.y[rows]
        weight = np.ones((len(y), 1)) if self.data.weight is None else self.data.weight[rows, None]
        pull = np.append(np.full(design.shape[1] - 1, penalty), 1e-3)[
            :, None
        ]  # last: the intercept
        if not self.classify:
            weighted = (design * weight).T
            return np.linalg.solve(weighted @ design + np.diag(pull[:, 0]), weighted @ y)
        wanted = np.eye(self.outputs)[y] * weight

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            coefficients = flat.reshape(start.shape)
            p = self._predict(design, coefficients)
            loss = 0.5 * (pull * coefficients**2).sum() - (wanted * np.log(p + 1e-300)).sum()
            return loss, (design.T @ (p * weight - wanted) + pull * coefficients).ravel()

        options = {"maxiter": 100, "ftol": 1e-5}
        found = scipy.optimize.minimize(
            objective, start.ravel(), method="L-BFGS-B", jac=True, options=options
        )
        return found.x.reshape(start.shape)

    def fit(self, held: HoldOut, verdict: HeldOut) -> tuple[Network, np.ndarray]:
        """The network fitted to all rows, and out-of-fold outputs for ``held.rows``."""
        everything = np.arange(len(self.design))
        folds = [np.concatenate(held.folds[i::_FOLDS]) for i in range(min(_FOLDS, len(held.folds)))]
        solutions = np.zeros((len(folds), self.design.shape[1], self.outputs))
        outputs = np.zeros((len(everything), self.outputs))
        tried: list[tuple[float, float, np.ndarray, np.ndarray]] = []
        with threadpool_limits(1):
            for penalty in _PENALTIES:
                for fold, solution in zip(folds, solutions, strict=True):
                    solution[:] = self._solve(np.delete(everything, fold), penalty, solution)
                    outputs[fold] = self._predict(self.design[fold], solution)
                loss = verdict.mean(verdict.losses(outputs[held.rows], 1.0))
                if tried and loss > tried[-1][0]:
                    break
                tried.append((loss, penalty, solutions[0].copy(), outputs[held.rows]))
            _, penalty, start, out_of_fold = tried[-1]
            return self._network(self._solve(everything, penalty, start)), out_of_fold

    def _network(self, coefficients: np.ndarray) -> Network:
        curves, width = len(self.knots), -(-self.outputs // 4) * 4
        wide = np.pad(coefficients, [(0, 0), (0, width - self.outputs)])
        slopes, vectors, plain = np.split(wide[:-1], [curves, curves + sum(self.levels)])
        lines = (self.knots.T[:, :, None] * slopes).reshape(self.knots.shape[1], curves * width)
        add_up = np.tile(np.eye(width), (curves + len(self.levels), 1))
        weights = np.vstack([add_up, np.zeros((curves, width)), plain])[:, : self.outputs]
        front = Embedding(np.ones(len(weights)), lines, vectors.ravel(), self.levels, width)
        link = "softmax" if self.classify else "identity"
        network = Network([weights], [coefficients[-1]], (link,), front)
        return network.map(lambda array: array.astype(np.float32))


def blend(verdict: HeldOut, linear: np.ndarray) -> tuple[float, HeldOut]:
    """The linear member's share, and the verdict on the mixture.

    Shares are averaged by their likelihood: on a few rows, the single best one is mostly noise.
    """
    shares, together = np.linspace(0, 1, 11), verdict.outputs.mean(axis=0)
    losses = np.array(
        [verdict.mean(verdict.losses(together + s * (linear - together))) for s in shares]
    )
    surprise = len(linear) * (losses if verdict.y.ndim == 1 else 0.5 * np.log(losses + 1e-30))
    share = float(scipy.special.softmax(-surprise) @ shares)
    return share, verdict._replace(outputs=verdict.outputs + share * (linear - verdict.outputs))


def reach_out(
    encoding: Encoding, networks: list[Network], share: float
) -> tuple[Encoding, list[Network]]:
    """Carry the lines of the last network, the linear one, past the range seen in training.

    Each curve gains a knot at either end, where the other networks stay level. Going on straight
    pays where the table is nearly linear and costs elsewhere, so the reach grows with ``share``.
    """
    reach, (starts, lengths, rises) = _FARTHEST * share**4, encoding.ramps.transpose(1, 0, 2)
    if reach < 0.1 or not len(starts):
        return encoding, networks
    low, span, last = starts[:, 0], (lengths * rises).sum(axis=1), encoding.n_ramps
    ramps = np.pad(encoding.ramps, [(0, 0), (0, 0), (1, 1)])
    ramps[:, 1, -1] = 1.0
    for place, start in ((0, low - reach * span), (last + 1, low + span)):
        ramps[np.arange(len(low)), :, place] = np.c_[start, reach * span, np.ones(len(low))]

    def lengthened(network: Network) -> Network:
        front = network.embedding
        assert front is not None
        knots = front.curves.reshape(len(front.curves), len(low), front.width)
        places = np.arange(-1, len(knots) + 1)[:, None]
        nearest = places.clip(0, last)
        knots = knots[nearest, np.arange(len(low))]
        if network is networks[-1]:
            knots += np.sign(places - nearest)[:, :, None] * reach * (knots[-1] - knots[0])
        return replace(network, embedding=replace(front, curves=knots.reshape(len(knots), -1)))

    return replace(encoding, ramps=ramps), list(map(lengthened, networks))

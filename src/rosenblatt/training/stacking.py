"""Ridge regressions on words, whose scores become inputs of the networks.

A network would learn such sparse evidence by heart. So each training row is scored by a regression
that never saw it, and the networks learn how far to trust scores like those of new rows. Weights
are (`VERSIONS` + 1, buckets, scores): one without each inner fold, then their mean, for new rows.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rosenblatt.backends.cpu.runtime.threads import parallel_map
from rosenblatt.model.schema import Schema

VERSIONS = 5
_PENALTIES = (0.3, 1.5, 7.0)
_MOST_ITERATIONS, _TOLERANCE = 80, 0.02  # of the residual, against the targets
_COMMON = 300  # rows, beyond which a token is damped, as its inverse document frequency would be
_MOST_SCORES, _FEW_COLUMNS = 8, 5
_MOST_CONTEXT, _BINS = 40, 12


def ridge_targets(y: np.ndarray, n_classes: int) -> np.ndarray:
    """Standardised: the commonest classes; or each target, and its rank, which tames long tails."""
    from scipy import special  # not at the top, where it would slow `rosenblatt predict`

    if n_classes:
        commonest = np.argsort(-np.bincount(y, minlength=n_classes), kind="stable")
        targets = y[:, None] == commonest[: 1 if n_classes == 2 else _MOST_SCORES]
    else:
        y = y[:, : _MOST_SCORES // 2]
        ranks: Any = [
            sum(np.sort(c).searchsorted(c, side) for side in ("left", "right")) for c in y.T
        ]
        targets = np.column_stack([special.ndtri(np.transpose(ranks) / (2 * len(y))), y])
    centred = targets - targets.mean(axis=0)
    return (centred / np.maximum(centred.std(axis=0), 1e-30)).astype(np.float32)


def _indicators(tokens: np.ndarray, buckets: int, value: float) -> Any:
    from scipy import sparse

    index = sparse.get_index_dtype(maxval=max(tokens.size, buckets))
    starts = np.arange(len(tokens) + 1, dtype=index) * tokens.shape[1]
    values = np.full(tokens.size, value, np.float32)
    return sparse.csr_array((values, tokens.astype(index).ravel(), starts), (len(tokens), buckets))


def _binned(values: np.ndarray) -> np.ndarray:
    return np.sort(values)[np.arange(1, _BINS) * len(values) // _BINS].searchsorted(values)


class Problem(NamedTuple):
    schema: Schema
    features: np.ndarray
    targets: np.ndarray
    weight: np.ndarray  # with mean 1
    inner: np.ndarray  # each row's inner fold
    threads: int

    def context(self) -> Any:
        """The other columns, coarsely. Fitted alongside, they leave the tokens only what is new."""
        pairs = list(zip(self.schema.features, self.features.T, strict=True))[:_MOST_CONTEXT]
        codes = np.array([x.astype(np.int64) if f.levels else _binned(x) for f, x in pairs]).T
        starts = np.cumsum([0, *(codes.max(axis=0) + 1)])
        return _indicators(codes + starts[:-1], starts[-1], 0.35)

    def _solve(self, design: Any, version: int, penalty: float) -> np.ndarray:
        """Conjugate gradients on the dual. The weights are (columns, targets)."""
        rows = np.flatnonzero(self.inner != version)
        design, roots = design[rows], np.sqrt(self.weight[rows, None], dtype=np.float32)
        across, residual = design.T, self.targets[rows] * roots
        dual, direction, size = np.zeros_like(residual), residual.copy(), _dots(residual, residual)
        enough = _TOLERANCE**2 * size
        for _ in range(_MOST_ITERATIONS):
            if (size <= enough).all():
                break
            image = roots * _times(design, _times(across, roots * direction)) + penalty * direction
            step = size / (_dots(direction, image) + 1e-20)
            dual += step * direction
            residual -= step * image
            size, before = _dots(residual, residual), size
            direction = residual + size / (before + 1e-20) * direction
        return _times(across, roots * dual)

    def word_weights(self, bags: Any) -> np.ndarray:
        """For the bags of words of all the text columns, side by side."""
        from scipy import sparse

        design = sparse.hstack([bags, self.context()], format="csr")
        counts, held = np.bincount(design.indices, minlength=design.shape[1]), self.inner == 0
        damping = (1 + counts / _COMMON).astype(np.float32) ** -0.5
        design.data *= damping[design.indices]
        # The penalties are tried on the first inner fold.
        tried = parallel_map(partial(self._solve, design, 0), _PENALTIES, self.threads)
        errors = [((design[held] @ each - self.targets[held]) ** 2).sum(axis=1) for each in tried]
        best = int(np.argmin([(self.weight[held] * each).sum() for each in errors]))
        solve = partial(self._solve, design, penalty=_PENALTIES[best])
        weights = [tried[best], *parallel_map(solve, range(1, VERSIONS), self.threads)]
        return (np.array([*weights, np.mean(weights, axis=0)]) * damping[:, None])[
            :, : bags.shape[1]
        ]


def _times(matrix: Any, columns: np.ndarray) -> np.ndarray:
    """SciPy multiplies a few columns quicker one at a time."""
    if columns.shape[1] > _FEW_COLUMNS:
        return matrix @ columns
    return np.column_stack([matrix @ column for column in columns.T])


def _dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ro,ro->o", a, b)

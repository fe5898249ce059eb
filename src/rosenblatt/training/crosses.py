"""The target's mean for large categories, for pairs of them, and for whole numbers that are codes.

As with words, a training row gets means that were taken without its inner fold.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np

from rosenblatt.model.derived import Crosses
from rosenblatt.training.stacking import VERSIONS, Problem

MANY_LEVELS = 30
_MOST_CROSSED, _MOST_SCORES = 9, 48  # columns; numbers that their pairs may add to a row
_PRIOR_ROWS = 2.0  # of the overall mean, in each of the others
_SURE, _LEAST_GAIN = 4.0, 0.002  # standard errors; of the squared error, for a pair to be kept


def _is_code(values: np.ndarray, targets: np.ndarray) -> bool:
    """Whether the target differs between whole numbers about as much when they are neighbours."""
    if values[0] % 1 > 0 or (values[:100] % 1 > 0).any() or (values % 1 > 0).any():
        return False
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    if not MANY_LEVELS <= len(counts) <= len(values) / 3:
        return False
    means = np.transpose([np.bincount(level, column) / counts for column in targets.T])
    noise = ((targets - means[level]) ** 2).sum() / (len(values) - len(counts)) + 1e-12
    precision = 1 / (1 / counts[1:] + 1 / counts[:-1])
    # Each is a mean of squares, of which chance explains 1.
    near = (precision * (np.diff(means, axis=0) ** 2).sum(axis=1)).mean() / noise - 1
    far = (precision * (means[1:] ** 2 + means[:-1] ** 2).sum(axis=1)).mean() / noise - 1
    return bool(near > max(0.5 * far, _SURE * (3 / len(counts)) ** 0.5))


def _learnt(problem: Problem, pairs: list[tuple[int, int]]) -> tuple[Crosses, np.ndarray]:
    """With every version of the table; and each row's own means, (rows, pairs, scores)."""
    blank = Crosses(np.array(pairs, np.int64).T.copy(), np.zeros(0), np.zeros(0))
    tokens = blank.tokens(lambda at: problem.features[:, at])
    keys, places = np.unique(tokens, return_inverse=True)
    places = places.reshape(tokens.shape)
    cells = (problem.inner[:, None] * len(keys) + places).ravel()
    sums = np.array(
        [
            np.bincount(cells, np.repeat(problem.weight * own, len(pairs)), VERSIONS * len(keys))
            for own in (*problem.targets.T, 1.0)
        ],
        np.float32,
    ).T.reshape(VERSIONS, len(keys), -1)
    # Subtracting a fold from the total would leave its targets in the rounding, to be found.
    others = np.array([np.delete(sums, fold, axis=0).sum(axis=0) for fold in range(VERSIONS)])
    counts = others[:, :, -1:]
    table = np.zeros((VERSIONS + 1, len(keys) + 1, sums.shape[2]), np.float32)
    table[:VERSIONS, :-1, :-1] = others[:, :, :-1] / (counts + _PRIOR_ROWS)
    table[:VERSIONS, :-1, -1:] = np.log1p(counts)
    table[VERSIONS] = table[:VERSIONS].mean(axis=0)
    return replace(blank, keys=keys, table=table), table[problem.inner[:, None], places, :-1]


def _telling(means: np.ndarray, singles: int, targets: np.ndarray) -> list[int]:
    """The pairs that surely add to what the single columns tell, the most telling first."""
    gains = np.zeros(means.shape[1] - singles)
    for own, target in zip(means.transpose(2, 0, 1).astype(np.float64), targets.T, strict=True):
        known, rest = own[:, :singles], np.column_stack([own[:, singles:], target])
        gram, products = (np.einsum("ri,rj->ij", known, other) for other in (known, rest))
        rest -= np.einsum("ri,ij->rj", known, np.linalg.pinv(gram) @ products)
        sizes = np.einsum("rj,rj->j", rest, rest) + 1e-12
        shared = np.einsum("rj,r->j", rest[:, :-1], rest[:, -1]).clip(min=0)
        gains = np.maximum(gains, shared**2 / (sizes[:-1] * sizes[-1]))
    least = max(_LEAST_GAIN, _SURE**2 / len(targets))
    return [at for at in np.argsort(-gains, kind="stable").tolist() if gains[at] > least]


def find_crosses(problem: Problem, barred: set[int]) -> Crosses | None:
    schema, features, targets = problem.schema, problem.features, problem.targets
    numbers = {column.name for column in schema.used if column.kind == "number"}
    own = {at: f for at, f in enumerate(schema.features) if not f.part and at not in barred}
    codes = [
        at for at, f in own.items() if f.column in numbers and _is_code(features[:, at], targets)
    ]
    large = sorted(
        (at for at in own if own[at].levels > MANY_LEVELS), key=lambda at: -own[at].levels
    )
    crossed = (codes + large)[:_MOST_CROSSED]
    singles, pairs = [(at, at) for at in crossed], list(combinations(crossed, 2))
    if pairs:
        telling = _telling(_learnt(problem, singles + pairs)[1], len(singles), targets)
        pairs = [pairs[at] for at in telling[: _MOST_SCORES // targets.shape[1]]]
    singles = [(at, at) for at in dict.fromkeys(codes + crossed * bool(pairs))]
    return _learnt(problem, singles + pairs)[0] if singles else None

"""The fixed non-linear map φ in front of a perceptron. The named maps are plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import comb
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures
from sklearn.utils import check_array, check_consistent_length

from rosenblatt.estimators.guards import checked_sparse

# The table of powers has a cell for each term and input column.
_MOST_POWERS = 50_000_000
# By default a bump has fallen to 1/e at about its fifth nearest centre.
_NEIGHBOUR = 5


@dataclass(frozen=True, eq=False)
class PolynomialMap:
    """Every product of one to ``degree`` columns: φ_k(x) = Π_j x_j ** powers[k, j].

    The terms are in the order of scikit-learn's ``PolynomialFeatures``, without the constant.
    """

    powers: NDArray[np.uint8]

    @classmethod
    def of_degree(cls, degree: int, n_features: int) -> PolynomialMap:
        """List the terms, or refuse if there are too many."""
        n_terms = comb(n_features + degree, degree) - 1
        if n_terms * n_features > _MOST_POWERS:
            raise ValueError(
                f"A polynomial of degree {degree} in {n_features:,} columns has {n_terms:,} terms, "
                'which is too many. Lower the degree, or use feature_map="rbf".'
            )
        terms = (
            factors
            for count in range(1, degree + 1)
            for factors in combinations_with_replacement(range(n_features), count)
        )
        powers = np.zeros((n_terms, n_features), dtype=np.uint8)
        for row, factors in zip(powers, terms, strict=True):
            for column in factors:
                row[column] += 1
        return cls(powers)

    def transform(self, X: Any) -> Any:
        """Map rows to shape (n_samples, n_terms); sparse rows stay sparse."""
        degree = int(self.powers[-1].sum())
        products = PolynomialFeatures(degree, include_bias=False).set_output(transform="default")
        return products.fit_transform(X)

    def names(self, inputs: Sequence[str]) -> list[str]:
        """Write out each term, such as ``x1·x2`` or ``x1^2``."""
        return [
            "·".join(f"{inputs[j]}^{row[j]}" if row[j] > 1 else inputs[j] for j in row.nonzero()[0])
            for row in self.powers
        ]


@dataclass(frozen=True, eq=False)
class RadialMap:
    """A Gaussian bump at each centre: φ_k(x) = exp(-gamma ‖x - centres[k]‖²)."""

    centres: NDArray[np.floating]
    gamma: float

    @classmethod
    def around(cls, X: Any, order: NDArray, n_centres: int, gamma: float | None) -> RadialMap:
        """Put the centres on the first ``n_centres`` of the rows ``order`` that differ."""
        # Rows are made dense a few at a time, and looked at only until there are enough.
        found: dict[bytes, NDArray] = {}
        for start in range(0, len(order), n_centres):
            rows = X[order[start : start + n_centres]]
            found |= {row.tobytes(): row for row in _dense(rows) + 0.0}
            if len(found) >= n_centres:
                break
        centres = np.array(list(found.values())[:n_centres])
        if gamma is None and len(centres) > 1:
            # Each bump reaches its neighbours. Much wider bumps are all alike, and slow to learn.
            neighbours = NearestNeighbors(n_neighbors=min(_NEIGHBOUR, len(centres) - 1))
            distances, _ = neighbours.fit(centres - centres.mean(axis=0, dtype=float)).kneighbors()
            gamma = 1 / np.mean(distances[:, -1] ** 2)
        return cls(centres, float(gamma or 1))

    def transform(self, X: Any) -> NDArray[np.floating]:
        """Map rows to shape (n_samples, n_centres)."""
        # Distances come from ‖x‖² - 2 x·c + ‖c‖², which cancels badly far from the origin.
        # A column that holds a zero is not far from it, so sparse rows seldom need moving.
        middle = self.centres.mean(axis=0, dtype=np.float64) * self.centres.all(axis=0)
        centres = self.centres - middle
        block = max(1, 2**20 // max(centres.shape))
        features = np.empty((X.shape[0], len(centres)), dtype=X.dtype)
        for start in range(0, X.shape[0], block):
            rows = X[start : start + block]
            rows = _dense(rows) - middle if middle.any() else rows
            features[start : start + block] = rbf_kernel(rows, centres, self.gamma)
        return features

    def names(self, inputs: Sequence[str]) -> list[str]:
        """Name each bump by its position in ``centres``, from one."""
        return [f"bump {index + 1}" for index in range(len(self.centres))]


NAMED_MAPS: dict[str, type] = {"polynomial": PolynomialMap, "rbf": RadialMap}


def fit_map(model: Any, X: Any, y: NDArray, rows: NDArray, seed: int) -> Any:
    """Fit the map that a perceptron's parameters ask for, to these rows of ``X``."""
    asked = model.feature_map
    if asked is None:
        return None
    if asked == "polynomial":
        return PolynomialMap.of_degree(model.degree, X.shape[1])
    if asked == "rbf":
        drawn = np.random.default_rng(seed).permutation(rows)
        return RadialMap.around(X, drawn, model.n_components, model.gamma)
    if hasattr(asked, "transform"):
        rows = np.unique(rows)
        return clone(asked).fit(X[rows], y[rows])
    return FunctionTransformer(asked).fit(X)


def apply_map(feature_map: Any, X: Any) -> Any:
    """Return φ(X), laid out as the kernels need it."""
    if feature_map is None:
        return X
    mapped = checked_sparse(feature_map.transform(X))
    try:
        mapped = check_array(mapped, accept_sparse="csr", dtype=X.dtype, order="C")
        check_consistent_length(X, mapped)
    except ValueError as error:
        raise ValueError(
            f"feature_map must give a row of finite numbers for each row: {error}"
        ) from None
    return canonical(mapped)


def canonical(X: Any) -> Any:
    """Give a sparse matrix sorted columns, each once in a row, as its dense twin would have."""
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _dense(rows: Any) -> NDArray:
    return rows.toarray() if sparse.issparse(rows) else rows

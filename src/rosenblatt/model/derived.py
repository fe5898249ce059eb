"""Features that are worked out from others. Each formula serves an array and a graph alike."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rosenblatt.maths.ops import Tensor
from rosenblatt.model.layers import require, require_array

#: Gives some features, by their indices, as float64 (rows, features).
Features = Callable[[np.ndarray], Tensor]
_PRIME = 2**31 - 1


@dataclass
class Timeline:
    """What the networks may know of a row's time: the moment itself only within the range of
    training, where its peculiarities are known, and otherwise just which era it is in or past."""

    features: np.ndarray  # int64: the time, then any dates that move with it
    span: np.ndarray  # the first and the last time in training
    eras: np.ndarray  # the times at which one era ends and the next begins

    @property
    def n_outputs(self) -> int:
        return len(self.features) + 1

    def derive(self, features: Features) -> list[Tensor]:
        time = features(self.features[:1])
        moments = np.where(time > self.span[1], np.nan, features(self.features))
        earlier = (time < self.eras).astype(np.float64).sum(axis=1, keepdims=True)
        return [np.where(time < self.span[0], np.nan, moments), len(self.eras) - earlier]

    def check(self, count: int) -> None:
        _require_indices(self.features, (len(self.features),), count)
        require_array("span", self.span, (2,), np.float64)
        require_array("eras", self.eras, (len(self.eras),), np.float64)


@dataclass
class Crosses:
    """The target's means for codes and for pairs of codes, and how familiar a row's codes are."""

    pairs: np.ndarray  # int64 (2, count): two features, or the same one twice
    keys: np.ndarray  # int64, sorted: the hashes of those that training saw
    # float32 (keys + 1, scores + 1): the means, then the log of the count. The last row is zeros.
    table: np.ndarray

    @property
    def n_outputs(self) -> int:
        return self.pairs.shape[1] * (self.table.shape[-1] - 1) + 1

    def tokens(self, features: Features) -> Tensor:
        """The hashes, (rows, pairs). Powers of a primitive root give each pair its own function."""
        used, places = np.unique(self.pairs, return_inverse=True)
        values = np.minimum(np.maximum(features(used), -1e15), 1e15)
        codes = np.where(np.isnan(features(used)), -0.5, values) * 2
        left, right = (
            np.take(codes.astype(np.int64) % _PRIME, side, axis=1) for side in places.reshape(2, -1)
        )
        factors = [pow(48_271, power, _PRIME) for power in range(2, 2 + 3 * self.pairs.shape[1])]
        first, second, salt = np.reshape(factors, (-1, 3)).T
        return ((left * first + salt) % _PRIME + right * second) % _PRIME

    def places(self, features: Features) -> Tensor:
        """Each token's row in the table."""
        if not isinstance(tokens := self.tokens(features), np.ndarray):
            return tokens.index_in(self.keys)
        at = self.keys.searchsorted(tokens)
        return np.where(self.keys.take(at, mode="clip") == tokens, at, len(self.keys))

    def read(self, found: Tensor) -> list[Tensor]:
        """From the table's rows, (rows, pairs, scores + 1)."""
        *means, counts = (np.take(found, at, axis=2) for at in range(self.table.shape[-1]))
        return [part.astype(np.float64) for part in (*means, counts.sum(axis=1, keepdims=True))]

    def derive(self, features: Features) -> list[Tensor]:
        at = self.places(features)
        return self.read(self.table[at] if isinstance(at, np.ndarray) else at.rows_of(self.table))

    def check(self, count: int) -> None:
        _require_indices(self.pairs, (2, self.pairs.shape[-1]), count)
        require_array("keys", self.keys, (max(len(self.keys), 1),), np.int64)
        require_array("table", self.table, (len(self.keys) + 1, max(self.table.shape[-1], 2)), "f4")
        require(np.isfinite(self.table).all(), "a mean of the target is not finite")


def _require_indices(indices: np.ndarray, shape: tuple[int, ...], count: int) -> None:
    require_array("features", indices, shape, np.int64)
    require(indices.size and ((indices >= 0) & (indices < count)).all(), "a feature does not exist")

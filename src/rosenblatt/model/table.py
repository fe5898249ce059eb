"""A fitted model of a raw table, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rosenblatt.maths.heads import Head
from rosenblatt.model.derived import Crosses, Timeline
from rosenblatt.model.distribution import Distribution
from rosenblatt.model.layers import Embedding, OneHotDense, require, require_array
from rosenblatt.model.network import Network
from rosenblatt.model.schema import Schema


@dataclass
class Encoding:
    """From a schema's features to a network's inputs: positions, codes, numbers, then flags.

    A missing number counts as its centre. Formulas are in `rosenblatt.maths.features`.
    """

    numbers: np.ndarray  # int64 indices of the numeric features; the first len(ramps) have curves
    centres: np.ndarray  # one for each of ``numbers``
    scales: np.ndarray
    lows: np.ndarray  # each number is first held between these
    highs: np.ndarray
    # (curves, 3, count): starts, lengths and rises. Those of rise 1 come first, end to end.
    ramps: np.ndarray
    categories: np.ndarray  # int64 indices of the categorical features
    levels: tuple[int, ...]  # how many codes each of those has
    flags: np.ndarray  # int64 indices of the features that get a 1 where missing
    # Their outputs are numeric features too, which come after the schema's.
    derived: list[Timeline | Crosses] = field(default_factory=list)

    @cached_property
    def n_ramps(self) -> np.ndarray:
        """For each curve, how many of its ramps rise."""
        return self.ramps[:, 2].sum(axis=1).astype(np.int64)

    @property
    def first_number(self) -> int:
        return len(self.ramps) + len(self.categories)

    @property
    def width(self) -> int:
        return self.first_number + len(self.numbers) + len(self.flags)

    def check(self, levels: list[int]) -> None:
        """``levels`` are those of every feature."""
        for part in self.derived:
            part.check(len(levels))
        levels = levels + [0] * sum(part.n_outputs for part in self.derived)
        for name in ("numbers", "categories", "flags"):
            indices = getattr(self, name)
            require_array(name, indices, (len(indices),), np.int64)
            require(((indices >= 0) & (indices < len(levels))).all(), f"{name} name no feature")
        expected = [0] * len(self.numbers) + list(self.levels)
        found = [levels[index] for index in (*self.numbers, *self.categories)]
        require(found == expected and all(self.levels), "the levels are not the schema's")
        curves, count = min(len(self.ramps), len(self.numbers)), self.ramps.shape[-1]
        require_array("ramps", self.ramps, (curves, 3, max(count, curves > 0)), np.float64)
        for name in ("centres", "scales", "lows", "highs"):
            require_array(name, getattr(self, name), self.numbers.shape, np.float64)
        require((self.lows <= self.highs).all(), "a number's limits cross")
        starts, lengths, rises = self.ramps.transpose(1, 0, 2)
        usable = [np.isfinite(starts), lengths > 0, (rises == 0) | (rises == 1), self.scales > 0]
        require(
            all(map(np.all, [*usable, np.isfinite(self.centres)])), "a number cannot be encoded"
        )


@dataclass
class TableModel:
    """Networks whose outputs are averaged, with all that comes before and after them."""

    schema: Schema
    encoding: Encoding
    members: list[Network]  # they may differ in shape
    shares: np.ndarray  # of each member in the mean
    head: Head
    distribution: Distribution | None = None  # of a regression that held rows out
    # JSON data: held-out scores, learning curves, and what is known of the training table.
    facts: dict[str, Any] = field(default_factory=dict)

    def checked_distribution(self, levels: Sequence[float]) -> Distribution:
        """Raise a ``ValueError`` unless the model can give quantiles at these levels."""
        require(
            self.head.classes is None, "Quantiles are for quantities; this model predicts classes."
        )
        require(
            np.ndim(levels) == 1 and len(levels), "Give a list of quantiles, such as [0.1, 0.9]."
        )
        if self.distribution is None:
            raise ValueError(
                "Quantiles need held-out rows, and the table was too small to have any."
            )
        for level in levels:
            self.distribution.position_of(level)
        return self.distribution

    def check(self) -> None:
        """Raise a ``ValueError`` unless the parts fit together, as the kernels trust they do."""
        self.encoding.check([feature.levels for feature in self.schema.features])
        self.head.check()
        require(np.isfinite([c.beyond for c in self.schema.columns]).all(), "a range is infinite")
        require_array("shares", self.shares, (len(self.members),), np.float64)
        require(
            (self.shares >= 0).all() and abs(self.shares.sum() - 1) < 1e-6, "shares are no mean"
        )
        for member in self.members:
            self.check_member(member)
            ends = (member.n_outputs, member.link) == (self.head.n_outputs, self.head.link)
            require(ends, "a member's outputs are not those of the head")
        if self.distribution:
            self.distribution.check(self.head.n_outputs)
            for member in self.distribution.members:
                self.check_member(member, 2 * self.head.n_outputs)
        for text in (column for column in self.schema.used if column.kind == "text"):
            require_array("words", text.weights, (max(text.buckets, 1), text.scores), np.float32)
            require(np.isfinite(text.weights).all(), "a word's weight is not finite")

    def check_member(self, member: Network, more_inputs: int = 0) -> None:
        member.check()
        require(member.dtype == np.float32 and member.is_finite(), "a member is not finite float32")
        first, encoding = member.first, self.encoding
        fits = isinstance(first, Embedding | OneHotDense) and (
            (first.n_curves, first.levels, first.n_inputs)
            == (len(encoding.ramps), encoding.levels, encoding.width + more_inputs)
        )
        if isinstance(first, Embedding):
            fits = fits and len(first.curves) == encoding.ramps.shape[2] + 1
        require(fits, "a member's inputs are not those of the encoding")

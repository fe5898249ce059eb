"""A fitted model of a raw table, as plain data."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from rosenblatt.model.files import from_plain, to_plain
from rosenblatt.model.network import Network
from rosenblatt.model.schema import Schema


@dataclass
class Encoding:
    """From a schema's features to a network's inputs: positions, codes, numbers, then flags.

    A missing number counts as its centre. Formulas are in `rosenblatt.maths.features`.
    """

    numbers: np.ndarray  # int64 indices of the numeric features; the first len(ramps) have curves
    centres: np.ndarray  # one for each of ``numbers``
    spreads: np.ndarray
    bound: float
    # (curves, 3, count): starts, lengths and rises. Those of rise 1 come first, end to end.
    ramps: np.ndarray
    categories: np.ndarray  # int64 indices of the categorical features
    flags: np.ndarray  # int64 indices of the features that get a 1 where missing
    # For a network without an embedding: each category's number of codes. Its code is then
    # replaced by that many columns, one of them 1.
    one_hot: tuple[int, ...] = ()

    @cached_property
    def n_ramps(self) -> np.ndarray:
        """For each curve, how many of its ramps rise."""
        return self.ramps[:, 2].sum(axis=1).astype(np.int64)

    @property
    def width(self) -> int:
        """Before any one-hot expansion."""
        return len(self.ramps) + len(self.categories) + len(self.numbers) + len(self.flags)


@dataclass
class TableModel:
    """Networks whose outputs are averaged, with all that comes before and after them."""

    schema: Schema
    encoding: Encoding
    networks: list[Network]
    # Classification. The mean probabilities are raised to ``sharpness`` and normalised. A network
    # that does not end in a softmax gives scores, and the highest wins.
    classes: np.ndarray | None = None
    sharpness: float = 1.0
    # Regression. A prediction is ``target_centre + target_spread * mean output``.
    target_centre: np.ndarray = field(default_factory=lambda: np.zeros(1))
    target_spread: np.ndarray = field(default_factory=lambda: np.ones(1))
    # Sorted held-out errors, (count, targets), in the targets' units; empty if there were none.
    residuals: np.ndarray = field(default_factory=lambda: np.zeros((0, 1)))
    shares: np.ndarray = field(default_factory=lambda: np.ones(1))  # of each network in the mean
    # JSON data: held-out figures, learning curves, and what the command knows of the target.
    facts: dict[str, Any] = field(default_factory=dict)

    @property
    def has_probabilities(self) -> bool:
        return self.networks[0].activations[-1] == "softmax"

    def snapshot(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The description and arrays of a model file."""
        encoding = {f.name: getattr(self.encoding, f.name) for f in fields(Encoding)}
        meta = {
            "schema": self.schema.to_json(),
            "bound": encoding.pop("bound"),
            "one_hot": list(encoding.pop("one_hot")),
            "networks": [network.describe() for network in self.networks],
            "classes": to_plain(self.classes),
            "sharpness": self.sharpness,
            "facts": self.facts,
        }
        arrays = {f"encoding.{name}": array for name, array in encoding.items()}
        arrays |= {name: getattr(self, name) for name in _ARRAYS}
        for index, network in enumerate(self.networks):
            arrays |= network.named_arrays(f"member{index}")
        return meta, arrays

    @classmethod
    def restore(cls, meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> "TableModel":
        encoding = {
            name.removeprefix("encoding."): array
            for name, array in arrays.items()
            if name.startswith("encoding.")
        }
        return cls(
            Schema.from_json(meta["schema"]),
            Encoding(bound=meta["bound"], one_hot=tuple(meta["one_hot"]), **encoding),
            [
                Network.restore(shape, arrays, f"member{i}")
                for i, shape in enumerate(meta["networks"])
            ],
            from_plain(meta["classes"]),
            meta["sharpness"],
            facts=meta["facts"],
            **{name: arrays[name] for name in _ARRAYS},
        )


_ARRAYS = ("target_centre", "target_spread", "residuals", "shares")

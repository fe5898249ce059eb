"""The default tabular recipe: sizes, rates and budgets, chosen from the shape of the data alone."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from rosenblatt.maths.heads import Head
from rosenblatt.model.layers import Embedding, offsets
from rosenblatt.model.learning import Recipe, Treatment
from rosenblatt.model.network import Network


class Effort(NamedTuple):
    members: int
    length: float  # of training, against the default
    width: int


EFFORTS = {
    "fast": Effort(2, 0.6, 128),
    "default": Effort(8, 1.0, 128),
    "best": Effort(16, 1.5, 160),
}
_EMBEDDING_WIDTH = 4


@dataclass(frozen=True)
class Settings:
    members: int
    width: int
    depth: int
    steps: int
    batch_size: int
    knots: int
    bound: float  # of the soft clipping of numbers
    detail: float  # how freely a single knot moves apart from its neighbours
    focus: float  # how strongly the first gates favour columns that predict the target alone
    dropout: float
    embedding_dropout: float
    decay: float
    # Precisions of normal priors, times batch size over rows, so they fade as data grows.
    gate_l2: float
    curve_l2: float
    vector_l2: float
    gate_rate: float
    curve_scale: float
    vector_scale: float
    weight_scale: float
    linear: bool  # whether a linear model may join the ensemble
    rate: float = 0.01
    warm_up: float = 0.03

    @property
    def folds(self) -> int:
        return -(-self.members // 2)

    def but(self, **changes: Any) -> "Settings":
        return replace(self, **changes)

    def recipe(self, head: Head) -> Recipe:
        return Recipe(
            head.loss,
            "adam",
            self.batch_size,
            beta_2=0.95,
            dropout=self.dropout,
            embedding_dropout=self.embedding_dropout,
            treatments={
                "weights": Treatment(decay=self.decay),
                "gates": Treatment(self.gate_rate, self.gate_l2),
                "curves": Treatment(0.8, self.curve_l2, 0.2),
                "vectors": Treatment(1.8, self.vector_l2, 0.2),
            },
        )


def _between(value: float, low: float, high: float) -> float:
    """From 0 at ``low`` to 1 at ``high``, on a log scale."""
    return min(max(math.log(value / low) / math.log(high / low), 0.0), 1.0)


def choose_settings(effort: str, rows: int, features: int, shares: np.ndarray | None) -> Settings:
    """``shares`` are those of the classes, or None for regression.

    With many rows for each feature, a network does best to fit closely, and the ensemble averages
    its noise away. With few, it needs holding back. Each setting moves between those two cases.
    """
    members, length, width = EFFORTS[effort]
    evidence = float(rows)
    if shares is not None:  # a row says little where one class is nearly certain
        entropy = -float(np.sum(shares * np.log2(np.maximum(shares, 1e-12))))
        evidence *= min(max(entropy, 0.01), 1.0)
    scarcity = 1.0 - _between(evidence / max(features, 1), 70, 500)
    bulk = _between(evidence, 6_000, 14_000)

    def blend(plentiful: float, scarce: float) -> float:
        return plentiful + scarcity * (scarce - plentiful)

    tiny = rows < 1500
    batch = min(rows, 32 if rows < 400 else 64 if tiny else 128 if rows < 100_000 else 256)
    visits = min(blend(50, 30) * rows, 500_000 * max(rows / 45_000, 1.0) ** 0.75)
    visits *= min(max(features / 14, 0.55), 1.0)  # few columns leave less to learn
    visits = max(visits * (length if length < 1 else blend(length, 1.0)), rows)
    if features < 10 and not tiny and rows < 100_000:  # and need fewer units
        width -= 16
    noise = 1.0 if shares is not None else 0.3  # of a standardised target, against a class
    prior = noise * batch / rows
    return Settings(
        members=members * 2 if tiny else members,
        depth=1 if rows < 300 else 2 if tiny else 3,
        linear=tiny or length >= 1,
        width=width,
        steps=max(200, round(visits / batch)),
        batch_size=batch,
        knots=33 + 8 * round(8 * bulk),
        bound=4.0 if tiny else blend(4.0, 1.5),
        detail=2.0 * bulk,
        focus=0.0 if shares is None else blend(0.0, 0.35),
        dropout=0.15 * noise,
        embedding_dropout=blend(0.0, 0.22),
        decay=blend(0.12, 0.6),
        gate_l2=blend(0.0, 8.0) * prior,
        curve_l2=max(blend(5.0, 70.0), 30.0 * bulk) * prior,
        vector_l2=blend(10.0, 10.0 * noise) * batch / rows,
        gate_rate=blend(4.0, 2.0),
        curve_scale=0.003 if scarcity else 0.01,
        vector_scale=blend(0.1, 0.02),
        weight_scale=1.0 if tiny else blend(2.0, 3.0),
    )


def initial_network(
    settings: Settings,
    setup: Any,
    relevance: np.ndarray,
    start: np.ndarray,
    rng: np.random.Generator,
) -> Network:
    """A network whose logits are ``start`` for every row. ``relevance`` is by encoded column."""

    def normal(scale: float, *shape: int) -> np.ndarray:
        return np.float32(scale) * rng.standard_normal(shape, np.float32)

    width, knots = _EMBEDDING_WIDTH, settings.knots
    encoding, levels = setup.encoding, setup.encoding.levels
    embedded = np.arange(encoding.width) < len(encoding.ramps) + len(levels)
    gates = np.repeat((relevance + 0.003) ** settings.focus, np.where(embedded, width, 1))
    front = Embedding(
        (gates * (len(gates) / max(gates @ gates, 1e-9)) ** 0.5).astype(np.float32),
        normal(settings.curve_scale, knots, len(encoding.ramps) * width),
        normal(settings.vector_scale, sum(levels) * width),
        levels,
        width,
        len(encoding.ramps),
        settings.bound,
        smoothing=(33 / knots) ** 0.5,
        detail=settings.detail,
    )
    front.vectors.reshape(-1, width)[offsets(levels)] = (
        0.0  # the slots of unseen levels are neutral
    )
    sizes = [len(gates), *[settings.width] * settings.depth]
    weights = [normal(settings.weight_scale / max(a, 1) ** 0.5, a, b) for a, b in pairwise(sizes)]
    return Network.of(
        [*weights, np.zeros((sizes[-1], len(start)), np.float32)],
        [*(np.zeros(size, np.float32) for size in sizes[1:]), start.astype(np.float32)],
        ("relu",) * settings.depth + (setup.head.link,),
        front,
    )

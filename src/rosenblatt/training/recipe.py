"""The recipes that a table model chooses among. The held-out rows choose; see `race`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from rosenblatt.maths.heads import Head
from rosenblatt.model.derived import Timeline
from rosenblatt.model.layers import Embedding, offsets
from rosenblatt.model.learning import UPDATE_ROWS, Recipe, Treatment
from rosenblatt.model.network import CELL_WORK, Network
from rosenblatt.model.table import Encoding

_EMBEDDING_WIDTH = 4
_BASE_KNOTS = 33  # a curve with more knots takes smaller steps at each, to move as fast as a whole
_WIDTH_GROWTH, _WIDEST = 0.25, 256
_EPOCH_ROWS, _MANY_ROWS = 12_000, 45_000


def effective_rows(rows: int) -> float:
    """Beyond many rows, each further one teaches less, and earns less training."""
    return min(rows, _MANY_ROWS * (rows / _MANY_ROWS) ** 0.75)


@dataclass(frozen=True)
class Settings:
    width: int = 64
    depth: int = 2
    activation: str = "relu"
    epochs: float = 12.0
    fewest_steps: int = 400
    rate: float = 0.012
    warm_up: float = 0.03
    batch: int = 128
    dropout: float = 0.1
    embedding_dropout: float = 0.04
    decay: float = 0.2
    # The precisions of normal priors, which fade as the rows grow.
    gate_prior: float = 3.0
    curve_prior: float = 30.0
    vector_prior: float = 15.0
    focus: float = 0.0  # how strongly the first gates favour columns that predict the target alone
    bound: float = 3.0  # of the soft clipping of numbers
    detail: float = 1.5  # how freely a single knot moves apart from its neighbours
    gate_rate: float = 6.0
    curve_rate: float = 1.0
    vector_rate: float = 1.8
    curve_scale: float = 0.01
    vector_scale: float = 0.1
    weight_scale: float = 2.6
    beta_2: float = 0.95
    pairs: bool = False  # whether means for pairs of large categories replace their vectors
    eras: bool = False  # whether a table in time shows which era a row is in

    def longer(self, factor: float) -> Settings:
        return replace(
            self, epochs=self.epochs * factor, fewest_steps=round(self.fewest_steps * factor)
        )

    def larger(self, factor: float, work: Callable[[Settings], float], widen: bool) -> Settings:
        """For ``factor`` times the work, of which a part goes on width and the rest on length."""
        width = 16 * round(self.width * factor**_WIDTH_GROWTH / 16) if widen else self.width
        wider = replace(self, width=min(width, max(_WIDEST, self.width)))
        return wider.longer(factor * work(self) / work(wider))

    def suited(self, encoding: Encoding, constrained: bool) -> Settings:
        """SiLU dips below zero, and so keeps no direction. It also does worse on the later rows of
        a table in time, which no held-out stretch can show."""
        in_time = any(isinstance(part, Timeline) for part in encoding.derived)
        return replace(self, activation="relu") if constrained or in_time else self

    def batch_size(self, rows: int) -> int:
        """Smaller for a small table, which needs more steps in a pass; larger for a huge one."""
        most = 32 if rows < 400 else 64 if rows < 1500 else rows
        return min(rows, most, self.batch * (1 + (rows >= 100_000)))

    def steps(self, rows: int) -> int:
        visits = max(
            self.epochs * min(rows, _EPOCH_ROWS * max(effective_rows(rows) / _MANY_ROWS, 1)), rows
        )
        return max(self.fewest_steps, round(visits / self.batch_size(rows)))

    def work(self, encoding: Encoding, outputs: int, rows: int) -> float:
        """The time that one member takes, in multiply-adds."""
        inputs = encoding.width + (_EMBEDDING_WIDTH - 1) * encoding.first_number
        weights = (inputs + (self.depth - 1) * self.width + max(outputs, 8)) * self.width
        knots = _EMBEDDING_WIDTH * len(encoding.ramps) * encoding.ramps.shape[2]
        row = 3 * weights + CELL_WORK * (inputs + outputs + self.depth * self.width / 2)
        return self.steps(rows) * (
            self.batch_size(rows) * row + UPDATE_ROWS * (weights + 2 * knots)
        )

    def recipe(self, head: Head, rows: int) -> Recipe:
        batch = self.batch_size(rows)
        prior = batch / rows * (1.0 if head.classes is not None else 0.3)
        return Recipe(
            head.loss,
            "adam",
            batch,
            beta_2=self.beta_2,
            dropout=self.dropout * (1.0 if head.classes is not None else 0.3),
            embedding_dropout=self.embedding_dropout,
            treatments={
                "weights": Treatment(decay=self.decay),
                "gates": Treatment(self.gate_rate, self.gate_prior * prior),
                "curves": Treatment(self.curve_rate, self.curve_prior * prior, 0.2),
                "vectors": Treatment(self.vector_rate, self.vector_prior * prior, 0.2),
            },
        )


MEDIUM = Settings()
TIGHT = Settings(
    width=48,
    epochs=9,
    fewest_steps=200,
    dropout=0.15,
    embedding_dropout=0.25,
    decay=0.7,
    gate_prior=12,
    vector_prior=20,
    focus=0.4,
    bound=2,
    detail=0.5,
    gate_rate=3,
    curve_scale=0.003,
    vector_scale=0.02,
    weight_scale=3,
)
TIGHTER = replace(TIGHT, width=32, epochs=5, fewest_steps=150, gate_prior=30, decay=1.0)
LOOSE = Settings(
    depth=3,
    activation="silu",
    embedding_dropout=0,
    gate_prior=0,
    epochs=25,
    fewest_steps=800,
    batch=192,
    rate=0.014,
    dropout=0.04,
    decay=0.08,
    curve_prior=5,
    vector_prior=15,
    bound=6,
    detail=0.4,
    gate_rate=6,
    curve_rate=0.8,
    curve_scale=0.02,
    weight_scale=2.5,
    beta_2=0.93,
)
QUANTILES = Settings(width=48, epochs=10, fewest_steps=200, embedding_dropout=0, detail=0.3)
# Their targets have no noise, so they need next to no restraint.
_STUDENT = replace(
    LOOSE,
    depth=2,
    activation="relu",
    fewest_steps=4000,
    batch=128,
    dropout=0,
    decay=0.02,
    curve_prior=1,
    vector_prior=1,
)
STUDENTS = (
    replace(_STUDENT, width=24),
    replace(_STUDENT, width=48),
    replace(_STUDENT, width=64, depth=3).longer(1.5),
    replace(_STUDENT, width=128).longer(1.5),
    replace(_STUDENT, width=128, depth=3, activation="silu").longer(4),
    replace(_STUDENT, width=192, depth=3, activation="silu").longer(2.5),
)


def initial_network(
    settings: Settings,
    encoding: Encoding,
    gates: np.ndarray,
    rarity: np.ndarray,
    logits: np.ndarray,
    link: str,
    rng: np.random.Generator,
) -> Network:
    """A network that gives ``logits`` for every row.

    ``gates`` are by encoded column. An input whose gate is zero never gets a gradient.
    """

    def normal(scale: float, *shape: int) -> np.ndarray:
        return np.float32(scale) * rng.standard_normal(shape, np.float32)

    width, levels, knots = _EMBEDDING_WIDTH, encoding.levels, encoding.ramps.shape[2] + 1
    gates = np.repeat(gates, np.where(np.arange(len(gates)) < encoding.first_number, width, 1))
    front = Embedding(
        (gates * (len(gates) / max(gates @ gates, 1e-9)) ** 0.5).astype(np.float32),
        normal(settings.curve_scale, knots, len(encoding.ramps) * width),
        normal(settings.vector_scale, sum(levels) * width),
        levels,
        width,
        n_clipped=len(encoding.ramps),
        bound=settings.bound,
        smoothing=(_BASE_KNOTS / knots) ** 0.5,
        detail=settings.detail,
        rarity=rarity,
    )
    front.vectors.reshape(-1, width)[offsets(levels)] = 0.0  # for unseen levels
    sizes = [len(gates), *[settings.width] * settings.depth]
    weights = [normal(settings.weight_scale / max(a, 1) ** 0.5, a, b) for a, b in pairwise(sizes)]
    weights[0][gates == 0] = 0.0
    return Network.of(
        [*weights, np.zeros((sizes[-1], len(logits)), np.float32)],
        [*(np.zeros(size, np.float32) for size in sizes[1:]), logits.astype(np.float32)],
        (settings.activation,) * settings.depth + (link,),
        front,
    )

"""The default tabular recipe: sizes, rates and budgets, chosen from the shape of the data alone."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rosenblatt.model.learning import Recipe, Treatment
from rosenblatt.model.network import Embedding, Network
from rosenblatt.model.schema import Schema
from rosenblatt.model.table import Encoding

EFFORTS = ("fast", "default", "best")
KNOTS = 49


@dataclass(frozen=True)
class Settings:
    members: int = 4
    width: int = 128
    depth: int = 3
    steps: int = 3500
    batch_size: int = 128
    rate: float = 0.004
    decay: float = 0.2
    dropout: float = 0.15
    activation: str = "relu"
    embedding_width: int = 4
    held_share: float = 0.1
    warm_up: float = 0.03
    beta_2: float = 0.95
    gate_rate: float = 4.0
    gate_decay: float = 0.0
    curve_rate: float = 1.0
    curve_decay: float = 0.2
    curve_init: float = 0.03
    vector_rate: float = 2.0
    vector_decay: float = 0.2
    vector_init: float = 0.1
    init: float = 1.0

    def recipe(self, classify: bool) -> Recipe:
        treatments = {
            "weights": Treatment(decay=self.decay),
            "gates": Treatment(self.gate_rate, decay=self.gate_decay),
            "curves": Treatment(self.curve_rate, decay=self.curve_decay),
            "vectors": Treatment(self.vector_rate, decay=self.vector_decay),
        }
        loss = "log_loss" if classify else "squared_error"
        return Recipe(
            loss,
            "adam",
            self.batch_size,
            beta_2=self.beta_2,
            dropout=self.dropout,
            treatments=treatments,
        )


def choose_settings(effort: str, rows: int, features: int, classify: bool) -> Settings:
    batch = min(128, rows)
    per_epoch = math.ceil(rows / batch)
    steps = min(max(3500, 12 * per_epoch), 100 * per_epoch)
    return Settings(batch_size=batch, steps=steps, dropout=0.15 if classify else 0.045)


def initial_network(
    settings: Settings,
    schema: Schema,
    encoding: Encoding,
    start: np.ndarray,
    link: str,
    rng: np.random.Generator,
) -> Network:
    """A network whose logits are ``start`` for every row."""

    def normal(scale: float, *shape: int) -> np.ndarray:
        return np.float32(scale) * rng.standard_normal(shape, np.float32)

    width = settings.embedding_width
    levels = tuple(schema.features[index].levels for index in encoding.categories)
    inputs = encoding.width + (width - 1) * (len(encoding.ramps) + len(levels))
    # A curve is the centred running sum of its parameters, so one step moves a whole stretch.
    running = np.tri(KNOTS, dtype=np.float32)
    front = Embedding(
        np.ones(inputs, np.float32),
        normal(settings.curve_init, KNOTS, len(encoding.ramps) * width),
        normal(settings.vector_init, sum(levels) * width),
        levels,
        width,
        basis=running - running.mean(axis=0),
    )
    front.vectors.reshape(-1, width)[front.offsets] = 0.0  # the slots of unseen levels are neutral
    sizes = [inputs, *[settings.width] * settings.depth]
    weights = [normal(settings.init / math.sqrt(max(a, 1)), a, b) for a, b in pairwise(sizes)]
    return Network(
        [*weights, np.zeros((sizes[-1], len(start)), np.float32)],
        [*(np.zeros(size, np.float32) for size in sizes[1:]), start.astype(np.float32)],
        (settings.activation,) * settings.depth + (link,),
        front,
    )

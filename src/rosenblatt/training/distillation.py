"""One small network, the student, that learns to give an ensemble's answers.

It trains on real rows with some of their cells swapped between rows, of which there can be any
number, since the ensemble labels them.
"""

from dataclasses import replace
from itertools import batched
from typing import Any

import numpy as np

from rosenblatt.backends import make_engine
from rosenblatt.backends.cpu.runtime.threads import parallel_map
from rosenblatt.maths import metrics
from rosenblatt.maths.heads import Probabilities, Quantities
from rosenblatt.model.layers import Embedding
from rosenblatt.model.learning import Learner, Rows
from rosenblatt.model.network import Network
from rosenblatt.model.schema import Schema
from rosenblatt.model.table import TableModel
from rosenblatt.tables.predicting import TablePredictor
from rosenblatt.training import monotone
from rosenblatt.training.loop import Block, Loop
from rosenblatt.training.pace import Pace
from rosenblatt.training.recipe import STUDENTS, Settings, initial_network
from rosenblatt.training.regression import unbiased
from rosenblatt.training.sources import dealt

_ROWS, _MOST_CELLS, _BLOCK_CELLS = 200_000, 50_000_000, 500_000  # that a student learns from
_FEWEST_ROWS = 200  # real ones, or half those of training
_MOST_HELD = 4000
_SWAPPED = 0.4  # of a row's columns, at most
_ANY_LEVEL = 0.1  # of swapped categories, so that those that the rows lack are learnt too
_CLOSE_ENOUGH = (
    0.02,
    0.1,
    0.1,
)  # shares of the loss, at which no further pair of students is tried
_DRAWS = (np.arange(10) + 0.5) / 10


def _mixed(schema: Schema, features: np.ndarray, count: int, rng: np.random.Generator) -> Any:
    """The features of one column, such as the parts of a date, move together."""
    own, rates = rng.integers(len(features), size=count), rng.uniform(0, _SWAPPED, count)
    mixed, start = np.empty((len(schema.features), count)), 0
    for column in schema.used:
        luck, end = rng.random(count), start + len(column.features)
        rows = np.where(luck < rates, rng.integers(len(features), size=count), own)
        mixed[start:end] = features.T[start:end].take(rows, axis=1)
        if column.kind == "category":
            free = np.flatnonzero(luck < _ANY_LEVEL * rates)
            levels = rng.integers(column.features[0].levels, size=len(free))
            mixed[start, free] = levels * (np.arange(len(free)) % 4 > 0)  # 0 is the unseen one
        start = end
    return mixed.T


def _lessons(
    teacher: TablePredictor, features: np.ndarray, rng: np.random.Generator, threads: int
) -> Rows:
    width, features = teacher.model.encoding.width, np.asfortranarray(features)
    rows = min(_ROWS, _MOST_CELLS // width)
    size = min(max(_BLOCK_CELLS // width, 1000), rows // 4)
    x = np.empty((rows // size, size, width), np.float32)
    y = np.empty((*x.shape[:2], teacher.head.n_outputs), np.float32)

    def fill(at: int) -> None:
        x[at] = teacher.encoded(_mixed(teacher.schema, features, size, streams[at]))
        y[at] = teacher.outputs(x[at])

    streams = rng.spawn(len(x))
    parallel_map(fill, range(len(x)), threads)
    return Rows(x.reshape(-1, width), y.reshape(-1, y.shape[2]))


def _gates(teacher: TableModel) -> np.ndarray:
    """For each encoded column, the root of how strongly the members draw on it."""
    strength = np.zeros(teacher.encoding.width)
    looked_up = np.arange(len(strength)) < teacher.encoding.first_number
    for member, share in zip(teacher.members, teacher.shares, strict=True):
        front: Any = member.first
        widths = np.where(looked_up, front.width, 1)
        each = np.abs(front.gates) * np.linalg.norm(member.weights[0], axis=1)
        strength += share * np.maximum.reduceat(each, widths.cumsum() - widths)
    return np.sqrt(strength)


def _student(teacher: TableModel, data: Rows, settings: Settings, seed: int) -> Network:
    head, encoding, rng = teacher.head, teacher.encoding, np.random.default_rng([seed, 3])
    logits = data.y.mean(axis=0, dtype=np.float64)
    logits = logits if head.link == "identity" else np.log(logits + 1e-9)
    wanted = teacher.facts.get("monotonic_cst")
    directions = monotone.find_directions(wanted, teacher.schema, head.classes, "ensemble")
    settings, rarity = settings.suited(encoding, bool(directions)), np.ones(sum(encoding.levels))
    network = initial_network(settings, encoding, _gates(teacher), rarity, logits, head.link, rng)
    learners, rows = [Learner(network)], len(data.y)
    loss = {"softmax": "soft_log_loss", "exp": head.loss, "identity": "squared_error"}[head.link]
    recipe = replace(settings.recipe(head, rows), loss=loss)
    recipe = monotone.constrain(learners, recipe, encoding, directions)
    engine, steps = make_engine("cpu", learners, recipe, False, 1), settings.steps(rows)
    order = next(dealt(np.arange(rows), steps * recipe.batch_size, rng))
    Loop(engine).epoch(
        [Block(data, [order])], Pace(steps, settings.rate, settings.warm_up, None).rates
    )
    return engine.learners()[0].network.copy().frozen()


class _Examiner:
    """Scores models on real rows, against targets drawn from the ensemble's own distribution."""

    def __init__(self, teacher: TablePredictor, features: np.ndarray) -> None:
        self.features, self.head = features, teacher.head
        expected = teacher.from_features(features)
        if self.head.classes is not None:
            self.rows, classes = np.nonzero(expected > 1e-4 / self.head.n_outputs)
            self.y: np.ndarray = classes
            self.weight = expected[self.rows, self.y]
        else:
            spread = teacher.model.distribution
            levels = _DRAWS.tolist() if spread and len(spread.positions) >= len(_DRAWS) else None
            draws = expected[:, :, None] if levels is None else teacher.quantiles(features, levels)
            self.y = draws.transpose(0, 2, 1).reshape(-1, expected.shape[1])
            self.rows = np.repeat(np.arange(len(features)), draws.shape[2])
            self.weight = np.ones(len(self.y))
        self._own = self._measures(expected)

    def _measures(self, predictions: np.ndarray) -> dict[str, float]:
        size = max(1, _BLOCK_CELLS // predictions.shape[1])
        parts = (slice(at, at + size) for at in range(0, len(self.y), size))
        each = [
            self.head.outcomes(predictions[self.rows[at]], self.y[at], self.weight[at])
            for at in parts
        ]
        return self.head.measures(each[0].joined(each))

    def shortfalls(self, student: TableModel) -> dict[str, float]:
        """What each measure changes by, which is never for the better."""
        found = self._measures(TablePredictor(student).from_features(self.features))
        changes = {name: float(np.nan_to_num(found[name] - self._own[name])) for name in found}
        return {
            name: (max if name in metrics.LOWER_IS_BETTER else min)(change, 0.0)
            for name, change in changes.items()
        }


def _part(model: TableModel, kept: np.ndarray) -> TableModel:
    members = [model.members[at] for at in np.flatnonzero(kept)]
    return replace(model, members=members, shares=model.shares[kept] / model.shares[kept].sum())


def _restated(student: TableModel, shortfalls: dict[str, float]) -> TableModel:
    """With the ensemble's scores and intervals made worse by as much as the student is."""
    before, spread = student.facts["scores"], student.distribution
    scores = {
        name: (score + shortfalls.get(name, 0.0), guess) for name, (score, guess) in before.items()
    }
    if spread and before.get("mae", [0])[0]:
        spread = replace(spread, scales=spread.scales * scores["mae"][0] / before["mae"][0])
    facts = student.facts | {"scores": scores, "distilled": True}
    return replace(student, distribution=spread, facts=facts)


def distill(model: TableModel, features: np.ndarray, seed: int, threads: int) -> TableModel:
    """The smallest of `STUDENTS` that is close enough, or else the closest.

    A regression's linear member stays beside it: it costs little, and alone follows a trend.
    """
    if len(features) < (fewest := max(2, min(_FEWEST_ROWS, model.facts.get("rows", 0) // 2))):
        raise ValueError(
            f"Distilling needs at least {fewest} rows, but got {len(features)}. "
            "Give the training rows, or others like them."
        )
    head, rng = model.head, np.random.default_rng(seed)
    is_network = np.array([isinstance(member.first, Embedding) for member in model.members])
    if not is_network.any():
        return replace(model, facts=dict(model.facts))
    stays = ~is_network & isinstance(head, Quantities)
    order, count = rng.permutation(len(features)), min(-(-len(features) // 10), _MOST_HELD)
    whole, real = TablePredictor(model, n_jobs=threads), features[order[:_ROWS]]
    examiner = _Examiner(whole, real[:count])
    data = _lessons(TablePredictor(_part(model, ~stays)), real[count:], rng, threads)
    if isinstance(head, Probabilities):  # the temperature is learnt with the rest
        data, head = (
            data._replace(y=head.read(data.y).astype(np.float32)),
            replace(head, inverse_temperature=1.0),
        )
    expected = whole.from_features(real)

    def candidate(settings: Settings) -> tuple[TableModel, dict[str, float]]:
        network = _student(_part(model, is_network), data, settings, seed)
        student = replace(
            model,
            members=[network, *(model.members[at] for at in np.flatnonzero(stays))],
            shares=np.append(model.shares[~stays].sum(), model.shares[stays]),
            head=head,
        )
        if isinstance(head, Quantities):
            predictor = TablePredictor(student)
            outputs = predictor.outputs(predictor.encoded(real))
            student.head = unbiased(head, outputs, expected, np.ones(len(real)))
        return student, examiner.shortfalls(student)

    loss = model.facts["scores"].get(head.loss_name, [0.0])[0]
    tried: list[tuple[TableModel, dict[str, float]]] = []
    for pair, close in zip(batched(STUDENTS, 2, strict=False), _CLOSE_ENOUGH, strict=False):
        tried += parallel_map(candidate, pair, threads)
        best = min(tried, key=lambda one: max(one[1][head.loss_name], _CLOSE_ENOUGH[0] * loss))
        if best[1][head.loss_name] <= close * loss:
            break
    return _restated(*best)

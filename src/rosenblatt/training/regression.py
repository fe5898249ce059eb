"""What a regression learns once its ensemble stands: its bias, and each row's distribution."""

from dataclasses import replace
from typing import Any

import numpy as np

from rosenblatt.backends import make_engine
from rosenblatt.backends.cpu.predictor import Predictor
from rosenblatt.backends.cpu.runtime.memory import place
from rosenblatt.maths.heads import Quantities, average
from rosenblatt.maths.losses import LOSSES
from rosenblatt.maths.metrics import mean
from rosenblatt.maths.ops import NUMPY
from rosenblatt.model.distribution import LEVELS, Distribution
from rosenblatt.model.learning import Rows
from rosenblatt.model.network import Network
from rosenblatt.training.holdout import EVERY_FOLD
from rosenblatt.training.loop import Block, Loop
from rosenblatt.training.pace import Pace
from rosenblatt.training.recipe import QUANTILES
from rosenblatt.training.setup import Sample
from rosenblatt.training.sources import dealt
from rosenblatt.training.teams import new_learner

_MOST_KNOTS, _KNOT_ROWS = 12, 60
_MOST_BANDS, _BAND_ROWS = 8, 100  # by prediction; held-out rows in each
_MOST_POSITIONS = 20_000
_FEWEST_FOR_NETWORKS = 200  # rows
_LENGTHS = {"fast": 0.4, "default": 1.0, "best": 2.0}
_TRUST = np.linspace(0, 1, 5)  # in the networks, against the same quantiles for every row


def finish_regression(
    sample: Sample, members: list[Network], shares: np.ndarray, held: np.ndarray, outputs: Any
) -> tuple[Quantities, Distribution | None]:
    """``outputs`` are for the rows ``held``, from members that never saw them."""
    setup, x = sample.setup, sample.data.x[: len(sample.setup.y)]
    head, y, weight = setup.head, setup.tamed(setup.y), setup.weight
    assert isinstance(head, Quantities)
    each = Predictor(list(map(place, members)))(x, setup.options.threads)
    fitted = average(each.reshape(len(x), len(members), -1), shares)
    seen = setup.folds[: len(y)] != EVERY_FOLD
    head = unbiased(head, fitted[seen], y[seen], weight[seen])
    if not len(held):
        return head, None
    fitted[held] = outputs
    return head, _distribution(sample, head, head.read(fitted), held)


def unbiased(
    head: Quantities, outputs: np.ndarray, y: np.ndarray, weight: np.ndarray
) -> Quantities:
    """Adam damps the rare large gradients of a long tail, which leaves the mean too low."""
    if head.loss == "absolute_error":
        return head
    found, wanted = mean(head.read(outputs), weight), mean(y, weight)
    # A factor keeps what is near zero near zero.
    positive = (head.floor == 0) & (found > 0)
    factor = np.where(positive, wanted / np.where(positive, found, 1.0), 1.0)
    centre = head.centre * factor + np.where(positive, 0.0, wanted - found)
    return replace(head, centre=centre, scale=head.scale * factor)


def _scale_curve(predictions: np.ndarray, sizes: np.ndarray, least: float) -> tuple[list, list]:
    """The usual size of an error, for equal shares of the rows by their prediction."""
    count = min(_MOST_KNOTS, len(sizes) // _KNOT_ROWS)
    groups = np.array_split(predictions.argsort(), count) if count > 1 else [slice(None)] * 2
    knots = [np.median(predictions[rows]) for rows in groups]
    parts = [sizes[rows] for rows in groups]
    usual = [part.clip(max=np.quantile(part, 0.98)).mean() for part in parts]
    return knots, np.maximum(usual, max(least, 0.01 * float(np.mean(usual)))).tolist()


def _optimism(
    predictions: np.ndarray, sizes: np.ndarray, held: np.ndarray, trained_on: np.ndarray
) -> np.ndarray:
    """For each training row, how many times larger its error would be if it were new.

    That follows its prediction, since networks learn the few largest targets by heart.
    """
    ranks = predictions.argsort().argsort() / len(predictions)
    count = int(np.clip(len(held) // _BAND_ROWS, 1, _MOST_BANDS))
    bands = (ranks * count).astype(np.int64)
    new, known = (
        np.bincount(bands[rows], sizes[rows], count) / np.bincount(bands[rows], None, count).clip(1)
        for rows in (held, trained_on)
    )
    ratios = np.clip(new / np.maximum(known, 1e-300), 1, 100)
    return np.interp(ranks[trained_on], (np.arange(count) + 0.5) / count, ratios)


def _distribution(
    sample: Sample, head: Quantities, predictions: np.ndarray, held: np.ndarray
) -> Distribution:
    setup, rng = sample.setup, np.random.default_rng([sample.setup.options.seed, 2])
    y, weight = setup.tamed(setup.y), setup.weight
    errors, trained_on = y - predictions, np.delete(np.arange(len(y)), held)
    if len(trained_on):  # their errors show where errors are large, but are themselves too small
        for own, sizes in zip(predictions.T, errors.T, strict=True):
            sizes[trained_on] *= _optimism(own, np.abs(sizes), held, trained_on)
    curves = map(_scale_curve, predictions.T, np.abs(errors).T, 1e-9 * head.scale, strict=True)
    knots, scales = np.array(list(curves)).transpose(1, 2, 0).copy()
    found = Distribution(knots, scales, np.zeros(0), np.zeros(0))
    # Quantiles are cut off at the floor. So a mass there may be spread out below it, where it gives
    # them something continuous to follow, and a bound that should be the floor is so exactly.
    errors = errors / found.scale(predictions) - (y == head.floor) * rng.uniform(0.2, 1, y.shape)
    found.quantiles = np.quantile(
        errors, LEVELS, axis=0, weights=weight, method="inverted_cdf"
    ).T.copy()
    outputs = np.zeros((len(held), *found.quantiles.shape))
    in_time = not setup.options.is_late()
    if len(y) >= _FEWEST_FOR_NETWORKS and setup.options.model == "ensemble" and in_time:
        x = np.column_stack([sample.data.x[: len(y)], *found.inputs(predictions)])
        found.members, outputs = _quantile_networks(
            sample, x, errors[:, :, None] - found.quantiles, held, rng
        )
    count = min(len(held), _MOST_POSITIONS)
    positions, ranks = found.locate(outputs, errors[held]), (np.arange(count) + 0.5) / count
    found.positions = np.quantile(
        positions, ranks, axis=0, weights=weight[held], method="inverted_cdf"
    )
    return found


def _quantile_networks(
    sample: Sample, x: np.ndarray, excess: np.ndarray, held: np.ndarray, rng: np.random.Generator
) -> tuple[list[Network], np.ndarray]:
    """Two networks for the quantiles of ``excess``, and their outputs for the held-out rows.

    Each leaves out half of those, so that calibration meets outputs like those for new rows.
    """
    setup, settings, rows = (
        sample.setup,
        QUANTILES.longer(_LENGTHS[sample.setup.options.effort]),
        len(x),
    )
    weight = None if sample.data.weight is None else sample.data.weight[:rows]
    data = Rows(x, np.ascontiguousarray(excess.reshape(rows, -1), np.float32), weight)
    gates = np.append(setup.inputs_shown(settings), np.ones(x.shape[1] - setup.encoding.width))
    learners = [
        new_learner(setup, settings, gates, np.zeros(data.y.shape[1]), "identity", rng)
        for _ in range(2)
    ]
    recipe = settings.recipe(setup.head, rows)
    recipe = replace(recipe, loss="quantile", loss_shape=tuple(np.tile(LEVELS, excess.shape[1])))
    engine = make_engine(setup.options.device, learners, recipe, False, setup.options.threads)
    folds = setup.folds[held]
    second = (folds if np.ptp(folds) else np.arange(len(held))) % 2 == 1
    halves, steps = [held[~second], held[second]], settings.steps(rows)
    orders = [
        next(dealt(np.delete(np.arange(rows), half), steps * recipe.batch_size, rng))
        for half in halves
    ]
    Loop(engine).epoch(
        [Block(data, orders)],
        Pace(steps, settings.rate, settings.warm_up, setup.options.deadline).rates,
    )
    outputs = np.empty((len(held), data.y.shape[1]))
    outputs[~second], outputs[second] = engine.predict(data, halves)
    pinball, levels = LOSSES["quantile"].value, np.array(recipe.loss_shape)
    losses = [
        mean(pinball(NUMPY, t * outputs, data.y[held], levels), setup.weight[held]).sum()
        for t in _TRUST
    ]
    trust = _TRUST[np.argmin(losses)]
    networks = [learner.network.copy().frozen() for learner in engine.learners()] * bool(trust)
    for network in networks:
        network.dense[-1].weights *= trust
        network.dense[-1].biases *= trust
    return networks, (trust * outputs if trust else np.zeros_like(outputs)).reshape(
        excess[held].shape
    )

"""Monotone constraints, which hold by the signs of the weights on every path from a column.

Each input, unit and output has a direction: 1 if it may only rise as a constrained column moves the
way that raises the prediction, -1 if it may only fall, and 0 if it does not depend on any such
column. ReLU keeps a direction, so it is enough that a weight has the sign of its two ends' product.
A rising unit adds a convex part to the output, and a falling one a concave part.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from rosenblatt.model.derived import Timeline
from rosenblatt.model.layers import Embedding
from rosenblatt.model.learning import Learner, Recipe
from rosenblatt.model.network import Network
from rosenblatt.model.schema import Schema
from rosenblatt.model.table import Encoding
from rosenblatt.tables.names import find_column

_FAR = 1e100  # where every input has long levelled off, and squares are still finite

#: 1 or -1 for each constrained feature, by its index in the schema.
Directions = dict[int, int]


def _by_column(wanted: Any, names: list[str]) -> dict[str, int]:
    """The columns that ``monotonic_cst`` constrains."""
    if not isinstance(wanted, Mapping):
        if np.shape(wanted) != (len(names),):
            raise ValueError(
                f"monotonic_cst has the shape {np.shape(wanted)}, but the table has {len(names)} "
                "columns. Give a value for each, or a dict by name."
            )
        wanted = dict(enumerate(wanted))
    found: dict[str, int] = {}
    for key, value in wanted.items():
        name = names[find_column(key, names)]
        if not isinstance(value, Real) or value not in (-1, 0, 1):
            raise ValueError(f"monotonic_cst must be -1, 0 or 1, but is {value!r} for {name!r}.")
        if found.setdefault(name, int(float(value))) != value:
            raise ValueError(f"monotonic_cst gives the column {name!r} two directions.")
    return {name: direction for name, direction in found.items() if direction}


def find_directions(wanted: Any, schema: Schema, classes: Any, model: str) -> Directions:
    """A column that is left out moves no prediction, so it meets its constraint as it is."""
    if wanted is None or not (columns := _by_column(wanted, schema.names)):
        return {}
    if model != "ensemble":
        raise ValueError(f"Monotone constraints are for the ensemble, not the model {model!r}.")
    if classes is not None and len(classes) != 2:
        raise ValueError(
            "Monotone constraints are for quantities and for two classes, but the target has "
            f"{len(classes)} classes."
        )
    for column in schema.used:
        if column.name in columns and column.kind not in ("number", "boolean"):
            raise ValueError(
                f"Monotone constraints are for columns of numbers, but {column.name!r} is read as "
                f"{column.kind}."
            )
    features = enumerate(schema.features)
    return {at: columns[f.column] for at, f in features if f.column in columns and not f.part}


def ordered_infinities(schema: Schema, directions: Directions) -> Schema:
    """Training takes an infinity for a number near its range, which a new number could pass."""
    names = {schema.features[at].column for at in directions}
    columns = (replace(c, beyond=(-_FAR, _FAR)) if c.name in names else c for c in schema.columns)
    return replace(schema, columns=tuple(columns))


def free_timeline(timeline: Timeline | None, directions: Directions) -> Timeline | None:
    """Without the constrained features: hiding one past the end of training would be a step."""
    if timeline is None or timeline.features[0] in directions:
        return None
    free = np.isin(timeline.features, list(directions), invert=True)
    return replace(timeline, features=timeline.features[free])


def number_directions(encoding: Encoding, directions: Directions) -> np.ndarray:
    """Of the encoding's plain numbers and then its flags, which are free."""
    numbers = [directions.get(at, 0) for at in encoding.numbers.tolist()]
    return np.array(numbers + [0] * len(encoding.flags), np.int64)


def output_directions(link: str, outputs: int) -> np.ndarray:
    """The second of two classes gains what the first loses."""
    return np.array([-1, 1]) if link == "softmax" else np.ones(outputs, np.int64)


def sign_bounds(signs: np.ndarray) -> np.ndarray:
    """The lowest and the highest values, along a new first axis. A sign of 0 allows any."""
    return np.array([np.where(signs > 0, 0.0, -np.inf), np.where(signs < 0, 0.0, np.inf)])


def _unit_directions(width: int, inputs: np.ndarray) -> np.ndarray:
    """Half the units have a direction, and so have more as more of the ``inputs`` do."""
    units, share = np.arange(width), (1 + np.mean(inputs != 0)) / 2
    return np.where(units < share * width, 1 - 2 * (units % 2), 0)


def _bounds(network: Network, numbers: np.ndarray) -> dict[str, np.ndarray]:
    """Curves rise and gates are positive, so a column's direction is left to the first weights."""
    (name, front), *dense = network.layers.items()
    assert isinstance(front, Embedding)
    curves = np.repeat(numbers[: front.n_curves], front.width)
    inputs = np.concatenate([curves, np.zeros(front.width * len(front.levels)), numbers])
    bounds = {
        f"{name}.gates": sign_bounds(np.abs(inputs)),
        f"{name}.curves": sign_bounds(np.broadcast_to(np.abs(curves), front.curves.shape)),
    }
    hidden = [_unit_directions(layer.n_outputs, inputs) for _, layer in dense[:-1]]
    ends = pairwise([inputs, *hidden, output_directions(network.link, network.n_outputs)])
    for (name, _), (below, above) in zip(dense, ends, strict=True):
        cut = np.outer(below != 0, above == 0)
        bounds[f"{name}.weights"] = np.where(cut, 0.0, sign_bounds(np.outer(below, above)))
    return bounds


def constrain(
    learners: list[Learner], recipe: Recipe, encoding: Encoding, directions: Directions
) -> Recipe:
    """Make new learners of one shape monotone, and give the recipe that keeps them so."""
    if not directions:
        return recipe
    numbers = number_directions(encoding, directions)
    bounds = _bounds(learners[0].network, numbers)
    for network in (learner.network for learner in learners):
        front: Any = network.first
        front.summed = np.repeat(numbers[: front.n_curves] != 0, front.width)
        for name, array in network.parameters().items():
            if name in bounds:
                array[...] = array.clip(*bounds[name])
    return replace(recipe, bounds=bounds)


def signed_least_squares(gram: np.ndarray, products: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Solves the normal equations for coefficients with these ``signs``, of which 0 allows any.

    The dual problem has an unknown for each sign alone, however many coefficients are free.
    """
    best = np.linalg.solve(gram, products)
    if (best * signs[:, None] >= 0).all():
        return best
    normals = np.diag(signs.astype(np.float64))[:, signs != 0]
    moves = np.linalg.solve(gram, normals)
    factor = np.linalg.cholesky(normals.T @ moves)
    goals = np.linalg.solve(factor, -normals.T @ best)
    from scipy.optimize import nnls

    multipliers = np.transpose([nnls(factor.T, goal)[0] for goal in goals.T])
    return (best + moves @ multipliers).clip(*sign_bounds(signs[:, None]))

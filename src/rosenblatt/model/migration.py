"""Reads format version 1, whose arrays went by position, as the state that is saved today."""

from dataclasses import replace
from typing import Any

import numpy as np

from rosenblatt.maths.heads import ClassScores, Head, Probabilities, Quantities
from rosenblatt.model.distribution import Distribution
from rosenblatt.model.files import from_plain
from rosenblatt.model.layers import Embedding, OneHotDense
from rosenblatt.model.network import Network
from rosenblatt.model.schema import Schema
from rosenblatt.model.table import Encoding, TableModel

Arrays = dict[str, np.ndarray]


def from_version_1(kind: str, meta: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    state = {"parameters": from_plain(meta["parameters"])}
    if "model" in meta:
        model = state["model"] = _table_model(meta["model"], arrays)
        if not isinstance(model.members[0].first, Embedding):  # the command's plain models
            hidden = tuple(map(len, model.members[0].biases[:-1]))
            plain = {"model": "mlp", "hidden_layer_sizes": hidden}
            state["parameters"] |= plain if hidden else {"model": "perceptron"}
        return state
    state["fitted"] = from_plain(meta["fitted"])
    if kind == "Perceptron":
        state["fitted"] |= {
            name: arrays.get(name) for name in ("coef_history_", "intercept_history_")
        }
        parts = {
            name: _within(arrays, name) or None for name in ("weights", "latest", "mean", "map")
        }
        return state | parts | {"map_name": meta["map"], "steps": meta["steps"]}
    if optimiser := from_plain(meta["optimiser"]):
        moments = (_within(arrays, f"moment{index}") for index in range(optimiser["moments"]))
        optimiser["moments"] = [_network(meta["network"], moment) for moment in moments]
    network = _network(meta["network"], _within(arrays, "network"))
    return state | {"network": network, "optimiser": optimiser}


def _within(arrays: Arrays, prefix: str) -> Arrays:
    return {n.partition(".")[2]: array for n, array in arrays.items() if n.startswith(f"{prefix}.")}


def _network(shape: dict[str, Any], arrays: Arrays) -> Network:
    """The arrays are numbered: weights, then biases, then gates, curves and vectors."""
    depth, front = len(shape["activations"]), shape["embedding"]
    found = [arrays[str(index)] for index in range(len(arrays))]
    if front:
        gates, curves, vectors = found[2 * depth :]
        front = Embedding(gates, curves, vectors, tuple(front["levels"]), front["width"])
    return Network.of(found[:depth], found[depth : 2 * depth], shape["activations"], front)


def _table_model(meta: dict[str, Any], arrays: Arrays) -> TableModel:
    schema, parts = Schema.from_json(meta["schema"]), _within(arrays, "encoding")
    levels = tuple(schema.features[index].levels for index in parts["categories"])
    parts["lows"], parts["highs"] = np.outer([-np.inf, np.inf], np.ones(len(parts["numbers"])))
    encoding = Encoding(scales=parts.pop("spreads"), levels=levels, derived=[], **parts)
    members = []
    for index, shape in enumerate(meta["networks"]):
        members.append(network := _network(shape, _within(arrays, f"member{index}")))
        if isinstance(first := network.first, Embedding):  # clipping was part of the encoding
            clipping = {"n_clipped": len(encoding.numbers), "bound": meta["bound"]}
            network.layers["embedding"] = replace(first, **clipping)
        else:  # and so were one-hot columns
            limits = np.outer([-np.inf, np.inf], np.ones(first.n_inputs - sum(levels))).astype("f4")
            network.layers["dense0"] = OneHotDense(*vars(first).values(), 0, levels, limits)  # type: ignore[call-arg]
    classes, facts = from_plain(meta["classes"]), meta["facts"]
    head: Head = Quantities(arrays["target_centre"], arrays["target_spread"])
    if classes is not None:
        softmax = members[0].link == "softmax"
        head = Probabilities(classes, meta["sharpness"]) if softmax else ClassScores(classes)
    baseline = facts.pop("baseline", {})
    figures = zip((head.score_name, head.loss_name), ("score", "loss"), strict=True)
    facts["scores"] = {
        name: (value, baseline.get("scores", {}).get(name, np.nan))
        for name, key in figures
        if not np.isnan(value := facts.pop(f"validation_{key}"))
    }
    facts["guess"] = baseline.get("guess")
    distribution = _distribution(arrays["residuals"]) if classes is None else None
    return TableModel(schema, encoding, members, arrays["shares"], head, distribution, facts)


def _distribution(residuals: np.ndarray) -> Distribution:
    """The same symmetric errors for every row. With zero among them, the ranks come out alike."""
    ones = np.ones((2, residuals.shape[1]))
    scale = np.abs(residuals).max(axis=0, initial=1e-300)
    errors = np.concatenate([-residuals[::-1], 0 * ones[: len(residuals[:1])], residuals]) / scale
    return Distribution(0 * ones, ones * scale, np.outer(ones[0], [-1, 0, 1]), 1 + errors)

"""The numbers of one forward and backward pass, and the sums that lead to them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from rosenblatt.maths.activations import ACTIVATIONS
from rosenblatt.maths.ops import NUMPY

# Nobody checks more units, or longer sums, by hand.
_SHOWN = 12

# Each loss, and its derivative by an output's z, with a for the output and t for the target.
_LOSSES = {
    "log_loss": ("-Σ t ln a", "a - t"),
    "binary_log_loss": ("-Σ (t ln a + (1 - t) ln(1 - a))", "a - t"),
    "poisson": ("Σ (t ln(t / a) - t + a)", "a - t"),
    "squared_error": ("½ Σ (a - t)²", "a - t"),
    "absolute_error": ("Σ |a - t|", "sign(a - t)"),
    "huber": ("Σ huber(a - t)", "huber'(a - t)"),
    "quantile": ("Σ pinball(a - t)", "pinball'(a - t)"),
    "perceptron": ("Σ max(0, -t z)", "-t if t z ≤ 0, else 0"),
}


@dataclass(frozen=True, repr=False, eq=False)
class LayerTrace:
    """One layer's part of a pass. ``errors`` is the loss's derivative by ``pre_activations``."""

    activation: str
    inputs: np.ndarray  # (fan_in,)
    weights: np.ndarray  # (fan_in, fan_out)
    biases: np.ndarray  # (fan_out,), like the next three
    pre_activations: np.ndarray
    activations: np.ndarray
    errors: np.ndarray
    weight_gradients: np.ndarray
    bias_gradients: np.ndarray


@dataclass(frozen=True, repr=False, eq=False)
class Trace:
    """Every number of a pass. Print it to see the formulas with these numbers filled in."""

    layers: list[LayerTrace]
    target: np.ndarray  # (outputs,)
    loss_name: str
    loss: float

    def __repr__(self) -> str:
        return "\n\n".join("\n  ".join([title, *lines]) for title, lines in self.sections())

    def _repr_markdown_(self) -> str:
        blocks = (f"**{title}**\n```text\n" + "\n".join(lines) for title, lines in self.sections())
        return "\n```\n".join([*blocks, ""])

    def sections(self, rate: float | None = None) -> Iterator[tuple[str, list[str]]]:
        """Yield the title and the lines of each part of the pass.

        With a ``rate``, the last parts take a step of plain gradient descent on this row alone.
        """
        yield "Input", [f"a0 = {_vector(self.layers[0].inputs)}", f"t = {_vector(self.target)}"]
        numbered = list(enumerate(self.layers, start=1))
        for n, layer in numbered:
            rule = f"z{n}[j] = Σ a{n - 1}[i] w{n}[i,j] + b{n}[j],  a{n} = {layer.activation}(z{n})"
            yield f"Forward through layer {n}:  {rule}", list(_forward(n, layer))
        formula, error = _LOSSES.get(self.loss_name, (self.loss_name, "∂E/∂z"))
        yield f"Loss:  E = {formula}", [f"E = {self._filled(formula)} = {self.loss:.5g}"]
        for n, layer in reversed(numbered):
            if layer is self.layers[-1]:
                rule, lines = f"δ{n} = ∂E/∂z{n} = {error}", self._output_errors(error)
            else:
                rule = f"δ{n}[i] = {layer.activation}'(z{n}[i]) Σ w{n + 1}[i,j] δ{n + 1}[j]"
                lines = _hidden_errors(n, layer, self.layers[n])
            yield f"Errors of layer {n}:  {rule}", list(lines)
            rule = f"∂E/∂w{n}[i,j] = a{n - 1}[i] δ{n}[j],  ∂E/∂b{n}[j] = δ{n}[j]"
            yield f"Gradients of layer {n}:  {rule}", list(_gradients(n, layer))
        if rate is not None:
            for n, layer in numbered:
                rule = f"w{n} ← w{n} - η ∂E/∂w{n},  b{n} ← b{n} - η ∂E/∂b{n},  η = {rate:g}"
                yield f"Update of layer {n}:  {rule}", list(_updates(n, layer, rate))

    def _filled(self, formula: str) -> str:
        """Write out a sum over the outputs."""
        factor, _, term = formula.partition("Σ ")
        return f"{factor}[{_sum(self._substitute(term, j) for j in range(len(self.target)))}]"

    def _substitute(self, formula: str, unit: int) -> str:
        last = self.layers[-1]
        values = {"a": last.activations, "z": last.pre_activations, "t": self.target}
        spaced = re.sub(r"\bt (?=ln|z)", "t × ", formula).replace(") ln", ") × ln")
        return re.sub(r"\b[azt]\b", lambda name: _number(values[name[0]][unit]), spaced)

    def _output_errors(self, formula: str) -> Iterator[str]:
        n, errors = len(self.layers), self.layers[-1].errors
        for j, error in enumerate(errors[:_SHOWN]):
            yield f"δ{n}[{j}] = {self._substitute(formula, j)} = {error + 0:.5g}"
        yield from _omitted(len(errors))


def _forward(n: int, layer: LayerTrace) -> Iterator[str]:
    for j, (z, a) in enumerate(
        zip(layer.pre_activations[:_SHOWN], layer.activations, strict=False)
    ):
        products = _products(layer.inputs, layer.weights[:, j])
        yield f"z{n}[{j}] = {products} + {_number(layer.biases[j])} = {z:.5g}"
        if layer.activation == "softmax":
            total = _sum(f"exp({each:.5g})" for each in layer.pre_activations)
            yield f"a{n}[{j}] = exp({z:.5g}) / ({total}) = {a:.5g}"
        else:
            yield f"a{n}[{j}] = {layer.activation}({z:.5g}) = {a:.5g}"
    yield from _omitted(len(layer.biases))


def _hidden_errors(n: int, layer: LayerTrace, above: LayerTrace) -> Iterator[str]:
    with np.errstate(over="ignore"):
        slopes = ACTIVATIONS[layer.activation].slope(
            NUMPY, layer.pre_activations, layer.activations
        )
    for i, slope in enumerate(np.broadcast_to(slopes, layer.errors.shape)[:_SHOWN]):
        products = _products(above.weights[i], above.errors)
        yield f"δ{n}[{i}] = {_number(slope)} × ({products}) = {layer.errors[i] + 0:.5g}"
    yield from _omitted(len(layer.errors))


def _shown(layer: LayerTrace) -> tuple[int, int]:
    """How many units, and how many of each one's weights, are written out."""
    units = min(len(layer.errors), _SHOWN)
    return units, min(len(layer.inputs), max(2, 3 * _SHOWN // units))


def _gradients(n: int, layer: LayerTrace) -> Iterator[str]:
    units, sources = _shown(layer)
    for j in range(units):
        for i in range(sources):
            product = _products(layer.inputs[[i]], layer.errors[[j]])
            yield f"∂E/∂w{n}[{i},{j}] = {product} = {layer.weight_gradients[i, j] + 0:.5g}"
        yield f"∂E/∂b{n}[{j}] = {layer.bias_gradients[j] + 0:.5g}"
    yield from _omitted(layer.weights.size + len(layer.errors), units * (sources + 1))


def _updates(n: int, layer: LayerTrace, rate: float) -> Iterator[str]:
    def moved(name: str, value: float, gradient: float) -> str:
        after = value - rate * gradient + 0
        return f"{name} ← {_number(value)} - {rate:g} × {_number(gradient)} = {after:.5g}"

    units, sources = _shown(layer)
    for j in range(units):
        for i in range(sources):
            yield moved(f"w{n}[{i},{j}]", layer.weights[i, j], layer.weight_gradients[i, j])
        yield moved(f"b{n}[{j}]", layer.biases[j], layer.bias_gradients[j])
    yield from _omitted(layer.weights.size + len(layer.errors), units * (sources + 1))


def _number(value: float) -> str:
    return f"({value:.5g})" if value < 0 else f"{value + 0:.5g}"


def _products(left: np.ndarray, right: np.ndarray) -> str:
    return _sum(f"{_number(a)} × {_number(b)}" for a, b in zip(left, right, strict=True))


def _sum(terms: Iterable[str], separator: str = " + ") -> str:
    first = list(islice(terms, _SHOWN + 1))
    return separator.join([*first[:_SHOWN], "…"] if len(first) > _SHOWN else first)


def _vector(values: np.ndarray) -> str:
    return f"[{_sum((f'{value:.5g}' for value in values), ', ')}]"


def _omitted(count: int, shown: int = _SHOWN) -> Iterator[str]:
    if count > shown:
        yield f"… and {count - shown:,} more"

"""Inside a network: its weights, and what its hidden units respond to."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from rosenblatt.inspection.pipelines import split_pipeline
from rosenblatt.plot import style
from rosenblatt.plot.plane import Columns, Plane
from rosenblatt.plot.wiring import Wiring, short

# Past these a diagram is a solid block, or its numbers run together.
_MOST_WEIGHTS = 20_000
_MOST_NUMBERS_A_LAYER = 16
_MOST_NAMES = 30
_MOST_UNITS = 144
_TAG: dict[str, Any] = {"size": 7, "ha": "center", "bbox": {"color": "white", "pad": 0.5}}


def network(model: Any, *, values: bool | None = None, ax: Axes | None = None) -> Axes:
    """Draw a network with every weight as a line and every bias as the colour of its unit.

    Parameters
    ----------
    model : fitted Perceptron, MLPClassifier or MLPRegressor, or a pipeline that ends in one
        With at most 20,000 weights. In a pipeline they act on the transformed columns.
    values : bool, optional
        Write the numbers too. By default, where they fit.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    wiring = Wiring(model)
    weights, biases, widths, heights = wiring.weights, wiring.biases, wiring.widths, wiring.heights
    if (count := sum(layer.size for layer in weights)) > _MOST_WEIGHTS:
        raise ValueError(f"This model has {count:,} weights; a diagram can show {_MOST_WEIGHTS:,}.")
    ax = style.axes(ax, (2.2 * len(widths) + 1.6, float(np.clip(0.5 * max(widths), 4.4, 9))))
    largest = wiring.largest
    shade = ScalarMappable(Normalize(-largest, largest), style.DIVERGING)
    diameter = min(30.0, 220 / max(widths))
    for depth, bias in enumerate([None, *biases]):
        fill = "0.85" if bias is None else shade.to_rgba(bias, alpha=1)
        place = (np.full(widths[depth], depth), heights[depth])
        ax.scatter(*place, s=diameter**2, color=fill, edgecolors="0.2", linewidths=0.6, zorder=3)
        if bias is not None and (diameter >= 20 if values is None else values):
            for height, value in zip(heights[depth], bias, strict=True):
                ink = "white" if value < -0.7 * largest else "black"
                ax.text(depth, height, short(value), ha="center", va="center", size=7, color=ink)
    for depth, layer in enumerate(weights):
        numbered = layer.size <= _MOST_NUMBERS_A_LAYER if values is None else values
        _draw_weights(ax, wiring, depth, numbered)
    _name_ends(ax, wiring, diameter)
    captions = [f"{kind} ({width})" for kind, width in zip(wiring.kinds, widths, strict=True)]
    ax.set_xticks(range(len(widths)), captions)
    ax.set(xlim=(-0.2, len(weights) + 0.2), ylim=(-0.02, 1.02), yticks=[], frame_on=False)
    ax.tick_params(length=0)
    ax.set_title("Weights (lines) and biases (circles)")
    signs = [Line2D([], [], color=colour, lw=3) for colour in (style.POSITIVE, style.NEGATIVE)]
    place_below = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.06), "ncols": 2}
    title = f"thicker or darker is larger, up to {short(largest)}"
    style.legend(ax, signs, ["positive", "negative"], title=title, frameon=False, **place_below)
    return ax


def hidden_units(
    model: Any,
    X: Any,
    y: ArrayLike | None = None,
    *,
    layer: int = 0,
    units: Sequence[int] | None = None,
    columns: Columns = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a small map of each hidden unit's activation over two input columns.

    Parameters
    ----------
    model : fitted MLPClassifier or MLPRegressor, or a pipeline that ends in one
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
    y : array-like of shape (n_samples,), optional
        Classes. With them the rows are drawn on each map.
    layer : int, default=0
        Which hidden layer: 0 is the first and -1 the last.
    units : sequence of int, optional
        Which units, counted from 0 and at most 144. By default all.
    columns : pair of names or positions, optional
        The two columns to vary. Needed where ``X`` has more; the others stay at their medians.
    ax : matplotlib.axes.Axes, optional
        The maps are laid out inside it.

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    check_is_fitted(model)
    front, last = split_pipeline(model)
    if not hasattr(last, "hidden_activations"):
        raise ValueError(f"A {type(last).__name__} has no hidden units to show.")

    def activations(rows: Any) -> NDArray:
        hidden = last.hidden_activations(rows if front is None else front.transform(rows), layer)
        chosen = range(hidden.shape[1]) if units is None else units
        if not 0 < len(chosen) <= _MOST_UNITS or not all(0 <= u < hidden.shape[1] for u in chosen):
            raise ValueError(
                f"The layer has {hidden.shape[1]} units. Choose up to {_MOST_UNITS} of them, "
                f"such as units=range({min(16, hidden.shape[1])})."
            )
        return hidden[:, list(chosen)]

    plane = Plane(X, columns)
    maps = np.moveaxis(plane.evaluate(activations, 60)[2], -1, 0)
    across = int(np.ceil(np.sqrt(len(maps))))
    down = -(-len(maps) // across)
    ax = style.axes(ax, (7, 1 + 5.4 * down / across))
    largest = abs(maps).max() or 1.0
    shade = ScalarMappable(Normalize(-largest, largest), style.DIVERGING)
    for index, response in enumerate(maps):
        row, column = divmod(index, across)
        corner = ((column + 0.03) / across, 1 - (row + 0.97) / down)
        panel = ax.inset_axes((*corner, 0.94 / across, 0.94 / down), xticks=[], yticks=[])
        _draw_map(panel, response, plane, y, shade)
        unit = index if units is None else units[index]
        panel.text(0.5, 0.97, f"unit {unit}", transform=panel.transAxes, va="top", **_TAG)
    spans = [
        f"{n}, {lo:.3g} to {hi:.3g}" for n, (lo, hi) in zip(plane.names, plane.limits, strict=True)
    ]
    ax.set(xlabel=style.literal(spans[0]), ylabel=style.literal(spans[1]), frame_on=False)
    ax.set(xticks=[], yticks=[], title="What each hidden unit responds to" + plane.caveat)
    ax.figure.colorbar(shade, ax=ax, label="activation", shrink=0.8)
    return ax


def _draw_map(
    panel: Axes, response: NDArray, plane: Plane, y: ArrayLike | None, shade: ScalarMappable
) -> None:
    colours: dict[str, Any] = {"cmap": shade.cmap, "norm": shade.norm, "interpolation": "bilinear"}
    extent: Any = tuple(plane.limits.ravel())
    panel.imshow(response, origin="lower", extent=extent, aspect="auto", **colours)
    if y is None:
        return
    area = float(np.clip(600 / len(plane.points), 2, 30))
    for index, label in enumerate(np.unique(y)):
        points = plane.points[np.ravel(y) == label]
        # Colour already stands for the activation, so classes go by shape and lightness.
        look: dict[str, Any] = {"color": ("black", "white")[index % 2], "edgecolors": "black"}
        marker = style.MARKERS[index % len(style.MARKERS)]
        panel.scatter(points[:, 0], points[:, 1], s=area, marker=marker, linewidths=0.3, **look)


def _draw_weights(ax: Axes, wiring: Wiring, depth: int, numbered: bool) -> None:
    layer = wiring.weights[depth]
    # Weakest first, so that the strong connections lie on top.
    source, target = np.unravel_index(np.argsort(abs(layer), axis=None), layer.shape)
    weights = layer[source, target]
    left, right = wiring.heights[depth][source], wiring.heights[depth + 1][target]
    strength = abs(weights) / wiring.largest
    lines = LineCollection(
        [[(depth, start), (depth + 1, end)] for start, end in zip(left, right, strict=True)],
        colors=[style.POSITIVE if weight > 0 else style.NEGATIVE for weight in weights],
        linewidths=0.3 + strength * min(4.0, 30 / np.sqrt(layer.size)),
        alpha=0.25 + 0.7 * strength,
    )
    ax.add_collection(lines)
    if numbered:
        along = wiring.number_place(depth)
        for weight, height in zip(weights, left + along * (right - left), strict=True):
            ax.text(depth + along, height, short(weight), va="center", **_TAG)


def _name_ends(ax: Axes, wiring: Wiring, diameter: float) -> None:
    for depth, names, side, align in (
        (0, wiring.input_names(), -1, "right"),
        (len(wiring.weights), wiring.output_names(), 1, "left"),
    ):
        if len(names) <= _MOST_NAMES:
            beside: dict[str, Any] = {
                "xytext": (side * (diameter / 2 + 4), 0),
                "textcoords": "offset points",
            }
            for name, height in zip(names, wiring.heights[depth], strict=True):
                ax.annotate(style.literal(name), (depth, height), ha=align, va="center", **beside)

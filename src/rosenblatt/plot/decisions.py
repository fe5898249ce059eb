"""Labelled points, and where a classifier changes its mind."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted, column_or_1d

from rosenblatt.plot import style
from rosenblatt.plot.plane import Columns, Plane

# A line is (w1, w2, bias), as in `rosenblatt.datasets.Line`.
TrueLine = Sequence[float] | None

_GRID_SIDE = 150
# One legend entry and one contour a class: more is a numeric target passed by mistake.
_MOST_CLASSES = len(style.PALETTE) * len(style.MARKERS)


def scatter(
    X: Any,
    y: ArrayLike,
    *,
    columns: Columns = None,
    true_line: TrueLine = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw rows as points, with a colour and a shape for each class.

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
    columns : pair of names or positions, optional
        The two numeric columns to show. Needed where ``X`` has more.
    true_line : (w1, w2, bias), optional
        The line ``w1 * x1 + w2 * x2 + bias = 0`` in the two columns shown, drawn dashed.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    plane = Plane(X, columns)
    ax = style.axes(ax)
    draw_data(ax, plane, y, np.unique(column_or_1d(y)), true_line, boundary=False)
    return ax


def decision_boundary(
    model: Any,
    X: Any,
    y: ArrayLike | None = None,
    *,
    columns: Columns = None,
    true_line: TrueLine = None,
    regions: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw the curve on which a classifier's prediction changes, over the data.

    Parameters
    ----------
    model : fitted classifier or pipeline
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
        Rows as the model takes them.
    y : array-like of shape (n_samples,), optional
        Without it no points are drawn.
    columns : pair of names or positions, optional
        The two numeric columns to show. Needed where ``X`` has more. The others are held at their
        median or commonest value, so a point can lie across the curve and still be classed rightly.
    true_line : (w1, w2, bias), optional
        The line ``w1 * x1 + w2 * x2 + bias = 0`` in the two columns shown, drawn dashed.
    regions : bool, default=False
        Also tint each region with the colour of its class.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    check_is_fitted(model)
    plane = Plane(X, columns)
    surface = score_surface(model, plane)
    ax = style.axes(ax)
    draw_data(ax, plane, y, model.classes_, true_line, boundary=True)
    draw_boundary(ax, surface, regions)
    ax.set_title(type(model).__name__ + plane.caveat)
    return ax


def decision_regions(model: Any, X: Any, y: ArrayLike | None = None, **options: Any) -> Axes:
    """Draw :func:`decision_boundary`, with its options, and tint the region of each class."""
    return decision_boundary(model, X, y, regions=True, **options)


def score_surface(model: Any, plane: Plane) -> tuple[NDArray, ...]:
    """Return a grid's coordinates, and a score for each class there; the highest is predicted."""
    if not hasattr(model, "classes_"):
        raise ValueError(f"{type(model).__name__} is not a classifier, so it has no boundary.")

    def scores(rows: Any) -> NDArray:
        if model.predict(rows[:1]).ndim > 1:
            raise ValueError("A multilabel model has a boundary for each label: plot one target.")
        return class_scores(model, rows)

    return plane.evaluate(scores, _GRID_SIDE)


def class_scores(model: Any, rows: Any) -> NDArray:
    """Return margins, or else log probabilities, of shape (n_samples, n_classes)."""
    if hasattr(model, "decision_function"):
        margins = model.decision_function(rows)
        return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
    # Logarithms are near linear across a boundary, which places it well between grid points.
    return np.log(np.maximum(model.predict_proba(rows), 1e-30))


def class_leads(scores: NDArray) -> Iterator[tuple[int, NDArray, bool]]:
    """Yield each class that wins somewhere, its lead over the rest, and whether to outline it.

    The boundary is where a lead is zero. The last region's outline is made of its neighbours'.
    """
    winners = scores.argmax(axis=-1)
    present = np.unique(winners)
    for index in present:
        rivals = np.delete(scores, index, axis=-1).max(axis=-1, initial=scores.min() - 1)
        lead = scores[..., index] - rivals if len(present) > 1 else np.ones(winners.shape)
        yield index, lead, index != present[-1]


def draw_boundary(ax: Axes, surface: tuple[NDArray, ...], regions: bool) -> list[Artist]:
    """Outline the region where each class leads all the others."""
    across, up, scores = surface
    drawn: list[Artist] = []
    for index, lead, outlined in class_leads(scores):
        if regions:
            tint = [to_rgba(style.colour(index), 0.16)]
            drawn.append(ax.contourf(across, up, lead, [0, lead.max() + 1], colors=tint, zorder=0))
        if outlined:
            drawn.append(ax.contour(across, up, lead, [0], colors="black", linewidths=1.5))
    return drawn


def draw_data(
    ax: Axes,
    plane: Plane,
    y: ArrayLike | None,
    classes: NDArray,
    true_line: TrueLine,
    boundary: bool,
) -> None:
    """Draw the points, the true line, the axis labels and the legend."""
    y = np.empty(0) if y is None else column_or_1d(y)
    if len(y) and len(y) != len(plane.points):
        raise ValueError(f"X has {len(plane.points)} rows, but y has {len(y)}.")
    known = classes.tolist()
    labels = known + [label for label in np.unique(y).tolist() if label not in known]
    if len(labels) > _MOST_CLASSES:
        raise ValueError(f"y has {len(labels)} classes; a picture can show {_MOST_CLASSES}.")
    area = float(np.clip(300 / np.sqrt(len(plane.points)), 5, 110))
    handles: list[Artist] = []
    for index, label in enumerate(labels):
        points = plane.points[np.flatnonzero(y == label)]
        marker = style.MARKERS[index % len(style.MARKERS)]
        look: dict[str, Any] = {"color": style.colour(index), "marker": marker}
        ax.scatter(points[:, 0], points[:, 1], area, edgecolors="white", lw=0.4, zorder=3, **look)
        handles.append(Line2D([], [], linestyle="", **look))
    if boundary:
        handles.append(Line2D([], [], color="black"))
        labels.append("learned")
    if true_line is not None:
        handles.append(_draw_line(ax, true_line))
        labels.append("true line")
    plane.label(ax)
    # Beside the axes, where it hides no point.
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": 1 + len(labels) // 18}
    style.legend(ax, handles, labels, frameon=False, **place)


def line_points(line: Sequence[float]) -> NDArray[np.float64]:
    """Return the point of a line that is nearest the origin, and one a unit further along."""
    if len(line) != 3 or not np.isfinite(line).all() or not any(line[:2]):
        raise ValueError(f"true_line must be (w1, w2, bias) with w1 or w2 not 0; got {line!r}.")
    w1, w2, bias = line
    length = np.hypot(w1, w2)
    x1, x2 = -bias * w1 / length**2, -bias * w2 / length**2
    return np.array([(x1, x2), (x1 - w2 / length, x2 + w1 / length)])


def _draw_line(ax: Axes, line: Sequence[float]) -> Artist:
    nearest, ahead = map(tuple, line_points(line))
    return ax.axline(nearest, ahead, color=style.PALETTE[-1], linestyle="--", linewidth=1.3)

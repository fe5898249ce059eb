"""The picture of the data and the model's answer, and the learning curves."""

from typing import Any

import numpy as np
from bokeh.models import (
    BasicTickFormatter,
    ColumnDataSource,
    LogTickFormatter,
    NumeralTickFormatter,
    PlainText,
    Range1d,
)
from bokeh.plotting import figure
from matplotlib.colors import to_hex
from numpy.typing import NDArray

from rosenblatt.interactive.problem import Problem
from rosenblatt.interactive.run import Run
from rosenblatt.interactive.shading import Surface, target_colours
from rosenblatt.plot import style
from rosenblatt.plot.decisions import line_points

INK, MUTED, FAINT = "#1c2430", "#5d6878", "#dde2e8"
TRAIN, TEST = INK, style.PALETTE[3]
# Bokeh's name for each class's shape, and the character that looks like it.
_SHAPES = ("circle", "triangle", "square", "diamond", "inverted_triangle", "plus", "hex", "star")
MARKERS = dict(zip(_SHAPES, "●▲■◆▼✚⬢★", strict=True))


def canvas(name: str, height: int, **options: Any) -> Any:
    """A figure that fills its column, with no tools to distract a learner or catch a scroll."""
    ranges = {"x_range": Range1d(), "y_range": Range1d()}
    plot = figure(name=name, height=height, tools="", toolbar_location=None, **ranges | options)
    plot.update(sizing_mode="stretch_width", outline_line_color=FAINT, context_menu=None)
    plot.grid.visible = False
    for axis in plot.axis:
        axis.update(axis_line_color=None, major_tick_line_color=FAINT, minor_tick_line_color=None)
        axis.update(major_tick_in=0, major_label_text_color=MUTED, axis_label_text_color=MUTED)
        axis.update(axis_label_text_font_style="normal", axis_label_standoff=2)
    return plot


def source(*columns: str, name: str | None = None) -> ColumnDataSource:
    return ColumnDataSource({column: [] for column in columns}, name=name)


def _places(points: NDArray) -> dict[str, Any]:
    return {"x": points[:, 0].copy(), "y": points[:, 1].copy()}


class DataView:
    """The points, over the model's shading."""

    def __init__(self) -> None:
        self.plot = plot = canvas("picture", 430)
        plot.axis.formatter = BasicTickFormatter(power_limit_high=8)
        self._shading, self._outline = source("image", name="shading"), source("x", "y")
        self._true_line, self._batch, self._chosen = (source("x", "y") for _ in range(3))
        self._points = source("x", "y", "marker", "fill", "edge", "size", name="plotted")
        self._image = plot.image_rgba("image", 0, 0, 1, 1, source=self._shading).glyph
        plot.line(source=self._true_line, color=MUTED, line_dash=[6, 5], line_width=1.5)
        plot.line(source=self._outline, color=INK, line_width=2, line_join="round")
        looks = {"marker": "marker", "fill_color": "fill", "line_color": "edge", "size": "size"}
        plot.scatter(source=self._points, line_width=1.1, **looks)
        self._rings = [
            plot.scatter(source=rings, fill_color=None, line_color=INK, line_width=width).glyph
            for rings, width in ((self._batch, 1), (self._chosen, 2.5))
        ]

    def show_problem(self, problem: Problem) -> None:
        self._problem = problem
        (left, right), (bottom, top) = limits = problem.plane.limits
        self.plot.x_range.update(start=left, end=right)
        self.plot.y_range.update(start=bottom, end=top)
        self._image.update(x=left, y=bottom, dw=right - left, dh=top - bottom)
        # As bare strings, names with dollar signs would be read as formulas.
        self.plot.xaxis.axis_label, self.plot.yaxis.axis_label = map(PlainText, problem.axis_names)
        count, markers = len(problem.y), list(MARKERS)
        codes = np.zeros(count, int)
        if problem.classes is not None:
            codes = np.searchsorted(problem.classes, problem.y)
        colours = outlines = [style.colour(code) for code in codes]
        rims = ["white"] * count
        if problem.classes is None and not problem.curve:
            shades = target_colours(problem.y)
            colours = list(map(to_hex, shades))
            # A middling target is near white, and would not show without a darker edge.
            outlines = rims = list(map(to_hex, 0.72 * shades))
        held = np.isin(np.arange(count), problem.test)
        size = float(np.clip(110 / np.sqrt(count), 5, 17))
        self._points.data = _places(problem.shown) | {
            "marker": [markers[code] for code in codes],
            "fill": np.where(held, "white", colours).tolist(),
            "edge": np.where(held, outlines, rims).tolist(),
            "size": np.where(held, size, size + 2),
        }
        for ring, margin in zip(self._rings, (9, 14), strict=True):
            ring.size = size + margin
        ends = np.empty((0, 2))
        if problem.line is not None:
            nearest, ahead = line_points(problem.line)
            ends = nearest + np.outer([-2, 2], ahead - nearest) * abs(limits).max()
        self._true_line.data = _places(ends)

    def show_surface(self, surface: Surface) -> None:
        self._shading.data = {"image": [surface.image]}
        self._outline.data = _places(surface.outline)

    def mark(self, batch: Any, chosen: Any) -> None:
        """Ring the points of the next step, and the one whose arithmetic is shown."""
        for rings, rows in ((self._batch, batch), (self._chosen, chosen)):
            if len(rows) or len(rings.data["x"]):
                rings.data = _places(self._problem.shown[rows])


class CurveView:
    """Loss on the training and the test points, or a perceptron's share of them wrong."""

    def __init__(self) -> None:
        self._records = {name: source("x", "train", "test") for name in ("losses", "mistakes")}
        self.losses = self._plot("losses", y_axis_type="log", y_range=Range1d(0.01, 1))
        self.mistakes = self._plot("mistakes", y_range=Range1d(-0.03, 1.03))
        self.losses.yaxis.formatter = LogTickFormatter(min_exponent=4)
        self.mistakes.yaxis[0].update(
            formatter=NumeralTickFormatter(format="0%"), axis_label="wrong"
        )

    def _plot(self, name: str, **options: Any) -> Any:
        plot = canvas(name, 190, x_axis_label="passes", **options)
        plot.update(min_border_left=64)
        plot.ygrid[0].update(visible=True, grid_line_color=FAINT, grid_line_alpha=0.6)
        plot.yaxis.ticker.desired_num_ticks = 4
        for column, colour in (("test", TEST), ("train", TRAIN)):
            plot.line("x", column, source=self._records[name], color=colour, line_width=2)
        return plot

    def show_problem(self, run: Run) -> None:
        self.losses.visible, self.mistakes.visible = not run.perceptron, run.perceptron
        regresses = run.problem.classes is None
        self.losses.yaxis.axis_label = "squared error" if regresses else "log loss"

    def show(self, run: Run) -> None:
        passes, *curves = np.array(run.history).T.copy()
        train, test = curves[2:] if run.perceptron else np.clip(curves[:2], 1e-12, 1e30)
        if not run.perceptron and np.isfinite(train).any():
            # Two decades or more give round labels, and whole ones an axis that seldom moves.
            decades = np.log10([train, test])
            top = np.ceil(2 * np.nanmax(decades)) / 2
            bottom = np.floor(min(np.nanmin(decades), top - 2))
            self.losses.y_range.update(start=0.9 * 10**bottom, end=1.1 * 10**top)
        plot = self.mistakes if run.perceptron else self.losses
        plot.x_range.end = 1.5 ** np.ceil(np.log(max(passes[-1], 1)) / np.log(1.5))
        records = self._records["mistakes" if run.perceptron else "losses"]
        records.data = {"x": passes, "train": train, "test": test}

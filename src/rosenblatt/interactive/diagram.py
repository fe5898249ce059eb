"""The live network: every weight and bias, and a small picture of what each unit responds to."""

from typing import Any

import numpy as np
from bokeh.models import HoverTool, LinearColorMapper
from matplotlib.colors import to_hex
from numpy.typing import NDArray

from rosenblatt.interactive.run import Run
from rosenblatt.interactive.shading import TILE_SIDE
from rosenblatt.interactive.views import INK, MUTED, canvas, source
from rosenblatt.plot import style
from rosenblatt.plot.wiring import Wiring, short

# In pixels: the units' part of the figure, the captions below it, and the largest unit.
_HEIGHT, _CAPTIONS, _TILE = 400, 30, 52
# Past these, numbers would run together, and are left to the pointer.
_MOST_NUMBERED_WEIGHTS, _MOST_NUMBERED_LAYERS, _MOST_NUMBERED_UNITS = 16, 2, 6
# A name's most characters, and about how many pixels each takes.
_LONGEST_NAME, _CHARACTER = 10, 6.5
_SIGNED = [to_hex(colour) for colour in style.DIVERGING(np.linspace(0.06, 0.94, 101))]


class NetworkView:
    """Weights and biases are named as in `trace`, so that they can be found in the arithmetic.

    Each array that is sent costs more than its size does. So a frame sends only the columns that
    change, and one image for each layer.
    """

    def __init__(self) -> None:
        self.plot = plot = canvas("network", _HEIGHT + _CAPTIONS, min_border=0)
        plot.axis.visible, plot.outline_line_color = False, None
        plot.y_range.update(start=-_CAPTIONS, end=_HEIGHT)
        ends, index = ("x0", "y0", "x1", "y1"), ("layer", "source", "target")
        self._weights = source(*ends, *index, "value", "width", "alpha", name="weights")
        self._biases = source("x", "y", "layer", "target", "value", "shade", name="biases")
        self._strips, self._frames = source("x", "size", "image"), source("x", "y", "size")
        self._width = 500
        self._shown: tuple[Run, list[NDArray]] | None = None
        plot.on_change("inner_width", self._resized)
        self._numbers = source("x", "y", "text")
        self._names = source("x", "y", "text", "shift", "align")
        signed = LinearColorMapper(palette=_SIGNED, low=-1, high=1, nan_color=(0, 0, 0, 0))
        signs = LinearColorMapper(palette=[style.NEGATIVE, style.POSITIVE], low=-1e-9, high=1e-9)
        pens = {"line_color": {"field": "value", "transform": signs}, "line_alpha": "alpha"}
        lines = plot.segment(*ends, source=self._weights, line_width="width", **pens)
        strip = {"dw": "size", "dw_units": "screen", "dh": _HEIGHT, "anchor": "bottom_center"}
        plot.image("image", "x", 0, source=self._strips, color_mapper=signed, **strip)
        frame = {"marker": "square", "size": "size", "fill_color": None, "line_color": MUTED}
        plot.scatter(source=self._frames, **frame)
        fill = {"field": "shade", "transform": signed}
        dots = plot.scatter(source=self._biases, fill_color=fill, line_color=INK, line_width=0.7)
        self._dot = dots.glyph
        text = {"text_baseline": "middle", "text_font_size": "11px", "text_color": INK}
        tag = {"background_fill_color": "white", "padding": (2, 1)}
        plot.text(source=self._numbers, text_align="center", **text, **tag)
        plot.text(source=self._names, text_align="align", x_offset="shift", **text)
        for renderer, name in ((lines, "w@layer[@source,@target]"), (dots, "b@layer[@target]")):
            options: dict[str, Any] = {"line_policy": "none", "limit": 6}
            tip = name + " = @value{0.0000}"
            plot.add_tools(HoverTool(renderers=[renderer], tooltips=tip, **options))

    def _resized(self, attr: str, old: int, width: int) -> None:
        self._width = max(width, 300)
        if self._shown is not None:
            self.show_problem(self._shown[0])
            self.show(*self._shown)

    def show_problem(self, run: Run) -> None:
        """Lay out what stays the same while this model learns."""
        wiring = Wiring(run.model)
        widths, depth = wiring.widths, len(wiring.weights)
        labels = _end_labels(run, wiring)
        left, right = (_TILE / 2 + 10 + _CHARACTER * max(map(len, names)) for names in labels)
        apart = min((self._width - left - right) / depth, 300)
        spare = (self._width - left - right - depth * apart) / 2
        start = -(left + spare) / apart
        self.plot.x_range.update(start=start, end=start + self._width / apart)
        self._gaps = [_gap(_HEIGHT / width, min(_TILE, 0.45 * apart)) for width in widths]
        pitches = TILE_SIDE + 2 * np.array(self._gaps)
        sizes = _HEIGHT / np.array(widths) * TILE_SIDE / pitches
        heights = [_HEIGHT * column for column in wiring.heights]
        columns = np.arange(depth + 1.0)
        self._strips.data = {"x": columns, "size": sizes, "image": [np.zeros((1, 1))] * len(sizes)}
        units = (np.repeat(columns, widths), np.concatenate(heights), np.repeat(sizes, widths))
        self._frames.data = dict(zip(self._frames.data, units, strict=True))
        self._dot.size = 11 if max(widths[1:]) <= 8 else 8
        self._place_parameters(wiring, heights, sizes)
        self._name_units(labels, wiring, heights, sizes)

    def _place_parameters(self, wiring: Wiring, heights: list[NDArray], sizes: NDArray) -> None:
        weights, biases, weight_tags, bias_tags = [], [], [], []
        for depth, layer in enumerate(wiring.weights):
            start, end = np.indices(layer.shape).reshape(2, -1)
            left, right = heights[depth][start], heights[depth + 1][end]
            weights.append((depth, left, depth + 1, right, depth + 1, start, end, 0, 0, 0))
            below = heights[depth + 1] - sizes[depth + 1] / 2
            biases.append((depth + 1, below, depth + 1, np.arange(len(below)), 0, 0))
            few = layer.size <= _MOST_NUMBERED_WEIGHTS and len(sizes) <= _MOST_NUMBERED_LAYERS + 1
            along = wiring.number_place(depth, (0.3, 0.7))
            weight_tags.append((depth + along, left + along * (right - left), few))
            bias_tags.append((depth + 1, below - 14, len(below) <= _MOST_NUMBERED_UNITS))
        self._weights.data = dict(zip(self._weights.data, _stacked(weights), strict=True))
        self._biases.data = dict(zip(self._biases.data, _stacked(biases), strict=True))
        x, y, numbered = _stacked(weight_tags + bias_tags)
        self._numbered = chosen = np.flatnonzero(numbered)
        self._numbers.data = {"x": x[chosen], "y": y[chosen], "text": [""] * len(chosen)}

    def _name_units(
        self, labels: list[list[str]], wiring: Wiring, heights: list[NDArray], sizes: NDArray
    ) -> None:
        depth = len(wiring.weights)
        kinds = [kind.removeprefix("hidden ") if depth > 3 else kind for kind in wiring.kinds]
        names = [(n, 9 - _CAPTIONS, kind, 0.0, "center") for n, kind in enumerate(kinds)]
        for column, texts, side in zip((0, depth), labels, (-1, 1), strict=True):
            beside = (side * (sizes[column] / 2 + 5), "left" if side > 0 else "right")
            names += [
                (column, y, text, *beside) for y, text in zip(heights[column], texts, strict=True)
            ]
        self._names.data = dict(zip(self._names.data, zip(*names, strict=True), strict=True))

    def show(self, run: Run, responses: list[NDArray]) -> None:
        self._shown, wiring = (run, responses), Wiring(run.model)
        weights = np.concatenate([layer.ravel() for layer in wiring.weights])
        biases = np.concatenate(wiring.biases)
        # Small weights look small, so that they can be seen to grow.
        largest = max(wiring.largest, 1.0)
        strength, counts = abs(weights) / largest, [layer.size for layer in wiring.weights]
        boldest = np.repeat(np.minimum(5.0, 30 / np.sqrt(counts)), counts)
        pens = {"width": 0.6 + strength * boldest, "alpha": 0.3 + 0.6 * strength}
        self._weights.data.update(value=weights, **pens)
        self._biases.data.update(value=biases, shade=biases / largest)
        self._strips.data.update(image=list(map(_strip, responses, self._gaps, strict=False)))
        numbers = np.concatenate([weights, biases])[self._numbered] + 0
        # A true minus sign, since a hyphen is lost against a line.
        self._numbers.data.update(text=["−" * bool(n < 0) + short(abs(n)) for n in numbers])


def _end_labels(run: Run, wiring: Wiring) -> list[list[str]]:
    """The names of the inputs and of the outputs, cut to fit."""
    inputs = wiring.input_names(["x1", "x2"][: run.problem.X.shape[1]])
    inputs = [name.replace("^2", "²").replace("^3", "³") for name in inputs]
    outputs = run.problem.class_names[-wiring.widths[-1] :] or ["y"]
    cut = [f"{name[: _LONGEST_NAME - 1]}…" if name[_LONGEST_NAME:] else name for name in outputs]
    return [inputs, cut]


def _gap(pitch: float, largest: float) -> int:
    """How many of a unit's own pixels lie above it, and below it, where its bias goes."""
    size = min(largest, max(0.62 * pitch, min(20, pitch - 5)))
    return round(TILE_SIDE * (pitch / size - 1) / 2)


def _strip(tiles: NDArray, gap: int) -> NDArray[np.float32]:
    """One layer's pictures, with the first on top and clear gaps between them."""
    strip = np.full((len(tiles), TILE_SIDE + 2 * gap, TILE_SIDE), np.nan, np.float32)
    strip[:, gap : gap + TILE_SIDE] = tiles[::-1]
    return strip.reshape(-1, TILE_SIDE)


def _stacked(layers: list[tuple]) -> NDArray:
    """Join layers, each a tuple of arrays and constants, into one row for each of those."""
    return np.concatenate([np.broadcast_arrays(*layer) for layer in layers], axis=1, dtype=float)

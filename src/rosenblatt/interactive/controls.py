"""The knobs, and their translation to and from `Settings`."""

from collections.abc import Callable, Iterable
from typing import Any

from bokeh.models import Select, Slider, Spinner, TextInput

from rosenblatt.interactive.settings import (
    FEATURE_MAPS,
    MADE_UP,
    OPTIMISERS,
    WHOLE_BATCH,
    Choices,
    Settings,
    read_layers,
)
from rosenblatt.interactive.table import Table
from rosenblatt.maths.activations import ACTIVATIONS

_RATES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
_BATCH_SIZES = (1, 2, 5, 10, 20, 50, 100)
_PENALTIES = (0.0, 0.001, 0.01, 0.1, 1.0, 10.0)
_PERCEPTRON = ("rule", "feature_map")
_MLP = ("layers", "activation", "optimiser", "rate", "batch_size", "penalty")
# The knobs whose value is the field of the same name.
_PLAIN = ("data", "points", "noise", "test_share", "model", *_PERCEPTRON, *_MLP[1:])


def menu(title: str, options: Iterable[tuple[Any, str]]) -> Select:
    """A list of values and their labels, set to the first."""
    pairs: list[Any] = list(options)
    return Select(title=title, options=pairs, value=pairs[0][0] if pairs else "")


def _numbers(title: str, values: Iterable[float]) -> Select:
    return menu(title, ((value, f"{value:g}") for value in values))


def _labelled(title: str, choices: Choices) -> Select:
    return menu(title, ((key, label) for key, (label, _) in choices.items()))


class Controls:
    """``changed`` is called with a knob's name when the user turns it."""

    def __init__(self, table: Table | None, changed: Callable[[str], None]) -> None:
        own = [] if table is None else [("table", "Your table")]
        columns = [] if table is None else [(at, table.names[at]) for at in table.offered]
        rules = [("online", "Online: a point a step"), ("batch", "Batch: all points a step")]
        self.widgets: dict[str, Any] = {
            "data": menu("Data set", [*own, *((key, kind.label) for key, kind in MADE_UP.items())]),
            "across": menu("Across (x1)", columns),
            "up": menu("Up (x2)", columns[1:2] + columns[:1] + columns[2:]),
            "points": Slider(title="Points", start=20, end=500, step=20, value=200),
            "noise": Slider(title="Noise", start=0, end=0.5, step=0.02, value=0),
            "test_share": Slider(
                title="Test share", start=0, end=0.8, step=0.1, value=0, format="0%"
            ),
            "model": menu("Model", [("perceptron", "Perceptron"), ("mlp", "Multilayer (MLP)")]),
            "rule": menu("Rule", rules),
            "feature_map": _labelled("Feature map", FEATURE_MAPS),
            "layers": TextInput(title="Hidden layers", placeholder="none; try 8, 4"),
            "activation": menu("Activation", ((name, name) for name in ACTIVATIONS)),
            "optimiser": _labelled("Optimiser", OPTIMISERS),
            "rate": _numbers("Rate", _RATES),
            "batch_size": menu(
                "Batch size", [*((n, str(n)) for n in _BATCH_SIZES), (WHOLE_BATCH, "all")]
            ),
            "penalty": _numbers("L2 penalty", _PENALTIES),
            "seed": Spinner(title="Seed", low=0, high=2**31 - 1, step=1, value=0, mode="int"),
        }
        self._table, self._changed, self._writing = table, changed, False
        for name, widget in self.widgets.items():
            widget.on_change("value", self._listener(name))

    def read(self) -> Settings:
        values = {name: widget.value for name, widget in self.widgets.items()}
        plain = {name: values[name] for name in _PLAIN}
        # A slider's steps carry the browser's rounding errors, which would show in the code.
        plain |= {name: round(values[name], 2) for name in ("noise", "test_share")}
        plain |= {"points": round(values["points"]), "seed": int(values["seed"] or 0)}
        if values["model"] == "mlp":
            plain["layers"] = read_layers(values["layers"])
        if values["data"] == "table":
            plain["columns"] = (values["across"], values["up"])
        return Settings(**plain)

    def write(self, settings: Settings) -> None:
        values = {name: getattr(settings, name) for name in (*_PLAIN, "seed")}
        self._set(**values, layers=", ".join(map(str, settings.layers)))

    def _set(self, **values: Any) -> None:
        self._writing = True
        for name, value in values.items():
            self.widgets[name].value = value
        self._writing = False
        self._show_what_applies()

    def _listener(self, name: str) -> Callable[[str, Any, Any], None]:
        def listen(attr: str, old: Any, new: Any) -> None:
            if not self._writing:
                self._set(**self._suited_to(new) if name == "data" else {})
                self._changed(name)

        return listen

    def _suited_to(self, data: str) -> dict[str, Any]:
        values: dict[str, Any] = {"noise": MADE_UP[data].noise} if data in MADE_UP else {}
        if data == "curve" or (data == "table" and self._table and self._table.regresses):
            values["model"] = "mlp"
        return values

    def _show_what_applies(self) -> None:
        value = {name: self.widgets[name].value for name in ("data", "noise", "model")}
        own, perceptron = value["data"] == "table", value["model"] == "perceptron"
        shown = {"across": own, "up": own, "noise": not own}
        four = Settings(**value).truth_table
        shown |= {"points": not (own or four), "test_share": not four}
        shown |= dict.fromkeys(_PERCEPTRON, perceptron) | dict.fromkeys(_MLP, not perceptron)
        for name, visible in shown.items():
            self.widgets[name].visible = visible

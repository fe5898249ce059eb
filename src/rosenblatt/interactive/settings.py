"""Everything that decides a run, the choices that the page offers, and the lessons."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from sklearn.datasets import make_blobs, make_circles, make_moons

from rosenblatt import datasets
from rosenblatt.interactive.calls import Call

# More units than this would be too small to read.
MOST_LAYERS, MOST_UNITS = 4, 16
WHOLE_BATCH = 1_000_000


@dataclass(frozen=True)
class Settings:
    data: str = "moons"  # a key of MADE_UP, or "table"
    points: int = 200
    noise: float = 0.1
    test_share: float = 0.3
    columns: tuple[int, int] = (0, 1)  # of the table
    added: tuple[tuple[float, float, int], ...] = ()  # across, up, and the class's position
    model: str = "mlp"  # or "perceptron"
    rule: str = "online"
    feature_map: str = "none"
    layers: tuple[int, ...] = (4, 4)
    activation: str = "tanh"
    optimiser: str = "adam"
    rate: float = 0.01
    batch_size: int = 10
    penalty: float = 0.0
    seed: int = 0

    @property
    def truth_table(self) -> bool:
        """Whether the data is a gate's four rows, none of which can be spared for a test."""
        return self.data in _GATES and not self.noise


class MadeUp(NamedTuple):
    label: str
    noise: float  # that suits it
    draw: Callable[..., Call]  # from n_samples, noise and random_state


def _gate(name: str, n_samples: int, noise: float, random_state: int) -> Call:
    if not noise:
        return Call(datasets.logic_gate, name)
    return Call(datasets.noisy_gate, name, n_samples, noise=noise, random_state=random_state)


def _blobs(n_samples: int, noise: float, random_state: int) -> Call:
    centres, spread = [(-0.6, -0.4), (0.6, -0.4), (0, 0.6)], round(0.1 + noise, 2)
    options = {"centers": centres, "cluster_std": spread, "random_state": random_state}
    return Call(make_blobs, n_samples, **options)


_GATES = ("and", "or", "nand", "xor")
MADE_UP = {
    "line": MadeUp("A random line", 0.0, partial(Call, datasets.random_line)),
    **{name: MadeUp(f"{name.upper()} gate", 0.0, partial(_gate, name)) for name in _GATES},
    "blobs": MadeUp("Three blobs", 0.1, _blobs),
    "circles": MadeUp("Circles", 0.1, partial(Call, make_circles, factor=0.4)),
    "moons": MadeUp("Moons", 0.1, partial(Call, make_moons)),
    "spirals": MadeUp("Spirals", 0.02, partial(Call, datasets.spirals)),
    "curve": MadeUp("A curve to regress", 0.1, partial(Call, datasets.wave)),
}

# A label for the page, and the estimator's parameters.
Choices = dict[str, tuple[str, dict[str, Any]]]
FEATURE_MAPS: Choices = {
    "none": ("None: x1 and x2", {}),
    "quadratic": ("Polynomial, degree 2", {"feature_map": "polynomial", "degree": 2}),
    "cubic": ("Polynomial, degree 3", {"feature_map": "polynomial", "degree": 3}),
    "rbf": ("Gaussian bumps", {"feature_map": "rbf", "n_components": MOST_UNITS}),
}
OPTIMISERS: Choices = {
    "sgd": ("SGD", {"solver": "sgd", "momentum": 0}),
    "momentum": ("Momentum", {"solver": "sgd", "momentum": 0.9}),
    "adam": ("Adam", {"solver": "adam"}),
}


def read_layers(text: str) -> tuple[int, ...]:
    """Read widths such as "8, 4"."""
    words = text.replace(",", " ").split()
    if len(words) > MOST_LAYERS or not all(
        word.isdecimal() and len(word) < 9 and 0 < int(word) <= MOST_UNITS for word in words
    ):
        raise ValueError(
            f"Give up to {MOST_LAYERS} hidden layers of 1 to {MOST_UNITS} units, such as 8, 4. "
            f"{text[:40]!r} is not that."
        )
    return tuple(map(int, words))


class Speed(NamedTuple):
    label: str
    milliseconds: int  # between frames
    passes: int  # in a frame; with none, a frame is one step


SPEEDS = {
    "crawl": Speed("3 steps a second", 333, 0),
    "step": Speed("20 steps a second", 50, 0),
    "pass": Speed("20 passes a second", 50, 1),
    "fast": Speed("200 passes a second", 50, 10),
}


class Lesson(NamedTuple):
    title: str
    text: str
    settings: Settings
    speed: str
    passes: int  # after which play pauses


_xor = partial(Settings, "xor", points=20, test_share=0.0, seed=3)
LESSONS = (
    Lesson(
        "The perceptron converges",
        "Each time the perceptron gets a point wrong, it adds that point to its weights or takes "
        "it away, which turns its line. If any line separates the classes, it is sure to find one "
        "and stop, though seldom the true one.",
        Settings("line", points=60, noise=0.0, model="perceptron"),
        "step",
        passes=100,
    ),
    Lesson(
        "It cannot learn XOR",
        "No straight line has all the triangles on one side and all the circles on the other. "
        "Each correction for one corner spoils another, so the line never settles.",
        _xor(model="perceptron"),
        "crawl",
        passes=2,
    ),
    Lesson(
        "A feature map can",
        "The same perceptron now also sees the products x1², x1·x2 and x2². A flat boundary among "
        "those five features is a curve in the plane, and a curve can separate XOR.",
        _xor(model="perceptron", feature_map="quadratic"),
        "step",
        passes=100,
    ),
    Lesson(
        "So can a hidden layer",
        "Nobody chooses the features this time: each hidden unit learns a soft line of its own, "
        "which its small picture shows. The output unit weighs those pictures together into XOR.",
        _xor(layers=(3,), optimiser="sgd", rate=0.3, batch_size=5),
        "pass",
        passes=150,
    ),
    Lesson(
        "Too high a rate diverges",
        "Each step overshoots the bottom of the loss and lands higher up the other side, where "
        "the slope is steeper still. Once it has blown up, try a rate of 0.1 at a higher speed.",
        Settings("curve", layers=(8,), optimiser="sgd", rate=1.0, batch_size=WHOLE_BATCH),
        "crawl",
        passes=1000,
    ),
    Lesson(
        "A large network overfits",
        "With far more weights than points, the network bends round every noisy one: its training "
        "loss keeps falling while its loss on the hollow test points climbs. Try a penalty of "
        "0.1, or one layer of 3 units.",
        Settings(
            points=100, noise=0.34, test_share=0.5, layers=(16, 16), activation="relu", seed=1
        ),
        "fast",
        passes=500,
    ),
)

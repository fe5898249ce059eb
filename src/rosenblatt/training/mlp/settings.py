"""The hyperparameters that the two MLP estimators share, and the optimiser's state."""

from dataclasses import dataclass, field
from typing import Any

from rosenblatt.model.learning import Recipe, Treatment
from rosenblatt.model.network import Network


@dataclass(kw_only=True, repr=False, eq=False)
class Settings:
    """Named as in scikit-learn, and described in `rosenblatt.MLPClassifier`."""

    solver: str = "adam"
    alpha: float = 0.0001
    batch_size: Any = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 0.001
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    random_state: Any = None
    tol: float = 1e-4
    verbose: int = False
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: float = 10
    max_fun: int = 15000
    dropout: float = 0.0
    weight_decay: float = 0.01
    init: str | float = "auto"
    scoring: str | None = None
    n_jobs: int | None = None
    device: str = "cpu"


@dataclass
class OptimiserState:
    """What a stochastic solver carries from one epoch, or one ``partial_fit``, to the next."""

    name: str
    learning_rate: float
    origin: tuple[str, float]  # the schedule and the initial rate that led to that rate
    step: int = 0
    seed: int = 0  # of the dropout masks
    moments: list[Network] = field(default_factory=list)


def optimiser_name(settings: Settings) -> str:
    if settings.solver == "sgd":
        return "nesterov" if settings.nesterovs_momentum else "momentum"
    return "adam"


def schedule_name(settings: Settings) -> str:
    """As in scikit-learn, Adam ignores ``"invscaling"`` and ``"adaptive"``."""
    applies = settings.solver == "sgd" or settings.learning_rate == "cosine"
    return settings.learning_rate if applies else "constant"


def batch_limit(settings: Settings) -> int:
    return 200 if settings.batch_size == "auto" else int(settings.batch_size)


def resumed(settings: Settings, old: OptimiserState | None) -> OptimiserState:
    """As much of an earlier state as still suits the settings."""
    name, rate = optimiser_name(settings), float(settings.learning_rate_init)
    origin = (schedule_name(settings), rate)
    if old is None or old.name != name:
        return OptimiserState(name, rate, origin)
    rate = old.learning_rate if old.origin == origin else rate
    return OptimiserState(name, rate, origin, old.step, old.seed, old.moments)


def make_recipe(settings: Settings, loss: tuple[str, float], batch_size: int) -> Recipe:
    """``loss`` is a name in ``LOSSES``, and its shape."""
    decay = settings.weight_decay if settings.solver == "adamw" else 0.0
    return Recipe(
        loss=loss[0],
        loss_shape=float(loss[1]),
        optimiser=optimiser_name(settings),
        batch_size=batch_size,
        beta_1=float(settings.momentum if settings.solver == "sgd" else settings.beta_1),
        beta_2=float(settings.beta_2),
        epsilon=float(settings.epsilon),
        dropout=float(settings.dropout),
        treatments={"weights": Treatment(l2=float(settings.alpha), decay=float(decay))},
    )

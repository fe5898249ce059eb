"""The ranges and descriptions of the parameters that the two MLP estimators share."""

import inspect
from numbers import Integral, Real
from typing import Any

import numpy as np

from rosenblatt.estimators.parameters import (
    COUNT,
    NOT_NEGATIVE,
    POSITIVE,
    Constraint,
    Interval,
    StrOptions,
)
from rosenblatt.maths.activations import ACTIVATIONS

_NEVER = Constraint("infinity", lambda value: isinstance(value, Real) and value == np.inf)
_FRACTION = Interval(Real, 0, 1, closed="left")

CONSTRAINTS: dict[str, list[Any]] = {
    "hidden_layer_sizes": ["array-like", COUNT],
    "activation": [StrOptions(set(ACTIVATIONS)), list, tuple],
    "solver": [StrOptions({"adam", "adamw", "sgd", "lbfgs"})],
    "batch_size": [StrOptions({"auto"}), COUNT],
    "learning_rate": [StrOptions({"constant", "invscaling", "adaptive", "cosine"})],
    "momentum": [Interval(Real, 0, 1, closed="both")],
    "n_iter_no_change": [COUNT, _NEVER],
    "init": [StrOptions({"auto", "glorot", "he"}), POSITIVE],
    "scoring": [StrOptions({"loss"}), None],
    "random_state": ["random_state"],
    "verbose": ["verbose"],
    "n_jobs": [Integral, None],
    "device": [str],
    **{name: [COUNT] for name in ("max_iter", "max_fun")},
    **{name: [POSITIVE] for name in ("learning_rate_init", "epsilon")},
    **{name: [NOT_NEGATIVE] for name in ("alpha", "power_t", "tol", "weight_decay")},
    **{name: [_FRACTION] for name in ("validation_fraction", "beta_1", "beta_2", "dropout")},
    **{n: ["boolean"] for n in ("shuffle", "warm_start", "nesterovs_momentum", "early_stopping")},
}


def hidden_widths(sizes: Any) -> list[int]:
    widths = list(sizes) if np.iterable(sizes) else [sizes]
    if not all(isinstance(width, int | np.integer) and width > 0 for width in widths):
        raise ValueError(f"hidden_layer_sizes must be > 0, and whole numbers, got {widths}.")
    return [int(width) for width in widths]


def hidden_functions(activation: Any, layers: int) -> tuple[str, ...]:
    """One name for each hidden layer."""
    names = (activation,) * layers if isinstance(activation, str) else tuple(activation)
    if len(names) != layers or not all(name in ACTIVATIONS for name in names):
        raise ValueError(
            f"activation must be one of {list(ACTIVATIONS)}, or one of them for each of the "
            f"{layers} hidden layers, got {activation!r}."
        )
    return names


_PARAMETERS = """\
hidden_layer_sizes : int or sequence of int, default=(100,)
    Units in each hidden layer.
activation : str or sequence of str, default="relu"
    "relu", "leaky_relu", "gelu", "silu", "tanh", "logistic" or "identity": one name for all
    hidden layers, or one for each.
solver : {"adam", "adamw", "sgd", "lbfgs"}, default="adam"
    "lbfgs" works on all rows at once, and ignores batches, rates and early stopping.
alpha : float, default=0.0001
    L2 penalty on the weights. It is divided by the batch's total sample weight.
batch_size : int or "auto", default="auto"
    Rows in a step; "auto" is 200. Smaller data makes one batch.
learning_rate : {"constant", "invscaling", "adaptive", "cosine"}, default="constant"
    "invscaling" divides the rate by ``(t_ + 1) ** power_t``, and "adaptive" divides it by 5
    whenever progress stalls; only "sgd" uses these two. "cosine" takes it to zero over
    ``max_iter`` epochs.
learning_rate_init : float, default=0.001
    The rate at the start.
power_t : float, default=0.5
    The exponent of "invscaling".
max_iter : int, default=200
    The most epochs, or L-BFGS iterations, in one ``fit``.
shuffle : bool, default=True
    Whether each epoch visits the rows in a new order.
random_state : int, RandomState or None, default=None
    Seeds the first weights, the hold-out, the order of rows and dropout.
tol : float, default=1e-4
    The least gain that counts as progress. For "lbfgs", the gradient at which to stop.
verbose : bool or int, default=False
    Print a line for each epoch.
warm_start : bool, default=False
    Let ``fit`` start from the present weights.
momentum : float, default=0.9
    Of "sgd".
nesterovs_momentum : bool, default=True
    Whether that momentum is Nesterov's.
early_stopping : bool, default=False
    Stop when the validation score stalls, and keep the weights of the best epoch.
validation_fraction : float, default=0.1
    The share of rows that early stopping holds out, unless ``fit`` is given ``X_val``.
beta_1 : float, default=0.9
    Decay of Adam's mean gradient.
beta_2 : float, default=0.999
    Decay of Adam's mean squared gradient.
epsilon : float, default=1e-8
    Added to Adam's denominator.
n_iter_no_change : int, default=10
    How many epochs in a row may pass without progress.
max_fun : int, default=15000
    The most evaluations of the loss by "lbfgs".
dropout : float, default=0.0
    The chance that a hidden unit is silenced, for each row in training.
weight_decay : float, default=0.01
    Decoupled decay of the weights. Only "adamw" uses it.
init : {"auto", "glorot", "he"} or float, default="auto"
    "auto" draws scikit-learn's weights and biases. The others start the biases at zero, and
    the weights Glorot uniform, He normal, or normal with the given standard deviation.
scoring : "loss" or None, default=None
    The validation score: accuracy or R² by default, or the negated loss.
n_jobs : int or None, default=None
    The most threads to use. None is this process's share of the cores.
device : str, default="cpu"
    Where to train: "cpu", or "cuda" through PyTorch."""

_ATTRIBUTES = """\
coefs_ : list of ndarray of shape (fan_in, fan_out)
    Each layer's weights. They may be edited or replaced.
intercepts_ : list of ndarray of shape (fan_out,)
    Each layer's biases, likewise.
loss_ : float
    The last training loss, penalty included.
loss_curve_ : list of float
    That of every epoch. Like the next four, it is not set by "lbfgs".
best_loss_ : float or None
    The least of them; None under early stopping.
validation_scores_ : list of float or None
    Each epoch's validation score, if there are validation rows.
validation_loss_curve_ : list of float or None
    Each epoch's validation loss, without the penalty.
best_validation_score_ : float or None
    The score of the epoch that early stopping kept.
n_iter_ : int
    Epochs or iterations in the last call.
t_ : int
    Rows seen by the stochastic solvers.
n_layers_ : int
    Layers, counting the input and the output.
n_outputs_ : int
    Units in the output layer.
out_activation_ : str
    The output layer's activation.
n_features_in_ : int
    Columns seen in training.
feature_names_in_ : ndarray of shape (n_features_in_,)
    Their names, if all were strings."""


def documented[Estimator: type](cls: Estimator) -> Estimator:
    """Fill the shared descriptions into a class's docstring."""
    text = inspect.cleandoc(cls.__doc__ or "")
    cls.__doc__ = text.replace("<parameters>", _PARAMETERS).replace("<attributes>", _ATTRIBUTES)
    return cls

"""What ``fit`` and ``partial_fit`` do in both MLP estimators."""

from copy import copy
from math import isfinite
from operator import itemgetter
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import Tags, check_random_state, column_or_1d
from sklearn.utils.validation import validate_data

from rosenblatt.estimators.callbacks import Reporter
from rosenblatt.estimators.guards import checked_sparse, training_lock, undoing_errors
from rosenblatt.estimators.mlp_fitted import FITTED, FittedMLP
from rosenblatt.estimators.mlp_parameters import CONSTRAINTS, hidden_functions, hidden_widths
from rosenblatt.estimators.table_inputs import row_weights
from rosenblatt.maths.losses import LOSSES
from rosenblatt.maths.optimisers import OPTIMISERS
from rosenblatt.model.learning import Rows
from rosenblatt.model.network import Network
from rosenblatt.training.mlp.initialisation import initial_arrays
from rosenblatt.training.mlp.lbfgs import LbfgsFit
from rosenblatt.training.mlp.online import OnlineFit, most_rows
from rosenblatt.training.mlp.settings import resumed
from rosenblatt.training.mlp.stochastic import StochasticFit
from rosenblatt.training.mlp.stopping import warn

Given = tuple[Any, Any, Any]  # X, y and sample_weight, as the caller passed them


class Shortcut:
    """What lets the next ``partial_fit`` skip its preparations, while nothing has changed."""

    def __init__(self, model: BaseMLP, online: OnlineFit) -> None:
        self.online, self.targets = online, model._target_shortcut()
        self._read = itemgetter(*model.get_params(), "_optimizer", "n_features_in_", "n_outputs_")
        values = self._read(vars(model))
        self._values = tuple(copy(v) if isinstance(v, list | dict) else v for v in values)

    def serves(self, record: dict[str, Any]) -> bool:
        try:
            return self._read(record) == self._values and "_skl_callbacks" not in record
        except ValueError, KeyError:  # an array was replaced, or an attribute deleted
            return False


def has_partial_fit(model: BaseMLP) -> bool:
    if model.solver == "lbfgs":
        raise AttributeError("partial_fit needs a stochastic solver, and lbfgs is not one.")
    return True


class BaseMLP(CallbackSupportMixin, FittedMLP):
    hidden_layer_sizes: Any
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = CONSTRAINTS

    def _loss(self) -> tuple[str, float]:
        """A name in ``LOSSES``, and its shape."""
        raise NotImplementedError

    def _study_targets(self, y: np.ndarray, classes: Any, fresh: bool, incremental: bool) -> None:
        """Set ``n_outputs_`` and the like, or see that ``y`` suits the ones there are."""
        raise NotImplementedError

    def _encode(self, parts: list[Rows]) -> list[Rows]:
        """Put the training targets, and any validation targets, in the engine's form."""
        raise NotImplementedError

    def _target_shortcut(self) -> Any:
        """A function from an array ``y`` and ``classes`` to encoded targets, or None if unsure."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Train the network.

        After an error the model is as it was. After Ctrl-C it holds the best weights so far.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The model is float32 if this is, and otherwise float64.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array-like of shape (n_samples,), default=None
        X_val, y_val, sample_weight_val : array-like, default=None
            Rows to score after each epoch. Early stopping uses them in place of a hold-out.

        Returns
        -------
        self
        """
        if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
            raise ValueError("Validation needs both X_val and y_val.")
        held = {"X_val": X_val, "y_val": y_val, "sample_weight_val": sample_weight_val}
        with training_lock(self), undoing_errors(self, "coefs_", FITTED):
            self._train(X, y, sample_weight, None, {} if X_val is None else held, False)
        return self

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Self:
        with training_lock(self):
            self._continue(X, y, sample_weight, classes)
        return self

    def _continue(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> None:
        live, record = self._live, self.__dict__
        # scikit-learn's checks cost many times one row's step, so plainly good arrays skip them.
        shortcut = live and live.shortcut
        if live and shortcut and shortcut.serves(record) and live.serves(self):
            online = shortcut.online
            if (
                type(X) is np.ndarray
                and sample_weight is None
                and X.dtype == live.dtype
                and X.ndim == 2
                and X.shape[1] == live.predictor.n_inputs
                and 0 < len(X) <= online.most_rows
                and "feature_names_in_" not in record
                and isfinite(online.magnitude(flat := X.ravel()))
                and (targets := shortcut.targets(y, classes)) is not None
                and len(targets) == len(X)
            ):
                online.learn(Rows(X if X.flags.c_contiguous else flat.reshape(X.shape), targets))
                return
            [data] = self._rows([(X, y, sample_weight)], classes, live.dtype, True)
            if len(data.y) <= online.most_rows:
                online.learn(data)
                return
        with undoing_errors(self, "coefs_", FITTED):
            self._train(X, y, sample_weight, classes, {}, True)

    def _check_parameters(self, incremental: bool, validated: bool) -> None:
        self._validate_params()
        hidden_functions(self.activation, len(hidden_widths(self.hidden_layer_sizes)))
        if self.solver == "lbfgs" and (self.dropout or validated):
            raise ValueError("dropout and X_val need a stochastic solver, and lbfgs is not one.")
        if incremental and self.learning_rate == "cosine":
            raise ValueError(
                "A cosine schedule must know when training ends, and partial_fit does not. "
                'Use fit, or set_params(learning_rate="constant").'
            )

    def _rows(self, given: list[Given], classes: Any, dtype: Any, incremental: bool) -> list[Rows]:
        """Check each set of rows. Without a ``dtype``, the first defines the model."""
        parts: list[Rows] = []
        for X, y, weight in given:
            fresh, sparse_labels = dtype is None, sparse.issparse(y)
            if getattr(y, "ndim", None) == 1 and not sparse_labels:
                y = np.asarray(y)  # or pandas' nullable integers and booleans would become floats
            X, y = validate_data(
                self,
                checked_sparse(X),
                checked_sparse(y),
                reset=fresh,
                accept_sparse="csr",
                dtype=(np.float64, np.float32) if fresh else dtype,
                order="C",
                multi_output=True,
            )
            dtype, y = X.dtype, y.toarray() if sparse_labels else y
            if y.ndim == 2 and y.shape[1] == 1:
                y = column_or_1d(y, warn=True)
            if not parts:
                self._study_targets(y, classes, fresh, incremental)
            if fresh:
                self._sparse_labels = sparse_labels
            if weight is not None:
                weight = row_weights(weight, len(y), dtype=dtype, signed=True)
            parts.append(Rows(X, y, weight))
        return self._encode(parts)

    def _initialise(self, dtype: np.dtype, random: np.random.RandomState) -> Network:
        widths = hidden_widths(self.hidden_layer_sizes)
        hidden = hidden_functions(self.activation, len(widths))
        # As in scikit-learn, the output layer is scaled like the one before it.
        last = self.activation if isinstance(self.activation, str) else ("identity", *hidden)[-1]
        widths = [self.n_features_in_, *widths, self.n_outputs_]
        weights, biases = initial_arrays(widths, (*hidden, last), self.init, dtype, random)
        self.out_activation_, self.t_ = LOSSES[self._loss()[0]].link, 0
        return Network.of(weights, biases, (*hidden, self.out_activation_))

    def _check_resumable(self, network: Network) -> None:
        widths = [len(bias) for bias in network.biases[:-1]]
        if widths != hidden_widths(self.hidden_layer_sizes):
            raise ValueError(
                f"hidden_layer_sizes is {self.hidden_layer_sizes}, but training would continue "
                f"from coefs_ with hidden layers of {widths}."
            )
        if LOSSES[self._loss()[0]].link != self.out_activation_:
            raise ValueError(
                f"The loss {self._loss()[0]!r} cannot continue the training of a model whose "
                f"out_activation_ is {self.out_activation_!r}."
            )
        if not network.is_finite():
            raise ValueError("coefs_ or intercepts_ holds NaN or infinity.")

    def _prepare_optimiser(
        self, network: Network, random: np.random.RandomState, incremental: bool
    ) -> None:
        self._optimizer = state = resumed(
            self, vars(self).get("_optimizer") if incremental else None
        )
        suitable = [moment for moment in state.moments if moment.shapes() == network.shapes()]
        if len(suitable) != OPTIMISERS[state.name].moments:
            state.moments, state.step = [], 0
        state.moments = [
            m.map(lambda a: a.astype(network.dtype, copy=False)) for m in state.moments
        ]
        if self.dropout and not state.seed:
            state.seed = int(random.randint(1, 2**31 - 1))

    def _starting_point(
        self, given: list[Given], classes: Any, random: np.random.RandomState, incremental: bool
    ) -> tuple[Network, list[Rows]]:
        """The present weights or new ones, and the checked rows."""
        if hasattr(self, "coefs_") and (incremental or self.warm_start):
            network = self._current_network()
            self.n_features_in_, self.n_outputs_ = network.n_inputs, network.n_outputs
            parts = self._rows(given, classes, network.dtype, incremental)
            self._check_resumable(network)
            return network, parts
        for name in (*FITTED, "coefs_", "intercepts_", "_optimizer", "_live"):
            self.__dict__.pop(name, None)
        parts = self._rows(given, classes, None, incremental)
        return self._initialise(parts[0].x.dtype, random), parts

    @with_callbacks
    def _train(
        self, X: Any, y: Any, weight: Any, classes: Any, held: dict[str, Any], incremental: bool
    ) -> None:
        self._check_parameters(incremental, bool(held))
        given = [(X, y, weight), *([tuple(held.values())] if held else [])]
        random = check_random_state(self.random_state)
        network, (data, *validation) = self._starting_point(given, classes, random, incremental)
        self.n_iter_, loss, watched = 0, self._loss(), hasattr(self, "_skl_callbacks")
        if self.solver == "lbfgs":
            solver: Any = LbfgsFit(self, self, network, loss, data)
        else:
            self._prepare_optimiser(network, random, incremental)
            quick = incremental and self.device == "cpu" and not watched
            if quick and len(data.y) <= most_rows(self, network):
                live = self._adopt(network)
                live.shortcut = Shortcut(self, OnlineFit(self, self, live.network, loss))
                live.shortcut.online.learn(data, random)
                return
            if not incremental and self.batch_size != "auto" and self.batch_size > len(data.y):
                message = f"batch_size={self.batch_size} is clipped to the {len(data.y)} rows."
                warn(message)
            validated = validation[0] if validation else None
            solver = StochasticFit(self, self, network, loss, data, validated, random, incremental)
        task = ("partial_fit", 1) if incremental else ("fit", self.max_iter)
        reporter = Reporter(self, *task, X, y, sample_weight=weight, **held) if watched else None
        try:
            solver.run(reporter)
        finally:
            self._adopt(solver.finish())
        if reporter:
            reporter.close()

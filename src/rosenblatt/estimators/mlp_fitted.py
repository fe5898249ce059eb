"""What a fitted MLP can do without training: predict, be pickled and be saved."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from rosenblatt.backends.cpu.predictor import Predictor
from rosenblatt.backends.cpu.runtime.memory import place
from rosenblatt.estimators.explaining import ExplainingMixin
from rosenblatt.estimators.guards import checked_sparse
from rosenblatt.estimators.live import Live, checked_network
from rosenblatt.estimators.mlp_parameters import hidden_functions
from rosenblatt.estimators.parameters import BaseEstimator
from rosenblatt.estimators.saving import SavingMixin
from rosenblatt.export.arrays import mlp_graph
from rosenblatt.export.graph import Graph
from rosenblatt.maths.losses import LOSSES
from rosenblatt.model.network import Network
from rosenblatt.training.mlp.settings import OptimiserState, Settings
from rosenblatt.training.mlp.stopping import History

# Every fitted attribute but the weights and the optimiser.
FITTED = (
    *("n_features_in_", "feature_names_in_", "n_layers_", "n_outputs_", "out_activation_"),
    *("classes_", "_sparse_labels"),
    *(name for name in History.__annotations__ if name != "_optimizer"),
)


class FittedMLP(Settings, History, ExplainingMixin, SavingMixin, BaseEstimator):
    activation: Any
    coefs_: list[np.ndarray]
    intercepts_: list[np.ndarray]
    n_features_in_: int
    n_layers_: int
    n_outputs_: int
    out_activation_: str
    _live: Live | None = None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coefs_")

    def _current_network(self) -> Network:
        """The network that ``coefs_`` and ``intercepts_`` describe now. It shares their memory."""
        live = self._live
        network = live.network if live is not None and live.serves(self) else self._assigned()
        ends = (network.n_inputs, network.n_outputs)
        wanted = (getattr(self, "n_features_in_", ends[0]), getattr(self, "n_outputs_", ends[1]))
        if ends != wanted:
            raise ValueError(
                f"coefs_ takes {ends[0]} features to {ends[1]} outputs, but the model takes "
                f"{wanted[0]} to {wanted[1]}."
            )
        return network

    def _assigned(self) -> Network:
        check_is_fitted(self)
        if self.out_activation_ not in {loss.link for loss in LOSSES.values()}:
            raise ValueError(f"out_activation_ cannot be {self.out_activation_!r}.")
        hidden = hidden_functions(self.activation, len(self.coefs_) - 1)
        return checked_network(self.coefs_, self.intercepts_, (*hidden, self.out_activation_))

    def _adopt(self, network: Network) -> Live:
        """Make a placed copy of ``network`` the model's weights."""
        self._live = live = Live(network, self.activation)
        self.coefs_, self.intercepts_ = list(live.network.weights), list(live.network.biases)
        self.n_layers_, self.n_outputs_ = len(network.weights) + 1, network.n_outputs
        return live

    def _outputs(self, X: Any) -> np.ndarray:
        """The output layer's values. A lone probability p comes as (1 − p, p)."""
        live = self._live
        # The usual checks take fifty times as long as one row's prediction.
        if (
            type(X) is np.ndarray
            and live is not None
            and X.dtype == live.dtype
            and X.ndim == 2
            and live.serves(self)
            and "feature_names_in_" not in self.__dict__
        ):
            predictor = live.predictor
            rows, columns = X.shape
            if columns == predictor.n_inputs and rows:
                if rows > predictor.few_rows or not X.flags.c_contiguous:
                    try:
                        return predictor(X, self.n_jobs)
                    except ValueError:
                        pass  # the checks below name the cause
                elif predictor.fill(out := np.empty((rows, predictor.columns), live.dtype), X):
                    return out
        network = self._current_network()
        X, dtype = self._checked_input(X, network)
        live = live or Live(network, self.activation)
        if network is live.network and dtype == live.dtype:
            return live.predictor(X, self.n_jobs)
        return live.predictor_for(network, dtype)(X, self.n_jobs)

    def _checked_input(self, X: Any, network: Network) -> tuple[Any, np.dtype]:
        """The rows, and the type to compute in: the wider of theirs and the network's."""
        X = validate_data(self, checked_sparse(X), accept_sparse="csr", reset=False)
        narrow = np.result_type(X.dtype, network.dtype) == np.float32
        return X, np.dtype(np.float32 if narrow else np.float64)

    def hidden_activations(self, X: Any, layer: int = -1) -> np.ndarray:
        """The values of one hidden layer's units, after their activation and without dropout.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        layer : int, default=-1
            Counted as in ``hidden_layer_sizes``: 0 is the first hidden layer, and -1 the last.

        Returns
        -------
        ndarray of shape (n_samples, n_units)
        """
        network = self._current_network()
        count = len(network.weights) - 1
        if not isinstance(layer, int | np.integer) or not -count <= layer < count:
            raise ValueError(f"There is no hidden layer {layer!r}: the model has {count}.")
        X, dtype = self._checked_input(X, network)
        return Predictor([place(network.up_to(layer % count + 1), dtype)])(X, self.n_jobs)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_live"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        try:
            self._adopt(self._current_network())
        except ValueError, AttributeError:
            return  # unfitted, or with assigned weights that using the model will complain about

    def _graph(self) -> Graph:
        return mlp_graph(self._current_network(), getattr(self, "classes_", None))

    def _snapshot(self) -> dict[str, Any]:
        network, record, optimiser = self._current_network(), vars(self), None
        if state := record.get("_optimizer"):
            moments = [moment for moment in state.moments if moment.shapes() == network.shapes()]
            optimiser = vars(state) | {"moments": moments}
        fitted = {name: record[name] for name in FITTED if name in record}
        return {"network": network, "fitted": fitted, "optimiser": optimiser}

    def _restore(self, saved: dict[str, Any]) -> Self:
        network, state = saved["network"], saved["optimiser"]
        fitted = saved["fitted"] | {"coefs_": network.weights, "intercepts_": network.biases}
        return self._become(fitted, state and OptimiserState(**state))

    def _become(self, fitted: dict[str, Any], state: OptimiserState | None) -> Self:
        """Take on fitted attributes that were made elsewhere."""
        names = (*FITTED, "coefs_", "intercepts_")
        self.__dict__.update({name: fitted[name] for name in names if name in fitted})
        if state:
            self._optimizer = state
        self._adopt(self._current_network())
        return self

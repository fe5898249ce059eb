"""Reports an MLP's training to the callbacks of `sklearn.callback`."""

from collections.abc import Callable
from typing import Any

from sklearn import get_config

from rosenblatt.model.network import Network


def _requested(model: Any, hook: str, metadata: dict[str, Any]) -> dict[str, Any]:
    """With metadata routing, scikit-learn refuses what no callback has asked for."""
    if not get_config()["enable_metadata_routing"]:
        return metadata
    routing = model._skl_callbacks.get_metadata_routing()
    return {name: metadata[name] for name in routing.consumes(hook, metadata)}


class Reporter:
    """One task for the fit, and a subtask for each epoch or L-BFGS iteration."""

    def __init__(self, model: Any, task: str, iterations: int, X: Any, y: Any, **more: Any) -> None:
        metadata = {name: value for name, value in more.items() if value is not None}
        self._begin, self._end = (
            {"estimator": model, "X": X, "y": y, "metadata": _requested(model, hook, metadata)}
            for hook in ("on_fit_task_begin", "on_fit_task_end")
        )
        self._name = "lbfgs-iter" if model.solver == "lbfgs" else "epoch"
        self._root = model._init_callback_context(task_name=task, max_subtasks=iterations)
        self._root.call_on_fit_task_begin(**self._begin)

    def begin(self) -> None:
        self._task = self._root.subcontext(task_name=self._name)
        self._task.call_on_fit_task_begin(**self._begin)

    def end(self, current: Callable[[], Network]) -> bool:
        """Report an iteration that has ended, and return whether a callback asks to stop."""

        def weights() -> dict[str, Any]:
            network = current().copy()
            return {"coefs_": network.weights, "intercepts_": network.biases}

        return self._task.call_on_fit_task_end(**self._end, reconstruction_attributes=weights)

    def close(self) -> None:
        self._root.call_on_fit_task_end(**self._end, reconstruction_attributes={})

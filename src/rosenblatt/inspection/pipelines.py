"""Looking inside a scikit-learn pipeline, for the tools that follow its last estimator."""

from typing import Any

from sklearn.pipeline import Pipeline, make_pipeline


def split_pipeline(model: Any) -> tuple[Pipeline | None, Any]:
    """Return a pipeline's transformers, or None if it has none, and its last estimator.

    Nothing is copied. Any other model is its own last estimator.
    """
    transformers = []
    while isinstance(model, Pipeline):
        *front, model = (step for _, step in model.steps)
        transformers += [step for step in front if step not in (None, "passthrough")]
    return make_pipeline(*transformers) if transformers else None, model

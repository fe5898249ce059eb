"""Train on a Dask cluster, and predict lazily. Needs the extra ``dask``."""

try:
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError("A cluster needs Dask: pip install 'rosenblatt[dask]'") from error

from rosenblatt.dask.fitting import fit
from rosenblatt.dask.predicting import predict, predict_proba

__all__ = ["fit", "predict", "predict_proba"]

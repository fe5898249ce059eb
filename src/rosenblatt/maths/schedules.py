"""Learning-rate schedules: the share of the initial rate to use at a point in training."""

import numpy as np

from rosenblatt.maths.ops import Tensor


def inverse_scaling(rows_seen: int, power: float) -> float:
    return 1.0 / (rows_seen + 1) ** power


def cosine(progress: Tensor, warm_up: float = 0.0) -> Tensor:
    """From 1 down to 0 as ``progress`` goes from 0 to 1, after a linear rise over ``warm_up``."""
    decay = 0.5 + 0.5 * np.cos(np.pi * np.minimum(progress, 1.0))
    return decay * np.minimum(progress / warm_up, 1.0) if warm_up else decay

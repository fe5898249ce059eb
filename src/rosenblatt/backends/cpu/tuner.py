"""Finds out whether threads pay, which depends on the machine and on what else it is doing."""

import math

_TRIAL_SHARE = 0.015  # of the running time may go on trying what was slower


class ThreadTuner:
    """Chooses between one thread and ``most``, by timing runs. Both give the same bits."""

    def __init__(self, most: int) -> None:
        self._pace = {most: 0.0, 1: math.inf}  # seconds a row
        self._most, self._credit = most, 0.002

    def choose(self, rows: int) -> int:
        best, other = sorted(self._pace, key=self._pace.__getitem__)
        # Untried, one thread can at worst take as long as all of them together.
        loss = (min(self._pace[other], self._most * self._pace[best]) - self._pace[best]) * rows
        if 0 < loss < self._credit:
            self._credit -= max(loss, 0.1 * self._pace[best] * rows)
            return other
        return best

    def record(self, threads: int, rows: int, seconds: float) -> None:
        # A run can be slow by chance but never fast by chance, so good news counts for more.
        self._pace[threads] = min(seconds / rows, 1.3 * self._pace[threads] or math.inf)
        self._credit += _TRIAL_SHARE * seconds

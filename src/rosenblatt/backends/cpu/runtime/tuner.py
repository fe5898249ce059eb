"""Finds out whether threads pay, which depends on the machine and on what else it is doing."""

import math

_TRIAL_SHARE = 0.005  # of the running time may go on trying what was slower
_FIRST_TRIAL = 0.03  # seconds that may at worst be lost on the first, which needs no credit
_STRETCH = 40  # trials' worth of rows, after which a choice is made again
_WARM_RUNS = 2  # before the first trial: the first run also starts threads and touches memory


class ThreadTuner:
    """Chooses between one thread and ``most``, by timing runs. Both give the same bits."""

    def __init__(self, most: int, trial_rows: int) -> None:
        self._pace = {most: 0.0, 1: math.inf}  # seconds a row
        self._most, self._trial_rows, self._credit, self._runs = most, trial_rows, 0.0, 0

    def choose(self, rows: int) -> tuple[int, int]:
        """The threads to use next, and for how many of ``rows``: all, or some trials' worth."""
        best, other = sorted(self._pace, key=self._pace.__getitem__)
        few, self._runs = min(rows, self._trial_rows), self._runs + 1
        if self._runs <= _WARM_RUNS:
            return best, few
        # Untried, one thread can at worst take as long as all of them together.
        loss = (min(self._pace[other], self._most * self._pace[best]) - self._pace[best]) * few
        if self._pace[other] == math.inf and loss < _FIRST_TRIAL:
            return other, few
        if loss < self._credit:
            self._credit -= max(loss, 0.1 * self._pace[best] * few)
            return other, few
        return best, min(rows, _STRETCH * self._trial_rows)

    def record(self, threads: int, rows: int, seconds: float) -> None:
        # A run can be slow by chance but never fast by chance, so good news counts for more.
        self._pace[threads] = min(seconds / rows, 1.3 * self._pace[threads] or math.inf)
        self._credit += _TRIAL_SHARE * seconds

"""How far a fit has come, from 0 to 1, by its steps and by the clock."""

import numpy as np

from rosenblatt.backends.cpu.runtime.jit import clock
from rosenblatt.maths.schedules import cosine


class Pace:
    """A cosine schedule that is shortened, never cut off, to end by ``deadline``."""

    def __init__(self, steps: int, rate: float, warm_up: float, deadline: float | None) -> None:
        self.rate, self.warm_up, self.deadline = rate, warm_up, deadline
        self._planned = self._last = steps
        self._step, self.progress, self._began = 0, 0.0, clock()

    def _progress_at(self, step: np.ndarray | int) -> np.ndarray | float:
        if self.deadline is None:
            return step / self._planned
        left = max(self._last - self._step, 1)
        return self.progress + (1.0 - self.progress) * (step - self._step) / left

    def rates(self, steps: np.ndarray) -> np.ndarray:
        return self.rate * cosine(self._progress_at(steps - 0.5), self.warm_up)

    def steps_until(self, progress: float) -> int:
        share = (progress - self.progress) / (1.0 - self.progress)
        return max(1, round(share * (self._last - self._step)))

    def reach(self, step: int) -> None:
        """Note that ``step`` steps are done, and see how many more there is time for."""
        self.progress = 1.0 if step >= self._last else float(self._progress_at(step))
        self._step = step
        if self.deadline is not None:
            now = clock()
            affordable = int(step * (self.deadline - now) / max(now - self._began, 1e-6))
            self._last = min(self._planned, step + max(affordable, 1))
            self.progress = 1.0 if now >= self.deadline else self.progress

"""A progress bar on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_WIDTH = 25


@contextmanager
def progress_bar(label: str, shown: bool) -> Iterator[Callable[[float], None]]:
    """Give a function that takes the share of the work done."""
    if not shown:
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    if (console := Console(stderr=True)).is_jupyter:  # where Rich would need ipywidgets
        with _plain_bar(label) as update:
            yield update
        return
    columns = (*Progress.get_default_columns()[:-1], TimeElapsedColumn())
    with Progress(*columns, console=console, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=1.0)
        yield lambda share: bar.update(task, completed=share)


@contextmanager
def _plain_bar(label: str) -> Iterator[Callable[[float], None]]:
    """One line, written again after a carriage return whenever the bar grows."""
    started, drawn = time.monotonic(), -1

    def update(share: float) -> None:
        nonlocal drawn
        if (filled := round(min(share, 1) * _WIDTH)) > drawn:
            drawn, bar = filled, ("█" * filled).ljust(_WIDTH, "·")
            line = f"{label} {bar} {filled / _WIDTH:4.0%} {time.monotonic() - started:.1f} s"
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    update(0)
    try:
        yield update
    finally:
        print(file=sys.stderr, flush=True)

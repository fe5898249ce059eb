"""The folder in which an experiment leaves its pictures."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

Folder = str | PathLike[str]


class Album:
    """Saves figures, says where, and remembers their paths."""

    def __init__(self, folder: Folder) -> None:
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.paths: list[Path] = []

    @contextmanager
    def file(self, name: str) -> Iterator[Path]:
        """Yield the path for a picture that the block writes."""
        yield self.folder / name
        self.paths.append(self.folder / name)
        print(f"Saved {self.paths[-1]}")

    @contextmanager
    def figure(self, name: str, size: tuple[float, float], panels: int = 1) -> Iterator[Any]:
        """Yield the axes of a figure with panels side by side, and save it afterwards."""
        figure = Figure(figsize=size, layout="constrained")
        with self.file(name) as path:
            yield figure.subplots(1, panels)
            figure.savefig(path, dpi=90)

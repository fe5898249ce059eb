"""How much memory a fit may take, and where to keep what does not fit."""

import os
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_MOST_SAMPLED = 100_000  # rows; more would settle the schema and the encoding no better
_LARGEST_BLOCK = 64 * 2**20  # bytes; large enough to be read at a disk's full speed


def memory_budget() -> int:
    """Bytes that a fit may take: a third of what the machine, a container and ulimit leave.

    The libraries' own buffers, and what their allocators hold on to, need the rest.
    """
    import psutil

    used = psutil.Process().memory_info()
    room = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        room += [limit - used.rss for limit in cgroup_limits(Path("/"))]
        room += [limit - getattr(used, what) for what, limit in _ulimits().items()]
    return max(min(room) // 3, 16 * 2**20)


def _ulimits() -> dict[str, int]:
    """Limits on mapped memory, by psutil's names for what they count."""
    import resource

    kinds = {"vms": resource.RLIMIT_AS, "data": resource.RLIMIT_DATA}
    limits = {what: resource.getrlimit(kind)[0] for what, kind in kinds.items()}
    return {what: limit for what, limit in limits.items() if limit != resource.RLIM_INFINITY}


def unmap_freed_memory() -> None:
    """Polars keeps freed memory mapped, which ulimit counts. Call this before importing it."""
    if sys.platform == "linux" and _ulimits():
        # A parent process that imported Polars has set the variable already.
        settings = ("retain:false", os.environ.get("_RJEM_MALLOC_CONF"))
        os.environ["_RJEM_MALLOC_CONF"] = ",".join(filter(None, settings))


def cgroup_limits(root: Path) -> list[int]:
    """The memory limits of this process's control groups, and of the groups above them."""
    membership, mount, files = root / "proc/self/cgroup", root / "sys/fs/cgroup", []
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents):
            if not controllers:
                files.append(mount / level / "memory.max")
            elif "memory" in controllers.split(","):
                files.append(mount / "memory" / level / "memory.limit_in_bytes")
    texts = [file.read_text().strip() for file in files if os.access(file, os.R_OK)]
    return [int(text) for text in texts if text.isdigit()]


def fitting_cost(size: int, rows: int, columns: int) -> int:
    """Bytes that a fit in memory takes for a table of ``size`` bytes.

    Each cell is also typed, extracted and encoded, and each row is in every member's order.
    """
    return size + rows * (48 * columns + 160)


def sample_rows(budget: int, cost_per_row: float) -> int:
    # Drawing a sample holds it several times over.
    return int(min(_MOST_SAMPLED, max(budget / (4 * cost_per_row), 100)))


def block_bytes(budget: int) -> int:
    return min(_LARGEST_BLOCK, budget // 12)


class Scratch:
    """A temporary file without a name, so that not even a killed process leaves it behind."""

    def __init__(self) -> None:
        # /tmp is often held in memory, while /var/tmp is meant for large files.
        usual = "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK)
        self._folder = "/var/tmp" if usual else tempfile.gettempdir()
        self.file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        # Closing the buffer too would try again a write that failed, and hide the message below.
        self.close = weakref.finalize(self, self.file.raw.close)

    @contextmanager
    def writing(self) -> Iterator[Any]:
        try:
            yield self.file
            self.file.flush()
        except OSError as error:
            raise OSError(
                f"The table is too large for memory, and its temporary copy cannot be written in "
                f"{self._folder} ({error.strerror}). Set TMPDIR to a folder with more room."
            ) from None

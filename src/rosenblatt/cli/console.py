"""Results go to standard output, and messages to standard error. Users' text stays text."""

import json
import math
import re
import sys
from collections.abc import Sequence
from typing import Any, TextIO

# What a terminal would obey, and the marks that reorder a line.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_WIDEST = 44


def _inert(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def say(message: str = "") -> None:
    """Print one line to standard error."""
    print(_inert(message), file=sys.stderr, flush=True)


def show(result: str = "") -> None:
    """Print one line to standard output."""
    print(_inert(result), flush=True)


def show_table(rows: Sequence[Sequence[str]], file: TextIO | None = None) -> None:
    """Print aligned columns. A very long cell shifts its own row, and is not cut."""
    from rich.cells import cell_len

    cells = [list(map(_inert, row)) for row in rows]
    widths = [min(_WIDEST, max(map(cell_len, column))) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (c + " " * (width - cell_len(c)) for c, width in zip(row, widths, strict=True))
        print("  " + "  ".join(padded).rstrip(), file=file, flush=True)


def show_json(result: Any) -> None:
    print(json.dumps(_finite(result), indent=2, allow_nan=False, default=str))


def _finite(value: Any) -> Any:
    """JSON has no NaN, so null stands for it."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value

"""Match cells to the levels of a category."""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any

from rosenblatt.tables.words import as_text

_TRUTH = {"true": Decimal(1), "yes": Decimal(1), "false": Decimal(0), "no": Decimal(0)}


class Levels:
    """Exact text matches first, then the value or the letters in any case, if one level fits."""

    def __init__(self, levels: Sequence[str]) -> None:
        self.codes = {level: code for code, level in enumerate(levels, 1)}

    def code(self, cell: Any) -> int:
        """The code of any scalar; 0 if it is no level."""
        text = as_text(cell)
        return self.codes.get(text) or (
            self._by_value.get(_value(text), 0) if self._by_value else 0
        )

    @cached_property
    def _by_value(self) -> dict[Decimal | str, int]:
        values = {code: _value(level) for level, code in self.codes.items()}
        counts = Counter(values.values())
        return {v: code for code, v in values.items() if counts[v] == 1}


def _value(text: str) -> Decimal | str:
    """Decimals compare exactly, so long codes stay apart."""
    try:
        value = Decimal(text)
    except InvalidOperation:
        return _TRUTH.get(text.lower(), text.casefold())
    return value if value.is_finite() and "_" not in text else text.casefold()

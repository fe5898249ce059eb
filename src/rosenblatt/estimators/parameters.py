"""The ranges that estimators declare for their parameters, and the check of them.

scikit-learn keeps its own private, so any release may change them.
"""

from collections.abc import Callable, Collection
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn import base


class InvalidParameterError(ValueError, TypeError):
    """A parameter has the wrong type, or lies outside its range."""


class Constraint(NamedTuple):
    described: str
    allows: Callable[[Any], bool]


def Interval(kind: Any, low: float | None, high: float | None, *, closed: str) -> Constraint:
    """``kind`` is ``Integral`` or ``Real``; ``closed`` is "left", "right", "both" or "neither"."""
    left, right = closed in ("left", "both"), closed in ("right", "both")
    start, end = -np.inf if low is None else low, np.inf if high is None else high

    def allows(value: Any) -> bool:
        if not isinstance(value, kind):
            return False
        return start < value < end or (left and value == start) or (right and value == end)

    span = f"{'[' if left else '('}{start}, {end}{']' if right else ')'}"
    return Constraint(f"{'an int' if kind is Integral else 'a float'} in the range {span}", allows)


def StrOptions(options: Collection[str]) -> Constraint:
    listed = ", ".join(map(repr, sorted(options)))
    return Constraint(f"a str among {{{listed}}}", lambda v: isinstance(v, str) and v in options)


def _is_array_like(value: Any) -> bool:
    return (hasattr(value, "__len__") or hasattr(value, "__array__")) and not np.isscalar(value)


COUNT = Interval(Integral, 1, None, closed="left")
POSITIVE = Interval(Real, 0, None, closed="neither")
NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
_SEED = Interval(Integral, 0, 2**32 - 1, closed="both")
_BOOLEAN = Constraint("a boolean", lambda value: isinstance(value, bool | np.bool_))
_NAMED: dict[Any, list[Any]] = {
    None: [Constraint("None", lambda value: value is None)],
    callable: [Constraint("a callable", callable)],
    Integral: [Constraint("an int", lambda value: isinstance(value, Integral))],
    "array-like": [Constraint("an array-like", _is_array_like)],
    "boolean": [_BOOLEAN],
    "verbose": [Interval(Integral, 0, None, closed="left"), _BOOLEAN],
    "random_state": [_SEED, np.random.RandomState, None],
}


def _spelt_out(declared: Any) -> list[Constraint]:
    if isinstance(declared, Constraint):
        return [declared]
    if declared in _NAMED:
        return [constraint for part in _NAMED[declared] for constraint in _spelt_out(part)]
    return [Constraint(f"a {declared.__name__}", lambda value: isinstance(value, declared))]


class BaseEstimator(base.BaseEstimator):
    #: For each parameter, its alternatives: constraints, types, None, or keys of ``_NAMED``.
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {}

    def _validate_params(self) -> None:
        for name, declared in self._parameter_constraints.items():
            value = getattr(self, name)
            constraints = [constraint for one in declared for constraint in _spelt_out(one)]
            if not any(constraint.allows(value) for constraint in constraints):
                *others, last = (constraint.described for constraint in constraints)
                wanted = f"{', '.join(others)} or {last}" if others else last
                raise InvalidParameterError(
                    f"The {name!r} parameter of {type(self).__name__} must be {wanted}. "
                    f"Got {value!r} instead."
                )

"""A function call that can be both made and printed, so that the shown code is what ran."""

from collections.abc import Callable
from itertools import accumulate
from sys import modules
from typing import Any

_WIDTH = 80


class Call:
    """``function(*args, **options)``, for arguments whose ``repr`` is Python."""

    def __init__(self, function: Callable[..., Any], *args: Any, **options: Any) -> None:
        self._function, self._args, self._options = function, args, options

    def __call__(self) -> Any:
        return self._function(*self._args, **self._options)

    def assigned(self, names: str) -> str:
        """The statement that gives the call's result these names."""
        options = (f"{name}={value!r}" for name, value in self._options.items())
        arguments = [*map(repr, self._args), *options]
        start = f"{names} = {self._function.__name__}("
        if len(line := f"{start}{', '.join(arguments)})") <= _WIDTH:
            return line
        return "\n".join([start, *(f"    {argument}," for argument in arguments), ")"])

    def imported(self) -> str:
        """The statement that imports the function from the outermost package that offers it."""
        name = self._function.__name__
        packages = accumulate(self._function.__module__.split("."), "{}.{}".format)
        home = next(package for package in packages if hasattr(modules[package], name))
        return f"from {home} import {name}"

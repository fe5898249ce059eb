"""``--increasing`` and ``--decreasing`` of ``rosenblatt fit``."""

from argparse import Namespace
from typing import Any

from rosenblatt.cli.console import say
from rosenblatt.inspection.wording import class_name
from rosenblatt.tables.names import find_columns, listed


def wanted_constraints(args: Namespace, names: list[str], target: str) -> dict[str, int] | None:
    rising, falling = (
        [names[at] for at in sorted(find_columns(wanted, names))]
        for wanted in (args.increasing, args.decreasing)
    )
    if both := [name for name in rising if name in falling]:
        raise ValueError(f"{listed(both)} cannot be both --increasing and --decreasing.")
    if target in rising + falling:
        raise ValueError(f"--increasing and --decreasing are for inputs; {target!r} is the target.")
    return dict.fromkeys(rising, 1) | dict.fromkeys(falling, -1) or None


def aim_constraints(estimator: Any, setup: Any) -> None:
    """The options are about the positive class, and ``monotonic_cst`` is about the second."""
    if not (wanted := estimator.monotonic_cst):
        return
    head, subject = setup.head, "The prediction"
    if head.classes is not None:
        label = class_name(head.classes[head.positive])
        subject = f"The probability of the positive class, {label},"
        if head.positive == 0:
            estimator.monotonic_cst = {name: -sign for name, sign in wanted.items()}
            setup.directions = {feature: -sign for feature, sign in setup.directions.items()}
    for direction, verb in {1: "falls", -1: "rises"}.items():
        if names := [name for name, sign in wanted.items() if sign == direction]:
            say(f"{subject} never {verb} with a rise in {listed(names)}.")

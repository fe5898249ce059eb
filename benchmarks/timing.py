"""Interleaved timing, and what the benchmarks print."""

import os
from time import perf_counter
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


class Result(NamedTuple):
    work: str
    target: float
    measured: float
    unit: str
    detail: str = ""
    at_most: bool = False

    def __str__(self):
        met = self.measured <= self.target if self.at_most else self.measured >= self.target
        target = f"{'≤ ' * self.at_most}{self.target:g} {self.unit}"
        figure = f"{self.measured:.3g}" if met else f"**{self.measured:.3g}, missed**"
        return f"| {self.work} | {target} | {figure} | {self.detail} |"


def seconds(function, calls=1):
    started = perf_counter()
    for _ in range(calls):
        function()
    return (perf_counter() - started) / calls


def race(contenders, rounds=3, calls=1):
    """Each contender's best time for a call. They take turns, after a call each to warm up."""
    for function in contenders.values():
        function()
    times = [[seconds(function, calls) for function in contenders.values()] for _ in range(rounds)]
    return dict(zip(contenders, np.min(times, axis=0), strict=True))


def best(times, name):
    """The least time among the contenders whose names start with ``name``."""
    return min(time for key, time in times.items() if key.startswith(name))


def limited(function, threads):
    def call():
        with threadpool_limits(threads):
            function()

    return call

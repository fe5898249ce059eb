"""How many threads to use, and one way to use them. Kernels release the interpreter lock."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any


@cache
def _cores() -> int:
    import joblib  # honours affinity and container quotas

    return joblib.cpu_count()


def thread_count(n_jobs: int | None) -> int:
    """``None`` is this process's share of the cores. Negative counts follow joblib: -1 is all."""
    if n_jobs == 0:
        raise ValueError("n_jobs must be None, or a positive or negative number, not 0.")
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else sys.maxsize
    cores = min(cores, _cores())
    if n_jobs is not None:
        return max(1, cores + 1 + n_jobs)
    # joblib and Dask tell each worker process its share through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(share)) if share.isdigit() and int(share) else cores


@cache
def _pool() -> ThreadPoolExecutor:
    # Threads start only when none is idle, so the limit is only a bound.
    return ThreadPoolExecutor(max_workers=256, thread_name_prefix="rosenblatt")


if hasattr(os, "register_at_fork"):  # a child has none of its parent's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


def parallel_map[Item](
    function: Callable[[Item], Any], items: Sequence[Item], threads: int
) -> list[Any]:
    """``[function(item) for item in items]`` on up to ``threads`` threads, this one included.

    After an error or Ctrl-C, items in hand are finished and no others begin.
    """
    if threads == 1 or len(items) < 2:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting, lock = list(reversed(range(len(items)))), threading.Lock()
    errors: list[BaseException] = []
    # A helper holds one while it works. One that starts late finds nothing waiting.
    helpers = [threading.Lock() for _ in range(min(threads, len(items)) - 1)]

    def work() -> None:
        while True:
            with lock:
                if not waiting or errors:
                    return
                index = waiting.pop()
            results[index] = function(items[index])

    def help_out(busy: Any) -> None:
        with busy:
            try:
                work()
            except BaseException as error:
                errors.append(error)

    def join() -> None:
        for busy in helpers:
            with busy:
                pass

    try:
        # No helper can be had once the main thread has returned. This one then does it all.
        with suppress(RuntimeError):
            for busy in helpers:
                _pool().submit(help_out, busy)
        work()
        join()
    except BaseException as error:
        errors.append(error)
        join()  # a kernel must not outlive the buffers that its caller is about to drop
        raise
    if errors:
        raise errors[0]
    return results

import multiprocessing
import os
import subprocess
import sys
import threading
import time

import joblib
import pytest

from rosenblatt.backends.cpu.runtime.threads import parallel_map, thread_count
from rosenblatt.backends.cpu.runtime.tuner import ThreadTuner


def meet():
    """Finishes only if two threads really run at once."""
    barrier = threading.Barrier(2, timeout=20)
    assert sorted(parallel_map(lambda _: barrier.wait(), range(2), 2)) == [0, 1]


def test_results_keep_their_order_and_errors_reach_the_caller():
    assert parallel_map(abs, range(0, -50, -1), 3) == list(range(50))
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda x: 1 / x, [3, 2, 1, 0], 2)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_threads_of_its_own():
    meet()
    child = multiprocessing.get_context("fork").Process(target=meet)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_an_interrupt_waits_for_the_items_in_hand_and_begins_no_others():
    begun, finished = threading.Event(), []

    def work(item):
        if threading.current_thread() is caller:
            begun.wait(20)
            raise KeyboardInterrupt
        begun.set()
        time.sleep(0.2)
        finished.append(item)

    caller = threading.current_thread()
    with pytest.raises(KeyboardInterrupt):
        parallel_map(work, range(50), 2)
    assert len(finished) == 1


def test_work_goes_on_after_the_main_thread_has_returned(tmp_path):
    script = """
import atexit, threading
from rosenblatt.backends.cpu.runtime.threads import parallel_map
from rosenblatt.model.schema import Column, Schema
from rosenblatt.tables.batches import read_batches
from rosenblatt.tables.sources import base

def late():
    batches = read_batches("t.csv", Schema((Column("x", "number"),)))
    print(parallel_map(abs, [-1, -2, -3], 2), sum(batch.frame["x"].sum() for batch in batches))

base.BLOCK_SIZE = 500
atexit.register(late)
threading.Thread(target=lambda: threading.main_thread().join() or late()).start()
"""
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{n},a\n" for n in range(1000)))
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.stdout.decode().splitlines() == ["[1, 2, 3] 499500.0"] * 2, done.stderr


def test_joblibs_workers_share_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = thread_count(None)
    shares = joblib.Parallel(2)(joblib.delayed(thread_count)(None) for _ in range(2))
    assert shares == [max(1, cores // 2)] * 2
    assert (thread_count(-1), thread_count(5)) == (cores, 5)


@pytest.mark.parametrize("fastest", [1, 4])
def test_the_tuner_settles_on_what_is_faster_and_follows_a_change(fastest):
    tuner = ThreadTuner(4, 100)
    for winner in (fastest, 5 - fastest):
        choices = []
        for _ in range(3000):
            choices.append(tuner.choose(100)[0])
            tuner.record(choices[-1], 100, 0.001 if choices[-1] == winner else 0.002)
        assert choices[1000:].count(winner) > 1900


def test_one_long_run_is_enough_for_the_tuner_to_find_that_threads_are_slower():
    tuner, left, rows = ThreadTuner(2, 100), 20_000, {1: 0, 2: 0}
    while left:
        threads, count = tuner.choose(left)
        tuner.record(threads, count, count * threads * 1e-5)
        rows[threads], left = rows[threads] + count, left - count
    assert rows[2] < 0.05 * rows[1]

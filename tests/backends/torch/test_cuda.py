"""The recording of a step, with mocks in place of CUDA."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache
from unittest import mock

import pytest
import torch

from rosenblatt.backends.torch import cuda


@pytest.fixture
def captures(monkeypatch):
    """The stream of each capture under way."""
    under_way = []

    @contextmanager
    def graph(graph, stream, capture_error_mode):
        under_way.append(stream)
        try:
            yield
        finally:
            under_way.pop()

    fakes = {"graph": graph, "Stream": lambda device: object(), "synchronize": lambda: None}
    fakes |= {"device": nullcontext, "stream": nullcontext, "CUDAGraph": mock.Mock}
    for name, fake in fakes.items():
        monkeypatch.setattr(torch.cuda, name, fake)
    monkeypatch.setattr(cuda, "_side_stream", cache(cuda._side_stream.__wrapped__))
    yield under_way
    gc.enable()


def record(step, device="cuda:0"):
    return cuda.record(step, [mock.Mock(device=torch.device(device))])


def test_each_gpu_has_one_stream(captures):
    streams = []
    for device in ("cuda:0", "cuda:1", "cuda:0"):
        record(lambda: streams.extend(captures), device)
    assert streams[0] is streams[2] is not streams[1]


@pytest.mark.parametrize("enabled", [True, False])
def test_garbage_collection_pauses_for_the_capture_alone(captures, enabled):
    seen = []
    (gc.enable if enabled else gc.disable)()
    record(lambda: seen.append((len(captures), gc.isenabled())))
    assert seen == [(0, enabled)] * 3 + [(1, False)]
    assert gc.isenabled() == enabled


def test_a_failed_capture_holds_nothing_up(captures):
    def step():
        if captures:
            raise RuntimeError("out of memory")

    with pytest.raises(RuntimeError, match="out of memory"):
        record(step)
    assert gc.isenabled()
    assert not cuda._recording.locked()


def test_threads_take_turns(captures):
    begun, seen, waiting = threading.Event(), [], []

    def other():
        begun.set()
        seen.append(len(captures))

    def step():
        if captures:  # the other thread gets its chance in the middle of this capture
            waiting.append(pool.submit(record, other, "cuda:1"))
            begun.wait(0.1)

    with ThreadPoolExecutor(1) as pool:
        record(step)
    waiting[0].result()
    assert seen == [0, 0, 0, 1]

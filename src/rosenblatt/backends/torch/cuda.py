"""All the code that differs between a GPU and the CPU: finding the device, and replaying a step."""

import gc
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import torch

_REHEARSALS = 3
_recording = threading.Lock()  # PyTorch allows one capture at a time in a process


def find_device(name: str) -> torch.device:
    """``name`` is "cuda", "cuda:N" or "torch:cpu"."""
    if name == "torch:cpu":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        built = torch.backends.cuda.is_built()
        cause = "finds no GPU, or no driver for it" if built else "was built without CUDA"
        raise ValueError(
            f"device={name!r} cannot be used: PyTorch {torch.__version__} {cause}. "
            'Train with device="cpu" instead.'
        )
    number, count = name.partition(":")[2], torch.cuda.device_count()
    index = int(number) if number else torch.cuda.current_device()
    if index >= count:
        raise ValueError(f"There is no device {name!r}: the last GPU is 'cuda:{count - 1}'.")
    return torch.device("cuda", index)


def _rehearse(step: Callable[[], None], state: Sequence[torch.Tensor]) -> None:
    """Let the libraries make their handles and workspaces, which they cannot in a recording."""
    saved = [tensor.clone() for tensor in state]
    for _ in range(_REHEARSALS):
        try:
            step()
        finally:
            for tensor, before in zip(state, saved, strict=True):
                tensor.copy_(before)


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """One for every recording, since cuBLAS keeps a workspace for each stream that it meets."""
    return torch.cuda.Stream(device)


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Freeing an earlier fit's graph in the middle of a capture would invalidate the capture."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def record(step: Callable[[], None], state: Sequence[torch.Tensor]) -> Callable[[], None]:
    """A function that does what ``step`` does, in one launch. ``state`` is left as it was.

    ``step`` may change only tensors that stay in place, and must never wait for the device.
    """
    device = state[0].device
    if device.type == "cpu":
        _rehearse(step, state)
        return step
    with _recording, torch.cuda.device(device):
        graph, stream = torch.cuda.CUDAGraph(), _side_stream(device)
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            _rehearse(step, state)
        torch.cuda.synchronize()
        # "thread_local" lets other threads go on training meanwhile.
        capture = torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local")
        with _no_garbage_collection(), capture:
            step()
    return graph.replay

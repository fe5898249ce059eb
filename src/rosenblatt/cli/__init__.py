"""The ``rosenblatt`` command. Each subcommand is a module with ``run``, imported on demand."""

import io
import os
import signal
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from rosenblatt.cli.arguments import make_parser
from rosenblatt.cli.console import say
from rosenblatt.tables.memory import unmap_freed_memory


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    parser = make_parser()
    args = parser.parse_args(argv)
    if args.command is None:
        parser.print_help()
        return 0
    try:
        with _exiting_on_signals(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            run_command(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        say("Interrupted.")
        return 130
    except BrokenPipeError:
        _abandon_output()
        return 141
    except (ValueError, OSError, ImportError, MemoryError) as error:
        say(f"Error: {_explain(error)}")
        _abandon_output()
        return 1
    return 0


def run_command(args: Namespace) -> None:
    unmap_freed_memory()
    import_module(f"rosenblatt.cli.{args.command}").run(args)


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """As an exception, a polite kill or a closed terminal lets temporary files be removed."""
    names = ("SIGTERM", "SIGHUP", "SIGBREAK")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    # What the caller ignores, as nohup does, stays ignored.
    earlier = {n: signal.getsignal(n) for n in numbers if signal.getsignal(n) != signal.SIG_IGN}

    def terminate(received: int, frame: Any) -> None:
        for (
            number
        ) in earlier:  # a closing terminal signals twice, which would cut the cleanup short
            signal.signal(number, signal.SIG_IGN)
        raise SystemExit(128 + received)

    try:
        for number in earlier:
            signal.signal(number, terminate)
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return f"There is not enough memory. {error}".strip()
    return " ".join(str(error).splitlines())


def _abandon_output() -> None:
    """Python flushes standard output at exit, and would complain if that fails again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

"""The ``rosenblatt`` command. Each subcommand is a module with ``run``, imported on demand."""

import io
import os
import signal
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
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
    # As an exception, a polite kill lets temporary files be removed.
    handler = signal.signal(signal.SIGTERM, _terminate)
    try:
        with warnings.catch_warnings():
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
    finally:
        signal.signal(signal.SIGTERM, handler)
    return 0


def run_command(args: Namespace) -> None:
    unmap_freed_memory()
    import_module(f"rosenblatt.cli.{args.command}").run(args)


def _terminate(number: int, frame: Any) -> None:
    raise SystemExit(128 + number)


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

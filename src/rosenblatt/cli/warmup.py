"""``rosenblatt warmup``: compile the kernels ahead of their first use."""

import os
from argparse import Namespace

from rosenblatt.backends.cpu.runtime import jit
from rosenblatt.backends.cpu.warmup import compile_all
from rosenblatt.cli.console import say, show


def run(args: Namespace) -> None:
    folder = jit.cache_folder()
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise ValueError(f"The kernels could not be kept: {folder} is read-only.")
    say("Compiling the kernels for this processor into:")
    show(str(folder))
    compile_all()

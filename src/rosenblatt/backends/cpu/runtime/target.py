"""The processor that kernels are compiled for, and the tile sizes that suit it."""

import os
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm

CACHE_LINE = 64


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str
    vector_bytes: int
    registers: int

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def tile_width(self) -> int:
        """Vectors across the widest tile. With six rows, the sums fill 3/4 of the registers."""
        return self.registers // 8

    def tile_heights(self, width: int) -> list[int]:
        """Rows in a tile ``width`` vectors wide, tallest first. The short ones finish an edge."""
        return [min(8, 6 * self.tile_width // width), 4, 2, 1]


@cache
def host() -> Target:
    """This machine, unless the environment names another processor or vector width.

    ``NUMBA_CPU_NAME`` is the variable that users of llvmlite already set for portable code.
    """
    triple = llvm.get_process_triple()
    named = os.environ.get("NUMBA_CPU_NAME")
    cpu = named or llvm.get_host_cpu_name()
    features = "" if named else llvm.get_host_cpu_features().flatten()
    flags = features.split(",")
    native = 512 if "+avx512f" in flags else 256 if "+avx" in flags else 128
    bits = int(os.environ.get("ROSENBLATT_VECTOR_BITS", native))
    if bits not in (128, 256, 512):
        raise ValueError(f"ROSENBLATT_VECTOR_BITS must be 128, 256 or 512, not {bits}.")
    many_registers = bits == 512 or not triple.startswith("x86_64")
    return Target(triple, cpu, features, bits // 8, 32 if many_registers else 16)

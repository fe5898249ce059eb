"""The processor that kernels are compiled for, and the tile sizes that suit it."""

import os
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm

CACHE_LINE = 64

_PROBE = """
define void @twice(ptr %at) {
  %x = load <8 x double>, ptr %at
  %y = fadd <8 x double> %x, %x
  store <8 x double> %y, ptr %at
  ret void
}
"""
_REGISTERS = {"zmm": 512, "ymm": 256, "xmm": 128, ".2d": 128}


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


def _vector_bits(triple: str, cpu: str) -> int:
    """The widest registers in which LLVM adds on this processor; 0 for one it does not know."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # For an unknown processor, 64-bit x86 code is a fatal error, while 32-bit code has no vectors.
    target = llvm.Target.from_triple(triple.replace("x86_64", "i686"))
    machine = target.create_target_machine(cpu, codemodel="small")
    code = machine.emit_assembly(llvm.parse_assembly(_PROBE))
    return next((bits for register, bits in _REGISTERS.items() if register in code), 0)


@cache
def host() -> Target:
    """This machine, unless the environment names another processor or vector width.

    ``NUMBA_CPU_NAME`` is the variable that users of llvmlite already set for portable code.
    """
    triple = llvm.get_process_triple()
    cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    flags = features.split(",")
    native = 512 if "+avx512f" in flags else 256 if "+avx" in flags else 128
    if named := os.environ.get("NUMBA_CPU_NAME"):
        widest = 128 if named == "generic" else _vector_bits(triple, named)
        if not 0 < widest <= native:
            fault = f"has {widest}-bit vectors, unlike this one" if widest else "LLVM does not know"
            raise ValueError(
                f"NUMBA_CPU_NAME is {named!r}, a processor that {fault}. Unset it, or set it to "
                f"'generic' or to this machine's {cpu!r}."
            )
        # Without the feature, the name of a 32-bit processor would end the interpreter.
        cpu, features, native = named, "+64bit" * triple.startswith("x86_64"), widest
    bits = int(os.environ.get("ROSENBLATT_VECTOR_BITS", native))
    if bits not in (128, 256, 512):
        raise ValueError(f"ROSENBLATT_VECTOR_BITS must be 128, 256 or 512, not {bits}.")
    many_registers = bits == 512 or not triple.startswith("x86_64")
    return Target(triple, cpu, features, bits // 8, 32 if many_registers else 16)

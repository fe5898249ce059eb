import platform

import llvmlite.binding as llvm
import pytest

from rosenblatt.backends.cpu.runtime.target import host

x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86 processors")


@pytest.fixture
def named(monkeypatch):
    """The target for a processor's name, on a machine with these features."""

    def target(name, *features):
        flags = llvm.FeatureMap(dict.fromkeys(features, True))
        monkeypatch.setattr(llvm, "get_host_cpu_features", lambda: flags)
        monkeypatch.setenv("NUMBA_CPU_NAME", name)
        monkeypatch.delenv("ROSENBLATT_VECTOR_BITS", raising=False)
        return host.__wrapped__()

    return target


@x86
@pytest.mark.parametrize(
    ("name", "bits"), [("generic", 128), ("nehalem", 128), ("haswell", 256), ("znver4", 512)]
)
def test_a_named_processor_gets_its_own_vectors(named, name, bits):
    assert named(name, "avx", "avx512f").vector_bytes * 8 == bits


@x86
def test_a_processor_whose_code_cannot_run_here_is_refused(named):
    with pytest.raises(ValueError, match="512-bit vectors, unlike this one"):
        named("skylake-avx512", "avx")


def test_an_unknown_name_is_refused_and_this_machines_is_not(named):
    assert named(llvm.get_host_cpu_name(), "avx", "avx512f").cpu == llvm.get_host_cpu_name()
    with pytest.raises(ValueError, match="NUMBA_CPU_NAME is 'hazwell'"):
        named("hazwell")

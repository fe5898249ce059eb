"""The kernel cache and other processors, each in fresh processes."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import rosenblatt

# Prints how many kernels were compiled, then some trained weights.
SCRIPT = """
import numpy as np
from rosenblatt.backends.cpu import engine
from rosenblatt.backends.cpu.runtime import jit
from rosenblatt.model.learning import Learner, Recipe, Rows
from rosenblatt.model.network import Network
compiled, compile_one = [], jit._machine_code
jit._machine_code = lambda module: compiled.append(1) or compile_one(module)
rng = np.random.default_rng(0)
weights = [rng.normal(0, 0.3, shape) for shape in [(9, 21), (21, 19)]]
network = Network.of(weights, [np.zeros(21), np.zeros(19)], ("leaky_relu", "softmax"))
cpu = engine.CpuEngine([Learner(network)], Recipe("log_loss", "adam", 7, dropout=0.2), False, 1)
data = Rows(rng.normal(size=(20, 9)), np.arange(20, dtype=np.int32) % 19)
cpu.run(data, [np.arange(20)], np.full((3, 2), 0.01), 0)
print(len(compiled), *cpu.learners()[0].network.weights[0].ravel())
"""


def start(cache, script=SCRIPT, **variables):
    environment = os.environ | {"ROSENBLATT_CACHE_DIR": str(cache)} | variables
    return subprocess.Popen([sys.executable, "-c", script], env=environment, stdout=subprocess.PIPE)


def finish(process):
    count, *weights = process.communicate()[0].split()
    assert process.returncode == 0
    return int(count), np.array(weights, float)


@pytest.fixture(scope="module")
def warm(tmp_path_factory):
    """A cache that three cold processes filled at once, and the weights they all reached."""
    cache = tmp_path_factory.mktemp("kernels")
    results = [finish(process) for process in [start(cache) for _ in range(3)]]
    assert sum(count for count, _ in results) > 0
    assert all(np.array_equal(weights, results[0][1]) for _, weights in results)
    return cache, results[0][1]


def test_a_later_process_compiles_nothing(warm):
    count, weights = finish(start(warm[0]))
    assert count == 0
    np.testing.assert_array_equal(weights, warm[1])


def test_damaged_files_are_compiled_again(warm, tmp_path):
    first, second, *_ = shutil.copytree(warm[0], tmp_path / "copy").rglob("*.kernel")
    first.write_bytes(first.read_bytes()[:100])
    second.write_bytes(b"")
    count, weights = finish(start(tmp_path / "copy"))
    assert count == 2
    np.testing.assert_array_equal(weights, warm[1])


def test_runs_where_nothing_can_be_written(warm, tmp_path):
    (tmp_path / "file").touch()
    np.testing.assert_array_equal(finish(start(tmp_path / "file" / "cache"))[1], warm[1])


def test_an_edited_formula_meets_no_stale_kernel(warm, tmp_path):
    package = shutil.copytree(Path(rosenblatt.__file__).parent, tmp_path / "rosenblatt")
    source = package / "maths" / "activations.py"
    source.write_text(source.read_text("utf-8").replace("LEAK = 0.01", "LEAK = 0.5"), "utf-8")
    assert not np.allclose(finish(start(warm[0], PYTHONPATH=str(tmp_path)))[1], warm[1])


@pytest.mark.parametrize(
    "variables",
    [
        {"NUMBA_CPU_NAME": "generic"},
        {"NUMBA_CPU_NAME": "x86-64", "ROSENBLATT_VECTOR_BITS": "512"},
        {"ROSENBLATT_VECTOR_BITS": "128"},
        {"ROSENBLATT_VECTOR_BITS": "256"},
    ],
)
def test_other_processors_and_vector_widths_agree(warm, variables):
    if variables.get("NUMBA_CPU_NAME") == "x86-64" and platform.machine() != "x86_64":
        pytest.skip("this machine cannot run x86 code")
    weights = finish(start(warm[0], **variables))[1]
    np.testing.assert_allclose(weights, warm[1], rtol=1e-9)


@pytest.mark.parametrize("triple", ["aarch64-unknown-linux-gnu", "arm64-apple-darwin"])
def test_nothing_in_the_runner_is_for_x86_alone(monkeypatch, triple):
    import llvmlite.binding as llvm

    from rosenblatt.backends.cpu.runtime import jit, program
    from rosenblatt.backends.cpu.runtime.target import Target

    for module in (jit, program):
        monkeypatch.setattr(module, "host", lambda: Target(triple, "generic", "", 16, 32))
    text = str(program.run_steps._module("runner", np.dtype("float32"), {"shared": True}))
    llvm.parse_assembly(text).verify()
    assert "cmpxchg" in text
    assert "x86" not in text


def test_importing_loads_nothing_heavy(tmp_path):
    script = "import sys, rosenblatt; print(sum(m in sys.modules for m in ('numpy', 'llvmlite')))"
    assert finish(start(tmp_path, script))[0] == 0

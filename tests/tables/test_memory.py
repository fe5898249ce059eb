import subprocess
import sys

import pytest

from rosenblatt.tables.memory import cgroup_limits


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def test_limits_of_a_group_and_of_those_above_it(tmp_path):
    files = {
        "proc/self/cgroup": "0::/jobs/one\n",
        "sys/fs/cgroup/jobs/one/memory.max": "max\n",
        "sys/fs/cgroup/jobs/memory.max": "4000\n",
        "sys/fs/cgroup/other/memory.max": "1\n",
    }
    write(tmp_path, files)
    assert cgroup_limits(tmp_path) == [4000]


def test_a_container_of_the_first_version_sees_its_group_as_the_root(tmp_path):
    files = {
        "proc/self/cgroup": "5:cpu:/docker/abc\n4:memory:/docker/abc\n",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": "5000\n",
    }
    write(tmp_path, files)
    assert cgroup_limits(tmp_path) == [5000]
    assert cgroup_limits(tmp_path / "nothing") == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")
@pytest.mark.parametrize("kind", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_the_budget_follows_ulimit(kind):
    script = (
        f"import resource; resource.setrlimit(resource.{kind}, (400_000_000, -1))\n"
        "from rosenblatt.tables.memory import memory_budget; print(memory_budget())"
    )
    budget = int(subprocess.check_output([sys.executable, "-c", script]))
    assert 50_000_000 < budget < 400_000_000 / 3

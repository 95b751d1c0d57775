"""Machines that are not what they seem: a share of one, or a disk that cannot lock."""

import errno
import fcntl
import os
import subprocess
import sys
from pathlib import Path

import pytest

import stressrnn as sr
from stressrnn._util import limits
from stressrnn.study.executors import local
from stressrnn.study.folder import RunFolder

GB = 2**30
CGROUPS = {
    "a container": {"proc/self/cgroup": "0::/", "sys/fs/cgroup/memory.max": 2 * GB},
    "a step of a Slurm job": {
        "proc/self/cgroup": "0::/slurm/job_7/step_0",
        "sys/fs/cgroup/slurm/job_7/step_0/memory.max": "max",
        "sys/fs/cgroup/slurm/job_7/memory.max": 2 * GB,
        "sys/fs/cgroup/slurm/job_8/memory.max": GB,
    },
    "version 1": {
        "proc/self/cgroup": "5:cpu,cpuacct:/other\n4:memory:/docker/abc",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": 2 * GB,
    },
}


@pytest.mark.parametrize("files", CGROUPS.values(), ids=CGROUPS)
def test_memory_limits_are_the_cgroups(tmp_path, monkeypatch, files):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    allowed = limits.memory(tmp_path)
    monkeypatch.setattr(limits, "memory", lambda: allowed)
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    assert local.usual_workers() == 2
    with pytest.raises(sr.InputError, match=r"1\.1 GB"):
        limits.check_memory(1.5 * GB, "this", "")


CRASH = """
import fcntl, os, pathlib, sys
from stressrnn.study.folder import RunFolder

def flock(*_):
    raise OSError(int(sys.argv[2]), "no locks")

fcntl.flock = flock
with RunFolder(pathlib.Path(sys.argv[1])).locked():
    os._exit(9)
"""


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_a_disk_without_flock_still_locks_and_survives_a_crash(tmp_path, monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    folder = RunFolder.create(tmp_path / "out")
    assert subprocess.run([sys.executable, "-c", CRASH, folder.path, str(code)]).returncode == 9
    monkeypatch.setattr(fcntl, "flock", flock)
    with folder.locked(), pytest.raises(sr.RunError, match="delete") as refused:
        RunFolder(folder.path).locked().__enter__()
    lock = Path(str(refused.value).rpartition("delete ")[2].removesuffix("."))
    lock.write_text("1\nanother-node\n")
    with pytest.raises(sr.RunError, match="another machine"):
        folder.locked().__enter__()
    lock.unlink()
    with folder.locked():
        pass

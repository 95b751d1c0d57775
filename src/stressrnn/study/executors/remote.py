"""What a Dask worker is asked to run. It hands each job to a child process, as a local run does.

Dask watches the worker's own memory alone, so JAX's, which cannot spill, never makes it pause.
"""

import functools
import hashlib
import tempfile
import threading
import uuid
from pathlib import Path

import stressrnn
from stressrnn.study.executors.process import ON_ONE_CORE, Done, Failure, WorkerProcess

_idle: list[WorkerProcess] = []
_busy: dict[WorkerProcess, str] = {}
"""With the run that each works for."""
_ended_runs: set[str] = set()
_changing = threading.Lock()


@functools.cache
def version() -> str:
    """The package's version with a hash of its source, since many commits share one number."""
    root, digest = Path(stressrnn.__file__).parent, hashlib.sha256()
    for path in sorted(root.rglob("*.py"), key=lambda path: path.relative_to(root).parts):
        digest.update(path.read_text(encoding="utf-8").encode())
    return f"{stressrnn.__version__} (source {digest.hexdigest()[:10]})"


@functools.cache
def _logs() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="stressrnn-")


def execute(expected: str, run: str, parcel: bytes) -> Done | Failure | str:
    """The job's outcome, or this worker's version as text if it is not the expected one."""
    if version() != expected:
        return version()
    with _changing:
        if run in _ended_runs:
            return Failure("its run has ended", "")
        log = Path(_logs().name, f"{uuid.uuid4()}.log")
        child = _idle.pop() if _idle else WorkerProcess(ON_ONE_CORE, log)
        child.wake()
        _busy[child] = run
    try:
        return child.run(parcel)
    finally:
        with _changing:
            if _busy.pop(child, None):
                _idle.append(child)


def release(run: str) -> None:
    """End the children of this run, and the idle ones, since the cluster may outlive it."""
    with _changing:
        _ended_runs.add(run)
        for child in [*_idle, *(child for child in _busy if _busy[child] == run)]:
            _busy.pop(child, None)
            child.retire()
        _idle.clear()

"""What a Dask worker is asked to run. It hands each job to a child process, as a local run does.

Dask watches the worker's own memory alone, so JAX's, which cannot spill, never makes it pause.
"""

import contextlib
import functools
import hashlib
import queue
import tempfile
from pathlib import Path

import stressrnn
from stressrnn.study.executors.process import ON_ONE_CORE, Done, Failure, WorkerProcess

_idle: queue.LifoQueue[tuple[WorkerProcess, tempfile.TemporaryDirectory[str]]] = queue.LifoQueue()


@functools.cache
def version() -> str:
    """The package's version with a hash of its source, since many commits share one number."""
    root, digest = Path(stressrnn.__file__).parent, hashlib.sha256()
    for path in sorted(root.rglob("*.py"), key=lambda path: path.relative_to(root).parts):
        digest.update(path.read_text(encoding="utf-8").encode())
    return f"{stressrnn.__version__} (source {digest.hexdigest()[:10]})"


def execute(expected: str, parcel: bytes) -> Done | Failure | str:
    """The job's outcome, or this worker's version as text if it is not the expected one."""
    if version() != expected:
        return version()
    try:
        child, logs = _idle.get_nowait()
    except queue.Empty:
        logs = tempfile.TemporaryDirectory(prefix="stressrnn-")
        child = WorkerProcess(ON_ONE_CORE, Path(logs.name, "worker.log"))
    try:
        return child.run(parcel)
    finally:
        _idle.put((child, logs))


def release() -> None:
    """End the idle children, since the cluster may outlive the run."""
    with contextlib.suppress(queue.Empty):
        while True:
            child, logs = _idle.get_nowait()
            child.retire()
            logs.cleanup()

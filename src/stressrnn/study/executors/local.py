"""Worker processes on this machine. They talk through pipes, so no port is opened."""

import contextlib
import importlib.metadata
import os
import pickle
import queue
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

import jax
import joblib
import psutil
from jax.extend.backend import clear_backends

from stressrnn.study.jobs import Done, Failure, Parcel

ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NPROC", "PJRT_NPROC")
_WORKER_BYTES = 2**30
_LOG_TAIL_BYTES = 20_000
_NETWORKS_ON_A_GPU = 50


class Executor(Protocol):
    """Somewhere to run jobs. A job that dies or raises comes back as a `Failure`."""

    together: int
    """Networks in one job."""
    description: str

    def capacity(self) -> int:
        """How many jobs to keep submitted."""

    def submit(self, parcel: Parcel) -> "Future[Done | Failure]": ...

    def close(self) -> None:
        """Stop at once, dropping unfinished jobs."""


def usual_workers() -> int:
    """The cores that this process may use, as far as memory allows a worker on each."""
    return max(1, min(joblib.cpu_count(), psutil.virtual_memory().total // _WORKER_BYTES))


def has_gpu_support() -> bool:
    return bool(importlib.metadata.entry_points(group="jax_plugins"))


@contextlib.contextmanager
def off_the_gpu() -> Iterator[None]:
    """Keep JAX on the CPU in this block, unless it has a card already: those are for workers."""
    asked = jax.config.values["jax_platforms"]
    if asked == "cpu" or not has_gpu_support():
        yield
        return
    jax.config.update("jax_platforms", "cpu")  # JAX reads this when it first computes
    try:
        yield
    finally:
        on_the_cpu = jax.default_backend() == "cpu"
        jax.config.update("jax_platforms", asked)
        if on_the_cpu:
            clear_backends()


def visible_gpus() -> list[str]:
    """Asked of another process, so that this one stays off the cards."""
    if not has_gpu_support():
        return []
    probe = "import jax; print(len(jax.devices('cuda')))"
    asked = subprocess.run([sys.executable, "-P", "-c", probe], capture_output=True, text=True)
    count = 0 if asked.returncode else int(asked.stdout.split()[-1])
    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    return named.split(",")[:count] if named else list(map(str, range(count)))


class LocalPool:
    def __init__(self, workers: int | None, gpus: list[str], logs: Path) -> None:
        settings = [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in gpus[:workers]]
        if not gpus:
            one_core = dict.fromkeys(ONE_THREAD, "1") | {"JAX_PLATFORMS": "cpu"}
            settings = [one_core] * (workers or usual_workers())
        self._workers = [
            _Worker(env, logs / f"worker-{k}.log") for k, env in enumerate(settings, 1)
        ]
        self._idle: queue.LifoQueue[_Worker] = queue.LifoQueue()
        for worker in reversed(self._workers):
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(len(settings))
        self.together = _NETWORKS_ON_A_GPU if gpus else 1
        noun = "GPU" if gpus else "worker"
        self.description = f"1 {noun}" if len(settings) == 1 else f"{len(settings)} {noun}s"

    def capacity(self) -> int:
        """One more than the workers, so that none idles while results are saved."""
        return len(self._workers) + 1

    def submit(self, parcel: Parcel) -> "Future[Done | Failure]":
        return self._threads.submit(self._run, parcel)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.retire()
        self._threads.shutdown()

    def _run(self, parcel: Parcel) -> Done | Failure:
        worker = self._idle.get()
        try:
            return worker.run(parcel)
        finally:
            self._idle.put(worker)


class _Worker:
    """One process at a time, started when a job needs it, and again after it dies."""

    def __init__(self, environment: dict[str, str], log: Path) -> None:
        self._environment, self._log = environment, log
        self._process: subprocess.Popen[bytes] | None = None
        self._retired = False

    def run(self, parcel: Parcel) -> Done | Failure:
        process = self._process = self._process or self._start()
        assert process.stdin and process.stdout
        logged = self._log.stat().st_size
        try:
            if self._retired:
                raise EOFError
            pickle.dump(pickle.dumps(parcel), process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            code = self._stop()
        with self._log.open("rb") as log:
            log.seek(max(logged, self._log.stat().st_size - _LOG_TAIL_BYTES))
            tail = log.read().decode(errors="replace")
        cause = f"signal {-code}" if code < 0 else f"exit code {code}"
        hint = ", as happens when memory runs out" if code == -9 else ""
        return Failure(f"its worker died with {cause}{hint}", tail)

    def retire(self) -> None:
        self._retired = True
        if process := self._process:
            process.kill()
            process.wait()

    def _start(self) -> "subprocess.Popen[bytes]":
        self._log.parent.mkdir(exist_ok=True)
        with self._log.open("ab") as log:
            return subprocess.Popen(
                [sys.executable, "-P", "-m", "stressrnn.study.executors.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | self._environment,
            )

    def _stop(self) -> int:
        process, self._process = self._process, None
        assert process
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(1)
        process.kill()
        with contextlib.suppress(OSError), process:  # closes its pipes
            pass
        return process.wait()

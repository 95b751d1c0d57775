"""Workers on this machine: one for each core, or for each GPU."""

import contextlib
import os
import pickle
import queue
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

import jax
import joblib
from jax.extend.backend import clear_backends

from stressrnn._util import limits
from stressrnn._util.errors import InputError
from stressrnn._util.words import counted
from stressrnn.engine import devices
from stressrnn.study.executors import process
from stressrnn.study.executors.process import Done, Failure, WorkerProcess
from stressrnn.study.jobs import Parcel

_WORKER_BYTES = 2**30
_CORES_FOR_A_CARD = 5  # which draw its trials


class Executor(Protocol):
    """Somewhere to run jobs. A job that dies or raises comes back as a `Failure`."""

    description: str

    def capacity(self) -> int:
        """How many jobs to keep submitted."""

    def submit(self, parcel: Parcel) -> "Future[Done | Failure]": ...

    def standstill(self) -> str | None:
        """Why no job can run now, if none can."""

    def close(self) -> None:
        """Stop at once, dropping unfinished jobs."""


def usual_workers(n_cards: int = 0) -> int:
    """The cores that this process may use, as far as memory allows a worker on each."""
    cores = joblib.cpu_count() - _CORES_FOR_A_CARD * n_cards
    return max(1, min(cores, limits.memory() // _WORKER_BYTES))


@contextlib.contextmanager
def off_the_gpu() -> Iterator[None]:
    """Keep JAX on the CPU in this block, unless it has a card already: those are for workers."""
    asked = jax.config.values["jax_platforms"]
    if asked == "cpu" or not devices.has_cuda_support():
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


def visible_cards() -> list[str]:
    """Asked of another process, so that this one stays off them."""
    if not devices.has_cuda_support():
        raise InputError(devices.NOT_INSTALLED)
    probe = [sys.executable, "-P", "-c", "import jax; print(len(jax.devices('cuda')))"]
    environment = os.environ | {"JAX_PLATFORMS": "cuda"}
    asked = subprocess.run(probe, capture_output=True, text=True, env=environment)
    if asked.returncode:
        # JAX logs the cause of a failed start, and then raises a vaguer error.
        cause, *_ = re.findall(r"^[\w.]+Error: (.*)", asked.stderr, re.MULTILINE) or [asked.stderr]
        raise InputError(f"{devices.NO_CUDA}: {cause.strip()}")
    count, named = int(asked.stdout.split()[-1]), os.environ.get("CUDA_VISIBLE_DEVICES")
    return named.split(",")[:count] if named else list(map(str, range(count)))


def on_cores(workers: int, logs: Path) -> "LocalPool":
    return LocalPool([process.ON_ONE_CORE] * workers, counted(workers, "worker"), logs / "worker")


def on_cards(cards: list[str], logs: Path) -> "LocalPool":
    """One process cannot draw trials as fast as a card uses them, so two take turns on each."""
    settings = [process.on_a_card(card) for card in cards] * (2 if _cards_can_be_shared() else 1)
    return LocalPool(settings, counted(len(cards), "GPU"), logs / "gpu")


def _cards_can_be_shared() -> bool:
    """Some clusters allow one process on each."""
    query = ["nvidia-smi", "--query-gpu=compute_mode", "--format=csv,noheader"]
    if not shutil.which(query[0]):
        return False
    return set(subprocess.run(query, capture_output=True, text=True).stdout.split()) == {"Default"}


class LocalPool:
    def __init__(self, settings: list[dict[str, str]], description: str, log: Path) -> None:
        self._workers = [
            WorkerProcess(environment, Path(f"{log}-{k}.log"))
            for k, environment in enumerate(settings, 1)
        ]
        self._idle: queue.LifoQueue[WorkerProcess] = queue.LifoQueue()
        for worker in reversed(self._workers):
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(len(settings))
        self.description = description

    def wake(self) -> None:
        """Start the workers now. Otherwise each starts with its first job."""
        for worker in self._workers:
            worker.wake()

    def capacity(self) -> int:
        """One more than the workers, so that none idles while results are saved."""
        return len(self._workers) + 1

    def submit(self, parcel: Parcel) -> "Future[Done | Failure]":
        return self._threads.submit(self._run, parcel)

    def standstill(self) -> None:
        return None

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.retire()
        self._threads.shutdown()

    def _run(self, parcel: Parcel) -> Done | Failure:
        worker = self._idle.get()
        try:
            return worker.run(pickle.dumps(parcel))
        finally:
            self._idle.put(worker)

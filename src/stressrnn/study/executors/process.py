"""Every job runs in a child process with the same settings, wherever that is started.

So its sums round alike on any number of cores, it takes no GPU that it was not given, and a crash
costs one job. The process talks through pipes, and opens no port. This file imports no JAX.
"""

import contextlib
import dataclasses
import os
import pickle
import subprocess
import sys
from pathlib import Path

_THREADS = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    *("BLIS_NUM_THREADS", "NPROC", "PJRT_NPROC"),
)
ON_ONE_CORE = dict.fromkeys(_THREADS, "1") | {"JAX_PLATFORMS": "cpu"}
_LOG_TAIL_BYTES = 20_000


def on_a_card(card: str) -> dict[str, str]:
    """Its own threads still draw trials, and run the tests that follow training's progress."""
    return ON_ONE_CORE | {
        "JAX_PLATFORMS": "cuda,cpu",
        "CUDA_VISIBLE_DEVICES": card,
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # or it would take three quarters of the card
    }


@dataclasses.dataclass(frozen=True)
class Done:
    """One value for each of the job's networks, and what computed them."""

    values: list
    versions: str


@dataclasses.dataclass(frozen=True)
class Failure:
    summary: str
    log: str
    worth_retrying: bool = True


class WorkerProcess:
    """One process at a time, started when a job needs it, and again after it dies."""

    def __init__(self, environment: dict[str, str], log: Path) -> None:
        self._environment, self._log = environment, log
        self._process: subprocess.Popen[bytes] | None = None
        self._retired = False

    def wake(self) -> "subprocess.Popen[bytes]":
        self._process = self._process or self._start()
        return self._process

    def run(self, parcel: bytes) -> Done | Failure:
        """Takes a pickled `Parcel`."""
        process = self.wake()
        assert process.stdin and process.stdout
        logged = self._log.stat().st_size
        try:
            if self._retired:
                raise EOFError
            pickle.dump(parcel, process.stdin)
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

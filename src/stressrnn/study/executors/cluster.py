"""Jobs on a Dask cluster. Networks and results travel with them, so no folder is shared."""

import pickle
import queue
import threading
import traceback
import uuid
from concurrent.futures import Future
from typing import Any

from stressrnn._util.errors import InputError, RunError
from stressrnn._util.extras import require
from stressrnn.study.executors import remote
from stressrnn.study.executors.process import Done, Failure
from stressrnn.study.jobs import Parcel

_CONNECT_SECONDS = 10


class DaskExecutor:
    def __init__(self, client: Any, description: str) -> None:
        self._client, self.description = client, description
        self._checked: set[str] = set()
        self._run, self.returned = str(uuid.uuid4()), 0
        self._outcomes: dict[Any, Future[Done | Failure]] = {}
        self._finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._fetch_outcomes, daemon=True).start()

    def capacity(self) -> int:
        """Workers may come and go, so this is asked again and again."""
        try:
            threads = self._client.nthreads()
            if new := sorted(threads.keys() - self._checked):
                self._check_versions(new)
        except RunError:
            raise
        except Exception as error:
            raise RunError(
                f"the Dask scheduler is lost: {error}. Finished work is saved."
            ) from None
        return 2 * sum(threads.values()) + 1

    def submit(self, parcel: Parcel) -> "Future[Done | Failure]":
        outcome: Future[Done | Failure] = Future()
        arguments = remote.version(), self._run, pickle.dumps(parcel)
        future = self._client.submit(remote.execute, *arguments, pure=False)
        self._outcomes[future] = outcome
        future.add_done_callback(self._finished.put)
        return outcome

    def _fetch_outcomes(self) -> None:
        """On a daemon thread, since a fetch never returns if the client closes meanwhile."""
        while (future := self._finished.get()) is not None:
            outcome = self._outcomes.pop(future)
            try:
                value = future.result()
            except BaseException as error:
                value = Failure(f"{type(error).__name__}: {error}", traceback.format_exc())
            else:
                self.returned += 1
            if isinstance(value, str):
                outcome.set_exception(_refusal("a worker", value))
            else:
                outcome.set_result(value)

    def standstill(self) -> str | None:
        def counts(dask_scheduler: Any) -> tuple[int, int]:
            return len(dask_scheduler.workers), len(dask_scheduler.running)

        try:
            connected, running = self._client.run_on_scheduler(counts)
        except Exception as error:
            return f"the Dask scheduler does not answer ({error})"
        if not connected:
            return "no worker is connected"
        return None if running else "Dask has paused every worker, as it does when memory is short"

    def close(self) -> None:
        try:
            workers = sorted(self._checked & self._client.nthreads().keys())
            if workers:
                self._client.run(remote.release, self._run, workers=workers, on_error="ignore")
        finally:
            self._disconnect()

    def _disconnect(self) -> None:
        self._finished.put(None)
        self._client.close(timeout=3)

    def _check_versions(self, workers: list[str]) -> None:
        def version() -> str:  # local, so that it reaches even a worker that lacks the package
            import importlib

            try:
                return importlib.import_module("stressrnn.study.executors.remote").version()
            except ImportError:
                return "none"

        for worker, theirs in self._client.run(version, workers=workers, on_error="ignore").items():
            if theirs != remote.version():
                raise _refusal(f"the worker {worker}", theirs)
            self._checked.add(worker)


def _refusal(who: str, theirs: str) -> RunError:
    return RunError(
        f"{who} has another version of stressrnn: {theirs}, against {remote.version()} here. "
        "Install the same version everywhere."
    )


def connect(address: str) -> DaskExecutor:
    distributed = require("distributed", extra="cluster")
    try:
        client = distributed.Client(address.strip(), timeout=_CONNECT_SECONDS)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"cannot use the Dask scheduler at {address}: {error}") from None
    return DaskExecutor(client, f"the Dask cluster at {address}")

"""Jobs on a Dask cluster: an existing one, or Slurm jobs started for this run.

Networks and results travel with the jobs, so workers need no shared run folder.
"""

import pickle
import shlex
import shutil
import subprocess
import sys
import time
import traceback
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from stressrnn._util.errors import InputError, RunError
from stressrnn._util.extras import require
from stressrnn.study.executors import remote
from stressrnn.study.executors.local import ONE_THREAD
from stressrnn.study.jobs import Done, Failure, Parcel
from stressrnn.study.schema import ClusterTable

_CONNECT_SECONDS = 10
_SECONDS_BETWEEN_CHECKS = 20
_CERTIFICATES = "~/.cache/stressrnn"  # the job script's shell expands this, spaces and all


class DaskExecutor:
    together = 1

    def __init__(self, client: Any, description: str) -> None:
        self._client, self.description = client, description
        self._checked: set[str] = set()
        self._futures: set[Any] = set()
        self.returned = 0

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

        def finish(future: Any) -> None:
            self._futures.discard(future)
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

        future = self._client.submit(
            remote.execute, remote.version(), pickle.dumps(parcel), pure=False
        )
        self._futures.add(future)
        future.add_done_callback(finish)
        return outcome

    def close(self) -> None:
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


def slurm_cluster(table: ClusterTable) -> Any:
    """A scheduler that has started no job yet. Its HTTP port is on loopback, and serves nothing."""
    jobqueue, dask = require("dask_jobqueue", extra="cluster"), require("dask", extra="cluster")
    Path(_CERTIFICATES).expanduser().mkdir(mode=0o700, parents=True, exist_ok=True)
    closed = "127.0.0.1:0"
    with dask.config.set({"distributed.scheduler.http.routes": []}):
        return jobqueue.SLURMCluster(
            job_name="stressrnn",
            cores=table.cores,
            processes=table.cores,
            memory=f"{table.memory_gb * table.cores}GB",
            **table.model_dump(include={"walltime", "queue", "account", "interface"}),
            job_extra_directives=list(table.directives),
            job_script_prologue=[*table.prologue, *(f"export {name}=1" for name in ONE_THREAD)],
            python=f"{shlex.quote(sys.executable)} -P",
            worker_extra_args=["--no-dashboard", "--dashboard-address", closed],
            security=table.tls or None,
            shared_temp_directory=_CERTIFICATES,
            scheduler_options={"dashboard": False, "dashboard_address": closed},
        )


class SlurmExecutor(DaskExecutor):
    """Keeps a number of Slurm jobs going, and replaces those that end."""

    def __init__(self, table: ClusterTable) -> None:
        if not shutil.which("sbatch"):
            raise InputError("[cluster] needs Slurm's sbatch. To run here instead, give --workers.")
        self._cluster, self._jobs = slurm_cluster(table), table.jobs
        script = self._cluster.job_script()
        tried = subprocess.run(
            ["sbatch", "--test-only"], input=script, capture_output=True, text=True
        )
        if tried.returncode:
            self._cluster.close()
            raise InputError(f"Slurm refuses the jobs of [cluster]: {tried.stderr.strip()}")
        self._cluster.scale(jobs=table.jobs)
        said = f"{table.jobs} Slurm jobs of {table.cores} cores, once they start"
        super().__init__(self._cluster.get_client(), said)
        self._last_check, self._ended, self._returned_by_then = time.monotonic(), 0, 0

    def capacity(self) -> int:
        if time.monotonic() - self._last_check > _SECONDS_BETWEEN_CHECKS:
            self._last_check = time.monotonic()
            self._replace_ended_jobs()
        return super().capacity()

    def close(self) -> None:
        super().close()
        self._cluster.close()

    def _replace_ended_jobs(self) -> None:
        ours = {name: job.job_id for name, job in list(self._cluster.workers.items()) if job.job_id}
        query = ["squeue", "--noheader", "--format=%i", "--name=stressrnn"]
        listed = subprocess.run(query, capture_output=True, text=True)
        if listed.returncode:
            return
        if ended := [name for name, number in ours.items() if number not in listed.stdout.split()]:
            self._cluster.sync(self._cluster.scale_down, ended)
        if self.returned > self._returned_by_then:
            self._ended, self._returned_by_then = 0, self.returned
        self._ended += max(self._jobs - len(self._cluster.worker_spec), 0)
        if self._ended >= 3 * self._jobs:
            raise RunError("Slurm's jobs keep ending before they finish any work. See slurm-*.out.")
        self._cluster.scale(jobs=self._jobs)

"""Slurm jobs as Dask workers. Dask writes their script, and we submit it.

Dask's own scaling never tries a refused job again, and fails on it when it closes.
"""

import secrets
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from stressrnn._util.errors import InputError, RunError
from stressrnn._util.extras import require
from stressrnn._util.progress import duration
from stressrnn.study.executors.cluster import DaskExecutor
from stressrnn.study.schema import ClusterTable

SECONDS_BETWEEN_CHECKS = 20.0
_MOST_DOUBLINGS = 4  # of that time, while Slurm refuses
_MOST_REFUSALS = 8  # in a row, while we have no job: about 20 minutes
_COMMAND_SECONDS = 120
_CERTIFICATES = "~/.cache/stressrnn"  # the job script's shell expands this, spaces and all


def slurm_cluster(table: ClusterTable, job_name: str) -> Any:
    """A scheduler that has started no job yet. Its HTTP port is on loopback, and serves nothing."""
    jobqueue, dask = require("dask_jobqueue", extra="cluster"), require("dask", extra="cluster")
    Path(_CERTIFICATES).expanduser().mkdir(mode=0o700, parents=True, exist_ok=True)
    closed = "127.0.0.1:0"
    with dask.config.set({"distributed.scheduler.http.routes": []}):
        return jobqueue.SLURMCluster(
            job_name=job_name,
            cores=table.cores,
            processes=table.cores,
            memory=f"{table.memory_gb * table.cores}GB",
            **table.model_dump(include={"walltime", "queue", "account", "interface"}),
            job_extra_directives=list(table.directives),
            job_script_prologue=list(table.prologue),
            python=f"{shlex.quote(sys.executable)} -P",
            worker_extra_args=[
                "--name",
                "$SLURM_JOB_ID",
                "--no-dashboard",
                "--dashboard-address",
                closed,
            ],
            security=table.tls or None,
            shared_temp_directory=_CERTIFICATES,
            scheduler_options={"dashboard": False, "dashboard_address": closed},
        )


def _ask(*command: str, script: str = "") -> "subprocess.CompletedProcess[str]":
    try:
        return subprocess.run(
            command, input=script, capture_output=True, text=True, timeout=_COMMAND_SECONDS
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 1, "", f"{command[0]} did not answer")


class SlurmExecutor(DaskExecutor):
    """Keeps a number of Slurm jobs going, and replaces those that end."""

    def __init__(self, table: ClusterTable, tell: Callable[[str], None]) -> None:
        if not shutil.which("sbatch"):
            raise InputError("[cluster] needs Slurm's sbatch. To run here instead, give --workers.")
        self._name, self._wanted, self._tell = f"stressrnn-{secrets.token_hex(4)}", table.jobs, tell
        self._cluster = slurm_cluster(table, self._name)
        self._script = self._cluster.job_script()
        if (tried := _ask("sbatch", "--test-only", script=self._script)).returncode:
            self._cluster.close()
            raise InputError(f"Slurm refuses the jobs of [cluster]: {tried.stderr.strip()}")
        said = f"Slurm's cores ({table.jobs * table.cores:,}), once its jobs start"
        super().__init__(self._cluster.get_client(), said)
        self._next_check = self._next_submission = time.monotonic()
        self._states: list[str] = []
        self._ended_in_vain, self._returned_by_then = 0, 0
        self._refusals, self._refusals_with_no_job, self._refusal = 0, 0, ""

    def capacity(self) -> int:
        if time.monotonic() >= self._next_check:
            self._next_check = time.monotonic() + SECONDS_BETWEEN_CHECKS
            self._count_jobs()
            if time.monotonic() >= self._next_submission:
                self._submit_missing_jobs()
        return super().capacity()

    def standstill(self) -> str | None:
        if not (reason := super().standstill()):
            return None
        jobs = ", ".join(sorted(set(self._states))) or f"refused ({self._refusal})"
        return f"{reason}, and Slurm's jobs are {jobs}"

    def close(self) -> None:
        cancelled = _ask("scancel", f"--name={self._name}")
        self._disconnect()
        self._cluster.close()
        if cancelled.returncode:
            raise RunError(f"{cancelled.stderr.strip()}. Run `scancel --name={self._name}`")

    def _count_jobs(self) -> None:
        listed = _ask("squeue", "--noheader", "--format=%T (%r)", f"--name={self._name}")
        if listed.returncode:
            return
        states = listed.stdout.replace(" (None)", "").lower().splitlines()
        if self.returned > self._returned_by_then:
            self._ended_in_vain, self._returned_by_then = 0, self.returned
        else:
            self._ended_in_vain += max(len(self._states) - len(states), 0)
        self._states = states
        if self._ended_in_vain >= 3 * self._wanted:
            raise RunError("Slurm's jobs keep ending before they finish any work. See slurm-*.out.")

    def _submit_missing_jobs(self) -> None:
        while len(self._states) < self._wanted:
            submitted = _ask("sbatch", script=self._script)
            if submitted.returncode:
                self._back_off(" ".join(submitted.stderr.split()))
                return
            self._states.append("submitted")
            self._refusals, self._refusals_with_no_job, self._refusal = 0, 0, ""

    def _back_off(self, refusal: str) -> None:
        pause = SECONDS_BETWEEN_CHECKS * 2 ** min(self._refusals, _MOST_DOUBLINGS)
        self._next_submission = time.monotonic() + pause
        self._refusals += 1
        self._refusals_with_no_job += not self._states
        if self._refusals_with_no_job >= _MOST_REFUSALS:
            raise RunError(
                f"Slurm has refused {_MOST_REFUSALS} jobs in a row, and runs none of ours: "
                f"{refusal}\nFinished work is saved. Run the study again to go on."
            )
        if refusal != self._refusal:
            self._tell(
                f"Slurm has {len(self._states)} of our {self._wanted} jobs, and refuses another: "
                f"{refusal}\nTrying again in {duration(pause)}, and then less often."
            )
        self._refusal = refusal

"""A real Dask scheduler with worker processes, all on loopback."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from commands import TINY, contents, is_running, run, start, study, wait_for
from distributed import LocalCluster

import stressrnn
from stressrnn._util.progress import JobProgress
from stressrnn.study.executors import cluster, remote, slurm
from stressrnn.study.executors.process import ON_ONE_CORE
from stressrnn.study.schema import ClusterTable

STUDY = TINY.replace("networks = 2", "networks = 4")
# Large enough that XLA would split its sums among threads.
ON_JAX = 'engine = "jax"' + STUDY.replace("n_units = 8", 'n_units = 100\nactivation = "softplus"')
ON_JAX = ON_JAX.replace("networks = 4", "networks = 3") + 'groups = "naive"'


@pytest.fixture
def dask(tmp_path):
    """A scheduler, and a function that starts a worker in a folder of its own."""
    workers = []
    usual = {name: value for name, value in os.environ.items() if name not in ON_ONE_CORE}
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as scheduler:

        def add_worker(*python, options=()):
            (folder := tmp_path / f"worker {len(workers)}").mkdir()
            command = [
                sys.executable,
                *(python or ("-m", "distributed.cli.dask_worker")),
                scheduler.scheduler_address,
            ]
            command += [
                *options,
                "--nthreads=1",
                "--no-nanny",
                "--no-dashboard",
                "--host=127.0.0.1",
                "--dashboard-address=127.0.0.1:0",
            ]
            workers.append(
                subprocess.Popen(command, cwd=folder, env=usual, stderr=subprocess.DEVNULL)
            )
            return workers[-1]

        yield scheduler, add_worker
        for worker in workers:
            worker.kill()
            worker.wait()


def test_a_study_survives_a_killed_worker_and_equals_a_local_run(dask, tmp_path):
    scheduler, add_worker = dask
    # JAX alone takes more than this, and Dask pauses a worker at 80% of it.
    doomed, _ = add_worker(), add_worker(options=["--memory-limit=250MB"])
    scheduler.wait_for_workers(2, timeout=120)
    out = tmp_path / "on dask"
    parent = start(
        "run", study(tmp_path, ON_JAX), "--out", out, "--scheduler", scheduler.scheduler_address
    )
    wait_for(lambda: list(out.glob("networks/*.npz")))
    doomed.kill()
    assert len(list(out.glob("networks/*.npz"))) < 3
    printed = parent.communicate(timeout=300)[0]
    assert parent.returncode == 0, printed
    run(tmp_path, ON_JAX)
    assert contents(out) == contents(tmp_path / "out")


def test_a_worker_of_another_version_is_refused(dask, tmp_path):
    scheduler, add_worker = dask
    other = (
        "import stressrnn, distributed.cli.dask_worker as w; stressrnn.__version__ = '9'; w.main()"
    )
    add_worker("-c", other)
    scheduler.wait_for_workers(1, timeout=120)
    printed = run(tmp_path, STUDY, "--scheduler", scheduler.scheduler_address, code=1)
    assert "another version of stressrnn: 9 (source" in printed
    assert not (tmp_path / "out" / "networks").exists()
    assert remote.execute("another", "a run", b"never unpickled") == remote.version()


def test_an_edited_source_is_another_version(tmp_path, monkeypatch):
    copy = shutil.copytree(Path(stressrnn.__file__).parent, tmp_path / "stressrnn")
    ours = remote.version()
    monkeypatch.setattr(stressrnn, "__file__", str(copy / "__init__.py"))
    assert remote.version.__wrapped__() == ours
    (copy / "_util" / "limits.py").write_text("UNITS = 1")
    assert remote.version.__wrapped__() != ours


def test_slurm_jobs_use_tls_and_serve_no_dashboard(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    table = ClusterTable(cores=4, queue="long", interface="lo")
    with slurm.slurm_cluster(table, "ours") as started:
        script = started.job_script()
        assert started.scheduler_address.startswith("tls://127.0.0.1")
        assert started.scheduler.security.require_encryption
        assert not started.scheduler.http_application.applications
        assert all(
            path.stat().st_mode & 0o077 == 0
            for path in (tmp_path / ".cache" / "stressrnn").iterdir()
        )
    assert all(
        part in script for part in ("--tls-key", "--no-dashboard", "-p long", "--nworkers 4")
    )


def test_a_missing_slurm_is_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(stressrnn.InputError, match="needs Slurm's sbatch"):
        slurm.SlurmExecutor(ClusterTable(), print)


def test_a_standstill_replaces_the_time_left(dask, capsys):
    scheduler, add_worker = dask
    executor = cluster.connect(scheduler.scheduler_address)
    assert executor.standstill() == "no worker is connected"
    add_worker(options=["--memory-limit=20MB"])
    wait_for(lambda: "paused every worker" in (executor.standstill() or ""))
    progress = JobProgress([1, 1], shown=True)
    progress.advance(1)
    progress._last_line -= 60
    progress.refresh(executor.standstill())
    executor.close()
    said = capsys.readouterr().out
    assert "Nothing is moving: Dask has paused" in said
    assert "left" not in said


REFUSAL = "sbatch: error: QOSMaxSubmitJobPerUserLimit"
STAND_INS = {
    "sbatch": f"""
        [ "$1" = --test-only ] && exit 0
        echo >> tries
        [ $(wc -l < tries) -le $REFUSED ] && echo {REFUSAL} >&2 && exit 1
        cat > job.sh
        SLURM_JOB_ID=1 setsid bash job.sh >/dev/null 2>&1 </dev/null &
        echo $! > job
    """,
    "squeue": "[ ! -e job ] || echo 'RUNNING (None)'",
    "scancel": "[ ! -e job ] || kill -- -$(cat job); echo 'the controller is down' >&2; exit 1",
}
ON_SLURM = TINY + 'groups = "naive"\n[cluster]\ninterface = "lo"'


@pytest.fixture
def refusing_slurm(tmp_path, monkeypatch):
    """It refuses the first `REFUSED` jobs, and fails as it cancels."""
    for name, script in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{script}")
        (tmp_path / name).chmod(0o700)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(slurm, "SECONDS_BETWEEN_CHECKS", 0.01)
    return study(tmp_path, ON_SLURM)


def test_a_refused_job_is_tried_again_and_a_failed_shutdown_keeps_the_report(
    refusing_slurm, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("REFUSED", "2")
    with pytest.warns(UserWarning, match="the controller is down"):
        stressrnn.run_study(refusing_slurm, "out", progress=True)
    assert capsys.readouterr().out.count(REFUSAL) == 1
    assert (tmp_path / "tries").read_text().count("\n") == 3
    assert (tmp_path / "out" / "report.html").exists()


@pytest.mark.filterwarnings("ignore:The workers did not shut down")
def test_endless_refusals_end_the_run_with_slurms_words(refusing_slurm, monkeypatch):
    monkeypatch.setenv("REFUSED", "99")
    monkeypatch.setattr(slurm, "_MOST_REFUSALS", 2)
    with pytest.raises(stressrnn.RunError, match=REFUSAL):
        stressrnn.run_study(refusing_slurm, "out")


def test_ctrl_c_ends_the_run_and_its_jobs_on_the_workers(dask, tmp_path):
    scheduler, add_worker = dask
    worker = psutil.Process(add_worker().pid)
    endless = study(tmp_path, STUDY.replace("steps = 10", "steps = 1000000"))
    address = scheduler.scheduler_address
    parent = start("run", endless, "--out", tmp_path / "out", "--scheduler", address)
    wait_for(worker.children)
    parent.send_signal(signal.SIGINT)
    assert "Stopped" in parent.communicate(timeout=60)[0]
    assert not any(map(is_running, worker.children()))

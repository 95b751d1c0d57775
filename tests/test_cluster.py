"""A real Dask scheduler with worker processes, all on loopback."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from commands import TINY, contents, run, start, study, wait_for
from distributed import LocalCluster

import stressrnn
from stressrnn.study.executors import cluster, remote
from stressrnn.study.schema import ClusterTable

STUDY = TINY.replace("networks = 2", "networks = 4")


@pytest.fixture
def dask(tmp_path):
    """A scheduler, and a function that starts a worker in a folder of its own."""
    workers = []
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as scheduler:

        def add_worker(*python):
            (folder := tmp_path / f"worker {len(workers)}").mkdir()
            command = [
                sys.executable,
                *(python or ("-m", "distributed.cli.dask_worker")),
                scheduler.scheduler_address,
            ]
            command += [
                "--nthreads=1",
                "--no-nanny",
                "--no-dashboard",
                "--host=127.0.0.1",
                "--dashboard-address=127.0.0.1:0",
            ]
            workers.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))
            return workers[-1]

        yield scheduler, add_worker
        for worker in workers:
            worker.kill()
            worker.wait()


def test_a_study_survives_a_killed_worker_and_equals_a_local_run(dask, tmp_path):
    scheduler, add_worker = dask
    doomed, _ = add_worker(), add_worker()
    scheduler.wait_for_workers(2, timeout=120)
    out = tmp_path / "on dask"
    parent = start(
        "run", study(tmp_path, STUDY), "--out", out, "--scheduler", scheduler.scheduler_address
    )
    wait_for(lambda: list(out.glob("networks/*.npz")))
    doomed.kill()
    assert len(list(out.glob("networks/*.npz"))) < 8
    printed = parent.communicate(timeout=300)[0]
    assert parent.returncode == 0, printed
    run(tmp_path, STUDY)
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
    assert remote.execute("another", b"never unpickled") == remote.version()


def test_an_edited_source_is_another_version(tmp_path, monkeypatch):
    copy = shutil.copytree(Path(stressrnn.__file__).parent, tmp_path / "stressrnn")
    ours = remote.version()
    monkeypatch.setattr(stressrnn, "__file__", str(copy / "__init__.py"))
    assert remote.version.__wrapped__() == ours
    (copy / "_util" / "limits.py").write_text("UNITS = 1")
    assert remote.version.__wrapped__() != ours


def test_slurm_jobs_use_tls_and_serve_no_dashboard(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with cluster.slurm_cluster(ClusterTable(cores=4, queue="long", interface="lo")) as slurm:
        script = slurm.job_script()
        assert slurm.scheduler_address.startswith("tls://127.0.0.1")
        assert slurm.scheduler.security.require_encryption
        assert not slurm.scheduler.http_application.applications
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
        cluster.SlurmExecutor(ClusterTable())

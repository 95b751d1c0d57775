"""Run folders: resuming, and every fault caused for real."""

import json
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from commands import TINY, cli, contents, is_running, run, start, study, table, wait_for

import stressrnn as sr

FIXTURES = Path(__file__).parent / "fixtures"
STUDY = TINY + '[[experiment]]\nkind = "energy"\nn_trials = 20\n'

# A task that misbehaves as the files beside it say, in workers alone.
TRICKY = """
import os, signal, sys, time
from pathlib import Path
import stressrnn as sr

class Tricky(sr.tasks.DelayedComparison):
    def draw(self, n, rng):
        here = Path(os.environ["TRICKS"])
        if sys.argv[0].endswith("worker.py") and n > 2:
            print("noise on standard output")
            if (here / "die_once").exists():
                (here / "die_once").unlink()
                os.kill(os.getpid(), signal.SIGKILL)
            if n == 20 and (here / "raise").exists():
                raise ZeroDivisionError("planted")
            if n == 20 and (here / "hang").exists():
                (here / "hanging").touch()
                time.sleep(600)
        return super().draw(n, rng)
"""
TRICKY_STUDY = STUDY + '[task]\nkind = "tricky.py:Tricky"\n'


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    run(folder, STUDY)
    return folder / "out"


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "out")


@pytest.fixture
def tricks(tmp_path, monkeypatch):
    (tmp_path / "tricky.py").write_text(TRICKY)
    monkeypatch.setenv("TRICKS", str(tmp_path))
    return tmp_path


def test_a_run_folder_has_its_fixed_layout(finished):
    metrics = table(finished)
    fixed = (
        "experiment network group trained_under train_delta n_units stress delta delay_ms "
        "metric value"
    )
    assert set(fixed.split()) <= set(metrics)
    assert {path.stem for path in (finished / "networks").iterdir()} == set(metrics["network"])
    assert metrics["delay_ms"].isna().all() and metrics["value"].notna().all()
    row = metrics.query("metric == 'density' and group == 'resilient'").iloc[0]
    assert row[["trained_under", "train_delta", "stress", "delta"]].tolist() == [
        "w_i_to_e_up",
        0.5,
        "none",
        0,
    ]
    assert row["value"] == pytest.approx(
        sr.analysis.topology(sr.load(finished / "networks" / f"{row['network']}.npz"))["density"]
    )
    assert "jax " in json.loads((finished / "versions.json").read_text())["computed_with"][0]


def test_a_moved_folder_resumes_and_reports_without_computing(finished, out, tmp_path):
    assert "measured already" in run(tmp_path, "# a comment\n" + STUDY, "--workers", 2)
    assert not (out / "earlier").exists()
    shutil.rmtree(out / "tables")
    cli("report", out)
    assert contents(out) == contents(finished) and "Finished." in cli("status", out)


def test_more_networks_and_two_workers_change_nothing_that_exists(finished, tmp_path):
    run(tmp_path, STUDY, "--networks", 1)
    assert "train 2 and measure 2" in run(tmp_path, STUDY, "--workers", 2)
    assert contents(tmp_path / "out") == contents(finished)


def test_a_changed_setting_mixes_nothing_and_deletes_nothing(finished, out, tmp_path):
    assert "train 4" in run(tmp_path, STUDY.replace("steps = 10", "steps = 11"))
    assert set(table(out)["network"]).isdisjoint(table(finished)["network"])
    assert contents(out / "earlier" / "001", "tables") == contents(finished, "tables")
    assert "measured already" in run(tmp_path, STUDY)
    assert contents(out, "tables") == contents(finished, "tables")


def test_another_folders_networks_are_reused_and_only_a_new_experiment_runs(finished, tmp_path):
    before = contents(finished, "networks", "results")
    printed = run(
        tmp_path, f"reuse = {json.dumps(str(finished))}\n" + STUDY.replace("= 20", "= 21")
    )
    assert (
        "4 networks come from other" in printed
        and "train 0 and measure 4" in printed
        and "4 of 4 jobs" in printed
    )
    assert contents(tmp_path / "out", "networks") == contents(finished, "networks")
    assert contents(finished, "networks", "results") == before


def test_damaged_files_are_named_and_computed_again(finished, out, tmp_path):
    networks, results = sorted((out / "networks").iterdir()), sorted((out / "results").iterdir())
    networks[0].write_bytes(networks[0].read_bytes()[:-40])
    shutil.copy(networks[3], networks[1])
    results[2].write_bytes(results[2].read_bytes()[:-9] + b"\0" * 9)
    (out / "plan.json").write_text("{")
    assert "plan.json is missing or damaged" in cli("status", out, code=2)
    printed = run(tmp_path, STUDY)
    assert all(f"{path} is damaged" in printed for path in (*networks[:2], results[2]))
    assert contents(out) == contents(finished)


PARENT = """
import os, jax, stressrnn as sr
from stressrnn.engine import devices

devices.has_cuda_support = lambda: True

class Where(sr.experiments.PerNetwork):
    def measure(self, network, task, stress, seed):
        sr.simulate(network, task.example)
        print("measured on", jax.config.jax_platforms)
        return {"one": 1}

study = {"networks": 1, "network": {"n_units": 5}, "training": {"steps": 1}}
sr.run_study(study | {"experiment": Where(groups="naive")}, "out", workers=1)
print("afterwards", jax.config.jax_platforms, os.environ.get("JAX_PLATFORMS"))
print(jax.numpy.ones(2).sum())
"""


def test_the_planning_process_keeps_jax_on_the_cpu_and_then_lets_go(tmp_path, monkeypatch):
    """It would otherwise be free to take a GPU from its workers."""
    monkeypatch.delenv("JAX_PLATFORMS")
    printed = subprocess.check_output([sys.executable, "-c", PARENT], text=True, cwd=tmp_path)
    assert printed.splitlines() == ["measured on cpu", "afterwards None None", "2.0"]


def test_an_unrelated_folder_is_left_alone(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "report.html").write_text("mine")
    assert "not a stressrnn run folder" in run(tmp_path, code=2)
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["mine"]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_is_a_clear_error_and_loses_nothing(finished, out, tmp_path):
    sorted((out / "networks").iterdir())[0].unlink()
    before = contents(out)
    full = start("run", study(tmp_path, STUDY), "--out", out)
    resource.prlimit(full.pid, resource.RLIMIT_FSIZE, (3000, 3000))  # long before its first write
    printed = full.communicate()[0]
    assert (
        full.returncode == 1 and "make room on the disk" in printed and "Traceback" not in printed
    )
    assert contents(out) == before and not list(out.rglob("*partial"))


def test_a_dead_worker_is_replaced_and_a_failing_job_does_not_stop_the_rest(tricks):
    for trick in ("die_once", "raise"):
        (tricks / trick).touch()
    printed = run(tricks, TRICKY_STUDY, "--networks", 1, code=1)
    assert "its worker died with signal 9" in printed and "2 jobs failed" in printed
    assert "tricky.py, line 15: ZeroDivisionError: planted" in printed
    log = next((tricks / "out" / "logs").glob("failed-energy*")).read_text()
    assert "Attempt 3" in log and 'raise ZeroDivisionError("planted")' in log
    assert set(table(tricks / "out")["experiment"]) == {"topology"}
    assert "2 failed jobs" in cli("status", tricks / "out")
    assert "Unfinished: energy has 0 of its 2" in (tricks / "out" / "report.html").read_text()

    (tricks / "raise").unlink()
    assert "train 0" in run(tricks, TRICKY_STUDY, "--networks", 1)
    assert "Finished." in cli("status", tricks / "out")
    (tricks / "tricky.py").write_text(TRICKY + "EDITED = True\n")
    assert "train 2" in run(tricks, TRICKY_STUDY, "--networks", 1, "--dry-run")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_stops_the_run_and_its_workers(tricks, number):
    (tricks / "hang").touch()
    parent = start("run", study(tricks, TRICKY_STUDY), "--out", tricks / "out", "--workers", 1)
    wait_for((tricks / "hanging").exists)
    family = [psutil.Process(parent.pid), *psutil.Process(parent.pid).children(recursive=True)]
    assert len(family) == 2 and not any(process.net_connections() for process in family)
    assert "another run is writing" in run(tricks, TRICKY_STUDY, code=1)
    parent.send_signal(number)
    printed = parent.communicate(timeout=30)[0]  # the job itself would take 600 s
    wait_for(lambda: not any(map(is_running, family)), seconds=30)
    assert "Traceback" not in printed
    assert number == signal.SIGKILL or (parent.returncode == 128 + number and "Stopped" in printed)
    assert "Unfinished" in cli("report", tricks / "out")  # the lock is not in the way


def test_killed_runs_end_bit_for_bit_like_one_left_alone(finished, tmp_path):
    out = tmp_path / "out"
    for files, victim in ((1, "parent"), (3, "worker")):
        parent = start("run", study(tmp_path, STUDY), "--out", out, "--workers", 1)
        wait_for(lambda files=files: len(list(out.glob("networks/*.npz"))) >= files)
        (parent if victim == "parent" else psutil.Process(parent.pid).children()[0]).kill()
        parent.communicate()
    assert parent.returncode == 0 and contents(out) == contents(finished)


def test_a_named_engine_does_the_work_and_the_tables_say_which_did(finished, out, tmp_path):
    def engines(folder):
        energy = table(folder).query("experiment == 'energy'")
        return set(table(folder, "networks")["engine"]), set(energy["engine"])

    assert engines(finished) == ({"native"}, {"native"})
    printed = run(tmp_path, 'engine = "jax"\n' + STUDY)
    assert "train 4" in printed and "asks for the engine jax" in printed
    assert engines(out) == ({"jax"}, {"jax"})
    assert contents(out / "earlier" / "001") == contents(finished)
    run(tmp_path, STUDY)
    assert engines(out) == ({"jax"}, {"native"})


def test_a_new_version_of_a_measurement_is_measured_again_and_trains_nothing(
    out, tmp_path, monkeypatch
):
    monkeypatch.setattr("stressrnn.experiments.paper.topology.Graph.version", 99)
    assert "Out of date: topology" in cli("report", out)
    printed = run(tmp_path, STUDY)
    assert "train 0 and measure 4" in printed and "4 of 4 jobs" in printed
    assert "Out of date" not in printed


def test_a_copy_without_its_networks_gives_the_same_tables(finished, out, tmp_path):
    shutil.rmtree(out / "networks")
    cli("report", out)
    assert contents(out, "tables") == contents(finished, "tables")
    assert "4 networks have results here, but no file" in cli("status", out)
    assert "4 of 4 jobs" in run(tmp_path, STUDY)  # it trains, and measures nothing again
    assert contents(out) == contents(finished)


def test_a_report_never_leaves_old_tables_among_new_ones_and_loses_none(finished, out):
    (out / "figures").mkdir(exist_ok=True)
    (out / "figures" / "mine.txt").write_text("kept")
    cli("report", out)
    assert (out / "figures" / "mine.txt").exists() and not (out / "earlier").exists()
    shutil.rmtree(out / "results")
    assert "earlier/001" in cli("report", out)
    assert table(out).empty and not (out / "tables" / "tests.csv").exists()
    assert contents(out / "earlier" / "001", "tables") == contents(finished, "tables")


@pytest.mark.parametrize("folder", ["today's", "format 1"])
def test_a_changed_letter_in_the_plan_never_gives_a_traceback(finished, tmp_path, folder):
    source = finished if folder == "today's" else FIXTURES / "format_1" / "run"
    out = shutil.copytree(source, tmp_path / "out")
    text = (source / "plan.json").read_text()
    for word in ("cohort", "first_only", "networks", "labels", "chance", "group", "title", "kind"):
        at = text.rindex(f'"{word}"') + 1
        (out / "plan.json").write_text(f"{text[:at]}X{text[at + 1 :]}")
        assert "plan.json" in cli("report", out, code=2)


def test_a_later_run_folder_is_not_touched(out, tmp_path):
    (out / "stressrnn.json").write_text('{"format": 3}')
    assert "Upgrade stressrnn" in run(tmp_path, code=2)


def test_a_script_that_nobody_watches_is_warned_of_networks_that_did_not_learn(tmp_path):
    with pytest.warns(UserWarning, match="2 of 2 naive networks .* nearer to chance"):
        sr.run_study(study(tmp_path), out=tmp_path / "out", workers=1)

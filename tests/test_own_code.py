"""A user's task or experiment that imports a sibling module and reads data beside the study."""

import pickle
import shutil
import subprocess
import sys

import pytest
from commands import cli, run, study, table

from stressrnn.study import backlog, reading
from stressrnn.study.folder import RunFolder
from stressrnn.study.plan import Plan

FILES = {
    "helper.py": "SCALE = 1\n",
    "data/level.txt": "2\n",
    "data/rare.txt": "0\n",
    "data/offset.txt": "10\n",
    "tones.py": """
from pathlib import Path
import numpy as np
import stressrnn as sr
import helper

class Tones(sr.tasks.DelayedComparison):
    def draw(self, n, rng):
        if n > 500:  # which no sample at planning reaches
            np.loadtxt("data/rare.txt")
        return super().draw(n, rng)

    def score(self, trials, outputs):
        level = helper.SCALE * np.loadtxt(Path(__file__).parent / "data" / "level.txt")
        return super().score(trials, outputs) | {"r_squared": np.full(len(trials), level)}
""",
    "offset.py": """
import glob
import numpy as np
import stressrnn as sr

class Offset(sr.experiments.PerNetwork):
    def measure(self, network, task, stress, seed):
        sessions = glob.glob("data/session*.txt") if stress is None else []
        return {"offset": np.loadtxt("data/offset.txt") + 2 * len(sessions)}
""",
}
STUDY = """
networks = 1
network.n_units = 6
training.steps = 2
task.kind = "tones.py:Tones"
experiment = [
    { kind = "delay", groups = "naive", delays_ms = 400, n_trials = 5 },
    { kind = "offset.py:Offset", groups = "naive", deltas = 0.5 },
]
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own code")
    write(folder, FILES)
    run(folder, STUDY)
    return folder


@pytest.fixture
def lab(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "moved")


def values(out):
    return table(out).groupby("metric")["value"].mean()[["r_squared", "offset"]].tolist()


def test_an_untouched_study_is_measured_already_wherever_it_lies(lab):
    (lab / "data" / "notes.txt").write_text("read by no one")
    assert "measured already" in run(lab, STUDY)
    assert values(lab / "out") == [2, 10]
    assert len(list(lab.glob("out/code/*-helper.py"))) == 1
    assert not list(lab.rglob("__pycache__")) and "helper" not in sys.modules


@pytest.mark.parametrize(
    ("edit", "expected", "left"),
    [
        ({"helper.py": "SCALE = 3\n"}, [6, 10], "train 1"),
        ({"data/level.txt": "5\n"}, [5, 10], "train 1"),
        ({"data/offset.txt": "11\n"}, [2, 11], "train 0 and measure 1"),
        ({"data/rare.txt": "1\n"}, [2, 10], "train 1"),
        ({"data/session 1.txt": ""}, [2, 11], "train 0 and measure 1"),
    ],
)
def test_an_edit_to_what_the_code_reads_is_computed_anew(lab, edit, expected, left):
    write(lab, edit)
    assert left in run(lab, STUDY)
    assert values(lab / "out") == expected
    assert values(lab / "out" / "earlier" / "001") == [2, 10]


def test_a_change_that_no_file_shows_is_caught_by_what_the_code_does(tmp_path, monkeypatch):
    code = """
import os
import stressrnn as sr

class Shifted(sr.tasks.DelayedComparison):
    def draw(self, n, rng):
        trials = super().draw(n, rng)
        trials.inputs[...] += float(os.environ["SHIFT"])
        return trials

class Offset(sr.experiments.PerNetwork):
    def measure(self, network, task, stress, seed):
        return {"offset": float(os.environ["OFFSET"])}
"""
    write(tmp_path, {"offset.py": code})
    text = STUDY.replace("tones.py:Tones", "offset.py:Shifted")
    monkeypatch.setenv("SHIFT", "0")
    monkeypatch.setenv("OFFSET", "0")
    run(tmp_path, text)
    assert "train 0 and measure 0" in run(tmp_path, text, "--dry-run")
    monkeypatch.setenv("OFFSET", "1")
    assert "train 0 and measure 1" in run(tmp_path, text, "--dry-run")
    monkeypatch.setenv("SHIFT", "0.1")
    printed = run(tmp_path, text, "--dry-run")
    assert "train 1" in printed and "the task now gives other trials" in printed


def test_stale_results_are_not_reused_from_an_export(lab):
    cli("export", lab / "out", lab / "export")
    assert "measure 0" in run(lab, STUDY, "--dry-run", "--reuse", lab / "export", out="new")
    write(lab, {"data/rare.txt": "1\n"})
    assert "train 1" in run(lab, STUDY, "--dry-run", "--reuse", lab / "export", out="new")


def test_the_files_travel_to_a_worker_that_cannot_see_them(lab):
    plan = Plan(reading.read(str(study(lab, STUDY))))
    [planned] = plan.cohorts.values()
    items = planned.items["delay"] + planned.items["offset"]
    pending = backlog.PendingJob(planned, [0], "test", items)
    parcel = pending.parcel(pending.job(RunFolder(lab / "out"), plan), plan)
    shutil.rmtree(lab)
    worker = (
        "import pickle, sys; from stressrnn.study.jobs import execute; "
        "pickle.dump(execute(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)"
    )
    done = pickle.loads(
        subprocess.check_output([sys.executable, "-c", worker], input=pickle.dumps(parcel))
    )
    first, *_, last = done.values[0].values()
    assert first["readings"][0]["values"]["r_squared"] == 2
    assert last["readings"][0]["values"]["offset"] == 10
    assert set(last["read"]) > {"helper.py", "data/level.txt", "data/offset.txt"}

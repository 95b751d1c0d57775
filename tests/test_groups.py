"""Groups are compared like with like: on the same delays, as pairs, and never with themselves."""

import shutil

import made_up
import numpy as np
import pandas as pd
import pytest
from commands import TINY, run, table
from scipy import stats

import stressrnn as sr
from stressrnn.experiments.controls.decoding import Decoding
from stressrnn.experiments.data import Data
from stressrnn.experiments.open_questions.fixed_points import FixedPoints
from stressrnn.experiments.per_network import PerNetwork

LATE = """
networks = 2
network.n_units = 6
training.steps = 2
[[cohort]]
name = "late"
task = { delay_ms = [1500, 2000], evidence = [0.5, 0.75] }
[[experiment]]
kind = "delay"
groups = ["naive", "late"]
delays_ms = [400, 1200, 1800]
n_trials = 30
[[experiment]]
kind = "psychometric"
groups = ["naive", "late"]
evidence = [0.1, 0.75]
n_trials = 30
"""


def regimes(out, experiment, column):
    rows = table(out).query(f"experiment == '{experiment}'").drop_duplicates(["group", column])
    return {group: part["regime"].tolist() for group, part in rows.groupby("group")}


def test_each_cohort_has_its_own_trained_range_and_tests_share_their_delays(tmp_path):
    run(tmp_path, LATE)
    out = tmp_path / "out"
    late = ["short", "short", "trained"]
    assert regimes(out, "delay", "delay_ms") == {"naive": ["trained", "long", "long"], "late": late}
    assert regimes(out, "psychometric", "evidence") == {
        "naive": ["trained", "untrained"],
        "late": ["untrained", "trained"],
    }
    at_400 = table(out).query("delay_ms == 400 and delta == 0 and metric == 'accuracy'")
    means = at_400.groupby("group")["value"].mean()
    first = table(out, "tests").iloc[0]
    assert "400 ms (trained for naive, short for late)" in first["comparison"]
    assert first["estimate"] == pytest.approx(means["naive"] - means["late"])

    (tmp_path / "nets").mkdir()
    for name in set(at_400.query("group == 'late'")["network"]):
        shutil.copy(out / "networks" / f"{name}.npz", tmp_path / "nets")
    from_files = LATE.replace(LATE.splitlines()[6], 'folder = "nets"')
    run(tmp_path, from_files)
    assert regimes(out, "delay", "delay_ms")["late"] == late


def test_a_cohort_that_differs_only_by_name_is_refused(tmp_path):
    text = TINY + 'groups = ["naive", "control"]\n[[cohort]]\nname = "control"\n'
    assert "'naive' and 'control' are made the same way" in run(tmp_path, text, code=2)


FOLDERS = """
[[cohort]]
name = "intact"
folder = "intact"
[[cohort]]
name = "edited"
folder = "edited"
paired_with = "intact"
[[experiment]]
kind = "delay"
delays_ms = 400
n_trials = 50
[[experiment]]
kind = "topology"
"""


@pytest.fixture
def folders(task, tmp_path):
    """Networks of very different densities, each with a copy that lacks one more row."""
    for k in range(7):
        net = sr.Network.create(task, n_units=10, seed=k, connectivity={"e_to_e": 0.2 + k / 10})
        net.save(tmp_path / "intact" / f"mouse {k}.npz")
        thinned = net.replace(w_rec=net.w_rec * (np.arange(10) > 0)[:, None])
        thinned.save(tmp_path / "edited" / f"mouse {k}.npz")
    return tmp_path


def test_edited_copies_are_paired_by_file_name(folders):
    run(folders, FOLDERS)
    tests, metrics = table(folders / "out", "tests"), table(folders / "out")
    density = tests.query("metric == 'density'").iloc[0]
    assert (density["test"], density["n"], density["p"]) == ("paired Wilcoxon", 7, 2 / 2**7)
    accuracy = metrics.query("metric == 'accuracy' and delta == 0").sort_values("network")
    intact, edited = (accuracy.query(f"group == '{g}'")["value"] for g in ("intact", "edited"))
    assert tests["p"][0] == pytest.approx(stats.ttest_rel(intact, edited).pvalue)

    run(folders, FOLDERS.replace('paired_with = "intact"', ""))
    assert table(folders / "out", "tests").query("metric == 'density'")["p"].item() > 0.1


def test_paired_folders_need_the_same_file_names(folders):
    (folders / "edited" / "mouse 3.npz").rename(folders / "edited" / "mouse 33.npz")
    assert "in only one of them, such as mouse 3.npz" in run(folders, FOLDERS, code=2)


def test_folders_that_share_a_network_are_not_tested_as_independent(folders):
    shutil.copy(folders / "intact" / "mouse 0.npz", folders / "edited" / "another name.npz")
    run(folders, FOLDERS.replace('paired_with = "intact"', ""))
    tests = table(folders / "out", "tests")
    assert tests["p"].isna().all() and set(tests["note"]) == {"1 networks are in both groups"}


def one_group(rows, **labels):
    metrics = pd.DataFrame(rows, columns=["network", "metric", "stress", "delta", "value"])
    return Data(
        metrics.assign(group="naive", **labels), {}, ["naive"], 0.5, None, 200, finished=False
    )


def sentences(experiment, data):
    return list(experiment.sentences(data, experiment.analyse(data)))


def test_a_before_and_after_come_from_the_same_networks():
    raw, refit = [0.6, 0.8, 0.1], [0.7, 0.95, np.nan]
    rows = [
        (f"n{k}", metric, "none", 0, value)
        for metric, values in {"accuracy": raw, "accuracy_refit": refit, "r2": raw}.items()
        for k, value in enumerate(values)
    ]
    findings = sentences(Decoding(delays_ms=900), one_group(rows, delay_ms=900))
    assert "from 0.700 to 0.825 (n = 2, and 1 undefined" in findings[0]

    rows = [(f"n{k}", "x", "none", 0, value) for k, value in enumerate(raw)]
    rows += [(f"n{k}", "x", made_up.MAIN, 0.5, value) for k, value in enumerate(refit)]
    [finding] = sentences(PerNetwork(deltas=0.5), one_group(rows))
    assert "0.7 unstressed and 0.825 under" in finding

    rows = [
        (k, metric, *rest) for k, _, *rest in rows for metric in ("n_fixed", "leading_eigenvalue")
    ]
    [finding] = sentences(FixedPoints(deltas=0.5), one_group(rows))
    assert "2 of 3" in finding and "0.7/s unstressed and 0.825 and 0.825/s under" in finding


def test_a_sham_edit_changes_nothing_because_twins_run_the_same_trials(folders):
    for path in (folders / "intact").iterdir():
        sr.load(path).replace(meta={"sham": True}).save(folders / "edited" / path.name)
    run(folders, FOLDERS.replace("n_trials = 50", "n_trials = 7"))
    mse = table(folders / "out").query("metric == 'mse'").sort_values(["network", "delta"])
    intact, sham = (mse.query(f"group == '{g}'")["value"].tolist() for g in ("intact", "edited"))
    assert intact == sham and len(set(intact)) == 14

"""What released versions stored keeps opening, and resumes without training."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from commands import cli, contents, table

import stressrnn as sr
from stressrnn.study import reading
from stressrnn.study.plan import Plan

FIXTURES = Path(__file__).parent / "fixtures"
RELEASED = ("naive_n200-41b34006cb-000", 2880776563095098578)
"""The name and seed of the first naive network under the defaults of version 0.1."""


@pytest.mark.parametrize("name", ["format_1/run", "format_2/run"])
def test_a_run_folder_opens_whole_and_resumes_without_training(tmp_path, name):
    out = shutil.copytree(FIXTURES / name, tmp_path / "run")
    stored, networks = table(out), contents(out, "networks")
    assert "Finished." in cli("status", out)
    cli("report", out)
    assert table(out)[list(stored)].equals(stored)
    shutil.copy(out / "resolved.toml", tmp_path)
    assert "train 0 " in cli("run", tmp_path / "resolved.toml", "--out", out, "--workers", 1)
    assert table(out, "networks")["memory_units"].notna().any()  # all that was new
    assert table(out)[list(stored)].equals(stored) and contents(out, "networks") == networks


def test_a_study_that_leaves_out_the_earlier_defaults_is_told_of_them(tmp_path):
    text = (FIXTURES / "format_1" / "run" / "resolved.toml").read_text()
    (tmp_path / "a.toml").write_text(text.replace("batch_size = 16", ""))
    printed = cli("run", tmp_path / "a.toml", "--out", FIXTURES / "format_1" / "run", "--dry-run")
    assert "train 2" in printed and "batch_size = 16" in printed


def test_an_export_opens_whole(tmp_path):
    out = shutil.copytree(FIXTURES / "format_2" / "export", tmp_path / "export")
    cli("report", out)
    stored = table(FIXTURES / "format_2" / "run")
    assert table(out)[list(stored)].equals(stored)


def test_a_network_of_format_1_opens_whole():
    path = FIXTURES / "format_1" / "network.npz"
    net = sr.load(path)
    with np.load(path) as file:
        for name in set(file) - {"meta"}:
            np.testing.assert_array_equal(getattr(net, name), file[name])
    assert (net.activation, net.dt_ms) == ("softplus", 20)
    assert net.meta["training"][0]["recipe"]["steps"] == 5


def test_format_1_with_a_users_task_and_a_timed_sum_opens_and_trains_nothing(tmp_path):
    lab = shutil.copytree(FIXTURES / "format_1" / "own", tmp_path / "lab")
    out, old, new = lab / "run", "w_i_to_e_up+noise_e@delay", "(w_i_to_e_up+noise_e)@delay"
    stored, networks = table(out), contents(out, "networks")
    printed = cli("report", out)
    assert table(out)[list(stored)].equals(stored.replace(old, new))
    assert "Out of date: delay" in printed and "Out of date: fixed_points" in printed
    assert table(out, "tests").query("experiment == 'delay'")["n"].tolist() == [1] * 4

    text = (out / "resolved.toml").read_text()
    (lab / "study.toml").write_text(text)
    assert repr(new) in cli("run", lab / "study.toml", "--out", out, code=2)
    (lab / "study.toml").write_text(text.replace(old, new))
    assert "train 0 and measure 3" in cli("run", lab / "study.toml", "--out", out, "--workers", 1)
    assert contents(out, "networks") == networks
    before, after = (each.query("experiment == 'delay'") for each in (stored, table(out)))
    for metric in ("accuracy", "mse"):
        np.testing.assert_allclose(
            *(each.query(f"metric == '{metric}'")["value"] for each in (after, before)), rtol=1e-4
        )
    assert set(before.query("metric == 'large'")["value"]) <= {0, 0.5, 1}
    assert after.query("metric == 'large'")["value"].between(0.3, 0.9).all()


def test_the_earlier_defaults_keep_their_names_and_seeds_and_the_new_ones_have_others(tmp_path):
    def first(text):
        (tmp_path / "a.toml").write_text(text + "experiment = { kind = 'topology' }")
        planned = next(iter(Plan(reading.read(str(tmp_path / "a.toml"))).cohorts.values()))
        return planned.cohort.name(0), planned.cohort.network_seed(0)

    earlier = "training = { steps = 12000, batch_size = 16 }\ntask.input_noise_scale = 1\n"
    assert first(earlier) == RELEASED
    name, seed = first("")
    example = sr.examples.load("naive").meta
    assert (name, seed) == (example["name"], example["created"]["seed"]) != RELEASED
    recipe = example["training"][0]["recipe"]
    assert (recipe["steps"], recipe["batch_size"]) == (8000, 32)

"""An export holds every result and no network."""

import shutil

import pytest
from commands import TINY, cli, contents, run

import stressrnn as sr
from stressrnn.engine.compiled_engine import instruction_sets

STUDY = TINY.replace("steps = 10", "steps = 100")  # enough for rounding to reach every network
STUDY += '[[experiment]]\nkind = "stress_response"\nn_trials = 20\n'


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    run(folder, STUDY)
    assert "results of 4 networks" in cli("export", folder / "out", folder / "export")
    return folder


@pytest.fixture
def export(finished, tmp_path):
    return shutil.copytree(finished / "export", tmp_path / "export")


def test_report_rebuilds_everything_from_it(finished, export):
    assert not list(export.rglob("*.npz"))
    assert "Finished." in cli("status", export)
    cli("report", export)
    assert contents(export, "tables") == contents(finished / "out", "tables")
    assert (export / "report.html").read_bytes() == (finished / "out" / "report.html").read_bytes()


def test_slips_with_an_export_name_their_cause(export):
    assert "Its study is" in cli("run", export, "--dry-run", code=2)
    assert "there is no folder" in cli("report", export / "elsewhere", code=2)
    with pytest.raises(sr.InputError, match="whose files it lacks"):
        sr.open_run(export).networks(n_units=12345)


def test_reusing_it_computes_only_what_is_missing_and_a_later_export_only_adds(
    finished, export, tmp_path
):
    assert "measured already" in run(tmp_path, STUDY, "--reuse", export)
    assert "measured already" in run(tmp_path, STUDY)
    assert contents(tmp_path / "out", "tables") == contents(finished / "out", "tables")

    before = contents(export, "results")
    assert "0 of them had new results" in cli("export", tmp_path / "out", export)
    assert contents(export, "results") == before
    assert "train 2 and measure 2" in run(tmp_path, STUDY, "--networks", 3)
    assert "6 networks" in cli("export", tmp_path / "out", export)
    after = contents(export, "results")
    assert len(after) == 2 and before.items() < after.items()
    cli("report", export)
    assert contents(export, "tables") == contents(tmp_path / "out", "tables")


def test_a_new_measurement_trains_its_networks_again_and_keeps_their_results(
    finished, export, tmp_path
):
    more = STUDY + '[[experiment]]\nkind = "energy"\ngroups = "naive"\nn_trials = 20\n'
    printed = run(tmp_path, more, "--reuse", export)
    assert "train 2 and measure 2" in printed and "4 of 4 jobs" in printed
    assert "2 networks must train again" in printed
    trained = contents(tmp_path / "out", "networks")
    assert len(trained) == 2 and trained.items() < contents(finished / "out", "networks").items()


@pytest.mark.skipif(len(instruction_sets()) < 2, reason="needs two builds of the kernel")
def test_results_of_a_network_that_trains_differently_here_are_not_mixed_in(
    finished, export, tmp_path, monkeypatch
):
    monkeypatch.setenv("STRESSRNN_ISA", "portable")  # which rounds as another CPU would
    more = STUDY + '[[experiment]]\nkind = "energy"\nn_trials = 20\n'
    run(tmp_path, more, "--reuse", export)
    run(tmp_path, more, out="fresh")
    there, here = contents(finished / "out", "networks"), contents(tmp_path / "fresh", "networks")
    assert there.items().isdisjoint(here.items())
    assert contents(tmp_path / "out") == contents(tmp_path / "fresh")
    cli("export", tmp_path / "out", export)
    cli("report", export)
    assert contents(export, "tables") == contents(tmp_path / "fresh", "tables")


def test_a_run_and_an_export_cannot_be_written_over_each_other(finished, export, tmp_path):
    assert "give it as --reuse" in run(tmp_path, STUDY, out="export", code=2)
    assert "a folder each" in cli("export", export, finished / "out", code=2)
    assert "holds other files" in cli("export", export, tmp_path, code=2)


def test_an_export_is_not_shrunk_by_that_of_a_smaller_study(finished, export, tmp_path):
    before = contents(export, "results"), (export / "plan.json").read_bytes()
    run(tmp_path, STUDY, "--networks", 1, "--reuse", export)
    assert "2 networks that this run's study lacks" in cli(
        "export", tmp_path / "out", export, code=2
    )
    assert (contents(export, "results"), (export / "plan.json").read_bytes()) == before


def test_a_damaged_part_is_named(export):
    [part] = (export / "results").iterdir()
    part.write_bytes(part.read_bytes()[:-20])
    assert f"{part} is damaged" in cli("report", export, code=2)

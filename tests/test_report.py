"""Every experiment from end to end, and reports of runs that went badly."""

import html
import re
import shutil

import looking
import numpy as np
import pytest
from commands import cli, run, table
from PIL import Image

import stressrnn as sr
from stressrnn.study import gathering, reading
from stressrnn.study.catalog import KINDS
from stressrnn.study.folder import RunFolder
from stressrnn.study.plan import Plan

DRAWS = True
TWO = 'stress = ["w_i_to_e_up", "r_e_down"]'
DELAYS = "n_trials = 20\ndelays_ms = [400, 1000]"
SHRUNKEN = {
    "stress_response": "n_trials = 20",
    "psychometric": "n_trials = 20\nevidence = [0.01, 0.5]",
    "delay": DELAYS,
    "mechanisms": f"n_trials = 10\nrealisations = 2\n{TWO}\nsignatures = 'paper'",
    "geometry": "n_trials = 20",
    "energy": "n_trials = 20",
    "topology": "",
    "fixed_points": "n_starts = 2",
    "decoding": "n_trials = 50\ndelays_ms = 100",
    "screen": 'n_trials = 20\ndeltas = [0, 0.5]\ncandidates = ["r_e_down", "r_down"]\n'
    'signatures.h_e_to_e = "down"',
    "untrained": f"n_trials = 10\nrealisations = 2\n{TWO}",
    "topology_nulls": "n_draws = 2",
    "combinations": 'n_trials = 20\ndeltas = [0.1, 0.2]\npartners = "r_e_down"',
    "stability": "n_trials = 1\ndeltas = 0.5",
    "importance": "n_trials = 10",
    "behaviour": "n_trials = 50\ndeltas = 0.5",
    "dose_response": 'n_trials = 20\ntreatment = "r_i_down"\ndoses = 0.1',
    "recovery": "n_trials = 20\nsteps = 2",
    "plasticity": "n_trials = 20\nrule = { stressor_trials = 20, rest_trials = 20 }",
}
TRAIN_THEIR_OWN = {
    "tradeoff": f"{DELAYS}\nsizes = [6, 10]\ntrain_deltas = [0.25, 0.5]",
    "training_controls": DELAYS,
    "specificity": f"n_trials = 20\n{TWO}",
    "sweep": 'n_trials = 20\nsetting = "training.learning_rate"\nvalues = 0.01',
    "recipes": "draws = 3\nvary.training.learning_rate = { between = [0.001, 0.01] }\n"
    'findings = { name = "Wired", experiment = "topology", metric = "density", higher = "naive" }',
}
NASTY = "=1+1 <script>$x^$</script> ../../é"


def experiments(settings):
    return "".join(
        f'[[experiment]]\nkind = "{kind}"\n{lines}\n' for kind, lines in settings.items()
    )


def as_a_small_png(figure):
    """Draws all of it, in a fraction of the time of three formats."""
    return {"png": figure._repr_png_()}


def visible(out):
    page = (out / "report.html").read_text(encoding="utf-8")
    return html.unescape(re.sub(r"<style>.*</style>|<[^>]*>", " ", page, flags=re.DOTALL))


def assert_no_stray_nan(out):
    assert not re.findall(
        r".{0,80}\b(?:nan|NaN|inf|None)\b(?! fits| has been).{0,40}", visible(out)
    )
    metrics, tests = table(out), table(out, "tests")
    assert metrics.loc[~np.isfinite(metrics["value"]), "note"].notna().all()
    assert tests.loc[tests["p"].isna(), "note"].notna().all()


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    folder = tmp_path_factory.mktemp("everything")
    top = "networks = 3\nnetwork = { n_units = 10, spectral_radius = 0.9 }\ntraining.steps = 10\n"
    run(
        folder,
        top + experiments(dict.fromkeys(KINDS, "") | SHRUNKEN | TRAIN_THEIR_OWN),
        "--workers",
        2,
    )
    return folder / "out"


@pytest.fixture(scope="module")
def results(everything):
    return sr.open_run(everything)


def test_every_experiment_gives_findings_a_figure_and_rows(everything, results):
    assert set(KINDS) == set(table(everything)["experiment"])
    assert all(kind == experiment.kind for kind, experiment in KINDS.items())
    assert all(results.findings.values())
    assert set(table(everything, "tests")["experiment"]) == KINDS.keys() - {"screen"}
    for kind in (*KINDS, "training"):
        assert (everything / "figures" / f"{kind}.png").stat().st_size > 5000
        assert (
            b"/FontFile2" in (everything / "figures" / f"{kind}.pdf").read_bytes()
        )  # TrueType text
        assert "</text>" in (everything / "figures" / f"{kind}.svg").read_text()
    assert {"group", "candidate", "delta", "misfit", "rank", "consistent"} <= set(
        table(everything, "screen")
    )
    assert_no_stray_nan(everything)
    page = (everything / "report.html").read_text()
    assert not re.search(r'(src|href)="(?!data:|#)', page) and "agree with the paper" not in page


def test_every_figure_is_fit_to_print(everything, results):
    for kind in (*KINDS, "training"):
        figure = results.figure(kind)
        assert round(25.4 * figure.get_figwidth()) in (89, 183), kind
        assert looking.faults(figure) == [], kind
    with Image.open(everything / "figures" / "delay.png") as png:
        assert png.width == int(183 / 25.4 * 300)


def test_each_file_of_a_figure_can_be_drawn_afresh_by_its_name(everything, results):
    [key] = (everything / "figures").glob("*.key.png")
    figure = results.figure(key.stem)
    with Image.open(key) as png:
        assert png.width == int(figure.get_figwidth() * 300)


def test_the_first_screen_has_the_answer_and_a_picture_and_nothing_overflows(everything, tmp_path):
    for screen in looking.in_a_browser(everything / "report.html", tmp_path):
        assert screen["answer"] < 1 and screen["picture"] < 1
        assert screen["overflow"] == 0 and screen["broken"] == [] and screen["links"] > len(KINDS)


def test_what_is_not_folded_away_has_no_code_names_and_explains_each_term_once(everything):
    page = (everything / "report.html").read_text().partition('<h2 id="methods">')[0]
    folded = r'<style>.*?</style>|<details>.*?</details>|<div class="caution.*?</div>|<[^>]*>'
    text = re.sub(folded, " ", page, flags=re.DOTALL)
    assert not re.findall(r"\S*\w_\w\S*| p = ", text)
    assert page.count("<dfn>Resilient</dfn>") == 1 and page.index("<dfn>Resilient") < page.index(
        "<h2"
    )


def test_networks_at_chance_get_no_verdict_and_no_screen(everything):
    verdicts = table(everything, "sweep_verdicts")
    assert set(verdicts["verdict"]) == {"no verdict"}
    assert verdicts["because_of"].str.contains("nearer to chance").all()
    assert not table(everything, "screen")["consistent"].any()
    assert "No answer: 3 of 3 networks are nearer to chance" in visible(everything)


def test_rows_are_unique_and_the_tables_follow_from_them(everything):
    metrics = table(everything)
    assert not metrics.duplicated(
        [column for column in metrics if column not in ("value", "note", "engine")]
    ).any()
    r_e = metrics.query(
        "experiment == 'mechanisms' and metric == 'r_e' and trained_under == 'r_e_down'"
    )
    wide = r_e.pivot(index="network", columns="delta", values="value")
    cell = table(everything, "mechanisms_changes").query(
        "group == 'resilient' and stress == 'r_e_down' and metric == 'r_e' and delta == 1"
    )
    assert cell["median"].item() == pytest.approx(
        (100 * (wide[1] / wide[0] - 1)).median(), rel=1e-6
    )

    own = metrics.query(
        "experiment == 'specificity' and metric == 'accuracy' and trained_under == "
        "'r_e_down' and stress == 'w_i_to_e_up'"
    )
    cell = table(everything, "specificity_matrix").query(
        "trained_under == 'r_e_down' and stress == 'w_i_to_e_up'"
    )
    assert (cell["n"].item(), cell["mean"].item()) == (3, pytest.approx(own["value"].mean()))


def test_control_cohorts_are_made_as_they_say(everything):
    metrics = table(everything)

    def first(experiment, group, query="delta == 0"):
        name = metrics.query(f"experiment == '{experiment}' and group == '{group}' and {query}")[
            "network"
        ].iloc[0]
        return sr.load(everything / "networks" / f"{name}.npz")

    terms = {
        g: first("training_controls", g).meta["training"][0]["stress"]["terms"][0]
        for g in ("dispersion only", "shift only", "state noise")
    }
    assert [terms["dispersion only"][key] for key in ("delta", "dispersion")] == [[0, 0], 0.2]
    assert [terms["shift only"][key] for key in ("delta", "dispersion")] == [[0, 0.5], 0]
    assert terms["state noise"]["sigma"] == [0, 0.1]
    assert (
        first("sweep", "naive", "variant == 0.01").meta["training"][0]["recipe"]["learning_rate"]
        == 0.01
    )
    untrained = first("untrained", "untrained")
    made = sr.Network.create(sr.tasks.DelayedComparison(), **untrained.meta["created"])
    np.testing.assert_array_equal(untrained.w_rec, made.w_rec)


def test_an_unfinished_run_says_what_it_lacks(everything, tmp_path, monkeypatch):
    monkeypatch.setattr("stressrnn.plot.style.files_of", as_a_small_png)
    out = shutil.copytree(everything, tmp_path / "out")
    for path in (out / "results").iterdir():
        if not (path.name.startswith("w_i_to_e_up_0.5_n10") and "-001" in path.name):
            path.unlink()
    cli("report", out)
    assert "Unfinished: delay has 1 of its 6 networks" in visible(
        out
    ) and "Nothing could be computed" in visible(out)
    assert_no_stray_nan(out)
    shutil.rmtree(out / "results")
    cli("report", out)
    assert table(out).empty


def test_silent_runaway_and_single_networks_under_awkward_names(task, small, tmp_path):
    silent = small.replace(w_in=0 * small.w_in, x0=np.full(20, -1), noise=0)
    wild = small.replace(w_rec=small.w_rec * np.where(small.sign > 0, 1e3, 0))
    for folder, nets in {
        "silent": [silent, silent.replace(x0=np.full(20, -2))],
        "wild": [wild],
        "mixed": [small, silent, wild],
    }.items():
        (tmp_path / folder).mkdir()
        for k, net in enumerate(nets):
            net.save(tmp_path / folder / f"{k}.npz")
    cohorts = {"silent": "silent", "_wild": "wild", NASTY: "mixed"}
    text = f"title = '{NASTY}'\n" + "".join(
        f"[[cohort]]\nname = '{name}'\nfolder = '{folder}'\n" for name, folder in cohorts.items()
    )
    settings = {kind: lines for kind, lines in SHRUNKEN.items() if kind != "untrained"}
    settings["topology"] = f"name = '{NASTY}'"
    before = set(tmp_path.parent.iterdir())
    run(tmp_path, text + experiments(settings), "--workers", 2)

    out = tmp_path / "out"
    for reason in (
        "no step has any inhibition",
        "baseline rates never vary",
        "diverged",
        "needs at least 2 networks",
    ):
        assert reason in visible(out)
    assert_no_stray_nan(out)
    assert NASTY in visible(out) and "<script" not in (out / "report.html").read_text(
        encoding="utf-8"
    )
    assert f"'{NASTY}" in set(table(out)["group"]) & set(table(out, "tests")["experiment"])
    assert {path.name for path in tmp_path.iterdir()} == {
        "silent",
        "wild",
        "mixed",
        "out",
        "study.toml",
    }
    assert not {path for path in set(tmp_path.parent.iterdir()) - before if path.is_file()}


def test_only_the_papers_settings_are_judged(tmp_path):
    changes = {
        "topology": "",
        "delay": "n_trials = 5",
        "energy": "stress = 'w_up'",
        "geometry": "network.n_units = 50",
    }
    (tmp_path / "a.toml").write_text(experiments(changes))
    folder = RunFolder.create(tmp_path / "out")
    folder.adopt(Plan(reading.read(str(tmp_path / "a.toml"))).manifest(), "")
    printed = cli("report", folder.path)
    assert "18 not run" in printed and "agree with the paper" not in visible(folder.path)
    sections = gathering.read(folder, folder.plan(), {}).sections
    assert [section.has_the_papers_settings for section in sections] == [True, True, False, False]


class Timed(sr.tasks.DelayedComparison):
    def score(self, trials, outputs):
        return super().score(trials, outputs) | {"peak_time_ms": 20 * outputs[:, :, 0].argmax(1)}


def test_cell_types_and_own_scores_get_tests_and_panels_in_the_studys_own_look(tmp_path):
    long = "networks that were trained for a while with a lot of noise"
    quick = {"n_trials": 20, "deltas": 0.5, "groups": ["naive", long]}
    look = {"width_mm": 140, "font": "DejaVu Serif", "font_size": 8, "colours": {"naive": "red"}}
    study = {
        "question": "Do <PV> cells matter?",
        "networks": 2,
        "task": Timed,
        "network": {"n_units": 12, "i_types": {"pv": 0.5, "sst": 0.5}},
        "training": {"steps": 1},
        "figures": look | {"labels": {"r_sst": "Somatostatin"}},
        "cohort": {"name": long, "trained_under": "noise"},
        "experiment": [
            {"kind": "stress_response", "stress": "w_pv_to_e_up+(silence_sst@delay)", **quick},
            {"kind": "delay", "delays_ms": [400, 500], **quick},
            {"kind": "mechanisms", "stress": "r_pv_up", "realisations": 1, **quick},
            {
                "kind": "mechanisms",
                "name": "judged",
                "stress": "r_pv_up",
                "realisations": 1,
                **quick,
            }
            | {"signatures": {"R_SST": "down"}},
        ],
    }
    results = sr.run_study(study, out=tmp_path / "out", workers=1)
    tested = results.tests.groupby("experiment")["metric"].agg(set)
    for name in ("stress_response", "mechanisms"):
        assert {"r_pv", "h_sst_to_e", "peak_time_ms"} <= tested[name]
    assert "peak_time_ms" in tested["delay"]
    assert (
        "judged_signatures" in results.table_names
        and "mechanisms_signatures" not in results.table_names
    )
    assert "signature" not in " ".join(results.findings["mechanisms"])
    assert "<h1>Do &lt;PV&gt; cells matter?</h1>" in (tmp_path / "out" / "report.html").read_text()

    for name in ("delay", "mechanisms", "stress_response"):
        figure = results.figure(name)
        assert looking.faults(figure) == [], name
    drawn = looking.drawn_text(figure)
    words = {" ".join(text.get_text().split()) for text in drawn}
    assert {"Peak time (ms)", "Firing rate of PV cells", "Somatostatin"} <= words
    assert {text.get_fontname() for text in drawn} == {"DejaVu Serif"}
    assert figure.get_figwidth() == pytest.approx(140 / 25.4)
    assert figure.legends[0].legend_handles[0].get_color() == "red"
    for wrong, message in (
        ({"font": "Arail 9"}, "unknown font"),
        ({"colours": {"a": "rouge"}}, "colour"),
    ):
        with pytest.raises(sr.InputError, match=message):
            sr.plan_study(study | {"figures": wrong})

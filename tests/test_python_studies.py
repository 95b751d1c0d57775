"""Studies run from a script, the prompt and a notebook, with classes that are made there."""

import io
import shutil
import subprocess
import sys

import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest
from commands import cli, contents, run, table
from matplotlib.figure import Figure

import stressrnn as sr
from stressrnn._util import progress
from stressrnn._util.code_digest import Walk

DRAWS = True
SMALL = {"networks": 2, "network": {"n_units": 8}, "training": {"steps": 5}}

CELLS = [
    """\
import stressrnn as sr

class Side(sr.tasks.EpochTask):
    def draw(self, n, rng):
        epochs = self.timeline(n, rng, cue=self.stimulus_ms, delay=self.delay_ms)
        right = rng.random(n) < 0.5
        channels = [epochs["cue"] * side[:, None] for side in (~right, right)]
        return self.assemble(rng, epochs, channels, sr.tasks.choice(right))""",
    """\
study = {"networks": 2, "task": Side(), "network": {"n_units": 10}, "training": {"steps": 50}}
results = sr.run_study(study | {"experiment": {"kind": "delay", "n_trials": 20}}, workers=2)
results""",
    """\
naive = results.networks(group="naive")
naive[0]""",
    """\
figure = results.figure("delay")
figure.axes[0].set_title("Restyled")
figure.savefig("delay.svg")
figure""",
]


def test_in_a_real_notebook_a_task_from_a_cell_runs_on_two_workers(tmp_path):
    assert sum(len(cell.splitlines()) for cell in CELLS) < 20
    again = [CELLS[0], CELLS[1], CELLS[0].replace("< 0.5", "< 0.6"), CELLS[1]]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS + again)))
    resources = {"metadata": {"path": str(tmp_path)}}
    nbclient.NotebookClient(notebook, timeout=300, resources=resources).execute()
    printed = ["".join(each.get("text", "") for each in cell.outputs) for cell in notebook.cells]
    shown = [cell.outputs[-1].data for cell in notebook.cells[1:4]]

    assert "train 4 and measure 4 networks. Running on 2 workers" in printed[1]
    assert "jobs, " in printed[1] and "%|" in printed[1]  # a bar
    assert "On trained delays" in shown[0]["text/html"]
    assert "50 steps of Side" in shown[1]["text/html"]
    assert shown[2]["image/png"] and "Restyled" in (tmp_path / "delay.svg").read_text()
    assert "measured already" in printed[5]  # the same cell, run again
    assert "train 4" in printed[7]  # and edited
    assert "Report: " in cli("report", tmp_path / "runs" / "study")


PROGRAM = """\
import numpy as np
import stressrnn as sr
import helper
LEVELS = np.array([1.0, 2.0])

class Level(sr.experiments.PerNetwork):
    def measure(self, network, task, stress, seed):
        return {"level": helper.scaled(LEVELS.sum()) + np.loadtxt("offset.txt")}

study = {"networks": 1, "network": {"n_units": 5}, "training": {"steps": 1}}
results = sr.run_study(study | {"experiment": Level(groups="naive")}, "out", workers=1)
print("level", results.metrics["value"].mean())
"""


def test_a_script_needs_no_main_guard_and_the_prompt_works_too(tmp_path):
    def level(*arguments, **options):
        command = [sys.executable, "-B", *arguments]
        done = subprocess.run(command, cwd=tmp_path, text=True, capture_output=True, **options)
        assert done.stdout.count("level") == 1 and "Traceback" not in done.stderr, done.stderr
        return float(done.stdout.split()[-1])

    (tmp_path / "script.py").write_text(PROGRAM)
    (tmp_path / "helper.py").write_text("def scaled(x):\n    return 10 * x\n")
    (tmp_path / "offset.txt").write_text("1")
    assert level("script.py") == 31
    (tmp_path / "helper.py").write_text("def scaled(x):\n    return 100 * x\n")
    assert level("-i", input=PROGRAM) == 301


def digest_of(code):
    names = {"__name__": "__main__", "sr": sr, "np": np}
    exec(code, names)
    return Walk(names["Mine"]).digest


MINE = """
GAIN, inputs = np.ones(2), 0
def twice(x, factor=2): return [factor * each for each in x]
class Mine(sr.experiments.PerNetwork):
    level: float = 1
    def measure(self, network, task, stress, seed): return {"x": twice(GAIN)[0], "y": task.inputs}
    def figure(self, data, analysis): return 1
"""


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("np.ones(2)", "np.zeros(2)", True),
        ("factor=2", "factor=3", True),
        ("factor * each", "factor + each", True),
        ("level: float = 1", "level: float = 2", True),
        ('"x"', '"z"', True),
        ("(2), 0", "(2), 1", False),  # a variable that only shares its name with an attribute
        ("class Mine", "# a comment\n\nclass Mine", False),
        ("return 1", "return 2", False),  # the figure measures nothing
    ],
)
def test_a_class_from_a_cell_is_known_by_what_it_computes_with(old, new, counts):
    assert (digest_of(MINE) != digest_of(MINE.replace(old, new))) == counts


def test_a_class_that_cannot_travel_is_refused_before_any_work(tmp_path):
    generator = (k for k in range(3))

    class Holding(sr.experiments.PerNetwork):
        def measure(self, network, task, stress, seed):
            return {"x": float(generator is None)}

    with pytest.raises(sr.InputError, match="cannot be sent to a worker"):
        sr.run_study(SMALL | {"experiment": Holding}, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("pass", "must define measure"),
        ("def mesure(self): pass", "Did you mean 'measure'"),
        ("def analyze(self, data): pass", "Did you mean 'analyse'"),
        ("def measure(self, network): pass", "must take"),
        ("def measure(self, *given): return 1.0", "must return a dict"),
        ("def measure(self, *given): return undefined", "Mine.measure, line 2: NameError"),
    ],
)
def test_an_experiment_that_cannot_work_is_refused_before_any_work(tmp_path, body, cause):
    names = {"__name__": "__main__", "sr": sr}
    with pytest.raises(sr.InputError, match=cause):
        exec(f"class Mine(sr.experiments.PerNetwork):\n    {body}", names)
        sr.run_study(SMALL | {"experiment": names["Mine"]}, tmp_path / "out")
    assert not (tmp_path / "out").exists()


OWN = """
import matplotlib.pyplot as plt
import stressrnn as sr

class Heaviest(sr.experiments.PerNetwork):
    heading = "The <b>heaviest</b> synapse"

    def measure(self, network, task, stress, seed):
        return {"weight": network.w_rec.max()}

    def analyse(self, data):
        analysis = sr.experiments.Analysis(findings=["A sentence of my own."])
        weights = data.baseline("weight", group=data.groups)
        analysis.test("all against 0", "weight", sr.analysis.statistics.t_test(weights))
        analysis.tables["By network"] = weights.rename_axis("network")
        return analysis

    def figure(self, data, analysis):
        figure, ax = plt.subplots(figsize=(3, 2))
        ax.plot(data.baseline("weight", group=data.groups).to_numpy())
        return figure

    def caption(self, data):
        return "My caption."

    def method(self):
        return "My method."
"""
STUDY = """
networks = 2
network.n_units = 8
training.steps = 5
experiment = [{ kind = "heaviest.py:Heaviest" }, { kind = "topology", network.n_units = 6 }]
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    (folder / "heaviest.py").write_text(OWN)
    run(folder, STUDY)
    return folder


def test_a_users_tests_sentences_figure_and_method_are_used(lab):
    page = (lab / "out" / "report.html").read_text()
    for text in (
        "&lt;b&gt;heaviest",
        "A sentence of my own.",
        "My caption. Networks: 2",
        "My method.",
    ):
        assert text in page
    assert "For weight (all against 0), the mean is" in page
    results = sr.open_run(lab / "out")
    assert results.tests["comparison"][0] == "all against 0"
    [own] = [name for name in results.table_names if name.startswith("heaviest_by-network")]
    weights = [
        net.w_rec.max()
        for net in results.networks(experiment="heaviest", group=["naive", "resilient"])
    ]
    np.testing.assert_allclose(results.table(own)["weight"], weights)


def test_they_outlive_the_users_code_in_a_copy_and_in_an_export(lab, tmp_path):
    copy = shutil.copytree(lab / "out", tmp_path / "copy")
    sr.open_run(copy).export(tmp_path / "export")
    for folder in (copy, tmp_path / "export"):
        cli("report", folder)
        assert contents(folder, "tables", "figures") == contents(lab / "out", "tables", "figures")
        assert (folder / "report.html").read_bytes() == (lab / "out" / "report.html").read_bytes()
    assert sr.open_run(copy).figure("heaviest").axes[0].images

    names = {"__name__": "__main__"}
    exec(OWN, names)
    assert sr.open_run(copy, experiments=names["Heaviest"]).figure("heaviest").axes[0].lines
    exec(OWN.replace(".max()", ".min()"), names)
    with pytest.raises(sr.InputError, match="is not the one that measured"):
        sr.open_run(copy, experiments=names["Heaviest"])

    next(copy.glob("results/naive_n8-*")).unlink()
    assert "heaviest lacks its own tests and figure" in cli("report", copy)
    assert "A sentence of my own." not in (copy / "report.html").read_text()


def test_editing_a_figure_measures_nothing_again(lab, tmp_path):
    lab = shutil.copytree(lab, tmp_path / "lab")
    (lab / "heaviest.py").write_text(OWN.replace("My caption.", "Another caption."))
    assert "measured already" in run(lab, STUDY)
    assert "Another caption." in (lab / "out" / "report.html").read_text()
    (lab / "heaviest.py").write_text(OWN.replace(".max()", ".min()"))
    assert "train 0 and measure 4" in run(lab, STUDY, "--dry-run")


def test_results_are_the_tables_and_networks_of_the_folder(lab, monkeypatch):
    monkeypatch.chdir(lab)
    results = sr.open_run("out")
    monkeypatch.chdir(lab.parent)
    for name, ours in (("metrics", results.metrics), ("tests", results.tests)):
        stored = table(lab / "out", name)
        pd.testing.assert_frame_equal(
            ours[["experiment", "metric"]], stored[["experiment", "metric"]], check_dtype=False
        )
    np.testing.assert_allclose(results.metrics["value"], table(lab / "out")["value"])
    assert [net.n_units for net in results.networks(group="naive", n_units=6)] == [6, 6]
    assert len(results.networks()) == 8
    assert isinstance(results.figure("training"), Figure)
    assert results.figure("topology") is not results.figure("topology")
    assert "<b>heaviest</b> synapse" not in results._repr_html_()


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda r: r.networks(group="naive"), "2 cohorts have .* by n_units"),
        (lambda r: r.networks(group="niave"), "Did you mean 'naive'"),
        (lambda r: r.networks(gruop="naive"), "Did you mean 'group'"),
        (lambda r: r.networks(n_units=6, experiment="heaviest"), "no cohort has"),
        (lambda r: r.table("sumary"), "Did you mean 'summary'"),
        (lambda r: r.figure("topolgy"), "Did you mean 'topology'"),
        (lambda r: sr.open_run(r.path / "tables"), "not a stressrnn run folder"),
        (lambda r: sr.run_study(SMALL, worker=2), "Did you mean 'workers'"),
        (lambda r: sr.run_study(SMALL | {"experiment": dict}), "not a subclass of Experiment"),
        (lambda r: sr.run_study([SMALL]), "expected a study"),
    ],
)
def test_a_wrong_request_is_refused_with_its_cause(lab, ask, cause):
    with pytest.raises(sr.InputError, match=cause):
        ask(sr.open_run(lab / "out"))


def test_an_export_says_that_it_has_no_networks(lab, tmp_path):
    sr.open_run(lab / "out").export(tmp_path / "export")
    with pytest.raises(sr.InputError, match="whose files it lacks"):
        sr.open_run(tmp_path / "export").networks()


def test_drawing_leaves_matplotlibs_settings_alone(lab):
    import matplotlib

    with matplotlib.rc_context({"font.size": 31}):
        before = dict(matplotlib.rcParams.copy())
        sr.open_run(lab / "out").figure("topology").savefig(io.BytesIO(), format="pdf")
        assert dict(matplotlib.rcParams.copy()) == before


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("stream", [Terminal, io.StringIO])
def test_long_calls_show_progress_only_where_someone_is_watching(stream, task, small, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BEFORE_A_BAR", 0)
    monkeypatch.setattr(sys, "stderr", shown := stream())
    sr.train(small, task, steps=2)
    sr.evaluate(small, task, n_trials=2)
    seen = [title in shown.getvalue() for title in ("Training:", "Evaluating:")]
    assert seen == [stream is Terminal] * 2


def test_networks_and_runs_show_users_text_as_text(task, small):
    named = small.replace(meta={"name": "<script>"})
    assert "&lt;script&gt;" in named._repr_html_() and "16 e, 4 i" in named._repr_html_()
    assert "(2, 100, 20)" in sr.simulate(small, task.sample(2))._repr_html_()

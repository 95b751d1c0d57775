"""Reading and planning, which simulate nothing."""

import subprocess
import sys
import tomllib

import pytest
import tomli_w
from commands import TINY, cli, study
from hypothesis import given
from hypothesis import strategies as st

from stressrnn import InputError, presets
from stressrnn._util import files
from stressrnn.study import reading
from stressrnn.study.plan import Plan

CLEAN = """seed = 1
networks = 2
[network]
n_units = 20
[training]
steps = 10000
[[experiment]]
kind = "delay"
stress = "w_e_to_e_down"
deltas = [1.0]
groups = ["naive"]
"""
AS_TYPED = [
    "\ufeff" + CLEAN,
    CLEAN.replace("\n", "\r\n"),
    CLEAN.replace("[1.0]", "1").replace('["naive"]', '" Naive "'),
    CLEAN.replace("10000", "1e4").replace("= 20", "= 20.0"),
    CLEAN.upper(),
    CLEAN.replace("[[experiment]]", "[experiment]")
    .replace('"delay"', '" delay "')
    .replace("\n", "  # a note\n"),
    CLEAN.replace("seed = 1\nnetworks = 2", "networks = 2\nseed = 1").replace(
        "n_units", "tau_ms = 100\nnoise = 0.02\nn_units"
    ),
    CLEAN.replace("[network]", "[task]\ndelay_ms = [400, 900]\n[network]"),
]


def plan(path, networks=None):
    return Plan(reading.read(str(path), networks))


def work(planned):
    return {
        each.cohort.name(k): {i.key for items in each.items.values() for i in items}
        for each in planned.cohorts.values()
        for k in range(each.size)
    }


@pytest.mark.parametrize("typed", AS_TYPED)
def test_a_file_as_typed_plans_the_same_work(tmp_path, typed):
    (tmp_path / "é tude.toml").write_bytes(typed.encode())
    assert work(plan(tmp_path / "é tude.toml")) == work(plan(study(tmp_path, CLEAN)))


@pytest.mark.parametrize(
    ("old", "new", "retrains"),
    [
        ("seed = 1", "seed = 2", True),
        ("n_units = 20", "n_units = 20\nnoise = 0.03", True),
        ("steps = 10000", "steps = 10000\ndale = 'clip'", True),
        ("[network]", "[task]\ninput_noise = 0.1\n[network]", True),
        ("[1.0]", "[1.0]\nn_trials = 5", False),
        ("[1.0]", "[1.0]\ndispersion = 0.1", False),
    ],
)
def test_a_scientific_setting_changes_what_is_stored(tmp_path, old, new, retrains):
    before, after = (work(plan(study(tmp_path, text))) for text in (CLEAN, CLEAN.replace(old, new)))
    assert before.keys().isdisjoint(after) if retrains else before.keys() == after.keys()
    assert before != after


def test_a_curriculum_is_the_same_however_it_is_typed(tmp_path):
    clean, typed = (
        work(
            plan(study(tmp_path, CLEAN.replace("[training]", f"[training]\ncurriculum = {stage}")))
        )
        for stage in (
            "[{ steps = 10, task = { delay_ms = [100.0, 100.0] } }]",
            "{ Task.Delay_ms = 100, steps = 1e1 }",
        )
    )
    assert clean == typed != work(plan(study(tmp_path, CLEAN)))


def test_new_numerics_reuse_nothing(tmp_path, monkeypatch):
    before = work(plan(study(tmp_path, CLEAN)))
    for module in ("design", "measurement"):
        monkeypatch.setattr(f"stressrnn.experiments.{module}.NUMERICS", -1)
    after = work(plan(study(tmp_path, CLEAN)))
    assert before.keys().isdisjoint(after) and set.union(*before.values()).isdisjoint(
        set.union(*after.values())
    )


def test_the_paper_is_1100_networks_with_independent_seeds():
    planned = plan("paper")
    cohorts = [each.cohort for each in planned.cohorts.values()]
    assert (
        len(work(planned)) == len({c.network_seed(k) for c in cohorts for k in range(50)}) == 1100
    )
    at_200 = [c.trained_under.delta for c in cohorts if c.circuit.n_units == 200]
    assert (at_200.count(0), at_200.count(0.5), len(at_200), len(cohorts)) == (1, 8, 14, 22)
    assert work(plan("paper", 2)).items() <= work(planned).items()
    assert work(plan("demo")).keys() <= work(planned).keys()


def test_a_dry_run_estimates_and_writes_nothing(tmp_path):
    printed = cli("run", "Paper", "--dry-run", "--networks", 2, "--out", tmp_path / "out")
    assert (
        "44 distinct networks in 22 cohorts" in printed
        and "Estimated time" in printed
        and " MB" in printed
    )
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", presets.names())
def test_a_preset_can_be_written_out_and_its_resolved_form_is_the_same_study(tmp_path, name):
    cli("init", name, tmp_path / "mine.toml")
    cli("init", name, tmp_path / "mine.toml")  # which changes nothing
    edited = study(tmp_path, "seed = 1", "edited.toml")
    assert "exists, with other contents" in cli("init", name, edited, code=2)
    assert edited.read_text() == "seed = 1"
    study(
        tmp_path,
        (tmp_path / "mine.toml").read_text().replace("draws = 60", "draws = 2"),
        "mine.toml",
    )
    planned = plan(tmp_path / "mine.toml", 2)
    resolved = plan(study(tmp_path, tomli_w.dumps(planned.study.resolved())))
    assert work(resolved) == work(planned)


def test_cohorts_can_have_numbers_of_their_own(tmp_path):
    text = TINY + "[[cohort]]\ntrained_under = 'w_i_to_e_up'\nnetworks = 5"
    assert [each.size for each in plan(study(tmp_path, text)).cohorts.values()] == [2, 5]
    assert [each.size for each in plan(study(tmp_path, text), 3).cohorts.values()] == [3, 3]


def experiment(*lines, top=""):
    return "\n".join([top, "[[experiment]]", *lines])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no [[experiment]]"),
        ("seed = = 1", "line 1"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("#" * 2**21, "larger than the limit"),
        (TINY.replace("seed", "sead"), "unknown key 'sead'. Did you mean 'seed'"),
        (
            TINY.replace("n_units", "n_unit"),
            "network: unknown key 'n_unit'. Did you mean 'n_units'",
        ),
        (
            TINY.replace("topology", "topolgy"),
            "experiment 1: unknown kind 'topolgy'. Did you mean 'topology'",
        ),
        (TINY.replace("= 8", "= 1e9"), "network: n_units: should be less than or equal to 5000"),
        (TINY.replace("= 10", "= 2.5"), "training: steps: should be a valid integer"),
        (TINY.replace("= 2", "= 1e5"), "the number of networks in a study"),
        (TINY.replace("= 2", "= true"), "true or false"),
        (TINY + "stress = 'w_i_to_e'", "Did you mean 'w_i_to_e_up'"),
        (TINY + "stress = 'r_pv_up'", "unknown population 'pv'"),
        (TINY + "stress = 'r_up@pause'", "unknown epoch 'pause'"),
        (TINY + "groups = 'niave'", "Did you mean 'naive'"),
        (TINY + "name = 'Training'", "is taken"),
        (TINY + "[task]\nstimulus_ms = 5", "shorter than one step"),
        (TINY + "[task]\ndt_ms = 110", "at most tau_ms"),
        (TINY + "[task]\nkind = 'mine.py:Task'", "cannot read"),
        (TINY + "[[cohort]]\ntrained_under = 'w_up'\nnetworks = 3", "no experiment uses"),
        (TINY + "[[cohort]]\nname = 'a'\nfolder = 'missing'", "is not a folder"),
        (TINY + "[[cohort]]\nname = 'a'\ntrained_under = 'w_up'", "no experiment uses 'a'"),
        (TINY + "[cluster]\nqueue = 'a; b'", "cluster: queue"),
        (experiment("kind = 'delay'", "deltas = nan"), "finite"),
        (experiment("kind = 'delay'", "deltas = 1.5", "stress = 'w_down'"), "below -1"),
        (experiment("kind = 'delay'", "delays_ms = 5"), "shorter than one step"),
        (experiment("kind = 'psychometric'", top="task.kind = 'go_nogo'"), "has no evidence"),
        (experiment("kind = 'energy'", top="network.activation = 'tanh'"), "undefined for tanh"),
        (
            experiment("kind = 'topology'", top="engine = 'native'\nnetwork.update_rule = 'rate'"),
            "does not support update_rule rate",
        ),
        (experiment("kind = 'screen'"), "at least one signature"),
        (
            experiment("kind = 'screen'", "signatures.rate = 'up'"),
            "signatures: unknown measure 'rate'",
        ),
        (
            experiment("kind = 'sweep'", "setting = 'training.rate'", "values = 1"),
            "unknown key of training 'rate'",
        ),
        (
            experiment(
                "kind = 'topology'",
                top="network = {n_units = 5000, update_rule = 'rate'}\ntraining.batch_size = 4096",
            ),
            "half of the memory at hand",
        ),
    ],
    ids=lambda value: value[-25:],
)
def test_a_bad_study_is_refused_before_any_work(tmp_path, text, cause):
    printed = cli("run", study(tmp_path, text), "--out", tmp_path / "out", code=2)
    assert cause in printed and "Traceback" not in printed
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("def broken(:", "mine.py: SyntaxError"),
        ("import helper_beside_it", "mine.py, line 2: ModuleNotFoundError"),
        ("class Other(sr.tasks.Task): pass", "unknown Task in mine.py 'Mine'"),
        ("class Mine(sr.tasks.Task): pass", "must define draw"),
        ("class Mine(sr.tasks.GoNoGo): score = sr.tasks.Task.score", "needs its own score"),
        ("class Mine(sr.tasks.Task):\n def draw(self, n, rng): 1 / 0", "line 3: ZeroDivisionError"),
    ],
)
def test_a_fault_in_a_users_task_is_named_with_its_line(tmp_path, code, cause):
    (tmp_path / "mine.py").write_text(f"import stressrnn as sr\n{code}\n")
    path = study(tmp_path, TINY + "[task]\nkind = 'mine.py:Mine'")
    assert cause in cli("run", path, "--out", tmp_path / "out", code=2)


def test_other_encodings_and_names_are_refused(tmp_path):
    (tmp_path / "a.toml").write_text(TINY, encoding="utf-16")
    assert "UTF-8" in cli("run", tmp_path / "a.toml", code=2)
    assert "Did you mean 'paper'" in cli("run", "papr", code=2)
    assert "not a stressrnn run folder" in cli("status", tmp_path, code=2)


VALUES = st.sampled_from(
    [-1, 0, 1e300, float("inf"), "", "text", True, [], [[1]], [1, "a"], {}, {"a": 1}]
)


@given(st.data())
def test_any_value_anywhere_is_planned_or_refused_plainly(tmp_path_factory, data):
    folder = tmp_path_factory.getbasetemp()
    settings = tomllib.loads(tomli_w.dumps(plan(study(folder, CLEAN)).study.resolved()))
    table = data.draw(
        st.sampled_from(
            [
                settings,
                *(settings[k] for k in ("task", "network", "training")),
                settings["experiment"][0],
            ]
        )
    )
    table[data.draw(st.sampled_from(sorted(table)))] = data.draw(VALUES)
    try:
        assert plan(study(folder, tomli_w.dumps(settings))).n_networks
    except InputError as error:
        assert len(str(error)) > 10


@given(st.text(min_size=1), st.text(min_size=1))
def test_names_become_distinct_plain_file_names(a, b):
    assert set(files.slug(a)) <= set("abcdefghijklmnopqrstuvwxyz0123456789_-")
    assert (files.slug(a) == files.slug(b)) == (a == b)


def test_help_imports_no_scientific_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "stressrnn", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and not imported & {"jax", "numpy", "pandas"}

"""One suite over every task, and the paper's task in detail."""

import dataclasses
import importlib.util
import random
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import stressrnn as sr
from stressrnn._util import seeds
from stressrnn.tasks.catalog import KINDS

OURS = [kind for kind in KINDS if kind not in ("neurogym", "reaction_time")]
GYM = ["GoNogo-v0", "yang19.dlygo-v0"]
needs_gym = pytest.mark.skipif(
    not importlib.util.find_spec("neurogym"), reason="needs the extra neurogym"
)


def make(kind, **settings):
    return sr.tasks.NeuroGym(name=kind, **settings) if kind in GYM else KINDS[kind](**settings)


@pytest.fixture(params=[*OURS, *(pytest.param(name, marks=needs_gym) for name in GYM)])
def kind(request):
    return request.param


@pytest.fixture(params=[10, 20, 50])
def dt_ms(request):
    return request.param


def test_the_target_scores_one_and_a_constant_scores_chance(kind, dt_ms):
    task = make(kind, dt_ms=dt_ms)
    trials = task.sample(1000)
    assert np.nanmean(task.credit(trials, trials.targets)["accuracy"]) == 1
    for answer in (np.zeros(task.n_outputs), np.ones(task.n_outputs), *np.eye(task.n_outputs)[:3]):
        constant = np.broadcast_to(answer, trials.targets.shape)
        assert np.nanmean(task.credit(trials, constant)["accuracy"]) == pytest.approx(
            task.chance, abs=0.06
        )


@pytest.mark.parametrize("kind", OURS)
def test_fixation_ends_exactly_at_the_decision(kind, dt_ms):
    trials = make(kind, dt_ms=dt_ms, input_noise=0).sample(50)
    before = trials.epochs["decision"].cumsum(axis=1) == 0
    np.testing.assert_array_equal(trials.inputs[:, :, 0] > 1, before)
    assert not trials.targets[before].any()
    assert (sum(trials.epochs.values()) == trials.valid).all()  # no step is in two epochs


def test_a_long_delay_lengthens_the_trial(kind, dt_ms):
    trials = make(kind, dt_ms=dt_ms, delay_ms=3000).sample(20)
    assert (trials.epochs["delay"].sum(axis=1) * dt_ms == 3000).all()
    assert (
        trials.valid.sum(axis=1).min() > make(kind, dt_ms=dt_ms).sample(20).valid.sum(axis=1).max()
    )
    assert trials.epochs["decision"].any(axis=1).all()


def test_padding_enters_no_loss_measure_or_pca(kind, dt_ms):
    varied = {"trial_ms": 5000} if kind in GYM else {"delay_ms": (400, 3000)}
    task = make(kind, dt_ms=dt_ms, **varied)

    class Littered(type(task)):
        def draw(self, n, rng):
            trials = super().draw(n, rng)
            junk = 5.0 * ~trials.valid
            changes = {
                name: getattr(trials, name) + junk[:, :, None] for name in ("inputs", "targets")
            }
            return dataclasses.replace(trials, **changes, mask=trials.mask + junk)

    assert not task.sample(16).valid.all()
    net, results = sr.Network.create(task, n_units=10, spectral_radius=0.8), []
    for each in (task, Littered(**task.model_dump())):
        shape = sr.analysis.geometry(net, each, [sr.stress.named("r_e_down")], n_trials=16)
        trained = sr.train(net, each, steps=1).network
        results.append(
            [sr.evaluate(net, each, n_trials=16), shape.baseline, *shape.stressed, trained.w_rec]
        )
    for clean, littered in zip(*results, strict=True):
        np.testing.assert_allclose(clean, littered, rtol=1e-6)


def test_a_seed_repeats_its_trials_and_training_has_others(kind, dt_ms):
    task = make(kind, dt_ms=dt_ms)
    test = task.sample(40, seed=3)
    np.testing.assert_array_equal(make(kind, dt_ms=dt_ms).sample(40, seed=3).inputs, test.inputs)
    assert not np.array_equal(task.sample(40, seed=4).inputs, test.inputs)
    assert not np.array_equal(
        task.block(40, seeds.generator(3, "training trials")).inputs, test.inputs
    )


def test_the_comparison_task_alone_scales_its_input_noise():
    scales = {kind: make(kind).input_noise_scale for kind in OURS}
    assert scales.pop("delayed_comparison") == pytest.approx((2 / (20 / 100)) ** 0.5, abs=1e-3)
    assert set(scales.values()) == {1}
    loud, quiet = (
        sr.tasks.DelayedComparison(**scale).sample(50).inputs[:, :20, 0] - 1.2
        for scale in ({}, {"input_noise_scale": 1})
    )
    np.testing.assert_allclose(loud, 3.162 * quiet, atol=1e-6)


def test_the_papers_trial(task):
    trials = task.replace(input_noise_scale=1).sample(6000)
    lengths = {name: set(when.sum(axis=1)) for name, when in trials.epochs.items()}
    assert trials.inputs.shape == (6000, 100, 3) and trials.valid.all()
    assert (lengths["fixation"], lengths["s1"], lengths["s2"]) == ({20}, {12}, {12})
    assert lengths["delay"] == set(range(20, 46))
    s1, s2 = trials.metadata["s1"], trials.metadata["s2"]
    assert min(s1.min(), s2.min()) >= 0.2 and max(s1.max(), s2.max()) <= 1.2
    gaps, counts = np.unique(np.abs(s2 - s1).round(6), return_counts=True)
    assert gaps.tolist() == [0, 0.032, 0.064, 0.128, 0.256, 0.512]
    assert stats.chisquare(counts).pvalue > 0.001
    np.testing.assert_array_equal(trials.targets[:, -1, 1], (np.sign(s2 - s1) + 1) / 2)
    np.testing.assert_array_equal(trials.targets[:, -1].sum(axis=1), 1)
    np.testing.assert_allclose(
        trials.mask, np.where(trials.epochs["fixation"] | trials.epochs["decision"], 1, 0.01)
    )
    assert (trials.inputs[:, 20:32, 1].mean(axis=1) - s1).mean() == pytest.approx(0.2, abs=0.001)
    noise = np.log(trials.inputs[:, 32:, 1].std(axis=1, ddof=1))
    np.testing.assert_allclose(
        np.quantile(noise, [0.25, 0.75]), np.log(0.01 * 5 ** np.array([0.25, 0.75])), atol=0.05
    )


def test_ties_are_never_scored_and_no_memory_gives_its_stated_level(task):
    trials = task.sample(20_000)
    guess = np.where(trials.metadata["s2"] > 0.7, 1, 0)
    credit = task.credit(trials, np.repeat(np.eye(2)[guess][:, None], 100, axis=1))["accuracy"]
    np.testing.assert_array_equal(np.isnan(credit), trials.metadata["evidence"] == 0)
    assert task.memoryless_accuracy == pytest.approx(0.659, abs=5e-4)
    assert np.nanmean(credit) == pytest.approx(task.memoryless_accuracy, abs=0.012)


def test_the_ring_measures_a_planted_error_and_drift():
    task = sr.tasks.AngleRecall(delay_ms=400)
    trials = task.sample(20)
    decision = trials.epochs["decision"][0]
    seconds = (np.arange(100) - np.flatnonzero(decision).mean()) * 0.02
    angle = trials.metadata["angle"][:, None] + np.radians(10 + 25 * seconds)
    outputs = 1 + np.cos(angle[:, :, None] - np.arange(8) * np.pi / 4)
    scores = task.credit(trials, outputs)
    np.testing.assert_allclose(scores["angular_error"], 10, rtol=1e-6)
    np.testing.assert_allclose(scores["drift"], 25, rtol=1e-6)


def test_the_cue_picks_the_feature_and_a_match_is_a_match():
    trials = sr.tasks.ContextDecision(input_noise=0).sample(100)
    seen = trials.inputs[:, 25]
    cued = np.where(seen[:, 5] > 1, seen[:, 2] - seen[:, 1], seen[:, 4] - seen[:, 3])
    np.testing.assert_array_equal(trials.targets[:, -1, 1], cued > 0)
    trials = sr.tasks.MatchToSample(n_stimuli=3).sample(100)
    sample, test = (
        trials.inputs[trials.epochs[e]].reshape(100, 12, 4)[:, 0, 1:].argmax(1)
        for e in ("sample", "test")
    )
    np.testing.assert_array_equal(trials.targets[:, -1, 0], sample == test)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"stimulus_ms": 10}, "shorter than one step"),
        ({"delay_ms": 1e9}, "limit"),
        ({"delay": 400}, "Did you mean 'delay_ms'"),
        ({"evidence": 1.5}, "does not fit"),
        ({"dt_ms": 0}, "greater than 0"),
        ({"dt_ms": True}, "true or false"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(sr.InputError, match=cause):
        sr.tasks.DelayedComparison(**settings)


@pytest.mark.parametrize("kind", OURS)
def test_every_duration_takes_a_range(kind):
    fields = KINDS[kind].model_fields
    ranges = {name: (200, 600) for name in fields if name.endswith("_ms") and name != "dt_ms"}
    for name, span in ranges.items():
        short = {"trial_ms": 20} if name != "trial_ms" else {}
        task = make(kind, **short | {name: (3000, 4000) if name == "trial_ms" else span})
        steady = task.replace(
            **{k: 200 for k in ("delay_ms", "fixation_ms") if k in fields and k != name}
        )
        trials = steady.sample(300)
        assert (
            np.ptp(trials.valid.sum(axis=1)) >= 20
            and np.nanmin(steady.credit(trials, trials.targets)["accuracy"]) == 1
        )
    assert set(
        make(kind, fixation_ms=(200, 600)).sample(500).epochs["fixation"].sum(axis=1)
    ) == set(range(10, 31))
    assert (
        make(kind, trial_ms=[900, 900]).identity()["trial_ms"] == 900
    )  # so stored work keeps its name
    with pytest.raises(sr.InputError, match="from low to high"):
        make(kind, fixation_ms=(600, 200))


def test_planning_does_not_import_neurogym():
    code = "import sys, stressrnn.study.running; assert 'neurogym' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "chance",
    [lambda n: np.random.RandomState().randint(2, size=n), lambda n: random.choices([0, 1], k=n)],
)
def test_a_task_that_takes_chance_from_elsewhere_is_refused(chance):
    class Careless(sr.tasks.EpochTask):
        def draw(self, n, rng):
            epochs = self.timeline(n, rng, cue=self.stimulus_ms)
            side = np.array(chance(n))
            return self.assemble(
                rng, epochs, [epochs["cue"] * side[:, None]], sr.tasks.choice(side)
            )

    with pytest.raises(sr.InputError, match="other trials for the same seed"):
        Careless()

"""Each operator that acts on units or removes something, against the same edit made by hand."""

import numpy as np
import pytest
from commands import run, table
from reference import assert_close

import stressrnn as sr
from stressrnn.engine.simulation import realise
from stressrnn.stress import named

NEW = ("current_e_down", "input_e_down", "excitability_i_up", "tau_i_up", "prune", "lesion_e")


def by_hand(net, name):
    e, i = net.units("e"), net.units("i")
    more = (1 + 0.3 * i)[:, None]
    return {
        "current_e_down": net.replace(b_rec=-0.3 * e),
        "input_e_down": net.replace(w_in=net.w_in * (1 - 0.3 * e)[:, None]),
        "excitability_i_up": net.replace(w_rec=more * net.w_rec, w_in=more * net.w_in),
        "tau_i_up": net.replace(tau_ms=np.where(i, 130, 100)),
    }[name]


@pytest.mark.parametrize("name", NEW[:4])
def test_it_equals_the_edit(task, small, engine, name):
    trials, edited = task.sample(2), by_hand(small, name)
    stressed = sr.simulate(small, trials, stress=named(name, 0.3), engine=engine)
    assert_close(stressed.rates, sr.simulate(edited, trials).rates)
    assert_close(stressed.rates, sr.simulate(realise(small, named(name, 0.3)), trials).rates)


@pytest.mark.parametrize("name", ["input_e_down", "prune_i_to_e", "lesion_e"])
def test_every_measure_is_that_of_the_edited_network(task, small, name):
    stress = named(name, 0.3)
    stressed = sr.evaluate(small, task, stress=stress, n_trials=20)
    edited = sr.evaluate(realise(small, stress), task, n_trials=20)
    differ_on_the_first_step = 0.02 if name == "lesion_e" else 1e-4
    np.testing.assert_allclose(stressed, edited, rtol=differ_on_the_first_step, atol=1e-6)


def test_timed_input_costs_only_its_share(task, small):
    silent = small.replace(w_rec=0 * small.w_rec)
    costs = [
        sr.evaluate(silent, task, stress=stress, n_trials=20)["cost_onto_e"]
        for stress in (None, named("input_down@0-600ms", 1), named("input_down@600-2000ms", 1))
    ]
    assert costs[1] + costs[2] == pytest.approx(costs[0]) and 0 < costs[2] < costs[1]


@pytest.mark.parametrize("name", NEW)
def test_it_changes_nothing_at_zero(task, small, name):
    runs = [sr.simulate(small, task.sample(2), stress=s) for s in (None, named(name, 0))]
    np.testing.assert_array_equal(runs[0].rates, runs[1].rates)


def lost(net, name, fraction, seed=0):
    return (realise(net, named(name, fraction), seed).w_rec == 0) & (net.w_rec != 0)


def test_pruning_is_exact_nested_and_the_networks_own(task):
    net, other = (sr.Network.create(task, n_units=50, seed=seed) for seed in (0, 1))
    few, many = lost(net, "prune_e_to_e", 0.1), lost(net, "prune_e_to_e", 0.3, seed=5)
    assert (few.sum(), many[:40, :40].sum(), many.sum()) == (156, 468, 468)
    assert many[few].all()
    assert (few == lost(net, "noise+prune_e_to_e", 0.1)).all()
    for another in (other, net.replace(meta=net.meta | {"animal": "mouse 2"})):
        assert (few != lost(another, "prune_e_to_e", 0.1)).any()


@pytest.mark.parametrize("activation", ["relu", "sigmoid"])
def test_a_lesion_takes_the_same_units_on_every_trial_and_after_training(task, activation):
    made = sr.Network.create(task, n_units=50, activation=activation)
    net = made.replace(b_rec=np.ones(50), meta={"created": "in May"})  # all fire; no seed

    def silent(net, fraction, seed):
        run = sr.simulate(net, task.sample(3), stress=named("lesion_e", fraction), seed=seed)
        dead = (run.rates == 0).all(axis=1)
        assert (dead == dead[0]).all()
        return set(np.flatnonzero(dead[0]))

    trained = sr.train(net, task, stress=named("lesion_e", (0, 0.5)), steps=2, seed=9).network
    assert len(silent(net, 0.25, 0)) == 10 and max(silent(net, 0.25, 0)) < 40
    assert silent(net, 0.1, 1) < silent(net, 0.25, 0) == silent(trained, 0.25, 2)


def test_a_lasting_draw_is_one_draw_of_the_papers_factors(task, engine):
    net, stress = sr.Network.create(task, n_units=100), named("lasting(w_up+r_i_down)", 0.25)
    one = realise(net, stress, seed=1)
    factors = (one.w_rec / np.where(net.mask, net.w_rec, np.nan))[:, :80]
    assert np.nanmean(factors) == pytest.approx(1.25, abs=0.01)
    assert np.nanstd(factors) == pytest.approx(0.25, abs=0.01)
    inputs = task.sample(3).inputs[:, :10]
    run = sr.simulate(net, inputs, stress=stress, seed=2, engine=engine)
    assert_close(run.rates, sr.simulate(one, inputs, seed=2).rates)


def test_a_window_holds_the_steps_that_begin_in_it(task, small, engine):
    quiet = small.replace(w_rec=0 * small.w_rec, w_in=0 * small.w_in, tau_ms=20, noise=0)
    stress = named("current_up=0.1+(current_up@390-500ms)", 0.5)
    rates = sr.simulate(quiet, task.sample(1), stress=stress, engine=engine).rates[0, :, 0]
    np.testing.assert_allclose(rates, 0.1 + 0.5 * np.isin(np.arange(100), range(20, 25)), atol=1e-6)


def test_fixed_points_feel_a_current(task, small):
    quiet = small.replace(w_rec=0 * small.w_rec, w_in=0 * small.w_in)
    stress = named("current_e_up+excitability_e_up+tau_up", 0.25)
    [point] = sr.analysis.fixed_points(quiet, task, stress=stress, n_starts=2, n_draws=1)
    np.testing.assert_allclose(point.rates, 0.25 * 1.25 * small.units("e"), atol=1e-6)
    np.testing.assert_allclose(point.eigenvalues, -8)


@pytest.mark.parametrize(
    ("name", "delta", "cause"),
    [
        ("stim_e", 0.1, r"'stim_e'\. There is one of each kind .* current_e_down"),
        ("lesoin_e", 0.1, "Did you mean 'lesion_e'"),
        ("lesion_e@delay", 0.1, r"use lasting\(silence_e\)@delay"),
        ("prune", 1.5, "at most 1"),
        ("prune=2+noise", 0.1, "at most 1"),
        ("0.5*prune=0.2", 0.1, "Give one"),
        ("tau_down+tau_e_down", 0.7, "to 9 ms, which is less than the step"),
        ("noise@900-400ms", 0.1, "must end after it starts"),
        ("noise@400-900", 0.1, "as in 400-900ms"),
        ("noise@3000-4000ms", 0.1, "no step begins"),
    ],
)
def test_what_cannot_be_done_is_refused(task, small, name, delta, cause):
    with pytest.raises(sr.InputError, match=cause):
        sr.evaluate(small, task, stress=named(name, delta), n_trials=2)


def test_they_train_test_and_screen_in_a_study(tmp_path):
    name = "lasting(w_i_to_e_up=0.2)+prune_e_to_e+(current_i_up@400-900ms)"
    study = f"""
        networks = 2
        network.n_units = 10
        training.steps = 5
        [[experiment]]
        kind = "stress_response"
        stress = "{name}"
        n_trials = 10
        [[experiment]]
        kind = "screen"
        signatures = {{ r_e = "down" }}
        candidates = ["tau_e_down", "lesion_e"]
        n_trials = 10
    """
    run(tmp_path, study)
    assert set(table(tmp_path / "out")["stress"]) == {"none", name, "tau_e_down", "lesion_e"}


def test_one_animal_loses_the_same_units_however_they_are_taken(task, small):
    made = sr.Network.from_arrays(
        small.w_rec, small.w_in, small.w_out, dt_ms=20, tau_ms=100, activation="relu", noise=0
    )

    def lost(network, name):
        stressed = realise(network, sr.stress.named(name, 0.25), during=["delay"])
        return np.flatnonzero(~stressed.w_rec.any(axis=0)).tolist()

    lesioned = lost(made, "lesion_e")
    assert len(lesioned) == 4 and lesioned != lost(made.replace(animal=2), "lesion_e")
    assert lesioned == lost(made.replace(w_rec=0.9 * made.w_rec), "lasting(silence_e)@delay")
    with pytest.raises(sr.InputError, match="second hit"):
        sr.stress.named("lesion_e=0.1+lesion_e")

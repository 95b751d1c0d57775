"""Behaviour, treatments, stability and importance, each on a case whose answer is known."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

import stressrnn as sr
from stressrnn import analysis
from stressrnn.analysis import stabilisation

LEVELS = np.array([-0.5, -0.25, -0.12, -0.06, 0, 0.06, 0.12, 0.25, 0.5])


def observer(evidence, bias, noise, low, high, rng):
    """It compares a noisy look with a criterion, and now and then answers blindly."""
    seen = evidence + noise * rng.standard_normal(len(evidence)) > bias
    luck = rng.random(len(evidence))
    return np.where(luck < low, 1, np.where(luck < low + high, 0, seen))


@settings(max_examples=10)
@given(st.floats(-0.1, 0.1), st.floats(0.04, 0.12), st.floats(0, 0.15), st.floats(0, 0.15))
def test_an_observers_bias_threshold_and_lapses_are_recovered(bias, noise, low, high):
    rng = np.random.default_rng(0)
    evidence = rng.choice(LEVELS, 100_000)
    fit = analysis.fit_psychometric(evidence, observer(evidence, bias, noise, low, high, rng))
    assert (fit.bias, fit.threshold) == pytest.approx((bias, noise), abs=0.008)
    assert (fit.lapse_low, fit.lapse_high) == pytest.approx((low, high), abs=0.012)


def test_the_fit_takes_evidence_in_any_unit_and_at_any_number_of_levels():
    rng = np.random.default_rng(1)
    evidence = rng.uniform(-400, 400, 40_000)
    fit = analysis.fit_psychometric(evidence, observer(evidence, 50, 80, 0.1, 0, rng))
    assert (fit.bias, fit.threshold, 100 * fit.lapse_low) == pytest.approx((50, 80, 10), rel=0.07)


def test_choices_that_no_curve_describes_get_a_reason_and_still_show_their_lean():
    rng = np.random.default_rng(2)
    evidence = rng.choice(LEVELS, 4000)
    for choice in (rng.random(4000) < 0.87, evidence < 0, evidence > 9):
        trials = pd.DataFrame({"evidence": evidence, "choice": 1.0 * choice, "accuracy": 0.5})
        summed_up = analysis.behaviour(trials)
        assert np.isnan(summed_up["bias"]) and "evidence" in summed_up.attrs["missing"]["bias"]
        assert summed_up["lean"] == pytest.approx(max(choice.mean(), 1 - choice.mean()))
    with pytest.raises(sr.InputError, match="must be 1, 0 or NaN"):
        analysis.fit_psychometric(evidence, np.sign(evidence))


@pytest.mark.parametrize("pull", [0, 0.3, 0.8])
def test_contraction_is_the_pull_of_the_memory_towards_the_mean(pull, task):
    rng, stimuli = np.random.default_rng(3), task.replace(input_noise=0).sample(6000).metadata
    remembered = (1 - pull) * stimuli["s1"] + pull * 0.7
    choice = stimuli["s2"] - remembered + rng.logistic(0, 0.05, 6000) > 0
    found = analysis.contraction(stimuli["s1"], stimuli["s2"], choice)
    assert found == pytest.approx(pull, abs=0.03)


def test_a_readout_that_leans_shows_as_bias_and_agrees_with_evaluate(naive, task):
    leaning = naive.replace(b_out=[0, 0.6])
    trials = analysis.choices(leaning, task, n_trials=1000)
    summed_up = analysis.behaviour(trials)
    assert summed_up["bias"] < -0.02 and summed_up["positive_choices"] > 0.57
    scored = trials[trials["evidence"] != 0]
    right = (scored["choice"] == (scored["evidence"] > 0)).mean()
    assert right == pytest.approx(sr.evaluate(leaning, task, n_trials=1000)["accuracy"])
    with pytest.raises(sr.InputError, match="needs two outputs"):
        analysis.psychophysics.outputs_by_sign(sr.tasks.GoNoGo())


def test_a_perfect_integrator_answers_when_its_sum_reaches_the_bound():
    task = sr.tasks.ReactionTime(input_noise=0, evidence=[0.003, 0.11, 0.3])
    integrator = sr.Network.from_arrays(
        np.diag([1, 1, -1]),
        np.eye(3, 2),
        np.eye(2, 3),
        dt_ms=20,
        tau_ms=100,
        activation="relu",
        noise=0,
    )
    by_level = analysis.choices(integrator, task, n_trials=60).groupby("evidence").mean()
    for evidence in (0.11, -0.3):  # the lead grows by a fifth of the evidence at each step
        assert by_level.at[evidence, "reaction_ms"] == 20 * np.ceil(0.5 / (0.2 * abs(evidence)))
        assert by_level.at[evidence, "accuracy"] == 1
    assert by_level.loc[0.003, ["accuracy", "answered"]].tolist() == [0, 0]
    hasty = analysis.choices(integrator.replace(b_out=[0, 1]), task, n_trials=20)
    assert not hasty["accuracy"].any() and hasty["choice"].isna().all()


class Steady(sr.tasks.Task):
    """A constant input, and at the start a pulse whose size is remembered."""

    def draw(self, n, rng):
        size, step = rng.uniform(0, 0.2, n), np.arange(300) + np.zeros((n, 1))
        inputs = np.stack([step >= 0, (step < 5) * size[:, None]], axis=2)
        epochs = {"cue": step < 100, "delay": step >= 100}
        return sr.tasks.Trials(inputs, inputs[:, :, :1], step >= 0, epochs, {"remembered": size})

    def score(self, trials, outputs):
        return {"accuracy": np.ones(len(trials))}


def two_populations(e_to_e, i_to_e=2.0, **settings):
    w_rec = [[e_to_e, -i_to_e], [1.5, -0.5]]
    options = {"dt_ms": 2, "tau_ms": [40, 10], "activation": "relu", "noise": 0.1} | settings
    return sr.Network.from_arrays(w_rec, [[3, 1], [1, 0]], [[1, 0]], **options)


@pytest.mark.parametrize("update_rule", ["voltage", "rate", "rectified"])
@pytest.mark.parametrize("e_to_e", [0.6, 1.8])
def test_two_populations_on_either_side_of_inhibitory_stabilisation(e_to_e, update_rule):
    circuit = two_populations(e_to_e, update_rule=update_rule)
    found = analysis.stability(circuit, Steady(dt_ms=2), n_trials=1)
    response = np.linalg.inv(np.eye(2) - circuit.w_rec)[1, 1]
    jacobian = (circuit.w_rec - np.eye(2)) / np.array([[0.04], [0.01]])
    assert found["e_to_e_eigenvalue"] == pytest.approx(e_to_e)
    assert found["i_response"] == pytest.approx(response, rel=0.01)
    assert (found["i_response"] < 0) == (e_to_e > 1)
    assert found["leading_eigenvalue"] == pytest.approx(np.linalg.eigvals(jacobian).real.max())


def test_the_jacobian_has_the_stress_of_its_own_epoch_and_its_eigenvectors():
    circuit, task = two_populations(0.6), Steady(dt_ms=2)
    for name, gain in (("w_e_to_e_up@delay", 1.2), ("w_e_to_e_up@cue", 0.6), ("tau_e_up", 0.6)):
        stress = sr.stress.named(name, 1, dispersion=0)
        [point] = analysis.linearise(circuit, task, stress=stress, n_trials=1)
        assert analysis.e_to_e_eigenvalue(point, circuit) == pytest.approx(gain)
        right, left = point.eigenvectors, point.left_eigenvectors.conj().T
        np.testing.assert_allclose(point.jacobian @ right, right * point.eigenvalues)
        np.testing.assert_allclose(left @ point.jacobian, point.eigenvalues[:, None] * left)


def test_a_leaky_integrators_time_constant():
    leaky, task = two_populations(0.9, i_to_e=0), Steady(dt_ms=2)  # 40 ms / (1 - 0.9)
    assert analysis.stability(leaky, task, n_trials=1)["memory_tau_ms"] == pytest.approx(
        400, rel=0.01
    )
    [point] = analysis.linearise(leaky, task, n_trials=1)
    assert point.time_constants_ms[0] == pytest.approx(400)
    growing = analysis.stability(two_populations(1.05, i_to_e=0), task, n_trials=1)
    assert growing["memory_decay"] == pytest.approx(-1.25, rel=0.01)
    rate = np.expm1(1.25 * np.arange(0.4, 0.6, 0.002))  # as it rises from rest under a steady input
    assert growing["activity_drift"] == pytest.approx(np.ptp(rate) / rate.mean() / 0.2, rel=0.03)
    assert growing.attrs["missing"] == {"memory_tau_ms": "it does not fade"}


def test_the_inhibitory_feedback_of_a_balanced_integrator():
    """Its trace lies along the slowest eigenvector, which sets the ratio of the two rates."""
    circuit = two_populations(1.5, i_to_e=0.6)
    rates, patterns = np.linalg.eig((circuit.w_rec - np.eye(2)) / np.array([[0.04], [0.01]]))
    e, i = patterns[:, rates.argmax()]
    found = analysis.stability(circuit, Steady(dt_ms=2), n_trials=1)
    assert found["inhibitory_feedback"] == pytest.approx(0.6 * i / e, rel=0.01)


@pytest.mark.parametrize("hz", [0, 0.25])
def test_activity_that_turns_at_a_steady_size_drifts_by_its_angular_speed(hz):
    angle = 2 * np.pi * hz * np.arange(50) * 0.02
    circling = 3 * np.stack([np.cos(angle), np.sin(angle)], axis=1)
    trials = circling + np.array([-1, 1])[:, None, None] * np.random.default_rng(0).random((50, 2))
    assert stabilisation._drift(trials, 20) == pytest.approx(2 * np.pi * hz, rel=1e-3, abs=1e-9)


def test_importance_finds_the_one_unit_and_pathway_that_hold_the_memory():
    task = sr.tasks.GoNoGo(input_noise=0, baseline_input=0)
    holder = sr.Network.from_arrays(
        np.diag([0, 1, 0, -0.1]),
        [[0, 0.1], [0, 0.4], [0.1, 0], [0, 1]],
        [[0.01, 1, 0, 0]],
        **{"dt_ms": 20, "tau_ms": 100, "activation": "relu", "noise": 0, "sign": [1, 1, 1, -1]},
    )
    go = task.sample(500).metadata["go"].mean()
    assert analysis.unit_importance(holder, task)["accuracy_lost"].tolist() == pytest.approx(
        [0, go, 0, 0]
    )
    pathways = analysis.pathway_importance(holder, task, fraction=0.5)
    assert pathways.query("accuracy_lost > 0")[["source", "target"]].to_numpy().tolist() == [
        ["e", "e"]
    ]
    assert analysis.concentration(holder, task).tolist() == pytest.approx([1, go])


def test_dropout_is_silencing_and_leaves_the_stress_on_record_alone(small, task):
    options = {"steps": 2, "batch_size": 4}
    dropped = sr.train(small, task, dropout={"I": 0.5, "e": 0}, **options).network
    silenced = sr.train(
        small, task, stress=sr.stress.silence("i", fraction=(0, 0.5)), **options
    ).network
    np.testing.assert_array_equal(dropped.w_rec, silenced.w_rec)
    assert (dropped.w_rec != sr.train(small, task, **options).network.w_rec).any()
    assert dropped.meta["training"][0]["stress"] is None


def test_the_intervals_of_a_rescue_hold_the_truth_as_often_as_they_say():
    rng, covered, has_the_best = np.random.default_rng(4), [], []
    shares = np.array([0, 0.6, 0.65, 0.2])
    for _ in range(150):
        unstressed, loss = rng.normal(0.95, 0.01, 5), rng.normal(0.3, 0.04, (5, 1))
        values = unstressed[:, None] - loss * (1 - shares) + rng.normal(0, 0.02, (5, 4))
        table = analysis.rescue(pd.Series(unstressed), pd.DataFrame(values))
        covered.append(
            ((table["regained_low"] <= shares) & (shares <= table["regained_high"])).all()
        )
        has_the_best.append(table["as_good"][2] and not table["as_good"][0])
    assert scipy.stats.binomtest(sum(covered), 150, 0.95).pvalue > 0.01
    assert np.mean(has_the_best) > 0.93
    no_loss = analysis.rescue(
        pd.Series([0.9, 0.8, 0.7]), pd.DataFrame({0: [0.8, 0.9, 0.69], 1: 0.9})
    )
    assert no_loss["regained"].isna().all()


def test_a_treatment_that_exactly_undoes_the_stress_regains_all_of_the_loss(naive, tmp_path):
    (tmp_path / "nets").mkdir()
    for k in range(3):
        naive.replace(noise=0.02 + 0.001 * k).save(tmp_path / "nets" / f"{k}.npz")
    trial = {"kind": "dose_response", "delta": 1, "dispersion": 0, "n_trials": 200}
    trial |= {"treatment": "w_i_to_e_down", "doses": [0, 0.2, 0.5, 0.8]}  # 2 x 0.5 = 1
    spread = trial | {"name": "spread", "treatment_dispersion": 0.5, "doses": 0.2}
    cohort = {"name": "mine", "folder": tmp_path / "nets"}
    study = {"cohort": cohort, "experiment": [trial, spread]}
    results = sr.run_study(study, out=tmp_path / "out", workers=1)
    table = results.table("dose_response_doses").set_index("dose")
    assert table["best"].idxmax() == 0.5 and not table.at[0, "as_good"]
    assert table.loc[0.5, ["regained", "regained_low", "regained_high"]].tolist() == pytest.approx(
        [1] * 3, abs=1e-6
    )
    assert table.at[0.5, "unstressed"] < table.at[0, "unstressed"]  # a side effect
    assert results.table("spread_doses").at[0, "mean"] == table.at[0, "mean"]  # a true vehicle
    assert "It regains 100% of the loss" in (tmp_path / "out" / "report.html").read_text()


def test_the_memory_is_read_in_the_epoch_that_is_named_and_else_through_the_trial(naive, task):
    class Renamed(type(task)):
        def draw(self, n, rng):
            trials = super().draw(n, rng)
            epochs = {k.replace("delay", "retention"): when for k, when in trials.epochs.items()}
            return dataclasses.replace(trials, epochs=epochs)

    usual = analysis.concentration(naive, task, n_trials=50)
    assert analysis.concentration(naive, Renamed(), n_trials=50, epoch="retention").equals(usual)
    small = two_populations(0.6, noise=0)
    run = sr.simulate(small, sr.tasks.ReactionTime(dt_ms=2).sample(3))
    both = small.replace(w_out=[[1, 0], [0, 0]])
    rates = analysis.unit_importance(both, sr.tasks.ReactionTime(dt_ms=2), n_trials=3)["rate"]
    np.testing.assert_allclose(rates, run.rates.mean(axis=(0, 1)), rtol=1e-4)

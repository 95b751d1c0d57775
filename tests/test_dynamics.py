"""Fixed points, decoding, recovery and plasticity, against planted answers."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq

import stressrnn as sr
from stressrnn import analysis
from stressrnn.experiments.data import Data
from stressrnn.experiments.open_questions.combinations import Combinations


def circuit(w_rec, w_in, activation, sign):
    return sr.Network.from_arrays(
        w_rec,
        w_in,
        np.ones((1, len(sign))),
        sign=sign,
        dt_ms=10,
        tau_ms=100,
        activation=activation,
        noise=0,
    )


def test_a_bistable_unit_has_its_three_points_and_spectra():
    net = circuit([[2, 0], [0, -1]], np.zeros((2, 1)), "tanh", [1, -1])
    root = brentq(lambda x: 2 * np.tanh(x) - x, 1, 3)
    points = analysis.points_from(net, [0], [[x, 0.3] for x in (-3, -2.5, -0.2, 0.1, 2, 4)])
    points.sort(key=lambda point: point.state[0])
    np.testing.assert_allclose(
        [p.state for p in points], [[-root, 0], [0, 0], [root, 0]], atol=1e-7
    )
    assert [(p.fixed, p.stable) for p in points] == [(True, True), (True, False), (True, True)]
    np.testing.assert_allclose(points[1].eigenvalues, [10, -20], atol=1e-6)


def test_the_ghost_of_a_fixed_point_is_slow():
    net = circuit([[2, 0], [0, -1]], [[1], [0]], "tanh", [1, -1])
    fold = np.arctanh(0.5**0.5)
    push = 2 * np.tanh(fold) - fold + 0.01
    [point] = analysis.points_from(net, [push], [[-1.2, 0], [-0.7, 0.1]])
    assert not point.fixed
    assert point.speed == pytest.approx(0.1, rel=0.01) and point.state[0] == pytest.approx(
        -fold, abs=0.02
    )


@pytest.mark.parametrize("activation", ["relu", "softplus", "sigmoid"])
def test_a_point_planted_in_200_units_is_recovered(task, activation):
    net, rng = (
        sr.Network.create(task, activation=activation, spectral_radius=0.8),
        np.random.default_rng(0),
    )
    planted = rng.normal(0, 1, 200)
    rates = {
        "relu": np.maximum(planted, 0),
        "softplus": np.logaddexp(planted, 0),
        "sigmoid": 1 / (1 + np.exp(-planted)),
    }
    net = net.replace(b_rec=planted - net.w_rec @ rates[activation])
    point = analysis.points_from(net, np.zeros(3), planted + rng.normal(0, 0.3, (3, 200)))[0]
    np.testing.assert_allclose(point.state, planted, atol=1e-4)


def test_a_found_point_stands_still_in_the_engine(task, small):
    stress, steady = sr.stress.named("w_i_to_e_up", 0.5, dispersion=0), task.replace(input_noise=0)
    [point] = analysis.fixed_points(small, steady, stress=stress, n_starts=4)
    inputs = np.broadcast_to([1.2, 0.2, 0.2], (1, 30, 3))
    rates = sr.simulate(small.replace(x0=point.state), inputs, stress=stress, noise=0.0).rates
    np.testing.assert_allclose(rates[0, -1], point.rates, atol=1e-5)
    assert point.rates.max() > 0.01


def test_the_decoder_finds_a_planted_share_of_variance(task, small):
    trials, rng = task.replace(delay_ms=400).sample(600), np.random.default_rng(0)
    s1 = trials.metadata["s1"]
    rates = rng.normal(size=(600, 100, 20))
    rates[:, :42, 0] += (s1[:, None] - s1.mean()) / s1.std() * 3**0.5  # until mid-delay
    curve = analysis.decode(
        dataclasses.replace(sr.simulate(small, trials), rates=rates.astype("f4")), n_times=2
    )
    planted = np.corrcoef(rates[:, 32, 0], s1)[0, 1] ** 2
    assert curve.to_dict() == pytest.approx({20: planted, 400: 0}, abs=0.03)
    assert curve[400] < 0.01  # held-out trials leave nothing to overfit


def test_a_refitted_threshold_undoes_a_planted_bias_and_nothing_else(task, small):
    trials = task.sample(600)
    run = sr.simulate(small, trials)
    biased = analysis.refit_threshold(
        dataclasses.replace(run, outputs=trials.targets + np.float32([0, 3]))
    )
    assert biased.to_dict() == pytest.approx({"accuracy": 0.5, "accuracy_refit": 1}, abs=0.05)
    guesses = np.random.default_rng(0).normal(size=trials.targets.shape).astype("f4")
    assert (
        analysis.refit_threshold(dataclasses.replace(run, outputs=guesses))["accuracy_refit"] < 0.58
    )


def course(*stressed):
    rows = [
        ("before", 0, 0.9, 2.0),
        *(("stressed", 100 * k, a, 1.0) for k, a in enumerate(stressed)),
    ]
    return pd.DataFrame(
        [*rows, ("lifted", 0, 0.7, 3.0)], columns=["phase", "trials", "accuracy", "r_e"]
    )


def test_recovery_of_courses_worked_by_hand():
    expected = {
        "accuracy_lost": 0.4,
        "trials_to_recover": 180,
        "accuracy_rebound": -0.2,
        "r_e_rebound": 50,
    }
    assert analysis.recovery(course(0.5, 0.7, 0.9, 0.8)).to_dict() == pytest.approx(expected)
    assert analysis.recovery(course(0.5, 0.7))["trials_to_recover"] == np.inf
    assert (
        "nothing to recover"
        in analysis.recovery(course(0.89, 0.9)).attrs["missing"]["trials_to_recover"]
    )


def test_nothing_recovers_without_learning(task, naive):
    stress = sr.stress.named("w_i_to_e_up", 0.5)
    frozen = analysis.relearn(naive, task, stress, steps=2, learning_rate=1e-20, n_trials=100)
    found = analysis.recovery(frozen)
    assert found["accuracy_lost"] > 0.1 and found["trials_to_recover"] == np.inf
    assert found["accuracy_rebound"] == 0 and abs(found["r_e_rebound"]) < 1e-3


def test_no_plasticity_changes_nothing(task, small):
    probes = analysis.plasticity(
        small, task, rate=0, stressor_trials=80, rest_trials=80, n_trials=10
    )
    assert [gone for gone, _ in probes] == list(range(0, 161, 20))
    for gone, values in probes:
        np.testing.assert_array_equal(
            values.drop("slow_variable"), probes[0][1].drop("slow_variable")
        )
        rise = 1 - np.exp(-min(gone, 80) / 200)
        assert values["slow_variable"] == pytest.approx(rise * np.exp(-max(gone - 80, 0) / 200))


def test_plasticity_follows_its_equation_where_rates_are_constant(task):
    net = sr.Network.from_arrays(
        [[0, -1e-6], [0, 0]], np.zeros((2, 3)), np.ones((2, 2)),
        sign=[1, -1], x0=[1, 1], b_rec=[1, 1], dt_ms=20, tau_ms=100, activation="relu", noise=0,
    )  # fmt: skip
    rule = {
        "rate": 1e-3,
        "slow_trials": 1e-3,
        "stressor_trials": 80,
        "rest_trials": 80,
        "n_trials": 20,
    }
    for decay, at_end in ((1e12, np.exp(0.08)), (1e-3, 1)):
        probes = dict(analysis.plasticity(net, task, decay_trials=decay, **rule))
        assert probes[160]["w_i_to_e"] / probes[0]["w_i_to_e"] == pytest.approx(at_end, rel=1e-4)


@pytest.mark.parametrize(
    ("joint", "null", "other"), [(2 - 0.4 - 1, "sum", "product"), (2 * 0.8 * 0.5, "product", "sum")]
)
def test_effects_built_to_add_or_multiply_have_no_interaction(joint, null, other):
    conditions = [("none", 0, None, 2), ("w_i_to_e_up", 0.1, None, 1.6), ("r_i_up", 0.25, None, 1)]
    conditions.append(("w_i_to_e_up+r_i_up", 0.1, 0.25, joint))
    table = pd.DataFrame(conditions, columns=["stress", "delta", "second_delta", "value"])
    data = Data(
        table.assign(network="a", group="naive", metric="r_e"), {}, ["naive"], 0.5, None, 200
    )
    found = Combinations().interactions(data, "r_e", "r_i_up", 0.1, 0.25)
    assert found[null].item() == pytest.approx(0, abs=1e-9) and abs(found[other].item()) > 9


def test_fixed_points_feel_only_the_stress_of_their_own_epoch(task, small):
    def rates(name):
        stress = name and sr.stress.named(name, 0.5)
        return analysis.fixed_points(small, task, stress=stress, n_starts=2)[0].rates

    np.testing.assert_array_equal(rates("w_i_to_e_up@decision"), rates(None))
    np.testing.assert_array_equal(rates("w_i_to_e_up@delay"), rates("w_i_to_e_up"))
    np.testing.assert_array_equal(rates("w_i_to_e_up+(r_e_down@s1)"), rates("w_i_to_e_up"))
    assert np.abs(rates("w_i_to_e_up") - rates(None)).max() > 1e-3
    with pytest.raises(sr.InputError, match="unknown epoch 'dealy'"):
        rates("w_i_to_e_up@dealy")


def test_the_spread_of_fixed_points_over_draws_has_its_closed_form(task):
    """One active unit excites itself by 0.5, so the leading eigenvalue is 10 (0.5 m - 1) / s."""
    net = sr.Network.from_arrays(
        [[0.5, 0], [0, -0.0]], [[1, 0, 0], [0, 0, 0]], np.ones((2, 2)),
        sign=[1, -1], dt_ms=20, tau_ms=100, activation="relu", noise=0,
    )  # fmt: skip
    stress = sr.stress.named("w_e_to_e_down", 0.2, dispersion=0.1)
    points = analysis.fixed_points(net, task, stress=stress, n_starts=1, n_draws=100)
    leading = points.draws["leading_eigenvalue"]
    assert leading.mean() == pytest.approx(-6, abs=0.12)
    assert leading.std() == pytest.approx(0.4, rel=0.25)
    assert leading[0] == points[0].eigenvalues[0].real and "Over 100 draws" in str(points)
    assert "draws" not in str(analysis.fixed_points(net, task, n_starts=1))

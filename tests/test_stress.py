import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import stressrnn as sr
from stressrnn.engine.simulation import realise
from stressrnn.stress import named
from stressrnn.stress.draws import Sampler
from stressrnn.stress.names import spelling

SIGN = np.array([1, -1, 1, 1, -1, 1] * 2)
E, INHIBITORY, EVERY = SIGN > 0, SIGN < 0, SIGN != 0
BLOCKS = {  # sources, targets, mean factor at 0.5
    "w_i_to_e_up": (INHIBITORY, E, 1.5),
    "w_e_to_e_down": (E, E, 0.5),
    "w_up": (EVERY, EVERY, 1.5),
    "w_down": (EVERY, EVERY, 0.5),
    "r_i_up": (INHIBITORY, EVERY, 1.5),
    "r_e_down": (E, EVERY, 0.5),
    "r_up": (EVERY, EVERY, 1.5),
    "r_down": (EVERY, EVERY, 0.5),
}


def factors_in_the_engine(stress, engine, n_trials=600):
    """[trial, post, pre]: one source fires, and the next step's rates show its weights."""
    columns = []
    for source in range(12):
        net = sr.Network.from_arrays(
            np.ones((12, 12)) * SIGN, np.ones((12, 1)), np.ones((1, 12)),
            x0=np.eye(12)[source], dt_ms=20, tau_ms=20, activation="relu", noise=0,
        )  # fmt: skip
        rates = sr.simulate(net, np.full((n_trials, 1, 1), 8.0), stress=stress, engine=engine).rates
        columns.append((rates[:, 0] - 8) * SIGN[source])
    return np.stack(columns, axis=2).astype(float)


@pytest.mark.parametrize("name", BLOCKS)
def test_factors_have_their_mean_spread_and_block(name, engine):
    sources, targets, mean = BLOCKS[name]
    factors, block = factors_in_the_engine(named(name, 0.5), engine), np.outer(targets, sources)
    np.testing.assert_allclose(factors[:, ~block], 1, atol=1e-5)
    if name.startswith("r"):  # one factor for all of a unit's synapses
        assert np.ptp(factors, axis=1).max() < 1e-5
    drawn = factors[:, 0, sources] if name.startswith("r") else factors[:, block]
    assert drawn.mean() == pytest.approx(mean, rel=0.8 / drawn.size**0.5)
    assert drawn.std() / drawn.mean() == pytest.approx(0.2, rel=3.5 / drawn.size**0.5)
    assert stats.normaltest(np.log(drawn).ravel()).pvalue > 1e-4
    assert abs(np.corrcoef(drawn[1:].ravel(), drawn[:-1].ravel())[0, 1]) < 4 / drawn.size**0.5
    assert len(np.unique(drawn, axis=0)) == len(drawn)
    assert np.abs(np.corrcoef(drawn.T) - np.eye(drawn.shape[1])).max() < 5 / 600**0.5


def test_a_range_of_delta_is_uniform_over_trials():
    factors = factors_in_the_engine(named("w_up", (0, 0.5), dispersion=0), "native")
    assert np.ptp(factors, axis=(1, 2)).max() < 1e-5
    assert stats.kstest(factors[:, 0, 0], stats.uniform(1, 0.5).cdf).pvalue > 0.001


def test_delta_of_minus_one_has_a_floor(small):
    np.testing.assert_allclose(
        realise(small, named("w_down", 1, 0)).w_rec, 1e-6 * small.w_rec, rtol=1e-5
    )


def test_combined_operators_multiply(small):
    both = realise(small, named("w_i_to_e_up + 0.5*r_i_down", 0.5, 0))
    expected = np.where(small.sign < 0, np.where(small.sign > 0, 1.5, 1)[:, None] * 0.75, 1)
    np.testing.assert_allclose(both.w_rec, small.w_rec * expected, rtol=1e-5)


def test_silencing_picks_the_same_number_of_other_units_on_each_trial(small):
    gain = Sampler(named("silence_e", 0.25), small, seed=0).draw(400, {}).gain[:, 0]
    assert ((gain == 0).sum(axis=1) == 4).all()
    assert (gain[:, small.sign < 0] == 1).all()
    np.testing.assert_allclose(gain[:, small.sign > 0].mean(axis=0), 0.75, atol=0.08)


def test_stress_in_an_epoch_starts_with_it(task, naive):
    trials = task.sample(3)
    calm, stressed = (
        sr.simulate(naive, trials, stress=s, engine="jax")
        for s in (None, named("w_i_to_e_up@delay"))
    )
    onset = trials.epochs["delay"].argmax(axis=1)[0]
    np.testing.assert_allclose(stressed.rates[:, :onset], calm.rates[:, :onset], atol=1e-5)
    assert np.abs(stressed.rates[:, onset] - calm.rates[:, onset]).max() > 0.01


@given(st.lists(st.sampled_from(sr.stress.SCALINGS), min_size=1, max_size=3), st.floats(0, 1))
def test_case_and_spaces_do_not_matter(names, delta):
    typed = f" ( {' + '.join(names).upper()} ) @ Delay "
    assert spelling(typed) == (f"({'+'.join(names)})" if names[1:] else names[0]) + "@delay"
    assert named(typed, delta) == named(spelling(typed), delta)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: named("w_i_to_e_upp"), "Did you mean 'w_i_to_e_up'"),
        (lambda: named("w_down", 1.5), "below -1"),
        (lambda: named("2*w_down", 0.6), "at most 0.5"),
        (lambda: named("w_up", -0.5), "magnitude"),
        (lambda: named("w_up", float("nan")), "finite"),
        (lambda: named("w_up", (0.5, 0.1)), "low to high"),
        (lambda: named("w_up", 0.5, dispersion=-1), "dispersion"),
        (lambda: sr.stress.scale_gain("e", delta=-1.1), "-1"),
        (lambda: named("(w_up+r_up@delay"), "do not pair up"),
        (lambda: named("(w_up@s1+r_up)@delay"), "two epochs"),
        (lambda: named("(w_up)(r_up)"), "brackets"),
        (lambda: named("w_up@"), "needs an epoch"),
        (lambda: named("(" * 9999 + "w_up" + ")" * 9999), "too deep"),
    ],
)
def test_bad_operators_are_refused(make, cause):
    with pytest.raises(sr.InputError, match=cause):
        make()


@pytest.mark.parametrize(
    ("stress", "cause"),
    [
        (named("r_pv_up"), "Valid choices: all, e, i"),
        (named("r_up@dealy"), "'delay'"),
        ("w_up", "named"),
    ],
)
def test_a_stress_must_fit_the_network_and_task(task, small, stress, cause):
    with pytest.raises(sr.InputError, match=cause):
        sr.evaluate(small, task, stress=stress)


def test_a_sum_that_ends_in_an_epoch_is_refused_and_both_readings_are_offered():
    with pytest.raises(sr.InputError) as refusal:
        named("w_i_to_e_up+noise_e@delay")
    both, last = "(w_i_to_e_up+noise_e)@delay", "w_i_to_e_up+(noise_e@delay)"
    assert repr(both) in str(refusal.value) and repr(last) in str(refusal.value)
    lasting, pulse = named("w_i_to_e_up"), named("noise_e")
    assert named(both) == (lasting + pulse).during("delay")
    assert named(last) == lasting + pulse.during("delay")
    assert [spelling(both), spelling(last)] == [both, last]
    assert spelling("w_i_to_e_up@delay + noise_e@delay") == both


@pytest.mark.parametrize("pulse", ["noise_e", "silence_e", "r_i_up", "w_e_to_e_down"])
def test_a_lasting_part_acts_before_a_timed_one_starts(task, naive, pulse):
    trials = task.sample(3)
    lasting, with_pulse = (
        sr.simulate(naive, trials, stress=named(name, 0.2), engine="jax").rates
        for name in ("w_i_to_e_up", f"w_i_to_e_up+({pulse}@delay)")
    )
    onset = trials.epochs["delay"].argmax(axis=1)[0]
    np.testing.assert_allclose(with_pulse[:, :onset], lasting[:, :onset], atol=1e-5)
    assert np.abs(with_pulse[:, onset] - lasting[:, onset]).max() > 0.01

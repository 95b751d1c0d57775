"""Update rules, short-term plasticity, masks, and what training is told to leave alone."""

import numpy as np
import optax
import pytest
import reference
from reference import assert_close

import stressrnn as sr
from stressrnn.engine.simulation import realise
from stressrnn.model.circuit import Circuit

MIXED = {
    "e_types": {"f": 0.5, "d": 0.5},
    "short_term_plasticity": {"f": "facilitating", "d": "depressing"},
}
STRESS = "lesion_e=0.1+w_i_to_e_up+((tau_i_up+excitability_e_down+r_e_down+noise)@delay)"


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"update_rule": "rate"}, STRESS),
        ({"update_rule": "rate", "activation": "tanh"}, "prune"),
        ({"update_rule": "rectified"}, STRESS),
        (MIXED, f"{STRESS}+release_d_down"),
        (MIXED | {"update_rule": "rectified"}, "release_up@0-900ms"),
    ],
)
def test_each_model_and_its_gradients_match_float64(task, settings, name):
    net = sr.Network.create(task, n_units=10, spectral_radius=0.7, **settings)
    net = net.replace(b_rec=np.linspace(-0.2, 1, 10), b_out=[0.1, -0.1])
    stress, trials = sr.stress.named(name, (0.1, 0.4)), task.sample(2)
    run = sr.simulate(net, trials, stress=stress)
    rates, outputs, _ = reference.run(net, trials, stress)
    assert_close(run.rates, rates)
    assert_close(run.outputs, outputs)
    reference.assert_gradients(net, trials, stress, "auto")
    with pytest.raises(sr.InputError, match="does not support"):
        sr.simulate(net, trials, engine="native")


def pair(**settings):
    """Unit 0 fires at the rate of the input, and has one synapse of size 1 onto unit 1."""
    return sr.Network.from_arrays(
        [[0, 0], [1, 0]], [[1], [0]], [[0, 1]],
        sign=[1, -1], dt_ms=10, tau_ms=20, activation="relu", noise=0, **settings,
    )  # fmt: skip


@pytest.mark.parametrize("rule", ["voltage", "rate", "rectified"])
def test_synapses_settle_where_tsodyks_and_markram_say(rule):
    net = pair(release=0.2, facilitation_ms=500, depression_ms=300, update_rule=rule)

    def steady(release, rate=10):
        p = release * (1 + 0.5 * rate) / (1 + release * 0.5 * rate)
        return p * rate / (1 + p * 0.3 * rate)

    held, halved = np.full((1, 600, 1), 10.0), sr.stress.named("release_e_down", 0.5)
    run = sr.simulate(net, held, stress=halved)
    assert [run.rates[0, -1, 1], run.drives[0, -1, 0, 1]] == pytest.approx([steady(0.1)] * 2, 1e-4)
    assert_close(sr.simulate(realise(net, halved), held).rates, run.rates)
    [point] = sr.analysis.points_from(net, [10], [[3, 3]])
    assert point.stable and point.fixed
    assert point.rates == pytest.approx([10, steady(0.2)], rel=1e-5)


@pytest.mark.parametrize(
    "settings", [{"update_rule": "rate"}, MIXED | {"input_to": "f", "output_from": ["d", "i"]}]
)
def test_a_model_is_saved_trained_and_searched_whole(task, tmp_path, settings):
    net = sr.Network.create(task, n_units=10, spectral_radius=0.5, **settings)
    trained = sr.train(net, task, steps=30, learning_rate=0.03, batch_size=4).network
    trained.save(tmp_path / "net.npz")
    loaded = sr.load(tmp_path / "net.npz")
    for name, value in vars(trained).items():
        np.testing.assert_equal(getattr(loaded, name), value)
    assert loaded.update_rule == "voltage" or loaded.x0.min() >= 0
    assert sr.analysis.fixed_points(loaded, task, n_starts=2)[0].fixed


@pytest.mark.parametrize("dale", ["rectify", "clip"])
def test_masks_hold(task, dale):
    rng = np.random.default_rng(0)
    masks = {"mask_in": rng.random((20, 3)) < 0.5, "mask_out": rng.random((2, 20)) < 0.5}
    net = sr.Network.create(task, n_units=20, input_to="e", output_from="all", **masks)
    assert (net.mask_in == masks["mask_in"] & net.units("e")[:, None]).all()
    trained = sr.train(net, task, steps=30, learning_rate=0.01, dale=dale).network
    assert not trained.w_in[~net.mask_in].any() and not trained.w_out[~masks["mask_out"]].any()
    assert (trained.w_out * net.sign).min() >= 0 > trained.w_out.min()
    regrown = (net.w_in == 0) & (trained.w_in != 0)
    assert regrown.any() == (dale == "clip")


def test_self_connections_are_optional(task):
    net = sr.Network.create(task, n_units=20, self_connections=True)
    trained = sr.train(net, task, steps=3).network
    assert (np.diag(net.w_rec) * net.sign > 0).all()
    assert (np.diag(trained.w_rec) != np.diag(net.w_rec)).any()


@pytest.mark.parametrize(
    "settings",
    [
        {"connectivity": {"e_to_e": 0.1}},
        {"connectivity": {"pv_to_e": 0.3, "sst_to_sst": 0}, "i_types": {"pv": 0.5, "sst": 0.5}},
        {"mask": np.tri(200, k=60, dtype=bool)},
    ],
)
def test_uneven_connectivity_is_balanced_onto_each_cell_type(task, settings):
    net = sr.Network.create(task, **settings)
    for name in set(net.cell_type):
        assert net.w_rec[net.units(name)].sum(axis=1).mean() == pytest.approx(0, abs=1e-4)
    assert np.abs(np.linalg.eigvals(net.w_rec)).max() == pytest.approx(1.5, rel=1e-4)


def test_networks_that_were_balanced_otherwise_keep_no_name():
    assert Circuit().identity() == {}
    uneven = Circuit(connectivity={"e_to_e": 0.1})
    assert uneven.identity() != uneven.changed()


def test_frozen_weights_stay_even_under_weight_decay(task, small):
    decaying = optax.adamw(1e-2, weight_decay=0.5)
    trained = sr.train(small, task, steps=5, frozen=["W_in", "i_to_e"], optimiser=decaying).network
    i_to_e = np.outer(small.units("e"), small.units("i"))
    np.testing.assert_array_equal(trained.w_in, small.w_in)
    np.testing.assert_array_equal(trained.w_rec != small.w_rec, small.mask & ~i_to_e)

    chosen = np.random.default_rng(0).random(20) < 0.5
    trained = sr.train(small, task, steps=5, frozen={"x0": chosen}, optimiser=decaying).network
    np.testing.assert_array_equal(trained.x0 == small.x0, chosen)


def test_an_optimiser_of_optax_replaces_adam(task, small):
    ours = sr.train(small, task, steps=6, decay_fraction=0)
    theirs = sr.train(small, task, steps=6, optimiser=optax.adam(1e-3))
    assert_close(theirs.network.w_rec - small.w_rec, ours.network.w_rec - small.w_rec, 1e-3)
    assert theirs.network.meta["training"][0]["own_optimiser"]

    # A step of plain descent is as long as its rate times the clipped gradient.
    moved = sr.train(small, task, steps=1, clip_norm=0.01, optimiser=optax.sgd(0.1)).network
    arrays = ("w_rec", "w_in", "w_out", "x0")
    squares = sum(np.sum((getattr(moved, a) - getattr(small, a)) ** 2) for a in arrays)
    assert squares**0.5 == pytest.approx(0.001, rel=1e-2)

    searched = sr.train(small, task, steps=8, optimiser=optax.lbfgs())
    assert searched.loss[-1] < 0.8 * searched.loss[0]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda t, n: sr.train(n, t, frozen="w_inn"), "Did you mean 'w_in'"),
        (lambda t, n: sr.train(n, t, frozen="pv_to_e"), "unknown population"),
        (lambda t, n: sr.train(n, t, frozen={"w_in": np.ones((3, 20))}), "shape"),
        (lambda t, n: sr.train(n, t, frozen=["w_rec", "w_in", "w_out", "x0"]), "nothing is left"),
        (lambda t, n: sr.train(n, t, optimiser=optax.sgd), "an Optax optimiser"),
        (lambda t, n: sr.train(n, t, optimiser=optax.sgd(1), learning_rate=1), "is Adam's"),
        (lambda t, n: sr.evaluate(n, t, stress=sr.stress.named("release_up")), "short_term"),
        (lambda t, n: sr.train(n, t, frozen="b_rec"), "has no b_rec"),
        (lambda t, n: sr.train(n, t, frozen=n.mask), "dict of arrays"),
        (lambda t, n: sr.Network.create(t, n_units=20, mask_out=[n.sign < 0] * 2), "with no unit"),
        (lambda t, n: Circuit(short_term_plasticity={"facilitation_ms": 400}), "below 1"),
        (lambda t, n: realise(n.replace(release=1), sr.stress.named("release_up")), "only units"),
        (lambda t, n: n.replace(depression_ms=200), "need a probability"),
        (lambda t, n: n.replace(release=0.5, depression_ms=0.2), "at least the step"),
        (lambda t, n: n.replace(release=0.5, activation="tanh"), "negative rates"),
        (lambda t, n: n.replace(update_rule="rectified", activation="tanh"), "for relu"),
        (lambda t, n: n.replace(mask_in=np.zeros((20, 3))), "where mask_in is false"),
    ],
)
def test_what_cannot_work_is_refused(task, small, call, cause):
    with pytest.raises(sr.InputError, match=cause):
        call(task, small)


def test_cohorts_give_the_same_on_any_number_of_cores(task, engine):
    nets = [sr.Network.create(task, n_units=20, seed=k) for k in range(3)]
    options = {"stress": sr.stress.named("w_i_to_e_up", (0, 0.5)), "engine": engine}
    trained = sr.train_cohort(nets, task, seeds=range(3), steps=3, workers=3, **options)
    tested = sr.evaluate_cohort(nets, task, seeds=range(3), n_trials=50, workers=3, **options)
    for k, net in enumerate(nets):
        alone = sr.train(net, task, seed=k, steps=3, **options)
        assert trained[k].network.to_bytes() == alone.network.to_bytes()
        assert tested[k].equals(sr.evaluate(net, task, seed=k, n_trials=50, **options))
    small = {"candidates": "r_i_up", "deltas": [0.1], "n_trials": 50, "engine": engine}
    one, three = (sr.analysis.responses(nets, task, workers=n, **small) for n in (1, 3))
    assert one.equals(three)


def test_an_error_in_one_network_stops_the_others(task, small):
    nets = [sr.Network.create(task, n_units=20, i_types={"pv": 1}), small]
    with pytest.raises(sr.InputError, match="unknown population"):
        sr.train_cohort(nets, task, seeds=[0, 1], steps=10**6, frozen="pv_to_e", workers=2)

import jax.numpy as jnp
import numpy as np
import pytest
from reference import assert_close

import stressrnn as sr
from stressrnn.engine.simulation import realise
from stressrnn.training.loop import learning_rates
from stressrnn.training.recipe import Recipe

INOCULATION = sr.stress.named("w_i_to_e_up", (0, 0.5))


@pytest.mark.parametrize("dale", ["rectify", "clip"])
def test_constraints_hold_after_training_stress_and_reload(task, tmp_path, engine, dale):
    mask = np.random.default_rng(0).random((20, 20)) < 0.7
    start = sr.Network.create(task, n_units=20, mask=mask)
    options = {"steps": 40, "learning_rate": 0.02, "dale": dale, "engine": engine}
    trained = sr.train(start, task, stress=INOCULATION, **options).network
    trained.save(tmp_path / "net.npz")
    assert (trained.w_rec != 0).sum() < (start.w_rec != 0).sum()  # some weights have hit zero
    for net in (
        trained,
        realise(trained, sr.stress.named("w_up+r_down")),
        sr.load(tmp_path / "net.npz"),
    ):
        assert (net.w_rec * start.sign >= 0).all()
        assert not net.w_rec[~mask].any() and not np.diag(net.w_rec).any()
        assert not net.w_out[:, start.sign < 0].any()
        assert net.w_in.min() >= 0 and net.w_out.min() >= 0


def test_zeros_regrow_under_clipping_alone(task, small):
    holed = small.replace(w_rec=small.w_rec * (np.arange(20) % 2)[:, None])
    for dale in ("rectify", "clip"):
        after = sr.train(holed, task, steps=5, dale=dale).network
        assert after.w_rec[holed.w_rec == 0].any() == (dale == "clip")


def test_one_step_is_one_update_of_adam(task, small):
    result = sr.train(small, task, steps=1)
    moved = np.abs(result.network.w_rec - small.w_rec)
    assert len(result.loss) == 1
    assert moved.max() == pytest.approx(1e-3, rel=1e-3)  # Adam's first step is its rate
    np.testing.assert_array_equal(sr.train(small, task, steps=0).network.w_rec, small.w_rec)


def test_pauses_change_no_weight(task, small):
    plain = sr.train(small, task, steps=130, decay_fraction=0)
    paused = sr.train(small, task, steps=130, decay_fraction=0, validate_every=7, snapshots_at=[70])
    np.testing.assert_array_equal(paused.network.w_rec, plain.network.w_rec)
    np.testing.assert_array_equal(paused.loss, plain.loss)
    assert list(paused.validation) == [*range(7, 130, 7), 130]
    shorter = sr.train(small, task, steps=70, decay_fraction=0).network
    np.testing.assert_array_equal(paused.snapshots[70].w_rec, shorter.w_rec)


def test_the_rate_falls_over_the_last_tenth():
    rates = learning_rates(Recipe(), np.array([0, 7200, 7600, 7999]))
    np.testing.assert_allclose(rates, [1e-3, 1e-3, 5e-4, 1e-3 / 800], rtol=1e-6)


def test_both_engines_train_alike(task, small):
    a, b = (sr.train(small, task, stress=INOCULATION, steps=5, engine=e) for e in ("native", "jax"))
    assert_close(a.loss, b.loss)
    assert_close(a.network.w_rec, b.network.w_rec, 1e-3)


def test_a_users_loss_has_the_rates(task, small, engine):
    def papers(rates, outputs, goal):
        error = (goal.mask * ((outputs - goal.targets) ** 2).sum(2)).sum(1) / goal.mask.sum(1)
        return error.mean() + 1e-3 * jnp.mean(rates**2)

    options = {"stress": sr.stress.named("w_i_to_e_up+r_e_down", 0.2), "steps": 3}
    own, built_in = (
        sr.train(small, task, loss=papers, engine=engine, **options),
        sr.train(small, task, **options),
    )
    assert_close(own.loss, built_in.loss)
    assert_close(own.network.w_rec, built_in.network.w_rec, 1e-3)


def test_steps_that_blow_up_are_skipped_and_counted(task, small, engine):
    wild = small.replace(w_rec=small.w_rec * np.where(small.sign > 0, 1e4, 0))
    result = sr.train(wild, task, steps=3, engine=engine)
    assert result.skipped == 3
    np.testing.assert_array_equal(result.network.w_rec, wild.w_rec)
    assert result.validation == {3: 0}


def test_an_exploded_network_with_a_finite_gradient_is_trained_back(task, small, engine):
    exploded = small.replace(w_rec=small.w_rec * np.where(small.sign > 0, 1.6, 0))
    result = sr.train(exploded, task, steps=60, learning_rate=0.01, engine=engine)
    assert 1e21 < result.loss[0] < 1e30  # so the squares of its gradient overflow
    assert result.skipped == 0 and result.loss[-1] < 10


def test_a_curriculum_trains_on_its_stages_first(task, small):
    easy = {"evidence": 0.5, "delay_ms": 40}
    staged = sr.train(
        small, task, steps=9, decay_fraction=0, curriculum=[{"steps": 4, "task": easy}]
    )
    on_easy = sr.train(small, task.replace(**easy), steps=9, decay_fraction=0)
    np.testing.assert_array_equal(staged.loss[:4], on_easy.loss[:4])
    assert (staged.loss[4:] != on_easy.loss[4:]).all()


def test_training_learns():
    task = sr.tasks.GoNoGo(delay_ms=200, trial_ms=1200)
    result = sr.train(sr.Network.create(task, n_units=40), task, steps=1000, learning_rate=3e-3)
    assert sr.evaluate(result.network, task, n_trials=300)["accuracy"] > 0.95


def test_the_examples_do_the_task_and_differ_under_stress(task):
    accuracy = {
        name: [
            sr.evaluate(sr.examples.load(name), task, stress=s)["accuracy"]
            for s in (None, sr.stress.named("w_i_to_e_up", 0.25))
        ]
        for name in sr.examples.NAMES
    }
    assert min(unstressed for unstressed, _ in accuracy.values()) > 0.9
    assert accuracy["naive"][1] < accuracy["resilient"][1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"step": 5}, "Did you mean 'steps'"),
        ({"steps": -1}, "steps"),
        ({"learning_rate": float("nan")}, "finite"),
        ({"engine": "cuda"}, "auto, native, jax, gpu"),
        ({"seed": -1}, "seed"),
        ({"steps": 5, "curriculum": {"steps": 5, "task": {}}}, "leaves none"),
        ({"curriculum": {"steps": 5, "task": {"dt_ms": 10}}}, "cannot change dt_ms"),
    ],
)
def test_bad_options_are_refused(task, small, options, cause):
    with pytest.raises(sr.InputError, match=cause):
        sr.train(small, task, **options)


def test_a_network_must_fit_its_task(small):
    with pytest.raises(
        sr.InputError, match="3 inputs, 2 outputs and steps of 20 ms, but the task has 2"
    ):
        sr.train(small, sr.tasks.GoNoGo())


def test_training_again_with_the_same_seed_draws_new_trials(task, small):
    """At this rate the weights stay as they are, so a loss repeats only if its trials do."""
    frozen = {"steps": 3, "learning_rate": 1e-30}
    first = sr.train(small, task, snapshots_at=[2], **frozen)
    second = sr.train(first.network, task, **frozen)
    third = sr.train(second.network, task, **frozen)
    np.testing.assert_allclose(third.network.w_rec, small.w_rec)
    assert len({*first.loss, *second.loss, *third.loss}) == 9
    assert (sr.train(first.snapshots[2], task, **frozen).loss != first.loss).all()
    np.testing.assert_array_equal(sr.train(first.network, task, **frozen).loss, second.loss)

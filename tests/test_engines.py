import dataclasses
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
import reference
from reference import assert_close
from scipy import stats

import stressrnn as sr
from stressrnn.engine import compiled_engine, philox
from stressrnn.engine.simulation import realise
from stressrnn.engine.simulator import Simulator
from stressrnn.training import optimiser

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("counter", "key", "words"),
    [  # published with Random123 (Salmon et al., 2011)
        ([0] * 4, [0] * 2, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
        ([0xFFFFFFFF] * 4, [0xFFFFFFFF] * 2, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
    ],
)
def test_philox_gives_its_published_answers(counter, key, words):
    assert list(map(int, reference.philox(counter, key))) == words
    assert list(map(int, philox.philox(np.uint32(key), *np.uint32(counter)))) == words


@pytest.mark.parametrize(("engine", "n_units"), [("native", 5), ("native", 200), ("jax", 37)])
def test_all_eight_operators_match_float64(task, engine, n_units):
    net, trials = sr.Network.create(task, n_units=n_units, seed=n_units), task.sample(2, seed=1)
    for name in (None, *sr.stress.OPERATORS):
        stress = name and sr.stress.named(name, (0.1, 0.5))
        run = sr.simulate(net, trials, stress=stress, seed=2, engine=engine)
        rates, outputs, _ = reference.run(net, trials, stress, seed=2)
        assert_close(run.rates, rates)
        assert_close(run.outputs, outputs)


@pytest.mark.parametrize("isa", compiled_engine.instruction_sets())
def test_each_instruction_set_runs_a_trained_network(task, naive, isa, monkeypatch):
    monkeypatch.setenv("STRESSRNN_ISA", isa)
    stress, trials = sr.stress.named("w_i_to_e_up+r_e_down+noise", 0.05), task.sample(3)
    assert Simulator(naive, stress, 0, "auto").engine.instruction_set == isa
    assert_close(
        sr.simulate(naive, trials, stress=stress).rates, reference.run(naive, trials, stress)[0]
    )


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"activation": "softplus", "biases": True, "spectral_radius": 0.5}, "w_up"),
        ({"activation": "tanh", "tau_ms": (30, 200)}, "silence_e+noise_i"),
        ({"activation": "sigmoid", "i_types": {"pv": 0.5, "sst": 0.5}}, "w_pv_to_e_up+r_sst_down"),
        ({"activation": "sigmoid"}, "lesion_e+prune+((excitability_i_up+tau_e_down)@delay)"),
    ],
)
def test_each_activation_matches_float64(task, engine, settings, name):
    net, trials = sr.Network.create(task, n_units=24, **settings), task.sample(5)
    if net.b_rec is not None:
        net = net.replace(b_rec=np.linspace(-1, 1, 24), b_out=[0.3, -0.2])
    stress = sr.stress.named(name, 0.3)
    run, (rates, outputs, _) = (
        sr.simulate(net, trials, stress=stress, engine=engine),
        reference.run(net, trials, stress),
    )
    assert_close(run.rates, rates)
    assert_close(run.outputs, outputs)


@pytest.mark.parametrize("activation", ["softplus", "tanh", "sigmoid"])
def test_activations_keep_their_relative_precision_far_from_one(engine, activation):
    x = np.geomspace(1e-6, 50, 40) * np.array([[1], [-1]])
    net = sr.Network.from_arrays(
        np.zeros((80, 80)), x.reshape(80, 1), np.ones((1, 80)),
        sign=[1, -1] * 40, dt_ms=20, tau_ms=20, activation=activation, noise=0,
    )  # fmt: skip
    rates = sr.simulate(net, np.ones((1, 1, 1)), engine=engine).rates.ravel()
    np.testing.assert_allclose(rates, reference.ACTIVATIONS[activation](x.ravel()), rtol=2e-5)


EVERYTHING = (
    "lasting(w_i_to_e_up)+prune_e_to_e+lesion_e=0.1+input_e_down+(tau_i_up+noise)@s2"
    "+((current_i_up=0.05+w_e_to_e_down+r_e_down+excitability_e_up+input_i_up)@500-1230ms)"
)


@pytest.mark.parametrize(
    "name",
    [
        "(w_i_to_e_up+r_e_down+noise)@delay",
        "w_i_to_e_up+r_i_up+(w_e_to_e_down@delay)+(silence_e+noise)@s2+(w_up@s1)",
        "current_e_up+input_i_down+excitability_e_down+tau_down+lesion_i+prune_i_to_e",
        EVERYTHING,
    ],
)
def test_biases_timing_and_every_kind_of_operator_match_float64(task, engine, name):
    net, trials = sr.Network.create(task, n_units=37), task.sample(3)
    net = net.replace(b_rec=np.linspace(-0.2, 0.3, 37), b_out=[0.3, -0.2])
    stress = sr.stress.named(name, (0.1, 0.4))
    run = sr.simulate(net, trials, stress=stress, engine=engine)
    rates, outputs, _ = reference.run(net, trials, stress)
    assert_close(run.rates, rates)
    assert_close(run.outputs, outputs)


def test_a_large_network_goes_to_jax_only_when_most_units_are_active():
    def engine_for(share, stress=None):
        w_in = np.where(np.arange(1100) < 1100 * share, 1, -1)[:, None]
        constants = {"dt_ms": 20, "tau_ms": 100, "activation": "relu", "noise": 0}
        net = sr.Network.from_arrays(
            np.zeros((1100, 1100)), w_in, w_in.T, sign=[1, -1] * 550, **constants
        )
        return Simulator(net, stress, 0, "auto").engine.name

    assert [engine_for(0.2), engine_for(1)] == ["native", "jax"]
    assert engine_for(1, sr.stress.named("w_up")) == "native"


def test_the_order_of_units_is_free(task, small, engine):
    order = np.random.default_rng(0).permutation(20)
    mixed = sr.Network.from_arrays(
        small.w_rec[np.ix_(order, order)], small.w_in[order], small.w_out[:, order],
        x0=small.x0[order], dt_ms=20, tau_ms=100, activation="relu", noise=0,
    )  # fmt: skip
    options = {
        "stress": sr.stress.named("w_i_to_e_up+r_e_down", 0.2, 0),
        "noise": 0.0,
        "engine": engine,
    }
    a, b = (sr.simulate(net, task.sample(2).inputs, **options) for net in (small, mixed))
    assert_close(b.rates, a.rates[:, :, order])
    assert_close(b.drives, a.drives)


@pytest.mark.parametrize("name", [None, "w_i_to_e_up", "w_down+r_e_down"])
def test_gradients_match_autodiff_and_finite_differences(engine, name):
    task = sr.tasks.DelayedComparison(delay_ms=(400, 1500))  # some trials are padded
    net, trials = sr.Network.create(task, n_units=37, spectral_radius=0.9), task.sample(3)
    stress = name and sr.stress.named(name, (0.1, 0.4))
    simulator = Simulator(net, stress, 0, engine)
    batch, goal = simulator.batch(trials), optimiser.Goal(trials.targets, trials.mask, trials.valid)
    compute = jax.jit(simulator.engine.loss_and_gradient)
    loss, gradient = compute(
        simulator.weights, simulator.model, batch, optimiser.objective(goal, 37, 1e-3)
    )
    rates, outputs, matrices = reference.run(net, trials, stress)
    assert_close(loss, reference.loss(trials, rates, outputs))

    factors = np.divide(matrices, net.w_rec, out=np.zeros_like(matrices), where=net.w_rec != 0)
    noise = np.array(
        [reference.normals(simulator.model.key, 0, k, task.n_steps, 37) for k in range(3)]
    )

    def plain(weights):
        def trial(factor, gain, inputs, xi):
            def step(x, now):
                x = (
                    0.8 * x
                    + 0.2 * ((weights.rec.T * factor) @ jax.nn.relu(x) + now[0] @ weights.inp)
                    + 0.4**0.5 * 0.02 * now[1]
                )
                return x, jax.nn.relu(x)

            r = jax.lax.scan(step, weights.x0, (inputs, xi))[1]
            return r, (r * gain) @ weights.out

        r, y = jax.vmap(trial)(factors, batch.gain[:, 0], trials.inputs, noise)
        error = (trials.mask * ((y - trials.targets) ** 2).sum(2)).sum(1) / (
            trials.mask.sum(1) + 1e-6
        )
        return (error + 1e-3 * (trials.valid * (r**2).mean(2)).sum(1) / trials.valid.sum(1)).mean()

    automatic, rng = jax.jit(jax.grad(plain))(simulator.weights), np.random.default_rng(0)
    for array, ours, theirs in zip(
        ("w_rec", "w_in", "w_out", "x0"), gradient, automatic, strict=False
    ):
        present = net.w_rec.T != 0 if array == "w_rec" else 1
        assert_close(ours * present, theirs * present)
        direction = rng.random(getattr(net, array).shape)
        ends = [
            reference.loss(
                trials,
                *reference.run(net, trials, stress, **{array: getattr(net, array) + h * direction})[
                    :2
                ],
            )
            for h in (-1e-8, 1e-8)
        ]
        assert np.sum(np.asarray(ours).T * direction) == pytest.approx(
            np.diff(ends)[0] / 2e-8, rel=1e-3
        )


def bare_noise(engine, seed):
    """With alpha = 1 and no weights, a rate is its input plus the noise."""
    net = sr.Network.from_arrays(
        np.zeros((50, 50)), np.ones((50, 1)), np.ones((1, 50)),
        sign=[1] * 49 + [-1], dt_ms=20, tau_ms=20, activation="relu", noise=0.5**0.5,
    )  # fmt: skip
    return sr.simulate(net, np.full((100, 100, 1), 8.0), seed=seed, engine=engine).rates - 8.0


def test_noise_is_normal_and_uncorrelated(engine):
    z = bare_noise(engine, seed=0).astype(float)
    assert stats.kstest(z.ravel(), "norm").pvalue > 0.001
    assert (np.abs(z) > 3).mean() == pytest.approx(2 * stats.norm.sf(3), rel=0.1)
    for axis in range(3):
        for values in (z, z**2):  # a cosine and its sine share a radius
            series = np.moveaxis(values, axis, 0).reshape(z.shape[axis], -1)
            correlations = (
                np.corrcoef(series)[np.triu_indices(len(series), 1)] * series.shape[1] ** 0.5
            )
            assert np.abs(correlations).max() < 5
            assert correlations.std() == pytest.approx(1, abs=0.07)
    assert abs(np.corrcoef(z.ravel(), bare_noise(engine, seed=1).ravel())[0, 1]) < 0.006


def test_a_seed_gives_the_same_noise_on_both_engines():
    np.testing.assert_allclose(bare_noise("native", 3), bare_noise("jax", 3), atol=1e-4)


def test_a_realised_stress_is_the_first_trials(task, small):
    stress, trials = sr.stress.named("w_i_to_e_up+r_e_down+noise", 0.3), task.sample(1)
    frozen = sr.simulate(realise(small, stress, seed=4), trials, seed=4)
    assert_close(frozen.outputs, sr.simulate(small, trials, stress=stress, seed=4).outputs)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("name", ["w_up+r_i_up", "w_i_to_e_up@delay", "current_up+input_up"])
def test_chunks_change_nothing(task, small, monkeypatch, activation, name):
    small = small.replace(activation=activation)
    options = {"stress": sr.stress.named(name, (0, 0.1)), "engine": "native"}
    whole = sr.simulate(small, task.sample(7), **options)
    monkeypatch.setattr("stressrnn.engine.compiled_engine.CompiledEngine.batch_bytes", 25_000)
    np.testing.assert_array_equal(sr.simulate(small, task.sample(7), **options).rates, whole.rates)


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        (np.zeros((2, 5, 4)), "3 inputs"),
        (np.zeros((5, 3)), "trial, time, input"),
        (np.full((2, 5, 3), np.nan), "NaN"),
        (np.full((2, 5, 3), 1e300), "infinite"),
        (np.zeros((0, 5, 3)), "number of trials"),
    ],
)
def test_bad_inputs_never_reach_the_kernel(small, inputs, cause):
    with pytest.raises(sr.InputError, match=cause):
        sr.simulate(small, inputs)


def test_a_run_as_xarray_has_metadata_and_no_padding(small):
    trials = sr.tasks.DelayedComparison(delay_ms=(400, 3000)).sample(6)
    run = sr.simulate(small, trials)
    data = run.to_xarray()
    np.testing.assert_array_equal(data["s1"], trials.metadata["s1"])
    np.testing.assert_array_equal(data["rates"].notnull().all("unit"), trials.valid)
    np.testing.assert_array_equal(data["rates"].values[trials.valid], run.rates[trials.valid])


def run_selftest(folder, *definitions, emulator=()):
    cmake = [sys.executable, "-m", "cmake"]
    for command in ([*cmake, "-S", ROOT, "-B", folder, *definitions], [*cmake, "--build", folder]):
        subprocess.run(command, check=True, capture_output=True)
    done = subprocess.run([*emulator, folder / "selftest"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_kernel_under_sanitizers(tmp_path):
    flags = "-DCMAKE_CXX_FLAGS=-O1 -fsanitize=address,undefined -fno-sanitize-recover=all"
    printed = run_selftest(tmp_path, flags)
    assert all(f"checked {isa}" in printed for isa in ("wide", *compiled_engine.instruction_sets()))


@pytest.mark.skipif(
    not all(map(shutil.which, ("aarch64-linux-gnu-g++", "qemu-aarch64"))),
    reason="needs an Arm cross-compiler and qemu-user",
)
def test_the_kernel_on_arm(tmp_path):
    target = ["SYSTEM_NAME=Linux", "SYSTEM_PROCESSOR=aarch64", "CXX_COMPILER=aarch64-linux-gnu-g++"]
    definitions = [
        f"-DCMAKE_{each}" for each in (*target, "CXX_FLAGS=-O2", "EXE_LINKER_FLAGS=-static")
    ]
    assert "checked portable" in run_selftest(tmp_path, *definitions, emulator=["qemu-aarch64"])


@pytest.mark.parametrize(
    ("activation", "engine", "name"),
    [
        *((f, "native", EVERYTHING) for f in ("relu", "softplus", "tanh", "sigmoid")),
        *((f, "jax", None) for f in ("relu", "softplus", "sigmoid")),
        ("relu", "native", None),
        ("tanh", "jax", EVERYTHING),
    ],
)
def test_gradients_with_biases_and_timed_stress_match_finite_differences(activation, engine, name):
    task, rng = sr.tasks.DelayedComparison(), np.random.default_rng(0)
    net = sr.Network.create(task, n_units=10, activation=activation, spectral_radius=0.7)
    net = net.replace(b_rec=rng.normal(0, 0.2, 10), b_out=[0.1, -0.1])
    reference.assert_gradients(
        net, task.sample(5), name and sr.stress.named(name, (0.1, 0.4)), engine
    )


def test_no_engine_is_given_a_feature_that_it_has_not_declared(task, small):
    @dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
    class Adapting(sr.Network):
        adaptation: float = 0.0

    plain, adapting = (Adapting(**vars(small), adaptation=strength) for strength in (0.0, 0.5))
    assert Simulator(plain, None, 0, "auto").engine.name == "native"
    for engine in ("auto", "native", "jax"):
        with pytest.raises(sr.InputError, match="does not support adaptation"):
            sr.simulate(adapting, task.sample(1), engine=engine)

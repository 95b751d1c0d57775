"""The engine gpu, with the CPU in a card's place. `benchmarks/gpu.py` checks a real one."""

import runpy
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from commands import TINY, contents, run, study, table
from jax._src.pallas.mosaic_gpu.interpret.params import InterpretGPUParams
from jax.experimental.pallas import mosaic_gpu

import stressrnn as sr
from stressrnn.engine import devices, gpu_kernel
from stressrnn.engine.gpu_engine import GpuEngine
from stressrnn.engine.simulator import Simulator
from stressrnn.study.executors import local, process

STRESS = sr.stress.named("w_i_to_e_up+r_e_down+tau_up", (0, 0.3))


@pytest.fixture
def stand_in(monkeypatch):
    monkeypatch.setattr(devices, "card", devices.cpu)
    monkeypatch.setattr(GpuEngine, "group_sizes", (3,))


def test_weights_do_not_depend_on_the_other_networks_of_a_group(task, stand_in):
    sizes = [12, 12, 9, 12, 12]
    nets = [sr.Network.create(task, n_units=n, seed=k) for k, n in enumerate(sizes)]
    options = {"stress": STRESS, "steps": 3, "batch_size": 4}
    together = sr.train_cohort(nets, task, seeds=range(5), engine="gpu", **options)
    for k in (1, 4):
        alone = sr.train(nets[k], task, seed=k, engine="gpu", **options)
        np.testing.assert_array_equal(together[k].network.w_rec, alone.network.w_rec)
        on_a_core = sr.train(nets[k], task, seed=k, **options)
        np.testing.assert_allclose(together[k].loss, on_a_core.loss, rtol=1e-4)
    assert together[0].network.meta["training"][0]["engine"] == "gpu"


def test_every_group_is_one_program_of_one_shape(task, small, stand_in, monkeypatch):
    """A CPU rounds alike whatever the shape, so only this can see a group that is not filled."""
    shapes = []

    def advance(rule, hyperparameters, state, *rest):
        shapes.append(state.magnitudes.rec.shape)
        return state, np.zeros((len(state.skipped), 1000), np.float32)

    monkeypatch.setattr("stressrnn.training.optimiser.advance", advance)
    sr.train_cohort([small] * 4, task, seeds=range(4), steps=1, engine="gpu")
    assert shapes == [(3, 20, 20)] * 2


def loss_and_gradient(network, stress, engine):
    simulator = Simulator(network, stress, 0, engine)
    inputs = np.random.default_rng(0).random((2, 6, 3))
    batch = simulator.batch(sr.tasks.Trials.of_inputs(inputs))

    def loss(weights):
        rates, outputs = simulator.engine.rollout(weights, simulator.model, batch)
        return (outputs**2).sum() + rates.mean()

    return jax.value_and_grad(loss), simulator.weights


def test_the_kernel_in_pallas_interpreter_equals_the_loop(task, stand_in, monkeypatch):
    monkeypatch.setattr(devices, "card_runs_the_kernel", lambda: True)
    monkeypatch.setattr(gpu_kernel, "_LANES", 8)  # so that 13 units need both threads, and filling
    real = mosaic_gpu.kernel
    interpreted = InterpretGPUParams(detect_races=False)
    monkeypatch.setattr(mosaic_gpu, "kernel", lambda *a, **k: real(*a, **k, interpret=interpreted))
    network = sr.Network.create(task, n_units=13)
    found = []
    for engine in ("gpu", "jax"):
        function, weights = loss_and_gradient(network, STRESS, engine)
        found.append(jax.tree.leaves(jax.jit(function)(weights)))
    for ours, usual in zip(*found, strict=True):
        np.testing.assert_allclose(ours, usual, rtol=1e-4, atol=1e-6)


@pytest.mark.skipif(jax.__version_info__ < devices.FIRST_JAX_FOR_THE_KERNEL, reason="JAX is older")
def test_the_kernel_lowers_for_a_card(naive, stand_in, monkeypatch):
    monkeypatch.setattr(devices, "card_runs_the_kernel", lambda: True)
    function, weights = loss_and_gradient(naive, STRESS, "gpu")
    program = jax.jit(function).trace(weights).lower(lowering_platforms=("cuda",)).as_text()
    assert program.count("custom_call @mosaic_gpu") == 2
    assert "stablehlo.while" not in program


STAND_IN = """
import os
from stressrnn.engine import devices
from stressrnn.engine.gpu_engine import GpuEngine

if os.environ.get("CUDA_VISIBLE_DEVICES") == "7":
    devices.card, GpuEngine.group_sizes = devices.cpu, (2,)
"""


def test_a_study_trains_groups_on_its_card_and_measures_on_the_cores(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(STAND_IN)
    on_a_card = process.on_a_card
    only_there = {"JAX_PLATFORMS": "cpu", "PYTHONPATH": str(tmp_path)}
    monkeypatch.setattr(process, "on_a_card", lambda card: on_a_card(card) | only_there)
    monkeypatch.setattr(local, "visible_cards", lambda: ["7"])
    text = TINY + 'groups = "resilient"'
    assert "Training on 1 GPU" in run(tmp_path, text, "--engine", "gpu", "--networks", 3)
    assert set(table(tmp_path / "out", "networks")["engine"]) == {"gpu"}
    first = contents(tmp_path / "out", "networks")
    assert len(first) == 3
    next(iter(sorted((tmp_path / "out" / "networks").iterdir()))).unlink()
    run(tmp_path, text, "--engine", "gpu", "--networks", 3)
    assert contents(tmp_path / "out", "networks") == first
    assert "trained and measured already" in run(tmp_path, text, "--networks", 3)


BROKEN_PLUGIN = """
def initialize():
    raise RuntimeError("the driver is too old")
"""


def test_cuda_that_cannot_start_says_why(tmp_path, monkeypatch):
    assert "pip install" in run(tmp_path, TINY, "--engine", "gpu", code=2)
    (tmp_path / "jax_plugins").mkdir()
    (tmp_path / "jax_plugins" / "cuda.py").write_text(BROKEN_PLUGIN)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(devices, "has_cuda_support", lambda: True)
    printed = run(tmp_path, TINY, "--engine", "gpu", code=2)
    assert "cannot start CUDA: the driver is too old" in printed


def test_a_clusters_workers_are_not_given_the_gpu(tmp_path):
    with pytest.raises(sr.InputError, match="stay on their cores"):
        sr.run_study(study(tmp_path, TINY + "[cluster]"), tmp_path / "out", engine="gpu")


def test_the_estimate_charges_for_whole_groups():
    def seconds(networks):
        return sr.plan_study(
            {"training": {"steps": 10**6}, "experiment": {"kind": "topology", "groups": "naive"}},
            networks=networks,
            engine="gpu",
        ).seconds

    assert seconds(26) == 2 * seconds(1)


def test_the_benchmarks_check_can_pass_and_fail(task, small, stand_in, monkeypatch):
    path = Path(__file__).parents[1] / "benchmarks" / "gpu.py"
    benchmark = runpy.run_path(str(path))
    assert benchmark["check"]("small", small, None)
    monkeypatch.setattr(GpuEngine, "channel_product", lambda self, a, w: 1.01 * a @ w)
    assert not benchmark["check"]("spoilt", small.replace(activation="tanh"), None)


FORKED = """
import multiprocessing, stressrnn as sr

def simulate(_):
    sr.simulate(sr.examples.load("naive"), sr.tasks.DelayedComparison().example)

simulate(0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    pool.map(simulate, [0])
"""


def test_a_pool_forked_after_a_simulation_fails_at_once_with_the_remedy():
    ended = subprocess.run(
        [sys.executable, "-c", FORKED], capture_output=True, text=True, timeout=90
    )
    assert 'get_context("spawn")' in ended.stderr.splitlines()[-1]

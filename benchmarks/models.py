"""Each model and operator against plain JAX, at each size, through each interface. Linux only."""

import timing

timing.use_one_core()

import argparse
import contextlib
import os
import tempfile
import time
from functools import partial
from pathlib import Path

import jax
import numpy as np
import plain_jax
from speed import BATCH, TASK, resized
from timing import microseconds, row

import stressrnn as sr
import stressrnn.training.loop

MODELS = {
    "ReLU": {},
    "ReLU with biases": {"biases": True},
    **{name: {"activation": name} for name in ("softplus", "tanh", "sigmoid")},
    "rate form": {"update_rule": "rate"},
    "rectified state": {"update_rule": "rectified"},
    "short-term plasticity": {"short_term_plasticity": "depressing"},
}
PAPERS = ("w_i_to_e_up", "w_up", "w_i_to_e_up@delay")
STEADY = (
    *("current_e_down", "input_e_down", "excitability_e_down", "tau_e_up"),
    *("prune_e_to_e", "lesion_e", "lasting(w_i_to_e_up)"),
)
CASES = [
    *(("ReLU", name) for name in (None, *PAPERS, *STEADY)),
    ("ReLU with biases", None),
    *((f, name) for f in ("softplus", "tanh", "sigmoid") for name in (None, "w_i_to_e_up")),
    *((model, None) for model in ("rate form", "rectified state", "short-term plasticity")),
]
_KEPT_FROM_THE_MODEL = (
    *("activation", "update_rule", "b_rec", "b_out"),
    *("release", "facilitation_ms", "depression_ms"),
)


def network(model: str, operator: str | None, n_units: int, trained: bool) -> sr.Network:
    """With new weights, or with those of an example network."""
    new = sr.Network.create(TASK, n_units=n_units, **MODELS[model])
    if not trained:
        return new
    example = resized(n_units, "resilient" if operator in PAPERS else "naive")
    return example.replace(**{name: getattr(new, name) for name in _KEPT_FROM_THE_MODEL})


def stress(operator: str | None, papers_delta: object) -> sr.stress.Stress | None:
    delta = papers_delta if operator in PAPERS else plain_jax.STEADY
    return operator and sr.stress.named(operator, delta)


def ratios(net: sr.Network, operator: str | None, engine: str, trained: bool) -> list[object]:
    """Time per trial, and how many times as fast as plain JAX, for each interface."""
    fast = engine != "jax" and net.release is None and net.update_rule == "voltage"
    cost = max(net.n_units / 200, 0.5) ** 2
    steps = int((310 if fast else 62) / cost) if trained else 96  # new weights soon thin out
    n, few = int((4000 if fast else 1000) / cost), 16 * int(60 / cost)
    plain_steps, trials = max(int(20 / cost), 3), TASK.sample(few)
    tested = {"stress": stress(operator, 0.25), "engine": engine}
    learning = {"stress": stress(operator, (0, 0.5)), "engine": engine, "batch_size": BATCH}
    took = microseconds(
        {
            "plain train": (
                plain_jax.trainer(net, operator, plain_steps, BATCH),
                plain_steps * BATCH,
            ),
            "train": (partial(sr.train, net, TASK, steps=steps, **learning), steps * BATCH),
            "plain forward": (plain_jax.forward(net, operator, few, BATCH), few),
            "evaluate": (partial(sr.evaluate, net, TASK, n_trials=n, **tested), n),
            "simulate": (partial(sr.simulate, net, trials, **tested), few),
        },
        rounds=2,
    )
    jax.clear_caches()
    rivals = {"train": "plain train", "evaluate": "plain forward", "simulate": "plain forward"}
    return [f"{took[job]:,.0f} ({took[rivals[job]] / took[job]:.1f})" for job in rivals]


def in_a_study(net: sr.Network, operator: str | None) -> float:
    """Seconds to train and measure one network of this kind, with start-up and the report."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        experiment = {"kind": "delay", "delays_ms": [400, 900], "deltas": [plain_jax.STEADY]}
        groups = {"stress": operator, "groups": "resilient"} if operator else {"groups": "naive"}
        study = {
            "networks": 1,
            "network": {k: v for k, v in net.meta["created"].items() if k != "seed"},
            "training": {"steps": 300, "batch_size": BATCH},
            "experiment": [
                experiment | groups | {"train_delta": plain_jax.STEADY, "n_trials": 500}
            ],
        }
        sr.run_study(study, out=Path(folder, "run"), workers=1, progress=False)
        return time.perf_counter() - began


def cores() -> None:
    nets = [sr.examples.load("naive")] * 4
    calls = {
        "train_cohort": partial(sr.train_cohort, nets, TASK, seeds=range(4), steps=150),
        "evaluate_cohort": partial(sr.evaluate_cohort, nets * 2, TASK, seeds=range(8)),
        "responses": partial(sr.analysis.responses, nets[0], TASK, candidates=["r_i_up", "w_up"]),
    }

    def on(n_cores: int, call: partial) -> None:
        for thread in Path("/proc/self/task").iterdir():
            with contextlib.suppress(ProcessLookupError):  # it has ended since
                os.sched_setaffinity(int(thread.name), sorted(timing.ALL_CORES)[:n_cores])
        call(workers=n_cores)

    row("Call", "Two cores against one", header=True)
    for name, call in calls.items():
        took = microseconds({str(n): (partial(on, n, call), 1) for n in (2, 1)})
        row(f"`{name}`", f"{took['1'] / took['2']:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, nargs="*", default=[200, 50, 500])
    parser.add_argument(
        "--weights", nargs="*", choices=["trained", "new"], default=["trained", "new"]
    )
    parser.add_argument("--rows", type=int, nargs="*", default=range(len(CASES)), help="from 0")
    parser.add_argument("--engine", default="auto")
    parser.add_argument("--studies", action="store_true", help="time whole studies instead")
    parser.add_argument("--cores", action="store_true", help="time the cohort calls instead")
    options = parser.parse_args()
    cases = [CASES[k] for k in options.rows]
    if options.cores:
        return cores()
    if options.studies:
        row("Model", "Stress", *(f"{n} units (s)" for n in options.units), header=True)
        for model, operator in cases:
            nets = [network(model, operator, n, trained=False) for n in options.units]
            row(
                model,
                f"`{operator}`" if operator else "none",
                *(in_a_study(n, operator) for n in nets),
            )
        return None
    stressrnn.training.loop._VALIDATION_TRIALS = 1  # or it would outweigh the few steps timed
    for n_units in options.units:
        for weights in options.weights:
            print(f"\n{n_units} units, {weights} weights: µs a trial (times as fast as plain JAX)")
            row("Model", "Stress", "`train`", "`evaluate`", "`simulate`", header=True)
            for model, operator in cases:
                net = network(model, operator, n_units, weights == "trained")
                with np.errstate(all="ignore"):
                    cells = ratios(net, operator, options.engine, weights == "trained")
                row(model, f"`{operator}`" if operator else "none", *cells)
    return None


if __name__ == "__main__":
    main()

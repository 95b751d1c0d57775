"""Check a GPU against the CPU, count a training step's work, and time a study on each."""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import joblib
import numpy as np
import optax

import stressrnn as sr
from stressrnn.engine import devices
from stressrnn.engine.simulator import Simulator
from stressrnn.training import loop
from stressrnn.training.recipe import Recipe

TASK = sr.tasks.DelayedComparison()
INOCULATION = sr.stress.named("w_i_to_e_up", (0, 0.5))
ROUNDING = 1e-3


def models() -> dict[str, tuple[sr.Network, sr.stress.Stress | None]]:
    """The first four run in the kernel, and the others in XLA's loop."""

    def new(**settings: object) -> sr.Network:
        return sr.Network.create(TASK, seed=1, spectral_radius=0.9, **settings)

    mixed = INOCULATION + sr.stress.named("r_e_down+current_i_up+lesion_e", 0.1)
    return {
        "the paper's, resilient": (sr.examples.load("resilient"), INOCULATION),
        "the paper's, naive": (sr.examples.load("naive"), None),
        "tanh, 100 units": (new(n_units=100, activation="tanh"), mixed),
        "sigmoid, 157 units": (new(n_units=157, activation="sigmoid"), mixed),
        "softplus, 300 units": (new(n_units=300, activation="softplus"), INOCULATION),
        "timed stress": (new(), sr.stress.named("w_i_to_e_up@delay", 0.3)),
    }


def check(name: str, network: sr.Network, stress: sr.stress.Stress | None) -> bool:
    """Rates, and the change that one step of plain gradient descent makes to each array."""
    trials, descent, found = TASK.sample(8), optax.sgd(1.0), {}
    for engine in ("native", "gpu"):
        after = sr.train(network, TASK, stress=stress, steps=1, optimiser=descent, engine=engine)
        found[engine] = [
            sr.simulate(network, trials, stress=stress, engine=engine).rates,
            *(getattr(after.network, w) - getattr(network, w) for w in ("w_rec", "w_in", "w_out")),
        ]
    rates, *steps = (
        np.linalg.norm(ours - usual) / np.linalg.norm(usual)
        for ours, usual in zip(found["gpu"], found["native"], strict=True)
    )
    print(f"{name}: rates differ from the CPU's by {rates:.0e}, gradients by {max(steps):.0e}")
    return bool(np.all(np.array([rates, *steps]) < ROUNDING))


def cohort(seeds: range, steps: int) -> list[sr.Network]:
    untrained = [sr.Network.create(TASK, seed=seed) for seed in seeds]
    options = {"stress": INOCULATION, "steps": steps, "engine": "gpu"}
    return [each.network for each in sr.train_cohort(untrained, TASK, seeds=seeds, **options)]


def weights_ignore_the_company() -> bool:
    [alone], among_others = cohort(range(27, 28), 100), cohort(range(30), 100)
    same = np.array_equal(alone.w_rec, among_others[27].w_rec)
    print(f"A network trained alone and among 30 has {'the same' if same else 'OTHER'} weights.")
    return same


def launches(steps: int) -> int:
    """Kernels and copies that the card runs in this much training, by JAX's profiler."""
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder, create_perfetto_trace=True):
            cohort(range(1), steps)
        [trace] = Path(folder).rglob("perfetto_trace.json.gz")
        events = json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]
    names = (event for event in events if event.get("name") == "process_name")
    cards = {event["pid"] for event in names if "GPU" in event["args"]["name"]}
    return sum(event.get("ph") == "X" and event["pid"] in cards for event in events)


def count_the_hosts_work() -> None:
    """Training draws trials on several threads, and so waits for less than one core would take."""
    simulators = [Simulator(sr.examples.load("naive"), INOCULATION, k, "jax") for k in range(25)]
    generators = [np.random.default_rng(k) for k in range(25)]
    for title, n in (("one thread", 1), ("its threads", 25)):
        start = time.perf_counter()
        for _ in range(100 // n):
            loop.draw_blocks(TASK, 1000, simulators[:n], generators[:n])
        microseconds = (time.perf_counter() - start) * 1e6 / 100_000
        print(f"The host draws a trial in {microseconds:.1f} µs on {title}.")


def time_a_study(engine: str, networks: int, steps: int, folder: Path) -> float:
    """The whole command, with its start, compilation, health checks and report."""
    study, out = folder / "study.toml", folder / engine
    study.write_text(
        f"networks = {networks}\ntraining.steps = {steps}\n"
        'experiment = [{ kind = "topology", groups = "resilient" }]'
    )
    command = [sys.executable, "-m", "stressrnn", "run", study, "--out", out, "--engine", engine]
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - start
    accuracy = sr.open_run(out).table("networks")["accuracy"]
    reached = f"{accuracy.mean():.4f} ± {accuracy.sem():.4f}"
    print(f"{networks} networks with the engine {engine}: {seconds:.0f} s, accuracy {reached}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", type=int, default=50)
    parser.add_argument("--steps", type=int, default=Recipe().steps)
    options = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the studies need the card too
    try:
        print(f"{devices.card().device_kind}, {joblib.cpu_count()} cores, JAX {jax.__version__}")
    except sr.InputError as error:
        sys.exit(str(error))
    agreements = [check(name, *model) for name, model in models().items()]
    if not (all(agreements) and weights_ignore_the_company()):
        sys.exit("That is more than rounding.")
    print(f"A training step is {(launches(30) - launches(10)) / 20:.0f} kernels and copies.")
    count_the_hosts_work()
    with tempfile.TemporaryDirectory() as folder:
        card, cores = (
            time_a_study(engine, options.networks, options.steps, Path(folder))
            for engine in ("gpu", "native")
        )
    print(f"The card is {cores / card:.1f} times as fast as the cores.")


if __name__ == "__main__":
    main()

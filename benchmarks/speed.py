"""Every speed that docs/performance.md reports, side by side in one run. Linux only."""

import timing

timing.use_one_core()

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jax
import numpy as np
import peers
import plain_jax
from timing import microseconds, row

import stressrnn as sr
import stressrnn.training.loop
from stressrnn.engine import compiled_engine

TASK, BATCH = sr.tasks.DelayedComparison(), 16
Run = tuple[Callable[[], object], int]


def training(
    net: sr.Network,
    steps: int,
    name: str | None = None,
    task: sr.tasks.Task = TASK,
    **options: object,
) -> Run:
    stress = name and sr.stress.named(name, (0, 0.5))
    options |= {"stress": stress, "steps": steps, "batch_size": BATCH}
    return partial(sr.train, net, task, **options), steps * BATCH


def testing(
    net: sr.Network, n: int, name: str | None = None, task: sr.tasks.Task = TASK, **options: object
) -> Run:
    stress = name and sr.stress.named(name, 0.25)
    return partial(sr.evaluate, net, task, stress=stress, n_trials=n, **options), n


def example(name: str | None) -> sr.Network:
    return sr.examples.load("resilient" if name else "naive")


def headline() -> None:
    """The floor is the multiply-adds of active units alone, at the speed of sgemm."""
    square = np.ones((1500, 1500), np.float32)
    flops_per_us = 1 / microseconds({"": (lambda: square @ square, 2 * 1500**3)})[""]
    print(f"sgemm: {flops_per_us / 1000:.0f} GFLOP/s")
    row(
        "Job",
        "Stress",
        "Plain JAX (µs/trial)",
        "stressrnn (µs/trial)",
        "Ratio",
        "Share of the floor",
        header=True,
    )
    for job, name in (
        *(("train", n) for n in (None, "w_i_to_e_up", "w_up")),
        ("evaluate", None),
        ("evaluate", "w_i_to_e_up"),
    ):
        net = example(name)
        if job == "train":
            runs = {
                "plain": (plain_jax.trainer(net, name, 40, BATCH), 40 * BATCH),
                "ours": training(net, 620, name),
            }
        else:
            runs = {
                "plain": (plain_jax.forward(net, name, 1600, BATCH), 1600),
                "ours": testing(net, 10_000, name),
            }
        took = microseconds(runs, rounds=4)
        active = (sr.simulate(net, TASK.sample(100)).rates > 0).mean()
        floor = (3 if job == "train" else 1) * 2 * active * 200**2 * 100 / flops_per_us
        row(
            f"`{job}`",
            f"`{name}`" if name else "none",
            *took.values(),
            f"{took['plain'] / took['ours']:.1f}",
            f"{floor / took['ours']:.0%}",
        )


def against_peers(pythons: dict[str, str]) -> None:
    row("Package", "Its step (µs/trial)", "stressrnn (µs/trial)", "Ratio", header=True)
    for name, python in pythons.items():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([python, peers.__file__, name], text=True, **pipes) as peer:

            def theirs(peer: subprocess.Popen = peer) -> float:
                print(file=peer.stdin, flush=True)
                return float(peer.stdout.readline())

            took = microseconds(
                {"theirs": (theirs, peers.TIMED * BATCH), "ours": training(example(None), 620)}
            )
        row(name, *took.values(), took["theirs"] / took["ours"])


def resized(n_units: int, group: str = "naive", all_active: bool = False) -> sr.Network:
    """An example with its units dropped or repeated, so that about as many are active."""
    net = sr.examples.load(group)
    picked = np.arange(n_units) * 200 // n_units
    w_rec = net.w_rec[np.ix_(picked, picked)] * min(200 / n_units, 1)
    w_in, x0 = net.w_in[picked], net.x0[picked]
    if all_active:
        w_rec, w_in, x0 = w_rec / 100, w_in + 2, np.ones(n_units)
    constants = {
        "dt_ms": 20,
        "tau_ms": 100,
        "activation": "relu",
        "noise": 0.02,
        "sign": net.sign[picked],
    }
    return sr.Network.from_arrays(
        w_rec, w_in, net.w_out[:, picked] * 200 / n_units, x0=x0, **constants
    )


def sizes() -> None:
    # Validation would otherwise outweigh the few steps that are timed at large sizes.
    stressrnn.training.loop._VALIDATION_TRIALS = 1
    row(
        "Units",
        "Active",
        "Job",
        "Default (µs/trial)",
        "JAX engine (µs/trial)",
        "Ratio",
        header=True,
    )
    for n_units, all_active in (
        *((n, False) for n in (50, 100, 200, 400, 500, 2000)),
        (200, True),
        (500, True),
        (2000, True),
    ):
        net = resized(n_units, all_active=all_active)
        active = f"{(sr.simulate(net, TASK.sample(4)).rates > 0).mean():.0%}"
        steps = max(3, min(60, 2_000_000 // n_units**2))
        for job, make in (
            ("train", partial(training, net, steps, learning_rate=1e-9)),
            ("evaluate", partial(testing, net, 16 * steps)),
        ):
            took = microseconds(
                {engine: make(engine=engine) for engine in ("auto", "jax")}, rounds=1
            )
            row(n_units, active, f"`{job}`", *took.values(), took["jax"] / took["auto"])
        jax.clear_caches()


def growth() -> None:
    row("Steps in a trial", "Trials", "`evaluate` (µs per 100 steps)", header=True)
    for steps, n in ((100, 2000), (100, 20_000), (400, 2000), (1600, 500)):
        run = testing(example(None), n, task=TASK.replace(trial_ms=20 * steps))
        row(steps, f"{n:,}", microseconds({"": run}, rounds=2)[""] * 100 / steps)


def workers() -> None:
    """From the first network stored to the last, which leaves out starting and reporting."""
    row("Workers", "Networks a minute", "Ratio", header=True)
    rates = []
    with tempfile.TemporaryDirectory() as folder:
        study = Path(folder, "study.toml")
        study.write_text(
            f"training = {{ steps = 1500, batch_size = {BATCH} }}\n"
            "experiment = { kind = 'topology', groups = 'naive' }"
        )
        for n in (1, 2):
            out = Path(folder, str(n))
            command = [
                sys.executable,
                "-m",
                "stressrnn",
                "run",
                study,
                "--out",
                out,
                f"--workers={n}",
                f"--networks={4 * n}",
            ]
            os.sched_setaffinity(0, timing.ALL_CORES)  # which the run inherits
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            timing.use_one_core()
            stored = np.sort([path.stat().st_mtime for path in out.glob("networks/*.npz")])
            rates.append(60 * 3 * n / (stored[-n:].mean() - stored[:n].mean()))
            row(n, rates[-1], f"{rates[-1] / rates[0]:.2f}")


def memory() -> None:
    row("Test trials at 500 units", "Peak memory of a worker (MB)", header=True)
    with tempfile.TemporaryDirectory() as folder:
        resized(500).save(Path(folder, "net.npz"))
        code = (
            "import sys, stressrnn as sr, stressrnn.study.jobs\n"
            "net, task = sr.load(sys.argv[1]), sr.tasks.DelayedComparison()\n"
            "stress = sr.stress.named('w_i_to_e_up', 0.5)\n"
            "sr.train(net, task, stress=stress, steps=5)\n"
            "sr.analysis.geometry(net, task, [stress], n_trials=100)\n"
            "for n in (10_000, 100_000):\n"
            "    sr.evaluate(net, task, stress=stress, n_trials=n)\n"
            "    print(n, open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
        )
        printed = subprocess.check_output([sys.executable, "-c", code, Path(folder, "net.npz")])
    for n, kilobytes in map(bytes.split, printed.splitlines()):
        row(f"{int(n):,}", int(kilobytes) * 1.024e-3)


def main() -> None:
    parts = {part.__name__: part for part in (headline, growth, workers, memory, sizes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=parts, default=list(parts))
    for name in ("nn4n", "psychrnn"):
        parser.add_argument(f"--{name}", metavar="PYTHON", help=f"a Python that has {name}")
    options, began = vars(parser.parse_args()), time.monotonic()
    kernel = compiled_engine.chosen_instruction_set()
    print(f"stressrnn {sr.__version__}, JAX {jax.__version__}, kernel {kernel}")
    only = options.pop("only")
    if pythons := {name: python for name, python in options.items() if python}:
        against_peers(pythons)
    for name in filter(only.__contains__, parts):
        parts[name]()
    print(f"\nThat took {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    main()

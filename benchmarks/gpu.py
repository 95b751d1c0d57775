"""Check that a GPU agrees with the CPU, and time a cohort of 50 networks on it."""

import argparse
import sys
import time

import jax
import numpy as np

import stressrnn as sr


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", type=int, default=50)
    parser.add_argument("--steps", type=int, default=12_000)
    parser.add_argument("--allow-cpu", action="store_true", help="try the script without a GPU")
    options = parser.parse_args()
    if jax.default_backend() == "cpu" and not options.allow_cpu:
        sys.exit('JAX sees no GPU. Install with: pip install ".[cuda]"')
    print(jax.devices()[0].device_kind)

    task, stress = sr.tasks.DelayedComparison(), sr.stress.named("w_i_to_e_up", (0, 0.5))
    example, trials = sr.examples.load("resilient"), task.sample(16)
    rates, losses = {}, {}
    for engine in ("native", "jax"):
        rates[engine] = sr.simulate(example, trials, stress=stress, engine=engine).rates
        losses[engine] = sr.train(example, task, stress=stress, steps=3, engine=engine).loss
    for name, by_engine in (("rates", rates), ("losses", losses)):
        error = np.abs(by_engine["jax"] - by_engine["native"]).max() / by_engine["native"].max()
        print(f"The {name} differ from the compiled engine's by {error:.1e}.")
        if not error < 1e-3:
            sys.exit("That is more than rounding.")

    seeds = range(options.networks)
    cohort = [sr.Network.create(task, seed=seed) for seed in seeds]
    start = time.perf_counter()
    trained = sr.train_cohort(
        cohort, task, seeds=seeds, stress=stress, steps=options.steps, engine="jax"
    )
    print(f"{len(cohort)} networks trained in {time.perf_counter() - start:.0f} s.")
    start = time.perf_counter()
    found = sr.evaluate_cohort([each.network for each in trained], task, seeds=seeds, engine="jax")
    accuracy = np.mean([each["accuracy"] for each in found])
    print(f"They were evaluated in {time.perf_counter() - start:.0f} s: accuracy {accuracy:.3f}.")


if __name__ == "__main__":
    main()

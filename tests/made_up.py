"""Tables of metrics in which the paper's statements are true, reversed or lost in noise."""

import itertools

import numpy as np
import pandas as pd

from stressrnn.experiments.data import Data
from stressrnn.experiments.paper.delay import DELAYS_MS
from stressrnn.stress.names import OPERATORS, TARGETED

MAIN = "w_i_to_e_up"


def effect(metric, group, stress, delta, n_units, long):
    """What the paper says that a condition adds to a value of 0.5."""
    naive, size = group == "naive", n_units / 500
    if metric in ("density", "reciprocity"):
        return 0.1 * naive
    if metric == "energy":
        return 0.1 * naive - delta * (0.5 if naive else 0.05)
    if metric in ("displacement", "rho"):
        return (delta + 0.4 * naive) * (0.5 if metric == "displacement" else -0.5)
    if metric == "accuracy" and long is not None:
        if long:
            return 0 if delta else naive * (0.1 + 0.1 * size)
        return -(0.35 - 0.1 * size) * naive * bool(delta)
    if stress == "none":
        return 0
    if metric == "accuracy" and not naive:
        return 0
    if stress in TARGETED:
        rises = stress == MAIN and not naive and metric in ("h_i_to_e", "cost_i_to_e")
        return 0.05 if rises else -0.3 if naive and stress != "r_i_up" else -0.1
    return -0.1 if stress.endswith("down") and naive and delta == 0.5 else 0.1


def experiments(n=12, sign=1, noise=0.002, seed=0):
    """Data by kind. A `sign` of -1 reverses every effect, and opens gaps where there are none."""
    rng, rows = np.random.default_rng(seed), []

    def add(kind, metrics, cohorts, conditions, delays=(None,)):
        for (under, train_delta, n_units), k in itertools.product(cohorts, range(n)):
            group = "naive" if under == "none" else "resilient"
            who = {
                "experiment": kind,
                "network": f"{under}-{train_delta}-{n_units}-{k}",
                "group": group,
            }
            who |= {"trained_under": under, "train_delta": train_delta, "n_units": n_units}
            for metric, (stress, delta), delay in itertools.product(
                metrics, [("none", 0), *conditions], delays
            ):
                if kind == "mechanisms" and group == "resilient" and stress not in ("none", under):
                    continue
                long = None if delay is None else delay > 900
                value = 0.5 + sign * effect(metric, group, stress, delta, n_units, long)
                if sign < 0 and metric == "accuracy" and group == "resilient":
                    value += 0.07 if kind == "delay" else 0.1 * (kind == "stress_response") * delta
                wide = metric == "energy" and delta and (group == "naive") == (sign > 0)
                value += rng.normal(0, noise) + (0.04 * (k / n - 0.5) if wide else 0)
                labels = {
                    "stress": stress,
                    "delta": delta,
                    "delay_ms": delay,
                    "regime": "long" if long else "trained",
                }
                rows.append(who | labels | {"metric": metric, "value": value, "note": ""})

    main, both = [("none", 0, 200), (MAIN, 0.5, 200)], [(MAIN, 0.25), (MAIN, 0.5)]
    add("stress_response", ["accuracy", "confidence"], main, both)
    add("delay", ["accuracy"], main, both[:1], DELAYS_MS[::6])
    add(
        "mechanisms",
        ["accuracy", "mse", "r_e", "h_e_to_e", "h_i_to_e", "ei_ratio"],
        [main[0], *((name, 0.5, 200) for name in OPERATORS)],
        list(itertools.product(OPERATORS, (0.5, 1))),
    )
    swept = [(MAIN, delta, 200) for delta in (0.25, 0.75, 1, 1.5, 2)]
    swept += [(under, delta, size) for under, delta, _ in main for size in (50, 100, 200, 400, 500)]
    add("tradeoff", ["accuracy"], swept, both[:1], DELAYS_MS[::6])
    add("geometry", ["displacement", "rho"], main, both)
    add("energy", ["energy", "cost_i_to_e"], main, both)
    add("topology", ["density", "reciprocity"], main, [])
    return by_kind(pd.DataFrame(rows))


def by_kind(metrics):
    return {
        kind: Data(table, {}, ["naive", "resilient"], 0.5, 0.659, 200, finished=False)
        for kind, table in metrics.groupby("experiment")
    }

"""Check a run of the preset `paper` against a simulation that shares no code with it.

The model, trials and stress are written here from the paper's Methods, in float64. It tests the
two accuracies that the trade-off rests on, in each network whose weights the run folder holds.

Usage: python scripts/second_simulation.py runs/paper
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import stressrnn as sr

DT_MS, ALPHA, STATE_NOISE, DISPERSION = 20, 0.2, 0.02, 0.2
FIXATION, STIMULUS, SHORTEST_DECISION, SHORTEST_TRIAL = 20, 12, 11, 100  # in steps
DELAYS_MS = {"trained": range(400, 901, 100), "long": range(1000, 2001, 200)}
CASES = (("trained", 0.25), ("long", 0.0))  # delays, and the magnitude of stress
TRIALS_AT_EACH_DELAY = 100


def trials(delay_ms: int, rng: np.random.Generator) -> tuple[np.ndarray, int, np.ndarray]:
    """Inputs (time, trial, channel), the first step of the decision, and whether S2 is larger."""
    n = TRIALS_AT_EACH_DELAY
    evidence = rng.choice([0.032, 0.064, 0.128, 0.256, 0.512], n) * rng.choice([-1, 1], n)
    s1 = rng.uniform(0.2 + np.maximum(0, -evidence), 1.2 - np.maximum(0, evidence))
    second = FIXATION + STIMULUS + delay_ms // DT_MS
    decision = second + STIMULUS
    inputs = np.full((max(SHORTEST_TRIAL, decision + SHORTEST_DECISION), n, 3), 0.2)
    inputs[:decision, :, 0] += 1
    inputs[FIXATION : FIXATION + STIMULUS, :, 1] += s1
    inputs[second:decision, :, 2] += s1 + evidence
    noise_sd = np.sqrt(2 / ALPHA) * np.exp(rng.uniform(np.log(0.01), np.log(0.05), (n, 1)))
    return np.maximum(rng.normal(inputs, noise_sd), 0), decision, evidence > 0


def accuracy(net: sr.Network, delay_ms: int, delta: float, rng: np.random.Generator) -> float:
    w_rec, w_in, w_out = (np.asarray(w, float) for w in (net.w_rec, net.w_in, net.w_out))
    inputs, decision, second_is_larger = trials(delay_ms, rng)
    n_trials, n_e = len(second_is_larger), round(0.8 * len(w_rec))
    if delta:  # each trial has its own log-normal factors on I-to-E synapses, of mean 1 + delta
        i_to_e, variance = w_rec[:n_e, n_e:], np.log(1 + DISPERSION**2)
        mean = np.log(1 + delta) - variance / 2
        added = i_to_e * (rng.lognormal(mean, np.sqrt(variance), (n_trials, *i_to_e.shape)) - 1)

    state = np.tile(np.asarray(net.x0, float), (n_trials, 1))
    votes = np.zeros((n_trials, 2))
    for step, now in enumerate(inputs):
        rates = np.maximum(state, 0)
        drive = rates @ w_rec.T + now @ w_in.T
        if delta:
            drive[:, :n_e] += (added @ rates[:, n_e:, None])[..., 0]
        noise = np.sqrt(2 * ALPHA) * STATE_NOISE * rng.standard_normal(state.shape)
        state = (1 - ALPHA) * state + ALPHA * drive + noise
        if step >= decision:
            votes += np.maximum(state, 0) @ w_out.T
    return float(np.mean((votes[:, 1] > votes[:, 0]) == second_is_larger))


def main(folder: Path) -> None:
    data, rng, rows = sr.open_run(folder).data("tradeoff"), np.random.default_rng(0), []
    for regime, delta in CASES:
        case = data.where(regime=regime, delta=delta, metric="accuracy").metrics
        for name, ours in case.groupby("network", observed=True)["value"].mean().items():
            if (path := folder / "networks" / f"{name}.npz").exists():
                net = sr.load(path)
                second = np.mean([accuracy(net, ms, delta, rng) for ms in DELAYS_MS[regime]])
                labels = {"delays": regime, "delta": delta, "cohort": name.rsplit("-", 2)[0]}
                rows.append(labels | {"ours": ours, "second": second})

    table = pd.DataFrame(rows).eval("difference = second - ours")
    for labels in (["delays", "delta", "cohort"], ["delays", "delta"]):
        groups = table.groupby(labels)
        means = groups[["ours", "second", "difference"]].mean()
        print(means.assign(sem=groups["difference"].sem(), n=groups.size()).round(4).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]))

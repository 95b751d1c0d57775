"""How often the screen keeps a planted mechanism, and among how many others.

Usage: planted.py SCREEN_RUN OTHER_RUN. The first is a run of the preset `screen`. The second has
naive networks made the same way, of which those outside the screened cohort give the signatures.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from timing import row

import stressrnn as sr

CASES, OUTSIDE = 160, 20
SIX = ["r_e", "r_i", "h_e_to_e", "h_i_to_e", "h_e_to_i", "h_i_to_i"]


def planted(networks: list[Path], rng: np.random.Generator) -> list[tuple[str, float, pd.Series]]:
    """Each candidate in turn, at a magnitude from 0.1 to 0.6, with its percent changes."""
    task, cases = sr.tasks.DelayedComparison(), []
    for k in range(CASES):
        name, delta = sr.stress.SCALINGS[k % 16], rng.uniform(0.1, 0.6)
        net = sr.load(networks[rng.integers(len(networks))])
        before, after = (
            sr.evaluate(net, task, stress=s, n_trials=400, seed=k)
            for s in (None, sr.stress.named(name, delta))
        )
        cases.append((name, delta, sr.analysis.percent_change(after, before)[SIX]))
    return cases


def main(screened: Path, other: Path) -> None:
    responses = pd.read_csv(screened / "tables" / "metrics.csv")
    used = set(responses["network"])
    pattern = f"{min(used).rpartition('-')[0]}-*.npz"
    outside = [path for path in sorted((other / "networks").glob(pattern)) if path.stem not in used]
    outside, rng = outside[:OUTSIDE], np.random.default_rng(0)
    cases = planted(outside, rng)
    sound = [case for case in cases if case[2].max() < 1e29]
    print(
        f"{len(used)} screened networks, {len(outside)} outside them; {len(sound)} of "
        f"{CASES} cases have finite rates."
    )
    responses = responses[responses["metric"].isin(SIX)]
    row("Given", "True mechanism kept", "Median set", "Magnitude in its interval", header=True)
    for said, metrics, relative in (
        ("Six rates and drives, to 5% of their values", SIX, True),
        ("Six rates and drives, to 5 percentage points", SIX, False),
        ("The two rates, to 5% of their values", SIX[:2], True),
    ):
        kept, sizes, covered = [], [], []
        for name, delta, change in sound:
            true = change[metrics]
            seen = np.maximum(
                true + rng.normal(size=len(true)) * (0.05 * (100 + true) if relative else 5), -100
            )
            sem = np.maximum(0.05 * (100 + seen), 1e-3) if relative else seen * 0 + 5
            found = sr.analysis.screen(
                responses, {m: {"percent": seen[m], "sem": sem[m]} for m in metrics}
            )
            ours = found.table.set_index("candidate").loc[name]
            kept.append(ours["consistent"])
            sizes.append(len(found.consistent))
            covered.append(ours["delta_low"] <= delta <= ours["delta_high"])
        row(said, f"{np.mean(kept):.0%}", f"{np.median(sizes):g}", f"{np.mean(covered):.0%}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))

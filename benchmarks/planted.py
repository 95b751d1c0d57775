"""How often the screen keeps a planted mechanism: every figure of docs/screen.md's checks."""

import argparse
import dataclasses
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import spiking
from timing import row

import stressrnn as sr
from stressrnn.plot import style
from stressrnn.screening import fit, measures, members, reference
from stressrnn.screening.candidates import CANDIDATES, NO_CHANGE, pairs_of
from stressrnn.screening.likelihood import Changes
from stressrnn.screening.probe import Probe

TRIED = CANDIDATES[:24]  # the 16 scalings, `current` and `input`
SIX = ["rate_e", "rate_i", *measures.DRIVES]
ERROR = 0.05
SINGLES, PAIRS, UNCHANGED = 35, 10, 5  # for each kind of network, about as in the prior
SPIKING_EACH, SPIKING_UNCHANGED = 3, 40


@dataclasses.dataclass(frozen=True)
class Case:
    kind: str
    planted: tuple[str, ...]
    delta: float
    changes: Changes


def cases_in(kind: str, seed: int) -> list[Case]:
    """Simulated afresh, at magnitudes from 0.1 to 0.6. A runaway is drawn again."""
    rng = np.random.default_rng([seed, *kind.encode()])
    of_the_kind = [member for member in members.MEMBERS if member.kind == kind]
    wanted = [1] * SINGLES + [2] * PAIRS + [0] * UNCHANGED
    cases: list[Case] = []
    while len(cases) < len(wanted):
        probe = Probe(*rng.choice(of_the_kind).network_and_task(), seed=int(rng.integers(2**31)))
        choices = [[()], [(name,) for name in TRIED], pairs_of(TRIED)][wanted[len(cases)]]
        planted = choices[rng.integers(len(choices))]
        deltas, true = rng.uniform(0.1, 0.6, 2), np.ones(len(SIX))
        if planted:
            parts = (
                f"{n}={d * probe.unit_of(n):.6f}" for n, d in zip(planted, deltas, strict=False)
            )
            [ratios] = probe.ratios("+".join(parts), [1])
            true = ratios[[measures.OF_A_REFERENCE.index(name) for name in SIX]]
        if true[:2].max() <= reference.RUNAWAY:
            seen = true * (1 + ERROR * rng.standard_normal(len(SIX)))
            changes = Changes(SIX, seen[None], np.diag((ERROR * seen) ** 2)[None])
            cases.append(Case(kind, planted, deltas[0], changes))
    return cases


def judged(case: Case) -> pd.DataFrame:
    """A row for each hypothesis, with the case's own kind of network left out of the reference."""
    shipped = reference.shipped().among(TRIED)
    every, _ = fit.weigh(case.changes, shipped.only(np.array(shipped.kinds) != case.kind), True)
    truth = "+".join(case.planted) or NO_CHANGE
    table = pd.DataFrame(
        {"kind": e.kind, "probability": e.probability, "kept": e.kept, "true": e.name == truth}
        for e in every
    )
    [true] = (each for each in every if each.name == truth)
    _, low, high = true.hypothesis.magnitudes(0) if case.planted and true.kept else (0, 0, 0)
    return table.assign(
        network=case.kind, parts=len(case.planted), covered=low <= case.delta <= high
    )


def left_out(seed: int, plot: Path) -> None:
    kinds = dict.fromkeys(member.kind for member in members.MEMBERS)
    with joblib.Parallel(-1) as parallel:
        cases = [
            c for each in parallel(joblib.delayed(cases_in)(k, seed) for k in kinds) for c in each
        ]
        rows = pd.concat(
            dict(enumerate(parallel(map(joblib.delayed(judged), cases)))), names=["case", ""]
        )
    truths = rows[rows["true"]].droplevel(1)
    for kind in ("single", "pair"):
        truths[kind] = rows[rows["kind"] == kind].groupby("case")["kept"].sum()
    singles, pairs, unchanged = (truths[truths["parts"] == n] for n in (1, 2, 0))
    row("Left out", "Cases", "Kept", "Median set", "Magnitude in its interval", header=True)
    for name, each in [*singles.groupby("network", sort=False), ("all", singles)]:
        shares = (
            f"{each['kept'].mean():.0%}",
            f"{each['single'].median():g}",
            f"{each['covered'].mean():.0%}",
        )
        row(name, len(each), *shares)
    print(
        f"\n{len(pairs)} pairs: {pairs['kept'].mean():.0%} kept, among {pairs['pair'].median():g}."
    )
    print(f"{len(unchanged)} with no change: {unchanged['kept'].mean():.0%} kept.")
    calibration(rows, plot)


def calibration(rows: pd.DataFrame, plot: Path) -> None:
    bins = pd.cut(
        rows["probability"], [0, 0.01, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 1], include_lowest=True
    )
    table = rows.groupby(bins, observed=True).agg(
        stated=("probability", "mean"), true=("true", "mean"), n=("true", "size")
    )
    print(table.round(3))
    with style.applied():
        figure, [[ax]] = style.grid(1, 1, 2.8)
        ax.plot([0, 1], [0, 1], color=style.GREY, linewidth=0.8)
        error = 2 * np.sqrt(table["true"] * (1 - table["true"]) / table["n"])
        ax.errorbar(table["stated"], table["true"], error, fmt="o", color=style.BLUE)
        ax.set(xlabel="Stated probability", ylabel="Share that were true")
        figure.savefig(plot, dpi=150)


def from_spikes(name: str | None, number: int, seed: int) -> dict[str, object]:
    rng = np.random.default_rng([seed, number])
    table = spiking.recorded(name, rng.uniform(0.2, 0.5), rng)
    answer = sr.screen(table)
    ours = answer.table.set_index("candidate").loc[name or NO_CHANGE]
    kept = answer.table[
        answer.table["consistent"] & answer.table["kind"].isin(["single", NO_CHANGE])
    ]
    families = kept.groupby("family")["probability"].sum()
    return {
        "planted": name,
        "ran_away": answer.changes.query("measure == 'rate_e'")["percent"].max()
        > 100 * (reference.RUNAWAY - 1),
        "kept": ours["consistent"],
        "first": ours["consistent"] and families.idxmax() == ours["family"],
        "first_alone": ours["consistent"] and kept["candidate"].iloc[0] == ours.name,
        "set": len(kept),
    }


def spikes(seed: int) -> None:
    names = [*TRIED * SPIKING_EACH, *[None] * SPIKING_UNCHANGED]
    jobs = (joblib.delayed(from_spikes)(name, k, seed) for k, name in enumerate(names))
    results = pd.DataFrame(joblib.Parallel(-1)(jobs))
    planted = results.dropna(subset="planted")
    print(f"\n{planted['ran_away'].sum()} spiking networks ran away, and count all the same.")
    print("Lost:", planted.loc[~planted["kept"], "planted"].tolist())
    row(
        "Planted", "Tables", "Kept", "It or its family first", "It first", "Median set", header=True
    )
    for said, each in (("A mechanism", planted), ("Nothing", results[results["planted"].isna()])):
        shares = (f"{each[column].mean():.0%}" for column in ("kept", "first", "first_alone"))
        row(said, len(each), *shares, f"{each['set'].median():g}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["left_out", "spikes"])
    parser.add_argument("--seed", type=int, help="by default 0, and 2 for spikes")
    parser.add_argument("--plot", type=Path, default=Path("docs/screen/calibration.png"))
    options = parser.parse_args()
    if options.only != "spikes":
        left_out(options.seed or 0, options.plot)
    if options.only != "left_out":
        spikes(2 if options.seed is None else options.seed)

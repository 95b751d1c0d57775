"""Which operators give the signatures of chronic stress (the paper's Figure 3 and Table 1)."""

from collections.abc import Iterator
from typing import Any, Self

import pandas as pd
from pydantic import model_validator

from stressrnn import limits
from stressrnn.analysis import statistics
from stressrnn.experiments import prose
from stressrnn.experiments.data import Analysis, Data, describe
from stressrnn.experiments.design import BASELINE, Setup
from stressrnn.experiments.experiment import WITHOUT_COSTS, ManyOperators, Text, TrialCount
from stressrnn.experiments.measurement import Evaluation, Request
from stressrnn.settings import Many, NonNegative

_PERFORMANCE = ("accuracy", "mse", "confidence")
DYNAMICS = ("r_e", "r_i", "h_e_to_e", "h_i_to_e", "h_e_to_i", "h_i_to_i", "ei_ratio")
SIGNATURES = {
    "inhibitory_dominance": {"ei_ratio": -1},
    "excitatory_hypofunction": {"r_e": -1, "h_e_to_e": -1},
    "impaired_performance": {"mse": 1},
}
"""Each signature's measures, with the way in which they must move."""
_RISE = {"raised_inhibition": {"h_i_to_e": 1}}


class Mechanisms(ManyOperators):
    kind = "mechanisms"
    heading = "Mechanisms compared"

    deltas: Many[NonNegative] = (0.5, 1.0)
    """Magnitudes to test."""
    groups: Many[Text] | None = None
    """naive, resilient, untrained, or names of `[[cohort]]` tables."""
    n_trials: TrialCount = 100
    """Test trials for each network and condition."""
    realisations: TrialCount = 100
    """Runs of each trial, each with its own stress and state noise."""

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        limits.count(self.n_trials * self.realisations, "n_trials x realisations", limits.TRIALS)
        return self

    def requests(self, setup: Setup) -> Iterator[Request]:
        sizes = {"n_trials": self.n_trials, "realisations": self.realisations}
        for name in self.stress:
            inoculation, *tested = (self.under(name, d) for d in (self.train_delta, *self.deltas))
            for group, cohort in setup.groups(self.groups, inoculation).items():
                for condition in (BASELINE, *tested):
                    evaluation = Evaluation(condition=condition, **sizes)
                    yield Request(group, cohort, setup.task, evaluation, metrics=WITHOUT_COSTS)

    def analyse(self, data: Data) -> Analysis:
        found, summaries = Analysis(), []
        metrics = [m for m in (*_PERFORMANCE, "angular_error", *DYNAMICS) if data.has(m)]
        for group in data.groups:
            for name in self.stress:
                for delta in self.deltas:
                    labels: dict[str, Any] = {"group": group, "stress": name, "delta": delta}
                    said = f"{group}, % change {prose.under(name, delta)}"
                    for metric in metrics:
                        change = data.change(metric, **labels)
                        outcome = statistics.wilcoxon(change)
                        found.test(said, metric, outcome, family=f"{group} at {delta:g}")
                        summaries.append(labels | {"metric": metric} | describe(change))
        changes = pd.DataFrame(summaries).drop(columns=["mean", "sem"])
        changes[["p", "q", "effect_size"]] = found.tests[["p", "q", "effect_size"]]
        found.tables = {"changes": changes, "signatures": signatures(changes)}
        for (group, delta), table in found.tables["signatures"].groupby(
            ["group", "delta"], sort=False
        ):
            found.findings.append(_finding(group, delta, table))
        return found

    def method(self) -> str:
        return (
            f"Each network ran {self.n_trials:,} trials, each under {self.realisations:,} "
            f"realisations, unstressed and under {prose.listing(self.stress)} at "
            f"{prose.listing(self.deltas)} (dispersion {self.dispersion:g}). A resilient cohort "
            "was tested under its own operator alone. Each network's percent change from its own "
            "baseline entered a two-sided Wilcoxon test, corrected over all operators and measures "
            "of one group and magnitude. A signature is met at q < 0.05: inhibitory dominance by "
            "a fall in ei_ratio, excitatory hypofunction by falls in r_e and h_e_to_e, and "
            "impaired performance by a rise in mse."
        )


def signatures(changes: pd.DataFrame) -> pd.DataFrame:
    """Which signatures each operator meets: at q < 0.05, and by the medians' signs alone."""
    found = []
    for (group, name, delta), table in changes.groupby(["group", "stress", "delta"], sort=False):
        by = table.set_index("metric")
        row = {"group": group, "stress": name, "delta": delta, "n": by["n"].max()}
        for signature, ways in (SIGNATURES | _RISE).items():
            row[signature] = all(
                way * by.at[m, "effect_size"] > 0 and by.at[m, "q"] < 0.05
                for m, way in ways.items()
            )
        row["all_three"] = all(row[signature] for signature in SIGNATURES)
        row["all_three_by_sign"] = all(
            way * by.at[m, "median"] > 0 for ways in SIGNATURES.values() for m, way in ways.items()
        )
        found.append(row)
    return pd.DataFrame(found)


def _finding(group: str, delta: float, table: pd.DataFrame) -> str:
    met = table[table["all_three"]]
    sizes = prose.listing(sorted(set(table["n"])), "or")
    text = f"In {group} networks at {delta:g} (n = {sizes}), all three signatures are met by "
    text += prose.listing(met["stress"]) if len(met) else "no operator"
    if len(met):
        raising = met.loc[met["raised_inhibition"], "stress"]
        text += f". Of these, h_i_to_e rises under {prose.listing(raising)}"
    unsure = table.loc[table["all_three_by_sign"] & ~table["all_three"], "stress"]
    if len(unsure):
        text += f". The medians point to all three, short of q < 0.05, for {prose.listing(unsure)}"
    return text + "."

"""Which operators give the signatures of chronic stress (the paper's Figure 3 and Table 1)."""

import itertools
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from pydantic import (
    model_validator,
)

from stressrnn._util import limits
from stressrnn._util.settings import Many, NonNegative, Text
from stressrnn.analysis import statistics
from stressrnn.analysis.values import describe
from stressrnn.experiments import prose
from stressrnn.experiments.data import Data, rows
from stressrnn.experiments.design import BASELINE, Setup
from stressrnn.experiments.experiment import WITHOUT_COSTS, ManyOperators, TrialCount
from stressrnn.experiments.measurement import Evaluation, Request
from stressrnn.experiments.outcomes import Analysis
from stressrnn.plot import marks, style
from stressrnn.stress.names import CONTROLS

_PERFORMANCE = ("accuracy", "mse", "confidence", "angular_error")
DYNAMICS = ("r_e", "r_i", "h_e_to_e", "h_i_to_e", "h_e_to_i", "h_i_to_i", "ei_ratio")
SIGNATURES = {
    "inhibitory_dominance": {"ei_ratio": -1},
    "excitatory_hypofunction": {"r_e": -1, "h_e_to_e": -1},
    "impaired_performance": {"mse": 1},
}
"""Each signature's measures, with the way in which they must move."""
_RISE = {"raised_inhibition": {"h_i_to_e": 1}}
_HALVES = (  # corners, and where the text goes
    (np.array([(0, 0), (1, 0), (0, 1)]), (0.31, 0.27)),
    (np.array([(1, 1), (1, 0), (0, 1)]), (0.69, 0.77)),
)
_WHOLE = ((np.array([(0, 0), (1, 0), (1, 1), (0, 1)]), (0.5, 0.5)),)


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
        analysis = self.test_changes(data)
        analysis.tables["signatures"] = signatures(analysis.tables["changes"])
        return analysis

    def test_changes(self, data: Data) -> Analysis:
        analysis, summaries = Analysis(), []
        metrics = [m for m in (*_PERFORMANCE, *DYNAMICS) if data.has(m)]
        for group, name, delta in itertools.product(data.groups, self.stress, self.deltas):
            condition = self.under(name, delta)
            labels: dict[str, Any] = {"group": group, **condition.labels()}
            for metric in metrics:
                change = data.change(metric, **labels)
                comparison = f"{group}, % change {condition.in_words()}"
                family = f"{group} at {delta:g}"
                analysis.test(comparison, metric, statistics.wilcoxon(change), family)
                summaries.append(labels | {"metric": metric} | describe(change))
        changes = pd.DataFrame(summaries).drop(columns=["mean", "sem"])
        changes[["p", "q", "effect_size"]] = analysis.tests[["p", "q", "effect_size"]]
        analysis.tables["changes"] = changes
        return analysis

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        by_condition = analysis.tables["signatures"].groupby(["group", "delta"], sort=False)
        for (group, delta), table in by_condition:
            yield _finding(group, delta, table)

    def drawn_metrics(self, data: Data) -> dict[str, list[str]]:
        """The metrics of each panel of a group, by its title."""
        return {"performance": list(filter(data.has, _PERFORMANCE)), "dynamics": list(DYNAMICS)}

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        operators, columns = list(self.stress), self.drawn_metrics(data)
        size = (4.9 if len(columns) > 1 else 7.2, 0.9 + 0.46 * len(operators))
        widths = [len(metrics) for metrics in columns.values()]
        figure, axes = style.grid(
            len(data.groups), len(columns), size, width_ratios=widths, sharey=True
        )
        for row, group in zip(axes, data.groups, strict=True):
            changes = rows(analysis.tables["changes"], group=group)
            for ax, (title, metrics) in zip(row, columns.items(), strict=True):
                _cells(ax, changes, operators, metrics, self._drawn_deltas())
                ax.set_title(f"{style.short(group, 20)}: {title}")
        shrink = 0.8 if len(operators) < 4 else 0.5
        scale = ScalarMappable(Normalize(-100, 100, clip=True), style.DIVERGING)
        bar = figure.colorbar(scale, ax=axes, shrink=shrink, extend="both")
        bar.set_label("Median change from baseline (%)")
        style.letter(axes.flat)
        return figure

    def _drawn_deltas(self) -> list[float]:
        return sorted({min(self.deltas), max(self.deltas)})

    def caption(self, data: Data) -> str:
        low, *high = self._drawn_deltas()
        where = f"upper left at {low:g}, lower right at {high[0]:g}" if high else f"at {low:g}"
        return (
            f"Median percent change from each network's own baseline: {where}. Bold numbers have "
            "q < 0.05, and grey cells are undefined."
        )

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
    met = []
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
        met.append(row)
    return pd.DataFrame(met)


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


def _cells(
    ax: Axes, changes: pd.DataFrame, operators: list[str], metrics: list[str], deltas: list[float]
) -> None:
    by: Any = changes.set_index(["stress", "metric", "delta"]).to_dict("index")
    shapes, colours, parts = [], [], _HALVES if deltas[1:] else _WHOLE
    for y, operator in enumerate(operators):
        for x, metric in enumerate(metrics):
            for delta, (corners, (dx, dy)) in zip(deltas, parts, strict=True):
                cell = by[operator, metric, delta]
                value = cell["median"]
                shapes.append(corners + np.array([x, y]))
                colours.append(style.DIVERGING((np.clip(value, -100, 100) + 100) / 200))
                marks.in_cell(
                    ax, x + dx, y + dy, _text(value), 7, abs(value) > 65, cell["q"] < 0.05
                )
    ax.add_collection(
        PolyCollection(shapes, facecolors=colours, edgecolors="white", linewidths=0.8)
    )
    for y in range(1, len(operators)):
        if (operators[y] in CONTROLS) != (operators[y - 1] in CONTROLS):
            ax.axhline(y, color=style.BLACK, linestyle="--", linewidth=1)
    ax.set_xticks(np.arange(len(metrics)) + 0.5, metrics, size=8)
    ax.set_yticks(np.arange(len(operators)) + 0.5, list(map(style.short, operators)))
    ax.set(xlim=(0, len(metrics)), ylim=(len(operators), 0))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def _text(value: float) -> str:
    if np.isnan(value):
        return ""
    if abs(value) > 100:
        return ">100" if value > 0 else "<-100"
    return f"{round(value):+d}".replace("+0", "0")

"""The metabolic cost of activity and transmission (the paper's Figure 5d and S1 Text)."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stressrnn._util.errors import InputError
from stressrnn._util.settings import Many, Positive
from stressrnn.analysis import statistics
from stressrnn.analysis.trial_measures import RATE_COST, SYNAPSE_COST
from stressrnn.analysis.values import describe
from stressrnn.experiments import magnitudes, panels, plain, prose
from stressrnn.experiments.data import Data
from stressrnn.experiments.design import Setup
from stressrnn.experiments.experiment import GroupExperiment, TrialCount
from stressrnn.experiments.measurement import Evaluation, Request
from stressrnn.experiments.outcomes import Analysis
from stressrnn.plot import marks, style

_COST = "cost_i_to_e, % change"
_PARTS = {  # metrics, weight, opacity
    "synapses onto E": (["cost_onto_e"], SYNAPSE_COST, 1.0),
    "synapses onto I": (["cost_onto_i"], SYNAPSE_COST, 0.6),
    "rates": (["cost_r_e", "cost_r_i"], RATE_COST, 0.25),
}


class Energy(GroupExperiment):
    kind = "energy"
    heading = "How much energy do the networks use?"

    deltas: Many[Positive] = (0.25, 0.5)
    """Magnitudes to test."""
    n_trials: TrialCount = 5000
    """Test trials, the same for every network."""

    def requests(self, setup: Setup) -> Iterator[Request]:
        for group, cohort in self.cohorts(setup):
            if cohort.has_negative_rates:
                raise InputError("energy is undefined for tanh units, whose rates can be negative.")
            for condition in self.conditions(self.deltas):
                measurement = Evaluation(
                    condition=condition, n_trials=self.n_trials, shared_trials=True
                )
                kept = ("energy", "cost", "health")
                yield Request(group, cohort, setup.task, measurement, metrics=kept)

    def analyse(self, data: Data) -> Analysis:
        analysis, deltas = Analysis(), sorted(self.deltas)
        energy = {delta: data.by_group("energy", delta=delta) for delta in (0, *deltas)}
        magnitudes.between_groups(analysis, data, "energy", energy)
        magnitudes.within_groups(analysis, data, "energy", energy)

        deviation = {delta: relative_deviations(data, delta) for delta in deltas}
        magnitudes.between_groups(analysis, data, "energy_deviation", deviation)
        for delta, by_group in deviation.items():
            when = f"{magnitudes.at(delta)}, spread"
            analysis.test_groups(
                data, "energy_deviation", by_group, when, statistics.brown_forsythe
            )

        cost = {delta: cost_changes(data, "cost_i_to_e", delta) for delta in deltas}
        magnitudes.between_groups(analysis, data, _COST, cost)
        for group, delta in itertools.product(data.groups, deltas):
            outcome = statistics.wilcoxon(cost[delta][group])
            analysis.test(f"{group} at {delta:g}", _COST, outcome, group=group, delta=delta)

        costs = [metric for metric in data.levels("metric") if metric != "diverged_trials"]
        analysis.tables["changes"] = pd.DataFrame(
            {"group": group, "delta": delta, "metric": metric}
            | describe(data.change(metric, group=group, delta=delta))
            for group, delta, metric in itertools.product(data.groups, deltas, costs)
        )
        return analysis

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterator[str]:
        energy = data.by_group("energy", delta=0)
        told = plain.compared(analysis, "energy", energy, magnitudes.at(0), ".3g")
        yield f"Without stress, the energy used in a step is {told}."
        largest = max(self.deltas)
        deviations = relative_deviations(data, largest)
        told = plain.compared(
            analysis, "energy_deviation", deviations, magnitudes.at(largest), ".0%"
        )
        yield prose.sentence(f"{plain.under(self.at(largest))}, it moves from that level by {told}")

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        energy = data.by_group("energy", delta=0)
        means = prose.means_with_p(analysis, "energy", energy, magnitudes.at(0), ".3g")
        yield f"Unstressed, the energy is {means}."

        largest = max(self.deltas)
        when, at = self.at(largest).in_words(), magnitudes.at(largest)
        deviations = relative_deviations(data, largest)
        means = prose.means_with_p(analysis, "energy_deviation", deviations, at, ".3g")
        yield prose.sentence(f"{when}, the relative deviation from baseline energy is {means}")

        moved = []
        for group in data.groups:
            outcome = analysis.outcome(_COST, group=group, delta=largest)
            change = prose.percent(outcome.estimate)
            moved.append(f"{change} in {group} networks ({prose.evidence(outcome)})")
        yield prose.sentence(f"{when}, the median I to E cost changes by {prose.listing(moved)}")

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        figure, [axes] = style.grid(1, 3, 2.1, width_ratios=[1, 0.8, 1.3])
        bars, deviations, pathways = axes
        colours, deltas = style.colours(data.groups), sorted(self.deltas)
        magnitude = panels.magnitude_of(self.stress)
        _draw_parts(bars, data, deltas)
        bars.set(xlabel=magnitude, ylabel=panels.label(data, "energy"))

        in_percent = {
            f"{delta:g}": {g: 100 * share for g, share in relative_deviations(data, delta).items()}
            for delta in deltas
        }
        marks.dots(deviations, in_percent, colours)
        deviations.set(xlabel=magnitude, ylabel="Deviation from baseline energy (%)")

        changes = {
            f"{a.upper()} to {b.upper()}": cost_changes(data, f"cost_{a}_to_{b}", deltas[-1])
            for b, a in itertools.product("ei", "ei")
        }
        marks.dots(pathways, changes, colours)
        marks.zero_line(pathways)
        pathways.set(title=panels.title(self.at(deltas[-1])), ylabel="Change in synaptic cost (%)")
        style.letter(axes)
        parts = {
            name: {"color": style.BLACK, "alpha": opacity, "lw": 5}
            for name, (_, _, opacity) in _PARTS.items()
        }
        style.legend(figure, style.group_entries(data.groups) | parts)
        return figure

    def caption(self, data: Data) -> str:
        return (
            "Mean energy by its parts, its deviation from baseline, and the change in the cost of "
            f"each pathway. {panels.DOTS}"
        )

    def method(self) -> str:
        return (
            f"All networks ran the same {self.n_trials:,} trials, "
            f"{self.conditions_in_words(self.deltas)}. Energy is 1/3 of the mean rate plus 2/3 of "
            "the mean synaptic cost, the sum over a unit's recurrent and input synapses of "
            "|weight| x presynaptic activity, with the stressed weights and gains. It was "
            "averaged over steps and trials."
        )


def cost_changes(data: Data, metric: str, delta: float) -> dict[str, pd.Series]:
    """In percent, and negative for a fall: the paper's Eq. 19 with the sign of its Table 3."""
    return {group: data.change(metric, group=group, delta=delta) for group in data.groups}


def relative_deviations(data: Data, delta: float) -> dict[str, pd.Series]:
    """The paper's Eq. 18."""
    changes = cost_changes(data, "energy", delta)
    return {group: change.abs() / 100 for group, change in changes.items()}


def _draw_parts(ax: Axes, data: Data, deltas: list[float]) -> None:
    """A stacked bar for each group and magnitude."""
    width, levels = 0.8 / len(data.groups), [0, *deltas]
    for k, (group, colour) in enumerate(style.colours(data.groups).items()):
        ours = data.where(group=group)
        x, bottom = np.arange(len(levels)) + (k + 0.5) * width - 0.4, np.zeros(len(levels))
        for metrics, weight, opacity in _PARTS.values():
            means = [[ours.values(m, delta=delta).mean() for m in metrics] for delta in levels]
            height = weight * style.finite(means).sum(axis=1)
            ax.bar(
                x,
                np.nan_to_num(height),
                0.92 * width,
                np.nan_to_num(bottom),
                color=colour,
                alpha=opacity,
            )
            bottom += height
        sems = [ours.values("energy", delta=delta).sem() for delta in levels]
        ax.errorbar(x, bottom, style.finite(sems), fmt="none", color=style.BLACK, lw=0.8)
        if np.isnan(bottom).any():
            marks.remark(ax, "undefined or infinite bars not drawn")
    ax.set_xticks(range(len(levels)), ["none", *(f"{delta:g}" for delta in deltas)])

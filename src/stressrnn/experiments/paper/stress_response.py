"""What one operator does to performance, rates and drives (the paper's Figure 1)."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stressrnn._util.settings import Many, NonNegative
from stressrnn.analysis import courses, statistics
from stressrnn.experiments import panels, prose
from stressrnn.experiments.data import Data, rows
from stressrnn.experiments.design import BASELINE, Setup
from stressrnn.experiments.experiment import WITHOUT_COSTS, GroupExperiment, TrialCount
from stressrnn.experiments.measurement import (
    Evaluation,
    Request,
    Result,
    Subject,
    UnderCondition,
    result,
)
from stressrnn.experiments.outcomes import Analysis
from stressrnn.plot import marks, style, trial_panels
from stressrnn.stress import Stress
from stressrnn.stress.names import is_all_shipped
from stressrnn.tasks.task import Task
from stressrnn.tasks.trials import Trials

SIGNALS = ("r_e", "h_e_to_e", "h_i_to_e", "ei_ratio")
_REALISATIONS, _DRAWN, _CHANNELS = 50, 10, 8


class ExampleTrial(UnderCondition):
    """One clear trial: the mean course over realisations, and the outputs of a few."""

    stored_as = "ExampleTrial"
    version = 1

    def take(self, subject: Subject, task: Task) -> Result:
        trial = courses.clear_examples(task, subject.shared_seed)[0]
        repeated = trial[np.zeros(_REALISATIONS, int)]
        parts = []
        for condition in (BASELINE, self.condition):
            every = courses.traces(
                subject.network,
                task,
                repeated,
                stress=condition.operator(),
                seed=subject.seed,
                engine=subject.engine,
            ).rename(columns={"trial": "realisation"})
            every = every.drop(columns=[f"output_{k}" for k in range(_CHANNELS, task.n_outputs)])
            mean = every.groupby("time_ms", as_index=False).mean().assign(realisation="mean")
            n_drawn = 0 if condition == BASELINE else _DRAWN
            some = every[every["realisation"] < n_drawn]
            both = pd.concat([mean, some.astype({"realisation": str})])
            parts.append(both.assign(**condition.labels()))
        return result(traces=pd.concat(parts), trial=_layout(trial, task))


def _layout(trial: Trials, task: Task) -> pd.DataFrame:
    steps = np.flatnonzero(trial.valid[0])
    epoch = np.select([when[0] for when in trial.epochs.values()], list(trial.epochs), "")
    channels = {
        f"{name}_{k}": column
        for name, values in (("input", trial.inputs), ("target", trial.targets))
        for k, column in enumerate(values[0, steps, :_CHANNELS].T)
    }
    return pd.DataFrame({"time_ms": steps * task.dt_ms, "epoch": epoch[steps], **channels})


class StressResponse(GroupExperiment):
    kind = "stress_response"
    heading = "The response to stress"

    deltas: Many[NonNegative] = (0.25, 0.5)
    """Magnitudes to test."""
    n_trials: TrialCount = 2000
    """Test trials for each network and condition."""

    def requests(self, setup: Setup) -> Iterator[Request]:
        for group, cohort in self.cohorts(setup):
            for condition in self.conditions(self.deltas):
                evaluation = Evaluation(condition=condition, n_trials=self.n_trials)
                yield Request(group, cohort, setup.task, evaluation, metrics=WITHOUT_COSTS)
            example = ExampleTrial(condition=self.at(max(self.deltas)))
            yield Request(group, cohort, setup.task, example, first_only=True)

    def analyse(self, data: Data) -> Analysis:
        analysis = Analysis()
        for condition in self.conditions(self.deltas):
            accuracy = data.by_group("accuracy", **condition.labels())
            analysis.test_groups(data, "accuracy", accuracy, condition.in_words())
        tested = [m for m in ("accuracy", "confidence", "angular_error", *SIGNALS) if data.has(m)]
        for delta, metric in itertools.product(self.deltas, tested):
            when = f"% change {self.at(delta).in_words()}"
            changes = self.changes(data, metric, delta)
            for group, change in changes.items():
                analysis.test(f"{group}, {when}", metric, statistics.wilcoxon(change))
            analysis.test_groups(data, metric, changes, when, statistics.mann_whitney)
        return analysis

    def changes(self, data: Data, metric: str, delta: float) -> dict[str, pd.Series]:
        labels = self.at(delta).labels()
        return {group: data.change(metric, group=group, **labels) for group in data.groups}

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for condition in self.conditions(self.deltas):
            accuracy = data.by_group("accuracy", **condition.labels())
            yield prose.groups_compared(analysis, "accuracy", accuracy, condition.in_words())
        largest = max(self.deltas)
        changes = {metric: self.changes(data, metric, largest) for metric in SIGNALS}
        for group in data.groups:
            moved = [f"{prose.median_change(changes[m][group])} in {m}" for m in SIGNALS]
            yield prose.sentence(
                f"{self.at(largest).in_words()}, the median change in {group} networks is "
                f"{prose.listing(moved)}"
            )

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        traces = data.tables.get("traces", pd.DataFrame({"group": []}))
        shown = [group for group in data.groups if group in set(traces["group"])]
        colours, largest = style.colours(data.groups), self.at(max(self.deltas))
        figure = style.StyledFigure((11.5, 5.9 + 2.1 * len(shown)))
        heights = [1.35, *[1] * len(shown), 1.35]
        layout: Any = figure.add_gridspec(len(heights), 1, height_ratios=heights)

        circuit, task = layout[0].subgridspec(1, 2, width_ratios=[1, 1.7]).subplots()
        shipped = is_all_shipped(largest.stress)  # a report runs no user's operator
        trial_panels.circuit(circuit, (shipped and largest.operator()) or Stress())
        if "trial" in data.tables:
            trial_panels.task(task, data.tables["trial"].drop_duplicates("time_ms"))
        else:
            task.set_axis_off()
        lettered = [circuit, task]
        for row, group in enumerate(shown, 1):
            axes = layout[row].subgridspec(1, 5, width_ratios=[1.35, 1, 1, 1, 1]).subplots()
            _draw_traces(axes, rows(traces, group=group), colours[group])
            axes[0].set_title(style.short(group))
            lettered.append(axes[0])

        accuracy, changes = layout[-1].subgridspec(1, 2, width_ratios=[1, 1.7]).subplots()
        panels.by_magnitude(accuracy, data, "accuracy", self.conditions(sorted(self.deltas)))
        references = panels.reference_lines(accuracy, data)
        accuracy.set_title("All networks")
        marks.dots(changes, {m: self.changes(data, m, largest.delta) for m in SIGNALS}, colours)
        marks.zero_line(changes)
        changes.set(
            title=f"All networks, {panels.title(largest)}", ylabel="Change from baseline (%)"
        )
        style.letter([*lettered, accuracy, changes])
        unstressed = {"unstressed": {"color": style.BLACK, "linestyle": "--"}}
        style.legend(figure, style.group_entries(data.groups) | unstressed | references)
        return figure

    def caption(self, data: Data) -> str:
        return (
            "The circuit with the operator's target in green, and one trial of the task. Each "
            "middle row shows the first network of a group on that trial, unstressed (dashed) and "
            f"{self.at(max(self.deltas)).in_words()} (colour: the mean, and single realisations of "
            "the outputs), with the change in each signal's average. In the last row each dot is a "
            "network, and black marks are means with SEMs."
        )

    def method(self) -> str:
        return (
            f"Each network ran {self.n_trials:,} trials {self.conditions_in_words(self.deltas)}. "
            f"Traces show the first network of each group on one trial, over {_REALISATIONS} "
            "realisations."
        )


def _draw_traces(axes: Any, traces: pd.DataFrame, colour: str) -> None:
    means = traces[traces["realisation"] == "mean"]
    before, after = means[means["stress"] == "none"], means[means["stress"] != "none"]

    def draw(ax: Axes, signal: str, alpha: float = 1) -> None:
        ax.plot(after["time_ms"], style.finite(after[signal]), color=colour, alpha=alpha)
        ax.plot(before["time_ms"], style.finite(before[signal]), "--", color=style.BLACK, lw=1.1)
        ax.set_xlabel("Time (ms)")

    for output in (column for column in traces if column.startswith("output_")):
        for _, single in traces[traces["realisation"] != "mean"].groupby("realisation"):
            axes[0].plot(
                single["time_ms"], style.finite(single[output]), color=colour, alpha=0.2, lw=0.6
            )
        draw(axes[0], output)
    axes[0].set_ylabel("Outputs (a.u.)")
    for ax, signal in zip(axes[1:], SIGNALS, strict=True):
        draw(ax, signal)
        was, now = (np.float64(part[signal].astype(float).mean()) for part in (before, after))
        ax.set(
            ylabel=panels.label(signal),
            title=prose.percent(100 * (now / was - 1) if was else np.nan),
        )

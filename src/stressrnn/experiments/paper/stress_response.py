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
from stressrnn.experiments import panels, plain, prose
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
_MOST_ANSWERED = 2
_LEFT, _RIGHT = slice(0, 2), slice(2, None)  # of the figure's five columns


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


def of_cell_types(data: Data) -> list[str]:
    """The rate of each named type, and its input to the E cells."""
    return [metric for name in data.cell_types for metric in (f"r_{name}", f"h_{name}_to_e")]


class StressResponse(GroupExperiment):
    kind = "stress_response"
    heading = "What does the stress do to accuracy and activity?"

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
        for delta, metric in itertools.product(self.deltas, tested + of_cell_types(data)):
            when = f"% change {self.at(delta).in_words()}"
            changes = self.changes(data, metric, delta)
            for group, change in changes.items():
                analysis.test(f"{group}, {when}", metric, statistics.wilcoxon(change))
            analysis.test_groups(data, metric, changes, when, statistics.mann_whitney)
        for score in data.scores:
            self._test_score(analysis, data, score)
        return analysis

    def _test_score(self, analysis: Analysis, data: Data, score: str) -> None:
        """In its own units, since a score may be 0 or negative at baseline."""
        for condition in self.conditions(self.deltas):
            values = data.by_group(score, **condition.labels())
            analysis.test_groups(data, score, values, condition.in_words(), family="scores")
            for group in data.groups if condition != BASELINE else ():
                outcome = statistics.t_test(values[group] - data.baseline(score, group=group))
                comparison = f"{group}, {condition.in_words()} - unstressed, paired"
                analysis.test(comparison, score, outcome, "scores")

    def changes(self, data: Data, metric: str, delta: float) -> dict[str, pd.Series]:
        labels = self.at(delta).labels()
        return {group: data.change(metric, group=group, **labels) for group in data.groups}

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterator[str]:
        largest = self.at(max(self.deltas))

        def course(metric: str, style: str) -> str:
            before, after = (data.by_group(metric, **c.labels()) for c in (BASELINE, largest))
            return plain.in_each({g: plain.from_and_to(before[g], after[g], style) for g in before})

        yield prose.sentence(
            f"{plain.under(largest)}, accuracy goes {course('accuracy', plain.PERCENT)}"
        )
        for first, other in data.pairs:
            outcome = analysis.outcome(
                "accuracy", when=f"% change {largest.in_words()}", other=other
            )
            standing = plain.clearly(outcome, "no, clearly worse", "yes, clearly", "not clearly")
            yield f"Do {other} networks fare better than {first} ones? {prose.sentence(standing)}"
        rates = self.changes(data, "r_e", largest.delta)
        told = plain.in_each({group: prose.median_change(rates[group]) for group in rates})
        yield f"The median change in the firing rate of E cells is {told}."
        for score in data.scores[:_MOST_ANSWERED]:
            yield prose.sentence(f"{data.described(score).axis_label} goes {course(score, '.3g')}")

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for condition in self.conditions(self.deltas):
            accuracy = data.by_group("accuracy", **condition.labels())
            yield prose.groups_compared(analysis, "accuracy", accuracy, condition.in_words())
        largest = max(self.deltas)
        signals = [*SIGNALS, *of_cell_types(data)]
        changes = {metric: self.changes(data, metric, largest) for metric in signals}
        for group in data.groups:
            moved = [f"{prose.median_change(changes[m][group])} in {m}" for m in signals]
            yield prose.sentence(
                f"{self.at(largest).in_words()}, the median change in {group} networks is "
                f"{prose.listing(moved)}"
            )

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        traces = data.tables.get("traces", pd.DataFrame({"group": []}))
        shown = [group for group in data.groups if group in set(traces["group"])]
        colours, largest = style.colours(data.groups), self.at(max(self.deltas))
        scores = [data.scores[k : k + 2] for k in range(0, len(data.scores), 2)]
        heights = [1, *[0.65] * len(shown), *[1.1] * (1 + bool(data.cell_types) + len(scores))]
        figure = style.StyledFigure(sum(heights) + 0.6 * len(heights))
        layout = figure.add_gridspec(len(heights), 1 + len(SIGNALS), height_ratios=heights)
        row = iter(range(len(heights)))

        def side_by_side(*spans: slice) -> list[Axes]:
            here = next(row)
            return [figure.add_subplot(layout[here, span]) for span in spans]

        circuit, task = lettered = side_by_side(_LEFT, _RIGHT)
        shipped = is_all_shipped(largest.stress)  # a report runs no user's operator
        trial_panels.circuit(circuit, (shipped and largest.operator()) or Stress())
        if "trial" in data.tables:
            trial_panels.task(task, data.tables["trial"].drop_duplicates("time_ms"))
        else:
            task.set_axis_off()
        for group in shown:
            axes = side_by_side(*(slice(k, k + 1) for k in range(1 + len(SIGNALS))))
            _draw_traces(axes, data, rows(traces, group=group), colours[group])
            axes[0].set_title(style.named(group))
            lettered.append(axes[0])

        accuracy, changes = side_by_side(_LEFT, _RIGHT)
        self._draw_score(accuracy, data, "accuracy")
        references = panels.reference_lines(accuracy, data)
        self._draw_changes(changes, data, list(SIGNALS))
        lettered += [accuracy, changes]
        if data.cell_types:
            lettered += side_by_side(slice(None))
            self._draw_changes(lettered[-1], data, of_cell_types(data))
        for some in scores:
            for score, ax in zip(some, side_by_side(*(_LEFT, _RIGHT)[: len(some)]), strict=True):
                self._draw_score(ax, data, score)
                lettered.append(ax)
        style.letter(lettered)
        unstressed = {"unstressed": {"color": style.BLACK, "linestyle": "--"}}
        style.legend(figure, style.group_entries(data.groups) | unstressed | references)
        return figure

    def key_figure(self, data: Data) -> tuple[Figure, str]:
        figure, [[ax]] = style.grid(1, 1, 2.1)
        self._draw_score(ax, data, "accuracy")
        style.legend(figure, style.group_entries(data.groups) | panels.reference_lines(ax, data))
        return figure, f"Accuracy as the stress grows. {panels.DOTS}"

    def _draw_score(self, ax: Axes, data: Data, score: str) -> None:
        panels.by_magnitude(ax, data, score, self.conditions(sorted(self.deltas)))

    def _draw_changes(self, ax: Axes, data: Data, metrics: list[str]) -> None:
        largest = self.at(max(self.deltas))
        samples = {panels.name(data, m): self.changes(data, m, largest.delta) for m in metrics}
        marks.dots(ax, samples, style.colours(data.groups))
        marks.zero_line(ax)
        ax.set(title=panels.title(largest), ylabel="Change from unstressed (%)")

    def caption(self, data: Data) -> str:
        return (
            "At the top: the circuit, with any pathway or population of E or I as a whole that the "
            "stress acts on in green, and one trial of the task. Next, a row for the first network "
            "of each group on that trial, unstressed (dashed) and "
            f"{plain.under(self.at(max(self.deltas)))}. Coloured lines are means over draws of the "
            "stress, faint ones are single draws, and titles give the change in each signal's "
            f"average. Then all networks. {panels.DOTS}"
        )

    def method(self) -> str:
        return (
            f"Each network ran {self.n_trials:,} trials {self.conditions_in_words(self.deltas)}. "
            f"Traces show the first network of each group on one trial, over {_REALISATIONS} "
            "realisations."
        )


def _draw_traces(axes: Any, data: Data, traces: pd.DataFrame, colour: str) -> None:
    means = traces[traces["realisation"] == "mean"]
    before, after = means[means["stress"] == "none"], means[means["stress"] != "none"]

    def draw(ax: Axes, signal: str, alpha: float = 1) -> None:
        ax.plot(after["time_ms"], style.finite(after[signal]), color=colour, alpha=alpha)
        ax.plot(before["time_ms"], style.finite(before[signal]), "--", color=style.BLACK, lw=0.8)
        ax.set_xlabel("Time (ms)")

    for output in (column for column in traces if column.startswith("output_")):
        for _, single in traces[traces["realisation"] != "mean"].groupby("realisation"):
            axes[0].plot(
                single["time_ms"], style.finite(single[output]), color=colour, alpha=0.2, lw=0.4
            )
        draw(axes[0], output)
    axes[0].set_ylabel("Outputs (a.u.)")
    for ax, signal in zip(axes[1:], SIGNALS, strict=True):
        draw(ax, signal)
        was, now = (np.float64(part[signal].astype(float).mean()) for part in (before, after))
        ax.set(
            ylabel=panels.label(data, signal),
            title=prose.percent(100 * (now / was - 1) if was else np.nan),
        )

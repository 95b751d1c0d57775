"""Does the memory rest on a few units? The accuracy that is lost without each unit and pathway."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pydantic import Field

from stressrnn._util.settings import Fraction
from stressrnn.analysis import importance, statistics
from stressrnn.analysis.values import measures
from stressrnn.experiments import panels, plain, prose
from stressrnn.experiments.data import Data, rows
from stressrnn.experiments.design import Setup
from stressrnn.experiments.experiment import GroupExperiment
from stressrnn.experiments.health import Concentration
from stressrnn.experiments.measurement import Measurement, Request, Result, Subject, reading, result
from stressrnn.experiments.outcomes import Analysis
from stressrnn.model.populations import as_written
from stressrnn.plot import marks, style
from stressrnn.tasks.task import Task

NEEDED = 0.05
"""A unit is needed if its removal costs more accuracy than this."""
_COMPARED = ("worst_unit_cost", "needed_units", "memory_units", "top_unit_cost")
_RANKS_DRAWN = 30


class Removals(Measurement):
    stored_as = "Removals"
    version = 1

    epoch: str | None
    fraction: float
    n_trials: int

    def take(self, subject: Subject, task: Task) -> Result:
        network, seed, engine, n_trials = (
            subject.network,
            subject.seed,
            subject.engine,
            self.n_trials,
        )
        units = importance.unit_importance(
            network, task, epoch=self.epoch, n_trials=n_trials, seed=seed, engine=engine
        )
        pathways = importance.pathway_importance(
            network, task, fraction=self.fraction, n_trials=n_trials, seed=seed, engine=engine
        )
        lost = units["accuracy_lost"]
        values = {
            "accuracy": (units["accuracy"] + lost).iloc[0],
            "worst_unit_cost": lost.max(),
            "needed_units": (lost > NEEDED).sum(),
        }
        return result(reading(measures(values)), units=units.reset_index(), pathways=pathways)

    def work(self) -> float:
        return 200 * self.n_trials


class Importance(GroupExperiment):
    kind = "importance"
    heading = "Does the memory rest on a few units?"

    epoch: str | None = None
    """Where the memory is read, as it ends. By default `delay` or, without one, the whole trial."""
    fraction: Fraction = 0.1
    """The share of its strength that each pathway loses, in turn."""
    n_trials: int = Field(1000, ge=1, le=100_000)
    """Test trials for each removal."""

    def requests(self, setup: Setup) -> Iterator[Request]:
        if self.epoch:
            setup.task.build().sample(200).steps_in(self.epoch)
        removals = Removals(epoch=self.epoch, fraction=self.fraction, n_trials=self.n_trials)
        for group, cohort in self.cohorts(setup):
            yield Request(group, cohort, setup.task, removals)
            yield Request(group, cohort, setup.task, Concentration(epoch=self.epoch))

    def by_pathway(self, data: Data) -> dict[str, dict[str, pd.Series]]:
        """The accuracy that each network loses, by pathway and group."""
        return {
            f"{as_written(source)} to {as_written(target)}": {
                group: rows(table, group=group).set_index("network")["accuracy_lost"]
                for group in data.groups
            }
            for (source, target), table in data.tables["pathways"].groupby(["source", "target"])
        }

    def analyse(self, data: Data) -> Analysis:
        analysis = Analysis()
        for metric in ("accuracy", *_COMPARED):
            analysis.test_groups(data, metric, data.by_group(metric), test=statistics.mann_whitney)
        for pathway, lost in self.by_pathway(data).items():
            analysis.test_groups(data, "accuracy_lost", lost, pathway, family="pathways")
        return analysis

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterator[str]:
        points = {g: 100 * values for g, values in data.by_group("worst_unit_cost").items()}
        cost = plain.compared(analysis, "worst_unit_cost", points, "", ".1f")
        yield f"Removing the one unit that matters most costs, in points of accuracy, {cost}."
        holding = plain.compared(analysis, "memory_units", data.by_group("memory_units"), "", ".0f")
        yield f"The number of E units that hold the memory is {holding}."
        lost = pd.DataFrame(self.by_pathway(data)).map(pd.Series.mean).dropna(how="all")
        worst = {g: f"{row.idxmax()} ({100 * row.max():.1f} points)" for g, row in lost.iterrows()}
        yield (
            f"On average, the pathway that can least spare {self.fraction:.0%} of its strength is "
            f"{plain.in_each(worst)}."
        )

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for metric in ("accuracy", *_COMPARED):
            means = prose.means_with_p(analysis, metric, data.by_group(metric), "", ".3g")
            yield f"Mean {metric} is {means}."

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        figure = style.StyledFigure(4.2)
        layout: Any = figure.add_gridspec(2, 1)
        ranked, worst, holding = layout[0].subgridspec(1, 3).subplots()
        _draw_ranks(ranked, data)
        panels.by_group(worst, data, "worst_unit_cost", data.by_group("worst_unit_cost"))
        panels.by_group(holding, data, "memory_units", data.by_group("memory_units"))
        pathways = figure.add_subplot(layout[1])
        named = {
            panels.with_own_words(k, data.tables["pathways"]["source"].unique()): v
            for k, v in self.by_pathway(data).items()
        }
        marks.dots(pathways, named, style.colours(data.groups))
        pathways.set(xlabel=f"Pathway weakened by {self.fraction:.0%}", ylabel=ranked.get_ylabel())
        for ax in (ranked, worst, pathways):
            marks.zero_line(ax)
        style.letter(figure.axes)
        style.legend(figure, style.group_entries(data.groups))
        return figure

    def caption(self, data: Data) -> str:
        return (
            "The accuracy lost as each unit is removed (a, with standard errors; b), the units "
            f"that hold the memory (c), and the loss as each pathway is weakened (d). {panels.DOTS}"
        )

    def method(self) -> str:
        when = f"as the epoch {self.epoch} ends"
        if not self.epoch:
            when = "as the epoch `delay` ends or, in a task without one, over all steps"
        return (
            f"Each network ran the same {self.n_trials:,} trials, with the same noise: intact, "
            "with each unit's outgoing weights at 0, and with each pathway weakened by "
            f"{self.fraction:.0%}. The largest loss over many units is a little too high, since "
            "chance adds to it. The units that hold the memory are the fewest E units with "
            f"{importance.HELD:.0%} of the variance between trials, {when}."
        )


def _draw_ranks(ax: Axes, data: Data) -> None:
    units = data.tables["units"]
    rank = units.groupby(["group", "network"])["accuracy_lost"].rank(
        method="first", ascending=False
    )
    leading = units.assign(rank=rank)[rank <= _RANKS_DRAWN]
    for group, colour in style.colours(data.groups).items():
        marks.curve(
            ax, dict(list(rows(leading, group=group).groupby("rank")["accuracy_lost"])), colour
        )
    ax.set(xlabel="Unit, from the most needed", ylabel=panels.label(data, "accuracy_lost"))

"""Fixed and slow points, and their Jacobians' spectra, at baseline and under stress."""

import itertools
from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pydantic import (
    Field,
)

from stressrnn._util.errors import choose
from stressrnn._util.settings import Many, NonNegative, Positive
from stressrnn.analysis import dynamics, statistics
from stressrnn.analysis.values import measures, median
from stressrnn.experiments import panels, plain, prose
from stressrnn.experiments.data import Data, rows
from stressrnn.experiments.design import BASELINE, Condition, Setup
from stressrnn.experiments.experiment import GroupExperiment
from stressrnn.experiments.measurement import (
    Request,
    Result,
    Subject,
    UnderCondition,
    reading,
    result,
)
from stressrnn.experiments.outcomes import Analysis
from stressrnn.plot import marks, style
from stressrnn.tasks.task import Task

_SLOWEST_KEPT = 5
_LEADING = "leading_eigenvalue"


class Search(UnderCondition):
    stored_as = "Search"
    version = 2

    epoch: str
    n_starts: int
    max_speed: float
    n_draws: int

    def take(self, subject: Subject, task: Task) -> Result:
        points = dynamics.fixed_points(
            subject.network,
            task,
            stress=self.condition.operator(),
            seed=subject.seed,
            engine=subject.engine,
            **self.model_dump(exclude={"condition"}),
        )
        labels, leading = self.condition.labels(), points.draws["leading_eigenvalue"].dropna()
        values = points.draws.median().to_dict()
        values["leading_eigenvalue_sd"] = leading.std() if len(leading) > 1 else "needs two draws"
        if leading.empty:
            values["leading_eigenvalue"] = values["leading_eigenvalue_sd"] = "no point was found"
        listed = pd.DataFrame(
            labels
            | {"point": k, "fixed": p.fixed, "stable": p.stable, "speed": p.speed}
            | {"mean_rate": p.rates.mean(), "leading_eigenvalue": p.eigenvalues[0].real}
            for k, p in enumerate(points)
        )
        spectra = pd.DataFrame(
            labels | {"point": k, "real": value.real, "imaginary": value.imag}
            for k, point in enumerate(points[:_SLOWEST_KEPT])
            for value in point.eigenvalues
        )
        draws = points.draws.reset_index().assign(**labels)
        return result(
            reading(measures(values), **labels), points=listed, spectra=spectra, draws=draws
        )

    def work(self) -> float:
        return 1000 * self.n_starts * (self.n_draws if self.condition.operator() else 1)


class FixedPoints(GroupExperiment):
    kind = "fixed_points"
    heading = "Where do the dynamics come to rest?"

    deltas: Many[NonNegative] = (0.25, 0.5)
    """Magnitudes to test."""
    epoch: str = "delay"
    """The epoch whose mean input is held constant, and whose states start the search."""
    n_starts: int = Field(32, ge=1, le=10_000)
    """Starting states."""
    max_speed: Positive = 0.5
    """Largest |dx/dt| of a slow point, per second."""
    n_draws: int = Field(8, ge=1, le=10_000)
    """Draws of the stress for each network. Its values are medians over them."""

    def requests(self, setup: Setup) -> Iterator[Request]:
        epoch = choose(self.epoch, setup.task.build().example.epochs, "epoch")
        for group, cohort in self.cohorts(setup):
            for condition in self.conditions(self.deltas):
                search = Search(
                    condition=condition,
                    epoch=epoch,
                    n_starts=self.n_starts,
                    max_speed=self.max_speed,
                    n_draws=self.n_draws,
                )
                yield Request(group, cohort, setup.task, search)

    def analyse(self, data: Data) -> Analysis:
        analysis = Analysis()
        for group, delta in itertools.product(data.groups, sorted(self.deltas)):
            condition = self.at(delta)
            stressed = data.values(_LEADING, group=group, **condition.labels())
            outcome = statistics.wilcoxon(stressed - data.baseline(_LEADING, group=group))
            analysis.test(
                f"{group}, {condition.in_words()} - unstressed, paired", _LEADING, outcome
            )
        return analysis

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for condition in (BASELINE, self.at(max(self.deltas))):
            counts, leading = (
                data.by_group(m, **condition.labels()) for m in ("n_fixed", _LEADING)
            )
            found = plain.in_each({g: prose.number(median(counts[g])) for g in counts})
            yield f"The usual number of fixed points found {plain.under(condition)} is {found}."
            rates = plain.in_each({g: prose.number(median(leading[g]), ".2g") for g in leading})
            yield f"At the slowest point, the leading eigenvalue per second is {rates}."

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for group in data.groups:
            conditions, told = self.conditions(sorted(self.deltas)), []
            leading = [data.values(_LEADING, group=group, **c.labels()) for c in conditions]
            comparable = pd.concat(leading, axis=1).dropna().index
            for condition in conditions:
                ours = data.where(group=group, network=list(comparable), **condition.labels())
                count, eigenvalue = (median(ours.values(m)) for m in ("n_fixed", _LEADING))
                told.append(
                    f"{prose.number(count)} and {prose.number(eigenvalue)}/s "
                    f"{condition.in_words()}{_spread(ours)}"
                )
            yield (
                f"In the {len(comparable)} of {len(leading[0])} {group} networks with a point "
                "under every condition, the median number of fixed points found, and the median "
                f"leading eigenvalue at the slowest point, are {prose.listing(told)}."
            )

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        figure, axes = style.panels(2 + len(data.groups), in_a_row=4)
        symbols: dict[Condition, dict[str, Any]] = {
            BASELINE: {"color": style.BLACK, "marker": "o", "mfc": "none", "linestyle": ""},
            self.at(max(self.deltas)): {"color": style.GREEN, "marker": "x", "linestyle": ""},
        }
        for ax, group in zip(axes, data.groups, strict=False):
            _draw_spectrum(ax, data, group, symbols)
        for ax, metric in zip(axes[-2:], ("n_fixed", _LEADING), strict=True):
            panels.by_magnitude(ax, data, metric, self.conditions(sorted(self.deltas)))
            marks.zero_line(ax)
        style.letter(axes)
        entries = {panels.title(condition): symbol for condition, symbol in symbols.items()}
        style.legend(figure, style.group_entries(data.groups) | entries)
        return figure

    def caption(self, data: Data) -> str:
        return (
            "The Jacobian's spectrum at the slowest point of each group's first network, under one "
            "draw of the stress; then, for every network, the median over draws of the number of "
            f"fixed points and of the largest real part at the slowest point. {panels.DOTS}"
        )

    def method(self) -> str:
        return (
            f"With the input held at its mean over the epoch {self.epoch}, the speed of the "
            f"noiseless dynamics was minimised from {self.n_starts} states near those visited, "
            f"{self.conditions_in_words(self.deltas)}, under each of {self.n_draws} draws of the "
            "stress. A network's values are medians over its draws. Minima below "
            f"{dynamics.FIXED_SPEED:g} per second are fixed points, and those below "
            f"{self.max_speed:g} are slow points."
        )


def _spread(data: Data) -> str:
    if not data.has("leading_eigenvalue_sd"):
        return ""
    spread = median(data.values("leading_eigenvalue_sd"))
    return f" (SD between draws {prose.number(spread, '.2g')}/s)" if spread > 0 else ""


def _draw_spectrum(
    ax: Axes, data: Data, group: str, symbols: dict[Condition, dict[str, Any]]
) -> None:
    first_network = data.levels("network", group=group)[:1]
    spectra = data.tables.get("spectra", pd.DataFrame())
    slowest = rows(spectra, group=group, network=first_network, point=0)
    for condition, symbol in symbols.items():
        if len(values := rows(slowest, **condition.labels())):
            ax.plot(values["real"], values["imaginary"], markeredgewidth=0.5, **symbol)
    if slowest.empty:
        marks.remark(ax, "no point was found")
    ax.axvline(0, color=style.GREY, linewidth=0.8)
    ax.set(title=style.named(group), xlabel="Real part (1/s)", ylabel="Imaginary part (1/s)")

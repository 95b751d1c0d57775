"""Which mechanisms could have caused the changes that a user measured."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from stressrnn._util.errors import choose, place
from stressrnn._util.settings import Many, NonNegative, Text
from stressrnn.analysis.metrics import table_for
from stressrnn.experiments import panels, plain, prose
from stressrnn.experiments.data import Data, rows
from stressrnn.experiments.design import BASELINE, Cohort, OperatorName, Setup
from stressrnn.experiments.experiment import WITHOUT_COSTS, Stressing, TrialCount
from stressrnn.experiments.measurement import Evaluation, Request
from stressrnn.experiments.outcomes import Analysis
from stressrnn.plot import marks, style
from stressrnn.screening import fit, likelihood, signatures
from stressrnn.screening.candidates import CANDIDATES, magnitudes_of
from stressrnn.screening.signatures import Signatures
from stressrnn.screening.verdict import Screen
from stressrnn.stress.operator import Dispersion
from stressrnn.tasks.task import Task

_TABLES = {"screen": "table", "next": "next_measurements", "curves": "curves"}
_MOST_CANDIDATES = 20


class MechanismScreen(Stressing):
    kind = "screen"
    heading = "Which mechanisms fit the signatures?"

    signatures: Signatures = {}
    """By measure: "up", "down", "unchanged", or { percent = -35, sem = 5 }."""
    groups: Many[Text] | None = None
    """By default naive, or the study's folders. `resilient` trains a cohort for each candidate."""
    candidates: Many[OperatorName] = CANDIDATES
    """Operators to try. By default, the screen's 38."""
    also: Many[OperatorName] | None = None
    """Operators of your own, to try beside those."""
    pairs: bool = False
    """Whether to try each two candidates together too, each with a magnitude of its own."""
    deltas: Many[NonNegative] | None = None
    """Magnitudes to simulate, between which the fit interpolates. By default 14, from 0 to 2."""
    dispersion: Dispersion = 0
    """Of an operator's factors. With any, it perturbs a network even at a magnitude of 0."""
    n_trials: TrialCount = 400
    """Test trials for each network and condition."""

    @property
    def tried(self) -> list[str]:
        return list(dict.fromkeys((*self.candidates, *(self.also or ()))))

    def requests(self, setup: Setup) -> Iterator[Request]:
        for cohort in self._cohorts(setup, self.tried[0]).values():
            self._check_measures(cohort, setup.task.build())
        labels = {"chance": setup.task.build().chance}
        for name in self.tried:
            tested = [self.under(name, delta) for delta in magnitudes_of(name, self.deltas)]
            for group, cohort in self._cohorts(setup, name).items():
                for condition in (BASELINE, *tested):
                    evaluation = Evaluation(condition=condition, n_trials=self.n_trials)
                    yield Request(group, cohort, setup.task, evaluation, labels, WITHOUT_COSTS)

    def _cohorts(self, setup: Setup, candidate: str) -> dict[str, Cohort]:
        trains = "resilient" in map(str.lower, self.groups or ())
        inoculation = self.under(candidate, self.train_delta) if trains else BASELINE
        return setup.groups(self.groups, inoculation, usual=("naive",))

    def _check_measures(self, cohort: Cohort, task: Task) -> None:
        for made in cohort.files or [cohort.circuit]:
            table = table_for(made.signs_and_types()[1], task).values()
            known = [m.name for m in table if m.family != "cost" and m.reduce != "sum"]
            with place("signatures"):
                for metric in self.signatures:
                    choose(metric, known, "measure")

    def analyse(self, data: Data) -> Analysis:
        analysis, screens = Analysis(), {}
        for group in data.levels("group"):
            responses = data.where(group=group).metrics.assign(chance=data.chance)
            screens[group] = signatures.screen(responses, self.signatures, pairs=self.pairs)
        for name, part in _TABLES.items():
            tables = {group: getattr(screen, part) for group, screen in screens.items()}
            analysis.tables[name] = pd.concat(tables, names=["group", "row"]).reset_index("group")
        return analysis

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterator[str]:
        """Without what to measure next, which names the model's own measures."""
        for group in data.groups:
            if len(table := rows(analysis.tables["screen"], group=group)):
                first, *rest = Screen(table).sentences()
                yield f"In {group} networks: {first}"
                yield from rest

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for group in data.groups:
            parts = {
                part: rows(analysis.tables[name], group=group) for name, part in _TABLES.items()
            }
            first, *rest = ["None has been measured yet."]
            if len(parts["table"]):
                first, *rest = Screen(**parts).sentences()
            yield f"In {group} networks: {first}"
            yield from rest

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        groups, measured = data.levels("group"), list(self.signatures)
        height = 1.2 + 0.24 * min(len(self.tried), _MOST_CANDIDATES)
        widths = [1.1, max(0.6, 0.25 * len(measured)), 1]
        figure, axes = style.grid(len(groups), 3, height, width_ratios=widths)
        scale = ScalarMappable(Normalize(0, 130), "Blues")
        for (fits, shares, ahead), group in zip(axes, groups, strict=True):
            table = rows(analysis.tables["screen"], group=group, kind="single").head(
                _MOST_CANDIDATES
            )
            _draw_magnitudes(fits, table, rows(analysis.tables["curves"], group=group))
            fits.set_title(f"{style.named(group)}: magnitudes that fit")
            shown = table.reindex(columns=[f"share_{metric}" for metric in measured])
            percent = 100 * shown.set_axis([panels.name(data, m) for m in measured], axis=1)
            marks.numbers(shares, percent, scale, "{:.0f}", lambda value: value > 75)
            shares.set(title="Networks showing it (%)", yticks=[])
            best = rows(analysis.tables["next"], group=group, rank=1)
            _draw_next(ahead, data, best, list(table["candidate"]))
            for ax in (fits, shares, ahead):
                ax.set_ylim(len(table) - 0.5, -0.5)
        style.letter(axes.flat)
        return figure

    def caption(self, data: Data) -> str:
        return (
            "Left: candidates from best to worst, with the 95% interval of the magnitude in "
            "green for those that are kept, and its median as a dot. "
            "Middle: the share of networks that show each signature there. "
            "Right: what tied candidates predict, with 95% ranges, for "
            "the measurement that would tell most."
        )

    def method(self) -> str:
        given = [
            f"{metric} {s}" if isinstance(s, str) else f"{metric} {s.percent:+g}% (SEM {s.sem:g})"
            for metric, s in self.signatures.items()
        ]
        return (
            f"The signatures were {prose.listing(given)}. Each network ran {self.n_trials:,} "
            f"trials under each of {len(self.tried)} candidates on a grid of magnitudes "
            f"(dispersion {self.dispersion:g}), between which log changes were interpolated. A "
            "candidate's probability is its likelihood, averaged over networks and magnitudes. The "
            "likelihood is a Student t around each network's own prediction, as wide as the "
            "measurements' errors plus an allowance for the model being wrong. A candidate is kept "
            f"unless it has under {fit.LEAST_SHARE:.1%} and is far behind the best, or "
            "none of its "
            f"predictions has p > {likelihood.LEAST_P:g}. A direction is a change of "
            f"{likelihood.SMALLEST_PERCENT:g}% or more."
        )


def _draw_magnitudes(ax: Axes, table: pd.DataFrame, curves: pd.DataFrame) -> None:
    for y, row in enumerate(table.itertuples()):
        if len(curve := rows(curves, candidate=row.candidate)):
            ax.plot(
                [curve["delta"].min(), curve["delta"].max()], [y, y], color="#dddddd", linewidth=1
            )
            ax.plot(
                curve["delta"].where(curve["consistent"]),
                [y] * len(curve),
                color=style.GREEN,
                linewidth=4,
                solid_capstyle="butt",
            )
        ax.plot(row.delta, y, "o", color=style.BLACK if row.consistent else style.GREY)
    ax.set_yticks(range(len(table)), list(map(panels.operator, table["candidate"])))
    ax.set_xlabel("Magnitude")


def _draw_next(ax: Axes, data: Data, best: pd.DataFrame, order: list[str]) -> None:
    if not len(best):
        ax.set_title("No tie to break")
        ax.set_axis_off()
        return
    best = best[best["candidate"].isin(order)]
    y = [order.index(name) for name in best["candidate"]]
    ax.hlines(y, best["low"], best["high"], color=style.GREEN)
    ax.plot(best["percent"], y, "o", color=style.BLACK)
    ax.axvline(0, color=style.GREY, linewidth=0.8)
    left, right = ax.get_xlim()
    ax.set_xlim(max(left, -105), min(right, max(200, 1.1 * np.median(best["high"]))))
    first = best.iloc[0]
    ax.set(
        title=f"Measure {plain.words(data, first['metric'])} next",
        xlabel="Predicted change (%)",
        yticks=[],
    )

"""Does a treatment rescue a stressed network, and at what dose?"""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pydantic import field_validator

from stressrnn._util.errors import InputError, choose, place
from stressrnn._util.settings import Many, Name, NonNegative, Positive, Text
from stressrnn.analysis import statistics
from stressrnn.analysis.metrics import table_for
from stressrnn.analysis.treatment import rescue
from stressrnn.experiments import panels, plain, prose
from stressrnn.experiments.data import Data, rows
from stressrnn.experiments.design import Condition, OperatorName, Setup
from stressrnn.experiments.experiment import WITHOUT_COSTS, GroupExperiment, TrialCount
from stressrnn.experiments.measurement import Evaluation, Paired, Request
from stressrnn.experiments.outcomes import Analysis
from stressrnn.plot import marks, style
from stressrnn.stress.names import label
from stressrnn.stress.operator import Dispersion


class DoseResponse(GroupExperiment):
    kind = "dose_response"
    heading = "Does the treatment rescue stressed networks?"

    treatment: OperatorName
    """The operator that stands for the drug."""
    doses: Many[NonNegative] = (0.05, 0.1, 0.2, 0.3, 0.5)
    """Its magnitudes. The vehicle, with no treatment at all, is always run too."""
    treatment_dispersion: Dispersion = 0
    """Coefficient of variation of the treatment's factors."""
    delta: Positive = 0.25
    """Magnitude of the stress."""
    metric: Name = "accuracy"
    """What is to be rescued. But for accuracy, the best dose is the nearest to normal."""
    groups: Many[Text] | None = None
    """By default naive, or the study's folders."""
    n_trials: TrialCount = 2000
    """Test trials for each network and condition."""

    usual_groups = ("naive",)

    @field_validator("doses")
    @classmethod
    def _without_the_vehicle(cls, doses: tuple[float, ...]) -> tuple[float, ...]:
        if not any(doses):
            raise InputError("give at least one dose above 0.")
        return tuple(sorted(dose for dose in doses if dose))

    def requests(self, setup: Setup) -> Iterator[Request]:
        for group, cohort in self.cohorts(setup):
            for cell_type in cohort.cell_types:
                table = table_for(cell_type, setup.task.build()).values()
                choose(self.metric, [m.name for m in table if m.family in WITHOUT_COSTS], "metric")
            for condition, dose in itertools.product(
                self.conditions([self.delta]), (0, *self.doses)
            ):
                measurement = self._treated(condition, dose)
                yield Request(group, cohort, setup.task, measurement, {"dose": dose}, WITHOUT_COSTS)

    def _treated(self, condition: Condition, dose: float) -> Evaluation:
        """The vehicle has no operator, since one of magnitude 0 can still have a random spread."""
        if not dose:
            return Evaluation(condition=condition, n_trials=self.n_trials)
        with place("doses"):
            drug = Condition(
                stress=self.treatment, delta=dose, dispersion=self.treatment_dispersion
            )
        return Paired(condition=condition, second=drug, n_trials=self.n_trials)

    def by_dose(self, data: Data, metric: str, group: str, condition: Condition) -> pd.DataFrame:
        """A row for each network, and a column for each dose."""
        ours = data.where(group=group, **condition.labels())
        return pd.DataFrame({dose: ours.values(metric, dose=dose) for dose in (0, *self.doses)})

    def analyse(self, data: Data) -> Analysis:
        analysis, tables = Analysis(), {}
        for group in data.groups:
            unstressed, stressed = (
                self.by_dose(data, self.metric, group, each)
                for each in self.conditions([self.delta])
            )
            tables[group] = rescue(
                unstressed[0], stressed, higher_is_better=self.metric == "accuracy"
            )
            tables[group]["unstressed"] = unstressed.mean().to_numpy()
            loss = statistics.t_test(stressed[0] - unstressed[0])
            analysis.test(
                f"{group}, vehicle - unstressed, paired", self.metric, loss, "loss", group=group
            )
            for family, values in (("stressed", stressed), ("unstressed", unstressed)):
                for dose in self.doses:
                    outcome = statistics.t_test(values[dose] - values[0])
                    comparison = f"{group}, {family}, dose {dose:g} - vehicle, paired"
                    analysis.test(
                        comparison, self.metric, outcome, family, case=(group, family, dose)
                    )
        analysis.tables["doses"] = pd.concat(tables, names=["group", "row"]).reset_index("group")
        return analysis

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterator[str]:
        """Each group's verdict comes before any details."""
        tables = {g: rows(analysis.tables["doses"], group=g).set_index("dose") for g in data.groups}
        told = [
            list(self._told(data, analysis, g, table))
            for g, table in tables.items()
            if table["best"].any()
        ]
        yield from (sentences[0] for sentences in told)
        yield from (sentence for sentences in told for sentence in sentences[1:])

    def _told(
        self, data: Data, analysis: Analysis, group: str, table: pd.DataFrame
    ) -> Iterator[str]:
        def shown(value: float) -> str:
            return prose.number(value, plain.PERCENT if self.metric == "accuracy" else ".3g")

        what, treatment = plain.words(data, self.metric), f"the treatment ({label(self.treatment)})"
        vehicle, best = table.loc[0], table.loc[table["best"].idxmax()]
        course = (
            f"{what} goes from {shown(vehicle['unstressed'])} to {shown(vehicle['mean'])} "
            f"{plain.under(self.at(self.delta))}"
        )
        if best.name:
            verdict = "not clearly," if vehicle["as_good"] else "yes,"
            yield prose.sentence(
                f"{verdict} in {group} networks: {course}, and to {shown(best['mean'])} with the "
                f"best dose of {treatment}"
            )
            yield f"In {group} networks, that dose is {_best_dose(table)}. {_regained(best)}"
            yield (
                f"In the same networks without stress, that dose takes {what} from "
                f"{shown(vehicle['unstressed'])} to {shown(best['unstressed'])}."
            )
        else:
            yield f"No, in {group} networks: {course}, and {treatment} helps at no dose."
        gaps = (table["mean"] - vehicle["unstressed"]).abs()
        if worst := table["mean"].idxmin() if self.metric == "accuracy" else gaps.idxmax():
            harm = analysis.outcome(self.metric, case=(group, "stressed", worst))
            standing = plain.clearly(harm, "clear harm", "clear harm")
            yield (
                f"At a dose of {worst:g}, it takes {what} in stressed {group} networks further, to "
                f"{shown(table['mean'][worst])} ({standing})."
            )

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for group in data.groups:
            loss = analysis.outcome(self.metric, group=group)
            yield (
                f"In {group} networks (n = {loss.n}) given the vehicle, {self.stress} at "
                f"{self.delta:g} changes {self.metric} by {prose.interval(loss, '+.3g')}."
            )
            for row in rows(analysis.tables["doses"], group=group, dose=self.doses).itertuples():
                gain = analysis.outcome(self.metric, case=(group, "stressed", row.dose))
                yield (
                    f"With {self.treatment} at {row.dose:g} it is {prose.number(row.mean)}, which "
                    f"differs from the vehicle by {prose.interval(gain, '+.3g')}."
                )

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        others = [metric for metric in ("accuracy", "r_e") if metric != self.metric][:1]
        figure, [[raw, share, other]] = style.grid(1, 3, 2.1)
        entries = self._draw_raw(raw, data, self.metric) | self._draw_raw(other, data, *others)
        for group, colour in style.colours(data.groups).items():
            table = rows(analysis.tables["doses"], group=group)
            low, high = (style.finite(100 * table[f"regained_{end}"]) for end in ("low", "high"))
            share.vlines(table["dose"], low, high, color=colour, linewidth=0.8)
            for dose in table.loc[table["regained"].notna() & table["regained_low"].isna(), "dose"]:
                share.axvline(dose, color=colour, linewidth=0.8, linestyle=":")
            share.plot(table["dose"], 100 * table["regained"], "o-", color=colour)
        marks.zero_line(share)
        share.axhline(100, color=style.GREY, linewidth=0.6)
        share.set(
            xlabel=raw.get_xlabel(), ylabel="Share of the loss regained (%)", xlim=raw.get_xlim()
        )
        shares = 100 * analysis.tables["doses"]["regained"]
        bottom, top = share.get_ylim()  # an interval can be very wide
        share.set_ylim(
            max(bottom, min(-60, shares.min() - 10)), min(top, max(160, shares.max() + 10))
        )
        if shares.isna().all():
            share.set_ylim(-20, 130)  # the remark goes above the line at 100%
            marks.remark(share, "no clear effect of the stress")
        style.letter([raw, share, other])
        style.legend(figure, entries)
        return figure

    def key_figure(self, data: Data) -> tuple[Figure, str]:
        figure, [[ax]] = style.grid(1, 1, 2.1)
        style.legend(figure, self._draw_raw(ax, data, self.metric))
        return figure, "Means with standard errors. Dose 0 is the vehicle."

    def _draw_raw(self, ax: Axes, data: Data, metric: str) -> panels.Legend:
        dashes = panels.dashed(self.conditions([self.delta]))
        for (group, colour), condition in itertools.product(
            style.colours(data.groups).items(), dashes
        ):
            by_dose = self.by_dose(data, metric, group, condition)
            marks.curve(ax, dict(by_dose.items()), colour, dashes[condition])
        ax.set(
            xlabel=f"{panels.operator(self.treatment)} (dose)", ylabel=panels.label(data, metric)
        )
        references = panels.reference_lines(ax, data) if metric == "accuracy" else {}
        return style.group_entries(data.groups) | panels.dash_entries(dashes) | references

    def caption(self, data: Data) -> str:
        return (
            "The treatment in stressed and in unstressed networks, as means with standard errors. "
            "Dose 0 is the vehicle. In (b), bars are 95% intervals, and dotted where they have no "
            "bounds. It omits a group with no clear loss."
        )

    def method(self) -> str:
        return (
            f"Each network ran the same {self.n_trials:,} trials "
            f"{self.conditions_in_words([self.delta])}, with the same draws of the stress: with no "
            f"treatment (the vehicle), and with {self.treatment} at {prose.listing(self.doses)} "
            f"(dispersion {self.treatment_dispersion:g}). The share regained is the mean gain over "
            "the vehicle, divided by the mean loss. Its interval is Fieller's, with Bonferroni's "
            "correction over the doses. The best dose's interval spans the doses that a one-sided "
            "paired t test, with that correction, does not find worse."
        )


def _best_dose(table: pd.DataFrame) -> str:
    best, as_good = table["best"].idxmax(), table.index[table["as_good"]]
    told = f"{best:g}, the highest tried" if best == table.index.max() else f"{best:g}"
    if len(as_good) == 1:
        return f"{told}, and every other is clearly worse"
    return f"{told} (95% interval {as_good.min():g} to {as_good.max():g})"


def _regained(best: pd.Series) -> str:
    if np.isnan(best["regained"]):
        return "The loss is not clear enough to say what share is regained."
    if np.isnan(best["regained_low"]):
        return f"It regains {best['regained']:.0%} of the loss, but that share is very uncertain."
    ends = f"{best['regained_low']:z.0%} to {best['regained_high']:z.0%}"
    return f"It regains {best['regained']:.0%} of the loss (95% interval {ends})."

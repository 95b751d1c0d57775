"""Is the memory lost, or only misread? A decoder through the delay, and a refitted threshold."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pydantic import (
    Field,
)

from stressrnn._util.errors import InputError
from stressrnn._util.settings import Many, NonNegative, Positive
from stressrnn.analysis import decoder, statistics
from stressrnn.analysis.values import both_known, measures
from stressrnn.engine.simulation import simulate
from stressrnn.experiments import panels, plain, prose
from stressrnn.experiments.data import Data, rows
from stressrnn.experiments.design import BASELINE, Condition, Setup
from stressrnn.experiments.experiment import GroupExperiment, need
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


class Decode(UnderCondition):
    stored_as = "Decode"
    version = 1

    n_trials: int

    def take(self, subject: Subject, task: Task) -> Result:
        trials, labels = task.sample(self.n_trials, subject.seed), self.condition.labels()
        run = simulate(
            subject.network,
            trials,
            stress=self.condition.operator(),
            seed=subject.seed,
            engine=subject.engine,
        )
        curve = decoder.decode(run)
        end = "some trials diverged" if np.isnan(curve.iloc[-1]) else curve.iloc[-1]
        readings = [reading(measures({"r2": end}), **labels)]
        if task.n_outputs == 2 and type(task).score is Task.score:
            readings.append(reading(decoder.refit_threshold(run), **labels))
        return result(*readings, curves=curve.reset_index().assign(**labels))

    def work(self) -> float:
        return 20 * self.n_trials


class Decoding(GroupExperiment):
    kind = "decoding"
    heading = "Is the memory lost, or misread?"

    deltas: Many[NonNegative] = (0.25,)
    """Magnitudes to test."""
    delays_ms: Many[Positive] = (900.0, 2000.0)
    """Delays to test."""
    n_trials: int = Field(1000, ge=decoder.FEWEST_TRIALS, le=20_000)
    """Trials for each network, delay and condition."""

    def requests(self, setup: Setup) -> Iterator[Request]:
        need(setup, "delay_ms", "decoding through a delay")
        if "remembered" not in setup.task.build().example.metadata:
            raise InputError(f"the task {setup.task.kind} has no metadata `remembered` to decode.")
        for delay in sorted(self.delays_ms):
            task = setup.task.updated({"delay_ms": delay})
            for group, cohort in self.cohorts(setup):
                for condition in self.conditions(self.deltas):
                    decode = Decode(condition=condition, n_trials=self.n_trials)
                    yield Request(group, cohort, task, decode, {"delay_ms": delay})

    def cases(self, data: Data) -> Iterator[tuple[str, Data]]:
        """Each delay and condition in words, with its data."""
        for delay, condition in itertools.product(
            sorted(self.delays_ms), self.conditions(self.deltas)
        ):
            when = f"after {delay:g} ms, {condition.in_words()}"
            yield when, data.where(delay_ms=delay, **condition.labels())

    def analyse(self, data: Data) -> Analysis:
        analysis = Analysis()
        for when, case in self.cases(data):
            analysis.test_groups(data, "r2", case.by_group("r2"), when)
            for group in data.groups if data.has("accuracy_refit") else ():
                own, refitted = _accuracies(case, group)
                tests = {"own, paired": refitted - own}
                if data.memoryless is not None:
                    tests["no memory"] = refitted - data.memoryless
                for against, gain in tests.items():
                    comparison = f"{group}, {when}: refitted - {against}"
                    outcome = statistics.t_test(gain)
                    analysis.test(comparison, "accuracy", outcome, case=(group, when, against))
        return analysis

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterator[str]:
        longest = max(self.delays_ms)
        for condition in (BASELINE, self.at(max(self.deltas))):
            case = data.where(delay_ms=longest, **condition.labels())
            when = f"after {longest:g} ms, {condition.in_words()}"
            held = plain.compared(analysis, "r2", case.by_group("r2"), when, ".0%")
            yield (
                f"After {longest:g} ms {plain.under(condition)}, the share of the stimulus's "
                f"variance that can still be read from the rates is {held}."
            )
            if data.has("accuracy_refit"):
                gains = {g: plain.from_and_to(*_accuracies(case, g)) for g in data.groups}
                yield f"A better threshold would take accuracy {plain.in_each(gains)}."

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for (when, case), group in itertools.product(self.cases(data), data.groups):
            r2 = case.values("r2", group=group)
            text = (
                f"{when}, {group} networks ({prose.count(r2)}) hold the stimulus "
                f"with R2 = {prose.mean(r2, '.2f')}"
            )
            if data.has("accuracy_refit"):
                own, refitted = _accuracies(case, group)
                gain = analysis.outcome("accuracy", case=(group, when, "own, paired"))
                text += (
                    f". A refitted threshold takes accuracy from {prose.mean(own)} to "
                    f"{prose.mean(refitted)} ({prose.count(refitted)}; {prose.evidence(gain)})"
                )
                if data.memoryless is not None:
                    above = analysis.outcome("accuracy", case=(group, when, "no memory"))
                    text += (
                        f", which differs from the {data.memoryless:.3f} that needs no memory by "
                        f"{prose.interval(above)}"
                    )
            yield prose.sentence(text)

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        delays, refitted = sorted(self.delays_ms), data.has("accuracy_refit")
        figure, axes = style.grid(2 if refitted else 1, len(delays), 2, sharey="row")
        dashes, colours = panels.dashed(self.conditions(self.deltas)), style.colours(data.groups)
        entries = style.group_entries(data.groups) | panels.dash_entries(dashes)
        for column, delay in zip(axes.T, delays, strict=True):
            for group, condition in itertools.product(data.groups, dashes):
                curves = rows(
                    data.tables["curves"], group=group, delay_ms=delay, **condition.labels()
                )
                by_time = dict(list(curves.groupby("time_ms")["r2"]))
                marks.curve(column[0], by_time, colours[group], dashes[condition])
            column[0].set(title=f"Delay of {delay:g} ms", xlabel="Time in the delay (ms)")
            if refitted:
                _draw_thresholds(column[1], data.where(delay_ms=delay), list(dashes))
                entries |= panels.reference_lines(column[1], data)
        for ax, metric in zip(axes[:, 0], ("r2", "accuracy"), strict=False):
            ax.set_ylabel(panels.label(data, metric))
        style.letter(axes.flat)
        style.legend(figure, entries)
        return figure

    def caption(self, data: Data) -> str:
        above = (
            "Cross-validated decoding of the remembered stimulus, as means with standard errors."
        )
        below = "Below: accuracy with the network's own threshold and a refitted one."
        return f"{above} {below} {panels.DOTS}" if data.has("accuracy_refit") else above

    def method(self) -> str:
        return (
            f"Each network ran {self.n_trials:,} trials at delays of "
            f"{prose.listing(self.delays_ms)} ms, {self.conditions_in_words(self.deltas)}. Ridge "
            f"regression read the remembered stimulus from the rates at {decoder.TIMES} times, "
            f"scored by R2 over {decoder.FOLDS} folds. For two choices, logistic regression "
            "refitted the threshold on the difference of the outputs, over as many folds."
        )


def _accuracies(case: Data, group: str) -> tuple[pd.Series, pd.Series]:
    """With their own threshold and with a refitted one, of the networks that have both."""
    own, refitted = (case.values(metric, group=group) for metric in ("accuracy", "accuracy_refit"))
    return both_known(own, refitted)


def _draw_thresholds(ax: Axes, data: Data, conditions: list[Condition]) -> None:
    samples = {}
    for condition in conditions:
        at = "unstressed" if condition == BASELINE else f"at {condition.delta:g}"
        samples[f"own, {at}"] = data.by_group("accuracy", **condition.labels())
        samples[f"refitted, {at}"] = data.by_group("accuracy_refit", **condition.labels())
    marks.dots(ax, samples, style.colours(data.groups))
    ax.set_xlabel("Decision threshold")

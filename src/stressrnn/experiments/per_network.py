"""A user's own experiment: one function of a network under a condition."""

import inspect
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from pydantic import (
    InstanceOf,
    field_serializer,
)

from stressrnn._util import user_code
from stressrnn._util.settings import Many, NonNegative
from stressrnn.analysis import statistics
from stressrnn.analysis.values import both_known, measures
from stressrnn.experiments import panels, plain, prose
from stressrnn.experiments.data import Data
from stressrnn.experiments.design import Setup
from stressrnn.experiments.experiment import GroupExperiment
from stressrnn.experiments.measurement import (
    Misdefined,
    Request,
    Result,
    Subject,
    UnderCondition,
    reading,
    result,
)
from stressrnn.experiments.outcomes import Analysis
from stressrnn.model.network import Network
from stressrnn.plot import style
from stressrnn.stress import Stress
from stressrnn.tasks.task import Task

_MOST_PANELS, _MOST_ANSWERED = 12, 3


class PerNetwork(GroupExperiment):
    """An experiment that is one function of a network under a condition: write `measure`.

    A study runs it on every network of each group, unstressed and at each of `deltas`. By default
    each metric is then tested between the groups and against its baseline, told and drawn. Replace
    any of that by defining the methods of `Experiment`.

    Example:
        >>> class Weight(sr.experiments.PerNetwork):
        ...     def measure(self, network, task, stress, seed):
        ...         return {"largest_weight": network.w_rec.max()}
        >>> Weight(stress="r_i_up", deltas=[0.1]).deltas
        (0.1,)
    """

    kind = "own"

    deltas: Many[NonNegative] = (0.25, 0.5)
    """Magnitudes to test."""

    def measure(
        self, network: Network, task: Task, stress: Stress | None, seed: int
    ) -> Mapping[str, float | str]:
        """Measure one network under one condition.

        Args:
            network: The network.
            task: The experiment's task.
            stress: What is to act on it, or None at baseline.
            seed: The network's own, and the same under each condition. Take all chance from it.

        Returns:
            Numbers by metric. Text in place of a number says why it is missing.

        Example:
            >>> class Rate(sr.experiments.PerNetwork):
            ...     def measure(self, network, task, stress, seed):
            ...         run = sr.simulate(network, task.sample(10, seed), stress=stress, seed=seed)
            ...         return {"highest_rate": run.rates.max()}
            >>> list(Rate().measure(net, task, None, seed=0))
            ['highest_rate']
        """
        raise Misdefined(f"{type(self).__name__} must define measure().")

    def requests(self, setup: Setup) -> Iterator[Request]:
        try:
            inspect.signature(self.measure).bind("network", "task", "stress", "seed")
        except TypeError:
            raise Misdefined("measure must take (self, network, task, stress, seed).") from None
        for group, cohort in self.cohorts(setup):
            for condition in self.conditions(self.deltas):
                measurement = OwnMeasurement(condition=condition, experiment=self)
                yield Request(group, cohort, setup.task, measurement)

    def analyse(self, data: Data) -> Analysis:
        analysis = Analysis()
        for metric in data.levels("metric"):
            for condition in self.conditions(self.deltas):
                values = data.by_group(metric, **condition.labels())
                analysis.test_groups(data, metric, values, condition.in_words())
            for group, delta in itertools.product(data.groups, sorted(self.deltas)):
                before, after = self._before_and_after(data, metric, group, delta)
                comparison = f"{group}, {self.at(delta).in_words()} - unstressed, paired"
                outcome = statistics.t_test(after - before)
                analysis.test(comparison, metric, outcome, from_baseline=(group, delta))
        return analysis

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterator[str]:
        """Unless a subclass has tests or sentences of its own, which then stand for it."""
        own = type(self)
        if (own.analyse, own.sentences) != (PerNetwork.analyse, PerNetwork.sentences):
            return
        largest = max(self.deltas)
        for metric in data.levels("metric")[:_MOST_ANSWERED]:
            told = {}
            for group in data.groups:
                course = plain.from_and_to(
                    *self._before_and_after(data, metric, group, largest), ".3g"
                )
                outcome = analysis.outcome(metric, from_baseline=(group, largest))
                told[group] = f"{course} ({plain.clearly(outcome, 'a clear rise', 'a clear fall')})"
            what = plain.words(data, metric)
            yield prose.sentence(
                f"{plain.under(self.at(largest))}, {what} goes {plain.in_each(told)}"
            )

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        """The changes at the largest magnitude, and each test that a subclass has added."""
        for test in analysis.recorded:
            if "from_baseline" in test.key:
                group, delta = test.key["from_baseline"]
                if delta == max(self.deltas):
                    before, after = self._before_and_after(data, test.metric, group, delta)
                    yield (
                        f"In {group} networks ({prose.count(after)}), mean {test.metric} is "
                        f"{prose.mean(before, '.3g')} unstressed and {prose.mean(after, '.3g')} "
                        f"{self.at(delta).in_words()} ({prose.evidence(test.outcome)})."
                    )
            elif test.key.get("when") not in [c.in_words() for c in self.conditions(self.deltas)]:
                yield prose.any_test(test)

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        metrics = data.levels("metric")[:_MOST_PANELS]
        figure, axes = style.panels(len(metrics))
        for ax, metric in zip(axes, metrics, strict=True):
            panels.by_magnitude(ax, data, metric, self.conditions(sorted(self.deltas)))
        style.letter(axes)
        style.legend(figure, style.group_entries(data.groups))
        return figure

    def caption(self, data: Data) -> str:
        draws_its_own = type(self).figure is not PerNetwork.figure
        return "" if draws_its_own else panels.DOTS

    def method(self) -> str:
        return (
            f"The study's own code measured each network {self.conditions_in_words(self.deltas)}."
        )

    def _before_and_after(
        self, data: Data, metric: str, group: str, delta: float
    ) -> tuple[pd.Series, pd.Series]:
        after = data.values(metric, group=group, **self.at(delta).labels())
        return both_known(data.baseline(metric, group=group), after)


class OwnMeasurement(UnderCondition):
    stored_as = "OwnMeasurement"
    version = 1

    experiment: InstanceOf[PerNetwork]

    @field_serializer("experiment")
    def _by_its_settings(self, experiment: PerNetwork) -> list[Any]:
        settings = experiment.model_dump(mode="json", exclude={"name", "groups"})
        return [type(experiment).__name__, settings]

    def users_classes(self) -> list[type]:
        kind = type(self.experiment)
        return [kind] if user_code.source_of(kind) else []

    def is_fingerprinted(self) -> bool:
        return True

    def take(self, subject: Subject, task: Task) -> Result:
        stress = self.condition.operator()
        given = self.experiment.measure(subject.network, task, stress, subject.seed)
        try:
            values = measures({str(metric): value for metric, value in given.items()})
        except (AttributeError, TypeError, ValueError):
            raise Misdefined(
                f"{type(self.experiment).__name__}.measure must return a dict with one number for "
                f"each metric, not {given!r:.80}."
            ) from None
        return result(reading(values, **self.condition.labels()))

"""A user's own experiment: one function of a network under a condition."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import InstanceOf, field_serializer

from stressrnn import seeds
from stressrnn.analysis import statistics
from stressrnn.analysis.values import both_known, measures
from stressrnn.errors import InputError
from stressrnn.experiments import prose
from stressrnn.experiments.comparisons import compare_groups
from stressrnn.experiments.data import Analysis, Data
from stressrnn.experiments.design import Setup
from stressrnn.experiments.experiment import GroupExperiment
from stressrnn.experiments.measurement import (
    Request,
    Result,
    Subject,
    UnderCondition,
    reading,
    result,
)
from stressrnn.network import Network
from stressrnn.settings import Many, NonNegative
from stressrnn.stress import Stress
from stressrnn.tasks.task import Task
from stressrnn.user_code import Source


class PerNetwork(GroupExperiment):
    """Subclass this, declare your settings as annotated fields, and write `measure`.

    A study runs it on every network of each group, unstressed and at each of `deltas`, and
    tests each metric between the groups and against its baseline.
    """

    kind = "own"
    heading = "An experiment of this study's own"

    deltas: Many[NonNegative] = (0.25, 0.5)
    """Magnitudes to test."""

    def measure(
        self, network: Network, task: Task, stress: Stress | None, seed: int
    ) -> Mapping[str, float | str]:
        """Numbers by metric. Text in place of a number says why it is missing."""
        raise InputError(f"{type(self).__name__} must define measure().")

    def requests_from(self, source: Source, setup: Setup) -> Iterator[Request]:
        settings = self.model_dump(mode="json", exclude={"name", "groups"})
        cohorts = dict(self.cohorts(setup))
        own = {"source": source, "settings": settings, "fingerprint": self._fingerprint(setup)}
        for group, cohort in cohorts.items():
            for condition in self.conditions(self.deltas):
                yield Request(group, cohort, setup.task, OwnMeasurement(condition=condition, **own))

    def _fingerprint(self, setup: Setup) -> str:
        """A hash of what `measure` gives on one untrained network.

        It changes when the experiment does, even where the cause lies outside its own file.
        """
        task = setup.task.build()
        network = Network.create(task, **dict(setup.circuit))
        try:
            given = self.measure(network, task, self.at(max(self.deltas)).operator(), 0)
            return seeds.digest([f"{name} {v:.4g}" for name, v in measures(given).items()])[:16]
        except Exception as error:  # it need not work on such a network
            return type(error).__name__

    def analyse(self, data: Data) -> Analysis:
        found = Analysis()
        for metric in data.levels("metric"):
            for condition in self.conditions(self.deltas):
                labels = condition.labels()
                compare_groups(found, data, metric, prose.under(**labels), **labels)
            for group in data.groups:
                for delta in sorted(self.deltas):
                    before, after = both_known(
                        data.baseline(metric, group=group),
                        data.values(metric, group=group, **self.at(delta).labels()),
                    )
                    when = prose.under(self.stress, delta)
                    outcome = statistics.t_test(after - before)
                    found.test(f"{group}, {when} - unstressed, paired", metric, outcome)
                found.findings.append(
                    f"In {group} networks ({prose.count(after)}), mean {metric} is "
                    f"{prose.mean(before, '.3g')} unstressed and {prose.mean(after, '.3g')} {when} "
                    f"({prose.evidence(outcome)})."
                )
        return found

    def method(self) -> str:
        return f"The study's own code measured each network {self.said(self.deltas)}."


class OwnMeasurement(UnderCondition):
    stored_as = "OwnMeasurement"
    version = 1

    source: InstanceOf[Source]
    settings: dict[str, Any]
    fingerprint: str

    @field_serializer("source")
    def _by_its_text(self, source: Source) -> list[str]:
        return [source.class_name.lower(), source.digest]

    def sources(self) -> list[Source]:
        return [self.source]

    def take(self, subject: Subject, task: Task) -> Result:
        experiment = self.source.load(PerNetwork)(**self.settings)
        given = experiment.measure(subject.network, task, self.stresses()[0], subject.seed)
        try:
            values = measures({str(metric): value for metric, value in given.items()})
        except (AttributeError, TypeError, ValueError):
            raise InputError(
                f"{self.source.class_name}.measure must return a dict with one number for each "
                f"metric, not {given!r:.80}."
            ) from None
        return result(reading(values, **self.condition.labels()))

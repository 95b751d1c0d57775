"""What every experiment is: the measurements that it asks for, and what it makes of them."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, ClassVar

from pydantic import Field

from stressrnn import limits
from stressrnn.analysis import statistics
from stressrnn.errors import InputError
from stressrnn.experiments import prose
from stressrnn.experiments.data import Analysis, Data
from stressrnn.experiments.design import (
    BASELINE,
    Cohort,
    Condition,
    Operator,
    Overrides,
    Setup,
)
from stressrnn.experiments.measurement import Request
from stressrnn.settings import Many, NonNegative
from stressrnn.stress import DISPERSION, OPERATORS, Dispersion

Text = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]*$")]
Trials = Annotated[int, Field(ge=1, le=limits.TRIALS)]
PERFORMANCE = r"(?!r_|h_|cost_|ei_ratio|energy|steps_without).*"
WITHOUT_COSTS = r"(?!cost_).*"


class Experiment(Overrides):
    kind: ClassVar[str]
    heading: ClassVar[str]

    name: Text | None = None
    """Its name in the tables and the report. By default, its kind."""

    def requests(self, setup: Setup) -> Iterable[Request]:
        raise NotImplementedError

    def analyse(self, data: Data) -> Analysis:
        raise NotImplementedError

    def method(self) -> str:
        """A paragraph for the report's methods."""
        raise NotImplementedError


class OneOperator(Experiment):
    """An experiment on one operator, and on networks trained under it."""

    stress: Operator = "w_i_to_e_up"
    """The operator."""
    dispersion: Dispersion = DISPERSION
    """Coefficient of variation of its factors, in training and testing."""
    train_delta: NonNegative = 0.5
    """Resilient networks train at magnitudes drawn from 0 to this."""

    def at(self, delta: float) -> Condition:
        return Condition(stress=self.stress, delta=delta, dispersion=self.dispersion)

    def conditions(self, deltas: Iterable[float]) -> list[Condition]:
        return [BASELINE, *map(self.at, deltas)]

    def said(self, deltas: Iterable[float]) -> str:
        return (
            f"unstressed and under {self.stress} at {prose.listing(deltas)} "
            f"(dispersion {self.dispersion:g})"
        )


class GroupExperiment(OneOperator):
    """An experiment that does the same to each of some groups, and compares them."""

    groups: Many[Text] | None = None
    """naive, resilient, untrained, or names of `[[cohort]]` tables."""

    def cohorts(self, setup: Setup) -> Iterator[tuple[str, Cohort]]:
        yield from setup.groups(self.groups, self.at(self.train_delta)).items()


class ManyOperators(Experiment):
    """An experiment on several operators, each with a resilient cohort of its own."""

    stress: Many[Operator] = OPERATORS
    """The operators."""
    dispersion: Dispersion = DISPERSION
    """Coefficient of variation of their factors, in training and testing."""
    train_delta: NonNegative = 0.5
    """Resilient networks train at magnitudes drawn from 0 to this."""

    def at(self, name: str, delta: float) -> Condition:
        return Condition(stress=name, delta=delta, dispersion=self.dispersion)


def need(setup: Setup, setting: str, purpose: str) -> Any:
    """The value of a task's setting that an experiment varies."""
    task = setup.task.build()
    if setting not in type(task).model_fields or setting not in task.example.metadata:
        raise InputError(f"the task {setup.task.kind} has no {setting}, which {purpose} needs.")
    return getattr(task, setting)


def compare_groups(
    found: Analysis, data: Data, metric: str, when: str, **labels: Any
) -> list[tuple[str, str, statistics.Outcome]]:
    """Welch's test of the first group against each of the others."""
    compared = []
    for first, other in data.pairs:
        a, b = (data.values(metric, group=group, **labels) for group in (first, other))
        outcome = found.test(f"{first} - {other}, {when}", metric, statistics.welch(a, b))
        compared.append((first, other, outcome))
    return compared


def group_finding(found: Analysis, data: Data, metric: str, when: str, **labels: Any) -> None:
    """Test and describe the groups' means under one condition."""
    by_group = {group: data.values(metric, group=group, **labels) for group in data.groups}
    levels = [f"{prose.mean(v)} in {g} networks ({prose.count(v)})" for g, v in by_group.items()]
    gaps = [
        f" The difference, {first} minus {other}, is {prose.interval(outcome)}."
        for first, other, outcome in compare_groups(found, data, metric, when, **labels)
    ]
    text = prose.sentence(f"{when}, {metric} is {prose.listing(levels)}")
    found.findings.append(text + "".join(gaps))

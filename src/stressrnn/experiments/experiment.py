"""What every experiment is: the measurements that it asks for, and what it makes of them."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, ClassVar

from pydantic import Field

from stressrnn import limits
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
from stressrnn.operator_names import OPERATORS
from stressrnn.settings import Many, NonNegative
from stressrnn.stress import DISPERSION, Dispersion

Text = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]*$")]
TrialCount = Annotated[int, Field(ge=1, le=limits.TRIALS)]
PERFORMANCE = ("performance", "health")
WITHOUT_COSTS = ("performance", "activity", "energy", "health")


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


class Stressing(Experiment):
    """An experiment that tests networks under operators, and may train networks under them."""

    dispersion: Dispersion = DISPERSION
    """Coefficient of variation of an operator's factors, in training and testing."""
    train_delta: NonNegative = 0.5
    """Resilient networks train at magnitudes drawn from 0 to this."""

    def under(self, name: str, delta: float) -> Condition:
        return Condition(stress=name, delta=delta, dispersion=self.dispersion)


class OneOperator(Stressing):
    """An experiment on one operator, and on networks trained under it."""

    stress: Operator = "w_i_to_e_up"
    """The operator."""

    def at(self, delta: float) -> Condition:
        return self.under(self.stress, delta)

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
        cohorts = setup.groups(self.groups, self.at(self.train_delta))
        for (a, first), (b, second) in itertools.combinations(cohorts.items(), 2):
            if first.identity == second.identity:
                raise InputError(
                    f"the groups {a!r} and {b!r} are made the same way, so they are the same "
                    "networks. Give one a setting of its own, or leave it out."
                )
        yield from cohorts.items()


class ManyOperators(Stressing):
    """An experiment on several operators, each with a resilient cohort of its own."""

    stress: Many[Operator] = OPERATORS
    """The operators."""


def need(setup: Setup, setting: str, purpose: str) -> Any:
    """The value of a task's setting that an experiment varies."""
    task = setup.task.build()
    if setting not in type(task).model_fields or setting not in task.example.metadata:
        raise InputError(f"the task {setup.task.kind} has no {setting}, which {purpose} needs.")
    return getattr(task, setting)

"""A measurement: what a worker does to one network, and the small result that comes back."""

import dataclasses
from typing import Any, ClassVar, NotRequired, TypedDict

import pandas as pd

from stressrnn import NUMERICS
from stressrnn._util import seeds, user_code
from stressrnn._util.errors import InputError
from stressrnn._util.settings import Settings
from stressrnn.analysis import metrics
from stressrnn.analysis.evaluation import evaluate
from stressrnn.experiments.design import BASELINE, Cohort, Condition
from stressrnn.model.network import Network
from stressrnn.stress import Stress
from stressrnn.tasks.catalog import TaskSpec
from stressrnn.tasks.task import Task


class Misdefined(InputError):
    """A user's measurement could not work on any network."""


class Reading(TypedDict):
    """Metrics under one condition. These become rows of metrics.csv."""

    labels: dict[str, Any]
    values: dict[str, float]
    missing: dict[str, str]


class Result(TypedDict):
    readings: list[Reading]
    tables: dict[str, dict[str, list[Any]]]
    engine: NotRequired[str]
    """The engines that simulated it, if any."""
    read: NotRequired[dict[str, str]]
    """The hash of each file that a user's code read for it."""


def reading(values: pd.Series, **labels: Any) -> Reading:
    return {
        "labels": labels,
        "values": values.to_dict(),
        "missing": values.attrs.get("missing", {}),
    }


def result(*readings: Reading, **tables: pd.DataFrame) -> Result:
    columns = {name: table.to_dict("list") for name, table in tables.items()}
    return {"readings": list(readings), "tables": columns}


@dataclasses.dataclass(frozen=True)
class Subject:
    """A network to measure. `seed` is its own, and `shared_seed` is the same for the study."""

    network: Network
    seed: int
    shared_seed: int
    engine: str


class Measurement(Settings):
    """Its result is stored under its settings, so experiments that ask for the same share it."""

    stored_as: ClassVar[str] = "Measurement"
    """Its name in run folders. It never changes, whatever the class is called."""
    version: ClassVar[int] = 1
    """Raise it whenever the results change. Runs then measure again, and train nothing."""

    def take(self, subject: Subject, task: Task) -> Result:
        raise NotImplementedError

    def stresses(self) -> list[Stress | None]:
        """For planning, which checks that each fits the networks and the task."""
        return []

    def work(self) -> float:
        """Roughly how many test trials take as long, for estimates of time."""
        return 100

    def users_classes(self) -> list[type]:
        """The classes of a user's whose code it runs."""
        return [type(self)] if user_code.source_of(type(self)) else []

    def is_fingerprinted(self) -> bool:
        """Whether a study tries it on one network first, to see if it still gives the same."""
        return bool(self.users_classes())

    def key(self, task: TaskSpec, cohort: Cohort, engine: str, fingerprint: str | None) -> str:
        """The name of its result, which changes with anything that the result depends on."""
        settings = self.model_dump(mode="json")
        parts = [self.stored_as, settings, task.identity(), cohort.seed, NUMERICS]
        # These are left out at their usual values, so that a first version's keys stand.
        if self.version > 1:
            parts.append({"version": self.version})
        if engine != "auto":
            parts.append({"engine": engine})
        if task.task_class.typical != "median":
            parts.append({"typical": task.task_class.typical})
        if task.source:
            parts.append({"behaviour": task.build().fingerprint})
        if cohort.originals:
            parts.append({"trials of": cohort.originals})
        if operators := cohort.own_operators(self.stresses()):
            parts.append({"operators": operators})
        if fingerprint:
            code = [user_code.code_digest(each) for each in self.users_classes()]
            parts.append({"gives": fingerprint, "code": code})
        return seeds.digest(*parts)[:20]


def current_versions(kind: type[Measurement] = Measurement) -> dict[str, int]:
    """The version of each built-in measurement that is loaded, by its stored name."""
    versions = {}
    for subclass in kind.__subclasses__():
        if subclass.__module__.startswith("stressrnn."):
            if "stored_as" in vars(subclass):
                versions[subclass.stored_as] = subclass.version
            versions |= current_versions(subclass)
    return versions


class UnderCondition(Measurement):
    condition: Condition = BASELINE

    def stresses(self) -> list[Stress | None]:
        return [self.condition.operator()]


class Evaluation(UnderCondition):
    """`evaluate`. Every condition of a network has the same trials and state noise."""

    stored_as = "Evaluation"
    version = metrics.VERSION

    n_trials: int
    realisations: int = 1
    shared_trials: bool = False

    def take(self, subject: Subject, task: Task) -> Result:
        values = evaluate(
            subject.network,
            task,
            seed=subject.shared_seed if self.shared_trials else subject.seed,
            stress=self.stresses()[0],
            n_trials=self.n_trials,
            realisations=self.realisations,
            engine=subject.engine,
        )
        return result(reading(values, **self.condition.labels()))

    def work(self) -> float:
        return self.n_trials * self.realisations


class Paired(Evaluation):
    """Under two conditions at once. The first has the draws that it would have alone."""

    stored_as = "Paired"

    second: Condition

    def stresses(self) -> list[Stress | None]:
        first, second = self.condition.operator(), self.second.operator()
        return [first + second if first and second else first or second]


@dataclasses.dataclass(frozen=True)
class Request:
    """A measurement of every network of a cohort, on a task."""

    group: str
    cohort: Cohort
    task: TaskSpec
    measurement: Measurement
    labels: dict[str, Any] = dataclasses.field(default_factory=dict)
    """Further columns for its rows."""
    metrics: tuple[str, ...] | None = None
    """The metrics, or families of them, that the experiment reports. By default, all."""
    first_only: bool = False
    """For an example in a figure: the cohort's first network alone."""

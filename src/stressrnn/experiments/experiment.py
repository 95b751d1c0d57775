"""What every experiment is: what it measures, and its tests, sentences and figure."""

import difflib
import itertools
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, ClassVar

from matplotlib.figure import Figure
from pydantic import Field

from stressrnn._util import limits
from stressrnn._util.errors import InputError
from stressrnn._util.settings import Many, NonNegative, Text
from stressrnn.experiments import prose
from stressrnn.experiments.data import Data
from stressrnn.experiments.design import BASELINE, Cohort, Condition, OperatorName, Overrides, Setup
from stressrnn.experiments.measurement import Request
from stressrnn.experiments.outcomes import Analysis
from stressrnn.stress.names import OPERATORS, parse
from stressrnn.stress.operator import DISPERSION, Dispersion
from stressrnn.stress.scaling import GainScaling, WeightScaling

TrialCount = Annotated[int, Field(ge=1, le=limits.TRIALS)]
PERFORMANCE = ("performance", "health")
WITHOUT_COSTS = ("performance", "activity", "energy", "health")


class Experiment(Overrides):
    """The base of every experiment, built in or your own. Its settings are its annotated fields.

    Most of your own will be a `PerNetwork`, which fills in every method but `measure`.

    Attributes:
        heading: Its title in the report. Ours are the questions that they answer.

    Example:
        >>> class Rates(sr.experiments.PerNetwork):
        ...     heading = "Mean rates"
        >>> isinstance(Rates(), sr.experiments.Experiment)
        True
    """

    kind: ClassVar[str] = "experiment"
    heading: ClassVar[str] = "An experiment of this study's own"
    # The methods that only present results. An edit to them measures nothing again.
    presentation: ClassVar[tuple[str, ...]] = (
        "analyse",
        "plain_answer",
        "sentences",
        "figure",
        "key_figure",
        "caption",
        "method",
        "heading",
    )

    name: Text | None = None
    """Its name in the tables and the report. By default, its kind."""

    def __init_subclass__(cls) -> None:
        """A method with a misspelt name, such as `analyze`, would never be called."""
        super().__init_subclass__()
        inherited = [name for name in (*cls.presentation, "measure") if name not in vars(cls)]
        for name, value in vars(cls).items():
            is_new = not name.startswith("_") and not hasattr(cls.__base__, name)
            meant = difflib.get_close_matches(name, inherited, n=1, cutoff=0.85)
            if callable(value) and is_new and meant:
                raise InputError(
                    f"{cls.__name__}.{name} would never be called. Did you mean {meant[0]!r}? "
                    f"If it is a helper, call it _{name}."
                )

    def requests(self, setup: Setup) -> Iterable[Request]:
        raise InputError(f"{type(self).__name__} must define requests(), or be a PerNetwork.")

    def analyse(self, data: Data) -> Analysis:
        """Make the experiment's tests and tables.

        Args:
            data: Its results.

        Returns:
            An `Analysis`.

        Example:
            >>> sr.experiments.Experiment().analyse(data).tests.empty
            True
        """
        return Analysis()

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterable[str]:
        """Answer the experiment's question in a few plain sentences, the most important first.

        Args:
            data: Its results.
            analysis: What `analyse` gave.

        Returns:
            The sentences. Where there are none, the report shows the first findings instead.

        Example:
            >>> list(sr.experiments.Experiment().plain_answer(data, sr.experiments.Analysis()))
            []
        """
        return []

    def sentences(self, data: Data, analysis: Analysis) -> Iterable[str]:
        """Tell what was found, with its statistics. By default there is one sentence for each test.

        Args:
            data: Its results.
            analysis: What `analyse` gave.

        Returns:
            The sentences.

        Example:
            >>> list(sr.experiments.Experiment().sentences(data, sr.experiments.Analysis()))
            []
        """
        return map(prose.any_test, analysis.recorded)

    def figure(self, data: Data, analysis: Analysis) -> Figure | None:
        """Draw the experiment's figure.

        Args:
            data: Its results.
            analysis: What `analyse` gave.

        Returns:
            Any Matplotlib figure, or None.

        Example:
            >>> sr.experiments.Experiment().figure(data, sr.experiments.Analysis())
        """
        return None

    def key_figure(self, data: Data) -> tuple[Figure, str] | None:
        """A simpler figure and its caption, to open a report where the whole one is too much."""
        return None

    def caption(self, data: Data) -> str:
        """Say what the figure shows. The numbers of networks are added after it.

        Args:
            data: Its results.

        Returns:
            The caption.

        Example:
            >>> sr.experiments.Experiment().caption(data)
            ''
        """
        return ""

    def method(self) -> str:
        """Say what was done, for the report's methods.

        Returns:
            A paragraph.

        Example:
            >>> sr.experiments.Experiment().method()
            "The study's own code measured each network."
        """
        return "The study's own code measured each network."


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

    stress: OperatorName = "w_i_to_e_up"
    """The operator."""

    def at(self, delta: float) -> Condition:
        return self.under(self.stress, delta)

    def conditions(self, deltas: Iterable[float]) -> list[Condition]:
        return [BASELINE, *map(self.at, deltas)]

    def conditions_in_words(self, deltas: Iterable[float]) -> str:
        disperses = any(part.shipped in (WeightScaling, GainScaling) for part in parse(self.stress))
        dispersion = f" (dispersion {self.dispersion:g})" if disperses else ""
        return f"unstressed and under {self.stress} at {prose.listing(deltas)}{dispersion}"


class GroupExperiment(OneOperator):
    """An experiment that does the same to each of some groups, and compares them."""

    groups: Many[Text] | None = None
    """naive, resilient, untrained, or names of `[[cohort]]` tables."""

    usual_groups: ClassVar[tuple[str, ...]] = ("naive", "resilient")

    def cohorts(self, setup: Setup) -> Iterator[tuple[str, Cohort]]:
        cohorts = setup.groups(self.groups, self.at(self.train_delta), self.usual_groups)
        for (a, first), (b, second) in itertools.combinations(cohorts.items(), 2):
            if first.identity == second.identity:
                raise InputError(
                    f"the groups {a!r} and {b!r} are made the same way, so they are the same "
                    "networks. Give one a setting of its own, or leave it out."
                )
        yield from cohorts.items()


class ManyOperators(Stressing):
    """An experiment on several operators, each with a resilient cohort of its own."""

    stress: Many[OperatorName] = OPERATORS
    """The operators."""


def need(setup: Setup, setting: str, purpose: str) -> Any:
    """The value of a task's setting that an experiment varies."""
    task = setup.task.build()
    if (
        setting not in type(task).model_fields
        or setting not in task.example.metadata
        or task.values_of(setting) is None
    ):
        raise InputError(f"the task {setup.task.kind} has no {setting}, which {purpose} needs.")
    return task.values_of(setting)

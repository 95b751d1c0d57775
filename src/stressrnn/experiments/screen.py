"""Which mechanisms could have caused the changes that a user measured."""

from collections.abc import Iterator

import pandas as pd

from stressrnn import analysis
from stressrnn.analysis import screening
from stressrnn.analysis.metrics import table_for
from stressrnn.analysis.signatures import Signatures, magnitudes_of, with_pairs
from stressrnn.errors import choose, place
from stressrnn.experiments import prose
from stressrnn.experiments.data import Analysis, Data
from stressrnn.experiments.design import BASELINE, Cohort, Operator, Setup
from stressrnn.experiments.experiment import WITHOUT_COSTS, Stressing, Text, TrialCount
from stressrnn.experiments.measurement import Evaluation, Request
from stressrnn.operator_names import SCALINGS
from stressrnn.settings import Many, NonNegative
from stressrnn.tasks.task import Task

_TABLES = {"screen": "table", "next": "next_measurements", "curves": "curves"}


class Screen(Stressing):
    kind = "screen"
    heading = "Which mechanisms fit the signatures"

    signatures: Signatures = {}
    """By measure: "up", "down", or { percent = -35, sem = 5 }."""
    groups: Many[Text] | None = None
    """By default naive, or the study's folders. `resilient` trains a cohort for each candidate."""
    candidates: Many[Operator] = SCALINGS
    """Operators to try. By default each pathway, each gain and the global controls, up and down."""
    also: Many[Operator] | None = None
    """Operators of your own, to try beside those."""
    pairs: bool = False
    """Whether to try each two candidates together too, at equal magnitudes."""
    deltas: Many[NonNegative] | None = None
    """Magnitudes to simulate, between which the fit interpolates. By default 17, from 0 to 2."""
    n_trials: TrialCount = 400
    """Test trials for each network and condition."""

    @property
    def tried(self) -> list[str]:
        singles = list(dict.fromkeys((*self.candidates, *(self.also or ()))))
        return with_pairs(singles) if self.pairs else singles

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
            table = table_for(made.cells()[1], task).values()
            known = [m.name for m in table if m.family != "cost" and m.reduce != "sum"]
            with place("signatures"):
                for metric in self.signatures:
                    choose(metric, known, "measure")

    def analyse(self, data: Data) -> Analysis:
        found = Analysis()
        done = data.levels("group")
        responses = {g: data.where(group=g).metrics.assign(chance=data.chance) for g in done}
        screens = {g: analysis.screen(table, self.signatures) for g, table in responses.items()}
        for group in data.groups:
            said = screens[group].sentences() if group in done else ["None has been measured yet."]
            found.findings += [f"In {group} networks: {said[0]}", *said[1:]]
        for name, part in _TABLES.items():
            tables = {group: getattr(screen, part) for group, screen in screens.items()}
            found.tables[name] = pd.concat(tables, names=["group", "row"]).reset_index("group")
        return found

    def method(self) -> str:
        given = [
            f"{metric} {s}" if isinstance(s, str) else f"{metric} {s.percent:+g}% (SEM {s.sem:g})"
            for metric, s in self.signatures.items()
        ]
        return (
            f"The signatures were {prose.listing(given)}. Each network ran {self.n_trials:,} "
            f"trials under each of {len(self.tried)} candidates on a grid of magnitudes "
            f"(dispersion {self.dispersion:g}), between which log changes were interpolated. The "
            "misfit is a squared Mahalanobis distance that counts the measurements' errors and the "
            "covariance of log changes between networks. A candidate is consistent if at some "
            f"magnitude that distance has p > {screening.ALPHA:g}, and at least half of its "
            f"networks move by {screening.SMALLEST_PERCENT:g}% or more in each direction given. "
            "Its networks must also show each percent change: their median is near it, and does "
            "not go the other way. Its interval spans those magnitudes."
        )

"""Which mechanisms could have caused the changes that a user measured."""

import itertools
from collections.abc import Iterator

import pandas as pd

from stressrnn import analysis, populations
from stressrnn.analysis.signatures import Signatures, magnitudes_of, with_pairs
from stressrnn.errors import choose, place
from stressrnn.experiments import prose
from stressrnn.experiments.data import Analysis, Data
from stressrnn.experiments.design import BASELINE, Cohort, Condition, Operator, Setup
from stressrnn.experiments.experiment import WITHOUT_COSTS, Experiment, Text, Trials
from stressrnn.experiments.measurement import Evaluation, Request
from stressrnn.settings import Many, NonNegative
from stressrnn.stress import DISPERSION, SCALINGS, Dispersion
from stressrnn.tasks.task import Task


class Screen(Experiment):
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
    dispersion: Dispersion = DISPERSION
    """Coefficient of variation of the factors."""
    train_delta: NonNegative = 0.5
    """Resilient networks train at magnitudes drawn from 0 to this."""
    n_trials: Trials = 400
    """Test trials for each network and condition."""

    @property
    def tried(self) -> list[str]:
        singles = list(dict.fromkeys((*self.candidates, *(self.also or ()))))
        return with_pairs(singles) if self.pairs else singles

    def requests(self, setup: Setup) -> Iterator[Request]:
        for name in self.tried:
            at = [
                Condition(stress=name, delta=d, dispersion=self.dispersion)
                for d in magnitudes_of(name, self.deltas)
            ]
            inoculation = at[0].replace(delta=self.train_delta) if self._trains else BASELINE
            for group, cohort in setup.groups(self.groups, inoculation, usual=("naive",)).items():
                self._check_measures(cohort, setup.task.build())
                for condition in (BASELINE, *at):
                    evaluation = Evaluation(condition=condition, n_trials=self.n_trials)
                    yield Request(group, cohort, setup.task, evaluation, metrics=WITHOUT_COSTS)

    @property
    def _trains(self) -> bool:
        return "resilient" in map(str.lower, self.groups or ())

    def _check_measures(self, cohort: Cohort, task: Task) -> None:
        scores = task.credit(task.example, task.example.targets)
        for made in cohort.files or [cohort.circuit]:
            names = populations.names(made.cells()[1])
            known = [*scores, "mse", *(f"r_{name}" for name in names), "ei_ratio", "energy"]
            known += [f"h_{a}_to_{b}" for a, b in itertools.product(names, names)]
            for metric in self.signatures:
                with place("signatures"):
                    choose(metric, known, "measure")

    def analyse(self, data: Data) -> Analysis:
        found = Analysis()
        done = data.levels("group")
        screens = {g: analysis.screen(data.where(group=g).metrics, self.signatures) for g in done}
        for group in data.groups:
            said = (
                screens[group].sentences() if group in screens else ["None has been measured yet."]
            )
            found.findings += [f"In {group} networks: {said[0]}", *said[1:]]
        for name, part in (
            ("screen", "table"),
            ("next", "next_measurements"),
            ("curves", "curves"),
        ):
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
            "trials "
            f"under each of {len(self.tried)} candidates on a grid of magnitudes (dispersion "
            f"{self.dispersion:g}), between which log changes were interpolated. The misfit is a "
            "squared Mahalanobis distance that counts the measurements' errors and the covariance "
            "of log changes between networks. A candidate is consistent if at some magnitude that "
            "distance has p > 0.02, and at least half of its networks move by 5% or more in each "
            "direction given. Its interval spans those magnitudes."
        )

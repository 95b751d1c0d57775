"""Stress from within: do the signatures emerge under gated plasticity, and outlast the stressor?"""

import itertools
from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from stressrnn._util.errors import InputError
from stressrnn.analysis import (
    gated_plasticity,
    statistics,
)
from stressrnn.analysis.gated_plasticity import PlasticityRule
from stressrnn.analysis.values import (
    percent_change,
)
from stressrnn.experiments import panels, plain, prose
from stressrnn.experiments.data import Data
from stressrnn.experiments.design import Setup
from stressrnn.experiments.experiment import GroupExperiment, TrialCount
from stressrnn.experiments.measurement import Measurement, Request, Result, Subject, reading, result
from stressrnn.experiments.outcomes import Analysis
from stressrnn.plot import marks, style
from stressrnn.tasks.task import Task

FOLLOWED = ("w_i_to_e", "ei_ratio", "r_e", "h_e_to_e", "mse", "accuracy")
_KEPT = (*FOLLOWED, "h_i_to_e", "slow_variable", "diverged_trials")


class Episode(Measurement):
    stored_as = "Episode"
    version = 1

    rule: PlasticityRule
    n_trials: int

    def take(self, subject: Subject, task: Task) -> Result:
        probes = gated_plasticity.plasticity(
            subject.network,
            task,
            n_trials=self.n_trials,
            seed=subject.seed,
            engine=subject.engine,
            **dict(self.rule),
        )
        return result(*(reading(values, trials=gone) for gone, values in probes))

    def work(self) -> float:
        return 6 * (self.rule.stressor_trials + self.rule.rest_trials) + 9 * self.n_trials


class Plasticity(GroupExperiment):
    kind = "plasticity"
    heading = "Can the signs of stress arise from within?"

    rule: PlasticityRule = PlasticityRule()
    """The rule's constants, as a table."""
    n_trials: TrialCount = 1000
    """Test trials of each probe."""

    def requests(self, setup: Setup) -> Iterator[Request]:
        for group, cohort in self.cohorts(setup):
            if cohort.has_negative_rates:
                raise InputError("this rule needs rates that are never negative, unlike tanh's.")
            episode = Episode(rule=self.rule, n_trials=self.n_trials)
            yield Request(group, cohort, setup.task, episode, metrics=_KEPT)

    def moments(self) -> dict[str, int]:
        """The moments that are tested, in words, each with its number of trials."""
        end, rest = self.rule.stressor_trials, self.rule.rest_trials
        return {"as the stressor ends": end, f"{rest:,} trials after it": end + rest}

    def analyse(self, data: Data) -> Analysis:
        analysis = Analysis()
        for group, (when, trials) in itertools.product(data.groups, self.moments().items()):
            for metric in FOLLOWED:
                outcome = statistics.wilcoxon(change_by(data, metric, group, trials))
                analysis.test(f"{group}, % change {when}", metric, outcome, group=group, when=when)
        return analysis

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for group, when in itertools.product(data.groups, self.moments()):
            told = prose.listing(
                f"{prose.percent(analysis.outcome(m, group=group, when=when).estimate)} in "
                f"{plain.words(data, m)}"
                for m in ("w_i_to_e", "r_e", "accuracy")
            )
            yield f"In {group} networks, the typical change {when} is {told}."

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for group, when in itertools.product(data.groups, self.moments()):
            told = []
            for metric in FOLLOWED:
                outcome = analysis.outcome(metric, group=group, when=when)
                change = prose.percent(outcome.estimate)
                told.append(f"{metric} {change} (n = {outcome.n}; {prose.evidence(outcome)})")
            yield f"In {group} networks, the median changes {when} are {prose.listing(told)}."

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        figure, axes = style.grid(2, 3, 1.6, sharex=True)
        for ax, metric in zip(axes.flat, FOLLOWED, strict=True):
            for group, colour in style.colours(data.groups).items():
                changes = {at: change_by(data, metric, group, at) for at in data.levels("trials")}
                marks.curve(ax, changes, colour)
            ax.axvspan(0, self.rule.stressor_trials, color=style.SHADE, zorder=0)
            marks.zero_line(ax)
            ax.set_title(panels.name(data, metric))
        for ax in axes[:, 0]:
            ax.set_ylabel("Change from before (%)")
        for ax in axes[1]:
            ax.set_xlabel("Trials")
        style.letter(axes.flat)
        style.legend(figure, style.group_entries(data.groups))
        return figure

    def caption(self, data: Data) -> str:
        return "Means with standard errors. The stressor lasts through the shaded trials."

    def method(self) -> str:
        rule = self.rule
        return (
            f"A stressor added {rule.stressor_input:g} to every input for {rule.stressor_trials:,} "
            f"trials, and drove a slow variable c with a time constant of {rule.slow_trials:g} "
            f"trials. Per trial, each I to E synapse grew by the fraction {rule.rate:g} x c x its "
            "two units' rates, each relative to its population's baseline mean, and relaxed to "
            f"its first size over {rule.decay_trials:g} trials. This model is not the paper's. "
            f"Probes of {self.n_trials:,} trials had no stressor input."
        )


def change_by(data: Data, metric: str, group: str, trials: float) -> pd.Series:
    return percent_change(*(data.values(metric, group=group, trials=at) for at in (trials, 0)))

"""Stress from within: do the signatures emerge under gated plasticity, and outlast the stressor?"""

from collections.abc import Iterator

import pandas as pd

from stressrnn import analysis
from stressrnn.analysis import statistics
from stressrnn.analysis.plasticity_rule import Rule
from stressrnn.analysis.values import percent_change
from stressrnn.errors import InputError
from stressrnn.experiments import prose
from stressrnn.experiments.data import Analysis, Data
from stressrnn.experiments.design import Setup
from stressrnn.experiments.experiment import GroupExperiment, TrialCount
from stressrnn.experiments.measurement import Measurement, Request, Result, Subject, reading, result
from stressrnn.tasks.task import Task

FOLLOWED = ("w_i_to_e", "ei_ratio", "r_e", "h_e_to_e", "mse", "accuracy")
_KEPT = (*FOLLOWED, "h_i_to_e", "slow_variable", "diverged_trials")


class Episode(Measurement):
    stored_as = "Episode"
    version = 1

    rule: Rule
    n_trials: int

    def take(self, subject: Subject, task: Task) -> Result:
        probes = analysis.plasticity(
            subject.network,
            task,
            n_trials=self.n_trials,
            **subject.options,
            **dict(self.rule),
        )
        return result(*(reading(values, trials=gone) for gone, values in probes))

    def work(self) -> float:
        return 6 * (self.rule.stressor_trials + self.rule.rest_trials) + 9 * self.n_trials


class Plasticity(GroupExperiment):
    kind = "plasticity"
    heading = "Stress from within"

    rule: Rule = Rule()
    """The rule's constants, as a table."""
    n_trials: TrialCount = 1000
    """Test trials of each probe."""

    def requests(self, setup: Setup) -> Iterator[Request]:
        for group, cohort in self.cohorts(setup):
            if cohort.has_negative_rates:
                raise InputError("this rule needs rates that are never negative, unlike tanh's.")
            episode = Episode(rule=self.rule, n_trials=self.n_trials)
            yield Request(group, cohort, setup.task, episode, metrics=_KEPT)

    def analyse(self, data: Data) -> Analysis:
        found, end = Analysis(), self.rule.stressor_trials
        times = {
            "as the stressor ends": end,
            f"{self.rule.rest_trials:,} trials after it": end + self.rule.rest_trials,
        }
        for group in data.groups:
            for when, trials in times.items():
                told = []
                for metric in FOLLOWED:
                    change = change_by(data, metric, group, trials)
                    outcome = found.test(
                        f"{group}, % change {when}", metric, statistics.wilcoxon(change)
                    )
                    told.append(
                        f"{metric} {prose.percent(outcome.estimate)} ({prose.evidence(outcome)})"
                    )
                found.findings.append(
                    f"In {group} networks ({prose.count(change)}), the median changes {when} "
                    f"are {prose.listing(told)}."
                )
        return found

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

"""The paper's findings as 18 statements, each with the tests that decide it.

The operator is w_i_to_e_up at 0.5 unless a statement names another. The margins are ours.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from stressrnn.analysis.statistics import (
    brown_forsythe,
    mann_whitney,
    regression,
    t_test,
    welch,
    wilcoxon,
)
from stressrnn.experiments import prose
from stressrnn.experiments.data import Data
from stressrnn.experiments.paper import energy, tradeoff
from stressrnn.replication.verdicts import JudgedPart, positive, verdict, within
from stressrnn.stress.names import TARGETED

MAIN = "w_i_to_e_up"
GROUPS = ("naive", "resilient")
UP, DOWN = 1, -1
_SUPPRESSED = ("r_e", "h_e_to_e", "h_i_to_e", "ei_ratio", "accuracy")
_ROBUSTNESS: dict[str, Any] = {"regime": "trained", "delta": 0.25}
_LONG_DELAYS: dict[str, Any] = {"regime": "long", "delta": 0}

Parts = Iterator[JudgedPart]
Experiments = Mapping[str, Data]
Sizes = list[tuple[int, int | None, int]]


Claims = Callable[[Data, Experiments], Parts]


@dataclasses.dataclass(frozen=True)
class Statement:
    number: int
    name: str
    text: str
    kind: str
    """The experiment that it needs."""
    parts: Claims
    of_main_cohorts: bool
    """Whether the naive and the main resilient cohort are enough to judge it."""


STATEMENTS: list[Statement] = []


def _statement(
    number: int, kind: str, text: str, of_main_cohorts: bool = True
) -> Callable[[Claims], Claims]:
    """Makes the function below it a statement, with that function's name."""

    def listed(parts: Claims) -> Claims:
        STATEMENTS.append(Statement(number, parts.__name__, text, kind, parts, of_main_cohorts))
        return parts

    return listed


def judge(
    experiments: Experiments, statements: Iterable[Statement] = STATEMENTS
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each statement and a row for each part, from data by the experiment's kind."""
    verdicts, details = [], []
    unlearned = _unlearned_cohorts(experiments)
    for statement in statements:
        which = {"number": statement.number, "name": statement.name}
        row = which | {"statement": statement.text}
        data = experiments.get(statement.kind)
        if data is None or data.metrics.empty:
            verdicts.append(row | {"verdict": "not run", "because_of": f"needs {statement.kind}"})
            continue
        parts = list(statement.parts(data, experiments))
        failed = [
            c for c in unlearned if _sizes_without(c, statement, experiments) != _sizes(parts)
        ]
        if failed:
            why = f"most networks of {prose.listing(failed)} are nearer to chance than to perfect"
            verdicts.append(row | {"verdict": "no verdict", "because_of": why})
            continue
        verdicts.append(row | verdict(parts))
        details += [
            which
            | {"part": part.claim, "p_for": part.p_for, "p_against": part.p_against}
            | dataclasses.asdict(part.outcome)
            for part in parts
        ]
    columns = ["number", "name", "statement", "verdict", "p", "n_least", "n_most"]
    columns += ["parts", "parts_supported", "because_of"]
    return pd.DataFrame(verdicts, columns=columns), pd.DataFrame(details)


def _unlearned_cohorts(experiments: Experiments) -> list[str]:
    """The cohorts of these experiments that mostly failed to learn."""
    cohorts = {
        data.unlearned[network]
        for data in experiments.values()
        for network in data.metrics["network"].unique()
        if network in data.unlearned
    }
    return sorted(cohorts)


def _sizes(parts: Iterable[JudgedPart]) -> Sizes:
    return [(part.outcome.n, part.outcome.n_other, part.outcome.missing) for part in parts]


def _sizes_without(cohort: str, statement: Statement, experiments: Experiments) -> Sizes:
    """A statement rests on a cohort if its tests have fewer networks without it."""
    rest = {kind: data.without_cohort(cohort) for kind, data in experiments.items()}
    return _sizes(statement.parts(rest[statement.kind], rest))


def _both(data: Data, metric: str, **labels: Any) -> tuple[pd.Series, pd.Series]:
    naive, resilient = (data.values(metric, group=group, **labels) for group in GROUPS)
    return naive, resilient


def _accuracies(data: Data, **labels: Any) -> tuple[pd.Series, pd.Series]:
    return _both(data, "accuracy", mean_over="delay_ms", **labels)


def _moves(
    data: Data, group: str, stress: str, metric: str, way: int, delta: float = 0.5
) -> JudgedPart:
    change = data.change(metric, group=group, stress=stress, delta=delta)
    claim = f"{group} {metric} {'rises' if way > 0 else 'falls'} under {stress} at {delta:g}"
    return positive(claim, wilcoxon(change), way)


@_statement(1, "delay", "Without stress, both groups do equally well (to 0.02) on trained delays")
def equal_without_stress(data: Data, _: Experiments) -> Parts:
    yield within("gap under 0.02", 0.02, *_accuracies(data, regime="trained", delta=0))


@_statement(
    2, "delay", "Stress of 0.25 costs naive networks over 0.2 in accuracy, and resilient ones less"
)
def stress_costs_naive_networks_more(data: Data, _: Experiments) -> Parts:
    naive, resilient = _accuracies(data, **_ROBUSTNESS)
    yield positive("resilient above naive", welch(resilient, naive))
    lost = data.baseline("accuracy", mean_over="delay_ms", group="naive", regime="trained") - naive
    yield positive("naive loss above 0.2", t_test(lost, 0.2))


@_statement(
    3,
    "stress_response",
    "Resilient networks keep their accuracy (to 2%), and more of their confidence",
)
def resilient_networks_keep_performance(data: Data, _: Experiments) -> Parts:
    yield within("change under 2%", 2, data.change("accuracy", group="resilient", delta=0.5))
    naive = resilient = pd.Series(dtype=float)
    if data.has("confidence"):  # in a sweep, the task may be one without it
        naive, resilient = (data.change("confidence", group=group, delta=0.5) for group in GROUPS)
    yield positive("smaller loss of confidence", mann_whitney(resilient, naive))


@_statement(
    4,
    "mechanisms",
    "In naive networks, each targeted operator lowers the E rate, both drives onto E, their "
    "ratio and accuracy",
)
def targeted_operators_suppress_naive_networks(data: Data, _: Experiments) -> Parts:
    yield from (_moves(data, "naive", name, m, DOWN) for name in TARGETED for m in _SUPPRESSED)


@_statement(
    5,
    "mechanisms",
    "In naive networks, more output from I cells moves those less than the other three",
)
def inhibitory_gain_is_mildest(data: Data, _: Experiments) -> Parts:
    for metric in _SUPPRESSED:
        size = {s: data.change(metric, group="naive", stress=s, delta=0.5).abs() for s in TARGETED}
        mildest = size.pop("r_i_up")
        for name, other in size.items():
            yield positive(f"{metric} moves more under {name}", wilcoxon(other - mildest))


@_statement(
    6,
    "mechanisms",
    "In resilient networks, inhibition onto E grows as E rate, excitation and the ratio fall",
)
def inhibition_grows_in_resilient_networks(data: Data, _: Experiments) -> Parts:
    yield _moves(data, "resilient", MAIN, "h_i_to_e", UP)
    yield from (_moves(data, "resilient", MAIN, m, DOWN) for m in ("r_e", "h_e_to_e", "ei_ratio"))


@_statement(
    7,
    "mechanisms",
    "In networks resilient to the other targeted operators, inhibition onto E falls",
    of_main_cohorts=False,
)
def inhibition_falls_under_other_operators(data: Data, _: Experiments) -> Parts:
    yield from (_moves(data, "resilient", s, "h_i_to_e", DOWN) for s in TARGETED if s != MAIN)


@_statement(
    8,
    "mechanisms",
    "Scaling all weights or all gains up adds excitation onto E, in either group",
    of_main_cohorts=False,
)
def scaling_up_adds_excitation(data: Data, _: Experiments) -> Parts:
    yield from (_moves(data, g, name, "h_e_to_e", UP) for g in GROUPS for name in ("w_up", "r_up"))


@_statement(
    9,
    "mechanisms",
    "Scaling them all down raises the E/I ratio, except in naive networks at 0.5, where it falls",
    of_main_cohorts=False,
)
def scaling_down_raises_the_ratio(data: Data, _: Experiments) -> Parts:
    for name in ("w_down", "r_down"):
        yield _moves(data, "naive", name, "ei_ratio", DOWN, delta=0.5)
        yield _moves(data, "naive", name, "ei_ratio", UP, delta=1)
        yield _moves(data, "resilient", name, "ei_ratio", UP, delta=0.5)
        yield _moves(data, "resilient", name, "ei_ratio", UP, delta=1)


@_statement(10, "delay", "Without stress, naive networks do better on long delays")
def naive_networks_remember_longer(data: Data, experiments: Experiments) -> Parts:
    naive, resilient = _accuracies(data, **_LONG_DELAYS)
    yield positive("naive above resilient", welch(naive, resilient))
    if "tradeoff" in experiments:
        samples = tradeoff.Tradeoff().samples(
            experiments["tradeoff"], "train_delta", **_LONG_DELAYS
        )
        yield positive(
            "so over all training magnitudes", tradeoff.pooled_tests(samples)["main_effect"]
        )
    else:
        is_naive = [1] * len(naive) + [0] * len(resilient)
        yield positive("so by HC3", regression([*naive, *resilient], naive=is_naive))


@_statement(
    11, "delay", "Under stress of 0.25, both groups do equally well (to 0.05) on long delays"
)
def equal_on_long_delays_under_stress(data: Data, _: Experiments) -> Parts:
    yield within("gap under 0.05", 0.05, *_accuracies(data, regime="long", delta=0.25))


@_statement(
    12,
    "tradeoff",
    "Every training magnitude and size shows both gaps: robustness (2) and long delays (10)",
    of_main_cohorts=False,
)
def tradeoff_at_every_level(data: Data, _: Experiments) -> Parts:
    for sweep in tradeoff.SWEEPS:
        for gap, labels, way in (
            ("robustness", _ROBUSTNESS, DOWN),
            ("long-delay", _LONG_DELAYS, UP),
        ):
            for level, pair in tradeoff.Tradeoff().samples(data, sweep, **labels).items():
                if (sweep, level) != ("n_units", data.n_units):  # the other sweep has that pair
                    yield positive(f"{gap} gap at {sweep} {level:g}", welch(*pair), way)


@_statement(
    13,
    "tradeoff",
    "In larger networks the long-delay gap is wider, and the robustness gap narrower",
    of_main_cohorts=False,
)
def tradeoff_shifts_with_size(data: Data, _: Experiments) -> Parts:
    for claim, labels in (
        ("long-delay gap widens", _LONG_DELAYS),
        ("robustness gap narrows", _ROBUSTNESS),
    ):
        samples = tradeoff.Tradeoff().samples(data, "n_units", **labels)
        yield positive(claim, tradeoff.pooled_tests(samples)["interaction"])


def _geometry(data: Data, metric: str, way: int) -> Parts:
    resilient = data.values(metric, group="resilient", delta=0.5)
    for delta in (0.5, 0.25):
        naive = data.values(metric, group="naive", delta=delta)
        yield positive(f"against naive at {delta:g}", mann_whitney(resilient, naive), way)


@_statement(
    14,
    "geometry",
    "Resilient activity is displaced less, even than naive activity at half the stress",
)
def resilient_activity_moves_less(data: Data, _: Experiments) -> Parts:
    return _geometry(data, "displacement", DOWN)


@_statement(
    15,
    "geometry",
    "Resilient activity keeps more to its subspace, even than naive activity at half the stress",
)
def resilient_activity_keeps_its_subspace(data: Data, _: Experiments) -> Parts:
    return _geometry(data, "rho", UP)


@_statement(
    16, "energy", "Resilient networks use less energy, and stress moves it less and more uniformly"
)
def resilient_networks_use_less_energy(data: Data, _: Experiments) -> Parts:
    yield positive("less energy unstressed", mann_whitney(*_both(data, "energy", delta=0)))
    deviations = [energy.relative_deviations(data, 0.5)[group] for group in GROUPS]
    yield positive("smaller deviation", mann_whitney(*deviations))
    yield positive("smaller spread of the deviation", brown_forsythe(*deviations))


@_statement(
    17,
    "energy",
    "Stress lowers the cost of I to E synapses in naive networks, and raises it in resilient ones",
)
def cost_of_inhibition_diverges(data: Data, _: Experiments) -> Parts:
    yield _moves(data, "naive", MAIN, "cost_i_to_e", DOWN)
    yield _moves(data, "resilient", MAIN, "cost_i_to_e", UP)


@_statement(18, "topology", "Resilient networks are sparser and less reciprocal")
def resilient_networks_are_sparser(data: Data, _: Experiments) -> Parts:
    for metric in ("density", "reciprocity"):
        yield positive(f"lower {metric}", mann_whitney(*_both(data, metric)))

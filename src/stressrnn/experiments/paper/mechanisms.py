"""Which operators give the signatures of chronic stress (the paper's Figure 3 and Table 1)."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from pydantic import (
    BeforeValidator,
    model_validator,
)

from stressrnn._util import limits
from stressrnn._util.errors import InputError, choose, place
from stressrnn._util.settings import Many, NonNegative, Text
from stressrnn.analysis import statistics
from stressrnn.analysis.metrics import table_for
from stressrnn.analysis.values import describe
from stressrnn.experiments import panels, prose
from stressrnn.experiments.data import Data, rows
from stressrnn.experiments.design import BASELINE, Cohort, Setup
from stressrnn.experiments.experiment import WITHOUT_COSTS, ManyOperators, TrialCount
from stressrnn.experiments.measurement import Evaluation, Request
from stressrnn.experiments.outcomes import Analysis
from stressrnn.experiments.paper.stress_response import of_cell_types
from stressrnn.plot import marks, style
from stressrnn.stress.names import CONTROLS, label

_DYNAMICS = ("r_e", "r_i", "h_e_to_e", "h_i_to_e", "h_e_to_i", "h_i_to_i", "ei_ratio")
Ways = dict[str, dict[str, int]]
SIGNATURES = {
    "inhibitory_dominance": {"ei_ratio": -1},
    "excitatory_hypofunction": {"r_e": -1, "h_e_to_e": -1},
    "impaired_performance": {"mse": 1},
}
"""The paper's. Each signature's measures, with the way in which they must move."""
_WAYS = {"up": 1, "down": -1}
_RISE = {"raised_inhibition": {"h_i_to_e": 1}}
_HALVES = (  # corners, and where the text goes
    (np.array([(0, 0), (1, 0), (0, 1)]), (0.31, 0.27)),
    (np.array([(1, 1), (1, 0), (0, 1)]), (0.69, 0.77)),
)
_WHOLE = ((np.array([(0, 0), (1, 0), (1, 1), (0, 1)]), (0.5, 0.5)),)


def _directions(given: object) -> object:
    if isinstance(given, str) and given.strip().lower() == "paper":
        return "paper"
    if not (isinstance(given, Mapping) and given):
        raise InputError('give "paper", or directions such as { r_e = "down", mse = "up" }.')
    return {str(m).strip().lower(): choose(way, _WAYS, "direction") for m, way in given.items()}


class Mechanisms(ManyOperators):
    kind = "mechanisms"
    heading = "How do the mechanisms differ?"

    deltas: Many[NonNegative] = (0.5, 1.0)
    """Magnitudes to test."""
    groups: Many[Text] | None = None
    """naive, resilient, untrained, or names of `[[cohort]]` tables."""
    n_trials: TrialCount = 100
    """Test trials for each network and condition."""
    realisations: TrialCount = 100
    """Runs of each trial, each with its own stress and state noise."""

    signatures: Annotated[str | dict[str, str], BeforeValidator(_directions)] | None = None
    """What to judge each operator by: directions such as { r_e = "down" }, or "paper"."""

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        limits.count(self.n_trials * self.realisations, "n_trials x realisations", limits.TRIALS)
        return self

    def requests(self, setup: Setup) -> Iterator[Request]:
        sizes = {"n_trials": self.n_trials, "realisations": self.realisations}
        for name in self.stress:
            inoculation, *tested = (self.under(name, d) for d in (self.train_delta, *self.deltas))
            for group, cohort in setup.groups(self.groups, inoculation).items():
                self._check_signatures(cohort, setup)
                for condition in (BASELINE, *tested):
                    evaluation = Evaluation(condition=condition, **sizes)
                    yield Request(group, cohort, setup.task, evaluation, metrics=WITHOUT_COSTS)

    def analyse(self, data: Data) -> Analysis:
        analysis = self.test_changes(data)
        if self.signatures == "paper":
            analysis.tables["signatures"] = judged(
                analysis.tables["changes"], SIGNATURES, _RISE, "all_three"
            )
        elif self._own_signatures:
            own = {metric: {metric: _WAYS[way]} for metric, way in self._own_signatures.items()}
            analysis.tables["signatures"] = judged(analysis.tables["changes"], own, {}, "all")
        return analysis

    @property
    def _own_signatures(self) -> dict[str, str]:
        return self.signatures if isinstance(self.signatures, dict) else {}

    def _check_signatures(self, cohort: Cohort, setup: Setup) -> None:
        for cell_type in cohort.cell_types if self._own_signatures else ():
            table = table_for(cell_type, setup.task.build()).values()
            with place("signatures"):
                for metric in self._own_signatures:
                    choose(metric, [m.name for m in table if m.family in WITHOUT_COSTS], "measure")

    def test_changes(self, data: Data) -> Analysis:
        analysis, summaries = Analysis(), []
        metrics = dict.fromkeys([*_performance(data), *_dynamics(data), *self._own_signatures])
        for group, name, delta in itertools.product(data.groups, self.stress, self.deltas):
            condition = self.under(name, delta)
            labels: dict[str, Any] = {"group": group, **condition.labels()}
            for metric in metrics:
                change = data.change(metric, **labels)
                comparison = f"{group}, % change {condition.in_words()}"
                family = f"{group} at {delta:g}"
                analysis.test(comparison, metric, statistics.wilcoxon(change), family)
                summaries.append(labels | {"metric": metric} | describe(change))
        changes = pd.DataFrame(summaries).drop(columns=["mean", "sem"])
        changes[["p", "q", "effect_size"]] = analysis.tests[["p", "q", "effect_size"]]
        analysis.tables["changes"] = changes
        return analysis

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterator[str]:
        lowest = min(self.deltas)
        for group in data.groups:
            start = f"In {group} networks, at a magnitude of {lowest:g},"
            if "signatures" in analysis.tables:
                table = rows(analysis.tables["signatures"], group=group, delta=lowest)
                yield f"{start} {self._who_meets(table)}."
                continue
            changes = rows(analysis.tables["changes"], group=group, delta=lowest, metric="accuracy")
            ordered = changes.sort_values("median").dropna(subset="median")
            ends = ordered.iloc[[0, -1][: len(ordered)]].itertuples()
            told = prose.listing(
                f"by {prose.percent(e.median)} with {label(e.stress)}" for e in ends
            )
            if len(ordered):
                yield f"{start} accuracy changes {told}{', the two extremes' * (len(ordered) > 2)}."

    def _who_meets(self, table: pd.DataFrame) -> str:
        every, wanted = "all", "all of the study's signatures"
        if self.signatures == "paper":
            every, wanted = "all_three", "all three of the paper's signatures of stress"
        met = table.loc[table[every], "stress"]
        if len(met):
            return f"{wanted} clearly appear with {prose.listing((label(m) for m in met), 'or')}"
        leaning = table[f"{every}_by_sign"].sum()
        though = f", though {leaning} of {len(table)} lean that way" if leaning else ""
        return f"no mechanism clearly gives {wanted}{though}"

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        if "signatures" in analysis.tables:
            by_condition = analysis.tables["signatures"].groupby(["group", "delta"], sort=False)
            for (group, delta), table in by_condition:
                yield _finding(group, delta, table)
            return
        by_case = analysis.tables["changes"].groupby(["group", "stress", "delta"], sort=False)
        for (group, name, delta), table in by_case:
            main = rows(table, metric=["accuracy", "r_e", "ei_ratio"]).itertuples()
            told = prose.listing(f"{prose.percent(row.median)} in {row.metric}" for row in main)
            yield f"In {group} networks under {name} at {delta:g}, the median change is {told}."

    def drawn_metrics(self, data: Data) -> dict[str, list[str]]:
        """The metrics of each panel of a group, by its title."""
        return {"performance": _performance(data), "activity": _dynamics(data)}

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        operators, columns = list(self.stress), self.drawn_metrics(data)
        height = 0.3 + 0.3 * max(len(operators), 2)
        widths = [len(metrics) for metrics in columns.values()]
        figure, axes = style.grid(
            len(data.groups),
            len(columns),
            height,
            wide=True,
            width_ratios=widths,
            sharey=True,
            sharex="col",
        )
        for row, group in zip(axes, data.groups, strict=True):
            changes = rows(analysis.tables["changes"], group=group)
            for ax, (title, metrics) in zip(row, columns.items(), strict=True):
                _cells(ax, changes, operators, metrics, self._drawn_deltas())
                ax.set_xticks(
                    np.arange(len(metrics)) + 0.5, [panels.name(data, m) for m in metrics]
                )
                ax.set_title(f"{style.named(group)}: {title}")
        shrink = 0.8 if len(operators) < 4 else 0.5
        scale = ScalarMappable(Normalize(-100, 100, clip=True), style.DIVERGING)
        bar = figure.colorbar(scale, ax=axes, shrink=shrink, aspect=30, pad=0.02, extend="both")
        bar.set_label("Median change from unstressed (%)")
        style.letter(axes.flat)
        return figure

    def _drawn_deltas(self) -> list[float]:
        return sorted({min(self.deltas), max(self.deltas)})

    def caption(self, data: Data) -> str:
        low, *high = self._drawn_deltas()
        where = f"at a magnitude of {low:g}" + "".join(
            f" (upper left) and {h:g} (lower right)" for h in high
        )
        return (
            f"Median percent change from each network's unstressed value: {where}. Bold numbers "
            "are clear changes (q < 0.05), and grey cells are undefined."
        )

    def method(self) -> str:
        return (
            f"Each network ran {self.n_trials:,} trials, each under {self.realisations:,} "
            f"realisations, unstressed and under {prose.listing(self.stress)} at "
            f"{prose.listing(self.deltas)} (dispersion {self.dispersion:g}). A resilient cohort "
            "was tested under its own operator alone. Each network's percent change from its own "
            "baseline entered a two-sided Wilcoxon test, corrected over all operators and measures "
            f"of one group and magnitude.{self._signatures_in_words()}"
        )

    def _signatures_in_words(self) -> str:
        if self.signatures == "paper":
            return (
                " A signature is met at q < 0.05: inhibitory dominance by a fall in ei_ratio, "
                "excitatory hypofunction by falls in r_e and h_e_to_e, and impaired performance by "
                "a rise in mse."
            )
        given = prose.listing(f"{metric} {way}" for metric, way in self._own_signatures.items())
        return f" The signatures, each met at q < 0.05, were {given}." if self.signatures else ""


def _performance(data: Data) -> list[str]:
    return list(filter(data.has, ["accuracy", "mse", "confidence", *data.scores]))


def _dynamics(data: Data) -> list[str]:
    return list(filter(data.has, [*_DYNAMICS, *of_cell_types(data)]))


def judged(changes: pd.DataFrame, needed: Ways, also: Ways, every: str) -> pd.DataFrame:
    """Which signatures each operator meets: at q < 0.05, and by the medians' signs alone."""
    met = []
    for (group, name, delta), table in changes.groupby(["group", "stress", "delta"], sort=False):
        by = table.set_index("metric")
        row = {"group": group, "stress": name, "delta": delta, "n": by["n"].max()}
        for signature, ways in (needed | also).items():
            row[signature] = all(
                way * by.at[m, "effect_size"] > 0 and by.at[m, "q"] < 0.05
                for m, way in ways.items()
            )
        row[every] = all(row[signature] for signature in needed)
        row[f"{every}_by_sign"] = all(
            way * by.at[m, "median"] > 0 for ways in needed.values() for m, way in ways.items()
        )
        met.append(row)
    return pd.DataFrame(met)


def _finding(group: str, delta: float, table: pd.DataFrame) -> str:
    every = "all_three" if "all_three" in table else "all"
    met, words = table[table[every]], every.replace("_", " ")
    sizes = prose.listing(sorted(set(table["n"])), "or")
    text = f"In {group} networks at {delta:g} (n = {sizes}), {words} signatures are met by "
    text += prose.listing(met["stress"]) if len(met) else "no operator"
    if len(met) and "raised_inhibition" in met:
        raising = met.loc[met["raised_inhibition"], "stress"]
        text += f". Of these, h_i_to_e rises under {prose.listing(raising)}"
    unsure = table.loc[table[f"{every}_by_sign"] & ~table[every], "stress"]
    if len(unsure):
        text += f". The medians point to {words}, short of q < 0.05, for {prose.listing(unsure)}"
    return text + "."


def _cells(
    ax: Axes, changes: pd.DataFrame, operators: list[str], metrics: list[str], deltas: list[float]
) -> None:
    by: Any = changes.set_index(["stress", "metric", "delta"]).to_dict("index")
    shapes, colours, parts = [], [], _HALVES if deltas[1:] else _WHOLE
    for y, operator in enumerate(operators):
        for x, metric in enumerate(metrics):
            for delta, (corners, (dx, dy)) in zip(deltas, parts, strict=True):
                cell = by[operator, metric, delta]
                value = cell["median"]
                shapes.append(corners + np.array([x, y]))
                colours.append(style.DIVERGING((np.clip(value, -100, 100) + 100) / 200))
                marks.in_cell(ax, x + dx, y + dy, _text(value), abs(value) > 65, cell["q"] < 0.05)
    ax.add_collection(
        PolyCollection(shapes, facecolors=colours, edgecolors="white", linewidths=0.8)
    )
    for y in range(1, len(operators)):
        if (operators[y] in CONTROLS) != (operators[y - 1] in CONTROLS):
            ax.axhline(y, color=style.BLACK, linestyle="--", linewidth=0.7)
    ax.set_yticks(np.arange(len(operators)) + 0.5, list(map(panels.operator, operators)))
    ax.set(xlim=(0, len(metrics)), ylim=(len(operators), 0))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def _text(value: float) -> str:
    if np.isnan(value):
        return ""
    if abs(value) > 100:
        return ">100" if value > 0 else "<-100"
    return f"{round(value):+d}".replace("+0", "0")

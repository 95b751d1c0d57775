"""Which of the paper's findings hold when one setting changes."""

import dataclasses
import itertools
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
)

from stressrnn._util.errors import InputError, choose, place
from stressrnn._util.settings import as_list
from stressrnn.analysis import (
    statistics,
)
from stressrnn.analysis.values import (
    describe,
)
from stressrnn.experiments import panels, prose
from stressrnn.experiments.data import Data
from stressrnn.experiments.design import (
    Overrides,
    Setup,
)
from stressrnn.experiments.experiment import (
    Experiment,
    TrialCount,
)
from stressrnn.experiments.measurement import (
    Request,
)
from stressrnn.experiments.outcomes import Analysis
from stressrnn.experiments.paper.delay import Delay
from stressrnn.experiments.paper.energy import Energy
from stressrnn.experiments.paper.geometry import PopulationGeometry
from stressrnn.experiments.paper.mechanisms import Mechanisms
from stressrnn.experiments.paper.stress_response import StressResponse
from stressrnn.experiments.paper.topology import Topology
from stressrnn.plot import marks, style
from stressrnn.replication import statements
from stressrnn.stress.names import TARGETED

JUDGED = [statement for statement in statements.STATEMENTS if statement.of_main_cohorts]
_MARKS = {  # colour, text
    "supported": (style.SKY, "yes"),
    "inconclusive": ("#e4e4e4", "?"),
    "contradicted": (style.ORANGE, "no"),
    "not run": ("white", ""),
    "no verdict": ("white", "\N{EN DASH}"),
}


def _table_and_key(setting: str) -> str:
    table, dot, key = setting.partition(".")
    if not dot:
        raise InputError(
            f"name a table and its key, as in training.learning_rate, not {setting!r}."
        )
    return f"{choose(table, Overrides.model_fields, 'table')}.{key.strip().lower()}"


class Sweep(Experiment):
    kind = "sweep"
    heading = "Which findings hold as a setting changes?"

    setting: Annotated[str, AfterValidator(_table_and_key)]
    """A key of `task`, `network` or `training`, such as "training.learning_rate"."""
    values: Annotated[
        tuple[Any, ...], BeforeValidator(as_list), Field(min_length=1, max_length=100)
    ]
    """Its values. The study's own value always runs too."""
    n_trials: TrialCount | None = None
    """Test trials for each network and condition. By default, those of the paper's experiments."""

    def requests(self, setup: Setup) -> Iterator[Request]:
        table, key = self.setting.split(".", 1)
        variants = {}
        for changes in ({}, *({table: {key: value}} for value in self.values)):
            with place("values"):
                varied = setup.changed_by(Overrides(**changes))
            settings = {
                "task": varied.task.build(),
                "network": varied.circuit,
                "training": varied.recipe,
            }
            dumped = settings[table].model_dump(mode="json")
            variants[str(dumped[choose(key, dumped, f"key of {table}")])] = varied
        for value, varied in variants.items():
            for part in self._parts():
                for request in part.requests(varied):
                    if not request.first_only:
                        labels = request.labels | {"variant": value, "part": part.kind}
                        yield dataclasses.replace(request, labels=labels)

    @property
    def _in_words(self) -> str:
        return self.setting.partition(".")[2].replace("_", " ")

    def _parts(self) -> list[Experiment]:
        size: dict[str, Any] = {"n_trials": self.n_trials} if self.n_trials else {}
        once = size | {"deltas": 0.5} | ({"realisations": 1} if size else {})
        both: dict[str, Any] = {"groups": statements.GROUPS}
        return [
            *(kind(**both, **size) for kind in (StressResponse, Delay, PopulationGeometry, Energy)),
            Topology(**both),
            Mechanisms(stress=TARGETED, groups=("naive",), **once),
            Mechanisms(stress=(statements.MAIN,), groups=("resilient",), **once),
        ]

    def quantities(self, data: Data, variant: str, group: str) -> dict[str, pd.Series]:
        """The main quantities of one cohort, by network."""
        ours = data.where(variant=variant, group=group)
        accuracy = partial(ours.values, "accuracy", mean_over="delay_ms", part="delay")
        return {
            "accuracy, unstressed": accuracy(regime="trained", delta=0),
            "accuracy at 0.25": accuracy(regime="trained", delta=0.25),
            "accuracy on long delays": accuracy(regime="long", delta=0),
            "h_i_to_e at 0.5 (% change)": ours.change(
                "h_i_to_e", part="stress_response", delta=0.5
            ),
            "density": ours.values("density"),
        }

    def analyse(self, data: Data) -> Analysis:
        analysis, verdicts, summaries = Analysis(), [], []
        variants = data.levels("variant")
        for variant in variants:
            parts = {kind: data.where(variant=variant, part=kind) for kind in data.levels("part")}
            verdicts.append(statements.judge(parts, JUDGED)[0].assign(variant=variant))
        for variant, group in itertools.product(variants, data.groups):
            usual = self.quantities(data, variants[0], group)
            for name, values in self.quantities(data, variant, group).items():
                row = {"variant": variant, "group": group, "quantity": name}
                summaries.append(row | describe(values))
                if not values.index.equals(usual[name].index):
                    comparison = f"{group}, {variant} - {variants[0]}"
                    analysis.test(comparison, name, statistics.welch(values, usual[name]))
        analysis.tables = {"verdicts": pd.concat(verdicts), "quantities": pd.DataFrame(summaries)}
        return analysis

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for variant, judged in analysis.tables["verdicts"].groupby("variant", sort=False):
            counts = judged["verdict"].value_counts()
            yield (
                f"With the {self._in_words} at {variant}, {counts.get('supported', 0)} of the "
                f"paper's {len(judged)} statements on these networks are supported, and "
                f"{counts.get('contradicted', 0)} contradicted."
            )

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for variant, judged in analysis.tables["verdicts"].groupby("variant", sort=False):
            by_verdict = judged.groupby("verdict")["number"].agg(prose.listing)[::-1]
            told = "; ".join(f"{verdict}: {numbers}" for verdict, numbers in by_verdict.items())
            n = len(data.levels("network", variant=variant))
            yield f"With {self.setting} = {variant} ({n} networks), the statements are {told}."

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        variants = data.levels("variant")
        by_cohort = {v: {g: self.quantities(data, v, g) for g in data.groups} for v in variants}
        names = list(by_cohort[variants[0]][data.groups[0]])
        heights = [0.3 + 0.2 * len(variants), 1.9]
        figure, axes = style.grid(2, len(names), sum(heights) / 2 + 0.3, height_ratios=heights)
        for ax in axes[0]:
            ax.remove()
        top = figure.add_subplot(axes[0, 0].get_gridspec()[0, :])
        verdicts = analysis.tables["verdicts"].pivot(
            index="variant", columns="number", values="verdict"
        )
        _draw_verdicts(top, verdicts.loc[variants])
        top.set(title=f"Verdicts by {self._in_words}", xlabel="Statement")
        for ax, name in zip(axes[1], names, strict=True):
            samples = {v: {g: by_cohort[v][g][name] for g in data.groups} for v in variants}
            marks.dots(ax, samples, style.colours(data.groups))
            ax.set_ylabel(prose.capitalised(name.replace("h_i_to_e", "inhibition onto E cells")))
            ax.set_xlabel(prose.capitalised(self._in_words))
        style.letter([top, *axes[1]])
        style.legend(figure, style.group_entries(data.groups))
        return figure

    def caption(self, data: Data) -> str:
        return (
            "Each statement as supported (yes), contradicted (no) or inconclusive (?), with a dash "
            "where networks failed to learn, and the main quantities. The study's own value comes "
            f"first. {panels.DOTS}"
        )

    def method(self) -> str:
        return (
            f"Naive and resilient cohorts were trained with {self.setting} at the study's value "
            f"and at {prose.listing(self.values)}. Each pair went through the paper's experiments, "
            f"and statements {prose.listing(each.number for each in JUDGED)} were judged for each."
        )


def _draw_verdicts(ax: Axes, verdicts: pd.DataFrame) -> None:
    colours = ListedColormap([colour for colour, _ in _MARKS.values()])
    codes = verdicts.map(list(_MARKS).index)
    ax.imshow(codes, cmap=colours, vmin=0, vmax=len(_MARKS) - 1, aspect="auto")
    for (y, x), verdict in np.ndenumerate(verdicts.to_numpy()):
        ax.text(x, y, _MARKS[verdict][1], ha="center", va="center")
    ax.set_xticks(range(verdicts.shape[1]), verdicts.columns)
    ax.set_yticks(range(len(verdicts)), verdicts.index)

"""Does a finding survive any reasonable recipe? Whole recipes are drawn, and each is tried once."""

import dataclasses
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
import pandas as pd
import scipy
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from pydantic import BeforeValidator, Field

from stressrnn._util import seeds
from stressrnn._util.errors import InputError, choose, place
from stressrnn._util.settings import as_list
from stressrnn.analysis import statistics
from stressrnn.experiments import prose
from stressrnn.experiments.controls import findings as claims
from stressrnn.experiments.controls.findings import Finding
from stressrnn.experiments.controls.spreads import REASONABLE, Spreads, drawn
from stressrnn.experiments.data import Data
from stressrnn.experiments.design import Overrides, Setup
from stressrnn.experiments.experiment import Experiment
from stressrnn.experiments.measurement import Request
from stressrnn.experiments.outcomes import Analysis
from stressrnn.plot import marks, style

_ROBUST = 0.9
_ALPHA = 0.05
_FEWEST_RECIPES, _SHUFFLES = 3, 1999


class Recipes(Experiment):
    kind = "recipes"
    heading = "Which findings survive any reasonable recipe?"

    draws: int = Field(60, ge=1, le=10_000)
    """Recipes. Each trains one network of each group, whatever the study's `networks`."""
    vary: Spreads = REASONABLE
    """For each setting, { between = [low, high] }, with log = true if so, or { among = [...] }."""
    findings: Annotated[tuple[Finding, ...], BeforeValidator(as_list)] = ()
    """What to check, from the study's other experiments. By default, the paper's contrasts."""

    @property
    def _findings(self) -> tuple[Finding, ...]:
        return self.findings or claims.OF_THE_PAPER

    def requests(self, setup: Setup) -> Iterator[Request]:
        if len({finding.name for finding in self._findings}) < len(self._findings):
            raise InputError("each of the findings needs a name of its own.")
        others = {n: e for n, e in setup.experiments.items() if not isinstance(e, Recipes)}
        known = others if self.findings else claims.THE_PAPERS_EXPERIMENTS
        parts = {}
        for finding in self._findings:
            with place(f"finding {finding.name!r}"):
                parts[finding.experiment] = known[choose(finding.experiment, known, "experiment")]
        for k in range(self.draws):
            recipe = drawn(self.vary, setup.seed, k)
            for name, part in parts.items():
                varied = _under(
                    recipe, setup.changed_by(part), seeds.derive(setup.seed, "recipe", k)
                )
                labels = {"recipe": k, "part": name} | recipe
                asked = [finding for finding in self._findings if finding.experiment == name]
                requests = [
                    dataclasses.replace(
                        request,
                        cohort=dataclasses.replace(request.cohort, size=1),
                        labels=request.labels | labels,
                    )
                    for request in claims.needed(list(part.requests(varied)), asked)
                ]
                if k == 0:
                    claims.rehearse(requests, asked)
                yield from requests

    def analyse(self, data: Data) -> Analysis:
        analysis, shares, influence = Analysis(), [], []
        recipes = data.metrics.groupby("recipe")[list(self.vary)].first()
        gaps = pd.DataFrame(index=recipes.index)
        for finding in self._findings:
            try:
                gap, mistake = finding.gaps(data), ""
            except InputError as error:  # it must not cost the rest of the report
                gap, mistake = pd.Series(dtype=float), str(error)
            gaps[finding.name] = gap
            outcome = analysis.test(finding.name, finding.metric, _share_above_zero(gap))
            effects = influences(recipes, gap.dropna())
            influence.append(effects.assign(finding=finding.name))
            largest = effects.sort_values("explained", ascending=False).iloc[0]
            shares.append(
                {"finding": finding.name, "recipes": outcome.n, "holds": int((gap > 0).sum())}
                | {"undefined": outcome.missing, "share": outcome.estimate}
                | {"low": outcome.low, "high": outcome.high, "median_gap": gap.median()}
                | {"matters_most": largest["setting"] if largest["explained"] > 0 else None}
                | {"explained": largest["explained"], "p_corrected": largest["p_corrected"]}
                | {"mistake": mistake}
            )
        analysis.tables = {
            "shares": pd.DataFrame(shares),
            "settings": pd.concat(influence, ignore_index=True),
            "draws": recipes.join(gaps).reset_index(),
        }
        return analysis

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterator[str]:
        shares = analysis.tables["shares"].sort_values("share")
        for mistake in filter(None, shares["mistake"]):
            yield f"Not checked: {mistake} Correct it and run again, which trains nothing."
        checked = shares[shares["mistake"] == ""]
        robust = (checked["share"] >= _ROBUST) & (checked["undefined"] == 0)
        yield (
            f"Findings that hold under at least {_ROBUST:.0%} of the "
            f"{len(analysis.tables['draws'])} recipes: {robust.sum()} of {len(checked)}."
        )
        for row in checked[~robust].itertuples():
            undefined = f", and has no value under {row.undefined} more" if row.undefined else ""
            told = f'"{row.finding}" holds under {row.holds} of {row.recipes}{undefined}.'
            if row.p_corrected < _ALPHA:
                told += f" Its size depends most on the {_in_words(row.matters_most)}."
            yield told

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        shares = analysis.tables["shares"]
        height, widths = 1.1 + 0.24 * len(shares), [1, 0.3 + 0.18 * len(self.vary)]
        figure, [[left, right]] = style.grid(1, 2, height, width_ratios=widths)
        _draw_shares(left, shares)
        _draw_influence(right, analysis.tables["settings"], shares["finding"], list(self.vary))
        style.letter([left, right])
        return figure

    def caption(self, data: Data) -> str:
        return (
            "Left: the share of recipes in which each finding holds, with its 95% interval. A "
            "coin would give the dashed line. Right: how much of the variation in each finding's "
            "size goes with each setting, in percent. The setting that matters most is boxed, and "
            "is bold where p < 0.05 after correcting for the number of settings."
        )

    def method(self) -> str:
        ranges = (
            f"the {_in_words(name)} {spread.in_words()}" for name, spread in self.vary.items()
        )
        return (
            f"{self.draws} recipes were drawn, each setting on its own: {prose.listing(ranges)}. "
            "One network of each group was trained under each, and none was left out. A finding "
            "holds under a recipe if its networks differ in the stated direction, by any amount. "
            "Intervals are Clopper-Pearson's. A setting's influence is the share of the variance "
            "of the differences' ranks that its own ranks, or its levels, explain. Its p is from "
            f"{_SHUFFLES:,} shuffles, in each of which the most influential setting counts."
        )


def _under(recipe: dict[str, Any], setup: Setup, seed: int) -> Setup:
    """The seed keeps its networks apart from those of any cohort that is made the same way."""
    tables: dict[str, Any] = {}
    for setting, value in recipe.items():
        table, key = setting.split(".", 1)
        tables.setdefault(table, {})[key] = value
    with place("vary"):
        return dataclasses.replace(setup.changed_by(Overrides(**tables)), seed=seed)


def _in_words(setting: str) -> str:
    key = setting.partition(".")[2]
    usual = {"dale": "way to keep signs", "steps": "training steps", "n_units": "number of units"}
    return usual.get(key, key.replace("_", " "))


def _share_above_zero(gaps: pd.Series) -> statistics.Outcome:
    """A tie counts against the finding."""
    known = gaps.dropna()
    outcome = statistics.Outcome(
        "binomial", len(known), missing=len(gaps) - len(known), estimate_of="share of recipes"
    )
    if known.empty:
        return outcome.but(note="no recipe has a value")
    test = scipy.stats.binomtest(int((known > 0).sum()), len(known))
    low, high = test.proportion_ci()
    return outcome.but(estimate=test.statistic, low=low, high=high, p=test.pvalue)


def influences(recipes: pd.DataFrame, gaps: pd.Series) -> pd.DataFrame:
    """How much of the variance of the gaps' ranks each setting explains.

    Its p is how often some setting explains as much once the gaps are shuffled among the recipes.
    """
    table = pd.DataFrame({"setting": recipes.columns})
    if len(gaps) < _FEWEST_RECIPES or gaps.nunique() < 2:
        return table.assign(explained=np.nan, p_corrected=np.nan, widest_at=None)
    ranks = (gaps.rank() - gaps.rank().mean()).to_numpy()
    shuffled = np.random.default_rng(0).permuted(np.tile(ranks, (_SHUFFLES, 1)), axis=1)
    samples, explained, widest_at = np.vstack([ranks, shuffled]).T, [], []
    for _, values in recipes.loc[gaps.index].items():
        if pd.api.types.is_numeric_dtype(values):
            predictors = np.column_stack([values.rank(), np.ones(len(values))])
        else:
            predictors = pd.get_dummies(values.astype(str)).to_numpy(float)
        fitted = predictors @ np.linalg.lstsq(predictors, samples)[0]
        explained.append(((fitted**2).sum(axis=0) / (ranks**2).sum()).round(9))
        widest_at.append(values.iloc[fitted[:, 0].argmax()])
    observed, by_chance = np.array(explained)[:, 0], np.max(explained, axis=0)
    p = (by_chance >= observed[:, None]).mean(axis=1)
    return table.assign(explained=observed, p_corrected=p, widest_at=widest_at)


def _draw_shares(ax: Axes, shares: pd.DataFrame) -> None:
    rows = np.arange(len(shares))
    ax.axvline(50, color="0.6", linestyle="--", lw=0.8)
    ax.hlines(rows, 100 * shares["low"], 100 * shares["high"], color="black", lw=1)
    ax.plot(100 * shares["share"], rows, "o", color="black")
    ax.set_yticks(rows, shares["finding"])
    ax.set(xlim=(-3, 103), ylim=(len(rows) - 0.5, -0.5), xlabel="Recipes in which it holds (%)")


def _draw_influence(ax: Axes, effects: pd.DataFrame, findings: pd.Series, names: list[str]) -> None:
    explained, p = (
        effects.pivot(index="finding", columns="setting", values=column).loc[findings, names]
        for column in ("explained", "p_corrected")
    )
    ax.imshow(explained.astype(float), cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for y, row in enumerate(explained.to_numpy(float)):
        for x in np.flatnonzero(np.isfinite(row)).tolist():
            most = x == np.nanargmax(row)
            clear = most and p.iat[y, x] < _ALPHA
            marks.in_cell(ax, x, y, f"{100 * row[x]:.0f}", dark=row[x] > 0.6, bold=clear)
            if most:
                ax.add_patch(Rectangle((x - 0.46, y - 0.44), 0.92, 0.88, fill=False, lw=0.8))
    ax.set_xticks(range(len(names)), [prose.capitalised(_in_words(name)) for name in names])
    ax.set(yticks=[], title="Variation explained (%)")

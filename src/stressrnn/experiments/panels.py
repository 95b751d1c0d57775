"""Panels that several experiments draw from their data."""

import itertools
import re
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stressrnn.experiments import prose
from stressrnn.experiments.data import Data
from stressrnn.experiments.design import BASELINE, NONE, Condition
from stressrnn.model.populations import as_written
from stressrnn.plot import marks, style
from stressrnn.stress import names

DOTS = "Each dot is a network, and black marks are means with their standard errors."
CURVES = "Lines are means, bands are standard errors, and trained ranges are shaded."

Legend = dict[str, dict[str, Any]]
_DASHES = ("-", "--", ":", "-.")


def label(data: Data, metric: str) -> str:
    """With its unit."""
    return style.named(metric, with_own_words(data.described(metric).axis_label, data.cell_types))


def name(data: Data, metric: str) -> str:
    """Without its unit, as for a change in percent."""
    return style.named(metric, with_own_words(data.described(metric).label, data.cell_types))


def operator(code_name: str) -> str:
    usual = "no stress" if code_name == NONE else names.label_if_any(code_name) or code_name
    cell_types = re.findall(r"(\w+)(?= cells|-to-)|(?<=-to-)(\w+)", usual)
    usual = with_own_words(usual, ("".join(match).lower() for match in cell_types))
    return style.named(code_name, prose.capitalised(usual))


def with_own_words(text: str, cell_types: Iterable[str]) -> str:
    """With the study's own labels for cell types."""
    words = {as_written(each): style.named(each, as_written(each)) for each in cell_types}
    return re.sub(r"\w+", lambda word: words.get(word[0], word[0]), text)


def magnitude_of(code_name: str) -> str:
    return f"{operator(code_name)} (magnitude)"


def title(condition: Condition) -> str:
    if condition.stress == NONE:
        return "Unstressed"
    return f"{operator(condition.stress)} at {condition.delta:g}"


def dashed(conditions: Iterable[Condition]) -> dict[Condition, str]:
    """The dashes of each condition's lines."""
    return dict(zip(conditions, itertools.cycle(_DASHES)))


def dash_entries(dashes: Mapping[Condition, str]) -> Legend:
    return {title(each): {"color": "#777777", "linestyle": dashes[each]} for each in dashes}


def reference_lines(ax: Axes, data: Data) -> Legend:
    """Draw chance, and the accuracy that needs no memory."""
    entries: Legend = {}
    for line, level, dashes in (("chance", data.chance, ":"), ("no memory", data.memoryless, "-.")):
        if level is not None:
            entries[line] = {"color": style.GREY, "linestyle": dashes, "linewidth": 0.8}
            ax.axhline(level, zorder=1, **entries[line])
    return entries


def by_group(ax: Axes, data: Data, metric: str, values: Mapping[str, pd.Series]) -> None:
    samples = {group: {group: values[group]} for group in values}
    marks.dots(ax, samples, style.colours(values))
    ax.set_ylabel(label(data, metric))


def by_magnitude(ax: Axes, data: Data, metric: str, conditions: list[Condition]) -> None:
    """A metric of each network under each condition. The last condition is a stressed one."""
    samples = {}
    for condition in conditions:
        level = NONE if condition == BASELINE else f"{condition.delta:g}"
        samples[level] = data.by_group(metric, **condition.labels())
    marks.dots(ax, samples, style.colours(data.groups))
    ax.set(xlabel=magnitude_of(conditions[-1].stress), ylabel=label(data, metric))


def curves(
    data: Data, metrics: list[str], conditions: list[Condition], setting: str, x_label: str
) -> Figure:
    """Each metric against a setting of the task, with a column of panels for each condition."""
    figure, axes = style.grid(len(metrics), len(conditions), 2, sharey="row", sharex=True)
    entries, levels = style.group_entries(data.groups), data.levels(setting)
    for row, metric in zip(axes, metrics, strict=True):
        row[0].set_ylabel(label(data, metric))
        for ax, condition in zip(row, conditions, strict=True):
            ax.set_title(title(condition))
            for group, colour in style.colours(data.groups).items():
                ours = data.where(group=group, **condition.labels())
                marks.curve(ax, {x: ours.values(metric, **{setting: x}) for x in levels}, colour)
            _shade_trained_ranges(ax, data, setting)
            if metric == "accuracy":
                entries |= reference_lines(ax, data)
    for ax in axes[-1]:
        ax.set_xlabel(x_label)
    style.letter(axes.flat)
    style.legend(figure, entries)
    return figure


def _shade_trained_ranges(ax: Axes, data: Data, setting: str) -> None:
    """In grey if all groups have the same, and otherwise in each group's colour."""
    trained = {group: data.levels(setting, regime="trained", group=group) for group in data.groups}
    first = trained[data.groups[0]]
    if first and all(levels == first for levels in trained.values()):
        ax.axvspan(min(first), max(first), color=style.SHADE, zorder=0)
        return
    for group, colour in style.colours(data.groups).items():
        if trained[group]:
            ax.axvspan(min(trained[group]), max(trained[group]), color=colour, alpha=0.1, zorder=0)

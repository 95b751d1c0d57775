"""Panels that several experiments draw from their data."""

import itertools
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stressrnn import stress
from stressrnn.analysis.metrics import axis_label
from stressrnn.experiments import prose
from stressrnn.experiments.data import Data
from stressrnn.experiments.design import BASELINE, NONE, Condition
from stressrnn.plot import marks, style

DOTS = "Each dot is a network, and black marks are means with SEMs."
CURVES = "Lines are means, bands are SEMs, and trained ranges are shaded."

Legend = dict[str, dict[str, Any]]
_DASHES = ("-", "--", ":", "-.")


def label(metric: str) -> str:
    return style.short(axis_label(metric), 40)


def magnitude_of(operator: str) -> str:
    """For an axis."""
    words = prose.capitalised(style.short(stress.label(operator), 60))
    return textwrap.fill(f"{words} (magnitude)", 26)


def title(condition: Condition) -> str:
    if condition.stress == NONE:
        return "Unstressed"
    return f"{style.short(condition.stress)} at {condition.delta:g}"


def dashed(conditions: Iterable[Condition]) -> dict[Condition, str]:
    """The dashes of each condition's lines."""
    return dict(zip(conditions, itertools.cycle(_DASHES)))


def dash_entries(dashes: Mapping[Condition, str], colour: str = style.BLACK) -> Legend:
    return {title(each): {"color": colour, "linestyle": dashes[each]} for each in dashes}


def reference_lines(ax: Axes, data: Data) -> Legend:
    """Draw chance, and the accuracy that needs no memory."""
    entries: Legend = {}
    for name, level, dashes in (("chance", data.chance, ":"), ("no memory", data.memoryless, "-.")):
        if level is not None:
            entries[name] = {"color": style.GREY, "linestyle": dashes, "linewidth": 1}
            ax.axhline(level, zorder=1, **entries[name])
    return entries


def by_group(ax: Axes, metric: str, values: Mapping[str, pd.Series]) -> None:
    samples = {group: {group: values[group]} for group in values}
    marks.dots(ax, samples, style.colours(values))
    ax.set_ylabel(label(metric))


def by_magnitude(ax: Axes, data: Data, metric: str, conditions: list[Condition]) -> None:
    """A metric of each network under each condition. The last condition is a stressed one."""
    samples = {}
    for condition in conditions:
        name = NONE if condition == BASELINE else f"{condition.delta:g}"
        samples[name] = data.by_group(metric, **condition.labels())
    marks.dots(ax, samples, style.colours(data.groups))
    ax.set(xlabel=magnitude_of(conditions[-1].stress), ylabel=label(metric))


def curves(
    data: Data, metrics: list[str], conditions: list[Condition], setting: str, x_label: str
) -> Figure:
    """Each metric against a setting of the task, with a column of panels for each condition."""
    figure, axes = style.grid(len(metrics), len(conditions), (3.9, 2.9), sharey="row", sharex=True)
    entries, levels = style.group_entries(data.groups), data.levels(setting)
    for row, metric in zip(axes, metrics, strict=True):
        row[0].set_ylabel(label(metric))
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

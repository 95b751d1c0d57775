"""A measure against evidence, delay or magnitude."""

import dataclasses
from typing import Any

from stressrnn.experiments.data import Analysis, Data
from stressrnn.experiments.delay import Delay
from stressrnn.experiments.own import PerNetwork
from stressrnn.experiments.psychometric import Psychometric
from stressrnn.report.figures import marks, style

_MOST_METRICS = 12


def psychometric(experiment: Psychometric, data: Data, _: Analysis) -> style.Drawn:
    data = dataclasses.replace(data, memoryless=None)  # that level is a mean over all evidence
    figure = _against(experiment, data, "evidence", "Evidence (input units)", ["accuracy"])
    for ax in figure.axes:
        style.log_axis(ax, "x")
    return figure, f"Accuracy against the strength of the evidence. {_legend(data)}"


def delay(experiment: Delay, data: Data, _: Analysis) -> style.Drawn:
    metrics = list(filter(data.has, ("accuracy", "angular_error", "drift")))
    figure = _against(experiment, data, "delay_ms", "Delay (ms)", metrics)
    return figure, f"Performance against the delay. {_legend(data)}"


def _legend(data: Data) -> str:
    return f"Lines are means, bands are SEMs, and trained ranges are shaded. {style.sizes(data)}"


def _against(
    experiment: Psychometric | Delay, data: Data, column: str, axis: str, metrics: list[str]
) -> Any:
    conditions = [condition.labels() for condition in experiment.conditions(experiment.deltas)]
    figure, axes = style.grid(len(metrics), len(conditions), (3.9, 2.9), sharey="row", sharex=True)
    entries = style.group_entries(data.groups)
    trained = {group: data.levels(column, regime="trained", group=group) for group in data.groups}
    ranges = {group: (min(levels), max(levels)) for group, levels in trained.items() if levels}
    for row, metric in zip(axes, metrics, strict=True):
        row[0].set_ylabel(style.label(metric))
        for ax, labels in zip(row, conditions, strict=True):
            ax.set_title(style.condition(**labels))
            for group, colour in style.colours(data.groups).items():
                at = {"group": group, **labels}
                samples = {x: data.values(metric, **at, **{column: x}) for x in data.levels(column)}
                marks.curve(ax, samples, colour)
            if len(set(map(tuple, trained.values()))) == 1 and ranges:
                ax.axvspan(*ranges[data.groups[0]], color=style.SHADE, zorder=0)
            else:
                for group, ends in ranges.items():
                    ax.axvspan(*ends, color=style.colours(data.groups)[group], alpha=0.1, zorder=0)
            if metric == "accuracy":
                entries |= marks.reference_lines(ax, data)
    for ax in axes[-1]:
        ax.set_xlabel(axis)
    style.letter(axes.flat)
    style.legend(figure, entries)
    return figure


def own(experiment: PerNetwork, data: Data, _: Analysis) -> style.Drawn:
    metrics = data.levels("metric")[:_MOST_METRICS]
    columns = min(len(metrics), 3)
    figure, axes = style.grid(-(-len(metrics) // columns), columns)
    for ax in axes.flat[len(metrics) :]:
        ax.remove()
    for ax, metric in zip(axes.flat, metrics, strict=False):
        marks.by_magnitude(ax, experiment, data, metric, experiment.deltas)
    style.legend(figure, style.group_entries(data.groups))
    return figure, f"{style.DOTS} {style.sizes(data)}"

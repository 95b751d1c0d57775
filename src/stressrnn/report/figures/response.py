"""The circuit, the task, and what stress does within a trial (the paper's Figure 1)."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch

from stressrnn.experiments import prose
from stressrnn.experiments.data import Analysis, Data
from stressrnn.experiments.stress_response import SIGNALS, StressResponse
from stressrnn.report.figures import marks, style
from stressrnn.stress import Stress

_E, _I = (0.0, 0.0), (2.0, 0.0)
_PATHWAYS = {  # start, end, curvature
    ("e", "i"): ((0.38, 0.24), (1.62, 0.24), -0.35),
    ("i", "e"): ((1.62, -0.24), (0.38, -0.24), -0.35),
    ("e", "e"): ((-0.25, 0.38), (0.2, 0.42), -1.9),
    ("i", "i"): ((1.8, 0.41), (2.25, 0.4), -1.9),
}


def stress_response(experiment: StressResponse, data: Data, _: Analysis) -> style.Drawn:
    traces = data.tables.get("traces", pd.DataFrame({"group": []}))
    shown = [group for group in data.groups if group in set(traces["group"])]
    figure = Figure((11.5, 5.9 + 2.1 * len(shown)), layout="constrained")
    rows: Any = figure.add_gridspec(
        2 + len(shown), 1, height_ratios=[1.35, *[1] * len(shown), 1.35]
    )
    top = rows[0].subgridspec(1, 2, width_ratios=[1, 1.7]).subplots()
    condition, lettered = experiment.at(max(experiment.deltas)), [*top]
    _schematic(top[0], condition.operator() or Stress())
    if "trial" in data.tables:
        _task(top[1], data.tables["trial"].drop_duplicates("time_ms"))
    else:
        top[1].set_axis_off()
    for k, group in enumerate(shown, 1):
        axes = rows[k].subgridspec(1, 5, width_ratios=[1.35, 1, 1, 1, 1]).subplots()
        _courses(axes, traces[traces["group"] == group], style.colours(data.groups)[group])
        axes[0].set_title(style.short(group))
        lettered.append(axes[0])

    accuracy, changes = rows[-1].subgridspec(1, 2, width_ratios=[1, 1.7]).subplots()
    marks.by_magnitude(accuracy, experiment, data, "accuracy", experiment.deltas)
    references = marks.reference_lines(accuracy, data)
    labels = condition.labels()
    samples = {m: {g: data.change(m, group=g, **labels) for g in data.groups} for m in SIGNALS}
    marks.dots(changes, samples, style.colours(data.groups))
    marks.zero_line(changes)
    accuracy.set_title("All networks")
    changes.set(
        title=f"All networks, {style.condition(**labels)}", ylabel="Change from baseline (%)"
    )
    style.letter([*lettered, accuracy, changes])
    unstressed = {"unstressed": {"color": style.BLACK, "linestyle": "--"}}
    style.legend(figure, style.group_entries(data.groups) | unstressed | references)
    return figure, (
        "The circuit with the operator's target in green, and one trial of the task. Each middle "
        "row shows the first network of a group on that trial, unstressed (dashed) and "
        f"{prose.under(**labels)} (colour: the mean, and single realisations of the outputs), "
        "with the change in each signal's average. In the last row each dot is a network, and "
        f"black marks are means with SEMs. {style.sizes(data)}"
    )


def _schematic(ax: Axes, stress: Stress) -> None:
    def covers(term: Any, key: str, population: str) -> bool:
        return getattr(term, key, None) in (population, "all")

    def arrow(
        start: Any, end: Any, colour: str, head: str = "-|>", bend: float = 0, lw: float = 1.5
    ) -> None:
        shape: Any = {
            "arrowstyle": head,
            "connectionstyle": f"arc3,rad={bend}",
            "mutation_scale": 13,
        }
        ax.add_patch(FancyArrowPatch(start, end, color=colour, lw=lw, **shape))

    for (source, target), (start, end, bend) in _PATHWAYS.items():
        hit = any(covers(t, "source", source) and covers(t, "target", target) for t in stress.terms)
        head = "-|>" if source == "e" else "-[,widthB=0.4,lengthB=0"
        arrow(start, end, style.GREEN if hit else style.BLACK, head, bend, 3 if hit else 1.5)
    for name, centre, colour in (("e", _E, style.SKY), ("i", _I, style.PINK)):
        hit = any(covers(term, "population", name) for term in stress.terms)
        ax.add_patch(Circle(centre, 0.42, fc=colour, ec=style.GREEN if hit else "none", lw=4))
        ax.text(*centre, name.upper(), ha="center", va="center", size=15)
        arrow((1 + 0.3 * (centre[0] - 1), -1.12), (centre[0], -0.45), style.GREY)
    arrow((-0.44, 0), (-1.05, 0), style.GREY)
    ax.text(1, -1.2, "inputs", ha="center", va="center")
    ax.text(-0.85, 0.14, "outputs", ha="center")
    ax.set(xlim=(-1.3, 2.7), ylim=(-1.4, 1.1), title="Circuit")
    ax.set_aspect("equal", anchor="W")
    ax.set_axis_off()


def _task(ax: Axes, trial: pd.DataFrame) -> None:
    channels = [column for column in trial if column.startswith(("input_", "target_"))]
    height, time = 1.25 * max(np.ptp(trial[channels].to_numpy(float)), 1e-9), trial["time_ms"]
    for k, channel in enumerate(channels):
        colour = style.BLACK if channel.startswith("input") else style.RED
        ax.step(time, trial[channel] - k * height, where="post", color=colour, lw=1.1)
    ax.set_yticks(-height * np.arange(len(channels)), [c.replace("_", " ") for c in channels])
    step = time.diff().min() if len(time) > 1 else 0
    for k, (epoch, steps) in enumerate(time.groupby(trial["epoch"], sort=False)):
        if k % 2:
            ax.axvspan(steps.min(), steps.max() + step, color=style.SHADE, zorder=0)
        where = (steps.mean() + step / 2, 0.99)
        ax.annotate(
            style.short(epoch, 12), where, xycoords=("data", "axes fraction"), ha="center", va="top"
        )
    ax.margins(x=0, y=0.13)
    ax.set(xlabel="Time (ms)", title="Task")


def _courses(axes: Any, traces: pd.DataFrame, colour: str) -> None:
    means = traces[traces["realisation"] == "mean"]
    before, after = means[means["stress"] == "none"], means[means["stress"] != "none"]

    def draw(ax: Axes, signal: str, alpha: float = 1) -> None:
        ax.plot(after["time_ms"], style.finite(after[signal]), color=colour, alpha=alpha)
        ax.plot(before["time_ms"], style.finite(before[signal]), "--", color=style.BLACK, lw=1.1)
        ax.set_xlabel("Time (ms)")

    for output in (column for column in traces if column.startswith("output_")):
        for _, single in traces[traces["realisation"] != "mean"].groupby("realisation"):
            axes[0].plot(
                single["time_ms"], style.finite(single[output]), color=colour, alpha=0.2, lw=0.6
            )
        draw(axes[0], output)
    axes[0].set_ylabel("Outputs (a.u.)")
    for ax, signal in zip(axes[1:], SIGNALS, strict=True):
        draw(ax, signal)
        was, now = (np.float64(part[signal].astype(float).mean()) for part in (before, after))
        ax.set(
            ylabel=style.label(signal),
            title=prose.percent(100 * (now / was - 1) if was else np.nan),
        )

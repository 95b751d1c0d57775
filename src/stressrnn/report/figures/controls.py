"""Control cohorts, and the sweep of a setting."""

from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap

from stressrnn.experiments.data import Analysis, Data
from stressrnn.experiments.sweep import Sweep
from stressrnn.experiments.training_controls import TrainingControls
from stressrnn.report.figures import marks, style

_VERDICTS = {  # colour, mark
    "supported": (style.SKY, "yes"),
    "inconclusive": ("#e4e4e4", "?"),
    "contradicted": (style.ORANGE, "no"),
    "not run": ("white", ""),
    "no verdict": ("white", "\N{EN DASH}"),
}


def training_controls(experiment: TrainingControls, data: Data, _: Analysis) -> style.Drawn:
    figure, [axes] = style.grid(1, 3, (3.8, 3.1))
    entries: dict[str, Any] = {}
    for ax, (said, (metric, labels)) in zip(axes, experiment.outcomes().items(), strict=True):
        marks.by_group(ax, data, metric, **labels)
        ax.set_title(said.capitalize())
        ax.tick_params("x", labelsize=8)
        ax.set_xticks(range(len(data.groups)), [group.replace(" ", "\n") for group in data.groups])
        entries |= marks.reference_lines(ax, data) if metric == "accuracy" else {}
    style.letter(axes)
    style.legend(figure, entries)
    return figure, f"Cohorts by what they trained under. {style.DOTS} {style.sizes(data)}"


def sweep(experiment: Sweep, data: Data, found: Analysis) -> style.Drawn:
    variants = data.levels("variant")
    by_cohort = {v: {g: experiment.quantities(data, v, g) for g in data.groups} for v in variants}
    names = list(by_cohort[variants[0]][data.groups[0]])
    ratios = [0.9 + 0.3 * len(variants), 2.6]
    figure, axes = style.grid(2, len(names), (2.2, sum(ratios) / 2), height_ratios=ratios)
    for ax in axes[0]:
        ax.remove()
    top = figure.add_subplot(axes[0, 0].get_gridspec()[0, :])
    verdicts = (
        found.tables["verdicts"]
        .pivot(index="variant", columns="number", values="verdict")
        .loc[variants]
    )
    colours = ListedColormap([colour for colour, _ in _VERDICTS.values()])
    top.imshow(verdicts.map(list(_VERDICTS).index), cmap=colours, vmin=0, vmax=4, aspect="auto")
    for (y, x), verdict in np.ndenumerate(verdicts.to_numpy()):
        top.text(x, y, _VERDICTS[verdict][1], ha="center", va="center")
    top.set_xticks(range(verdicts.shape[1]), verdicts.columns)
    top.set_yticks(range(len(variants)), list(map(style.short, variants)))
    top.set(title=f"Verdicts by {style.short(experiment.setting, 50)}", xlabel="Statement")
    for ax, name in zip(axes[1], names, strict=True):
        samples = {v: {group: by_cohort[v][group][name] for group in data.groups} for v in variants}
        marks.dots(ax, samples, style.colours(data.groups))
        ax.set(
            ylabel=name[0].upper() + name[1:] if "_" not in name else name,
            xlabel=style.short(experiment.setting.split(".")[1]),
        )
    style.letter([top, *axes[1]])
    style.legend(figure, style.group_entries(data.groups))
    return figure, (
        "Each statement as supported (yes), contradicted (no) or inconclusive (?), with a dash "
        "where networks failed to learn, and the main "
        f"quantities. The study's own value comes first. {style.DOTS} {style.sizes(data)}"
    )

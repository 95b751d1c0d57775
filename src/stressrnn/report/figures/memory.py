"""Fixed points, and the decoder of the remembered stimulus."""

import itertools

import pandas as pd

from stressrnn.experiments.data import Analysis, Data, rows
from stressrnn.experiments.decoding import Decoding
from stressrnn.experiments.fixed_points import FixedPoints
from stressrnn.report.figures import marks, style


def fixed_points(experiment: FixedPoints, data: Data, _: Analysis) -> style.Drawn:
    figure, [axes] = style.grid(1, 2 + len(data.groups), (2.9, 2.9))
    spectra = data.tables.get("spectra", pd.DataFrame({"network": []}))
    conditions = [c.labels() for c in experiment.conditions([max(experiment.deltas)])]
    symbols = [
        {"color": style.BLACK, "marker": "o", "mfc": "none"},
        {"color": style.GREEN, "marker": "x"},
    ]
    for ax, group in zip(axes, data.groups, strict=False):
        first = rows(spectra, group=group, network=data.levels("network", group=group)[:1], point=0)
        for labels, symbol in zip(conditions, symbols, strict=True):
            if len(values := rows(first, **labels)):
                ax.plot(
                    values["real"], values["imaginary"], linestyle="", markeredgewidth=0.7, **symbol
                )
        if not len(first):
            marks.remark(ax, "no point was found")
        ax.axvline(0, color=style.GREY, linewidth=0.8)
        ax.set(title=style.short(group), xlabel="Real part (1/s)", ylabel="Imaginary part (1/s)")
    for ax, metric, label in (
        (axes[-2], "n_fixed", "Fixed points found"),
        (axes[-1], "leading_eigenvalue", "Leading eigenvalue (1/s)"),
    ):
        marks.by_magnitude(ax, experiment, data, metric, experiment.deltas)
        marks.zero_line(ax)
        ax.set_ylabel(label)
    style.letter(axes)
    entries = {
        style.condition(**c): symbol | {"linestyle": ""}
        for c, symbol in zip(conditions, symbols, strict=True)
    }
    style.legend(figure, style.group_entries(data.groups) | entries)
    return figure, (
        "The Jacobian's spectrum at the slowest point of each group's first network, under one "
        "draw of the stress; then, for every network, the median over draws of the number of "
        f"fixed points and of the largest real part at the slowest point. "
        f"{style.DOTS} {style.sizes(data)}"
    )


def decoding(experiment: Decoding, data: Data, _: Analysis) -> style.Drawn:
    delays, refitted = sorted(experiment.delays_ms), data.has("accuracy_refit")
    figure, axes = style.grid(1 + refitted, len(delays), (4.4, 2.8), sharey="row")
    dashed = style.dashed(experiment.conditions(experiment.deltas))
    colour, entries = style.colours(data.groups), style.group_entries(data.groups)
    entries |= style.dash_entries(dashed)
    for column, delay in zip(axes.T, delays, strict=True):
        for group, (labels, dashes) in itertools.product(data.groups, dashed):
            table = rows(data.tables["curves"], group=group, delay_ms=delay, **labels)
            marks.curve(
                column[0], dict(list(table.groupby("time_ms")["r2"])), colour[group], ls=dashes
            )
        column[0].set(title=f"Delay of {delay:g} ms", xlabel="Time in the delay (ms)")
        if refitted:
            samples = {
                f"{name}, {_at(labels['delta'])}": data.by_group(metric, delay_ms=delay, **labels)
                for labels, _ in dashed
                for name, metric in (("own", "accuracy"), ("refitted", "accuracy_refit"))
            }
            marks.dots(column[1], samples, colour)
            entries |= marks.reference_lines(column[1], data)
            column[1].set_xlabel("Decision threshold")
    for ax, label in zip(
        axes[:, 0], ("Decoded variance (R2)", style.label("accuracy")), strict=False
    ):
        ax.set_ylabel(label)
    style.letter(axes.flat)
    style.legend(figure, entries)
    below = f" Below: accuracy with the network's own threshold and a refitted one. {style.DOTS}"
    return figure, (
        "Cross-validated decoding of the remembered stimulus, as means with SEMs."
        f"{below * refitted} {style.sizes(data)}"
    )


def _at(delta: float) -> str:
    return f"at {delta:g}" if delta else "unstressed"

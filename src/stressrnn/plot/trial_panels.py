"""The circuit as a diagram, and one trial of a task."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Circle, FancyArrowPatch

from stressrnn.plot import style
from stressrnn.stress import Stress

_E, _I = (0.0, 0.0), (2.0, 0.0)
_PATHWAYS = {  # start, end, curvature
    ("e", "i"): ((0.38, 0.24), (1.62, 0.24), -0.35),
    ("i", "e"): ((1.62, -0.24), (0.38, -0.24), -0.35),
    ("e", "e"): ((-0.25, 0.38), (0.2, 0.42), -1.9),
    ("i", "i"): ((1.8, 0.41), (2.25, 0.4), -1.9),
}


def circuit(ax: Axes, stress: Stress) -> None:
    def covers(term: Any, key: str, population: str) -> bool:
        return getattr(term, key, None) in (population, "all")

    def arrow(
        start: Any, end: Any, colour: str, head: str = "-|>", bend: float = 0, lw: float = 1
    ) -> None:
        shape: Any = {
            "arrowstyle": head,
            "connectionstyle": f"arc3,rad={bend}",
            "mutation_scale": 9,
        }
        ax.add_patch(FancyArrowPatch(start, end, color=colour, lw=lw, **shape))

    for (source, target), (start, end, bend) in _PATHWAYS.items():
        hit = any(covers(t, "source", source) and covers(t, "target", target) for t in stress.terms)
        head = "-|>" if source == "e" else "-[,widthB=0.4,lengthB=0"
        arrow(start, end, style.GREEN if hit else style.BLACK, head, bend, 2.2 if hit else 1)
    for name, centre, colour in (("e", _E, style.SKY), ("i", _I, style.PINK)):
        hit = any(covers(term, "population", name) for term in stress.terms)
        ax.add_patch(Circle(centre, 0.42, fc=colour, ec=style.GREEN if hit else "none", lw=3))
        ax.text(*centre, name.upper(), ha="center", va="center", size="x-large")
        arrow((1 + 0.3 * (centre[0] - 1), -1.12), (centre[0], -0.45), style.GREY)
    arrow((-0.44, 0), (-1.05, 0), style.GREY)
    ax.text(1, -1.15, "inputs", ha="center", va="top")
    ax.text(-0.5, 0.14, "outputs", ha="right")
    ax.set(xlim=(-1.5, 2.6), ylim=(-1.5, 1.1), title="Circuit")
    ax.set_aspect("equal", anchor="W")
    ax.set_axis_off()


def task(ax: Axes, trial: pd.DataFrame) -> None:
    channels = [column for column in trial if column.startswith(("input_", "target_"))]
    height, time = 1.25 * max(np.ptp(trial[channels].to_numpy(float)), 1e-9), trial["time_ms"]
    for k, channel in enumerate(channels):
        colour = style.BLACK if channel.startswith("input") else style.RED
        ax.step(time, trial[channel] - k * height, where="post", color=colour, lw=0.8)
    ax.set_yticks(-height * np.arange(len(channels)), [c.replace("_", " ") for c in channels])
    step = time.diff().min() if len(time) > 1 else 0
    middles = {}
    for k, (epoch, steps) in enumerate(time.groupby(trial["epoch"], sort=False)):
        if k % 2:
            ax.axvspan(steps.min(), steps.max() + step, color=style.SHADE, zorder=0)
        middles[steps.mean() + step / 2] = str(epoch)
    name_epochs(ax, middles)
    ax.margins(x=0)
    ax.set(xlabel="Time (ms)", title="Task")


def name_epochs(ax: Axes, middles: dict[float, str]) -> None:
    """Along the top, each at its time."""
    top = ax.secondary_xaxis("top")
    top.set_xticks(list(middles), [style.named(n, n.replace("_", " ")) for n in middles.values()])
    top.tick_params(length=0, labelcolor="#555555")
    top.spines[:].set_visible(False)

"""The one style of every figure, in the colour-blind-safe palette of Okabe and Ito (2008)."""

import contextlib
import io
import itertools
import string
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import matplotlib.style
import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

BLUE, ORANGE, GREEN = "#0072B2", "#E69F00", "#009E73"
PINK, SKY, RED = "#CC79A7", "#56B4E9", "#D55E00"
GREY, BLACK, SHADE = "#8a8f96", "#222222", "#eef2f6"
PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, RED, BLACK)
DIVERGING = LinearSegmentedColormap.from_list("change", [BLUE, "white", RED]).with_extremes(
    bad="#dddddd"
)

_ALWAYS: Any = {
    "pdf.fonttype": 42,  # text that can be edited
    "text.parse_math": False,  # users' names stay text
}
_SETTINGS = _ALWAYS | {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "lines.linewidth": 1.6,
    "lines.markersize": 3.5,
}
_SCREEN_DPI = 110


@contextlib.contextmanager
def applied() -> Iterator[None]:
    """Figures made in this block have our style. Matplotlib's settings are restored after it."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # users' names may be in any script
        yield


class StyledFigure(Figure):
    """A figure that shows itself in a notebook, and whose text stays text wherever it is saved."""

    def __init__(self, size: tuple[float, float]) -> None:
        super().__init__(size, layout="constrained")

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.rc_context(_ALWAYS):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png", dpi=_SCREEN_DPI)
        return png.getvalue()


def short(name: object, width: int = 28) -> str:
    text = str(name)
    return text if len(text) <= width else f"{text[: width - 1]}\N{HORIZONTAL ELLIPSIS}"


def colours(groups: Iterable[str]) -> dict[str, str]:
    """Give each group the colour that it has in a report.

    Args:
        groups: Their names. Naive is always blue, and resilient always orange.

    Returns:
        A colour for each.

    Example:
        >>> sr.plot.colours(["naive", "mine"])
        {'naive': '#0072B2', 'mine': '#E69F00'}
    """
    groups = list(groups)
    fixed = {"naive": BLUE, "resilient": ORANGE, "untrained": GREY}
    taken = {fixed[group] for group in groups if group in fixed}
    free = itertools.cycle([colour for colour in PALETTE if colour not in taken])
    return {group: fixed.get(group) or next(free) for group in groups}


def grid(
    rows: int,
    columns: int,
    size: tuple[float, float] = (3.3, 2.7),
    *,
    sharex: Any = False,
    sharey: Any = False,
    width_ratios: Any = None,
    height_ratios: Any = None,
) -> tuple[Figure, Any]:
    """Make a figure of panels.

    Args:
        rows: Rows of panels.
        columns: Columns of panels.
        size: Width and height of one panel, in inches.
        sharex, sharey, width_ratios, height_ratios: As for Matplotlib's `subplots`.

    Returns:
        The figure, and its axes as an array (row, column).

    Example:
        >>> figure, [[left, right]] = sr.plot.grid(1, 2)
    """
    figure = StyledFigure((size[0] * columns + 0.4, size[1] * rows + 0.4))
    axes = figure.subplots(
        rows,
        columns,
        squeeze=False,
        sharex=sharex,
        sharey=sharey,
        width_ratios=width_ratios,
        height_ratios=height_ratios,
    )
    return figure, axes


def letter(axes: Iterable[Axes]) -> None:
    for mark, ax in zip(string.ascii_lowercase, axes, strict=False):
        ax.set_title(f"({mark}) {ax.get_title(loc='left')}", loc="left")


def legend(figure: Figure, entries: Mapping[str, Mapping[str, Any]]) -> None:
    """One legend under the figure, from each entry's line properties."""
    handles = [Line2D([], [], **properties) for properties in entries.values()]
    columns = max(1, min(len(entries), int(figure.get_figwidth() / 1.6)))
    shown = figure.legend(handles, ["."] * len(handles), loc="outside lower center", ncols=columns)
    for text, name in zip(shown.get_texts(), entries, strict=True):
        text.set_text(short(name))  # given directly, a name that starts with _ would be dropped


def group_entries(groups: Iterable[str]) -> dict[str, dict[str, Any]]:
    return {group: {"color": colour} for group, colour in colours(groups).items()}


def finite(values: Any) -> Float[np.ndarray, "..."]:
    array = np.asarray(values, float)
    return np.where(np.isfinite(array) & (np.abs(array) < 1e30), array, np.nan)


def log_axis(ax: Axes, which: str) -> None:
    ax.set(**{f"{which}scale": "log"})
    axis = getattr(ax, f"{which}axis")
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())

"""The one style of every figure, in the colour-blind-safe palette of Okabe and Ito (2008).

A figure is made at the size at which it is printed: one column of a journal, or the whole page.
"""

import contextlib
import contextvars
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

from stressrnn.plot import lettering
from stressrnn.plot.look import Look

BLUE, ORANGE, GREEN = "#0072B2", "#E69F00", "#009E73"
PINK, SKY, RED = "#CC79A7", "#56B4E9", "#D55E00"
GREY, BLACK, SHADE = "#8a8f96", "#222222", "#eef2f6"
PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, RED, BLACK)
DIVERGING = LinearSegmentedColormap.from_list("change", [BLUE, "white", RED]).with_extremes(
    bad="#dddddd"
)
PRINT_DPI, _SCREEN_DPI = 300, 150
_MM_IN_AN_INCH = 25.4

_ALWAYS: Any = {
    "pdf.fonttype": 42,  # text that can be edited
    "svg.fonttype": "none",
    "svg.hashsalt": "stressrnn",  # so that the same figure gives the same file
    "text.hinting": "none",  # so that text has one width in every format
    "text.parse_math": False,  # users' names stay text
}
_SETTINGS = _ALWAYS | {
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    "axes.titlepad": 4,
    "axes.labelpad": 2.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "figure.constrained_layout.w_pad": 0.06,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 2.5,
    **{f"{axis}tick.major.{key}": v for axis in "xy" for key, v in (("width", 0.6), ("size", 2.5))},
    **{f"{axis}tick.major.pad": 2 for axis in "xy"},
}
_USUAL = Look()
_in_use = contextvars.ContextVar("look", default=_USUAL)


@contextlib.contextmanager
def applied(look: Look | None = None) -> Iterator[None]:
    """Figures made in this block have our style. Matplotlib's settings are restored after it."""
    look = look or _in_use.get()
    fonts = {"font.size": look.font_size, "font.family": list({look.font: 1, _USUAL.font: 1})}
    token = _in_use.set(look)
    try:
        with matplotlib.style.context(["default", _SETTINGS | fonts]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # names may be in any script
            yield
    finally:
        _in_use.reset(token)


class StyledFigure(Figure):
    """A figure that shows itself in a notebook, and whose text stays text wherever it is saved."""

    def __init__(self, height: float, wide: bool = True) -> None:
        """`height` is in inches, with the usual size of type."""
        look = _in_use.get()
        width = (look.width_mm if wide else look.column_mm) / _MM_IN_AN_INCH
        super().__init__((width, height * look.font_size / _USUAL.font_size), layout="constrained")

    def savefig(self, *arguments: Any, **options: Any) -> None:
        options.setdefault("dpi", PRINT_DPI)
        with matplotlib.rc_context(_ALWAYS):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png", dpi=_SCREEN_DPI)
        return png.getvalue()


def files_of(figure: Figure) -> dict[str, bytes]:
    """The figure as png, pdf and svg, with no date in them."""
    undated: dict[str, Any] = {"png": {}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}
    files = {}
    with applied():
        for ending, metadata in undated.items():
            file = io.BytesIO()
            figure.savefig(file, format=ending, dpi=PRINT_DPI, metadata=metadata)
            figure.set_layout_engine(None)  # the layout is settled
            files[ending] = file.getvalue()
    return files


def named(name: object, usual: str | None = None) -> str:
    """The study's own label for a metric, group or operator, or else the usual one."""
    return _in_use.get().labels.get(
        str(name), str(name).replace("_", " ") if usual is None else usual
    )


def colours(groups: Iterable[str]) -> dict[str, str]:
    """Give each group the colour that it has in a report.

    Args:
        groups: Their names. Naive is blue and resilient is orange, unless a study says otherwise.

    Returns:
        A colour for each.

    Example:
        >>> sr.plot.colours(["naive", "mine"])
        {'naive': '#0072B2', 'mine': '#E69F00'}
    """
    groups = list(groups)
    chosen = {group.lower(): colour for group, colour in _in_use.get().colours.items()}
    fixed = {"naive": BLUE, "resilient": ORANGE, "untrained": GREY} | chosen
    taken = {fixed.get(group.lower()) for group in groups}
    free = itertools.cycle([colour for colour in PALETTE if colour not in taken] or PALETTE)
    return {group: fixed.get(group.lower()) or next(free) for group in groups}


def grid(
    rows: int,
    columns: int,
    height: float = 1.9,
    *,
    wide: bool | None = None,
    sharex: Any = False,
    sharey: Any = False,
    width_ratios: Any = None,
    height_ratios: Any = None,
) -> tuple[Figure, Any]:
    """Make a figure of panels, at the width of a journal's column or page.

    Args:
        rows: Rows of panels.
        columns: Columns of panels.
        height: Of one row, in inches.
        wide: Whether it spans the page. By default it does if it has several columns.
        sharex, sharey, width_ratios, height_ratios: As for Matplotlib's `subplots`.

    Returns:
        The figure, and its axes as an array (row, column).

    Example:
        >>> figure, [[left, right]] = sr.plot.grid(1, 2)
    """
    with applied():
        figure = StyledFigure(height * rows + 0.3, columns > 1 if wide is None else wide)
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


def panels(count: int, in_a_row: int = 3, height: float = 1.9) -> tuple[Figure, list[Axes]]:
    """So many panels, in rows of about equal length."""
    rows = -(-count // in_a_row)
    figure, axes = grid(rows, -(-count // rows), height)
    for ax in axes.flat[count:]:
        ax.remove()
    return figure, list(axes.flat[:count])


def letter(axes: Iterable[Axes]) -> None:
    axes = list(axes)
    for mark, ax in zip(string.ascii_lowercase * (len(axes) > 1), axes, strict=False):
        ax.set_title(f"({mark}) {ax.get_title(loc='left')}", loc="left")


def legend(figure: Figure, entries: Mapping[str, Mapping[str, Any]]) -> None:
    """One legend under the figure, from each entry's line properties. The figure grows for it."""
    handles = [Line2D([], [], **properties) for properties in entries.values()]
    if handles:
        lettering.legend_below(figure, handles, list(map(named, entries)))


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

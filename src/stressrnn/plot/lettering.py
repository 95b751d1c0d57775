"""Fitting a figure's text to the room that it has, so that none collides or is cut off.

Text is measured in its own font. It is wrapped first, and turned, shortened or thinned only if that
is not enough. The figure grows taller for it. All lengths are in points.
"""

import functools
import itertools
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FixedLocator

IN_A_CELL, A_REMARK = "in a cell", "a remark"
"""Labels for the text within a panel. Numbers in cells are hidden if they do not fit."""
_LINE, _MOST_LINES = 1.25, 4  # the height of a line, in font sizes
_PASSES = 3
_LONGEST_NAME = 17  # along an axis, in font sizes
_ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"


def fit(figure: Figure) -> Figure:
    """Wrap and lay out in turn, since each changes the room for the other."""
    flat = [ax for ax in figure.axes if ax.name == "rectilinear"]
    panels = [_Panel(ax, ax) for ax in flat]
    panels += [_Panel(top, ax) for ax in flat for top in ax.child_axes if not isinstance(top, Axes)]
    height = figure.get_figheight()
    for _ in range(_PASSES):
        changed = [panel.refit() for panel in panels]
        if not any(changed):
            break
        rows = itertools.groupby(sorted(panels, key=lambda p: p.row), key=lambda p: p.row)
        extra = sum(max(panel.extra_height() for panel in row) for _, row in rows)
        figure.set_figheight(height + extra / 72)
        with warnings.catch_warnings(action="ignore"):  # that there is no room yet
            figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    for panel in panels:
        panel.thin_out()
    return figure


def legend_below(figure: Figure, handles: Sequence[Artist], names: Sequence[str]) -> None:
    font, room = FontProperties(), 72 * figure.get_figwidth() - 12
    beside = 4 * font.get_size_in_points()  # a handle, and the gaps around it
    names = [_wrapped(name, font, room - beside, 2) for name in names]
    widths = np.array([_width(name, font) + beside for name in names])

    def fits(columns: int) -> bool:
        return bool(sum(column.max() for column in np.array_split(widths, columns)) <= room)

    columns = max(filter(fits, range(1, len(names) + 1)), default=1)
    spacing: Any = {"handlelength": 2, "handletextpad": 0.5, "columnspacing": 1.3, "borderpad": 0}
    shown = figure.legend(
        handles, ["."] * len(names), loc="outside lower center", ncols=columns, **spacing
    )
    for text, name in zip(shown.get_texts(), names, strict=True):
        text.set_text(name)  # given directly, a name that starts with _ would be dropped
    extra_rows = -(-len(names) // columns) - 1
    figure.set_figheight(figure.get_figheight() + extra_rows * 1.6 * font.get_size_in_points() / 72)


class _Panel:
    """One axes, with its text as it was first given."""

    def __init__(self, ax: Any, host: Axes) -> None:
        """`host` is the axes itself or, for a second axis along its top, the one below."""
        self.ax, self.host = ax, host
        titles = [t for t in ax.get_children() if isinstance(t, Text) and t not in ax.texts]
        remarks = [text for text in ax.texts if text.get_label() == A_REMARK]
        self.across = {text: text.get_text() for text in (*titles, *remarks, ax.xaxis.label)}
        self.y_label = ax.get_ylabel()
        self.x_names, self.y_names = _names(ax.xaxis), _names(ax.yaxis)
        self.as_fitted: object = None
        self.row = round(host.get_position(original=True).y0, 3), ax is host

    def refit(self) -> bool:
        """Whether anything changed."""
        ax = self.ax
        width, height = np.array(self.host.bbox.size) * 72 / ax.figure.dpi
        for text, given in self.across.items():
            text.set_text(_wrapped(given, text.get_fontproperties(), width))
        ax.yaxis.label.set_text(_wrapped(self.y_label, ax.yaxis.label.get_fontproperties(), height))
        if self.x_names:
            self._fit_x_names()
        if self.y_names:
            self._fit_y_names()
        texts = [*self.across, ax.yaxis.label, *ax.get_xticklabels(), *ax.get_yticklabels()]
        before, self.as_fitted = self.as_fitted, [(t.get_text(), t.get_rotation()) for t in texts]
        return before != self.as_fitted

    def extra_height(self) -> float:
        """What wrapping and turning have added above and below it, beyond one spare line."""
        line = _LINE * self.ax.xaxis.label.get_size()
        wrapped = sum(text.get_text().count("\n") for text in self.across) * line
        ticks = [
            _width(t.get_text(), t.get_fontproperties())
            if t.get_rotation()
            else line * (t.get_text().count("\n") + 1)
            for t in self.ax.get_xticklabels()
        ]
        return max(0, wrapped + max(ticks, default=line) - 2 * line)

    def thin_out(self) -> None:
        """Hide what is still too crowded: some of the ticks' labels, or all numbers in cells."""
        self.host.apply_aspect()
        for axis, along in ((self.ax.xaxis, 0), (self.ax.yaxis, 1)):
            _thin_out(axis, self.host, along)
        corners = self.ax.transData.transform([(0, 0), (1, 1)]) * 72 / self.ax.figure.dpi
        cell = np.ptp(corners, axis=0)
        cells = [text for text in self.ax.texts if text.get_label() == IN_A_CELL]
        if any(_width(t.get_text(), t.get_fontproperties()) > 0.92 * cell[0] for t in cells):
            for text in cells:
                text.set_visible(False)

    def _fit_x_names(self) -> None:
        axis, names = self.ax.xaxis, self.x_names
        font, slots = (
            axis.get_major_ticks()[0].label1.get_fontproperties(),
            _slots(axis, self.host, 0),
        )
        size, on_top = font.get_size_in_points(), axis.get_ticks_position() == "top"
        wrapped = [
            _wrapped(name, font, slot - 3, 3) for name, slot in zip(names, slots, strict=True)
        ]
        turn: dict[str, Any] = {"rotation": 0, "ha": "center", "rotation_mode": "default"}
        if on_top:  # names of epochs, which have no room to be turned
            widths = np.array([_width(name, font) + 4 for name in names])
            gaps = np.abs(np.diff(_places(axis, self.host, 0)))
            wrapped = [
                text if slot > 3 * size or text == name else ""
                for text, name, slot in zip(wrapped, names, slots, strict=True)
            ]
            if np.all(widths[1:] + widths[:-1] <= 2 * gaps):
                wrapped = names  # a long one may use the room that its short neighbours leave
        elif any(a.split() != b.split() for a, b in zip(names, wrapped, strict=True)):
            lines = int(np.clip(slots.min() / (1.15 * _LINE * size), 1, 3))
            wrapped = [_wrapped(name, font, 11 * size, lines) for name in names]
            turn["rotation"] = 90
        axis.set_ticks(axis.get_majorticklocs(), wrapped, **turn)

    def _fit_y_names(self) -> None:
        axis = self.ax.yaxis
        font = axis.get_major_ticks()[0].label1.get_fontproperties()
        size = font.get_size_in_points()
        room = min(_LONGEST_NAME * size, 0.3 * 72 * self.ax.figure.bbox.width / self.ax.figure.dpi)
        lines = int(np.clip(_slots(axis, self.host, 1).min() / (_LINE * size), 1, 3))
        wrapped = [_wrapped(name, font, room, lines) for name in self.y_names]
        axis.set_ticks(axis.get_majorticklocs(), wrapped)


def _names(axis: Any) -> list[str]:
    """The labels of ticks that were set by hand."""
    if not isinstance(axis.get_major_locator(), FixedLocator):
        return []
    return list(map(str, axis.get_major_formatter().format_ticks(axis.get_majorticklocs())))


def _places(axis: Any, host: Axes, along: int) -> Any:
    """Of the ticks, on the page."""
    ticks = np.asarray(axis.get_majorticklocs(), float)
    points = np.ones((len(ticks), 2))
    points[:, along] = ticks
    return host.transData.transform(points)[:, along] * 72 / axis.figure.dpi


def _slots(axis: Any, host: Axes, along: int) -> Any:
    """The room for each tick's label: the distance to its nearest neighbour."""
    gaps = np.abs(np.diff(_places(axis, host, along)))
    whole = host.bbox.size[along] * 72 / axis.figure.dpi
    return np.minimum(np.r_[whole, gaps], np.r_[gaps, whole])


def _thin_out(axis: Any, host: Axes, along: int) -> None:
    ticks, low, high = (
        axis.get_majorticklocs(),
        *sorted(host.get_ylim() if along else host.get_xlim()),
    )
    names = list(map(str, axis.get_major_formatter().format_ticks(ticks)))
    if not names or axis.get_major_formatter().get_offset():
        return
    label, places = axis.get_major_ticks()[0].label1, _places(axis, host, along)
    font, lies_along = label.get_fontproperties(), (label.get_rotation() == 90) == bool(along)
    shown, end = list(names), -np.inf
    for k in (k for k in np.argsort(places) if low <= ticks[k] <= high):
        lines = names[k].count("\n") + 1
        size = (
            _width(names[k], font) + 2 if lies_along else lines * 1.12 * font.get_size_in_points()
        )
        if places[k] - size / 2 < end:
            shown[k] = ""
        else:
            end = places[k] + size / 2
    if shown != names:
        limits = axis.get_view_interval().copy()
        axis.set_ticks(ticks, shown)
        axis.set_view_interval(*limits, ignore=True)


@functools.lru_cache(maxsize=4096)
def _width(text: str, font: FontProperties) -> float:
    measure = text_to_path.get_text_width_height_descent
    return 1.01 * max(measure(line, font, ismath=False)[0] for line in text.split("\n"))


def _wrapped(text: str, font: FontProperties, room: float, most_lines: int = _MOST_LINES) -> str:
    """A word that is longer than a line is shortened, and so is the last line."""
    if not text or ("\n" not in text and _width(text, font) <= room):
        return text
    lines: list[str] = []
    for word in text.split():
        if lines and (len(lines) == most_lines or _width(f"{lines[-1]} {word}", font) <= room):
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return "\n".join(_shortened(line, font, room) for line in lines)


def _shortened(line: str, font: FontProperties, room: float) -> str:
    """From the middle, since long names often differ only at their ends."""
    kept, text = len(line), line
    while kept > 1 and (width := _width(text, font)) > room:
        kept = min(kept - 1, max(1, int(kept * room / width) + 1))
        tail = kept // 3
        text = f"{line[: kept - tail]}{_ELLIPSIS}{line[len(line) - tail :]}"
    return text

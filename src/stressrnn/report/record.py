"""What a report is made from: a run's results, and each experiment's view of them."""

import base64
import dataclasses
import io
import json
import sys
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import matplotlib.image
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from stressrnn._util import seeds
from stressrnn._util.errors import InputError
from stressrnn.experiments.data import Data
from stressrnn.experiments.experiment import Experiment
from stressrnn.experiments.outcomes import Analysis
from stressrnn.plot import lettering, style
from stressrnn.plot.look import Look

LEADING = ["experiment", "network", "group", "trained_under", "train_delta", "n_units"]
LEADING += ["stress", "delta", "delay_ms"]
TRAILING = ["metric", "value", "note", "engine"]
_PIXELS_IN_AN_INCH = 140  # on the page, where 7-point type then reads like small print
_MOST_FINDINGS_AS_ANSWER = 3


@dataclasses.dataclass(frozen=True)
class Told:
    """All that an experiment has to say, but for its figure."""

    heading: str
    method: str
    answer: list[str]
    findings: list[str]
    tests: pd.DataFrame
    tables: dict[str, pd.DataFrame]


@dataclasses.dataclass(frozen=True)
class Picture:
    files: dict[str, bytes]
    """By their endings."""
    caption: str
    width_px: int

    @classmethod
    def of(cls, figure: Figure, caption: str, look: Look) -> Self:
        with style.applied(look):
            files = style.files_of(figure)
        return cls(files, caption, round(figure.get_figwidth() * _PIXELS_IN_AN_INCH))


@dataclasses.dataclass(frozen=True)
class Saved:
    """What a user's own code made of an experiment's results. It holds for just those results."""

    told: Told
    picture: Picture | None

    @classmethod
    def of(cls, path: Path, data: Data) -> Self | None:
        try:
            saved = json.loads(path.read_bytes())
            if saved["results"] != _digest(data):
                return None
            tables = {name: pd.DataFrame(**table) for name, table in saved["tables"].items()}
            heading, method, answer, findings = saved["words"]
            told = Told(heading, method, answer, findings, pd.DataFrame(**saved["tests"]), tables)
            if saved["picture"] is None:
                return cls(told, None)
            encoded, caption, width_px = saved["picture"]
            files = {ending: base64.b64decode(encoded[ending]) for ending in ("png", "pdf", "svg")}
            return cls(told, Picture(files, caption, int(width_px)))
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    @staticmethod
    def to_bytes(section: "Section") -> bytes:
        told, picture = section.told, section.picture
        saved = {
            "results": _digest(section.data),
            "words": [told.heading, told.method, told.answer, told.findings],
            "tests": told.tests.to_dict("split"),
            "tables": {name: table.to_dict("split") for name, table in told.tables.items()},
            "picture": picture and list(dataclasses.astuple(picture)),
        }
        return json.dumps(saved, default=_as_text).encode()


def _digest(data: Data) -> str:
    return seeds.digest(data.metrics[["network", "metric", "value"]].to_numpy().tolist())


def _as_text(value: object) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


@dataclasses.dataclass(frozen=True, eq=False)
class Section:
    """One experiment. A network is in its data only once all of its measurements are."""

    name: str
    kind: str
    experiment: Experiment
    differs: dict[str, Any]
    has_the_papers_settings: bool
    data: Data
    n_expected: int
    n_done: int
    cautions: list[str]
    saved: Saved | None
    """Stands in for a user's class that is not at hand."""
    to_save: bool
    look: Look

    @cached_property
    def analysis(self) -> Analysis:
        if not self.n_done:
            return Analysis()
        with np.errstate(all="ignore"):  # runaway networks bring infinite values
            analysis = self.experiment.analyse(self.data)
        self._check("analyse", analysis, Analysis, "an Analysis")
        return analysis

    @cached_property
    def told(self) -> Told:
        if self.saved:
            return self.saved.told
        findings = [*self._said(self.experiment.sentences), *self.analysis.findings]
        return Told(
            heading=self.experiment.heading,
            method=self.experiment.method(),
            answer=self._said(self.experiment.plain_answer) or findings[:_MOST_FINDINGS_AS_ANSWER],
            findings=findings,
            tests=self.analysis.tests,
            tables={name: _flat(table) for name, table in self.analysis.tables.items()},
        )

    def _said(self, telling: Callable[[Data, Analysis], Iterable[str]]) -> list[str]:
        if not self.n_done:
            return []
        with np.errstate(all="ignore"):
            given = telling(self.data, self.analysis)
            return [given] if isinstance(given, str) else list(map(str, given))

    def figure(self) -> Figure | None:
        """A new one each time."""
        if self.saved:
            return _showing(self.saved.picture) if self.saved.picture else None
        if self.data.metrics.empty and not self.data.tables:
            return None
        with np.errstate(all="ignore"), style.applied(self.look):
            figure = self.experiment.figure(self.data, self.analysis)
            self._check("figure", figure, Figure | None, "a Matplotlib Figure")
            if isinstance(figure, style.StyledFigure):
                lettering.fit(figure)
        if figure is not None and figure.canvas.manager:  # made by pyplot, which would keep it
            sys.modules["matplotlib.pyplot"].close(figure)
        return figure

    @cached_property
    def picture(self) -> Picture | None:
        if self.saved:
            return self.saved.picture
        if (figure := self.figure()) is None:
            return None
        return self._pictured(figure, self.experiment.caption(self.data))

    def key_figure(self) -> tuple[Figure, str] | None:
        if self.saved or self.data.metrics.empty:
            return None
        with np.errstate(all="ignore"), style.applied(self.look):
            key = self.experiment.key_figure(self.data)
            return key and (lettering.fit(key[0]), key[1])

    @cached_property
    def key_picture(self) -> Picture | None:
        key = self.key_figure()
        return key and self._pictured(*key)

    def _pictured(self, figure: Figure, caption: str) -> Picture:
        counts = self.data.metrics.groupby("group", observed=True, sort=False)["network"].nunique()
        sizes = ", ".join(f"{n} {group}" for group, n in counts.items())
        lines = [text.get_text() for legend in figure.legends for text in legend.get_texts()]
        if "no memory" in lines:
            caption += ' "No memory" is the accuracy that could be reached without remembering.'
        return Picture.of(figure, f"{caption} Networks: {sizes}.".strip(), self.look)

    def _check(self, method: str, returned: object, kind: Any, in_words: str) -> None:
        if not isinstance(returned, kind):
            name = type(self.experiment).__name__
            raise InputError(f"{name}.{method} must return {in_words}, not {returned!r:.60}.")


def _flat(table: Any) -> pd.DataFrame:
    """With whatever its index says in columns, since the index is not written."""
    table = pd.DataFrame(table)
    if isinstance(table.columns, pd.MultiIndex):
        table = table.set_axis(
            [" ".join(map(str, parts)).strip() for parts in table.columns], axis=1
        )
    only_counts_rows = pd.api.types.is_integer_dtype(table.index) and table.index.name in (
        None,
        "row",
    )
    return table if only_counts_rows else table.reset_index()


def _showing(picture: Picture) -> Figure:
    pixels = matplotlib.image.imread(io.BytesIO(picture.files["png"]))
    height, width, _ = pixels.shape
    figure = style.StyledFigure(1)
    figure.set_size_inches(width / style.PRINT_DPI, height / style.PRINT_DPI)
    ax = figure.add_subplot()
    ax.imshow(pixels)
    ax.set_axis_off()
    return figure


@dataclasses.dataclass(frozen=True, eq=False)
class Record:
    study: dict[str, Any]
    look: Look
    networks: pd.DataFrame
    """One row for each planned network, with its training health."""
    curves: dict[str, pd.DataFrame]
    sections: list[Section]
    versions: list[str]
    damaged: list[Path]
    failures: list[str]

    @property
    def metrics(self) -> pd.DataFrame:
        return in_column_order(pd.concat([section.data.metrics for section in self.sections]))


def in_column_order(metrics: pd.DataFrame) -> pd.DataFrame:
    further = [column for column in metrics if column not in LEADING + TRAILING]
    return metrics.reindex(columns=LEADING + further + TRAILING)

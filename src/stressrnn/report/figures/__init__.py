"""One figure for each experiment, as PNG and as PDF with editable text."""

import dataclasses
import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib as mpl

from stressrnn.experiments import health
from stressrnn.report.figures import (
    controls,
    courses,
    curves,
    energy,
    geometry,
    learning,
    matrices,
    mechanisms,
    memory,
    response,
    screen,
    style,
    topology,
    tradeoff,
)
from stressrnn.report.record import Record

_DPI = 130
_BY_KIND: dict[str, Callable[[Any, Any, Any], style.Drawn]] = {
    "stress_response": response.stress_response,
    "psychometric": curves.psychometric,
    "delay": curves.delay,
    "own": curves.own,
    "mechanisms": mechanisms.mechanisms,
    "tradeoff": tradeoff.tradeoff,
    "geometry": geometry.geometry,
    "energy": energy.energy,
    "topology": topology.topology,
    "fixed_points": memory.fixed_points,
    "decoding": memory.decoding,
    "screen": screen.screen,
    "training_controls": controls.training_controls,
    "specificity": matrices.specificity,
    "untrained": mechanisms.mechanisms,
    "topology_nulls": topology.topology_nulls,
    "sweep": controls.sweep,
    "combinations": matrices.combinations,
    "recovery": courses.recovery,
    "plasticity": courses.plasticity,
}


@dataclasses.dataclass(frozen=True)
class Picture:
    png: bytes
    pdf: bytes
    caption: str
    width_px: int


def draw_all(record: Record) -> dict[str, Picture]:
    """By the experiment's name. One with no results yet has no figure."""
    pictures = {}
    with mpl.rc_context(mpl.rcParamsDefault | style.SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # users' names may be in any script
        if record.curves:
            pictures[health.NAME] = _saved(*learning.learning_curves(record))
        for section in record.sections:
            if len(section.data.metrics):
                draw = _BY_KIND[section.experiment.kind]
                pictures[section.name] = _saved(
                    *draw(section.experiment, section.data, section.analysis)
                )
    return pictures


def _saved(figure: Any, caption: str) -> Picture:
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=_DPI)
    figure.set_layout_engine("none")  # the layout is settled
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Picture(png.getvalue(), pdf.getvalue(), caption, round(figure.get_figwidth() * 105))

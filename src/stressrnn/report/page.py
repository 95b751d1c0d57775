"""report.html: one file that needs no network."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from stressrnn._util import files, pages
from stressrnn.experiments import prose
from stressrnn.report import health, methods
from stressrnn.report.record import Picture, Record, Section
from stressrnn.report.terms import TASKS, Glossary

_MOST_ROWS = 400
_TEST_COLUMNS = {
    "comparison": "Comparison",
    "metric": "Metric",
    "test": "Test",
    "n": "n",
    "estimate": "Estimate",
    "interval": "95% interval",
    "effect": "Effect size",
    "p": "p",
    "q": "q",
    "note": "Note",
}


PAPER = "paper_numbers"
"""The name of their picture."""


def render(
    record: Record,
    tables: Mapping[str, pd.DataFrame],
    pictures: Mapping[str, Picture],
    versions: Mapping[str, Any],
) -> str:
    statements = tables.get("statements")
    if statements is not None:
        statements = statements[statements["verdict"] != "not run"]
    return pages.template("stressrnn.report", "page.html", cell=cell, slug=files.slug).render(
        record=record,
        glossary=Glossary(),
        task=TASKS.get(record.sections[0].differs.get("task", record.study["task"]["kind"])),
        health=health.summary(record),
        cautions=health.of_the_run(record),
        gaps={s.name: list(map(prose.capitalised, health.gaps(s))) for s in record.sections},
        pictures=pictures,
        tests={section.name: _tests(section) for section in record.sections},
        cohorts=health.cohorts(record),
        statements=statements if statements is not None and len(statements) else None,
        paper_numbers=tables.get("paper_numbers"),
        methods=methods.paragraphs(record),
        versions=versions,
        engines={
            "Trained": sorted(set(record.networks["engine"]) - {""}),
            "Measured": sorted(set(tables["metrics"]["engine"]) - {"", "not recorded"}),
        },
        most_rows=_MOST_ROWS,
    )


def cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if value is None or (isinstance(value, float) and np.isnan(value)):
        return "\N{EN DASH}"
    if isinstance(value, float):
        whole = np.isfinite(value) and 1000 <= abs(value) < 1e7
        return prose.number(value, ",.0f" if whole else ".3g")
    return str(value)


def _tests(section: Section) -> pd.DataFrame:
    rows = []
    for test in section.told.tests.to_dict("records"):
        sizes = [f"{n:.0f}" for n in (test["n"], test["n_other"]) if not pd.isna(n)]
        undefined = f"{test['missing']} undefined values left out" if test["missing"] else ""
        interval = f"{cell(test['low'])} to {cell(test['high'])}"
        shown = {
            "n": " + ".join(sizes),
            "interval": None if np.isnan(test["low"]) else interval,
            "effect": f"{test['effect']} {test['effect_size']:.2f}" if test["effect"] else None,
            "note": "; ".join(filter(None, (undefined, test["note"]))),
        }
        rows.append({title: (test | shown)[key] for key, title in _TEST_COLUMNS.items()})
    return pd.DataFrame(rows)

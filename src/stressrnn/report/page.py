"""report.html: one file that needs no network."""

import base64
from collections.abc import Mapping
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from stressrnn import files
from stressrnn.experiments import prose
from stressrnn.report import methods
from stressrnn.report.figures import Picture
from stressrnn.report.record import Record, Section

_MOST_ROWS = 400
_TEST_COLUMNS = {
    **{"comparison": "Comparison", "metric": "Metric", "test": "Test", "n": "n"},
    **{"estimate": "Estimate", "interval": "95% interval", "effect": "Effect size"},
    **{"p": "p", "q": "q", "note": "Note"},
}


def render(
    record: Record,
    tables: Mapping[str, pd.DataFrame],
    pictures: Mapping[str, Picture],
    versions: Mapping[str, Any],
) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("stressrnn.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "cell": cell,
        "slug": files.slug,
        "base64": lambda b: base64.b64encode(b).decode(),
    }
    return pages.get_template("page.html").render(
        record=record,
        cautions=cautions(record),
        pictures=pictures,
        tests={section.name: _tests(section) for section in record.sections},
        cohorts=cohorts(record),
        statements=tables.get("statements"),
        paper_numbers=tables.get("paper_numbers"),
        methods=methods.paragraphs(record),
        versions=versions,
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


def cautions(record: Record) -> list[str]:
    """What makes an n smaller than planned, or a result less than it seems."""
    found = [
        f"Unfinished: {section.name} has {section.n_done:,} of its {section.n_expected:,} networks."
        for section in record.sections
        if section.n_done < section.n_expected
    ]
    found += [f"Damaged, and left out: {path.name}." for path in record.damaged[:20]]
    found += record.failures[:20]
    networks = record.networks
    trained = networks[~networks["cohort"].str.startswith("untrained")]
    for (group, cohort), rows in trained.groupby(["group", "cohort"], sort=False):
        if failed := (rows["status"] == "failed to learn").sum():
            worst = rows.loc[rows["accuracy"].idxmin()]
            found.append(
                f"{failed} of {len(rows)} {group} networks ({cohort}) are nearer to chance "
                f"({worst['chance']:.2g}) than to perfect before any stress, with accuracy down to "
                f"{worst['accuracy']:.3f}. They are kept in every result."
            )
    for section in record.sections:
        table = section.data.metrics
        diverged = table[(table["metric"] == "diverged_trials") & (table["value"] > 0)]
        if len(diverged):
            found.append(
                f"In {section.name}, {diverged['value'].sum():,.0f} trials of "
                f"{diverged['network'].nunique()} networks diverged. They count as wrong, and as "
                "infinite in other measures."
            )
        for why, rows in table[table["value"].isna()].groupby("note", sort=False):
            found.append(
                f"In {section.name}, {prose.listing(rows['metric'].unique())} could not be "
                f"computed for {rows['network'].nunique()} networks under some conditions: {why}."
            )
    return found


def cohorts(record: Record) -> pd.DataFrame:
    rows = []
    for (cohort, group), table in record.networks.groupby(["cohort", "group"], sort=False):
        measured = table[table["status"] != "not measured"]
        rows.append(
            {
                "Cohort": cohort,
                "Group": group,
                "Planned": len(table),
                "Measured": len(measured),
                "Failed to learn": int((table["status"] == "failed to learn").sum()),
                "Mean accuracy": measured["accuracy"].mean(),
                "Lowest": measured["accuracy"].min(),
                "Steps skipped": int(measured["skipped_steps"].sum()),
                "Trials diverged": int(measured["diverged_trials"].sum()),
            }
        )
    return pd.DataFrame(rows)


def _tests(section: Section) -> pd.DataFrame:
    rows = []
    for test in section.analysis.tests.to_dict("records"):
        sizes = [f"{n:.0f}" for n in (test["n"], test["n_other"]) if not pd.isna(n)]
        undefined = f"{test['missing']} undefined values left out" * bool(test["missing"])
        shown = {
            "n": " + ".join(sizes),
            "interval": None
            if np.isnan(test["low"])
            else f"{cell(test['low'])} to {cell(test['high'])}",
            "effect": f"{test['effect']} {test['effect_size']:.2f}" if test["effect"] else None,
            "note": "; ".join(filter(None, (undefined, test["note"]))),
        }
        rows.append({title: (test | shown)[key] for key, title in _TEST_COLUMNS.items()})
    return pd.DataFrame(rows)

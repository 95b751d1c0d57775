"""The tables of a run folder, as CSV."""

import numpy as np
import pandas as pd

from stressrnn._util import files
from stressrnn.analysis.values import describe
from stressrnn.replication import agreement, numbers, statements
from stressrnn.report.record import TRAILING, Record


def gather(record: Record) -> dict[str, pd.DataFrame]:
    """Every table, by its file's name. Those of an experiment start with the experiment's."""
    gathered = {"metrics": record.metrics, "networks": record.networks, "summary": _summary(record)}
    gathered["tests"] = tests(record)
    gathered |= {f"training_{name}": table for name, table in record.curves.items()}
    papers = {
        section.kind: section.data
        for section in reversed(record.sections)
        if section.has_the_papers_settings
    }
    if any(statement.kind in papers for statement in statements.STATEMENTS):
        with np.errstate(all="ignore"):  # runaway networks bring infinite values
            gathered["statements"], gathered["statement_parts"] = statements.judge(papers)
            gathered["statements"]["provisional"] = not all(
                section.data.finished for section in record.sections
            )
            gathered["paper_numbers"] = numbers.compare(papers)
            gathered["paper_agreement"] = agreement.summary(gathered["paper_numbers"])
    for section in record.sections:
        for name, table in (section.data.tables | section.told.tables).items():
            stem = files.slug(section.name)
            file = stem if name == section.kind else f"{stem}_{files.slug(str(name))}"
            while file in gathered:
                file += "_"
            gathered[file] = table
    return {name: table for name, table in gathered.items() if len(table) or name == "metrics"}


def tests(record: Record) -> pd.DataFrame:
    by_experiment = {section.name: section.told.tests for section in record.sections}
    return pd.concat(by_experiment, names=["experiment", "row"]).reset_index("experiment")


def _summary(record: Record) -> pd.DataFrame:
    """Each cohort's values under each condition."""
    rows = []
    for section in record.sections:
        table = section.data.metrics
        keys = [column for column in table if column not in ("network", *TRAILING)] + ["metric"]
        for labels, values in table.groupby(keys, dropna=False, observed=True, sort=False)["value"]:
            rows.append(dict(zip(keys, labels, strict=True)) | describe(values))
    summary = pd.DataFrame(rows)
    last = [column for column in ("metric", *describe(pd.Series([]))) if column in summary]
    return summary[[column for column in summary if column not in last] + last]

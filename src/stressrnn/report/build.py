"""Write a run folder's tables, figures and page, and sum them up for the terminal."""

import importlib.metadata
import json
from pathlib import Path

import numpy as np
import pandas as pd

from stressrnn import files
from stressrnn.report import figures, health, page, record, tables
from stressrnn.study import format_1
from stressrnn.study.export import open_folder
from stressrnn.study.folder import PLAN

_LIBRARIES = ("stressrnn", "pandas", "scipy", "statsmodels", "matplotlib")
_HEADLINE_ROWS = 12


def build(path: Path) -> list[str]:
    """Returns a short table of results, any cautions, and the report's path."""
    folder = open_folder(path)
    plan = folder.plan()
    with format_1.blaming(plan, path / PLAN):
        run = record.read(folder, plan)
        with np.errstate(all="ignore"):  # runaway networks bring infinite values
            gathered = tables.gather(run)
            pictures = figures.draw_all(run)
        versions = {
            "computed_with": run.versions,
            "reported_with": ", ".join(f"{n} {importlib.metadata.version(n)}" for n in _LIBRARIES),
        }
        cautions = health.cautions(run)
        html = page.render(run, gathered, pictures, versions, cautions)
        summary = ["", *_headlines(run, gathered), *cautions[:_HEADLINE_ROWS]]
    outputs = {f"tables/{name}.csv": tables.to_csv(table) for name, table in gathered.items()}
    for name, picture in pictures.items():
        outputs[f"figures/{files.slug(name)}.png"] = picture.png
        outputs[f"figures/{files.slug(name)}.pdf"] = picture.pdf
    outputs["versions.json"] = json.dumps(versions, indent=2).encode()
    outputs["report.html"] = html.encode()
    folder.replace_report(outputs, n_values=len(gathered["metrics"]))
    if folder.earlier:
        summary.append(f"The last report had results that this lacks. It is in {folder.earlier}.")
    return [*summary, f"Report: {path / 'report.html'}"]


def _headlines(run: record.Record, gathered: dict[str, pd.DataFrame]) -> list[str]:
    responses = [s for s in run.sections if s.experiment.kind == "stress_response" and s.n_done]
    if responses:
        shown = ["accuracy", "r_e", "h_i_to_e", "ei_ratio"]
        by = responses[0].data.metrics.groupby(["group", "stress", "delta"], sort=False)
        table = pd.DataFrame(
            {"group": group, "stress": stress, "delta": delta, "n": rows["network"].nunique()}
            | {metric: rows.loc[rows["metric"] == metric, "value"].mean() for metric in shown}
            for (group, stress, delta), rows in by
        )
        title = f"Means over networks, in {responses[0].name}:"
    else:
        title = "Unstressed, after training:"
        table = health.cohorts(run)[["Cohort", "Measured", "Mean accuracy"]].rename(
            columns=str.lower
        )
    lines = [title, table.head(_HEADLINE_ROWS).map(page.cell).to_string(index=False), ""]
    lines += [
        f"{s.analysis.findings[0]}\n"
        for s in run.sections
        if s.experiment.kind == "screen" and s.n_done
    ]
    if "statements" in gathered:
        counts = gathered["statements"]["verdict"].value_counts()
        tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
        lines.append(f"The paper's 18 statements: {tally}.")
    return lines

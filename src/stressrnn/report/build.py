"""Write a run folder's tables, figures and page, and sum them up for the terminal."""

import importlib.metadata
import json
from pathlib import Path

import numpy as np
import pandas as pd

from stressrnn import files
from stressrnn.report import figures, health, page, record, tables
from stressrnn.study.folder import RunFolder

_LIBRARIES = ("stressrnn", "pandas", "scipy", "statsmodels", "matplotlib")
_HEADLINE_ROWS = 12


def build(path: Path) -> list[str]:
    """Returns a short table of results, any cautions, and the report's path."""
    folder = RunFolder.open(path)
    run = record.read(folder)
    with np.errstate(all="ignore"):  # runaway networks bring infinite values
        gathered = tables.gather(run)
        pictures = figures.draw_all(run)
    for name, table in gathered.items():
        folder.write(f"tables/{name}.csv", tables.to_csv(table))
    for name, picture in pictures.items():
        folder.write(f"figures/{files.slug(name)}.png", picture.png)
        folder.write(f"figures/{files.slug(name)}.pdf", picture.pdf)
    versions = {
        "computed_with": run.versions,
        "reported_with": ", ".join(f"{n} {importlib.metadata.version(n)}" for n in _LIBRARIES),
    }
    folder.write("versions.json", json.dumps(versions, indent=2).encode())
    cautions = health.cautions(run)
    html = page.render(run, gathered, pictures, versions, cautions)
    report = folder.write("report.html", html.encode())
    return ["", *_headlines(run, gathered), *cautions[:_HEADLINE_ROWS], f"Report: {report}"]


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

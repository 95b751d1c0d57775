"""A report's files, and a summary of it for the terminal."""

import importlib.metadata
import json

import pandas as pd
from matplotlib.figure import Figure

from stressrnn._util import pages
from stressrnn._util.files import slug
from stressrnn.experiments.health import NAME as TRAINING
from stressrnn.plot import lettering, style
from stressrnn.replication import agreement
from stressrnn.report import health, learning, page
from stressrnn.report.record import Picture, Record

KEY = ".key"
"""Follows an experiment's name, for its simpler figure that can open a report."""
_LIBRARIES = ("stressrnn", "pandas", "scipy", "statsmodels", "matplotlib")
_HEADLINE_ROWS = 12
_NETWORKS_IN_THE_PAPER = 50


def files(run: Record, gathered: dict[str, pd.DataFrame]) -> dict[str, bytes]:
    """The tables, the figures and the page, by their paths in a run folder."""
    pictures = {section.name: section.picture for section in run.sections if section.picture}
    if curves := learning.figure(run):
        pictures[TRAINING] = Picture.of(curves, learning.caption(run), run.look)
    if "paper_numbers" in gathered and any(section.picture for section in run.sections):
        drawn = agreement_figure(run, gathered["paper_numbers"])
        pictures[page.PAPER] = Picture.of(drawn, agreement.CAPTION, run.look)
    versions = {
        "computed_with": run.versions,
        "reported_with": ", ".join(f"{n} {importlib.metadata.version(n)}" for n in _LIBRARIES),
    }
    outputs = {f"tables/{name}.csv": pages.to_csv(table) for name, table in gathered.items()}
    named = {slug(name): picture for name, picture in pictures.items()}
    if key := run.sections[0].key_picture:
        named[slug(run.sections[0].name) + KEY] = key
    for name, picture in named.items():
        outputs |= {f"figures/{name}.{ending}": file for ending, file in picture.files.items()}
    outputs["versions.json"] = json.dumps(versions, indent=2).encode()
    outputs["report.html"] = page.render(run, gathered, pictures, versions).encode()
    return outputs


def agreement_figure(run: Record, paper_numbers: pd.DataFrame) -> Figure:
    with style.applied(run.look):
        return lettering.fit(agreement.figure(paper_numbers))


def summary(run: Record, gathered: dict[str, pd.DataFrame]) -> list[str]:
    """A short table of results, and any cautions."""
    return ["", *_headlines(run, gathered), *health.cautions(run)[:_HEADLINE_ROWS]]


def _headlines(run: Record, gathered: dict[str, pd.DataFrame]) -> list[str]:
    responses = [s for s in run.sections if s.kind == "stress_response" and s.n_done]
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
        title = "Without stress:"
        table = health.cohorts(run)[["Group", "Cohort", "Measured", "Mean accuracy"]].rename(
            columns=str.lower
        )
    lines = [title, table.head(_HEADLINE_ROWS).map(page.cell).to_string(index=False), ""]
    leading = [s for k, s in enumerate(run.sections) if k == 0 or s.kind in ("screen", "recipes")]
    lines += [f"{s.told.heading}\n{s.told.answer[0]}\n" for s in leading if s.told.answer]
    if "statements" in gathered:
        lines.append(_tally(run, gathered["statements"]))
    return lines


def _tally(run: Record, statements: pd.DataFrame) -> str:
    counts = statements["verdict"].value_counts()
    tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
    so_far = ", until the run is finished" if statements["provisional"].any() else ""
    told = f"The paper's 18 statements{so_far}: {tally}."
    largest = run.networks["cohort"].value_counts().max()
    if "inconclusive" in counts and largest < _NETWORKS_IN_THE_PAPER:
        told += (
            f" A cohort here has {largest} of the paper's {_NETWORKS_IN_THE_PAPER} networks, "
            "so more may settle the inconclusive ones."
        )
    return told

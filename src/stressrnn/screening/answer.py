"""`screen`: from a lab's table to the mechanisms that could explain it."""

import dataclasses
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from stressrnn._util.errors import InputError, choose, suggests_keywords
from stressrnn._util.settings import as_list
from stressrnn.screening import estimates, figure, measures, page, recordings, verdict
from stressrnn.screening import reference as references
from stressrnn.screening.candidates import OF_PV_AND_SST
from stressrnn.screening.fit import fit
from stressrnn.screening.likelihood import Changes
from stressrnn.screening.reference import Reference
from stressrnn.screening.verdict import Screen
from stressrnn.stress.names import spelling


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Answer(Screen):
    """A `Screen` of a table of recordings, with what was read from it.

    Attributes:
        how_read: What each column was taken for, and what was compared.
        means: Each measure's mean over animals in each condition, with its SEM and n.
        changes: Each change from the control, in percent, with its 95% interval.
        notes: What limits the answer.

    Example:
        >>> sr.screen(sr.examples.table(), pairs=False).means.shape
        (12, 5)
    """

    how_read: list[str]
    means: pd.DataFrame
    changes: pd.DataFrame
    notes: list[str]
    recordings: recordings.Recordings
    reference: Reference
    chance: float

    def sentences(self) -> list[str]:
        return super().sentences() + self.notes

    def figure(self) -> Figure:
        """Draw the data beside the predictions of the leading hypotheses.

        Returns:
            A Matplotlib figure, with a panel for each measure.

        Example:
            >>> len(sr.screen(sr.examples.table(), pairs=False).figure().axes)
            6
        """
        return figure.data_and_predictions(self, self.changes, self.recordings, self.chance)

    def save(self, out: str | Path) -> Path:
        """Write the one-page report, with its figure and tables.

        Args:
            out: A new folder, or that of an earlier screen.

        Returns:
            The report's file.

        Example:
            >>> sr.screen(sr.examples.table(), pairs=False).save("runs/mice").name
            'report.html'
        """
        return page.write(self, Path(out).expanduser())


@suggests_keywords
def screen(
    data: str | Path | pd.DataFrame,
    *,
    control: str | float | None = None,
    treated: str | None = None,
    columns: Mapping[str, str] | None = None,
    where: Mapping[str, object] | None = None,
    sheet: str | None = None,
    chance: float = 0.5,
    reference: Reference | str | Path | None = None,
    candidates: Iterable[str] | None = None,
    pairs: bool = True,
) -> Answer:
    """Ask which changes to a circuit could explain a table of recordings. Nothing is trained.

    Args:
        data: A CSV, TSV or Excel file, or a DataFrame, with a row for each cell, animal or trial.
        control: The control group, where its name does not tell.
        treated: The group to compare with it, where there are several.
        columns: Your headings by our names, such as `{"animal": "subjid"}`.
        where: The rows that count, by their labels, such as `{"region": "PFC"}`. A list allows any.
        sheet: The sheet of a workbook, where several hold tables.
        chance: The accuracy of guessing in your task.
        reference: From `sr.analysis.reference`, or its file, in place of the shipped one.
        candidates: Some of the reference's, to try alone. By default, all.
        pairs: Whether to try each two candidates together too.

    Returns:
        An `Answer`.

    Example:
        >>> sr.screen(sr.examples.table(), pairs=False).consistent[0]
        'w_i_to_e_up'
    """
    if not 0 <= chance < 1:
        raise InputError(f"chance must be a share from 0 to below 1, such as 0.25, not {chance}.")
    named = None if control is None else str(control)
    read = recordings.read(data, columns or {}, named, treated, sheet, where or {})
    if not isinstance(reference, Reference):
        reference = references.shipped() if reference is None else references.load(reference)
    estimated = estimates.estimate(read, chance)
    if estimated.changes is None:
        found = verdict.withheld(list(reference.deltas), "no measure of the table can be used")
    else:
        reference = _suited(reference, estimated.changes, candidates)
        found = fit(estimated.changes, reference, pairs)
    return Answer(
        **vars(found),
        how_read=[*read.how_read, *_design(read, estimated.table)],
        means=estimates.means(read),
        changes=estimated.table,
        notes=[*read.notes, *estimated.notes, *_cautions(read)],
        recordings=read,
        reference=reference,
        chance=chance,
    )


def _suited(reference: Reference, changes: Changes, candidates: Any) -> Reference:
    """The candidates to try, in the networks that have these measures."""
    if candidates is not None:
        names = [choose(spelling(n), reference.deltas, "candidate") for n in as_list(candidates)]
    elif any(name.endswith(("_pv", "_sst")) for name in changes.measures):
        names = list(reference.deltas)
    else:
        names = [n for n in reference.deltas if n not in OF_PV_AND_SST] or list(reference.deltas)
    for name in changes.needs():
        if not reference.having([name]).any():
            raise InputError(f"no network of the reference has the {measures.in_words(name)}.")
    return reference.among(names).only(reference.having(changes.needs()))


def _design(read: recordings.Recordings, changes: pd.DataFrame) -> list[str]:
    said = [
        f"The unit of the statistics is the {read.unit}, of which there are {len(read.values):,}."
    ]
    if len(changes) and changes["paired"].any():
        said.append(f"The same {read.unit}s are in both conditions, so the comparison is paired.")
    return said


def _cautions(read: recordings.Recordings) -> list[str]:
    if read.unit == "animal":
        return []
    return [
        f"The table names no animals, so its {read.unit}s are the units. Those of one animal are "
        "alike, so the errors are too small, and the answer is surer than it should be."
    ]

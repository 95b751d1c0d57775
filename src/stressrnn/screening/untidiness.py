"""Rows that are not data, and signs that a sheet holds more than one plain table."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from stressrnn._util.errors import InputError, choose
from stressrnn.screening import cells, headings
from stressrnn.screening.sheets import Knows, Sheet

_MOST_KINDS = 8
_MARK_ROWS = ("exclude", "excluded", "include", "included", "outlier", "reject", "rejected")
_NAME_TREATMENTS = ("drug", "compound", "virus", "manipulation")


def squashed(text: object) -> str:
    return " ".join(str(text).casefold().split())


def selected(columns: list[pd.Series], where: Mapping[str, object]) -> list[pd.Series]:
    """The rows with any of the wanted labels. A column that is left with one label is dropped."""
    for heading, wanted in where.items():
        by_heading = {str(column.name): column for column in columns}
        labels = cells.labels(by_heading[choose(heading, by_heading, "column of labels")])
        typed = wanted if isinstance(wanted, list | tuple) else [wanted]
        chosen = [choose(each, labels.unique(), f"value of {labels.name!r}:") for each in typed]
        rows = labels.isin(chosen)
        columns = [c[rows] for c in columns if c.name != labels.name or len(chosen) > 1]
    return columns


def check_above(sheet: Sheet, knows: Knows) -> None:
    for above, heading in list(zip(sheet.above, sheet.headings, strict=False))[1:]:
        if knows(heading) and _names_a_block(above):
            raise InputError(
                f"{above!r} stands above the heading {heading!r}. Put the headings in one row, as "
                f"in '{above} {heading}'."
            )


def other_rows(of_labels: Sequence[pd.Series], of_values: Sequence[pd.Series]) -> pd.Index:
    """Those that repeat the headings, or that sum up the rows above them."""
    repeats: pd.Series = functools.reduce(
        np.logical_or, (_are(column, {squashed(column.name)}) for column in of_labels)
    )
    for column in of_values:
        differs = ~_are(column[repeats], {squashed(column.name)})
        if differs.any():
            problem = (
                "a second table starts here, with the heading {}. Give it a column of its own."
            )
            raise cells.at(column[repeats], differs, problem)
    summaries = np.any([_are(column, set(headings.SUMMARIES)) for column in of_labels], axis=0)
    if summaries.any():
        summaries |= np.any([_are(column, {"n"}) for column in of_labels], axis=0)
    return repeats.index[repeats | summaries]


def check_titles(columns: Sequence[pd.Series], rows_with_values: pd.Index) -> None:
    """A title between rows, such as Interneurons, says something that no column does."""
    index = columns[0].index
    between = index[~index.isin(rows_with_values) & (index < rows_with_values.max())]
    labels = [cells.labels(column.loc[between]) for column in columns]
    alone = np.sum([each != "" for each in labels], axis=0) == 1
    for each in labels:
        is_a_title = cells.for_each_value(each, _names_a_block).astype(bool) & alone
        if is_a_title.any():
            problem = "{} is a title for the rows below it. Give it in a column, on each of them."
            raise cells.at(each, is_a_title, problem)


def averaged_over(
    unused: Sequence[pd.Series], condition: pd.Series, has_cell_types: bool
) -> list[str]:
    """Notes on unused columns that vary within a condition. Any that must matter is refused."""
    notes = []
    for column in unused:
        if len(pd.unique(column.loc[condition.index])) > 3 * _MOST_KINDS:
            continue
        labels = cells.labels(column.loc[condition.index])
        kinds, name = labels.unique().tolist(), str(column.name)
        if len(kinds) > _MOST_KINDS or labels.groupby(condition.to_numpy()).nunique().max() < 2:
            continue
        listed = ", ".join(map(repr, kinds))
        fix = f"Pick rows with --where {f'{name}={kinds[0]}'!r}"
        if not has_cell_types and len(set(map(headings.cell_type_of, kinds)) - {None}) > 1:
            raise InputError(
                f"is {name!r} ({listed}) the cell type? Add --column cell_type={name!r}."
            )
        is_a_design = any(map(headings.is_a_control, kinds))
        if is_a_design or squashed(name) in (*_MARK_ROWS, *_NAME_TREATMENTS):
            raise InputError(
                f"the column {name!r} ({listed}) divides the rows of one condition, which would be "
                f"averaged together. {fix}, or delete the column."
            )
        if pd.to_numeric(labels[labels != ""], errors="coerce").isna().all() and "" not in kinds:
            notes.append(f"{name!r} ({listed})")
    more = f", and {len(notes) - 3} more" if len(notes) > 3 else ""
    told = f"Rows are averaged over {', '.join(notes[:3])}{more}. To pick some, use --where."
    return [told] if notes else []


def check_units(named: Mapping[str, Sequence[object]]) -> None:
    """By measure, the texts that may state its unit."""
    for measure, texts in named.items():
        units = {frozenset(headings.words_of(text)) & set(headings.UNITS) for text in texts}
        if len(stated := sorted(" ".join(unit) for unit in units if unit)) > 1:
            raise InputError(
                f"the {measure} is given in several units: {', '.join(stated)}. Use one."
            )


def _are(column: pd.Series, marks: set[str]) -> pd.Series:
    return cells.for_each_value(column, lambda c: squashed(c).rstrip(":") in marks).astype(bool)


def _names_a_block(text: object) -> bool:
    words = [word for word in headings.words_of(text) if len(word) > 1]
    return len(words) < 4 and any(
        headings.cell_type_of(w) or headings.is_a_control(w) for w in words
    )

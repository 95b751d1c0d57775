"""The cells of one column, as numbers or as labels. An error names the first row at fault."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from stressrnn._util.errors import InputError

_MISSING = (
    "",
    "na",
    "n/a",
    "#n/a",
    "nan",
    "<na>",
    "nat",
    "nd",
    "n.d.",
    "null",
    "-",
    ".",
    "\N{EN DASH}",
    "\N{EM DASH}",
)
_OUTCOMES = {
    **dict.fromkeys(("true", "yes", "y", "correct", "hit"), 1.0),
    **dict.fromkeys(("false", "no", "n", "incorrect", "wrong", "error", "miss"), 0.0),
}
_EITHER_WAY = r"[-+]?[1-9]\d{0,2}MARK\d{3}"  # thousands, or three decimals
_GROUPED = r"[-+]?[1-9]\d{0,2}(MARK\d{3})+(POINT\d*)?"


def at(cells: pd.Series, where: Any, problem: str) -> InputError:
    """An error about the first of the cells for which `where` is true."""
    row = cells.index[np.argmax(np.asarray(where))]
    value = cells[np.asarray(where)].iloc[0]
    return InputError(
        f"row {row}, column {cells.name!r}: {problem.replace('{}', repr(value)[:60])}"
    )


def for_each_value(cells: pd.Series, function: Callable[[Any], Any]) -> pd.Series:
    """`map`, with one call for each different value."""
    codes, values = pd.factorize(cells, use_na_sentinel=False)
    results = np.array([function(value) for value in values], object)
    return pd.Series(results[codes], cells.index, object, cells.name)


def labels(cells: pd.Series) -> pd.Series:
    """Each in its first spelling, whatever its letter case and spaces. "" if empty."""
    spellings: dict[str, str] = {}

    def label(value: Any) -> str:
        text = " ".join(str(value).split())
        text = re.sub(r"^(\d+)\.0$", r"\1", text)  # a workbook keeps 7 as 7.0
        if value is None or text.casefold() in _MISSING:
            return ""
        return spellings.setdefault(text.casefold(), text)

    return for_each_value(cells, label)


def numbers(cells: pd.Series, has_decimal_commas: bool, of_outcomes: bool = False) -> pd.Series:
    """NaN where a cell is empty. A number with a percent sign is divided by 100."""
    values = pd.to_numeric(cells, errors="coerce").astype(float)
    if has_decimal_commas and (values.abs() >= 100).any():
        _check_points(cells[values.notna()])
    typed = cells[values.isna() & cells.notna()].astype(str)
    text = typed.str.casefold().str.replace(r"[\s']", "", regex=True)
    text = text[~text.isin(_MISSING)].str.replace("\N{MINUS SIGN}", "-")
    if len(text):
        bare = text.str.removesuffix("%")
        if bare.str.contains(",").any():
            bare = _without_commas(bare, cells, values, has_decimal_commas)
        read = pd.to_numeric(bare, errors="coerce") / np.where(text.str.endswith("%"), 100, 1)
        if of_outcomes:
            read = read.fillna(text.map(_OUTCOMES))
        if read.isna().any():
            problem = "{} is not a plain number. Put units in the heading, and leave gaps empty."
            raise at(cells[text.index], read.isna(), problem)
        values[text.index] = read
    if (too_large := values.abs() > 1e30).any():
        raise at(cells, too_large, "{} is not a finite number.")
    return values


def _check_points(cells: pd.Series) -> None:
    """Where 900 stands beside 1.100, and no other point shows otherwise, that may be 1,100."""
    pointed = cells[cells.astype(str).str.contains(".", regex=False)].astype(str).str.strip()
    if len(pointed) and pointed.str.fullmatch(_EITHER_WAY.replace("MARK", "[.]")).all():
        raise at(pointed, pointed != "", "the point in {} may mark thousands. Remove such points.")


def _without_commas(
    text: pd.Series, cells: pd.Series, plain: pd.Series, has_decimal_commas: bool
) -> pd.Series:
    """Commas are decimal, or they divide thousands. The column must show which."""

    def like(pattern: str, mark: str, of: pd.Series = text) -> pd.Series:
        point = "," if mark == "." else "."
        return of.str.fullmatch(pattern.replace("MARK", f"[{mark}]").replace("POINT", f"[{point}]"))

    has_comma, divided = text.str.contains(","), like(_GROUPED, ",")
    if has_decimal_commas or (has_comma & ~divided).any():
        as_text = cells[plain.notna()].map(lambda cell: cell if isinstance(cell, str) else "")
        if (unclear := like(_EITHER_WAY, ".", as_text.astype(str))).any():
            problem = "{} stands among decimal commas, so its point may mark thousands. Retype it."
            raise at(cells[as_text.index], unclear, problem)
        ungrouped = text.where(~like(_GROUPED, "."), text.str.replace(".", ""))
        return ungrouped.str.replace(",", ".")
    unclear = like(_EITHER_WAY, ",")
    if (divided & ~unclear).any() or (plain % 1 > 0).any():
        return text.str.replace(",", "")
    problem = "the comma in {} may be decimal, or mark thousands. Use a decimal point."
    raise at(cells[text.index], unclear, problem)

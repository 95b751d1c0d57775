"""Which rows are the control, and which the treatment or its doses."""

import dataclasses

import numpy as np
import pandas as pd
from jaxtyping import Integer

from stressrnn._util.errors import InputError, choose
from stressrnn.screening import cells, headings

MOST_DOSES = 8
"""Beyond these, neighbouring doses are pooled."""


@dataclasses.dataclass(frozen=True, eq=False)
class Conditions:
    of_rows: Integer[np.ndarray, " row"]
    """0 for the control, then 1, 2 and so on by rising dose. -1 for rows that are left out."""
    names: list[str]
    said: str


def assign(
    group: pd.Series | None, dose: pd.Series | None, control: str | None, treated: str | None
) -> Conditions:
    """From a label and a number for each row, either of which the table may lack."""
    if dose is not None and dose.nunique(dropna=False) < 2:
        dose = None
    if group is not None and dose is not None and group.nunique() < 2:
        group = None
    if dose is not None and group is None:
        return _by_dose(dose, _number(control, dose))
    if group is None:
        raise InputError(
            "no column tells the control from the treatment. It needs a `group`, or a `dose` with "
            "two values or more. Name yours, as in --column group=Condition."
        )
    if (group == "").any():
        raise cells.at(group, group == "", "the cell is empty. Give every row its group.")
    names = group.unique().tolist()
    if len(names) < 2:
        raise InputError(
            f"the only group is {names[0]!r}. The screen needs a control and a treatment."
        )
    control = _control(names, control)
    if dose is None:
        treated = _treated(names, control, treated)
        of_rows = np.select([group == control, group == treated], [0, 1], -1)
        return Conditions(of_rows, [control, treated], f"{treated} is compared with {control}.")

    if dose[group == control].nunique() > 1:
        raise InputError(
            f"the control group {control!r} has several doses, so the table holds two experiments. "
            "Keep one group with its doses, or one dose with its groups."
        )
    others = group != control
    groups_name_doses = dose[others].groupby(group[others].to_numpy()).nunique().max() == 1
    if treated or not (groups_name_doses and dose[others].nunique() == len(names) - 1):
        others = group == _treated(names, control, treated)
    if (undosed := others & ~(dose > 0)).any():
        raise cells.at(dose, undosed, "this row is not in the control group, but it has no dose.")
    used = others | (group == control)
    by_dose = _by_dose(dose.where(others, 0)[used], 0)
    of_rows = np.full(len(group), -1)
    of_rows[used] = by_dose.of_rows
    return Conditions(
        of_rows, [control, *by_dose.names[1:]], f"{control} is the control. {by_dose.said}"
    )


def _control(names: list[str], given: str | None) -> str:
    if given is not None:
        return choose(given, names, "control group")
    if len(likely := [name for name in names if headings.is_a_control(name)]) != 1:
        raise InputError(
            f"which of {_listed(names)} is the control? Say so, as in --control {names[0]!r}."
        )
    return likely[0]


def _treated(names: list[str], control: str, given: str | None) -> str:
    others = [name for name in names if name != control]
    if given is not None:
        return choose(given, others, "treated group")
    if len(others) > 1:
        raise InputError(
            f"beside the control there are {_listed(others)}. Screen one at a time, as in "
            f"--treated {others[0]!r}. If they are doses, give them as numbers in a column `dose`."
        )
    return others[0]


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return ", ".join(map(repr, names[:8])) + more


def _number(control: str | None, dose: pd.Series) -> float:
    if control is None or headings.is_a_control(control):
        if dose.min() > 0:
            raise InputError(
                f"no row has a dose of 0. For the lowest, add --control {dose.min():g}."
            )
        return 0
    if pd.to_numeric(control, errors="coerce") != dose.min():
        raise InputError(f"the control must be the lowest dose, {dose.min():g}, not {control!r}.")
    return dose.min()


def _by_dose(dose: pd.Series, control: float) -> Conditions:
    if not (usable := dose >= 0).all():
        raise cells.at(dose, ~usable, "every row needs a dose, of 0 or more.")
    levels = np.unique(dose[dose > control])
    pools = np.array_split(levels, min(len(levels), MOST_DOSES))
    names = [" to ".join(dict.fromkeys(f"{end:g}" for end in pool[[0, -1]])) for pool in pools]
    of_rows = np.searchsorted([pool[0] for pool in pools], dose, side="right")
    said = f"Doses of {', '.join(names)} are compared with {control:g}, as one series."
    return Conditions(of_rows, [f"{control:g}", *names], said)

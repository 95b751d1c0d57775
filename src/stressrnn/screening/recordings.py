"""A lab's table, long or wide, as one value for each animal, condition and measure."""

import collections
import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from stressrnn._util.errors import InputError, place, unknown
from stressrnn.screening import cells, conditions, headings, sheets, untidiness
from stressrnn.screening.headings import Meaning
from stressrnn.screening.untidiness import squashed

_MOST_DELAYS, _POOLED_DELAYS = 6, 3
_OF_BEHAVIOUR = ("accuracy", "correct")


@dataclasses.dataclass(frozen=True, eq=False)
class Recordings:
    values: pd.DataFrame
    """A row for each unit, and a column for each (condition, measure). The control is 0."""
    conditions: list[str]
    unit: str
    """What a row is: an animal or, in a table that names none, a cell or a row."""
    delays: dict[str, float]
    """Of the measures that are accuracies at a delay."""
    how_read: list[str]
    notes: list[str]


def read(
    data: Any,
    columns: Mapping[str, str],
    control: str | None = None,
    treated: str | None = None,
    sheet: str | None = None,
    where: Mapping[str, object] = {},
) -> Recordings:
    table = _Table(data, columns, sheet)
    with place(table.sheet.name):
        return table.recordings(control, treated, where)


class _Table:
    def __init__(self, data: Any, mapped: Mapping[str, str], sheet: str | None) -> None:
        self._mapped = {squashed(theirs): _ours(ours) for ours, theirs in mapped.items()}
        if len(self._mapped) < len(mapped):
            raise InputError("--column gives one heading two meanings.")
        self._meaning = functools.cache(self._meaning_of)
        self.sheet = sheets.read(data, lambda heading: bool(self._meaning(heading)), sheet)
        self.said: list[str] = []

    def _meaning_of(self, heading: str) -> Meaning | None:
        """A heading that was mapped sets aside all others that mean the same."""
        if squashed(heading) in self._mapped:
            return self._mapped[squashed(heading)]
        meaning = headings.meaning_of(heading)
        return None if meaning in self._mapped.values() else meaning

    def recordings(
        self, control: str | None, treated: str | None, where: Mapping[str, object]
    ) -> Recordings:
        untidiness.check_above(self.sheet, lambda heading: bool(self._meaning(heading)))
        columns = untidiness.selected(self.sheet.columns, where)
        self.said += [f"Only rows with {name} = {value} count." for name, value in where.items()]
        roles, measured = self._columns(columns)
        values = self._values(measured)
        rows = pd.Index(values["row"].unique())
        untidiness.check_titles(columns, rows)
        roles = {role: column.loc[rows] for role, column in roles.items()}

        def by_value(role: str, of_rows: pd.Series) -> pd.Series:
            return pd.Series(
                of_rows.loc[values["row"]].to_numpy(), values["row"], name=roles[role].name
            )

        group, dose = None, None
        if "group" in roles:
            group = by_value("group", cells.labels(roles["group"]))
        if "dose" in roles:
            dose = by_value("dose", self._doses(roles["dose"]))
        if group is None and dose is None and values["heading_says"].notna().all():
            group = pd.Series(values["heading_says"].to_numpy(), values["row"], name="the headings")
            as_doses = pd.to_numeric(group.str.replace(",", "."), errors="coerce")
            if as_doses.notna().all():
                group, dose = None, as_doses
        assigned = conditions.assign(group, dose, control, treated)
        self.said.append(assigned.said)
        values["condition"] = assigned.of_rows
        values = values[values["condition"] >= 0]
        unused = [column for column in columns if not self._meaning(str(column.name))]
        of_rows = values.drop_duplicates("row").set_index("row")["condition"]
        typed = "cell_type" in roles or values["cell_type"].notna().any()
        notes = untidiness.averaged_over(unused, of_rows, typed)
        values, delays = self._named_measures(values, roles)
        # No animal has two genotypes, so a number that both groups use names two animals.
        is_genetic = squashed(assigned.names[0]) in ("wt", "wild type", "wildtype", "wild-type")
        is_genetic |= group is not None and squashed(group.name) == "genotype"
        by_unit, unit = self._by_unit(values, roles, is_genetic)
        return Recordings(by_unit, assigned.names, unit, delays, self.said, notes)

    def _columns(
        self, columns: list[pd.Series]
    ) -> tuple[dict[str, pd.Series], list[tuple[Meaning, pd.Series]]]:
        """The columns with roles, and those of measures."""
        found: dict[Meaning, pd.Series] = {}
        for column in columns:
            if (meaning := self._meaning(heading := str(column.name))) is None:
                continue
            if meaning in found:
                raise InputError(
                    f"the columns {found[meaning].name!r} and {heading!r} could both be the "
                    f"{meaning}. Remove one, or pick one with --column or its rows with --where."
                )
            found[meaning] = column
        found = self._without_other_rows(found)
        roles = {m.name: column for m, column in found.items() if m.name in headings.ROLES}
        measured = [(m, column) for m, column in found.items() if m.name not in headings.ROLES]
        present = list(self.sheet.headings)
        if {"measure", "value"} <= roles.keys():
            names = cells.labels(roles["measure"])
            present += [name for name in names.unique() if name]
            for name in present[len(self.sheet.headings) :]:
                if (meaning := self._meaning(name)) and meaning.name not in headings.ROLES:
                    measured.append((meaning, roles["value"][names == name].rename(name)))
        else:
            roles = {role: c for role, c in roles.items() if role not in ("measure", "value")}
        for theirs in self._mapped.keys() - set(map(squashed, present)):
            raise unknown(theirs, filter(None, present), "column")

        # Further words in a heading name a condition only where no column does.
        in_headings = not roles.keys() & {"group", "dose"} and any(m.condition for m, _ in measured)
        measured = [(m, column) for m, column in measured if bool(m.condition) == in_headings]
        self._check_units(measured, roles)
        self.said += [f"{column.name!r} is read as {role}." for role, column in roles.items()]
        self.said += [f"{column.name!r} is read as {meaning}." for meaning, column in measured]
        used = {column.name for column in (*roles.values(), *(column for _, column in measured))}
        unused = [repr(heading) for heading in present if heading and heading not in used]
        if not measured:
            raise InputError(
                f"no column is a measure that the screen knows: {', '.join(headings.MEASURES)}. "
                f"It has {', '.join(unused[:60]) or 'no others'}. "
                "Currents need the word frequency or amplitude. Beside a column of groups, a "
                "heading cannot name a condition. To say what yours are, use --column, as in "
                "--column mipsc_amplitude=Amp or --column 'rate control=Control'."
            )
        if unused:
            more = f", and {len(unused) - 12} more" if len(unused) > 12 else ""
            self.said.append(f"Not used: {', '.join(unused[:12])}{more}.")
        return roles, measured

    def _check_units(
        self, measured: list[tuple[Meaning, pd.Series]], roles: dict[str, pd.Series]
    ) -> None:
        """A column headed `unit` names cells, or else it holds such units as pA."""
        stated = None
        if "cell" in roles and squashed(roles["cell"].name) == "unit":
            labels = cells.for_each_value(roles["cell"], squashed)
            if labels.isin(headings.UNITS).any():
                stated, _ = labels, roles.pop("cell")
        texts: dict[str, list[object]] = collections.defaultdict(list)
        for meaning, column in measured:
            if meaning.name not in _OF_BEHAVIOUR:
                of_rows = [] if stated is None else stated.loc[column.index].unique()
                texts[str(Meaning(meaning.name, meaning.cell_type))] += [column.name, *of_rows]
        untidiness.check_units(texts)

    def _without_other_rows(self, found: dict[Meaning, pd.Series]) -> dict[Meaning, pd.Series]:
        of_labels = [c for m, c in found.items() if m.name in headings.ROLES and m.name != "value"]
        of_values = [c for m, c in found.items() if m.name not in headings.ROLES]
        if not of_labels or not len(rows := untidiness.other_rows(of_labels, of_values)):
            return found
        listed = ", ".join(map(str, rows[:12]))
        self.said.append(f"Rows of headings or summaries are left out: {listed}.")
        return {meaning: column.drop(rows) for meaning, column in found.items()}

    def _values(self, measured: list[tuple[Meaning, pd.Series]]) -> pd.DataFrame:
        parts = []
        for meaning, column in measured:
            is_behaviour = meaning.name in _OF_BEHAVIOUR
            read = cells.numbers(column, self.sheet.has_decimal_commas, is_behaviour).dropna()
            if meaning.name == "correct":
                _check_outcomes(read, column)
            read = _as_shares(read) if is_behaviour else _as_sizes(read, meaning.name)
            parts.append(
                pd.DataFrame({"row": read.index, "value": read.to_numpy()}).assign(
                    measure="accuracy" if is_behaviour else meaning.name,
                    cell_type=meaning.cell_type,
                    delay=np.nan if meaning.delay_ms is None else meaning.delay_ms,
                    heading_says=meaning.condition,
                )
            )
        values = pd.concat(parts, ignore_index=True)
        if not len(values):
            raise InputError("its measures have no values.")
        return values

    def _doses(self, column: pd.Series) -> pd.Series:
        as_numbers = cells.for_each_value(column, lambda c: 0 if headings.is_a_control(c) else c)
        return cells.numbers(as_numbers, self.sheet.has_decimal_commas)

    def _named_measures(
        self, values: pd.DataFrame, roles: dict[str, pd.Series]
    ) -> tuple[pd.DataFrame, dict[str, float]]:
        """Each measure gets its cell type or its delay, as in `rate_e` or `accuracy@2000 ms`."""
        of_cells = values[values["measure"] != "accuracy"].astype({"cell_type": object})
        behaviour = values[values["measure"] == "accuracy"]
        untyped = of_cells["cell_type"].isna()
        if untyped.any() and "cell_type" in roles:
            labels = roles["cell_type"].loc[of_cells.loc[untyped, "row"]]
            types = cells.for_each_value(labels, headings.cell_type_of)
            if types.isna().any():
                known = "Use E (or pyramidal), I (or interneuron), PV or SST, or remove its rows."
                raise cells.at(labels, types.isna(), f"the cell type {{}} is unknown. {known}")
            of_cells.loc[untyped, "cell_type"] = types.to_numpy()
            taken = dict(zip(cells.labels(labels), types, strict=True))
            listed = ", ".join(f"{label!r} is {kind.upper()}" for label, kind in taken.items())
            self.said.append(f"Of the cell types, {listed}.")
        elif untyped.any():
            self.said.append("Cells of no stated type are taken to be excitatory.")
        of_cells["measure"] += "_" + of_cells["cell_type"].fillna("e").astype(str)

        delay_unit = " ms"
        if "delay_ms" in roles and len(behaviour):
            column = roles["delay_ms"].loc[behaviour["row"].unique()]
            stated = cells.numbers(column, self.sheet.has_decimal_commas)
            if stated.isna().any() and stated.notna().any():
                raise cells.at(column, stated.isna(), "this accuracy has no delay, but others do.")
            units = [
                headings.MS_IN[w] for w in headings.words_of(column.name) if w in headings.MS_IN
            ]
            delay_unit = " ms" if units else ""  # only their order and spacing count
            of_rows = stated.loc[behaviour["row"]].set_axis(behaviour.index)
            behaviour["delay"] = behaviour["delay"].fillna(of_rows * max(units, default=1))
        if behaviour["delay"].nunique() > _MOST_DELAYS:
            thirds = pd.qcut(behaviour["delay"], _POOLED_DELAYS, duplicates="drop")
            behaviour["delay"] = behaviour["delay"].groupby(thirds).transform("median")
            self.said.append("The delays are many, so they are pooled into short, middle and long.")
        delays = {f"accuracy@{d:g}{delay_unit}": d for d in np.unique(behaviour["delay"].dropna())}
        behaviour["measure"] = (
            behaviour["delay"]
            .map({d: n for n, d in delays.items()})
            .astype("str")
            .fillna("accuracy")
        )
        return pd.concat([of_cells, behaviour.sort_values("delay", kind="stable")]), delays

    def _by_unit(
        self, values: pd.DataFrame, roles: dict[str, pd.Series], unpaired: bool
    ) -> tuple[pd.DataFrame, str]:
        """Repeats are averaged within each cell, and then cells within each animal."""
        rows, unit = values["row"], next((r for r in ("animal", "cell") if r in roles), "row")
        names = {r: cells.labels(roles[r]).loc[rows] for r in ("animal", "cell") if r in roles}
        if unit in names and (unnamed := names[unit] == "").any():
            raise cells.at(names[unit], unnamed, f"the cell is empty. Give every row its {unit}.")
        codes = {role: pd.factorize(labels)[0] for role, labels in names.items()}
        if unit == "animal":
            units = codes["animal"]
        elif unit == "cell":  # each type may number its cells from 1
            units = codes["cell"] * 8 + pd.factorize(values["measure"].str.split("_").str[-1])[0]
        else:
            units = rows.to_numpy()
        if unpaired or unit == "row":
            units = units * (conditions.MOST_DOSES + 1) + values["condition"].to_numpy()
        values = values.assign(unit=units, cell=codes.get("cell", 0))
        keys = ["unit", "condition", "measure"]
        by_cell = values.groupby([*keys, "cell"], sort=False)["value"].mean()
        by_unit = by_cell.groupby(keys, sort=False).mean().unstack(["condition", "measure"])
        order = [(c, m) for m in values["measure"].unique() for c in np.unique(values["condition"])]
        return by_unit.reindex(columns=pd.MultiIndex.from_tuples(order)), unit


def _ours(typed: str) -> Meaning:
    if (meaning := headings.meaning_of(typed)) is None:
        raise unknown(typed, [*headings.ROLES, *headings.MEASURES], "name on the left of --column:")
    return meaning


def _check_outcomes(read: pd.Series, column: pd.Series) -> None:
    if (outside := ~read.between(0, 1)).any():
        problem = (
            "each trial is 1 if correct, and else 0. For counts or percentages, give `accuracy`."
        )
        raise cells.at(read, outside, problem)
    if len(read) and (read == 1).all() and len(read) < 0.98 * len(column):
        problem = "every trial is correct or empty. Give errors as 0."
        raise cells.at(column, ~column.index.isin(read.index), problem)


def _as_shares(read: pd.Series) -> pd.Series:
    if (outside := ~read.between(0, 100)).any():
        raise cells.at(read, outside, "an accuracy must be from 0 to 1, or from 0 to 100 percent.")
    if read.max() <= 1 or not len(read):
        return read
    if (small := read.between(0, 2, "right")).any():
        raise cells.at(read, small, "is this a share or a percentage? Other rows are above 1.")
    return read / 100


def _as_sizes(read: pd.Series, measure: str) -> pd.Series:
    """Inward currents are negative. A rate may dip below zero, once a baseline is subtracted."""
    usual = read.abs()[read != 0].median()
    codes = read.abs().isin([99, 999, 9999, 99999]) & (
        (read.abs() > 20 * usual) | (read * read.median() < 0)
    )
    if (unlikely := codes | ((measure == "rate") & (read < -2 * usual))).any():
        raise cells.at(read, unlikely, "this cannot be a recorded value. Leave gaps empty.")
    if measure == "rate" or not (read < 0).any():
        return read
    if (read > 0).any() or measure.endswith("frequency"):
        rarer = read < 0 if (read < 0).mean() <= 0.5 or measure.endswith("frequency") else read > 0
        raise cells.at(read, rarer, "the sign of this value does not go with the rest.")
    return -read

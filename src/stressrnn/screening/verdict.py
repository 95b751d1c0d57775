"""The screen's tables, and what they say in words."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from stressrnn._util import display
from stressrnn.screening import measures
from stressrnn.screening.candidates import NO_CHANGE

NONE, OTHER_PAIRS = "none of these", "other pairs"
COLUMNS = [
    *("candidate", "delta", "delta_low", "delta_high", "misfit", "rank", "consistent", "p", "n"),
    *("note", "probability", "kind", "family", "meaning"),
]
_MOST_NAMED = 4


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Screen:
    """Which mechanisms could have caused some changes. `print` it to have it in words.

    Attributes:
        table: A row for each hypothesis, with its `probability`. Those that are kept come first.
        next_measurements: What was not measured, by how much it would tell, with the predictions.
        curves: Each candidate's misfit at each magnitude.
        predictions: What the leading hypotheses give for the measures, in percent.
        withheld: Why there is no answer, if there is none.
        consistent: The names of the hypotheses that are kept.

    Example:
        >>> responses = sr.analysis.responses(net, task, candidates="r_i_up", deltas=[0, 0.5])
        >>> sr.analysis.screen(responses, {"r_e": "up"}).sentences()[0][:30]
        'None of these explains the dat'
    """

    table: pd.DataFrame
    next_measurements: pd.DataFrame = dataclasses.field(default_factory=pd.DataFrame)
    curves: pd.DataFrame = dataclasses.field(default_factory=pd.DataFrame)
    predictions: pd.DataFrame = dataclasses.field(default_factory=pd.DataFrame)

    @property
    def withheld(self) -> str:
        return self.table["note"].iloc[0] if self.table["rank"].isna().all() else ""

    @property
    def consistent(self) -> list[str]:
        return self.table.loc[self.table["consistent"], "candidate"].tolist()

    def sentences(self) -> list[str]:
        if self.withheld:
            return [f"No answer: {self.withheld}."]
        singles = self._of_kind("single")
        if not singles["n"].any():
            return ["No candidate could be tested: the measures have no baseline in the networks."]
        if not self.consistent:
            tried = ", alone or in pairs," if len(self._of_kind("rest")) else ""
            return [
                f"None of these explains the data: no candidate among {len(singles)}{tried} gives "
                "these changes together, at any magnitude tried."
            ]
        return [*self._what_leads(), *self._pairs(), *self._ruled_out(), *self._next()]

    def _of_kind(self, kind: str) -> pd.DataFrame:
        return self.table[self.table["kind"] == kind]

    def _what_leads(self) -> list[str]:
        kept = self.table[self.table["consistent"] & self.table["kind"].isin(["single", NO_CHANGE])]
        if not len(kept):
            return ["No single change explains the data, but two together can."]
        by_family = kept.groupby(kept["family"].where(kept["family"] != "", NO_CHANGE), sort=False)
        families = sorted((rows for _, rows in by_family), key=lambda f: -f["probability"].sum())
        first, *others = map(_family_in_words, families)
        lead, runner_up, *_ = *(family["probability"].sum() for family in families), 0
        if lead > max(1 / 3, 2 * runner_up) and len(families[0]) <= _MOST_NAMED:
            said = [f"The most probable explanation is {first}."]
        else:
            said = [f"These data do not single out one explanation. The most probable is {first}."]
        if any(len(family) > 1 for family in families[: _MOST_NAMED + 1]):
            said.append('Changes joined by "or" are a family: the measures cannot tell them apart.')
        if others:
            more = len(others) - _MOST_NAMED
            rest = f"; and {more} more, in the table" if more > 0 else ""
            said.append(f"Also possible: {'; '.join(others[:_MOST_NAMED])}{rest}.")
        if (none := self._of_kind("none")["probability"].sum()) > 0.2:
            said.append(
                f"The fit is loose: with a probability of {chance(none)}, it is none of these."
            )
        return said

    def _pairs(self) -> list[str]:
        pairs = self._of_kind("pair")
        if not len(pairs):
            return []
        together = pairs["probability"].sum() + self._of_kind("rest")["probability"].sum()
        said = f"Two changes at once have a probability of {chance(together)}"
        if together < 0.5:
            return [f"{said}, spread over {len(pairs)} pairs."]
        best = pairs.iloc[0]
        return [
            f"{said}. Of the {len(pairs)} pairs that fit, the best is {best['meaning']} "
            f"({chance(best['probability'])}), at magnitudes of {magnitude(best)} and "
            f"{magnitude(best, 'second_delta')}."
        ]

    def _ruled_out(self) -> list[str]:
        singles = self._of_kind("single")
        out = singles[~singles["consistent"] & (singles["n"] > 0)]
        no_change_is_out = NO_CHANGE not in self.consistent
        if out.empty:
            but = ', but "no change" is' if no_change_is_out else ""
            return [f"No candidate is ruled out as the only change{but}."]
        also = ', and so is "no change"' if no_change_is_out else ""
        are = "is" if len(out) == 1 else "are"
        return [
            f"As the only change, {len(out)} of {len(singles)} candidates {are} ruled out{also}."
        ]

    def _next(self) -> list[str]:
        if not len(self.next_measurements):
            return []
        best = self.next_measurements[self.next_measurements["rank"] == 1]
        first, meanings = best.iloc[0], self.table.set_index("candidate")["meaning"]
        telling = best.head(_MOST_NAMED).sort_values("percent").iloc[[0, -1]]
        low, high = (
            f"{row.percent:+z.0f}% under {meanings[row.candidate]}" for row in telling.itertuples()
        )
        return [
            f"Measure the {measures.in_words(first['metric'])} next, in about {first['animals']} "
            f"animals a group if they vary by {first['animal_cv']:.0%} (SD over mean). "
            f"It is predicted to change by {low}, and by {high}."
        ]

    def __str__(self) -> str:
        return "\n".join(self.sentences())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return display.bullets("Screen", self.sentences())


def withheld(candidates: list[str], reason: str) -> Screen:
    table = pd.DataFrame({"candidate": candidates}).reindex(columns=COLUMNS)
    return Screen(table.assign(consistent=False, note=reason, kind="single", family="", meaning=""))


def chance(probability: float) -> str:
    if probability < 0.005:
        return "under 1%"
    return "over 99%" if probability > 0.995 else f"{probability:.0%}"


def magnitude(row: Any, stem: str = "delta") -> str:
    if np.isnan(row[f"{stem}_low"]):
        return ""
    return f"{row[stem]:.2g} ({row[f'{stem}_low']:.2g} to {row[f'{stem}_high']:.2g})"


def _family_in_words(rows: pd.DataFrame) -> str:
    first, probability = rows.iloc[0], chance(rows["probability"].sum())
    if first["kind"] == NO_CHANGE:
        return f"no change at all ({probability})"
    if len(rows) == 1:
        return f"{first['meaning']} ({probability}), at a magnitude of {magnitude(first)}"
    named = " or ".join(rows["meaning"].head(_MOST_NAMED))
    more = f" or {len(rows) - _MOST_NAMED} more" if len(rows) > _MOST_NAMED else ""
    return f"{named}{more} ({probability} together)"

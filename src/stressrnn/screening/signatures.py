"""What a user measured, and the candidates and magnitudes to hold it against."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from stressrnn._util.errors import InputError, choose, place
from stressrnn._util.settings import Many, NonNegative, Positive, Settings
from stressrnn.stress.names import joined, largest_magnitude, parse

MAGNITUDES = (
    *(0, 0.0125, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25),
    *(0.3, 0.4, 0.5, 0.6, 0.75, 0.9, 1.25, 2),
)


class Change(Settings):
    """A measured percent change from baseline, with its standard error in percentage points."""

    percent: float = Field(ge=-100, le=1e30)
    sem: Positive = Field(le=1e30)


def read_signatures(given: Any) -> dict[str, Change | str]:
    """Each measure's `Change`, or its direction: "up" or "down"."""
    if not (isinstance(given, Mapping) and given):
        raise InputError(
            'give at least one signature, such as ei_ratio = "down" or '
            "r_e = { percent = -35, sem = 5 }."
        )
    read: dict[str, Change | str] = {}
    for typed, signature in given.items():
        with place(metric := str(typed).strip().lower()):
            if metric in read:
                raise InputError("it is given twice, in different letter cases.")
            if isinstance(signature, str):
                read[metric] = choose(signature, ("up", "down"), "direction")
            elif isinstance(signature, Mapping | Change):
                read[metric] = Change(**dict(signature))
            else:
                raise InputError(
                    f'should be "up", "down" or a percent with its sem, not {signature!r}.'
                )
    return read


Signatures = Annotated[dict[str, Change | str], BeforeValidator(read_signatures)]


def magnitudes_of(candidate: str, grid: Any = None) -> list[float]:
    """The magnitudes of `grid` that an operator can take."""
    deltas = MAGNITUDES if grid is None else _Grid(deltas=grid).deltas
    chosen = sorted(float(d) for d in deltas if d <= largest_magnitude(candidate))
    if not chosen:
        raise InputError(f"every magnitude is too large for {candidate}.")
    return chosen


def with_pairs(candidates: Iterable[str]) -> list[str]:
    """The candidates, then each two of them that act on different targets, at equal magnitudes."""
    singles = list(candidates)
    pairs = [
        joined(a, b) for a, b in itertools.combinations(singles, 2) if _targets(a) != _targets(b)
    ]
    return list(dict.fromkeys(singles + pairs))


class _Grid(Settings):
    deltas: Many[NonNegative]


def _targets(name: str) -> set[tuple[object, ...]]:
    """What a name acts on, whichever way."""
    return {
        (p.shipped or p.name, p.epoch, *sorted((p.words | {"way": ""}).items()))
        for p in parse(name)
    }

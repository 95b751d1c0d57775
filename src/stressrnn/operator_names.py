"""The names of operators, as study files and `stress.named` spell them."""

import re
from typing import NamedTuple

from stressrnn import limits
from stressrnn.errors import InputError, unknown

TARGETED = ("w_i_to_e_up", "w_e_to_e_down", "r_i_up", "r_e_down")
CONTROLS = ("w_up", "w_down", "r_up", "r_down")
OPERATORS = TARGETED + CONTROLS
"""The paper's eight."""

_TARGETS = ("w_e_to_e", "w_i_to_e", "w_e_to_i", "w_i_to_i", "r_e", "r_i", "w", "r")
SCALINGS = tuple(f"{target}_{way}" for target in _TARGETS for way in ("up", "down"))
"""Each pathway's weights, each population's gain, and all of either, up and down."""

_TYPE = "[a-z][a-z0-9]*"
_NAME = re.compile(
    r"(?:(?P<share>\d*\.?\d+) *\* *)?(?P<name>"
    rf"(?:w(?:_(?P<source>{_TYPE})_to_(?P<target>{_TYPE}))?|r(?:_(?P<gain>{_TYPE}))?)"
    rf"_(?P<way>up|down)|(?P<other>silence|noise)(?:_(?P<population>{_TYPE}))?)"
)


class Part(NamedTuple):
    """One of the operators that a name joins with `+`. `kind` is w, r, silence or noise."""

    name: str
    kind: str
    populations: tuple[str, ...]
    down: bool
    share: float


def parse(name: str) -> tuple[list[Part], str | None]:
    """A name's parts, and its epoch if it has one."""
    operators, _, epoch = str(name).lower().partition("@")
    return [_part(typed) for typed in operators.split("+")], epoch.strip() or None


def spelling(name: str) -> str:
    """An operator's name without capitals or spaces. Refuses one that `named` would."""
    parts, epoch = parse(name)
    spelt = [part.name if part.share == 1 else f"{part.share!r}*{part.name}" for part in parts]
    return "+".join(spelt) + (f"@{epoch}" if epoch else "")


def largest_magnitude(name: str) -> float:
    """1 for operators that take something away."""
    return min(
        (1 if part.down or part.kind == "silence" else limits.DELTA) / part.share
        for part in parse(name)[0]
    )


def _part(typed: str) -> Part:
    match = _NAME.fullmatch(typed.strip())
    if match is None:
        raise unknown(typed, [*SCALINGS, "silence_e", "silence_i", "silence", "noise"], "operator")
    share = float(match["share"] or 1)
    if not 0.001 <= share <= 1000:
        raise InputError(f"the multiplier in {match[0]!r} must be from 0.001 to 1000.")
    populations = tuple(filter(None, match.group("source", "target", "gain", "population")))
    kind = match["other"] or match["name"][0]
    return Part(match["name"], kind, populations, match["way"] == "down", share)

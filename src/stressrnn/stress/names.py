"""The names of operators, as study files and `stress.named` spell them."""

import difflib
import re
from typing import NamedTuple

from stressrnn._util import limits
from stressrnn._util.errors import InputError
from stressrnn.stress import registry
from stressrnn.stress.added_noise import AddedNoise
from stressrnn.stress.intrinsic import (
    Current,
    Excitability,
    InputScaling,
    ReleaseScaling,
    TauScaling,
)
from stressrnn.stress.operator import Operator
from stressrnn.stress.own import name_in_words
from stressrnn.stress.removal import Lesion, Pruning
from stressrnn.stress.scaling import GainScaling, WeightScaling
from stressrnn.stress.silencing import Silencing

TARGETED = ("w_i_to_e_up", "w_e_to_e_down", "r_i_up", "r_e_down")
CONTROLS = ("w_up", "w_down", "r_up", "r_down")
OPERATORS = TARGETED + CONTROLS
"""The paper's eight."""

_TARGETS = ("w_e_to_e", "w_i_to_e", "w_e_to_i", "w_i_to_i", "r_e", "r_i", "w", "r")
SCALINGS = tuple(f"{target}_{way}" for target in _TARGETS for way in ("up", "down"))
"""Each pathway's weights, each population's gain, and all of either, up and down."""

KINDS: tuple[type[Operator], ...] = (
    WeightScaling,
    GainScaling,
    Current,
    InputScaling,
    Excitability,
    TauScaling,
    ReleaseScaling,
    Pruning,
    Lesion,
    Silencing,
    AddedNoise,
)

_NUMBER = r"\d*\.?\d+(?:[eE]-?\d+)?"
_SHARED = re.compile(
    rf"(?:(?P<share>{_NUMBER}) *\* *)?(?P<name>.*?)(?: *= *(?P<fixed>{_NUMBER}))?", re.DOTALL
)
_TIMED = re.compile(r"(?P<operators>[^()@]*)(?:@(?P<epoch>[^()@]*))?")
_GROUP = re.compile(
    r"\s*(?P<lasting>lasting *)?\((?P<inside>.*)\)\s*(?:@(?P<epoch>[^()@]*))?",
    re.DOTALL | re.IGNORECASE,
)
_DEEPEST_BRACKETS = 5


class Part(NamedTuple):
    """One of the operators that a name joins with `+`."""

    name: str
    shipped: type[Operator] | None
    """Its kind, or None for a user's own."""
    words: dict[str, str]
    """What the kind's pattern found in the name."""
    share: float
    fixed: float | None = None
    """A magnitude of its own, in place of a share of `delta`."""
    epoch: str | None = None
    lasting: bool = False

    @property
    def kind(self) -> type[Operator]:
        return self.shipped or registry.class_named(self.name)

    @property
    def label(self) -> str:
        """It runs no user's code."""
        if self.shipped:
            words = self.shipped.label(self.words) or self.name
        else:
            words = name_in_words(self.name.rpartition(":")[2])
        words += " (lasting)" if self.lasting else ""
        words += f" at {self.fixed:g}" if self.fixed is not None else ""
        words += f" at {self.share:g} of the magnitude" if self.share != 1 else ""
        return f"{words} during {self.epoch}" if self.epoch else words

    @property
    def untimed(self) -> str:
        text = self.name if self.share == 1 else f"{self.share!r}*{self.name}"
        if self.fixed is not None:
            text += f"={self.fixed:.10f}".rstrip("0").rstrip(".")
        return f"lasting({text})" if self.lasting else text

    def magnitudes(self, low: float, high: float) -> tuple[float, float]:
        return (low * self.share, high * self.share) if self.fixed is None else (self.fixed,) * 2


def parse(name: str | type) -> list[Part]:
    """The parts of a name, each with its own epoch if it has one."""
    return _sum(str(registry.name_of(name)))


def spelling(name: str | type) -> str:
    """An operator's name without capitals or spaces. Refuses one that `named` would."""
    return _spelt(parse(name))


def label(name: str | type) -> str:
    """Say what an operator's name stands for, as for the axis of a figure.

    Args:
        name: As for `named`.

    Returns:
        A few words, with no magnitude.

    Example:
        >>> sr.stress.label("w_i_to_e_up+(silence_pv@delay)")
        'stronger I-to-E synapses, and silencing of PV cells during delay'
    """
    return ", and ".join(part.label for part in parse(name))


def label_if_any(name: str) -> str | None:
    """None for text that names no operator, as a user's table may hold."""
    try:
        return label(name)
    except InputError:
        return None


def is_all_shipped(name: str) -> bool:
    return all(part.shipped for part in parse(name))


def joined(first: str, second: str) -> str:
    """The name of two operators together, each with the timing that it has alone."""
    return _spelt(parse(first) + parse(second))


def stored_spelling(name: str) -> str:
    """The name under which work is stored. There, `(A+B)@epoch` has no brackets."""
    return re.sub(r"^\(([^()]*)\)@", r"\1@", name)


def largest_magnitude(name: str | type) -> float:
    """1 for operators that take something away."""
    varying = [part for part in parse(name) if part.fixed is None]
    return min((p.kind.largest_delta(p.words) / p.share for p in varying), default=limits.DELTA)


def _spelt(parts: list[Part]) -> str:
    epochs = {part.epoch for part in parts}
    if len(epochs) > 1:
        return "+".join(f"({p.untimed}@{p.epoch})" if p.epoch else p.untimed for p in parts)
    operators, epoch = "+".join(part.untimed for part in parts), epochs.pop()
    if epoch is None:
        return operators
    return f"({operators})@{epoch}" if len(parts) > 1 else f"{operators}@{epoch}"


def _sum(text: str) -> list[Part]:
    *earlier, last = _summands(text)
    parts = [part for summand in earlier for part in _summand(summand)]
    last_parts = _summand(last)
    ends_with_an_epoch = "@" in last.rpartition(")")[2]
    if ends_with_an_epoch and any(part.epoch is None for part in parts):
        epoch = last_parts[0].epoch
        throughout = _spelt(
            [part._replace(epoch=part.epoch or epoch) for part in parts + last_parts]
        )
        raise InputError(
            f"{text.strip()!r} can be read in two ways. Write {throughout!r} to confine all of it "
            f"to the epoch, or {_spelt(parts + last_parts)!r} to confine the last part alone."
        )
    return parts + last_parts


def _summands(text: str) -> list[str]:
    """The text between the `+` signs that stand outside all brackets."""
    summands, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if not 0 <= depth <= _DEEPEST_BRACKETS:
            break
        if character == "+" and depth == 0:
            summands.append("")
        else:
            summands[-1] += character
    if depth:
        raise InputError(f"the brackets of {text!r:.80} do not pair up, or lie too deep.")
    return summands


def _summand(text: str) -> list[Part]:
    if match := _GROUP.fullmatch(text):
        parts = _sum(match["inside"])
        if match["lasting"]:
            parts = [part._replace(lasting=True) for part in parts]
    elif match := _TIMED.fullmatch(text):
        parts = [_part(match["operators"])]
    elif re.match(r"[\d. ]+\* *(lasting *)?\(", text.lower()):
        raise InputError(f"cannot read {text.strip()!r}. Give each part its number: 0.5*A+0.5*B.")
    else:
        raise InputError(
            f"cannot read {text.strip()!r}. Write NAME, lasting(NAME), NAME@EPOCH or (A+B)@EPOCH."
        )
    if match["epoch"] is None:
        return parts
    if not (epoch := match["epoch"].strip().lower()):
        raise InputError(f"{text.strip()!r} needs an epoch after the @, such as delay.")
    if any(part.epoch for part in parts):
        raise InputError(f"{text.strip()!r} gives one operator two epochs.")
    return [part._replace(epoch=epoch) for part in parts]


def _part(typed: str) -> Part:
    shared = _SHARED.fullmatch(typed.strip())
    assert shared
    name, share = shared["name"].lower(), float(shared["share"] or 1)
    if not 0.001 <= share <= 1000:
        raise InputError(f"the multiplier in {shared[0]!r} must be from 0.001 to 1000.")
    fixed = float(shared["fixed"]) if shared["fixed"] else None
    if shared["share"] and fixed is not None:
        raise InputError(f"{shared[0]!r} has both a multiplier and a magnitude. Give one.")
    for kind in KINDS:
        if match := re.fullmatch(kind.pattern, name):
            if registry.spelling(shared["name"]):
                raise InputError(
                    f"{shared['name']!r} is a class of yours and a shipped operator too. Write "
                    f"'python:{shared['name']}' for yours, or {name!r} for the other."
                )
            words = {key: word for key, word in match.groupdict().items() if word}
            if fixed is not None and fixed > (most := kind.largest_delta(words)):
                raise InputError(f"the magnitude of {name!r} must be at most {most:g}.")
            return Part(name, kind, words, share, fixed)
    if own := registry.spelling(shared["name"]):
        return Part(own, None, {}, share, fixed)
    raise _unknown(typed)


def _unknown(typed: str) -> InputError:
    """It suggests a name only for a slip of the hand: a loose likeness can do the opposite."""
    examples = [example for kind in KINDS for example in kind.examples]
    nearest = difflib.get_close_matches(typed.strip().lower(), examples, n=1, cutoff=0.8)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    kinds = ", ".join(kind.examples[0] for kind in KINDS)
    return InputError(
        f"unknown operator {typed!r}.{hint} There is one of each kind here, and each takes other "
        f"populations too: {kinds}. Name one of your own as file.py:Class."
    )

"""What a heading or a label in a lab's table stands for."""

import dataclasses
import re
from collections.abc import Iterable

ROLES = {
    "group": ("group", "condition", "treatment", "genotype"),
    "dose": ("dose", "dosage"),
    "animal": ("animal", "mouse", "rat", "monkey", "subject"),
    "cell": ("cell", "neuron", "unit"),
    "cell_type": ("celltype", "cellclass", "neurontype", "type"),
    "delay_ms": ("delay",),
    "measure": ("measure", "metric", "variable"),
    "value": ("value",),
}
"""The columns that are not measures, with the words that head them."""
MEASURES = (
    *("rate", "epsc", "ipsc"),
    *(f"{k}{p}psc_{what}" for k in "sm" for p in "ei" for what in ("frequency", "amplitude")),
    *("accuracy", "correct"),
)
CELL_TYPES = {
    "e": ("e", "exc", "excitatory", "pyr", "pyramidal", "pc", "principal", "rs", "regularspiking"),
    "i": ("i", "inh", "inhibitory", "int", "interneuron", "gabaergic", "fs", "fastspiking"),
    "pv": ("pv", "pvalb", "parvalbumin"),
    "sst": ("sst", "som", "somatostatin"),
}
CONTROLS = (
    *("control", "controls", "ctrl", "ctl", "con", "vehicle", "veh", "saline", "sham", "placebo"),
    *("baseline", "pre", "before", "off", "acsf", "naive", "wt", "wildtype"),
    *("untreated", "unstressed"),
)
SUMMARIES = (
    "mean",
    "average",
    "avg",
    "median",
    "sd",
    "std",
    "stdev",
    "se",
    "sem",
    "total",
    "count",
)

_AFTER_A_ROLE = (
    "id",
    "no",
    "nr",
    "num",
    "number",
    "name",
    "ms",
    "s",
    "sec",
    "min",
    "mg",
    "kg",
    "mgkg",
)
_SAY_NOTHING = (
    *("firing", "spike", "spikes", "mean", "avg", "average", "of", "in", "at", "per", "delay"),
    *("cell", "cells", "neuron", "neurons", "hz", "pa", "na", "s", "sp", "sec", "au", "a", "u"),
    *("min", "khz"),
)
_A_SHARE = ("percent", "pct", "fraction", "proportion")
_SPREADS = ("sd", "std", "stdev", "se", "sem", "err", "n", "ci", "var", "cv")
_DELAY = re.compile(r"(\d+(?:[.,]\d+)?)[ _]*(ms|sec|s|min)(?![a-z])")
_NEGATIVE = re.compile(
    r"(pv|pvalb|sst|som) ?[-\N{MINUS SIGN}\N{EN DASH}](?!\w)|\b(non|neg|negative)\b"
)
_SPELT_OUT = re.compile(r"(?<![a-z])(m|mini|miniature|s|spont|spontaneous)[ ._-]+(?=[ei]psc)")
MS_IN = {"ms": 1, "s": 1000, "sec": 1000, "min": 60_000}
UNITS = ("hz", "khz", "pa", "na", "min", "mv", "ms")


@dataclasses.dataclass(frozen=True)
class Meaning:
    """A role, or a measure with whatever else its heading says."""

    name: str
    cell_type: str | None = None
    delay_ms: float | None = None
    condition: str | None = None

    def __str__(self) -> str:
        said = self.name + (f" of {self.cell_type.upper()} cells" if self.cell_type else "")
        said += "" if self.delay_ms is None else f" at {self.delay_ms:g} ms"
        return said + (f" under {self.condition}" if self.condition else "")


def words_of(text: object) -> list[str]:
    return re.findall(r"\d+(?:[.,]\d+)?|[^\W\d_]+", str(text).casefold())


def cell_type_of(label: object) -> str | None:
    if _NEGATIVE.search(str(label).casefold()):
        return None
    words = [word for word in words_of(label) if word not in ("cell", "cells", "putative")]
    if len(words) > 1 and words[-1] in ("interneuron", "interneurons", "neuron", "neurons"):
        words.pop()
    squashed = "".join(words)
    spellings = {squashed, squashed.removesuffix("s")} if squashed != "in" else {"i"}
    return next((name for name, known in CELL_TYPES.items() if spellings & set(known)), None)


def is_a_control(label: object) -> bool:
    return "".join(words_of(label)) in CONTROLS


def meaning_of(heading: object) -> Meaning | None:
    """None for a heading that the screen has no use for."""
    text = str(heading).casefold()
    return _role(text) or _measure(text)


def _role(text: str) -> Meaning | None:
    squashed = "".join(words_of(re.sub(r"[(\[].*", "", text)))
    for role, words in ROLES.items():
        endings = "|".join(_AFTER_A_ROLE)
        if re.fullmatch(f"({'|'.join(words)})({endings})?", squashed):
            return Meaning(role)
    return None


def _measure(text: str) -> Meaning | None:
    delay_ms = None
    if (delay := _DELAY.search(text)) and re.search("acc|correct", text):
        delay_ms = float(delay[1].replace(",", ".")) * MS_IN[delay[2]]
        text = text.replace(delay[0], " ")
    text = _SPELT_OUT.sub(lambda prefix: prefix[0][0], text)
    words = words_of(text.replace("%", " percent "))

    def take(known: Iterable[str]) -> str | None:
        found = next((word for word in words if word in known), None)
        words[:] = [word for word in words if word != found]
        return found

    if current := take([f"{k}{p}psc{s}" for k in ("", "s", "m") for p in "ei" for s in ("", "s")]):
        name = current.removesuffix("s")
        if take(("frequency", "freq", "rate")):
            name += "_frequency"
        elif take(("amplitude", "ampl", "amp")):
            name += "_amplitude"
    elif take(("accuracy", "acc")):
        name = "accuracy"
        take(("correct",)), take(_A_SHARE)
    elif take(("correct",)):
        name = "accuracy" if take(_A_SHARE) else "correct"
    else:
        name = "rate" if take(("rate", "rates", "fr", "firingrate")) else ""
    if name not in MEASURES or take(_SPREADS) or _NEGATIVE.search(text):
        return None
    cell_type = None
    if name not in ("accuracy", "correct"):
        typed = take([word for known in CELL_TYPES.values() for word in known])
        cell_type = cell_type_of(typed) if typed else None
    rest = " ".join(word for word in words if word not in _SAY_NOTHING)
    return Meaning(name, cell_type, delay_ms, rest or None)

"""What the screen compares: the measures that recordings give, and their names in words."""

import re

from stressrnn.analysis.metrics import of_populations

CELL_TYPES = ("e", "i", "pv", "sst")
OF_A_CELL = {
    "rate": "firing rate",
    "epsc": "excitatory input",
    "ipsc": "inhibitory input",
    "mepsc_frequency": "mEPSC frequency",
    "mepsc_amplitude": "mEPSC amplitude",
    "mipsc_frequency": "mIPSC frequency",
    "mipsc_amplitude": "mIPSC amplitude",
}
"""Each is named with a cell type, as in `rate_e`."""
_SPONTANEOUS = {
    f"s{sign}psc_{part}": f"s{sign.upper()}PSC {part}"
    for sign in "ei"
    for part in ("frequency", "amplitude")
}
DRIVES = ("h_e_to_e", "h_i_to_e", "h_e_to_i", "h_i_to_i")
ACCURACIES = ("accuracy_short", "accuracy_long")
"""The share of the accuracy above chance that is kept, at the shortest and the longest delay."""
OF_A_REFERENCE = (
    *(f"{measure}_{cell_type}" for measure in OF_A_CELL for cell_type in CELL_TYPES),
    *DRIVES,
    *ACCURACIES,
)
_WORDS = {metric.name: metric.in_words for metric in of_populations(CELL_TYPES)}
_WORDS["accuracy_long"] = "accuracy at a long delay"


def in_words(name: str) -> str:
    """Any other name stays as it is."""
    measure, _, cell_type = name.rpartition("_")
    if measure in (words := OF_A_CELL | _SPONTANEOUS) and cell_type in CELL_TYPES:
        return f"{words[measure]} of {cell_type.upper()} cells"
    if match := re.fullmatch(r"accuracy@(.*)", name):
        return f"accuracy at a delay of {match[1]}"
    return _WORDS.get(name, name)


def source_of(name: str) -> str:
    """The cells whose activity a measure rises and falls with, or "" if there are none."""
    kind, _, rest = name.partition("_")
    if kind in ("rate", "r", "h"):
        return rest.partition("_")[0]
    return {"epsc": "e", "ipsc": "i"}.get(kind, "")


def is_behaviour(name: str) -> bool:
    return name.startswith("accuracy") or name in ("mse", "confidence")


def recordable(names: list[str]) -> list[str]:
    """Those that a lab can measure. Among the metrics of `evaluate`, drives stand for currents."""
    if "rate_e" in names:
        return [name for name in names if name not in (*DRIVES, "accuracy_short")]
    return [name for name in names if name == "accuracy" or name.startswith(("r_", "h_"))]

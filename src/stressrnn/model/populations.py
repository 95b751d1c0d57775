"""Names for sets of units: `all`, `e`, `i`, and a network's own cell types."""

import re

import numpy as np
from jaxtyping import Bool, Real, Shaped

from stressrnn._util import limits
from stressrnn._util.errors import InputError, choose

CellTypes = Shaped[np.ndarray, " unit"]
"""The name of each unit's cell type."""


def names(cell_type: Shaped[np.ndarray, " some"]) -> list[str]:
    """`e`, `i`, then the named cell types."""
    return ["e", "i", *sorted(set(cell_type.tolist()) - {"e", "i"})]


def as_written(name: str) -> str:
    """An abbreviation such as PV has capitals, and a word has none."""
    return name.upper() if len(name) <= 3 and name != "all" else name


def members(
    population: str, sign: Real[np.ndarray, " unit"], cell_type: CellTypes
) -> Bool[np.ndarray, " unit"]:
    name = choose(population, ["all", *names(cell_type)], "population")
    return {"all": sign != 0, "e": sign > 0, "i": sign < 0}.get(name, cell_type == name)


def pathway(name: str) -> tuple[str, str]:
    """The source and the target of `source_to_target`."""
    source, separator, target = name.partition("_to_")
    if not separator:
        raise InputError(f"a pathway is spelt source_to_target, such as i_to_e, not {name!r}.")
    return source, target


def check_type_names(sign: Real[np.ndarray, " unit"], cell_type: CellTypes) -> None:
    types = set(cell_type.tolist())
    if len(types) > limits.CELL_TYPES:
        raise InputError(f"{len(types)} cell types are over the limit of {limits.CELL_TYPES}.")
    for name in types:
        if name == "all" or not re.fullmatch("[a-z][a-z0-9]{0,19}", name):
            raise InputError(
                f"cell type {name!r} should be up to 20 letters and digits, and not 'all'."
            )
        signs = set(sign[cell_type == name].tolist())
        if len(signs) > 1 or signs == {"e": {-1}, "i": {1}}.get(name):
            raise InputError(f"cell type {name!r} has units of the wrong sign, or of both signs.")

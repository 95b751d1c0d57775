"""Names for sets of units: `all`, `e`, `i`, and a network's own cell types."""

import re

import numpy as np
from jaxtyping import Bool, Int

from stressrnn import limits
from stressrnn.errors import InputError, choose


def names(cell_type: np.ndarray) -> list[str]:
    """`e`, `i`, then the named cell types."""
    return ["e", "i", *sorted(set(cell_type.tolist()) - {"e", "i"})]


def members(
    population: str, sign: Int[np.ndarray, " unit"], cell_type: np.ndarray
) -> Bool[np.ndarray, " unit"]:
    name = choose(population, ["all", *names(cell_type)], "population")
    return {"all": sign != 0, "e": sign > 0, "i": sign < 0}.get(name, cell_type == name)


def pathway(name: str) -> tuple[str, str]:
    """The source and the target of `source_to_target`."""
    source, found, target = name.partition("_to_")
    if not found:
        raise InputError(f"a pathway is spelt source_to_target, such as i_to_e, not {name!r}.")
    return source, target


def check_type_names(sign: Int[np.ndarray, " unit"], cell_type: np.ndarray) -> None:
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

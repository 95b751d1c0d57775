"""Dale's law: all of a unit's outgoing weights have one sign."""

import numpy as np
from jaxtyping import Float, Integer
from numpy.typing import ArrayLike

from stressrnn._util.arrays import recurrent
from stressrnn._util.errors import InputError

Matrix = Float[np.ndarray, "post pre"]


def signs_of(w_rec: ArrayLike) -> Float[np.ndarray, " pre"]:
    """Each unit's sign, read from its outgoing weights."""
    weights = recurrent(w_rec)
    if len(mixed := _mixed_columns(weights)):
        raise _broken(weights, mixed, "mix signs")
    sign = np.sign(weights.sum(axis=0))
    if not sign.all():
        raise InputError(
            f"unit {np.abs(sign).argmin()} has no outgoing weights to tell its sign by. "
            "Give `sign`."
        )
    return sign


def check(weights: Matrix, sign: Integer[np.ndarray, " pre"]) -> None:
    if len(wrong := np.flatnonzero((weights * sign < 0).any(axis=0))):
        raise _broken(weights, wrong, "go against their sign")


def _mixed_columns(weights: Matrix) -> Integer[np.ndarray, " mixed"]:
    return np.flatnonzero((weights > 0).any(axis=0) & (weights < 0).any(axis=0))


def _broken(weights: Matrix, units: Integer[np.ndarray, " wrong"], fault: str) -> InputError:
    hint = ""
    if len(_mixed_columns(weights)) and not len(_mixed_columns(weights.T)):
        hint = " Its transpose would pass: w_rec must be indexed [post, pre]."
    return InputError(
        f"w_rec breaks Dale's law: the outgoing weights of {len(units)} of {len(weights)} units "
        f"{fault} (the first is column {units[0]}).{hint}"
    )

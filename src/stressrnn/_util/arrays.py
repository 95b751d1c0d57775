"""Checks of the arrays that callers give."""

from typing import Any

import numpy as np

from stressrnn._util import limits
from stressrnn._util.errors import InputError

Shape = tuple[int | None, ...]
"""None stands for any length."""


def numbers(value: Any, name: str, shape: Shape, copy: bool = True) -> np.ndarray:
    """`value` as finite float32 numbers of this shape."""
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}.")
    if array.ndim != len(shape) or any(
        want not in (None, got) for want, got in zip(shape, array.shape, strict=True)
    ):
        wanted = str(shape).replace("None", "any")
        raise InputError(f"{name} must have shape {wanted}, not {array.shape}.")
    with np.errstate(over="ignore"):
        array = np.array(array, np.float32, order="C", copy=copy or None)
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinite values.")
    return array


def flags(value: Any, name: str, shape: Shape) -> np.ndarray:
    array = numbers(value, name, shape)
    if ((array != 0) & (array != 1)).any():
        raise InputError(f"{name} must hold only 0 and 1, or false and true.")
    return array.astype(bool)


def recurrent(w_rec: Any) -> np.ndarray:
    """A square matrix of weights, within the limit on units."""
    n = limits.count(len(np.atleast_1d(w_rec)), "the number of units", limits.UNITS, least=2)
    return numbers(w_rec, "w_rec (post, pre)", (n, n))

"""When a timed operator acts: in an epoch of the task, or in a window such as `400-900ms`."""

import re
from collections.abc import Mapping

import numpy as np
from jaxtyping import Bool

from stressrnn._util.errors import InputError, choose

Steps = Bool[np.ndarray, "trial time"]
_WINDOW = re.compile(r"(\d+\.?\d*) *- *(\d+\.?\d*) *ms")


def window(name: str) -> tuple[float, float] | None:
    """Its start and end in ms, or None if the name is that of an epoch."""
    if match := _WINDOW.fullmatch(name):
        start, end = map(float, match.groups())
        if end <= start:
            raise InputError(f"the window {name!r} must end after it starts.")
        return start, end
    if re.fullmatch(r"[\d. ]+(-[\d. ]+s?|ms.*)", name):
        raise InputError(f"cannot read the window {name!r}. Write it as in 400-900ms.")
    return None


def steps_of(name: str, epochs: Mapping[str, Steps], shape: tuple[int, ...], dt_ms: float) -> Steps:
    """A window holds the steps that begin in it, counted from the start of the trial."""
    if name in epochs or (ends := window(name)) is None:
        return epochs[choose(name, epochs, "epoch")]
    begins = np.round(dt_ms * np.arange(shape[1]), 6)
    inside = (ends[0] <= begins) & (begins < ends[1])
    if not inside.any():
        raise InputError(
            f"no step begins in the window {name!r}: trials have {shape[1]} steps of {dt_ms:g} ms."
        )
    return np.broadcast_to(inside, shape)

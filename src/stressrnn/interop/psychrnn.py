"""PsychRNN's .npz files, whose update is the same as ours."""

from pathlib import Path
from typing import Any

import numpy as np

from stressrnn import files
from stressrnn.dale import signs_of
from stressrnn.errors import InputError
from stressrnn.network import Network

TOOL = "PsychRNN"
NEEDS = ("dt_ms", "tau_ms", "activation", "noise")
_KEYS = ("W_rec", "W_in", "W_out", "b_rec", "b_out", "init_state")


def arrays(path: Path) -> dict[str, np.ndarray]:
    found = files.read_arrays(path, str(path))
    if "w_rec" in found and "meta" in found:
        raise InputError(f"{path} is a stressrnn network already, and needs no import.")
    if lacking := [key for key in _KEYS if key not in found]:
        raise InputError(
            f"{path} is not a PsychRNN file: it lacks {', '.join(lacking)}. "
            "For other arrays, use Network.from_arrays."
        )
    return found


def check_dale(found: dict[str, np.ndarray]) -> np.ndarray:
    """Each unit's sign: as the file declares it, or else as its weights have it."""
    declared = found.get("Dale_rec", np.ones((1, 1)))
    if declared.ndim == 2 and declared.dtype.kind in "if" and (declared < 0).any():
        return np.diag(declared)
    return signs_of(found["W_rec"])


def network(found: dict[str, np.ndarray], **settings: Any) -> Network:
    w_rec, w_in, w_out, b_rec, b_out, x0 = (found[key] for key in _KEYS)
    mask = {"mask": found["rec_connectivity"] != 0} if "rec_connectivity" in found else {}
    # All-zero biases are left out, so that the compiled engine can run the network.
    biases = {"b_rec": b_rec, "b_out": b_out} if b_rec.any() or b_out.any() else {}
    optional: dict[str, Any] = {"x0": x0.ravel(), "sign": check_dale(found), **mask, **biases}
    return Network.from_arrays(w_rec, w_in, w_out, **settings, **optional)

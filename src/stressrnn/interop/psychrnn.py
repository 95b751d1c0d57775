"""PsychRNN's .npz files, whose update is the same as ours."""

from pathlib import Path
from typing import Any

import numpy as np

from stressrnn._util import files
from stressrnn._util.errors import InputError
from stressrnn.model.dale import signs_of
from stressrnn.model.network import Network

TOOL = "PsychRNN"
NEEDS = ("dt_ms", "tau_ms", "activation", "noise")
_KEYS = ("W_rec", "W_in", "W_out", "b_rec", "b_out", "init_state")


def arrays(path: Path) -> dict[str, np.ndarray]:
    variables = files.read_arrays(path, str(path))
    if "w_rec" in variables and "meta" in variables:
        raise InputError(f"{path} is a stressrnn network already, and needs no import.")
    if lacking := [key for key in _KEYS if key not in variables]:
        raise InputError(
            f"{path} is not a PsychRNN file: it lacks {', '.join(lacking)}. "
            "For other arrays, use Network.from_arrays."
        )
    return variables


def check_dale(variables: dict[str, np.ndarray]) -> np.ndarray:
    """Each unit's sign: as the file declares it, or else as its weights have it."""
    declared = variables.get("Dale_rec", np.ones((1, 1)))
    if declared.ndim == 2 and declared.dtype.kind in "if" and (declared < 0).any():
        return np.diag(declared)
    return signs_of(variables["W_rec"])


def network(variables: dict[str, np.ndarray], **settings: Any) -> Network:
    w_rec, w_in, w_out, b_rec, b_out, x0 = (variables[key] for key in _KEYS)
    mask = {"mask": variables["rec_connectivity"] != 0} if "rec_connectivity" in variables else {}
    # All-zero biases are left out, so that the compiled engine can run the network.
    biases = {"b_rec": b_rec, "b_out": b_out} if b_rec.any() or b_out.any() else {}
    optional: dict[str, Any] = {"x0": x0.ravel(), "sign": check_dale(variables), **mask, **biases}
    return Network.from_arrays(w_rec, w_in, w_out, **settings, **optional)

"""pycog's pickles (Song, Yang and Wang, 2016), whose update is the same as ours."""

from typing import Any

import numpy as np

from stressrnn._util.arrays import numbers, recurrent
from stressrnn._util.errors import InputError
from stressrnn.interop.contents import Contents
from stressrnn.interop.options import ImportOptions, text
from stressrnn.model.dale import signs_of
from stressrnn.model.network import Network

TOOL = "pycog"
_ACTIVATIONS = {"rectify": "relu", "tanh": "tanh", "sigmoid": "sigmoid"}


def recognises(contents: Contents) -> bool:
    return contents.keys() >= {"best.params.1", "params.tau", "params.var_rec"}


def network(file: Contents, options: ImportOptions) -> Network:
    options.allow_only(TOOL, "dt_ms", "noise")
    w_in, w_rec, w_out, b_rec, b_out, x0 = (file.get(f"best.params.{k}") for k in range(6))
    w_rec = recurrent(w_rec)
    n = len(w_rec)
    sign = file["params.ei"] if "params.ei" in file else signs_of(w_rec)
    w_in = numbers(np.zeros((n, 1)) if w_in is None else w_in, "Win", (n, None))
    w_out = numbers(w_out, "Wout", (None, n))

    activation, readout = (text(file[f"params.{end}_activation"]) for end in ("hidden", "output"))
    if activation not in _ACTIVATIONS:
        raise InputError(
            f"its units are {activation!r:.30}. We have pycog's {', '.join(_ACTIVATIONS)}."
        )
    if readout != "linear":
        raise InputError(f"its readout is {readout!r:.30}, and ours is linear.")
    own_step = float(file["params.dt"]) if "params.dt" in file else options.need("dt_ms")["dt_ms"]
    dt_ms = options.dt_ms or own_step

    optional: dict[str, Any] = {}
    if any(bias is not None and bias.any() for bias in (b_rec, b_out)):
        optional |= {"b_rec": b_rec, "b_out": b_out}
    for ours, theirs, weights in (
        ("mask", "rec", w_rec),
        ("mask_in", "in", w_in),
        ("mask_out", "out", w_out),
    ):
        parts = [f"params.C{theirs}{ending}" for ending in ("", ".mask_plastic", ".mask_fixed")]
        if given := [numbers(file[k], k, weights.shape) for k in parts if k in file]:
            optional[ours] = np.any([weights, *given], axis=0)
    return Network.from_arrays(
        w_rec,
        w_in,
        w_out,
        dt_ms=dt_ms,
        tau_ms=file["params.tau"],
        activation=_ACTIVATIONS[activation],
        noise=_noise(file["params.var_rec"]) if options.noise is None else options.noise,
        sign=sign,
        x0=x0,
        meta={"imported": {"inputs": _inputs(file, dt_ms)} if "best.params.0" in file else {}},
        **optional,
    )


def _noise(variance: np.ndarray) -> np.ndarray:
    if variance.ndim == 2 and np.count_nonzero(variance) > np.count_nonzero(variance.diagonal()):
        raise InputError(
            "its units' noise is correlated, and ours is not. Give --noise to replace it."
        )
    return np.sqrt(variance.diagonal() if variance.ndim == 2 else variance)


def _inputs(file: Contents, dt_ms: float) -> dict[str, Any]:
    """What pycog does to a task's inputs, and so what a task here must do."""
    variance = file.get("params.var_in", np.zeros(()))
    tau_ms = file.get("params.tau_in", file["params.tau"]).mean()
    each = variance.diagonal() if variance.ndim == 2 else variance
    return {
        "baseline": float(file.get("params.baseline_in", np.zeros(())).mean()),
        "noise_sd": float(np.sqrt(2 * tau_ms / dt_ms * each.mean())),
        "rectified": bool(file.get("params.rectify_inputs", np.ones(()))),
    }

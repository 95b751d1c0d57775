"""PsychRNN's .npz files, whose update is the same as ours."""

from typing import Any

import numpy as np

from stressrnn._util.arrays import numbers, recurrent
from stressrnn.interop.contents import Contents
from stressrnn.interop.options import ImportOptions
from stressrnn.model.dale import signs_of
from stressrnn.model.network import Network

TOOL = "PsychRNN"
_KEYS = ("W_rec", "W_in", "W_out", "b_rec", "b_out", "init_state")
_NEEDS = ("dt_ms", "tau_ms", "activation", "noise")
_MASKS = {"mask": "rec", "mask_in": "input", "mask_out": "output"}


def recognises(contents: Contents) -> bool:
    return {name.lstrip("/") for name in contents} >= set(_KEYS)


def network(contents: Contents, options: ImportOptions) -> Network:
    file = {name.lstrip("/").lower(): array for name, array in contents.items()}
    w_rec = recurrent(file["w_rec"])
    n = len(w_rec)
    weights = {
        "mask": w_rec,
        "mask_in": numbers(file["w_in"], "W_in", (n, None)),
        "mask_out": numbers(file["w_out"], "W_out", (None, n)),
    }
    masks = {
        ours: numbers(file[key], key, weights[ours].shape)
        for ours, theirs in _MASKS.items()
        if (key := f"{theirs}_connectivity") in file
    }
    declared = np.diag(numbers(file.get("dale_rec", np.eye(n)), "Dale_rec", (n, n)))
    has_dale = (declared < 0).any()
    if has_dale and (w_rec * declared < 0).any():  # raw weights, as saved before October 2019
        read_out = numbers(file.get("dale_out", np.diag(declared > 0)), "Dale_out", (n, n))
        weights = {name: np.abs(w) * masks.get(name, 1) for name, w in weights.items()}
        weights["mask"], weights["mask_out"] = (
            weights["mask"] * declared,
            weights["mask_out"] @ read_out,
        )
    masks = {name: mask != 0 for name, mask in masks.items()}
    w_rec, w_in, w_out = (w * masks.get(name, True) for name, w in weights.items())
    sign = declared if has_dale else signs_of(w_rec)

    options.allow_only(TOOL, *_NEEDS)
    optional: dict[str, Any] = options.need(*_NEEDS) | masks
    if file["b_rec"].any() or file["b_out"].any():
        optional |= {"b_rec": file["b_rec"], "b_out": file["b_out"]}
    # Early versions have a starting state for each trial of a batch.
    x0 = numbers(np.atleast_2d(file["init_state"]), "init_state", (None, n)).mean(axis=0)
    return Network.from_arrays(w_rec, w_in, w_out, sign=sign, x0=x0, **optional)

"""The pickles of Masse, Yang, Song, Wang and Freedman (2019), with short-term plasticity."""

from typing import Any

import numpy as np

from stressrnn._util.arrays import numbers, recurrent
from stressrnn._util.errors import InputError
from stressrnn.interop.contents import Contents
from stressrnn.interop.options import ImportOptions, text
from stressrnn.model.network import Network

TOOL = "Masse et al."


def recognises(contents: Contents) -> bool:
    return contents.keys() >= {"weights.w_rnn", "weights.b_rnn", "parameters.EI_list"}


def network(contents: Contents, options: ImportOptions) -> Network:
    options.allow_only(TOOL, "noise")
    weights, given = (
        {name.removeprefix(part): v for name, v in contents.items() if name.startswith(part)}
        for part in ("weights.", "parameters.")
    )
    sign = given["EI_list"].ravel()
    if not (sign < 0).any():
        raise InputError("it has no inhibitory unit, so it was not trained under Dale's law.")
    is_pre_post = weights["b_rnn"].shape[0] == 1  # earlier versions have columns, and (post, pre)

    def turned(matrix: np.ndarray) -> np.ndarray:
        return matrix.T if is_pre_post else matrix

    w_rec = recurrent(turned(weights["w_rnn"]))
    n = len(w_rec)
    sign = numbers(sign, "EI_list", (n,))
    if (w_rec * sign < 0).any():  # raw, as training saves them
        w_rec = np.maximum(w_rec, 0) * sign
    w_in = np.maximum(numbers(turned(weights["w_in"]), "w_in", (n, None)), 0)
    w_out = np.maximum(numbers(turned(weights["w_out"]), "w_out", (None, n)), 0)
    masks: dict[str, Any] = {
        ours: (numbers(turned(given[key]), key, w.shape) != 0) | (w != 0)
        for ours, key, w in (
            ("mask", "w_rnn_mask", w_rec),
            ("mask_in", "w_in_mask", w_in),
            ("mask_out", "w_out_mask", w_out),
        )
        if key in given
    }
    dt_ms, alpha = float(given["dt"]), float(given["alpha_neuron"])
    starts = [weights[k] for k in ("h", "hidden_init", "h_init") if k in weights]
    starts += [given[k] for k in ("h0", "h_init") if k in given]
    noise_per_step = float(given["noise_rnn"]) if options.noise is None else options.noise
    return Network.from_arrays(
        w_rec,
        w_in,
        w_out,
        dt_ms=dt_ms,
        tau_ms=round(dt_ms / alpha, 3),
        activation="relu",
        update_rule="rectified",
        noise=noise_per_step / np.sqrt(2 * alpha),
        sign=sign,
        x0=turned(starts[0])[:, 0],
        b_rec=weights["b_rnn"].ravel(),
        b_out=weights["b_out"].ravel(),
        meta={"imported": {"inputs": {"noise_sd": float(given.get("noise_in", 0))}}},
        **masks,
        **_synapses(given, dt_ms),
    )


def _synapses(given: Contents, dt_ms: float) -> dict[str, Any]:
    if "synapse_config" not in given:  # it is None
        return {}
    release = given["U"].ravel()
    facilitation_ms, depression_ms = (dt_ms / given[k].ravel() for k in ("alpha_stf", "alpha_std"))
    if "dynamic_synapse" in given:  # a static synapse keeps its first release probability
        is_dynamic = given["dynamic_synapse"].ravel() != 0
        release = np.where(is_dynamic, release, given["syn_u_init"][0])
        facilitation_ms, depression_ms = is_dynamic * facilitation_ms, is_dynamic * depression_ms
    elif (kind := text(given["synapse_config"])) == "std":
        release, facilitation_ms = np.ones_like(release), 0 * facilitation_ms
    elif kind == "stf":
        depression_ms = 0 * depression_ms
    elif kind != "std_stf":
        raise InputError(f"its synapse_config, {kind!r:.30}, is not one that we know.")
    return {"release": release, "facilitation_ms": facilitation_ms, "depression_ms": depression_ms}

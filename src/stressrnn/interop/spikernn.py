"""spikeRNN's .mat files of rate networks. Their time constants are in steps."""

import numpy as np
from scipy.special import expit

from stressrnn._util.arrays import numbers
from stressrnn._util.errors import InputError
from stressrnn.interop.contents import Contents
from stressrnn.interop.options import ImportOptions, text
from stressrnn.model.network import Network

TOOL = "spikeRNN"
_KEYS = {"w", "m", "w_in", "w_out", "b_out", "taus", "taus_gaus", "inh"}
_NOISE_PER_STEP = 0.1


def recognises(contents: Contents) -> bool:
    return contents.keys() >= _KEYS


def network(file: Contents, options: ImportOptions) -> Network:
    if not file["inh"].any():
        raise InputError("it has no inhibitory unit, so it was not trained under Dale's law.")
    options.allow_only(TOOL, "dt_ms", "activation", "noise")
    dt_ms = options.need("dt_ms", *(() if "activation" in file else ["activation"]))["dt_ms"]
    named = [options.activation, text(file["activation"]) if "activation" in file else None]
    if other := {name.strip().lower() for name in named if name} - {"sigmoid"}:
        raise InputError(f"only spikeRNN's sigmoid networks can be imported, not {other.pop()}.")
    sign = np.where(file["inh"].ravel(), -1, 1)
    n = len(sign)
    w, m = (numbers(file[key], key, (n, n)) for key in ("w", "m"))
    allowed = numbers(file.get("som_m", np.ones_like(w)), "som_m", (n, n))
    taus = numbers(file["taus"].ravel(), "taus", (None,))
    position = numbers(file["taus_gaus"].ravel(), "taus_gaus", (n,))
    steps = taus[0] + expit(position) * (taus[-1] - taus[0])
    return Network.from_arrays(
        (w @ m) * allowed,
        file["w_in"],
        file["w_out"],
        dt_ms=dt_ms,
        tau_ms=steps * dt_ms,
        activation="sigmoid",
        noise=(_NOISE_PER_STEP if options.noise is None else options.noise) * np.sqrt(steps / 2),
        sign=sign,
        cell_type=_cell_types(file, sign),
        mask=allowed != 0,
        b_out=file["b_out"].ravel(),
    )


def _cell_types(file: Contents, sign: np.ndarray) -> np.ndarray:
    """The first `som_N` inhibitory units are SOM cells, and the rest PV. A fork lists them."""
    cell_type = np.where(sign > 0, "e", "i").astype(object)
    if "inh_som" not in file and (n_som := int(file.get("som_N", np.zeros(1)).flat[0])) > 0:
        cell_type[sign < 0] = "pv"
        cell_type[np.flatnonzero(sign < 0)[:n_som]] = "sst"
    for key, name in (("inh_som", "sst"), ("inh_pv", "pv")):
        if key in file:
            cell_type[numbers(file[key].ravel(), key, sign.shape) != 0] = name
    return cell_type

"""spikeRNN's .mat files of rate networks. Their time constants are in steps."""

import io
import math
import zlib
from pathlib import Path

import numpy as np
import scipy.io
from scipy.special import expit

from stressrnn._util import files, limits
from stressrnn._util.arrays import numbers
from stressrnn._util.errors import InputError
from stressrnn.model.network import Network

TOOL = "spikeRNN"
NEEDS = ("dt_ms",)
_KEYS = ("w", "m", "som_m", "w_in", "w_out", "b_out", "taus", "taus_gaus", "inh")
_OPTIONAL = ("inh_som", "inh_pv", "activation")
_NOISE_PER_STEP = 0.1
_DAMAGE = (scipy.io.matlab.MatReadError, ValueError, TypeError, IndexError, OSError, zlib.error)


def arrays(path: Path) -> dict[str, np.ndarray]:
    file = io.BytesIO(files.read_small(path, limits.NETWORK_FILE_BYTES))
    try:
        shapes = {  # cells and structs could hide any size, and none is needed
            name: shape
            for name, shape, kind in scipy.io.whosmat(file)
            if name in _KEYS + _OPTIONAL and kind not in ("cell", "struct", "object", "sparse")
        }
        too_large = any(math.prod(shape) > limits.UNITS**2 for shape in shapes.values())
        variables = {} if too_large else scipy.io.loadmat(file, variable_names=list(shapes))
    except NotImplementedError:
        raise InputError(f"{path} has MATLAB's format 7.3. Save it again with -v7.") from None
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged, or is not a .mat file: {error}.") from None
    if too_large:
        raise InputError(f"{path} has more than the limit of {limits.UNITS:,} units.")
    if lacking := [key for key in _KEYS if key not in variables]:
        raise InputError(f"{path} is not a spikeRNN file: it lacks {', '.join(lacking)}.")
    return variables


def check_dale(variables: dict[str, np.ndarray]) -> np.ndarray:
    """Each unit's sign."""
    if not variables["inh"].any():
        raise InputError("it has no inhibitory unit, so it was not trained under Dale's law.")
    return np.where(variables["inh"].ravel(), -1, 1)


def network(
    variables: dict[str, np.ndarray],
    dt_ms: float,
    tau_ms: float | None,
    activation: str | None,
    noise: float | None,
) -> Network:
    if tau_ms is not None:
        raise InputError("it holds its own time constants, so leave out tau_ms (--tau-ms).")
    stored = str(variables["activation"].ravel()[0]) if "activation" in variables else None
    if not (stored or activation):
        raise InputError("the file does not hold activation. Give --activation.")
    if other := {name.strip().lower() for name in (stored, activation) if name} - {"sigmoid"}:
        raise InputError(f"only spikeRNN's sigmoid networks can be imported, not {other.pop()}.")
    sign = check_dale(variables)
    n = len(sign)
    w, m, allowed = (numbers(variables[key], key, (n, n)) for key in ("w", "m", "som_m"))
    taus, position = (
        numbers(variables[k].ravel(), k, (size,)) for k, size in (("taus", None), ("taus_gaus", n))
    )
    steps = taus[0] + expit(position) * (taus[-1] - taus[0])
    cell_type = np.where(sign > 0, "e", "i").astype(object)
    for key, name in (("inh_som", "sst"), ("inh_pv", "pv")):
        if key in variables:
            cell_type[numbers(variables[key].ravel(), key, (n,)) != 0] = name
    return Network.from_arrays(
        (w @ m) * allowed,
        variables["w_in"],
        variables["w_out"],
        dt_ms=dt_ms,
        tau_ms=steps * dt_ms,
        activation="sigmoid",
        noise=(_NOISE_PER_STEP if noise is None else noise) * np.sqrt(steps / 2),
        sign=sign,
        cell_type=cell_type,
        mask=allowed != 0,
        b_out=variables["b_out"].ravel(),
    )

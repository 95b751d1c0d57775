"""Any other file: the user says which array is which, how they lie, and how the network steps."""

from typing import Any

import numpy as np

from stressrnn._util import limits
from stressrnn._util.arrays import numbers, recurrent
from stressrnn._util.errors import InputError, choose
from stressrnn.interop.contents import Contents
from stressrnn.interop.options import ImportOptions
from stressrnn.model.network import Network

TOOL = "plain arrays"
_MATRICES = ("w_rec", "w_in", "w_out")
_ROLES = (*_MATRICES, "b_rec", "b_out", "x0", "sign", "tau_ms", "mask", "mask_in", "mask_out")
_MOST_LISTED = 60
_HOW = """Say which is which, and how the network steps. None of it is guessed:
  --array w_rec=NAME --array w_in=NAME --array w_out=NAME
      and any of b_rec, b_out, x0, sign, tau_ms, mask, mask_in and mask_out
  --orientation post-pre   a row for each target, as in W @ r and torch.nn.Linear; or pre-post
  --update-rule voltage    x += a (-x + W f(x) + input)
             or rate       r += a (-r + f(W r + input))
             or rectified  r = relu(r + a (-r + W r + input)), all with a = dt / tau
  --activation, --dt-ms, --tau-ms and --noise
In Python, those are the arguments arrays, orientation, update_rule and so on."""


def network(file: Contents, options: ImportOptions) -> Network:
    roles = {
        choose(role, _ROLES, "kind of array"): name for role, name in (options.arrays or {}).items()
    }
    if not roles.keys() >= set(_MATRICES):
        raise InputError(f"{_listing(file)}\n{_HOW}")
    if "tau_ms" in roles and options.tau_ms is not None:
        raise InputError("give tau_ms as an array or as a number, and not as both.")
    needed = ["orientation", "update_rule", "activation", "dt_ms", "noise"]
    settings = options.need(*needed, *(() if "tau_ms" in roles else ["tau_ms"]))
    orientation = settings.pop("orientation").replace("_", "-")
    is_pre_post = choose(orientation, ("post-pre", "pre-post"), "orientation") == "pre-post"

    arrays: dict[str, Any] = {}
    for role, name in roles.items():
        array = _summed(file, name)
        if role in _MATRICES or role.startswith("mask"):
            arrays[role] = array.T if is_pre_post else array
        else:
            arrays[role] = array.ravel() if array.size > 1 or role == "b_out" else array.reshape(())
    n = len(recurrent(arrays["w_rec"]))
    for units_axis, names in ((0, ("w_in", "mask_in")), (1, ("w_out", "mask_out"))):
        for role in filter(arrays.__contains__, names):
            arrays[role] = _with_units_along(units_axis, arrays[role], n)
    if (
        "sign" in roles and arrays["sign"].size == n * n
    ):  # on a diagonal, or a sign for each synapse
        signs = arrays["sign"].reshape(n, n)
        arrays["sign"] = np.sign(signs.sum(axis=int(is_pre_post)))
    return Network.from_arrays(**arrays, **settings)


def _summed(file: Contents, names: str) -> np.ndarray:
    """`a+b` adds two arrays, as the two biases of a PyTorch RNN need."""
    parts = [names] if names in file else [name.strip() for name in names.split("+")]
    chosen = [name if name in file else choose(name, file, "array") for name in parts]
    first, *rest = (file[name] for name in chosen)
    if first.size > limits.UNITS**2:
        raise InputError(
            f"{chosen[0]} is too large for a network of at most {limits.UNITS:,} units."
        )
    return np.asarray(
        sum(numbers(_as_numbers(each), names, first.shape) for each in (first, *rest))
    )


def _as_numbers(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def _with_units_along(axis: int, matrix: np.ndarray, n: int) -> np.ndarray:
    """Input and output weights whose shape allows only one orientation have that one."""
    matrix = np.atleast_2d(matrix)
    return matrix.T if matrix.shape[axis] != n and matrix.shape[1 - axis] == n else matrix


def _listing(file: Contents) -> str:
    numeric = {name: array for name, array in file.items() if array.dtype.kind not in "SU"}
    largest_first = sorted(numeric, key=lambda name: -min(numeric[name].ndim, 2))
    lines = []
    for name in largest_first[:_MOST_LISTED]:
        array = numeric[name]
        shown = (
            f"= {array.item():.6g}"
            if array.size == 1 and array.dtype.kind in "biuf"
            else array.shape
        )
        lines.append(f"  {name if name.isprintable() else repr(name)}  {shown}")
    if len(numeric) > _MOST_LISTED:
        lines.append(f"  and {len(numeric) - _MOST_LISTED:,} more, which sr.arrays_in gives")
    if not lines:
        raise InputError("it holds no array of numbers.")
    return "\n".join(["it is not from a tool that we know. It holds:", *lines])

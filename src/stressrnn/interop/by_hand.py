"""Any other file: the user says which array is which, how they lie, and how the network steps."""

import re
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
_UNUSED = "unused"
_OF_AN_OPTIMISER = re.compile("optim|exp_avg|momentum|square_avg")
_MOST_LISTED = 60
_NOT_READ = "Sparse matrices, MATLAB's structs, and dicts inside an .npz are not read."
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
        choose(role, (*_ROLES, _UNUSED), "kind of array"): name
        for role, name in (options.arrays or {}).items()
    }
    if not roles.keys() >= set(_MATRICES):
        raise InputError(f"{_listing(file)}\n{_HOW}")
    accounted_for = {part for names in roles.values() for part in _parts(file, names)}
    roles.pop(_UNUSED, None)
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
    elif "sign" not in roles and (arrays["w_rec"] >= 0).all():
        raise InputError(
            f"{roles['w_rec']} has no negative weight, so no unit would be inhibitory. If the "
            "model gives raw weights their signs as it runs, do that too: read them with "
            "sr.arrays_in, and call sr.Network.from_arrays."
        )
    made = Network.from_arrays(**arrays, **settings)
    _refuse_forgotten_vectors(file, made, [roles[role] for role in _MATRICES], accounted_for)
    return made


def _refuse_forgotten_vectors(
    file: Contents, made: Network, matrices: list[str], accounted_for: set[str]
) -> None:
    """Without its biases or its initial state, a network would run, and give wrong answers."""
    tops = {"".join(name.partition(".")[:2]) for name in matrices}
    home = tops.pop() if len(tops) == 1 else ""  # such as "model.", in a checkpoint

    def may_belong(name: str, array: np.ndarray) -> bool:
        is_a_vector = array.dtype.kind in "fV" and array.size == max(array.shape, default=1)
        is_a_bias = re.search(r"bias|(^|[._])b", name.lower()) and array.size == made.n_outputs
        fits = is_a_vector and (array.size == made.n_units or is_a_bias)
        return bool(fits and _as_numbers(array).any())

    if forgotten := [
        name
        for name, array in file.items()
        if name.startswith(home) and not _OF_AN_OPTIMISER.search(name)
        if name not in accounted_for and may_belong(name, array)
    ]:
        names = "+".join(forgotten[:_MOST_LISTED])
        raise InputError(
            f"it also holds {names.replace('+', ', ')}, which may be biases, an initial state or "
            "time constants. Name each, as in --array b_rec=NAME+NAME, or say that the model does "
            f"without: --array {_UNUSED}={names}"
        )


def _parts(file: Contents, names: str) -> list[str]:
    parts = [names] if names in file else [name.strip() for name in names.split("+")]
    try:
        return [name if name in file else choose(name, file, "array") for name in parts]
    except InputError as error:
        raise InputError(f"{error} {_NOT_READ}") from None


def _summed(file: Contents, names: str) -> np.ndarray:
    """`a+b` adds two arrays, as the two biases of a PyTorch RNN need."""
    chosen = _parts(file, names)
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
    largest_first = sorted(
        numeric, key=lambda name: (bool(_OF_AN_OPTIMISER.search(name)), -min(numeric[name].ndim, 2))
    )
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
        raise InputError(f"it holds no array of numbers. {_NOT_READ}")
    return "\n".join(["it is not from a tool that we know. It holds:", *lines])

"""A network: its weights, cell types and constants, and its file."""

import copy
import dataclasses
import io
import json
import math
from pathlib import Path
from typing import Any, BinaryIO, Protocol, Self

import numpy as np
from jaxtyping import Bool, Float32, Int8
from numpy.typing import ArrayLike

from stressrnn import dale, files, limits, populations
from stressrnn.arrays import flags, numbers, recurrent
from stressrnn.circuit import ACTIVATIONS, Circuit
from stressrnn.errors import InputError, choose, not_a

FORMAT = 1


class Channels(Protocol):
    """What a network needs to know of its task."""

    @property
    def n_inputs(self) -> int: ...
    @property
    def n_outputs(self) -> int: ...
    @property
    def dt_ms(self) -> float: ...


def check_channels(network: Channels, task: Channels) -> None:
    ours, theirs = _channels(network, "a network"), _channels(task, "a task")
    if ours != theirs:
        told = "{} inputs, {} outputs and steps of {:g} ms"
        raise InputError(
            f"the network has {told.format(*ours)}, but the task has {told.format(*theirs)}."
        )


def _channels(given: Channels, what: str) -> tuple[int, int, float]:
    if isinstance(given, type) or not hasattr(given, "n_inputs"):
        raise not_a(what, given)
    return given.n_inputs, given.n_outputs, given.dt_ms


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Network:
    """An excitatory-inhibitory rate network. Its arrays are read-only: see `replace`.

    With alpha = dt / tau, r = activation(x) and standard normal xi, each step is

        x <- (1 - alpha) x + alpha (w_rec r + w_in u + b_rec) + sqrt(2 alpha) noise xi
        y  = w_out r + b_out

    Weights are effective and signed: column j of `w_rec` has the sign `sign[j]`, and is zero
    outside `mask`.
    """

    w_rec: Float32[np.ndarray, "unit unit"]
    w_in: Float32[np.ndarray, "unit input"]
    w_out: Float32[np.ndarray, "output unit"]
    x0: Float32[np.ndarray, " unit"]
    sign: Int8[np.ndarray, " unit"]
    cell_type: np.ndarray
    mask: Bool[np.ndarray, "unit unit"]
    tau_ms: Float32[np.ndarray, " unit"]
    noise: Float32[np.ndarray, " unit"]
    dt_ms: float
    activation: str
    b_rec: Float32[np.ndarray, " unit"] | None = None
    b_out: Float32[np.ndarray, " output"] | None = None
    meta: dict[str, Any] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, value in _checked(self).items():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
            object.__setattr__(self, name, value)
        dale.check(self.w_rec, self.sign)
        if self.w_rec[~self.mask].any():
            raise InputError("w_rec has weights where mask is false.")

    @classmethod
    def create(
        cls, task: Channels, *, seed: int = 0, mask: ArrayLike | None = None, **settings: Any
    ) -> Self:
        """An untrained network for `task`.

        `settings` are those of `Circuit`, such as `n_units`. `mask[post, pre]` is false where
        no synapse may exist.
        """
        circuit = Circuit(**settings)
        n = circuit.n_units
        allowed = np.ones((n, n), bool) if mask is None else flags(mask, "mask", (n, n))
        n_inputs, n_outputs, dt_ms = _channels(task, "a task")
        arrays = circuit.draw(n_inputs, n_outputs, seed, allowed)
        meta = {"created": {"seed": int(seed), **circuit.changed()}}
        return cls(**arrays, dt_ms=dt_ms, meta=meta)

    @classmethod
    def from_arrays(
        cls,
        w_rec: ArrayLike,
        w_in: ArrayLike,
        w_out: ArrayLike,
        *,
        dt_ms: float,
        tau_ms: ArrayLike,
        activation: str,
        noise: ArrayLike,
        **optional: Any,
    ) -> Self:
        """A network from signed `w_rec[post, pre]`, `w_in[unit, input]` and `w_out[output, unit]`.

        `optional` may hold `x0` (else zero), `sign` (else read from the columns of `w_rec`),
        `cell_type`, `mask`, `b_rec`, `b_out` and `meta`.
        """
        weights = recurrent(w_rec)
        n = len(weights)
        given = {choose(key, _OPTIONAL, "argument"): value for key, value in optional.items()}
        sign = numbers(given["sign"], "sign", (n,)) if "sign" in given else dale.signs_of(weights)
        defaults = {
            "x0": np.zeros(n),
            "sign": sign,
            "cell_type": np.where(sign > 0, "e", "i"),
            "mask": ~np.eye(n, dtype=bool) | (weights != 0),
        }
        arrays: dict[str, Any] = {"w_in": w_in, "w_out": w_out, "tau_ms": tau_ms, "noise": noise}
        return cls(w_rec=weights, dt_ms=dt_ms, activation=activation, **arrays | defaults | given)

    @property
    def n_units(self) -> int:
        return len(self.sign)

    @property
    def n_inputs(self) -> int:
        return self.w_in.shape[1]

    @property
    def n_outputs(self) -> int:
        return len(self.w_out)

    @property
    def biases(self) -> bool:
        return self.b_rec is not None or self.b_out is not None

    def units(self, population: str) -> Bool[np.ndarray, " unit"]:
        """Which units belong to `all`, `e`, `i` or a named cell type."""
        return populations.members(population, self.sign, self.cell_type)

    def replace(self, **changes: Any) -> Self:
        """A checked copy with some arrays or constants changed."""
        fields = [field.name for field in dataclasses.fields(self)]
        return dataclasses.replace(
            self, **{choose(key, fields, "field"): value for key, value in changes.items()}
        )

    def to_bytes(self) -> bytes:
        fields = vars(self.replace())  # checked again, so that every file that is written loads
        arrays: Any = {key: v for key, v in fields.items() if isinstance(v, np.ndarray)}
        meta = {"format": FORMAT, "dt_ms": self.dt_ms, "activation": self.activation}
        file = io.BytesIO()
        np.savez(file, meta=_as_json(self.meta | meta), **arrays)
        return file.getvalue()

    def save(self, path: str | Path) -> None:
        """Write an .npz file that `load` and `numpy.load` open."""
        content, path = self.to_bytes(), Path(path).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        files.write_atomically(path, content)

    def __setstate__(self, fields: dict[str, Any]) -> None:
        """Copies and pickles are checked and read-only too."""
        vars(self).update(fields)
        self.__post_init__()

    def __repr__(self) -> str:
        return (
            f"Network({self.units('e').sum()} E and {self.units('i').sum()} I {self.activation} "
            f"units, {self.n_inputs} inputs, {self.n_outputs} outputs)"
        )


_OPTIONAL = ("x0", "sign", "cell_type", "mask", "b_rec", "b_out", "meta")


def load(path: str | Path) -> Network:
    """Open a network that `Network.save` or a study wrote."""
    return read(Path(path).expanduser(), str(path))


def read(source: Path | BinaryIO, label: str) -> Network:
    arrays: dict[str, Any] = files.read_arrays(source, label)
    try:
        meta = json.loads(str(arrays.pop("meta")))
        version = meta.pop("format")
        if version != FORMAT:
            raise InputError(
                f"it has format {version}, and this version reads format {FORMAT}. "
                "Upgrade stressrnn."
            )
        constants = {key: meta.pop(key) for key in ("dt_ms", "activation")}
        return Network(**arrays, **constants, meta=meta)
    except InputError as error:
        raise InputError(f"{label}: {error}") from None
    except (KeyError, TypeError, AttributeError, json.JSONDecodeError):
        raise InputError(
            f"{label} is not a stressrnn network. For other tools' files, use `stressrnn import`."
        ) from None


def _as_json(meta: dict[str, Any]) -> str:
    def plain(value: Any) -> Any:
        if isinstance(value, np.generic | np.ndarray):
            value = value.tolist()
        if isinstance(value, dict):
            return {plain(key): plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return str(value) if isinstance(value, Path) else value

    try:
        return json.dumps(plain(meta))
    except TypeError as error:
        raise InputError(f"meta can hold text, numbers, lists and dicts alone: {error}.") from None


def _checked(net: Network) -> dict[str, Any]:
    """Private, checked copies of a network's fields."""
    w_rec = recurrent(net.w_rec)
    n = len(w_rec)
    w_in = numbers(net.w_in, "w_in (unit, input)", (n, None))
    w_out = numbers(net.w_out, "w_out (output, unit)", (None, n))
    limits.count(w_in.shape[1], "the number of inputs", limits.CHANNELS)
    limits.count(len(w_out), "the number of outputs", limits.CHANNELS)
    sign = numbers(net.sign, "sign", (n,))
    if set(sign.tolist()) != {1, -1}:
        raise InputError("sign must be +1 or -1 for each unit, with at least one unit of each.")
    cell_type = np.array([str(name).strip().lower() for name in np.ravel(net.cell_type)])
    if cell_type.shape != (n,):
        raise InputError(f"cell_type must name {n} units, not {len(cell_type)}.")
    populations.check_type_names(sign, cell_type)

    def per_unit(value: Any, name: str) -> np.ndarray:
        return numbers(np.full(n, value) if np.ndim(value) == 0 else value, name, (n,))

    tau_ms, noise = per_unit(net.tau_ms, "tau_ms"), per_unit(net.noise, "noise")
    if not (math.isfinite(net.dt_ms) and 0 < np.float32(net.dt_ms) <= tau_ms.min()):
        raise InputError(
            f"dt_ms must be above 0 and at most tau_ms ({tau_ms.min():g}), not {net.dt_ms}."
        )
    if noise.min() < 0:
        raise InputError(f"noise must be at least 0, not {noise.min():g}.")
    if not isinstance(net.meta, dict):
        raise InputError(f"meta must be a dict, not {net.meta!r:.60}.")
    for key in ("format", "dt_ms", "activation"):
        if key in net.meta:
            raise InputError(f"the network's file uses the key {key!r} of meta. Choose another.")
    return {
        "meta": copy.deepcopy(net.meta),
        "w_rec": w_rec,
        "w_in": w_in,
        "w_out": w_out,
        "x0": numbers(net.x0, "x0", (n,)),
        "sign": sign.astype(np.int8),
        "cell_type": cell_type,
        "mask": flags(net.mask, "mask", (n, n)),
        "tau_ms": tau_ms,
        "noise": noise,
        "dt_ms": float(net.dt_ms),
        "activation": choose(net.activation, ACTIVATIONS, "activation"),
        "b_rec": None if net.b_rec is None else numbers(net.b_rec, "b_rec", (n,)),
        "b_out": None if net.b_out is None else numbers(net.b_out, "b_out", (len(w_out),)),
    }

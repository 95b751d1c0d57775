"""A network: its weights, cell types and constants, and its file."""

import copy
import dataclasses
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, Protocol, Self

import numpy as np
from jaxtyping import Bool, Float32, Int8
from numpy.typing import ArrayLike

from stressrnn._util import display, files, limits
from stressrnn._util.arrays import flags, numbers, recurrent
from stressrnn._util.errors import InputError, choose, not_a, suggests_keywords
from stressrnn.model import dale, populations, short_term, storage
from stressrnn.model.circuit import Circuit, Masks, check_dynamics
from stressrnn.model.equations import ACTIVATIONS, UPDATE_RULES, Cells

_USUAL = Circuit()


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
    _check_baseline(getattr(network, "expected_inputs", {}), getattr(task, "example", None))


def _check_baseline(expected: Mapping[str, Any], trials: Any) -> None:
    """pycog adds a baseline to the inputs itself, so a task that is copied from it lacks one."""
    baseline, noise_sd = expected.get("baseline", 0), expected.get("noise_sd", 0)
    if trials is not None and baseline > 2 * noise_sd:
        lowest_tenth = np.quantile(trials.inputs[trials.valid], 0.1)
        if lowest_tenth < (baseline - 2 * noise_sd) / 2 and expected.get("rectified"):
            raise InputError(
                f"the network was trained with a baseline of {baseline:g} on every input, which "
                "the task's inputs lack. Add it to them."
            )


def _channels(given: Channels, what: str) -> tuple[int, int, float]:
    if isinstance(given, type) or not hasattr(given, "n_inputs"):
        raise not_a(what, given)
    return given.n_inputs, given.n_outputs, given.dt_ms


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Network:
    """An excitatory-inhibitory rate network. Its arrays are read-only: see `replace`.

    Attributes:
        w_rec: Recurrent weights, (post, pre). Column j has the sign `sign[j]`.
        w_in: Input weights, (unit, input).
        w_out: Output weights, (output, unit).
        x0: The state in which each trial starts.
        sign: +1 for an excitatory unit, and -1 for an inhibitory one.
        cell_type: The name of each unit's type.
        mask: False where no synapse may exist, (post, pre).
        tau_ms: Each unit's time constant.
        noise: The amplitude of each unit's state noise.
        dt_ms: Length of one step.
        activation: relu, softplus, tanh or sigmoid.
        update_rule: voltage, rate or rectified.
        b_rec: The units' biases, or None.
        b_out: The outputs' biases, or None.
        mask_in: False where no input weight may exist, (unit, input), or None.
        mask_out: False where no output weight may exist, (output, unit), or None.
        release: With short-term plasticity, each unit's release probability at rest. Else None.
        facilitation_ms, depression_ms: Then the times in which each fades, with 0 for none.
        meta: How it was made and trained, and any notes of yours.
        animal: A name that sets all that is drawn once for it, such as a lesion. Copies keep it.

    Example:
        >>> sr.examples.load("naive")
        Network(160 E and 40 I relu units, 3 inputs, 2 outputs)
    """

    w_rec: Float32[np.ndarray, "unit unit"]
    w_in: Float32[np.ndarray, "unit input"]
    w_out: Float32[np.ndarray, "output unit"]
    x0: Float32[np.ndarray, " unit"]
    sign: Int8[np.ndarray, " unit"]
    cell_type: populations.CellTypes
    mask: Bool[np.ndarray, "unit unit"]
    tau_ms: Float32[np.ndarray, " unit"]
    noise: Float32[np.ndarray, " unit"]
    dt_ms: float
    activation: str
    update_rule: str = "voltage"
    b_rec: Float32[np.ndarray, " unit"] | None = None
    b_out: Float32[np.ndarray, " output"] | None = None
    mask_in: Bool[np.ndarray, "unit input"] | None = None
    mask_out: Bool[np.ndarray, "output unit"] | None = None
    release: Float32[np.ndarray, " unit"] | None = None
    facilitation_ms: Float32[np.ndarray, " unit"] | None = None
    depression_ms: Float32[np.ndarray, " unit"] | None = None
    meta: dict[str, Any] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, value in _checked(self).items():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
            object.__setattr__(self, name, value)
        dale.check(self.w_rec, self.sign)
        for weights, mask in (("w_rec", "mask"), ("w_in", "mask_in"), ("w_out", "mask_out")):
            allowed = getattr(self, mask)
            if allowed is not None and getattr(self, weights)[~allowed].any():
                raise InputError(f"{weights} has weights where {mask} is false.")

    @classmethod
    @suggests_keywords
    def create(
        cls,
        task: Channels,
        *,
        seed: int = 0,
        n_units: int = _USUAL.n_units,
        e_fraction: float = _USUAL.e_fraction,
        tau_ms: Any = _USUAL.tau_ms["all"][0],
        noise: float = _USUAL.noise,
        spectral_radius: float = _USUAL.spectral_radius,
        activation: str = _USUAL.activation,
        update_rule: str = _USUAL.update_rule,
        biases: bool = _USUAL.biases,
        short_term_plasticity: Any = None,
        e_types: Mapping[str, float] | None = None,
        i_types: Mapping[str, float] | None = None,
        connectivity: Mapping[str, float] | None = None,
        self_connections: bool = _USUAL.self_connections,
        input_to: Any = _USUAL.input_to,
        output_from: Any = _USUAL.output_from,
        mask: ArrayLike | None = None,
        mask_in: ArrayLike | None = None,
        mask_out: ArrayLike | None = None,
    ) -> Self:
        """Make an untrained network.

        Args:
            task: Gives the numbers of inputs and outputs, and the step.
            seed: Sets the initial weights.
            n_units: Number of units.
            e_fraction: Share of the units that are excitatory.
            tau_ms: Time constant: a number, a range drawn per unit, or a dict by population.
            noise: Amplitude of the state noise.
            spectral_radius: Of the initial recurrent matrix.
            activation: relu, softplus, tanh or sigmoid.
            update_rule: voltage, rate or rectified.
            biases: Whether units and outputs have trained biases.
            short_term_plasticity: `facilitating`, `depressing`, or a dict of `release`,
                `facilitation_ms` and `depression_ms`. Or a dict of those by population.
            e_types: Named excitatory cell types, each with its share of the excitatory units.
            i_types: Likewise for inhibitory ones, such as `{"pv": 0.6, "sst": 0.4}`.
            connectivity: Connection probability by pathway, such as `{"sst_to_sst": 0}`.
            self_connections: Whether a unit may have a synapse onto itself.
            input_to: The populations that get the task's input.
            output_from: The populations that are read out.
            mask: False where no synapse may exist, (post, pre).
            mask_in: False where no input weight may exist, (unit, input).
            mask_out: False where no output weight may exist, (output, unit).

        Returns:
            The network.

        Example:
            >>> sr.Network.create(task, n_units=50, i_types={"pv": 0.6, "sst": 0.4})
            Network(40 E and 10 I relu units, 3 inputs, 2 outputs)
        """
        circuit = Circuit(
            n_units=n_units,
            e_fraction=e_fraction,
            tau_ms=tau_ms,
            noise=noise,
            spectral_radius=spectral_radius,
            activation=activation,
            update_rule=update_rule,
            biases=biases,
            short_term_plasticity=short_term_plasticity or {},
            e_types=e_types or {},
            i_types=i_types or {},
            connectivity=connectivity or {},
            self_connections=self_connections,
            input_to=input_to,
            output_from=output_from,
        )
        n_inputs, n_outputs, dt_ms = _channels(task, "a task")

        def allowed(given: ArrayLike | None, name: str, *shape: int) -> Bool[np.ndarray, "_ _"]:
            return np.ones(shape, bool) if given is None else flags(given, name, shape)

        masks = Masks(
            allowed(mask, "mask", circuit.n_units, circuit.n_units),
            allowed(mask_in, "mask_in", circuit.n_units, n_inputs),
            allowed(mask_out, "mask_out", n_outputs, circuit.n_units),
        )
        arrays = circuit.draw(seed, masks)
        meta = {"created": {"seed": int(seed), **circuit.changed()}}
        return cls(**arrays, dt_ms=dt_ms, meta=meta)

    @classmethod
    @suggests_keywords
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
        update_rule: str = "voltage",
        x0: ArrayLike | None = None,
        sign: ArrayLike | None = None,
        cell_type: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        b_rec: ArrayLike | None = None,
        b_out: ArrayLike | None = None,
        mask_in: ArrayLike | None = None,
        mask_out: ArrayLike | None = None,
        release: ArrayLike | None = None,
        facilitation_ms: ArrayLike | None = None,
        depression_ms: ArrayLike | None = None,
        meta: dict[str, Any] | None = None,
    ) -> Self:
        """Make a network from weights of your own.

        Args:
            w_rec: Signed recurrent weights, (post, pre). They must obey Dale's law.
            w_in: Input weights, (unit, input).
            w_out: Output weights, (output, unit).
            dt_ms: Length of one step.
            tau_ms: Time constant, for all units or for each.
            activation: relu, softplus, tanh or sigmoid.
            noise: Amplitude of the state noise, for all units or for each.
            update_rule: voltage, rate or rectified.
            x0: The state in which each trial starts. By default, zero.
            sign: +1 or -1 for each unit. By default it is read from the columns of `w_rec`.
            cell_type: A name for each unit. By default `e` or `i`.
            mask: False where no synapse may exist. By default, on the diagonal where that is 0.
            b_rec: The units' biases.
            b_out: The outputs' biases.
            mask_in: False where no input weight may exist.
            mask_out: False where no output weight may exist.
            release: For short-term plasticity: the release probability at rest.
            facilitation_ms, depression_ms: Then the times in which each fades. By default, none.
            meta: Notes to keep with it.

        Returns:
            The network.

        Example:
            >>> sr.Network.from_arrays(
            ...     [[0.5, -1], [1, 0]], [[1], [0]], [[1, 0]],
            ...     dt_ms=10, tau_ms=100, activation="relu", noise=0,
            ... )
            Network(1 E and 1 I relu units, 1 inputs, 1 outputs)
        """
        weights = recurrent(w_rec)
        n = len(weights)
        signs = dale.signs_of(weights) if sign is None else numbers(sign, "sign", (n,))
        arrays: dict[str, Any] = {
            "w_rec": weights,
            "w_in": w_in,
            "w_out": w_out,
            "x0": np.zeros(n) if x0 is None else x0,
            "sign": signs,
            "cell_type": np.where(signs > 0, "e", "i") if cell_type is None else cell_type,
            "mask": ~np.eye(n, dtype=bool) | (weights != 0) if mask is None else mask,
            "tau_ms": tau_ms,
            "noise": noise,
            "b_rec": b_rec,
            "b_out": b_out,
            "mask_in": mask_in,
            "mask_out": mask_out,
            "release": release,
            "facilitation_ms": facilitation_ms,
            "depression_ms": depression_ms,
            "update_rule": update_rule,
        }
        return cls(**arrays, dt_ms=dt_ms, activation=activation, meta=meta or {})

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

    @property
    def expected_inputs(self) -> dict[str, Any]:
        """What the tool that it was imported from did to a task's inputs."""
        imported = self.meta.get("imported")
        return imported.get("inputs", {}) if isinstance(imported, dict) else {}

    @property
    def cells(self) -> Cells:
        synapses: Any = self.release, self.facilitation_ms, self.depression_ms, self.dt_ms
        return Cells(
            alpha=np.float32(self.dt_ms) / self.tau_ms,
            activation=self.activation,
            update_rule=self.update_rule,
            short_term=None if self.release is None else short_term.constants(*synapses),
        )

    @property
    def animal(self) -> str:
        created = self.meta.get("created")
        seed = created.get("seed") if isinstance(created, dict) else None
        name = self.meta.get("animal", seed)
        return files.sha256(self.w_rec.tobytes())[:16] if name is None else str(name)

    def units(self, population: str) -> Bool[np.ndarray, " unit"]:
        """Pick out a population.

        Args:
            population: `all`, `e`, `i` or the name of a cell type.

        Returns:
            True for each unit that belongs to it.

        Example:
            >>> print(net.units("i").sum())
            40
        """
        return populations.members(population, self.sign, self.cell_type)

    def replace(self, **changes: Any) -> Self:
        """Copy the network with some of its attributes changed.

        Args:
            **changes: New values, by the attribute's name.

        Returns:
            The copy, checked as any new network is.

        Example:
            >>> weaker = net.replace(w_rec=0.9 * net.w_rec, noise=0)
            >>> print(weaker.noise.max())
            0.0
        """
        fields = [field.name for field in dataclasses.fields(self)] + ["animal"]
        changes = {choose(key, fields, "field"): value for key, value in changes.items()}
        animal = changes.pop("animal", None)
        changed = dataclasses.replace(self, **changes)
        if animal is None and "meta" not in changes and changed.animal != self.animal:
            animal = self.animal  # one made from arrays was known by its weights, now changed
        if animal is None:
            return changed
        return dataclasses.replace(changed, meta=changed.meta | {"animal": animal})

    def to_bytes(self) -> bytes:
        return storage.to_bytes(vars(self.replace()))  # checked again, so that every file loads

    def save(self, path: str | Path) -> None:
        """Write a file that `sr.load` and `numpy.load` open.

        Args:
            path: Usually ends in `.npz`. Its folder is made if need be.

        Example:
            >>> net.save("networks/mine.npz")
        """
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

    def _repr_html_(self) -> str:
        names, counts = np.unique(self.cell_type, return_counts=True)
        taus = dict.fromkeys(f"{tau:g}" for tau in (self.tau_ms.min(), self.tau_ms.max()))
        rows = {
            "Units": ", ".join(f"{n} {name}" for name, n in zip(names, counts, strict=True)),
            "Activation": self.activation + (", with biases" if self.biases else ""),
            "Update rule": self.update_rule
            + ("" if self.release is None else ", with short-term plasticity"),
            "Inputs, outputs": f"{self.n_inputs}, {self.n_outputs}",
            "Step, time constant": f"{self.dt_ms:g} ms, {' to '.join(taus)} ms",
            "Synapses": f"{np.count_nonzero(self.w_rec):,} of {self.mask.sum():,} possible",
        }
        for number, record in enumerate(self.meta.get("training", []), 1):
            steps = record.get("stopped_at", record["recipe"]["steps"])
            stressed = "under stress" if record["stress"] else "without stress"
            rows[f"Training {number}"] = f"{steps:,} steps of {record['task']['kind']}, {stressed}"
        return display.facts(self.meta.get("name", "Network"), rows)


def load(path: str | Path) -> Network:
    """Open a network that `Network.save` or a study wrote.

    Args:
        path: The `.npz` file. No code in it is run.

    Returns:
        The network.

    Example:
        >>> net.save("mine.npz")
        >>> sr.load("mine.npz").n_units
        200
    """
    return read(Path(path).expanduser(), str(path))


def read(source: Path | BinaryIO, label: str) -> Network:
    arrays: dict[str, Any] = files.read_arrays(source, label)
    try:
        return Network(**storage.fields_of(arrays))
    except InputError as error:
        raise InputError(f"{label}: {error}") from None
    except (KeyError, TypeError, AttributeError, json.JSONDecodeError):
        raise InputError(
            f"{label} is not a stressrnn network. For other tools' files, use `stressrnn import`."
        ) from None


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

    def per_unit(value: Any, name: str) -> Float32[np.ndarray, " unit"]:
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
    for key in storage.RESERVED:
        if key in net.meta:
            raise InputError(f"the network's file uses the key {key!r} of meta. Choose another.")
    activation = choose(net.activation, ACTIVATIONS, "activation")
    update_rule = choose(net.update_rule, UPDATE_RULES, "update_rule")
    check_dynamics(activation, update_rule, has_short_term=net.release is not None)
    synapses = {name: getattr(net, name) for name in short_term.Synapse.model_fields}
    if net.release is not None:
        synapses = {k: per_unit(0 if v is None else v, k) for k, v in synapses.items()}
        short_term.check(**synapses, dt_ms=net.dt_ms)
    elif any(value is not None for value in synapses.values()):
        raise InputError("facilitation_ms and depression_ms need a probability of `release` too.")
    return synapses | {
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
        "activation": activation,
        "update_rule": update_rule,
        "mask_in": None if net.mask_in is None else flags(net.mask_in, "mask_in", w_in.shape),
        "mask_out": None if net.mask_out is None else flags(net.mask_out, "mask_out", w_out.shape),
        "b_rec": None if net.b_rec is None else numbers(net.b_rec, "b_rec", (n,)),
        "b_out": None if net.b_out is None else numbers(net.b_out, "b_out", (len(w_out),)),
    }

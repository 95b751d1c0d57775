"""A batch of trials."""

import copy
import dataclasses
import hashlib
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float, Float32, Shaped

from stressrnn._util import limits
from stressrnn._util.arrays import numbers
from stressrnn._util.errors import InputError, choose

MASK_EPSILON = 1e-6
"""Added to the sum of a trial's mask in the paper's Eq. 4."""


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Trials:
    """Some trials of a task. Index it like an array to pick among them.

    Attributes:
        inputs: (trial, time, input).
        targets: What the outputs should be, (trial, time, output).
        mask: The weight of each step in the loss, (trial, time).
        epochs: For each name, an array (trial, time) that is true on its steps.
        metadata: What varied, with one value for each trial.
        dt_ms: Length of one step. A task fills it in, and only a network with that step runs them.
        valid: False on steps that are in no epoch. They are padding, and count in nothing.

    Example:
        >>> task.sample(100)[:10]
        Trials(10 of 100 steps, 3 inputs; fixation, s1, delay, s2, decision)
    """

    inputs: Float32[np.ndarray, "trial time input"]
    targets: Float32[np.ndarray, "trial time output"]
    mask: Float32[np.ndarray, "trial time"]
    epochs: dict[str, Bool[np.ndarray, "trial time"]]
    metadata: dict[str, Shaped[np.ndarray, "trial ..."]] = dataclasses.field(default_factory=dict)
    dt_ms: float | None = None
    valid: Bool[np.ndarray, "trial time"] = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        inputs = _finite(self.inputs, "inputs", "trial, time, input")
        targets = _finite(self.targets, "targets", "trial, time, output")
        mask = _finite(self.mask, "mask", "trial, time")
        shape = inputs.shape[:2]
        limits.count(shape[0], "the number of trials", limits.TRIALS)
        limits.count(shape[1], "the number of steps in a trial", limits.TRIAL_STEPS)
        epochs = {name: np.asarray(when, bool) for name, when in self.epochs.items()}
        metadata = {name: np.asarray(values) for name, values in self.metadata.items()}
        shapes = {"targets": targets.shape[:2], "mask": mask.shape}
        shapes |= {f"epoch {name!r}": when.shape for name, when in epochs.items()}
        shapes |= {f"metadata {key!r}": (*v.shape[:1], shape[1]) for key, v in metadata.items()}
        for name, got in shapes.items():
            if got != shape:
                raise InputError(f"{name} does not fit inputs of (trial, time) = {shape}.")
        valid = np.zeros(shape, bool)
        for when in epochs.values():
            valid |= when
        if not valid.any(axis=1).all():
            raise InputError("every trial needs at least one step in some epoch.")
        if mask.min() < 0:
            raise InputError("mask must not be negative.")
        checked = {"inputs": inputs, "targets": targets, "mask": mask * valid, "valid": valid}
        for name, value in (checked | {"epochs": epochs, "metadata": metadata}).items():
            object.__setattr__(self, name, value)

    @classmethod
    def of_inputs(cls, inputs: Any) -> Self:
        """Trials with nothing to score, and one epoch, `trial`."""
        array = _finite(inputs, "inputs", "trial, time, input")
        every = np.ones(array.shape[:2], bool)
        return cls(array, array[:, :, :0], every.astype(np.float32), {"trial": every})

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(steps := {part.dt_ms for part in parts} - {None}) > 1:
            raise InputError(f"these trials have steps of different lengths: {steps} ms.")
        return parts[0] if len(parts) == 1 else cls._combine(parts, np.concatenate)

    def of_step(self, dt_ms: float) -> Self:
        """The same arrays, known to have steps of this length."""
        trials = copy.copy(self)
        object.__setattr__(trials, "dt_ms", dt_ms)
        return trials

    def steps_in(self, epoch: str) -> Bool[np.ndarray, "trial time"]:
        """Of an epoch that a user named."""
        when = self.epochs[choose(epoch, self.epochs, "epoch")]
        if not when.any():
            raise InputError(f"no trial has any step in the epoch {epoch!r}.")
        return when

    def digest(self) -> str:
        """A hash of everything that these trials hold."""
        content = hashlib.sha256(repr([*self.epochs, *self.metadata]).encode())
        for array in (self.inputs, self.targets, self.mask, *self.epochs.values()):
            content.update(array.tobytes())
        for values in self.metadata.values():
            if values.dtype.kind == "f":  # rounded, since the last digits differ between CPUs
                content.update(values.astype(np.float32).tobytes())
            elif values.dtype.kind != "O":  # an object's bytes are its address
                content.update(values.tobytes())
        return content.hexdigest()

    def __repr__(self) -> str:
        trials, steps, inputs = self.inputs.shape
        return f"Trials({trials:,} of {steps} steps, {inputs} inputs; {', '.join(self.epochs)})"

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, index: Any) -> Self:
        picked = index if isinstance(index, slice) else np.atleast_1d(index)
        return self._combine([self], lambda arrays: arrays[0][picked])

    @classmethod
    def _combine(cls, parts: Sequence[Self], how: Callable[[list[Any]], Any]) -> Self:
        return cls(
            how([part.inputs for part in parts]),
            how([part.targets for part in parts]),
            how([part.mask for part in parts]),
            {name: how([part.epochs[name] for part in parts]) for name in parts[0].epochs},
            {name: how([part.metadata[name] for part in parts]) for name in parts[0].metadata},
            next((part.dt_ms for part in parts if part.dt_ms), None),
        )


def _finite(value: Any, name: str, axes: str) -> Float32[np.ndarray, "..."]:
    return numbers(value, f"{name} ({axes})", (None,) * len(axes.split(",")), copy=False)


def time_average(
    values: Float[np.ndarray, "trial time *rest"], when: Bool[np.ndarray, "trial time"]
) -> Float[np.ndarray, "trial *rest"]:
    """The mean of `values[trial, time, ...]` over the chosen steps of each trial, as float64."""
    flat, weights = values.reshape(*when.shape, -1), when.astype(np.float32)
    with np.errstate(all="ignore"):
        sums = (weights[:, None, :] @ flat)[:, 0]
        if not np.isfinite(sums).all():  # an overflow, or something that lies outside `when`
            sums = np.where(when[:, :, None], flat, 0).sum(axis=1, dtype=float)
        steps = (weights @ np.ones(when.shape[1], np.float32)).astype(float)
        return (sums / steps[:, None]).reshape(len(when), *values.shape[2:])

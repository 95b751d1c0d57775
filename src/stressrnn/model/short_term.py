"""Short-term plasticity: the kinds of synapse, and the constants that the equations take."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from jaxtyping import Float32
from pydantic import BeforeValidator, Field, model_validator

from stressrnn._util.errors import InputError, choose
from stressrnn._util.settings import NonNegative, Settings
from stressrnn.model.equations import ShortTerm

PerUnit = Float32[np.ndarray, " unit"]


class Synapse(Settings):
    """How the outgoing synapses of a unit change with its recent activity."""

    release: float = Field(1.0, gt=0, le=1)
    """The release probability at rest."""
    facilitation_ms: NonNegative = 0.0
    """The time in which facilitation fades. With 0 there is none."""
    depression_ms: NonNegative = 0.0
    """The time in which depression fades. With 0 there is none."""

    @model_validator(mode="after")
    def _check_room_to_facilitate(self) -> Self:
        if self.facilitation_ms and self.release == 1:
            raise InputError("facilitation needs a `release` below 1, such as 0.15, to rise from.")
        return self


KINDS = {  # the first two as in Masse, Yang, Song, Wang and Freedman (2019)
    "facilitating": Synapse(release=0.15, facilitation_ms=1500, depression_ms=200),
    "depressing": Synapse(release=0.45, facilitation_ms=200, depression_ms=1500),
    "static": Synapse(),
}


def _named(kind: Any) -> Any:
    return KINDS[choose(kind, KINDS, "kind of synapse")] if isinstance(kind, str) else kind


def by_population(given: Any) -> Any:
    """One kind of synapse alone stands for that of all units."""
    is_a_table = isinstance(given, Mapping) and not given.keys() & Synapse.model_fields.keys()
    return given if is_a_table else {"all": given}


SynapseOrName = Annotated[Synapse, BeforeValidator(_named)]


def check(release: PerUnit, facilitation_ms: PerUnit, depression_ms: PerUnit, dt_ms: float) -> None:
    if release.min() < 0 or release.max() > 1:
        raise InputError("release is a probability, from 0 to 1.")
    for name, tau_ms in (("facilitation_ms", facilitation_ms), ("depression_ms", depression_ms)):
        if len(short := tau_ms[(tau_ms != 0) & (tau_ms < np.float32(dt_ms))]):
            raise InputError(
                f"{name} must be 0, for none, or at least the step of {dt_ms:g} ms, "
                f"not {short[0]:g}."
            )


def constants(
    release: PerUnit, facilitation_ms: PerUnit, depression_ms: PerUnit, dt_ms: float
) -> ShortTerm:
    def decay(tau_ms: PerUnit) -> PerUnit:
        return np.divide(np.float32(dt_ms), tau_ms, out=np.zeros_like(tau_ms), where=tau_ms > 0)

    dt_s = np.array(dt_ms / 1000, np.float32)
    return ShortTerm(release, decay(facilitation_ms), decay(depression_ms), dt_s)

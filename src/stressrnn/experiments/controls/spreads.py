"""The ranges from which the experiment `recipes` draws its settings."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StrictInt, model_validator

from stressrnn._util import seeds
from stressrnn._util.errors import InputError, choose
from stressrnn._util.settings import Settings
from stressrnn.experiments import prose
from stressrnn.experiments.design import Overrides

Number = StrictInt | float


class Spread(Settings):
    """What one setting can be."""

    between: tuple[Number, Number] | None = None
    """Drawn uniformly. Where both ends are whole numbers, so is the value."""
    log: bool = False
    """Whether it is the logarithm that is uniform."""
    among: tuple[bool | Number | str, ...] = ()
    """Values that are equally likely."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.between) == bool(self.among):
            raise InputError("give either `between = [low, high]` or `among = [...]`.")
        if self.between and not self.between[0] < self.between[1]:
            raise InputError("between must run from the lower value to the higher.")
        if self.log and not (self.between and self.between[0] > 0):
            raise InputError("log needs a range `between` two values above 0.")
        return self

    def at(self, position: float) -> Any:
        """The value at a position from 0 up to 1."""
        if not self.between:
            return self.among[math.floor(position * len(self.among))]
        low, high = self.between
        value = low * (high / low) ** position if self.log else low + position * (high - low)
        whole = isinstance(low, int) and isinstance(high, int)
        # Rounded, so that the last digits of one machine's arithmetic name no other network.
        return round(value) if whole else min(max(float(f"{value:.4g}"), low), high)

    def in_words(self) -> str:
        if not self.between:
            return f"as {prose.listing(self.among, 'or')}"
        low, high = self.between
        return f"from {low:,g} to {high:,g}{' on a log scale' * self.log}"


def _by_setting(given: Any) -> Any:
    """TOML nests `training.steps = ...`, unless the name is in quotes. Both mean the same."""
    if not isinstance(given, Mapping):
        return given
    spreads = {}
    for name, value in given.items():
        table, dot, key = str(name).partition(".")
        table = choose(table, Overrides.model_fields, "table")
        if not (dot or isinstance(value, Mapping)):
            raise InputError(f"name a key of the table, as in training.steps, not {name!r} alone.")
        for its_key, spread in ({key: value} if dot else value).items():
            spreads[f"{table}.{its_key.strip().lower()}"] = spread
    return spreads


Spreads = Annotated[dict[str, Spread], BeforeValidator(_by_setting), Field(min_length=1)]

REASONABLE = {
    "training.learning_rate": Spread(between=(3e-4, 3e-3), log=True),
    "training.batch_size": Spread(between=(16, 64), log=True),
    "training.steps": Spread(between=(4000, 12000)),
    "task.input_noise_scale": Spread(among=(1.0, 3.162)),  # the two readings of the paper
    "training.dale": Spread(among=("rectify", "clip")),
}


def drawn(spreads: Mapping[str, Spread], seed: int, k: int) -> dict[str, Any]:
    """Recipe `k`. More draws, or another setting to vary, leave these values as they are."""
    return {
        setting: spread.at(seeds.generator(seed, "recipe", k, setting).random())
        for setting, spread in spreads.items()
    }

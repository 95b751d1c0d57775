"""The settings of training."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from stressrnn._util import limits
from stressrnn._util.errors import InputError, place
from stressrnn._util.settings import (
    FirstDefault,
    Fraction,
    Name,
    NonNegative,
    Positive,
    Settings,
    as_list,
    keyed,
    one_of,
)
from stressrnn.stress import Stress, silence
from stressrnn.tasks.task import Task


class Stage(Settings):
    """Some first steps of training, on an easier version of the task."""

    steps: int = Field(ge=1)
    task: dict[str, Any]


def _in_order(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(set(names)))


def _by_population(given: Any) -> dict[Any, Any]:
    """In one order, and without zeros, so that one recipe has one name."""
    shares = given if isinstance(given, Mapping) else {"all": given}
    return {
        name: shares[name]
        for name in sorted(shares, key=lambda n: str(n).lower())
        if shares[name] != 0
    }


class Recipe(Settings):
    """What `train` and a study's `[training]` table can set."""

    steps: Annotated[int, FirstDefault(12_000)] = Field(8_000, ge=0, le=limits.TRAINING_STEPS)
    """Updates by Adam, those of the curriculum included."""
    batch_size: Annotated[int, FirstDefault(16)] = Field(32, ge=1, le=limits.BATCH_SIZE)
    """Trials per update."""
    learning_rate: Positive = 1e-3
    """Adam's rate."""
    decay_fraction: Fraction = 0.1
    """The last share of the steps, over which the rate falls linearly to 0."""
    clip_norm: Positive = 1.0
    """Largest global norm of a gradient."""
    rate_penalty: NonNegative = 1e-3
    """Weight of the mean squared rate in the loss."""
    dropout: Annotated[dict[Name, Fraction], BeforeValidator(_by_population)] = {}
    """Each trial silences a random share of the units, up to this. Try { e = 0.2, i = 0.5 }."""
    dale: Annotated[str, one_of(("rectify", "clip"), "way to keep signs")] = "rectify"
    """rectify: a weight is relu(parameter), so zeros stay. clip: zeros can regrow."""
    frozen: Annotated[tuple[Name, ...], BeforeValidator(as_list), AfterValidator(_in_order)] = ()
    """What training leaves as it is: w_rec, w_in, w_out, x0, b_rec, b_out, or pathways."""
    curriculum: Annotated[tuple[Stage, ...], BeforeValidator(as_list)] = ()
    """Stages that come first, such as [{ steps = 2000, task = { delay_ms = 100 } }]."""

    @model_validator(mode="after")
    def _leave_steps_for_the_task(self) -> Self:
        staged = sum(stage.steps for stage in self.curriculum)
        if staged and staged >= self.steps:
            raise InputError(
                f"the curriculum takes {staged} steps, which leaves none of {self.steps} "
                "for the task itself."
            )
        return self

    def with_dropout(self, stress: Stress | None) -> Stress | None:
        """All that acts on a network in training."""
        for population, share in self.dropout.items():
            stress = (stress or Stress()) + silence(population, fraction=(0, share))
        return stress

    def spelt_for(self, task: Task) -> Self:
        """The same recipe with its curriculum in one spelling, whatever was typed."""
        curriculum = [
            {
                "steps": stage.steps,
                "task": easier.model_dump(
                    mode="json", include=set(keyed(stage.task, type(task).model_fields))
                ),
            }
            for stage, (easier, _) in zip(self.curriculum, self.stages(task), strict=False)
        ]
        return self.replace(curriculum=curriculum)

    def stages(self, task: Task) -> list[tuple[Task, int]]:
        """Each version of the task with its number of steps, ending with the task itself."""
        stages = []
        for number, stage in enumerate(self.curriculum, 1):
            with place(f"curriculum {number}: task"):
                easier = task.replace(**stage.task)
                if any(getattr(easier, key) != getattr(task, key) for key in _FIXED):
                    raise InputError("a stage cannot change dt_ms, the inputs or the outputs.")
            stages.append((easier, stage.steps))
        return [*stages, (task, self.steps - sum(steps for _, steps in stages))]


_FIXED = ("dt_ms", "n_inputs", "n_outputs")

"""What experiments ask for: cohorts of networks, and conditions to put them under."""

import dataclasses
import json
import re
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from jaxtyping import Integer, Shaped
from pydantic import AfterValidator, BeforeValidator, field_serializer, model_validator

from stressrnn import NUMERICS, stress
from stressrnn._util import seeds, user_code
from stressrnn._util.errors import InputError, choose, place
from stressrnn._util.settings import NonNegative, Settings, Table, as_list
from stressrnn.engine.interface import features
from stressrnn.model.circuit import Circuit
from stressrnn.model.network import Network, load
from stressrnn.model.populations import CellTypes
from stressrnn.stress import Stress, own, registry
from stressrnn.stress.names import is_all_shipped, spelling, stored_spelling
from stressrnn.stress.operator import DISPERSION, Dispersion
from stressrnn.tasks.catalog import KINDS, TaskSpec, name_in_a_study
from stressrnn.tasks.task import Task
from stressrnn.training.recipe import Recipe


def _a_name(given: object) -> object:
    if isinstance(given, Stress):
        raise InputError("give the operator's name, such as 'r_i_up', and its magnitudes apart.")
    return registry.name_of(given)


OperatorName = Annotated[str, BeforeValidator(_a_name), AfterValidator(spelling)]
NONE = "none"
OperatorOrNone = Annotated[
    str,
    BeforeValidator(_a_name),
    AfterValidator(lambda name: NONE if name.lower() == NONE else spelling(name)),
]
BUILT_IN_GROUPS = ("naive", "resilient", "untrained")
_NO_TRAINING = Recipe(steps=0, batch_size=16)  # the batch is never drawn, but is part of the name
_NOT_IN_THE_PAPER = {"steps", "batch_size", "learning_rate", "decay_fraction", "clip_norm", "dale"}
_READINGS_OF_THE_PAPERS_TASK = (TaskSpec(), TaskSpec().updated({"input_noise_scale": 1}))


class Condition(Settings):
    """A named operator at a magnitude. With no arguments, the baseline."""

    stress: OperatorOrNone = NONE
    delta: NonNegative = 0.0
    dispersion: Dispersion = DISPERSION

    @model_validator(mode="after")
    def _check_magnitude(self) -> Self:
        if self.stress != NONE and is_all_shipped(self.stress):  # the plan checks users' own
            self.operator()
        return self

    @field_serializer("stress")
    def _as_stored(self, name: str) -> str:
        return stored_spelling(name)

    def operator(self, from_zero: bool = False) -> Stress | None:
        """With `from_zero`, each trial draws its magnitude from 0 to `delta`, as in training."""
        if self.stress == NONE:
            return None
        return stress.named(
            self.stress, (0 if from_zero else self.delta, self.delta), self.dispersion
        )

    def in_words(self) -> str:
        return "unstressed" if self.stress == NONE else f"under {self.stress} at {self.delta:g}"

    def labels(self) -> dict[str, Any]:
        return {"stress": self.stress, "delta": self.delta}


BASELINE: Condition = Condition()


@dataclasses.dataclass(frozen=True, eq=False)
class NetworkFile:
    """What planning needs of one network in a user's folder."""

    path: Path
    sha256: str
    sign: Integer[np.ndarray, " unit"]
    cell_type: CellTypes
    n_inputs: int
    n_outputs: int
    dt_ms: float
    activation: str
    features: frozenset[str]
    """What an engine must support to run it."""
    expected_inputs: dict[str, Any]
    trained_on: dict[str, Any]
    """Its last task of training, as its file records it: a class's name and changed settings."""

    def signs_and_types(self) -> tuple[Integer[np.ndarray, " unit"], CellTypes]:
        return self.sign, self.cell_type


@dataclasses.dataclass(frozen=True, eq=False)
class Cohort:
    """Networks that were made the same way, or that a user's folder holds."""

    task: TaskSpec
    circuit: Circuit
    recipe: Recipe
    trained_under: Condition
    seed: int
    files: tuple[NetworkFile, ...] = ()
    size: int | None = None
    """At least this many networks, where the study file gives the cohort a number of its own."""
    originals: tuple[str, ...] = ()
    """For edited copies: the hash of each one's original, whose test trials and noise it gets."""

    @cached_property
    def identity(self) -> str:
        if self.files:
            hashes = [*(file.sha256 for file in self.files), *self.originals]
            return seeds.digest(hashes, self.task.identity())[:10]
        own_code = self.own_operators([self.trained_under.operator(from_zero=True)])
        return seeds.digest(self._made_by, self.task.identity(), NUMERICS, *own_code)[:10]

    def examples(self) -> Iterator[Network]:
        """Networks to try a stress on: an untrained one, or those of its folder."""
        if not self.files:
            yield _untrained(self.task, self.circuit.model_dump_json())
        yield from (load(file.path) for file in self.files)

    def own_operators(self, stresses: list[Stress | None]) -> list[str]:
        """A hash of the code of each user's operator among these, and of what it does here."""
        return [
            user_code.code_digest(type(term)) + own.fingerprint(term, next(self.examples()))
            for term in own.among(stresses)
        ]

    @cached_property
    def label(self) -> str:
        if self.files:
            return "imported"
        under = self.trained_under
        operator = stored_spelling(under.stress)[:40]
        if not self.recipe.steps:
            kind = "untrained"
        elif under == BASELINE:
            kind = "naive"
        else:
            kind = re.sub(r"[^a-z0-9_.]", "-", f"{operator}_{under.delta:g}".lower()).lstrip(".-")
        return f"{kind}_n{self.circuit.n_units}"

    @cached_property
    def cell_types(self) -> list[Shaped[np.ndarray, "_type"]]:
        """Each different set of cell types that its networks have."""
        made_from: Any = self.files or [self.circuit]
        different = {tuple(np.unique(each.signs_and_types()[1])) for each in made_from}
        return [np.array(types) for types in different]

    @cached_property
    def features(self) -> frozenset[str]:
        """What an engine must support to run all of its networks."""
        if self.files:
            return frozenset().union(*(file.features for file in self.files))
        miniature = Network.create(self.task.build(), **dict(self.circuit.miniature()))
        return frozenset(features(miniature, Stress()))

    @property
    def has_negative_rates(self) -> bool:
        return any(made.activation == "tanh" for made in self.files or [self.circuit])

    def trained_with(self, setting: str) -> Any:
        """A setting of the task that these networks trained on, or None if it had no such setting.

        Networks from a folder answer by their own records. Those without any are taken to have
        trained on the study's task.
        """
        task = self.task.build()
        if not self.files:
            return task.values_of(setting)
        values = [_recorded(file.trained_on, task, setting) for file in self.files]
        if any(value != values[0] for value in values):
            raise InputError(
                f"the networks in {self.files[0].path.parent} trained with different values of "
                f"{setting}, so none is the trained range of all. Put each kind in its own folder."
            )
        return values[0]

    def name(self, index: int) -> str:
        """The name of a network's file. It changes whenever the network would."""
        if self.files:
            file = self.files[index]
            return f"{re.sub(r'[^a-z0-9_]+', '-', file.path.stem.lower())[:40]}-{file.sha256[:16]}"
        return f"{self.label}-{self.identity}-{index:03}"

    def network_seed(self, index: int) -> int:
        """Independent between cohorts, and unmoved by the number of networks or by edited code."""
        made_by: object = (self._made_by, index)
        if self.files:
            made_by = self.originals[index] if self.originals else self.files[index].sha256
        return seeds.derive(self.seed, "network", made_by)

    def labels(self, index: int) -> dict[str, Any]:
        if self.files:
            n_units = len(self.files[index].sign)
            return {"trained_under": "unknown", "train_delta": None, "n_units": n_units}
        under, n_units = self.trained_under, self.circuit.n_units
        return {"trained_under": under.stress, "train_delta": under.delta, "n_units": n_units}

    @cached_property
    def _made_by(self) -> tuple[object, ...]:
        task = json.dumps(self.task.build().identity(), sort_keys=True)
        settings = (x.identity() for x in (self.circuit, self.recipe, self.trained_under))
        return self.seed, self.task.kind, task, *settings


@lru_cache(maxsize=8)
def _untrained(task: TaskSpec, circuit_as_json: str) -> Network:
    return Network.create(task.build(), **json.loads(circuit_as_json))


def _recorded(trained_on: dict[str, Any], task: Task, setting: str) -> Any:
    if setting in trained_on:
        return tuple(as_list(trained_on[setting]))
    known = {kind.__name__: kind for kind in (*KINDS.values(), type(task))}
    if trained_on.get("kind") not in known:
        return tuple(as_list(task.values_of(setting)))
    if trained_on["kind"] == type(task).__name__ and getattr(task, setting, 0) is None:
        return task.values_of(setting)  # it has no default of its own
    field = known[trained_on["kind"]].model_fields.get(setting)
    return field and tuple(as_list(field.get_default(call_default_factory=True)))


class Overrides(Settings):
    """Settings that replace the study's own, for one experiment or cohort."""

    task: Table = {}
    """Changes to the study's `[task]`. With a `kind`, another task."""
    network: dict[str, Any] = {}
    """Changes to the study's `[network]`."""
    training: dict[str, Any] = {}
    """Changes to the study's `[training]`."""

    @field_serializer("task", when_used="json")
    def _by_name(self, table: dict[str, Any]) -> dict[str, Any]:
        return {k: name_in_a_study(v) if isinstance(v, type) else v for k, v in table.items()}


@dataclasses.dataclass(frozen=True)
class Declared:
    """A cohort that the study file names, for experiments to use as a group."""

    overrides: Overrides
    trained_under: Condition = BASELINE
    files: tuple[NetworkFile, ...] = ()
    size: int | None = None
    paired_with: str | None = None

    def cohort(self, setup: "Setup") -> Cohort:
        made = setup.changed_by(self.overrides).cohort(self.trained_under)
        originals: tuple[str, ...] = ()
        if self.paired_with:
            hashes = {
                file.path.stem: file.sha256 for file in setup.declared[self.paired_with].files
            }
            originals = tuple(hashes[file.path.stem] for file in self.files)
        return dataclasses.replace(made, files=self.files, size=self.size, originals=originals)


@dataclasses.dataclass(frozen=True)
class Setup:
    """The task, circuit and recipe that an experiment starts from."""

    task: TaskSpec = dataclasses.field(default_factory=TaskSpec)
    circuit: Circuit = dataclasses.field(default_factory=Circuit)
    recipe: Recipe = dataclasses.field(default_factory=Recipe)
    seed: int = 0
    declared: Mapping[str, Declared] = dataclasses.field(default_factory=dict)
    folder: Path = Path()
    """Where the study file's relative paths start."""
    experiments: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """The study's, by name, for an experiment that repeats others."""

    def locate(self, relative: str) -> Path:
        return self.folder / Path(relative).expanduser()

    def changed_by(self, changes: Overrides) -> Self:
        with place("task"):
            task = self.task.updated(changes.task) if changes.task else self.task
        with place("network"):
            circuit = self.circuit.replace(**changes.network)
        with place("training"):
            recipe = self.recipe.replace(**changes.training).spelt_for(task.build())
        return dataclasses.replace(self, task=task, circuit=circuit, recipe=recipe)

    def cohort(self, trained_under: Condition = BASELINE) -> Cohort:
        return Cohort(self.task, self.circuit, self.recipe, trained_under, self.seed)

    def groups(
        self,
        names: tuple[str, ...] | None,
        inoculation: Condition,
        usual: tuple[str, ...] = ("naive", "resilient"),
    ) -> dict[str, Cohort]:
        """Cohorts by name. With no names, the study's folders of networks, or else `usual`."""
        folders = [name for name, declared in self.declared.items() if declared.files]
        cohorts = {}
        for typed in names or folders or usual:
            name = choose(typed, [*BUILT_IN_GROUPS, *self.declared], "group")
            if name in cohorts:
                raise InputError(f"groups lists {name!r} twice.")
            if name in self.declared:
                cohorts[name] = self.declared[name].cohort(self)
            elif name == "untrained":
                cohorts[name] = dataclasses.replace(self.cohort(), recipe=_NO_TRAINING)
            else:
                cohorts[name] = self.cohort(inoculation if name == "resilient" else BASELINE)
        return cohorts

    def twins(self) -> dict[str, dict[str, str]]:
        """For each paired folder, the name that each of its networks shares with its twins."""
        originals = {name: d.paired_with for name, d in self.declared.items() if d.paired_with}
        originals |= {original: original for original in originals.values()}
        twins = {}
        for name, original in originals.items():
            cohort = self.declared[name].cohort(self)
            twins[name] = {
                cohort.name(k): f"{original}/{file.path.stem}"
                for k, file in enumerate(cohort.files)
            }
        return twins

    @property
    def is_the_papers(self) -> bool:
        """Whether it has every value that the paper states."""
        changed = {*self.circuit.changed(), *self.recipe.changed()} - _NOT_IN_THE_PAPER
        return self.task in _READINGS_OF_THE_PAPERS_TASK and not changed

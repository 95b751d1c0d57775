"""The plan of a study: each network once, and what is to be measured of it."""

import dataclasses
from collections.abc import Iterable
from typing import Any, get_args

from stressrnn import limits, user_code
from stressrnn.analysis.metrics import Family, table_for
from stressrnn.engine import library, memory
from stressrnn.errors import InputError, place
from stressrnn.experiments import health
from stressrnn.experiments.design import Cohort, Setup
from stressrnn.experiments.measurement import Measurement, Request
from stressrnn.experiments.own import PerNetwork
from stressrnn.network import check_channels
from stressrnn.stress import Stress
from stressrnn.study.reading import Entry, Study
from stressrnn.study.workspace import Workspace
from stressrnn.tasks.catalog import TaskSpec


@dataclasses.dataclass(frozen=True)
class Item:
    """A measurement on a task. Its results are stored under `key`."""

    key: str
    task: TaskSpec
    measurement: Measurement
    first_only: bool

    @property
    def sources(self) -> list[user_code.Source]:
        return [*filter(None, [self.task.source]), *self.measurement.sources()]


@dataclasses.dataclass
class Planned:
    """A cohort, and its measurements under the first experiment that asked for each."""

    cohort: Cohort
    group: str
    size: int
    items: dict[str, list[Item]] = dataclasses.field(default_factory=dict)
    uncovered: bool = False
    """Whether the compiled engine lacks some part of its model."""
    fingerprint: str | None = None
    """Of the trials that it trains on, where the task is the user's own."""

    def wanted(self, index: int) -> set[str]:
        """The keys of the results that one of its networks needs."""
        items = (item for items in self.items.values() for item in items)
        return {item.key for item in items if index == 0 or not item.first_only}


class Plan:
    """Making one checks everything that can be checked without simulating."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.cohorts: dict[str, Planned] = {}
        self.sources: set[user_code.Source] = set()
        self._asked: set[tuple[str, str]] = set()
        self._experiments = []
        home = study.setup.folder
        with user_code.inside(home):
            for number, entry in enumerate(study.entries, 1):
                with place(f"experiment {number} ({entry.name})"):
                    self._experiments.append(self._add_experiment(entry))
            self._apply_cohort_tables()
            limits.count(self.n_networks, "the number of networks in a study", limits.NETWORKS)
            self._health = self._add(health.NAME, map(_health_of, list(self.cohorts.values())))
            self.workspace = Workspace.of(home, self.sources) if self.sources else None

    @property
    def n_networks(self) -> int:
        return sum(planned.size for planned in self.cohorts.values())

    def manifest(self) -> dict[str, Any]:
        """All that `status` and `report` need, as JSON values. Reading it runs no user's code."""
        cohorts = {
            identity: {
                "label": planned.cohort.label,
                "group": planned.group,
                "networks": [
                    {"network": planned.cohort.name(k), **planned.cohort.labels(k)}
                    for k in range(planned.size)
                ],
            }
            for identity, planned in self.cohorts.items()
        }
        return {
            "study": self.study.resolved(),
            "cohorts": cohorts,
            "health": self._health,
            "experiments": self._experiments,
        }

    def _add_experiment(self, entry: Entry) -> dict[str, Any]:
        experiment = entry.experiment
        setup = self.study.setup.changed_by(experiment)
        settings = experiment.model_dump(mode="json", exclude={"task", "network", "training"})
        if isinstance(experiment, PerNetwork) and entry.source:
            requests = self._add(entry.name, experiment.requests_from(entry.source, setup))
            settings = {key: v for key, v in settings.items() if key in PerNetwork.model_fields}
            self.sources.add(entry.source)
        else:
            requests = self._add(entry.name, experiment.requests(setup))
        task, differs = setup.task.build(), _differences(setup, self.study.setup)
        return {
            "name": entry.name,
            "kind": PerNetwork.kind if entry.source else entry.kind,
            "settings": settings,
            "differs": differs,
            "has_the_papers_setup": setup.is_the_papers and not differs,
            "chance": task.chance,
            "memoryless": task.memoryless_accuracy,
            "n_units": setup.circuit.n_units,
            "twins": setup.twins(),
            "requests": requests,
        }

    def _add(self, experiment: str, requests: Iterable[Request]) -> list[dict[str, Any]]:
        listed = {}
        for request in requests:
            cohort, measurement = request.cohort, request.measurement
            key = measurement.key(request.task, cohort.seed, self.study.settings.engine)
            planned = self.cohorts.get(cohort.identity) or self._add_cohort(request)
            if _fingerprint(cohort) != planned.fingerprint:
                raise InputError(
                    "two tasks have the same code and settings, but give different trials. "
                    "Make what differs between them a setting."
                )
            planned.size = max(planned.size, cohort.size or 0)
            if (cohort.identity, key) not in self._asked:
                self._asked.add((cohort.identity, key))
                self._check(planned, request.task, request.measurement.stresses())
                item = Item(key, request.task, request.measurement, request.first_only)
                planned.items.setdefault(experiment, []).append(item)
            described = {
                "group": request.group,
                "cohort": cohort.identity,
                "key": key,
                "labels": request.labels,
                "versions": {measurement.stored_as: measurement.version},
                "metrics": _reported(request),
                "first_only": request.first_only,
            }
            listed[str(described)] = described
        return list(listed.values())

    def _add_cohort(self, request: Request) -> Planned:
        cohort = request.cohort
        size = len(cohort.files) or cohort.size or self.study.settings.networks
        planned = self.cohorts[cohort.identity] = Planned(cohort, request.group, size)
        planned.fingerprint = _fingerprint(cohort)
        if not cohort.files:
            with place("training"):
                steps = max(task.n_steps for task, _ in cohort.recipe.stages(cohort.task.build()))
                self._check(planned, cohort.task, [cohort.trained_under.operator()])
                on_jax = planned.uncovered or self.study.settings.engine == "jax"
                _check_memory(cohort, steps, compiled=not on_jax and library.load() is not None)
        return planned

    def _check(self, planned: Planned, spec: TaskSpec, stresses: list[Stress | None]) -> None:
        cohort, task = planned.cohort, spec.build()
        self.sources |= {spec.source} if spec.source else set()
        for file in cohort.files:
            with place(str(file.path)):
                check_channels(file, task)
        if not cohort.files:
            check_channels(cohort.task.build(), task)
            if (fastest := min(low for low, _ in cohort.circuit.tau_ms.values())) < task.dt_ms:
                raise InputError(f"dt_ms must be at most tau_ms ({fastest:g}), not {task.dt_ms:g}.")
        for cell_type in cohort.cell_types:
            table_for(cell_type, task)  # which refuses scores named like built-in measures
        for made in cohort.files or [cohort.circuit]:
            for stress in [Stress(), *filter(None, stresses)]:
                stress.check_fits(*made.cells(), task.example.epochs)
                lacking = library.uncovered(made.activation, made.biases, bool(stress.epochs))
                if lacking and self.study.settings.engine == "native":
                    raise InputError(f'the compiled engine lacks {lacking}. Use engine = "auto".')
                planned.uncovered |= lacking is not None

    def _apply_cohort_tables(self) -> None:
        groups = {request["group"] for each in self._experiments for request in each["requests"]}
        for number, table in enumerate(self.study.settings.cohort, 1):
            identity = self.study.setup.changed_by(table).cohort(table.inoculation()).identity
            if table.networks and identity in self.cohorts:
                self.cohorts[identity].size = table.networks
            elif not table.name:
                raise InputError(f"cohort {number}: no experiment uses a cohort made this way.")
            elif table.name not in groups and (table.folder or identity not in self.cohorts):
                raise InputError(
                    f"cohort {number}: no experiment uses {table.name!r}. Name it in an "
                    "experiment's groups. Kinds without that key train their own networks."
                )


def _fingerprint(cohort: Cohort) -> str | None:
    own_task = cohort.task.source and not cohort.files
    return cohort.task.build().fingerprint["trials"] if own_task else None


def _reported(request: Request) -> list[str] | None:
    """The names of the metrics that a request reports, with each family spelt out."""
    if request.metrics is None:
        return None
    names, families = set(request.metrics), get_args(Family)
    for cell_type in request.cohort.cell_types:
        table = table_for(cell_type, request.task.build())
        names |= {metric.name for metric in table.values() if metric.family in request.metrics}
    return sorted(name for name in names if name in table or name not in families)


def _health_of(planned: Planned) -> Request:
    return Request(planned.group, planned.cohort, planned.cohort.task, health.Health())


def _check_memory(cohort: Cohort, steps: int, compiled: bool) -> None:
    units, types = cohort.circuit.n_units, len(set(cohort.circuit.cells()[1]))
    per_trial = (
        memory.native_trial(units, steps, types, keep_rates=False)
        if compiled
        else memory.jax_trial(units, steps, stressed_sources=units)
    )
    memory.training(units, steps, cohort.recipe.batch_size, per_trial)


def _differences(setup: Setup, usual: Setup) -> dict[str, Any]:
    """How an experiment's task, circuit and recipe differ from the study's."""
    found = {"task": setup.task.kind} if setup.task.kind != usual.task.kind else {}
    pairs = [(setup.circuit, usual.circuit), (setup.recipe, usual.recipe)]
    for ours, theirs in [(setup.task.build(), usual.task.build()), *pairs]:
        before = theirs.model_dump(mode="json")
        found |= {k: v for k, v in ours.model_dump(mode="json").items() if before.get(k) != v}
    return found

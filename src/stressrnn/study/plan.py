"""The plan of a study: each network once, and what is to be measured of it."""

import dataclasses
from collections.abc import Iterable
from typing import Any, get_args

from stressrnn._util import limits, seeds, user_code
from stressrnn._util.errors import InputError, choose, place
from stressrnn.analysis.metrics import Family, table_for
from stressrnn.engine import choice
from stressrnn.engine.interface import Engine, Size
from stressrnn.experiments import health
from stressrnn.experiments.design import BUILT_IN_GROUPS, Cohort, Setup
from stressrnn.experiments.experiment import Experiment
from stressrnn.experiments.measurement import Measurement, Misdefined, Request, Subject
from stressrnn.experiments.per_network import PerNetwork
from stressrnn.model.network import Network, check_channels
from stressrnn.stress import Stress, own, registry, timing
from stressrnn.stress.draws import Sampler
from stressrnn.stress.operator import Operator
from stressrnn.study.reading import Entry, Study
from stressrnn.study.workspace import Workspace
from stressrnn.tasks.catalog import TaskSpec
from stressrnn.training.constraints import frozen_synapses

_DEPEND_ON_THE_NETWORK = {"stress on tau_factor", "stress on release_factor"}


@dataclasses.dataclass(frozen=True)
class PlannedMeasurement:
    """A measurement on a task. Its results are stored under `key`."""

    key: str
    task: TaskSpec
    measurement: Measurement
    first_only: bool
    operators: tuple[type, ...]
    """The classes of the users' own that it applies."""

    @property
    def sources(self) -> list[user_code.Source]:
        classes = [self.task.task_class, *self.measurement.users_classes(), *self.operators]
        return [source for source in map(user_code.source_of, classes) if source]


@dataclasses.dataclass
class PlannedCohort:
    """A cohort, and its measurements under the first experiment that asked for each."""

    cohort: Cohort
    group: str
    size: int
    items: dict[str, list[PlannedMeasurement]] = dataclasses.field(default_factory=dict)
    engines: set[str] = dataclasses.field(default_factory=set)
    """The names of those that will run its work on a CPU."""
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
        self.cohorts: dict[str, PlannedCohort] = {}
        self.sources: set[user_code.Source] = set()
        self.operators: dict[str, type[Operator]] = {}
        """Users' own, by the names that the study uses."""
        self._asked: set[tuple[str, str]] = set()
        self._experiments = []
        home = study.setup.folder
        with user_code.inside(home), registry.in_use(self.operators):
            for number, entry in enumerate(study.entries, 1):
                with place(f"experiment {number} ({entry.name})"):
                    self._experiments.append(self._add_experiment(entry))
            self._apply_cohort_tables()
            limits.count(self.n_networks, "the number of networks in a study", limits.NETWORKS)
            self._health = self._add(health.NAME, _health_of(list(self.cohorts.values())), {})
            self.sources.update(filter(None, map(user_code.source_of, self.operators.values())))
            self.workspace = Workspace.of(home, self.sources) if self.sources else None
            if self.sources:
                user_code.pickled([*self.cohorts.values(), self.operators])  # or it cannot travel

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
        requests = list(experiment.requests(setup))
        last_of_each_kind = {type(request.measurement): request for request in requests}
        fingerprints = {
            kind: _what_it_gives(request, setup)
            for kind, request in last_of_each_kind.items()
            if request.measurement.is_fingerprinted()
        }
        task, differs = setup.task.build(), _differences(setup, self.study.setup)
        return {
            "name": entry.name,
            **_to_rebuild(entry),
            "differs": differs,
            "has_the_papers_setup": setup.is_the_papers and not (differs or entry.source),
            "scores": task.scores,
            "chance": task.chance,
            "memoryless": task.memoryless_accuracy,
            "n_units": setup.circuit.n_units,
            "twins": setup.twins(),
            "requests": self._add(entry.name, requests, fingerprints),
        }

    def _add(
        self, experiment: str, requests: Iterable[Request], fingerprints: dict[type, str]
    ) -> list[dict[str, Any]]:
        listed = {}
        for request in requests:
            cohort, measurement = request.cohort, request.measurement
            engine = choice.for_measuring(self.study.settings.engine)
            fingerprint = fingerprints.get(type(measurement))
            key = measurement.key(request.task, cohort, engine, fingerprint)
            planned = self.cohorts.get(cohort.identity) or self._add_cohort(request)
            if _trials_fingerprint(cohort) != planned.fingerprint:
                raise InputError(
                    "two tasks have the same code and settings, but give different trials. "
                    "Make what differs between them a setting."
                )
            planned.size = max(planned.size, cohort.size or 0)
            if (cohort.identity, key) not in self._asked:
                self._asked.add((cohort.identity, key))
                stresses = measurement.stresses()
                self._check(planned, request.task, stresses)
                operators = tuple(map(type, own.among(stresses)))
                item = PlannedMeasurement(
                    key, request.task, measurement, request.first_only, operators
                )
                self.sources.update(item.sources)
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

    def _add_cohort(self, request: Request) -> PlannedCohort:
        cohort = request.cohort
        size = len(cohort.files) or cohort.size or self.study.settings.networks
        planned = self.cohorts[cohort.identity] = PlannedCohort(cohort, request.group, size)
        planned.fingerprint = _trials_fingerprint(cohort)
        if not cohort.files:
            with place("training"):
                steps = max(task.n_steps for task, _ in cohort.recipe.stages(cohort.task.build()))
                with place("frozen"):
                    frozen_synapses(cohort.recipe.frozen, *cohort.circuit.signs_and_types())
                stress = cohort.recipe.with_dropout(cohort.trained_under.operator(from_zero=True))
                self._check(planned, cohort.task, [stress])
                shape = Size(
                    cohort.circuit.n_units, steps, len(cohort.cell_types[0]), cohort.circuit.n_units
                )
                engine = self._engine(cohort, stress or Stress())
                choice.bytes_to_train(engine, shape, cohort.recipe.batch_size, keep_rates=False)
        return planned

    def _check(self, planned: PlannedCohort, spec: TaskSpec, stresses: list[Stress | None]) -> None:
        cohort, task = planned.cohort, spec.build()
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
                stress.check_fits(*made.signs_and_types(), task.example.epochs)
        for stress in filter(None, stresses):
            for name in stress.epochs:
                timing.steps_of(name, task.example.epochs, task.example.mask.shape, task.dt_ms)
            if own.among([stress]) or stress.features() & _DEPEND_ON_THE_NETWORK:
                for network in cohort.examples():
                    Sampler(stress, network, seed=0)  # which refuses what does not fit
        for tested in stresses:
            planned.engines.add(self._engine(cohort, tested or Stress()).name)

    def _engine(self, cohort: Cohort, stress: Stress) -> Engine:
        on_the_cores = choice.for_measuring(self.study.settings.engine)
        return choice.able_to_run(on_the_cores, stress.features() | cohort.features)

    def _apply_cohort_tables(self) -> None:
        groups = {request["group"] for each in self._experiments for request in each["requests"]}
        with place("figures: colours"):
            for name in self.study.settings.figures.colours:
                choose(name, {*groups, *BUILT_IN_GROUPS}, "group")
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


def _trials_fingerprint(cohort: Cohort) -> str | None:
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


def _health_of(cohorts: list[PlannedCohort]) -> list[Request]:
    return [
        Request(planned.group, planned.cohort, planned.cohort.task, measurement)
        for planned in cohorts
        for measurement in (health.Health(), health.Concentration())
    ]


def _what_it_gives(request: Request, setup: Setup) -> str:
    """A hash of a measurement's values on one untrained network.

    It changes when the measurement does, even where the cause lies outside its own code.
    """
    task = request.task.build()
    subject = Subject(Network.create(task, **dict(setup.circuit)), 0, 0, "auto")
    try:
        result = request.measurement.take(subject, task)
    except Exception as error:  # it need not work on such a network
        if isinstance(error, Misdefined):
            raise
        if type(error) is NameError:  # but this would happen on any
            raise InputError(f"{user_code.place_of(error)}: NameError: {error}") from None
        return type(error).__name__
    values = [f"{k} {v:.4g}" for each in result["readings"] for k, v in each["values"].items()]
    return seeds.digest(values)[:16]


def _to_rebuild(entry: Entry) -> dict[str, Any]:
    """What a report needs to make the experiment again. For a user's, that is its base class."""
    experiment = entry.experiment
    settings = experiment.model_dump(mode="json", exclude={"task", "network", "training"})
    if not entry.source:
        return {"kind": experiment.kind, "settings": settings}
    own, base = type(experiment), PerNetwork if isinstance(experiment, PerNetwork) else Experiment
    presents = any(getattr(own, name) != getattr(base, name) for name in base.presentation)
    return {
        "kind": base.kind,
        "settings": {key: value for key, value in settings.items() if key in base.model_fields},
        "users": {
            "class": own.__name__,
            "code": user_code.code_digest(own),
            "settings": settings,
            "presents": presents,
        },
    }


def _differences(setup: Setup, usual: Setup) -> dict[str, Any]:
    """How an experiment's task, circuit and recipe differ from the study's."""
    differences = {"task": setup.task.kind} if setup.task.kind != usual.task.kind else {}
    pairs = [(setup.circuit, usual.circuit), (setup.recipe, usual.recipe)]
    for ours, theirs in [(setup.task.build(), usual.task.build()), *pairs]:
        before = theirs.model_dump(mode="json")
        differences |= {k: v for k, v in ours.model_dump(mode="json").items() if before.get(k) != v}
    return differences

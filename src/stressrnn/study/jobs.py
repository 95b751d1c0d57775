"""Pure jobs: train some networks, or measure them. They read and write no file."""

import contextlib
import dataclasses
import functools
import importlib.metadata
import io
import platform
import traceback
from typing import Any

import threadpoolctl

import stressrnn
from stressrnn import network, user_code
from stressrnn.engine import library
from stressrnn.errors import InputError
from stressrnn.experiments.design import Cohort
from stressrnn.experiments.measurement import Result, Subject
from stressrnn.study.folder import origin_of
from stressrnn.study.plan import Item
from stressrnn.study.workspace import Workspace

_LIBRARIES = ("stressrnn", "jax", "optax", "numpy")


@dataclasses.dataclass(frozen=True)
class Train:
    cohort: Cohort
    indices: list[int]
    engine: str
    workspace: Workspace | None
    fingerprint: str | None
    """Of the trials of a user's task."""

    def run(self) -> list[tuple[bytes, dict[str, Any]]]:
        """Each network's file, and its origin."""
        cohort, task = self.cohort, self.cohort.task.build()
        seeds = [cohort.network_seed(k) for k in self.indices]
        trained = stressrnn.train_cohort(
            [network.Network.create(task, seed=seed, **dict(cohort.circuit)) for seed in seeds],
            task,
            seeds=seeds,
            stress=cohort.trained_under.operator(from_zero=True),
            engine=self.engine,
            **dict(cohort.recipe),
        )
        own_task = {}
        if source := cohort.task.source:
            read = user_code.files_read([source])
            own_task["own_task"] = {"trials": self.fingerprint, "read": read}
        made = []
        for k, each in zip(self.indices, trained, strict=True):
            meta = each.network.meta | {"name": cohort.name(k)} | own_task
            made.append((each.network.replace(meta=meta).to_bytes(), origin_of(meta)))
        return made


@dataclasses.dataclass(frozen=True)
class Measure:
    networks: list[bytes]
    seeds: list[int]
    shared_seed: int
    items: list[Item]
    engine: str
    workspace: Workspace | None

    def run(self) -> list[dict[str, Result]]:
        subjects = [
            Subject(
                network.read(io.BytesIO(file), "a network"), seed, self.shared_seed, self.engine
            )
            for file, seed in zip(self.networks, self.seeds, strict=True)
        ]
        taken = {item.key: _take(item, subjects) for item in self.items}
        return [{key: each[k] for key, each in taken.items()} for k in range(len(subjects))]


def _take(item: Item, subjects: list[Subject]) -> list[Result]:
    """The results, each with what computed it."""
    with library.engines_used() as engines:
        results = item.measurement.take_all(subjects, item.task.build())
    for result in results:
        result["engine"] = " and ".join(sorted(engines))
        if read := user_code.files_read(item.sources):
            result["read"] = read
    return results


Job = Train | Measure


@dataclasses.dataclass(frozen=True)
class Done:
    """One value for each of the job's networks, and what computed them."""

    values: list
    versions: str


@dataclasses.dataclass(frozen=True)
class Failure:
    summary: str
    log: str
    worth_retrying: bool = True


def execute(job: Job) -> Done | Failure:
    try:
        _use_one_thread()
        with job.workspace.entered() if job.workspace else contextlib.nullcontext():
            return Done(job.run(), _versions())
    except Exception as error:
        bad_input, where = isinstance(error, InputError), user_code.place_of(error)
        summary = str(error) if bad_input else f"{type(error).__name__}: {error}"
        return Failure(
            f"{where}: {summary}" if where else summary, traceback.format_exc(), not bad_input
        )


@functools.cache
def _use_one_thread() -> None:
    """Sums then round alike however many cores a worker could have had."""
    importlib.import_module("scipy.linalg")  # its BLAS must be loaded to be limited
    threadpoolctl.threadpool_limits(1)


@functools.cache
def _versions() -> str:
    versions = [f"{name} {importlib.metadata.version(name)}" for name in _LIBRARIES]
    kernel = f"kernel {library.instruction_set()}" if library.load() else "no kernel"
    device = importlib.import_module("jax").devices()[0].device_kind
    machine = f"{platform.system()} {platform.machine()}, {device}, {kernel}"
    return f"{', '.join(versions)}, Python {platform.python_version()}; {machine}"

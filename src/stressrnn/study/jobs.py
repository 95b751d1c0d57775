"""Pure jobs: train some networks, or measure one. They read and write no file."""

import contextlib
import dataclasses
import functools
import importlib.metadata
import io
import json
import pickle
import platform
import traceback
from typing import Any

import jax

from stressrnn._util import user_code
from stressrnn._util.errors import InputError
from stressrnn.engine import choice, compiled_engine
from stressrnn.experiments.design import Cohort
from stressrnn.experiments.measurement import Result, Subject
from stressrnn.model import network
from stressrnn.stress import registry
from stressrnn.study.executors.process import Done, Failure
from stressrnn.study.folder import origin_of
from stressrnn.study.plan import PlannedMeasurement
from stressrnn.study.workspace import Workspace
from stressrnn.training.fitting import train_cohort

_LIBRARIES = ("stressrnn", "jax", "optax", "numpy")


@dataclasses.dataclass(frozen=True)
class TrainingJob:
    cohort: Cohort
    indices: list[int]
    engine: str
    fingerprint: str | None
    """Of the trials of a user's task."""

    def run(self) -> list[tuple[bytes, dict[str, Any]]]:
        """Each network's file, and its origin."""
        cohort, source, task = self.cohort, self.cohort.task.source, self.cohort.task.build()
        seeds = [cohort.network_seed(k) for k in self.indices]
        trained = train_cohort(
            [network.Network.create(task, seed=seed, **dict(cohort.circuit)) for seed in seeds],
            task,
            seeds=seeds,
            stress=cohort.trained_under.operator(from_zero=True),
            engine=self.engine,
            workers=1,
            **dict(cohort.recipe),
        )
        own_task = {}
        if source:
            read = user_code.files_read([source])
            own_task["own_task"] = {"trials": self.fingerprint, "read": read}
        made = []
        for k, each in zip(self.indices, trained, strict=True):
            meta = each.network.meta | {"name": cohort.name(k)} | own_task
            made.append((each.network.replace(meta=meta).to_bytes(), origin_of(meta)))
        return made


@dataclasses.dataclass(frozen=True)
class MeasuringJob:
    network: bytes
    seed: int
    shared_seed: int
    items: list[PlannedMeasurement]
    engine: str

    def run(self) -> list[dict[str, Result]]:
        read = network.read(io.BytesIO(self.network), "a network")
        subject = Subject(read, self.seed, self.shared_seed, self.engine)
        return [{item.key: _take(item, subject) for item in self.items}]


def _take(item: PlannedMeasurement, subject: Subject) -> Result:
    """The result, with what computed it."""
    sources = item.sources  # asked for first, since their files are watched from then on
    with choice.engines_used() as engines:
        result = item.measurement.take(subject, item.task.build())
    result["engine"] = " and ".join(sorted(engines))
    if read := user_code.files_read(sources):
        result["read"] = read
    return json.loads(json.dumps(result, default=_as_plain_value))


def _as_plain_value(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise InputError(f"a result can hold numbers and text, but not {value!r:.60}.")
    return value.tolist()


Job = TrainingJob | MeasuringJob


@dataclasses.dataclass(frozen=True)
class Parcel:
    """A job and the users' operators, for a worker to unpack inside the workspace, if any."""

    pickled: bytes
    workspace: Workspace | None


def execute(parcel: Parcel) -> Done | Failure:
    try:
        with parcel.workspace.entered() if parcel.workspace else contextlib.nullcontext():
            job, operators = pickle.loads(parcel.pickled)
            with registry.in_use(operators):
                return Done(job.run(), _versions())
    except Exception as error:
        bad_input, where = isinstance(error, InputError), user_code.place_of(error)
        summary = str(error) if bad_input else f"{type(error).__name__}: {error}"
        return Failure(
            f"{where}: {summary}" if where else summary, traceback.format_exc(), not bad_input
        )


@functools.cache
def _versions() -> str:
    versions = [f"{name} {importlib.metadata.version(name)}" for name in _LIBRARIES]
    kernel = (
        f"kernel {compiled_engine.chosen_instruction_set()}"
        if compiled_engine.kernel()
        else "no kernel"
    )
    device = jax.devices()[0].device_kind
    machine = f"{platform.system()} {platform.machine()}, {device}, {kernel}"
    return f"{', '.join(versions)}, Python {platform.python_version()}; {machine}"

"""Reading a study file, or a preset, into checked settings."""

import dataclasses
import io
import itertools
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stressrnn import presets
from stressrnn._util import files, limits, user_code
from stressrnn._util.errors import InputError, choose, not_a, place
from stressrnn._util.settings import split_kind
from stressrnn.engine.interface import features
from stressrnn.experiments import health
from stressrnn.experiments.design import Declared, NetworkFile, Setup
from stressrnn.experiments.experiment import Experiment
from stressrnn.model import network
from stressrnn.stress import Stress
from stressrnn.study.catalog import KINDS
from stressrnn.study.folder import RESOLVED
from stressrnn.study.schema import CohortTable, StudyFile
from stressrnn.tasks.catalog import name_in_a_study

StudyLike = str | Path | Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class Entry:
    """An `[[experiment]]`, under the name that it has in the tables."""

    name: str
    experiment: Experiment

    @property
    def source(self) -> user_code.Source | None:
        return user_code.source_of(type(self.experiment))

    @property
    def kind(self) -> str:
        """As a study file spells it."""
        return self.source.reference(type(self.experiment)) if self.source else self.experiment.kind


@dataclasses.dataclass(frozen=True)
class Study:
    name: str
    """That of its file, and so of its usual run folder."""
    settings: StudyFile
    setup: Setup
    entries: list[Entry]

    def resolved(self) -> dict[str, Any]:
        """A study file that states every default, and nothing of where or how it ran."""
        plain: dict[str, Any] = {"mode": "json", "exclude_none": True}
        task = self.setup.task
        return {
            "title": self.settings.title or self.name,
            **self.settings.model_dump(include={"question", "seed", "networks", "engine"}, **plain),
            "task": {"kind": name_in_a_study(task.task_class), **task.build().model_dump(**plain)},
            "network": self.setup.circuit.model_dump(**plain),
            "training": self.setup.recipe.model_dump(**plain),
            "figures": self.settings.figures.model_dump(**plain),
            "cohort": [table.changed() for table in self.settings.cohort],
            "experiment": [
                {"kind": entry.kind, "name": entry.name}
                | {k: v for k, v in entry.experiment.model_dump(**plain).items() if v != {}}
                for entry in self.entries
            ],
        }


def read(study: StudyLike, networks: int | None = None, engine: str | None = None) -> Study:
    """From a file, a preset's name or a dict. The other arguments replace what it says."""
    if isinstance(study, Mapping):
        return _checked(study, None, Path.cwd(), networks, engine)
    if not isinstance(study, str | Path):
        raise not_a("a study: a TOML file, a preset's name or a dict", study)
    path = Path(study).expanduser()
    if not path.is_file() and not path.suffix and len(path.parts) == 1:
        path = presets.path(str(study))
    if (path / RESOLVED).is_file():
        raise InputError(
            f"{path} holds results. Its study is {path / RESOLVED}: run a copy of that, with "
            f"--reuse {path} to take what is there."
        )
    content = files.read_small(path, limits.STUDY_FILE_BYTES)
    with place(str(path) if path.parent != presets.FOLDER else path.stem):
        return _checked(_parse(content), path.stem, path.parent.resolve(), networks, engine)


def _checked(
    table: Mapping[str, Any], name: str | None, home: Path, networks: int | None, engine: str | None
) -> Study:
    user_code.forget()
    with user_code.inside(home):
        settings = StudyFile(**table)
        with place("figures"):
            settings.figures.check_font()
        if engine is not None:
            settings = settings.replace(engine=engine)
        if networks is not None:
            named = [cohort.replace(networks=None) for cohort in settings.cohort if cohort.name]
            settings = settings.replace(networks=networks, cohort=named)
        setup = Setup(seed=settings.seed, folder=home).changed_by(settings)
        setup = dataclasses.replace(setup, declared=_declared(settings.cohort, setup))
        name = name or files.slug(settings.title or "study")
        entries = _entries(settings.experiment)
        setup = dataclasses.replace(setup, experiments={e.name: e.experiment for e in entries})
        return Study(name, settings, setup, entries)


def _parse(content: bytes) -> dict[str, Any]:
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text. Save it with the encoding UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not valid TOML: {error}.") from None


def _entries(tables: tuple[dict[str, Any], ...]) -> list[Entry]:
    if not tables:
        raise InputError(f"it has no [[experiment]]. Valid kinds: {', '.join(KINDS)}.")
    entries, taken = [], {health.NAME, "paper_numbers"}
    for number, table in enumerate(tables, 1):
        with place(f"experiment {number}"):
            kind, settings = split_kind(table)
            if kind is None:
                raise InputError(f"it needs a kind. Valid choices: {', '.join(KINDS)}.")
            experiment = user_code.class_named(kind, Experiment, KINDS, "kind")(**settings)
            name = _unused_name(experiment, taken)
        taken.add(name.lower())
        entries.append(Entry(name, experiment))
    return entries


def _unused_name(experiment: Experiment, taken: set[str]) -> str:
    if experiment.name:
        if experiment.name.lower() in taken:
            raise InputError(f"the name {experiment.name!r} is taken.")
        return experiment.name
    kind = type(experiment)
    usual = kind.__name__.lower() if user_code.source_of(kind) else kind.kind
    numbered = (f"{usual}_{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([usual], numbered) if name not in taken)


def _declared(tables: tuple[CohortTable, ...], setup: Setup) -> dict[str, Declared]:
    declared: dict[str, Declared] = {}
    for number, table in enumerate(tables, 1):
        with place(f"cohort {number}"):
            setup.changed_by(table)
            if table.name is None:
                continue
            if table.name.lower() in map(str.lower, declared):
                raise InputError(f"the name {table.name!r} is taken.")
            networks = () if table.folder is None else _networks_in(setup.locate(table.folder))
            original = table.paired_with and _original(table.paired_with, networks, declared)
            declared[table.name] = Declared(
                table, table.inoculation(), networks, table.networks, original
            )
    return declared


def _original(name: str, copies: tuple[NetworkFile, ...], earlier: dict[str, Declared]) -> str:
    """The first folder of a set of paired ones."""
    folders = {name: declared for name, declared in earlier.items() if declared.files}
    name = choose(name, folders, "earlier folder in paired_with")
    ours, theirs = ({file.path.stem for file in each} for each in (copies, folders[name].files))
    if alone := sorted(ours ^ theirs):
        raise InputError(
            f"paired folders need the same file names, but {len(alone)} are in only one of them, "
            f"such as {alone[0]}.npz."
        )
    return folders[name].paired_with or name


def _networks_in(folder: Path) -> tuple[NetworkFile, ...]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    paths = sorted(p for p in folder.iterdir() if p.suffix.lower() == ".npz" and p.name[0] != ".")
    if not paths:
        raise InputError(f"{folder} holds no .npz network. Convert others with `stressrnn import`.")
    limits.count(len(paths), f"the number of networks in {folder}", limits.NETWORKS)
    networks: dict[str, NetworkFile] = {}
    for path in paths:
        content = files.read_small(path, limits.NETWORK_FILE_BYTES)
        net, sha256 = network.read(io.BytesIO(content), str(path)), files.sha256(content)
        if sha256 in networks:
            raise InputError(f"{path} is a copy of {networks[sha256].path}, and would count twice.")
        trained_on = (net.meta.get("training") or [{}])[-1].get("task", {})
        networks[sha256] = NetworkFile(
            path=path,
            sha256=sha256,
            sign=net.sign,
            cell_type=net.cell_type,
            n_inputs=net.n_inputs,
            n_outputs=net.n_outputs,
            dt_ms=net.dt_ms,
            activation=net.activation,
            features=frozenset(features(net, Stress())),
            expected_inputs=net.expected_inputs,
            trained_on=trained_on,
        )
    return tuple(networks.values())

"""Reading a study file, or a preset, into checked settings."""

import dataclasses
import io
import tomllib
from pathlib import Path
from typing import Any

from stressrnn import files, limits, network, presets, user_code
from stressrnn.errors import InputError, choose, place
from stressrnn.experiments import health
from stressrnn.experiments.catalog import KINDS
from stressrnn.experiments.design import Declared, NetworkFile, Setup
from stressrnn.experiments.experiment import Experiment
from stressrnn.experiments.own import PerNetwork
from stressrnn.settings import split_kind
from stressrnn.study.schema import CohortTable, StudyFile


@dataclasses.dataclass(frozen=True)
class Entry:
    """An `[[experiment]]`. `kind` is as a study file spells it."""

    name: str
    kind: str
    experiment: Experiment
    source: user_code.Source | None


@dataclasses.dataclass(frozen=True)
class Study:
    path: Path
    settings: StudyFile
    setup: Setup
    entries: list[Entry]

    @property
    def title(self) -> str:
        return self.settings.title or self.path.stem

    def resolved(self) -> dict[str, Any]:
        """A study file that states every default, and nothing of where or how it ran."""
        plain: dict[str, Any] = {"mode": "json", "exclude_none": True}
        kind = split_kind(self.settings.task)[0] if self.setup.task.source else self.setup.task.kind
        return {
            "title": self.title,
            **self.settings.model_dump(include={"seed", "networks", "engine"}),
            "task": {"kind": kind, **self.setup.task.build().model_dump(**plain)},
            "network": self.setup.circuit.model_dump(**plain),
            "training": self.setup.recipe.model_dump(**plain),
            "cohort": [table.changed() for table in self.settings.cohort],
            "experiment": [
                {"kind": entry.kind, "name": entry.name}
                | {k: v for k, v in entry.experiment.model_dump(**plain).items() if v != {}}
                for entry in self.entries
            ],
        }


def read(name: str, networks: int | None = None) -> Study:
    """`name` is a file or a preset. `networks` replaces every number of networks in it."""
    path = Path(name).expanduser()
    if not path.is_file() and not path.suffix and len(path.parts) == 1:
        path = presets.path(name)
    content = files.read_small(path, limits.STUDY_FILE_BYTES)
    home = path.parent.resolve()
    user_code.forget()
    with place(str(path) if path.parent != presets.FOLDER else path.stem), user_code.inside(home):
        settings = StudyFile(**_parse(content))
        if networks is not None:
            named = [table.replace(networks=None) for table in settings.cohort if table.name]
            settings = settings.replace(networks=networks, cohort=named)
        setup = Setup(seed=settings.seed, folder=home).changed_by(settings)
        setup = dataclasses.replace(setup, declared=_declared(settings.cohort, setup))
        return Study(path, settings, setup, _entries(settings.experiment))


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
    entries, taken = [], {health.NAME}
    for number, table in enumerate(tables, 1):
        with place(f"experiment {number}"):
            kind, settings = split_kind(table)
            if kind is None:
                raise InputError(f"it needs a kind. Valid choices: {', '.join(KINDS)}.")
            source = user_code.Source.read(kind) if user_code.is_reference(kind) else None
            kind = kind if source else choose(kind, KINDS, "kind")
            experiment = (source.load(PerNetwork) if source else KINDS[kind])(**settings)
            name = usual = experiment.name or (
                type(experiment).__name__.lower() if source else kind
            )
            if name.lower() in taken and experiment.name:
                raise InputError(f"the name {name!r} is taken.")
            for repeat in range(2, len(tables) + 3):
                if name.lower() not in taken:
                    break
                name = f"{usual}_{repeat}"
        taken.add(name.lower())
        entries.append(Entry(name, kind, experiment, source))
    return entries


def _declared(tables: tuple[CohortTable, ...], setup: Setup) -> dict[str, Declared]:
    declared: dict[str, Declared] = {}
    for number, table in enumerate(tables, 1):
        with place(f"cohort {number}"):
            setup.changed_by(table)
            if table.name is None:
                continue
            if table.name.lower() in map(str.lower, declared):
                raise InputError(f"the name {table.name!r} is taken.")
            found = () if table.folder is None else _networks_in(setup.locate(table.folder))
            original = table.paired_with and _original(table.paired_with, found, declared)
            declared[table.name] = Declared(
                table, table.inoculation(), found, table.networks, original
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
    found: dict[str, NetworkFile] = {}
    for path in paths:
        content = files.read_small(path, limits.NETWORK_FILE_BYTES)
        net, sha256 = network.read(io.BytesIO(content), str(path)), files.sha256(content)
        if sha256 in found:
            raise InputError(f"{path} is a copy of {found[sha256].path}, and would count twice.")
        model = net.n_inputs, net.n_outputs, net.dt_ms, net.activation, net.biases
        trained_on = (net.meta.get("training") or [{}])[-1].get("task", {})
        found[sha256] = NetworkFile(path, sha256, net.sign, net.cell_type, *model, trained_on)
    return tuple(found.values())

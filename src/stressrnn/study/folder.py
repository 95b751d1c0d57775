"""A run folder: what it holds, and how it is written so that nothing finished is ever lost."""

import contextlib
import dataclasses
import gzip
import io
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import filelock

from stressrnn import files
from stressrnn.errors import InputError, RunError

FORMAT = 1
MARKER, PLAN, RESOLVED = "stressrnn.json", "plan.json", "resolved.toml"
_OUTPUTS = ("report.html", "tables", "figures", RESOLVED, PLAN)  # the plan moves last


@dataclasses.dataclass
class Stored:
    """What a folder holds of one network. `sha256` is None where it lacks a sound network."""

    sha256: str | None = None
    results: dict[str, Any] = dataclasses.field(default_factory=dict)
    versions: list[str] = dataclasses.field(default_factory=list)
    damaged: list[Path] = dataclasses.field(default_factory=list)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def open(cls, path: Path) -> Self:
        """An existing run folder."""
        if not (path / MARKER).is_file():
            raise InputError(f"{path} is not a stressrnn run folder: it has no {MARKER}.")
        try:
            version = json.loads((path / MARKER).read_bytes())["format"]
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f'{path / MARKER} is damaged. Restore it to {{"format": {FORMAT}}} to go on.'
            ) from None
        if version != FORMAT:
            raise InputError(
                f"{path} has format {version}, and this version reads format {FORMAT}. "
                "Upgrade stressrnn."
            )
        return cls(path)

    @classmethod
    def check_usable(cls, path: Path) -> None:
        """Refuse anything but a run folder, an empty folder or a new one."""
        if (path / MARKER).exists():
            cls.open(path)
        elif path.exists() and (not path.is_dir() or any(p.name[0] != "." for p in path.iterdir())):
            raise InputError(
                f"{path} holds other files, and is not a stressrnn run folder. "
                "Choose a new or empty folder with --out."
            )

    @classmethod
    def create(cls, path: Path) -> Self:
        cls.check_usable(path)
        path.mkdir(parents=True, exist_ok=True)
        if not (path / MARKER).exists():
            files.write_atomically(path / MARKER, json.dumps({"format": FORMAT}).encode())
        return cls(path)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The system drops this lock when its process ends, however it ends."""
        lock = filelock.FileLock(self.path / ".stressrnn.lock")
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise RunError(f"another run is writing to {self.path}. Wait, or stop it.") from None
        try:
            for partial in self.path.rglob(f".*{files.PARTIAL_SUFFIX}"):
                partial.unlink()
            yield
        finally:
            lock.release()

    def write(self, name: str, content: bytes) -> Path:
        path = self.path / name
        path.parent.mkdir(exist_ok=True)
        files.write_atomically(path, content)
        return path

    def plan(self) -> dict[str, Any]:
        try:
            plan = json.loads((self.path / PLAN).read_bytes())
            return {key: plan[key] for key in ("study", "cohorts", "health", "experiments")}
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            raise InputError(
                f"{self.path / PLAN} is missing or damaged. Run the study again to restore it."
            ) from None

    def adopt(self, plan: dict[str, Any], resolved: str) -> Path | None:
        """Make this the folder's study. Returns where another study's outputs went, if any."""
        content, moved_to = json.dumps(plan).encode(), None
        if (self.path / PLAN).exists() and not self._has_plan(json.loads(content)):
            earlier = self.path / "earlier"
            taken = [int(p.name) for p in earlier.glob("*") if p.name.isdecimal()]
            moved_to = earlier / f"{max(taken, default=0) + 1:03}"
            moved_to.mkdir(parents=True)
            for name in _OUTPUTS:
                with contextlib.suppress(FileNotFoundError):
                    (self.path / name).rename(moved_to / name)
        self.write(RESOLVED, resolved.encode())
        self.write(PLAN, content)
        return moved_to

    def network_path(self, name: str) -> Path:
        return self._inside("networks", f"{name}.npz")

    def results_path(self, name: str) -> Path:
        return self._inside("results", f"{name}.json.gz")

    def failure_path(self, job: str) -> Path:
        return self._inside("logs", f"failed-{job}.log")

    def failures(self) -> dict[Path, str]:
        """The logs of the jobs that failed in the latest run, each with its first line."""
        logs = sorted((self.path / "logs").glob("failed-*.log"))
        return {log: log.read_text("utf-8", "replace").partition("\n")[0] for log in logs}

    def stored(self, name: str) -> Stored:
        """Results count only while the network's file is the one that they were measured on."""
        found, path = Stored(), self.network_path(name)
        try:
            content = path.read_bytes()
        except FileNotFoundError:
            return found
        sha256, record = files.sha256(content), self._record(name, found.damaged)
        if record.get("sha256") == sha256:
            return Stored(sha256, record["results"], record["versions"])
        if _is_network(content, name, sha256):
            found.sha256 = sha256
        else:
            found.damaged.append(path)
        return found

    def add_network(self, name: str, content: bytes) -> None:
        self.write(f"networks/{name}.npz", content)

    def add_results(
        self, name: str, sha256: str, results: dict[str, Any], versions: list[str]
    ) -> None:
        """Results of other settings stay beside the new ones."""
        record = self._record(name, [])
        if record.get("sha256") == sha256:
            results, versions = record["results"] | results, [*record["versions"], *versions]
        record = {"sha256": sha256, "results": results, "versions": sorted(set(versions))}
        self.write(
            f"results/{name}.json.gz", gzip.compress(json.dumps(record).encode(), 6, mtime=0)
        )

    def _has_plan(self, plan: dict[str, Any]) -> bool:
        with contextlib.suppress(InputError):
            return self.plan() == plan
        return False

    def _record(self, name: str, damaged: list[Path]) -> dict[str, Any]:
        try:
            record = json.loads(gzip.decompress(self.results_path(name).read_bytes()))
            return {key: record[key] for key in ("sha256", "results", "versions")}
        except FileNotFoundError:
            return {}
        except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, KeyError, TypeError):
            damaged.append(self.results_path(name))
            return {}

    def _inside(self, folder: str, name: str) -> Path:
        if "/" in name or "\\" in name:
            raise InputError(f"{self.path / PLAN} is damaged: {name!r} is not a file's name.")
        return self.path / folder / name


def _is_network(content: bytes, name: str, sha256: str) -> bool:
    """A user's network is named by its hash, and a study's own records its name."""
    if name.endswith(f"-{sha256[:16]}"):
        return True
    try:
        arrays = files.read_arrays(io.BytesIO(content), name)
        return json.loads(str(arrays["meta"]))["name"] == name
    except (ValueError, KeyError, TypeError):
        return False

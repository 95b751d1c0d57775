"""A run folder: what it holds, and how it is written so that nothing finished is ever lost."""

import contextlib
import dataclasses
import errno
import gzip
import io
import json
import math
import re
import shutil
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import filelock

from stressrnn._util import files
from stressrnn._util.errors import InputError, RunError
from stressrnn.study import format_1

FORMAT = 2
MARKER, PLAN, RESOLVED = "stressrnn.json", "plan.json", "resolved.toml"
_REPORT = ("report.html", "versions.json", "tables", "figures")
_REPORT_FILE = re.compile(r"report\.html|versions\.json|(tables|figures)/[\w.-]+")
_LISTING = ".report.json"
_NO_LOCKS = errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP


@dataclasses.dataclass
class Stored:
    """What a folder holds of one network. `sha256` is None where it holds nothing sound."""

    sha256: str | None = None
    """Of the network's file. Its results were measured on exactly that file."""
    results: dict[str, Any] = dataclasses.field(default_factory=dict)
    versions: list[str] = dataclasses.field(default_factory=list)
    origin: dict[str, Any] = dataclasses.field(default_factory=dict)
    """The `engine` that trained it. On a user's task, also the `trials` and the files `read`."""
    borrowed: bool = False
    """Whether its results came from a folder that lacks the network, such as an export."""
    has_file: bool = False
    damaged: list[Path] = dataclasses.field(default_factory=list)

    def record(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in _RECORDED}


_RECORDED = ("sha256", "results", "versions", "origin", "borrowed")


def origin_of(meta: dict[str, Any]) -> dict[str, Any]:
    """From the `meta` of a network's file."""
    training = (meta.get("training") or [{}])[-1]
    return {"engine": training.get("engine", ""), **meta.get("own_task", {})}


def read_marker(path: Path) -> dict[str, Any]:
    """What kind of folder this is. Refuses one that is not ours, or is of a later format."""
    if not path.exists():
        raise InputError(f"there is no folder {path.absolute()}.")
    if not (path / MARKER).is_file():
        raise InputError(f"{path} is not a stressrnn run folder: it has no {MARKER}.")
    try:
        marker = json.loads((path / MARKER).read_bytes())
        version = marker["format"]
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f'{path / MARKER} is damaged. Restore it to {{"format": {FORMAT}}} to go on.'
        ) from None
    if version not in range(1, FORMAT + 1):
        raise InputError(
            f"{path} has format {version}, and this version reads formats up to {FORMAT}. "
            "Upgrade stressrnn."
        )
    return marker


class RunFolder:
    marker: ClassVar[dict[str, Any]] = {"format": FORMAT}
    what: ClassVar[str] = "run folder"

    def __init__(self, path: Path) -> None:
        self.path = path
        self.earlier: Path | None = None
        """Where this command has put what it replaced, if it has replaced anything."""

    @classmethod
    def check_usable(cls, path: Path) -> None:
        """Refuse anything but a folder of this kind, an empty folder or a new one."""
        if (path / MARKER).exists():
            if read_marker(path).get("export") != cls.marker.get("export"):
                raise InputError(
                    f"{path} is not a stressrnn {cls.what}: a run and its export need a folder "
                    "each. To go on from an export, give it as --reuse."
                )
        elif path.exists() and (not path.is_dir() or any(p.name[0] != "." for p in path.iterdir())):
            raise InputError(
                f"{path} holds other files, and is not a stressrnn {cls.what}. "
                "Choose a new or empty folder."
            )

    @classmethod
    def create(cls, path: Path) -> Self:
        cls.check_usable(path)
        path.mkdir(parents=True, exist_ok=True)
        if not (path / MARKER).exists() or read_marker(path) != cls.marker:
            files.write_atomically(path / MARKER, json.dumps(cls.marker).encode())
        return cls(path)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """One run at a time writes to a folder."""
        try:
            lock = self._acquired(filelock.FileLock(self.path / ".stressrnn.lock"))
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            lock = self._acquired(filelock.SoftFileLock(self.path / ".stressrnn.running"))
        try:
            for partial in self.path.rglob(f".*{files.PARTIAL_SUFFIX}"):
                partial.unlink()
            yield
        finally:
            lock.release()

    def _acquired(self, lock: filelock.BaseFileLock) -> filelock.BaseFileLock:
        """The system drops its locks when a process ends, however it ends.

        Some network disks have none. The lock is then a file that names its process, and only the
        same machine can tell that this has died.
        """
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise RunError(
                f"another run is writing to {self.path}. Wait, or stop it. If it has crashed on "
                f"another machine, delete {lock.lock_file}."
            ) from None
        return lock

    def write(self, name: str, content: bytes) -> Path:
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        files.write_atomically(path, content)
        return path

    def plan(self) -> dict[str, Any]:
        try:
            stored = json.loads((self.path / PLAN).read_bytes())
            plan = {key: stored[key] for key in ("study", "cohorts", "health", "experiments")}
            if stored.keys() == plan.keys():
                return format_1.upgraded(plan)
            if stored["sha256"] != _checksum(plan):
                raise ValueError
        except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError, re.error):
            raise InputError(
                f"{self.path / PLAN} is missing or damaged. Run the study again to restore it."
            ) from None
        return plan

    def adopt(self, plan: dict[str, Any], resolved: str) -> None:
        """Make this the folder's study. Another study's report moves to `earlier`."""
        plan = json.loads(json.dumps(plan))
        if (self.path / PLAN).exists() and not self._has_plan(plan):
            self._retire_report()
        self.write(RESOLVED, resolved.encode())
        self.write(PLAN, json.dumps(plan | {"sha256": _checksum(plan)}).encode())

    def copy_plan(self, other: "RunFolder") -> None:
        """Make the other folder's study this one's."""
        if (self.path / PLAN).exists() and not self._has_plan(other.plan()):
            self._retire_report()
        for name in (RESOLVED, PLAN):
            self.write(name, (other.path / name).read_bytes())

    def replace_report(self, outputs: Mapping[str, bytes], n_values: int) -> None:
        """Put these files in place of the last report's, so that none of those is left among them.

        A report that had more values moves to `earlier`, since it cannot be made again.
        """
        staging = self.path / ".staging"
        shutil.rmtree(staging, ignore_errors=True)
        try:
            for name, content in outputs.items():
                self.write(f"{staging.name}/{name}", content)
            last_files, last_values = self._last_report(outputs)
            if last_values > n_values:
                self._retire_report()
            for name in last_files:
                (self.path / name).unlink(missing_ok=True)
            self.write(_LISTING, json.dumps({"files": [*outputs], "values": n_values}).encode())
            for name in outputs:
                (self.path / name).parent.mkdir(exist_ok=True)
                (staging / name).replace(self.path / name)
        finally:
            shutil.rmtree(staging, ignore_errors=True)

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
        """Results count unless the folder holds another network than they were measured on."""
        stored, path = self._record(name), self.network_path(name)
        try:
            content = path.read_bytes()
        except FileNotFoundError:
            return stored
        sha256 = files.sha256(content)
        if stored.sha256 == sha256 and stored.origin:
            return dataclasses.replace(stored, has_file=True)
        if (meta := _meta_of(content, name, sha256)) is None:
            return dataclasses.replace(stored, damaged=[path, *stored.damaged])
        if stored.sha256 != sha256:
            stored = Stored(sha256, damaged=stored.damaged)
        return dataclasses.replace(stored, origin=origin_of(meta), has_file=True)

    def add(self, name: str, new: Stored, network: bytes | None = None) -> None:
        """Store a network's results, and its file if given. Those of other settings stay."""
        old = self._record(name)
        if old.sha256 not in (None, new.sha256) and old.results:
            self.set_aside(name)
        if network is not None:
            self.write(f"networks/{name}.npz", network)
        self.rewrite(name, merged(old, new))

    def rewrite(self, name: str, stored: Stored) -> None:
        content = json.dumps(stored.record()).encode()
        self.write(f"results/{name}.json.gz", gzip.compress(content, 6, mtime=0))

    def set_aside(self, name: str, keep_network: bool = False) -> None:
        """Move a network's results to `earlier`, and with them the network and the report."""
        earlier = self._retire_report()
        for path in [self.results_path(name)] + [self.network_path(name)] * (not keep_network):
            if path.exists():
                (earlier / path.parent.name).mkdir(exist_ok=True)
                path.replace(earlier / path.parent.name / path.name)

    def _retire_report(self) -> Path:
        if self.earlier is None:
            taken = [int(p.name) for p in self.path.glob("earlier/*") if p.name.isdecimal()]
            self.earlier = self.path / "earlier" / f"{max(taken, default=0) + 1:03}"
            self.earlier.mkdir(parents=True)
            for name in (RESOLVED, PLAN):
                with contextlib.suppress(FileNotFoundError):
                    shutil.copy(self.path / name, self.earlier)
            for name in (*_REPORT, _LISTING):
                with contextlib.suppress(FileNotFoundError):
                    (self.path / name).rename(self.earlier / name)
        return self.earlier

    def _last_report(self, outputs: Mapping[str, bytes]) -> tuple[list[str], float]:
        """Its files, and its number of values: infinite where that may be more than now."""
        with contextlib.suppress(FileNotFoundError, ValueError, LookupError, TypeError):
            listing = json.loads((self.path / _LISTING).read_bytes())
            ours = [name for name in listing["files"] if _REPORT_FILE.fullmatch(name)]
            return ours, listing["values"]
        # Nothing says what it wrote, so it is kept unless the new one has all of that and more.
        tables = {f"tables/{path.name}": path for path in self.path.glob("tables/*.csv")}
        covered = all(
            outputs.get(name, b"").count(b"\n") >= path.read_bytes().count(b"\n")
            for name, path in tables.items()
        )
        return [], 0 if covered else math.inf

    def _has_plan(self, plan: dict[str, Any]) -> bool:
        with contextlib.suppress(InputError):
            return self.plan() == plan
        return False

    def _record(self, name: str) -> Stored:
        path = self.results_path(name)
        try:
            record = json.loads(gzip.decompress(path.read_bytes()))
            return Stored(record.pop("sha256"), record.pop("results"), **record)
        except FileNotFoundError:
            return Stored()
        except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, KeyError, TypeError):
            return Stored(damaged=[path])

    def _inside(self, folder: str, name: str) -> Path:
        if "/" in name or "\\" in name:
            raise InputError(f"{self.path / PLAN} is damaged: {name!r} is not a file's name.")
        return self.path.joinpath(folder, name)


def merged(old: Stored, new: Stored) -> Stored:
    """What is known of a network after `new`. Results of another file of that name do not mix."""
    if old.sha256 != new.sha256:
        return new
    return dataclasses.replace(
        new,
        results=old.results | new.results,
        versions=sorted({*old.versions, *new.versions}),
        origin=new.origin or old.origin,
    )


def _checksum(plan: dict[str, Any]) -> str:
    return files.sha256(json.dumps(plan).encode())


def _meta_of(content: bytes, name: str, sha256: str) -> dict[str, Any] | None:
    """None unless it is that network: a user's is named by its hash, and ours hold their names."""
    try:
        meta = json.loads(str(files.read_arrays(io.BytesIO(content), name)["meta"]))
        return meta if name.endswith(f"-{sha256[:16]}") or meta["name"] == name else None
    except (ValueError, KeyError, TypeError):
        return None

"""Classes that a study names as `file.py:Class`, and the files that their code reads.

Such code runs in the study file's folder, and can import the modules beside its own file. Each
file that it opens is noted, so that the file can travel to the workers, and so that an edit to it
makes the stored results stale.
"""

import contextlib
import dataclasses
import importlib.util
import linecache
import os
import sys
import sysconfig
import threading
import traceback
import types
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self, TypeVar

from stressrnn import files, limits, seeds
from stressrnn.errors import InputError, choose

Base = TypeVar("Base")


def is_reference(kind: str) -> bool:
    return kind.rpartition(":")[0].strip().lower().endswith(".py") or kind.lower().endswith(".py")


@dataclasses.dataclass(frozen=True)
class Source:
    """A class, and the whole text of the file that defines it."""

    path: Path
    """From the study file's folder."""
    class_name: str
    text: str = dataclasses.field(repr=False)

    @classmethod
    def read(cls, reference: str) -> Self:
        name, found, class_name = (part.strip() for part in reference.rpartition(":"))
        if not found:
            raise InputError(f"name the class too, as in '{reference}:MyClass'.")
        path = Path(name).expanduser()
        try:
            text = importlib.util.decode_source(files.read_small(path, limits.STUDY_FILE_BYTES))
        except (SyntaxError, UnicodeDecodeError) as error:
            raise InputError(f"{path} is not UTF-8 text: {error}.") from None
        return cls(Path(os.path.relpath(path)), class_name, text)

    @property
    def digest(self) -> str:
        return seeds.digest(self.text)[:16]

    def load(self, base: type[Base]) -> type[Base]:
        module = self.loaded().module
        defined = {
            name: value
            for name, value in vars(module).items()
            if isinstance(value, type) and issubclass(value, base)
            if value.__module__ == module.__name__
        }
        return defined[choose(self.class_name, defined, f"{base.__name__} in {self.path.name}")]

    def loaded(self) -> "Loaded":
        shown = f"{self.path} ({self.digest})"
        if shown not in _loaded:
            _run(self, shown)
        return _loaded[shown]


@dataclasses.dataclass
class Loaded:
    """A user's file that has been run, and what has come of it since."""

    module: types.ModuleType
    home: Path
    """The study file's folder, or a worker's copy of it."""
    read: dict[str, str] = dataclasses.field(default_factory=dict)
    """The hash of each file that its code has opened, by the path from `home`."""
    written: set[str] = dataclasses.field(default_factory=set)
    built: dict[Any, Any] = dataclasses.field(default_factory=dict)
    """Objects made from its classes, kept for as long as it is."""


# Both are by the name that the code has in a traceback.
_loaded: dict[str, Loaded] = {}
_file_names: dict[str, str] = {}
_hashing = threading.local()
_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr/lib", "/usr/share", sysconfig.get_path("stdlib"))


def forget() -> None:
    """Users' files will be run again when they are next needed, and read their data again."""
    _loaded.clear()


@contextlib.contextmanager
def inside(home: Path) -> Iterator[None]:
    """Work in a study file's folder. No module of the user's outlives this."""
    search_path, caching = list(sys.path), sys.dont_write_bytecode
    with contextlib.chdir(home), _own_modules_dropped():
        sys.dont_write_bytecode = True
        sys.path += [_folder_of(loaded) for loaded in _loaded.values()]
        try:
            yield
        finally:
            sys.path[:], sys.dont_write_bytecode = search_path, caching


def files_read(sources: Iterable[Source]) -> dict[str, str]:
    """The hash of each file that these sources' code has read so far, but not written itself."""
    return {
        path: sha256
        for loaded in (source.loaded() for source in sources)
        for path, sha256 in loaded.read.items()
        if path not in loaded.written and (loaded.home / path).is_file()
    }


def place_of(error: BaseException) -> str | None:
    """Where in a user's file an error arose, if it passed through one."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in _file_names]
    return f"{_file_names[frames[-1].filename]}, line {frames[-1].lineno}" if frames else None


def _run(source: Source, shown: str) -> None:
    if not _file_names:
        sys.addaudithook(_note_opened_files)
    module = types.ModuleType(f"stressrnn_user_{source.digest}")
    module.__file__ = str(source.path.absolute())
    sys.modules[module.__name__], _file_names[shown] = module, source.path.name
    linecache.cache[shown] = (len(source.text), None, source.text.splitlines(True), shown)
    _loaded[shown] = Loaded(module, Path.cwd())
    sys.path.append(_folder_of(_loaded[shown]))
    importlib.invalidate_caches()
    try:
        with _own_modules_dropped():  # so that another file which imports them is seen to
            exec(compile(source.text, shown, "exec"), vars(module))
    except Exception as error:
        del _loaded[shown]
        place = place_of(error) or source.path.name
        raise InputError(f"{place}: {type(error).__name__}: {error}") from None


def _folder_of(loaded: Loaded) -> str:
    return str(Path(str(loaded.module.__file__)).parent)


@contextlib.contextmanager
def _own_modules_dropped() -> Iterator[None]:
    before = set(sys.modules)
    try:
        yield
    finally:
        folders = [Path(_folder_of(loaded)) for loaded in _loaded.values()]
        for name in set(sys.modules) - before if folders else ():
            top = name.partition(".")[0]
            beside = [f / entry for f in folders for entry in (top, f"{top}.py")]
            file = Path(getattr(sys.modules[name], "__file__", None) or "")
            if any(file.is_relative_to(path) for path in beside):
                del sys.modules[name]


def _note_opened_files(event: str, arguments: tuple[Any, ...]) -> None:
    """Python calls this for everything that it audits, which includes each `open`."""
    if event != "open" or isinstance(arguments[0], int) or getattr(_hashing, "busy", False):
        return
    if not (loaded := _caller()):
        return
    path, flags = Path(os.fsdecode(arguments[0])).absolute(), arguments[2]
    if path.parent.name == "__pycache__":
        path = path.parent.with_name(f"{path.name.partition('.')[0]}.py")
    name = os.path.relpath(path, loaded.home)
    if flags & (os.O_WRONLY | os.O_CREAT):
        loaded.written.add(name)
    elif name not in loaded.read and _is_the_users(path, name):
        _hashing.busy = True
        try:
            loaded.read[name] = files.sha256_of(path) or ""
        finally:
            _hashing.busy = False


def _caller() -> Loaded | None:
    """The user's file on whose behalf this thread is working, if any."""
    frame: types.FrameType | None = sys._getframe(2)
    while frame and frame.f_code.co_filename not in _loaded:
        if str(frame.f_globals.get("__name__")).startswith("jax."):
            return None  # its cache of compiled programs
        frame = frame.f_back
    return _loaded[frame.f_code.co_filename] if frame else None


def _is_the_users(path: Path, name: str) -> bool:
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    ours = path.is_relative_to(Path(__file__).parent)
    hidden_folder = any(part[0] == "." and part != ".." for part in Path(name).parts[:-1])
    system = any(path.is_relative_to(folder) for folder in _SYSTEM)
    return path.is_file() and not (installed or ours or hidden_folder or system)

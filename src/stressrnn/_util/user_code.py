"""A user's own classes: named in a study file as `file.py:Class`, or given from Python.

They run in the study's folder, and are sent to the workers whole. Those from a file can import the
modules beside it.
"""

import contextlib
import dataclasses
import functools
import importlib.util
import io
import linecache
import os
import sys
import traceback
import types
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle

from stressrnn._util import file_watch, files, limits, seeds
from stressrnn._util.code_digest import Walk, is_users_module
from stressrnn._util.errors import InputError, choose

Base = TypeVar("Base")
_FROM_PYTHON = " (defined in Python)"


@dataclasses.dataclass(eq=False)
class Source:
    """Where a user's class came from: a file, or else the running program."""

    digest: str
    watch: file_watch.Watch
    path: Path | None = None
    """From the study's folder."""
    text: str = ""
    modules: frozenset[str] = frozenset()
    """Of a class from the running program: the user's modules that it reaches."""
    built: dict[Any, Any] = dataclasses.field(default_factory=dict)
    """Objects made from it, kept for as long as it is."""

    def reference(self, cls: type) -> str:
        """What a study file calls the class."""
        return f"{self.path}:{cls.__name__}" if self.path else cls.__name__ + _FROM_PYTHON


_files: dict[str, Source] = {}  # by the name of the module that each was run as
_classes: dict[type, Source] = {}
_digests: dict[type, str] = {}


def class_named(
    kind: Any, base: type[Base], shipped: Mapping[str, type[Base]], what: str
) -> type[Base]:
    """What a table's `kind` stands for. It is a class, `file.py:Class` or a shipped name."""
    if isinstance(kind, type):
        if not issubclass(kind, base):
            raise InputError(f"{kind.__name__} is not a subclass of {base.__name__}.")
        return kind
    if kind.endswith(_FROM_PYTHON):
        raise InputError(f"{kind} is in no file. Give the class to sr.run_study, or name its file.")
    if kind.lower().endswith(".py"):
        raise InputError(f"name the class too, as in '{kind}:MyClass'.")
    file, _, class_name = (part.strip() for part in kind.rpartition(":"))
    if not file.lower().endswith(".py"):
        return shipped[choose(kind, shipped, what)]
    path = Path(file).expanduser()
    module = _module_of(Path(os.path.relpath(path)), _read(path))
    defined = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, base)
        if value.__module__ == module.__name__
    }
    return defined[choose(class_name, defined, f"{base.__name__} in {path.name}")]


def is_from_a_named_file(cls: type) -> bool:
    return cls.__module__ in _files


def source_of(cls: type) -> Source | None:
    """None for a class of stressrnn's own."""
    if cls.__module__.startswith("stressrnn."):
        return None
    if is_from_a_named_file(cls):
        return _files[cls.__module__]
    if cls not in _classes:
        walk = Walk(cls)
        watch = file_watch.start([file_watch.key_of(code) for code in walk.code])
        _classes[cls] = Source(walk.digest, watch, modules=frozenset(walk.modules))
    return _classes[cls]


def code_digest(cls: type) -> str:
    """Unlike a file's digest, this ignores the rest of the file, and methods that only present."""
    if cls not in _digests:
        _digests[cls] = Walk(cls).digest
    return _digests[cls]


def files_read(sources: Iterable[Source]) -> dict[str, str]:
    return {name: sha for source in sources for name, sha in source.watch.files_read().items()}


def forget() -> None:
    """Users' files will be run again when they are next needed, and read their data again."""
    _files.clear()
    _classes.clear()
    _digests.clear()
    file_watch.stop_all()


def pickled(value: object) -> bytes:
    """With the users' classes in it, for a process that has none of their files or modules."""
    names = {name for source in _classes.values() for name in source.modules}
    modules = [sys.modules[name] for name in names & sys.modules.keys() if is_users_module(name)]
    registered = cloudpickle.list_registry_pickle_by_value()
    with contextlib.ExitStack() as undo, io.BytesIO() as file:
        for module in (each for each in modules if each.__name__ not in registered):
            cloudpickle.register_pickle_by_value(module)
            undo.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            _Pickler(file).dump(value)
        except Exception as error:
            raise InputError(
                f"your class uses something that cannot be sent to a worker ({error}). "
                "Make or open it inside the method that needs it."
            ) from None
        return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A class from a file travels as the file's text, which the worker runs."""
        if isinstance(value, type) and (source := _files.get(value.__module__)):
            return _class_in, (source.path, source.text, value.__qualname__)
        return super().reducer_override(value)


def _class_in(path: Path, text: str, name: str) -> type:
    return functools.reduce(getattr, name.split("."), _module_of(path, text))  # type: ignore[return-value]


@contextlib.contextmanager
def inside(home: Path, search_path: Iterable[str] = ()) -> Iterator[None]:
    """Work in a study's folder. Modules imported from beside a user's file are then dropped."""
    before = list(sys.path), sys.dont_write_bytecode
    with contextlib.chdir(home), _sibling_modules_dropped():
        sys.dont_write_bytecode = True
        sys.path += [*map(str, _folders()), *search_path]
        try:
            yield
        finally:
            sys.path[:], sys.dont_write_bytecode = before


def place_of(error: BaseException) -> str | None:
    """Where in a user's code an error arose, if it passed through any."""
    places = [
        f"{_where(frame.f_code)}, line {line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if file_watch.watching(frame.f_code)
    ]
    return places[-1] if places else None


def _where(code: types.CodeType) -> str:
    file, bracket, _ = code.co_filename.rpartition(" (")
    return Path(file).name if bracket else code.co_qualname


def _read(path: Path) -> str:
    try:
        return importlib.util.decode_source(files.read_small(path, limits.STUDY_FILE_BYTES))
    except (SyntaxError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not UTF-8 text: {error}.") from None


def _module_of(path: Path, text: str) -> types.ModuleType:
    """Runs the file, unless that has been done since `forget`."""
    digest = seeds.digest(text)[:16]
    name, shown = f"stressrnn_user_{seeds.digest(str(path), text)[:16]}", f"{path} ({digest})"
    if name in _files:
        return sys.modules[name]
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(path.absolute())
    linecache.cache[shown] = (len(text), None, text.splitlines(keepends=True), shown)
    _files[name] = Source(digest, file_watch.start([shown]), path, text)
    sys.path.append(str(path.absolute().parent))
    importlib.invalidate_caches()
    try:
        with _sibling_modules_dropped():  # so that another file which imports them is seen to
            exec(compile(text, shown, "exec"), vars(module))
    except Exception as error:
        del _files[name]
        place = place_of(error) or path.name
        raise InputError(f"{place}: {type(error).__name__}: {error}") from None
    return module


def _folders() -> list[Path]:
    return [(source.watch.home / source.path).parent for source in _files.values() if source.path]


@contextlib.contextmanager
def _sibling_modules_dropped() -> Iterator[None]:
    before = set(sys.modules)
    try:
        yield
    finally:
        for name in set(sys.modules) - before if _files else ():
            top = name.partition(".")[0]
            beside = [folder / entry for folder in _folders() for entry in (top, f"{top}.py")]
            file = Path(getattr(sys.modules[name], "__file__", None) or "")
            if any(file.is_relative_to(path) for path in beside):
                del sys.modules[name]

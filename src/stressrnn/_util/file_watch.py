"""Noting the files that a user's code opens or lists, so that a change to them is noticed."""

import dataclasses
import functools
import glob
import os
import sys
import threading
import types
from pathlib import Path
from typing import Any

from stressrnn._util import files, seeds
from stressrnn._util.code_digest import is_installed

_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr/lib", "/usr/share")
_PATTERN = "matching "
# What is watched, each with the pattern that it adds to its first argument.
_EVENTS = {
    "open": "",
    "glob.glob": "",
    "os.listdir": "*",
    "pathlib.Path.glob": "{1}",
    "pathlib.Path.rglob": "**/{1}",
}

CodeKey = str | tuple[str, int]
"""A whole file's name, or that of a function's file and its first line."""


@dataclasses.dataclass
class Watch:
    """What some code has opened. Files are named by their paths from `home`."""

    home: Path
    _read: dict[str, str] = dataclasses.field(default_factory=dict)
    _written: set[str] = dataclasses.field(default_factory=set)

    def files_read(self) -> dict[str, str]:
        """The state of each when it was first read, unless the code wrote it or it has gone."""
        return {
            name: state
            for name, state in self._read.items()
            if name not in self._written
            and (not is_content(name, state) or (self.home / name).exists())
        }

    def note(self, path: Path, for_writing: bool = False, as_pattern: bool = False) -> None:
        if path.parent.name == "__pycache__":
            path = path.parent.with_name(f"{path.name.partition('.')[0]}.py")
        relative = os.path.relpath(path, self.home)
        name = _PATTERN + relative if as_pattern else relative
        if for_writing:
            self._written.add(name)
        elif name not in self._read and _is_the_users(path, relative):
            self._read[name] = state_of(self.home, name)


def state_of(home: Path, name: str) -> str:
    """A hash of a file, or of the names that match a pattern. A file that is missing has none."""
    if name.startswith(_PATTERN):
        matches = glob.glob(name.removeprefix(_PATTERN), root_dir=home, recursive=True)
        return seeds.digest(sorted(matches))
    return files.sha256_of(home / name) or ""


def is_content(name: str, state: str) -> bool:
    return bool(state) and not name.startswith(_PATTERN)


_watches: dict[CodeKey, list[Watch]] = {}
_noting = threading.local()


def start(code: list[CodeKey]) -> Watch:
    """Watch this code, from the current folder."""
    _listen()
    watch = Watch(Path.cwd())
    for key in code:
        _watches.setdefault(key, []).append(watch)
    return watch


def stop_all() -> None:
    _watches.clear()


def key_of(code: types.CodeType) -> CodeKey:
    return code.co_filename, code.co_firstlineno


def watching(code: types.CodeType) -> list[Watch]:
    return _watches.get(code.co_filename) or _watches.get(key_of(code), [])


@functools.cache
def _listen() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    """Python calls this for everything that it audits."""
    if event not in _EVENTS or not _watches or getattr(_noting, "busy", False):
        return
    if isinstance(arguments[0], int):  # a file that is open already
        return
    _noting.busy = True  # since hashing a file opens it too
    try:
        for watch in _watches_of_the_caller(event):
            path = Path(os.fsdecode(arguments[0] or ".")).absolute()
            if event == "open":
                watch.note(path, for_writing=bool(arguments[2] & (os.O_WRONLY | os.O_CREAT)))
            else:
                watch.note(path / _EVENTS[event].format(*arguments), as_pattern=True)
    finally:
        _noting.busy = False


def _watches_of_the_caller(event: str) -> list[Watch]:
    frame: types.FrameType | None = sys._getframe()
    while frame and not watching(frame.f_code):
        module = str(frame.f_globals.get("__name__"))
        compiling = module.startswith("jax.")
        looking_for_a_module = event != "open" and "importlib" in module
        if compiling or looking_for_a_module:
            return []
        frame = frame.f_back
    return watching(frame.f_code) if frame else []


def _is_the_users(path: Path, name: str) -> bool:
    hidden_folder = any(part[0] == "." and part != ".." for part in Path(name).parts[:-1])
    system = any(path.is_relative_to(folder) for folder in _SYSTEM)
    ordinary = path.is_file() or not path.exists()  # reading a pipe to hash it would empty it
    return ordinary and not (is_installed(str(path)) or hidden_folder or system)

"""Classes that a study names as `file.py:Class`. Their text travels with the study's jobs."""

import dataclasses
import functools
import importlib.util
import linecache
import sys
import traceback
import types
from pathlib import Path
from typing import Self, TypeVar

from stressrnn import files, limits, seeds
from stressrnn.errors import InputError, choose

Base = TypeVar("Base")


def is_reference(kind: str) -> bool:
    return kind.rpartition(":")[0].strip().lower().endswith(".py") or kind.lower().endswith(".py")


@dataclasses.dataclass(frozen=True)
class Source:
    """A class, and the whole text of the file that defines it."""

    filename: str
    class_name: str
    text: str = dataclasses.field(repr=False)

    @classmethod
    def read(cls, reference: str, folder: Path) -> Self:
        name, found, class_name = (part.strip() for part in reference.rpartition(":"))
        if not found:
            raise InputError(f"name the class too, as in '{reference}:MyClass'.")
        path = folder / Path(name).expanduser()
        try:
            text = importlib.util.decode_source(files.read_small(path, limits.STUDY_FILE_BYTES))
        except (SyntaxError, UnicodeDecodeError) as error:
            raise InputError(f"{path} is not UTF-8 text: {error}.") from None
        return cls(path.name, class_name, text)

    @property
    def digest(self) -> str:
        return seeds.digest(self.text)[:16]

    def load(self, base: type[Base]) -> type[Base]:
        module = _run(self.filename, self.digest, self.text)
        defined = {
            name: value
            for name, value in vars(module).items()
            if isinstance(value, type) and issubclass(value, base)
            if value.__module__ == module.__name__
        }
        return defined[choose(self.class_name, defined, f"{base.__name__} in {self.filename}")]


def place_of(error: BaseException) -> str | None:
    """Where in a user's file an error arose, if it passed through one."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in _FILENAMES]
    return f"{_FILENAMES[frames[-1].filename]}, line {frames[-1].lineno}" if frames else None


_FILENAMES: dict[str, str] = {}


@functools.cache
def _run(filename: str, digest: str, text: str) -> types.ModuleType:
    module, shown = types.ModuleType(f"stressrnn_user_{digest}"), f"{filename} ({digest})"
    sys.modules[module.__name__], _FILENAMES[shown] = module, filename
    linecache.cache[shown] = (len(text), None, text.splitlines(keepends=True), shown)
    try:
        exec(compile(text, shown, "exec"), vars(module))
    except Exception as error:
        place = place_of(error) or filename
        raise InputError(f"{place}: {type(error).__name__}: {error}") from None
    return module

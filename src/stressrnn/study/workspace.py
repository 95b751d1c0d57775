"""The study file's folder as a worker sees it: the real one, or a copy that came with the job."""

import contextlib
import dataclasses
import os
import sys
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

from stressrnn._util import files, limits, user_code
from stressrnn._util.code_digest import is_installed
from stressrnn._util.errors import InputError
from stressrnn._util.file_watch import is_content


@dataclasses.dataclass(frozen=True)
class Workspace:
    """The files that users' code read while the study was planned, by their paths from `home`."""

    home: Path
    hashes: dict[str, str]
    contents: dict[str, bytes] | None = dataclasses.field(repr=False)
    """None where they are too large to travel."""
    search_path: list[str] = dataclasses.field(default_factory=lambda: _users_search_path())
    """Where a class from the running program may import from."""
    run: str = dataclasses.field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def of(cls, home: Path, sources: Iterable[user_code.Source]) -> Self:
        states = user_code.files_read(sources)
        hashes = {name: state for name, state in states.items() if is_content(name, state)}
        if sum((home / name).stat().st_size for name in hashes) > limits.TRAVELLING_BYTES:
            return cls(home, hashes, None)
        return cls(home, hashes, {name: (home / name).read_bytes() for name in hashes})

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        if self.run not in _latest:  # a cluster's worker outlives a run, and its files may not
            user_code.forget()
            _latest.clear()
            _latest[self.run] = self._here()
        with user_code.inside(_latest[self.run][0], self.search_path):
            yield

    def _here(self) -> tuple[Path, object]:
        """The folder to work in, and what keeps a copy from being removed."""
        same = (files.sha256_of(self.home / name) == sha for name, sha in self.hashes.items())
        if self.home.is_dir() and all(same):
            return self.home, None
        if self.contents is None:
            raise InputError(
                f"the files that the study's code reads are over {limits.TRAVELLING_BYTES:,} "
                f"bytes, too large to send. Each worker must see them, unchanged, in {self.home}."
            )
        copy = tempfile.TemporaryDirectory(prefix="stressrnn-")
        home = Path(copy.name, *self.home.parts[1:])
        home.mkdir(parents=True, exist_ok=True)
        for name, content in self.contents.items():
            path = Path(os.path.normpath(home / name))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return home, copy


def _users_search_path() -> list[str]:
    return [os.path.realpath(entry) for entry in sys.path if not is_installed(entry)]


_latest: dict[str, tuple[Path, object]] = {}

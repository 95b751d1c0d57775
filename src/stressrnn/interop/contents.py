"""`arrays_in`: every array and setting that a file holds, by name, whatever its format."""

import contextlib
import io
import struct
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from stressrnn._util import files, limits
from stressrnn._util.errors import InputError
from stressrnn.interop import matlab, pickles, pytorch
from stressrnn.interop.pickles import Inert

Contents = dict[str, np.ndarray]

ENDINGS = (
    ".npz",
    ".mat",
    ".pkl",
    ".pickle",
    ".p",
    ".pt",
    ".pth",
    ".ckpt",
    ".tar",
    ".bin",
    ".npy",
    ".gz",
)
_DEEPEST, _LONGEST_LIST, _LONGEST_TEXT, _MOST_PARTS = 24, 64, 200, 200_000
_CONTAINERS = (Inert, dict, list, tuple)
_DAMAGE = (
    *(ValueError, TypeError, LookupError, AttributeError, OverflowError, EOFError, OSError),
    *(RuntimeError, zipfile.BadZipFile, zlib.error, struct.error),
)


def arrays_in(path: str | Path) -> dict[str, np.ndarray]:
    """Read the arrays of another tool's file. No code in it is run, and PyTorch is not needed.

    Args:
        path: A NumPy `.npz`, a MATLAB `.mat`, a pickle, or a PyTorch checkpoint.

    Returns:
        Its arrays, numbers and short texts. Nested ones have dotted names, as in `rnn.weight`.

    Example:
        >>> np.savez("mine.npz", J=np.eye(2))
        >>> list(sr.arrays_in("mine.npz"))
        ['J']
    """
    path = Path(path).expanduser()
    file = io.BytesIO(files.read_small(path, limits.NETWORK_FILE_BYTES))
    start = file.getvalue()[:6]
    with _blaming_the_file(path):
        if start == b"MATLAB" or path.suffix.lower() == ".mat":
            return matlab.variables(file)
        if start == b"\x93NUMPY":
            raise InputError("it is an .npy file. Save the arrays with np.savez(file, **arrays).")
        if start.startswith(b"\x1f\x8b"):
            raise InputError("it is compressed. Unpack it first, with gunzip.")
        if not (start.startswith(b"PK") or path.suffix.lower() == ".npz"):
            return _of_a_pickle(file)
        with zipfile.ZipFile(file) as archive:
            if any(name.endswith("/data.pkl") for name in archive.namelist()):
                files.check_unpacked_size(archive, "it")
                content, storages = pytorch.from_archive(archive)
                return _with_numbers(_by_name(content), storages)
    return files.read_arrays(file, str(path))


@contextlib.contextmanager
def _blaming_the_file(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except _DAMAGE as error:
        cause = f": {error!s:.200}" if type(error) is ValueError else ""
        raise InputError(
            f"{path} is damaged, or is not an .npz, .mat, pickle or PyTorch file{cause}."
        ) from None


def _of_a_pickle(file: io.BytesIO) -> Contents:
    content = pickles.load(file)
    if isinstance(content, int) and content == pytorch.OLD_FORMATS_MARK:
        content, storages = pytorch.from_stream(file)
        return _with_numbers(_by_name(content), storages)
    no_storages: dict[str, bytes] = {}
    return _with_numbers(_by_name(content), no_storages.__getitem__)


def _with_numbers(named: dict[str, Any], storages: pytorch.Storages) -> Contents:
    return {
        name: pytorch.array_of(value, storages) if isinstance(value, Inert) else value
        for name, value in named.items()
    }


def _by_name(content: Any) -> dict[str, Any]:
    """Arrays, and tensors that are yet to be read. A container that recurs is entered once."""
    found: dict[str, Any] = {}
    entered: dict[int, Any] = {}

    def visit(path: tuple[str, ...], value: Any, depth: int) -> None:
        if len(found) + len(entered) > _MOST_PARTS:
            raise InputError(f"it holds more than the limit of {_MOST_PARTS:,} named things.")
        value = pytorch.unwrapped(value) if isinstance(value, Inert) else value
        name = ".".join(part for part in path if part not in pytorch.MODULES_OWN) or "array"
        if isinstance(value, Inert) and (value.array is not None or pytorch.is_tensor(value)):
            found[name] = value if value.array is None else value.array
        elif _is_a_number(value) or (isinstance(value, str) and len(value) <= _LONGEST_TEXT):
            found[name] = np.array(value)
        elif isinstance(value, _CONTAINERS) and depth < _DEEPEST and id(value) not in entered:
            entered[id(value)] = value
            if _is_a_row(value):
                found[name] = np.array(value)
            elif (rows := _rows_of_a_matrix(value)) and entered.keys().isdisjoint(rows):
                entered.update(rows)
                found[name] = np.array(value)
            else:
                for key, part in _parts(value):
                    visit(path + key, part, depth + 1)

    visit((), content, 0)
    return found


def _parts(container: Any) -> list[tuple[tuple[str, ...], Any]]:
    if isinstance(container, Inert):
        has_slots = isinstance(container.state, tuple) and len(container.state) == 2
        states = container.state if has_slots else [container.state]
        is_of_a_library = container.name.startswith(("numpy.", "a dict"))
        return [((), part) for part in (container.items, *(() if is_of_a_library else states))]
    if isinstance(container, dict):
        return [((key,), value) for key, value in container.items()]
    return [((str(k),), value) for k, value in enumerate(container[:_LONGEST_LIST])]


def _is_a_row(value: Any) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(map(_is_a_number, value))


def _rows_of_a_matrix(value: Any) -> dict[int, Any]:
    """By their ids, if it is as from `tolist`. Repeats would let a small file be a huge array."""
    rows = {id(row): row for row in value} if isinstance(value, list) else {}
    if not rows or len(rows) < len(value) or not all(isinstance(row, list) for row in value):
        return {}
    return rows if all(len(row) == len(value[0]) and _is_a_row(row) for row in value) else {}


def _is_a_number(value: Any) -> bool:
    return isinstance(value, float) or (isinstance(value, int) and -(2**63) <= value < 2**63)

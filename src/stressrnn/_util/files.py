"""Writing files whole or not at all, and reading arrays without trusting their file."""

import hashlib
import math
import os
import re
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np

from stressrnn._util import limits, seeds
from stressrnn._util.errors import InputError

PARTIAL_SUFFIX = ".stressrnn-partial"


def write_atomically(path: Path, content: bytes) -> None:
    """After a crash or a full disk, `path` holds its old content or the new, never a part."""
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def read_small(path: Path, limit: int) -> bytes:
    """A file's bytes, if there are at most `limit`."""
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size or limit  # a pipe states none
            content = file.read(size + 1) if size <= limit else b""
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    if max(size, len(content)) > limit:
        raise InputError(f"{path} is larger than the limit of {limit:,} bytes.")
    return content


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def sha256_of(path: Path) -> str | None:
    """None where the file cannot be read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def slug(name: str) -> str:
    """A file name for any text. Different texts get different names, on any file system."""
    plain = re.sub(r"[^a-z0-9_]+", "-", name.lower())[:60].strip("-")
    return name if name == plain else f"{plain or 'name'}-{seeds.digest(name)[:8]}"


def read_arrays(source: Path | BinaryIO, label: str) -> dict[str, np.ndarray]:
    """The arrays of an .npz file. Pickled entries are left out unread."""
    try:
        with zipfile.ZipFile(source) as archive:
            check_unpacked_size(archive, label)
            arrays = {
                member.filename.removesuffix(".npy"): _read_array(archive, member)
                for member in archive.infolist()
            }
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"cannot read {label}: {error.strerror}.") from None
    except _DAMAGE as error:
        raise InputError(f"{label} is damaged, or is not an .npz file: {error}.") from None
    return {name: array for name, array in arrays.items() if array is not None}


def check_unpacked_size(archive: zipfile.ZipFile, label: str) -> None:
    size = sum(member.file_size for member in archive.infolist())
    if size > limits.NETWORK_FILE_BYTES:
        raise InputError(
            f"{label} unpacks to {size:,} bytes; the limit is {limits.NETWORK_FILE_BYTES:,}."
        )


# What zipfile and NumPy raise for bytes that are not what they claim to be.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError),
    *(ValueError, RuntimeError, SyntaxError, TokenError),
)


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray | None:
    npy = np.lib.format
    with archive.open(member) as file:
        old = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
        if dtype.hasobject:
            return None
        if math.prod(shape) * dtype.itemsize != member.file_size - file.tell():
            raise ValueError(f"the size of {member.filename} does not fit its shape {shape}")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)

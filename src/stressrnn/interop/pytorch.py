"""PyTorch's checkpoints, read without PyTorch: a pickle, and the tensors' numbers beside it."""

import functools
import io
import math
import zipfile
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from stressrnn._util import limits
from stressrnn._util.errors import InputError
from stressrnn.interop import pickles
from stressrnn.interop.pickles import Inert, sizes

Storages = Callable[[str], bytes | memoryview]
"""From a storage's key to its bytes."""

OLD_FORMATS_MARK = 0x1950A86A20F9469CFC6C
MODULES_OWN = ("_modules", "_parameters", "_buffers")
"""Left out of names, so that a whole module's are those of its `state_dict`."""
_TYPES: dict[str, Any] = {
    **{"Double": "<f8", "Float": "<f4", "Half": "<f2", "BFloat16": ml_dtypes.bfloat16},
    **{"Long": "<i8", "Int": "<i4", "Short": "<i2", "Char": "i1", "Byte": "u1", "Bool": "?"},
}


def from_archive(archive: zipfile.ZipFile) -> tuple[Any, Storages]:
    """The format since PyTorch 1.6."""
    [name] = (name for name in archive.namelist() if name.endswith("/data.pkl"))
    folder = name.removesuffix("data.pkl")
    if (
        f"{folder}byteorder" in archive.namelist()
        and archive.read(f"{folder}byteorder") != b"little"
    ):
        raise ValueError("it was saved on a big-endian machine")
    content = pickles.load(io.BytesIO(archive.read(name)))
    return content, functools.cache(lambda key: archive.read(f"{folder}data/{key}"))


def from_stream(file: io.BytesIO) -> tuple[Any, Storages]:
    """The earlier format, after its mark: four more pickles, and then each storage in turn."""
    stored: list[Inert] = []
    _version, _machine, content, keys = (pickles.load(file, stored) for _ in range(4))
    types = {_key(each): _dtype(each) for each in stored if each.arguments[0] == "storage"}
    found, rest = {}, memoryview(file.read())
    for key in keys:
        if not isinstance(key, str):
            raise ValueError("a storage has no name")
        size = int.from_bytes(rest[:8], "little") * types[key].itemsize
        found[key], rest = rest[8 : 8 + size], rest[8 + size :]
    return content, found.__getitem__


def is_tensor(value: Inert) -> bool:
    return value.name in ("torch._utils._rebuild_tensor", "torch._utils._rebuild_tensor_v2")


def unwrapped(value: Inert) -> Any:
    """A parameter is a tensor in a wrapper."""
    return value.arguments[0] if value.name.startswith("torch._utils._rebuild_parameter") else value


def array_of(tensor: Inert, storages: Storages) -> np.ndarray:
    storage, offset, shape, strides = tensor.arguments[:4]
    if storage.name == "torch.storage._load_from_bytes":
        raise InputError("its tensors were written by pickle.dump. Save them with torch.save.")
    [offset], shape, strides, dtype = sizes([offset]), sizes(shape), sizes(strides), _dtype(storage)
    content = storages(_key(storage))
    if math.prod(shape) > max(len(content), limits.UNITS**2):
        raise ValueError("a tensor is larger than its storage")
    steps = [stride * dtype.itemsize for stride in strides]
    reach = offset + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))
    if math.prod(shape) and (reach + 1) * dtype.itemsize > len(content):
        raise ValueError("a tensor reaches beyond its storage")
    array = np.ndarray(shape, dtype, content, offset * dtype.itemsize, steps)
    if any(isinstance(flags, dict) and flags.get("neg") for flags in tensor.arguments[6:]):
        raise InputError("a tensor is a negated view of another. Save its .resolve_neg().")
    return array


def _key(storage: Inert) -> str:
    if not isinstance(storage.arguments[2], str):
        raise ValueError("a storage has no name")
    return storage.arguments[2]


def _dtype(storage: Inert) -> np.dtype[Any]:
    kind = storage.arguments[1].name.rpartition(".")[2].removesuffix("Storage")
    if kind not in _TYPES:
        raise ValueError(f"it has a tensor of the type {kind}")
    return np.dtype(_TYPES[kind])

"""A network's file: its arrays in NumPy's .npz format, and the rest as JSON in the array `meta`."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np

from stressrnn._util.errors import InputError

FORMAT = 1
_CONSTANTS = ("dt_ms", "activation")
RESERVED = ("format", *_CONSTANTS)
"""The keys of `meta` that the file uses for itself."""


def to_bytes(fields: dict[str, Any]) -> bytes:
    arrays: Any = {key: value for key, value in fields.items() if isinstance(value, np.ndarray)}
    if fields["update_rule"] != "voltage":
        # As an array, so that a version which lacks the rule refuses the file.
        arrays["update_rule"] = np.array(fields["update_rule"])
    meta = fields["meta"] | {"format": FORMAT} | {key: fields[key] for key in _CONSTANTS}
    file = io.BytesIO()
    np.savez(file, meta=_as_json(meta), **arrays)
    return file.getvalue()


def fields_of(arrays: dict[str, Any]) -> dict[str, Any]:
    """A network's attributes, from the arrays of its file."""
    meta = json.loads(str(arrays["meta"]))
    if (version := meta.pop("format")) != FORMAT:
        raise InputError(
            f"it has format {version}, and this version reads format {FORMAT}. Upgrade stressrnn."
        )
    constants = {key: meta.pop(key) for key in _CONSTANTS}
    rule = str(arrays.get("update_rule", "voltage"))
    return arrays | constants | {"meta": meta, "update_rule": rule}


def _as_json(meta: dict[str, Any]) -> str:
    def plain(value: Any) -> Any:
        if isinstance(value, np.generic | np.ndarray):
            value = value.tolist()
        if isinstance(value, dict):
            return {plain(key): plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return str(value) if isinstance(value, Path) else value

    try:
        return json.dumps(plain(meta))
    except TypeError as error:
        raise InputError(f"meta can hold text, numbers, lists and dicts alone: {error}.") from None

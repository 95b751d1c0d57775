"""The variables of a MATLAB file, read by SciPy in a process of its own.

SciPy's reader trusts the sizes and types that a file states, and a damaged one can crash it.
"""

import io
import math
import subprocess
import sys
from typing import Any

import numpy as np

from stressrnn._util import files, limits
from stressrnn._util.errors import InputError

_SECONDS = 120
_REFUSED = 3


def variables(file: io.BytesIO) -> dict[str, np.ndarray]:
    """Cells, structs and sparse matrices could hide any size, and are left out."""
    command = [sys.executable, "-P", "-m", __name__]
    try:
        reader = subprocess.run(
            command, input=file.getvalue(), capture_output=True, timeout=_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise ValueError("it takes too long to read") from None
    if reader.returncode == _REFUSED:
        raise InputError(reader.stderr.decode().splitlines()[-1])
    if reader.returncode:
        raise ValueError("SciPy cannot read it")
    return files.read_arrays(io.BytesIO(reader.stdout), "it")


def _read(file: io.BytesIO) -> dict[str, np.ndarray]:
    import scipy.io

    if scipy.io.matlab.matfile_version(file)[0] > 1:
        raise InputError("it has MATLAB's format 7.3. Save it again with -v7.")
    listed = scipy.io.whosmat(file)
    plain = {
        name: math.prod(shape)
        for name, shape, kind in listed
        if kind not in ("cell", "struct", "object", "sparse", "function", "opaque")
        if sum(length > 1 for length in shape) <= 2  # and so no recording of activity
    }
    if not plain and listed:
        raise InputError("it holds no plain array. Use full(), or save a struct with -struct.")
    if 8 * sum(plain.values()) > limits.NETWORK_FILE_BYTES:
        raise InputError(
            f"it unpacks to more than the limit of {limits.NETWORK_FILE_BYTES:,} bytes."
        )
    read = scipy.io.loadmat(file, variable_names=list(plain))
    return {name: read[name] for name in plain}


if __name__ == "__main__":
    try:
        arrays: Any = _read(io.BytesIO(sys.stdin.buffer.read()))
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(_REFUSED)
    packed = io.BytesIO()
    np.savez(packed, **arrays)
    sys.stdout.buffer.write(packed.getvalue())

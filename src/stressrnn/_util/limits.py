"""Size limits. Each lies well above real use, and is checked before anything is allocated."""

import contextlib
import functools
import numbers
from pathlib import Path

import psutil

from stressrnn._util.errors import InputError

UNITS = 5_000
CHANNELS = 1_000  # inputs, and outputs
CELL_TYPES = 8
TRIAL_STEPS = 20_000
TRAINING_STEPS = 1_000_000
BATCH_SIZE = 4_096  # times TRAINING_STEPS, still fits the 32 bits that number a trial
TRIALS = 100_000_000  # of one evaluation, realisations included
NETWORKS = 100_000  # of one study
WORKERS = 1_024
DELTA = 100.0
DISPERSION = 10.0
TIMED_EPOCHS = 4  # different epochs in one stress
TABLE_ROWS = 2_000_000  # of recordings
TABLE_CELLS = 50_000_000  # of one sheet of a workbook
TABLE_BYTES = 2**28
WORKBOOK_BYTES = 2**30  # unpacked
STUDY_FILE_BYTES = 2**20
TRAVELLING_BYTES = 2**26  # of the files that a user's code reads
PICKLE_STEPS = 3_000_000  # numbers, names and containers, where an array counts as a few
NETWORK_FILE_BYTES = 2**30  # unpacked

_CGROUP_FILES = {
    "": ("sys/fs/cgroup", "memory.max"),  # version 2
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes"),
}


def count(value: object, name: str, most: int, least: int = 1) -> int:
    """Return `value` as an int, if it is a whole number within bounds."""
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (real and least <= value <= most and value == int(value)):  # type: ignore[operator, call-overload]
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)  # type: ignore[call-overload]


@functools.cache
def memory(root: Path = Path("/")) -> int:
    """The bytes that this process may use. A container or a Slurm job sets them in a cgroup."""
    allowed, listing = [psutil.virtual_memory().total], root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, name = line.split(":", 2)
        if controllers not in _CGROUP_FILES:
            continue
        mount, file = _CGROUP_FILES[controllers]
        group = Path(name.lstrip("/"))
        for each in (group, *group.parents):
            with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
                allowed.append(int((root / mount / each / file).read_text()))
    return min(allowed)


def check_memory(needed: float, what: str, advice: str) -> None:
    """Refuse work that needs more than half of the memory that this process may use."""
    allowed = memory() / 2
    if needed > allowed:
        raise InputError(
            f"{what} needs {needed / 1e9:,.1f} GB, and the limit is half of the "
            f"memory at hand ({allowed / 1e9:.1f} GB). {advice}"
        )

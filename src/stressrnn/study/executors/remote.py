"""What a Dask worker is asked to run. It imports nothing else until the versions agree."""

import functools
import hashlib
import pickle
from pathlib import Path

import stressrnn


@functools.cache
def version() -> str:
    """The package's version with a hash of its source, since many commits share one number."""
    root, digest = Path(stressrnn.__file__).parent, hashlib.sha256()
    for path in sorted(root.rglob("*.py"), key=lambda path: path.relative_to(root).parts):
        digest.update(path.read_text(encoding="utf-8").encode())
    return f"{stressrnn.__version__} (source {digest.hexdigest()[:10]})"


def execute(expected: str, parcel: bytes) -> object:
    """The job's outcome, or this worker's version as text if it is not the expected one."""
    if version() != expected:
        return version()
    from stressrnn.study import jobs

    return jobs.execute(pickle.loads(parcel))

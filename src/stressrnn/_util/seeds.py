"""Independent random streams from one seed."""

import hashlib
import json

import numpy as np

from stressrnn._util import limits


def digest(*parts: object) -> str:
    """A hash of JSON-like values that is the same on every machine."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def derive(seed: int, *purpose: object) -> int:
    """A 63-bit seed for one purpose, unrelated to that of any other purpose or seed."""
    return int(digest(limits.count(seed, "seed", 2**64 - 1, least=0), *purpose)[:16], 16) >> 1


def generator(seed: int, *purpose: object) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64(derive(seed, *purpose)))

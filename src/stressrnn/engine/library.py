"""Finding the compiled kernel. This file imports no JAX, so a run's parent process can ask."""

import contextlib
import contextvars
import ctypes
import functools
import importlib.util
import itertools
import os
from collections.abc import Iterator

from stressrnn.errors import choose

ENGINES = ("auto", "native", "jax")
MISSING = (
    "The compiled engine is not built, so stressrnn is on the slower JAX engine. To get the "
    "faster one, install a C++17 compiler (GCC 9 or Clang 10, or later) and reinstall "
    "stressrnn with `pip install --force-reinstall --no-deps --no-cache-dir PATH`."
)


@functools.cache
def load() -> ctypes.CDLL | None:
    spec = importlib.util.find_spec("stressrnn._kernel")
    if spec is None or spec.origin is None:
        return None
    library = ctypes.CDLL(spec.origin)
    library.stressrnn_instruction_set.restype = ctypes.c_char_p
    return library


def instruction_sets() -> list[str]:
    """The builds that this CPU can run, fastest first."""
    library = load()
    if library is None:
        return []
    names = map(library.stressrnn_instruction_set, itertools.count())
    return [name.decode() for name in itertools.takewhile(bool, names)]


def instruction_set() -> str:
    """The fastest build, or the one that the variable STRESSRNN_ISA names."""
    runnable = instruction_sets()
    return choose(os.environ.get("STRESSRNN_ISA") or runnable[0], runnable, "STRESSRNN_ISA")


def uncovered(activation: str, biases: bool, timed: bool) -> str | None:
    """The part of a model that the kernel lacks, if any."""
    if activation != "relu":
        return f"the activation {activation}"
    if biases:
        return "biases"
    return "stress confined to an epoch" if timed else None


_in_use: contextvars.ContextVar[set[str]] = contextvars.ContextVar("engines in use")


@contextlib.contextmanager
def engines_used() -> Iterator[set[str]]:
    """Collects the name of each engine that simulates something in this block."""
    names: set[str] = set()
    token = _in_use.set(names)
    try:
        yield names
    finally:
        _in_use.reset(token)


def note_use(name: str) -> None:
    _in_use.get(set()).add(name)

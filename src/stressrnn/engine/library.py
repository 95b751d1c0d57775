"""Finding the compiled kernel. This file imports no JAX, so a run's parent process can ask."""

import ctypes
import functools
import importlib.util
import itertools
import os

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


def uncovered(activation: str, biases: bool, epoch: str | None) -> str | None:
    """The part of a model that the kernel lacks, if any."""
    if activation != "relu":
        return f"the activation {activation}"
    if biases:
        return "biases"
    return "stress confined to an epoch" if epoch else None

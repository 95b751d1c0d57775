"""Where JAX computes. Its own default is a GPU wherever it sees one, so we always say which."""

import functools
import importlib.metadata
import os
from typing import TYPE_CHECKING

import jax

from stressrnn._util.errors import InputError, RunError

if TYPE_CHECKING:
    from jaxlib.xla_client import Device

NOT_INSTALLED = (
    "the engine gpu needs JAX for CUDA, which is not installed. On Linux, with Python 3.12 or "
    'later and an NVIDIA card, run `pip install ".[cuda]"`.'
)
NO_CUDA = "the engine gpu cannot start CUDA"
FIRST_JAX_FOR_THE_KERNEL = (0, 11, 2)


def cpu() -> "Device":
    _refuse_a_fork()
    return jax.local_devices(backend="cpu")[0]


@functools.cache
def has_cuda_support() -> bool:
    return bool(importlib.metadata.entry_points(group="jax_plugins"))


def card() -> "Device":
    """The first that this process may use."""
    _refuse_a_fork()
    if not has_cuda_support():
        raise InputError(NOT_INSTALLED)
    try:
        return jax.local_devices(backend="cuda")[0]
    except RuntimeError as error:
        raise InputError(f"{NO_CUDA}: {error}") from None


def card_runs_the_kernel() -> bool:
    """It has run on Hopper cards alone, such as the H100."""
    is_hopper = str(getattr(card(), "compute_capability", "")).startswith("9.")
    return is_hopper and jax.__version_info__ >= FIRST_JAX_FOR_THE_KERNEL


@functools.cache
def _process_that_started_jax() -> int:
    return os.getpid()


def _refuse_a_fork() -> None:
    """A forked process inherits JAX without its threads, and would wait for them for ever."""
    if os.getpid() != _process_that_started_jax():
        raise RunError(
            "this process was forked after a simulation, and JAX cannot run in it. Use "
            'multiprocessing.get_context("spawn").Pool(), or sr.train_cohort and '
            "sr.evaluate_cohort, which use every core."
        )

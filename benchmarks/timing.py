"""Timing on one core. Import this before NumPy or JAX."""

import os
import time
from collections.abc import Callable, Mapping

ALL_CORES = os.sched_getaffinity(0)
Runs = Mapping[str, tuple[Callable[[], object], int]]
"""By name: something to call, and how many trials one call runs."""


def use_one_core() -> None:
    os.sched_setaffinity(0, {min(ALL_CORES)})
    os.environ |= {"JAX_PLATFORMS": "cpu", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


def microseconds(runs: Runs, rounds: int = 3) -> dict[str, float]:
    """Each run's best time per trial. They take turns, after a first call that compiles."""
    best = dict.fromkeys(runs, float("inf"))
    for round_ in range(rounds + 1):
        for name, (call, trials) in runs.items():
            start = time.perf_counter()
            call()
            if round_:
                best[name] = min(best[name], (time.perf_counter() - start) / trials * 1e6)
    return best


def row(*cells: object, header: bool = False) -> None:
    """A row of a Markdown table."""
    shown = [
        f"{c:,.0f}" if c >= 99.5 else f"{c:.2g}" if c < 9.95 else f"{c:.0f}"
        for c in cells
        if isinstance(c, float)
    ]
    texts = [shown.pop(0) if isinstance(cell, float) else str(cell) for cell in cells]
    print(
        "\n" * header + f"| {' | '.join(texts)} |" + ("\n" + "| --- " * len(cells) + "|") * header,
        flush=True,
    )

"""Progress of long work: a bar where someone is watching, and otherwise plain lines or nothing."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import Self, TypeVar

import tqdm

Item = TypeVar("Item")

_SECONDS_BEFORE_A_BAR = 1.0
_SECONDS_BETWEEN_LINES = 30
_SECONDS_OF_SILENCE = 120


def someone_is_watching() -> bool:
    """Whether this runs at a terminal or in a notebook."""
    in_a_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_a_notebook or bool(sys.stderr and sys.stderr.isatty())


def bar(total: float, title: str, layout: str = "{remaining} left") -> tqdm.tqdm:
    """A bar that appears once the work has taken a second, and goes when it ends."""
    return tqdm.tqdm(
        total=total,
        desc=title,
        bar_format="{desc}: {percentage:3.0f}%|{bar:20}| " + layout,
        delay=_SECONDS_BEFORE_A_BAR,
        miniters=0,
        leave=False,
        disable=not someone_is_watching(),
    )


def through(items: Iterable[Item], total: int, title: str) -> Iterator[Item]:
    """The items, with a bar that follows them."""
    with bar(total, title) as shown:
        for item in items:
            yield item
            shown.update()


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 5400:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


class JobProgress:
    """Jobs of unequal cost, with the time left. Without `shown`, it says nothing."""

    def __init__(self, costs: list[float], shown: bool) -> None:
        self._shown = shown
        self._jobs, self._total = len(costs), sum(costs)
        self._jobs_done, self._done = 0, 0.0
        self._start = self._last_done = self._last_line = time.monotonic()
        self._longest_gap = 0.0
        self._standstill: str | None = None
        self._bar = bar(1, "Running", "{unit}") if shown and someone_is_watching() else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, cost: float) -> None:
        self._jobs_done += 1
        self._done += cost
        self._longest_gap = max(self._longest_gap, time.monotonic() - self._last_done)
        self._last_done = time.monotonic()

    def replace(self, expected: list[float], actual: list[float]) -> None:
        """Some jobs of these costs will not be done, and others will in their place."""
        self._jobs += len(actual) - len(expected)
        self._total += sum(actual) - sum(expected)

    def tell(self, message: str) -> None:
        if self._bar is not None:
            self._bar.clear()
        if self._shown:
            print(message, flush=True)

    def refresh(self, standstill: str | None = None) -> None:
        """`standstill` is why no job can run now, if none can."""
        self._standstill = standstill
        if self._bar is not None:
            self._bar.unit = self._state()
            self._bar.n = min(1, self._done / max(self._total, 1))
            self._bar.update(0)
            return
        due = time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES
        finished = 0 < self._jobs_done == self._jobs
        if due or finished:
            self._last_line = time.monotonic()
            self.tell(self._state())

    def _state(self) -> str:
        elapsed = time.monotonic() - self._start
        state = f"{self._jobs_done:,} of {self._jobs:,} jobs, {duration(elapsed)} gone"
        if self._standstill:
            return f"{state}. Nothing is moving: {self._standstill}"
        if not self._done or self._jobs_done == self._jobs:
            return state
        quiet = time.monotonic() - self._last_done
        if quiet > max(3 * self._longest_gap, _SECONDS_OF_SILENCE):
            return f"{state}, and none has finished for {duration(quiet)}"
        expected = (self._last_done - self._start) * self._total / self._done
        return f"{state}, about {duration(max(expected - elapsed, 1))} left"

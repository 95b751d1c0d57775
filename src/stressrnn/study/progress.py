"""Progress with the time left: a bar on a terminal, and plain lines elsewhere."""

import time
from collections.abc import Sequence
from typing import Self

import rich.progress
from rich.console import Console

from stressrnn.study.estimate import duration

_SECONDS_BETWEEN_LINES = 30


class Progress:
    def __init__(self, costs: Sequence[float], console: Console) -> None:
        self._console, self._start = console, time.monotonic()
        self._jobs, self._total = len(costs), sum(costs)
        self._jobs_done, self._done = 0, 0.0
        self._last_done = self._last_line = self._start
        columns = rich.progress.BarColumn(), rich.progress.TextColumn("{task.description}")
        self._bar = rich.progress.Progress(
            *columns, console=console, transient=True, disable=not console.is_terminal
        )
        self._task = self._bar.add_task(self._state())

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def advance(self, cost: float) -> None:
        self._jobs_done, self._done = self._jobs_done + 1, self._done + cost
        self._last_done = time.monotonic()

    def replace(self, expected: Sequence[float], actual: Sequence[float]) -> None:
        """Some jobs of these costs will not be done, and others will in their place."""
        self._jobs += len(actual) - len(expected)
        self._total += sum(actual) - sum(expected)

    def tell(self, message: str) -> None:
        self._console.print(message)

    def refresh(self) -> None:
        self._bar.update(
            self._task, completed=self._done, total=self._total, description=self._state()
        )
        due = time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES
        if not self._console.is_terminal and (due or 0 < self._jobs_done == self._jobs):
            self._last_line = time.monotonic()
            self.tell(self._state())

    def _state(self) -> str:
        elapsed = time.monotonic() - self._start
        state = f"{self._jobs_done:,} of {self._jobs:,} jobs, {duration(elapsed)} gone"
        if not self._done or self._jobs_done == self._jobs:
            return state
        expected = (self._last_done - self._start) * self._total / self._done
        return f"{state}, about {duration(max(expected - elapsed, 1))} left"

"""Independent pieces of work on every core. Threads suffice, since the engines release the GIL."""

import contextvars
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import joblib

from stressrnn._util import limits, progress

Piece = TypeVar("Piece")
Result = TypeVar("Result")
Advance = Callable[[int], object]
"""Tells how much more of the work is done."""
_NUMPY_THREADS = 6  # more would only queue for the GIL


def spread(
    work: Callable[[Piece, Advance], Result],
    pieces: Sequence[Piece],
    workers: int | None,
    total: int,
    title: str,
) -> list[Result]:
    """`work` for each piece, in their order. An error or Ctrl-C stops all at their next advance."""
    if workers is not None:
        workers = limits.count(workers, "workers", limits.WORKERS)
    stopping, counting = threading.Event(), threading.Lock()
    with progress.bar(total, title) as bar:
        if len(pieces) == 1 or workers == 1:
            return [work(piece, bar.update) for piece in pieces]

        def advance(amount: int) -> None:
            if stopping.is_set():
                raise CancelledError
            with counting:
                bar.update(amount)

        with ThreadPoolExecutor(workers or joblib.cpu_count()) as pool:
            try:
                futures = [
                    pool.submit(contextvars.copy_context().run, work, piece, advance)
                    for piece in pieces
                ]
                for finished in wait(futures, return_when=FIRST_EXCEPTION).done:
                    finished.result()
                return [future.result() for future in futures]
            finally:
                stopping.set()
                pool.shutdown(cancel_futures=True)


def each(work: Callable[..., Result], *arguments: Sequence[Any]) -> list[Result]:
    """`map` on a few threads, for brief pieces of NumPy's work."""
    if len(arguments[0]) == 1:
        return list(map(work, *arguments))
    with ThreadPoolExecutor(min(_NUMPY_THREADS, joblib.cpu_count())) as pool:
        futures = [
            pool.submit(contextvars.copy_context().run, work, *piece)
            for piece in zip(*arguments, strict=True)
        ]
        return [future.result() for future in futures]


def one_ahead(pieces: Iterator[Piece]) -> Iterator[Piece]:
    """The same pieces, each made on another thread while the one before is in use."""
    context = contextvars.copy_context()

    def following() -> Piece | None:
        return context.run(next, pieces, None)

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(following)
        while (piece := coming.result()) is not None:
            coming = pool.submit(following)
            yield piece

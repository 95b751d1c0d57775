"""The errors that users see, and the look-up of names that they type."""

import difflib
import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class InputError(ValueError):
    """Something that the caller gave cannot be used. The message names the cause."""


class RunError(RuntimeError):
    """A study cannot go on. Its finished work is safe in the run folder."""


@contextmanager
def place(where: str) -> Iterator[None]:
    """Say where a bad input lies."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def choose(name: object, choices: Iterable[str], what: str) -> str:
    """Return the choice that `name` spells, whatever its letter case and outer spaces."""
    valid = {choice.lower(): choice for choice in choices}
    if (typed := str(name).strip().lower()) not in valid:
        raise unknown(name, valid.values(), what)
    return valid[typed]


def unknown(name: object, choices: Iterable[str], what: str) -> InputError:
    """An error that lists the valid names, and the one nearest to what was typed."""
    valid = {str(choice).lower(): str(choice) for choice in choices}
    nearest = difflib.get_close_matches(str(name).strip().lower(), valid, n=1, cutoff=0.5)
    hint = f" Did you mean {valid[nearest[0]]!r}?" if nearest else ""
    listing = ", ".join(valid.values()) or "none"
    return InputError(f"unknown {what} {name!r}.{hint} Valid choices: {listing}.")


def not_a(expected: str, given: object) -> InputError:
    """An error for an argument of the wrong kind, such as a class in place of its instance."""
    if isinstance(given, type):
        name = given.__name__
        return InputError(f"expected {expected}, not the class {name} itself. Call it: {name}().")
    return InputError(f"expected {expected}, not {given!r:.60}.")


def suggests_keywords(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """A misspelt keyword then gets an `InputError` that names the nearest one."""
    keywords = [name for name in inspect.signature(function).parameters if name != "cls"]

    @functools.wraps(function)
    def checked(*arguments: Parameters.args, **given: Parameters.kwargs) -> Result:
        spelt = {choose(key, keywords, "argument"): value for key, value in given.items()}
        return function(*arguments, **spelt)  # type: ignore[arg-type]

    return checked

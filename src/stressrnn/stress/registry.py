"""Users' operators by name: `file.py:Class`, or `python:Class` for one of the running program."""

import contextlib
import contextvars
import re
from collections.abc import Iterator
from typing import Any

from stressrnn._util import user_code
from stressrnn._util.errors import InputError
from stressrnn.stress.operator import Operator

_IN_PYTHON = "python:"
_NAME = re.compile(r"(?P<file>.+\.py|python) *: *(?P<cls>\w+)", re.IGNORECASE)
_defined: dict[str, type[Operator]] = {}  # the latest class of each name, as a notebook would mean
_in_use: contextvars.ContextVar[dict[str, type[Operator]]] = contextvars.ContextVar("operators")


def define(cls: type[Operator]) -> None:
    if not user_code.is_from_a_named_file(cls):
        _defined[cls.__name__] = cls


def name_of(given: Any) -> Any:
    """A user's class as its name. Anything else is left as it is."""
    if isinstance(given, Operator):
        kind = type(given).__name__
        raise InputError(
            f"a name stands for the class {kind}, with its default settings, and not for "
            f"{kind}(...). For other settings, write a subclass with those as its defaults."
        )
    if not (isinstance(given, type) and issubclass(given, Operator)):
        return given
    _defined[given.__name__] = given
    return _IN_PYTHON + given.__name__


def spelling(typed: str) -> str | None:
    """None unless this names a user's operator. It runs none of their code."""
    if match := _NAME.fullmatch(typed):
        return f"{match['file']}:{match['cls']}"
    if typed.lower().endswith(".py"):
        raise InputError(f"name the class too, as in '{typed}:MyOperator'.")
    return _IN_PYTHON + typed if typed in _defined else None


def class_named(name: str) -> type[Operator]:
    known = _in_use.get({})
    if name not in known:
        known[name] = _found(name)
    return known[name]


def _found(name: str) -> type[Operator]:
    if not name.startswith(_IN_PYTHON):
        return user_code.class_named(name, Operator, {}, "operator")
    if (bare := name.removeprefix(_IN_PYTHON)) not in _defined:
        raise InputError(
            f"this program defines no operator {bare}. Define it, or name its file, as in "
            f"'mine.py:{bare}'."
        )
    return _defined[bare]


@contextlib.contextmanager
def in_use(classes: dict[str, type[Operator]]) -> Iterator[None]:
    """Within this block, names stand for these classes. Others that are looked up are added."""
    token = _in_use.set(classes)
    try:
        yield
    finally:
        _in_use.reset(token)

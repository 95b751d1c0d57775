"""A hash of a class that is taken from the class itself, since one made in a notebook has no file.

It covers the class's code and defaults, and the functions, classes and values of the user's that
this code names. Comments and line numbers do not count.
"""

import dis
import functools
import sys
import sysconfig
import types
from pathlib import Path
from typing import Any

import joblib

from stressrnn._util import seeds

_LIBRARIES = (Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1])
_BOOKKEEPING = ("__pydantic", "_abc_", "__class_vars", "__private_attr", "__signature", "__doc__")
_PLACE = ("__firstlineno__", "__module__", "__dict__", "__weakref__", "__slotnames__")


def is_installed(path: str) -> bool:
    """Whether a file belongs to Python, to an installed package or to stressrnn."""
    in_a_package = {"site-packages", "dist-packages"} & set(Path(path).parts)
    return bool(in_a_package) or any(Path(path).is_relative_to(each) for each in _LIBRARIES)


def is_users_module(name: str) -> bool:
    if name == "__main__" or name not in sys.modules:
        return True
    file = getattr(sys.modules[name], "__file__", None)
    return file is not None and not is_installed(file)


class Walk:
    """Everything of the user's that a class reaches."""

    def __init__(self, root: type) -> None:
        self.code: set[types.CodeType] = set()
        self.modules: set[str] = set()
        self._seen: dict[int, object] = {}  # it holds them, so that no id is used twice
        self._skipped = getattr(root, "presentation", ())
        self.digest = seeds.digest(self._value(root))[:16]

    def _value(self, value: Any, attributes: frozenset[str] = frozenset()) -> Any:
        """`attributes` are the names that the code which uses this value looks up."""
        if isinstance(value, bool | int | float | str | None):
            return repr(value)
        if isinstance(value, classmethod | staticmethod | types.MethodType):
            return self._value(value.__func__)
        if isinstance(value, property):
            return self._value(value.fget)
        if isinstance(value, functools.cached_property):
            return self._value(value.func)
        if isinstance(value, functools.partial):
            return self._value([value.func, value.args, value.keywords])
        if isinstance(value, types.ModuleType):
            return self._module(value, attributes)
        if callable(value) and not isinstance(value, type) and hasattr(value, "__wrapped__"):
            return self._value(value.__wrapped__)
        if isinstance(value, type | types.FunctionType | dict | list):
            if id(value) in self._seen:
                return "as before"
            self._seen[id(value)] = value
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if isinstance(value, dict):
            return [(self._value(key), self._value(item)) for key, item in value.items()]
        if isinstance(value, list | tuple):
            return [self._value(item) for item in value]
        if is_users_module(type(value).__module__) and hasattr(value, "__dict__"):
            return [self._value(type(value)), self._value(vars(value))]
        try:
            return joblib.hash(set(value) if isinstance(value, frozenset) else value)
        except Exception:  # such as an open file
            return type(value).__name__

    def _module(self, module: types.ModuleType, attributes: frozenset[str]) -> Any:
        if is_installed(getattr(module, "__file__", None) or str(_LIBRARIES[0])):
            return module.__name__
        self.modules.add(module.__name__)
        used = sorted(attributes & vars(module).keys() - {module.__name__})
        return [(name, self._value(vars(module)[name])) for name in used]

    def _class(self, cls: type) -> Any:
        if not is_users_module(cls.__module__):
            return cls.__qualname__
        self.modules.add(cls.__module__)
        own = {
            name: value
            for name, value in vars(cls).items()
            if not name.startswith((*_BOOKKEEPING, *_PLACE, "__annotat", "model_"))
            if name not in self._skipped
        }
        defaults = {name: f.default for name, f in getattr(cls, "model_fields", {}).items()}
        parts = [cls.__bases__, sorted(own.items()), list(defaults.items())]
        return [self._value(tuple(part)) for part in parts]

    def _function(self, function: types.FunctionType) -> Any:
        if is_installed(function.__code__.co_filename):
            return function.__qualname__
        self.modules.add(function.__module__)
        codes = _with_inner_code(function.__code__)
        self.code.update(codes)
        attributes = frozenset(name for code in codes for name in code.co_names)
        named = {
            step.argval
            for code in codes
            for step in dis.get_instructions(code)
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval != "__file__"
        }
        outer = [function.__globals__[name] for name in sorted(named & function.__globals__.keys())]
        outer += [cell.cell_contents for cell in function.__closure__ or ()]
        return [
            [(code.co_code.hex(), code.co_names, self._constants(code)) for code in codes],
            self._value((function.__defaults__, function.__kwdefaults__)),
            [self._value(value, attributes) for value in outer],
        ]

    def _constants(self, code: types.CodeType) -> Any:
        return [
            self._value(each) for each in code.co_consts if not isinstance(each, types.CodeType)
        ]


def _with_inner_code(code: types.CodeType) -> list[types.CodeType]:
    inner = [each for each in code.co_consts if isinstance(each, types.CodeType)]
    return [code, *(deeper for each in inner for deeper in _with_inner_code(each))]

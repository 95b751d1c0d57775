"""Analyses as plain functions of networks, tasks and arrays."""

import importlib
from typing import Any

import lazy_loader

# Names load on first use, from the list in __init__.pyi.
_own_name, _, _own_names = lazy_loader.attach_stub(__name__, __file__)

# Users reach the screen from here too, though it lives in a package that builds on this one.
_OF_THE_SCREEN = {
    "responses": "stressrnn.screening.simulation",
    "screen": "stressrnn.screening.signatures",
    "reference": "stressrnn.screening.building",
}

__all__ = sorted([*_own_names, *_OF_THE_SCREEN])


def __getattr__(name: str) -> Any:
    if name in _OF_THE_SCREEN:
        return getattr(importlib.import_module(_OF_THE_SCREEN[name]), name)
    return _own_name(name)


def __dir__() -> list[str]:
    return __all__

"""Optional dependencies."""

import importlib
from typing import Any

from stressrnn._util.errors import InputError


def require(module: str, extra: str) -> Any:
    """Import a module that comes with one of the package's extras."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"this needs {error.name}, which is not installed. "
            f'In the stressrnn source folder, run: pip install ".[{extra}]"'
        ) from None

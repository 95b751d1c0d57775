"""What a user tells `import_network`, and each tool's way of asking for it."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from stressrnn._util.errors import InputError


@dataclasses.dataclass(frozen=True)
class ImportOptions:
    dt_ms: float | None = None
    tau_ms: float | None = None
    activation: str | None = None
    noise: float | None = None
    update_rule: str | None = None
    orientation: str | None = None
    arrays: Mapping[str, str] | None = None

    def need(self, *names: str) -> dict[str, Any]:
        if lacking := [name for name in names if getattr(self, name) is None]:
            raise InputError(
                f"the file does not hold {', '.join(lacking)}. Give "
                f"{', '.join(map(_flag, lacking))}, or in Python the arguments of those names."
            )
        return {name: getattr(self, name) for name in names}

    def allow_only(self, tool: str, *names: str) -> None:
        """An option that was ignored would leave the user believing in it."""
        for name, value in vars(self).items():
            if value is not None and name not in names:
                what = "time constants" if name == "tau_ms" else name
                raise InputError(
                    f"a file of {tool} has its own {what}, so leave out {name} ({_flag(name)})."
                )


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def text(value: np.ndarray) -> str:
    """A word that a file holds."""
    first = value.flat[0]
    return (first.decode("latin-1") if isinstance(first, bytes) else str(first)).strip()

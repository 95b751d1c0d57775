"""A reference: what each candidate does to each of many networks. The screen only looks it up."""

import dataclasses
import functools
import io
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from stressrnn._util import files
from stressrnn._util.errors import InputError

SHIPPED = Path(__file__).parent / "shipped" / "reference.npz"
RUNAWAY = 30
"""A network whose rates grow by more than this factor has run away, and predicts nothing."""
_LEAST_RATIO = 0.01
_FORMAT = 1

LogRatios = Float[np.ndarray, "member magnitude measure"]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Reference:
    """The networks that a screen compares data with, and their simulated responses.

    Attributes:
        kinds: The kind of each member network.
        weights: The prior probability of each member.
        measures: The names of what was measured.
        deltas: The magnitudes that were simulated, by candidate.
        log_ratios: By candidate, the log of each measure over its baseline, (member, magnitude,
            measure). It is infinite where a network ran away, and NaN where it is not defined.

    Example:
        >>> sr.analysis.reference(net, task, candidates="r_i_up")
        Reference(networks: 1, candidates: 1)
    """

    kinds: list[str]
    weights: Float[np.ndarray, " member"]
    measures: list[str]
    deltas: dict[str, Float[np.ndarray, "_magnitude"]]
    log_ratios: dict[str, Float[np.ndarray, "member _magnitude measure"]]

    def __repr__(self) -> str:
        return f"Reference(networks: {len(self.kinds)}, candidates: {len(self.deltas)})"

    def only(self, members: Bool[np.ndarray, " member"]) -> Self:
        return dataclasses.replace(
            self,
            kinds=np.array(self.kinds)[members].tolist(),
            weights=self.weights[members] / self.weights[members].sum(),
            log_ratios={name: ratios[members] for name, ratios in self.log_ratios.items()},
        )

    def having(self, measures: Sequence[str]) -> Bool[np.ndarray, " member"]:
        """The networks in which all of these are defined."""
        columns = [self.measures.index(name) for name in measures]
        at_first = [each[:, 0, columns] for each in self.log_ratios.values()]
        return np.any([~np.isnan(each).any(axis=1) for each in at_first], axis=0)

    def among(self, candidates: Iterable[str]) -> Self:
        names = list(candidates)
        return dataclasses.replace(
            self,
            deltas={name: self.deltas[name] for name in names},
            log_ratios={name: self.log_ratios[name] for name in names},
        )

    def at(
        self, candidate: str, deltas: Float[np.ndarray, " magnitude"], measures: Sequence[str]
    ) -> LogRatios:
        """Interpolated between the magnitudes simulated. NaN where there is no prediction."""
        grid = self.deltas[candidate]
        columns = [self.measures.index(name) for name in measures]
        known = self.log_ratios[candidate][:, :, columns].astype(np.float32)
        known[np.isinf(known)] = np.nan
        place = np.interp(deltas, grid, np.arange(len(grid)))
        below, above = known[:, np.floor(place).astype(int)], known[:, np.ceil(place).astype(int)]
        return below + (above - below) * (place % 1).astype(np.float32)[:, None]

    def save(self, path: str | Path) -> None:
        """Write a file for `stressrnn screen --reference`.

        Args:
            path: Usually ends in `.npz`.

        Example:
            >>> sr.analysis.reference(net, task, candidates="r_i_up").save("mine.npz")
        """
        described = {
            "reference_format": _FORMAT,
            "kinds": self.kinds,
            "weights": self.weights.tolist(),
            "measures": self.measures,
            "deltas": {name: deltas.tolist() for name, deltas in self.deltas.items()},
        }
        file, arrays = io.BytesIO(), [each.astype(np.float16) for each in self.log_ratios.values()]
        np.savez_compressed(file, *arrays, meta=json.dumps(described))
        Path(path).expanduser().parent.mkdir(parents=True, exist_ok=True)
        files.write_atomically(Path(path).expanduser(), file.getvalue())


def load(path: str | Path) -> Reference:
    arrays = files.read_arrays(Path(path).expanduser(), str(path))
    try:
        meta = json.loads(str(arrays["meta"]))
        if meta["reference_format"] != _FORMAT:
            raise InputError(f"{path} is from a later version. Upgrade stressrnn.")
        deltas = {name: np.array(values) for name, values in meta["deltas"].items()}
        log_ratios = {name: arrays[f"arr_{k}"] for k, name in enumerate(deltas)}
        return Reference(
            meta["kinds"], np.array(meta["weights"]), meta["measures"], deltas, log_ratios
        )
    except (KeyError, TypeError, json.JSONDecodeError):
        raise InputError(f"{path} is no reference. Make one with sr.analysis.reference.") from None


@functools.cache
def shipped() -> Reference:
    return load(SHIPPED)


def as_log_ratios(ratios: LogRatios, measures: Sequence[str]) -> LogRatios:
    """A fall to zero stays finite, and a network that ran away is infinite in every measure."""
    is_a_rate = [name.startswith(("rate_", "r_")) for name in measures]
    ran_away = (ratios[:, :, is_a_rate] > RUNAWAY).any(axis=2, keepdims=True)
    return np.where(ran_away, np.inf, np.log(np.maximum(ratios, _LEAST_RATIO)))


def of_responses(responses: pd.DataFrame) -> Reference:
    """From rows of `network`, `stress`, `delta`, `metric` and `value`."""
    keys = ["stress", "delta", "network"]
    if responses.duplicated([*keys, "metric"]).any():
        raise InputError(
            "responses has several values for one condition. Pick one experiment and group."
        )
    wide = responses.astype({"stress": str, "network": str, "metric": str}).pivot(
        index=keys, columns="metric", values="value"
    )
    names = [name for name in responses["stress"].unique() if name != "none"]
    if not names or "none" not in wide.index:
        raise InputError(
            "responses needs rows at baseline, where stress is 'none', and under stress."
        )
    baseline = wide.loc["none"].droplevel("delta")
    baseline = baseline.where((baseline > 0) & (baseline < np.inf))
    deltas, log_ratios, measures = {}, {}, wide.columns.tolist()
    for name in names:
        under = wide.loc[name].swaplevel()
        deltas[name] = np.array(sorted(under.index.unique("delta")), float)
        values = under.reindex(pd.MultiIndex.from_product([baseline.index, deltas[name]]))
        stacked = values.to_numpy().reshape(len(baseline), -1, len(measures))
        log_ratios[name] = as_log_ratios(stacked / baseline.to_numpy()[:, None], measures)
    n = len(baseline)
    return Reference(["yours"] * n, np.full(n, 1 / n), measures, deltas, log_ratios)

"""What each candidate does to each network, interpolated between the magnitudes simulated."""

import dataclasses

import numpy as np
import pandas as pd
from jaxtyping import Float

from stressrnn._util.errors import InputError
from stressrnn.screening import misfit

_BETWEEN_MAGNITUDES = 16


@dataclasses.dataclass(frozen=True, eq=False)
class Candidate:
    """Log changes on a fine grid of magnitudes, for the networks that have every signature."""

    name: str
    deltas: Float[np.ndarray, " magnitude"]
    z: dict[str, Float[np.ndarray, "magnitude network"]]


def candidates_in(responses: pd.DataFrame, needed: list[str]) -> list[Candidate]:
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
    baseline = baseline.where((baseline > 0) & (baseline < np.inf)).dropna(subset=needed)
    candidates = []
    for name in names:
        under = wide.loc[name]
        grid = np.array(sorted(under.index.unique("delta")), float)
        networks = baseline.index.intersection(under.index.unique("network"))
        values = under.reindex(pd.MultiIndex.from_product([grid, networks])).to_numpy()
        ratio = (
            values.reshape(len(grid), len(networks), wide.shape[1])
            / baseline.loc[networks].to_numpy()
        )
        position = np.arange((len(grid) - 1) * _BETWEEN_MAGNITUDES + 1) / _BETWEEN_MAGNITUDES
        below, above = np.floor(position).astype(int), np.ceil(position).astype(int)
        z = misfit.to_log(100 * (ratio - 1))
        fine = z[below] + (z[above] - z[below]) * (position - below)[:, None, None]
        deltas = np.interp(position, np.arange(len(grid)), grid)
        candidates.append(
            Candidate(name, deltas, dict(zip(wide.columns, np.moveaxis(fine, 2, 0), strict=True)))
        )
    return candidates

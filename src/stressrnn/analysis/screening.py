"""`screen`: which candidates could have caused some signatures, and what to measure next."""

import dataclasses
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from scipy import stats

from stressrnn.analysis import misfit as model
from stressrnn.analysis.signatures import Change, read_signatures
from stressrnn.errors import InputError, choose

ALPHA = 0.02
"""Below the usual 0.05, because networks vary with heavier tails than the normal model's."""
SMALLEST_PERCENT = 5.0
"""A measure has gone up or down once it has moved this far."""
_BETWEEN_MAGNITUDES = 16
_NEXT_ERROR = 0.05  # relative error assumed of a measurement yet to be made
_NEXT = "accuracy|mse|confidence|angular_error|ei_ratio|energy|r_.*|h_.*"


@dataclasses.dataclass(frozen=True, eq=False)
class Screen:
    """`print` it for the answer in words."""

    table: pd.DataFrame
    """One row for each candidate, best first. Those that are consistent share rank 1."""
    next_measurements: pd.DataFrame
    """Where candidates tie: what each predicts of what was not measured, most telling first."""
    curves: pd.DataFrame
    """Each candidate's misfit at each magnitude."""

    @property
    def consistent(self) -> list[str]:
        return self.table.loc[self.table["consistent"], "candidate"].tolist()

    def sentences(self) -> list[str]:
        fits, n = self.table[self.table["consistent"]], int(self.table["n"].max())
        if not n:
            return ["No candidate could be tested: the signatures' measures have no baseline."]
        named = [
            f"{r.candidate} at {r.delta:.2g} ({r.delta_low:.2g} to {r.delta_high:.2g})"
            for r in fits.itertuples()
        ]
        if not named:
            said = [
                f"None fits: no candidate among {len(self.table)} gives these signatures, at "
                "any magnitude tried."
            ]
        elif len(named) == 1:
            said = [f"One candidate of {len(self.table)} fits: {named[0]}."]
        else:
            said = [
                f"{len(named)} candidates of {len(self.table)} fit, and these data cannot separate "
                f"them. They tie: {', '.join(named)}."
            ]
        if len(self.next_measurements):
            best = self.next_measurements[self.next_measurements["rank"] == 1]
            predicted = ", ".join(
                f"{r.percent:+.3g}% ({r.low:+.3g} to {r.high:+.3g}) for {r.candidate}"
                for r in best.itertuples()
            )
            first = best.iloc[0]
            said.append(
                f"Measure {first['metric']} next, at {first['condition']}: given to 5%, it picks "
                f"the right one of two tied candidates {first['separation']:.0%} of the time. The "
                f"predicted change, with its 95% range, is {predicted}."
            )
        if n == 1:
            return [
                *said,
                "With one network the spread between networks is unknown, so exclusions are "
                "too confident.",
            ]
        return [*said, f"This rests on {n} networks."]

    def __str__(self) -> str:
        return "\n".join(self.sentences())


@dataclasses.dataclass(frozen=True, eq=False)
class _Candidate:
    """Log changes on a fine grid of magnitudes, for the networks that have every signature."""

    name: str
    deltas: Float[np.ndarray, " magnitude"]
    z: dict[str, Float[np.ndarray, "magnitude network"]]


def screen(responses: pd.DataFrame, signatures: Mapping[str, Any]) -> Screen:
    """Hold signatures against the table from `responses`, or a screen's rows of metrics.csv.

    A signature is "up", "down" or {"percent": -35, "sem": 5}. A candidate is consistent if at some
    magnitude the percent changes have p > 0.02, and at least half of its networks move by 5% or
    more in each direction given. Its interval spans those magnitudes.
    """
    measures = responses["metric"].unique().tolist()
    wanted = {
        choose(metric, measures, "measure"): s for metric, s in read_signatures(signatures).items()
    }
    rows, curves, tied = [], [], []
    for candidate in _candidates(responses, list(wanted)):
        row, curve = _fit(candidate, wanted)
        rows.append(row)
        curves.append(curve)
        if row["consistent"]:
            tied.append((candidate, curve["consistent"].to_numpy()))
    table = pd.DataFrame(rows).sort_values(
        ["consistent", "misfit"], ascending=[False, True], kind="stable"
    )
    table.insert(5, "rank", np.where(table["consistent"], 1, np.arange(1, len(table) + 1)))
    return Screen(table.reset_index(drop=True), _what_next(tied, list(wanted)), pd.concat(curves))


def _candidates(responses: pd.DataFrame, needed: list[str]) -> list[_Candidate]:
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
    found = []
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
        z = model.to_log(100 * (ratio - 1))
        fine = z[below] + (z[above] - z[below]) * (position - below)[:, None, None]
        deltas = np.interp(position, np.arange(len(grid)), grid)
        found.append(
            _Candidate(name, deltas, dict(zip(wide.columns, np.moveaxis(fine, 2, 0), strict=True)))
        )
    return found


def _fit(
    candidate: _Candidate, wanted: dict[str, Change | str]
) -> tuple[dict[str, Any], pd.DataFrame]:
    z = np.stack([candidate.z[metric] for metric in wanted], axis=2)
    n, usable = z.shape[1], ~np.isnan(z).any(axis=(1, 2))
    row = {"candidate": candidate.name} | dict.fromkeys(
        ("delta", "delta_low", "delta_high", "misfit"), np.nan
    )
    row |= {"consistent": False, "p": np.nan, "n": n, "note": ""}
    if not (n and usable.any()):
        return row | {"note": "its signatures' measures are undefined"}, pd.DataFrame()
    z, deltas = z[usable], candidate.deltas[usable]
    numeric = {k: s for k, s in enumerate(wanted.values()) if isinstance(s, Change)}
    misfit, p = np.zeros(len(z)), np.ones(len(z))
    if numeric:
        percent, sem = np.array([(s.percent, s.sem) for s in numeric.values()]).T
        misfit, p = model.misfit(z[:, :, list(numeric)], percent, sem)
    consistent, shown = p > ALPHA, {}
    for k, (metric, signature) in enumerate(wanted.items()):
        shown[metric] = _shows(model.to_percent(z[:, :, k]), signature)
        if isinstance(signature, str):
            way = 1 if signature == "up" else -1
            short = way * (model.to_log(way * SMALLEST_PERCENT) - np.median(z[:, :, k], axis=1))
            variance = model.spread(z[:, :, k : k + 1])[:, 0, 0] + _NEXT_ERROR**2
            misfit = misfit + np.maximum(short, 0) ** 2 / variance
            consistent &= shown[metric].mean(axis=1) >= 0.5
    share_all = np.all(list(shown.values()), axis=0).mean(axis=1)
    best = np.lexsort((deltas, -share_all, misfit, ~consistent))[0]
    row |= {"delta": deltas[best], "misfit": misfit[best], "consistent": bool(consistent[best])}
    row |= {"p": p[best]} if numeric else {}
    if consistent.any():
        row |= {"delta_low": deltas[consistent].min(), "delta_high": deltas[consistent].max()}
    for k, metric in enumerate(wanted):
        row[f"share_{metric}"] = shown[metric][best].mean()
        row[f"percent_{metric}"] = float(model.to_percent(np.median(z[best, :, k])))
    curve = pd.DataFrame({"misfit": misfit, "consistent": consistent}, np.flatnonzero(usable))
    curve = curve.reindex(range(len(usable))).assign(
        candidate=candidate.name, delta=candidate.deltas
    )
    return row, curve.assign(consistent=curve["consistent"].eq(True))


def _shows(percent: np.ndarray, signature: Change | str) -> Bool[np.ndarray, "magnitude network"]:
    """Whether each network has moved that way, or lies within two standard errors."""
    if isinstance(signature, Change):
        return np.abs(percent - signature.percent) <= 2 * signature.sem
    return (percent if signature == "up" else -percent) >= SMALLEST_PERCENT


def _what_next(tied: list[tuple[_Candidate, np.ndarray]], measured: list[str]) -> pd.DataFrame:
    """Predictions span all of a candidate's consistent magnitudes, and all of its networks."""
    options = []
    metrics = pd.Series(list(tied[0][0].z) if tied[1:] else [], dtype=str)
    for metric in metrics[metrics.str.fullmatch(_NEXT)]:
        for condition, scale in (("the same stress", 1.0), ("half the stress", 0.5)):
            if scale == 1 and metric in measured:
                continue
            samples = [
                c.z[metric][np.searchsorted(c.deltas, scale * _evenly(c.deltas, fits) - 1e-12)]
                for c, fits in tied
            ]
            mean = np.array([sample.mean() for sample in samples])
            sd = np.sqrt([sample.var(ddof=1) + _NEXT_ERROR**2 for sample in samples])
            if np.isnan(mean).any():
                continue
            gaps = [
                abs(mean[a] - mean[b]) / (sd[a] + sd[b])
                for a, b in itertools.combinations(range(len(tied)), 2)
            ]
            predicted = {"percent": mean, "low": mean - 1.96 * sd, "high": mean + 1.96 * sd}
            described = {
                "metric": metric,
                "condition": condition,
                "separation": stats.norm.cdf(gaps).mean(),
            }
            described["candidate"] = [candidate.name for candidate, _ in tied]
            options.append(
                pd.DataFrame(
                    described
                    | {k: np.maximum(model.to_percent(v), -100) for k, v in predicted.items()}
                )
            )
    options.sort(key=lambda option: -option["separation"].iloc[0])
    ranked = [option.assign(rank=rank) for rank, option in enumerate(options, 1)]
    return pd.concat(ranked, ignore_index=True) if ranked else pd.DataFrame()


def _evenly(deltas: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """32 of the chosen magnitudes, spread evenly in magnitude although the grid is not."""
    covered = np.cumsum((np.gradient(deltas) if deltas[1:].size else np.ones(1)) * chosen)
    return deltas[np.searchsorted(covered, covered[-1] * (np.arange(32) + 0.5) / 32)]

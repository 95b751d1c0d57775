"""`screen`: which candidates could have caused some signatures, and what to measure next."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from stressrnn.analysis import misfit as model
from stressrnn.analysis.response_curves import Candidate, candidates_in
from stressrnn.analysis.signatures import Change, read_signatures
from stressrnn.analysis.tie_break import NEXT_ERROR, what_next
from stressrnn.analysis.values import learned
from stressrnn.errors import choose

ALPHA = 0.02
"""Below the usual 0.05, because networks vary with heavier tails than the normal model's."""
SMALLEST_PERCENT = 5.0
"""A measure has gone up or down once it has moved this far."""
NEAR = 2.0
"""A stressed level is near a measured one within this factor."""


@dataclasses.dataclass(frozen=True, eq=False)
class Screen:
    """`print` it for the answer in words."""

    table: pd.DataFrame
    """One row for each candidate, best first. Those that are consistent share rank 1."""
    next_measurements: pd.DataFrame
    """Where candidates tie: what each predicts of what was not measured, most telling first."""
    curves: pd.DataFrame
    """Each candidate's misfit at each magnitude."""
    withheld: str = ""
    """Why there is no answer, if there is none."""

    @property
    def consistent(self) -> list[str]:
        return self.table.loc[self.table["consistent"], "candidate"].tolist()

    def sentences(self) -> list[str]:
        if self.withheld:
            return [f"No answer: {self.withheld}."]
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
                f"Measure {first['metric']} next, at {first['condition']}: given to "
                f"{NEXT_ERROR:.0%}, it picks the right one of two tied candidates "
                f"{first['separation']:.0%} of the time. The predicted change, with its 95% range, "
                f"is {predicted}."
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


def screen(responses: pd.DataFrame, signatures: Mapping[str, Any]) -> Screen:
    """Hold signatures against the table from `responses`, or a screen's rows of metrics.csv.

    A signature is "up", "down" or {"percent": -35, "sem": 5}. A candidate is consistent if at some
    magnitude its networks show every signature, and the percent changes have p > 0.02. Its
    interval spans those magnitudes. There is no answer if most networks have failed to learn.
    """
    measures = responses["metric"].unique().tolist()
    wanted = {
        choose(metric, measures, "measure"): s for metric, s in read_signatures(signatures).items()
    }
    rows, curves, tied, withheld = [], [], [], _failure_to_learn(responses)
    for candidate in candidates_in(responses, list(wanted)):
        row, curve = _fit(candidate, wanted, withheld)
        rows.append(row)
        curves.append(curve)
        if row["consistent"]:
            tied.append((candidate, curve["consistent"].to_numpy()))
    table = pd.DataFrame(rows).sort_values(
        ["consistent", "misfit"], ascending=[False, True], kind="stable"
    )
    table.insert(5, "rank", np.where(table["consistent"], 1, np.arange(1, len(table) + 1)))
    if withheld:
        table["rank"] = np.nan
    proposed = what_next(tied, list(wanted))
    return Screen(table.reset_index(drop=True), proposed, pd.concat(curves), withheld)


def _failure_to_learn(responses: pd.DataFrame) -> str:
    if "chance" not in responses:
        return ""
    baseline = responses[(responses["stress"] == "none") & (responses["metric"] == "accuracy")]
    baseline = baseline.dropna(subset="value")
    failed = (~learned(baseline["value"], baseline["chance"])).sum()
    if failed <= len(baseline) / 2:
        return ""
    return (
        f"{failed} of {len(baseline)} networks are nearer to chance than to perfect before any "
        "stress, so they are no model of a circuit that does the task"
    )


def _fit(
    candidate: Candidate, wanted: dict[str, Change | str], withheld: str
) -> tuple[dict[str, Any], pd.DataFrame]:
    z = np.stack([candidate.z[metric] for metric in wanted], axis=2)
    n, usable = z.shape[1], ~np.isnan(z).any(axis=(1, 2))
    row = {"candidate": candidate.name} | dict.fromkeys(
        ("delta", "delta_low", "delta_high", "misfit"), np.nan
    )
    row |= {"consistent": False, "p": np.nan, "n": n, "note": ""}
    if withheld or not (n and usable.any()):
        return row | {"note": withheld or "its signatures' measures are undefined"}, pd.DataFrame()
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
            variance = model.spread(z[:, :, k : k + 1])[:, 0, 0] + NEXT_ERROR**2
            misfit = misfit + np.maximum(short, 0) ** 2 / variance
            consistent &= shown[metric].mean(axis=1) >= 0.5
        else:
            consistent &= _is_typical(signature, model.to_percent(z[:, :, k]))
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


def _is_typical(
    measured: Change, percent: Float[np.ndarray, "magnitude network"]
) -> Bool[np.ndarray, " magnitude"]:
    """Whether the networks really change as was measured.

    The misfit alone cannot tell: a few networks that run away widen its normal until anything fits.
    """
    low, high = measured.percent - 2 * measured.sem, measured.percent + 2 * measured.sem
    median = np.median(percent, axis=1)
    level = 100 + median
    near = (level >= (100 + low) / NEAR - SMALLEST_PERCENT) & (
        level <= (100 + high) * NEAR + SMALLEST_PERCENT
    )
    if low <= 0 <= high:
        return near
    # It clearly moved. Some network must move that way, and the median not the other way.
    way = np.sign(measured.percent)
    return near & (way * percent > 0).any(axis=1) & (way * median > -SMALLEST_PERCENT)


def _shows(percent: np.ndarray, signature: Change | str) -> Bool[np.ndarray, "magnitude network"]:
    """Whether each network has moved that way, or lies within two standard errors."""
    if isinstance(signature, Change):
        return np.abs(percent - signature.percent) <= 2 * signature.sem
    return (percent if signature == "up" else -percent) >= SMALLEST_PERCENT

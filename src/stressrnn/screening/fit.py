"""`screen`: which candidates could have caused some signatures, and what to measure next."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from stressrnn._util import display
from stressrnn._util.errors import choose
from stressrnn.analysis.values import learned
from stressrnn.screening import misfit
from stressrnn.screening.candidates import Candidate, candidates_in
from stressrnn.screening.signatures import Change, read_signatures
from stressrnn.screening.tie_break import NEXT_ERROR, what_next

ALPHA = 0.02
"""Below the usual 0.05, because networks vary with heavier tails than the normal model's."""
SMALLEST_PERCENT = 5.0
"""A measure has gone up or down once it has moved this far."""
SAME_SIZE = 2.0
"""A network shows a change if its own, in logs, is within this factor of it."""


@dataclasses.dataclass(frozen=True, eq=False)
class Screen:
    """The answer of `screen`. `print` it to have it in words.

    Attributes:
        table: A row for each candidate, best first. Those that are consistent share rank 1.
        next_measurements: Where candidates tie, what each predicts of what was not measured.
        curves: Each candidate's misfit at each magnitude.
        withheld: Why there is no answer, if there is none.
        consistent: The names of the candidates that fit.

    Example:
        >>> responses = sr.analysis.responses(net, task, candidates="r_i_up", deltas=[0, 0.5])
        >>> sr.analysis.screen(responses, {"r_e": "up"}).sentences()[0][:9]
        'None fits'
    """

    table: pd.DataFrame
    next_measurements: pd.DataFrame
    curves: pd.DataFrame

    @property
    def withheld(self) -> str:
        return self.table["note"].iloc[0] if self.table["rank"].isna().all() else ""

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

    def _repr_html_(self) -> str:
        return display.bullets("Screen", self.sentences())


def screen(responses: pd.DataFrame, signatures: Mapping[str, Any]) -> Screen:
    """Ask which candidates could have caused the changes that you measured. It simulates nothing.

    A candidate is consistent if, at some magnitude, its networks show every signature and the
    percent changes have p > 0.02. There is no answer if most networks have failed to learn.

    Args:
        responses: From `responses`, or a screen's rows of metrics.csv.
        signatures: By measure: "up", "down", or `{"percent": -35, "sem": 5}`.

    Returns:
        A `Screen`.

    Example:
        >>> responses = sr.analysis.responses(net, task, candidates=["r_i_up", "r_i_down"])
        >>> sr.analysis.screen(responses, {"r_e": {"percent": -35, "sem": 5}}).consistent
        ['r_i_up']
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
    return Screen(table.reset_index(drop=True), proposed, pd.concat(curves))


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
    distance, p = np.zeros(len(z)), np.ones(len(z))
    if numeric:
        percent, sem = np.array([(s.percent, s.sem) for s in numeric.values()]).T
        distance, p = misfit.misfit(z[:, :, list(numeric)], percent, sem)
    consistent, shown = p > ALPHA, {}
    for k, (metric, signature) in enumerate(wanted.items()):
        shown[metric] = _shows(misfit.to_percent(z[:, :, k]), signature)
        if isinstance(signature, str):
            way = 1 if signature == "up" else -1
            short = way * (misfit.to_log(way * SMALLEST_PERCENT) - np.median(z[:, :, k], axis=1))
            variance = misfit.spread(z[:, :, k : k + 1])[:, 0, 0] + NEXT_ERROR**2
            distance = distance + np.maximum(short, 0) ** 2 / variance
            consistent &= shown[metric].mean(axis=1) >= 0.5
        else:
            consistent &= _is_typical(signature, misfit.to_percent(z[:, :, k]))
    share_all = np.all(list(shown.values()), axis=0).mean(axis=1)
    best = np.lexsort((deltas, -share_all, distance, ~consistent))[0]
    row |= {"delta": deltas[best], "misfit": distance[best], "consistent": bool(consistent[best])}
    row |= {"p": p[best]} if numeric else {}
    if consistent.any():
        row |= {"delta_low": deltas[consistent].min(), "delta_high": deltas[consistent].max()}
    for k, metric in enumerate(wanted):
        row[f"share_{metric}"] = shown[metric][best].mean()
        row[f"percent_{metric}"] = float(misfit.to_percent(np.median(z[best, :, k])))
    curve = pd.DataFrame({"misfit": distance, "consistent": consistent}, np.flatnonzero(usable))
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
    error = 2 * measured.sem + SMALLEST_PERCENT
    low, high = misfit.to_log(measured.percent + np.array([-error, error]))
    change = misfit.to_log(measured.percent) - misfit.to_log(0)
    smaller, larger = misfit.to_log(0) + change * np.array([1 / SAME_SIZE, SAME_SIZE])
    least, most = min(low, smaller, larger), max(high, smaller, larger)

    z = misfit.to_log(percent)
    one_shows_it = ((least <= z) & (z <= most)).any(axis=1)
    median = np.median(z, axis=1)
    most_are_near = (least - np.log(SAME_SIZE) <= median) & (median <= most + np.log(SAME_SIZE))
    clearly_moved = abs(measured.percent) > 2 * measured.sem
    most_go_the_other_way = np.sign(change) * np.median(percent, axis=1) < -SMALLEST_PERCENT
    return one_shows_it & most_are_near & ~(clearly_moved & most_go_the_other_way)


def _shows(
    percent: Float[np.ndarray, "magnitude network"], signature: Change | str
) -> Bool[np.ndarray, "magnitude network"]:
    """Whether each network has moved that way, or lies within two standard errors."""
    if isinstance(signature, Change):
        return np.abs(percent - signature.percent) <= 2 * signature.sem
    return (percent if signature == "up" else -percent) >= SMALLEST_PERCENT

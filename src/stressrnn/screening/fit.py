"""The screen's one method: from measured changes and a reference to probabilities."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from stressrnn.screening import next_measurement
from stressrnn.screening.candidates import NO_CHANGE, pairs_of
from stressrnn.screening.likelihood import (
    LEAST_P,
    SMALLEST_PERCENT,
    Changes,
    Likelihood,
    to_percent,
    to_z,
)
from stressrnn.screening.posterior import Hypothesis, curve_of, quantiles
from stressrnn.screening.reference import Reference
from stressrnn.screening.verdict import COLUMNS, NONE, OTHER_PAIRS, Screen
from stressrnn.stress.names import joined, label_if_any

PRIOR = {"no change": 0.1, "single": 0.68, "pair": 0.2, "none": 0.02}
"""Of each kind of hypothesis. Those of one kind share it equally."""
LEAST_SHARE = 0.015
"""A candidate with less of the probability is ruled out, unless the best has few times more."""
_NEAR_THE_BEST, _NONE_IS_FAR_AHEAD = 20, 4
_JUST_NOTICEABLE = 0.03
_MOST_DRAWN = 6


@dataclasses.dataclass
class Judged:
    name: str
    kind: str
    hypothesis: Hypothesis
    probability: float = 0
    kept: bool = False
    family: str = ""


def weigh(changes: Changes, reference: Reference, pairs: bool) -> tuple[list[Judged], float]:
    """Every hypothesis, the most probable first, and the probability that none is true."""
    likelihood = Likelihood(changes)

    def judged(name: str, kind: str, *curves: Any) -> Judged:
        return Judged(name, kind, Hypothesis(curves, reference, likelihood))

    names = list(reference.deltas)
    every = [judged(NO_CHANGE, "no change")]
    every += [judged(n, "single", curve_of(n, reference, likelihood, False)) for n in names]
    if pairs:
        coarse = {name: curve_of(name, reference, likelihood, True) for name in names}
        every += [judged(joined(a, b), "pair", coarse[a], coarse[b]) for a, b in pairs_of(names)]

    kinds = np.array([each.kind for each in every])
    prior = np.array([PRIOR[kind] / np.sum(kinds == kind) for kind in kinds])
    weights = prior * [each.hypothesis.evidence for each in every]
    none = PRIOR["none"] * likelihood.of_any_change()
    probability, none = weights / (weights.sum() + none), none / (weights.sum() + none)

    # Pairs are many, so they are judged as one, and then among themselves.
    is_pair = kinds == "pair"
    of_pairs, of_others = probability[is_pair].sum(), probability[~is_pair].sum()
    fits = np.array([each.hypothesis.p > LEAST_P for each in every])
    stays = np.zeros(len(every), bool)
    for among, together in ((is_pair, of_pairs), (~is_pair, of_others)):
        least = min(LEAST_SHARE * together, probability[among].max(initial=0) / _NEAR_THE_BEST)
        stands = probability[among & fits].sum() >= max(LEAST_SHARE, none / _NONE_IS_FAR_AHEAD)
        stays[among] = stands & fits[among] & (probability[among] >= least)
    for each, its_probability, it_stays in zip(every, probability, stays, strict=True):
        each.probability, each.kept = its_probability, it_stays
    every.sort(key=lambda each: (not each.kept, -each.probability))
    _name_families([e for e in every if e.kept and e.kind == "single"], likelihood, reference)
    return every, none


def fit(changes: Changes, reference: Reference, pairs: bool) -> Screen:
    every, none = weigh(changes, reference, pairs)
    listed = [each for each in every if each.kept or each.kind != "pair"]
    rows = [_row(each, changes) for each in listed]
    if pairs:
        rest = sum(each.probability for each in every if each.kind == "pair" and not each.kept)
        rows.append({"candidate": OTHER_PAIRS, "kind": "rest", "probability": rest})
    rows.append({"candidate": NONE, "kind": "none", "probability": none})
    table = pd.DataFrame(rows)
    table = table.reindex(columns=[*COLUMNS, *(name for name in table if name not in COLUMNS)])
    table["consistent"] = table["consistent"].eq(True)
    table["rank"] = np.where(table["consistent"], 1, np.arange(1, len(table) + 1))
    table[["note", "family", "meaning"]] = (
        table[["note", "family", "meaning"]].astype("str").fillna("")
    )

    leading = _leading(every)
    proposed = next_measurement.ranked(
        {each.name: (each.probability, each.hypothesis) for each in leading}, changes, reference
    )
    curves = [_curve(each) for each in listed if each.kind == "single"]
    predictions = _predictions(leading[:_MOST_DRAWN] or every[:1], changes)
    return Screen(table, proposed, pd.concat(curves, ignore_index=True), predictions)


def _leading(every: list[Judged]) -> list[Judged]:
    """Those that are kept. Pairs count only where together they lead."""
    kept = [each for each in every if each.kept]
    alone = [each for each in kept if each.kind != "pair"]
    of_pairs = sum(each.probability for each in kept if each.kind == "pair")
    return kept if of_pairs > sum(each.probability for each in alone) else alone


def _row(each: Judged, changes: Changes) -> dict[str, Any]:
    hypothesis = each.hypothesis
    row: dict[str, Any] = {"candidate": each.name, "kind": each.kind, "family": each.family}
    row |= {"meaning": label_if_any(each.name) or each.name}
    row |= {"probability": each.probability, "consistent": each.kept, "n": hypothesis.n_networks}
    if not hypothesis.evidence:
        return row | {"note": "its networks ran away, or these measures are undefined in them"}
    row |= {"misfit": hypothesis.misfit, "p": hypothesis.p}
    for part, stem in zip(range(len(hypothesis.curves)), ("delta", "second_delta"), strict=False):
        row[stem], low, high = hypothesis.magnitudes(part)
        row |= {f"{stem}_low": low, f"{stem}_high": high} if each.kept else {}
    if each.kind == "single":
        [curve] = hypothesis.curves
        at_best = curve.ratios[:, :, np.abs(curve.deltas - row["delta"]).argmin()]
        for k, name in enumerate(changes.measures):
            percent = to_percent(at_best[k][~np.isnan(at_best[k])])
            if name in changes.directions:
                shows_it = changes.directions[name] * percent >= SMALLEST_PERCENT
            else:
                error = 100 * np.sqrt(changes.covariance[-1, k, k])
                shows_it = np.abs(percent - to_percent(changes.ratios[-1, k])) <= 2 * error
            if len(percent):
                row[f"share_{name}"], row[f"percent_{name}"] = shows_it.mean(), np.median(percent)
    return row


def _curve(each: Judged) -> pd.DataFrame:
    deltas, inside = each.hypothesis.curves[0].deltas, False
    if each.kept:
        _, low, high = each.hypothesis.magnitudes(0)
        inside = (low <= deltas) & (deltas <= high)
    columns = {"misfit": each.hypothesis.misfits, "consistent": inside}
    return pd.DataFrame(columns | {"candidate": each.name, "delta": deltas})


def _predictions(leading: list[Judged], changes: Changes) -> pd.DataFrame:
    """What each predicts of the measures, once its networks and magnitude are fitted to them."""
    rows = []
    for each in (each for each in leading if each.hypothesis.evidence):
        ratios = each.hypothesis.ratios()
        for dose, posterior in zip(changes.doses, each.hypothesis.posterior(), strict=True):
            for measure, predicted in zip(changes.measures, ratios, strict=True):
                percents = to_percent(quantiles(predicted.ravel(), posterior.ravel()))
                rows.append((each.name, dose, measure, *percents))
    return pd.DataFrame(
        rows, columns=["candidate", "condition", "measure", "percent", "low", "high"]
    )


def _name_families(kept: list[Judged], likelihood: Likelihood, reference: Reference) -> None:
    """Two candidates are one family if, in most networks, each can mimic the other's measures."""
    top = likelihood.doses[-1]
    covariance = _JUST_NOTICEABLE**2 * np.eye(len(likelihood.changes.measures))
    covariance[np.ix_(top.known, top.known)] += top.allowance
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))

    def mimics(one: Judged, other: Judged) -> bool:
        [ours], [theirs] = one.hypothesis.curves, other.hypothesis.curves
        at = np.abs(theirs.deltas - other.hypothesis.magnitudes(0)[0]).argmin()
        gap = np.tensordot(whiten, to_z(ours.ratios) - to_z(theirs.ratios[:, :, at, None]), 1)
        nearest = np.fmin.reduce((gap**2).sum(axis=0), axis=1)
        weights = reference.weights * ~np.isnan(nearest)
        return bool(weights @ (nearest < 1) > weights.sum() / 2)

    families: list[list[Judged]] = []
    for each in kept:
        alike = (f for f in families if all(mimics(each, o) and mimics(o, each) for o in f))
        if family := next(alike, None):
            family.append(each)
        else:
            families.append([each])
    for family in families:
        for each in family:
            each.family = " / ".join(member.name for member in family)

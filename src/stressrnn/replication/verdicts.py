"""From the tests of a statement's parts to its verdict."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from stressrnn.analysis import statistics
from stressrnn.analysis.statistics import Outcome

ALPHA = 0.05


@dataclasses.dataclass(frozen=True)
class JudgedPart:
    """One thing that a statement asserts, with the p for it and the p for its opposite."""

    claim: str
    outcome: Outcome
    p_for: float
    p_against: float


def positive(claim: str, outcome: Outcome, sign: int = 1) -> JudgedPart:
    """The effect is above its null or, with a sign of -1, below. The test stays two-sided."""
    if np.isnan(outcome.p):
        return JudgedPart(claim, outcome, np.nan, np.nan)
    way = sign * outcome.effect_size
    return JudgedPart(claim, outcome, outcome.p if way > 0 else 1.0, outcome.p if way < 0 else 1.0)


def within(claim: str, margin: float, a: pd.Series, b: pd.Series | None = None) -> JudgedPart:
    """The mean of `a`, or its difference from that of `b`, is within `margin` of zero."""
    outcome = statistics.equivalence(a, b, margin=margin)
    if np.isnan(outcome.p):
        return JudgedPart(claim, outcome, np.nan, np.nan)
    edge = np.copysign(margin, outcome.estimate)
    beyond = statistics.t_test(a, edge) if b is None else statistics.welch(a, b, edge)
    return JudgedPart(
        claim, outcome, outcome.p, beyond.p if abs(outcome.estimate) > margin else 1.0
    )


def verdict(parts: Sequence[JudgedPart]) -> dict[str, Any]:
    """Supported if every part is. Contradicted if any is, after Bonferroni's correction."""
    p_for = np.array([part.p_for for part in parts])
    against = np.nan_to_num([part.p_against for part in parts], nan=1.0)
    refuted = against <= ALPHA / len(parts)
    sizes = [n for p in parts for n in (p.outcome.n, p.outcome.n_other) if n is not None]
    if (p_for < ALPHA).all():
        word, why = "supported", []
    elif refuted.any():
        word, why = "contradicted", [p.claim for p, no in zip(parts, refuted, strict=True) if no]
    else:
        word = "inconclusive"
        why = [
            part.claim + (f" ({part.outcome.note})" if np.isnan(part.p_for) else "")
            for part in parts
            if not part.p_for < ALPHA
        ]
    return {
        "verdict": word,
        "p": p_for.max(),
        "n_least": min(sizes),
        "n_most": max(sizes),
        "parts": len(parts),
        "parts_supported": int((p_for < ALPHA).sum()),
        "because_of": "; ".join(why[:3]) + (f"; and {len(why) - 3} more" if why[3:] else ""),
    }

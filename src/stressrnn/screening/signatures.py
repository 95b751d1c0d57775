"""The screen for changes that are typed in, held against the responses of a user's networks."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field

from stressrnn._util.errors import InputError, choose, place
from stressrnn._util.settings import Positive, Settings
from stressrnn.analysis.values import learned
from stressrnn.screening import reference, verdict
from stressrnn.screening.fit import fit
from stressrnn.screening.likelihood import SMALLEST_PERCENT, Changes
from stressrnn.screening.verdict import Screen

_WAYS = {"up": 1, "down": -1}


class PercentChange(Settings):
    """A measured percent change from baseline, with its standard error in percentage points."""

    percent: float = Field(ge=-100, le=1e30)
    sem: Positive = Field(le=1e30)


def read_signatures(given: Any) -> dict[str, PercentChange | str]:
    """Each measure's `PercentChange`, or its direction: "up", "down" or "unchanged"."""
    if not (isinstance(given, Mapping) and given):
        raise InputError(
            'give at least one signature, such as ei_ratio = "down" or '
            "r_e = { percent = -35, sem = 5 }."
        )
    read: dict[str, PercentChange | str] = {}
    for typed, signature in given.items():
        with place(metric := str(typed).strip().lower()):
            if metric in read:
                raise InputError("it is given twice, in different letter cases.")
            if isinstance(signature, str):
                read[metric] = choose(signature, (*_WAYS, "unchanged"), "direction")
            elif isinstance(signature, Mapping | PercentChange):
                read[metric] = PercentChange(**dict(signature))
            else:
                raise InputError(
                    f'should be "up", "down", "unchanged" or a percent with its sem, '
                    f"not {signature!r}."
                )
    return read


Signatures = Annotated[dict[str, PercentChange | str], BeforeValidator(read_signatures)]


def screen(
    responses: pd.DataFrame, signatures: Mapping[str, Any], *, pairs: bool = False
) -> Screen:
    """Ask which candidates could have caused the changes that you measured. It simulates nothing.

    The method is that of `sr.screen`, with your networks as the reference. There is no answer if
    most of them have failed to learn.

    Args:
        responses: From `responses`, or a screen's rows of metrics.csv.
        signatures: By measure: "up", "down", "unchanged", or `{"percent": -35, "sem": 5}`.
        pairs: Whether to try each two candidates together too, each with a magnitude of its own.

    Returns:
        A `Screen`.

    Example:
        >>> responses = sr.analysis.responses(net, task, candidates=["r_i_up", "r_i_down"])
        >>> sr.analysis.screen(responses, {"r_e": {"percent": -35, "sem": 5}}).consistent
        ['r_i_up']
    """
    networks = reference.of_responses(responses)
    wanted = {
        choose(metric, networks.measures, "measure"): signature
        for metric, signature in read_signatures(signatures).items()
    }
    if reason := _failure_to_learn(responses):
        return verdict.withheld(list(networks.deltas), reason)
    return fit(as_changes(wanted), networks, pairs)


def as_changes(signatures: Mapping[str, PercentChange | str]) -> Changes:
    unchanged = PercentChange(percent=0, sem=SMALLEST_PERCENT)
    given = [unchanged if each == "unchanged" else each for each in signatures.values()]
    percent, sem = np.array(
        [(np.nan, 0) if isinstance(each, str) else (each.percent, each.sem) for each in given]
    ).T
    directions = {k: _WAYS[s] for k, s in signatures.items() if isinstance(s, str) and s in _WAYS}
    covariance = np.diag((sem / 100) ** 2)[None]
    return Changes(list(signatures), 1 + percent[None] / 100, covariance, directions=directions)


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

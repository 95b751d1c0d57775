"""Each NeuroGym trial's own variables, and ours that follow from them."""

from typing import Any

import numpy as np
from jaxtyping import Shaped

from stressrnn.tasks.neurogym_episodes import GymTrial

Metadata = dict[str, Shaped[np.ndarray, "trial ..."]]
_COMPARED = (("v1", "v2"), ("duration1", "duration2"))
_ANGLES_HELD = ("sample_theta", "sample", "theta1")
_OTHERS_HELD = ("v1", "duration1", "sample_category", "sample1", "measure", "interval")


def shared_names(episodes: list[GymTrial]) -> list[str]:
    """The variables that every trial has, as numbers or text of one shape."""

    def form(value: Any) -> tuple[Any, ...] | None:
        array = np.asarray(value, object)
        is_plain = all(isinstance(each, int | float | str | np.generic) for each in array.flat)
        return (array.shape, isinstance(value, str)) if is_plain and array.ndim <= 1 else None

    forms = {
        name: {form(e.variables.get(name)) for e in episodes} for name in episodes[0].variables
    }
    return [name for name, seen in forms.items() if len(seen) == 1 and None not in seen]


def of(episodes: list[GymTrial], names: list[str], answers: list[int], dt_ms: float) -> Metadata:
    """`answers` are the rivals, where a trial has one choice."""
    own = {name: np.array([episode.variables[name] for episode in episodes]) for name in names}
    ours: Metadata = {}
    if answers:
        ours["answer"] = np.array([int(episode.truth.max()) for episode in episodes])
    if len(answers) == 2:
        ours |= _evidence(own, np.where(ours["answer"] == answers[1], 1, -1))
    if delay := delay_of(episodes[0]):
        spans = (episode.periods.get(delay, slice(0, 0)) for episode in episodes)
        ours["delay_ms"] = np.array([(span.stop - span.start) * dt_ms for span in spans])
        ours |= _remembered(own, ours)
    return ours | own


def delay_of(episode: GymTrial) -> str | None:
    """The period that stands for the delay: the first that is so called."""
    return (
        "delay"
        if "delay" in episode.periods
        else next((p for p in episode.periods if "delay" in p), None)
    )


def _evidence(own: Metadata, side: Shaped[np.ndarray, " trial"]) -> Metadata:
    for first, second in _COMPARED:
        if first in own and second in own:
            return {"s1": own[first], "s2": own[second], "evidence": 1.0 * own[second] - own[first]}
    if "coh" in own:  # in percent
        return {"evidence": side * own["coh"] / 100}
    if own.keys() >= {"coh_1", "coh_2", "context"}:
        return {"evidence": side * np.where(own["context"], own["coh_2"], own["coh_1"]) / 100}
    if own.keys() >= {"pulse1", "pulse2"}:
        return {"evidence": (own["pulse2"] - own["pulse1"]).sum(axis=1)}
    return {"evidence": own["log_odd"]} if "log_odd" in own else {}


def _remembered(own: Metadata, ours: Metadata) -> Metadata:
    for name in (name for name in _ANGLES_HELD if name in own and own[name].dtype.kind == "f"):
        ring = np.stack([np.cos(own[name]), np.sin(own[name])], axis=1)
        return {"remembered": ring.round(6)}
    for name in filter(own.__contains__, _OTHERS_HELD):
        return {"remembered": own[name] * (1 if "category" in name else 1.0)}
    if "pair" in own:
        return {"remembered": own["pair"][:, 0]}
    held = ours.get("answer", own.get("ground_truth"))
    return {} if held is None else {"remembered": held}

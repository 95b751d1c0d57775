"""What a NeuroGym task asks for, as a sample of its trials shows: choices, a time, or values."""

import collections
import dataclasses

import numpy as np
from jaxtyping import Bool, Float

from stressrnn._util.errors import InputError
from stressrnn.tasks.neurogym_episodes import GymTrial
from stressrnn.tasks.task import score_choices
from stressrnn.tasks.trials import Trials, time_average

Outputs = Float[np.ndarray, "trial time output"]
Scores = dict[str, Float[np.ndarray, " trial"]]
Steps = Bool[np.ndarray, " time"]

TIMING_MARGIN = 0.2
"""Of the interval, as in NeuroGym's own timing tasks."""
TOLERANCE = 0.25
"""Of the spread of a continuous answer between trials."""


@dataclasses.dataclass(frozen=True)
class ChoiceAnswers:
    """One answer in each of some periods. A trial is right if all are."""

    n_outputs: int
    answers: dict[str, list[int]]
    """For each of those periods, the actions that are ever right. Only they compete."""
    chance: float
    is_unannounced: bool
    """Whether the inputs stand still for a random time before the first answer is due."""

    def targets(self, episode: GymTrial) -> Float[np.ndarray, "time output"]:
        return np.eye(self.n_outputs)[episode.truth.astype(int)]

    def response(self, episode: GymTrial) -> Steps:
        return _during(episode, list(self.answers))

    def unjudged(self, episode: GymTrial) -> Steps:
        """A network cannot know when such a wait ends, so it may answer at any time in it."""
        steps, due = np.arange(len(episode.truth)), int(self.response(episode).argmax())
        return (steps >= _last_change(episode, due)) & (steps < due) & self.is_unannounced

    def score(self, trials: Trials, outputs: Outputs) -> Scores:
        each = [
            score_choices(
                outputs[:, :, rivals], trials.targets[:, :, rivals], trials.epochs[period]
            )
            for period, rivals in self.answers.items()
        ]
        return {
            "accuracy": np.prod([scores["accuracy"] for scores in each], axis=0),
            "confidence": np.mean([scores["confidence"] for scores in each], axis=0),
        }


@dataclasses.dataclass(frozen=True)
class TimedAnswer:
    """One action at the right moment. Its target stays on, since one step would go unlearned."""

    n_outputs: int
    action: int
    chance: float

    def targets(self, episode: GymTrial) -> Float[np.ndarray, "time output"]:
        return np.eye(self.n_outputs)[self.action * (episode.truth.cumsum() > 0)]

    def response(self, episode: GymTrial) -> Steps:
        return np.arange(len(episode.truth)) >= _last_change(episode, int(episode.truth.argmax()))

    def unjudged(self, episode: GymTrial) -> Steps:
        return np.zeros(len(episode.truth), bool)

    def score(self, trials: Trials, outputs: Outputs) -> Scores:
        response = trials.epochs["decision"]
        acts = (outputs[:, :, self.action] > outputs[:, :, 0]) & response
        due = trials.targets[:, :, self.action].argmax(axis=1)
        error = np.where(acts.any(axis=1), np.abs(acts.argmax(axis=1) - due), np.nan)
        return {
            "accuracy": 1.0 * (error <= TIMING_MARGIN * (due - response.argmax(axis=1))),
            "timing_error_ms": error * (trials.dt_ms or np.nan),
        }


@dataclasses.dataclass(frozen=True)
class ContinuousAnswer:
    n_outputs: int
    periods: list[str]
    tolerance: float
    chance: float

    def targets(self, episode: GymTrial) -> Float[np.ndarray, "time output"]:
        return episode.truth.reshape(len(episode.truth), -1)

    def response(self, episode: GymTrial) -> Steps:
        return _during(episode, self.periods)

    def unjudged(self, episode: GymTrial) -> Steps:
        return np.zeros(len(episode.truth), bool)

    def score(self, trials: Trials, outputs: Outputs) -> Scores:
        gap = time_average(outputs - trials.targets, trials.epochs["decision"])
        error = np.linalg.norm(gap, axis=1)
        return {"accuracy": 1.0 * (error <= self.tolerance), "answer_error": error}


Answers = ChoiceAnswers | TimedAnswer | ContinuousAnswer


def found_in(episodes: list[GymTrial], n_actions: int | None, name: str) -> Answers:
    """`n_actions` is None where actions are continuous."""
    if len({episode.observations.tobytes() for episode in episodes}) == 1:
        raise InputError(f"every trial of {name} has the same inputs, so none tells the answer.")
    periods = list(dict.fromkeys(period for episode in episodes for period in episode.periods))
    if n_actions is None:
        return _continuous(episodes, periods, name)
    every = np.concatenate([episode.truth for episode in episodes])
    if every.ndim != 1 or not np.isin(every, np.arange(n_actions)).all():
        raise InputError(
            f"the ground truth of {name} is not one of its {n_actions} actions. It is a place to "
            "reach by moving step by step, with each move changing the inputs."
        )
    labels = {p: [e.truth[e.periods.get(p, slice(0))] for e in episodes] for p in periods}
    answered = [p for p in periods if any(each.any() for each in labels[p])]
    if (
        len(np.unique(every)) == 2
        and all(episode.truth.any() for episode in episodes)
        and len(answered) == 1
    ):
        return _timed(episodes, n_actions, int(every.max()), name)
    if "decision" in answered:  # in a race, the stimulus is shown during it
        due = _during(episodes[0], ["decision"])
        answered = [
            p
            for p in answered
            if p == "decision" or not due[episodes[0].periods.get(p, slice(0))].any()
        ]
    if not answered or not all(len(set(each)) == 1 for p in answered for each in labels[p]):
        raise InputError(
            f"{name} does not ask for one answer in each of some periods of every trial."
        )
    patterns = list(zip(*([int(each[0]) for each in labels[p]] for p in answered), strict=True))
    answers = {p: sorted({pattern[k] for pattern in patterns}) for k, p in enumerate(answered)}
    if not (answers := {period: rivals for period, rivals in answers.items() if len(rivals) > 1}):
        raise InputError(f"{name} has the same answer in every trial.")
    dues = [int(_during(episode, list(answers)).argmax()) for episode in episodes]
    waits = {due - _last_change(episode, due) for episode, due in zip(episodes, dues, strict=True)}
    return ChoiceAnswers(n_actions, answers, _chance(patterns), len(waits) > 1)


def _chance(patterns: list[tuple[int, ...]]) -> float:
    """The share of the commonest answer, or the even share where that fits what was seen."""
    counts = collections.Counter(patterns)
    commonest, even = max(counts.values()) / len(patterns), 1 / len(counts)
    standard_error = (even * (1 - even) / len(patterns)) ** 0.5
    return even if commonest - even < 4 * standard_error else commonest


def _timed(episodes: list[GymTrial], n_actions: int, action: int, name: str) -> TimedAnswer:
    dues = [int(episode.truth.argmax()) for episode in episodes]
    waits = np.array([due - _last_change(e, due) for e, due in zip(episodes, dues, strict=True)])
    always_after = np.arange(waits.max() + 1)[:, None]
    chance = (np.abs(always_after - waits) <= TIMING_MARGIN * waits).mean(axis=1).max()
    if chance == 1:
        raise InputError(f"{name} has the same answer, at the same time, in every trial.")
    return TimedAnswer(n_actions, action, float(chance))


def _continuous(episodes: list[GymTrial], periods: list[str], name: str) -> ContinuousAnswer:
    def means(among: list[str]) -> Float[np.ndarray, "trial output"]:
        answers = (e.truth[_during(e, among)].astype(float) for e in episodes)
        return np.array([each.mean(axis=0).ravel() for each in answers if len(each)] or [[0]])

    if not (
        answered := [period for period in periods if np.ptp(means([period]), axis=0).max() > 1e-6]
    ):
        raise InputError(f"{name} has the same answer in every trial.")
    answers = means(answered)
    tolerance = TOLERANCE * np.sqrt(answers.var(axis=0).sum())
    constants = np.vstack([answers[:100], answers.mean(axis=0)])
    near = np.linalg.norm(constants[:, None] - answers, axis=2) <= tolerance
    return ContinuousAnswer(
        answers.shape[1], answered, float(tolerance), float(near.mean(axis=1).max())
    )


def _during(episode: GymTrial, periods: list[str]) -> Steps:
    steps = np.zeros(len(episode.truth), bool)
    for period in periods:
        steps[episode.periods.get(period, slice(0))] = True
    return steps


def _last_change(episode: GymTrial, step: int) -> int:
    """The step since which the inputs have been as they are at `step`."""
    differs = (episode.observations[:step] != episode.observations[step]).any(axis=1)
    return int(np.flatnonzero(differs)[-1] + 1) if differs.any() else 0

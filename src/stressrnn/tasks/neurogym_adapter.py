"""NeuroGym's supervised tasks with discrete answers. NeuroGym is imported only when one is made."""

import dataclasses
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from jaxtyping import Float, Integer
from pydantic import AfterValidator

from stressrnn._util import limits, seeds
from stressrnn._util.errors import InputError, choose
from stressrnn._util.extras import require
from stressrnn._util.settings import Many, Name, NonNegative, Positive, keyed
from stressrnn.tasks.task import Task, score_choices
from stressrnn.tasks.trials import Trials

_PROBE_TRIALS = 500


@dataclasses.dataclass(frozen=True)
class _Episode:
    observations: Float[np.ndarray, "time input"]
    labels: Integer[np.ndarray, " time"]
    periods: dict[str, slice]


@dataclasses.dataclass(frozen=True)
class _Layout:
    n_steps: int
    n_actions: int
    periods: list[str]
    response: str
    answers: dict[int, float]
    """The labels that are ever right in the response period, with their shares."""


class NeuroGym(Task):
    """One output for each action. The epochs are NeuroGym's periods, `trial` and `decision`.

    Only actions that are ever the right answer compete, so "fixate" counts where it means no-go.
    """

    name: Annotated[Name, AfterValidator(lambda name: name if "-v" in name else f"{name}-v0")]
    """Such as PerceptualDecisionMaking-v0."""
    timing: dict[Name, Many[NonNegative]] = {}
    """Lengths of periods in ms: a number, or a list to choose from."""
    options: dict[str, Any] = {}
    """Further arguments of the environment."""
    trial_ms: Positive | None = None
    """Length that trials are padded to. By default it is found from 500 trials."""

    def draw(self, n: int, rng: np.random.Generator) -> Trials:
        layout, episodes = self._layout, self._episodes(n, rng)
        inputs = np.zeros((n, layout.n_steps, episodes[0].observations.shape[1]), np.float32)
        targets = np.zeros((n, layout.n_steps, layout.n_actions), np.float32)
        epochs = {name: np.zeros((n, layout.n_steps), bool) for name in ("trial", *layout.periods)}
        for k, episode in enumerate(episodes):
            if (steps := len(episode.labels)) > layout.n_steps:
                raise InputError(
                    f"a trial of {self.name} lasts {steps * self.dt_ms:g} ms: raise trial_ms."
                )
            inputs[k, :steps] = episode.observations
            targets[k, np.arange(steps), episode.labels] = 1
            for name, span in (episode.periods | {"trial": slice(steps)}).items():
                epochs[name][k, span] = True
        epochs["decision"] = epochs[layout.response]
        # The response is a small part of most trials, and would otherwise count for little.
        return Trials(inputs, targets, np.where(epochs["decision"], 1, 0.1), epochs)

    def score(
        self, trials: Trials, outputs: Float[np.ndarray, "trial time output"]
    ) -> dict[str, Float[np.ndarray, " trial"]]:
        answers = list(self._layout.answers)
        chosen = outputs[:, :, answers], trials.targets[:, :, answers]
        return score_choices(*chosen, trials.epochs["decision"])

    @property
    def chance(self) -> float:
        """The share of the commonest answer, or the even share where that fits what was seen."""
        commonest, even = max(self._layout.answers.values()), 1 / len(self._layout.answers)
        standard_error = (even * (1 - even) / _PROBE_TRIALS) ** 0.5
        return even if commonest - even < 4 * standard_error else commonest

    @cached_property
    def _layout(self) -> _Layout:
        episodes, again = (
            self._episodes(n, seeds.generator(0, "probe")) for n in (_PROBE_TRIALS, 20)
        )
        if not all(
            np.array_equal(a.observations, b.observations)
            for a, b in zip(episodes, again, strict=False)
        ):
            raise InputError(
                f"{self.name} does not repeat its trials from a seed, so no result would."
            )
        periods = list(dict.fromkeys(name for episode in episodes for name in episode.periods))
        labels = {p: [e.labels[e.periods.get(p, slice(0))] for e in episodes] for p in periods}
        answered = [p for p in periods if any(each.any() for each in labels[p])]
        if len(answered) != 1 or not all(len(set(each)) == 1 for each in labels[answered[0]]):
            raise InputError(
                f"{self.name} does not ask for one answer in one period of every trial."
            )
        answers, counts = np.unique([each[0] for each in labels[answered[0]]], return_counts=True)
        if len(answers) < 2:
            raise InputError(
                f"{self.name} has the same answer in every trial: it asks only for timing."
            )
        lengths = [len(episode.labels) for episode in episodes]
        steps = max(lengths) + (max(lengths) - min(lengths)) // 2
        steps = self.steps(self.trial_ms, "the trial") if self.trial_ms else steps
        return _Layout(
            limits.count(steps, "a trial's steps", limits.TRIAL_STEPS),
            int(self._environment().action_space.n),
            periods,
            answered[0],
            dict(zip(answers.tolist(), (counts / len(episodes)).tolist(), strict=True)),
        )

    def _episodes(self, n: int, rng: np.random.Generator) -> list[_Episode]:
        environment, episodes = self._environment(), []
        environment.seed(int(rng.integers(2**32)))
        for _ in range(n):
            environment.start_ind.clear()
            environment.new_trial()
            if not hasattr(environment, "gt") or np.ndim(environment.ob) != 2:
                raise InputError(f"{self.name} has no ground truth, or no vector of inputs.")
            periods = {
                p: slice(start, environment.end_ind[p])
                for p, start in environment.start_ind.items()
            }
            episodes.append(_Episode(environment.ob, environment.gt.astype(int), periods))
        return episodes

    def _environment(self) -> Any:
        registry = require("neurogym.envs.registration", extra="neurogym")
        name = choose(self.name, registry.all_envs(), "NeuroGym task")
        try:
            environment = registry.make(name, dt=self.dt_ms, **self.options).unwrapped
        except TypeError as error:
            raise InputError(f"options: {error}") from None
        if not (hasattr(environment, "new_trial") and hasattr(environment.action_space, "n")):
            raise InputError(f"{name} is not made of trials with discrete answers.")
        # NeuroGym itself accepts any key here, and ignores those that it does not know.
        for period, choices in keyed(self.timing, environment.timing).items():
            for duration in filter(None, choices):
                self.steps(duration, f"the period {period!r}")
            environment.timing[period] = list(choices)
        return environment

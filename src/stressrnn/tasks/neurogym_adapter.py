"""NeuroGym's tasks that have a ground truth. NeuroGym is imported only when one is made."""

import dataclasses
import pkgutil
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from jaxtyping import Float
from pydantic import AfterValidator

from stressrnn._util import limits, seeds
from stressrnn._util.errors import InputError
from stressrnn._util.settings import (
    Fraction,
    Many,
    Name,
    NonNegative,
    Positive,
    Range,
    as_list,
    keyed,
)
from stressrnn.tasks import neurogym_answers, neurogym_episodes, neurogym_metadata
from stressrnn.tasks.neurogym_answers import Answers, ChoiceAnswers
from stressrnn.tasks.neurogym_episodes import GymTrial, Player
from stressrnn.tasks.task import Task
from stressrnn.tasks.trials import Trials, time_average

_PROBE_TRIALS, _FEW_TRIALS = 500, 20
_STEPS_TO_OFFER = (50, 25, 20, 10, 5, 2, 1)
_BEFORE_THE_ANSWER = 0.1  # in the loss: the answer is a small part of most trials
Distribution = tuple[
    Literal["uniform", "choice", "truncated_exponential", "constant", "until"], Any
]


@dataclasses.dataclass(frozen=True)
class _Layout:
    n_steps: int
    periods: list[str]
    delay: str | None
    answers: Answers
    variables: list[str]


class NeuroGym(Task):
    """One output for each action. The epochs are NeuroGym's periods, `trial` and `decision`.

    Only actions that are ever the right answer compete, so "fixate" counts where it means no-go.
    """

    keeps_state = True

    name: Annotated[Name, AfterValidator(lambda name: name if "-v" in name else f"{name}-v0")]
    """Such as PerceptualDecisionMaking-v0, yang19.dlygo, or one that you registered."""
    timing: dict[Name, Distribution | Many[NonNegative]] = {}
    """Lengths of periods in ms: a number, a list to choose from, or such as ["until", 2000]."""
    options: dict[str, Any] = {}
    """Further arguments of the environment."""
    trial_ms: Positive | None = None
    """Length that trials are padded to. By default it is found from its timing and 500 trials."""
    delay_ms: Range[Positive] | None = None
    """Length of the period that is its delay: a number or a range. By default, its own."""
    evidence: Many[Fraction] | None = None
    """Its coherences, as shares from 0 to 1, where it has any. By default, its own."""

    carried: ClassVar[tuple[Any, dict[str, Any]] | None] = None
    """In a study: what makes an environment that a user registered, and its arguments."""

    def draw(self, n: int, rng: np.random.Generator) -> Trials:
        layout, player = self._layout, self._player()
        player.seed(rng)
        episodes = player.episodes(n)
        if player.is_wrapped:  # its trials may come in blocks, which no network here can sense
            episodes = [episodes[k] for k in rng.permutation(n)]
        shape, answers = (n, layout.n_steps), layout.answers
        inputs = np.zeros((*shape, episodes[0].observations.shape[1]), np.float32)
        targets, mask = (
            np.zeros((*shape, answers.n_outputs), np.float32),
            np.zeros(shape, np.float32),
        )
        epochs = {name: np.zeros(shape, bool) for name in ("trial", *layout.periods, "decision")}
        for k, episode in enumerate(episodes):
            if (steps := len(episode.truth)) > layout.n_steps:
                raise InputError(
                    f"a trial of {self.name} lasts {steps * self.dt_ms:g} ms: raise trial_ms."
                )
            for name, span in (episode.periods | {"trial": slice(steps)}).items():
                epochs[name][k, span] = True
            inputs[k, :steps], targets[k, :steps] = episode.observations, answers.targets(episode)
            epochs["decision"][k, :steps] = response = answers.response(episode)
            mask[k, :steps] = np.where(response, 1, _BEFORE_THE_ANSWER * ~answers.unjudged(episode))
        if layout.delay:
            epochs["delay"] = epochs[layout.delay]
        metadata = neurogym_metadata.of(episodes, layout.variables, self._rivals, self.dt_ms)
        return Trials(inputs, targets, mask, epochs, metadata, self.dt_ms)

    def score(
        self, trials: Trials, outputs: Float[np.ndarray, "trial time output"]
    ) -> dict[str, Float[np.ndarray, " trial"]]:
        return self._layout.answers.score(trials, outputs)

    def chosen_output(
        self, trials: Trials, outputs: Float[np.ndarray, "trial time output"]
    ) -> Float[np.ndarray, " trial"]:
        rivals = np.array(self._rivals)
        return (
            1.0
            * rivals[time_average(outputs[:, :, rivals], trials.epochs["decision"]).argmax(axis=1)]
        )

    @property
    def chance(self) -> float:
        return self._layout.answers.chance

    def values_of(self, setting: str) -> Any:
        """As its trials have them, where they are left to the environment."""
        if (
            given := super().values_of(setting)
        ) is not None or setting not in self.example.metadata:
            return given
        values = np.abs(self.sample(_PROBE_TRIALS).metadata[setting])
        if setting == "delay_ms":
            return float(values.min()), float(values.max())
        return tuple(np.unique(values).tolist()) if self._has_coherences() else None

    def for_a_study(self) -> type[Task]:
        """Workers have not run a user's `register`, so its record travels in a class."""
        if self.carried or neurogym_episodes.is_neurogyms(spec := self._spec()):
            return type(self)
        maker = spec.entry_point
        carried = pkgutil.resolve_name(maker) if isinstance(maker, str) else maker, spec.kwargs
        return type(
            type(self).__name__, (type(self),), {"carried": carried, "__module__": "__main__"}
        )

    @property
    def _rivals(self) -> list[int]:
        answers = self._layout.answers
        has_one_choice = isinstance(answers, ChoiceAnswers) and len(answers.answers) == 1
        return next(iter(answers.answers.values())) if has_one_choice else []  # type: ignore[union-attr]

    @cached_property
    def _layout(self) -> _Layout:
        self._check_for_lost_periods()
        episodes = self._probe(_PROBE_TRIALS)
        space = self._player().environment.action_space
        answers = neurogym_answers.found_in(
            episodes, getattr(space, "n", None) and int(space.n), self.name
        )
        self._check_that_trials_stand_alone(episodes)
        self._check_timing(episodes)
        lengths = [len(episode.truth) for episode in episodes]
        steps = max(lengths) + (max(lengths) - min(lengths)) // 2
        steps = max(steps, self._longest_by_its_timing(episodes))
        steps = self.steps(self.trial_ms, "the trial") if self.trial_ms else steps
        return _Layout(
            limits.count(steps, "a trial's steps", limits.TRIAL_STEPS),
            list(dict.fromkeys(name for episode in episodes for name in episode.periods)),
            neurogym_metadata.delay_of(episodes[0]),
            answers,
            neurogym_metadata.shared_names(episodes),
        )

    def _longest_by_its_timing(self, episodes: list[GymTrial]) -> int:
        """The long tail of an exponential period may hold more than 500 trials show."""
        ends = {}
        for core in self._player().cores:
            for period, timing in core.timing.items():
                is_named = isinstance(timing, list | tuple) and timing[0] == "truncated_exponential"
                end = (
                    (*timing[1], np.inf, np.inf)[2] if is_named else getattr(timing, "vmax", np.inf)
                )
                if np.isfinite(end):
                    ends[period] = int(end // self.dt_ms)
        return max(
            len(each.truth) + sum(ends[p] - _length(each, p) for p in ends.keys() & each.periods)
            for each in episodes
        )

    def _probe(self, n: int, dt_ms: float | None = None, after: int = 0) -> list[GymTrial]:
        player = self._player(dt_ms)
        player.episodes(after)
        player.seed(seeds.generator(0, "probe"))
        return player.episodes(n)

    def _check_for_lost_periods(self) -> None:
        """A period that is shorter than one step vanishes, and its stimulus with it."""
        if self.dt_ms <= 1:
            return
        finely, shortest = self._probe(_FEW_TRIALS, dt_ms=1), {}
        for period in dict.fromkeys(period for episode in finely for period in episode.periods):
            lengths = [_length(episode, period) for episode in finely if period in episode.periods]
            if 0 < np.median(lengths) < self.dt_ms:
                shortest[period] = float(np.median(lengths))
        if shortest:
            period = min(shortest, key=shortest.__getitem__)
            works = next((step for step in _STEPS_TO_OFFER if step <= shortest[period]), 0.5)
            raise InputError(
                f"the period {period!r} of {self.name} lasts {shortest[period]:g} ms, which is "
                f"shorter than one step, so it would be lost. Give dt_ms = {works:g}."
            )

    def _check_that_trials_stand_alone(self, episodes: list[GymTrial]) -> None:
        for earlier in (7, 15, 23, 31):
            [first], usual = self._probe(1, after=earlier), episodes[0]
            if np.array_equal(first.observations, usual.observations) and not np.array_equal(
                first.truth, usual.truth
            ):
                raise InputError(
                    f"the right answer of {self.name} depends on earlier trials and their rewards, "
                    "but here each trial starts afresh."
                )
        for first, second in zip(episodes, self._probe(_FEW_TRIALS), strict=False):
            if not np.array_equal(first.observations, second.observations):
                raise InputError(
                    f"{self.name} does not repeat its trials from a seed, so no result would."
                )

    def _check_timing(self, episodes: list[GymTrial]) -> None:
        """Some environments work a period out for themselves, whatever they are told."""
        for period, asked in keyed(self._timing, self._player().cores[0].timing).items():
            spans = [episode.periods[period] for episode in episodes if period in episode.periods]
            if asked[0] == "until":
                holds = all(span.stop == asked[1] // self.dt_ms for span in spans)
            elif isinstance(asked[0], str):
                holds = any(span.stop > span.start for span in spans) or not np.any(asked[1])
            else:
                holds = {span.stop - span.start for span in spans} <= {
                    ms // self.dt_ms for ms in asked
                }
            if not (spans and holds):
                raise InputError(f"{self.name} does not follow the timing {asked} for {period!r}.")

    @cached_property
    def _timing(self) -> dict[str, list[Any]]:
        """From all three places where it can be given."""
        in_options = self.options.get("timing") or {}
        if not isinstance(in_options, dict):
            raise InputError("options: timing should be a table, such as { delay = 500 }.")
        timing = {name.lower(): list(as_list(v)) for name, v in (in_options | self.timing).items()}
        others = {key: value for key, value in self.options.items() if key != "timing"}
        untimed = neurogym_episodes.made(self._spec(), self.dt_ms, others)
        player = Player(untimed, self.name, {})
        keyed(timing, player.cores[0].timing)  # NeuroGym itself takes any key, and ignores it
        if self.delay_ms:
            [plain] = player.episodes(1)
            if (delay := neurogym_metadata.delay_of(plain)) is None:
                raise InputError(f"{self.name} has no delay to give delay_ms to.")
            low, high = (self.steps(ms, "the delay") for ms in self.delay_ms)
            timing[delay] = [steps * self.dt_ms for steps in range(low, high + 1)]
        return timing

    def _player(self, dt_ms: float | None = None) -> Player:
        # A single number stays one where NeuroGym had it so, since a list takes a random draw.
        as_given = {name.lower() for name in self.options.get("timing") or {}} - self.timing.keys()
        timing = {
            name: asked[0] if name in as_given and len(asked) == 1 else asked
            for name, asked in self._timing.items()
        }
        player = Player(self._environment(dt_ms or self.dt_ms), self.name, timing)
        if self.evidence:
            if not self._has_coherences():
                raise InputError(f"{self.name} has no coherences to give evidence to.")
            for core in player.cores:
                core.cohs = [100 * level for level in self.evidence]
        return player

    def _has_coherences(self) -> bool:
        player = Player(self._environment(self.dt_ms), self.name, {})
        in_percent = {"coh", "coh_1"} & player.episodes(1)[0].variables.keys()
        return bool(in_percent) and all(hasattr(core, "cohs") for core in player.cores)

    def _environment(self, dt_ms: float) -> Any:
        return neurogym_episodes.made(self._spec(), dt_ms, self.options)

    def _spec(self) -> Any:
        if self.carried:
            return neurogym_episodes.spec_of(self.name, *self.carried)
        return neurogym_episodes.registered(self.name)


def _length(episode: GymTrial, period: str) -> int:
    return episode.periods[period].stop - episode.periods[period].start

"""Making one of NeuroGym's environments, with its wrappers, and reading its trials."""

import dataclasses
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Float, Shaped

from stressrnn._util.errors import InputError, choose
from stressrnn._util.extras import require
from stressrnn._util.settings import keyed

_HARMLESS_WRAPPERS = ("OrderEnforcing", "PassiveEnvChecker", "TimeLimit", "ReactionTime")


@dataclasses.dataclass(frozen=True)
class GymTrial:
    observations: Float[np.ndarray, "time input"]
    truth: Shaped[np.ndarray, "time ..."]
    """The right action at each step."""
    periods: dict[str, slice]
    variables: dict[str, Any]


def registered(name: str) -> Any:
    """Gymnasium's record of an environment of NeuroGym's, or of one that a user registered."""
    registry = require("neurogym.envs.registration", extra="neurogym")
    known = registry.gym.envs.registry
    ours = registry.all_envs(collections=True)
    others = [key for key, spec in known.items() if not _is_gymnasiums(spec) and key not in ours]
    short = {
        key.partition(".")[2]: key for key in ours if key.startswith("perceptualdecisionmaking.")
    }
    chosen = choose(name, [*ours, *short, *others], "NeuroGym task")
    return known[short.get(chosen, chosen)]


def spec_of(name: str, maker: Any, arguments: dict[str, Any]) -> Any:
    gym = require("neurogym.envs.registration", extra="neurogym").gym
    return gym.envs.registration.EnvSpec(name, maker, kwargs=arguments)


def is_neurogyms(spec: Any) -> bool:
    return isinstance(spec.entry_point, str) and spec.entry_point.startswith("neurogym.")


def _is_gymnasiums(spec: Any) -> bool:
    home = spec.entry_point if isinstance(spec.entry_point, str) else spec.entry_point.__module__
    return home.startswith("gymnasium.")


def made(spec: Any, dt_ms: float, options: Mapping[str, Any]) -> Any:
    gym = require("neurogym.envs.registration", extra="neurogym").gym
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*render_modes")  # nothing is rendered here
            return gym.make(spec, disable_env_checker=True, dt=dt_ms, **options)
    except TypeError as error:
        raise InputError(f"options: {str(error).partition(' was raised')[0]}.") from None


class Player:
    """It draws whole trials, without acting in them."""

    def __init__(self, environment: Any, name: str, timing: Mapping[str, Any]) -> None:
        self.environment, self.name = environment, name
        self._layers = _layers_of(environment)
        self.cores = [layer for layer in self._layers if layer.unwrapped is layer]
        if not all(hasattr(core, "new_trial") for core in self.cores):
            raise InputError(f"{name} is not made of trials.")
        for wrapper in (layer for layer in self._layers if layer.unwrapped is not layer):
            changes_steps = type(wrapper).step.__qualname__ != "Wrapper.step"
            if changes_steps and type(wrapper).__name__ not in _HARMLESS_WRAPPERS:
                raise InputError(
                    f"{name} has the wrapper {type(wrapper).__name__}, which changes a trial while "
                    "it is played. Ours are drawn whole, before the network acts."
                )
        for core in self.cores:
            _refuse_a_known_flaw(core)
            core.timing.update(keyed(timing, core.timing))
        self._top = next(layer for layer in self._layers if hasattr(type(layer), "new_trial"))
        self._racing = next((w for w in self._layers if type(w).__name__ == "ReactionTime"), None)

    @property
    def is_wrapped(self) -> bool:
        return self._top is not self.cores[0]

    def seed(self, rng: np.random.Generator) -> None:
        """Each part gets its own. With the one that NeuroGym gives, stimuli come in twos."""
        schedules = [vars(layer)["schedule"] for layer in self._layers if "schedule" in vars(layer)]
        for part in (*self.cores, *schedules):
            part.seed(int(rng.integers(2**32)))

    def episodes(self, n: int) -> list[GymTrial]:
        return [self._next() for _ in range(n)]

    def _next(self) -> GymTrial:
        for core in self.cores:
            core.start_ind.clear()
        try:
            variables = self._top.new_trial()
        except ValueError as error:  # as for a period that must end before it starts
            raise InputError(f"{self.name} refuses its settings: {error}") from None
        core = self.environment.unwrapped
        if not hasattr(core, "gt"):
            raise InputError(f"{self.name} has no ground truth: it is learned from rewards alone.")
        if np.ndim(getattr(core, "ob", 0)) != 2:
            raise InputError(f"{self.name} has no vector of inputs.")
        periods = {name: slice(start, core.end_ind[name]) for name, start in core.start_ind.items()}
        episode = GymTrial(core.ob, core.gt, periods, dict(variables or {}))
        return _as_a_race(episode, self._racing.end_on_stimulus) if self._racing else episode


def _layers_of(environment: Any) -> list[Any]:
    """From the outside in. A wrapper may hold several environments."""
    own = vars(environment)
    inner = own.get("envs") or ([own["env"]] if "env" in own else [])
    return [environment, *(layer for each in inner for layer in _layers_of(each))]


def _as_a_race(episode: GymTrial, ends_with_the_stimulus: bool) -> GymTrial:
    """Under NeuroGym's wrapper ReactionTime, the answer is due from the stimulus's second step."""
    stimulus, decision = episode.periods["stimulus"], episode.periods["decision"]
    end, truth = stimulus.stop if ends_with_the_stimulus else decision.stop, episode.truth.copy()
    truth[stimulus.start + 1 :] = truth[decision.start]
    periods = {name: span for name, span in episode.periods.items() if span.stop <= stimulus.stop}
    periods["decision"] = slice(stimulus.start + 1, end)
    return GymTrial(episode.observations[:end], truth[:end], periods, episode.variables)


def _refuse_a_known_flaw(core: Any) -> None:
    if type(core).__name__ == "DelayMatchCategory" and len(core.theta) <= 2:
        raise InputError(
            "with two inputs in its ring, DelayMatchCategory shows only the cosine of each angle, "
            "which is the same in both categories. Give options = { dim_ring = 4 }, or more."
        )

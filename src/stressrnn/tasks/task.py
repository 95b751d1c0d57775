"""What every task is: settings, a way to draw trials, and a way to score outputs."""

import functools
import math
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, Literal

import numpy as np
from jaxtyping import Bool, Float, Integer

from stressrnn._util import limits, seeds
from stressrnn._util.errors import InputError, not_a, unknown
from stressrnn._util.settings import Positive, Settings, as_list
from stressrnn.tasks.trials import Trials, time_average

_BLOCK_TRIALS = 1000
_BLOCK_VALUES = 2**22
_REPEATED_TRIALS, _FINGERPRINT_TRIALS = 64, 256
_ONE_AT_A_TIME = threading.RLock()


class Task(Settings):
    """The base of every task. Declare your settings as annotated fields, and write `draw`.

    The default scoring takes each output as one choice, read during the epoch `decision`.

    Attributes:
        dt_ms: Length of one step.
        medians: The scores to sum up by their median over trials. The others are means.
        typical: How rates, drives, `mse` and `confidence` are summed up over trials.
        chance: The accuracy of a constant answer. Override it along with `score`.
        memoryless_accuracy: The accuracy that needs no memory, or None where that is not known.
        example: A few trials, which tell the task's shapes, epochs and metadata.
        n_inputs: Number of inputs.
        n_outputs: Number of outputs.
        n_steps: Steps in a trial.
        block_size: Trials that are drawn at a time.

    Example:
        >>> task.replace(delay_ms=2000).n_steps
        155
    """

    dt_ms: Positive = 20.0
    """Length of one step."""

    medians: ClassVar[tuple[str, ...]] = ()
    # Where trials are of a few kinds, as go and no-go are, a median would jump from one to another.
    typical: ClassVar[Literal["median", "interquartile mean"]] = "interquartile mean"
    keeps_state: ClassVar[bool] = False

    def __init__(self, /, **settings: Any) -> None:
        super().__init__(**settings)
        limits.count(self.n_inputs, "the number of inputs", limits.CHANNELS)
        limits.count(self.n_outputs, "the number of outputs", limits.CHANNELS)
        self._check_that_it_repeats()
        scores = self.scores  # a faulty score fails here, before any training
        for name in as_list(self.medians):
            if name == "accuracy":
                raise InputError("accuracy is always a mean. Its median is `accuracy_median`.")
            if name not in scores:
                raise unknown(name, scores, f"score in {type(self).__name__}.medians")
        if not 0 <= self.chance <= 1:
            raise InputError(f"{type(self).__name__}.chance must be a share from 0 to 1.")

    def draw(self, n: int, rng: np.random.Generator) -> Trials:
        """Make trials. This is the one method that a task must define.

        Args:
            n: How many.
            rng: The source of all chance.

        Returns:
            `Trials`, always with the same number of steps.

        Example:
            >>> len(task.draw(3, np.random.default_rng(0)))
            3
        """
        raise InputError(f"{type(self).__name__} must define draw(self, n, rng).")

    def score(
        self, trials: Trials, outputs: Float[np.ndarray, "trial time output"]
    ) -> dict[str, Float[np.ndarray, " trial"]]:
        """Judge a network's outputs.

        Args:
            trials: The trials.
            outputs: (trial, time, output).

        Returns:
            One number a trial for each score, by name. `accuracy` is required. It runs from 0 to 1,
            and is NaN where no answer is right.

        Example:
            >>> trials = task.replace(evidence=0.5).sample(2)
            >>> task.score(trials, trials.targets)["accuracy"].tolist()
            [1.0, 1.0]
        """
        if "decision" not in trials.epochs or self.n_outputs < 2:
            raise InputError(
                f"{type(self).__name__} needs its own score(): the default one compares two or "
                "more outputs during an epoch named 'decision'."
            )
        return score_choices(outputs, trials.targets, trials.epochs["decision"])

    def chosen_output(
        self, trials: Trials, outputs: Float[np.ndarray, "trial time output"]
    ) -> Float[np.ndarray, " trial"]:
        """Say which answer was given, for psychometric curves. Override it along with `score`.

        Args:
            trials: The trials.
            outputs: (trial, time, output).

        Returns:
            For each trial, the number of the chosen output, or NaN where none was chosen.

        Example:
            >>> trials = sr.analysis.clear_examples(task, seed=0)
            >>> task.chosen_output(trials, trials.targets).tolist()
            [1.0, 0.0]
        """
        largest = _largest(time_average(outputs, trials.epochs["decision"]))
        return np.where(largest.sum(axis=1) == 1, largest.argmax(axis=1), np.nan)

    def credit(
        self, trials: Trials, outputs: Float[np.ndarray, "trial time output"]
    ) -> dict[str, Float[np.ndarray, " trial"]]:
        """`score`, checked. A trial whose outputs are not finite is wrong."""
        finite = np.isfinite(outputs)
        clean = outputs if finite.all() else np.where(finite, outputs, 0)
        with self._turn():
            scores = {name: np.asarray(v, float) for name, v in self.score(trials, clean).items()}
        if trials is not self.example and set(scores) != set(self.scores):
            raise InputError(
                f"{type(self).__name__}.score gave {sorted(scores)} after {sorted(self.scores)}. "
                "Give every score each time, as NaN on the trials that lack it."
            )
        if "accuracy" not in scores:
            raise InputError(f"{type(self).__name__}.score must return 'accuracy'.")
        for name, values in scores.items():
            if values.shape != (len(trials),):
                raise InputError(
                    f"{type(self).__name__}.score must give one value per trial, but for "
                    f"{len(trials)} trials {name!r} has the shape {values.shape}."
                )
        outside = scores["accuracy"][np.abs(scores["accuracy"] - 0.5) > 0.5 + 1e-6]
        if len(outside):
            raise InputError(
                f"{type(self).__name__}.score gives an accuracy of {outside[0]:g}. It must be a "
                "share from 0 to 1, not a percentage."
            )
        if clean is not outputs:
            scores["accuracy"] = scores["accuracy"] * (finite.all(axis=2) | ~trials.valid).all(1)
        return scores

    def mean_accuracy(
        self, trials: Trials, outputs: Float[np.ndarray, "trial time output"]
    ) -> float:
        """Over the trials that have a right answer, and NaN if none has."""
        credit = self.credit(trials, outputs)["accuracy"]
        scored = credit[~np.isnan(credit)]
        return float(scored.mean()) if len(scored) else np.nan

    @property
    def chance(self) -> float:
        """The accuracy of a constant answer."""
        return 1 / self.n_outputs

    @property
    def memoryless_accuracy(self) -> float | None:
        """The accuracy that needs no memory, where that is known and above chance."""
        return None

    @functools.cached_property
    def example(self) -> Trials:
        """A few trials, which tell the task's shapes, epochs and metadata."""
        return self._checked_draw(2, seeds.generator(0, "example"))

    @functools.cached_property
    def scores(self) -> list[str]:
        """The names of what `score` gives."""
        return list(self.credit(self.example, self.example.targets))

    @functools.cached_property
    def fingerprint(self) -> dict[str, str]:
        """Hashes of a fixed sample of its `trials`, and of its `scores` on them.

        They change when the task does, even where the cause lies outside its own file.
        """
        rng = seeds.generator(0, "fingerprint")
        trials = self.block(min(_FINGERPRINT_TRIALS, self.block_size), rng)
        # In eighths, so that their sums are the same on every CPU.
        outputs = rng.integers(9, size=trials.targets.shape).astype(np.float32) / 8
        scores = {k: v.astype(np.float32).tolist() for k, v in self.credit(trials, outputs).items()}
        facts = self.chance, self.memoryless_accuracy
        summed_up = seeds.digest(scores, list(as_list(self.medians)), [str(fact) for fact in facts])
        return {"trials": trials.digest()[:16], "scores": summed_up[:16]}

    @property
    def n_inputs(self) -> int:
        return self.example.inputs.shape[2]

    @property
    def n_outputs(self) -> int:
        return self.example.targets.shape[2]

    @property
    def n_steps(self) -> int:
        return self.example.inputs.shape[1]

    @property
    def block_size(self) -> int:
        """Trials drawn at a time. It depends on the task alone, so seeds mean one thing."""
        values = self.n_steps * (self.n_inputs + self.n_outputs)
        return max(1, min(_BLOCK_TRIALS, _BLOCK_VALUES // values))

    def sample(self, n_trials: int, seed: int = 0) -> Trials:
        """Make test trials, which are never those of training.

        Args:
            n_trials: How many.
            seed: The same seed gives the same trials.

        Returns:
            `Trials`.

        Example:
            >>> task.sample(10).inputs.shape
            (10, 100, 3)
        """
        n_trials = limits.count(n_trials, "n_trials", limits.TRIALS)
        size = 8 * n_trials * self.n_steps * (self.n_inputs + self.n_outputs + 3)
        limits.check_memory(size, f"{n_trials:,} trials", "`evaluate` streams any number.")
        return Trials.join(list(self.blocks(n_trials, seed)))

    def blocks(self, n_trials: int, seed: int) -> Iterator[Trials]:
        """The trials of `sample`, a few at a time."""
        rng = seeds.generator(seed, "test trials")
        for start in range(0, n_trials, self.block_size):
            yield self.block(min(self.block_size, n_trials - start), rng)

    def block(self, n: int, rng: np.random.Generator) -> Trials:
        """`draw`, checked."""
        trials = self._checked_draw(n, rng)
        got = (*trials.inputs.shape[1:], trials.targets.shape[2])
        if got != (expected := (self.n_steps, self.n_inputs, self.n_outputs)):
            raise InputError(
                f"{type(self).__name__}.draw gave (steps, inputs, outputs) = {got} after "
                f"{expected}. Pad every trial to the longest possible one."
            )
        return trials

    def _turn(self) -> AbstractContextManager[Any]:
        """Cohorts run on several threads, and a task may keep a state, as NeuroGym's do."""
        keeps_none = type(self).__module__.startswith("stressrnn.") and not self.keeps_state
        return nullcontext() if keeps_none else _ONE_AT_A_TIME

    def _checked_draw(self, n: int, rng: np.random.Generator) -> Trials:
        with self._turn():
            trials = self.draw(n, rng)
        if not isinstance(trials, Trials) or len(trials) != n:
            raise InputError(f"{type(self).__name__}.draw(n, rng) must return Trials of length n.")
        return trials.of_step(self.dt_ms)

    def _check_that_it_repeats(self) -> None:
        if type(self).__module__.startswith("stressrnn."):
            return  # the tests check the shipped tasks
        n = min(_REPEATED_TRIALS, self.block_size)
        first, second = (self.block(n, seeds.generator(0, "repeat")) for _ in range(2))
        if first.digest() != second.digest():
            raise InputError(
                f"{type(self).__name__}.draw gives other trials for the same seed, so no result "
                "would repeat. Take all chance from `rng`, as in rng.integers, and none from "
                "np.random or random."
            )
        self.credit(first, first.targets)

    def steps(self, duration_ms: float, name: str) -> int:
        """Turn a duration into whole steps, rounding down.

        Args:
            duration_ms: At least one step.
            name: What to call it in an error.

        Returns:
            The number of steps.

        Example:
            >>> task.steps(250, "the stimulus")
            12
        """
        steps = duration_ms / self.dt_ms + 1e-9
        if steps < 1:
            raise InputError(
                f"{name} lasts {duration_ms:g} ms, which is shorter than one step "
                f"(dt_ms = {self.dt_ms:g})."
            )
        if steps > limits.TRIAL_STEPS:
            raise InputError(
                f"{name} lasts {steps:,.0f} steps; a trial's limit is {limits.TRIAL_STEPS:,}."
            )
        return math.floor(steps)

    def draw_steps(
        self, duration_ms: Any, name: str, n: int, rng: np.random.Generator
    ) -> tuple[Integer[np.ndarray, " trial"], int]:
        """A length or a range of lengths, as each trial's steps and the most that any can have."""
        ends = as_list(duration_ms)
        low, high = self.steps(ends[0], name), self.steps(ends[-1], name)
        return rng.integers(low, high + 1, n, dtype=np.int32), high

    def values_of(self, setting: str) -> Any:
        """The range or the levels that a setting takes, or None if the task has no such setting."""
        return getattr(self, setting, None)

    def for_a_study(self) -> type["Task"]:
        """The class to send to a study's workers."""
        return type(self)


def check_task(given: object) -> None:
    if not isinstance(given, Task):
        raise not_a("a task", given)


def score_choices(
    outputs: Float[np.ndarray, "trial time choice"],
    targets: Float[np.ndarray, "trial time choice"],
    decision: Bool[np.ndarray, "trial time"],
) -> dict[str, Float[np.ndarray, " trial"]]:
    """The largest mean output is the answer. Equal outputs share the credit."""
    chosen, right = (_largest(time_average(x, decision)) for x in (outputs, targets))
    share = (chosen & right).sum(axis=1) / np.maximum(chosen.sum(axis=1), 1)
    return {
        "accuracy": np.where(right.sum(axis=1) == 1, share, np.nan),
        "confidence": time_average(_margin(outputs), decision),
    }


def _largest(values: Float[np.ndarray, "trial choice"]) -> Bool[np.ndarray, "trial choice"]:
    return values == functools.reduce(np.maximum, values.T)[:, None]  # faster than max(axis=1)


def _margin(outputs: Float[np.ndarray, "trial time choice"]) -> Float[np.ndarray, "trial time"]:
    """Winner minus runner-up at each step."""
    best, second = outputs[:, :, 0], np.full(outputs.shape[:2], -np.inf, outputs.dtype)
    for k in range(1, outputs.shape[2]):
        second = np.maximum(second, np.minimum(best, outputs[:, :, k]))
        best = np.maximum(best, outputs[:, :, k])
    return best - second

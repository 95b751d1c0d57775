"""The parts that delayed-response tasks share: a timeline, noisy inputs and the loss mask."""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

from stressrnn import limits
from stressrnn.errors import InputError
from stressrnn.settings import Fraction, NonNegative, Positive, Range
from stressrnn.tasks.task import Task
from stressrnn.tasks.trials import Trials

Epochs = dict[str, Bool[np.ndarray, "trial time"]]


class EpochTask(Task):
    """A task that runs from `fixation`, through epochs of its own, to a `decision`.

    Write `draw` with `timeline` and `assemble`.
    """

    trial_ms: Positive = 2000.0
    """Length of a trial. One that needs longer grows."""
    fixation_ms: Positive = 400.0
    """Length of the fixation epoch."""
    stimulus_ms: Positive = 250.0
    """Length of each stimulus."""
    delay_ms: Range[Positive] = (400.0, 900.0)
    """Length of the delay: a number, or a range drawn uniformly in whole steps."""
    decision_ms: Positive = 220.0
    """Shortest decision epoch."""
    fixation_input: bool = True
    """Whether input 0 is on until the decision."""
    baseline_input: float = 0.2
    """Added to every input."""
    input_noise: Range[NonNegative] = (0.01, 0.05)
    """SD of the input noise, drawn log-uniformly for each trial."""
    input_noise_scale: NonNegative = 1.0
    """Multiplies the input noise."""
    early_weight: Fraction = 0.01
    """Weight of the loss between fixation and decision."""

    def timeline(
        self, n: int, rng: np.random.Generator, **durations_ms: float | tuple[float, float]
    ) -> Epochs:
        """`fixation`, then the given epochs in order, then `decision` to the trial's end."""
        edges, latest = [np.zeros(n, np.int32)], 0
        for name, duration in {"fixation": self.fixation_ms, **durations_ms}.items():
            ends = duration if isinstance(duration, tuple) else (duration, duration)
            low, high = (self.steps(ms, f"the epoch {name!r}") for ms in ends)
            edges.append(edges[-1] + rng.integers(low, high + 1, n, dtype=np.int32))
            latest += high
        usual = self.steps(self.trial_ms, "the trial")
        shortest = self.steps(self.decision_ms, "the epoch 'decision'")
        edges.append(np.maximum(usual, edges[-1] + shortest))
        steps = limits.count(max(usual, latest + shortest), "a trial's steps", limits.TRIAL_STEPS)
        before = [np.arange(steps, dtype=np.int32) < edge[:, None] for edge in edges]
        names = ["fixation", *durations_ms, "decision"]
        return {name: before[k + 1] & ~before[k] for k, name in enumerate(names)}

    def assemble(
        self,
        rng: np.random.Generator,
        epochs: Epochs,
        channels: Sequence[Float[np.ndarray, "trial time"] | Bool[np.ndarray, "trial time"]],
        answer: Float[np.ndarray, "trial output"],
        **metadata: np.ndarray,
    ) -> Trials:
        """Trials with the fixation input before `channels`, and `answer` as the decision's target.

        Metadata named `remembered` is what the memory decoder reads out, and `evidence` is the
        axis of a psychometric curve.
        """
        decision = epochs["decision"]
        n, steps = decision.shape
        waiting = np.arange(steps) < decision.argmax(axis=1)[:, None]
        signals = [waiting, *channels] if self.fixation_input else channels

        inputs = rng.standard_normal((n, steps, len(signals)), dtype=np.float32)
        inputs *= self._noise_sd(n, rng).astype(np.float32)[:, None, None]
        inputs += np.float32(self.baseline_input)
        for k, signal in enumerate(signals):
            inputs[:, :, k] += signal.astype(np.float32)
        np.maximum(inputs, 0, out=inputs)
        inputs[~(waiting | decision)] = 0

        targets = np.empty((n, steps, answer.shape[1]), np.float32)
        for k, column in enumerate(answer.astype(np.float32).T):
            targets[:, :, k] = decision * column[:, None]
        mask = np.maximum(epochs["fixation"] | decision, np.float32(self.early_weight))
        if "delay" in epochs:
            metadata["delay_ms"] = epochs["delay"].sum(axis=1) * self.dt_ms
        return Trials(inputs, targets, mask, epochs, metadata, self.dt_ms)

    def _noise_sd(self, n: int, rng: np.random.Generator) -> Float[np.ndarray, " trial"]:
        low, high = self.input_noise
        if low == 0 < high:
            raise InputError("input_noise: a log-uniform range cannot start at 0.")
        spread = math.log(high / low) if low else 0.0
        return self.input_noise_scale * low * np.exp(spread * rng.random(n))


def choice(index: np.ndarray, n_choices: int = 2) -> Float[np.ndarray, "trial output"]:
    """One-hot answers."""
    return np.eye(n_choices)[index.astype(int)]

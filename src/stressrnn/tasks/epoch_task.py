"""The parts that delayed-response tasks share: a timeline, noisy inputs and the loss mask."""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float, Shaped

from stressrnn._util import limits
from stressrnn._util.errors import InputError
from stressrnn._util.settings import Duration, Fraction, NonNegative, Positive, Range
from stressrnn.tasks.task import Task
from stressrnn.tasks.trials import Trials

Epochs = dict[str, Bool[np.ndarray, "trial time"]]


class EpochTask(Task):
    """A task that runs from `fixation`, through epochs of its own, to a `decision`.

    Write its `draw` with `timeline` and `assemble`.

    Example:
        >>> class Side(sr.tasks.EpochTask):
        ...     def draw(self, n, rng):
        ...         epochs = self.timeline(n, rng, cue=self.stimulus_ms, delay=self.delay_ms)
        ...         right = rng.random(n) < 0.5
        ...         cue = epochs["cue"] * right[:, None]
        ...         return self.assemble(rng, epochs, [cue], sr.tasks.choice(right))
        >>> Side().n_inputs
        2
    """

    trial_ms: Duration = 2000.0
    """Length of a trial. One that needs longer grows. Each length here can be a range."""
    fixation_ms: Duration = 400.0
    """Length of the fixation epoch."""
    stimulus_ms: Duration = 250.0
    """Length of each stimulus."""
    delay_ms: Range[Positive] = (400.0, 900.0)
    """Length of the delay: a number, or a range drawn uniformly in whole steps."""
    decision_ms: Duration = 220.0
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
        """Lay out `fixation`, then your epochs in order, then `decision` to the trial's end.

        Args:
            n: Number of trials.
            rng: The one that `draw` was given.
            **durations_ms: Each epoch's length, by its name: a number, or a range `(low, high)`.

        Returns:
            For each epoch, an array (trial, time) that is true on its steps.

        Example:
            >>> list(task.timeline(2, np.random.default_rng(0), cue=200, delay=(400, 900)))
            ['fixation', 'cue', 'delay', 'decision']
        """
        edges, latest = [np.zeros(n, np.int32)], 0
        for name, duration in {"fixation": self.fixation_ms, **durations_ms}.items():
            lengths, longest = self.draw_steps(duration, f"the epoch {name!r}", n, rng)
            edges.append(edges[-1] + lengths)
            latest += longest
        usual, longest_trial = self.draw_steps(self.trial_ms, "the trial", n, rng)
        decision, longest = self.draw_steps(self.decision_ms, "the epoch 'decision'", n, rng)
        edges.append(np.maximum(usual, edges[-1] + decision))
        steps = limits.count(
            max(longest_trial, latest + longest), "a trial's steps", limits.TRIAL_STEPS
        )
        before = [np.arange(steps, dtype=np.int32) < edge[:, None] for edge in edges]
        names = ["fixation", *durations_ms, "decision"]
        return {name: before[k + 1] & ~before[k] for k, name in enumerate(names)}

    def assemble(
        self,
        rng: np.random.Generator,
        epochs: Epochs,
        channels: Sequence[Shaped[np.ndarray, "trial time"]],
        answer: Shaped[np.ndarray, "trial output"],
        **metadata: Shaped[np.ndarray, "trial ..."],
    ) -> Trials:
        """Make trials from their signals, adding the fixation input, noise and the loss mask.

        Args:
            rng: The one that `draw` was given.
            epochs: From `timeline`.
            channels: The signal of each input after fixation's, (trial, time).
            answer: The outputs' target during the decision, (trial, output).
            **metadata: What varies from trial to trial. `remembered` is what `decode` reads out,
                and `evidence` is the axis of a psychometric curve.

        Returns:
            `Trials`.

        Example:
            >>> rng = np.random.default_rng(0)
            >>> epochs = task.timeline(2, rng, cue=200)
            >>> task.assemble(rng, epochs, [epochs["cue"]], np.eye(2)).inputs.shape
            (2, 100, 2)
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


def choice(
    index: Shaped[np.ndarray, " trial"], n_choices: int = 2
) -> Float[np.ndarray, "trial output"]:
    """Turn the number of each trial's right choice into targets for the outputs.

    Args:
        index: For each trial, from 0. False and true are 0 and 1.
        n_choices: Number of outputs.

    Returns:
        (trial, output), with 1 for the right choice and 0 for the others.

    Example:
        >>> sr.tasks.choice(np.array([True, False])).tolist()
        [[0.0, 1.0], [1.0, 0.0]]
    """
    return np.eye(n_choices)[index.astype(int)]

"""A two-choice task in which the network decides when to answer."""

import numpy as np
from jaxtyping import Float

from stressrnn._util.settings import Duration, Fraction, Many, NonNegative, Positive, Range
from stressrnn.tasks.epoch_task import choice
from stressrnn.tasks.task import Task
from stressrnn.tasks.trials import Trials

Outputs = Float[np.ndarray, "trial time output"]
PerTrial = Float[np.ndarray, " trial"]


class ReactionTime(Task):
    """Two noisy inputs come on and stay on. Output k reports that input k is the stronger.

    The network answers at the first step on which one output leads the other by `bound`, as in
    Song, Yang and Wang (2016). An answer before the stimulus is wrong, and so is none at all.
    """

    trial_ms: Duration = 2000.0
    """Length of a trial."""
    fixation_ms: Range[Positive] = (200.0, 500.0)
    """The wait for the stimulus: a number, or a range drawn uniformly in whole steps."""
    evidence: Many[Fraction] = (0.032, 0.064, 0.128, 0.256, 0.512)
    """The differences between the two inputs, each equally likely."""
    input_noise: NonNegative = 0.1
    """SD of each input's noise, drawn afresh at every step."""
    baseline_input: float = 0.2
    """Added to both inputs."""
    grace_ms: Duration = 200.0
    """The first part of the stimulus, in which the loss asks for no answer."""
    bound: Positive = 0.5
    """The lead of one output over the other at which the network has answered."""

    def draw(self, n: int, rng: np.random.Generator) -> Trials:
        onset, latest = self.draw_steps(self.fixation_ms, "the epoch 'fixation'", n, rng)
        grace, longest_grace = self.draw_steps(self.grace_ms, "grace_ms", n, rng)
        length, longest = self.draw_steps(self.trial_ms, "the trial", n, rng)
        step = np.arange(max(longest, latest + longest_grace + 1))
        waiting, asked = step < onset[:, None], step >= (onset + grace)[:, None]
        shown = ~waiting & (step < np.maximum(length, onset + grace + 1)[:, None])

        evidence = rng.choice(self.evidence, n) * rng.choice([-1, 1], n)
        strengths = (1 + np.outer(evidence, [-1, 1])) / 2
        noise = self.input_noise * rng.standard_normal((n, len(step), 2), dtype=np.float32)
        inputs = self.baseline_input + shown[:, :, None] * strengths[:, None] + noise

        answer = np.where(evidence[:, None] == 0, 0.5, choice(evidence > 0))
        return Trials(
            inputs=np.maximum(inputs, 0),
            targets=shown[:, :, None] * answer[:, None],
            mask=(waiting | asked).astype(np.float32),
            epochs={"fixation": waiting, "decision": shown},
            metadata={"evidence": evidence},
        )

    def score(self, trials: Trials, outputs: Outputs) -> dict[str, PerTrial]:
        chosen, reaction_ms = self._answers(trials, outputs)
        evidence = trials.metadata["evidence"]
        return {
            "accuracy": np.where(evidence == 0, np.nan, chosen == (evidence > 0)),
            "reaction_ms": reaction_ms,
            "answered": 1.0 * ~np.isnan(chosen),
        }

    def chosen_output(self, trials: Trials, outputs: Outputs) -> PerTrial:
        return self._answers(trials, outputs)[0]

    def _answers(self, trials: Trials, outputs: Outputs) -> tuple[PerTrial, PerTrial]:
        """Each choice and its time from the stimulus. Both are NaN unless it came in time."""
        lead = outputs[:, :, 1] - outputs[:, :, 0]
        crossed = (np.abs(lead) >= self.bound) & trials.valid
        trial, first = np.arange(len(trials)), crossed.argmax(axis=1)
        steps_seen = first + 1 - trials.epochs["fixation"].sum(axis=1)
        in_time = crossed.any(axis=1) & (steps_seen > 0)
        return (
            np.where(in_time, lead[trial, first] > 0, np.nan),
            np.where(in_time, steps_seen * self.dt_ms, np.nan),
        )

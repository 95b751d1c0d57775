"""A context-dependent decision, after Mante, Sussillo, Shenoy and Newsome (2013)."""

import numpy as np

from stressrnn._util.settings import Duration, Fraction, Many, Positive, Range
from stressrnn.tasks.epoch_task import EpochTask, choice
from stressrnn.tasks.trials import Trials


class ContextDecision(EpochTask):
    """Two features each favour one of two choices, and a cue says which feature counts.

    Inputs are fixation, two for each feature, and the two cues, which stay on until the decision.
    """

    stimulus_ms: Duration = 740.0
    """Length of the stimulus."""
    delay_ms: Range[Positive] = (100.0, 500.0)
    """Length of the delay: a number, or a range drawn uniformly in whole steps."""
    evidence: Many[Fraction] = (0.04, 0.08, 0.16, 0.32)
    """The differences between a feature's two inputs, each equally likely."""

    def draw(self, n: int, rng: np.random.Generator) -> Trials:
        epochs = self.timeline(n, rng, stimulus=self.stimulus_ms, delay=self.delay_ms)
        context = rng.integers(2, size=n)
        features = rng.choice(self.evidence, (2, n)) * rng.choice([-1, 1], (2, n))
        cued, ignored = features[context, np.arange(n)], features[1 - context, np.arange(n)]
        waiting = epochs["fixation"] | epochs["stimulus"] | epochs["delay"]
        channels = [
            epochs["stimulus"] * (1 + side * feature[:, None]) / 2
            for feature in features
            for side in (-1, 1)
        ]
        channels += [waiting & (context == k)[:, None] for k in range(2)]
        answer = np.where(cued[:, None] == 0, 0.5, choice(cued > 0))
        metadata = {"context": context, "evidence": cued, "distractor": ignored}
        return self.assemble(rng, epochs, channels, answer, **metadata, remembered=cued)

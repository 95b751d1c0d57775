"""Delayed match-to-sample: is the second stimulus the one shown before the delay?"""

import numpy as np
from pydantic import Field

from stressrnn.tasks.epoch_task import EpochTask, choice
from stressrnn.tasks.trials import Trials


class MatchToSample(EpochTask):
    """Inputs are fixation and one per stimulus. Output 0 reports a match, and output 1 none."""

    n_stimuli: int = Field(2, ge=2, le=100)
    """Number of different stimuli."""

    def draw(self, n: int, rng: np.random.Generator) -> Trials:
        shown = self.stimulus_ms
        epochs = self.timeline(n, rng, sample=shown, delay=self.delay_ms, test=shown)
        sample, match = rng.integers(self.n_stimuli, size=n), rng.random(n) < 0.5
        other = (sample + rng.integers(1, self.n_stimuli, n)) % self.n_stimuli
        test = np.where(match, sample, other)
        channels = [
            epochs["sample"] & (sample == k)[:, None] | epochs["test"] & (test == k)[:, None]
            for k in range(self.n_stimuli)
        ]
        metadata = {"test": test, "match": match, "remembered": sample}
        return self.assemble(rng, epochs, channels, choice(~match), **metadata)

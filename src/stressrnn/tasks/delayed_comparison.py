"""The paper's task: which of two stimuli, separated by a delay, was larger?"""

from typing import Annotated

import numpy as np

from stressrnn._util.errors import InputError
from stressrnn._util.settings import FirstDefault, Many, NonNegative, Range
from stressrnn.tasks.epoch_task import EpochTask
from stressrnn.tasks.trials import Trials


class DelayedComparison(EpochTask):
    """Inputs are fixation, S1 and S2. Output 0 reports S1 > S2, and output 1 reports S2 > S1.

    Ties have the target (0.5, 0.5), and are never scored.
    """

    typical = "median"  # as in the paper. Its stimuli vary smoothly from trial to trial.

    input_noise_scale: Annotated[NonNegative, FirstDefault(1.0)] = 3.162
    """Multiplies the input noise. 3.162 is sqrt(2 / alpha) for the default network."""
    amplitude: Range[NonNegative] = (0.2, 1.2)
    """Bounds of both stimuli."""
    evidence: Many[NonNegative] = (0.0, 0.032, 0.064, 0.128, 0.256, 0.512)
    """The values of |S2 - S1|, each equally likely."""

    def draw(self, n: int, rng: np.random.Generator) -> Trials:
        low, high = self.amplitude
        if max(self.evidence) >= high - low:
            raise InputError(
                f"evidence {max(self.evidence):g} does not fit between the amplitudes "
                f"{low:g} and {high:g}."
            )
        shown = self.stimulus_ms
        epochs = self.timeline(n, rng, s1=shown, delay=self.delay_ms, s2=shown)
        difference = rng.choice(self.evidence, n) * rng.choice([-1, 1], n)
        s1 = rng.uniform(low + np.maximum(0, -difference), high - np.maximum(0, difference))
        s2 = s1 + difference
        second_larger = (np.sign(difference) + 1) / 2
        return self.assemble(
            rng,
            epochs,
            channels=[epochs["s1"] * s1[:, None], epochs["s2"] * s2[:, None]],
            answer=np.stack([1 - second_larger, second_larger], axis=1),
            s1=s1,
            s2=s2,
            evidence=difference,
            remembered=s1,
        )

    @property
    def memoryless_accuracy(self) -> float | None:
        """The accuracy of comparing S2 alone with the middle of the amplitudes."""
        width = self.amplitude[1] - self.amplitude[0]
        scored = [min(1, width / 2 / (width - d)) for d in self.evidence if d > 0]
        return sum(scored) / len(scored) if scored else None

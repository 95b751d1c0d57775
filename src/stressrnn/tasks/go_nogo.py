"""Go/no-go: respond after the delay if there was a stimulus, and otherwise stay silent."""

import numpy as np
from jaxtyping import Float

from stressrnn.tasks.epoch_task import EpochTask
from stressrnn.tasks.trials import Trials, time_average


class GoNoGo(EpochTask):
    """Inputs are fixation and the stimulus. A mean output above 0.5 is a response."""

    def draw(self, n: int, rng: np.random.Generator) -> Trials:
        epochs = self.timeline(n, rng, stimulus=self.stimulus_ms, delay=self.delay_ms)
        go = rng.random(n) < 0.5
        stimulus = epochs["stimulus"] & go[:, None]
        return self.assemble(rng, epochs, [stimulus], go[:, None], go=go, remembered=go)

    def score(
        self, trials: Trials, outputs: Float[np.ndarray, "trial time output"]
    ) -> dict[str, Float[np.ndarray, " trial"]]:
        decision, above = trials.epochs["decision"], outputs[:, :, 0] - 0.5
        wanted = np.where(trials.metadata["go"], 1, -1)
        return {
            "accuracy": (1 + wanted * np.sign(time_average(above, decision))) / 2,
            "confidence": time_average(2 * np.abs(above), decision),
        }

    @property
    def chance(self) -> float:
        return 0.5

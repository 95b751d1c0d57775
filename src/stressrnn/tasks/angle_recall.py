"""Recall of an angle after a delay: a memory on a ring."""

import numpy as np
from jaxtyping import Float
from pydantic import Field

from stressrnn._util.settings import Positive
from stressrnn.tasks.epoch_task import EpochTask
from stressrnn.tasks.trials import Trials, time_average


class AngleRecall(EpochTask):
    """Inputs are fixation and a ring of tuned channels; the outputs are a ring like it.

    The answer is the angle of the outputs' population vector. `angular_error` is that of its
    mean over the decision epoch, in degrees. `drift` is how fast it turns between the first and
    second halves of that epoch, in degrees a second.
    """

    n_channels: int = Field(8, ge=3, le=360)
    """Channels in each ring."""
    concentration: Positive = 2.0
    """Sharpness of the von Mises tuning curves."""
    tolerance_deg: float = Field(30.0, gt=0, lt=180)
    """Largest error that counts as correct."""

    medians = ("angular_error", "drift")

    def draw(self, n: int, rng: np.random.Generator) -> Trials:
        epochs = self.timeline(n, rng, stimulus=self.stimulus_ms, delay=self.delay_ms)
        angle = rng.uniform(0, 2 * np.pi, n)
        bump = np.exp(self.concentration * (np.cos(angle[:, None] - self._preferred) - 1))
        channels = [epochs["stimulus"] * height[:, None] for height in bump.T]
        remembered = np.stack([np.cos(angle), np.sin(angle)], axis=1)
        return self.assemble(rng, epochs, channels, bump, angle=angle, remembered=remembered)

    def score(
        self, trials: Trials, outputs: Float[np.ndarray, "trial time output"]
    ) -> dict[str, Float[np.ndarray, " trial"]]:
        decision = trials.epochs["decision"]
        steps = decision.sum(axis=1)
        early = decision & (decision.cumsum(axis=1) <= (steps[:, None] + 1) // 2)
        whole, first, second = (
            time_average(outputs, when) @ np.exp(1j * self._preferred)
            for when in (decision, early, decision & ~early)
        )
        error = _degrees_between(np.angle(whole), trials.metadata["angle"])
        turned = _degrees_between(np.angle(second), np.angle(first))
        return {
            "accuracy": (error <= self.tolerance_deg).astype(float),
            "angular_error": error,
            "drift": turned / (steps / 2 * self.dt_ms / 1000),
        }

    @property
    def chance(self) -> float:
        return self.tolerance_deg / 180

    @property
    def _preferred(self) -> Float[np.ndarray, " channel"]:
        return np.linspace(0, 2 * np.pi, self.n_channels, endpoint=False)


def _degrees_between(
    a: Float[np.ndarray, " trial"], b: Float[np.ndarray, " trial"]
) -> Float[np.ndarray, " trial"]:
    return np.degrees(np.abs((a - b + np.pi) % (2 * np.pi) - np.pi))

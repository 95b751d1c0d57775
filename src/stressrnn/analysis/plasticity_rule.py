"""Stress from within: a stressor drives a slow variable, which gates plasticity of I to E synapses.

This model is ours, not the paper's. With the stressor s at 1 or 0, per trial,

    dc = (s - c) / slow_trials
    dw = rate * c * w * (r_post / R_E) * (r_pre / R_I) - (w - w0) / decay_trials

where w is the size of an I to E synapse and w0 its first size, r is a unit's mean rate in the
trial, and R a population's mean rate before the stressor. While it lasts, the stressor also adds
`stressor_input` to every input.
"""

from pydantic import Field

from stressrnn.settings import NonNegative, Positive, Settings

BLOCK = 20
"""Trials between updates of the weights."""


class Rule(Settings):
    rate: NonNegative = 2e-4
    """Growth of a synapse per trial, at full gating and average rates."""
    stressor_input: float = 0.05
    """Added to every input while the stressor lasts."""
    slow_trials: Positive = 200.0
    """Time constant of the slow variable."""
    decay_trials: Positive = 4000.0
    """Time constant with which a synapse returns to its first size."""
    stressor_trials: int = Field(2000, ge=BLOCK, le=1_000_000, multiple_of=BLOCK)
    """How long the stressor lasts."""
    rest_trials: int = Field(4000, ge=BLOCK, le=1_000_000, multiple_of=BLOCK)
    """How long the network is followed after it."""

"""Stress: what is changed in a circuit, by how much, and when."""

from stressrnn.stress.combined import Stress
from stressrnn.stress.functions import add_noise, lasting, named, scale_gain, scale_weights, silence
from stressrnn.stress.names import OPERATORS, SCALINGS, label
from stressrnn.stress.own import Change, OwnOperator

__all__ = [
    "OPERATORS",
    "SCALINGS",
    "Change",
    "OwnOperator",
    "Stress",
    "add_noise",
    "label",
    "lasting",
    "named",
    "scale_gain",
    "scale_weights",
    "silence",
]

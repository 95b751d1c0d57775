"""Experiments by the names that study files use."""

from stressrnn.experiments.delay import Delay
from stressrnn.experiments.energy import Energy
from stressrnn.experiments.experiment import Experiment
from stressrnn.experiments.geometry import Geometry
from stressrnn.experiments.mechanisms import Mechanisms
from stressrnn.experiments.psychometric import Psychometric
from stressrnn.experiments.stress_response import StressResponse
from stressrnn.experiments.topology import Topology
from stressrnn.experiments.tradeoff import Tradeoff

_ALL: tuple[type[Experiment], ...] = (
    *(StressResponse, Psychometric, Delay, Mechanisms, Tradeoff, Geometry, Energy, Topology),
)
KINDS = {experiment.kind: experiment for experiment in _ALL}

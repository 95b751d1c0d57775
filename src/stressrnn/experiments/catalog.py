"""Experiments by the names that study files use."""

from stressrnn.experiments.combinations import Combinations
from stressrnn.experiments.decoding import Decoding
from stressrnn.experiments.delay import Delay
from stressrnn.experiments.energy import Energy
from stressrnn.experiments.experiment import Experiment
from stressrnn.experiments.fixed_points import FixedPoints
from stressrnn.experiments.geometry import Geometry
from stressrnn.experiments.mechanisms import Mechanisms
from stressrnn.experiments.plasticity import Plasticity
from stressrnn.experiments.psychometric import Psychometric
from stressrnn.experiments.recovery import Recovery
from stressrnn.experiments.screen import Screen
from stressrnn.experiments.specificity import Specificity
from stressrnn.experiments.stress_response import StressResponse
from stressrnn.experiments.sweep import Sweep
from stressrnn.experiments.topology import Topology
from stressrnn.experiments.topology_nulls import TopologyNulls
from stressrnn.experiments.tradeoff import Tradeoff
from stressrnn.experiments.training_controls import TrainingControls
from stressrnn.experiments.untrained import Untrained

_ALL: tuple[type[Experiment], ...] = (
    *(StressResponse, Psychometric, Delay, Mechanisms, Tradeoff, Geometry, Energy, Topology),
    *(FixedPoints, Decoding, Screen),
    *(TrainingControls, Specificity, Untrained, TopologyNulls, Sweep),
    *(Combinations, Recovery, Plasticity),
)
KINDS = {experiment.kind: experiment for experiment in _ALL}

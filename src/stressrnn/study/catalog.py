"""The built-in experiments, by the names that study files use. A new one takes one line here."""

import pkgutil
from collections.abc import Iterator, Mapping

from stressrnn.experiments.experiment import Experiment

_PLACES = {
    "stress_response": "experiments.paper.stress_response:StressResponse",
    "psychometric": "experiments.paper.psychometric:Psychometric",
    "delay": "experiments.paper.delay:Delay",
    "mechanisms": "experiments.paper.mechanisms:Mechanisms",
    "tradeoff": "experiments.paper.tradeoff:Tradeoff",
    "geometry": "experiments.paper.geometry:PopulationGeometry",
    "energy": "experiments.paper.energy:Energy",
    "topology": "experiments.paper.topology:Topology",
    "fixed_points": "experiments.open_questions.fixed_points:FixedPoints",
    "decoding": "experiments.controls.decoding:Decoding",
    "screen": "experiments.open_questions.screen:MechanismScreen",
    "training_controls": "experiments.controls.training_controls:TrainingControls",
    "specificity": "experiments.controls.specificity:Specificity",
    "untrained": "experiments.controls.untrained:Untrained",
    "topology_nulls": "experiments.controls.topology_nulls:TopologyNulls",
    "stability": "experiments.controls.stability:Stability",
    "importance": "experiments.controls.importance:Importance",
    "behaviour": "experiments.open_questions.behaviour:Behaviour",
    "dose_response": "experiments.open_questions.dose_response:DoseResponse",
    "sweep": "replication.sweep:Sweep",
    "recipes": "experiments.controls.recipes:Recipes",
    "combinations": "experiments.open_questions.combinations:Combinations",
    "recovery": "experiments.open_questions.recovery:Recovery",
    "plasticity": "experiments.open_questions.plasticity:Plasticity",
}


class _Catalog(Mapping[str, type[Experiment]]):
    """Loads each experiment when it is first asked for."""

    def __getitem__(self, kind: str) -> type[Experiment]:
        return pkgutil.resolve_name(f"stressrnn.{_PLACES[kind]}")

    def __iter__(self) -> Iterator[str]:
        return iter(_PLACES)

    def __len__(self) -> int:
        return len(_PLACES)


KINDS = _Catalog()

"""Reading the plan of a run folder of format 1. Its networks and results need no change."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from stressrnn._util.errors import InputError

# Its plans do not say which measurements they asked for. All were at version 1.
_MEASUREMENTS = {
    "stress_response": ("Evaluation", "ExampleTrial"),
    "geometry": ("Displacement", "Trajectories"),
    "topology": ("Graph",),
    "fixed_points": ("Search",),
    "decoding": ("Decode",),
    "training_controls": ("Evaluation", "Graph"),
    "topology_nulls": ("Graph", "Nulls"),
    "sweep": ("Evaluation", "Displacement", "Graph"),
    "combinations": ("Evaluation", "Paired"),
    "recovery": ("Relearning",),
    "plasticity": ("Episode",),
    "own": ("OwnMeasurement",),
}
_OPERATOR_KEYS = ("stress", "partners", "candidates", "also", "trained_under")
_SUM_IN_AN_EPOCH = re.compile(r"([^()@]*\+[^()@]*)@([^()@]*)")
_PAIR_IN_AN_EPOCH = re.compile(r"([^()@]*)@([^()@]*)\+([^()@]*)@\2")


def upgraded(plan: dict[str, Any]) -> dict[str, Any]:
    """The same plan as format 2 would hold it, marked `unchecked` since it has no checksum."""
    if not isinstance(plan["study"]["title"], str):
        raise TypeError("its title is not text")
    for cohort in plan["cohorts"].values():
        for network in cohort["networks"]:
            respell(network)
    for request in plan["health"]:
        _upgrade_request(request, ("Health",))
    for experiment in plan["experiments"]:
        experiment["twins"] = {}
        respell(experiment["settings"])
        if experiment["kind"] == "fixed_points":
            experiment["settings"]["n_draws"] = 1
        if experiment["kind"] == "mechanisms":
            experiment["settings"]["signatures"] = "paper"
        for request in experiment["requests"]:
            _upgrade_request(request, _MEASUREMENTS.get(experiment["kind"], ("Evaluation",)))
        # Medians summed up the trials of every task, and a user's own scores too.
        task = experiment["differs"].get("task", plan["study"]["task"]["kind"])
        experiment["outdated"] = task != "delayed_comparison"
    return plan | {"unchecked": True}


def respell(labels: dict[str, Any]) -> None:
    """Format 1 wrote `(A+B)@epoch` without its brackets."""
    for key in labels.keys() & _OPERATOR_KEYS:
        value = labels[key]
        labels[key] = list(map(_respelt, value)) if isinstance(value, list) else _respelt(value)


@contextlib.contextmanager
def blaming(plan: dict[str, Any], path: object) -> Iterator[None]:
    """Damage to a plan that has no checksum shows only when the plan is used."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        if not plan.get("unchecked"):
            raise
        raise InputError(
            f"{path} seems to be damaged ({type(error).__name__}: {error}). "
            "Run the study again to restore it."
        ) from error


def _upgrade_request(request: dict[str, Any], measurements: tuple[str, ...]) -> None:
    request["versions"] = dict.fromkeys(measurements, 1)
    request["pattern"] = re.compile(request["metrics"], re.DOTALL).pattern
    request["metrics"] = None
    respell(request["labels"])


def _respelt(name: str | None) -> str | None:
    if name is None or "@" not in name:
        return name
    if pair := _PAIR_IN_AN_EPOCH.fullmatch(name):
        return pair.expand(r"(\1+\3)@\2")
    timed_sum = _SUM_IN_AN_EPOCH.fullmatch(name)
    return timed_sum.expand(r"(\1)@\2") if timed_sum else name

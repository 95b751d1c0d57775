"""Print docs/api.md from the docstrings of the public names."""

import functools
import inspect
import re
import textwrap
from collections.abc import Iterator
from typing import Any

import stressrnn as sr
from stressrnn.analysis.dynamics import Points
from stressrnn.analysis.flow import Point
from stressrnn.analysis.subspace import Geometry
from stressrnn.engine.simulation import Run
from stressrnn.screening.answer import Answer
from stressrnn.screening.reference import Reference
from stressrnn.screening.verdict import Screen
from stressrnn.study.estimate import Estimate
from stressrnn.study.results import Results
from stressrnn.training.loop import Trained

INTRODUCTION = """# Python API

`scripts/write_api.py` writes this page from the docstrings, and the tests run every example.

Arrays are (trial, time, unit). Bad input raises `sr.InputError`, a `ValueError`, and a study that
cannot go on raises `sr.RunError`. The examples start from these names:

```text
import numpy as np
import pandas as pd
import stressrnn as sr

task = sr.tasks.DelayedComparison()
net = sr.examples.load("naive")
results = sr.run_study(...)  # stress_response at 0.5 and topology, with 2 networks a group
data = results.data("stress_response")
```"""


def public(prefix: str, names: str) -> dict[str, Any]:
    package = functools.reduce(getattr, prefix.split(".")[1:], sr)
    return {f"{prefix}.{name}": getattr(package, name) for name in names.split()}


def returned(*classes: type) -> dict[str, Any]:
    return {each.__name__: each for each in classes}


SECTIONS = {
    "The screen": public("sr", "screen")
    | public("sr.examples", "table")
    | public("sr.analysis", "reference responses screen")
    | returned(Answer, Screen, Reference),
    "Studies": public("sr", "run_study open_run plan_study") | returned(Results, Estimate),
    "Networks": public("sr", "Network load import_network arrays_in")
    | public("sr.examples", "load"),
    "Training and testing": public("sr", "train train_cohort simulate evaluate evaluate_cohort")
    | returned(Trained, Run),
    "Stress": public(
        "sr.stress", "named scale_weights scale_gain silence add_noise lasting label Stress"
    )
    | public("sr.stress", "OwnOperator Change"),
    "Tasks": public("sr.tasks", "Task Trials EpochTask choice"),
    "Analyses": public(
        "sr.analysis", "percent_change interaction accuracy_by traces clear_examples"
    )
    | public("sr.analysis", "geometry trajectories decode refit_threshold fixed_points points_from")
    | public("sr.analysis", "topology density reciprocity shuffled_within_blocks pruned")
    | public("sr.analysis", "relearn recovery plasticity")
    | public("sr.analysis", "choices behaviour fit_psychometric PsychometricFit contraction rescue")
    | public("sr.analysis", "linearise e_to_e_eigenvalue stability")
    | public("sr.analysis", "concentration unit_importance pathway_importance")
    | returned(Geometry, Points, Point),
    "Statistics": public("sr.analysis.statistics", "welch t_test equivalence wilcoxon mann_whitney")
    | public("sr.analysis.statistics", "brown_forsythe regression benjamini_hochberg Outcome"),
    "Your own experiments": public("sr.experiments", "PerNetwork Experiment Data Analysis"),
    "Drawing": public("sr.plot", "activity weights outputs psychometric trajectories")
    | public("sr.plot", "grid colours dots curve"),
}
NOTES = {
    "Stress": "`sr.stress.OPERATORS` are the paper's eight of the 16 `sr.stress.SCALINGS`.",
    "Tasks": "The shipped tasks are [listed here](tasks.md).",
}


def methods(cls: type) -> dict[str, Any]:
    """A method is public if its docstring has an example."""
    inherited = ["replace"] if cls is sr.tasks.Task else []
    return {
        name: getattr(cls, name)
        for name in [*vars(cls), *inherited]
        if name[0] != "_" and inspect.isroutine(getattr(cls, name))
        if "Example:" in (getattr(cls, name).__doc__ or "")
    }


def entries() -> dict[str, Any]:
    listed = {}
    for section in SECTIONS.values():
        for name, thing in section.items():
            listed[name] = thing
            if isinstance(thing, type):
                listed |= {f"{thing.__name__}.{n}": method for n, method in methods(thing).items()}
    return listed


def call(name: str, function: Any) -> str:
    signature = inspect.signature(function)
    parameters = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
    ]
    shown = re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(parameters)))
    shown = re.sub(r"=\([^()]{100,}\)", "=(...)", shown)  # a long list of names as a default
    return textwrap.fill(name + shown, 96, subsequent_indent="    ")


def described(docstring: str) -> Iterator[str]:
    text, *parts = re.split(r"^(Args|Attributes|Returns|Example):\n", docstring, flags=re.MULTILINE)
    yield text.strip()
    for title, indented in zip(parts[::2], parts[1::2], strict=True):
        body = textwrap.dedent(indented).strip()
        if title == "Example":
            yield f"```pycon\n{body}\n```"
        elif title == "Returns":
            yield f"**Returns:** {body}"
        else:
            items = re.split(r"\n(?=\S)", body.replace(",\n", ", "))
            pairs = [" ".join(item.split()).split(": ", 1) for item in items]
            yield "\n".join(f"- `{names}`: {meaning}" for names, meaning in pairs)


def entry(name: str, thing: Any, level: str) -> Iterator[str]:
    yield f"{level} `{name}`"
    if not isinstance(thing, type):
        yield f"```text\n{call(name, thing)}\n```"
    yield from described(inspect.getdoc(thing))


def page() -> Iterator[str]:
    yield INTRODUCTION
    for title, section in SECTIONS.items():
        yield f"## {title}"
        if title in NOTES:
            yield NOTES[title]
        for name, thing in section.items():
            yield from entry(name, thing, "###")
            for method, function in methods(thing).items() if isinstance(thing, type) else ():
                yield from entry(f"{thing.__name__}.{method}", function, "####")


if __name__ == "__main__":
    print("\n\n".join(page()))

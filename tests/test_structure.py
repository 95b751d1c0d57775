"""The shape of the package: one-way imports, one class to a name, and named axes on every array."""

import ast
import collections
import graphlib
from pathlib import Path

import jaxtyping
import named_axes
import numpy as np
import pytest

import stressrnn as sr
from stressrnn.analysis import graph
from stressrnn.engine.simulator import Simulator

SOURCE = Path(__file__).parents[1] / "src" / "stressrnn"
TREES = {
    path.relative_to(SOURCE).with_suffix("").parts: ast.parse(path.read_text(encoding="utf-8"))
    for path in SOURCE.rglob("*.py")
}
LAYERS = [
    *("_util", "model", "stress", "tasks", "engine", "training", "analysis", "interop"),
    *("presets", "examples", "plot", "screening", "experiments", "replication", "report", "study"),
    *("cli", "__main__", "__init__"),
]


def test_the_top_of_the_package_holds_folders_the_cli_and_pythons_own_files():
    loose = {path.name for path in SOURCE.iterdir() if path.is_file()}
    assert loose == {"cli.py", "__init__.py", "__init__.pyi", "__main__.py", "py.typed"}


def test_imports_run_one_way():
    needs = {}
    for own, tree in TREES.items():
        needs[own] = {
            (*node.module.split(".")[1:], *name)
            for node in ast.walk(tree)
            if isinstance(node, ast.ImportFrom) and node.module.startswith("stressrnn")
            for name in [(), *((alias.name,) for alias in node.names)]
        } - {(), ("NUMERICS",), ("__version__",)}
        for other in needs[own]:
            assert LAYERS.index(other[0]) <= LAYERS.index(own[0]), f"{own} imports {other}"
    graphlib.TopologicalSorter(needs).prepare()  # raises if modules of one layer form a cycle


def test_one_name_means_one_class():
    names = [n.name for tree in TREES.values() for n in tree.body if isinstance(n, ast.ClassDef)]
    assert [name for name, count in collections.Counter(names).items() if count > 1] == []


def annotations(tree):
    for node in ast.walk(tree):
        for place in ("annotation", "returns"):
            if annotation := getattr(node, place, None):
                yield annotation


def bare_arrays(node):
    """Those that are not the first argument of something like Float[..., "trial time"]."""
    if isinstance(node, ast.Subscript) and hasattr(jaxtyping, ast.unparse(node.value)):
        return []
    if ast.unparse(node) in ("np.ndarray", "jax.Array", "Array"):
        return [node]
    return [bare for child in ast.iter_child_nodes(node) for bare in bare_arrays(child)]


def test_every_array_in_the_numerical_code_has_named_axes():
    bare = [
        f"{'/'.join(name)}.py:{array.lineno}"
        for name, tree in TREES.items()
        if name[0] in named_axes.PACKAGES
        for annotation in annotations(tree)
        for array in bare_arrays(annotation)
    ]
    assert bare == []


def test_those_axes_are_enforced_within_the_engines_records_too(small, task, engine):
    with pytest.raises(jaxtyping.TypeCheckError):
        graph.density(np.ones((2, 3)))
    simulator = Simulator(small, sr.stress.named("w_up"), 0, engine)
    weights, model, batch = simulator.weights, simulator.model, simulator.batch(task.sample(2))
    for wrong in (
        (weights._replace(inp=weights.inp.T), model, batch),
        (weights, model, batch._replace(log_mean=batch.log_mean[:1])),
    ):
        with pytest.raises(jaxtyping.TypeCheckError):
            simulator.engine.rollout(*wrong)

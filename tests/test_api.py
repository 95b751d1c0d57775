"""Every public name is on the API page, lists its arguments, and has an example that runs."""

import doctest
import inspect
import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stressrnn as sr

ROOT = Path(__file__).parents[1]
ENTRIES = runpy.run_path(str(ROOT / "scripts" / "write_api.py"))["entries"]()
FUNCTIONS = {name: thing for name, thing in ENTRIES.items() if not isinstance(thing, type)}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    study = {
        "networks": 2,
        "network": {"n_units": 20, "spectral_radius": 0.9},
        "training": {"steps": 5},
        "experiment": [{"kind": "stress_response", "deltas": 0.5}, {"kind": "topology"}],
    }
    return sr.run_study(study, tmp_path_factory.mktemp("examples") / "out", workers=1)


@pytest.mark.parametrize("name", ENTRIES)
def test_its_example_runs(name, task, naive, results, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"np": np, "pd": pd, "sr": sr, "task": task, "net": naive, "results": results}
    names |= {"data": results.data("stress_response"), "__name__": "__main__"}
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(ENTRIES[name]), names, name, None, 0)
    outcome = doctest.DocTestRunner().run(test)
    assert outcome.attempted and not outcome.failed


@pytest.mark.parametrize("name", FUNCTIONS)
def test_it_lists_its_arguments_and_what_it_returns(name):
    text, signature = inspect.getdoc(FUNCTIONS[name]), inspect.signature(FUNCTIONS[name])
    arguments = re.search(r"^Args:\n(.*?)\n\n", text, re.MULTILINE | re.DOTALL)
    listed = re.findall(
        r"^    ([\w*][\w*, ]*)[:,](?: |$)", arguments[1] if arguments else "", re.MULTILINE
    )
    assert set(re.findall(r"\w+", " ".join(listed))) == signature.parameters.keys() - {"self"}
    assert ("Returns:" in text) == (signature.return_annotation is not None)


def test_only_names_of_the_callers_own_are_taken_as_any_keyword():
    kinds = {name: inspect.signature(f).parameters.values() for name, f in FUNCTIONS.items()}
    gathered = {p.name for each in kinds.values() for p in each if p.kind is p.VAR_KEYWORD}
    assert gathered == {"changes", "labels", "key", "metadata", "durations_ms", "predictors"}


def test_the_manual_shows_every_public_name():
    text = "".join((ROOT / "docs" / page).read_text("utf-8") for page in ("api.md", "tasks.md"))
    for package in (sr, sr.analysis, sr.stress, sr.tasks, sr.experiments, sr.plot):
        for name in package.__all__:
            assert getattr(package, name) and re.search(rf"[.`]{name}\b", text), name

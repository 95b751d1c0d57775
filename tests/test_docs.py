"""The manual's code runs as it is written, and its generated parts are current."""

import ast
import graphlib
import os
import re
import runpy
import shlex
import subprocess
import sys
from code import InteractiveConsole
from pathlib import Path

import pytest
from commands import cli

import stressrnn as sr

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if re.search("```(python|sh)", page.read_text(encoding="utf-8"))
]
LAYERS = [
    {"errors", "limits", "seeds", "files", "extras", "settings", "populations", "user_code"},
    {"arrays"},
    *(
        {"circuit", "dale", "network"},
        {"operator_names", "stress"},
        {"tasks"},
        {"engine"},
        {"recipe", "update", "training"},
    ),
    *({"analysis"}, {"interop", "examples", "presets"}, {"experiments"}, {"study"}, {"report"}),
    {"cli", "__main__", "__init__"},
]


class Console(InteractiveConsole):
    """Python's own prompt, which needs a blank line after a loop and none inside a function."""

    def showtraceback(self, *_, **__):
        raise

    showsyntaxerror = showtraceback


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs(page, tmp_path, monkeypatch):
    """Python is pasted at the prompt. Blocks with a title are files. `console` ones are not run."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(os.environ, "MPLBACKEND", "agg")
    console = Console()
    for language, title, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            Path(title).write_text(code, encoding="utf-8")
        elif language == "python":
            for line in (*code.splitlines(), ""):
                console.push(line)
        elif language == "sh":
            printed = cli(*shlex.split(code)[1:])
            assert "Report: " in printed or "Estimated time" in printed


def test_the_page_of_keys_is_current():
    page = runpy.run_path(str(ROOT / "scripts" / "write_keys.py"))["page"]
    assert "\n\n".join(page()) + "\n" == (ROOT / "docs" / "keys.md").read_text(encoding="utf-8")


def test_the_manual_shows_every_public_name():
    text = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*.md"))
    for package in (sr, sr.analysis, sr.stress, sr.tasks, sr.experiments):
        for name in package.__all__:
            assert getattr(package, name) and re.search(
                rf"[.`]{name}\b|members: .*\b{name}\b", text
            ), name


def test_imports_run_one_way():
    depth = {name: k for k, layer in enumerate(LAYERS) for name in layer}
    source, needs = ROOT / "src" / "stressrnn", {}
    for path in source.rglob("*.py"):
        own = path.relative_to(source).with_suffix("").parts
        needs[own] = {
            (*node.module.split(".")[1:], *name)
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
            if isinstance(node, ast.ImportFrom) and node.module.startswith("stressrnn")
            for name in [(), *((alias.name,) for alias in node.names)]
        } - {()}
        for other in needs[own]:
            assert depth.get(other[0], 0) <= depth[own[0]], f"{own} imports {other}"
    graphlib.TopologicalSorter(needs).prepare()  # raises if modules of one layer form a cycle


def test_the_gpu_check_runs_without_a_gpu_only_when_asked():
    command = [sys.executable, ROOT / "benchmarks" / "gpu.py", "--networks=2", "--steps=1"]
    assert "sees no GPU" in subprocess.run(command, capture_output=True, text=True).stderr
    assert "2 networks trained" in subprocess.check_output([*command, "--allow-cpu"], text=True)

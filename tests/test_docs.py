"""The manual's code runs as it is written, and its generated parts are current."""

import os
import re
import runpy
import shlex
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
    and page.name != "adding.md"  # which test_guides.py follows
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
    if page.name == "replication.md":
        Path("results").symlink_to(ROOT / "results")
    console = Console()
    for language, title, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            briefly = "training.steps = 300\n" if title == "first.toml" else ""  # not for a minute
            Path(title).write_text(briefly + code, encoding="utf-8")
        elif language == "python":
            for line in (*code.splitlines(), ""):
                console.push(line)
        elif language == "sh":
            printed = cli(*shlex.split(code)[1:])
            assert "Report: " in printed or "Estimated time" in printed or "Wrote" in printed


@pytest.mark.parametrize("name", ["keys", "api"])
def test_a_generated_page_is_current(name):
    page = runpy.run_path(str(ROOT / "scripts" / f"write_{name}.py"))["page"]
    assert "\n\n".join(page()) + "\n" == (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def test_the_tutorial_says_what_its_first_block_prints(task, naive):
    before = sr.evaluate(naive, task)
    after = sr.evaluate(naive, task, stress=sr.stress.named("w_i_to_e_up", 0.25))
    said = re.search(
        r"falls from (\S+) to (\S+), and its excitatory rate by (\d+)%",
        (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8"),
    )
    fall = 1 - after["r_e"] / before["r_e"]
    assert [float(said[1]), float(said[2]), int(said[3]) / 100] == pytest.approx(
        [before["accuracy"], after["accuracy"], fall], abs=0.01
    )

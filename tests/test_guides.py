"""Each guide of docs/adding.md, followed to the letter on a copy of the package."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
_, *SECTIONS = (ROOT / "docs" / "adding.md").read_text(encoding="utf-8").split("\n## ")
GUIDES = {section.partition("\n")[0]: BLOCK.findall(section) for section in SECTIONS}

# An editable install finds the source through a hook, which would hide the copy from workers.
WITHOUT_THE_HOOK = """\
import sys
sys.meta_path[:] = [each for each in sys.meta_path if "ScikitBuild" not in type(each).__name__]
"""


def edited(text, diff):
    lines = diff.splitlines(keepends=True)
    before, after = ("".join(line[1:] for line in lines if line[0] != mark) for mark in "+-")
    assert text.count(before) == 1, before
    return text.replace(before, after)


@pytest.mark.parametrize(
    ("guide", "n_files"),
    [("An experiment", 2), ("A measure", 2), ("An operator", 2), ("A model feature", 3)],
)
def test_a_guide_works(guide, n_files, tmp_path):
    package = shutil.copytree(ROOT / "src" / "stressrnn", tmp_path / "copy" / "stressrnn")
    if kernel := importlib.util.find_spec("stressrnn._kernel"):
        shutil.copy(kernel.origin, package)
    (package.parent / "sitecustomize.py").write_text(WITHOUT_THE_HOOK)
    program = ""
    for language, title, code in GUIDES[guide]:
        if title:
            path = package / title
            text = edited(path.read_text(encoding="utf-8"), code) if language == "diff" else code
            path.write_text(text, encoding="utf-8")
        else:
            program += code
    assert len({title for _, title, _ in GUIDES[guide] if title}) == n_files and program
    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=environment, check=True)

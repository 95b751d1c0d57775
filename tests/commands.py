"""Running the command line, and reading what it wrote."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
from typer.testing import CliRunner

from stressrnn.cli import app

TINY = """
seed = 3
networks = 2

[network]
n_units = 8

[training]
steps = 10

[[experiment]]
kind = "topology"
"""


def cli(*arguments, code=0):
    """In this process, which saves the imports. Workers are real processes."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    for number, handler in handlers.items():
        signal.signal(number, handler)
    assert result.exit_code == code, result.output
    return result.output


def start(*arguments, **options):
    command = [sys.executable, "-m", "stressrnn", *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )


def study(folder, text=TINY, name="study.toml"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def run(folder, text=TINY, *options, out="out", code=0):
    chosen = () if {"--workers", "--scheduler"} & set(options) else ("--workers", 1)
    return cli("run", study(folder, text), "--out", folder / out, *options, *chosen, code=code)


def table(out, name="metrics"):
    return pd.read_csv(Path(out) / "tables" / f"{name}.csv")


def contents(out, *folders):
    paths = [
        path for folder in folders or ("networks", "tables") for path in (out / folder).iterdir()
    ]
    return {path.relative_to(out): path.read_bytes() for path in paths}


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False

"""Kill a study's parent or a worker at 20 random moments, and compare with a run left alone."""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

KILLS = 20
STUDY = """
networks = 32
network.n_units = 16
training.steps = 200

[[experiment]]
kind = "stress_response"
n_trials = 200

[[experiment]]
kind = "topology"
"""


def start(study: Path, out: Path, workers: int) -> subprocess.Popen:
    command = [
        sys.executable,
        "-m",
        "stressrnn",
        "run",
        study,
        "--out",
        out,
        f"--workers={workers}",
    ]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL)


def contents(out: Path) -> dict[Path, bytes]:
    paths = [*out.glob("networks/*.npz"), *out.glob("tables/*.csv")]
    return {path.relative_to(out): path.read_bytes() for path in paths}


def main(folder: Path) -> None:
    study, calm, killed = folder / "study.toml", folder / "calm", folder / "killed"
    study.write_text(STUDY)
    assert start(study, calm, 1).wait() == 0
    rng, run = random.Random(0), None
    for networks in sorted(rng.sample(range(1, 61), KILLS)):
        if run is None or run.poll() is not None:
            run = start(study, killed, 1 + networks % 2)
        parent = psutil.Process(run.pid)
        while len(list(killed.glob("networks/*.npz"))) < networks or not parent.children():
            assert run.poll() is None
            time.sleep(0.01)
        time.sleep(rng.uniform(0, 0.1))
        victim = rng.choice([parent, *parent.children()])
        victim.kill()
        stored = len(list(killed.glob("networks/*.npz")))
        print(f"killed {'the parent' if victim is parent else 'a worker'} at {stored} networks")
        if victim is parent:
            run.wait()
    run.wait()
    assert start(study, killed, 2).wait() == 0
    assert contents(killed) == contents(calm)
    print(f"All {len(contents(calm))} networks and tables are the same, bit for bit.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))

"""Planning, status, resuming and reporting on large finished studies.

One network of each cohort is really computed, briefly. The others are copies of it under their
own names, with its results jittered, so the files and tables have their real number and size.
"""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import row

import stressrnn as sr
from stressrnn._util import files
from stressrnn.study import reading
from stressrnn.study.folder import RunFolder, Stored
from stressrnn.study.plan import Plan

TINY = "network.n_units = 5\ntraining.steps = 1\nexperiment.kind = 'topology'"
PEAK = (
    "import atexit, runpy; atexit.register(lambda: "
    "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]))"
)


def timed(*arguments: object) -> tuple[float, float]:
    """Seconds and peak megabytes of a command."""
    start = time.perf_counter()
    code = f"{PEAK}; runpy.run_module('stressrnn', run_name='__main__')"
    printed = subprocess.check_output([sys.executable, "-c", code, *map(str, arguments)])
    return time.perf_counter() - start, int(printed.split()[-1]) * 1.024e-3


def fill(study: Path, out: Path, networks: int) -> None:
    folder, plan, rng = (
        RunFolder(out),
        Plan(reading.read(str(study), networks)),
        random.Random(0),
    )
    for planned in plan.cohorts.values():
        first = planned.cohort.name(0)
        net, results = sr.load(folder.network_path(first)), folder.stored(first).results
        for name in map(planned.cohort.name, range(1, networks)):
            if folder.network_path(name).exists():
                continue
            content = net.replace(meta=net.meta | {"name": name}).to_bytes()
            jittered = {
                key: result | {"readings": [
                    r | {"values": {m: v * rng.uniform(0.97, 1) for m, v in r["values"].items()}}
                    for r in result["readings"]
                ]}
                for key, result in results.items()
            }  # fmt: skip
            origin = {"engine": "native"}
            folder.add(name, Stored(files.sha256(content), jittered, [], origin), content)


def main(folder: Path) -> None:
    (study := folder / "tiny.toml").write_text(TINY)
    out = folder / "tiny"
    timed("run", study, "--out", out, "--networks", 1)
    row("Networks", "`--dry-run` (s)", "Resume, with the report (s)", "`status` (s)", header=True)
    for networks in (550, 5500):
        fill(study, out, networks)
        command = ("run", study, "--out", out, "--networks", networks)
        row(
            f"{2 * networks:,}",
            timed(*command, "--dry-run")[0],
            timed(*command)[0],
            timed("status", out)[0],
        )

    published = shutil.copytree(Path(__file__).parents[1] / "results" / "paper", folder / "paper")
    measured = sr.open_run(published).metrics["network"].nunique()
    row("The paper's networks", "`report` (s)", "Peak memory (MB)", header=True)
    row(f"{measured:,}", *timed("report", published))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))

"""Each measurement's version is tied to its values, so a change cannot hide behind stored results.

If this fails after you changed an analysis, raise that measurement's `version`. Then run this file
with `python`, which records the versions that have no values yet, and never rewrites one.
"""

import gzip
import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from commands import run

FILE = Path(__file__).parent / "golden" / "measurements.json"
STUDY = """
networks = 1
network = { n_units = 12, spectral_radius = 0.8 }
training = { steps = 2, batch_size = 32 }
task.input_noise_scale = 3.162
experiment = [
    { kind = "stress_response", groups = "naive", deltas = 0.5, n_trials = 30 },
    { kind = "geometry", groups = "naive", deltas = 0.5, n_trials = 30 },
    { kind = "topology_nulls", groups = "naive", n_draws = 2 },
    { kind = "fixed_points", groups = "naive", deltas = 0.5, n_starts = 2 },
    { kind = "decoding", groups = "naive", delays_ms = 100, n_trials = 60 },
    { kind = "combinations", groups = "naive", deltas = 0.1, partners = "r_i_up", n_trials = 30 },
    { kind = "recovery", groups = "naive", steps = 2, n_trials = 30 },
    { kind = "plasticity", groups = "naive", n_trials = 30, rule.rest_trials = 20 },
    { kind = "behaviour", groups = "naive", deltas = 0.5, n_trials = 60 },
    { kind = "stability", groups = "naive", deltas = 0.5, n_trials = 1 },
    { kind = "importance", groups = "naive", n_trials = 30 },
    { kind = "rate.py:Rate", groups = "naive", deltas = 0.5 },
]
"""
OWN = """
import stressrnn as sr

class Rate(sr.experiments.PerNetwork):
    def measure(self, network, task, stress, seed):
        return {"rate": sr.simulate(network, task.sample(3, seed), stress=stress).rates.mean()}
"""


def summary(result):
    """Each value, and the mean size of each column of numbers."""
    values = {
        f"{k} {metric}": value
        for k, reading in enumerate(result["readings"])
        for metric, value in reading["values"].items()
    }
    for name, table in result["tables"].items():
        for column, cells in table.items():
            if cells and isinstance(cells[0], float):
                values[f"{name} {column}"] = float(np.nanmean(np.abs(cells)))
    return values


def measured(folder):
    """By stored name and version: the values of the last request for that measurement."""
    (folder / "rate.py").write_text(OWN)
    run(folder, STUDY)
    plan = json.loads((folder / "out" / "plan.json").read_text())
    [record] = (folder / "out" / "results").iterdir()
    results = json.loads(gzip.decompress(record.read_bytes()))["results"]
    requests = plan["health"] + [r for each in plan["experiments"] for r in each["requests"]]
    return {
        f"{name} {version}": summary(results[request["key"]])
        for request in requests
        for name, version in request["versions"].items()
    }


def test_each_version_of_a_measurement_gives_its_recorded_values(tmp_path):
    from stressrnn.experiments.measurement import current_versions

    golden, now = json.loads(FILE.read_text()), measured(tmp_path)
    assert now.keys() == {f"{name} {version}" for name, version in current_versions().items()}
    for name, values in now.items():
        assert values, name
        assert values == pytest.approx(golden[name], rel=2e-3, abs=1e-5, nan_ok=True), name


if __name__ == "__main__":
    recorded = json.loads(FILE.read_text()) if FILE.exists() else {}
    with tempfile.TemporaryDirectory() as temporary:
        current = measured(Path(temporary))
    kept = {name: recorded.get(name, values) for name, values in current.items()}
    FILE.write_text(json.dumps(kept, indent=1) + "\n")

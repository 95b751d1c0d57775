"""What a seed gives: trials, initial weights, noise, stress draws and the first updates.

Stored networks are named by their seeds, so these values must not move beyond rounding. If they
have to, raise `NUMERICS`. To add a case, list it in `CASES` and run this file with `python`: that
records the cases which have no values yet, and leaves the others as they are.
"""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import stressrnn as sr

FILE = Path(__file__).parent / "golden" / "seeds.json"
TASKS = ("DelayedComparison", "MatchToSample", "GoNoGo", "ContextDecision", "AngleRecall")
STRESSES = ("w_i_to_e_up", "w_down", "r_e_down", "silence_e", "noise_i", "w_up+0.5*r_i_up")


def digest(array):
    """A few random projections, in which every element counts, relative to the array's size."""
    values = np.asarray(array, float).ravel()
    directions = np.random.default_rng(0).normal(size=(4, len(values)))
    return [np.linalg.norm(values), *(directions @ values)]


def comparison(scale=1.0):
    return sr.tasks.DelayedComparison(input_noise_scale=scale)


def small(**settings):
    return sr.Network.create(comparison(), n_units=40, seed=3, spectral_radius=0.9, **settings)


def trials(name, scale, engine):
    drawn = getattr(sr.tasks, name)(input_noise_scale=scale).sample(7, seed=5)
    return {"inputs": drawn.inputs, "targets": drawn.targets, "mask": drawn.mask}


def weights(network):
    return {name: getattr(network, name) for name in ("w_rec", "w_in", "w_out", "x0")}


def initial(engine):
    """The draws of the weights and of the mask, under one balance for all units."""
    network = small(tau_ms=(50, 150), connectivity={"e_to_e": 0.5})
    from_e, from_i = (network.mask[:, network.units(name)].sum() for name in "ei")
    w_rec = small().w_rec * network.mask * np.where(network.sign > 0, 1, from_e / from_i / 4)
    w_rec *= 0.9 / np.abs(np.linalg.eigvals(w_rec)).max()
    return weights(network) | {"w_rec": w_rec, "tau_ms": network.tau_ms}


def noise(engine):
    """With no input and no weights, the rates are the filtered noise."""
    network = small()
    bare = network.replace(w_rec=0 * network.w_rec, x0=0 * network.x0)
    return {"rates": sr.simulate(bare, np.zeros((3, 30, 3)), seed=7, engine=engine).rates}


def stressed(name, engine):
    """What the stress adds to the rates, so that the draws are not lost beside the baseline."""
    stress = sr.stress.named(name, (0.1, 0.4))
    options = {"seed": 9, "engine": engine}
    before, after = (
        sr.simulate(small(), comparison().sample(3), stress=each, **options)
        for each in (None, stress)
    )
    return {"rates": after.rates - before.rates, "outputs": after.outputs - before.outputs}


def updates(name, scale, batch_size, dale, engine):
    stress = name and sr.stress.named(name, (0, 0.5))
    recipe = {"steps": 4, "batch_size": batch_size, "dale": dale}
    trained = sr.train(small(), comparison(scale), stress=stress, seed=11, engine=engine, **recipe)
    before, after = weights(small()), weights(trained.network)
    return {"loss": trained.loss} | {key: after[key] - before[key] for key in before}


CASES = {
    **{f"trials of {name}": partial(trials, name, 1.0) for name in TASKS},
    "trials with scaled noise": partial(trials, "DelayedComparison", 3.162),
    "initial weights": initial,
    "state noise": noise,
    **{f"draws of {name}": partial(stressed, name) for name in (*STRESSES, "w_i_to_e_up@delay")},
    "updates at batch 16": partial(updates, None, 1.0, 16, "rectify"),
    "updates at batch 32": partial(updates, None, 3.162, 32, "rectify"),
    "updates under stress": partial(updates, "w_i_to_e_up", 3.162, 32, "rectify"),
    "updates with clipping": partial(updates, "r_e_down", 1.0, 16, "clip"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_seed_gives_what_it_always_gave(case, engine):
    golden = json.loads(FILE.read_text())[case]
    arrays = CASES[case](engine)
    assert arrays.keys() == golden.keys()
    # Adam divides by the size of each gradient, which magnifies rounding in the smallest.
    tolerance = 2e-3 if case.startswith("updates") else 1e-4
    for name, array in arrays.items():
        size = golden[name][0]
        assert size > 0
        np.testing.assert_allclose(digest(array), golden[name], atol=tolerance * size, err_msg=name)


if __name__ == "__main__":
    recorded = json.loads(FILE.read_text()) if FILE.exists() else {}
    for case in CASES:
        if case not in recorded:
            recorded[case] = {name: digest(array) for name, array in CASES[case]("auto").items()}
    FILE.write_text(json.dumps(recorded, indent=1) + "\n")

"""Tables of recordings from a spiking network, which is unlike anything in the screen's reference.

It has 400 excitatory and 100 inhibitory leaky integrate-and-fire cells, with sparse wiring and
exponential synaptic currents. Potentials are in units of the distance from reset to threshold.
It shares no code with stressrnn.
"""

import re

import numpy as np
import pandas as pd

N_E, N_I, DT_MS = 400, 100, 0.5
TAU_MS, SYNAPSE_MS, REFRACTORY_STEPS = np.repeat([20.0, 10.0], [N_E, N_I]), 5.0, 4
JUMPS = np.array([[0.04, -0.2], [0.06, -0.18]])  # for one spike: (post, pre), E first
AFFERENT, NOISE = np.array([1.2, 0.9]), 0.25
SETTLING_MS, RECORDED_MS = 200, 1000
MICE, CELLS_OF_EACH_TYPE, BETWEEN_MICE, OF_A_RECORDING = 6, 10, 0.05, 0.1
TYPE = np.repeat([0, 1], [N_E, N_I])


def planted(name: str | None, delta: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Factors on the four pathways and on the two afferents, and currents as shares of input."""
    pathways, afferents, currents = np.ones((2, 2)), np.ones(2), np.zeros(2)
    if name:
        kind, *named, way = re.sub("_to", "", name).split("_")
        change, cells = (delta if way == "up" else -delta), ["ei".index(each) for each in named]
        if kind == "current":
            currents[cells] = change
        elif kind == "input":
            afferents[cells] += change
        elif len(cells) == 2:
            pathways[cells[1], cells[0]] += change
        else:  # all that one type sends, or all weights
            pathways[:, cells or [0, 1]] += change
    return pathways, afferents, currents


def recorded(name: str | None, delta: float, rng: np.random.Generator) -> pd.DataFrame:
    """A row for each cell of 6 control and 6 treated mice."""
    n, mice = N_E + N_I, 2 * MICE
    wiring = ((rng.random((n, n)) < 0.2) * rng.gamma(4, 0.25, (n, n))).astype("f4")  # (pre, post)
    jumps = JUMPS * rng.lognormal(0, BETWEEN_MICE, (mice, 2, 2))
    afferent = AFFERENT * rng.lognormal(0, BETWEEN_MICE, (mice, 2))
    pathways, afferents, currents = planted(name, delta)
    jumps[MICE:] *= pathways
    afferent[MICE:] *= afferents
    afferent = afferent[:, TYPE] * rng.normal(1, 0.1, (mice, n))
    current = np.outer(np.arange(mice) >= MICE, (1.4 * AFFERENT * currents)[TYPE])
    kicks = np.moveaxis(jumps[:, TYPE] * (TAU_MS / SYNAPSE_MS)[:, None], 2, 0).astype("f4")

    steady, leak = (afferent + current).astype("f4"), (DT_MS / TAU_MS).astype("f4")
    v, resting = rng.random((mice, n), "f4"), np.zeros((mice, n), np.int8)
    synaptic, totals = np.zeros((2, mice, n), "f4"), np.zeros((3, mice, n), "f4")
    for step in range(int((SETTLING_MS + RECORDED_MS) / DT_MS)):
        noise = NOISE * np.sqrt(leak) * rng.standard_normal((mice, n), "f4")
        v += (leak * (steady + synaptic[0] + synaptic[1] - v) + noise) * (resting == 0)
        spikes = v >= 1
        v[spikes], resting = 0, np.where(spikes, REFRACTORY_STEPS, np.maximum(resting - 1, 0))
        synaptic *= 1 - DT_MS / SYNAPSE_MS
        for source in (0, 1):
            fired = np.flatnonzero(spikes.any(axis=0) & (source == TYPE))
            synaptic[source] += kicks[source] * (spikes[:, fired].astype("f4") @ wiring[fired])
        if step * DT_MS >= SETTLING_MS:
            totals[0] += spikes
            totals[1:] += synaptic
    steps = RECORDED_MS / DT_MS
    measures = {
        "rate": totals[0] * 1000 / RECORDED_MS,
        "epsc": totals[1] / steps + afferent,
        "ipsc": -totals[2] / steps,
    }
    rows = [
        {"animal": mouse, "group": "treated" if mouse >= MICE else "control"}
        | {"cell_type": "ei"[TYPE[cell]]}
        | {k: v[mouse, cell] * rng.lognormal(0, OF_A_RECORDING) for k, v in measures.items()}
        for mouse in range(mice)
        for kind in (0, 1)
        for cell in rng.choice(np.flatnonzero(kind == TYPE), CELLS_OF_EACH_TYPE, replace=False)
    ]
    return pd.DataFrame(rows)

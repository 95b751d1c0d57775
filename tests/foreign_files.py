"""Small files in other tools' formats, written here without those tools."""

import collections
import io
import os
import pickle
import sys
import types
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import scipy.io

PEERS = Path(os.environ.get("STRESSRNN_PEER_FILES", Path(__file__).parents[2] / "shared" / "peers"))
real = pytest.mark.skipif(not PEERS.is_dir(), reason="set STRESSRNN_PEER_FILES to real files")
SIGNS = np.array([1, 1, 1, 1, -1, -1])


def psychrnn(folder, signs=SIGNS, **changes):
    rng = np.random.default_rng(0)
    arrays = {"W_rec": 0.3 * rng.random((6, 6)) * signs, "W_in": rng.random((6, 2))}
    arrays |= {
        "W_out": rng.random((2, 6)),
        "b_rec": rng.normal(size=6),
        "b_out": rng.normal(size=2),
    }
    arrays |= {"init_state": rng.normal(size=(1, 6)), "Dale_rec": np.eye(6)}
    arrays |= {"rec_connectivity": np.ones((6, 6)), "dale_ratio": np.array(None)}
    np.savez(folder / "psych.npz", **arrays | changes)
    return folder / "psych.npz"


def spikernn(folder, fork=True):
    rng, inh = np.random.default_rng(0), np.array([[0, 1, 0, 1, 1, 0]]).T
    som = np.array([[0, 1, 0, 0, 0, 0]]).T
    arrays = {
        "w": rng.random((6, 6)),
        "m": np.diag(1 - 2.0 * inh[:, 0]),
        "som_m": 1.0 - inh @ som.T,
    }
    arrays |= {"w_in": rng.normal(size=(6, 1)), "w_out": rng.normal(size=(1, 6)), "b_out": 0.1}
    arrays |= {"taus": [4.0, 20], "taus_gaus": rng.normal(size=(6, 1)), "activation": "sigmoid"}
    arrays |= {"inh": inh, "som_N": 1} | ({"inh_som": som, "inh_pv": inh - som} if fork else {})
    scipy.io.savemat(folder / "spike.mat", arrays)
    return folder / "spike.mat"


def pycog(path, seed=0, **changes):
    rng = np.random.default_rng(seed)
    arrays = [rng.random((6, 2)), 0.3 * rng.random((6, 6)) * SIGNS, rng.random((2, 6))]
    arrays += [rng.normal(size=6), rng.normal(size=2), rng.random(6)]
    settings = {"ei": SIGNS, "tau": 100, "dt": np.float64(20), "var_rec": 0.15**2, "tau_in": 100}
    settings |= {"var_in": 0.01**2 * np.eye(2), "baseline_in": 0.2, "rectify_inputs": True}
    settings |= {"hidden_activation": "rectify", "output_activation": "linear"}
    saved = {
        "best": {"params": arrays},
        "params": settings | changes,
        "rng": np.random.RandomState(0),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pickle.dumps(saved, 2))
    return saved


def masse(path, dynamic=(1, 1, 0, 1, 1, 0)):
    rng, slow = np.random.default_rng(0), np.arange(6)[None] % 2
    shapes = {
        "h": (1, 6),
        "w_in": (3, 6),
        "w_rnn": (6, 6),
        "b_rnn": (1, 6),
        "w_out": (6, 2),
        "b_out": (1, 2),
    }
    settings = {"EI_list": SIGNS, "dt": 10, "alpha_neuron": np.float32(0.1), "noise_rnn": 0.2}
    settings |= {"alpha_stf": 10 / (1500 - 1300 * slow), "alpha_std": 10 / (200 + 1300 * slow)}
    settings |= {"U": 0.15 + 0.3 * slow, "dynamic_synapse": np.array([dynamic]), "steps": range(9)}
    settings |= {"syn_u_init": np.where(dynamic, settings["U"], 0.3), "synapse_config": "some"}
    saved = {"weights": {k: rng.normal(0.5, 1, shape) for k, shape in shapes.items()}}
    path.write_bytes(pickle.dumps(saved | {"parameters": settings}, 4))
    return saved["weights"], settings


def checkpoint(arrays, zipped=True):
    """The bytes of torch.save for a state_dict. Each tensor is a transposed view at an offset."""
    torch, utils = types.ModuleType("torch"), types.ModuleType("torch._utils")
    torch.FloatStorage = type("FloatStorage", (), {"__module__": "torch"})
    utils._rebuild_tensor_v2 = type("_rebuild_tensor_v2", (), {"__module__": "torch._utils"})
    storages = {str(k): np.r_[9, a.T.ravel()].astype("<f4") for k, a in enumerate(arrays.values())}

    class Tensor:
        def __init__(self, key, shape):
            self.arguments = slice(key), 1, shape, (1, shape[0])[: len(shape)], False, {}

        def __reduce__(self):
            return utils._rebuild_tensor_v2, self.arguments

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            if isinstance(value, slice):
                return "storage", torch.FloatStorage, value.stop, "cpu", len(storages[value.stop])
            return None

    tensors = (
        Tensor(key, array.shape) for key, array in zip(storages, arrays.values(), strict=True)
    )
    content, file = io.BytesIO(), io.BytesIO()
    with mock.patch.dict(sys.modules, {"torch": torch, "torch._utils": utils}):
        Pickler(content, 2).dump(
            {"model": collections.OrderedDict(zip(arrays, tensors, strict=True))}
        )
    if not zipped:
        start = b"".join(pickle.dumps(part, 2) for part in (0x1950A86A20F9469CFC6C, 1001, {}))
        stored = (len(s).to_bytes(8, "little") + s.tobytes() for s in storages.values())
        return start + content.getvalue() + pickle.dumps(list(storages), 2) + b"".join(stored)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("saved/data.pkl", content.getvalue())
        for key, storage in storages.items():
            archive.writestr(f"saved/data/{key}", storage.tobytes())
    return file.getvalue()

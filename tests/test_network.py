import copy
import io
import json
import pickle
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stressrnn as sr
from stressrnn.model import network

CONSTANTS = {"dt_ms": 20, "tau_ms": 100, "activation": "relu", "noise": 0.02}


@pytest.mark.parametrize("e_fraction", [0.5, 0.8, 0.9])
@pytest.mark.parametrize("connectivity", [{}, {"e_to_e": 0.3}])
def test_new_networks_are_balanced_at_their_spectral_radius(task, e_fraction, connectivity):
    net = sr.Network.create(task, n_units=300, e_fraction=e_fraction, connectivity=connectivity)
    e = net.sign > 0
    assert e.sum() == 300 * e_fraction
    assert net.w_rec[:, e].sum() == pytest.approx(-net.w_rec[:, ~e].sum(), rel=0.03)
    assert np.abs(np.linalg.eigvals(net.w_rec)).max() == pytest.approx(1.5, rel=1e-4)
    sizes = net.w_rec[:, e][net.mask[:, e]]
    assert sizes.std() / sizes.mean() == pytest.approx(2**-0.5, rel=0.03)  # a gamma of shape 2
    assert net.mask[np.ix_(e, e)].mean() == pytest.approx(connectivity.get("e_to_e", 1), abs=0.02)


def test_cell_types_have_their_shares_and_time_constants(task):
    net = sr.Network.create(
        task,
        n_units=50,
        i_types={"PV": 0.6, "sst": 0.4},
        tau_ms={"pv": 40, "all": (80, 120)},
        connectivity={"sst_to_sst": 0},
    )
    assert [net.units(name).sum() for name in ("e", "i", "pv", "sst")] == [40, 10, 6, 4]
    assert (net.tau_ms[net.units("pv")] == 40).all()
    assert 80 <= net.tau_ms[~net.units("pv")].min() < net.tau_ms.max() <= 120
    assert not net.w_rec[np.ix_(net.units("sst"), net.units("sst"))].any()


@pytest.mark.parametrize("activation", ["relu", "softplus", "tanh", "sigmoid"])
def test_a_saved_network_is_the_same_after_reload(task, tmp_path, activation):
    net = sr.Network.create(task, n_units=12, activation=activation, biases=True, tau_ms=(50, 150))
    net = net.replace(b_rec=np.linspace(-1, 0, 12), b_out=[0.1, 0.2])
    net.save(tmp_path / "é net.npz")
    again, trials = sr.load(tmp_path / "é net.npz"), task.sample(2)
    np.testing.assert_equal(vars(again), vars(net))
    np.testing.assert_array_equal(
        sr.simulate(again, trials).outputs, sr.simulate(net, trials).outputs
    )
    with np.load(tmp_path / "é net.npz", allow_pickle=False) as file:
        assert file["w_in"].shape == (12, 3) and file["w_out"].shape == (2, 12)
        np.testing.assert_array_equal(file["w_rec"], net.w_rec)
        assert json.loads(str(file["meta"]))["format"] == 1


@given(st.data())
def test_a_damaged_file_is_refused_or_unchanged(small, data):
    content = bytearray(small.to_bytes())
    at = data.draw(st.integers(0, len(content) - 1))
    if data.draw(st.booleans()):
        del content[at:]
    else:
        content[at] ^= data.draw(st.integers(1, 255))
    try:
        loaded = network.read(io.BytesIO(content), "the file")
    except sr.InputError as error:
        assert "the file" in str(error)
    else:
        np.testing.assert_equal(vars(loaded), vars(small))


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_nothing_is_unpickled(tmp_path):
    trap = Trap(tmp_path / "sprung")
    np.savez(tmp_path / "a.npz", w_rec=np.array(trap), meta=np.array(trap))
    (tmp_path / "b.npz").write_bytes(pickle.dumps(trap))
    for name in ("a.npz", "b.npz"):
        for read in (sr.load, sr.import_network):
            with pytest.raises(sr.InputError):
                read(tmp_path / name)
    assert not trap.path.exists()


def test_a_header_that_claims_a_huge_array_allocates_nothing(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**6)}
    )
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("w_rec.npy", header.getvalue())
    with pytest.raises(sr.InputError, match="does not fit its shape"):
        sr.load(tmp_path / "a.npz")


def test_a_later_format_asks_for_an_upgrade(small, tmp_path):
    np.savez(tmp_path / "a.npz", w_rec=small.w_rec, meta=json.dumps({"format": 2}))
    with pytest.raises(sr.InputError, match="Upgrade"):
        sr.load(tmp_path / "a.npz")


def test_a_transposed_matrix_is_recognised(small):
    with pytest.raises(sr.InputError, match=r"Dale's law.*transpose would pass"):
        sr.Network.from_arrays(small.w_rec.T, small.w_in, small.w_out, **CONSTANTS)
    mixed = np.random.default_rng(0).normal(size=(20, 20))
    with pytest.raises(sr.InputError, match="Dale's law") as refusal:
        sr.Network.from_arrays(mixed, small.w_in, small.w_out, **CONSTANTS)
    assert "transpose" not in str(refusal.value)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"w_in": np.zeros((3, 20))}, r"w_in \(unit, input\) must have shape"),
        ({"x0": np.full(20, np.nan)}, "x0 holds NaN"),
        ({"tau_ms": 10}, "at most tau_ms"),
        ({"noise": -1}, "at least 0"),
        ({"activation": "rleu"}, "Did you mean 'relu'"),
        ({"sign": np.ones(20)}, "at least one unit of each"),
        ({"mask": np.zeros((20, 20))}, "where mask is false"),
        ({"wrec": 0}, "Did you mean 'w_rec'"),
    ],
)
def test_bad_arrays_are_refused(small, changes, cause):
    with pytest.raises(sr.InputError, match=cause):
        small.replace(**changes)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"n_units": 10**6}, "5000"),
        ({"n_units": 2.5}, "integer"),
        ({"units": 10}, "Did you mean 'n_units'"),
        ({"n_units": 2, "e_fraction": 0.9}, "empty"),
        ({"i_types": {"pv": 0.5}}, "add up to 1"),
        ({"connectivity": {"pv_to_e": 0.5}}, "unknown population"),
    ],
)
def test_bad_settings_are_refused(task, settings, cause):
    with pytest.raises(sr.InputError, match=cause):
        sr.Network.create(task, **settings)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_is_read_only_too(small, clone):
    twin = clone(small)
    np.testing.assert_equal(vars(twin), vars(small))
    assert twin.meta["created"] is not small.meta["created"]
    for name in ("w_rec", "w_in", "sign", "mask", "tau_ms"):
        with pytest.raises(ValueError, match="read-only"):
            getattr(twin, name)[0] = 0


def test_a_network_that_would_not_load_is_not_saved(small, tmp_path):
    forced = small.replace()
    forced.w_rec.flags.writeable = True
    forced.w_rec[1, 0] = -1
    with pytest.raises(sr.InputError, match="Dale's law"):
        forced.save(tmp_path / "net.npz")
    assert not list(tmp_path.iterdir())


def test_numpy_values_in_meta_are_saved_into_a_new_folder(small, tmp_path):
    meta = {"seed": np.int64(3), "fit": {np.int32(1): np.float32(0.5)}, "doses": np.arange(2)}
    small.replace(meta=meta | {"sham": np.True_}).save(path := tmp_path / "new" / "er" / "net.npz")
    assert sr.load(path).meta == {"seed": 3, "fit": {"1": 0.5}, "doses": [0, 1], "sham": True}
    with pytest.raises(sr.InputError, match="meta can hold"):
        small.replace(meta={"fit": object()}).save(path)
    with pytest.raises(sr.InputError, match="the key 'format' of meta"):
        small.replace(meta={"format": "mine"})

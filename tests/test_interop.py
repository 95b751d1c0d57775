import os
from pathlib import Path

import commands
import numpy as np
import pytest
import scipy.io
from reference import assert_close
from scipy.special import expit

import stressrnn as sr

PEERS = Path(os.environ.get("STRESSRNN_PEER_FILES", "/nowhere"))
real = pytest.mark.skipif(
    not PEERS.is_dir(), reason="set STRESSRNN_PEER_FILES to a folder of real files"
)
PSYCHRNN = {"dt_ms": 10, "tau_ms": 50, "activation": "tanh", "noise": 0.2}


def psychrnn_file(folder, signs=(1, 1, 1, 1, -1, -1)):
    rng = np.random.default_rng(0)
    np.savez(
        folder / "psych.npz",
        W_rec=0.3 * rng.random((6, 6)) * signs, W_in=rng.random((6, 2)), W_out=rng.random((2, 6)),
        b_rec=rng.normal(size=6), b_out=rng.normal(size=2), init_state=rng.normal(size=(1, 6)),
        Dale_rec=np.eye(6), rec_connectivity=np.ones((6, 6)), dale_ratio=np.array(None),
    )  # fmt: skip
    return folder / "psych.npz"


def spikernn_file(folder):
    rng, inh = np.random.default_rng(0), np.array([[0, 1, 0, 1, 1, 0]]).T
    som = np.array([[0, 1, 0, 0, 0, 0]]).T
    arrays = {
        "w": rng.random((6, 6)),
        "m": np.diag(1 - 2.0 * inh[:, 0]),
        "som_m": 1.0 - inh @ som.T,
    }
    arrays |= {"w_in": rng.normal(size=(6, 1)), "w_out": rng.normal(size=(1, 6)), "b_out": 0.1}
    arrays |= {"taus": [4.0, 20], "taus_gaus": rng.normal(size=(6, 1)), "activation": "sigmoid"}
    scipy.io.savemat(
        folder / "spike.mat", arrays | {"inh": inh, "inh_som": som, "inh_pv": inh - som}
    )
    return folder / "spike.mat"


@pytest.mark.parametrize("name", [None, pytest.param("psychrnn_dale.npz", marks=real)])
def test_psychrnn_follows_its_own_equation(tmp_path, name):
    path = PEERS / name if name else psychrnn_file(tmp_path)
    file, inputs = np.load(path), np.random.default_rng(1).random((50, 2))
    x, expected = file["init_state"][0].astype(float), []
    for u in inputs:
        x = 0.8 * x + 0.2 * (file["W_rec"] @ np.tanh(x) + file["W_in"] @ u + file["b_rec"])
        expected.append(file["W_out"] @ np.tanh(x) + file["b_out"])
    assert_close(
        sr.simulate(sr.import_network(path, **PSYCHRNN), inputs[None], noise=0.0).outputs[0],
        expected,
    )


@pytest.mark.parametrize("name", [None, pytest.param("spikernn_go_nogo.mat", marks=real)])
def test_spikernn_follows_its_own_equation(tmp_path, name):
    path = PEERS / name if name else spikernn_file(tmp_path)
    file, net = scipy.io.loadmat(path), sr.import_network(path, dt_ms=5)
    tau = 4 + 16 * expit(file["taus_gaus"][:, 0].astype(float))
    x, inputs, expected = np.zeros(len(tau)), np.random.default_rng(1).random((50, 1)), []
    for u in inputs:
        x = (1 - 1 / tau) * x + (
            (file["w"] @ file["m"] * file["som_m"]) @ expit(x) + file["w_in"] @ u
        ) / tau
        expected.append(file["w_out"] @ expit(x) + file["b_out"][0])
    assert_close(sr.simulate(net, inputs[None], noise=0.0).outputs[0], expected)
    np.testing.assert_allclose(np.sqrt(2 / tau) * net.noise, 0.1, rtol=1e-5)
    np.testing.assert_array_equal(net.units("sst"), file["inh_som"][:, 0])


@real
def test_the_real_spikernn_network_does_its_task():
    inputs = np.zeros((40, 200, 1))
    inputs[:20, 50:75] = 1
    last = sr.simulate(sr.import_network(PEERS / "spikernn_go_nogo.mat", dt_ms=5), inputs).outputs[
        :, -1, 0
    ]
    assert last[:20].mean() == pytest.approx(0.98, abs=0.05) and abs(last[20:].mean()) < 0.08


@pytest.mark.parametrize("name", [None, pytest.param("psychrnn_no_dale.npz", marks=real)])
def test_mixed_signs_are_refused(tmp_path, name):
    signs = np.random.default_rng(0).choice([-1, 1], (6, 6))
    path = PEERS / name if name else psychrnn_file(tmp_path, signs)
    assert "Dale's law" in commands.cli("import", path, "--out", tmp_path / "net.npz", code=2)
    assert not (tmp_path / "net.npz").exists()


def test_what_a_file_lacks_is_asked_for_by_name(tmp_path):
    out = ("--out", tmp_path / "net.npz")
    printed = commands.cli("import", psychrnn_file(tmp_path), *out, "--dt-ms", 10, code=2)
    assert "--tau-ms, --activation, --noise" in printed and "--dt-ms" not in printed
    assert "--dt-ms" in commands.cli("import", spikernn_file(tmp_path), *out, code=2)
    assert "own time constants" in commands.cli(
        "import", tmp_path / "spike.mat", *out, "--dt-ms", 5, "--tau-ms", 9, code=2
    )
    (tmp_path / "cut.mat").write_bytes((tmp_path / "spike.mat").read_bytes()[:300])
    assert "cut.mat" in commands.cli("import", tmp_path / "cut.mat", *out, "--dt-ms", 5, code=2)


def test_a_study_stresses_pv_and_sst_of_a_folder_and_flags_chance(tmp_path):
    arguments = (
        "import",
        spikernn_file(tmp_path),
        "--out",
        tmp_path / "my nets" / "a.npz",
        "--dt-ms",
        20,
    )
    commands.cli(*arguments)
    assert "exists already" in commands.cli(*arguments, code=2)
    text = """
        task = { kind = "go_nogo", fixation_input = false }
        cohort = { name = "theirs", folder = "my nets" }
        [[experiment]]
        kind = "mechanisms"
        stress = ["w_pv_to_e_up", "w_sst_to_e_up"]
        deltas = 1
        dispersion = 0
        realisations = 1
    """
    assert "nearer to chance" in commands.run(tmp_path, text)
    assert commands.table(tmp_path / "out", "networks")["status"].tolist() == ["failed to learn"]
    values = commands.table(tmp_path / "out").pivot(
        index="metric", columns="stress", values="value"
    )
    growth = values.div(values["none"], axis=0)
    for hit, spared in (("pv", "sst"), ("sst", "pv")):
        assert (
            growth.at[f"h_{hit}_to_e", f"w_{hit}_to_e_up"]
            > 1.8
            > 1.2
            > growth.at[f"h_{spared}_to_e", f"w_{hit}_to_e_up"]
        )

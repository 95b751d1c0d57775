"""Other tools' networks follow their own equations here, and the real ones do their own tasks."""

import pickle

import commands
import foreign_files
import numpy as np
import pytest
import scipy.io
from foreign_files import PEERS, SIGNS, real
from foreign_files import psychrnn as psychrnn_file
from foreign_files import spikernn as spikernn_file
from reference import assert_close
from scipy.special import expit

import stressrnn as sr

PSYCHRNN = {"dt_ms": 10, "tau_ms": 50, "activation": "tanh", "noise": 0.2}
INPUTS = np.random.default_rng(1).random((40, 3))


def quietly(network, inputs):
    return sr.simulate(network, np.asarray(inputs)[None], noise=0).outputs[0]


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


@pytest.mark.parametrize(
    "name",
    [
        None,
        *(pytest.param(f"psychrnn_{n}.npz", marks=real) for n in ("no_dale", "2018_slash_keys")),
    ],
)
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


def test_early_psychrnn_files_have_raw_weights_slashes_and_masks(tmp_path):
    arrays = {
        "W_rec": [[0, 0.5], [0.5, 0]],
        "Dale_rec": np.diag([1, -1]),
        "Dale_out": np.diag([1, 0]),
    }
    arrays |= {
        "W_in": [[-1, 2], [3, 4]],
        "input_connectivity": [[1, 0], [1, 1]],
        "W_out": [[-2, 3]],
    }
    arrays |= {
        "output_connectivity": [[1, 0]],
        "b_rec": [0, 0],
        "b_out": [0],
        "init_state": [[0, 1], [1, 1]],
    }
    np.savez(tmp_path / "old.npz", **{f"/{key}": value for key, value in arrays.items()})
    net = sr.import_network(tmp_path / "old.npz", **PSYCHRNN)
    assert net.w_rec.tolist() == [[0, -0.5], [0.5, 0]] and net.x0.tolist() == [0.5, 1]
    assert net.w_in.tolist() == [[1, 0], [3, 4]] and net.w_out.tolist() == [[2, 0]]
    assert net.mask_in.tolist() == [[1, 0], [1, 1]] and net.mask_out.tolist() == [[1, 0]]


def test_the_original_spikernn_counts_its_som_cells(tmp_path):
    net = sr.import_network(spikernn_file(tmp_path, fork=False), dt_ms=5)
    assert net.cell_type.tolist() == ["e", "sst", "e", "pv", "pv", "e"]


def test_pycog_follows_its_own_equation_and_insists_on_its_baseline(tmp_path):
    w_in, w_rec, w_out, b_rec, b_out, x = foreign_files.pycog(tmp_path / "a.pkl")["best"]["params"]
    expected = []
    for u in INPUTS[:, :2]:
        x = 0.8 * x + 0.2 * (w_rec @ np.maximum(x, 0) + w_in @ u + b_rec)
        expected.append(w_out @ np.maximum(x, 0) + b_out)
    printed = commands.cli("import", tmp_path / "a.pkl", "--out", tmp_path / "a.npz")
    net = sr.load(tmp_path / "a.npz")
    assert_close(quietly(net, INPUTS[:, :2]), expected)
    assert (
        net.noise[0] == pytest.approx(0.15) and "baseline of 0.2 and noise of SD 0.0316" in printed
    )
    sr.evaluate(net, sr.tasks.ReactionTime(input_noise=0.03), n_trials=2)
    with pytest.raises(sr.InputError, match=r"baseline of 0\.2"):
        sr.evaluate(net, sr.tasks.ReactionTime(input_noise=0.03, baseline_input=0))
    foreign_files.pycog(tmp_path / "b.pkl", hidden_activation="rectify_power")
    with pytest.raises(sr.InputError, match="rectify_power"):
        sr.import_network(tmp_path / "b.pkl")


def test_masse_follows_its_own_equation_with_some_static_synapses(tmp_path):
    weights, given = foreign_files.masse(tmp_path / "a.pkl")
    w = {name: np.maximum(array, 0) for name, array in weights.items()}
    h, p, q, expected = weights["h"], given["syn_u_init"], 1, []
    for u in 9 * INPUTS:
        dq = given["alpha_std"] * (1 - q) - 0.01 * p * q * h
        dp = given["alpha_stf"] * (given["U"] - p) + 0.01 * given["U"] * (1 - p) * h
        p, q = (np.clip(x + dx * given["dynamic_synapse"], 0, 1) for x, dx in ((p, dp), (q, dq)))
        received = u @ w["w_in"] + (p * q * h * SIGNS) @ w["w_rnn"] + weights["b_rnn"]
        h = np.maximum(0.9 * h + 0.1 * received, 0)
        expected.append((h @ w["w_out"] + weights["b_out"])[0])
    net = sr.import_network(tmp_path / "a.pkl")
    assert_close(quietly(net, 9 * INPUTS), expected)
    assert np.sqrt(0.2) * net.noise[0] == pytest.approx(0.2)


@pytest.mark.parametrize("name", ["zipped.pth", "early.pt", "turned.npz", "turned.mat"])
def test_plain_arrays_are_listed_and_then_taken_as_the_user_says(name, tmp_path):
    rng, path, out = np.random.default_rng(0), tmp_path / name, tmp_path / "net.npz"
    w, u, v = 0.3 * rng.random((6, 6)) * SIGNS, rng.random((6, 3)), rng.random((2, 6))
    first, second = rng.normal(size=(2, 6))
    arrays = {"J": w, "U": u, "V": v, "b1": first, "b2": second}
    is_turned, prefix = "turned" in name, "" if "turned" in name else "model."
    if is_turned:
        save = scipy.io.savemat if ".mat" in name else lambda path, named: np.savez(path, **named)
        save(path, {key: array.T for key, array in arrays.items()})
    else:
        path.write_bytes(foreign_files.checkpoint(arrays, zipped="zipped" in name))
    assert f"{prefix}J  (6, 6)" in commands.cli("import", path, "--out", out, code=2)

    roles = {"w_rec": "{0}J", "w_in": "{0}U", "w_out": "{0}V", "b_rec": "{0}b1+{0}b2"}
    options = {
        "arrays": {role: theirs.format(prefix) for role, theirs in roles.items()},
        **PSYCHRNN,
    }
    with pytest.raises(sr.InputError, match="--orientation, --update-rule"):
        sr.import_network(path, **options)
    options |= {"update_rule": "rate", "orientation": "pre-post" if is_turned else "post-pre"}
    r, expected = np.zeros(6), []
    for each in INPUTS:
        r = 0.8 * r + 0.2 * np.tanh(w @ r + u @ each + first + second)
        expected.append(v @ r)
    assert_close(quietly(sr.import_network(path, **options), INPUTS), expected)
    with pytest.raises(sr.InputError, match="transpose would pass"):
        sr.import_network(
            path, **options | {"orientation": "post-pre" if is_turned else "pre-post"}
        )


def test_a_folder_is_imported_whole_and_what_is_left_out_is_named(tmp_path):
    for name, seed in (("a/model.pkl", 0), ("b/model.pkl", 1), ("b/model_copy.pkl", 1)):
        foreign_files.pycog(tmp_path / name, seed)
    (tmp_path / "trials.pkl").write_bytes(b"not one")
    for _ in range(2):  # and again, which changes nothing
        printed = commands.cli("import", tmp_path, "--out", tmp_path / "nets", code=2)
        assert (
            "2 networks" in printed and "would count twice" in printed and "trials.pkl" in printed
        )
        assert sorted(path.name for path in (tmp_path / "nets").iterdir()) == [
            "a-model.npz",
            "b-model.npz",
        ]


class Theirs(sr.tasks.Task):
    def trials(self, inputs, answer, decision):
        targets = decision[:, :, None] * answer[:, None]
        return sr.tasks.Trials(
            inputs, targets, decision, {"before": ~decision, "decision": decision}
        )


class Dots(Theirs):
    def draw(self, n, rng):
        step, side = np.arange(60) + np.zeros((n, 1)), rng.integers(2, size=n)
        strength = 0.032 * rng.choice([1, 2, 4, 8, 16], n) * (1 - 2 * side)
        clean = (
            ((step >= 5) & (step < 45))[:, :, None] * (1 + np.outer(strength, [1, -1]))[:, None] / 2
        )
        inputs = np.maximum(clean + 0.2 + 0.001**0.5 * rng.normal(size=clean.shape), 0)
        return self.trials(inputs, np.eye(2)[side], step == 59)


class Checkerboard(Theirs):
    def draw(self, n, rng):
        inputs = np.zeros((n, 130, 4))
        inputs[:, 10:, :2], inputs[:, 80:, 2] = (1, 0.1), 0.75
        return self.trials(inputs, np.eye(2)[[0] * n], np.arange(130) + np.zeros((n, 1)) >= 120)


class Directions(Theirs):
    def draw(self, n, rng):
        sample, match = rng.integers(8, size=n), rng.integers(2, size=n)
        test = np.where(match, sample, (sample + rng.integers(1, 8, n)) % 8)
        inputs = rng.normal(0, 0.447, (n, 250, 24))
        for start, direction in ((50, sample), (200, test)):
            angle = np.radians(45 * direction[:, None, None] - 15 * np.arange(24))
            inputs[:, start : start + 50] += 4 * np.exp(2 * (np.cos(angle) - 1))
        return self.trials(inputs, np.eye(3)[1 + match], np.arange(250) + np.zeros((n, 1)) >= 205)


RATE_FORM = """
    --array w_rec=recurrent_layer.weight --array w_in=input_layer.weight --noise 0.15
    --array w_out=output_layer.weight --orientation post-pre --update-rule rate --activation relu
    --dt-ms 20 --tau-ms 100
"""


@real
def test_the_real_networks_reach_their_own_values_and_run_a_study(tmp_path):
    cases = {
        "pycog_rdm.pkl": ("", Dots()),
        "latentcircuit_checker.pth": (RATE_FORM, Checkerboard()),
        "masse_dms.pkl": ("", Directions(dt_ms=10)),
    }
    study = {"cohort": [], "experiment": []}
    for name, (options, task) in cases.items():
        commands.cli("import", PEERS / name, "--out", tmp_path / name / "net.npz", *options.split())
        study["cohort"].append({"name": name, "folder": tmp_path / name})
        experiment = {"kind": "stress_response", "groups": name, "task": task, "deltas": 0.5}
        study["experiment"].append(experiment | {"n_trials": 100})
    dots, checker, masse = (sr.load(tmp_path / name / "net.npz") for name in cases)

    inputs = np.full((60, 2), 0.2)
    inputs[5:45] += (1 + 0.032 * np.array([16, -16])) / 2
    assert quietly(dots, inputs)[-1] == pytest.approx([0.9609, 0.1521], abs=1e-4)
    assert sr.evaluate(dots, Dots(), n_trials=4000)["accuracy"] == pytest.approx(0.866, abs=0.02)
    outputs = quietly(checker, Checkerboard().example.inputs[0])[[79, 85, 129]].ravel()
    assert outputs == pytest.approx([0.7057, 0.7462, 0.9588, 0.5549, 1.2062, 0.1878], abs=1e-4)
    trials = Directions(dt_ms=10).sample(300)
    right = sr.simulate(masse, trials).outputs.argmax(2) == trials.targets.argmax(2)
    assert right[:, 205:].mean() == pytest.approx(0.99, abs=0.012)

    metrics = sr.run_study(study, out=tmp_path / "out", workers=1).metrics
    rates = metrics.query("metric == 'r_e'").pivot(index="group", columns="delta", values="value")
    assert len(rates) == 3 and (rates[0.5] < rates[0]).all()


def test_biases_cannot_be_forgotten_and_no_file_of_a_folder_goes_unmentioned(tmp_path):
    weights = {"J": [[0.5, -1], [1, 0]], "U": [[1.0], [0.0]], "V": [[1.0, 0.0]], "bias": [0.3, 0.1]}
    (folder := tmp_path / "lab").mkdir()
    (folder / "a.pth.tar").write_bytes(pickle.dumps(weights))
    (folder / "b.h5").write_text("")
    command = ["import", folder, "--orientation=post-pre", "--update-rule=rate", "--noise=0"]
    command += ["--activation=relu", "--dt-ms=10", "--tau-ms=50"]
    command += ["--array=w_rec=J", "--array=w_in=U", "--array=w_out=V"]
    assert "--array unused=bias" in commands.cli(*command, "--out", tmp_path / "none", code=2)
    assert "not tried: 1 .h5" in commands.cli(
        *command, "--out", tmp_path / "with", "--array=b_rec=bias"
    )
    commands.cli(*command, "--out", tmp_path / "without", "--array=unused=bias")
    np.testing.assert_allclose(sr.load(tmp_path / "with" / "a.pth.npz").b_rec, weights["bias"])
    assert sr.load(tmp_path / "without" / "a.pth.npz").b_rec is None

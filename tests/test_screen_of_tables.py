"""`sr.screen` and its shipped reference."""

import itertools

import numpy as np
import pandas as pd
import pytest
from commands import cli
from test_recordings import SHARED

import stressrnn as sr
from stressrnn.screening import building, measures, members, reference
from stressrnn.screening.likelihood import Changes, Likelihood, to_z
from stressrnn.screening.posterior import Curve, Hypothesis
from stressrnn.screening.probe import Probe


def mice(**ratios):
    """Six a group, with these ratios of the treated to the controls."""
    rng, treated = np.random.default_rng(0), np.repeat([False, True], 6)
    values = {k: np.where(treated, r, 1) * rng.lognormal(0, 0.05, 12) for k, r in ratios.items()}
    return pd.DataFrame(values).assign(
        animal=range(12), group=np.where(treated, "stress", "control")
    )


def test_a_sample_of_the_reference_equals_fresh_simulation():
    shipped, rng = reference.shipped(), np.random.default_rng(0)
    assert shipped.kinds == [member.kind for member in members.MEMBERS]
    assert sum(file.stat().st_size for file in members.FOLDER.iterdir()) < 10e6
    for k in (8, 10, 25, 110, 170):
        member = members.MEMBERS[k]
        probe = Probe(*member.network_and_task(), member.seed)
        for name in rng.choice(list(shipped.deltas)[:38], 2):
            fresh, stored = building.log_ratios_of(probe, name), shipped.log_ratios[name][k]
            np.testing.assert_allclose(stored[:9, :-2], fresh[:9, :-2], atol=0.01)
    for log_ratios in shipped.log_ratios.values():  # and no candidate does anything at 0
        assert np.nanmax(np.abs(log_ratios[:, 0])) < 1e-3


def test_the_probe_agrees_with_simulate_and_miniatures_report_synapses(task, naive):
    probe = Probe(naive, task, seed=0)

    def ratios(name):
        return dict(zip(measures.OF_A_REFERENCE, probe.ratios(name, [0.2, 0.5])[0], strict=True))

    def rate(stress):
        runs = [sr.simulate(naive, trials, stress=stress) for _, trials in probe.tests]
        return np.mean([run.rates[:, :, :160] for run in runs])

    weaker = sr.stress.named("w_e_to_e_down", 0.2, dispersion=0)
    assert ratios("w_e_to_e_down")["rate_e"] == pytest.approx(rate(weaker) / rate(None), rel=0.01)
    stronger, pruned, lesioned = map(ratios, ("w_i_to_e_up", "prune_i_to_e", "lesion_i"))
    assert stronger["ipsc_e"] < 1 == stronger["mipsc_frequency_e"]
    assert stronger["mipsc_amplitude_e"] == pytest.approx(1.2)
    for each in (pruned, lesioned):
        assert each["mipsc_frequency_e"] == pytest.approx(0.8, abs=0.03)
    assert pruned["mipsc_frequency_i"] == pruned["mepsc_frequency_e"] == pytest.approx(1)


def test_a_dose_series_is_averaged_over_every_rising_path():
    rng, deltas, prior = np.random.default_rng(0), np.arange(1.0, 5), np.array([0.1, 0.2, 0.3, 0.4])
    ratios = rng.uniform(0.5, 1, (1, 2, 4)).astype("f4")
    changes = Changes(["m"], np.array([[0.9], [0.7], [0.6]]), np.full((3, 1, 1), 0.01), list("abc"))
    networks = reference.Reference(["a", "b"], np.array([0.3, 0.7]), ["m"], {}, {})
    likelihood = Likelihood(changes)
    hypothesis = Hypothesis([Curve("c", deltas, prior, ratios)], networks, likelihood)

    each = [np.exp(dose.judge(to_z(ratios))[0] / 2) for dose in likelihood.doses]
    total, evidence, at_second = 0, 0, np.zeros(4)
    for member, path in itertools.product(
        (0, 1), itertools.combinations_with_replacement(range(4), 3)
    ):
        weight = networks.weights[member] * prior[list(path)].prod()
        fit = np.prod([each[dose][member, place] for dose, place in enumerate(path)])
        total, evidence = total + weight, evidence + weight * fit
        at_second[path[1]] += weight * fit
    assert hypothesis.evidence == pytest.approx(evidence / total, rel=1e-5)
    np.testing.assert_allclose(
        hypothesis.posterior()[1].sum(axis=(0, 2)), at_second / evidence, rtol=1e-4
    )


def test_no_change_ties_and_impossible_data():
    same = sr.screen(mice(rate_e=1, rate_i=1, epsc_e=1, ipsc_e=1), pairs=False)
    assert same.consistent[0] == "no change"

    tie = sr.screen(mice(rate_e=0.6), pairs=False)
    assert "do not single out" in str(tie) or "cannot tell them apart" in str(tie)
    assert not {"w_e_to_e_up", "current_e_up", "no change"} & set(tie.consistent)
    assert "rate_e" not in set(tie.next_measurements["metric"])

    varied = mice(rate_e=0.6).assign(rate_e=[7, 7, 7, 13, 13, 13, 4, 4, 4, 7, 7, 7])
    assert "animals a group if they vary by 33%" in str(sr.screen(varied, pairs=False))

    impossible = mice(rate_e=0.1, rate_i=0.1, epsc_e=4, ipsc_e=4, epsc_i=4, ipsc_i=4)
    assert str(sr.screen(impossible)).startswith("None of these explains the data")


def test_pv_and_sst_cells_bring_their_own_candidates():
    answer = sr.screen(mice(rate_e=0.4, rate_pv=0.4, rate_sst=1.8), pairs=False)
    assert "current_sst_up" in answer.consistent and "current_pv_up" not in answer.consistent


def test_a_reference_of_ones_own(task, naive, tmp_path):
    sr.analysis.reference(naive, task, candidates=["w_i_to_e_up", "r_e_up"]).save(
        tmp_path / "r.npz"
    )
    answer = sr.screen(sr.examples.table(), reference=tmp_path / "r.npz", pairs=False)
    assert answer.consistent == ["w_i_to_e_up"]
    with pytest.raises(
        sr.InputError, match="no network of the reference has the firing rate of PV"
    ):
        sr.screen(mice(rate_pv=1), reference=tmp_path / "r.npz")


def test_the_command_keeps_text_as_text_and_other_files_as_they_are(tmp_path):
    table = mice(rate_e=0.5).drop(columns="animal").replace("stress", "=<b>$x$")
    table.to_csv(tmp_path / "t.csv")
    printed = cli("screen", tmp_path / "t.csv", "--out", tmp_path / "out")
    assert "'rate_e' is read as rate of E cells" in printed and "names no animals" in printed
    assert "<b>" not in (tmp_path / "out" / "report.html").read_text()
    assert "'=<b>" in (tmp_path / "out" / "tables" / "means.csv").read_text()
    screened = pd.read_csv(tmp_path / "out" / "tables" / "screen.csv")
    assert screened["probability"].sum() == pytest.approx(1)
    assert "holds other files" in cli("screen", tmp_path / "t.csv", "--out", tmp_path, code=2)


@pytest.mark.skipif(not SHARED.exists(), reason="needs the public recordings")
@pytest.mark.parametrize("name", ["v1", "motor", "pv_viral"])
def test_light_onto_inhibitory_cells(name):
    kept = set(sr.screen(SHARED / f"sanzeni_{name}.csv", pairs=False).consistent)
    raise_rates = {"w_e_to_e_up", "r_e_up", "current_e_up", "input_e_up", "w_i_to_e_down"}
    assert "current_i_up" in kept and not kept & raise_rates

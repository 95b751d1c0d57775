"""The screen of typed signatures, on responses with a closed form and on real networks."""

import numpy as np
import pandas as pd
import pytest

import stressrnn as sr
from stressrnn import analysis
from stressrnn.screening.candidates import with_pairs

METRICS = ["r_e", "r_i", "h_e_to_e", "mse"]
SLOPES = {  # log change per unit of magnitude; the twins differ in h_e_to_e alone
    "twin_a": [-2, -1, -2, 1],
    "twin_b": [-2, -1, 0.5, 1],
    "other": [-2, 1, 0, 1],
    "opposite": [2, 1, 2, -1],
}


def log_changes(name, delta, rng):
    """Networks differ mostly in one shared sensitivity."""
    return np.array(SLOPES[name]) * delta * rng.normal(1, 0.15) + rng.normal(0, 0.03, 4) * bool(
        delta
    )


def made_up(n, seed=0):
    rng = np.random.default_rng(seed)
    rows = [(k, "none", 0.0, metric, 2.0) for k in range(n) for metric in METRICS]
    for name in SLOPES:
        for k in range(n):
            at_half = log_changes(name, 0.5, rng)
            for delta in (0.0, 0.2, 0.5, 1.0):
                rows += [
                    (k, name, delta, m, 2 * np.exp(2 * delta * z))
                    for m, z in zip(METRICS, at_half, strict=True)
                ]
    return pd.DataFrame(rows, columns=["network", "stress", "delta", "metric", "value"])


@pytest.fixture(scope="module")
def responses():
    return made_up(10)


def measured(name, delta, metrics, sem=2):
    return {
        m: {"percent": 100 * np.expm1(SLOPES[name][METRICS.index(m)] * delta), "sem": sem}
        for m in metrics
    }


def test_a_planted_mechanism_is_found_between_grid_points(responses):
    found = analysis.screen(responses, measured("twin_b", 0.37, METRICS))
    best = found.table.iloc[0]
    assert found.consistent == ["twin_b"]
    assert found.table["probability"].sum() == pytest.approx(1) and best["probability"] > 0.99
    assert (
        best["delta"] == pytest.approx(0.37, abs=0.05)
        and best["delta_low"] < 0.37 < best["delta_high"]
    )
    assert str(found).startswith("The most probable") and found.next_measurements.empty


def test_twins_tie_and_what_separates_them_is_proposed(responses):
    found = analysis.screen(responses, measured("twin_a", 0.4, ["r_e", "r_i"]))
    assert set(found.consistent) == {"twin_a", "twin_b"}
    assert found.table["rank"].tolist() == [1, 1, 3, 4, 5, 6]
    assert found.table["family"].iloc[0] in ("twin_a / twin_b", "twin_b / twin_a")
    proposed = found.next_measurements.query("rank == 1").set_index("candidate")
    assert set(proposed["metric"]) == {"h_e_to_e"}
    assert proposed.at["twin_a", "high"] < 0 < proposed.at["twin_b", "percent"]
    assert "cannot tell them apart" in str(found)


def test_a_measure_can_be_unchanged(responses):
    assert (
        analysis.screen(responses, {"r_e": "down", "h_e_to_e": "Unchanged"}).consistent[0]
        == "other"
    )
    assert (
        analysis.screen(responses, dict.fromkeys(METRICS, "unchanged")).consistent[0] == "no change"
    )


def test_a_pair_has_magnitudes_of_its_own(responses):
    named = responses.replace({"stress": {"twin_b": "r_e_down", "other": "r_i_up"}})
    named = named.query("stress in ['none', 'r_e_down', 'r_i_up']")
    logs = 0.7 * np.array(SLOPES["twin_b"]) + 0.2 * np.array(SLOPES["other"])
    given = {
        m: {"percent": 100 * np.expm1(z), "sem": 0.5} for m, z in zip(METRICS, logs, strict=True)
    }
    pair = analysis.screen(named, given, pairs=True).table.set_index("kind").loc["pair"]
    assert pair["candidate"] == "r_e_down+r_i_up" and pair["consistent"]
    assert pair["second_delta_low"] < 0.2 < pair["second_delta_high"] < 0.7 < pair["delta_high"]


def test_the_true_mechanism_is_kept_about_as_often_as_promised():
    rng, kept = np.random.default_rng(1), []
    for seed in range(10):
        table = made_up(8, seed).query("stress in ['none', 'twin_a']")
        for _ in range(12):
            percent = 100 * np.expm1(log_changes("twin_a", 0.5, rng)) + rng.normal(0, 3, 4)
            given = {m: {"percent": p, "sem": 3} for m, p in zip(METRICS, percent, strict=True)}
            kept.append(bool(analysis.screen(table, given).consistent))
    assert np.mean(kept) >= 0.92


def test_directions_are_met_by_most_networks(responses):
    found = analysis.screen(responses, {"R_E": " Down", "r_i": "down", "mse": "up"})
    assert set(found.consistent) == {"twin_a", "twin_b"}
    assert found.table["share_r_e"][:2].tolist() == [1, 1]


@pytest.mark.parametrize(
    "impossible",
    [
        {"r_e": "up", "r_i": "down"},
        {"r_e": {"percent": 80, "sem": 5}, "r_i": {"percent": -100, "sem": 5}},
    ],
)
def test_impossible_signatures_name_no_winner(responses, impossible):
    found = analysis.screen(responses, impossible)
    assert not found.consistent and str(found).startswith("None of these explains")
    assert not any(name in str(found) for name in SLOPES)


def test_undefined_and_runaway_measures_do_not_stop_it(responses):
    broken = responses.copy()
    broken.loc[(broken["stress"] == "other") & (broken["metric"] == "r_e"), "value"] = np.nan
    broken.loc[(broken["stress"] == "opposite") & (broken["delta"] == 1), "value"] = np.inf
    broken.loc[(broken["stress"] == "none") & (broken["network"] == 0), "value"] = 0
    table = analysis.screen(broken, measured("twin_b", 0.37, METRICS)).table.set_index("candidate")
    assert table.index[table["consistent"]].tolist() == ["twin_b"]
    assert table.at["twin_b", "n"] == 9 and "undefined" in table.at["other", "note"]


def test_a_real_network_gives_up_its_mechanism(task, naive):
    table = analysis.responses(
        naive,
        task,
        candidates=["w_i_to_e_up", "r_i_up", "r_e_down"],
        deltas=[0.1, 0.3, 0.5],
        n_trials=100,
    )
    before, after = (
        sr.evaluate(naive, task, stress=s, seed=9) for s in (None, sr.stress.named("r_i_up", 0.37))
    )
    change = analysis.percent_change(after, before)
    found = analysis.screen(
        table, {m: {"percent": change[m], "sem": 5} for m in ("r_e", "r_i", "h_i_to_e")}
    )
    assert found.consistent[0] == "r_i_up" and "r_e_down" not in found.consistent


def test_pairs_act_on_different_targets():
    assert with_pairs(["r_e_up", "r_e_down", "w_up"])[3:] == ["r_e_up+w_up", "r_e_down+w_up"]
    assert len(with_pairs(sr.stress.SCALINGS)) == 16 + 112


@pytest.mark.parametrize(
    ("signatures", "cause"),
    [
        ({}, "at least one signature"),
        ({"r_ee": "down"}, "unknown measure 'r_ee'. Did you mean 'r_e'"),
        ({"r_e": "dwon"}, "Did you mean 'down'"),
        ({"r_e": -35}, "percent with its sem"),
        ({"r_e": {"percent": -35}}, "sem: this setting is required"),
        ({"r_e": {"percent": -35, "sem": 0}}, "r_e: sem: should be greater than 0"),
        ({"r_e": {"percent": -101, "sem": 5}}, "percent: should be greater than or equal to -100"),
    ],
)
def test_bad_signatures_are_refused(responses, signatures, cause):
    with pytest.raises(sr.InputError, match=cause):
        analysis.screen(responses, signatures)


def test_networks_that_run_away_make_no_candidate_fit(responses):
    wild = responses.query("stress == 'opposite'").assign(stress="wild")
    wild["value"] *= 10.0 ** (3 * wild["network"] * wild["delta"])
    table = pd.concat([responses, wild])
    fell = analysis.screen(table, {"r_e": {"percent": -35, "sem": 5}})
    assert set(fell.consistent) == {"twin_a", "twin_b", "other"}


def test_real_networks_that_speed_up_do_not_explain_a_fall(task, naive):
    networks = [naive.replace(w_rec=naive.w_rec * scale) for scale in (0.96, 0.98, 1, 1.02)]
    table = analysis.responses(
        networks,
        task,
        candidates=["w_e_to_e_up", "r_e_up", "w_e_to_e_down"],
        deltas=np.linspace(0, 0.6, 5),
        n_trials=50,
    )
    found = analysis.screen(table, {"r_e": {"percent": -35, "sem": 5}})
    assert found.consistent == ["w_e_to_e_down"]


def test_networks_at_chance_give_no_answer(task, small):
    table = analysis.responses(small, task, candidates="r_i_up", deltas=[0.5], n_trials=100)
    found = analysis.screen(table, {"r_e": "down"})
    assert not found.consistent and found.table["rank"].isna().all()
    assert str(found).startswith("No answer: 1 of 1 networks are nearer to chance")
    assert analysis.screen(table.assign(chance=-1), {"r_e": "down"}).consistent == ["r_i_up"]


def test_pairs_include_other_populations_and_other_times():
    assert with_pairs(["silence_e", "silence_i"])[2:] == ["silence_e+silence_i"]
    assert with_pairs(["noise", "silence"])[2:] == ["noise+silence"]
    assert with_pairs(["w_up", "r_up@delay"])[2:] == ["w_up+(r_up@delay)"]


def test_the_sentences_hold_when_few_candidates_are_ruled_out(responses):
    shared = measured("twin_a", 0.3, ["r_e", "r_i"])
    twins = responses[responses["stress"].isin(["none", "twin_a", "twin_b"])]
    said = str(analysis.screen(twins, shared))
    assert 'No candidate is ruled out as the only change, but "no change" is.' in said
    assert "Measure the excitation onto E cells next" in said
    assert "animals a group if they vary by 20%" in said  # no animals were given
    three = responses[responses["stress"] != "other"]
    assert "1 of 3 candidates is ruled out, and so is" in str(analysis.screen(three, shared))

"""`recipes`: its draws, a planted dependence on one setting, and a finding of a user's own."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats

import stressrnn as sr
from stressrnn.experiments.controls import spreads
from stressrnn.experiments.controls.recipes import Recipes, influences
from stressrnn.experiments.data import Data

SPARSER = {"name": "Sparser", "experiment": "topology", "metric": "density"}
SPARSER |= {"higher": "naive", "lower": "resilient"}


def test_draws_fill_their_ranges_and_stand_when_another_setting_varies():
    drawn = pd.DataFrame(spreads.drawn(spreads.REASONABLE, 0, k) for k in range(500))
    position = np.log10(drawn["training.learning_rate"] / 3e-4)
    assert scipy.stats.kstest(position, "uniform").pvalue > 0.01
    assert (drawn["training.batch_size"].min(), drawn["training.batch_size"].max()) == (16, 64)
    assert abs((drawn["training.dale"] == "clip").mean() - 0.5) < 0.1
    alone = {"training.steps": spreads.REASONABLE["training.steps"]}
    assert spreads.drawn(alone, 0, 7)["training.steps"] == drawn["training.steps"][7]


@pytest.mark.parametrize("decisive", ["training.learning_rate", "training.dale"])
def test_it_finds_the_share_and_the_setting_that_were_planted(decisive):
    rng, rows, holds = np.random.default_rng(0), [], 0
    for k in range(60):
        recipe = spreads.drawn(spreads.REASONABLE, 0, k)
        high = recipe[decisive] == "clip" if "dale" in decisive else recipe[decisive] > 1e-3
        gap = np.nan if k == 0 else (1 if high else -1) + 0.1 * rng.normal()
        holds += gap > 0
        for group, value in (("naive", gap), ("resilient", 0.0)):
            labels = {"network": f"{group}{k}", "group": group, "recipe": k, "part": "topology"}
            labels |= {"stress": "none", "delta": 0, "n_units": 200, "metric": "density"}
            rows.append(labels | recipe | {"value": value})
    data = Data(pd.DataFrame(rows[:-1]), {}, ["naive", "resilient"], 0.5, None, 200)
    holds -= gap > 0  # the last recipe lacks a network
    [found] = Recipes(findings=SPARSER).analyse(data).tables["shares"].itertuples()
    assert (found.recipes, found.undefined, found.holds) == (58, 1, holds)
    assert found.matters_most == decisive
    assert found.low == pytest.approx(scipy.stats.beta.ppf(0.025, holds, 59 - holds))
    assert found.p_corrected == 1 / 2000


def study(**settings):
    vary = {"training": {"steps": {"between": [2, 4]}}, "network.n_units": {"among": [6, 8]}}
    recipes = {"kind": "recipes", "draws": 3, "vary": vary, "findings": SPARSER} | settings
    tiny = {"networks": 2, "network": {"n_units": 6}, "training": {"steps": 2}}
    return tiny | {"experiment": [recipes, {"kind": "topology"}]}


def test_a_users_finding_is_checked_on_networks_of_the_drawn_recipes(tmp_path):
    misspelt = SPARSER | {"name": "Misspelt", "metric": "densty"}
    results = sr.run_study(study(findings=[SPARSER, misspelt]), tmp_path, workers=1)
    assert "Did you mean &#39;density&#39;" in (tmp_path / "report.html").read_text()
    assert len(results.table("networks")) == 3 * 2 + 2 * 2
    for k, row in results.table("recipes_draws").iterrows():
        names = results.data("recipes").levels("network", recipe=k)
        pair = [sr.load(tmp_path / "networks" / f"{name}.npz") for name in sorted(names)]
        assert pair[0].n_units == row["network.n_units"]
        assert pair[1].meta["training"][0]["recipe"]["steps"] == row["training.steps"]
        naive, resilient = (sr.analysis.topology(net)["density"] for net in pair)
        assert row["Sparser"] == pytest.approx(naive - resilient)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"vary": {"training.step": {"among": [1]}}}, "steps"),
        ({"vary": {"training.steps": {"between": [0, 4], "log": True}}}, "above 0"),
        ({"findings": SPARSER | {"experiment": "topolgy"}}, "topology"),
        ({"findings": SPARSER | {"higher": "niave"}}, "naive"),
    ],
)
def test_mistakes_are_refused_before_training(settings, cause):
    with pytest.raises(sr.InputError, match=cause):
        sr.plan_study(study(**settings))


def test_a_perfect_order_of_four_recipes_is_as_likely_as_counting_says():
    recipes = pd.DataFrame({"training.steps": [1, 2, 3, 4]})
    [found] = influences(recipes, pd.Series([0.1, 0.2, 0.5, 0.9])).itertuples()
    assert (found.explained, found.widest_at) == (1, 4)
    assert found.p_corrected == pytest.approx(2 / 24, abs=0.02)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ({"metric": "rate_e"}, "r_e"),
        ({"where": {"delta": 0.3}}, "0.25"),
        ({"where": {"deltas": 0.5}}, "delta"),
        ({"where": {}}, "several values"),
    ],
)
def test_a_finding_is_rehearsed_on_its_experiments_rows(mistake, cause):
    finding = SPARSER | {"experiment": "stress_response", "metric": "r_e", "where": {"delta": 0.5}}
    planned = study(findings=finding | mistake)
    planned["experiment"][1] = {"kind": "stress_response"}
    with pytest.raises(sr.InputError, match=cause):
        sr.plan_study(planned)

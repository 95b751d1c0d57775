import dataclasses

import made_up
import numpy as np
import pandas as pd
import pytest

from stressrnn.analysis.statistics import Outcome
from stressrnn.experiments.data import rows
from stressrnn.experiments.paper.mechanisms import Mechanisms
from stressrnn.replication import agreement, numbers, statements
from stressrnn.replication.verdicts import JudgedPart, verdict, within


@pytest.fixture(scope="module")
def true():
    return made_up.experiments()


def verdicts(experiments):
    return statements.judge(experiments)[0].set_index("number")


def test_true_statements_are_supported(true):
    found = verdicts(true)
    assert found["verdict"].tolist() == ["supported"] * 18
    assert found["n_least"].tolist() == [12] * 12 + [120] + [12] * 5  # 13 pools every size


def test_reversed_statements_are_contradicted():
    found = verdicts(made_up.experiments(sign=-1))["verdict"]
    assert found.pop(5) == "supported"  # it compares the sizes of changes, whatever their signs
    assert found.tolist() == ["contradicted"] * 17


def test_the_mildest_operator_can_be_contradicted(true):
    swapped = true["mechanisms"].metrics.replace(
        {"stress": {"r_i_up": "r_e_down", "r_e_down": "r_i_up"}}
    )
    assert verdicts(made_up.by_kind(swapped)).at[5, "verdict"] == "contradicted"


@pytest.mark.parametrize(("n", "noise"), [(1, 0.002), (4, 50)])
def test_too_little_data_is_inconclusive(n, noise):
    found = verdicts(made_up.experiments(n=n, noise=noise, seed=1)).drop(13)
    assert (found["verdict"] == "inconclusive").sum() >= (17 if n == 1 else 15)  # 5% are flukes
    assert (found["n_least"] == n).all()


def test_a_statement_without_its_experiment_is_not_run(true):
    found = verdicts({"topology": true["topology"]})["verdict"]
    assert found.tolist() == ["not run"] * 17 + ["supported"]


def test_a_statement_takes_its_largest_p_and_is_not_contradicted_by_one_fluke():
    def parts(*pairs):
        return [JudgedPart("a part", Outcome("t", 5), *pair) for pair in pairs]

    assert verdict(parts((0.001, 1), (0.04, 1)))["p"] == 0.04
    assert verdict(parts((0.001, 1), (0.06, 1)))["verdict"] == "inconclusive"
    assert verdict(parts((0.001, 1), (1, 0.03)))["verdict"] == "inconclusive"
    assert verdict(parts((0.001, 1), (1, 0.02)))["verdict"] == "contradicted"


@pytest.mark.parametrize(
    ("mean", "found"), [(0, "supported"), (-1, "inconclusive"), (-2, "contradicted")]
)
def test_equivalence_has_all_three_verdicts(mean, found):
    assert verdict([within("", 1, pd.Series(mean + np.linspace(-0.5, 0.5, 9)))])["verdict"] == found


def test_our_numbers_stand_beside_the_right_rows(true):
    table = numbers.compare(true)
    assert len(table) == len(numbers.reported()) == 219
    for labels, planted in (
        ({"figure": "fig3", "group": "naive", "operator": "r_i_up", "metric": "r_e"}, -20),
        (
            {
                "condition": "delta_sweep_ood",
                "group": "difference",
                "delta": 0,
                "metric": "accuracy",
            },
            0.14,
        ),
        ({"condition": "size_sweep_within", "delta": 0.25, "metric": "interaction_beta"}, 2e-4),
        ({"group": "resilient", "delta": 0.5, "metric": "cost_i_to_e"}, 10),
        ({"group": "naive", "delta": 0.5, "metric": "energy_deviation"}, 0.25 / 0.6),
        ({"group": "naive", "metric": "rho_change"}, -0.125),
        ({"condition": "resilient_0.5_vs_naive_0.25", "metric": "displacement_mwu_stat"}, 144),
        ({"delta": 0.5, "metric": "cost_i_to_e_mwu_stat"}, 144),
        ({"group": "naive", "metric": "density"}, 0.6),
    ):
        assert rows(table, **labels)["ours"].item() == pytest.approx(planted, rel=0.05)


def test_signatures_need_all_of_their_measures(true):
    table = true["mechanisms"].metrics
    worse = (table["metric"] == "mse") & (table["stress"] == "r_e_down")
    [data] = made_up.by_kind(table.assign(value=table["value"] + 0.5 * worse)).values()
    met = Mechanisms(signatures="paper").analyse(data).tables["signatures"]
    assert set(met.loc[met["all_three"], "stress"]) == {"r_e_down"}
    assert rows(met, group="resilient", stress="w_i_to_e_up")["raised_inhibition"].all()


def test_a_statement_has_no_verdict_if_it_rests_on_a_cohort_at_chance(true):
    names = set(true["mechanisms"].metrics["network"])
    unlearned = {name: "the r_down cohort" for name in names if name.startswith("r_down")}
    found = verdicts({k: dataclasses.replace(d, unlearned=unlearned) for k, d in true.items()})
    assert found.query("verdict != 'supported'")["verdict"].to_dict() == {9: "no verdict"}
    assert "the r_down cohort are nearer to chance" in found.at[9, "because_of"]


def test_each_statement_has_a_name_and_a_number_of_its_own(true):
    named = verdicts(true)["name"]
    assert named.index.tolist() == list(range(1, 19)) and named.is_unique
    assert named[10] == "naive_networks_remember_longer"


def test_agreement_counts_ranges_and_keeps_the_ten_apart():
    table = numbers.reported()
    table["ours"] = table[["value", "value_high"]].mean(axis=1)
    table.loc[table["chose_the_recipe"], "ours"] *= 1.3
    found = agreement.summary(table).set_index("numbers")
    assert found.loc["chose the recipe"].tolist() == pytest.approx([10, 0.3, 0, 10])
    assert found.loc["all others", "median_error"] == 0
    assert found.loc["all others", "within_20_percent"] == found.loc["all others", "n"] > 80

"""Each experiment's analysis, on results whose answer was planted."""

import itertools

import made_up
import numpy as np
import pandas as pd
import pytest

import stressrnn as sr
from stressrnn.experiments import plain
from stressrnn.experiments.data import Data, rows
from stressrnn.study.catalog import KINDS

MAIN, GROUPS = "w_i_to_e_up", ("naive", "resilient")
SPREAD = np.array([-3, -2, -1, 1, 2, 3]) / 1000
"""What sets the six networks of a group apart. Its mean and its median are 0."""


def table(metrics, conditions, value, groups=GROUPS, **levels):
    """A row for each network, metric, condition and level. `value` takes what it needs of them."""
    listed = []
    for group, k, metric, (stress, delta), *chosen in itertools.product(
        groups, range(6), metrics, conditions, *levels.values()
    ):
        row = {"group": group, "network": f"{group} {k}", "metric": metric}
        row |= {"stress": stress, "delta": delta, **dict(zip(levels, chosen, strict=True))}
        listed.append(row | {"value": value(**row, k=k, naive=group == "naive") + SPREAD[k]})
    return pd.DataFrame(listed)


def under(*deltas, stress=MAIN):
    return [("none", 0), *((stress, delta) for delta in deltas)]


class Analysed:
    def __init__(self, kind, metrics, tables=None, **settings):
        groups = list(metrics["group"].unique())
        data = Data(metrics, tables or {}, groups, chance=0.5, memoryless=0.6, n_units=200)
        experiment = (sr.experiments.PerNetwork if kind == "own" else KINDS[kind])(**settings)
        analysis = experiment.analyse(data)
        self.tests, self.tables = analysis.tests, analysis.tables
        self.text = " ".join(experiment.sentences(data, analysis))

    def estimate(self, comparison, metric="accuracy"):
        return rows(self.tests, comparison=comparison, metric=metric)["estimate"].item()


def about(value):
    return pytest.approx(value, rel=0.01, abs=1e-6)


def test_stress_response():
    def value(naive, delta, **_):
        return 1 - delta * (0.8 if naive else 0.2)

    metrics = ["accuracy", "r_e", "h_e_to_e", "h_i_to_e", "ei_ratio"]
    done = Analysed("stress_response", table(metrics, under(0.25, 0.5), value))
    assert done.estimate(f"naive - resilient, under {MAIN} at 0.25") == about(-0.15)
    assert done.estimate(f"naive, % change under {MAIN} at 0.5", "r_e") == about(-40)
    assert done.estimate(f"naive - resilient, % change under {MAIN} at 0.5", "r_e") == about(-30)
    assert "in resilient networks is -10% in r_e" in done.text


def test_psychometric():
    def value(naive, delta, evidence, **_):
        return 0.6 + evidence * (1 - 2 * delta * naive)

    done = Analysed("psychometric", table(["accuracy"], under(0.25), value, evidence=[0.1, 0.3]))
    assert done.estimate(f"naive - resilient, evidence 0.3, under {MAIN} at 0.25") == about(-0.15)
    assert "0.700 in naive networks (n = 6) and 0.800 in resilient" in done.text


def by_delay(value, groups=GROUPS):
    metrics = table(["accuracy"], under(0.25), value, groups, delay_ms=[400, 800, 1000, 2000])
    return metrics.assign(regime=np.where(metrics["delay_ms"] > 900, "long", "trained"))


def test_delay():
    done = Analysed(
        "delay", by_delay(lambda naive, delay_ms, **_: 1 - delay_ms / 1e4 * (2 - naive))
    )
    assert done.estimate("naive - resilient, on trained delays, unstressed") == about(0.06)
    assert done.estimate("naive - resilient, on long delays, unstressed") == about(0.15)
    assert "On long delays, unstressed, accuracy is 0.850 in naive" in done.text


def of_operators(groups):
    def value(metric, stress, naive, **_):
        factor = {"none": 1, "w_up": 3, MAIN: 0.5 if naive else 0.8}[stress]
        return 1 / factor if metric == "mse" else factor

    metrics = ["mse", "r_e", "h_e_to_e", "h_i_to_e", "ei_ratio"]
    return table(metrics, [*under(0.5), ("w_up", 0.5)], value, groups)


def test_mechanisms():
    done = Analysed(
        "mechanisms", of_operators(["naive"]), stress=[MAIN, "w_up"], deltas=0.5, signatures="paper"
    )
    assert rows(done.tables["changes"], metric="r_e")["median"].tolist() == about([-50, 200])
    assert done.tables["signatures"]["all_three"].tolist() == [True, False]
    assert f"met by {MAIN}. Of these, h_i_to_e rises under none" in done.text
    own = Analysed(
        "mechanisms",
        of_operators(["naive"]),
        stress=[MAIN, "w_up"],
        deltas=0.5,
        signatures={"r_e": "up"},
    )
    assert own.tables["signatures"]["all"].tolist() == [False, True]


def test_untrained():
    done = Analysed("untrained", of_operators(["untrained", "naive"]), stress=[MAIN, "w_up"])
    assert done.estimate(f"untrained - naive, % change under {MAIN} at 0.5", "r_e") == about(30)
    assert "r_e by -20% against -50%" in done.text and "w_up" not in done.text


def test_tradeoff():
    metrics = made_up.experiments(noise=1e-5)["tradeoff"].metrics
    done = Analysed("tradeoff", metrics)
    long = rows(done.tables["levels"], sweep="n_units", regime="long", delta=0)
    assert long["gap_mean"].tolist() == about([0.11, 0.12, 0.14, 0.18, 0.2])
    assert done.estimate("interaction over sizes, on long delays, unstressed") == about(2e-4)
    assert "on long delays, unstressed, naive minus resilient accuracy is +0.150" in done.text


def test_geometry():
    def value(metric, naive, delta, **_):
        return (
            delta * (3 if naive else 1) if metric == "displacement" else 0.9 - 0.4 * delta * naive
        )

    done = Analysed("geometry", table(["displacement", "rho"], under(0.25, 0.5), value))
    assert done.estimate("naive at 0.25 - resilient at 0.5", "displacement") == about(0.25)
    assert done.estimate("naive, 0.25 - 0.5, paired", "rho") == about(0.1)
    assert "subspace is 0.7 in naive networks (n = 6) and 0.9 in resilient" in done.text


def test_energy():
    def value(metric, naive, delta, **_):
        slope = -0.8 if naive else 0.1 if metric == "cost_i_to_e" else -0.2
        return (2 if naive else 1) * (1 + slope * delta)

    done = Analysed("energy", table(["energy", "cost_i_to_e"], under(0.25, 0.5), value))
    assert done.estimate("naive - resilient, at 0", "energy") == about(1)
    assert done.estimate("naive - resilient, at 0.5", "energy_deviation") == about(0.3)
    assert "changes by -40% in naive networks" in done.text and "+5.0% in resilient" in done.text


def test_topology():
    def value(metric, naive, **_):
        return 0.7 + 0.1 * naive if metric == "density" else 0.4

    done = Analysed("topology", table(["density", "reciprocity"], under(), value))
    assert done.tests["estimate"].tolist() == about([0.1, 0])
    assert done.tests["p"].tolist() == about([2 / 924, 1])  # of 924 ways to pick 6 of 12


def test_topology_nulls():
    def value(metric, naive, **_):
        return {"density": 0.52 + 0.2 * naive, "reciprocity": 0.3 + 0.1 * naive}.get(metric, 0)

    def pruned(pruned_to, naive, **_):
        return pruned_to * (0.5 + 0.1 * naive)

    whole = table(["density", "reciprocity", "reciprocity_excess"], under(), value)
    names = ["reciprocity_pruned_at_random", "reciprocity_pruned_weakest"]
    metrics = pd.concat([whole, table(names, under(), pruned, pruned_to=[0.45, 0.5])])
    done = Analysed("topology_nulls", metrics)
    assert done.tests["estimate"].tolist() == about([0.1, 0, 0.05, 0.05])
    assert "pruned at random to 0.5 is 0.300 in naive" in done.text


def test_training_controls():
    gains = {"naive": 0, "resilient": 0.2, "dispersion only": 0, "shift only": 0.15}

    def value(group, delta, delay_ms=0, **_):
        return 0.7 + gains[group] * (-1 if delay_ms > 900 else 4 * delta)

    metrics = pd.concat([by_delay(value, gains), table(["density"], under(), value, gains)])
    done = Analysed("training_controls", metrics)
    assert done.estimate("shift only - resilient, stressed accuracy on trained delays") == about(
        -0.05
    )
    assert done.estimate("shift only - naive, unstressed accuracy on long delays") == about(-0.15)


def test_specificity():
    names = [MAIN, "r_e_down"]
    conditions = [*under(0.25), ("r_e_down", 0.25)]
    metrics = table(
        ["accuracy"],
        conditions,
        lambda group, stress, **_: 0.6 + 0.3 * (group == stress),
        ["none", *names],
    )
    done = Analysed("specificity", metrics.assign(trained_under=metrics["group"]), stress=names)
    by_family = done.tests.groupby("family")["estimate"].mean().to_dict()
    assert by_family == about({"own": 0.3, "transfer": 0, "specificity": -0.3})
    assert (
        "than naive ones in 2 of 2 cases" in done.text
        and "in 0 of 2 cases and less in 2" in done.text
    )


def test_decoding():
    def value(metric, naive, k, **_):
        return {"r2": 0.5 + 0.4 * naive, "accuracy": 0.6 + SPREAD[k], "accuracy_refit": 0.75}[
            metric
        ]

    metrics = table(["r2", "accuracy", "accuracy_refit"], under(0.25), value, delay_ms=[900])
    done = Analysed("decoding", metrics, delays_ms=900)
    assert done.estimate("naive - resilient, after 900 ms, unstressed", "r2") == about(0.4)
    assert done.estimate("naive, after 900 ms, unstressed: refitted - own, paired") == about(0.15)
    assert "from 0.600 to 0.750" in done.text and "needs no memory by +0.150" in done.text


def test_fixed_points():
    def value(metric, delta, **_):
        return -1 - 6 * delta if metric == "leading_eigenvalue" else 2

    done = Analysed(
        "fixed_points", table(["leading_eigenvalue", "n_fixed"], under(0.5), value), deltas=0.5
    )
    assert done.tests["estimate"].tolist() == about([-3, -3])
    assert "2 and -1/s unstressed and 2 and -4/s under" in done.text


def test_combinations():
    levels = {"none": 1, MAIN: 0.8, "r_i_up": 0.5, f"{MAIN}+r_i_up": 0.4}
    conditions = [(name, 0 if name == "none" else 0.1) for name in levels]
    metrics = table(["accuracy", "r_e", "ei_ratio"], conditions, lambda stress, **_: levels[stress])
    metrics["second_delta"] = np.where(metrics["stress"].str.contains("+", regex=False), 0.1, None)
    done = Analysed("combinations", metrics, partners="r_i_up", deltas=0.1)
    means = done.tables["interactions"].groupby("beyond")["mean"].mean()
    assert means.to_dict() == pytest.approx({"sum": 10, "product": 0}, abs=0.01)
    assert (
        "accuracy is 0.4 (unstressed 1; under each alone 0.8 and 0.5), which departs from the sum "
        "of their effects by +10.0" in done.text
    )


def test_recovery():
    planted = {
        "accuracy_lost": 0.4,
        "accuracy_rebound": -0.2,
        "r_e_rebound": 50,
        "trials_to_recover": 300,
    }
    metrics = table(planted, [(MAIN, 0.5)], lambda metric, **_: planted[metric], ["naive"])
    courses = pd.DataFrame(
        {"network": f"naive {k}", "phase": "stressed", "trials": trials, "accuracy": accuracy}
        for k in range(6)
        for trials, accuracy in ((0, 0.5), (100, 0.7), (200, 0.8))
    )
    done = Analysed("recovery", metrics, {"courses": courses})
    assert done.tests["estimate"].tolist() == about([0.4, -0.2, 50, 75])
    assert "0 of them reach 90%, and the median number of trials for that is more than" in done.text


def test_plasticity():
    metrics = ["w_i_to_e", "ei_ratio", "r_e", "h_e_to_e", "mse", "accuracy"]
    level = {0: 2, 2000: 1, 6000: 1.5}
    done = Analysed(
        "plasticity", table(metrics, under(), lambda trials, **_: level[trials], trials=level)
    )
    assert done.estimate("naive, % change as the stressor ends", "r_e") == about(-50)
    assert done.estimate("naive, % change 4,000 trials after it", "r_e") == about(-25)


def test_screen():
    def value(metric, stress, delta, **_):
        return 0.9 if metric == "accuracy" else np.exp(delta if stress == "r_up" else -delta)

    conditions = [*under(0.2, 0.6, stress="r_down"), ("r_up", 0.2), ("r_up", 0.6)]
    signatures = {"r_e": {"percent": 100 * np.expm1(-0.4), "sem": 1}}
    done = Analysed(
        "screen", table(["accuracy", "r_e"], conditions, value, ["naive"]), signatures=signatures
    )
    assert done.tables["screen"]["consistent"].tolist() == [True, False, False, False]
    assert "less output from all cells (99%), at a magnitude of 0.38" in done.text


def test_sweep():
    variants = []
    for name, sign in (("0.001", 1), ("0.01", -1)):
        for part, data in made_up.experiments(sign=sign, noise=1e-3).items():
            if part != "tradeoff":
                renamed = data.metrics.assign(network=data.metrics["network"] + name)
                variants.append(renamed.assign(variant=name, part=part))
    metrics = pd.concat(variants)
    confidence = metrics.query("part == 'stress_response' and metric == 'confidence'")
    metrics = pd.concat([metrics, confidence.assign(metric="h_i_to_e")])
    done = Analysed("sweep", metrics, setting="training.learning_rate", values=0.01)
    supported = done.tables["verdicts"].query("verdict == 'supported'").groupby("variant")["number"]
    assert supported.size().to_dict() == {"0.001": 13, "0.01": 1}
    assert done.estimate("naive, 0.01 - 0.001", "density") == about(-0.2)


def test_own():
    metrics = table(["x"], under(0.5), lambda naive, delta, **_: 1 + delta * (2 if naive else 0))
    done = Analysed("own", metrics, deltas=0.5)
    assert done.tests["estimate"].tolist() == about([0, 1, 1, 0])
    assert "mean x is 1 unstressed and 2 under" in done.text


@pytest.fixture(scope="module")
def data():
    metrics = by_delay(lambda delay_ms, **_: delay_ms)
    return Data(metrics, {}, list(GROUPS), 0.5, None, 200)


@pytest.mark.parametrize(
    ("metric", "labels", "cause"),
    [
        ("acuracy", {}, "unknown metric 'acuracy'. Did you mean 'accuracy'"),
        ("accuracy", {"gruop": "naive"}, "unknown label 'gruop'. Did you mean 'group'"),
        ("accuracy", {"group": "niave"}, "unknown group 'niave'. Did you mean 'naive'"),
        ("accuracy", {"delta": [0, 0.3]}, "unknown delta 0.3"),
        ("accuracy", {"delta": None}, "unknown delta None"),
        ("accuracy", {"delta": 0}, "which differ in delay_ms and regime"),
        ("accuracy", {"mean_over": "delay_ms"}, "which differ in stress and delta"),
        ("accuracy", {"mean_over": "delay"}, "unknown label 'delay'"),
        ("accuracy", {"delta": "0"}, "unknown delta '0'. It is one of the numbers 0, "),
        (["accuracy"], {}, "expected the name of one metric"),
        ("accuracy", {"delta": 0, "delay_ms": 400}, "are of the groups naive and resilient"),
        ("accuracy", {"delay_ms": 400, "mean_over": "delta"}, "would include the baseline"),
        ("accuracy", {"group": "naive", "stress": MAIN, "delta": 0}, "The baseline has stress"),
    ],
)
def test_a_misspelt_or_forgotten_label_is_an_error(data, metric, labels, cause):
    with pytest.raises(sr.InputError, match=cause):
        data.values(metric, **labels)


def test_cohorts_are_pooled_only_where_they_are_listed():
    metrics = table(["x"], under(0.1 + 0.2), lambda **_: 1)
    metrics = metrics.assign(trained_under=MAIN, n_units=200)
    metrics["train_delta"] = np.where(metrics["network"].str.endswith("0"), 0.1, 0.5)
    data = Data(metrics, {}, list(GROUPS), 0.5, None, 200, of_several_cohorts=frozenset(GROUPS))
    with pytest.raises(sr.InputError, match="several cohorts, which differ in train_delta"):
        data.baseline("x", group="naive")
    assert len(data.values("x", group="naive", delta=0.3, train_delta=0.1)) == 1
    assert len(data.baseline("x", group=GROUPS, train_delta=[0.1, 0.5])) == 2 * len(SPREAD)


def test_values_are_averaged_over_just_what_is_named(data):
    values = data.values("accuracy", group="naive", delta=0, regime="long", mean_over="delay_ms")
    np.testing.assert_allclose(values, 1500 + SPREAD)


def test_a_plain_answer_says_when_no_result_could_have_been_clear():
    statistics = sr.analysis.statistics
    for outcome, said in (
        (statistics.mann_whitney([4, 5, 6], [1, 2, 3]), "too few networks to tell"),
        (statistics.mann_whitney([5, 6, 7, 8], [1, 2, 3, 4]), "up"),
        (statistics.wilcoxon([-1, -2, -3, -4, -5]), "too few networks to tell"),
        (statistics.wilcoxon([-1, -2, -3, -4, -5, -6]), "down"),
        (statistics.t_test([-1, 0, 2]), "not a clear change"),
    ):
        assert plain.clearly(outcome, "up", "down") == said

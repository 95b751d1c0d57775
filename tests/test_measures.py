"""Each measure against brute force, another library or a case worked by hand."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.decomposition import PCA

import stressrnn as sr
from stressrnn import analysis
from stressrnn.analysis import metrics
from stressrnn.analysis.metrics import table_for
from stressrnn.analysis.subspace import Moments
from stressrnn.analysis.values import interquartile_mean, quantile
from stressrnn.engine.simulator import Simulator
from stressrnn.tasks import Trials


def by_brute_force(net, trials, stress, seed):
    """One row per trial, from the equations of the paper's 4.6, 4.8 and S1 Text."""
    rates, outputs, matrices = reference.run(net, trials, stress, seed)
    units = {name: net.units(name) for name in ("e", "i", *set(net.cell_type))}
    rows = []
    for k, (r, y, w) in enumerate(zip(rates, outputs, matrices, strict=True)):
        valid, decision = trials.valid[k], trials.epochs["decision"][k]
        r, u, evidence = r[valid], trials.inputs[k, valid], trials.metadata["evidence"][k]
        chosen = np.sign((y[decision, 1] - y[decision, 0]).mean())
        row = {
            "accuracy": (1 + chosen * np.sign(evidence)) / 2 if evidence else np.nan,
            "confidence": np.abs(y[decision, 1] - y[decision, 0]).mean(),
            "mse": trials.mask[k] @ ((y - trials.targets[k]) ** 2).sum(1) / trials.mask[k].sum(),
        }
        drive = {}
        for a, source in units.items():
            row[f"r_{a}"] = r[:, source].mean()
            for b, target in units.items():
                drive[a, b] = np.abs((r[:, source] @ w[np.ix_(target, source)].T).sum(axis=1))
                row[f"h_{a}_to_{b}"] = drive[a, b].mean()
        some = drive["i", "e"] > 0
        row["ei_ratio"] = (drive["e", "e"][some] / drive["i", "e"][some]).mean()
        row["steps_without_inhibition"] = (~some).sum()
        cost = r @ np.abs(w).T + u @ np.abs(net.w_in).T
        row["energy"] = (r.mean(axis=1) / 3 + 2 * cost.mean(axis=1) / 3).mean()
        for b in "ei":
            row[f"cost_r_{b}"] = r[:, units[b]].sum(axis=1).mean() / net.n_units
            row[f"cost_onto_{b}"] = cost[:, units[b]].sum(axis=1).mean() / net.n_units
            for a in "ei":
                block = np.abs(w[np.ix_(units[b], units[a])])
                row[f"cost_{a}_to_{b}"] = (r[:, units[a]] @ block.T).sum(
                    axis=1
                ).mean() / net.n_units
        rows.append(row)
    return pd.DataFrame(rows)


@pytest.mark.parametrize("types", [{}, {"pv": 0.5, "sst": 0.5}])
@pytest.mark.parametrize("realisations", [1, 3])
def test_evaluate_matches_brute_force(engine, types, realisations):
    task = sr.tasks.DelayedComparison(delay_ms=(400, 1400))
    net = sr.Network.create(task, n_units=20, i_types=types, spectral_radius=0.9)
    stress = sr.stress.named("w_i_to_e_up+r_e_down", 0.3)
    found = sr.evaluate(
        net, task, stress=stress, n_trials=9, realisations=realisations, seed=3, engine=engine
    )
    rows = by_brute_force(net, Trials.join([task.sample(9, seed=3)] * realisations), stress, 3)
    assert found["steps_without_inhibition"] == rows.pop("steps_without_inhibition").sum()
    trials = rows.groupby(rows.index % 9).mean()
    for metric, values in trials.items():
        averaged = metric in ("accuracy", "energy") or metric.startswith("cost")
        assert found[metric] == pytest.approx(
            values.mean() if averaged else values.median(), rel=1e-4
        ), metric
    assert found["accuracy_median"] == pytest.approx(trials["accuracy"].median())


def test_the_table_of_metrics_lists_all_that_evaluate_gives(task):
    net = sr.Network.create(task, n_units=20, i_types={"pv": 0.5, "sst": 0.5})
    assert set(table_for(net.cell_type, task)) == set(sr.evaluate(net, task, n_trials=5).index)


def test_a_silent_network_has_half_credit_and_no_ratio(task, small):
    silent = small.replace(w_in=0 * small.w_in, x0=np.full(20, -1), noise=0)
    found = sr.evaluate(silent, task, n_trials=30)
    assert (found["accuracy"], found["r_e"], found["steps_without_inhibition"]) == (0.5, 0, 3000)
    assert found.attrs["missing"] == {"ei_ratio": "no step has any inhibition"}
    assert found.drop("ei_ratio").notna().all()
    shape = analysis.geometry(silent, task, [sr.stress.named("w_up")], n_trials=10)
    assert shape.stressed[0].attrs["missing"]["rho"] == "baseline rates never vary"


def test_runaway_trials_are_counted_wrong_and_infinite(task, naive, engine):
    explosive = sr.stress.named("w_e_to_e_up", 50)
    found = sr.evaluate(naive, task, stress=explosive, n_trials=12, engine=engine)
    assert (found["diverged_trials"], found["accuracy"]) == (12, 0)
    assert (found[["r_e", "mse", "energy", "ei_ratio"]] == np.inf).all()
    [shape] = analysis.geometry(naive, task, [explosive], n_trials=12, engine=engine).stressed
    assert shape["displacement"] == np.inf and shape.attrs["missing"] == {
        "rho": "stressed rates diverged"
    }


def test_memory_does_not_follow_the_trials_and_means_stay_exact():
    task = sr.tasks.GoNoGo(trial_ms=80, fixation_ms=20, stimulus_ms=20, delay_ms=20, decision_ms=20)
    steady = sr.Network.from_arrays(
        [[0, -0.0], [0, 0]], np.zeros((2, 2)), np.ones((1, 2)),
        sign=[1, -1], x0=[0.1, 0.1], dt_ms=20, tau_ms=100, activation="relu", noise=0,
    )  # fmt: skip
    few = sr.evaluate(steady, task, n_trials=1000)
    tracemalloc.start()
    many = sr.evaluate(steady, task, n_trials=1000, realisations=300)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert many["energy"] == pytest.approx(few["energy"], rel=1e-12)
    assert peak < 3e6  # one float32 for each run would be 1.2e6 for every measure


def test_rho_stays_a_share_when_stress_tames_a_runaway_network(task, small):
    runaway = small.replace(w_rec=small.w_rec * np.where(small.sign > 0, 2.5, 0))
    taming, trials = sr.stress.named("w_down", 0.98), task.sample(20)
    found = analysis.geometry(runaway, task, [taming], n_trials=20)
    assert np.abs(found.subspace.mean).max() > 1e17
    rates = sr.simulate(runaway, trials, stress=taming).rates[trials.valid].astype(float)
    axes, covariance = found.subspace.components[: found.subspace.k], np.cov(rates.T)
    share = np.trace(axes @ covariance @ axes.T) / np.trace(covariance)
    assert found.stressed[0]["rho"] == pytest.approx(share, rel=1e-9)


def test_geometry_matches_scikit_learn(naive):
    task = sr.tasks.DelayedComparison(delay_ms=(400, 1400))
    stress, trials = sr.stress.named("w_i_to_e_up", 0.25), task.sample(60, seed=2)
    base, stressed = (
        sr.simulate(naive, trials, stress=s, seed=2).rates[trials.valid].astype(float)
        for s in (None, stress)
    )
    pca = PCA(0.9, svd_solver="full").fit(base)
    found = analysis.geometry(
        naive, task, [stress, sr.stress.named("w_up", 0, 0)], n_trials=60, seed=2
    )
    assert found.baseline["k"] == pca.n_components_
    assert found.baseline["top3_variance"] == pytest.approx(pca.explained_variance_ratio_[:3].sum())
    moved = np.linalg.norm(pca.transform(stressed) - pca.transform(base), axis=1).mean()
    covariance = np.cov(stressed.T)
    rho = np.trace(pca.components_ @ covariance @ pca.components_.T) / np.trace(covariance)
    np.testing.assert_allclose(found.stressed[0], [moved, rho], rtol=1e-6)
    np.testing.assert_allclose(found.stressed[1], [0, found.baseline["rho"]], atol=1e-5)


@given(st.lists(st.integers(1, 30), min_size=2, max_size=6), st.sampled_from([0, 1e6]))
def test_moments_do_not_depend_on_chunks_or_offset(sizes, offset):
    samples = offset + np.random.default_rng(sum(sizes)).normal(size=(sum(sizes), 3))
    moments = Moments(full=True)
    for chunk in np.split(samples, np.cumsum(sizes)[:-1]):
        moments.add(chunk)
    np.testing.assert_allclose(moments.covariance, np.cov(samples.T), atol=1e-8)


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=9), st.sampled_from([0.25, 0.5, 0.75]))
def test_quantiles_are_numpys_and_survive_infinity(values, q):
    assert quantile([*values, np.nan], q) == pytest.approx(np.quantile(values, q), abs=1e-6)
    assert quantile([*values, *[np.inf] * (4 * len(values))], q) == np.inf


def test_topology_of_matrices_worked_by_hand():
    weights = np.array([[9.0, 2, -1], [4, 0, 0], [0, 3, 0]])  # only 0 and 1 are joined both ways
    assert analysis.density(weights) == 4 / 6
    assert analysis.reciprocity(weights) == (2 + 2) / 10
    assert analysis.reciprocity(np.array([[0.0, -2], [2, 0]])) == 1
    assert analysis.reciprocity(np.triu(np.ones((4, 4)))) == 0
    np.testing.assert_array_equal(
        analysis.pruned(weights, 2 / 6), [[9, 0, 0], [4, 0, 0], [0, 3, 0]]
    )


def test_nulls_keep_each_blocks_weights_and_reach_their_density(naive):
    rng = np.random.default_rng(0)
    shuffled = analysis.shuffled_within_blocks(naive, rng)
    assert not np.diag(shuffled).any() and (shuffled != naive.w_rec).mean() > 0.8
    for post in "ei":
        for pre in "ei":
            block = np.ix_(naive.units(post), naive.units(pre))
            np.testing.assert_array_equal(
                np.sort(shuffled[block], None), np.sort(naive.w_rec[block], None)
            )
    half = analysis.density(naive.w_rec) / 2
    thinned = analysis.pruned(naive.w_rec, half, rng)
    assert analysis.density(thinned) == pytest.approx(half, abs=1e-4)
    assert analysis.reciprocity(thinned) == pytest.approx(
        analysis.reciprocity(naive.w_rec) / 2, rel=0.08
    )


def test_a_curve_is_evaluate_at_each_value(task, naive):
    curve = analysis.accuracy_by(naive, task, "evidence", [0.008, 0.512], n_trials=200)
    assert (
        curve[0.008]
        == sr.evaluate(naive, task.replace(evidence=0.008), n_trials=200)["accuracy"]
        < curve[0.512]
    )


def test_traces_average_to_the_measures(task, naive):
    course = analysis.traces(naive, task, task.sample(1), seed=0).mean()
    found = sr.evaluate(naive, task, n_trials=1, seed=0)
    for metric in ("r_e", "h_e_to_e", "h_i_to_e", "ei_ratio"):
        assert course[metric] == pytest.approx(found[metric], rel=1e-5)


def test_baseline_is_no_operator_at_all(task, small):
    assert Simulator(small, None, 0, "auto").model.sources.size == 0
    assert Simulator(small, sr.stress.named("w_up", 0), 0, "auto").batch(task.sample(1)).log_sd > 0


class Scored(sr.tasks.DelayedComparison):
    name: str = "large"

    def score(self, trials, outputs):
        return super().score(trials, outputs) | {self.name: trials.metadata["s1"] > 0.55}


def test_a_tasks_own_score_is_a_mean_unless_it_declares_a_median(small):
    class ByMedian(Scored):
        medians = ("large",)

    share = (Scored().sample(500).metadata["s1"] > 0.55).mean()
    assert 0.6 < share < 0.75
    assert sr.evaluate(small, Scored(), n_trials=500)["large"] == pytest.approx(share)
    assert sr.evaluate(small, ByMedian(), n_trials=500)["large"] == 1
    with pytest.raises(sr.InputError, match=r"medians 'large'.*Valid choices"):
        ByMedian(name="big")


@pytest.mark.parametrize("name", ["mse", "r_e", "h_i_to_e", "energy", "accuracy_median", "chance"])
def test_a_score_named_like_a_built_in_measure_is_refused(small, name):
    with pytest.raises(sr.InputError, match=f"'{name}', which is the name of a built-in"):
        sr.evaluate(small, Scored(name=name), n_trials=5)


def test_accuracy_and_chance_in_percent_are_refused():
    class InPercent(sr.tasks.DelayedComparison):
        def score(self, trials, outputs):
            return {"accuracy": 100 * super().score(trials, outputs)["accuracy"]}

    class ChanceInPercent(sr.tasks.DelayedComparison):
        chance = property(lambda _: 50)

    for kind in (InPercent, ChanceInPercent):
        with pytest.raises(sr.InputError, match="share from 0 to 1"):
            kind()


def test_trials_of_another_step_are_refused_everywhere(naive, task):
    fine = sr.tasks.DelayedComparison(dt_ms=10)
    drawn = fine.sample(4)
    space = analysis.geometry(naive, task, [], n_trials=4).subspace
    for trials in (drawn, drawn[:2], Trials.join([drawn] * 2), analysis.clear_examples(fine, 0)):
        for call in (
            partial(sr.simulate, naive),
            partial(analysis.traces, naive, task),
            partial(analysis.traces, naive, fine),
            partial(analysis.trajectories, naive, subspace=space),
        ):
            with pytest.raises(sr.InputError, match=r"steps of 20 ms, but .* steps of 10 ms"):
                call(trials)


@pytest.mark.parametrize(
    "call",
    [
        sr.evaluate,
        sr.train,
        lambda _, task: sr.Network.create(task),
        lambda _, task: analysis.clear_examples(task, 0),
        lambda net, task: analysis.geometry(net, task, []),
        lambda net, task: analysis.accuracy_by(net, task, "delay_ms", [400]),
        lambda net, task: analysis.relearn(net, task, None),
        analysis.responses,
        analysis.fixed_points,
        analysis.plasticity,
    ],
)
def test_a_tasks_class_in_place_of_a_task_is_refused(small, call):
    with pytest.raises(sr.InputError, match=r"Call it: DelayedComparison\(\)"):
        call(small, sr.tasks.DelayedComparison)


def test_rates_do_not_jump_between_the_modes_of_a_task_with_two_kinds_of_trial():
    task = sr.tasks.GoNoGo(baseline_input=0, input_noise=0, fixation_input=False)
    follower = sr.Network.from_arrays(
        [[0, -0.0], [0, 0]], [[1], [0]], np.ones((1, 2)),
        sign=[1, -1], dt_ms=20, tau_ms=20, activation="relu", noise=0,
    )  # fmt: skip
    rates = [sr.evaluate(follower, task, seed=seed)["r_e"] for seed in range(6)]
    np.testing.assert_allclose(rates, 0.12 / 2, rtol=0.15)  # 12 steps of 100, on half the trials


@given(st.lists(st.floats(-1e6, 1e6), min_size=3, max_size=30))
def test_the_interquartile_mean_is_scipys_and_survives_a_few_runaway_trials(values):
    assert interquartile_mean(values) == pytest.approx(stats.trim_mean(values, 0.25), abs=1e-6)
    assert np.isfinite(interquartile_mean([*values, np.inf]))


def test_no_two_measures_share_a_name_and_an_angles_drift_is_a_median_in_degrees():
    names = [metric.name for metric in (*metrics.SCORES, *metrics.OF_OTHER_ANALYSES)]
    assert len(set(names)) == len(names)
    assert metrics.Metric("drift", "Drift", "degrees/s", "performance", "median") in metrics.SCORES

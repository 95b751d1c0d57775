"""Operators that users write, against the shipped ones and against networks edited by hand."""

import subprocess
import sys

import numpy as np
import pytest
from reference import assert_close

import stressrnn as sr
from stressrnn.stress import Change, OwnOperator


class Mixed(OwnOperator):
    def change(self, network, delta, rng):
        e, i = network.units("e"), network.units("i")
        return Change(
            current=delta * i,
            excitability=1 - delta * e,
            tau_factor=1 + delta,
            noise=delta * e,
            synapses=np.outer(e, i),
            synapse_factor=1 + delta,
        )


class WeakestLost(OwnOperator):
    def change(self, network, delta, rng):
        order = np.where(network.sign > 0, network.w_rec, np.nan)
        return Change(pruning_order=order, pruned_fraction=delta)


class StrongestScaled(OwnOperator):
    def change(self, network, delta, rng):
        return Change(synapses=network.w_rec > 0.05, synapse_factor=1 - delta)


class Patchy(OwnOperator):
    def change(self, network, delta, rng):
        return Change(input_gain=1 - delta * (rng.random(network.n_units) < 0.5))


def test_it_equals_the_shipped_operators_that_it_restates(task, small, engine):
    name = "current_i_up+excitability_e_down+tau_up+noise_e+w_i_to_e_up"
    shipped = sr.stress.named(name, 0.3, dispersion=0).during("delay")
    want = sr.simulate(small, task.sample(5), stress=shipped, engine=engine)
    for own in (Mixed(delta=0.3).during("delay"), sr.stress.named("Mixed@Delay", 0.3)):
        assert_close(
            sr.simulate(small, task.sample(5), stress=own, engine=engine).rates, want.rates
        )


def test_single_synapses_change_as_by_hand(task, small, engine):
    from_e = small.mask & (small.sign > 0)
    weakest = from_e & (small.w_rec <= np.quantile(small.w_rec[from_e], 0.25))
    by_hand = {
        WeakestLost(delta=0.25): np.where(weakest, 0, small.w_rec),
        StrongestScaled(delta=0.25): np.where(small.w_rec > 0.05, 0.75, 1) * small.w_rec,
        StrongestScaled(delta=1): np.where(small.w_rec > 0.05, 0, small.w_rec),
    }
    for operator, w_rec in by_hand.items():
        run = sr.simulate(small, task.sample(5), stress=operator, engine=engine)
        assert_close(run.drives, sr.simulate(small.replace(w_rec=w_rec), task.sample(5)).drives)


def test_chance_is_fresh_on_each_trial_unless_lasting(small):
    def distinct(stress, seed=0):
        run = sr.simulate(small, np.ones((6, 3, 3)), stress=stress, noise=0, seed=seed)
        return np.unique(run.rates, axis=0)

    assert len(distinct(Patchy())) == len(distinct(StrongestScaled(delta=(0, 1)))) == 6
    lasting = sr.stress.lasting(Patchy())
    assert len(distinct(lasting)) == 1
    np.testing.assert_array_equal(distinct(lasting), distinct(lasting, seed=1))


def test_it_trains_and_is_screened(task, small):
    stress = WeakestLost(delta=(0, 0.5)) + sr.stress.named("r_i_up", 0.1)
    record = sr.train(small, task, stress=stress, steps=2).network.meta["training"][0]
    assert record["stress"]["terms"][0] == {"kind": "WeakestLost", "delta": [0, 0.5]}
    table = sr.analysis.responses(small, task, candidates=[Patchy], n_trials=5)
    assert set(table["stress"]) == {"none", "python:Patchy"} and table["delta"].max() == 0.9


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda n, d, rng: Change(gain=np.random.default_rng().random(20)), "none from np.random"),
        (lambda n, d, rng: Change(gain=np.ones(19)), "each of 20 units"),
        (lambda n, d, rng: Change(gain=1 - 3 * d), "cannot be negative"),
        (lambda n, d, rng: Change(current=np.nan), "NaN"),
        (lambda n, d, rng: Change(tau_factor=0.1), "less than the step"),
        (lambda n, d, rng: Change(release_factor=2), "short_term_plasticity"),
        (lambda n, d, rng: Change(synapses=n.mask), "both synapses and synapse_factor"),
        (lambda n, d, rng: Change(synapses=n.w_rec, synapse_factor=2), "only 0 and 1"),
        (lambda n, d, rng: Change(synapses=n.mask, synapse_factor=n.w_rec), "must be one number"),
        (lambda n, d, rng: Change(synapses=rng.random((20, 20)) < d, synapse_factor=2), "lasting"),
        (lambda n, d, rng: {"gain": 1}, "must return a sr.stress.Change"),
    ],
)
def test_a_faulty_one_is_refused(task, small, change, cause):
    class Faulty(OwnOperator):
        def change(self, network, delta, rng):
            return change(network, delta, rng)

    with pytest.raises(sr.InputError, match=cause):
        sr.evaluate(small, task, stress=Faulty(), n_trials=5)


def test_a_name_that_could_mean_two_operators_is_refused(monkeypatch):
    monkeypatch.setattr("stressrnn.stress.registry._defined", {})

    class Lesion(Patchy):
        pass

    with pytest.raises(sr.InputError, match="python:Lesion"):
        sr.stress.named("w_up+Lesion")
    assert [str(sr.stress.named(n)) for n in (Lesion, "lesion")] == [
        "lesion at 0.5",
        "50% of all units removed",
    ]
    with pytest.raises(sr.InputError, match="with no type"):

        class Typed(Patchy):
            max_delta: float = 5


def test_every_kind_has_words():
    for kind in sr.stress.names.KINDS:
        labels = {sr.stress.label(name) for name in kind.examples}
        assert len(labels) == len(kind.examples) and not any("_" in label for label in labels)
    assert sr.stress.label("lasting(no_such.py:TonicGABA=0.2)") == "tonic GABA (lasting) at 0.2"


OPERATOR = """
import stressrnn as sr

class Tonic(sr.stress.OwnOperator):
    def change(self, network, delta, rng):
        return sr.stress.Change(current=-delta * float(open("size.txt").read()))
"""


def test_in_a_study_it_follows_its_file_and_the_report_does_not_need_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Ops.py").write_text(OPERATOR)
    few = {"deltas": [0.1], "n_trials": 20}
    study = {
        "networks": 1,
        "network": {"n_units": 10},
        "training": {"steps": 2},
        "experiment": [
            {"kind": "stress_response", "stress": "Ops.py:Tonic", **few},
            {"kind": "delay", "stress": Patchy, "delays_ms": [400], **few},
        ],
    }

    def rates(size):
        (tmp_path / "size.txt").write_text(str(size))
        results = sr.run_study(study, out="run", workers=1)
        rows = results.metrics.query("experiment == 'stress_response' and metric == 'r_e'")
        return rows.set_index(["group", "stress"])[["network", "value"]]

    none, some = rates(0), rates(1)
    naive, stressed = ("naive", "none"), ("naive", "Ops.py:Tonic")
    assert none.loc[stressed, "value"] == none.loc[naive, "value"] > some.loc[stressed, "value"]
    retrained = (none["network"] != some["network"]).groupby("group", observed=True).all()
    assert retrained.to_dict() == {"naive": False, "resilient": True}

    (tmp_path / "Ops.py").unlink()
    subprocess.run([sys.executable, "-m", "stressrnn", "report", "run"], check=True)
    assert "Ops.py:Tonic for tonic" in (tmp_path / "run" / "report.html").read_text()


def test_a_setting_named_fraction_does_not_make_an_operator_a_removal(small):
    class Tonic(OwnOperator):
        fraction: float = 0.5

        def change(self, network, delta, rng):
            return Change(current=-delta * self.fraction)

    once = Tonic(delta=0.2, lasting=True)
    trials = sr.tasks.DelayedComparison().sample(2, 0)
    twice = sr.simulate(small, trials, stress=once + once)
    assert_close(twice.rates, sr.simulate(small, trials, stress=Tonic(delta=0.4)).rates)
    with pytest.raises(sr.InputError, match="same targets twice"):
        sr.stress.named("lesion_e+lasting(silence_e)", 0.1)

"""Each of NeuroGym's tasks is a sound task here, or is refused for its true reason."""

import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

import stressrnn as sr
from stressrnn.tasks import NeuroGym
from stressrnn.tasks.trials import time_average

registry = pytest.importorskip("neurogym.envs.registration", reason="needs the extra neurogym")
neurogym_core = pytest.importorskip("neurogym.core")

REFUSED = {
    **dict.fromkeys(["Bandit", "DawTwoStep", "EconomicDecisionMaking", "Null"], "no ground truth"),
    **dict.fromkeys(["Reaching1D", "Reaching1DWithSelfDistraction"], "moving step by step"),
    "DelayMatchCategory": "same in both categories",
    "HierarchicalReasoning": "depends on earlier trials",
}
ALL = [name.removesuffix("-v0") for name in registry.all_envs(collections=True)]


def test_there_are_fifty_tasks():
    assert len(ALL) == 50 and len(set(ALL) - set(REFUSED)) == 42


@pytest.mark.parametrize("name", REFUSED)
def test_a_task_that_cannot_be_learned_from_targets_says_why(name):
    with pytest.raises(sr.InputError, match=REFUSED[name]):
        NeuroGym(name=name)


def features(trials):
    """Each epoch's mean input and its length."""
    means = [np.nan_to_num(time_average(trials.inputs, when)) for when in trials.epochs.values()]
    lengths = np.transpose([when.sum(axis=1) for when in trials.epochs.values()])
    return np.hstack([*means, lengths / 100])


@pytest.mark.parametrize("name", [*sorted(set(ALL) - set(REFUSED)), "DelayMatchCategory"])
def test_the_target_is_perfect_and_the_inputs_tell_the_answer(name):
    needs = {
        "PulseDecisionMaking": {"dt_ms": 10},
        "DelayMatchCategory": {"options": {"dim_ring": 4}},
    }
    task = NeuroGym(name=name, **{"dt_ms": 50} | needs.get(name, {}))
    trials = task.sample(600)
    assert task.credit(trials, trials.targets)["accuracy"].min() == 1
    constant = np.broadcast_to(trials.targets.mean(axis=(0, 1)), trials.targets.shape)
    assert task.mean_accuracy(trials, constant) < task.chance + 0.08

    # Trials with like inputs have answers that are more alike than those of any two trials.
    inputs, answers = features(trials), summary(trials)
    nearest = NearestNeighbors(n_neighbors=5).fit(inputs).kneighbors(return_distance=False)
    gap = ((answers[nearest] - answers[:, None]) ** 2).sum(axis=2).mean()
    assert gap < 0.9 * 2 * answers.var(axis=0).sum()


def summary(trials):
    """The right outputs while an answer is due, early and late."""
    due = trials.epochs["decision"]
    rank = due.cumsum(axis=1) / due.sum(axis=1, keepdims=True)
    thirds = (due & (rank > k / 3) & (rank <= (k + 1) / 3) for k in range(3))
    sums = [(trials.targets * when[:, :, None]).sum(axis=1) for when in thirds]
    return np.hstack(sums)


def test_a_period_that_gets_no_step_is_refused_with_a_step_that_works():
    with pytest.raises(sr.InputError, match=r"'cue0' .* Give dt_ms = 10\."):
        NeuroGym(name="PulseDecisionMaking")


def test_the_collections_keep_their_wrappers():
    delayed = NeuroGym(name="yang19.dlygo-v0")
    assert (delayed.n_steps, delayed.n_inputs) == (100, 33)
    trials = delayed.sample(200)
    in_the_first_ring = trials.inputs[:, :, 1:17].any(axis=(1, 2))
    assert in_the_first_ring.mean() == 0.5
    first, second = (
        np.sort(trials.metadata["answer"][ring]) for ring in (in_the_first_ring, ~in_the_first_ring)
    )
    assert (first != second).any()
    racing = NeuroGym(name="roitman02").sample(3)
    assert racing.valid.shape[1] == 105 and racing.epochs["decision"][:, 6:].all()
    assert np.bincount(NeuroGym(name="ibl20").sample(80).metadata["answer"]).max() > 55


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"timing": {"dealy": 100}}, "Did you mean 'delay'"),
        ({"options": {"timing": {"dealy": 100}}}, "Did you mean 'delay'"),
        ({"name": "GoNoGoo-v0"}, "Did you mean 'GoNogo-v0'"),
        ({"options": {"colour": 1}}, "options"),
        ({"timing": {"delay": ("until", 100)}}, "until"),
        ({"timing": {"fixation": ("until", 300)}}, "until"),
        ({"timing": {"stimulus": 10}}, "shorter than one step"),
        ({"name": "OneTwoThreeGo", "timing": {"interval2": 40}}, "does not follow"),
        ({"evidence": 0.5}, "no coherences"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(sr.InputError, match=cause):
        NeuroGym(**{"name": "GoNogo-v0"} | settings)


@pytest.mark.parametrize("name", ["ContextDecisionMaking", "yang19.dlygo"])
def test_until_ends_the_delay_at_that_time(name):
    until = {"delay": ("until", 2000)}
    for task in (NeuroGym(name=name, timing=until), NeuroGym(name=name, options={"timing": until})):
        assert set(task.sample(20).epochs["decision"].argmax(axis=1)) == {100}


def test_an_answer_that_is_held_through_an_unmarked_wait_is_perfect():
    task = NeuroGym(name="ContextDecisionMaking")
    trials = task.sample(100)
    early = trials.targets.copy()
    waiting = trials.epochs["delay"]
    early[waiting] = np.eye(3)[trials.metadata["answer"]][waiting.nonzero()[0]]
    assert task.mean_accuracy(trials, early) == 1
    assert not (trials.mask[:, :, None] * (early - trials.targets)).any()
    marked = NeuroGym(name="PerceptualDecisionMakingDelayResponse").sample(20)
    assert marked.mask[marked.valid].min() > 0


def test_a_timed_answer_is_right_within_a_fifth_of_the_interval():
    task = NeuroGym(name="ReadySetGo")
    trials = task.sample(100)
    for late, accuracy in ((7, 1), (16, 0)):  # intervals last 40 to 75 steps
        scores = task.credit(trials, np.roll(trials.targets, late, axis=1))
        assert scores["accuracy"].mean() == accuracy and set(scores["timing_error_ms"]) == {
            20 * late
        }


class Louder(neurogym_core.TrialEnv):
    def __init__(self, dt=100, volume=1):
        super().__init__(dt)
        self.volume, self.timing = volume, {"tone": 100, "delay": 200, "decision": 100}
        self.observation_space = registry.gym.spaces.Box(-9, 9, (2,))
        self.action_space = registry.gym.spaces.Discrete(3)
        self.cohs = [10, 20, 50]

    def _new_trial(self):
        trial = {"side": self.rng.randint(2), "coh": self.rng.choice(self.cohs)}
        self.add_period(["tone", "delay", "decision"])
        self.add_ob(self.volume * trial["coh"] / 100 * np.eye(2)[trial["side"]], "tone")
        self.set_groundtruth(1 + trial["side"], "decision")
        return trial


def test_a_users_environment_reaches_the_workers_and_its_metadata_the_experiments(tmp_path):
    registry.register("Louder-v0", entry_point=Louder, kwargs={"volume": 2})
    task = NeuroGym(name="Louder")
    assert task.sample(50).inputs.max() == 1
    few = {"groups": "naive", "deltas": 0.1, "n_trials": 60}
    experiments = [
        {"kind": "delay", "delays_ms": [200, 400]},
        {"kind": "decoding", "delays_ms": 200},
    ]
    experiments += [{"kind": "psychometric", "evidence": [0.05, 0.2]}, {"kind": "behaviour"}]
    study = {"networks": 1, "network": {"n_units": 20}, "task": task}
    study |= {"training": {"steps": 300, "learning_rate": 0.01}}
    results = sr.run_study(
        study | {"experiment": [each | few for each in experiments]}, out=tmp_path, workers=1
    )
    assert results.data("delay").levels("regime") == ["trained", "long"]
    assert results.data("psychometric").levels("regime") == ["untrained", "trained"]
    assert results.data("decoding").baseline("r2", group="naive").item() > 0.5
    assert results.data("behaviour").baseline("accuracy", group="naive").item() > 0.9


def test_a_yang_task_trains():
    task = NeuroGym(name="yang19.rtgo", dt_ms=50)
    net = sr.train(sr.Network.create(task, n_units=64), task, steps=500, learning_rate=3e-3).network
    assert sr.evaluate(net, task, n_trials=200)["accuracy"] > 0.9


def test_padding_holds_the_end_of_a_long_tail_and_coherences_are_shares():
    tail = {"stimulus": ["truncated_exponential", [400, 100, 4000]]}
    task = sr.tasks.NeuroGym(name="PerceptualDecisionMaking", dt_ms=100, timing=tail)
    assert task.n_steps == (100 + 4000 + 100) / 100
    with pytest.raises(sr.InputError, match="evidence"):
        task.replace(evidence=[6.4, 12.8])

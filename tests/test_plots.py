"""Plots of one network, and the fitting of text into figures."""

import looking
import numpy as np
import pytest
from matplotlib.figure import Figure

import stressrnn as sr
from stressrnn.plot import lettering, style


class Crowded(sr.tasks.EpochTask):
    def draw(self, n, rng):
        names = {f"presentation_of_tone_{k}": 40 + 200 * (k == 3) for k in range(14)}
        epochs = self.timeline(n, rng, **names)
        return self.assemble(
            rng, epochs, [epochs["fixation"]], sr.tasks.choice(rng.random(n) < 0.5)
        )


def test_each_plot_shows_the_runs_own_numbers_in_clean_type(task, naive):
    run = sr.simulate(naive, task.sample(6))
    figures = {
        name: getattr(sr.plot, name)(run) for name in ("activity", "outputs", "trajectories")
    }
    figures["weights"] = sr.plot.weights(naive)
    figures["psychometric"] = sr.plot.psychometric(naive, task, n_trials=300, label="naive")
    for figure in figures.values():
        assert looking.faults(figure) == [] and figure.get_figwidth() == pytest.approx(89 / 25.4)
    rates = figures["activity"].axes[0].images[0].get_array()
    np.testing.assert_array_equal(
        np.sort(rates[160:], axis=0), np.sort(run.rates[0].T[160:], axis=0)
    )
    weights = figures["weights"].axes[0].images[0].get_array()
    assert weights[:, :160].min() == 0 == weights[:, 160:].max()
    np.testing.assert_array_equal(
        figures["outputs"].axes[0].lines[2].get_ydata(), run.outputs[0, :, 1]
    )
    points = figures["psychometric"].axes[0].collections[0].get_offsets()
    assert points[[0, -1]].tolist() == [[-0.512, 0], [0.512, 1]]


def test_many_epochs_and_cell_types_do_not_collide():
    types = {f"interneuronkind{k}": 0.25 for k in range(4)}
    network = sr.Network.create(Crowded(), n_units=40, i_types=types)
    run = sr.simulate(network, Crowded().sample(2))
    for figure in (sr.plot.activity(run), sr.plot.outputs(run, 1), sr.plot.weights(network)):
        assert looking.faults(figure) == []


def test_plots_draw_on_a_users_panel_and_refuse_what_is_not_a_run(small):
    run, figure = sr.simulate(small, np.ones((1, 10, 3))), Figure()
    left, right = figure.subplots(1, 2)
    assert sr.plot.outputs(run, ax=left) is sr.plot.trajectories(run, ax=right) is figure
    assert len(left.lines) == 2
    with pytest.raises(sr.InputError, match="a Run"):
        sr.plot.activity(small)
    with pytest.raises(sr.InputError, match="trial must be"):
        sr.plot.activity(run, 1)


def test_long_names_collide_until_they_are_fitted():
    names = [f"a treatment with a very long name, at dose {k}" for k in range(9)]
    with style.applied():
        figure, [[ax, _]] = sr.plot.grid(1, 2, 2.5)
        ax.set_xticks(range(9), names)
        ax.set(title=names[0] * 3, ylabel=names[0] * 2)
        style.legend(figure, style.group_entries(names))
        assert {fault.split(":")[0] for fault in looking.faults(figure)} == {"overlap", "cut off"}
        assert looking.faults(lettering.fit(figure)) == []
    assert len({label.get_text() for label in ax.get_xticklabels()}) == 9

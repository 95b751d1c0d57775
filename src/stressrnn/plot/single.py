"""Plots of one network or one run. Each returns its figure, and draws on `ax` if given one."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxtyping import Float, Integer
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import PowerNorm, SymLogNorm
from matplotlib.figure import Figure

from stressrnn._util import limits
from stressrnn._util.errors import InputError, choose, not_a, suggests_keywords
from stressrnn.analysis import psychophysics
from stressrnn.engine.simulation import Run
from stressrnn.engine.simulator import check_network
from stressrnn.model.network import Network
from stressrnn.model.populations import as_written
from stressrnn.plot import lettering, marks, style, trial_panels
from stressrnn.stress import Stress
from stressrnn.tasks.task import Task
from stressrnn.tasks.trials import time_average

_MOST_TRIALS, _MOST_NAMED = 40, 7


@suggests_keywords
def activity(run: Run, trial: int = 0, *, ax: Axes | None = None) -> Figure:
    """Draw every unit's rate through one trial, by cell type and from the most active down.

    Args:
        run: From `simulate`.
        trial: Which of its trials, from 0.
        ax: A panel of your own to draw on.

    Returns:
        The figure.

    Example:
        >>> sr.plot.activity(sr.simulate(net, task.sample(1))).savefig("activity.pdf")
    """
    steps = _steps_of(run, trial)
    rates, network = style.finite(run.rates[trial, steps]), run.network
    order = _by_cell_type(network, -np.nan_to_num(rates).mean(axis=0))
    start, end = np.array([steps[0], steps[-1] + 1]) * network.dt_ms
    largest = np.nan_to_num(np.abs(rates)).max() or 1
    scale: Any = {"cmap": "Greys", "norm": PowerNorm(0.5, 0, largest)}  # so that low rates show
    if (rates < 0).any():
        scale = {"cmap": style.DIVERGING, "vmin": -largest, "vmax": largest}
    with _panel(ax, 2.6) as ax:
        extent = start, end, network.n_units - 0.5, -0.5
        image = ax.imshow(
            rates.T[order], aspect="auto", extent=extent, interpolation="none", **scale
        )
        ax.figure.colorbar(image, ax=ax, label="Firing rate (a.u.)")
        _name_cell_types(ax, "y", network, order)
        _mark_epochs(ax, run, trial)
        ax.set(xlabel="Time (ms)", ylabel="Units, by cell type")
    return _figure_of(ax)


@suggests_keywords
def weights(network: Network, *, ax: Axes | None = None) -> Figure:
    """Draw the recurrent weights, by cell type and from the strongest sender down.

    Args:
        network: The network.
        ax: A panel of your own to draw on.

    Returns:
        The figure. Its colours are logarithmic, but for the weakest hundredth of the range.

    Example:
        >>> sr.plot.weights(net).savefig("weights.pdf")
    """
    check_network(network)
    order = _by_cell_type(network, -np.abs(network.w_rec).sum(axis=0))
    largest = float(np.abs(network.w_rec).max()) or 1.0
    decade = 10 ** np.floor(np.log10(largest))
    scale = SymLogNorm(decade / 100, vmin=-largest, vmax=largest)
    with _panel(ax, 2.7) as ax:
        ordered = network.w_rec[np.ix_(order, order)]
        image = ax.imshow(ordered, cmap=style.DIVERGING, norm=scale, interpolation="none")
        ticks = decade * np.array([-1, -0.1, 0, 0.1, 1])
        ax.figure.colorbar(
            image, ax=ax, label="Weight (a.u.)", ticks=ticks, format="{x:g}"
        ).minorticks_off()
        for which in "xy":
            _name_cell_types(ax, which, network, order)
        ax.set(xlabel="From (presynaptic units)", ylabel="Onto (postsynaptic units)")
    return _figure_of(ax)


@suggests_keywords
def outputs(run: Run, trial: int = 0, *, ax: Axes | None = None) -> Figure:
    """Draw the outputs through one trial, with their targets dashed.

    Args:
        run: From `simulate`.
        trial: Which of its trials, from 0.
        ax: A panel of your own to draw on.

    Returns:
        The figure.

    Example:
        >>> sr.plot.outputs(sr.simulate(net, task.sample(1))).savefig("outputs.pdf")
    """
    steps = _steps_of(run, trial)
    time, n_outputs = (steps + 0.5) * run.network.dt_ms, run.network.n_outputs
    has_targets = run.trials.targets.shape == run.outputs.shape
    with _panel(ax, 1.9) as ax:
        for k in range(n_outputs):
            colour = style.PALETTE[k % len(style.PALETTE)]
            ax.plot(
                time, style.finite(run.outputs[trial, steps, k]), color=colour, label=f"output {k}"
            )
            if has_targets:
                ax.plot(time, run.trials.targets[trial, steps, k], "--", color=colour, lw=0.8)
        if 1 < n_outputs <= _MOST_NAMED:
            ax.legend()
        ax.margins(x=0)
        _mark_epochs(ax, run, trial)
        ax.set(xlabel="Time (ms)", ylabel="Output (a.u.)")
    return _figure_of(ax)


@suggests_keywords
def psychometric(
    network: Network,
    task: Task,
    *,
    stress: Stress | None = None,
    n_trials: int = 4000,
    seed: int = 0,
    label: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw a network's choices against the signed evidence, with the fitted curve.

    Args:
        network: The network.
        task: One with two outputs and signed `evidence`.
        stress, n_trials, seed: As for `evaluate`.
        label: Its name in a legend.
        ax: A panel of your own, or that of an earlier curve to add to.

    Returns:
        The figure.

    Example:
        >>> figure = sr.plot.psychometric(net, task, n_trials=500, label="unstressed")
        >>> stress = sr.stress.named("w_i_to_e_up", 0.5)
        >>> _ = sr.plot.psychometric(net, task, stress=stress, n_trials=500, ax=figure.axes[0])
    """
    trials = psychophysics.choices(network, task, stress=stress, n_trials=n_trials, seed=seed)
    counts = psychophysics.by_level(trials["evidence"], trials["choice"])
    fit = psychophysics.fit_psychometric(trials["evidence"], trials["choice"])
    with _panel(ax, 2.1) as ax:
        colour = style.PALETTE[len(ax.collections) % len(style.PALETTE)]
        share = counts["positive"] / counts["trials"]
        ax.scatter(counts["evidence"], share, color=colour, s=10, label=label)
        if fit.note:
            ax.plot(counts["evidence"], share, ":", color=colour)
        else:
            evidence = np.linspace(counts["evidence"].min(), counts["evidence"].max(), 200)
            ax.plot(evidence, fit(evidence), color=colour)
        if label:
            ax.legend(loc="upper left")
        ax.set(xlabel=marks.evidence(), ylabel="Positive choices (share)", ylim=(-0.03, 1.03))
    return _figure_of(ax)


@suggests_keywords
def trajectories(run: Run, *, colour_by: str | None = None, ax: Axes | None = None) -> Figure:
    """Draw up to 40 trials in their rates' first two principal components. Each ends in a dot.

    Args:
        run: From `simulate`.
        colour_by: The name of some metadata of the trials. By default, the right answer.
        ax: A panel of your own to draw on.

    Returns:
        The figure.

    Example:
        >>> run = sr.simulate(net, task.sample(10))
        >>> sr.plot.trajectories(run, colour_by="s1").savefig("trajectories.pdf")
    """
    _steps_of(run, 0)
    shown = np.flatnonzero(np.isfinite(run.rates[:_MOST_TRIALS]).all(axis=(1, 2)))
    if not len(shown) or run.network.n_units < 2:
        raise InputError("trajectories need two units, and a trial that does not diverge.")
    paths = [run.rates[k, run.trials.valid[k]].astype(float) for k in shown]
    visited = np.concatenate(paths)
    variances, components = np.linalg.eigh(np.cov(visited.T))
    paths = [(path - visited.mean(axis=0)) @ components[:, [-1, -2]] for path in paths]
    shares = variances[[-1, -2]] / (variances.sum() or 1)
    values, meaning = _colouring(run, colour_by)
    with _panel(ax, 2.5) as ax:
        lines = LineCollection(paths, array=values[shown], cmap="viridis", linewidths=0.7)
        ax.add_collection(lines)
        ends = np.array([path[-1] for path in paths])
        ax.scatter(ends[:, 0], ends[:, 1], c=values[shown], s=10, zorder=3)
        if meaning:
            whole = np.unique(values) if len(np.unique(values)) <= _MOST_NAMED else None
            ax.figure.colorbar(lines, ax=ax, label=meaning, ticks=whole, format="{x:.3g}")
        ax.set_xlabel(f"Component 1 ({shares[0]:.0%} of variance)")
        ax.set_ylabel(f"Component 2 ({shares[1]:.0%} of variance)")
    return _figure_of(ax)


def _colouring(run: Run, name: str | None) -> tuple[Float[np.ndarray, " trial"], str]:
    trials = run.trials
    if name is not None:
        numeric = [k for k, v in trials.metadata.items() if v.ndim == 1 and v.dtype.kind in "biuf"]
        name = choose(name, numeric, "metadata")
        return trials.metadata[name].astype(float), name.replace("_", " ").capitalize()
    if not trials.targets.size:
        return np.zeros(len(trials)), ""
    answer = time_average(trials.targets, trials.epochs.get("decision", trials.valid))
    if answer.shape[1] == 1:
        return answer[:, 0], "Target"
    return (
        answer.argmax(axis=1) + answer.shape[1] - 1 - answer[:, ::-1].argmax(axis=1)
    ) / 2, "Right output"


@contextlib.contextmanager
def _panel(given: Axes | None, height: float) -> Iterator[Axes]:
    """A panel of the user's keeps the user's style."""
    if given is not None and not isinstance(given, Axes):
        raise not_a("one Matplotlib Axes as ax", given)
    if given is not None and not isinstance(given.figure, style.StyledFigure):
        yield given
        return
    with style.applied():
        ax = given or style.grid(1, 1, height)[1].item()
        yield ax
        lettering.fit(_figure_of(ax))


def _figure_of(ax: Axes) -> Figure:
    return ax.figure.figure  # that of a subfigure too


def _steps_of(run: Run, trial: int) -> Integer[np.ndarray, " step"]:
    """From the trial's first step to its last, without the padding."""
    if not isinstance(run, Run):
        raise not_a("a Run, as sr.simulate(network, task.sample(10)) gives", run)
    valid = np.flatnonzero(run.trials.valid[limits.count(trial, "trial", len(run.trials) - 1, 0)])
    return np.arange(valid[0], valid[-1] + 1)


def _by_cell_type(
    network: Network, then: Float[np.ndarray, " unit"]
) -> Integer[np.ndarray, " unit"]:
    return np.lexsort((then, network.cell_type, -network.sign))


def _name_cell_types(
    ax: Axes, which: str, network: Network, order: Integer[np.ndarray, " unit"]
) -> None:
    names, first, count = np.unique(network.cell_type[order], return_index=True, return_counts=True)
    axis, rule = (ax.xaxis, ax.axvline) if which == "x" else (ax.yaxis, ax.axhline)
    in_order = np.argsort(first)
    axis.set_ticks(
        (first + count / 2 - 0.5)[in_order],
        [style.named(name, as_written(name)) for name in names[in_order]],
    )
    axis.set_tick_params(length=0)
    for edge in first[first > 0]:
        rule(edge - 0.5, color=style.BLACK, linewidth=0.5)


def _mark_epochs(ax: Axes, run: Run, trial: int) -> None:
    spans = {name: np.flatnonzero(when[trial]) for name, when in run.trials.epochs.items()}
    dt_ms = run.network.dt_ms
    middles = {(at.mean() + 0.5) * dt_ms: name for name, at in spans.items() if len(at)}
    for steps in (steps for steps in spans.values() if len(steps) and steps[0]):
        ax.axvline(steps[0] * dt_ms, color=style.GREY, linewidth=0.5, linestyle=":")
    trial_panels.name_epochs(ax, dict(sorted(middles.items())))

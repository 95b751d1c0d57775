"""Networks that change: recovery by learning, and gated plasticity."""

from stressrnn.experiments.data import Analysis, Data, rows
from stressrnn.experiments.plasticity import FOLLOWED, Plasticity, change_by
from stressrnn.experiments.recovery import Recovery
from stressrnn.report.figures import marks, style


def recovery(experiment: Recovery, data: Data, _: Analysis) -> style.Drawn:
    figure, axes = style.grid(2, 2, (4.2, 2.6), sharey="row", sharex=True)
    courses = data.tables["courses"]
    first = courses.loc[courses["trials"] > 0, "trials"].min()
    titles = {
        "stressed": f"Learning under {style.condition(experiment.stress, experiment.delta)}",
        "lifted": "Stress lifted",
    }
    for row, metric in zip(axes, ("accuracy", "r_e"), strict=True):
        for ax, phase in zip(row, titles, strict=True):
            for group, colour in style.colours(data.groups).items():
                table = rows(courses, group=group, phase=phase)
                samples = {
                    at or first / 3: values for at, values in table.groupby("trials")[metric]
                }
                marks.curve(ax, samples, colour)
                if len(table):
                    before = style.finite(rows(courses, group=group, phase="before")[metric].mean())
                    ax.plot([first / 3, max(samples)], [before] * 2, ":", color=colour, linewidth=1)
        row[0].set_ylabel(style.label(metric))
    for top, bottom, title in zip(*axes, titles.values(), strict=True):
        style.log_axis(bottom, "x")
        top.set_title(title)
        bottom.set_xlabel("Trials of learning")
    style.letter(axes.flat)
    style.legend(
        figure,
        style.group_entries(data.groups)
        | {"before the stress": {"color": style.GREY, "linestyle": ":"}},
    )
    return figure, (
        f"Means with SEMs. The leftmost point is before any learning. {style.sizes(data)}"
    )


def plasticity(experiment: Plasticity, data: Data, _: Analysis) -> style.Drawn:
    figure, axes = style.grid(2, 3, (3.3, 2.4), sharex=True)
    for ax, metric in zip(axes.flat, FOLLOWED, strict=True):
        for group, colour in style.colours(data.groups).items():
            marks.curve(
                ax, {at: change_by(data, metric, group, at) for at in data.levels("trials")}, colour
            )
        ax.axvspan(0, experiment.rule.stressor_trials, color=style.SHADE, zorder=0)
        marks.zero_line(ax)
        ax.set_title(metric)
    for ax in axes[:, 0]:
        ax.set_ylabel("Change from before (%)")
    for ax in axes[1]:
        ax.set_xlabel("Trials")
    style.letter(axes.flat)
    style.legend(figure, style.group_entries(data.groups))
    return figure, (
        f"Means with SEMs. The stressor lasts through the shaded trials. {style.sizes(data)}"
    )

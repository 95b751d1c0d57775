"""The figure of learning curves."""

from matplotlib.figure import Figure

from stressrnn.plot import lettering, style
from stressrnn.report.record import Record

_MOST_DRAWN_SINGLY = 40


def figure(record: Record) -> Figure | None:
    if not record.curves:
        return None
    with style.applied(record.look):
        return lettering.fit(_draw(record))


def caption(record: Record) -> str:
    singly = len(record.networks) <= _MOST_DRAWN_SINGLY
    each = "one network" if singly else "the median of a cohort"
    return f"Learning curves. Each line is {each}. The loss includes any stress of training."


def _draw(record: Record) -> Figure:
    figure, [axes] = style.grid(1, 2)
    cohort = record.networks.set_index("network")["cohort"]
    colour = style.colours(record.networks["group"].unique())
    singly = len(record.networks) <= _MOST_DRAWN_SINGLY
    for ax, name, column in zip(axes, ("loss", "validation"), ("loss", "accuracy"), strict=True):
        ax.set_xlabel("Training step")
        if (table := record.curves.get(name)) is None:
            continue
        line = table["network"] if singly else table["network"].map(cohort)
        values = table[column].astype(float).groupby([table["group"], line, table["step"]]).median()
        for (group, _), course in values.groupby(level=[0, 1]):
            steps, marker = course.index.get_level_values("step"), "o" if len(course) == 1 else ""
            ax.plot(
                steps, style.finite(course), color=colour[group], lw=0.8, alpha=0.75, marker=marker
            )
        if name == "loss" and (values > 0).any():
            style.log_axis(ax, "y")
    axes[0].set(title="Loss", ylabel="Median loss of a batch")
    axes[1].set(
        title="New trials, without stress",
        ylabel=style.named("accuracy", "Accuracy (share correct)"),
    )
    style.letter(axes)
    style.legend(figure, style.group_entries(colour))
    return figure

"""One operator against another: the specificity of resilience, and combinations."""

from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle

from stressrnn.experiments.combinations import HEADLINES, Combinations
from stressrnn.experiments.data import Analysis, Data, rows
from stressrnn.experiments.specificity import Specificity
from stressrnn.report.figures import marks, style


def specificity(experiment: Specificity, data: Data, found: Analysis) -> style.Drawn:
    names = ["none", *experiment.stress]
    means = found.tables["matrix"].pivot(index="trained_under", columns="stress", values="mean")
    figure, [[ax]] = style.grid(1, 1, (2.6 + 0.55 * len(names), 1.4 + 0.42 * len(names)))
    scale = ScalarMappable(Normalize(data.chance, 1), "cividis")
    marks.numbers(
        ax, means.loc[names, names], scale, "{:.2f}", lambda value: value < (1 + data.chance) / 2
    )
    for k in range(1, len(names)):
        ax.add_patch(
            Rectangle((k - 0.5, k - 0.5), 1, 1, fill=False, edgecolor=style.RED, linewidth=1.6)
        )
    ax.set_xticks(range(len(names)), list(map(style.short, names)), rotation=35, ha="right")
    ax.set(xlabel=f"Tested under (magnitude {experiment.delta:g})", ylabel="Trained under")
    figure.colorbar(scale, ax=ax, label=style.label("accuracy"), extend="min")
    return figure, (
        f"Mean accuracy. Outlined cells are each cohort's own operator. {style.sizes(data)}"
    )


def combinations(experiment: Combinations, data: Data, found: Analysis) -> style.Drawn:
    shown = [(group, *pair) for group in data.groups for pair in HEADLINES]
    figure, axes = style.grid(len(experiment.partners), len(shown), (2.55, 2.3))
    scale = ScalarMappable(Normalize(-40, 40), style.DIVERGING)
    interactions = found.tables["interactions"]
    for row, partner in zip(axes, experiment.partners, strict=True):
        for ax, (group, metric, null) in zip(row, shown, strict=True):
            table = rows(interactions, group=group, partner=partner, metric=metric, beyond=null)
            mean, q = (
                table.pivot(index="second_delta", columns="delta", values=v)[::-1]
                for v in ("mean", "q")
            )
            marks.numbers(
                ax, mean, scale, "{:+.1f}", lambda value: abs(value) > 28, (q < 0.05).to_numpy()
            )
            ax.set(
                title=f"{style.short(group, 14)}: {metric}", xlabel=style.short(experiment.stress)
            )
        row[0].set_ylabel(style.short(partner))
    figure.colorbar(scale, ax=axes, label="Interaction (%)", shrink=0.7, extend="both")
    return figure, (
        "Mean interaction by the two magnitudes: accuracy beyond the sum of the single "
        "changes, and r_e beyond their product. A positive number means that two falls together "
        f"do less than expected. Bold numbers have q < 0.05. {style.sizes(data)}"
    )

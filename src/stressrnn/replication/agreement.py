"""How near our numbers are to the paper's, in a table and in one figure."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stressrnn.plot import style

CAPTION = (
    "Each of the paper's numbers against ours. Points on the line agree. Bars are ranges that the "
    "paper gives, triangles are bounds, and rings are the ten numbers on which our recipe was "
    "chosen. Values beyond an axis lie on its edge."
)
_SIZES = ("fraction", "percent", "output_units", "components", "rate_units", "energy_units")
_SLOPES = ("accuracy_per_delta", "accuracy_per_neuron")
_SMALLEST_P = 1e-40
_PANELS = {  # the units in each, and its limits
    "Changes under stress (%)": (("percent_change",), (-105, 125)),
    "Accuracies, shares and their differences": (("fraction", "percent", *_SLOPES), (-0.3, 1)),
    "Confidence, energy and geometry": (_SIZES[2:], (0, 6)),
    "Test statistics": (("U", "W"), (0, 2600)),
    "p and q values (-log10)": (("p", "q"), (-1, 41)),
}
_COLOURED = {"naive": "naive", "resilient": "resilient", "difference": "between the groups"}


def relative_errors(table: pd.DataFrame) -> pd.Series:
    """Of each estimate for one group. Ours has none where it lies within a range of the paper's.

    Bounds, tests and differences are left out: the last two repeat what the groups' numbers say.
    """
    is_an_estimate = table["unit"].isin([*_SIZES, "percent_change"])
    rows = table[is_an_estimate & (table["group"] != "difference")].dropna(subset="ours")
    nearest = rows["ours"].clip(rows["value"], rows["value_high"].fillna(rows["value"]))
    return ((rows["ours"] - nearest) / nearest).abs()


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """The numbers that chose the recipe apart from the others, which are the real test."""
    errors = relative_errors(table)
    rows = table.loc[errors.index]
    others = ~rows["chose_the_recipe"]
    sets = {
        "chose the recipe": ~others,
        "all others": others,
        "others, of naive networks": others & (rows["group"] == "naive"),
        "others, of resilient networks": others & (rows["group"] == "resilient"),
    }
    same_sign = np.sign(rows["ours"]) == np.sign(rows["value"])
    return pd.DataFrame(
        {
            "numbers": name,
            "n": chosen.sum(),
            "median_error": errors[chosen].median(),
            "within_20_percent": (errors[chosen] <= 0.2).sum(),
            "same_sign": same_sign[chosen].sum(),
        }
        for name, chosen in sets.items()
    )


def figure(table: pd.DataFrame) -> Figure:
    drawn, axes = style.panels(len(_PANELS), in_a_row=3, height=2.3)
    colours = style.colours(["naive", "resilient"]) | {"difference": "0.45"}
    for ax, (title, (units, limits)) in zip(axes, _PANELS.items(), strict=True):
        rows = table[table["unit"].str.replace(r"_(lower|upper)_bound", "", regex=True).isin(units)]
        _draw(ax, _on_one_scale(rows, limits), colours)
        ax.plot(limits, limits, color="0.7", lw=0.6, zorder=0)
        ax.set(title=title, xlabel="The paper", ylabel="Ours", xlim=limits, ylim=limits)
    style.letter(axes)
    entries = {
        words: {"color": colours[g], "marker": "o", "ls": ""} for g, words in _COLOURED.items()
    }
    style.legend(drawn, {words.capitalize(): look for words, look in entries.items()})
    return drawn


def _on_one_scale(rows: pd.DataFrame, limits: tuple[float, float]) -> pd.DataFrame:
    numbers = rows[["value", "value_high", "ours"]].astype(float)
    is_p = rows["unit"].str.match(r"[pq](_|$)")
    numbers[is_p] = -np.log10(numbers[is_p].clip(lower=_SMALLEST_P))
    numbers[rows["unit"] == "percent"] /= 100
    return rows.assign(**numbers.clip(*limits))


def _draw(ax: Axes, rows: pd.DataFrame, colours: dict[str, str]) -> None:
    for (group, is_a_bound), part in rows.groupby(["group", rows["unit"].str.endswith("bound")]):
        ax.hlines(part["ours"], part["value"], part["value_high"], color=colours[group], lw=0.6)
        middle, marker = part[["value", "value_high"]].mean(axis=1), ">" if is_a_bound else "o"
        ax.plot(middle, part["ours"], marker, color=colours[group], ms=2.5, clip_on=False)
    ten = rows[rows["chose_the_recipe"]]
    ax.plot(ten["value"], ten["ours"], "o", ms=6, mfc="none", mec="black", mew=0.6)

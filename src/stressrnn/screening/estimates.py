"""From each animal's values to the changes from control, with their errors and covariance.

A change is a ratio of two means. Each animal's pull on each ratio is worked out, and the
products of those pulls, summed over animals, are the covariance, in paired and unpaired designs.
"""

import dataclasses

import numpy as np
import pandas as pd
import scipy  # which loads its parts only when they are used
from jaxtyping import Float

from stressrnn.screening import measures
from stressrnn.screening.likelihood import USUAL_CV, Changes, to_percent
from stressrnn.screening.recordings import Recordings

PerUnit = Float[np.ndarray, " unit"]


@dataclasses.dataclass(frozen=True, eq=False)
class Ratio:
    value: float
    pulls: Float[np.ndarray, " unit"]
    freedom: int
    paired: bool

    def __mul__(self, other: "Ratio") -> "Ratio":
        pulls = self.pulls * other.value + other.pulls * self.value
        return Ratio(self.value * other.value, pulls, min(self.freedom, other.freedom), self.paired)


@dataclasses.dataclass(frozen=True, eq=False)
class Estimates:
    changes: Changes | None
    """None where no measure can be used."""
    table: pd.DataFrame
    """Each change in percent, with its 95% interval."""
    notes: list[str]


def means(recordings: Recordings) -> pd.DataFrame:
    summary = recordings.values.agg(["mean", "sem", "count"]).T.rename(columns={"count": "n"})
    summary = summary.reset_index(names=["condition", "measure"]).astype({"n": int})
    summary["condition"] = [recordings.conditions[k] for k in summary["condition"]]
    return summary[summary["n"] > 0].reset_index(drop=True)


def estimate(recordings: Recordings, chance: float) -> Estimates:
    values, notes = recordings.values, []
    ratios: dict[tuple[int, str], Ratio] = {}
    for dose, measure in (column for column in values if column[0] > 0):
        floor = chance if measures.is_behaviour(measure) else 0
        control, treated = (values[k, measure].to_numpy() - floor for k in (0, dose))
        if isinstance(ratio := _ratio(control, treated, recordings.unit, floor), Ratio):
            ratios[dose, measure] = ratio
            if floor and ratio.value < -0.5:
                notes.append(
                    f"Accuracy falls well below {floor:g}. If chance is lower, give --chance."
                )
        else:
            notes.append(f"The {measures.in_words(measure)} is not used {ratio}.")
    ratios = _with_products(ratios, notes)
    if not ratios:
        return Estimates(None, pd.DataFrame(), list(dict.fromkeys(notes)))

    doses, names = sorted({d for d, _ in ratios}), list(dict.fromkeys(m for _, m in ratios))
    value = np.full((len(doses), len(names)), np.nan)
    pulls = np.zeros((*value.shape, len(values)))
    rows = []
    for (dose, measure), ratio in ratios.items():
        place = doses.index(dose), names.index(measure)
        value[place], pulls[place] = ratio.value, ratio.pulls
        reach = scipy.special.stdtrit(ratio.freedom, 0.975) * np.linalg.norm(ratio.pulls)
        percents = to_percent(ratio.value + np.array([0, -reach, reach]))
        rows.append((recordings.conditions[dose], measure, *percents, ratio.paired))
    changes = Changes(
        measures=names,
        ratios=value,
        covariance=_made_cautious(
            pulls @ pulls.swapaxes(1, 2), min(r.freedom for r in ratios.values())
        ),
        doses=[recordings.conditions[dose] for dose in doses],
        lateness=_lateness([name for name in names if measures.is_behaviour(name)], recordings),
        shared_error=_between_doses(pulls),
        animal_cv=_animal_cv(recordings),
    )
    table = pd.DataFrame(rows, columns=["condition", "measure", "percent", "low", "high", "paired"])
    return Estimates(changes, table, list(dict.fromkeys(notes)))


def _ratio(control: PerUnit, treated: PerUnit, unit: str, floor: float) -> Ratio | str:
    """Or the reason why there is none. If most units are in both conditions, only they count."""
    both = ~np.isnan(control + treated)
    paired = bool(both.sum() >= max(2, np.sum(~np.isnan(treated)) / 2))
    if paired:
        control, treated = np.where(both, control, np.nan), np.where(both, treated, np.nan)
    counts = [int(np.sum(~np.isnan(each))) for each in (control, treated)]
    if min(counts) < 2:
        return f"where a condition has it for fewer than two {unit}s"
    before, after = np.nanmean(control), np.nanmean(treated)
    pull_before, pull_after = (
        np.nan_to_num(each - np.nanmean(each)) / np.sqrt(n * (n - 1))
        for each, n in zip((control, treated), counts, strict=True)
    )
    if before <= np.linalg.norm(pull_before):
        level = f"chance ({floor:g})" if floor else "zero"
        return f"since in the control it is not clearly above {level}"
    pulls = (pull_after - after / before * pull_before) / before
    return Ratio(after / before, pulls, counts[0] - 1 if paired else sum(counts) - 2, paired)


def _with_products(
    ratios: dict[tuple[int, str], Ratio], notes: list[str]
) -> dict[tuple[int, str], Ratio]:
    """The frequency of spontaneous currents times their amplitude stands for the synaptic input."""
    combined = {}
    for (dose, measure), ratio in ratios.items():
        if not measure.startswith(("sepsc", "sipsc")):
            combined[dose, measure] = ratio
            continue
        current, _, cell_type = measure.split("_")
        parts = [(dose, f"{current}_{part}_{cell_type}") for part in ("frequency", "amplitude")]
        product = dose, f"{current[1:]}_{cell_type}"
        if product in ratios:
            notes.append(f"The {measures.in_words(measure)} is not used, since the input is given.")
        elif all(part in ratios for part in parts):
            combined[product] = ratios[parts[0]] * ratios[parts[1]]
        else:
            notes.append(
                f"The {measures.in_words(measure)} is not used: spontaneous currents need both a "
                "frequency and an amplitude."
            )
    return combined


def _made_cautious(
    covariance: Float[np.ndarray, "dose measure measure"], freedom: int
) -> Float[np.ndarray, "dose measure measure"]:
    """From a few animals, errors are uncertain and so widened, and correlations too extreme."""
    n_measures = covariance.shape[1]
    widened = covariance * max(freedom, 3) / (max(freedom, 3) - 2)
    return np.where(np.eye(n_measures), 1, freedom / (freedom + n_measures)) * widened


def _between_doses(pulls: Float[np.ndarray, "dose measure unit"]) -> float:
    length = np.linalg.norm(pulls, axis=2, keepdims=True)
    directions = np.divide(pulls, length, out=np.zeros_like(pulls), where=length > 0)
    correlation = np.einsum("amu,bmu->ab", directions, directions) / pulls.shape[1]
    return float(correlation[np.triu_indices(len(pulls), 1)].mean()) if len(pulls) > 1 else 0


def _lateness(names: list[str], recordings: Recordings) -> dict[str, float]:
    delays = list(recordings.delays.values())
    if len(delays) < 2:
        return dict.fromkeys(names, 0.5)
    between = {n: (d - min(delays)) / np.ptp(delays) for n, d in recordings.delays.items()}
    return {name: between.get(name, 0.5) for name in names}


def _animal_cv(recordings: Recordings) -> float:
    control = recordings.values[0]
    of_cells = control[[name for name in control if not measures.is_behaviour(name)]]
    cv = (of_cells.std() / of_cells.mean().abs()).median()
    return float(np.clip(cv, 0.05, 1)) if recordings.unit == "animal" and cv > 0 else USUAL_CV

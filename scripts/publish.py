"""Draw the figures of docs/replication.md and docs/findings.md from the exports in results/."""

from pathlib import Path

from matplotlib.figure import Figure

import stressrnn as sr
from stressrnn.plot import lettering, style
from stressrnn.study.results import Results

ROOT = Path(__file__).parents[1]
PAPER = ["stress_response", "psychometric", "delay", "mechanisms", "tradeoff"]
PAPER += ["geometry", "energy", "topology", "paper_numbers"]
FINDINGS = {
    "controls": [
        *("stability", "importance", "decoding", "training_controls"),
        *("specificity", "untrained", "topology_nulls"),
    ],
    "extensions": ["combinations", "recovery", "plasticity", "angle_recall", "match_to_sample"],
    "recipes": ["recipes"],
}


def save(figure: Figure, page: str, name: str) -> None:
    figure.savefig(ROOT / "docs" / page / f"{name}.png", dpi=150)


def drift_against_accuracy(controls: Results) -> Figure:
    """Each network's measures from two experiments."""
    stability, delays = controls.data("stability"), controls.data("training_controls")
    groups = ["naive", "resilient"]
    with style.applied():
        figure, [[ax]] = style.grid(1, 1, 2.4)
        for group, colour in style.colours(groups).items():
            drift = stability.values("activity_drift", group=group, delta=0)
            accuracy = delays.baseline("accuracy", mean_over="delay_ms", group=group, regime="long")
            ax.plot(drift, accuracy[drift.index], "o", color=colour)
        ax.set_xlabel("Drift of the activity in the longest trained delay (1/s)")
        ax.set_ylabel("Accuracy on long delays (share correct)")
        style.legend(figure, style.group_entries(groups))
        return lettering.fit(figure)


if __name__ == "__main__":
    runs = {study: sr.open_run(ROOT / "results" / study) for study in ["paper", *FINDINGS]}
    for name in PAPER:
        save(runs["paper"].figure(name), "replication", name)
    for study, names in FINDINGS.items():
        for name in names:
            save(runs[study].figure(name), "findings", name)
    save(drift_against_accuracy(runs["controls"]), "findings", "drift")

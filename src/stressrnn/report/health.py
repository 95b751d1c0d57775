"""How far a run can be trusted: its cohorts' training, and what is missing from its results."""

import pandas as pd

from stressrnn.experiments import prose
from stressrnn.report.record import Record


def cautions(record: Record) -> list[str]:
    """What makes an n smaller than planned, or a result less than it seems."""
    notes = [
        f"Unfinished: {section.name} has {section.n_done:,} of its {section.n_expected:,} networks."
        for section in record.sections
        if section.n_done < section.n_expected
    ]
    notes += [caution for section in record.sections for caution in section.cautions]
    notes += [
        f"Damaged: {path.name}. Run the study again to restore it." for path in record.damaged[:20]
    ]
    notes += record.failures[:20]
    networks = record.networks
    trained = networks[~networks["cohort"].str.startswith("untrained")]
    for (group, cohort), rows in trained.groupby(["group", "cohort"], sort=False):
        if failed := (rows["status"] == "failed to learn").sum():
            worst = rows.loc[rows["accuracy"].idxmin()]
            notes.append(
                f"{failed} of {len(rows)} {group} networks ({cohort}) are nearer to chance "
                f"({worst['chance']:.2g}) than to perfect before any stress, with accuracy down to "
                f"{worst['accuracy']:.3f}. They are kept in every result."
            )
    for section in record.sections:
        table = section.data.metrics
        diverged = table[(table["metric"] == "diverged_trials") & (table["value"] > 0)]
        if len(diverged):
            notes.append(
                f"In {section.name}, {diverged['value'].sum():,.0f} trials of "
                f"{diverged['network'].nunique()} networks diverged. They count as wrong, and as "
                "infinite in other measures."
            )
        for why, rows in table[table["value"].isna()].groupby("note", sort=False):
            notes.append(
                f"In {section.name}, {prose.listing(rows['metric'].unique())} could not be "
                f"computed for {rows['network'].nunique()} networks under some conditions: {why}."
            )
    return notes


def cohorts(record: Record) -> pd.DataFrame:
    rows = []
    for (cohort, group), table in record.networks.groupby(["cohort", "group"], sort=False):
        measured = table[table["status"] != "not measured"]
        rows.append(
            {
                "Cohort": cohort,
                "Group": group,
                "Planned": len(table),
                "Measured": len(measured),
                "Failed to learn": int((table["status"] == "failed to learn").sum()),
                "Mean accuracy": measured["accuracy"].mean(),
                "Lowest": measured["accuracy"].min(),
                "Steps skipped": int(measured["skipped_steps"].sum()),
                "Trials diverged": int(measured["diverged_trials"].sum()),
            }
        )
    return pd.DataFrame(rows)

"""How far a run can be trusted: its cohorts' training, and what is missing from its results."""

import pandas as pd

from stressrnn._util.words import counted
from stressrnn.experiments import prose
from stressrnn.report.record import Record, Section

_FRAGILE = 0.05


def cautions(record: Record) -> list[str]:
    """What makes an n smaller than planned, or a result less than it seems."""
    every = (
        f"In the experiment {section.name}, {gap}"
        for section in record.sections
        for gap in gaps(section)
    )
    return [*of_the_run(record), *every]


def of_the_run(record: Record) -> list[str]:
    """The cautions that come before all results."""
    notes = [
        f"Unfinished: {section.name} has {section.n_done:,} of its {section.n_expected:,} networks."
        for section in record.sections
        if not section.data.finished
    ]
    notes += [caution for section in record.sections for caution in section.cautions]
    notes += [
        f"Damaged: {path.name}. Run the study again to restore it." for path in record.damaged[:20]
    ]
    notes += record.failures[:20]
    networks = record.networks
    trained = networks[~networks["cohort"].str.startswith("untrained")]
    is_alone = trained.groupby("cohort")["cohort"].transform("size") == 1
    cohort_names = trained["cohort"].mask(is_alone & (is_alone.sum() > 2), "each made its own way")
    for (group, cohort), rows in trained.groupby(["group", cohort_names], sort=False):
        if failed := (rows["status"] == "failed to learn").sum():
            worst = rows.loc[rows["accuracy"].idxmin()]
            notes.append(
                f"{failed} of {len(rows)} {group} networks ({cohort}) are nearer to chance "
                f"({worst['chance']:.2g}) than to perfect before any stress, with accuracy down to "
                f"{worst['accuracy']:.3f}. They are kept in every result."
            )
    return notes


def gaps(section: Section) -> list[str]:
    """The values of one experiment that are infinite or missing."""
    table, notes = section.data.metrics, []
    diverged = table[(table["metric"] == "diverged_trials") & (table["value"] > 0)]
    if len(diverged):
        notes.append(
            f"{diverged['value'].sum():,.0f} trials of {_networks(diverged)} diverged. They count "
            "as wrong, and as infinite in other measures."
        )
    for why, rows in table[table["value"].isna()].groupby("note", sort=False):
        names = dict.fromkeys(section.data.described(m).in_words for m in rows["metric"].unique())
        notes.append(
            f"{prose.listing(names)} could not be computed for {_networks(rows)} "
            f"({prose.listing(rows['group'].unique())}) under some conditions: {why}."
        )
    return notes


def _networks(rows: pd.DataFrame) -> str:
    return counted(rows["network"].nunique(), "network")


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
                "E units that hold the memory": measured["memory_units"].median(),
                "Accuracy lost without the most active": measured["top_unit_cost"].median(),
                "Steps skipped": int(measured["skipped_steps"].sum()),
                "Trials diverged": int(measured["diverged_trials"].sum()),
            }
        )
    return pd.DataFrame(rows)


def summary(record: Record) -> list[str]:
    """In plain words."""
    networks = record.networks[~record.networks["cohort"].str.startswith("untrained")]
    scored = networks[networks["accuracy"].notna()]
    if scored.empty:
        return []
    told = [
        f"{(scored['status'] == 'learned').sum():,} of {len(scored):,} networks learned their "
        f"task. Without stress, accuracy runs from {scored['accuracy'].min():.1%} to "
        f"{scored['accuracy'].max():.1%}."
    ]
    by_cohort = scored.groupby("cohort")[["memory_units", "top_unit_cost"]].median().dropna()
    if len(by_cohort):
        units, points = (
            prose.listing(
                dict.fromkeys(f"{end:z.0f}" for end in (values.min(), values.max())), "to"
            )
            for values in (by_cohort["memory_units"], 100 * by_cohort["top_unit_cost"])
        )
        told.append(
            f"In a typical network of each kind, {units} E units hold the memory, and removing the "
            f"most active one costs {points} points of accuracy."
        )
        if by_cohort["top_unit_cost"].max() > _FRAGILE:
            told.append("Where one unit matters so much, the effect of a lesion depends on luck.")
    return told

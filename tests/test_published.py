"""What the README and the manual say of the published studies follows from results/."""

import functools
import re
import shutil
import types
from pathlib import Path

import looking
import numpy as np
import pandas as pd
import pytest

import stressrnn as sr
from stressrnn.experiments.paper import tradeoff
from stressrnn.report import build
from stressrnn.study import reading
from stressrnn.study.plan import Plan

ROOT = Path(__file__).parents[1]
STUDIES = {"paper": 1100, "controls": 280, "extensions": 120, "recipes": 120}
SIDE_BY_SIDE = {  # the metric, magnitude and condition of some of the paper's numbers
    "Accuracy on trained delays, unstressed": ("accuracy", 0, "delta_sweep_within"),
    "Accuracy on trained delays, at 0.25": ("accuracy", 0.25, "delta_sweep_within"),
    "Accuracy on long delays, unstressed": ("accuracy", 0, "delta_sweep_ood"),
    "Accuracy on long delays, at 0.25": ("accuracy", 0.25, "delta_sweep_ood"),
    "Change in inhibition onto E at 0.5 (%)": ("h_i_to_e", 0.5, "stress"),
    "Components for 90% of the variance": ("k90", 0, "baseline"),
    "Displacement at 0.5": ("displacement", 0.5, "stress"),
    "Variance in the subspace at 0.5": ("rho", 0.5, "stress"),
    "Energy, unstressed": ("energy", 0, "baseline"),
    "Its relative deviation at 0.5": ("energy_deviation", 0.5, "stress"),
    "Density": ("density", -1, "trained_weights"),
    "Reciprocity": ("reciprocity", -1, "trained_weights"),
}


@functools.cache
def published(study):
    return sr.open_run(ROOT / "results" / study)


def text_of(page):
    return " ".join((ROOT / page).read_text(encoding="utf-8").split())


def verdict_rows(paper):
    for row in paper.table("statements").itertuples():
        verdict, p = f"**{row.verdict}**", ""
        if row.verdict == "supported":
            verdict, p = row.verdict, f"{row.p:.1g}"
        yield f"| {row.number} | {row.statement} | {verdict} | {p} |"


def agreement_rows(paper):
    for row in paper.table("paper_agreement").itertuples():
        counts = f"{row.within_20_percent} | {row.same_sign}"
        yield f"| {row.numbers.capitalize()} | {row.n} | {row.median_error:.0%} | {counts} |"


def number_rows(paper):
    table = paper.table("paper_numbers").fillna({"delta": -1})
    table = table[(table["operator"] == "w_i_to_e_up") & ~table["figure"].isin(["fig1", "sec2.1"])]
    table = table.set_index(["metric", "delta", "condition", "group"]).sort_index()
    for name, labels in SIDE_BY_SIDE.items():
        both = table.loc[labels].loc[["naive", "resilient"]]
        style = "+.0f" if "(%)" in name else ".2f" if both["value"].max() > 1 else ".3f"
        theirs, ours = (" / ".join(format(v, style) for v in both[c]) for c in ("value", "ours"))
        yield f"| {name} | {theirs} | {ours} |"


def test_the_replication_is_of_todays_preset():
    cohorts = Plan(reading.read("paper")).manifest()["cohorts"].values()
    planned = {network["network"] for cohort in cohorts for network in cohort["networks"]}
    assert set(published("paper").table("networks")["network"]) == planned
    assert len(planned) == STUDIES["paper"]


@pytest.mark.parametrize("study", STUDIES)
def test_a_published_study_drops_no_network(study):
    assert published(study).metrics["network"].nunique() == STUDIES[study]
    assert not [each for each in published(study).cautions if each.startswith("Unfinished")]


def test_all_that_is_published_is_small():
    files = [*ROOT.glob("results/*/results/*"), *ROOT.glob("results/*/*.json")]
    files += [*ROOT.glob("docs/replication/*"), *ROOT.glob("docs/findings/*")]
    assert sum(file.stat().st_size for file in files) < 25e6


@pytest.mark.parametrize("rows", [verdict_rows, agreement_rows, number_rows])
def test_the_tables_of_the_replication(rows):
    page = text_of("docs/replication.md")
    for row in rows(published("paper")):
        assert " ".join(row.split()) in page


def test_the_headline_figures():
    counts = published("paper").table("statements")["verdict"].value_counts()
    assert counts.sum() == 18
    tally = (
        f"{counts['supported']} are supported, {counts['contradicted']} is contradicted "
        f"and {counts['inconclusive']} is inconclusive"
    )
    assert f"all {published('paper').metrics['network'].nunique():,} of" in text_of("README.md")
    shares = published("recipes").table("recipes_shares")["share"]
    robust = f"{(shares >= 0.9).sum()} of the paper's {len(shares)} contrasts"
    for said, page in ((tally, "docs/replication.md"), (robust, "docs/findings.md")):
        assert said in text_of("README.md") and said in text_of(page)
    holds = published("recipes").table("recipes_shares").set_index("finding")["holds"]
    main = holds["Resilient: stress raises inhibition onto E"]
    assert f"main result holds under {main} of them" in text_of("README.md")


def test_the_figure_of_the_papers_numbers_is_legible():
    assert looking.faults(published("paper").figure("paper_numbers")) == []


def test_verdicts_are_provisional_until_the_run_is_finished(tmp_path):
    assert not published("paper").table("statements")["provisional"].any()
    most_parts = shutil.ignore_patterns("part-00[!3]*")
    begun = shutil.copytree(ROOT / "results" / "paper", tmp_path / "paper", ignore=most_parts)
    assert sr.open_run(begun).table("statements")["provisional"].tolist() == [True] * 18


def test_statement_13_rests_on_the_smallest_networks():
    data = published("paper").data("tradeoff")
    samples = tradeoff.Tradeoff().samples(data, "n_units", regime="long", delta=0)
    del samples[50]
    p = tradeoff.pooled_tests(samples)["interaction"].p
    assert f"Without them there is no trend (p = {p:.1f})" in text_of("docs/replication.md")


def test_a_cohort_that_was_never_trained_is_refused():
    data = published("paper").data("tradeoff")
    case = {"regime": "long", "delta": 0, "mean_over": "delay_ms", "n_units": 50}
    with pytest.raises(sr.InputError, match=r"no cohort has group \['naive'\] with train_delta"):
        data.by_group("accuracy", train_delta=0.5, **case)
    with pytest.raises(sr.InputError, match="no cohort has"):
        data.values("accuracy", group="resilient", train_delta=1, **case)
    both = data.by_group("accuracy", train_delta=[0, 0.5], **case)
    assert [len(values) for values in both.values()] == [50, 50]


@pytest.mark.parametrize(("regime", "delta"), [("trained", 0.25), ("long", 0)])
def test_the_difference_between_the_engines(regime, delta):
    paper = published("paper")
    case = paper.data("tradeoff").where(regime=regime, delta=delta, metric="accuracy").metrics
    accuracy = case.groupby("network", observed=True)["value"].mean()
    networks = paper.table("networks").join(accuracy, on="network", how="inner")
    cells = networks.groupby(["cohort", "engine"])["value"].agg(["mean", "sem"]).unstack().dropna()
    difference = (cells["mean"]["gpu"] - cells["mean"]["native"]).mean()
    sem = np.linalg.norm(cells["sem"]) / len(cells)
    assert f"{difference:.3f} ± {sem:.3f}" in text_of("docs/replication.md")


def test_the_tally_points_to_more_networks_only_if_cohorts_are_small():
    statements = pd.DataFrame({"verdict": ["supported", "inconclusive"], "provisional": False})

    def tally(n_networks):
        run = types.SimpleNamespace(networks=pd.DataFrame({"cohort": ["naive"] * n_networks}))
        return build._tally(run, statements)

    assert tally(50).endswith("statements: 1 supported, 1 inconclusive.")
    assert "A cohort here has 6 of the paper's 50 networks" in tally(6)


def test_only_the_papers_operator_gives_the_signatures_while_inhibition_rises():
    table = published("paper").table("mechanisms_signatures")
    both = table[table["all_three"] & table["raised_inhibition"]]
    assert set(zip(both["group"], both["stress"], strict=True)) == {("resilient", "w_i_to_e_up")}


@pytest.mark.parametrize("page", ["docs/replication.md", "docs/findings.md"])
def test_each_estimate_with_an_interval_is_that_of_a_test(page):
    tests = [published(study).tests for study in STUDIES if study != "paper"]
    if "replication" in page:
        tests = [published("paper").table("statement_parts")]
    known = np.vstack([table[["estimate", "low", "high"]].to_numpy(float) for table in tests])
    known = np.vstack([known, -known[:, [0, 2, 1]]])  # a rise of -1 is a fall of 1
    number = r"([+-]?\d+(?:\.\d+)?)"
    quoted = re.findall(rf"{number}%? \({number} to {number}\)", text_of(page))
    assert len(quoted) > 1
    for three in quoted:
        rounding = [0.501 * 10.0 ** -len(each.partition(".")[2]) for each in three]
        assert (np.abs(known - np.array(three, float)) <= rounding).all(axis=1).any(), three

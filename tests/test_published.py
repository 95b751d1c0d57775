"""The published replication holds what the manual says, and its verdicts follow from it."""

import re
from pathlib import Path

import made_up
import numpy as np
import pandas as pd
import pytest

from stressrnn.replication import statements
from stressrnn.study import reading
from stressrnn.study.plan import Plan

FOLDER = Path(__file__).parents[1] / "docs" / "replication"


@pytest.fixture(scope="module")
def metrics():
    return pd.read_csv(FOLDER / "metrics.csv.gz", low_memory=False)


def test_it_has_every_network_of_its_study_file(metrics):
    cohorts = Plan(reading.read(str(FOLDER / "study.toml"))).manifest()["cohorts"].values()
    planned = {network["network"] for cohort in cohorts for network in cohort["networks"]}
    assert set(metrics["network"]) == planned
    sizes = metrics.groupby(["n_units", "trained_under", "train_delta"])["network"].nunique()
    assert (sizes.pop((200, "none", 0)), sizes.pop((200, "w_i_to_e_up", 0.5))) == (50, 50)
    assert sizes.tolist() == [20] * 20
    assert sum(path.stat().st_size for path in FOLDER.rglob("*")) < 15e6


def test_its_verdicts_follow_from_its_metrics(metrics):
    ours = statements.judge(made_up.by_kind(metrics))[0]
    published = pd.read_csv(FOLDER / "statements.csv")
    for column in ("statement", "verdict", "n_least", "n_most"):
        assert ours[column].tolist() == published[column].tolist()
    np.testing.assert_allclose(ours["p"], published["p"], rtol=0.02)  # the file rounds its values
    page = FOLDER.with_suffix(".md").read_text(encoding="utf-8")
    shown = re.findall(r"^\| (\d+) \| (.*?) \| \**(\w+)", page, re.MULTILINE)
    assert shown == [(str(row.number), row.statement, row.verdict) for row in ours.itertuples()]

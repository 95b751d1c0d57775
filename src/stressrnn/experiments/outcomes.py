"""What an experiment's analysis gives: tests, tables, and the sentences that tell them."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import pandas as pd

from stressrnn.analysis import statistics
from stressrnn.analysis.statistics import Outcome, benjamini_hochberg
from stressrnn.experiments.data import Data, Test


@dataclasses.dataclass(frozen=True)
class RecordedTest:
    comparison: str
    metric: str
    outcome: Outcome
    family: str
    key: dict[str, Any]
    """What it is looked up by. It is in no table."""


@dataclasses.dataclass
class Analysis:
    """What `analyse` returns.

    Attributes:
        findings: Sentences for the report. Those of `sentences` are added to them.
        tables: By name. Each is written to the run's `tables/`, and shown in the report.
        tests: A row for each test that was recorded, with its q value.

    Example:
        >>> analysis = sr.experiments.Analysis()
        >>> analysis.tables["rates"] = data.baseline("r_e", group="naive").reset_index()
    """

    findings: list[str] = dataclasses.field(default_factory=list)
    tables: dict[str, pd.DataFrame] = dataclasses.field(default_factory=dict)
    recorded: list[RecordedTest] = dataclasses.field(default_factory=list)

    def test(
        self, comparison: str, metric: str, outcome: Outcome, family: str = "all", **key: Any
    ) -> Outcome:
        """Record a test, for the report and for tests.csv.

        Args:
            comparison: What was compared, in words.
            metric: On what measure.
            outcome: From a function of `sr.analysis.statistics`.
            family: q values are corrected within each family of an experiment.
            **key: Any names and values by which `outcome` is to find it.

        Returns:
            The outcome.

        Example:
            >>> analysis = sr.experiments.Analysis()
            >>> fall = sr.analysis.statistics.t_test(data.change("r_e", group="naive", delta=0.5))
            >>> _ = analysis.test("naive, % change at 0.5", "r_e", fall, group="naive")
            >>> analysis.tests["n"].tolist()
            [2]
        """
        self.recorded.append(RecordedTest(comparison, metric, outcome, family, key))
        return outcome

    def test_groups(
        self,
        data: Data,
        metric: str,
        values: Mapping[str, pd.Series],
        when: str = "",
        test: Test = statistics.welch,
        family: str = "all",
    ) -> None:
        """Test the first group against each other one. Paired groups get the paired test.

        Args:
            data: The experiment's.
            metric: The name of what is compared.
            values: For each group, as from `data.by_group`.
            when: The condition, in words. `outcome` finds each test by `when` and `other`.
            test: `welch`, `mann_whitney` or `brown_forsythe`.
            family: As for `test`.

        Example:
            >>> analysis = sr.experiments.Analysis()
            >>> analysis.test_groups(data, "r_e", data.by_group("r_e", delta=0), "unstressed")
            >>> analysis.tests["comparison"].tolist()
            ['naive - resilient, unstressed']
        """
        for first, other in data.pairs:
            outcome = data.compare(test, (first, other), values[first], values[other])
            comparison = f"{first} - {other}, {when}" if when else f"{first} - {other}"
            self.test(comparison, metric, outcome, family, when=when, other=other)

    def outcome(self, metric: str, **key: Any) -> Outcome:
        """Look up a test that was recorded.

        Args:
            metric: Its metric.
            **key: Just what it was recorded with.

        Returns:
            Its outcome.

        Example:
            >>> analysis = sr.experiments.Analysis()
            >>> analysis.test_groups(data, "r_e", data.by_group("r_e", delta=0), "unstressed")
            >>> analysis.outcome("r_e", when="unstressed", other="resilient").test
            'Welch'
        """
        for test in self.recorded:
            if test.metric == metric and test.key == key:
                return test.outcome
        raise KeyError(f"no test of {metric} was recorded with {key}")

    @property
    def tests(self) -> pd.DataFrame:
        table = pd.DataFrame(
            {"comparison": test.comparison, "metric": test.metric}
            | vars(test.outcome)
            | {"family": test.family}
            for test in self.recorded
        )
        if len(table):
            table["q"] = table.groupby("family")["p"].transform(benjamini_hochberg)
        return table

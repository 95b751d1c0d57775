import itertools
import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from stressrnn.analysis import statistics
from stressrnn.experiments.paper.tradeoff import pooled_tests
from stressrnn.replication.numbers import reported

RNG = np.random.default_rng(0)
A, B = RNG.normal(0.3, 1, 12), RNG.normal(0, 2, 9)


def samples_with_u(u, n):
    """Two untied samples of n in which the first is the larger in exactly u pairs."""
    beaten = np.clip(u - n * np.arange(n), 0, n)
    return beaten + np.linspace(0.1, 0.4, n), np.arange(n) + 0.5


def test_the_papers_p_values_follow_from_its_u_statistics():
    table = reported()
    statistic = table[table["metric"].str.endswith("mwu_stat")]
    assert len(statistic) > 20
    for row in statistic.itertuples():
        outcome = statistics.mann_whitney(*samples_with_u(int(row.value), int(row.n)))
        assert outcome.statistic == row.value
        assert outcome.p == pytest.approx(table.at[row.Index + 1, "value"], rel=0.1, abs=0)


def test_wilcoxon_is_exact_and_ranks_infinity_last():
    assert statistics.wilcoxon(np.arange(1, 51)).p == pytest.approx(2 / 2**50, rel=1e-6, abs=0)
    assert (
        statistics.wilcoxon([1, 2, 3, -4, 5, np.inf]).p == 2 * 7 / 64
    )  # 7 subsets sum to 4 or less
    outcome = statistics.wilcoxon(np.arange(1, 11))
    assert (outcome.low, outcome.estimate, outcome.high, outcome.effect_size) == (2, 5.5, 9, 1)


def test_t_tests_match_scipy():
    ours, theirs = statistics.welch(A, B), stats.ttest_ind(A, B, equal_var=False)
    np.testing.assert_allclose(
        [ours.p, ours.low, ours.high], [theirs.pvalue, *theirs.confidence_interval()]
    )
    assert statistics.t_test(A, 0.2).p == pytest.approx(stats.ttest_1samp(A, 0.2).pvalue)
    sides = [
        stats.ttest_ind(A + shift, B, equal_var=False, alternative=side).pvalue
        for shift, side in ((2, "greater"), (-2, "less"))
    ]
    assert statistics.equivalence(A, B, margin=2).p == pytest.approx(max(sides))


def test_brown_forsythe_is_anova_on_distances_from_the_median():
    outcome = statistics.brown_forsythe(A, B)
    assert outcome.p == pytest.approx(
        stats.f_oneway(*(np.abs(x - np.median(x)) for x in (A, B))).pvalue
    )
    assert outcome.effect_size < 0


def test_hc3_matches_its_closed_form():
    y, group = np.r_[A, B], np.repeat([1, 0], [12, 9])
    error = np.sqrt(A.var(ddof=1) / 11 + B.var(ddof=1) / 8)
    assert statistics.regression(y, group=group).statistic == pytest.approx(
        (A.mean() - B.mean()) / error
    )


def test_benjamini_hochberg_by_hand():
    q = statistics.benjamini_hochberg([0.01, np.nan, 0.04, 0.03, 0.5])
    np.testing.assert_allclose(q, [0.04, np.nan, 0.16 / 3, 0.16 / 3, 0.5])


def cohort(name, values):
    return pd.Series(values, [f"{name}{k}" for k in range(len(values))])


def test_pooled_tests_with_a_shared_naive_cohort_reject_5_percent_of_nulls():
    rng, rejected = np.random.default_rng(1), []
    for _ in range(600):
        naive = cohort("naive", rng.normal(0.7, 0.14, 12))
        samples = {
            d: (naive, cohort(d, rng.normal(0.7, 0.07, 12))) for d in (0.25, 0.5, 0.75, 1, 1.5, 2)
        }
        rejected.append([outcome.p < 0.05 for outcome in pooled_tests(samples).values()])
    np.testing.assert_allclose(np.mean(rejected, axis=0), 0.05, atol=0.025)


def test_pooled_tests_over_sizes_are_the_papers_models():
    rng = np.random.default_rng(2)
    samples = {
        n: (
            cohort(f"naive{n}", rng.normal(0.7 + 3e-4 * n, 0.02, 8)),
            cohort(n, rng.normal(0.6, 0.04, 8)),
        )
        for n in (50, 200, 500)
    }
    table = pd.concat(
        pd.DataFrame({"accuracy": pair[k], "naive": 1 - k, "n": n})
        for n, pair in samples.items()
        for k in (0, 1)
    )
    tests = pooled_tests(samples)
    for name, formula, term in (
        ("main_effect", "naive + n", "naive"),
        ("interaction", "naive * n", "naive:n"),
    ):
        fit = smf.ols(f"accuracy ~ {formula}", table).fit(cov_type="HC3", use_t=True)
        assert tests[name].p == pytest.approx(fit.pvalues[term], rel=1e-6, abs=0)
    assert tests["interaction"].low < 3e-4 < tests["interaction"].high


AWKWARD = st.lists(st.sampled_from([0.0, 0.0, 1.0, 1.0, 2.5, -3.0, np.nan, np.inf]), max_size=7)


@given(AWKWARD, AWKWARD)
def test_every_test_gives_a_p_or_a_reason_and_counts_its_values(a, b):
    pairs = (statistics.welch, statistics.mann_whitney, statistics.brown_forsythe)
    with np.errstate(all="ignore"):
        outcomes = [test(a, b) for test in pairs] + [statistics.equivalence(a, b, margin=1)]
        outcomes += [statistics.wilcoxon(a + b), statistics.t_test(a + b)]
        outcomes += [statistics.regression(a + b, group=[1] * len(a) + [0] * len(b))]
    for outcome in outcomes:
        assert 0 <= outcome.p <= 1 or outcome.note
        assert outcome.n + (outcome.n_other or 0) + outcome.missing == len(a + b)


@pytest.mark.parametrize("n", [10, 60, 200])
def test_wilcoxon_has_the_same_far_tail_on_both_sides(n):
    x = np.arange(1.0, n + 1)
    for values in (x, -x, np.ones(n), -np.ones(n)):
        assert statistics.wilcoxon(values).p == pytest.approx(2 / 2**n, rel=1e-9, abs=0)


def test_mann_whitney_is_exact_among_ties():
    assert statistics.mann_whitney([1, 1, 1], [0.9, 0.9, 0.9]).p == pytest.approx(0.1)
    assert statistics.mann_whitney([0.9] * 20, [1] * 20).p == pytest.approx(
        2 / math.comb(40, 20), rel=1e-9, abs=0
    )


TIED = st.lists(st.integers(-3, 3).filter(bool), min_size=2, max_size=6)


@given(TIED, TIED)
def test_rank_tests_equal_the_enumeration_of_every_case(a, b):
    def two_sided(cases, seen):
        return min(1, 2 * min(np.mean(np.array(cases) <= seen), np.mean(np.array(cases) >= seen)))

    ranks = stats.rankdata(np.abs(a + b))
    sums = [ranks @ signs for signs in itertools.product((0, 1), repeat=len(ranks))]
    seen = ranks @ (np.array(a + b) > 0)
    assert statistics.wilcoxon(a + b).p == pytest.approx(two_sided(sums, seen))
    if len({*a, *b}) > 1:
        ranks = stats.rankdata(a + b)
        sums = [sum(chosen) for chosen in itertools.combinations(ranks, len(a))]
        expected = two_sided(sums, ranks[: len(a)].sum())
        assert statistics.mann_whitney(a, b).p == pytest.approx(expected)


def test_brown_forsythes_interval_excludes_zero_just_when_its_p_is_small():
    rng = np.random.default_rng(0)
    outcomes = [
        statistics.brown_forsythe(rng.normal(0, 2, 5), rng.normal(0, 1, 25)) for _ in range(100)
    ]
    small = [outcome.p < 0.05 for outcome in outcomes]
    assert small == [outcome.low * outcome.high > 0 for outcome in outcomes]
    assert 10 < sum(small) < 90

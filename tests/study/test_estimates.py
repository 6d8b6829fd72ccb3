import numpy as np
import pytest
from scipy.stats import binomtest, norm

from ringtrue.study.estimates import cllr, equal_error_rate, mean, rate, reduction


def counted(count, total):
    return rate(np.arange(total) < count)


@pytest.mark.parametrize(("count", "total"), [(0, 10), (3, 40), (287, 287)])
def test_a_rate_has_wilsons_interval(count, total):
    found = counted(count, total)
    expected = binomtest(count, total).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(expected, abs=1e-6)
    assert (found.value, found.count, found.total) == (count / total, count, total)


def test_nothing_to_count_is_no_figure():
    assert counted(0, 0).value is None
    assert mean(np.zeros(0)).value is None
    assert equal_error_rate(np.zeros(3), np.ones(3, bool)).value is None
    assert reduction(counted(0, 9), counted(0, 9)).value is None


def test_the_equal_error_rate_of_a_small_case():
    scores, spoof = np.array([1, 2, 3, 5, 4, 6, 7, 8, np.nan]), np.arange(9) >= 4
    found = equal_error_rate(scores, spoof)
    assert (found.value, found.count, found.total) == (0.25, 2, 8)


def test_a_score_that_never_varies_is_at_chance():
    assert equal_error_rate(np.zeros(9), np.arange(9) > 2).value == 0.5


def test_the_interval_of_an_equal_error_rate_holds_the_truth():
    random, spoof = np.random.default_rng(0), np.arange(400) < 300
    found = [equal_error_rate(random.normal(2.0 * spoof), spoof) for _ in range(300)]
    assert np.mean([each.low <= norm.cdf(-1) <= each.high for each in found]) >= 0.93
    assert np.mean([each.high - each.low for each in found]) < 0.1


def test_cllr_is_one_for_no_opinion_and_weighs_the_labels_equally():
    spoof = np.arange(100) < 90
    assert cllr(np.zeros(100), spoof).value == pytest.approx(1)
    assert cllr(np.full(100, np.log(3)), spoof).value == pytest.approx((np.log2(4 / 3) + 2) / 2)


def test_a_reduction_is_the_share_of_errors_avoided():
    found = reduction(counted(10, 300), counted(40, 300))
    assert found.value == 0.75
    assert (found.low, found.high) == pytest.approx((0.5, 0.87), abs=0.02)

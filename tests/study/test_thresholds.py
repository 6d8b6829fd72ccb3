import numpy as np
import pytest

from ringtrue.decision.rule import Rule, logit
from ringtrue.study.budget import Budget
from ringtrue.study.replay import BONAFIDE, SPOOF, replay
from ringtrue.study.thresholds import above_all_but, fit_thresholds
from tests.support.engine import calibration
from tests.support.study import scored


def fitted(genuine, spoofs):
    _, scores = scored((False, genuine, 17), (True, spoofs, 17))
    odds = scores.calibrated(calibration().steps)
    thresholds = fit_thresholds([(scores, odds)], Rule())
    rule = calibration().model_copy(update={"thresholds": thresholds}).tightened(Rule())
    verdict = replay(scores, odds, rule).verdict
    wrong = (verdict[~scores.spoof] == SPOOF).sum(), (verdict[scores.spoof] == BONAFIDE).sum()
    return thresholds, wrong


def test_the_bonafide_threshold_rises_until_few_spoofs_are_cleared_and_no_further():
    thresholds, wrong = fitted([-6] * 100, [*np.linspace(-5, -3, 21), *[5] * 79])
    assert wrong == (0, 2)
    assert (thresholds.spoof, logit(thresholds.bonafide)) == (0.5, pytest.approx(4.8, abs=1e-3))


def test_the_spoof_threshold_rises_on_its_own():
    thresholds, wrong = fitted([*[-5] * 90, *np.linspace(3, 4, 10)], [5] * 100)
    assert (wrong, thresholds.bonafide) == ((1, 0), 0.5)


def test_ties_are_all_excluded():
    assert fitted([-6] * 100, [-4] * 10 + [5] * 90)[1] == (0, 0)


class TestBudget:
    @pytest.mark.parametrize(
        ("share", "confidence", "calls"), [(0.01, 0.95, 299), (0.05, 0.95, 59), (0.01, 0.99, 459)]
    )
    def test_the_calls_that_it_needs(self, share, confidence, calls):
        budget = Budget(share, confidence)
        assert budget.calls_needed == calls
        assert (budget.may_accuse(calls - 1), budget.may_accuse(calls)) == (-1, 0)

    @pytest.mark.parametrize("calls", [299, 1000])
    def test_it_holds_as_often_as_promised_and_wastes_little(self, calls):
        """Peaks whose probabilities are uniform, so that a threshold's true rate is known."""
        budget, rng = Budget(0.01, 0.95), np.random.default_rng(0)
        allowed = budget.may_accuse(calls)
        peaks = rng.logistic(size=(4000, calls))
        true_rates = np.array([1 - above_all_but(sample, allowed) for sample in peaks])
        assert 0.01 < (true_rates > 0.01).mean() <= 0.058


def test_easy_channels_do_not_make_up_for_a_hard_one():
    easy = scored((False, [-5] * 100, 17), (True, [5] * 100, 17))[1]
    hard = scored((False, [-5] * 97 + [4] * 3, 17), (True, [5] * 100, 17))[1]
    channels = [(each, each.calibrated(calibration().steps)) for each in (easy, easy, hard)]
    assert logit(fit_thresholds(channels, Rule()).spoof) == pytest.approx(4, abs=1e-3)


def test_a_margin_that_is_asked_for_stands():
    _, scores = scored((False, [-5] * 100, 17), (True, [5] * 100, 17))
    evidence = [(scores, scores.calibrated(calibration().steps))]
    assert fit_thresholds(evidence, Rule(theta_bonafide=0.98)).bonafide == 0.98

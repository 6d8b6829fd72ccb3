"""Calibrating on stored calls, in simulations where reviewers label mostly what was flagged."""

import numpy as np
import pytest
from scipy.stats import binom, norm

from ringtrue.engine.calibration import Period, Thresholds
from ringtrue.engine.rule import logit
from ringtrue.errors import RingtrueError
from ringtrue.study.budget import Budget
from ringtrue.study.stored_budget import hold_budget_on_stored
from ringtrue.study.stored_fit import fit_on_stored
from ringtrue.study.weights import Weighted
from tests.support.engine import calibration
from tests.support.pilots import PLAIN, RULE, SPEC, stored

BUDGET, PILOTS = Budget(0.1, 0.8), 100
FLAGGED_FROM = RULE.spoof_threshold


def traffic(rng, calls, spoof_share, genuine, spoofs):
    is_spoof = rng.random(calls) < spoof_share
    scores = np.where(is_spoof, spoofs.rvs(calls, rng), genuine.rvs(calls, rng))
    return list(zip(scores.tolist(), np.where(is_spoof, "spoof", "bonafide").tolist(), strict=True))


def flagged_only(truth, sampled=0):
    """Label the flagged calls, and the first so many, which are as good as drawn at random."""
    return [
        stored(n, score, label, 1)
        if n < sampled
        else stored(n, score, label if score >= FLAGGED_FROM else None)
        for n, (score, label) in enumerate(truth)
    ]


def with_novelty(call, novelty):
    [stream] = call.streams
    steps = [step._replace(novelty=novelty) for step in stream.trace.steps]
    return call._replace(streams=[stream._replace(trace=stream.trace._replace(steps=steps))])


def verdict_of(call, under):
    return call.ending(under, under.tightened(RULE)).verdict


def held(calls, budget=BUDGET, base=PLAIN, **options):
    return hold_budget_on_stored("held", base, budget, calls, RULE, **options)


def threshold(calls, **options):
    return logit(held(calls, **options).calibration.thresholds.spoof)


class TestTheGuarantee:
    GENUINE = norm(1, 1.5)
    """A line on which a fifth of genuine calls are flagged."""

    def test_it_holds_when_only_flagged_calls_are_labelled_and_shortcuts_do_not(self):
        rng, rates = np.random.default_rng(1), []
        for _ in range(PILOTS):
            calls = flagged_only(traffic(rng, 120, 0.05, self.GENUINE, norm(5, 2)))
            for n in rng.permutation(120)[:6]:  # and a few more that reviewers could not judge
                calls[n] = calls[n]._replace(label=calls[n].label or "unsure")
            peaks = np.array([c.streams[0].trace.steps[0].score for c in calls])
            genuine = peaks[[call.label != "spoof" for call in calls]]
            confirmed = peaks[[call.label == "bonafide" for call in calls]]
            thresholds = (
                threshold(calls),
                np.quantile(genuine, 1 - BUDGET.false_alarms),  # no allowance for chance
                np.quantile(confirmed, 1 - BUDGET.false_alarms),  # the labelled as a fair sample
            )
            rates.append(0.95 * self.GENUINE.sf(thresholds))
        ours, plain, labelled = np.array(rates).T
        by_chance = binom.ppf(0.99, PILOTS, 1 - BUDGET.confidence)
        assert (ours > BUDGET.false_alarms).sum() <= by_chance < (plain > BUDGET.false_alarms).sum()
        # The labelled calls are the worst ones, so they would give up far more spoofs than needed.
        assert np.median(labelled) < BUDGET.false_alarms / 3 < np.median(ours) / 2

    def test_a_partly_labelled_sample_holds_it_for_genuine_calls_and_its_labels_alone_do_not(self):
        """Half the calls are spoofs that pass, and reviewers put off the calls that sound odd."""
        rng, broken = np.random.default_rng(2), np.zeros(3)
        for _ in range(PILOTS):
            truth = traffic(rng, 120, 0.5, self.GENUINE, norm(-3, 1))
            calls = [
                stored(n, score, label if label == "bonafide" and score < 2.5 else None, 1)
                for n, (score, label) in enumerate(truth)
            ]
            thresholds = (
                threshold(calls, is_sample=True),
                threshold([call for call in calls if call.label], is_sample=True),
                threshold(calls),
            )
            broken += self.GENUINE.sf(thresholds) > BUDGET.false_alarms
        by_chance = binom.ppf(0.99, PILOTS, 1 - BUDGET.confidence)
        assert broken[0] <= by_chance < min(broken[1:])
        # So without a sample, it is claimed only as a share of all calls.
        assert held(calls).calibration.guarantee.share_of == "all"
        assert held(calls, is_sample=True).calibration.guarantee.share_of == "genuine"

    def test_only_a_spoof_label_takes_a_call_out(self):
        usual = [stored(n, -1.0 - n, "bonafide") for n in range(20)]
        assert BUDGET.may_accuse(21) == 0
        for label in (None, "unsure", "bonafide"):
            assert threshold([*usual, stored(20, 4.0, label)]) == pytest.approx(4, abs=0.001)
        result = held([*usual, stored(20, 4.0, "spoof")])
        assert result.calibration.thresholds.spoof == 0.5
        assert "labels to be right" in dict(result.remarks)["call-20"]
        assert result.calibration.guarantee.share_of == "genuine"
        assert "label any spoofs" in held([*usual, stored(20, 4.0)]).remarks[0].remark

    def test_scores_that_end_early_count_as_the_highest(self):
        calls = [stored(n, n / 10) for n in range(40)]
        cut = [stored(40 + n, 0.0, is_whole=False) for n in range(3)]
        assert threshold(calls) == pytest.approx(3.8, abs=0.001)
        assert threshold(calls + cut[:1]) == pytest.approx(3.9, abs=0.001)
        with pytest.raises(RingtrueError, match="The scores of 3 end early"):
            held(calls + cut)

    def test_the_period_that_the_steps_were_fitted_on_gives_none(self):
        fitted_on = PLAIN.fitted_on.model_copy(update={"period": Period(first=0, last=19)})
        base, calls = PLAIN.replaced(fitted_on=fitted_on), [stored(n, 1.0) for n in range(40)]
        assert held(calls, base=base).calibration.guarantee.period == Period(first=20, last=39)
        with pytest.raises(RingtrueError, match=r"needs 16 .* has 10\..* 20 more are from the"):
            held(calls[:30], base=base)


class TestAWholeCalibration:
    def test_weights_recover_the_true_odds_and_the_labelled_calls_alone_do_not(self):
        # For these two, the log-odds of a score are 1.5 times the score.
        truth = traffic(np.random.default_rng(3), 8000, 0.1, norm(-3, 2), norm(3, 2))
        calls = flagged_only(truth, sampled=800)
        fitted = fit_on_stored("ours", PLAIN, calls, RULE)
        naive = fit_on_stored("naive", PLAIN, [call for call in calls if call.label], RULE)
        ours, theirs = (each.calibration.steps[-1] for each in (fitted, naive))
        for score in (-2, 0, 2):
            assert ours.log_odds(score) == pytest.approx(1.5 * score, abs=0.5)
        assert theirs.log_odds(0) < -1
        assert fitted.calibration.steps[:2] == PLAIN.steps[:2]
        assert (fitted.calibration.guarantee, fitted.clears_no_more) == (None, False)
        assert fitted.calibration.fitted_on.period == Period(first=0, last=7999)

    def test_spoofs_found_only_by_being_flagged_clear_no_further_call(self):
        base = PLAIN.replaced(thresholds=Thresholds(bonafide=0.95))
        truth = traffic(np.random.default_rng(4), 3000, 0.01, norm(-3, 1), norm(6, 1))
        fitted = fit_on_stored("ours", base, flagged_only(truth, sampled=100), RULE)
        new, limit = fitted.calibration, base.tightened(RULE).bonafide_threshold
        assert fitted.clears_no_more
        for score, verdict in ((limit - 0.1, "bonafide"), (limit + 0.1, "deferred")):
            assert verdict_of(stored(0, score), new) == verdict

    @pytest.mark.parametrize(("spoofs_drawn", "verdict"), [(0, "deferred"), (20, "bonafide")])
    def test_a_line_becomes_familiar_only_with_spoofs_drawn_at_random(self, spoofs_drawn, verdict):
        calls = [with_novelty(stored(n, 5 + n / 50, "spoof"), 1) for n in range(30)]
        calls += [with_novelty(stored(n, -5 - n / 50, "bonafide", 1), 3) for n in range(40)]
        calls += [with_novelty(stored(n, 2.0, "spoof", 1), 3) for n in range(spoofs_drawn)]
        calls += [with_novelty(stored(n, -5.0), 3) for n in range(40)]
        base = calibration(spec=SPEC, novelty_limit=2)
        new = fit_on_stored("ours", base, calls, RULE).calibration
        assert verdict_of(with_novelty(stored(0, -6.0), 3), new) == verdict

    def test_a_sample_whose_unflagged_calls_nobody_could_judge_clears_no_further_call(self):
        truth = traffic(np.random.default_rng(5), 1500, 0.1, norm(0, 1.5), norm(5, 2.5))
        calls = [
            call._replace(label="unsure") if call.label and not call.was_flagged else call
            for call in flagged_only(truth, sampled=200)
        ]
        fitted = fit_on_stored("ours", PLAIN, calls, RULE)
        assert fitted.weighted.fair_spoofs >= 10
        assert verdict_of(stored(0, 2.0), fitted.calibration) == "deferred"

    def test_each_stratum_adds_up_to_its_calls(self):
        calls = [stored(n, 5.0, "spoof") for n in range(7)]
        calls += [stored(n, -5.0, "bonafide", sample=1) for n in range(3)]
        calls += [stored(n, -4.0, "spoof") for n in range(5)]  # reported by the victims
        calls += [stored(0, -4.0, "bonafide", sample=2), stored(0, -4.0, sample=2)]
        weighted = Weighted.of(calls + [stored(n, -5.0) for n in range(90)])
        assert weighted.repeats.tolist() == [1] * 7 + [33, 34, 33]
        assert weighted.unfinished_samples == [2]

    @pytest.mark.parametrize(
        ("calls", "message"),
        [
            ([stored(0, 5.0, "spoof"), stored(1, -5.0)], "`ringtrue history sample 300`"),
            ([stored(0, 5.0), stored(1, -5.0, "bonafide", 1)], "cover 0 of 1 flagged calls"),
            (
                [stored(0, -5.0, None, 3), stored(1, -5.0, "bonafide", 3)],
                "labelling random sample 3",
            ),
            ([stored(n, -5.0, "bonafide") for n in range(30)], "30 bona fide and 0 spoof"),
            ([], "0 bona fide and 0 spoof"),
            (
                [stored(n, n - 15.0, "spoof" if n < 15 else "bonafide") for n in range(30)],
                "run backwards",
            ),
        ],
    )
    def test_labels_that_cannot_give_one_are_refused(self, calls, message):
        with pytest.raises(RingtrueError, match=message):
            fit_on_stored("ours", PLAIN, calls, RULE)

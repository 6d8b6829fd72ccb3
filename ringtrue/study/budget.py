"""Sets the `spoof` threshold from genuine calls alone, to hold a false-alarm budget.

The threshold lies just above an order statistic of the calls' peaks (a one-sided tolerance limit,
after Wilks, 1941). So the guarantee assumes nothing of the scores, only that the calls are an
independent sample of those to come.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path

import numpy as np
import scipy

from ringtrue.channels import Channel
from ringtrue.engine.calibration import Calibration, Guarantee
from ringtrue.engine.policy import can_accuse
from ringtrue.engine.rule import Rule
from ringtrue.errors import RingtrueError
from ringtrue.study.joining import each_alone
from ringtrue.study.outcomes import never_committing, run_outcomes
from ringtrue.study.remarks import Remark, listed, remarks_on, sentences
from ringtrue.study.runner import Runner
from ringtrue.study.scores import Values
from ringtrue.study.survey import Reading, Survey, survey
from ringtrue.study.thresholds import above_all_but
from ringtrue.study.trials import Scorer


@dataclass(frozen=True)
class Budget:
    false_alarms: float
    confidence: float

    def __str__(self) -> str:
        share, sure = 100 * self.false_alarms, 100 * self.confidence
        return f"A false-alarm budget of {share:g}% at {sure:g}% confidence"

    @property
    def calls_needed(self) -> int:
        return math.ceil(math.log1p(-self.confidence) / math.log1p(-self.false_alarms))

    def may_accuse(self, calls: int) -> int:
        """Return how many calls may reach the threshold. It is negative if they are too few."""
        risks = scipy.stats.binom.cdf(np.arange(calls), calls, self.false_alarms)
        return int((risks <= 1 - self.confidence).sum()) - 1

    def guarantee(self, calls: int, rule: Rule) -> Guarantee:
        return Guarantee(
            false_alarms=self.false_alarms,
            confidence=self.confidence,
            calls=calls,
            k=rule.k,
            min_speech_seconds=rule.min_speech_seconds,
        )


@dataclass(frozen=True)
class Budgeted:
    calibration: Calibration
    calls: int
    accused: int
    """How many of the calls that set the threshold are accused under the given rule."""

    remarks: list[Remark]
    unreadable: dict[Path, str] = field(default_factory=dict)


def hold_budget(
    name: str,
    base: Calibration,
    budget: Budget,
    data: Sequence[Path],
    channel: Channel,
    scorer: Scorer,
    rule: Rule,
    runner: Runner,
    reading: Reading | None = None,
) -> Budgeted:
    found = survey(data, runner, reading, all_genuine=True)
    found = found.without(scorer.training_fingerprints | base.fingerprints)
    # One speaker's calls are not independent, so only the longest counts.
    by_length = sorted(found.clips, key=lambda each: each.seconds)
    longest = {each.clip.speaker or each.digest: each for each in by_length}
    repeats = (e.clip for e in found.clips if longest[e.clip.speaker or e.digest] is not e)
    uncounted = remarks_on(repeats, "not counted, since a longer call has the same speaker")
    _check_enough(len(longest), budget, found, uncounted)
    calls = each_alone(list(longest.values()))
    outcomes = run_outcomes(calls, channel, scorer, base, never_committing(rule), runner)
    heard = list(zip((each.clip for each in longest.values()), outcomes, strict=True))
    unscored = (clip for clip, outcome in heard if outcome.peak is None)
    uncounted += remarks_on(unscored, "not counted, for too little familiar speech")
    names = [clip.name for clip, outcome in heard if outcome.peak is not None]
    peaks = np.array([outcome.peak for outcome in outcomes if outcome.peak is not None])
    _check_enough(len(peaks), budget, found, uncounted)
    marks = " ".join(sorted(base.fingerprints | found.fingerprints))
    held = set_threshold(
        base.replaced(name=name, fitted_on=base.fitted_on.model_copy(update={"marks": marks})),
        budget.guarantee(len(peaks), rule),
        peaks,
        names,
        rule,
        found.remarks + uncounted,
        remedy="Check that they hold no synthetic announcements, raise the budget, or "
        "`ringtrue train` on such calls.",
    )
    return replace(held, unreadable=found.unreadable)


def set_threshold(
    base: Calibration,
    guarantee: Guarantee,
    peaks: Values,
    names: Sequence[str],
    rule: Rule,
    remarks: list[Remark],
    remedy: str,
) -> Budgeted:
    """Put the `spoof` threshold above as many of the named calls' peaks as the guarantee needs."""
    allowed = Budget(guarantee.false_alarms, guarantee.confidence).may_accuse(guarantee.calls)
    by_peak = np.argsort(-peaks, kind="stable")
    thresholds = base.thresholds.model_copy(update={"spoof": above_all_but(peaks, allowed)})
    calibration = base.replaced(thresholds=thresholds, guarantee=guarantee)
    if not can_accuse(calibration, replace(rule, prior=0.5)):
        count = int((peaks >= peaks[by_peak[allowed]]).sum())
        cut = int(np.isinf(peaks).sum())
        raise RingtrueError(
            "Too many of these calls get the highest P(spoof) that the calibration gives, so no "
            "threshold can hold the budget and still flag a call: "
            f"{listed([names[index] for index in by_peak[:count]])}. "
            + (f"The scores of {cut} end early, so they count as the highest. " if cut else "")
            + remedy
        )
    is_accused = peaks >= calibration.tightened(rule).spoof_threshold
    accused = [Remark(name, "would be accused") for name in compress(names, is_accused)]
    deciding = Remark(names[by_peak[allowed]], "the threshold was set by")
    return Budgeted(calibration, len(peaks), len(accused), [*remarks, *accused, deciding])


def _check_enough(calls: int, budget: Budget, found: Survey, uncounted: list[Remark]) -> None:
    if calls >= budget.calls_needed:
        return
    message = (
        f"{budget} needs {budget.calls_needed} genuine calls, and the data has {calls}. "
        "Add calls, or raise the budget."
    )
    raise RingtrueError(" ".join([message, *sentences(uncounted)]) + found.losses)

"""Turns a call's scores into a verdict, in constant memory. Live calls and studies both use it.

    deferred ◄──► bonafide        The first window is judged step by step, by the paper's rule.
        └──► spoof ◄──┘           Each later window is judged whole, beside those before it.

`DecisionPolicy` calibrates each score into log-odds of spoof. `NoveltyGuard` sets aside speech
that is unlike the calibration's, and `SequentialTest` holds the rest against the thresholds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from operator import gt
from statistics import fmean
from typing import NamedTuple

from ringtrue.audio.pcm import SAMPLE_RATE
from ringtrue.engine.calibration import Calibration, DurationCalibrator
from ringtrue.engine.rule import Rule
from ringtrue.wire.event import Reason, Verdict

REMEMBERED_WINDOWS = 8

MIN_WINDOW_LOG_ODDS = -6.0
"""The floor of a window's log-odds, so that one genuine window cannot outweigh several fakes."""

SUSPICIOUS_LOG_ODDS = 1.0
"""One window above this withdraws `bonafide`, even if it is unfamiliar."""

DOUBT_ALLOWED = 3.0
"""Without duration calibrators, a run of windows may miss the `bonafide` threshold by this sum."""

WATCHED_WINDOWS = 3
WINDOWS_TO_WITHDRAW = 2
"""This many unfamiliar windows among the watched ones withdraw `bonafide`."""

WINDOWS_TO_RECOVER = 2
"""After an unfamiliar window, a new verdict waits for this many familiar ones in a row."""


class Step(NamedTuple):
    """The backbone's raw output for the first `samples` of a window."""

    samples: int
    score: float
    novelty: float = 0.0
    earlier: int = 0
    """The samples in the windows before this one."""


@dataclass(frozen=True)
class Decision:
    """What can be said of a call at one moment."""

    verdict: Verdict = Verdict.DEFERRED
    reason: Reason = Reason.NO_SPEECH
    p_spoof: float | None = None
    speech_seconds: float = 0.0

    @property
    def leaning(self) -> Verdict | None:
        """The verdict, if one were forced."""
        if self.p_spoof is None:
            return None
        return Verdict.SPOOF if self.p_spoof >= 0.5 else Verdict.BONAFIDE

    def deferred(self, reason: Reason) -> "Decision":
        return replace(self, verdict=Verdict.DEFERRED, reason=reason)


@dataclass
class NoveltyGuard:
    """Keeps track of speech that is unlike the calibration's, on which a score means little."""

    steps: tuple[bool, ...] = ()
    """Whether each of the latest `k` steps was familiar, while the first window lasts."""

    windows: tuple[bool, ...] = ()
    """Whether each of the watched windows was familiar."""

    def note_step(self, is_familiar: bool, k: int, *, fills_window: bool) -> None:
        self.steps = (*self.steps, is_familiar)[-k:]
        if fills_window:
            self.windows = (is_familiar,)

    def note_window(self, is_familiar: bool) -> None:
        self.steps, self.windows = (), (*self.windows, is_familiar)[-WATCHED_WINDOWS:]

    @property
    def allows_verdict(self) -> bool:
        return all(self.steps) and all(self.windows[-WINDOWS_TO_RECOVER:])

    @property
    def withdraws_bonafide(self) -> bool:
        """Whether unfamiliar speech has lasted for `k` steps in a row, or for several windows."""
        all_steps = bool(self.steps) and not any(self.steps)
        return all_steps or self.windows.count(False) >= WINDOWS_TO_WITHDRAW


class _Statistics(NamedTuple):
    """The log-odds that are held against the thresholds."""

    overall: float
    """P(spoof) is reported from this."""

    accusing: float
    """The call is `spoof` if this reaches the upper threshold."""

    clearing: float
    """The call is `bonafide` if this is down to the lower threshold, and there is no doubt."""

    doubt: bool


@dataclass
class SequentialTest:
    """Holds the log-odds of familiar speech against the two thresholds."""

    verdict: Verdict = Verdict.DEFERRED
    log_odds: float = 0.0
    peak: float = -math.inf
    """The highest `spoof` threshold that the call has reached."""

    trough: float = math.inf
    """The lowest `bonafide` threshold that the call has reached."""

    steps: tuple[float, ...] = ()
    """The log-odds of the latest `k` steps that count, since the last unfamiliar one."""

    windows: tuple[float, ...] = ()
    """The log-odds of the latest familiar windows."""

    windows_heard: int = 0

    def weigh_step(self, rule: Rule, log_odds: float, *, fills_window: bool) -> None:
        """Weigh a step of the first window. A verdict needs the latest `k` to agree."""
        self.log_odds = log_odds
        self.steps = (*self.steps, log_odds)[-rule.k :]
        if fills_window:
            self._remember(log_odds)
        if len(self.steps) == rule.k:
            lowest, highest = min(self.steps), max(self.steps)
            self._compare(
                rule, _Statistics(log_odds, lowest, highest, rule.is_far_from_bonafide(lowest))
            )
        else:
            self._compare(rule, _Statistics(log_odds, -math.inf, math.inf, doubt=False))

    def weigh_window(
        self,
        rule: Rule,
        log_odds: float,
        durations: Sequence[DurationCalibrator] = (),
        *,
        is_whole: bool = True,
        may_commit: bool = True,
    ) -> None:
        """Weigh a later window. Unless it `may_commit`, it can only withdraw `bonafide`."""
        self._remember(log_odds)
        if durations:
            found = _with_durations(self.windows, self.windows_heard, durations, rule)
        else:
            found = _without_durations(self.windows, self.windows_heard, is_whole, rule)
        if may_commit:
            # Earlier windows must not clear a voice that has only just come on the line.
            self._compare(rule, found._replace(clearing=max(found.clearing, log_odds)))
        else:
            self._compare(rule, found._replace(accusing=-math.inf, clearing=math.inf))

    def skip_unfamiliar(self, *, fills_window: bool, withdraw: bool) -> None:
        """Pass over unfamiliar speech. It enters no mean, and breaks the run of steps."""
        self.steps = ()
        self.windows_heard += fills_window
        if withdraw and self.verdict is Verdict.BONAFIDE:
            self.verdict = Verdict.DEFERRED

    def _compare(self, rule: Rule, found: _Statistics) -> None:
        self.log_odds = found.overall
        self.peak = max(self.peak, found.accusing)
        self.trough = min(self.trough, found.clearing)
        if self.peak >= rule.spoof_threshold:
            self.verdict = Verdict.SPOOF
        elif found.doubt or rule.p_spoof(self.log_odds) >= 0.5:
            self.verdict = Verdict.DEFERRED
        elif found.clearing <= rule.bonafide_threshold:
            self.verdict = Verdict.BONAFIDE

    def _remember(self, log_odds: float) -> None:
        self.windows = (*self.windows, max(log_odds, MIN_WINDOW_LOG_ODDS))[-REMEMBERED_WINDOWS:]
        self.windows_heard += 1


@dataclass(kw_only=True)
class DecisionPolicy:
    """Says which steps are worth scoring, and keeps the decision that their scores lead to."""

    test: SequentialTest = field(default_factory=SequentialTest)
    guard: NoveltyGuard = field(default_factory=NoveltyGuard)
    decision: Decision = field(default_factory=Decision)
    decided: bool = False
    """The rule has committed, or has let a whole window go by."""

    final: bool = False
    """More speech would change nothing."""

    @property
    def needs_fallback_score(self) -> bool:
        """Whether no step has counted. If the call ends so, its last step is weighed anyway."""
        return not self.final and not self.decision.speech_seconds

    def wants(self, samples: int, rule: Rule) -> bool:
        return not self.final and rule.counts(samples)

    def note_speech(self) -> None:
        if self.decision.reason is Reason.NO_SPEECH:
            self.decision = self.decision.deferred(Reason.TOO_SHORT)

    def give_up(self, reason: Reason) -> None:
        self.decision, self.final = self.decision.deferred(reason), True

    def weigh(self, step: Step, calibration: Calibration, rule: Rule) -> None:
        test, log_odds = self.test, calibration.log_odds(step.samples, step.score)
        is_familiar = calibration.is_familiar(step.samples, step.novelty)
        if step.earlier or rule.counts(step.samples):
            self._count(step, log_odds, is_familiar, calibration, rule)
            log_odds = test.log_odds
        reason = self._reason(step, rule)
        # A `bonafide` that outlasts unfamiliar speech keeps the probability that it had.
        is_known = reason is Reason.CONFIDENT or (is_familiar and self.guard.allows_verdict)
        p_spoof = rule.p_spoof(log_odds) if is_known else None
        seconds = (step.earlier + step.samples) / SAMPLE_RATE
        self.decision = Decision(test.verdict, reason, p_spoof, seconds)
        self.decided |= reason is Reason.CONFIDENT or test.windows_heard > 0
        self.final = test.verdict is Verdict.SPOOF or (self.decided and not rule.whole_call)

    def _count(
        self, step: Step, log_odds: float, is_familiar: bool, calibration: Calibration, rule: Rule
    ) -> None:
        test, guard = self.test, self.guard
        is_whole = step.samples == calibration.lengths[-1]
        if step.earlier:
            guard.note_window(is_familiar)
        else:
            guard.note_step(is_familiar, rule.k, fills_window=is_whole)
        if not is_familiar:
            ends_window = is_whole or step.earlier > 0
            withdraw = guard.withdraws_bonafide or log_odds > SUSPICIOUS_LOG_ODDS
            test.skip_unfamiliar(fills_window=ends_window, withdraw=withdraw)
        elif step.earlier:
            durations, may_commit = calibration.durations, guard.allows_verdict
            test.weigh_window(rule, log_odds, durations, is_whole=is_whole, may_commit=may_commit)
        else:
            test.weigh_step(rule, log_odds, fills_window=is_whole)

    def _reason(self, step: Step, rule: Rule) -> Reason:
        if self.test.verdict is not Verdict.DEFERRED:
            return Reason.CONFIDENT
        if not self.guard.allows_verdict:
            return Reason.UNFAMILIAR_AUDIO
        if step.earlier or len(self.test.steps) == rule.k:
            return Reason.UNCERTAIN
        was_restarted = self.decision.reason is Reason.MODEL_CHANGED
        return Reason.MODEL_CHANGED if was_restarted else Reason.TOO_SHORT


def can_accuse(calibration: Calibration, rule: Rule) -> bool:
    """Whether a call with the highest scores that the calibration has seen would be `spoof`."""
    test, rule = SequentialTest(), calibration.tightened(rule)
    highest = [float(s.log_odds(s.highest)) for s in calibration.steps if rule.counts(s.samples)]
    for log_odds in highest:
        test.weigh_step(rule, log_odds, fills_window=False)
    return test.verdict is Verdict.SPOOF


def _with_durations(
    windows: Sequence[float], heard: int, durations: Sequence[DurationCalibrator], rule: Rule
) -> _Statistics:
    """Average each run of the latest windows, and calibrate it for its length.

    One voice's windows are far from independent, so their log-odds are never summed. A run that
    is shorter than the call may be a new voice, but may also be a fluke, as one of many such runs.
    So it pays a penalty to accuse: after 10 windows, the latest 2 lose log(10) / 2 = 1.15.
    """
    runs, accusing, slope, penalty = [], -math.inf, 1.0, math.log(heard)
    for length in range(1, len(windows) + 1):
        if 2 <= length < 2 + len(durations):  # the last slope also serves for longer runs
            slope = durations[length - 2].slope
        runs.append(run := slope * fmean(windows[-length:]))
        accusing = max(accusing, run if length == heard else run - penalty / length)
    all_windows = runs[-1]
    # The longer a run, the less it takes to suggest that another voice has come on the line.
    limits = (SUSPICIOUS_LOG_ODDS, 0.0, rule.bonafide_threshold / 4)
    has_switched = any(map(gt, runs, limits))
    has_lapsed = len(windows) == REMEMBERED_WINDOWS and min(windows) > rule.bonafide_threshold
    doubt = has_switched or has_lapsed or rule.is_far_from_bonafide(all_windows)
    return _Statistics(max(accusing, all_windows), accusing, all_windows, doubt)


def _without_durations(
    windows: Sequence[float], heard: int, is_whole: bool, rule: Rule
) -> _Statistics:
    """Average the latest windows uncalibrated. Both verdicts then pay the penalty."""
    penalty = math.log(heard)
    accusing, all_windows = _worst_run(windows, penalty), fmean(windows)
    clearing = all_windows + penalty / len(windows) if is_whole else math.inf
    doubt = _worst_run(windows, DOUBT_ALLOWED) > rule.bonafide_threshold
    return _Statistics(max(accusing, all_windows), accusing, clearing, doubt)


def _worst_run(windows: Sequence[float], allowance: float) -> float:
    """Return the highest mean over the latest windows, once `allowance` is taken off their sum."""
    lengths = range(1, len(windows) + 1)
    return max((sum(windows[-length:]) - allowance) / length for length in lengths)

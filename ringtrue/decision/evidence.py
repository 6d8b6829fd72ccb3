"""What a call has shown so far, and what the rule makes of it."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from ringtrue.audio.pcm import SAMPLE_RATE, Pcm
from ringtrue.backbones.protocol import Failed
from ringtrue.decision.calibration import Calibration
from ringtrue.decision.judge import Judge
from ringtrue.decision.prefix import Prefix
from ringtrue.decision.rule import Rule
from ringtrue.decision.work import Work
from ringtrue.wire.event import Reason, Verdict

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finding:
    verdict: Verdict = Verdict.DEFERRED
    reason: Reason = Reason.NO_SPEECH
    p_spoof: float | None = None
    speech_seconds: float = 0.0

    @property
    def leaning(self) -> Verdict | None:
        """The decision if one were forced."""
        if self.p_spoof is None:
            return None
        return Verdict.SPOOF if self.p_spoof >= 0.5 else Verdict.BONAFIDE

    def deferred(self, reason: Reason) -> "Finding":
        return replace(self, verdict=Verdict.DEFERRED, reason=reason)


@dataclass
class Evidence:
    prefix: Prefix
    judge: Judge = field(default_factory=Judge)
    finding: Finding = field(default_factory=Finding)
    decided: bool = False
    """The rule has committed, or has let a whole window go by."""

    final: bool = False
    """More speech would change nothing."""

    def add(self, speech: Pcm, calibration: Calibration, rule: Rule) -> Work[None]:
        if len(speech) and self.finding.reason is Reason.NO_SPEECH:
            self.finding = self.finding.deferred(Reason.TOO_SHORT)
        yield from self._weigh(
            self.prefix.take_steps(speech, calibration.lengths), calibration, rule
        )

    def conclude(self, calibration: Calibration, rule: Rule) -> Work[None]:
        """The audio has ended."""
        yield from self._weigh(self.prefix.take_last_step(), calibration, rule)
        if self.prefix.reached and self.finding.p_spoof is None and not self.final:
            # Too little speech for the rule, but enough for a leaning.
            yield from self._step(self.prefix.reached, calibration, rule)
        self.final = True

    def _weigh(self, lengths: Iterable[int], calibration: Calibration, rule: Rule) -> Work[None]:
        for length in filter(rule.counts, lengths):
            if not self.final:
                yield from self._step(length, calibration, rule)

    def _step(self, length: int, calibration: Calibration, rule: Rule) -> Work[None]:
        score = yield from self.prefix.score(length)
        if isinstance(score, Failed):
            logger.error("The backbone failed: %s", score.cause)
            self.finding, self.final = self.finding.deferred(Reason.MODEL_ERROR), True
            return
        judge, log_odds = self.judge, calibration.log_odds(length, score)
        is_whole = length == calibration.lengths[-1]
        if self.prefix.earlier:
            judge.weigh_window(rule, log_odds, is_whole=is_whole)
            log_odds = judge.log_odds
        elif rule.counts(length):
            judge.weigh_step(rule, log_odds, fills_window=is_whole)
        if judge.verdict is not Verdict.DEFERRED:
            reason = Reason.CONFIDENT
        elif len(judge.steps) == rule.k:
            reason = Reason.UNCERTAIN
        else:
            was_cut = self.finding.reason is Reason.MODEL_CHANGED
            reason = Reason.MODEL_CHANGED if was_cut else Reason.TOO_SHORT
        seconds = (self.prefix.earlier + length) / SAMPLE_RATE
        self.finding = Finding(judge.verdict, reason, rule.p_spoof(log_odds), seconds)
        self.decided |= reason is Reason.CONFIDENT or judge.windows_heard > 0
        self.final = judge.verdict is Verdict.SPOOF or (self.decided and not rule.whole_call)

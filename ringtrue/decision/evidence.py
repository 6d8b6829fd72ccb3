"""What a call has shown so far, and what the rule makes of it."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from ringtrue.audio.pcm import SAMPLE_RATE, Pcm
from ringtrue.backbones.protocol import Failed
from ringtrue.decision.calibration import Calibration
from ringtrue.decision.prefix import Prefix
from ringtrue.decision.rule import Rule, Streak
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
    streak: Streak = field(default_factory=Streak)
    finding: Finding = field(default_factory=Finding)
    final: bool = False
    """More speech would change nothing."""

    def add(self, speech: Pcm, calibration: Calibration, rule: Rule) -> Work[None]:
        if len(speech) and self.finding.reason is Reason.NO_SPEECH:
            self.finding = self.finding.deferred(Reason.TOO_SHORT)
        yield from self._weigh(
            self.prefix.take_steps(speech, calibration.lengths), calibration, rule
        )
        self.final |= self.prefix.reached == calibration.lengths[-1]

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
        log_odds = calibration.log_odds(length, score)
        if verdict := self.streak.add(rule, length, log_odds):
            reason, self.final = Reason.CONFIDENT, True
        else:
            reason = Reason.UNCERTAIN if self.streak.steps >= rule.k else Reason.TOO_SHORT
        self.finding = Finding(
            verdict or Verdict.DEFERRED, reason, rule.p_spoof(log_odds), length / SAMPLE_RATE
        )

"""The two-sided stopping rule."""

import math
from dataclasses import dataclass

from ringtrue.audio.pcm import SAMPLE_RATE
from ringtrue.wire.event import Verdict


@dataclass(frozen=True)
class Rule:
    """Commit once `k` steps in a row, all late enough, are past `theta` on the same side."""

    theta: float = 0.9
    k: int = 2
    min_speech_seconds: float = 1.5
    prior: float = 0.5

    def counts(self, samples: int) -> bool:
        return samples >= self.min_speech_seconds * SAMPLE_RATE

    def p_spoof(self, log_odds: float) -> float:
        """Apply the prior to log-odds that were calibrated for equal priors."""
        return _sigmoid(log_odds + math.log(self.prior / (1 - self.prior)))

    def side(self, log_odds: float) -> Verdict | None:
        # A prior may withhold a verdict but never make one: at 1%, no evidence would clear a call.
        low, high = sorted((self.p_spoof(log_odds), _sigmoid(log_odds)))
        if low >= self.theta:
            return Verdict.SPOOF
        if high <= 1 - self.theta:
            return Verdict.BONAFIDE
        return None


@dataclass
class Streak:
    """The persistence counter of one call."""

    steps: int = 0
    side: Verdict | None = None
    length: int = 0

    def add(self, rule: Rule, samples: int, log_odds: float) -> Verdict | None:
        """Count one step, and return the verdict if the rule commits on it."""
        if not rule.counts(samples):
            return None
        side = rule.side(log_odds)
        self.steps += 1
        self.length = self.length + 1 if side == self.side else 1
        self.side = side
        return side if self.length >= rule.k else None


def _sigmoid(x: float) -> float:
    return 0.5 + 0.5 * math.tanh(x / 2)

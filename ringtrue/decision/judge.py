"""From calibrated log-odds to a verdict, over a whole call, in constant memory.

    deferred ◄──► bonafide        The first window is judged step by step, by the paper's rule.
        └──► spoof ◄──┘           Each later one is judged whole, beside those before it.

One voice's windows are far from independent, so they are averaged and never summed. A longer call
has more chances of a fluke, so a run of windows must pass a threshold by a toll that grows with it.
"""

import math
from dataclasses import dataclass
from statistics import fmean

from ringtrue.decision.rule import Rule
from ringtrue.wire.event import Verdict

REMEMBERED_WINDOWS = 8
DOUBT_ALLOWED = 3.0
"""By how much, in log-odds added up, a run of windows may miss the `bonafide` threshold."""


@dataclass
class Judge:
    verdict: Verdict = Verdict.DEFERRED
    log_odds: float = 0.0
    peak: float = -math.inf
    """The highest `spoof` threshold that the call has reached."""

    steps: tuple[float, ...] = ()
    """The latest `k` that count."""

    windows: tuple[float, ...] = ()
    windows_heard: int = 0

    def weigh_step(self, rule: Rule, log_odds: float, *, fills_window: bool) -> None:
        self.log_odds = log_odds
        self.steps = (*self.steps, log_odds)[-rule.k :]
        if fills_window:
            self._remember(log_odds)
        if len(self.steps) == rule.k:
            self._rule(rule, min(self.steps), clear=max(self.steps) <= rule.clears_up_to)

    def weigh_window(self, rule: Rule, log_odds: float) -> None:
        self._remember(log_odds)
        toll = math.log(self.windows_heard)
        suspicion, usual = self._worst_run(toll), fmean(self.windows)
        self.log_odds = max(suspicion, usual)
        self._rule(
            rule,
            suspicion,
            clear=max(log_odds, usual + toll / len(self.windows)) <= rule.clears_up_to,
            doubt=self._worst_run(DOUBT_ALLOWED) > rule.clears_up_to,
        )

    def _rule(self, rule: Rule, suspicion: float, *, clear: bool, doubt: bool = False) -> None:
        self.peak = max(self.peak, suspicion)
        if self.peak >= rule.accuses_from:
            self.verdict = Verdict.SPOOF
        elif doubt or rule.p_spoof(self.log_odds) >= 0.5:
            self.verdict = Verdict.DEFERRED
        elif clear:
            self.verdict = Verdict.BONAFIDE

    def _remember(self, log_odds: float) -> None:
        self.windows = (*self.windows, log_odds)[-REMEMBERED_WINDOWS:]
        self.windows_heard += 1

    def _worst_run(self, allowance: float) -> float:
        """The highest mean over the latest windows, once `allowance` is taken off their sum."""
        lengths = range(1, len(self.windows) + 1)
        return max((sum(self.windows[-length:]) - allowance) / length for length in lengths)

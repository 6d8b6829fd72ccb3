"""Raises each side's threshold until few held-out calls of the other label reach it."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ringtrue.decision.calibration import Thresholds
from ringtrue.decision.rule import Rule, sigmoid
from ringtrue.study.scores import LogOdds, Scores, Values

MOST_ACCUSED = 0.01
MOST_CLEARED = 0.02

_DIGITS = 6


def fit_thresholds(by_channel: Iterable[tuple[Scores, LogOdds]], rule: Rule) -> Thresholds:
    """They hold on every channel, and are no lower than those that the rule has already."""
    spoof, bonafide = rule.theta_spoof, rule.theta_bonafide
    for scores, odds in by_channel:
        counted = np.where(np.vectorize(rule.counts)(scores.samples), odds.by_step, np.nan)
        spoof = max(spoof, _excluding(_peaks(counted[~scores.spoof], rule.k), MOST_ACCUSED))
        bonafide = max(bonafide, _excluding(_peaks(-counted[scores.spoof], rule.k), MOST_CLEARED))
    return Thresholds(spoof=spoof, bonafide=bonafide)


def above_all_but(peaks: Values, allowed: int) -> float:
    """The lowest threshold, as a probability, that at most `allowed` of the log-odds reach."""
    highest_excluded = sigmoid(float(np.sort(peaks)[-1 - allowed]))
    # A margin, or rounding could let the excluded call through.
    return max(0.5, min(1.0, round(highest_excluded + 2 * 10.0**-_DIGITS, _DIGITS)))


def _excluding(peaks: Values, share: float) -> float:
    return above_all_but(peaks, math.floor(share * len(peaks))) if len(peaks) else 0.5


def _peaks(log_odds: Values, k: int) -> Values:
    """The most that `k` steps in a row all reach, for each call that has so many."""
    peaks: Values = np.fmax.reduce(sliding_window_view(log_odds, k, axis=1).min(axis=2), axis=1)
    return peaks[np.isfinite(peaks)]

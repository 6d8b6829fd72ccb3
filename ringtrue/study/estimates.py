"""Figures that carry their counts and a 95% confidence interval."""

import math
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_curve

from ringtrue.study.scores import Mask, Values

_Z = 1.959964


@dataclass(frozen=True)
class Estimate:
    """`value` and its bounds are None where there was nothing to count."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    count: int | None = None
    total: int = 0


def rate(happened: Mask) -> Estimate:
    count, total = int(happened.sum()), len(happened)
    if not total:
        return Estimate(count=0)
    return Estimate(count / total, *_wilson(count / total, total), count, total)


def mean(values: Values) -> Estimate:
    if len(values) < 2:
        return Estimate(total=len(values))
    return _normal(values.mean(), values.var(ddof=1) / len(values), len(values))


def equal_error_rate(scores: Values, spoof: Mask) -> Estimate:
    """As ASVspoof defines it: the mean of the two error rates where they are closest."""
    scores, spoof = _scored(scores, spoof)
    spoofs, genuine = int(spoof.sum()), int((~spoof).sum())
    if not spoofs or not genuine:
        return Estimate(total=len(spoof))
    accused, caught, _ = roc_curve(spoof, scores, drop_intermediate=False)
    at = np.abs(accused - (1 - caught)).argmin()
    value = float(accused[at] + 1 - caught[at]) / 2
    errors = round(accused[at] * genuine + (1 - caught[at]) * spoofs)
    # The mean of two rates is as uncertain as one rate over this many trials.
    trials = 4 * spoofs * genuine / (spoofs + genuine)
    return Estimate(value, *_wilson(value, trials), errors, len(spoof))


def cllr(log_odds: Values, spoof: Mask) -> Estimate:
    """The cost of the probabilities in bits: 0 is perfect, 1 is no use, and more is misleading."""
    log_odds, spoof = _scored(log_odds, spoof)
    costs = np.logaddexp(0, np.where(spoof, -log_odds, log_odds)) / math.log(2)
    halves = (costs[spoof], costs[~spoof])
    if min(map(len, halves)) < 2:
        return Estimate(total=len(spoof))
    variance = sum(half.var(ddof=1) / len(half) for half in halves) / 4
    return _normal(sum(half.mean() for half in halves) / 2, variance, len(spoof))


def reduction(new: Estimate, old: Estimate) -> Estimate:
    """The share of `old`'s errors that `new` avoids on as many calls, with a log-ratio interval."""
    if new.count is None or not old.count:
        return Estimate(total=new.total)
    ours, theirs = new.count + 0.5, old.count + 0.5  # keeps the bounds finite at no errors
    spread = math.exp(_Z * math.sqrt(1 / ours + 1 / theirs - 2 / (new.total + 0.5)))
    value = 1 - new.count / old.count
    low, high = 1 - ours / theirs * spread, 1 - ours / theirs / spread
    return Estimate(value, min(low, value), max(high, value), total=new.total)


def _scored(values: Values, spoof: Mask) -> tuple[Values, Mask]:
    known = np.isfinite(values)
    return values[known], spoof[known]


def _wilson(share: float, trials: float) -> tuple[float, float]:
    pull = _Z**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return max(0.0, min(share, centre - half)), min(1.0, max(share, centre + half))


def _normal(value: float, variance: float, total: int) -> Estimate:
    half = _Z * math.sqrt(variance)
    return Estimate(float(value), max(0.0, float(value) - half), float(value) + half, total=total)

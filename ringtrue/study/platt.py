"""Fits one Platt calibrator per prefix length."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from ringtrue.decision.calibration import Calibrator
from ringtrue.study.scores import Mask, Scores, Values

MIN_CALLS = 10
"""Of each label, for a step to get a calibrator."""

_DIGITS = 5


def fit_steps(scores: Scores) -> list[Calibrator]:
    """Fit the steps in order, as far as enough calls reach."""
    calibrators = []
    for step, length in enumerate(scores.lengths):
        values = scores.at(step)
        reached = np.isfinite(values)
        calls = [len(np.unique(scores.call[reached & (scores.spoof == s)])) for s in (False, True)]
        if min(calls) < MIN_CALLS:
            break
        calibrators.append(_fit(length, values[reached], scores.spoof[reached], *calls))
    return calibrators


def _fit(
    length: int, values: Values, spoof: Mask, bonafide_calls: int, spoof_calls: int
) -> Calibrator:
    # Platt's soft targets: n calls without an error justify odds of n + 1 to 1, and no more.
    target = np.where(spoof, 1 - 1 / (spoof_calls + 2), 1 / (bonafide_calls + 2))
    equal_priors = np.where(spoof, 1 / spoof.mean(), 1 / (~spoof).mean())
    model = LogisticRegression(C=np.inf, tol=1e-8, max_iter=1000).fit(
        np.tile(values, 2)[:, None],
        np.repeat([1, 0], len(values)),
        sample_weight=np.concatenate([equal_priors * target, equal_priors * (1 - target)]),
    )
    slope, intercept = model.coef_.item(), model.intercept_.item()
    if slope <= 0:  # scores that run backwards at this length are no evidence
        slope = intercept = 0.0
    return Calibrator(
        samples=length,
        slope=round(slope, _DIGITS),
        intercept=round(intercept, _DIGITS),
        lowest=round(values.min(), _DIGITS),
        highest=round(values.max(), _DIGITS),
        bonafide_calls=bonafide_calls,
        spoof_calls=spoof_calls,
    )

"""Fits one Platt calibrator per prefix length."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from ringtrue.decision.calibration import Calibrator
from ringtrue.decision.presets import Gate
from ringtrue.study.trials import Trial

MIN_CALLS = 10
"""Of each label, for a step to get a calibrator."""

_DIGITS = 5


def fit_steps(trials: Sequence[Trial], lengths: Sequence[int], gate: Gate) -> list[Calibrator]:
    """Fit the steps in order, as far as enough calls reach."""
    calibrators = []
    for index, length in enumerate(lengths):
        # The paper lets a clip that has ended stand in for every longer prefix, tile-padded.
        needed = 1 if gate is Gate.NONE else index + 1
        reaching = [trial for trial in trials if len(trial.steps) >= needed]
        calls = {trial.call for trial in reaching}
        spoof_calls = sum(call.spoof for call in calls)
        if min(spoof_calls, len(calls) - spoof_calls) < MIN_CALLS:
            break
        scores = [trial.steps[: index + 1][-1].score for trial in reaching]
        spoof = [trial.call.spoof for trial in reaching]
        calibrators.append(_fit(length, scores, spoof, len(calls) - spoof_calls, spoof_calls))
    return calibrators


def _fit(
    length: int, scores: list[float], spoof: list[bool], bonafide_calls: int, spoof_calls: int
) -> Calibrator:
    is_spoof = np.array(spoof)
    # Platt's soft targets: n calls without an error justify odds of n + 1 to 1, and no more.
    target = np.where(is_spoof, 1 - 1 / (spoof_calls + 2), 1 / (bonafide_calls + 2))
    equal_priors = np.where(is_spoof, 1 / is_spoof.mean(), 1 / (~is_spoof).mean())
    model = LogisticRegression(C=np.inf, tol=1e-8, max_iter=1000).fit(
        np.tile(scores, 2)[:, None],
        np.repeat([1, 0], len(scores)),
        sample_weight=np.concatenate([equal_priors * target, equal_priors * (1 - target)]),
    )
    slope, intercept = model.coef_.item(), model.intercept_.item()
    if slope <= 0:  # scores that run backwards at this length are no evidence
        slope = intercept = 0.0
    return Calibrator(
        samples=length,
        slope=round(slope, _DIGITS),
        intercept=round(intercept, _DIGITS),
        lowest=round(min(scores), _DIGITS),
        highest=round(max(scores), _DIGITS),
        bonafide_calls=bonafide_calls,
        spoof_calls=spoof_calls,
    )

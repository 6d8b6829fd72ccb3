"""Fits a calibration on stored calls that reviewers have labelled.

Each call is repeated as often as its sampling weight says. The fit treats repeats as it does one
recording over several channels: they count once in the limits that the amount of data sets.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ringtrue.audio.pcm import SAMPLE_RATE
from ringtrue.engine.calibration import Calibration, Calibrator, FittedOn
from ringtrue.engine.rule import Gate, Rule
from ringtrue.engine.traces import ScoreTrace
from ringtrue.errors import RingtrueError
from ringtrue.study.holdout import CrossFitted, assign_folds
from ringtrue.study.platt import MIN_CALLS, fit_steps, runs_backwards
from ringtrue.study.scores import Scores
from ringtrue.study.stored import StoredCall
from ringtrue.study.thresholds import Peak, above_all_but, fit_thresholds
from ringtrue.study.weights import Weighted


@dataclass(frozen=True)
class Refitted:
    calibration: Calibration
    weighted: Weighted
    clears_no_more: bool
    """Whether too little is known of the spoofs that pass to let it clear more than its base."""

    accused: list[str]
    """The flagged calls that are labelled `bonafide`, those that sound most synthetic first."""


class _Voice(NamedTuple):
    group: str
    spoof: bool
    trace: ScoreTrace


def fit_on_stored(
    name: str, base: Calibration, calls: Iterable[StoredCall], rule: Rule
) -> Refitted:
    """Fit the steps that count, and both thresholds. The rest is taken from `base`."""
    weighted = Weighted.of(calls)
    voices = [_voice(call, base) for call in weighted.calls]
    lengths = tuple(filter(rule.counts, base.lengths))
    openings = [[s for s in v.trace.first_window if rule.counts(s.samples)] for v in voices]
    repeated = np.repeat(np.arange(len(voices)), weighted.repeats)
    scores = Scores.of(voices, openings, Gate(base.gate), lengths).rows(repeated)
    steps = fit_steps(scores)
    if len(steps) < len(lengths):
        whole = zip(voices, openings, strict=True)
        found = Counter(voice.spoof for voice, opening in whole if len(opening) == len(lengths))
        raise RingtrueError(
            f"A whole calibration needs {MIN_CALLS} calls of each label with "
            f"{lengths[-1] / SAMPLE_RATE:g} s of familiar speech. The labels that can be used give "
            f"{found[False]} bona fide and {found[True]} spoof calls of that length. Label more, "
            "or give --false-alarms, such as 1%, to set only the spoof threshold."
        )
    if runs_backwards(steps):
        raise RingtrueError(
            "The scores run backwards: the calls labelled spoof score no higher than those "
            "labelled bonafide. Check the labels."
        )
    clears_no_more = weighted.fair_spoofs < max(MIN_CALLS, weighted.unsure_passes)

    def with_steps(fitted: Sequence[Calibrator]) -> Calibration:
        """A live call has no scores for the shortest steps, so those stay as they were."""
        counting = [*fitted, *steps[len(fitted) :]]
        if clears_no_more:
            counting = list(map(_no_more_familiar, counting, base.steps[-len(lengths) :]))
        return base.replaced(steps=(*base.steps[: -len(lengths)], *counting))

    try:
        apart = CrossFitted.on(scores, assign_folds(voices))
        by_fold = {fold: with_steps(fitted) for fold, fitted in apart.steps.items()}
        held = [by_fold[fold] for fold in apart.folds]
    except RingtrueError:
        held = [with_steps(steps)] * len(voices)
    peaks = [Peak.of(v.spoof, [v.trace], own, rule) for v, own in zip(voices, held, strict=True)]
    thresholds = fit_thresholds([[peaks[index] for index in repeated]], rule)
    if clears_no_more:
        bonafide = max(thresholds.bonafide, _as_strict_as(base, steps, rule))
        thresholds = thresholds.model_copy(update={"bonafide": bonafide})
    fitted_on = FittedOn(
        data=("history", *(each for each in base.fitted_on.data if each != "history")),
        channels=(),
        clips=0,
        calls=len(voices),
        marks=base.fitted_on.marks,
        period=weighted.period,
    )
    calibration = with_steps(steps).replaced(
        name=name, format=2, thresholds=thresholds, guarantee=None, fitted_on=fitted_on
    )
    return Refitted(calibration, weighted, clears_no_more, _accused(weighted.calls, peaks))


def _accused(calls: Sequence[StoredCall], peaks: Sequence[Peak]) -> list[str]:
    reached = {
        call.name: peak.log_odds
        for call, peak in zip(calls, peaks, strict=True)
        if call.was_flagged and not peak.spoof and peak.log_odds is not None
    }
    return sorted(reached, key=lambda name: -reached[name])


def _voice(call: StoredCall, base: Calibration) -> _Voice:
    """Take the stream that a reviewer's label is about: the flagged one, else the longest."""
    stream = max(call.streams, key=lambda each: (each.was_flagged, len(each.trace.steps)))
    return _Voice(call.name, call.label == "spoof", stream.fitting(base).trace)


def _no_more_familiar(new: Calibrator, old: Calibrator) -> Calibrator:
    """Keep the stricter novelty limit. No spoof beyond the old one could have been flagged."""
    limits = (step.novelty_limit for step in (new, old) if step.novelty_limit is not None)
    return new.model_copy(update={"novelty_limit": min(limits, default=None)})


def _as_strict_as(base: Calibration, steps: Sequence[Calibrator], rule: Rule) -> float:
    """Return the θ for `bonafide` at which no step clears a score that the base's did not.

    Spoofs that were found for being flagged say nothing of those that look genuine.
    """
    limit = base.tightened(rule).bonafide_threshold
    needed = []
    for old, new in zip(base.steps[-len(steps) :], steps, strict=True):
        clears_any = old.slope > 0 and old.log_odds(old.lowest) <= limit
        highest_cleared = (limit - old.intercept) / old.slope if clears_any else -np.inf
        needed.append(-new.log_odds(highest_cleared))
    return above_all_but(np.array(needed), 0)

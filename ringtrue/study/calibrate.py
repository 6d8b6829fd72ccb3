"""From labelled recordings to a calibration."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ringtrue.backbones.catalog import backbone_spec
from ringtrue.channels import Channel
from ringtrue.decision.calibration import Calibration, FittedOn
from ringtrue.decision.detector import check_can_commit
from ringtrue.decision.presets import Gate
from ringtrue.decision.rule import Rule
from ringtrue.errors import RingtrueError
from ringtrue.study.holdout import CrossFitted, assign_folds
from ringtrue.study.joining import each_alone, joined
from ringtrue.study.platt import MIN_CALLS, fit_steps
from ringtrue.study.replay import BONAFIDE, DEFERRED, SPOOF, replay
from ringtrue.study.runner import Runner
from ringtrue.study.scores import Scores
from ringtrue.study.survey import survey
from ringtrue.study.thresholds import fit_thresholds
from ringtrue.study.trials import Scorer, run_trials
from ringtrue.wire.event import Verdict

_VERDICTS = {SPOOF: Verdict.SPOOF, BONAFIDE: Verdict.BONAFIDE, DEFERRED: Verdict.DEFERRED}


@dataclass(frozen=True)
class HeldOut:
    channel: str
    label: Verdict
    verdicts: Counter[Verdict]


@dataclass(frozen=True)
class Calibrated:
    calibration: Calibration
    held_out: list[HeldOut]
    """Empty if there are too few voices to hold some out."""

    unreadable: dict[Path, str]
    trained_on: int
    """Clips left out because the backbone was trained on them or their speaker."""


def calibrate(
    name: str,
    data: Sequence[Path],
    channels: Sequence[Channel],
    scorer: Scorer,
    rule: Rule,
    runner: Runner,
) -> Calibrated:
    spec = backbone_spec(scorer.backbone)
    found = survey(data, runner).without(scorer.trained_on)
    if found.clips and not any(each.clip.spoof for each in found.clips):
        raise RingtrueError(
            "The data holds genuine calls alone. Add spoofs, or give --false-alarms, such as 1%, "
            f"to set only the spoof threshold.{found.losses}"
        )
    gated = scorer.gate is Gate.SPEECH
    calls = joined(found.clips, spec.window) if gated else each_alone(found.clips)
    found.check_enough([call.spoof for call in calls], MIN_CALLS)
    scores = {str(channel): run_trials(calls, channel, scorer, runner) for channel in channels}
    pooled = Scores.pooled(list(scores.values()))
    steps = fit_steps(pooled)
    if not steps:
        raise RingtrueError(
            f"Fewer than {MIN_CALLS} calls of each label hold any speech. Check the recordings."
        )
    calibration = Calibration(
        name=name,
        backbone=spec.label,
        gate=scorer.gate,
        steps=tuple(steps),
        fitted_on=FittedOn(
            data=tuple(path.resolve().name for path in data),
            channels=tuple(scores),
            clips=len(found.clips),
            calls=len(calls),
            marks=" ".join(sorted(found.marks)),
        ),
    )
    check_can_commit(rule, calibration)
    rising = [step.slope > 0 for step in steps if rule.counts(step.samples)]
    if 2 * sum(rising) <= len(rising):
        raise RingtrueError(
            f"The scores run backwards: {spec.name} rates this data's spoofs no higher than its "
            "genuine speech. Check that the labels are not swapped, and for a model of your own, "
            "that spoof= names the right output. If all is right, it cannot serve this audio."
        )
    try:
        apart = CrossFitted.on(pooled, assign_folds(calls))
    except RingtrueError:
        apart = None
    odds = apart.apply if apart else partial(Scores.calibrated, steps=steps)
    evidence = [(each, odds(each)) for each in scores.values()] if gated else []  # not in the paper
    calibration = calibration.model_copy(update={"thresholds": fit_thresholds(evidence, rule)})
    held_out = list(_verdicts(scores, apart, calibration.tightened(rule))) if apart else []
    return Calibrated(calibration, held_out, found.unreadable, found.left_out)


def _verdicts(by_channel: dict[str, Scores], apart: CrossFitted, rule: Rule) -> Iterator[HeldOut]:
    for channel, scores in by_channel.items():
        verdict = replay(scores, apart.apply(scores), rule).verdict
        for label, own in ((Verdict.BONAFIDE, ~scores.spoof), (Verdict.SPOOF, scores.spoof)):
            yield HeldOut(channel, label, Counter(_VERDICTS[v] for v in verdict[own]))

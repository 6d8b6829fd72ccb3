"""From labelled recordings to a calibration."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ringtrue.backbones.catalog import backbone_spec
from ringtrue.channels import Channel
from ringtrue.decision.calibration import Calibration, FittedOn
from ringtrue.decision.detector import check_can_commit
from ringtrue.decision.presets import Gate
from ringtrue.decision.rule import Rule
from ringtrue.errors import RingtrueError
from ringtrue.study.holdout import CrossFitted, assign_folds
from ringtrue.study.joining import LabelledCall, each_alone, joined
from ringtrue.study.platt import MIN_CALLS, fit_steps
from ringtrue.study.replay import BONAFIDE, DEFERRED, SPOOF, replay
from ringtrue.study.runner import Runner
from ringtrue.study.scores import Scores
from ringtrue.study.survey import survey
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


def calibrate(
    name: str,
    data: Sequence[Path],
    channels: Sequence[Channel],
    scorer: Scorer,
    rule: Rule,
    runner: Runner,
) -> Calibrated:
    spec = backbone_spec(scorer.backbone)
    found = survey(data, runner)
    gated = scorer.gate is Gate.SPEECH
    calls = joined(found.clips, spec.window) if gated else each_alone(found.clips)
    found.check_enough([call.spoof for call in calls], MIN_CALLS)
    scores = {str(channel): run_trials(calls, channel, scorer, runner) for channel in channels}
    steps = fit_steps(Scores.pooled(list(scores.values())))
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
    if not any(step.slope for step in steps if rule.counts(step.samples)):
        raise RingtrueError(
            f"{spec.name} scores this data's spoofs no higher than its genuine speech. "
            "Check that the labels are not swapped; if they are right, it cannot serve this audio."
        )
    return Calibrated(calibration, _cross_validate(calls, scores, rule), found.unreadable)


def _cross_validate(
    calls: Sequence[LabelledCall], by_channel: dict[str, Scores], rule: Rule
) -> list[HeldOut]:
    try:
        folds = assign_folds(calls)
    except RingtrueError:
        return []
    fitted = CrossFitted.on(Scores.pooled(list(by_channel.values())), folds)
    rows = []
    for channel, scores in by_channel.items():
        verdict = replay(scores, fitted.apply(scores), rule).verdict
        for label, own in ((Verdict.BONAFIDE, ~scores.spoof), (Verdict.SPOOF, scores.spoof)):
            rows.append(HeldOut(channel, label, Counter(_VERDICTS[v] for v in verdict[own])))
    return rows

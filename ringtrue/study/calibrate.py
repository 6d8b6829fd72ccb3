"""From labelled recordings to a calibration."""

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
from ringtrue.study.datasets import load_dataset
from ringtrue.study.holdout import HeldOut, cross_validate
from ringtrue.study.joining import LabelledCall, each_alone, joined
from ringtrue.study.platt import MIN_CALLS, fit_steps
from ringtrue.study.runner import Runner
from ringtrue.study.survey import Survey, survey
from ringtrue.study.trials import Scorer, run_trials


@dataclass(frozen=True)
class Calibrated:
    calibration: Calibration
    held_out: list[HeldOut]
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
    found = survey([clip for path in data for clip in load_dataset(path)], runner)
    gated = scorer.gate is Gate.SPEECH
    calls = joined(found.clips, spec.window) if gated else each_alone(found.clips)
    _check_enough(calls, found)
    trials = run_trials(calls, channels, scorer, runner)
    steps = fit_steps(trials, spec.steps, scorer.gate)
    if not steps:
        raise RingtrueError(
            f"Fewer than {MIN_CALLS} calls of each label hold any speech. Check the recordings."
        )
    calibration = Calibration(
        name=name,
        backbone=spec.label,
        gate=scorer.gate,
        fitted_on=FittedOn(
            data=tuple(path.resolve().name for path in data),
            channels=tuple(map(str, channels)),
            clips=len(found.clips),
            calls=len(calls),
        ),
        steps=tuple(steps),
    )
    check_can_commit(rule, calibration)
    if not any(step.slope for step in steps if rule.counts(step.samples)):
        raise RingtrueError(
            f"{spec.name} scores this data's spoofs no higher than its genuine speech. "
            "Check that the labels are not swapped; if they are right, it cannot serve this audio."
        )
    return Calibrated(calibration, cross_validate(trials, calibration, rule), found.unreadable)


def _check_enough(calls: Sequence[LabelledCall], found: Survey) -> None:
    spoof = sum(call.spoof for call in calls)
    if min(spoof, len(calls) - spoof) >= MIN_CALLS:
        return
    message = (
        f"The data makes {len(calls) - spoof} bona fide and {spoof} spoof calls, and a calibration "
        f"needs at least {MIN_CALLS} of each. Add recordings."
    )
    if found.unreadable:
        path, cause = next(iter(found.unreadable.items()))
        message += f" {len(found.unreadable)} clips could not be read, such as {path}: {cause}."
    raise RingtrueError(message)

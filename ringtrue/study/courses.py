"""Plays calls through a channel and the engine to their very end, and keeps what came of each."""

import math
from collections.abc import Sequence
from dataclasses import astuple
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ringtrue.backbones.catalog import backbone_spec
from ringtrue.channels import Channel
from ringtrue.decision import judge
from ringtrue.decision.calibration import Calibration
from ringtrue.decision.course import follow
from ringtrue.decision.rule import Rule
from ringtrue.decision.work import run
from ringtrue.errors import RingtrueError
from ringtrue.study.joining import LabelledCall
from ringtrue.study.runner import Runner
from ringtrue.study.trials import Scorer, received, run_calls
from ringtrue.wire.event import Reason, Verdict


class Outcome(NamedTuple):
    verdicts: list[tuple[float, str]]
    """Each change of verdict, and how many seconds into the call it came."""

    peak: float | None
    """None if the call held too little speech for a verdict."""

    def verdict_at(self, seconds: float = float("inf")) -> Verdict:
        earlier = [verdict for at, verdict in self.verdicts if at <= seconds]
        return Verdict(earlier[-1]) if earlier else Verdict.DEFERRED

    def first(self, verdict: Verdict) -> float | None:
        return next((at for at, said in self.verdicts if said == verdict), None)


def run_courses(
    calls: Sequence[LabelledCall],
    channel: Channel,
    scorer: Scorer,
    calibration: Calibration,
    rule: Rule,
    runner: Runner,
) -> list[Outcome]:
    rule = calibration.tightened(rule)
    numbers = calibration.label.partition("@")[2]
    key = (
        "course",
        judge.VERSION,
        backbone_spec(scorer.backbone).label,
        scorer.gate,
        numbers,
        *astuple(rule),
    )
    outcomes = run_calls(calls, channel, key, _outcome, (scorer, calibration, rule), runner)
    return [Outcome(*outcome) for outcome in outcomes]


def _outcome(
    paths: Sequence[Path],
    channel: Channel,
    seed: int,
    scorer: Scorer,
    calibration: Calibration,
    rule: Rule,
) -> Outcome:
    samples, rate = received(paths, channel, seed, max_seconds=None, side=scorer.side)
    seconds = (samples[start : start + rate] for start in range(0, len(samples), rate))
    course = run(follow(seconds, rate, calibration, rule), scorer.load())
    if course.findings[-1][1].reason is Reason.MODEL_ERROR:
        raise RingtrueError("the backbone failed; try --device cpu")
    changes = [
        (at, str(finding.verdict))
        for (_, before), (at, finding) in pairwise(course.findings)
        if finding.verdict != before.verdict
    ]
    return Outcome(changes, course.peak if math.isfinite(course.peak) else None)

"""What a calibration, as deployed, makes of calls that are followed to their end."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle

import numpy as np

from ringtrue.audio.pcm import SAMPLE_RATE
from ringtrue.decision.calibration import Calibration
from ringtrue.errors import RingtrueError
from ringtrue.study.courses import Outcome, run_courses
from ringtrue.study.estimates import Estimate, rate
from ringtrue.study.evaluation.plan import Plan
from ringtrue.study.evaluation.results import Results, describe, unreadable
from ringtrue.study.evaluation.rows import Row, Tables
from ringtrue.study.joining import LabelledCall, each_alone, lasting
from ringtrue.study.runner import Runner
from ringtrue.study.survey import Surveyed, survey
from ringtrue.wire.event import Verdict

Play = Callable[[Sequence[LabelledCall]], list[Outcome]]

_ENOUGH_SPEECH_SECONDS = 2
_SHARES_OF_THE_CALL = (0.25, 0.5, 1)


def study_whole_calls(
    plan: Plan, calibration: Calibration, join_seconds: float | None, runner: Runner
) -> Results:
    """Each recording as a call, or with `join_seconds`, long calls and switches made of them."""
    found = survey(plan.data, runner).without(plan.scorer.trained_on | calibration.marks)
    if not found.clips:
        raise RingtrueError(f"No clip is left to study. Add recordings.{found.losses}")
    tables: Tables = defaultdict(list)
    for channel in plan.channels:
        play = partial(
            run_courses,
            channel=channel,
            scorer=plan.scorer,
            calibration=calibration,
            rule=plan.rule,
            runner=runner,
        )
        if join_seconds:
            studies = {
                "long_calls": _long_calls(found.clips, join_seconds, play),
                "voice_switch": _voice_switch(found.clips, join_seconds, play),
            }
        else:
            studies = {"verdicts": _verdicts(found.clips, play)}
        for name, rows in studies.items():
            tables[name] += [{"channel": str(channel)} | row for row in rows]
    about = describe(plan) | {"calibration": calibration.label, "overlapping_clips": found.left_out}
    return Results(about, {**tables, "unreadable": unreadable(found.unreadable)})


def _verdicts(clips: Sequence[Surveyed], play: Play) -> Iterator[Row]:
    groups: dict[str, list[tuple[bool, Outcome]]] = defaultdict(list)
    enough = f"with {_ENOUGH_SPEECH_SECONDS} s of speech"
    groups["all"], groups[enough] = [], []
    for each, outcome in zip(clips, play(each_alone(clips)), strict=True):
        is_long = each.speech_samples >= _ENOUGH_SPEECH_SECONDS * SAMPLE_RATE
        source = each.clip.attack and f"from {each.clip.attack}"
        for group in filter(None, ("all", enough if is_long else None, source)):
            groups[group].append((each.clip.spoof, outcome))
    for group, calls in groups.items():
        genuine, spoofs = ([o for spoof, o in calls if spoof == label] for label in (False, True))
        yield {
            "calls": group,
            "accused": _ending(genuine, Verdict.SPOOF),
            "missed": _ever(spoofs, Verdict.BONAFIDE),
            "spoofs_caught": _ending(spoofs, Verdict.SPOOF),
            "genuine_cleared": _ending(genuine, Verdict.BONAFIDE),
        }


def _long_calls(clips: Sequence[Surveyed], seconds: float, play: Play) -> Iterator[Row]:
    outcomes, fakes = play(_genuine_calls(clips, seconds)), play(_spoof_calls(clips, seconds))
    for moment in (seconds * share for share in _SHARES_OF_THE_CALL):
        yield {
            "after_seconds": float(moment),
            "accused": _ending(outcomes, Verdict.SPOOF, moment),
            "missed": _ever(fakes, Verdict.BONAFIDE, moment),
            "spoofs_caught": _ending(fakes, Verdict.SPOOF, moment),
            "genuine_cleared": _ending(outcomes, Verdict.BONAFIDE, moment),
        }


def _voice_switch(clips: Sequence[Surveyed], seconds: float, play: Play) -> Iterator[Row]:
    """A genuine speaker for a third of `seconds`, then one system's clips for as long again."""
    fakes = _spoof_calls(clips, seconds / 3)
    pairs = list(zip(cycle(_genuine_calls(clips, seconds / 3)), fakes))
    outcomes = play([LabelledCall(real.parts + fake.parts) for real, fake in pairs])
    switched = [(real.seconds, o) for (real, _), o in zip(pairs, outcomes, strict=True)]
    for before in (Verdict.BONAFIDE, Verdict.DEFERRED, Verdict.SPOOF):
        own = [(at, outcome) for at, outcome in switched if outcome.verdict_at(at) is before]
        ends = [outcome for _, outcome in own]
        delays = [
            then - at for at, outcome in own if (then := outcome.first(Verdict.SPOOF) or 0) > at
        ]
        yield {
            "before_the_switch": str(before),
            "spoofs_caught": _ending(ends, Verdict.SPOOF),
            "median_delay_seconds": float(np.median(delays)) if delays else None,
            "ended_bonafide": _ending(ends, Verdict.BONAFIDE),
        }


def _genuine_calls(clips: Sequence[Surveyed], seconds: float) -> list[LabelledCall]:
    """One for each speaker, so that they are independent."""
    genuine = [each for each in clips if not each.clip.spoof]
    calls = lasting(genuine, seconds, lambda each: each.clip.speaker)
    if not calls:
        raise RingtrueError(
            f"No genuine speaker has {seconds:g} s of audio. "
            "Name the speakers, add recordings, or lower --join-seconds."
        )
    return list({c.parts[0].clip.speaker or c.parts[0].digest: c for c in calls}.values())


def _spoof_calls(clips: Sequence[Surveyed], seconds: float) -> list[LabelledCall]:
    spoofs = [each for each in clips if each.clip.spoof]
    return lasting(spoofs, seconds, lambda each: each.clip.attack or each.clip.speaker)


def _ending(outcomes: Sequence[Outcome], verdict: Verdict, at: float = np.inf) -> Estimate:
    return rate(np.array([outcome.verdict_at(at) is verdict for outcome in outcomes], bool))


def _ever(outcomes: Sequence[Outcome], verdict: Verdict, by: float = np.inf) -> Estimate:
    firsts = (outcome.first(verdict) for outcome in outcomes)
    return rate(np.array([at is not None and at <= by for at in firsts], bool))

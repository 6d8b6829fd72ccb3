"""What the rule does on voices that a calibration has not seen."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sklearn.model_selection import StratifiedGroupKFold

from ringtrue.decision.calibration import Calibration
from ringtrue.decision.presets import Gate
from ringtrue.decision.rule import Rule, Streak
from ringtrue.decision.trajectory import Step
from ringtrue.study.platt import fit_steps
from ringtrue.study.trials import Trial
from ringtrue.wire.event import Verdict

_FOLDS = 5


@dataclass(frozen=True)
class HeldOut:
    channel: str
    label: Verdict
    verdicts: Counter[Verdict]


def replay(steps: Sequence[Step], calibration: Calibration, rule: Rule) -> Verdict:
    """The verdict of a call with these scores."""
    streak = Streak()
    for samples, score in steps[: len(calibration.steps)]:
        if verdict := streak.add(rule, samples, calibration.log_odds(samples, score)):
            return verdict
    return Verdict.DEFERRED


def cross_validate(trials: Sequence[Trial], calibration: Calibration, rule: Rule) -> list[HeldOut]:
    """Count verdicts by channel and label; nothing if there are too few speakers to hold out."""
    tallies: dict[tuple[str, Verdict], Counter[Verdict]] = {}
    for training, test in _folds(trials):
        steps = fit_steps(training, calibration.lengths, Gate(calibration.gate))
        if not steps:
            return []
        fold = Calibration(**calibration.model_dump() | {"steps": steps})
        for trial in test:
            label = Verdict.SPOOF if trial.call.spoof else Verdict.BONAFIDE
            tally = tallies.setdefault((trial.channel, label), Counter())
            tally[replay(trial.steps, fold, rule)] += 1
    return [HeldOut(channel, label, tally) for (channel, label), tally in sorted(tallies.items())]


def _folds(trials: Sequence[Trial]) -> Iterator[tuple[list[Trial], list[Trial]]]:
    groups = [trial.call.group for trial in trials]
    if len(set(groups)) < _FOLDS:
        return
    labels = [trial.call.spoof for trial in trials]
    for training, test in StratifiedGroupKFold(_FOLDS).split(labels, labels, groups):
        yield [trials[index] for index in training], [trials[index] for index in test]

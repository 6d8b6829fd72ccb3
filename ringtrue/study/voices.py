"""Makes long calls out of the windows that one voice's short calls were scored in.

The backbone scores each window by itself, so a long call costs no more scoring.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import islice

import numpy as np

from ringtrue.audio.pcm import SAMPLE_RATE
from ringtrue.engine.calibration import Calibrator
from ringtrue.engine.policy import Step
from ringtrue.engine.traces import ScoreTrace
from ringtrue.study.joining import LabelledCall
from ringtrue.study.scores import Values

LONG_CALL_WINDOWS = 20
"""The thresholds are set on calls of up to so many windows, or on longer recordings as they are."""


def familiar_windows(
    calls: Sequence[LabelledCall],
    by_channel: Iterable[Sequence[ScoreTrace]],
    calibrator: Calibrator,
    *,
    spoof: bool,
) -> dict[Hashable, list[Values]]:
    """Collect the log-odds of each voice's familiar windows on each channel, for one label."""
    voices = {key: own for key, own in _by_voice(calls).items() if calls[own[0]].spoof == spoof}
    found = defaultdict(list)
    for traces in by_channel:
        for voice, own in voices.items():
            steps = _whole_windows((traces[index] for index in own), calibrator.samples)
            scores = [step.score for step in steps if calibrator.is_familiar(step.novelty)]
            found[voice].append(calibrator.log_odds(np.array(scores)))
    return found


def lengthened(
    calls: Sequence[LabelledCall], traces: Sequence[ScoreTrace], window: int
) -> list[ScoreTrace]:
    """Continue each call that fills a window with the windows of its voice's other calls."""
    longer = list(traces)
    for own in _by_voice(calls).values():
        for place, index in enumerate(own):
            others = (traces[own[(place + step) % len(own)]] for step in range(1, len(own)))
            longer[index] = _continued(traces[index], _whole_windows(others, window), window)
    return longer


def _continued(trace: ScoreTrace, more: Iterable[Step], window: int) -> ScoreTrace:
    heard = sum(step.samples == window for step in trace.steps)
    if not 0 < heard < LONG_CALL_WINDOWS:
        return trace
    steps = [step for step in trace.steps if not step.earlier or step.samples == window]
    for count, step in enumerate(islice(more, LONG_CALL_WINDOWS - heard), heard):
        steps.append(step._replace(earlier=count * window))
    positions = [(step.earlier + step.samples) / SAMPLE_RATE for step in steps]
    return ScoreTrace(steps, positions, positions[-1])


def _whole_windows(traces: Iterable[ScoreTrace], window: int) -> Iterable[Step]:
    return (step for trace in traces for step in trace.steps if step.samples == window)


def _by_voice(calls: Sequence[LabelledCall]) -> dict[Hashable, list[int]]:
    voices: dict[Hashable, list[int]] = defaultdict(list)
    for index, call in enumerate(calls):
        voices[call.voice].append(index)
    return voices

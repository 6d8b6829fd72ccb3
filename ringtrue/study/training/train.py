"""From labelled recordings to a head."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ringtrue.backbones.telephone.head import About, Head, SpeechSource
from ringtrue.study.runner import Runner
from ringtrue.study.survey import Survey, Surveyed, survey
from ringtrue.study.training.augmentation import LINES
from ringtrue.study.training.discriminant import fit_discriminant
from ringtrue.study.training.examples import MIN_SPEECH, draw_examples, source_of
from ringtrue.study.trials import Scorer

MIN_CLIPS = 10
"""Of each label."""

_ENOUGH_VOICES = 5


@dataclass(frozen=True)
class Trained:
    head: Head
    too_short: int
    unreadable: dict[Path, str]


def train(data: Sequence[Path], scorer: Scorer, runner: Runner) -> Trained:
    for lines in LINES.values():
        for line in lines:
            line.check()
    found = survey(data, runner)
    clips = [each for each in found.clips if each.speech_samples >= MIN_SPEECH]
    found.check_enough([each.clip.spoof for each in clips], MIN_CLIPS)
    told_apart = _sources_to_tell_apart(clips)
    sizes = Counter(told_apart)
    sources = sorted(sizes)
    examples = draw_examples(clips, scorer, runner)
    source = np.array(list(map(sources.index, told_apart)))[examples.clip]
    about = About(
        sources=tuple(SpeechSource(name=n, spoof=s, clips=sizes[s, n]) for s, n in sources),
        marks=" ".join(sorted(Survey(clips, {}).marks)),
    )
    head = Head(about, *fit_discriminant(examples.features, source))
    return Trained(head, len(found.clips) - len(clips), found.unreadable)


def _sources_to_tell_apart(clips: Sequence[Surveyed]) -> list[tuple[bool, str]]:
    """Genuine corpora of few speakers are pooled, or the head would learn to clear their voices."""
    voices = {(source_of(each), each.clip.speaker) for each in clips if each.clip.speaker}
    counts = Counter(source for source, _ in voices)
    return [
        (False, "few voices")
        if not spoof and 0 < counts[spoof, name] < _ENOUGH_VOICES
        else (spoof, name)
        for spoof, name in map(source_of, clips)
    ]

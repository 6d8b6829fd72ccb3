"""From labelled recordings to a head."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ringtrue.backbones.telephone.head import About, Head, SpeechSource
from ringtrue.study.runner import Runner
from ringtrue.study.survey import Survey, survey
from ringtrue.study.training.augmentation import LINES
from ringtrue.study.training.discriminant import fit_discriminant
from ringtrue.study.training.examples import MIN_SPEECH, draw_examples, source_of
from ringtrue.study.trials import Scorer

MIN_CLIPS = 10
"""Of each label."""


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
    sizes = Counter(map(source_of, clips))
    sources = sorted(sizes)
    examples = draw_examples(clips, scorer, runner)
    source = np.array([sources.index(source_of(each)) for each in clips])[examples.clip]
    about = About(
        sources=tuple(SpeechSource(name=n, spoof=s, clips=sizes[s, n]) for s, n in sources),
        marks=" ".join(sorted(Survey(clips, {}).marks)),
    )
    head = Head(about, *fit_discriminant(examples.features, source))
    return Trained(head, len(found.clips) - len(clips), found.unreadable)

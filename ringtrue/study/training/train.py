"""From labelled recordings to an adapted model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ringtrue.backbones.runtime import open_device
from ringtrue.backbones.telephone.model import WIDTH, Model
from ringtrue.backbones.telephone.model_file import About, SpeechSource
from ringtrue.backbones.telephone.source import read_source
from ringtrue.study.remarks import Remark, remarks_on
from ringtrue.study.runner import Runner
from ringtrue.study.survey import Reading, Survey, survey
from ringtrue.study.training.adaptation import adapt
from ringtrue.study.training.augmentation import check_libraries
from ringtrue.study.training.drawing import MIN_SPEECH, shares
from ringtrue.study.training.examples import draw_examples

MIN_CLIPS = 10
"""Of each label."""


@dataclass(frozen=True)
class Trained:
    sources: tuple[SpeechSource, ...]
    too_short: int
    unreadable: dict[Path, str]
    remarks: list[Remark]


def train(
    data: Sequence[Path],
    base: str,
    path: Path,
    device: str,
    runner: Runner,
    reading: Reading | None = None,
) -> Trained:
    """Adapt the model in the file `base`, or else the shipped one, and write it to `path`.

    A linear head holds nothing that can be carried over, so the shipped model stands in for it.
    """
    check_libraries()
    device = "cpu" if device == "auto" else device  # the work is too small for a GPU to pay
    base = "" if read_source(base).is_linear else base
    file = read_source(base).file
    model = Model.read(file).to(open_device(device))
    found = survey(data, runner, reading)
    clips = [each for each in found.clips if each.speech_samples >= MIN_SPEECH]
    spoof, names = [each.clip.spoof for each in clips], [each.clip.attack or "" for each in clips]
    short = (each.clip for each in found.clips if each.speech_samples < MIN_SPEECH)
    too_short = remarks_on(short, "left out for too little speech")
    found.check_enough(spoof, MIN_CLIPS, too_short)
    examples = draw_examples(clips, base, device, runner)
    draws = examples.shape[1]
    by_draw = np.repeat(shares(spoof, names) / draws, draws)
    adapt(model.head, examples.reshape(-1, WIDTH), np.repeat(spoof, draws), by_draw)
    sources = count_sources(spoof, names)
    marks = " ".join(sorted({*file.about.marks.split(), *Survey(clips, {}).fingerprints}))
    model.write(About(sources=(*file.about.sources, *sources), marks=marks), path)
    return Trained(sources, len(too_short), found.unreadable, found.remarks + too_short)


def count_sources(spoof: Sequence[bool], names: Sequence[str]) -> tuple[SpeechSource, ...]:
    sizes = Counter(zip(spoof, names, strict=True))
    return tuple(SpeechSource(name, label, size) for (label, name), size in sorted(sizes.items()))

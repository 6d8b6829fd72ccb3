"""Labelled calls with chosen scores."""

from pathlib import Path

from ringtrue.decision.presets import Gate
from ringtrue.study.datasets import Clip
from ringtrue.study.joining import LabelledCall
from ringtrue.study.scores import Scores
from ringtrue.study.survey import Surveyed
from tests.support.engine import SPEC


def clip(name, spoof, speaker=None, attack=None):
    return Surveyed(Clip(Path(name), spoof, speaker, attack), name, name, 30_000, 2.0)


def call(name, spoof, speaker=None):
    return LabelledCall((clip(name, spoof, speaker),))


def scored(*groups, gate=Gate.SPEECH):
    """From groups of `(spoof, scores, steps)`: calls that hold one score for that many steps."""
    rows = [(spoof, score, steps) for spoof, scores, steps in groups for score in scores]
    calls = [call(str(number), spoof) for number, (spoof, _, _) in enumerate(rows)]
    trajectories = [[(n, score) for n in SPEC.steps[:steps]] for _, score, steps in rows]
    return calls, Scores.of(calls, trajectories, gate, SPEC.steps)

"""Makes the recordings, data sets and histories that `loadtest.interfaces` times commands on."""

import csv
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, dataclass
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from sqlalchemy import func, or_, update

from ringtrue.audio import g711
from ringtrue.audio.pcm import SAMPLE_RATE
from ringtrue.bench.engine import unbroken_speech
from ringtrue.defaults import DEFAULT_BACKBONE
from ringtrue.engine.config import EngineConfig, load_engine
from ringtrue.engine.policy import Step
from ringtrue.engine.traces import ScoreTrace
from ringtrue.recordings.writer import audio_writer
from ringtrue.settings import DetectorSettings
from ringtrue.study.datasets import Clip, load_dataset
from ringtrue.study.outcomes import outcome_of
from ringtrue.wire.attachment import Attachment, RawScore, Thresholds
from ringtrue.wire.event import Event, Verdict
from ringtrue_services.history.records import Draw, unix_ms
from ringtrue_services.history.schema import calls
from ringtrue_services.history.store import History

_TURN_SECONDS = 4
_DISTINCT_CALLS = 1000
_WINDOWS = 7
_SPOOF_SHARE = 0.03


@dataclass(frozen=True)
class Inputs:
    """Each method returns an input of the given size, which it keeps in `folder`."""

    folder: Path
    labelled: Path

    def recording(self, seconds: int) -> Path:
        """A call in which a person speaks for half of the time, over line noise."""
        if not (path := self.folder / f"{seconds}-seconds.wav").exists():
            samples = np.resize(g711.decode(unbroken_speech(()), "mulaw"), seconds * g711.RATE)
            samples[np.arange(len(samples)) // (_TURN_SECONDS * g711.RATE) % 2 == 1] = 0
            noisy = samples + np.random.default_rng(0).normal(0, 30, len(samples))
            with audio_writer(path) as write:
                write(noisy.clip(-32_768, 32_767).astype(np.int16)[None], g711.RATE)
        return path

    def archive(self, recordings: int) -> Path:
        """A folder of calls of half a minute."""
        if not (path := self.folder / f"{recordings}-recordings").exists():
            path.mkdir()
            for number in range(recordings):
                (path / f"{number}.wav").hardlink_to(self.recording(30))
        return path

    def data_set(self, clips: int) -> Path:
        """A random part of the labelled data."""
        return self._table(f"{clips}-clips", load_dataset(self.labelled), clips)

    def genuine(self, clips: int) -> Path:
        found = [clip for clip in load_dataset(self.labelled) if not clip.spoof]
        return self._table(f"{clips}-genuine", found, clips)

    def history(self, size: int) -> Path:
        """Calls with 21 s of speech. The flagged ones and a random sample have labels."""
        if not (path := self.folder / f"{size}-calls.sqlite").exists():
            with closing(History(str(path))) as history:
                events = _events(size)
                while batch := list(islice(events, 1000)):
                    history.save(batch)
                history.draw_sample(Draw(size=size // 10), by="")
                reviewed = or_(calls.c.verdict == Verdict.SPOOF, calls.c.sample.is_not(None))
                truth = func.json_extract(calls.c.meta, "$.truth")
                with history.database.writing() as db:
                    db.execute(update(calls).where(reviewed).values(label=truth))
        return path

    def _table(self, name: str, clips: list[Clip], size: int) -> Path:
        with (path := self.folder / f"{name}.csv").open("w", newline="") as file:
            table = csv.writer(file)
            table.writerow(("path", "label", "speaker", "system"))
            for index in np.random.default_rng(0).choice(len(clips), size, replace=False):
                clip = clips[index]
                label = "spoof" if clip.spoof else "bonafide"
                table.writerow((clip.path.absolute(), label, clip.speaker, clip.attack))
        return path


def _events(size: int) -> Iterator[Event]:
    """Yield a `decision` and a `closed` event for each call. A call begins every second."""
    engine, random = load_engine(DetectorSettings(), DEFAULT_BACKBONE), np.random.default_rng(0)
    distinct = [_closed(engine, random) for _ in range(_DISTINCT_CALLS)]
    began = unix_ms() - 1000 * size
    for number, closed in enumerate(islice(cycle(distinct), size)):
        own = {"call_id": f"CA{random.bytes(16).hex()}", "at": began + 1000 * number}
        opening = {"event": "decision", "revision": 1, "attachment": None}
        yield closed.model_copy(update=own | opening | {"event_id": f"{number}-1"})
        yield closed.model_copy(update=own | {"event_id": f"{number}-2"})


def _closed(engine: EngineConfig, random: np.random.Generator) -> Event:
    rule, window = engine.default.tightened(engine.rule), engine.backbone.window
    is_spoof = random.random() < _SPOOF_SHARE
    places = [(samples, 0) for samples in engine.backbone.steps if rule.counts(samples)]
    places += [(window, earlier) for earlier in range(window, _WINDOWS * window, window)]
    voice = random.normal(3 if is_spoof else -2.5)
    steps = [Step(n, random.normal(voice, 0.5), random.random(), at) for n, at in places]
    positions = [(step.earlier + step.samples) / SAMPLE_RATE for step in steps]
    outcome = outcome_of(ScoreTrace(steps, positions, positions[-1]), engine.default, rule)
    scores = tuple(RawScore(at, *step, 0.5) for step, at in zip(steps, positions, strict=True))
    thresholds = Thresholds(spoof=rule.theta_spoof, bonafide=1 - rule.theta_bonafide)
    return Event(
        event="closed",
        event_id="",
        revision=2,
        call_id="",
        stream_id=None,
        meta={"from": "+15551234567", "truth": "spoof" if is_spoof else "bonafide"},
        verdict=outcome.verdict_at(),
        leaning=None,
        p_spoof=0.5,
        reason=outcome.reason,
        audio_seconds=positions[-1],
        speech_seconds=positions[-1],
        skipped_seconds=0,
        lost_chunks=0,
        backbone=engine.backbone.label,
        calibration=engine.default.label,
        rule=asdict(rule) | {"gate": engine.gate.value},
        attachment=Attachment(scores=scores, thresholds=thresholds, is_complete=True),
    )

"""Turns audio of any rate, cut in any way, into fixed blocks of speech at 16 kHz.

    bytes ─► Decoder ─► BlockCutter ─► EchoFilter ─► SpeechGate ─► speech
                        128 ms each    drops our     drops pauses, and
                                       own sound     speech that is too faint

All that follows sees the same blocks however the audio was cut, so it cannot depend on the cuts.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from ringtrue.audio import g711
from ringtrue.audio.blocks import BLOCK, BlockCutter, OtherSide
from ringtrue.audio.echo import Block, EchoFilter
from ringtrue.audio.faint import FaintFilter
from ringtrue.audio.pcm import (
    SAMPLE,
    Floats,
    Pcm,
    is_constant_silence,
    is_digital_silence,
    no_samples,
)
from ringtrue.audio.prompts import Prompts
from ringtrue.audio.stored import StoredPcm
from ringtrue.audio.vad import FRAME, Vad, VadRequest, run_vad
from ringtrue.wire.chunk import Encoding

LEVEL_SPAN = 24_000
"""The gain is set by the first 1.5 s of a window, so that it holds for every longer prefix."""

_SLICE_SECONDS = 2
_FRAMES = BLOCK // FRAME

# Calibrations name the gate they were fitted behind: a change here needs a new `Gate` version.
_OPENS, _CLOSES = 0.5, 0.35
_SURE = 0.97
_SURE_FRAMES_NEEDED = 6  # music can make the VAD waver for a second, but not make it this sure
_MAX_HELD = 32 * FRAME
_SILENT_BLOCKS_HEARD = 8  # by then the VAD has settled, and need not hear the rest
_SILENT_BLOCKS_FILTERED = 15  # and by then the `FaintFilter` has let go of the last words
_TARGET_RMS = 10 ** (-16 / 20)  # the median for speech in ASVspoof 2019 LA train
_FLOOR_RMS = 1e-5


class Heard(NamedTuple):
    """What one block gave."""

    speech: Pcm
    """What may be scored, often nothing."""

    unjudged: int = 0
    """The samples of speech that may not: it was too faint, or mixed with our own sound."""


_NOTHING = Heard(no_samples())


@dataclass
class Decoder:
    """Turns each chunk's bytes into samples."""

    half_sample: bytes = b""
    """Senders that forward a byte stream may cut a 16-bit sample in two."""

    splits_samples: bool = False
    """This sender has done so. There is then no telling where samples begin after a lost chunk."""

    def decode(self, data: bytes, encoding: Encoding) -> Pcm:
        if encoding != "pcm16":
            return g711.decode(data, encoding)
        data = self.half_sample + data
        whole = len(data) // 2
        self.half_sample = data[2 * whole :]
        self.splits_samples |= bool(self.half_sample)
        return np.frombuffer(data, SAMPLE, whole)


@dataclass
class SpeechGate:
    """Removes pauses. It holds each burst of sound back until the VAD is sure that it is speech."""

    faint: FaintFilter | None = None
    vad: Vad = field(default_factory=Vad)
    in_burst: bool = False
    sure_frames: int = 0
    held: StoredPcm = field(default_factory=no_samples)
    silent_blocks: int = 0

    def needs_vad(self, block: Block) -> bool:
        """Return whether the VAD must hear the next block. Ask once for each, in order."""
        self.silent_blocks = self.silent_blocks + 1 if is_digital_silence(block.samples) else 0
        return not block.is_ours and self.silent_blocks <= _SILENT_BLOCKS_HEARD

    def speech_in(self, block: Block, probabilities: Sequence[float]) -> Heard:
        """Take a block, with the VAD's answer for each of its frames if it was checked."""
        if block.is_ours:
            self.sure_frames, self.held = 0, no_samples()
        passed = []
        for index, probability in enumerate(probabilities):
            passed += self._admit(block.samples[index * FRAME : (index + 1) * FRAME], probability)
        speech, faint = np.concatenate(passed) if passed else no_samples(), 0
        if self.faint:
            speech, faint = self.faint.admit(speech, may_be_echo=block.may_be_echo)
        return Heard(speech, faint + block.hidden)

    def _admit(self, frame: Pcm, probability: float) -> list[Pcm]:
        self.in_burst = probability >= (_CLOSES if self.in_burst else _OPENS)
        if not self.in_burst:
            self.sure_frames, self.held = 0, no_samples()
            return []
        if self.sure_frames >= _SURE_FRAMES_NEEDED:
            return [frame]
        self.sure_frames += probability >= _SURE
        self.held = np.concatenate([self.held, frame])[-_MAX_HELD:]
        if self.sure_frames < _SURE_FRAMES_NEEDED:
            return []
        speech, self.held = self.held, no_samples()
        return [speech]


@dataclass
class AudioFrontend:
    """Cuts audio into blocks, drops our own sound, and passes the rest through any gate."""

    gate: SpeechGate | None = None
    cutter: BlockCutter = field(default_factory=BlockCutter)
    other_side: OtherSide | None = None
    echo: EchoFilter = field(default_factory=EchoFilter)
    heard: int = 0
    """The samples at 16 kHz up to the end of the latest block."""

    def push(
        self, samples: Pcm, rate: int, other_side: Pcm | None = None, prompts: Prompts | None = None
    ) -> Iterator[Heard | VadRequest]:
        """Yield what was heard in each block that is ready.

        A request for the VAD among them must be answered before the next item is taken.
        """
        if other_side is not None and len(other_side):
            self.other_side = self.other_side or OtherSide(self.cutter.silent_copy())
            self.other_side.queue(other_side)
        for part in _slices(samples, _SLICE_SECONDS * rate):
            played = self.other_side.play(len(part), rate) if self.other_side else []
            blocks = self.cutter.push(part, rate)
            is_alone = len(blocks) == 1 and not played and not prompts
            if is_alone and self._only_prolongs_silence(blocks[0]):
                self.heard += BLOCK
                yield _NOTHING
            elif blocks:
                yield from self._hear(self._filter(blocks, played, prompts))
        if self.other_side:
            self.other_side.drop_excess(rate)

    def finish(self, prompts: Prompts | None = None) -> Iterator[Heard | VadRequest]:
        """Yield what is left when the audio ends, as `push` does."""
        played = self.other_side.cutter.finish() if self.other_side else []
        blocks = self._filter(self.cutter.finish(), played, prompts)
        yield from self._hear(blocks + self.echo.finish(prompts))

    def speech_of(
        self,
        chunks: Iterable[Pcm],
        rate: int,
        other_side: Iterable[Pcm | None] = (),
        prompts: Prompts | None = None,
    ) -> Iterator[Pcm]:
        """Yield the speech in a whole recording, running the VAD on the spot."""
        pairs = zip_longest(chunks, other_side)
        pushed = (each for chunk, other in pairs for each in self.push(chunk, rate, other, prompts))
        for each in chain(pushed, self.finish(prompts)):
            if isinstance(each, VadRequest):
                run_vad([each])
            else:
                yield each.speech

    def _only_prolongs_silence(self, block: Pcm) -> bool:
        """Whether it may skip every stage: it is silent, and none still holds earlier sound."""
        gate = self.gate
        has_settled = gate is not None and gate.silent_blocks > _SILENT_BLOCKS_FILTERED
        return has_settled and not self.echo.waiting and is_constant_silence(block.tobytes())

    def _filter(self, blocks: list[Pcm], played: list[Pcm], prompts: Prompts | None) -> list[Block]:
        ready = []
        for block, other in zip_longest(blocks, played):
            ready += self.echo.push(block, other, prompts)
        return ready

    def _hear(self, blocks: list[Block]) -> Iterator[Heard | VadRequest]:
        """Yield one request to the VAD for all the blocks that need it, and then their speech."""
        gate, probabilities = self.gate, {}
        checked = [index for index, block in enumerate(blocks) if gate and gate.needs_vad(block)]
        if gate and (checked or len(blocks) > 1):  # an empty request gives other calls a turn
            audio = np.concatenate([no_samples(), *(blocks[index].samples for index in checked)])
            request = VadRequest(gate.vad, audio[: len(audio) // FRAME * FRAME].reshape(-1, FRAME))
            yield request
            probabilities = {
                index: request.probabilities[at * _FRAMES : (at + 1) * _FRAMES]
                for at, index in enumerate(checked)
            }
        for index, block in enumerate(blocks):
            self.heard += len(block.samples)
            yield gate.speech_in(block, probabilities.get(index, ())) if gate else _ungated(block)


def _slices(samples: Pcm, size: int) -> list[Pcm]:
    """Split a long chunk, so that it does not keep other calls waiting."""
    return np.split(samples, range(size, len(samples), size)) if len(samples) > size else [samples]


def _ungated(block: Block) -> Heard:
    return Heard(no_samples() if block.is_ours else block.samples, block.hidden)


def levelled(speech: Floats) -> Floats:
    """Bring speech to one level, since a backbone would otherwise score the line's gain."""
    rms = float(np.sqrt(np.mean(np.square(speech[:LEVEL_SPAN], dtype=np.float64))))
    return speech * np.float32(_TARGET_RMS / max(rms, _FLOOR_RMS))

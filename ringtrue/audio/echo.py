"""Finds our own sound in the caller's audio: the other side's echo, and the operator's prompts.

Both are a known source, heard through an unknown path. Once a source is found, the path's gain
predicts how loud it is in each block. A block in which it matters is dropped whole, since taking
the echo out would leave traces that a backbone might score. Sound beyond the prediction is then
someone speaking unheard.

It takes a few syllables to find a source, so blocks wait for half a second while one may be there.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ringtrue.audio.blocks import BLOCK
from ringtrue.audio.echo_path import SOUND_POWER, EchoPath, exceeds
from ringtrue.audio.pcm import Levels, Pcm, is_digital_silence
from ringtrue.audio.prompts import Prompts
from ringtrue.audio.spectrogram import BINS, HOP, WINDOW, find, powers, spectrogram
from ringtrue.audio.stored import StoredLevels, StoredPcm

_FRAMES = BLOCK // HOP
_WAITING_BLOCKS = 4
_MAX_DELAY = 36  # frames: 576 ms
_ECHOING_BLOCKS = 10  # the longest delay, and then a room's ringing

# These were tuned on other callers and prompts than those that docs/echo.md reports on.
_ECHO_FOUND = 0.9
_PROMPT_FOUND, _PROMPT_LOST = 1.6, 0.75
_NEGLIGIBLE = 10 ** (-22 / 10)  # beside the caller's voice
_GONE = 10 ** (-15 / 10)  # of the predicted echo

_SLIP = 3  # frames by which a jitter buffer may shift a prompt
_MOST_PROMPTS = 2  # one that is ending, and the next
_BLOCKS_UNDER_PROMPT = 3  # speech shows through a prompt only in places, so each counts this long


@dataclass(slots=True)
class Block:
    samples: Pcm
    is_ours: bool = False
    """It holds an echo or a prompt, and must not be scored."""

    hidden: int = 0
    """Its length, if someone speaks over that."""

    may_be_echo: bool = True
    """False if the other side is known, and has been silent for a while."""


@dataclass
class History:
    """The latest frames of one side's spectrogram."""

    levels: StoredLevels
    last_hop: StoredPcm = field(default_factory=lambda: np.zeros(HOP, np.int16))

    @classmethod
    def silent(cls, frames: int) -> Self:
        return cls(np.zeros(frames * BINS, np.uint8))

    @property
    def frames(self) -> Levels:
        return self.levels.reshape(-1, BINS)

    def add(self, block: Pcm) -> None:
        samples = np.zeros(HOP + BLOCK, np.int16)
        samples[:HOP], samples[HOP : HOP + len(block)] = self.last_hop, block
        self.levels = np.concatenate([self.levels[_FRAMES * BINS :], spectrogram(samples).ravel()])
        self.last_hop = samples[-HOP:]


@dataclass
class EchoFilter:
    """Says of each of the caller's blocks whether it holds our own sound."""

    heard: History | None = None
    played: History | None = None
    """Each is None while there is nothing to compare it with."""

    blocks_since_played: int | None = None
    """It is None until the other side makes a sound."""

    echo: EchoPath | None = None
    prompts: list[EchoPath] = field(default_factory=list)
    prompts_label: str | None = None
    """Names the index that those paths lie in, since a stored call may go on under another."""

    waiting: list[StoredPcm] = field(default_factory=list)
    blocks_hidden: int = 0
    """How many more blocks count as speech that our own sound hides."""

    is_searching: bool = False
    """The costly searches run on every other block."""

    def push(self, block: Pcm, played: Pcm | None, prompts: Prompts | None) -> list[Block]:
        """Take a block of each side, and return the caller's blocks that have waited enough."""
        if played is not None:
            self._note_played(played)
        if self.played is None and prompts is None:
            ready = self.finish(None) if self.waiting else []
            self.heard = None
            return [*ready, Block(block, may_be_echo=self._may_be_echo)]
        self.heard = self.heard or History.silent(WINDOW)
        self.heard.add(block)
        self.waiting.append(block)
        self.is_searching = not self.is_searching
        if self.played and (self.is_searching or not self.echo):
            self._find_echo(self.heard.frames, self.played.frames)
        if prompts:
            self._find_prompts(self.heard.frames, prompts)
        return [self._release(prompts)] if len(self.waiting) > _WAITING_BLOCKS else []

    def finish(self, prompts: Prompts | None) -> list[Block]:
        """Return the blocks that are still waiting."""
        return [self._release(prompts) for _ in range(len(self.waiting))]

    @property
    def _may_be_echo(self) -> bool:
        return self.blocks_since_played is None or self.played is not None

    def _note_played(self, block: Pcm) -> None:
        if not is_digital_silence(block) and block.var() > SOUND_POWER * 32_768**2:
            self.played = self.played or History.silent(WINDOW + _MAX_DELAY)
            self.blocks_since_played = 0
        elif self.blocks_since_played is not None:
            self.blocks_since_played += 1
            if self.blocks_since_played > _ECHOING_BLOCKS:
                self.played = None
        if self.played:
            self.played.add(block)

    def _find_echo(self, heard: Levels, played: Levels) -> None:
        """Keep the path between finds, so that a short or overlapped echo is still expected."""
        match = find(heard, played, 0, _MAX_DELAY)
        if match.strength > _ECHO_FOUND:
            path = EchoPath.fit(heard, played, match)
            self.echo = None if _is_same_sound(path) else path
        elif self.echo:
            latest = slice(-2 * _FRAMES, None)
            if powers(heard[latest]).sum() < _GONE * self.echo.predict(played, latest).sum():
                self.echo = None

    def _find_prompts(self, heard: Levels, prompts: Prompts) -> None:
        """Follow the prompts that are playing, and look for one that has begun."""
        wanted = {path.start + _FRAMES: _PROMPT_LOST for path in self._playing(prompts)}
        self.prompts_label = prompts.label
        for start in prompts.candidates(heard) if self.is_searching else ():
            if all(abs(start - other) > _SLIP for other in wanted):
                wanted[start] = _PROMPT_FOUND
        found = []
        for start, least in wanted.items():
            match = find(heard, prompts.levels, start - _SLIP, start + _SLIP)
            if match.strength > least:
                found.append(match)
        found.sort(key=lambda match: -match.strength)
        self.prompts = [EchoPath.fit(heard, prompts.levels, each) for each in found[:_MOST_PROMPTS]]

    def _playing(self, prompts: Prompts) -> list[EchoPath]:
        return self.prompts if prompts.label == self.prompts_label else []

    def _release(self, prompts: Prompts | None) -> Block:
        assert self.heard
        self.blocks_hidden = max(0, self.blocks_hidden - 1)
        first = WINDOW - _FRAMES * len(self.waiting)
        frames, block = slice(first, first + _FRAMES), self.waiting.pop(0)
        sources = []
        if prompts:
            sources += [path.predict(prompts.levels, frames) for path in self._playing(prompts)]
        if self.echo and self.played:
            sources.append(self.echo.predict(self.played.frames, frames))
        if not sources:
            return Block(block, may_be_echo=self._may_be_echo)
        ours, heard = sum(sources[1:], sources[0]), powers(self.heard.frames)
        blocks = heard.reshape(-1, _FRAMES * BINS).sum(axis=1)
        index = first // _FRAMES
        if ours.sum() < _NEGLIGIBLE * blocks[index - 1 : index + 2].max():
            return Block(block, may_be_echo=self._may_be_echo)
        if exceeds(heard, frames, ours):
            self.blocks_hidden = _BLOCKS_UNDER_PROMPT if self.prompts else 1
        return Block(block, is_ours=True, hidden=len(block) if self.blocks_hidden else 0)


def _is_same_sound(path: EchoPath) -> bool:
    """Whether the two sides are one recording in stereo, of which this is not the fainter."""
    return path.start >= _MAX_DELAY - 1 and float(np.median(path.gains)) > 0.5

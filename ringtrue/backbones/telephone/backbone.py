"""The `telephone` backbone on a growing prefix: each block is described once."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Protocol

import numpy as np

from ringtrue.audio.pcm import Floats
from ringtrue.backbones.protocol import BackboneSpec, Request, Scored
from ringtrue.backbones.telephone.model_file import BLOCK
from ringtrue.backbones.waveforms import tile_pad


class BlockModel(Protocol):
    """Describes each block by itself, and judges a prefix by the mean of its descriptions."""

    @property
    def width(self) -> int:
        """The numbers in a description."""

    @property
    def batch_size(self) -> int:
        """The most blocks to describe at once."""

    def describe(self, blocks: Floats) -> Floats:
        """From (blocks, samples at 16 kHz) to (blocks, width)."""

    def judge(self, means: Floats) -> Floats:
        """From (prefixes, width) to each prefix's score and novelty, as (prefixes, 2)."""


class Telephone:
    """A request's features are the descriptions of its whole blocks."""

    def __init__(self, spec: BackboneSpec, model: BlockModel) -> None:
        self.spec = spec
        self._model = model

    def score(self, requests: Sequence[Request]) -> list[Scored]:
        if not requests:
            return []
        known = [self._known(request) for request in requests]
        blocks = [_blocks(r.prefix)[len(own) :] for r, own in zip(requests, known, strict=True)]
        described = self.describe(np.concatenate(blocks))
        fresh = np.split(described, [*accumulate(map(len, blocks))][:-1])
        means = [np.concatenate(both).mean(0) for both in zip(known, fresh, strict=True)]
        judged = self._model.judge(np.stack(means))
        return [
            Scored(score, new[: len(request.prefix) // BLOCK - len(old)].ravel(), novelty)
            for request, old, new, (score, novelty) in zip(
                requests, known, fresh, judged.tolist(), strict=True
            )
        ]

    def describe(self, blocks: Floats) -> Floats:
        if not len(blocks):
            return np.zeros((0, self._model.width), np.float32)
        count = -(-len(blocks) // self._model.batch_size)
        # Split evenly, since a small batch is slow.
        batches = np.array_split(blocks.astype(np.float32, copy=False), count)
        return np.concatenate([self._model.describe(batch) for batch in batches])

    def _known(self, request: Request) -> Floats:
        flat = np.concatenate([np.zeros(0, np.float32), *request.features])
        return flat.reshape(-1, self._model.width)[: len(request.prefix) // BLOCK]


def _blocks(prefix: Floats) -> Floats:
    """What is left over, which happens only without the gate, makes a block that overlaps."""
    whole = prefix[: len(prefix) // BLOCK * BLOCK].reshape(-1, BLOCK)
    if whole.size == len(prefix):
        return whole
    return np.vstack([whole, tile_pad(prefix[-BLOCK:], BLOCK)])

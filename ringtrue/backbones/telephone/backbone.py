"""The `telephone` backbone on a growing prefix: each block is encoded once."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import torch

from ringtrue.audio.pcm import Floats
from ringtrue.backbones.padding import tile_pad
from ringtrue.backbones.protocol import BackboneSpec, Request, Scored
from ringtrue.backbones.telephone.features import BlockFeatures
from ringtrue.backbones.telephone.head import Head
from ringtrue.backbones.telephone.source import BLOCK


class Telephone:
    """A request's features are the logits of its whole blocks."""

    def __init__(self, spec: BackboneSpec, describe: BlockFeatures, head: Head) -> None:
        self.spec = spec
        self.network = describe.encoder
        self._describe = describe
        self._head = head
        self._weights = torch.from_numpy(head.weights).to(describe.device)

    def score(self, requests: Sequence[Request]) -> list[Scored]:
        if not requests:
            return []
        known = [self._known(request) for request in requests]
        blocks = [_blocks(r.prefix)[len(own) :] for r, own in zip(requests, known, strict=True)]
        logits = np.split(
            self._logits(np.concatenate(blocks)), [*accumulate(map(len, blocks))][:-1]
        )
        results = []
        for request, old, new in zip(requests, known, logits, strict=True):
            score = self._head.score(np.concatenate([old, new]).mean(0))
            results.append(Scored(score, new[: len(request.prefix) // BLOCK - len(old)].ravel()))
        return results

    def _known(self, request: Request) -> Floats:
        flat = np.concatenate([np.zeros(0, np.float32), *request.features])
        return flat.reshape(-1, len(self._weights))[: len(request.prefix) // BLOCK]

    def _logits(self, blocks: Floats) -> Floats:
        if not len(blocks):
            return np.zeros((0, len(self._weights)), np.float32)
        logits: Floats = (self._describe(blocks) @ self._weights.T).cpu().numpy()
        return logits + self._head.bias


def _blocks(prefix: Floats) -> Floats:
    """What is left over, which happens only without the gate, makes a block that overlaps."""
    whole = prefix[: len(prefix) // BLOCK * BLOCK].reshape(-1, BLOCK)
    if whole.size == len(prefix):
        return whole
    return np.vstack([whole, tile_pad(prefix[-BLOCK:], BLOCK)])

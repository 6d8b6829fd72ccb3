"""RawNet2 on a growing prefix.

Every block is gated by its mean over the whole window, so more audio changes nearly all that a
shorter prefix computed. Each step therefore runs the whole network, and returns no features.
"""

from collections.abc import Sequence

import numpy as np
import torch

from ringtrue.audio.pcm import Floats
from ringtrue.backbones.padding import tile_pad
from ringtrue.backbones.protocol import BackboneSpec, Request, Scored
from ringtrue.backbones.rawnet2.network import Network
from ringtrue.backbones.runtime import batch_values, inference, map_batched, to_device, to_host

_HEAD_VALUES = 120_000  # 32 windows' maps


class RawNet2:
    def __init__(self, spec: BackboneSpec, network: Network, device: torch.device) -> None:
        self.spec = spec
        self._device = device
        self._network = network.to(device)
        # On a CPU only the head gains from a batch, which shares each pass over the GRU's weights.
        self._most_samples = batch_values(device, on_cpu=1)

    def score(self, requests: Sequence[Request]) -> list[Scored]:
        no_features = np.zeros(0, np.float32)
        logits = self.logits([request.prefix for request in requests])
        return [Scored(float(spoof - bonafide), no_features) for spoof, bonafide in logits]

    @inference()
    def logits(self, prefixes: Sequence[Floats]) -> list[Floats]:
        windows = to_device([tile_pad(each, self.spec.window) for each in prefixes], self._device)
        maps = map_batched(self._network.encode, windows, self._most_samples)
        return to_host(map_batched(self._network.head, maps, _HEAD_VALUES))

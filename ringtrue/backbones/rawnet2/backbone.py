"""RawNet2 on a growing prefix.

Every block is gated by its mean over the whole window, so more audio changes nearly all that a
shorter prefix computed. Each step therefore runs the whole network, and returns no features.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ringtrue.audio.pcm import Floats
from ringtrue.backbones.padding import tile_pad
from ringtrue.backbones.protocol import BackboneSpec, Request, Scored
from ringtrue.backbones.rawnet2.network import Network
from ringtrue.backbones.runtime import inference, map_batched

BATCH_SIZE = 32


class RawNet2:
    def __init__(self, spec: BackboneSpec, network: Network, device: torch.device) -> None:
        self.spec = spec
        self._device = device
        self._network = network.to(device)
        # On a CPU only the head gains from a batch, which shares each pass over the GRU's weights.
        self._encoder_batch_size = 1 if device.type == "cpu" else BATCH_SIZE

    def score(self, requests: Sequence[Request]) -> list[Scored]:
        no_features = np.zeros(0, np.float32)
        logits = self.logits([request.prefix for request in requests])
        return [Scored(float(spoof - bonafide), no_features) for spoof, bonafide in logits]

    @inference()
    def logits(self, prefixes: Sequence[Floats]) -> list[Tensor]:
        windows = [self._window(prefix) for prefix in prefixes]
        maps = map_batched(self._network.encode, windows, self._encoder_batch_size)
        return map_batched(self._network.head, maps, BATCH_SIZE)

    def _window(self, prefix: Floats) -> Tensor:
        return torch.from_numpy(tile_pad(prefix, self.spec.window)).to(self._device)

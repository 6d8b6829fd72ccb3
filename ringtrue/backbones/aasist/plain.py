"""The reference for streaming's scores and speed: the whole network on every prefix."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ringtrue.audio.pcm import Floats
from ringtrue.backbones.aasist.network import Network, spoof_score
from ringtrue.backbones.padding import tile_pad
from ringtrue.backbones.protocol import BackboneSpec, Request, Scored
from ringtrue.backbones.runtime import inference


class PlainAasist:
    def __init__(self, spec: BackboneSpec, network: Network) -> None:
        self.spec = spec
        self._network = network

    def score(self, requests: Sequence[Request]) -> list[Scored]:
        no_features = np.zeros(0, np.float32)
        return [Scored(spoof_score(self.logits(each.prefix)), no_features) for each in requests]

    @inference()
    def logits(self, prefix: Floats) -> Tensor:
        window = torch.from_numpy(tile_pad(prefix, self.spec.window))
        logits: Tensor = self._network(window.unsqueeze(0))[0]
        return logits

"""All that the head is told about a block of speech."""

from pathlib import Path

import torch
from torch import Tensor

from ringtrue.audio.pcm import Floats
from ringtrue.backbones.runtime import inference
from ringtrue.backbones.telephone.plain_texture import plain_texture
from ringtrue.backbones.telephone.pulses import pulses
from ringtrue.backbones.telephone.spectra import log_mel
from ringtrue.backbones.telephone.texture import texture
from ringtrue.backbones.telephone.whisper import Encoder

# Heads name the features that they were fitted on: a change here needs a new `FEATURES`.
_DEPTH = 2
_RMS = 0.1
_BATCH_SIZES = {"cpu": 18, "other": 1024}  # on a CPU, what stays in its cache


class BlockFeatures:
    def __init__(self, encoder: Path, device: torch.device, *, plain: bool = False) -> None:
        self._textures = (plain_texture,) if plain else (pulses, texture)
        self.encoder = Encoder.pretrained(encoder, _DEPTH).to(device).eval()
        self.device = device

    @inference()
    def __call__(self, blocks: Floats) -> Tensor:
        """From (blocks, samples) to (blocks, features). No block depends on another."""
        size = _BATCH_SIZES.get(self.device.type, _BATCH_SIZES["other"])
        on_device = torch.tensor(blocks, dtype=torch.float32, device=self.device)
        batches = on_device.tensor_split(-(-len(blocks) // size))  # evenly: a small one is slow
        return torch.cat([self._describe(batch) for batch in batches])

    def _describe(self, blocks: Tensor) -> Tensor:
        blocks = blocks - blocks.mean(1, keepdim=True)
        blocks = blocks * (_RMS / blocks.std(1, keepdim=True).clamp(min=1e-8))
        first, *later = self.encoder(log_mel(blocks))
        features = [each(blocks) for each in self._textures]
        features += [first.mean(1), first.diff(dim=1).abs().mean(1)]
        for frames in later:
            mean = frames.mean(1, keepdim=True)
            features += [mean[:, 0], (frames - mean).square().mean(1).sqrt()]
        return torch.cat(features, 1)

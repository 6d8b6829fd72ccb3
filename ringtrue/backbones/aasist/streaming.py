"""AASIST on a growing prefix, with the plain network's scores for a fraction of its work.

The network takes whole windows only, so a prefix is repeated to fill one, and scoring every step
the plain way runs the whole network 17 times. But nearly all its work is in the front end and the
first four blocks, and they are local: each of their 265 output columns sees 851 samples. So:

- A column that sees nothing past the prefix is final. It goes back to the caller as features,
  and is not computed again.
- A prefix of P whole columns makes a window that repeats every P columns. Only the three columns
  that see the seam, where the prefix wraps, are new; the rest are copies. This is why a step is
  3,888 samples, 16 columns, and not an even 4,000.
- The window's last column sees zero padding, and is computed apart.

A step thus computes 20 columns, not 265. The last two blocks and the graph layers then run on the
assembled window. Any other prefix length is as exact, but has fewer copies or none.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from ringtrue.audio.pcm import Floats
from ringtrue.backbones.aasist.columns import (
    COLUMNS,
    EARLY_BLOCKS,
    WINDOW,
    Plan,
    final_columns,
    plan_window,
)
from ringtrue.backbones.aasist.encoder import ROWS
from ringtrue.backbones.aasist.folded import FoldedBlock, FoldedFrontEnd
from ringtrue.backbones.aasist.network import Network, spoof_score
from ringtrue.backbones.padding import tile_pad
from ringtrue.backbones.protocol import BackboneSpec, Request, Scored
from ringtrue.backbones.runtime import inference, map_batched

LONGEST_STRETCH = 32


@dataclass(frozen=True)
class _Job:
    window: Tensor
    cached: Tensor
    final: int
    plan: Plan


class StreamingAasist:
    def __init__(self, spec: BackboneSpec, network: Network, device: torch.device) -> None:
        self.spec = spec
        self._device = device
        blocks = [FoldedBlock(block) for block in network.blocks]
        self._early = nn.Sequential(FoldedFrontEnd(network.front_end), *blocks[:EARLY_BLOCKS])
        self._early.to(device)
        self._late = nn.Sequential(*blocks[EARLY_BLOCKS:]).to(device)
        self._head = network.head.to(device)
        self._column_shape = (ROWS, blocks[EARLY_BLOCKS].first.in_channels)
        self._batch_size = 1 if device.type == "cpu" else 32

    def score(self, requests: Sequence[Request]) -> list[Scored]:
        return [Scored(spoof_score(logits), new) for logits, new in self.run(requests)]

    @inference()
    def run(self, requests: Sequence[Request]) -> list[tuple[Tensor, Floats]]:
        """Each request's logits, and the columns that have become final."""
        jobs = [self._job(request) for request in requests]
        audio = [job.window[stretch.samples] for job in jobs for stretch in job.plan.stretches]
        encoded = iter(map_batched(self._early, audio, self._batch_size))
        windows, features = [], []
        for job in jobs:
            fresh = [
                maps.permute(2, 1, 0)[stretch.lead_in :]
                for stretch, maps in zip(job.plan.stretches, encoded, strict=False)
            ]
            columns = torch.cat([job.cached, *fresh])
            features.append(columns[len(job.cached) : job.final].cpu().numpy().flatten())
            windows.append(columns[job.plan.sources].permute(2, 1, 0))
        late = map_batched(self._late, windows, self._batch_size)
        return list(zip(map_batched(self._head, late, 32), features, strict=True))

    def _job(self, request: Request) -> _Job:
        window = torch.from_numpy(tile_pad(request.prefix, WINDOW)).to(self._device)
        final = final_columns(len(request.prefix))
        flat = np.concatenate([np.zeros(0, np.float32), *request.features])
        cached = torch.from_numpy(flat.reshape(-1, *self._column_shape)[:final]).to(self._device)
        plan = plan_window(len(request.prefix), len(cached), LONGEST_STRETCH)
        return _Job(window, cached, final, plan)

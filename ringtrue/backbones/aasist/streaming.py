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
from copy import deepcopy
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn

from ringtrue.audio.pcm import Floats
from ringtrue.backbones.aasist.columns import EARLY_BLOCKS, WINDOW, Plan, final_columns, plan_window
from ringtrue.backbones.aasist.encoder import ROWS, ResidualBlock
from ringtrue.backbones.aasist.folded import FoldedBlock, FoldedFrontEnd
from ringtrue.backbones.aasist.network import Network, spoof_score
from ringtrue.backbones.padding import tile_pad
from ringtrue.backbones.protocol import BackboneSpec, Request, Scored
from ringtrue.backbones.runtime import inference, map_batched

BATCH_SIZE = 32


@dataclass(frozen=True)
class _Job:
    """A request, planned. Its columns are (time, row, channel), so that flat ones can be joined."""

    plan: Plan
    stretches: list[Tensor]
    """The samples of each of the plan's stretches."""

    cached: Tensor
    final: int

    def assemble(self, encoded: Sequence[Tensor]) -> tuple[Tensor, Floats]:
        """From each stretch's map: the whole window's map, and the columns that became final."""
        fresh = [
            maps.transpose(0, 2)[stretch.lead_in :]
            for stretch, maps in zip(self.plan.stretches, encoded, strict=True)
        ]
        columns = torch.cat([self.cached, *fresh])
        features = columns[len(self.cached) : self.final].cpu().numpy().flatten()
        return columns[self.plan.sources].transpose(0, 2), features


class StreamingAasist:
    def __init__(self, spec: BackboneSpec, network: Network, device: torch.device) -> None:
        self.spec = spec
        self._device = device
        blocks = [
            FoldedBlock(block) for block in network.blocks if isinstance(block, ResidualBlock)
        ]
        early, late = blocks[:EARLY_BLOCKS], blocks[EARLY_BLOCKS:]
        self._early = nn.Sequential(FoldedFrontEnd(network.front_end), *early).to(device)
        self._late = nn.Sequential(*late).to(device)
        self._head = deepcopy(network.head).to(device)
        self._column_shape = (ROWS, late[0].first.in_channels)
        # One stretch keeps a core busy already, and a batch of them would fall out of its cache.
        self._encoder_batch_size = 1 if device.type == "cpu" else BATCH_SIZE

    def score(self, requests: Sequence[Request]) -> list[Scored]:
        return [Scored(spoof_score(logits), features) for logits, features in self.run(requests)]

    @inference()
    def run(self, requests: Sequence[Request]) -> list[tuple[Tensor, Floats]]:
        """Each request's two logits, and its new features."""
        jobs = [self._plan(request) for request in requests]
        stretches = [samples for job in jobs for samples in job.stretches]
        encoded = iter(map_batched(self._early, stretches, self._encoder_batch_size))

        windows, features = [], []
        for job in jobs:
            window, new = job.assemble(list(islice(encoded, len(job.stretches))))
            windows.append(window)
            features.append(new)

        maps = map_batched(self._late, windows, self._encoder_batch_size)
        return list(zip(map_batched(self._head, maps, BATCH_SIZE), features, strict=True))

    def _plan(self, request: Request) -> _Job:
        window = torch.from_numpy(tile_pad(request.prefix, WINDOW)).to(self._device)
        final = final_columns(len(request.prefix))
        features = np.concatenate([np.zeros(0, np.float32), *request.features])
        cached = torch.from_numpy(features.reshape(-1, *self._column_shape)[:final])
        plan = plan_window(len(request.prefix), len(cached))
        stretches = [window[stretch.samples] for stretch in plan.stretches]
        return _Job(plan, stretches, cached.to(self._device), final)

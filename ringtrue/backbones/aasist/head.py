"""From the encoder's map to the two logits."""

import torch
from torch import Tensor, nn

from ringtrue.backbones.aasist.encoder import ROWS
from ringtrue.backbones.aasist.graph import GraphLayer, JointLayer, Pool
from ringtrue.backbones.aasist.variants import Variant


class Branch(nn.Module):
    def __init__(self, variant: Variant) -> None:
        super().__init__()
        self.summary = nn.Parameter(torch.zeros(1, 1, variant.graph_width))
        self.first = JointLayer(variant.graph_width, variant.joint_width)
        self.temporal_pool = Pool(variant.joint_width, variant.keep_joint)
        self.spectral_pool = Pool(variant.joint_width, variant.keep_joint)
        self.second = JointLayer(variant.joint_width, variant.joint_width)

    def forward(self, temporal: Tensor, spectral: Tensor) -> list[Tensor]:
        temporal, spectral, summary = self.first(temporal, spectral, self.summary)
        pooled = self.temporal_pool(temporal), self.spectral_pool(spectral), summary
        return [nodes + update for nodes, update in zip(pooled, self.second(*pooled), strict=True)]


class Head(nn.Module):
    def __init__(self, variant: Variant) -> None:
        super().__init__()
        channels = variant.encoder_widths[-1]
        self.row_embedding = nn.Parameter(torch.zeros(1, ROWS, channels))
        self.temporal_graph = GraphLayer(channels, variant.graph_width)
        self.spectral_graph = GraphLayer(channels, variant.graph_width)
        self.temporal_pool = Pool(variant.graph_width, variant.keep_temporal)
        self.spectral_pool = Pool(variant.graph_width, variant.keep_spectral)
        self.branches = nn.ModuleList([Branch(variant), Branch(variant)])
        self.output = nn.Linear(5 * variant.joint_width, 2)

    def forward(self, maps: Tensor) -> Tensor:
        magnitudes = maps.abs()
        temporal = magnitudes.amax(dim=2).transpose(1, 2)
        spectral = magnitudes.amax(dim=3).transpose(1, 2) + self.row_embedding
        temporal = self.temporal_pool(self.temporal_graph(temporal))
        spectral = self.spectral_pool(self.spectral_graph(spectral))

        one, other = (branch(temporal, spectral) for branch in self.branches)
        temporal, spectral, summary = map(torch.maximum, one, other)
        readout = [
            temporal.abs().amax(dim=1),
            temporal.mean(dim=1),
            spectral.abs().amax(dim=1),
            spectral.mean(dim=1),
            summary.squeeze(1),
        ]
        logits: Tensor = self.output(torch.cat(readout, dim=1))
        return logits

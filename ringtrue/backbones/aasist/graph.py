"""The graph layers. Each takes and returns nodes as (batch, node, feature)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import selu

TEMPERATURE = 2
JOINT_TEMPERATURE = 100


class Pool(nn.Module):
    """Keeps the nodes with the highest gates, highest first, each scaled by its gate."""

    def __init__(self, width: int, keep: float) -> None:
        super().__init__()
        self.keep = keep
        self.gate = nn.Linear(width, 1)

    def forward(self, nodes: Tensor) -> Tensor:
        count = max(1, int(nodes.shape[1] * self.keep))
        gates, ranking = torch.sigmoid(self.gate(nodes)).topk(count, dim=1)
        return nodes.gather(1, ranking.expand(-1, -1, nodes.shape[2])) * gates


class Attention(nn.Module):
    """Updates each query from the nodes. Every kind of edge has its own attention vector."""

    def __init__(self, width_in: int, width: int, temperature: float, edge_kinds: int = 1) -> None:
        super().__init__()
        self.temperature = temperature
        self.pair = nn.Linear(width_in, width)
        self.vectors = nn.Parameter(torch.zeros(width, edge_kinds))
        self.attended = nn.Linear(width_in, width)
        self.own = nn.Linear(width_in, width)

    def forward(self, queries: Tensor, nodes: Tensor, edges: Tensor | None = None) -> Tensor:
        """`edges` gives the kind of each (query, node) pair, where there are several kinds."""
        pairs = queries.unsqueeze(2) * nodes.unsqueeze(1)
        affinity = torch.tanh(self.pair(pairs)) @ self.vectors
        if edges is not None:
            affinity = affinity.gather(3, edges[None, :, :, None].expand(len(nodes), -1, -1, -1))
        weights = torch.softmax(affinity.squeeze(-1) / self.temperature, dim=-1)
        updated: Tensor = self.attended(weights @ nodes) + self.own(queries)
        return updated


class GraphLayer(nn.Module):
    def __init__(
        self, width_in: int, width: int, temperature: float = TEMPERATURE, edge_kinds: int = 1
    ) -> None:
        super().__init__()
        self.attention = Attention(width_in, width, temperature, edge_kinds)
        self.norm = nn.BatchNorm1d(width)

    def forward(self, nodes: Tensor, edges: Tensor | None = None) -> Tensor:
        updated = self.attention(nodes, nodes, edges)
        return selu(self.norm(updated.transpose(1, 2)).transpose(1, 2))


class JointLayer(nn.Module):
    """One graph of temporal and spectral nodes, and a summary node that only listens."""

    def __init__(self, width_in: int, width: int) -> None:
        super().__init__()
        self.from_temporal = nn.Linear(width_in, width_in)
        self.from_spectral = nn.Linear(width_in, width_in)
        self.graph = GraphLayer(width_in, width, JOINT_TEMPERATURE, edge_kinds=3)
        self.summary = Attention(width_in, width, JOINT_TEMPERATURE)

    def forward(
        self, temporal: Tensor, spectral: Tensor, summary: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        nodes = torch.cat([self.from_temporal(temporal), self.from_spectral(spectral)], dim=1)
        boundary = temporal.shape[1]
        is_spectral = (torch.arange(nodes.shape[1], device=nodes.device) >= boundary).long()
        # An edge's kind is its number of spectral ends.
        updated = self.graph(nodes, is_spectral[:, None] + is_spectral)
        return updated[:, :boundary], updated[:, boundary:], self.summary(summary, nodes)

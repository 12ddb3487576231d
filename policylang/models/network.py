"""Mostra's encoder: a Set Transformer that scores each candidate in the light of its whole list."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from policylang.models.file import Architecture


class QuantileBins(nn.Module):
    """Scales each number by how far it has climbed through each of its quantile bins, from 0 to 1."""

    edges: Tensor

    def __init__(self, features: int, bins: int) -> None:
        super().__init__()
        # In float64, so that large numbers such as timestamps keep their differences.
        self.register_buffer("edges", torch.zeros(features, bins + 1, dtype=torch.float64))

    def forward(self, values: Tensor) -> Tensor:
        lower, width = self.edges[:, :-1], self.edges.diff()
        climbed = (values.unsqueeze(-1) - lower) / width.masked_fill(width == 0, torch.inf)
        return climbed.clamp(0, 1).float().flatten(-2)


class Attention(nn.Module):
    """Multi-head attention from one set onto another."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.output = nn.Linear(width, width)

    def forward(self, queries: Tensor, members: Tensor, mask: Tensor | None) -> Tensor:
        query = self.query(queries).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        key, value = self.key_value(members).unflatten(-1, (2, self.heads, -1)).permute(2, 0, 3, 1, 4)
        visible = None if mask is None else mask[:, None, None, :]
        attended = functional.scaled_dot_product_attention(query, key, value, visible)
        return self.output(attended.transpose(1, 2).flatten(2))


class InducedBlock(nn.Module):
    """Self-attention by way of a few learned points, so that it is linear in the list; then a feed-forward block."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.points = nn.Parameter(torch.randn(1, shape.inducing_points, shape.width) * shape.width**-0.5)
        self.norm = nn.LayerNorm(shape.width)
        self.gather = Attention(shape.width, shape.heads)
        self.scatter = Attention(shape.width, shape.heads)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(shape.width),
            nn.Linear(shape.width, 2 * shape.width),
            nn.GELU(),
            nn.Linear(2 * shape.width, shape.width),
        )

    def forward(self, states: Tensor, mask: Tensor | None) -> Tensor:
        normed = self.norm(states)
        points = self.points.expand(len(states), -1, -1)
        summary = points + self.gather(points, normed, mask)
        states = states + self.scatter(normed, summary, None)
        return states + self.feed_forward(states)


class Encoder(nn.Module):
    def __init__(self, features: int, shape: Architecture) -> None:
        super().__init__()
        self.scaling = QuantileBins(features, shape.bins)
        self.embedding = nn.Linear(features * shape.bins, shape.width)
        self.blocks = nn.ModuleList(InducedBlock(shape) for _ in range(shape.blocks))
        self.mapping = nn.Sequential(nn.LayerNorm(shape.width), nn.Linear(shape.width, 1))

    def forward(self, values: Tensor, mask: Tensor | None = None) -> Tensor:
        """(lists, candidates, features) to a logit for each candidate. The mask is false on padding."""
        states = self.embedding(self.scaling(values))
        for block in self.blocks:
            states = block(states, mask)
        return self.mapping(states).squeeze(-1)


def padded_rows(starts: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """The table's row for each place of a padded batch, and the mask of the places that are real."""
    places = torch.arange(int(lengths.max()))
    mask = places < lengths[:, None]
    return starts[:, None] + places * mask, mask

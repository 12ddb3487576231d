"""The parts that every architecture shares."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from policylang.models.file import Architecture, Feature, token_offsets


class Inputs(NamedTuple):
    """The features of each candidate, along the last dimension."""

    numbers: Tensor  # float64, so that large ones such as timestamps keep their differences
    vectors: Tensor  # all of them, end to end
    tokens: Tensor  # of its categories and its sets' members; 0 is padding

    def take(self, rows: Tensor) -> "Inputs":
        return Inputs(*(part[rows] for part in self))


class Representation(nn.Module):
    """Maps numbers, vectors, categories and sets into one space, where they add up."""

    edges: Tensor
    centre: Tensor
    spread: Tensor

    def __init__(self, features: Sequence[Feature], shape: Architecture) -> None:
        super().__init__()
        numbers, dimensions = sum(feature.kind == "number" for feature in features), sum(f.size for f in features)
        self.register_buffer("edges", torch.zeros(numbers, shape.bins + 1, dtype=torch.float64))
        self.register_buffer("centre", torch.zeros(dimensions))
        self.register_buffer("spread", torch.ones(dimensions))
        self.dense = nn.Linear(max(numbers * shape.bins + dimensions, 1), shape.width)
        # From zero, a value matters only as far as training has shown it to.
        self.table = nn.Parameter(torch.zeros(token_offsets(features)[-1], shape.width))

    def fit(self, sample: Inputs) -> None:
        if len(self.edges):
            places = torch.linspace(0, len(sample.numbers) - 1, self.edges.shape[1], dtype=torch.float64).round().long()
            self.edges.copy_(sample.numbers.sort(dim=0).values[places].T)
        if len(self.centre):
            self.centre.copy_(sample.vectors.mean(0))
            self.spread.copy_(sample.vectors.std(0, correction=0).clamp_min(1e-6))

    def forward(self, numbers: Tensor, vectors: Tensor, tokens: Tensor) -> Tensor:
        # A number is how far it has climbed through each of its quantile bins, from 0 to 1.
        widths = self.edges.diff()
        climbed = (numbers.unsqueeze(-1) - self.edges[:, :-1]) * torch.where(widths > 1e-300, 1 / widths, 0.0)
        dense = climbed.float().clamp_(0, 1).flatten(-2)
        if self.centre.numel():
            dense = torch.cat([dense, ((vectors - self.centre) / self.spread).clamp(-10, 10)], -1)
        states = self.dense(dense) if self.edges.numel() or self.centre.numel() else self.dense.bias
        return states + functional.embedding(tokens, self.table, 0).sum(-2) if self.table.shape[0] > 1 else states


class Attention(nn.Module):
    """Multi-head attention from one set onto another. `visible` is (lists, 1 or queries, members)."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.heads = shape.heads
        self.query = nn.Linear(shape.width, shape.width)
        self.key_value = nn.Linear(shape.width, 2 * shape.width)
        self.output = nn.Linear(shape.width, shape.width)

    def forward(self, queries: Tensor, members: Tensor, visible: Tensor | None) -> Tensor:
        query = self.query(queries).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        key, value = self.key_value(members).unflatten(-1, (2, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(
            query, key, value, None if visible is None else visible[:, None]
        )
        return self.output(attended.transpose(1, 2).flatten(2))


class FullAttention(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.attention = Attention(shape)

    def forward(self, states: Tensor, mask: Tensor | None) -> Tensor:
        return self.attention(states, states, None if mask is None else mask[:, None])


class InducedAttention(nn.Module):
    """A few learned points attend to the candidates, and the candidates to them: linear in the list.

    This is `Attention` twice, with the products regrouped so that the projections apply to the points and not to every
    candidate. The keys' biases are left out, since they cancel in the softmax.
    """

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.heads = shape.heads
        self.points = nn.Parameter(torch.randn(shape.inducing_points, shape.width) * shape.width**-0.5)
        self.gather, self.scatter = Attention(shape), Attention(shape)

    def forward(self, states: Tensor, mask: Tensor | None) -> Tensor:
        heads, (points, width) = self.heads, self.points.shape
        gather, scatter, size = self.gather, self.scatter, width // heads
        keys, values = gather.key_value.weight.view(2, heads, size, width)
        probes = (gather.query(self.points).view(points, heads, size).transpose(0, 1) @ keys * size**-0.5).flatten(0, 1)
        columns = states.transpose(1, 2)
        logits = probes @ columns
        if mask is not None:
            logits = logits.masked_fill(~mask[:, None], -torch.inf)
        pooled = (logits.softmax(-1) @ states).view(-1, heads, points, width).transpose(1, 2).flatten(2)

        # From the pooled candidates to what each head of `scatter` asks and answers is all linear: one matrix.
        summary = gather.output.weight @ torch.block_diag(*values)
        base = self.points + gather.output(gather.key_value.bias[width:])
        keys, values = scatter.key_value.weight.view(2, heads, size, width)
        queries = torch.cat([scatter.query.weight, scatter.query.bias[:, None]], 1).view(heads, size, width + 1)
        outputs = scatter.output.weight.view(width, heads, size).transpose(0, 1)
        both = torch.cat([queries.transpose(1, 2) @ keys * size**-0.5, outputs @ values], 1).flatten(0, 1)
        folded = functional.linear(functional.linear(pooled, summary) + base, both).view(
            -1, points * heads, 2 * width + 1
        )
        asks, offsets, answers = folded.split([width, 1, width], -1)

        weights = torch.baddbmm(offsets, asks, columns).unflatten(1, (points, heads)).softmax(1).flatten(1, 2)
        return torch.baddbmm(scatter.output(scatter.key_value.bias[width:]), weights.transpose(1, 2), answers)


class Block(nn.Module):
    """Attention within the list, if any, and then a feed-forward layer on each candidate."""

    def __init__(self, shape: Architecture, attention: nn.Module | None) -> None:
        super().__init__()
        self.attention = attention
        self.norm = nn.LayerNorm(shape.width) if attention else nn.Identity()
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(shape.width),
            nn.Linear(shape.width, 2 * shape.width),
            nn.ReLU(inplace=True),
            nn.Linear(2 * shape.width, shape.width),
        )

    def forward(self, states: Tensor, mask: Tensor | None) -> Tensor:
        if self.attention:
            states = states + self.attention(self.norm(states), mask)
        return states + self.feed_forward(states)

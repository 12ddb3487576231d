"""Decoders that point at one candidate after another, each in the light of those before."""

import torch
from torch import Tensor, nn

from policylang.models.file import Architecture
from policylang.models.layers import Attention, Block

STEPS = 10  # the slots that are decoded one by one; the rest follow the last step's preferences


class Decoder(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.norm, self.key = nn.LayerNorm(shape.width), nn.Linear(shape.width, shape.width)

    def queries(self, prefix: Tensor, states: Tensor, mask: Tensor) -> Tensor:
        """For each step, from the list's mean and the candidates placed before it."""
        raise NotImplementedError

    def forward(self, states: Tensor, own: Tensor, mask: Tensor, placed: Tensor) -> tuple[Tensor, Tensor]:
        """Each candidate's logit at each step up to the one after `placed`, and whether it is still to be had."""
        states = self.norm(states)
        mean = (states * mask[..., None]).sum(1, keepdim=True) / mask.sum(1)[:, None, None]
        prefix = torch.cat([mean, states.take_along_dim(placed[..., None], 1)], 1)
        pointed = self.queries(prefix, states, mask) @ self.key(states).transpose(1, 2) * states.shape[-1] ** -0.5
        taken = nn.functional.pad(nn.functional.one_hot(placed, states.shape[1]), (0, 0, 1, 0)).cumsum(1) > 0
        return own[:, None] + pointed, mask[:, None] & ~taken

    def scores(self, states: Tensor, own: Tensor, mask: Tensor) -> Tensor:
        """The greedy order as a score: 1 for the first of n, down to 1 / n."""
        placed = mask.new_zeros((len(mask), 0), dtype=torch.long)
        keys = torch.zeros_like(own)
        for step in range(min(STEPS, mask.shape[1])):
            logits, free = (part[:, -1] for part in self(states, own, mask, placed))
            keys = torch.where(free, logits, keys)
            pick = logits.masked_fill(~free, -torch.inf).argmax(1, keepdim=True)
            keys = torch.where(free, keys.scatter(1, pick, 1e30 * (STEPS - step)), keys)
            placed = torch.cat([placed, pick], 1)
        ranks = keys.masked_fill(~mask, -torch.inf).argsort(descending=True, stable=True).argsort()
        return 1 - ranks / mask.sum(1, keepdim=True)


class GruDecoder(Decoder):
    def __init__(self, shape: Architecture) -> None:
        super().__init__(shape)
        self.gru = nn.GRU(shape.width, shape.width, batch_first=True)

    def queries(self, prefix: Tensor, states: Tensor, mask: Tensor) -> Tensor:
        return self.gru(prefix)[0]


class TransformerDecoder(Decoder):
    def __init__(self, shape: Architecture) -> None:
        super().__init__(shape)
        self.positions = nn.Parameter(torch.zeros(STEPS, shape.width))
        self.earlier, self.candidates, self.block = Attention(shape), Attention(shape), Block(shape, None)

    def queries(self, prefix: Tensor, states: Tensor, mask: Tensor) -> Tensor:
        steps = prefix.shape[1]
        queries = prefix + self.positions[:steps]
        queries = queries + self.earlier(queries, queries, mask.new_ones(1, steps, steps).tril())
        return self.block(queries + self.candidates(queries, states, mask[:, None]), None)

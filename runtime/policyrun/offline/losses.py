"""Training losses over a padded batch of lists."""

import torch
from torch import Tensor
from torch.nn import functional


def calibrated_ranking_loss(logits: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
    """Cross-entropy keeps the scores probabilities, which `eps` is measured in. LambdaRank attends to the top."""
    pointwise = functional.binary_cross_entropy_with_logits(logits[mask], labels[mask])
    return pointwise + lambda_rank(logits, labels * mask, mask)


def lambda_rank(logits: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
    """The logistic loss of each misordered pair, weighed by what swapping the two would do to NDCG."""
    with torch.no_grad():
        discounts = 1 / torch.log2(torch.arange(logits.shape[1]) + 2.0)
        ranks = logits.masked_fill(~mask, -torch.inf).argsort(descending=True).argsort()
        ideal = (labels.sort(descending=True).values * discounts).sum(1).clamp_min(1e-9)
        swaps = _differences(labels).clamp_min(0) * _differences(discounts[ranks]).abs() * mask[:, None, :]
        weights = swaps / ideal[:, None, None]
    return (weights * functional.softplus(-_differences(logits))).sum((1, 2)).mean()


def _differences(values: Tensor) -> Tensor:
    return values[:, :, None] - values[:, None, :]

"""Fits the encoder to a table of labelled lists."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from policylang.errors import InputError
from policylang.execution.lists import find_lists
from policylang.execution.tables import as_table
from policylang.kernels.jit import Floats, Ints
from policylang.models.file import ModelConfig
from policylang.models.network import Encoder, padded_rows
from policylang.models.predictor import serialise
from policyrun.offline.columns import checked_column
from policyrun.offline.losses import calibrated_ranking_loss

_LISTS_A_BATCH = 32
_LONGEST = 256  # the loss looks at pairs, so a longer list is learned from in random pieces
_PEAK_RATE = 2e-3
_STEPS = 500  # by default, as many epochs as give about this many steps
_PATIENCE = 3


@dataclass(frozen=True)
class Trained:
    content: bytes  # of the model file
    training_lists: int
    validation_lists: int
    losses: list[float]  # on the validation lists, after each epoch that was run

    @property
    def best_epoch(self) -> int:
        return int(np.argmin(self.losses)) + 1


def train(
    table: Any,
    label: str,
    features: Sequence[str],
    by: str | None,
    *,
    seed: int = 0,
    epochs: int | None = None,
    validation: float = 0.1,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Trained:
    """Holds out a share of the lists, stops when their loss no longer falls, and keeps the best epoch."""
    if label in features:
        raise InputError(f"`{label}` is the label, so it cannot be a feature", label)
    labels = checked_column(table, label, 0, 1)
    values = np.column_stack([checked_column(table, name) for name in features])
    lists = find_lists(as_table(table), by)
    count = len(lists.bounds) - 1
    if count < 2:
        raise InputError("training needs at least two lists, to hold one out: name their column with --by")
    if labels.min() == labels.max():
        raise InputError(f"`{label}` is {labels[0]:g} in every row, so there is nothing to learn", label)

    random = np.random.default_rng(seed)
    list_of = np.repeat(np.arange(count), np.diff(lists.bounds))
    rows = lists.in_table(np.lexsort((random.random(len(list_of)), list_of)))
    held_out = random.permutation(count) < min(max(1, round(validation * count)), count - 1)
    data = _Data(torch.from_numpy(values[rows]), torch.from_numpy(labels[rows]).float())
    config = ModelConfig(features=tuple(features), label=label)
    with torch.random.fork_rng(), _one_thread():
        torch.manual_seed(seed)
        network = Encoder(len(features), config.architecture)
        network.scaling.edges.copy_(_bin_edges(values[rows[~held_out[list_of]]], config.architecture.bins))
        losses = _fit(
            network, data, _pieces(lists.bounds, ~held_out), _pieces(lists.bounds, held_out), epochs, progress
        )
    return Trained(serialise(network, config), count - int(held_out.sum()), int(held_out.sum()), losses)


@contextmanager
def _one_thread() -> Iterator[None]:
    """Batches this small gain little from more, and threads that wait for a busy core slow it many times over."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@dataclass(frozen=True)
class _Data:
    values: Tensor
    labels: Tensor

    def loss(self, network: Encoder, pieces: Tensor) -> Tensor:
        rows, mask = padded_rows(pieces[:, 0], pieces[:, 1])
        return calibrated_ranking_loss(network(self.values[rows], mask), self.labels[rows], mask)


def _pieces(bounds: Ints, chosen: Any) -> Tensor:
    """The start and the length of each chosen list, or of its even pieces if it is long."""
    pieces = []
    for start, stop in zip(bounds[:-1][chosen].tolist(), bounds[1:][chosen].tolist(), strict=True):
        size = math.ceil((stop - start) / math.ceil((stop - start) / _LONGEST))
        pieces += [(first, min(size, stop - first)) for first in range(start, stop, size)]
    return torch.tensor(pieces)


def _bin_edges(values: Floats, bins: int) -> Tensor:
    return torch.from_numpy(np.quantile(values, np.linspace(0, 1, bins + 1), axis=0, method="nearest").T)


def _fit(
    network: Encoder,
    data: _Data,
    training: Tensor,
    held: Tensor,
    epochs: int | None,
    progress: Callable[[int, int], None],
) -> list[float]:
    steps = math.ceil(len(training) / _LISTS_A_BATCH)
    epochs = epochs or min(max(round(_STEPS / steps), 3), 30)
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _PEAK_RATE, total_steps=epochs * steps + 1)
    losses: list[float] = []
    best = network.state_dict()
    for epoch in range(epochs):
        for step, batch in enumerate(training[torch.randperm(len(training))].split(_LISTS_A_BATCH), 1):
            optimiser.zero_grad()
            data.loss(network, batch).backward()
            optimiser.step()
            schedule.step()
            progress(epoch * steps + step, epochs * steps)
        with torch.no_grad():
            losses.append(sum(float(data.loss(network, part)) * len(part) for part in held.split(128)) / len(held))
        if not math.isfinite(losses[-1]):
            raise InputError("training diverged: look for features whose values span the whole of float64")
        if losses[-1] == min(losses):
            best = copy.deepcopy(network.state_dict())
        elif len(losses) - 1 - np.argmin(losses) >= _PATIENCE and epoch >= epochs // 2:  # not while the rate is rising
            break
    network.load_state_dict(best)
    return losses

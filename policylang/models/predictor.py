"""Runs the network of a model file over lists of any lengths, and writes such files."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from torch import Tensor

from policylang.models.file import METADATA_KEY, ModelConfig, ModelFile, ModelFileError, checksum
from policylang.models.layers import Inputs
from policylang.models.network import Network, one_thread, padded_rows, usable_device

_BATCH_ROWS = 2048  # keeps a batch's activations in cache
InParallel = Callable[[Callable[[int, int], None], Sequence[int]], object]


def serialise(network: Network, config: ModelConfig) -> bytes:
    weights = {name: tensor.detach().cpu().clone().contiguous() for name, tensor in network.state_dict().items()}
    sealed = config.model_copy(update={"checksum": checksum(safetensors.torch.save(weights))})
    return safetensors.torch.save(weights, {METADATA_KEY: sealed.model_dump_json()})


def load_network(file: ModelFile) -> Network:
    # On the meta device nothing is allocated, and the caller's random state is left alone.
    with torch.device("meta"):
        network = Network(file.config)
    try:
        weights = safetensors.torch.load(file.content)
    except SafetensorError as error:
        raise ModelFileError(f"is damaged ({error})") from None
    wanted = {name: (tensor.shape, tensor.dtype) for name, tensor in network.state_dict().items()}
    if wanted != {name: (tensor.shape, tensor.dtype) for name, tensor in weights.items()}:
        raise ModelFileError("holds weights that do not fit its configuration")
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise ModelFileError("holds weights that are NaN or infinite")
    network.load_state_dict(weights, assign=True)
    return network.eval().requires_grad_(False)


class Predictor:
    def __init__(self, file: ModelFile, device: str) -> None:
        self.config, self._device = file.config, usable_device(device)
        network = load_network(file).to(self._device)
        features = file.config.features
        parts = len(self.config.numbers), sum(feature.size for feature in features)
        example = np.zeros((1, 3, parts[0])), np.zeros((1, 3, parts[1]), np.float32), np.zeros((1, 3, 2), np.int64)
        inputs, mask = self._tensors(example), torch.ones(1, 3, dtype=torch.bool, device=self._device)
        # A decoder's loop depends on the list, so it cannot be traced.
        self._whole = network if network.decoder else _frozen(network, inputs)
        self._padded = network if network.decoder else _frozen(network, (*inputs, mask))

    def __call__(self, arrays: Sequence[NDArray[Any]], bounds: NDArray[np.int64], in_parallel: InParallel) -> Any:
        """A score for each row of the `Inputs`. List i is the rows from bounds[i] to bounds[i + 1]."""
        if len(bounds) == 2 and len(arrays[0]):
            return self._run(self._whole, *self._tensors([array[None] for array in arrays])).cpu().numpy()[0]
        inputs, edges = self._tensors(arrays), torch.tensor(bounds, device=self._device)
        scores = torch.empty(len(arrays[0]), dtype=torch.float64, device=self._device)
        lengths, lists = edges.diff().sort(descending=True, stable=True)  # lists of like length need little padding
        cuts, sizes = [0], lengths.tolist()
        while cuts[-1] < len(sizes) and sizes[cuts[-1]]:
            cuts.append(min(len(sizes), cuts[-1] + max(1, _BATCH_ROWS // sizes[cuts[-1]])))

        def score_batch(first: int, last: int) -> None:
            with one_thread():
                rows, mask = padded_rows(edges[lists[first:last]], lengths[first:last])
                scores[rows[mask]] = self._run(self._padded, *inputs.take(rows), mask)[mask]

        with one_thread():  # so that the pool's threads all start from, and leave, the same setting
            in_parallel(score_batch, cuts)
        return scores.cpu().numpy()

    def _tensors(self, arrays: Sequence[NDArray[Any]]) -> Inputs:
        return Inputs(*(torch.from_numpy(array).to(self._device) for array in arrays))

    @staticmethod
    def _run(network: Any, *inputs: Tensor) -> Tensor:
        # Left on, the JIT would stop to profile and rewrite the graph during the first requests.
        with one_thread(), torch.inference_mode(), torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
            return network(*inputs)


def _frozen(network: Network, example: Sequence[Tensor]) -> Any:
    """The same network with no Python between its steps, and with all that depends only on its weights worked out."""
    with warnings.catch_warnings(), one_thread():
        warnings.simplefilter("ignore")  # the tracer cannot tell that each branch depends on the weights' shapes alone
        return torch.jit.freeze(torch.jit.trace(network, tuple(example), check_trace=False))

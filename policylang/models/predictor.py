"""Runs the network of a model file over lists of any lengths, and writes such files."""

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError

from policylang.models.file import METADATA_KEY, ModelConfig, ModelFile, ModelFileError
from policylang.models.network import Encoder, padded_rows

_BATCH_ROWS = 4096  # keeps a batch's activations in cache


def serialise(network: Encoder, config: ModelConfig) -> bytes:
    return safetensors.torch.save(network.state_dict(), {METADATA_KEY: config.model_dump_json()})


def load_network(file: ModelFile) -> Encoder:
    # On the meta device nothing is allocated, and the caller's random state is left alone.
    with torch.device("meta"):
        network = Encoder(len(file.config.features), file.config.architecture)
    try:
        weights = safetensors.torch.load(file.content)
        wanted = {name: (tensor.shape, tensor.dtype) for name, tensor in network.state_dict().items()}
    except SafetensorError as error:
        raise ModelFileError(f"is damaged ({error})") from None
    if wanted != {name: (tensor.shape, tensor.dtype) for name, tensor in weights.items()}:
        raise ModelFileError("holds weights that do not fit its configuration")
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise ModelFileError("holds weights that are NaN or infinite")
    network.load_state_dict(weights, assign=True)
    return network.eval()


@torch.inference_mode()
def predict(network: Encoder, features: NDArray[np.float64], bounds: NDArray[np.int64]) -> NDArray[np.float64]:
    """A score in [0, 1] for each row of (rows, features). List i is the rows from bounds[i] to bounds[i + 1]."""
    values = torch.from_numpy(features)
    if len(bounds) == 2 and len(values):
        return network(values[None])[0].double().sigmoid().numpy()
    logits = torch.empty(len(values))
    edges = torch.tensor(bounds)
    lengths, lists = edges.diff().sort(descending=True, stable=True)  # lists of like length need little padding
    done = 0
    while done < len(lists) and lengths[done] > 0:
        batch = slice(done, done + max(1, _BATCH_ROWS // int(lengths[done])))
        rows, mask = padded_rows(edges[lists[batch]], lengths[batch])
        logits[rows[mask]] = network(values[rows], mask)[mask]
        done = batch.stop
    return logits.double().sigmoid().numpy()

"""The weights of `owa` and `wsum`, and the OWA of too many inputs for a sorting network."""

import math

import numpy as np

from policylang.kernels.jit import Floats, allocating, lean
from policylang.kernels.scalars import greater, lesser


@allocating
def owa_shares(n: int, a: float) -> Floats:
    shares = np.empty(n)
    below = 0.0
    for i in range(n - 1):
        reached = math.pow((i + 1) / n, a)
        shares[i], below = reached - below, reached
    shares[n - 1] = 1.0 - below
    return shares


@allocating
def normalised(weights: Floats) -> Floats:
    largest = total = 0.0
    for weight in weights:
        largest = greater(largest, weight)
    scale = 1.0 if largest < 1e300 else 2.0**-20  # so that the sum cannot overflow
    for weight in weights:
        total += weight * scale
    shares = np.empty(len(weights))
    for i in range(len(weights)):
        shares[i] = weights[i] * scale / total
    return shares


@lean
def wide_owa(inputs: Floats, shares: Floats) -> float:
    for i in range(1, len(inputs)):
        sinking = inputs[i]
        for j in range(i):
            inputs[j], sinking = greater(inputs[j], sinking), lesser(inputs[j], sinking)
        inputs[i] = sinking
    total = 0.0
    for i in range(len(inputs)):
        total += shares[i] * inputs[i]
    return lesser(greater(total, inputs[-1]), inputs[0])

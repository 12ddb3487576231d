"""Top-k and sorting: the largest first, and equal values in row order."""

import math

import numpy as np

from policylang.kernels.jit import Floats, Ints, allocating, inlined, lean, unsigned
from policylang.kernels.scalars import greater

_BLOCK = 16
_LANES = 32


@allocating
def workspace(n: int) -> tuple[Floats, Ints]:
    """The keys and rows that the functions here need, for a list of n."""
    return np.empty(2 * (n + _BLOCK)), np.empty(2 * (n + _BLOCK), np.int64)


@lean
def sort(keys: Floats, rows: Ints, n: int) -> int:
    """Sorts the first n keys with their rows. Returns where the result starts: it may be in the second half."""
    source, target = n + _BLOCK, 0
    for i in range(_BLOCK):
        keys[unsigned(n + i)] = -math.inf
    # Counting the keys that go before one has no branch to mispredict, and a block is two vectors.
    for start in range(0, n, _BLOCK):
        for i in range(min(_BLOCK, n - start)):
            key, place = keys[unsigned(start + i)], source + start
            for j in range(_BLOCK):
                other = keys[unsigned(start + j)]
                place += (other > key) | ((other == key) & (j < i))
            keys[unsigned(place)], rows[unsigned(place)] = key, rows[unsigned(start + i)]
    run = _BLOCK
    while run < n:
        for start in range(0, n, 2 * run):
            _merge(keys, rows, source + start, min(run, n - start), min(2 * run, n - start), target + start)
        source, target, run = target, source, 2 * run
    return source


@inlined
def _merge(keys: Floats, rows: Ints, source: int, left_size: int, size: int, target: int) -> None:
    left, right = source, source + left_size
    left_end, right_end = right, source + size
    while left < left_end and right < right_end:
        overtakes = keys[unsigned(right)] > keys[unsigned(left)]
        taken = unsigned(left + (right - left) * overtakes)
        keys[unsigned(target)], rows[unsigned(target)] = keys[taken], rows[taken]
        left, right, target = left + 1 - overtakes, right + overtakes, target + 1
    rest, count = (left, left_end - left) if left < left_end else (right, right_end - right)
    for i in range(count):
        keys[unsigned(target + i)], rows[unsigned(target + i)] = keys[unsigned(rest + i)], rows[unsigned(rest + i)]


@lean
def floor_of_top(scores: Floats, k: int, keys: Floats, rows: Ints) -> float:
    """A score that at least k reach, and not many more: the k-th largest of the maxima of some interleaved lanes."""
    lanes = (2 * k + _LANES - 1) // _LANES * _LANES
    if len(scores) < 2 * lanes:
        return -math.inf
    for lane in range(lanes):
        keys[lane] = scores[lane]
    for start in range(lanes, len(scores) - lanes + 1, lanes):
        for lane in range(lanes):
            keys[lane] = greater(keys[lane], scores[unsigned(start + lane)])
    return keys[sort(keys, rows, lanes) + k - 1]


@lean
def top_k(scores: Floats, k: int, keys: Floats, rows: Ints) -> int:
    """Finds the best k of finite scores, for k from 1 to their number. Returns where they start in keys and rows."""
    floor = floor_of_top(scores, k, keys, rows)
    reached = 0
    for row in range(len(scores)):
        rows[unsigned(reached)] = row
        reached += scores[row] >= floor
    kept = ties = 0
    for i in range(reached):
        key = scores[unsigned(rows[i])]
        keys[unsigned(kept)], rows[unsigned(kept)] = key, rows[i]
        ties += key == floor
        kept += (key > floor) | (ties <= k)
    return sort(keys, rows, kept)


@lean
def extent(bounds: Ints, k: int) -> tuple[int, int]:
    """The length of the longest list, and the slots of all the lists together."""
    longest = slots = 0
    for i in range(len(bounds) - 1):
        longest = max(longest, bounds[i + 1] - bounds[i])
        slots += min(k, bounds[i + 1] - bounds[i])
    return longest, slots

"""Top-k and sorting: the largest first, and equal values in row order."""

import math

import numpy as np

from policylang.kernels.jit import Floats, Ints, allocating, inlined, lean, unsigned
from policylang.kernels.scalars import lesser, pick
from policylang.kernels.simd import BLOCK, above, count_above, count_bits, lowest_bit, raise_to, reaching

_COUNTED_RUN = 4 * BLOCK


@allocating
def workspace(n: int) -> tuple[Floats, Ints, Floats]:
    """The keys and rows that the functions here need for a list of n, and room for its scores.

    They are one allocation: three large ones would be handed back to the system, and paged in again, at every call.
    """
    size = 2 * (n + BLOCK)
    whole = np.empty(2 * size + n)
    return whole[:size], whole[size : 2 * size].view(np.int64), whole[2 * size :]


@lean
def sort(keys: Floats, rows: Ints, n: int) -> int:
    """Sorts the first n keys with their rows. Returns where the result starts: it may be in the second half."""
    source, target = n + BLOCK, 0
    if n <= BLOCK:
        ties = source + n  # like the block after the first n, this one is spare
        count_above(keys, n, rows, n)
        for i in range(BLOCK):
            rows[unsigned(ties + i)] = 0
        for i in range(n):
            place = rows[unsigned(n + i)]
            _move(keys, rows, i, source + place + rows[unsigned(ties + place)])
            rows[unsigned(ties + place)] += 1
        return source
    for i in range(BLOCK):
        keys[unsigned(n + i)] = -math.inf
    run = _COUNTED_RUN
    for start in range(0, n, run):
        for i in range(start, min(start + run, n)):
            _move(keys, rows, i, source + start + _count_before(keys, start, min(start + run, n), i))
    while run < n:
        for start in range(0, n, 2 * run):
            _merge(keys, rows, source + start, min(run, n - start), min(2 * run, n - start), target + start)
        source, target, run = target, source, 2 * run
    return source


@inlined
def _count_before(keys: Floats, start: int, stop: int, i: int) -> int:
    """The place of key i in its run. Counting has no branch to mispredict."""
    key, own = keys[unsigned(i)], i & -BLOCK
    count = count_bits(above(keys, own, key) | (reaching(keys, own, key) & ((1 << (i - own)) - 1)))
    for block in range(start, own, BLOCK):
        count += count_bits(reaching(keys, block, key))
    for block in range(own + BLOCK, stop, BLOCK):
        count += count_bits(above(keys, block, key))
    return count


@inlined
def _merge(keys: Floats, rows: Ints, source: int, left_size: int, size: int, target: int) -> None:
    """From both ends at once, since each step waits for the one before. The left run is never the shorter."""
    left, right, left_last, right_last = source, source + left_size, source + left_size - 1, source + size - 1
    front, back = target, target + size - 1
    for _ in range(size - left_size):
        overtakes = keys[unsigned(right)] > keys[unsigned(left)]
        trails = keys[unsigned(left_last)] < keys[unsigned(right_last)]
        _move(keys, rows, right if overtakes else left, front)
        _move(keys, rows, left_last if trails else right_last, back)
        left, right, front = left + 1 - overtakes, right + overtakes, front + 1
        left_last, right_last, back = left_last - trails, right_last - 1 + trails, back - 1
    for place in range(front, back + 1):
        overtakes = right <= right_last and (left > left_last or keys[unsigned(right)] > keys[unsigned(left)])
        _move(keys, rows, right if overtakes else left, place)
        left, right = left + 1 - overtakes, right + overtakes


@inlined
def _move(keys: Floats, rows: Ints, source: int, target: int) -> None:
    keys[unsigned(target)], rows[unsigned(target)] = keys[unsigned(source)], rows[unsigned(source)]


@lean
def floor_of_top(scores: Floats, k: int, keys: Floats, rows: Ints) -> float:
    """A score that at least k reach, and not many more: the k-th largest of the maxima of some interleaved lanes."""
    lanes = (3 * k // 2 + BLOCK - 1) // BLOCK * BLOCK
    if len(scores) <= lanes:
        return -math.inf
    for lane in range(lanes):
        keys[lane] = scores[lane]
    lane = 0
    for start in range(lanes, len(scores) - BLOCK + 1, BLOCK):
        raise_to(keys, lane, scores, start)
        lane = lane + BLOCK if lane + BLOCK < lanes else 0
    if lanes > BLOCK:
        return keys[sort(keys, rows, lanes) + k - 1]
    count_above(keys, BLOCK, rows, 0)
    floor = math.inf
    for lane in range(BLOCK):
        floor = lesser(floor, pick(rows[lane] < k, keys[lane], math.inf))
    return floor


@lean
def rows_reaching(scores: Floats, floor: float, rows: Ints) -> int:
    """Lists the rows whose score is at least the floor, and returns how many."""
    count, whole = 0, len(scores) // (2 * BLOCK) * (2 * BLOCK)
    for start in range(0, whole, 2 * BLOCK):
        bits = reaching(scores, start, floor) | reaching(scores, start + BLOCK, floor) << BLOCK
        while bits:
            rows[unsigned(count)] = start + lowest_bit(bits)
            count, bits = count + 1, bits & (bits - 1)
    for row in range(whole, len(scores)):
        rows[unsigned(count)] = row
        count += scores[unsigned(row)] >= floor
    return count


@lean
def top_k(scores: Floats, k: int, keys: Floats, rows: Ints) -> int:
    """Finds the best k of finite scores, for k from 1 to their number. Returns where they start in keys and rows."""
    if len(scores) <= max(BLOCK, k):
        for row in range(len(scores)):
            keys[row], rows[row] = scores[row], row
        return sort(keys, rows, len(scores))
    floor = floor_of_top(scores, k, keys, rows)
    reached = rows_reaching(scores, floor, rows)
    kept = ties = 0
    for i in range(reached):
        key = scores[unsigned(rows[i])]
        keys[unsigned(kept)], rows[unsigned(kept)] = key, rows[i]
        ties += key == floor
        kept += (key > floor) | (ties <= k)
    return sort(keys, rows, kept)


@lean
def longest_list(bounds: Ints) -> int:
    longest = 0
    for i in range(len(bounds) - 1):
        longest = max(longest, bounds[i + 1] - bounds[i])
    return longest

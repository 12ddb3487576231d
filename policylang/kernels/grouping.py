"""Finds the lists in a table's key column."""

import numpy as np

from policylang.kernels.jit import Ints, allocating, unsigned

_STRIDE = 64


@allocating
def run_starts(keys: Ints, start: int, stop: int) -> Ints:
    """The rows from `start` to `stop` whose key differs from the one above. `start` is at least 1."""
    found = np.empty(stop - start + 1, np.int64)
    count = 0
    for block in range(start, stop, _STRIDE):
        size = min(_STRIDE, stop - block)
        differences = 0
        for i in range(size):
            differences |= keys[unsigned(block + i)] ^ keys[unsigned(block + i - 1)]
        for i in range(size if differences else 0):
            found[unsigned(count)] = block + i
            count += keys[unsigned(block + i)] != keys[unsigned(block + i - 1)]
    return found[:count].copy()


@allocating
def group_rows(codes: Ints, limit: int) -> tuple[Ints, Ints]:
    """The rows, list by list in order of first appearance, and the lists' bounds. Codes are below `limit`."""
    next_place = np.zeros(limit, np.int64)
    lists = np.empty(min(limit, len(codes)), np.int64)
    count = 0
    for code in codes:
        if not next_place[code]:
            lists[count] = code
            count += 1
        next_place[code] += 1
    bounds = np.zeros(count + 1, np.int64)
    for index in range(count):
        bounds[index + 1] = bounds[index] + next_place[lists[index]]
        next_place[lists[index]] = bounds[index]
    rows = np.empty(len(codes), np.int64)
    for row in range(len(codes)):
        rows[next_place[codes[row]]] = row
        next_place[codes[row]] += 1
    return rows, bounds


@allocating
def count_up(lengths: Ints) -> Ints:
    """1 to n for each length n, one after another."""
    total = 0
    for length in lengths:
        total += length
    ranks = np.empty(total, np.int64)
    start = 0
    for length in lengths:
        for i in range(length):
            ranks[unsigned(start + i)] = i + 1
        start += length
    return ranks

"""Sorts a list's candidates into buckets by their objectives. In a bucket, a beam needs only the best few."""

from typing import NamedTuple

import numpy as np

from policylang.kernels.jit import Floats, Ints, allocating, lean, unsigned
from policylang.kernels.select import floor_of_top, rows_reaching, top_k, workspace


class Buckets(NamedTuple):
    """Candidates are numbered bucket by bucket, the best of each first."""

    starts: Ints  # [bucket], and one past the last
    objectives: Ints  # [bucket]: a bit for each
    rows: Ints  # [candidate]
    scores: Floats
    bucket: Ints
    # Working space.
    table: Ints
    members: Ints
    member_scores: Floats
    sort_keys: Floats
    sort_rows: Ints


@allocating
def new_buckets(n: int) -> Buckets:
    ints, floats = np.empty((5, n + 2), np.int64), np.empty(n)
    keys, rows, member_scores = workspace(n)
    table = np.empty(4 * n + 4, np.int64)
    return Buckets(ints[0], ints[1], ints[2], floats, ints[3], table, ints[4], member_scores, keys, rows)


@lean
def fill(buckets: Buckets, scores: Floats, objectives: Floats, k: int, reach: float, depth: int) -> int:
    """Keeps the best `depth` of each bucket, of those within `reach` of the k-th best score. Returns the buckets."""
    starts, table, rows = buckets.starts, buckets.table, buckets.rows
    floor = floor_of_top(scores, k, buckets.sort_keys, buckets.sort_rows)
    near = rows_reaching(scores, floor - reach - 1e-15 * (abs(floor) + reach), rows)  # a little wide, against rounding

    cells = 2
    while cells < 2 * near:
        cells *= 2
    for cell in range(cells):
        table[cell] = -1
    count = 0
    for i in range(near):
        pattern = int(objectives[unsigned(rows[i])])
        cell = (pattern + (pattern * 0x1E3779B97F4A7C15 >> 56) * (pattern >> 8)) & (cells - 1)
        while table[cell] >= 0 and buckets.objectives[table[cell]] != pattern:
            cell = (cell + 1) & (cells - 1)
        if table[cell] < 0:
            table[cell], buckets.objectives[count], starts[count] = count, pattern, 0
            count += 1
        buckets.bucket[i] = table[cell]
        starts[table[cell]] += 1

    starts[count] = 0
    for bucket in range(count):
        starts[bucket + 1] += starts[bucket]
    for i in range(near - 1, -1, -1):  # backwards, so that each bucket's end becomes its start
        starts[buckets.bucket[i]] -= 1
        member = starts[buckets.bucket[i]]
        buckets.members[member], buckets.member_scores[member] = rows[i], scores[unsigned(rows[i])]

    kept = 0
    for bucket in range(count):
        start, stop = starts[bucket], starts[bucket + 1]
        starts[bucket], size = kept, min(depth, stop - start)
        best = top_k(buckets.member_scores[start:stop], size, buckets.sort_keys, buckets.sort_rows)
        for i in range(best, best + size):
            rows[kept], buckets.scores[kept] = buckets.members[start + buckets.sort_rows[i]], buckets.sort_keys[i]
            buckets.bucket[kept] = bucket
            kept += 1
    starts[count] = kept
    return count

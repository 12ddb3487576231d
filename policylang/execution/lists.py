"""Finds the lists in a table, and shares them out among threads."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import count, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from policylang.compiler import shared
from policylang.errors import InputError
from policylang.execution.columns import cells, factorise
from policylang.execution.numbers import is_empty
from policylang.execution.tables import Table
from policylang.kernels.jit import Ints

T = TypeVar("T")
CHUNK_ROWS = 1 << 18  # enough work to be worth a thread


class Lists(NamedTuple):
    """List i is the places from bounds[i] to bounds[i + 1], in order of first appearance."""

    bounds: Ints
    rows: Ints | None = None  # the table's row in each place; None where they are the same

    def in_table(self, places: Any) -> Any:
        return places if self.rows is None else self.rows[places]


@lru_cache(maxsize=4096)
def bounds_of(size: int) -> Ints:
    return np.array([0, size], np.int64)


def one_list(size: int) -> Lists:
    return Lists(bounds_of(size))


def find_lists(table: Table, by: str | None) -> Lists:
    if by is None:
        return one_list(table.size)
    if not isinstance(by, str):
        raise InputError(f"`by` is the name of one column, not {by!r}; to use several, join them into one", "by")
    keys = _keys(table.column(by), by)
    if not len(keys):
        return one_list(0)
    cuts = [*range(1, len(keys), 4 * CHUNK_ROWS), len(keys)]
    changes = in_parallel(lambda start, stop: shared.run_starts(keys, start, stop), cuts)
    bounds = np.concatenate([[0], *changes, [len(keys)]])
    heads = keys[bounds[:-1]]
    if (heads[1:] > heads[:-1]).all():
        return Lists(bounds)
    lo, hi = int(heads.min()), int(heads.max())
    if hi - lo > 4 * len(keys):
        distinct, positions = np.unique(heads, return_inverse=True)
        heads, lo, hi = positions, 0, len(distinct)
    if np.bincount(heads - lo).max() == 1:
        return Lists(bounds)
    rows, grouped = shared.group_rows(np.repeat(heads - lo, np.diff(bounds)), hi - lo + 1)
    return Lists(grouped, rows)


def _keys(column: Any, by: str) -> Ints:
    """An integer for each row, equal where the keys are."""
    kind = getattr(column, "dtype", None) or getattr(column, "type", None)
    if str(kind).lower().removeprefix("torch.").startswith(("int", "uint")):
        values = cells(column, exact=True)
        if isinstance(values, np.ndarray) and values.ndim == 1:
            return np.ascontiguousarray(values.astype(np.int64, copy=False))
    factorised = factorise(column)
    if factorised:
        positions, distinct = factorised
        known = dict(zip(distinct, count()))
    else:
        values, known = cells(column, exact=True), {}
        try:
            listed = values.tolist() if isinstance(values, np.ndarray) else values
            if {str, int} <= set(map(type, listed)):  # 7 and "7" are one key, as they are one category
                listed = [str(key) if type(key) is int else key for key in listed]
            positions = np.fromiter(map(known.setdefault, listed, count()), np.int64, len(values))
        except TypeError:
            raise InputError(f"`{by}` cannot name lists: it needs one plain value a row", by) from None
    empty = [position for key, position in known.items() if type(key) is not int and is_empty(key)]
    for row in np.flatnonzero(np.isin(positions, empty))[:1].tolist() if empty else ():
        raise InputError(f"`{by}` is empty, so the row belongs to no list", by, row)
    return positions.astype(np.int64, copy=False)


def chunk_cuts(bounds: Ints, rows: int) -> list[int]:
    """Cuts the lists into stretches of about so many rows."""
    cuts = np.searchsorted(bounds, np.arange(0, bounds[-1], rows)).tolist()
    return sorted({0, *cuts, len(bounds) - 1})


def in_parallel(work: Callable[[int, int], T], cuts: Sequence[int]) -> list[T]:
    """Runs `work` between each two cuts. The pool is new each time, since one that lived on would hang in a fork."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if cores == 1 or len(cuts) <= 2:
        return [work(start, stop) for start, stop in pairwise(cuts)]
    with ThreadPoolExecutor(min(cores, len(cuts) - 1)) as pool:
        return list(pool.map(work, cuts[:-1], cuts[1:]))

"""Measures of the rankings of a table's lists."""

import math
from typing import Any

import numpy as np

import policylang
from policylang.check.graph import Input
from policylang.diagnostics import Source, Span
from policylang.errors import InputError
from policylang.execution.numbers import numbers
from policylang.execution.ranking import RankedLists
from policylang.execution.tables import as_table
from policylang.kernels.jit import Floats
from policylang.operators.record import Kind


def number_column(name: str) -> Input:
    """How to read a column that no policy declares: a label, a feature, something to average."""
    return Input(name, "signal", Kind.NUMBER, Span(Source("")))


def checked_column(table: Any, name: str, lo: float = -math.inf, hi: float = math.inf) -> Floats:
    values = numbers(as_table(table).column(name), number_column(name))
    for row in np.flatnonzero(~(np.isfinite(values) & (values >= lo) & (values <= hi)))[:1].tolist():
        wanted = f"a number in [{lo:g}, {hi:g}]" if math.isfinite(lo) else "a finite number"
        found = "empty" if math.isnan(values[row]) else f"{values[row]:g}"
        raise InputError(f"`{name}` is {found}, and must be {wanted}", name, row)
    return values


def _sum_by_list(ranked: RankedLists, terms: Floats) -> Any:
    lists = np.repeat(np.arange(len(ranked.lengths)), ranked.lengths)
    return np.bincount(lists, terms, len(ranked.lengths))


def mean_served(ranked: RankedLists, values: Floats) -> Floats:
    """For each list, the mean over the rows that it served."""
    return _sum_by_list(ranked, values[ranked.rows]) / np.maximum(ranked.lengths, 1)


def dcg(ranked: RankedLists, labels: Floats) -> Floats:
    return _sum_by_list(ranked, labels[ranked.rows] / np.log2(ranked.ranks + 1))


def ndcg(ranked: RankedLists, table: Any, label: str, by: str | None, k: int | None) -> Floats:
    """For each list, its DCG over that of the best k of its whole pool; 0 where it has no positive label."""
    labels = checked_column(table, label, 0)
    keys = {} if by is None else {"key": as_table(table).column(by)}
    best = policylang.compile("signal label: number\nlabel").rank_lists({"label": labels, **keys}, by and "key", k)
    ideal = dcg(best, labels)
    return dcg(ranked, labels) / np.where(ideal > 0, ideal, np.inf)

"""Reads a model's features from a table: what kind each is, and which categories are common enough to learn."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from policylang.check.graph import Input
from policylang.compiler.constants import Constants
from policylang.errors import InputError
from policylang.execution.binding import bind_signals
from policylang.execution.categories import Vocabulary
from policylang.execution.faults import bad_input
from policylang.execution.features import member_codes
from policylang.execution.lists import one_list
from policylang.execution.numbers import as_matrix
from policylang.execution.tables import as_table
from policylang.models.file import Feature
from policylang.operators.record import Kind
from policyrun.offline.columns import number_column
from policyrun.offline.reading import DataFile
from policyrun.offline.text_cells import parse_cells

KINDS = ("number", "category", "set", "vector")
_FEWEST = 5  # a rarer value shares the slot of the unseen, which is how that slot is learned
_MOST_VALUES = 100_000


def feature_input(file: DataFile, written: str) -> Input:
    """From `NAME:KIND`; or from `NAME`, by the column's type. A CSV file has none, so there it is a number."""
    name, _, stated = (
        written.rpartition(":") if written.endswith(tuple(f":{kind}" for kind in KINDS)) else (written, "", "")
    )
    column, item = file.series(name), number_column(name)
    inner = getattr(column.dtype, "inner", None)
    is_text = not file.separator and column.dtype in (pl.String, pl.Categorical, pl.Enum)
    kind = Kind(
        stated or ("category" if is_text else "number" if inner is None else "vector" if inner.is_float() else "set")
    )
    if kind is not Kind.VECTOR:
        return replace(item, kind=kind)
    cells = column.drop_nulls()[:1]
    first = [*(parse_cells(cells, replace(item, kind=kind)) if file.separator else cells.to_list()), None][0]
    if not isinstance(first, list) or not first:
        raise InputError(f"`{name}` does not hold vectors", name)
    return replace(item, kind=kind, size=len(first))


class BoundFeatures:
    """A table's features, bound and checked just as a policy would."""

    def __init__(self, table: Any, items: Sequence[Input]) -> None:
        source, self.items, self.vocabulary = as_table(table), items, Vocabulary(Constants(()))
        bound = bind_signals(source, one_list(source.size), items, self.vocabulary)
        if error := bad_input(items, bound, one_list(source.size), ()):
            raise error
        self.vectors = {item.name: as_matrix(bound[item.name]) for item in items if item.kind is Kind.VECTOR}
        self.values = np.array([np.zeros(source.size) if item.size else bound[item.name] for item in items], np.float64)

    def described(self, rows: Any) -> tuple[Feature, ...]:
        """For the model's file, with the values that are common in those rows."""
        features, texts = [], self.vocabulary.texts
        for item, column in zip(self.items, self.values, strict=True):
            kind: Any = "number" if item.kind is Kind.FLAG else item.kind.value
            common: list[str] = []
            if item.kind in (Kind.CATEGORY, Kind.SET):
                codes = member_codes(column[rows], kind, self.vocabulary)
                counts = np.bincount(codes[codes >= 0])
                frequent = np.argsort(-counts, kind="stable")[: min(_MOST_VALUES, np.count_nonzero(counts >= _FEWEST))]
                common = sorted(texts[code] for code in frequent.tolist())
            features.append(Feature(name=item.name, kind=kind, size=item.size, values=tuple(common)))
        return tuple(features)

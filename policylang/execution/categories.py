"""Numbers the categories of one call, and packs its sets."""

import math
import struct
from collections import defaultdict
from collections.abc import Sequence, Set
from decimal import Decimal
from itertools import count
from operator import itemgetter
from typing import Any

import numpy as np

from policylang.check.graph import Input
from policylang.compiler.constants import Constants
from policylang.errors import InputError
from policylang.execution.columns import cells, factorise, is_column, library
from policylang.execution.numbers import empty_cell, is_empty, wrong_cell
from policylang.kernels.jit import Floats, Ints

_WANTED = "a category (a string or a whole number)"


class Vocabulary:
    """One code for each category, across all columns and the policy's own constants, so that any two compare."""

    def __init__(self, constants: Constants) -> None:
        self.codes: dict[str, float] = defaultdict(count(float(len(constants.codes))).__next__, constants.codes)
        self.codes[""] = math.nan
        self._constants = constants
        self._packed: list[int] = []
        self._handles: dict[frozenset[int], int] = {}

    @property
    def limit(self) -> int:
        """Every code is below this."""
        return len(self.codes)

    @property
    def texts(self) -> list[str]:
        """By code."""
        return [text for text in self.codes if text]

    @property
    def pool(self) -> Ints:
        if not self._packed:
            return self._constants.pool
        return np.concatenate([self._constants.pool, np.array(self._packed, np.int64)])

    def categories(self, column: Any, item: Input) -> Floats:
        """NaN stands for an absent category."""
        factorised = factorise(column)
        if factorised:
            positions, distinct = factorised
            try:
                codes = self._encode(distinct, item)[positions]
            except InputError as error:
                raise error.at(int((positions == error.row).argmax())) from None
        else:
            values = cells(column, exact=True)
            codes = self._encode(values.tolist() if isinstance(values, np.ndarray) else values, item)
        if not item.optional and math.isnan(np.add.reduce(codes)):
            if item.default is None:
                raise empty_cell(item, int(np.isnan(codes).argmax()))
            codes[np.isnan(codes)] = self.codes[item.default]
        return codes

    def _encode(self, values: Sequence[Any], item: Input) -> Floats:
        try:
            "".join(values)  # the quickest proof that all are strings
            texts: Sequence[str] = values
        except TypeError:
            texts = [cell if type(cell) is str else category_text(cell, item, row) for row, cell in enumerate(values)]
        codes = np.empty(len(texts))
        found = itemgetter(*texts)(self.codes) if len(texts) > 1 else [self.codes[text] for text in texts]
        struct.pack_into(f"{len(texts)}d", codes.data, 0, *found)
        return codes

    def sets(self, column: Any, item: Input) -> Floats:
        """Each row's place in the pool; NaN for an absent set. Equal sets share a place."""
        handles = []
        for row, cell in enumerate(cells(column, exact=True)):
            if type(cell) is not list and is_empty(cell):
                if item.default is None and not item.optional:
                    raise empty_cell(item, row)
                cell = item.default
            elif not (type(cell) is list or isinstance(cell, Set) or is_column(cell)):
                raise wrong_cell(item, cell, row, 'a set, such as ["new", "sale"]')
            handles.append(math.nan if cell is None else self._handle(cell, item, row))
        return np.array(handles, np.float64)

    def _handle(self, members: Any, item: Input, row: int) -> int:
        listed = members if type(members) is list else cells(members, exact=True)
        texts = (member if type(member) is str else category_text(member, item, row) for member in listed)
        codes = frozenset(int(self.codes[text]) for text in texts if text)
        if codes not in self._handles:
            self._handles[codes] = len(self._constants.pool) + len(self._packed)
            self._packed += [len(codes), *sorted(codes)]
        return self._handles[codes]


def category_text(cell: Any, item: Input, row: int) -> str:
    """A category is its text; "" for an empty cell. pandas turns integers into floats wherever one is missing."""
    if is_empty(cell):
        return ""
    if library(cell) == "torch" and cell.ndim == 0:
        cell = cell.item()
    if isinstance(cell, str):
        return str.__str__(cell)
    is_exact = isinstance(cell, float | np.floating | Decimal) and -(2**53) < cell < 2**53 and cell == int(cell)
    if is_exact or (isinstance(cell, int | np.integer) and not isinstance(cell, bool) and abs(int(cell)) < 10**1000):
        return str(int(cell))
    raise wrong_cell(item, cell, row, _WANTED)

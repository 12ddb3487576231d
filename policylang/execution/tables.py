"""The kinds of table that callers bring, behind one interface."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from policylang.diagnostics import listed, suggest
from policylang.errors import InputError
from policylang.execution.columns import is_column, library, take

Added = Mapping[str, NDArray[Any]]


class Table(ABC):
    def __init__(self, native: Any) -> None:
        self.native = native

    @property
    @abstractmethod
    def names(self) -> Collection[Any]: ...

    @abstractmethod
    def take(self, rows: NDArray[np.int64], added: Added) -> Any:
        """Those rows and some new columns, as the kind of table that the caller gave."""

    @property
    def size(self) -> int:
        return len(self.native)

    def has(self, name: str) -> bool:
        return name in self.names

    def column(self, name: str, optional: bool = False) -> Any:
        if not self.has(name):
            return self._missing(name)
        if not isinstance(self.names, Mapping) and list(self.names).count(name) > 1:
            raise InputError(f"two columns are named `{name}`", name)
        return self.native[name]

    def _missing(self, name: str) -> list[Any]:
        if not self.size and not len(self.names):
            return []
        raise missing_column(name, [str(header) for header in self.names])


def missing_column(name: str, headers: Sequence[str]) -> InputError:
    hint = suggest(name, headers) or (f"the columns are {listed(headers)}" if headers else "there are no columns")
    return InputError(f"there is no column `{name}`; {hint}", name)


class _Columns(Table):
    def __init__(self, native: Mapping[Any, Any]) -> None:
        self.native = native
        self._size = 0
        first = None
        for name, column in native.items():
            is_plain = type(column) is list or (type(column) is np.ndarray and column.ndim > 0)
            if not is_plain and not is_column(column):
                raise InputError(f"`{name}` is not a column: give it one value for each row", str(name))
            if first is None:
                first, self._size = name, len(column)
            elif len(column) != self._size:
                raise InputError(f"`{name}` has the length {len(column)}, and `{first}` has {self._size}", str(name))

    @property
    def names(self) -> Collection[Any]:
        return self.native

    @property
    def size(self) -> int:
        return self._size

    def column(self, name: str, optional: bool = False) -> Any:
        return self.native[name] if name in self.native else self._missing(name)

    def take(self, rows: NDArray[np.int64], added: Added) -> Any:
        return {name: take(column, rows) for name, column in self.native.items()} | dict(added)


class _Rows(Table):
    def __init__(self, native: Sequence[Any]) -> None:
        self.native = native
        self._plain = set(map(type, native)) <= {dict}  # a defaultdict would invent the keys that it lacks
        for position, row in enumerate(() if self._plain else native):
            if not isinstance(row, Mapping):
                raise InputError(f"expected a dict of signals, not {type(row).__name__}", row=position)

    @property
    def names(self) -> Collection[Any]:
        return dict.fromkeys(name for row in self.native for name in row)

    def has(self, name: str) -> bool:
        return any(name in row for row in self.native)

    def column(self, name: str, optional: bool = False) -> Any:
        try:
            if self._plain:
                return list(map(itemgetter(name), self.native))
        except KeyError:
            pass
        return [row.get(name) for row in self.native] if optional or self.has(name) else self._missing(name)

    def take(self, rows: NDArray[np.int64], added: Added) -> Any:
        taken = [dict(self.native[row]) for row in rows.tolist()]
        for name, column in added.items():
            for row, value in zip(taken, column.tolist(), strict=True):
                row[name] = value
        return taken


class _Pandas(Table):
    @property
    def names(self) -> Collection[Any]:
        return self.native.columns

    def take(self, rows: NDArray[np.int64], added: Added) -> Any:
        return self.native.take(rows).assign(**added)


class _Polars(Table):
    @property
    def names(self) -> Collection[Any]:
        return self.native.columns

    def take(self, rows: NDArray[np.int64], added: Added) -> Any:
        import polars as pl

        return self.native[rows].hstack([pl.Series(name, column) for name, column in added.items()])


class _Arrow(Table):
    @property
    def names(self) -> Collection[Any]:
        return self.native.column_names

    def take(self, rows: NDArray[np.int64], added: Added) -> Any:
        import pyarrow as pa

        taken = type(self.native).from_arrays(
            [take(column, rows) for column in self.native.columns], schema=self.native.schema
        )
        for name, column in added.items():
            taken = taken.append_column(name, pa.array(column))
        return taken


_FRAMES: dict[str, type[_Pandas | _Polars | _Arrow]] = {"pandas": _Pandas, "polars": _Polars, "pyarrow": _Arrow}


def as_table(native: Any) -> Table:
    if type(native) is dict or isinstance(native, Mapping):
        return _Columns(native)
    if isinstance(native, list | tuple):
        return _Rows(native)
    if library(native) in _FRAMES and len(getattr(native, "shape", ())) == 2:
        return _FRAMES[library(native)](native)
    kinds = "a mapping of columns, a list of row dicts, or a pandas, Polars or Arrow table"
    hint = ": call `.collect()` first" if hasattr(native, "collect") else ""
    raise InputError(f"expected {kinds}, not {type(native).__name__}{hint}")

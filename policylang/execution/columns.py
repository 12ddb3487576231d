"""One column from any library, as a NumPy array or a list. No library is imported: the caller brought it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Cells = NDArray[Any] | Sequence[Any]
_WORTH_FACTORISING = 1_000  # below this, a library's own overhead outweighs a dict's


def library(value: object) -> str:
    """The package that a value's class comes from; for a subclass, its base's."""
    homes = (kind.__module__.partition(".")[0] for kind in type(value).__mro__)
    return next((home for home in homes if home in ("pandas", "polars", "pyarrow", "torch")), "")


def is_column(value: object) -> bool:
    is_sized = isinstance(value, Sequence | np.ndarray) or (library(value) and hasattr(value, "__len__"))
    return bool(is_sized) and not isinstance(value, str | bytes) and getattr(value, "ndim", 1) > 0


def cells(column: Any, exact: bool = False) -> Cells:
    """Nulls are NaN in an array and None in a list. With `exact`, integers never pass through floats."""
    if type(column) in (list, np.ndarray):
        return column
    if isinstance(column, np.ma.MaskedArray):
        return np.ma.filled(column.astype(np.float64), np.nan) if _numeric(column) and not exact else column.tolist()
    match library(column):
        case "torch":
            tensor = column.detach().cpu()
            return (tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor).numpy()
        case "pandas" | "polars" if len(column.shape) == 2:  # a frame whose columns are a vector's parts
            return column.to_numpy()
        case "pandas" if hasattr(column.dtype, "pyarrow_dtype"):
            return _arrow_cells(column.array.__arrow_array__(), exact)
        case "pandas":
            if isinstance(column.dtype, np.dtype) and _numeric(column):
                return column.to_numpy()
            if _numeric(column) and not exact:
                return column.to_numpy(np.float64, na_value=np.nan)
            return column.to_numpy(object, na_value=None).tolist()
        case "polars":
            return _polars_cells(column, exact)
        case "pyarrow":
            return _arrow_cells(column, exact)
    return np.asarray(column) if isinstance(column, np.ndarray) else list(column)


def _numeric(column: Any) -> bool:
    return column.dtype.kind in "fiub"


def _polars_cells(column: Any, exact: bool) -> Cells:
    import polars as pl

    dtype, has_nulls = column.dtype, column.null_count() > 0
    if dtype.is_numeric() or dtype == pl.Boolean:
        if not (has_nulls or dtype.is_decimal() or dtype in (pl.Int128, pl.UInt128)):
            return column.to_numpy()
        if not exact:
            return column.cast(pl.Float64).fill_null(np.nan).to_numpy()
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_float() and len(column) and not has_nulls:
        if isinstance(dtype, pl.Array):
            return column.to_numpy()
        if (sizes := column.list.len()).min() == sizes.max() != 0:
            return column.list.to_array(sizes[0]).to_numpy()
    return column.to_list()


def _arrow_cells(column: Any, exact: bool) -> Cells:
    import pyarrow as pa
    import pyarrow.compute as pc

    kind, has_nulls = column.type, column.null_count > 0
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        if not has_nulls:
            return np.asarray(column)
        if not exact:
            return np.asarray(column.cast(pa.float64(), safe=False))
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    if is_list and pa.types.is_floating(kind.value_type) and len(column) and not has_nulls:
        sizes = pc.min_max(pc.list_value_length(column)).as_py()
        if sizes["min"] == sizes["max"]:
            return np.asarray(pc.list_flatten(column)).reshape(len(column), -1)
    return column.to_pylist()


def factorise(column: Any) -> tuple[NDArray[Any], list[Any]] | None:
    """Each row's position among the column's distinct values, and those; None where a dict does as well."""
    if len(column) < _WORTH_FACTORISING or len(getattr(column, "shape", ())) > 1:
        return None
    if type(column) is np.ndarray and column.dtype.kind in "iu":
        lo, hi = int(column.min()), int(column.max())
        if hi - lo < len(column) // 4 and hi < 2**63:
            return column.astype(np.int64, copy=False) - lo, list(range(lo, hi + 1))
        distinct, positions = np.unique(column, return_inverse=True)
        return positions, distinct.tolist()
    match library(column):
        case "pandas" if hasattr(column.dtype, "pyarrow_dtype"):
            return _factorise_arrow(column.array.__arrow_array__())
        case "pandas" if str(column.dtype) != "object":
            positions, distinct = column.factorize()
            return np.where(positions < 0, len(distinct), positions), [*distinct.tolist(), None]
        case "polars":
            return _factorise_polars(column)
        case "pyarrow":
            return _factorise_arrow(column)
    return None


def _factorise_arrow(column: Any) -> tuple[NDArray[Any], list[Any]] | None:
    import pyarrow as pa

    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    is_text = kind in (pa.string(), pa.large_string())
    if not is_text and not pa.types.is_integer(kind):
        return None
    plain = column.cast(pa.large_string() if is_text else kind)
    encoded = (plain.combine_chunks() if isinstance(plain, pa.ChunkedArray) else plain).dictionary_encode()
    positions = encoded.indices.cast(pa.int64()).fill_null(len(encoded.dictionary))
    return np.asarray(positions), [*encoded.dictionary.to_pylist(), None]


def _factorise_polars(column: Any) -> tuple[NDArray[Any], list[Any]] | None:
    import polars as pl

    if column.dtype.is_integer() and not column.null_count():
        return factorise(cells(column, exact=True))
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return None
    if column.dtype == pl.Enum:
        distinct = column.dtype.categories.to_list()
    else:
        own = pl.Categories.random()  # the default ones are shared by every column in the process
        column = (
            column.to_frame().lazy().cast(pl.String).cast(pl.Categorical(own)).collect(engine="streaming").to_series()
        )
        distinct = own.to_series().to_list()
    return column.to_physical().cast(pl.UInt32).fill_null(len(distinct)).to_numpy(), [*distinct, None]


def take(column: Any, rows: NDArray[np.int64]) -> Any:
    """Those rows of a column, as the same kind of column."""
    match library(column):
        case "pandas":
            return column.take(rows)
        case "pyarrow":
            return _take_arrow(column, rows)
        case "polars" | "torch":
            return column[rows]
    return column[rows] if isinstance(column, np.ndarray) else [column[row] for row in rows.tolist()]


def _take_arrow(column: Any, rows: NDArray[np.int64]) -> Any:
    import pyarrow as pa

    try:
        return column.take(rows)
    except pa.ArrowNotImplementedError:  # as for the string views that Polars exports
        return pa.array([column[row].as_py() for row in rows.tolist()], column.type)

"""Reads a column of times as milliseconds since 1970."""

import polars as pl

from policylang.errors import InputError

DAY = 86_400_000
# Only forms that begin with the year: 01/02/2024 is two different days.
_FORMS = ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S%.f%#z", "%Y-%m-%d %H:%M%#z", "%Y-%m-%d")
_EARLIEST, _LATEST = 10**11, 10**13  # 1973 and 2286


def milliseconds(column: pl.Series) -> pl.Series:
    """A time with no zone is UTC. A number counts seconds, or milli-, micro- or nanoseconds, going by its size."""
    if column.dtype in (pl.Datetime, pl.Date):
        return column.dt.epoch("ms")
    if column.dtype.is_numeric():
        text, numbers = column, column.cast(pl.Float64).fill_nan(None)
        filled = numbers.is_not_null()
    else:
        text = column.cast(pl.String).str.strip_chars().replace("", None)
        numbers, filled = text.cast(pl.Float64, strict=False), text.is_not_null()
    scaled = (pl.lit(numbers) * scale for scale in (1e3, 1, 1e-3, 1e-6))
    readings = [
        pl.when(ms.is_between(_EARLIEST, _LATEST, "left")).then(ms.round().cast(pl.Int64, strict=False))
        for ms in scaled
    ]
    times = pl.select(pl.coalesce(readings)).to_series()
    if text.dtype == pl.String:
        text = text.str.replace(r"^(\d{4})[/.](\d+)[/.]", "${1}-${2}-").str.replace(r"(\d)T(\d)", "${1} ${2}")
        text = text.str.replace(r" ?(Z|UTC)$", "")
        text = text.set(~text.str.contains(r"^\d{4}-").fill_null(False), None)
        for form in _FORMS:
            if times.count() < filled.sum():
                times = times.fill_null(text.str.to_datetime(form, time_unit="ms", strict=False).dt.epoch("ms"))
    for row in (times.is_null() & filled).arg_true()[:1]:
        hint = "write it with the year first, like 2024-04-15 21:19:35, or as seconds since 1970"
        raise InputError(f"`{column.name}` is {column[row]!r}, which is not clearly a time: {hint}", column.name, row)
    return times

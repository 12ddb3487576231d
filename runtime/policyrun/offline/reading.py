"""Reads a file of candidates. Its cells are kept as they came; only the columns that are asked for get a type."""

import csv
import gzip
import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from policylang.check.graph import Input
from policylang.diagnostics import listed
from policylang.errors import InputError
from policylang.execution.tables import as_table, missing_column
from policyrun.offline.text_cells import parse_cells

Rows = list[dict[str, Any]]
FORMATS = {".csv": "csv", ".tsv": "csv", ".txt": "csv", ".parquet": "parquet", ".jsonl": "jsonl", ".ndjson": "jsonl"}
DEFAULT_BY = "session"
_SEPARATORS = ",\t;|"


@dataclass(frozen=True)
class DataFile:
    name: str
    table: pl.DataFrame | Rows
    separator: str = ""  # of a CSV file, whose cells are all text
    records: Sequence[int] | pl.Series = ()  # each row's place in the file, from 1, blank ones counted

    def header(self, name: str) -> str | None:
        """The header for a name, whatever its letter case and the spaces around it."""
        headers = list(as_table(self.table).names)
        matches = [name] if name in headers else [h for h in headers if h.strip().casefold() == name.casefold()]
        if len(matches) > 1:
            raise InputError(f"`{name}` could be any of the columns {listed(matches)}", name, part=self.name)
        return matches[0] if matches else None

    def list_column(self, by: str | None) -> str | None:
        return by if by is not None else DEFAULT_BY if self.header(DEFAULT_BY) else None

    def columns(self, items: Sequence[Input], by: str | None = None) -> Any:
        """A table of those inputs and the key, under their declared names. A context may be left out."""
        table = as_table(self.table)
        typed = {item.name: item for item in items}
        # A policy may read no column, and its rows must still be counted.
        columns: dict[str, Any] = {"": range(table.size)}
        for name in [*typed, *([] if by is None else [by])]:
            header, item = self.header(name), typed.get(name)
            if header is not None:
                column = table.column(header)
                columns[name] = parse_cells(column, item, self.separator) if self.separator and item else column
            elif isinstance(self.table, list) and (
                not table.size or (item and item.optional and item.role == "signal")
            ):
                columns[name] = [None] * table.size
            elif item is None or item.role == "signal":
                raise missing_column(name, list(table.names))
        return columns

    @contextmanager
    def naming_rows(self) -> Iterator[None]:
        """Rewords a mistake in the data, so that it names this file and counts rows as people do."""
        try:
            yield
        except InputError as error:
            if error.part:
                raise
            raise error.at(None, self.name + ("" if error.row is None else f", {self.place(error.row)}")) from None

    def place(self, row: int) -> str:
        if not len(self.records):
            return f"row {row + 1}"
        line = self.records[row]
        if isinstance(self.table, pl.DataFrame):  # a quoted cell may hold line breaks
            line += sum(column.str.count_matches("\n").sum() for column in self.table.head(row))
        return f"row {row + 1} (line {line})"


def read_data(path: Path) -> DataFile:
    is_zipped = path.suffix.lower() == ".gz"
    suffix = (path.with_suffix("") if is_zipped else path).suffix.lower()
    if suffix not in FORMATS:
        raise InputError(f"cannot tell the format: name the file {', '.join(FORMATS)}", part=str(path))
    try:
        if FORMATS[suffix] == "parquet":
            return DataFile(str(path), pl.read_parquet(path, glob=False))
        content = gzip.decompress(path.read_bytes()) if is_zipped else path.read_bytes()
        return (_read_csv if FORMATS[suffix] == "csv" else _read_json_lines)(str(path), content)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not UTF-8 text: save the file as UTF-8", part=str(path)) from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error, EOFError, zlib.error, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"cannot be read as {FORMATS[suffix]}: {reason}", part=str(path)) from None


def _read_csv(name: str, content: bytes) -> DataFile:
    text = content.decode("utf-8-sig")
    body = text.lstrip("\r\n")
    if not body:
        raise InputError("the file is empty: it needs at least a header", part=name)
    first_line = body[: body.find("\n") + 1 or None].rstrip("\r\n")
    separator = max(_SEPARATORS, key=lambda mark: len(next(csv.reader([first_line], delimiter=mark))))
    try:
        cells = pl.read_csv(body.encode(), has_header=False, separator=separator, infer_schema=False)
    except pl.exceptions.PolarsError:
        _refuse_ragged_line(name, text, separator)
        raise
    headers = [header or "" for header in cells.row(0)]
    # Spreadsheets leave empty columns at the right, and empty rows anywhere.
    kept = [column for column, header in zip(cells, headers, strict=True) if header or column.count()]
    headers = [column[0] or "" for column in kept]
    for header in headers:
        if headers.count(header) > 1:
            problem = f"two columns are named `{header}`" if header else "several columns have no name"
            raise InputError(f"{problem}: the first line must be a header that names each one", part=name)
    table = pl.DataFrame([column[1:].alias(header) for column, header in zip(kept, headers, strict=True)])
    first = 2 + text.count("\n", 0, len(text) - len(body))
    records = pl.int_range(first, first + len(table), eager=True)
    if table.width > 1 and all(column.has_nulls() for column in table):
        filled = table.select(pl.any_horizontal(pl.all().str.strip_chars().fill_null("") != "")).to_series()
        table, records = table.filter(filled), records.filter(filled)
    return DataFile(name, table, separator, records)


def _refuse_ragged_line(name: str, text: str, separator: str) -> None:
    """Polars does not say which line it stumbled on."""
    reader = csv.reader(text.splitlines(keepends=True), delimiter=separator)
    width = len(next(cells for cells in reader if cells))
    for cells in reader:
        if len(cells) > width:
            problem = f"line {reader.line_num} has {len(cells)} cells, and the header on the first line has {width}"
            raise InputError(problem, part=name)


def _read_json_lines(name: str, content: bytes) -> DataFile:
    rows, records = [], []
    for number, line in enumerate(content.decode("utf-8-sig").split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise InputError(f"line {number} is not JSON: {getattr(error, 'msg', error)}", part=name) from None
        if not isinstance(row, dict):
            raise InputError(f"line {number} is not a JSON object: write one candidate a line", part=name)
        rows.append(row)
        records.append(number)
    return DataFile(name, rows, records=records)

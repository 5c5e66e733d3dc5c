"""Tables as spreadsheets save them: CSV with any usual separator, or xlsx."""

import csv
import io
import math
import re
import unicodedata
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from shapefilters.core.arrays import Floats
from shapefilters.core.errors import BadInput
from shapefilters.io import limits
from shapefilters.io.text import read_bytes, read_text, replacing

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
_SEPARATORS = "\t;|,"  # A comma loses a tie, since it may be the decimal mark.
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", "?", "."}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_MAYBE_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,'’ ])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def key_of(text: str) -> str:
    """Text as it is compared: without regard to letter case, spacing, or how accents are stored."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _require_size(path: str | Path, rows: int, cells: int) -> None:
    if rows > limits.ROWS or cells > limits.CELLS:
        raise BadInput(
            f"{path}: the table is over the limit of {limits.ROWS:,} rows or {limits.CELLS:,} cells. "
            "Delete the rows and columns that it does not use."
        )


def _csv_rows(path: str | Path) -> list[list[str]]:
    def agreement(rows: list[list[str]]) -> int:
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    text = read_text(path) + "\nend"  # An open quote swallows this last row.
    _require_size(path, max(map(text.count, "\r\n")) - 1, max(map(text.count, _SEPARATORS)))
    try:
        readings = (
            list(csv.reader(io.StringIO(text, newline=None), delimiter=mark, skipinitialspace=True))
            for mark in _SEPARATORS
        )
        *rows, last = max(readings, key=agreement)
    except csv.Error as error:
        raise BadInput(f"{path}: this is not a table ({error}).") from None
    if last != ["end"]:
        raise BadInput(f"{path}, row {len(rows) + 1}: a quote is opened and never closed.")
    _require_size(path, len(rows), len(rows) * max(map(len, rows)))
    return rows


def _sheet_rows(path: str | Path, sheet: Any) -> list[list[str]]:
    """The rows, all of one length. The size that a sheet claims is not trusted."""
    sheet.reset_dimensions()
    rows, width = [], 0
    for row in sheet.values:
        rows.append(["" if cell is None else str(cell).removesuffix(" 00:00:00") for cell in row])
        width = max(width, len(row))
        _require_size(path, len(rows), len(rows) * width)
    return [row + [""] * (width - len(row)) for row in rows]


def _xlsx_sheets(path: str | Path) -> Iterator[list[list[str]]]:
    import openpyxl

    data = io.BytesIO(read_bytes(path, limits.TEXT_BYTES))
    try:
        if sum(part.file_size for part in zipfile.ZipFile(data).infolist()) > limits.TEXT_BYTES:
            raise BadInput(
                f"{path}: unpacked, it is over the limit of {limits.TEXT_BYTES // limits.MEGABYTE} MB."
            )
        with warnings.catch_warnings(action="ignore"):  # Of styles and extensions, which hold no values.
            book = openpyxl.load_workbook(data, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            yield from (_sheet_rows(path, sheet) for sheet in book.worksheets)
    except BadInput:
        raise
    except Exception as error:
        raise BadInput(f"{path}: this workbook is damaged ({' '.join(str(error).split())[:200]}).") from None


def read_sheets(path: str | Path) -> Iterator[list[list[str]]]:
    """A workbook's sheets, or a text file as one. Each has every row as trimmed text, empty ones too."""
    for rows in _xlsx_sheets(path) if Path(path).suffix.lower() == ".xlsx" else [_csv_rows(path)]:
        yield [[cell.strip() for cell in row] for row in rows]


@dataclass(frozen=True)
class Table:
    """The rows under a header. Columns are known by the `key_of` their titles."""

    path: Path
    titles: dict[str, str]
    rows: dict[int, dict[str, str]]  # By the row's number in the file.


def read_table(path: str | Path, required: Sequence[Sequence[str]]) -> Table:
    """The table under the first row, on any sheet, that has every required column.

    Each required column lists the titles that it may have, and is known by the first of them.
    """
    for rows in read_sheets(path):
        for number, header in enumerate(rows, 1):
            keys = [key_of(title) for title in header]
            found = {next((title for title in titles if title in keys), ""): titles[0] for titles in required}
            if "" not in found:
                keys = [found.get(key, key) for key in keys]
                return _table(Path(path), keys, header, rows[number:], number + 1)
    wanted = ", ".join(f"'{titles[0]}'" for titles in required)
    raise BadInput(f"{path}: no row has the column titles {wanted}.")


def _table(path: Path, keys: list[str], header: list[str], body: list[list[str]], first: int) -> Table:
    for key, count in Counter(filter(None, keys)).items():
        if count > 1:
            raise BadInput(f"{path}: {count} columns have the title '{key}'. Rename all but one.")
    rows = {}
    for number, cells in enumerate(body, first):
        if any(cells[len(keys) :]):
            raise BadInput(
                f"{path}, row {number}: there are more cells than titles. "
                "Put quotes around a cell that holds the separator."
            )
        if any(cells) and cells != header:
            rows[number] = {
                key: cell for key, cell in zip(keys, cells + [""] * len(keys), strict=False) if key
            }
    return Table(path, {key: title for key, title in zip(keys, header, strict=True) if key}, rows)


def is_missing(cell: str) -> bool:
    return key_of(cell) in _MISSING


def plain_number(cell: str) -> str:
    """A number in ASCII, without its thousands marks where they can be nothing else."""
    text = key_of(cell).replace("−", "-")
    grouped = _GROUPED.fullmatch(text)
    return text.replace(grouped[1], "") if grouped and not _MAYBE_GROUPED.fullmatch(text) else text


def refuse_unclear_marks(marked: Sequence[str]) -> None:
    """Raise BadInput if these numbers share a mark that could group thousands in all of them."""
    if marked and all(map(_MAYBE_GROUPED.fullmatch, marked)):
        raise BadInput(
            f"In '{marked[0]}' the mark may be decimal or group thousands. "
            "Write the numbers with a decimal point and no grouping."
        )


def as_numbers(cells: Sequence[str]) -> Floats | None:
    """One column as numbers, with NaN where one is missing, or None if it holds other text.

    Either decimal mark is read. Raises BadInput where it may instead group thousands.
    """
    texts = [plain_number(cell) for cell in cells]
    present = [text for text in texts if not is_missing(text)]
    if not present or not all(map(_NUMBER.fullmatch, present)):
        return None
    commas, points = ([text for text in present if mark in text] for mark in ",.")
    refuse_unclear_marks(commas)
    refuse_unclear_marks(points if commas else [])
    return np.array([math.nan if is_missing(text) else float(text.replace(",", ".")) for text in texts])


def _cell(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else f"{value:.10g}"
    text = "" if value is None else str(value)
    # A spreadsheet would run such text as a formula. The apostrophe is its own mark for text.
    return f"'{text}" if text.startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(text) else text


def write_table(path: str | Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """Write rows as CSV, with a column for each key that any row has.

    The file is UTF-8. It has a byte-order mark only if it needs one to show rightly in Excel.
    """
    rows = list(rows)
    columns = list(dict.fromkeys(key for row in rows for key in row))
    buffer = io.StringIO()
    csv.writer(buffer).writerows(
        [map(_cell, columns), *([_cell(row.get(column)) for column in columns] for row in rows)]
    )
    text = buffer.getvalue()
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig", errors="replace"))

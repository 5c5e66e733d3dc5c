"""Tables as spreadsheets save them, in CSV with any usual separator or in xlsx, or as a pandas DataFrame."""

import csv
import io
import math
import os
import re
import unicodedata
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from shapefilters.core.arrays import Floats
from shapefilters.core.errors import BadInput
from shapefilters.io import limits
from shapefilters.io.text import read_bytes, read_text, reading, replacing

if TYPE_CHECKING:
    from pandas import DataFrame

TableSource: TypeAlias = "str | Path | DataFrame"

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
_SEPARATORS = "\t;|,"  # A comma loses a tie, since it may be the decimal mark.
_MISSING = re.compile(
    r"[-–—−?. ]*|[#<]?n[./ ]*a[.>]?|n[./] ?[dk]\.?|nan|nat|null|none|missing|unk(nown)?\.?"
    r"|un(determined|specified|bekannt)|indet(\.|erminate)?|k\. ?a\.?|#(value!|div/0!|null!|num!|ref!)"
    r"|not (known|available|applicable|recorded|reported|specified|determined|measured|done)"
)
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_MAYBE_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,'’ ])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_MARKED_AS_TEXT = tuple(f"'{start}" for start in _FORMULA_STARTS)


def key_of(text: str) -> str:
    """Text as it is compared: without regard to letter case, spacing, or how accents are stored."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _require_size(path: str | Path, rows: int, cells: int) -> None:
    if rows > limits.ROWS or cells > limits.CELLS:
        raise BadInput(
            f"{path}: the table is over the limit of {limits.ROWS:,} rows or {limits.CELLS:,} cells. "
            "Delete the rows and columns that it does not use."
        )


def _unmarked(cell: Any) -> Any:
    """A cell without the apostrophe that keeps a spreadsheet from running it."""
    return cell[1:] if isinstance(cell, str) and cell.startswith(_MARKED_AS_TEXT) else cell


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
    return [list(map(_unmarked, row)) for row in rows]


def _typed_cell(value: Any) -> str:
    """A cell that has a type, as the text that a user would type for it."""
    whole = isinstance(value, float | np.floating) and value.is_integer()
    return "" if value is None else str(int(value) if whole else value).removesuffix(" 00:00:00")


def _fill_merged(rows: list[list[str]], sheet: Any) -> None:
    """Give each row of a merged cell its value. openpyxl lists merges only if it loads the whole book."""
    from openpyxl.utils import range_boundaries

    with sheet._get_source() as source:
        merged = [range_boundaries(found.decode()) for found in _MERGED.findall(source.read())]
    filled = dict[int, int]()  # The last row done in each column: a damaged book's merges may overlap.
    for column, top, _, bottom in sorted(merged):
        if filled.get(column, 0) < top <= len(rows) and column <= len(rows[0]):
            filled[column] = bottom
            for row in rows[top:bottom]:
                row[column - 1] = rows[top - 1][column - 1]


def _sheet_rows(path: str | Path, sheet: Any) -> list[list[str]]:
    """The rows, all of one length. The size that a sheet claims is not trusted."""
    sheet.reset_dimensions()
    rows, width = [], 0
    for row in sheet.values:
        rows.append(list(map(_typed_cell, row)))
        width = max(width, len(row))
        _require_size(path, len(rows), len(rows) * width)
    rows = [row + [""] * (width - len(row)) for row in rows]
    _fill_merged(rows, sheet)
    return rows


def _xlsx_sheets(path: str | Path) -> Iterator[list[list[str]]]:
    import openpyxl

    data = io.BytesIO(read_bytes(path, limits.TEXT_BYTES))
    with reading(path, "a workbook"):
        if sum(part.file_size for part in zipfile.ZipFile(data).infolist()) > limits.TEXT_BYTES:
            raise BadInput(
                f"{path}: unpacked, it is over the limit of {limits.TEXT_BYTES // limits.MEGABYTE} MB."
            )
        with warnings.catch_warnings(action="ignore"):  # Of styles and extensions, which hold no values.
            book = openpyxl.load_workbook(data, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            yield from (_sheet_rows(path, sheet) for sheet in book.worksheets)


def _frame_rows(frame: "DataFrame") -> list[list[str]]:
    """A DataFrame's titles and rows. An index that does more than count the rows is a column too."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise BadInput(f"A table must be a file or a pandas DataFrame, not {type(frame).__name__}.")
    titles = [key_of(str(title)) for title in frame.columns]
    if frame.index.name is None and not pd.api.types.is_numeric_dtype(frame.index) and "name" not in titles:
        frame = frame.rename_axis("name") if frame.index.nlevels == 1 else frame
    named = [name for name in frame.index.names if name is not None and key_of(str(name)) not in titles]
    frame = frame.reset_index(named) if named else frame
    cells = frame.astype(object).where(frame.notna(), None).to_numpy()
    return [list(map(_typed_cell, row)) for row in [frame.columns, *cells]]


def path_of(source: TableSource) -> Path | None:
    """A table's file. A DataFrame has none."""
    return Path(source) if isinstance(source, str | os.PathLike) else None


def name_of(source: TableSource) -> str:
    """What a message calls a table."""
    return str(path_of(source) or "The DataFrame")


def read_sheets(source: TableSource) -> Iterator[list[list[str]]]:
    """A workbook's sheets, or any other table as one. Each has every row as trimmed text, empty ones too."""
    if (path := path_of(source)) is None:
        sheets: Iterable[list[list[str]]] = [_frame_rows(source)]
    else:
        sheets = _xlsx_sheets(path) if path.suffix.lower() == ".xlsx" else [_csv_rows(path)]
    for rows in sheets:
        yield [[cell.strip() for cell in row] for row in rows]


@dataclass(frozen=True)
class Table:
    """The rows under a header. Columns are known by the `key_of` their titles."""

    path: Path | None  # None for a DataFrame.
    titles: dict[str, str]
    rows: dict[int, dict[str, str]]  # By the row's number in the file.

    @property
    def name(self) -> str:
        """What a message calls it."""
        return str(self.path or name_of(None))


def read_table(source: TableSource, required: Sequence[Sequence[str]]) -> Table:
    """The table under the first row, on any sheet, that has every required column.

    Each required column lists the titles that it may have, and is known by the first of them.
    """
    for rows in read_sheets(source):
        for number, header in enumerate(rows, 1):
            keys = [key_of(title) for title in header]
            found = {next((title for title in titles if title in keys), ""): titles[0] for titles in required}
            if "" not in found:
                return table_under(source, [found.get(key, key) for key in keys], header, rows, number)
    wanted = ", ".join(f"'{titles[0]}'" for titles in required)
    raise BadInput(f"{name_of(source)}: no row has the column titles {wanted}.")


def table_under(
    source: TableSource, keys: list[str], header: list[str], sheet: list[list[str]], header_row: int
) -> Table:
    """The rows of a sheet below its header, whose number counts from 1. A column with no key is dropped."""
    for key, count in Counter(filter(None, keys)).items():
        if count > 1:
            raise BadInput(f"{name_of(source)}: {count} columns have the title '{key}'. Rename all but one.")
    rows = {}
    for number, cells in enumerate(sheet[header_row:], header_row + 1):
        if any(cells[len(keys) :]):
            raise BadInput(
                f"{name_of(source)}, row {number}: there are more cells than titles. "
                "Put quotes around a cell that holds the separator."
            )
        if any(cells) and cells != sheet[header_row - 1]:
            rows[number] = {
                key: cell for key, cell in zip(keys, cells + [""] * len(keys), strict=False) if key
            }
    return Table(path_of(source), {key: title for key, title in zip(keys, header, strict=True) if key}, rows)


def is_missing(cell: str) -> bool:
    """Whether a cell is one of the usual ways to write that there is no value."""
    return bool(_MISSING.fullmatch(key_of(cell)))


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
    # One such as 1,250.5 shows what the comma means in the others.
    marks = {found[1] for cell in cells if (found := _GROUPED.fullmatch(cell)) and found[3]}
    texts = [t.replace(t[-4], "") if _MAYBE_GROUPED.fullmatch(t) and marks == {t[-4]} else t for t in texts]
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


def read_written_table(path: Path, *, text: Sequence[str] | None) -> "DataFrame":
    """A table of `write_table`. The columns named in `text` stay text, and all do if that is None."""
    import pandas as pd

    kinds = str if text is None else dict.fromkeys(text, str)
    try:
        frame = pd.read_csv(io.StringIO(read_text(path)), dtype=kinds, keep_default_na=False, na_values=[""])
    except ValueError as error:
        raise BadInput(f"{path}: this is not the table that a run wrote ({error}).") from None
    words = frame.select_dtypes(exclude=["number", "bool"])
    return frame.assign(**{title: words[title].map(_unmarked) for title in words}).rename(columns=_unmarked)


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

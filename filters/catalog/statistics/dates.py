"""Cells of a table as dates."""

import re
from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np

from shapefilters.core.arrays import Floats
from shapefilters.core.errors import BadInput
from shapefilters.io.tables import is_missing, key_of

_DATE = re.compile(r"(\d{4}|\d\d?)([-./])(\d\d?)\2(\d{4}|\d\d?)([ t]\d\d?:\d\d.*)?")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAY_ZERO = date(1899, 12, 30)  # Of spreadsheets.


def _month_as_number(text: str) -> str:
    """A date such as `24 mar 2020` as 2020-3-24. Other text stays."""
    found = re.fullmatch(rf"(\d\d?)[-. ]*({'|'.join(_MONTHS)})[a-z]*[-., ]*(\d{{4}})", text)
    return f"{found[3]}-{_MONTHS.index(found[2]) + 1}-{found[1]}" if found else text


def numbers_as_dates(cells: Sequence[str]) -> list[str]:
    """Dates that are written as 20200324, or as a spreadsheet's count of days, as 2020-03-24."""
    counted = (
        str(_DAY_ZERO + timedelta(float(cell))) if re.fullmatch(r"[1-7]\d{4}(\.\d+)?", cell) else cell
        for cell in cells
    )
    return [re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", cell) for cell in counted]


def dates_in(cells: Sequence[str]) -> list[re.Match[str] | None] | None:
    """The parts of each cell's date, or None unless all cells that have a value are dates."""
    found = [_DATE.fullmatch(_month_as_number(key_of(cell))) for cell in cells]
    whole = all(match or is_missing(cell) for match, cell in zip(found, cells, strict=True))
    return found if whole and any(found) else None


def years_since_first(dates: list[re.Match[str] | None]) -> Floats:
    """Dates with the year first, or with the day or the month first if only one of those can be."""
    readings = set()
    dotted = any(found and found[2] == "." for found in dates)
    for order in [(1, 3, 4), (4, 3, 1)] + [(4, 1, 3)] * (not dotted):
        if all(len(found[order[0]]) == 4 for found in dates if found):
            try:
                readings.add(
                    tuple(date(*(int(found[i]) for i in order)) if found else None for found in dates)
                )
            except ValueError:
                continue
    if len(readings) != 1:
        raise BadInput("Its dates are unclear. Write them as 2020-03-24.")
    days = np.array([day.toordinal() if day else np.nan for day in readings.pop()])
    return (days - np.nanmin(days)) / 365.25

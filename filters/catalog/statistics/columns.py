"""What a column of the user's table holds: groups, numbers, or something that is not tested unasked.

No message about a column that is left out quotes a cell, since the report may be passed on.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal

import numpy as np

from shapefilters.catalog.statistics.dates import dates_in, numbers_as_dates, years_since_first
from shapefilters.catalog.statistics.titles import any_of, has_word, meaning_of, words_of
from shapefilters.catalog.statistics.variables import Variable, grouping, meanings
from shapefilters.core.arrays import Floats
from shapefilters.core.errors import BadInput, about
from shapefilters.io.tables import as_numbers, is_missing, key_of
from shapefilters.parameters import suggestion

Kind = Literal["groups", "numbers"]
Rows = Sequence[Mapping[str, str]]

_YEARS_IN = {"years": 1, "months": 1 / 12, "weeks": 7 / 365.25, "days": 1 / 365.25}
_UNITS = meanings(
    {"years": "y yr yrs year yo", "months": "mo mos month", "weeks": "wk wks week", "days": "d day"}
    | dict.fromkeys(["kg", "g", "mg", "lb", "m", "cm", "mm", "ml", "mmhg", "%", "°"], "")
)
_TIME_TITLES = ("time year yr month week day followup follow", r"\w*date datum", "age")
_NO_TIME = re.compile("birth|dob|pack")
_SCAN = "(scan|study|series|exam|examination|visit|cta?|mr[ia]?|cbct|image|imaging|acquisition|untersuchungs)"
_SCAN_DATE = re.compile(f"{_SCAN}*(date|datum)(of)?{_SCAN}*")
_WITH_UNIT = re.compile(r"(.*\d) ?([a-z%°]+)\.?")
_NO_NUMBER = (-9999, -999, -99, -9, 99, 999, 9999)  # What statistics programs let stand for a missing value.
_MOST_CODES = 5
_POSITIVE = {"weight", "mass", "height", "bmi", "bsa"}  # Of which 0 or -1 stands for a missing value.
_LONG_NUMBER = 10_000  # From here on, a whole number with no telling title may be a record's, or a date.


class Unclear(BadInput):
    """A column whose kind the user must name."""


def column_in(rows: Rows, name: str) -> tuple[str, list[str]]:
    """The key of a column that the user has named, and its cells."""
    keys = dict.fromkeys(key for row in rows for key in row)
    if (key := key_of(name)) not in keys:
        hint = suggestion(key, keys) if keys else " Give a table of the cases with --metadata."
        raise BadInput(f"The table has no column '{name.strip()}'.{hint}")
    return key, [row.get(key, "") for row in rows]


def _without_unit(cells: Sequence[str]) -> tuple[Sequence[str], str]:
    """The cells without a unit that follows their numbers, if they have only one, and that unit."""
    found = [
        match if (match := _WITH_UNIT.fullmatch(key_of(c))) and match[2] in _UNITS else None for c in cells
    ]
    units = {_UNITS[match[2]] for match in found if match}
    if len(units) != 1:
        return cells, ""
    return [match[1] if match else cell for match, cell in zip(found, cells, strict=True)], units.pop()


def _numbers(key: str, cells: Sequence[str]) -> Variable | None:
    """The column as numbers, or None if it holds other text."""
    cells, unit = _without_unit(cells)
    if (values := as_numbers(cells)) is None:
        return None
    variable = Variable(key, values, unit=unit or next((_UNITS[w] for w in words_of(key) if w in _UNITS), ""))
    marked = np.array([bool(re.fullmatch(r"[1-9]\d?\.\d{3}", cell)) for cell in cells])
    plain = values[variable.known & ~marked]
    if marked.any() and len(plain) and (plain == plain.round()).all() and plain.min() >= 100:
        raise Unclear("Its points may be decimal or group thousands. Write its numbers with no grouping.")
    suspect = np.isin(values, _NO_NUMBER)
    last = next((word for word in words_of(key)[::-1] if word not in _UNITS), "")
    impossible = values <= 0 if last in _POSITIVE else (values == -1) & (last == "age")
    rest = values[variable.known & ~suspect & ~impossible]
    if len(rest):
        reach = 5 * np.abs(rest).max()
        codes = suspect & ((np.abs(values) > reach) | (values < 0) & (rest.min() >= 0))
        # Measures that were centred, or logarithms, have several such values.
        codes |= impossible & np.isin(values, (0, -1)) & (len(set(values[impossible & ~suspect])) == 1)
        if codes.any():
            remark = f"{values[codes][0]:g} was read as a missing value."
            return replace(variable, values=np.where(codes, np.nan, values), remark=remark)
    return variable


def _is_number(cell: str) -> bool:
    return as_numbers(_without_unit([cell.replace(",", ".")])[0]) is not None


def _looks_like_records(distinct: Floats, count: int, cells: Sequence[str]) -> bool:
    """Whether whole numbers are long, padded with zeros, or merely count the rows."""
    counting = len(distinct) == count > _MOST_CODES and np.ptp(distinct) < 1.3 * count
    padded = any(re.fullmatch(r"0\d+", cell) for cell in cells)
    return bool(counting or padded or distinct[0] >= _LONG_NUMBER)


def _unasked(key: str, cells: Sequence[str]) -> Variable:
    """The column as what its title and its cells show it to be."""
    setting = f'"groups={key}"' if re.search(r"\W", key) else f"groups={key}"
    either = f"Name it in 'groups' (--set {setting}) or in 'covariates'."
    present, meaning = [cell for cell in cells if not is_missing(cell)], meaning_of(key)
    if not present:
        raise Unclear("It is empty.")
    if meaning == "group":
        return grouping(key, cells)
    if meaning in ("date", "remark") or dates_in(cells):
        raise Unclear(f"It holds {'remarks' if meaning == 'remark' else 'dates'}. {either}")
    if (variable := _numbers(key, cells)) is None:
        numbers = [cell for cell in present if _is_number(cell)]
        if len(set(numbers)) > 1 and meaning != "code":
            raise Unclear(f"It mixes numbers with other text, or units. Correct that, or: {either}")
        return grouping(key, cells)
    values = variable.values[variable.known]
    distinct, whole = np.unique(values), (values == values.round()).all()
    if meaning == "measure" or (not meaning and (variable.unit or not whole)):
        return variable
    if (meaning == "code" and (whole or len(distinct) <= _MOST_CODES)) or set(distinct) in ({0, 1}, {1, 2}):
        kept = [cell if known else "" for cell, known in zip(cells, variable.known, strict=True)]
        return replace(grouping(key, kept), remark=variable.remark)
    if not whole and meaning == "code":
        return variable
    if meaning == "identifier" or _looks_like_records(distinct, len(values), present):
        raise Unclear(f"It seems to hold record numbers. {either}")
    if 2 < len(distinct) <= min(_MOST_CODES, len(values) / 2) and 0 <= distinct[0] <= distinct[-1] <= 9:
        raise Unclear(f"Its few whole numbers may be codes or amounts. {either}")
    return variable


def read_column(key: str, cells: Sequence[str], kind: Kind | None = None) -> Variable:
    """A column as groups or as numbers. Unless told which, it raises Unclear where it would have to guess.

    As numbers, dates are the years since the earliest of them.
    """
    if kind is None:
        try:
            return _unasked(key, cells)
        except Unclear:
            raise
        except BadInput:
            raise Unclear("Its marks may be decimal or group thousands. Write plain numbers.") from None
    if kind == "groups":
        return grouping(key, cells)
    with about(f"Column '{key}'"):
        if dates := dates_in(numbers_as_dates(cells) if meaning_of(key) == "date" else cells):
            return Variable(key, years_since_first(dates), unit="years")
        if variable := _numbers(key, cells):
            return variable
    if texts := [cell for cell in cells if not is_missing(cell) and not _is_number(cell)]:
        raise BadInput(f"Column '{key}' should hold numbers, but has '{texts[0]}'.")
    raise BadInput(f"Column '{key}' is empty, or has numbers in several units.")


def scan_dates(rows: Rows) -> list[str]:
    """The columns that are titled like the date of a scan, and not of a birth or an operation."""
    keys = dict.fromkeys(key for row in rows for key in row)
    return [key for key in keys if _SCAN_DATE.fullmatch("".join(words_of(key)))]


def first_times(rows: Rows, keys: Iterable[str]) -> Variable | None:
    """The first of some columns that can be read as times."""
    for key in keys:
        with suppress(BadInput):
            return years_of(rows, key)
    return None


def years_of(rows: Rows, time: str = "auto") -> Variable | None:
    """The time of each row's scan, in years. Auto takes a column of dates or one that is titled like a time.

    A number counts years, unless its title or cells name months, weeks or days. If they name no unit at all,
    the result has none.
    """
    if key_of(time) in ("", "none"):
        return None
    if key_of(time) != "auto":
        found = read_column(*column_in(rows, time), "numbers")
        return replace(found, values=found.values * _YEARS_IN.get(found.unit, 1), unit=found.unit and "years")
    keys = [key for key in dict.fromkeys(key for row in rows for key in row) if not _NO_TIME.search(key)]
    spans, dates, ages = ([key for key in keys if has_word(key, any_of(words))] for words in _TIME_TITLES)
    times, dated = first_times(rows, spans), first_times(rows, scan_dates(rows))
    # Whole years may be rounded, or merely count the visits.
    if times and dated and dated.known[times.known].all() and not (times.values[times.known] % 1).any():
        return dated
    return times or dated or first_times(rows, dates + ages)

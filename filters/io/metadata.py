"""The user's table of cases: which row is about which case."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import PureWindowsPath

from shapefilters.core.errors import BadInput
from shapefilters.io.meshes import mesh_stem, mesh_suffix
from shapefilters.io.tables import Table, TableSource, key_of, name_of, read_sheets, table_under

NAME_TITLES = ("name", "case", "specimen", "patient", "subject", "id", "file", "filename")
# Columns that tell a run how to treat a case.
INSTRUCTIONS = ("include", "exclude", "inlet", "left_limb", "branches", "inlet_cut", "descending_cut")
_FILE_TITLE = re.compile(r"(mesh[ _]?)?(file[ _]?(name)?|path)s?")
_NAMING_TITLE = re.compile("|".join([*NAME_TITLES, "scan", "mesh", "sample", "individual"]))
# Their whole numbers may happen to be those of numbered files.
_AMOUNT_TITLE = re.compile(r"(age|weight|mass|height|score|count|year|month|week|day)s?([\W_].*)?")
_WHOLE_NUMBER = re.compile(r"(\d{1,18})([.,]0+)?")
_RIVAL = 0.8  # A column that names this share of the cases that the best one does could be meant as well.


@dataclass(frozen=True)
class Metadata:
    table: Table  # Its column `name` is the one that names the cases, whatever its title.
    rows: dict[str, int]  # The number of each case's row.
    notes: list[str]  # Names with no case, and cases with no row.


@dataclass(frozen=True)
class _Column:
    """A column in which some cells name cases."""

    sheet: list[list[str]]
    place: int
    header_row: int  # From 1; 0 if no row lies above the first name.
    cases: dict[int, str]  # By the row's number.

    @property
    def title(self) -> str:
        header = self.sheet[self.header_row - 1] if self.header_row else []
        return "".join(header[self.place : self.place + 1])

    @property
    def fit(self) -> int:
        return len(set(self.cases.values()))

    @property
    def names_files(self) -> bool:
        cells = (self.sheet[number - 1][self.place] for number in self.cases)
        return bool(_FILE_TITLE.fullmatch(key_of(self.title))) or all(map(mesh_suffix, cells))

    def contradicts(self, other: "_Column") -> bool:
        """Whether it could name the cases as well as the other does, and gives some row to another case."""
        if self.sheet is not other.sheet or self.fit < max(len(self.cases), _RIVAL * other.fit):
            return False
        if not self.title and _NAMING_TITLE.search(key_of(other.title)):  # R's and pandas' row numbers.
            return False
        if key_of(other.title) == "name" and not _NAMING_TITLE.search(key_of(self.title)):
            return False
        return any(other.cases.get(number, case) != case for number, case in self.cases.items())


def _header_row(above: list[list[str]]) -> int:
    """Among the rows above the first case: the first with a title for names, or else the first full one."""
    filled = [sum(map(bool, row)) for row in above]
    titled = [any(key_of(cell) in NAME_TITLES for cell in row) for row in above]
    widest = max(filled, default=0)
    # The column of names may lack a title, and a line such as "Patient, all" may stand over the table.
    ranks = [
        (t and 2 * n > widest, n >= max(widest - 1, min(widest, 2)))
        for t, n in zip(titled, filled, strict=True)
    ]
    return ranks.index(max(ranks)) + 1 if widest else 0


def _columns(source: TableSource, cases: Sequence[str], files: Mapping[str, str]) -> Iterator[_Column]:
    known = {key_of(name): case for name, case in [*files.items(), *zip(cases, cases, strict=True)]}
    numbered = defaultdict(list)
    for case in cases:
        if whole := _WHOLE_NUMBER.fullmatch(case):
            numbered[int(whole[1])].append(case)

    @cache
    def case_of(cell: str) -> str | None:
        file = PureWindowsPath(cell.strip('"')).name
        for key in map(key_of, (cell, file, mesh_stem(file))):
            if key and key in known:
                return known[key]
        whole = _WHOLE_NUMBER.fullmatch(cell)  # A spreadsheet drops the zeros of 007.
        return alike[0] if whole and len(alike := numbered[int(whole[1])]) == 1 else None

    for sheet in read_sheets(source):
        found: dict[int, dict[int, str]] = defaultdict(dict)
        for number, row in enumerate(sheet, 1):
            for place, cell in enumerate(row):
                if cell and (named := case_of(cell)):
                    found[place][number] = named
        for place, rows in sorted(found.items()):
            first, *later = rows
            if first == 1 and later:  # A title may happen to be the name of a case.
                first = later[0] if rows[1] in map(rows.get, later) else first
            body = {number: case for number, case in rows.items() if number >= first}
            yield _Column(sheet, place, _header_row(sheet[: first - 1]), body)


def _naming_column(columns: list[_Column], table: str) -> _Column:
    """The column that names most cases. One that holds file names goes before all others."""
    most = max(column.fit for column in columns)
    columns = [column for column in columns if 2 * column.fit > most]
    columns = [column for column in columns if column.names_files] or columns
    titles = [*NAME_TITLES[::-1]]
    best = max(
        columns,
        key=lambda c: (
            key_of(c.title) == "name" and c.fit >= _RIVAL * most,
            c.fit,
            titles.index(key_of(c.title)) if key_of(c.title) in titles else -1,
        ),
    )
    for rival in (column for column in columns if column.contradicts(best)):
        raise BadInput(
            f"{table}: the columns '{best.title}' and '{rival.title}' both fit the names of the files, and "
            "give the rows to different cases. Let only one of them hold file names, under the title 'file'."
        )
    if not best.header_row:
        raise BadInput(f"{table}: the columns have no titles. Add a first row that gives them.")
    return best


def read_metadata(
    source: TableSource, cases: Sequence[str], files: Mapping[str, str] | None = None
) -> Metadata:
    """Match rows to cases by the column that holds their names, or those of their `files`.

    The column's title does not matter, and nor do letter case, folder or suffix.
    """
    found = _columns(source, cases, files or {})
    if not (columns := [c for c in found if c.names_files or not _AMOUNT_TITLE.fullmatch(key_of(c.title))]):
        raise BadInput(f"{name_of(source)}: no name in it is that of a case, such as '{cases[0]}'.")
    best = _naming_column(columns, name_of(source))
    header = best.sheet[best.header_row - 1]
    header = [f"table_{title}" if key_of(title) == "name" else title for title in header]
    header += [""] * (best.place + 1 - len(header))
    keys = [key_of(title) for title in header]
    keys[best.place], header[best.place] = "name", best.title
    table = table_under(source, keys, header, best.sheet, best.header_row)
    rows = dict[str, int]()
    for number, case in best.cases.items():
        if rows.setdefault(case, number) != number:
            raise BadInput(f"{table.name}: rows {rows[case]} and {number} are both about '{case}'.")
    strangers = [row["name"] or f"(row {n})" for n, row in table.rows.items() if n not in best.cases]
    short = table.path.name if table.path else "the DataFrame"
    unmatched = {
        f"These names in {short} match no case": strangers,
        f"These cases have no row in {short}": [case for case in cases if case not in rows],
    }
    return Metadata(
        table, rows, [f"{text}: {', '.join(names)}." for text, names in unmatched.items() if names]
    )

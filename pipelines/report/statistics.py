"""The report's sections on tests, prediction and how the table was read."""

from collections.abc import Iterator

from shapefilters.catalog.statistics.variables import Variable, grouping
from shapefilters.core.errors import BadInput
from shapefilters.io.tables import as_numbers
from shapefilters.pipelines.cohort import Cohort
from shapefilters.pipelines.report.parts import Grid, Section

_MOST_GROUPS = 10


def colouring_groups(cohort: Cohort, names: tuple[str, ...]) -> Variable:
    """The column to colour by: one that was tested as groups, or called so, or else any that holds a few."""
    rows = {case.source.name: case.source.metadata for case in cohort.cases}
    columns = {
        key: [rows.get(name, {}).get(key, "") for name in names] for row in rows.values() for key in row
    }
    tests = [test["variable"] for test in cohort.results.get("tests", ()) if test["test"] == "groups"]
    tested = [key for key in columns if key in tests or f"table_{key}" in tests]
    for key in sorted(columns, key=lambda key: (key not in tested, "group" not in key)):
        try:
            named = key in tested or "group" in key or as_numbers(columns[key]) is None
        except BadInput:
            continue
        if named and 1 < len((groups := grouping(key, columns[key])).levels) <= _MOST_GROUPS:
            return groups
    return grouping("", ["cases"] * len(names))


def statistics_sections(cohort: Cohort) -> Iterator[Section]:
    if tests := cohort.results.get("tests"):
        caption = (
            "p is from permutations. p_holm is adjusted for the other variables or, for a pair of groups, "
            "for the other pairs. significant_share is that of the vertices significant at 5%, family-wise."
        )
        yield Section("Groups and covariates", grids=[Grid("Tests", caption, tests)])

"""The report's sections on tests, prediction, asymmetry and how the table was read."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from shapefilters.pipelines.cohort import Cohort
from shapefilters.pipelines.report.parts import Chart, Grid, Section, Series, is_empty
from shapefilters.pipelines.report.views import View

Rows = Sequence[Mapping[str, Any]]

OWN_MAPS = ("discriminant_", "asymmetry_")  # The layers that these sections show, by how their names begin.
_LEADING = (
    "variable",
    "test",
    "groups",
    "effect",
    "adjusted_for",
    "cases",
    "subjects",
    "f",
    "r_squared",
    "p",
    "p_holm",
)
_HEADINGS = {
    "z": "Effect size, Z",
    "df": "Degrees of freedom",
    "error_df": "Error df",
    "sum_of_squares": "Sum of squares",
    "error_sum_of_squares": "Error sum of squares",
    "p_disparity": "p of disparity",
    "low": "95% interval, from",
    "high": "95% interval, to",
    "chance": "By guessing",
}


def _worded(rows: Rows) -> list[dict[str, Any]]:
    return [{_HEADINGS.get(key, key): cell for key, cell in row.items() if key != "map"} for row in rows]


def _tests(title: str, rows: Rows) -> Grid:
    caption = (
        "The adjusted p allows for the other variables or, for a pair of groups, for the other pairs. "
        "Disparity is the variance within each group. Z compares effects between studies."
    )
    leading = [key for key in _LEADING if not all(is_empty(row.get(key)) for row in rows)]
    ordered = [{key: row.get(key) for key in leading} | dict(row) for row in rows]
    return Grid(title, caption, _worded(ordered), leading=len(leading))


def _prediction(results: Mapping[str, Any], maps: Sequence[View]) -> Section:
    text = (
        f"Each case's {results['predicted']} was predicted by a model that had seen no case of its subject, "
        f"in {results['prediction_folds']} folds. The map shows the change that goes with the prediction."
    )
    grids = [Grid("Success", "Balanced accuracy counts every group equally.", _worded(results["prediction"]))]
    if results["confusion"]:
        grids.append(
            Grid("Confusion matrix", "How many of each group were taken for which.", results["confusion"])
        )
    rows, charts = results["predictions"], []
    names, actual = ([row[key] for row in rows] for key in ("name", "actual"))
    if not results["confusion"]:
        series = [Series("cases", actual, [row["predicted"] for row in rows], names)]
        caption = "A perfect prediction would lie on the diagonal."
        charts.append(Chart("prediction", "Prediction", caption, "points", "Actual", "Predicted", series))
    return Section("Prediction", text, charts=charts, grids=grids, maps=maps)


def _asymmetry(results: Mapping[str, Any], maps: Sequence[View]) -> Section:
    text = (
        ""
        if results["symmetry_kind"] == "repeats"
        else (
            "Directional asymmetry is what all subjects share, and fluctuating asymmetry is each one's own. "
        )
    )
    if "repeatability" in results:
        share = 1 - results["repeatability"]
        text += f"Repeated scans show that {share:.1%} of the variance is measurement error."
    else:
        text += "Without repeated scans, fluctuating asymmetry includes the measurement error."
    caption = "A mean square is that of one vertex. Each row is tested against the one below it."
    return Section(
        "Asymmetry and measurement error",
        text,
        grids=[Grid("", caption, _worded(results["asymmetry_anova"]))],
        maps=maps,
    )


def statistics_sections(cohort: Cohort, maps: Mapping[str, View] | None = None) -> Iterator[Section]:
    """`maps` has the views of the layers whose names begin with one of `OWN_MAPS`."""

    def named(start: str) -> list[View]:
        return [view for name, view in (maps or {}).items() if name.startswith(start)]

    results = cohort.results
    grids = [
        _tests(title, results[key])
        for title, key in (("Tests", "tests"), ("Allometry", "allometry_tests"))
        if results.get(key)
    ]
    if results.get("readings"):
        caption = "If a column was misread, name it in 'groups', 'covariates' or 'subject', and run again."
        grids.append(Grid("How each column was read", caption, results["readings"]))
    if grids:
        yield Section("Groups and covariates", grids=grids)
    if "prediction" in results:
        yield _prediction(results, named("discriminant_"))
    if "asymmetry_anova" in results:
        yield _asymmetry(results, named("asymmetry_"))

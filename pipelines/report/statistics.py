"""The report's sections on tests, prediction, asymmetry and how the table was read."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from shapefilters.pipelines.cohort import Cohort
from shapefilters.pipelines.report.parts import Chart, Grid, Section, Series, is_empty
from shapefilters.pipelines.report.views import View

Rows = Sequence[Mapping[str, Any]]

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


def _tests(title: str, rows: Rows) -> Grid:
    caption = (
        "The adjusted p allows for the other variables or, for a pair of groups, for the other pairs. "
        "Disparity is the variance within each group. Z compares effects between studies."
    )
    leading = [key for key in _LEADING if not all(is_empty(row.get(key)) for row in rows)]
    ordered = [
        {key: row.get(key) for key in leading} | {k: c for k, c in row.items() if k != "map"} for row in rows
    ]
    return Grid(title, caption, ordered, leading=len(leading))


def _prediction(results: Mapping[str, Any], maps: Sequence[View]) -> Section:
    text = (
        f"Each case's {results['predicted']} was predicted by a model that had seen no case of its subject, "
        f"in {results['prediction_folds']} folds. The map shows the change that goes with the prediction."
    )
    grids = [Grid("Success", "Balanced accuracy counts every group equally.", results["prediction"])]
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
        else "Directional asymmetry is what all subjects share, and fluctuating asymmetry is each one's own. "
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
        grids=[Grid("", caption, results["asymmetry_anova"])],
        maps=maps,
    )


def statistics_sections(cohort: Cohort, maps: Mapping[str, View]) -> Iterator[Section]:
    """`maps` are by the names of their layers."""

    def named(*starts: str) -> list[View]:
        return [view for name, view in maps.items() if name.startswith(starts)]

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
        tested = named("map_", "allometry")
        text = "Colour shows where the difference is significant at 5%, over all vertices together."
        yield Section("Groups and covariates", text if tested else "", grids=grids, maps=tested)
    if "prediction" in results:
        yield _prediction(results, named("discriminant_"))
    if "asymmetry_anova" in results:
        yield _asymmetry(results, named("asymmetry_"))

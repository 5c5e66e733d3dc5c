"""Which columns of the user's table a run has used. No other may reach a file that is sent on."""

from shapefilters.io.metadata import INSTRUCTIONS
from shapefilters.io.tables import key_of
from shapefilters.pipelines.cohort import Cohort


def used_columns(cohort: Cohort) -> list[str]:
    """The keys of the instructions, and of the columns that a step says it has read or tested."""
    used = set(INSTRUCTIONS)
    for stage in cohort.stages:
        results = stage.get("results", {})
        used |= {*results.get("columns", ()), *(test["variable"] for test in results.get("tests", ()))}
        used |= {key_of(step["values"].get("sidecolumn", "")) for step in stage["steps"]}
    figures = {key for case in cohort.cases for key in case.findings.figures} | {"size"}
    present = dict.fromkeys(key for case in cohort.cases for key in case.source.metadata)
    # A bare name that is also a figure's means the figure.
    return [
        key
        for key in present
        if f"table_{key}" in used or (key in used and (key not in figures or key in INSTRUCTIONS))
    ]

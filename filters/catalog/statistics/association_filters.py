"""Filters that test a cohort's shapes against groups and covariates."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from shapefilters.catalog.statistics.anova import Anova, Permutations, Row, with_holm
from shapefilters.catalog.statistics.columns import Kind
from shapefilters.catalog.statistics.formulas import Formula
from shapefilters.catalog.statistics.lookup import Variables, check_name, listed
from shapefilters.catalog.statistics.responses import Responses
from shapefilters.catalog.statistics.subjects import subjects_of
from shapefilters.catalog.statistics.titles import is_personal
from shapefilters.catalog.statistics.variables import Variable, grouping
from shapefilters.core.errors import BadInput
from shapefilters.document import Document
from shapefilters.findings import Confidential
from shapefilters.io.metadata import read_metadata
from shapefilters.io.tables import key_of, write_table
from shapefilters.parameters import InputFile, InputTable, OutputFile, Seed
from shapefilters.registry import Result, register

_MANY_GROUPS = 5


@register("Attach Table of Cases", cohort=True)
def set_case_metadata(doc: Document, *, table: InputTable = InputTable("")) -> Result:
    """Give each layer its row of a table of groups and covariates, as `--metadata` does in a run.

    The layers keep the columns of an earlier table that this one lacks.

    Args:
        table: A CSV or xlsx file, or in Python a DataFrame, with the layers' names in one of its columns.

    Returns:
        `unmatched`, which lists the names that match no layer and the layers that have no row.
    """
    if not table and table.frame is None:
        raise BadInput("Name the CSV or xlsx file as 'table'.")
    cases = {mesh_id: layer for mesh_id, layer in doc.layers.items() if layer.case}
    names = list(dict.fromkeys(layer.case for layer in cases.values()))
    found = read_metadata(table or table.frame, names or [""])
    for mesh_id, layer in cases.items():
        row = found.table.rows[found.rows[layer.case]] if layer.case in found.rows else {}
        kept = {key: cell for key, cell in layer.metadata.items() if key not in found.table.titles}
        cells = kept | {key: cell for key, cell in row.items() if key != "name"}
        if cells != layer.metadata:
            doc[mesh_id] = replace(layer, metadata=cells)
    return {"unmatched": Confidential(" ".join(found.notes))}


def _asked(formula: str, groups: str, covariates: str) -> tuple[Formula | None, dict[str, Kind]]:
    """The formula, if there is one, and the variables whose kind was named."""
    kinds: dict[str, Kind] = dict.fromkeys(listed(groups), "groups")
    kinds |= dict.fromkeys(listed(covariates), "numbers")
    return Formula(formula) if formula.strip() else None, kinds


def _check_names(values: Mapping[str, Any], table: Mapping[str, Mapping[str, str]]) -> None:
    rows = list(table.values())
    subject = subjects_of(rows, values["subject"])
    model, kinds = _asked(values["formula"], values["groups"], values["covariates"])
    kinds |= dict.fromkeys([*(model.as_groups if model else ()), subject.name if subject else ""], "groups")
    for name in listed(values["groups"]) + (model.names if model else []):
        check_name(rows, name, kinds.get(name))
    for name in listed(values["covariates"]) + listed(values["adjust"]):
        check_name(rows, name, kinds.get(name), lenient=True)


def _excluded(doc: Document, known: Variables, names: list[str], variable: Variable) -> str:
    """How many of a run's cases did not reach the test, by group."""
    rows = {name: known.renamed(row) for name, row in doc.metadata.items()}
    absent = [name for name in rows if name not in names]
    if not variable.levels:
        return str(len(absent) or "")
    groups = grouping(variable.name, [rows.get(name, {}).get(variable.name, "") for name in names + absent])
    counts = groups.counts(slice(len(names), None)) | {"no group": (~groups.known[len(names) :]).sum()}
    return "; ".join(f"{name}: {count}" for name, count in counts.items() if count)


def _mark_copies(doc: Document, responses: Responses) -> list[str]:
    """Give each case that repeats another its `same_as`. Returns a note on them."""
    layers = list(responses.cohort.layers.values())
    copies = [(layers[i], layers[first]) for i, first in enumerate(responses.originals) if first != i]
    for copy, first in copies:
        doc.note(copy, same_as=first.case)
    pairs = ", ".join(f"{copy.case} and {first.case}" for copy, first in copies)
    return [f"These cases are identical, so tests take them as one subject: {pairs}."] * bool(copies)


def _test_columns(anova: Anova, known: Variables, adjusting: list[Variable], reference: str) -> list[Row]:
    """Test every column that can be. Returns the readings of the others."""
    subject, left_out = anova.responses.subject, []
    for name in known.describing:
        if subject and name == subject.name:
            continue
        try:
            variable = known.get(name).with_first(reference)
            cases = variable.known
            count = len(set(zip(anova.responses.subjects[cases], variable.values[cases], strict=True)))
            if not subject and _MANY_GROUPS <= len(variable.levels) < count <= 3 * len(variable.levels):
                anova.notes.append(
                    f"'{name}' has many small groups. If each is one person or animal, no p is right until "
                    f"you set subject={name}."
                )
            if is_personal(name):  # The report would print its values.
                raise BadInput("It may tell who someone is. To test it, name it in 'groups'.")
            if 2 * len(variable.levels) > count:
                raise BadInput("Its values differ too often to be groups.")
            anova.test_variable(variable, adjusting)
        except BadInput as error:
            if all(other.name != name for other in adjusting):
                known.read.pop(name, None)
                left_out.append({"column": name, "read_as": "left out", "remark": str(error)})
            anova.notes.append(f"'{name}' was not tested. {error}")
    return left_out


@register(
    "Test Shape against Groups and Covariates",
    cohort=True,
    precheck=_check_names,
    methods="{% if tests %}{{ response or 'Shape' }}"
    "{{ ' in one region' if testregion != 'all' or regionfile }} was tested against "
    "{{ tests | map(attribute='variable') | unique | join(', ') }}"
    "{% if formula %} in one model, with {{ sums }} sums of squares{% endif %}"
    "{% if adjust %}, adjusted for {{ adjust }},{% endif %} by Goodall's F over {{ permutations }} "
    "permutations of what each variable adds to the model, with Holm's adjustment across variables. "
    "{% if tests | rejectattr('permuted', 'eq', 'cases') | list %}What differs between subjects was tested "
    "on their means, and what changes within a subject against the variation within subjects. {% endif %}"
    "{% if tests | selectattr('spreads', 'eq', 'unequal') | list %}Where the spread was unequal, cases "
    "were weighted by it and F was studentised in each permutation. {% endif %}"
    "Each vertex was tested on the cases that showed it. In the maps, the family-wise error was held at 5% "
    "by the largest statistic over the vertices.{% endif %}",
)
def generate_shape_association_maps(
    doc: Document,
    *,
    groups: str = "auto",
    covariates: str = "auto",
    adjust: str = "",
    permutations: Permutations = 10_000,
    seed: Seed = 0,
    table: OutputFile = OutputFile(""),
    formula: str = "",
    sums: Literal["sequential", "marginal"] = "sequential",
    subject: str = "auto",
    reference: str = "",
    response: str = "",
    testregion: str = "all",
    regionfile: InputFile = InputFile(""),
) -> Result:
    """Test whether shape differs between groups, or changes with a covariate, and map where.

    The visible layers must share their faces and be superimposed. Each variable gets a permutation
    test of the whole shape by Goodall's F, and a layer that is coloured where a vertex is significant
    at 5% with the family-wise error controlled. Red is outward: against the `reference` group or else the
    first by the alphabet, or for one more unit of a covariate. More than two groups are also tested in pairs.

    Args:
        groups: Columns of the table that hold groups, with commas between them. If both this and
            `covariates` are auto, and there is no formula, every column is tested that can be.
        covariates: Columns that hold numbers, figures of `cases.csv`, or `size`.
        adjust: Variables whose effect is removed first.
        permutations: How many. The smallest p is 1 / (permutations + 1).
        seed: The same seed gives the same p.
        table: A CSV file for the tests. Empty for none.
        formula: A model whose terms are tested together, such as `log(size) + sex * species`.
        sums: Whether a formula's term is adjusted for those before it, or for all that do not contain it.
        subject: The column that names each case's person or animal, or `none`. Auto takes one that repeats
            and has a title such as patient, subject or individual, or else pairs names such as a_L and a_R.
        reference: The group that the others are compared with. Empty for `control`, `healthy` or the like.
        response: Values per vertex to test in place of shape, by their name.
        testregion: `all`, the `selection` of the current mesh, an aorta's `branches`, or the name of values
            per vertex that are 1 in the region.
        regionfile: A piece cut from the mean shape, to which the tests are limited.

    Returns:
        `tests`, each with `f`, `r_squared`, `p`, `p_holm` (adjusted for the other variables, or the
        other pairs) and its counts of cases; `mesh_ids` of the maps; `notes` on what was not tested; the
        `columns` that were used, and the `readings` of all. A copy of another case gets `same_as`.
    """
    responses = Responses.of(doc, subject, response, testregion, regionfile)
    model, asked = _asked(formula, groups, covariates)
    known = Variables(doc, responses.cohort, asked)
    anova, left_out = Anova(responses, permutations, seed), []
    adjusting = [known.named(name) for name in listed(adjust)]
    if model:
        kinds: dict[str, Kind] = dict.fromkeys(model.as_groups, "groups")
        kinds |= {responses.subject.name: "groups"} if responses.subject else {}
        variables = {name: known.named(name, kinds.get(name)).with_first(reference) for name in model.names}
        anova.test_formula(model, variables, adjusting, marginal=sums == "marginal")
    elif key_of(groups) == key_of(covariates) == "auto":
        left_out = _test_columns(anova, known, adjusting, reference)
    for name in (name for name in asked if not model or name not in model.names):
        try:
            anova.test_variable(known.get(name).with_first(reference), adjusting)
        except BadInput as error:
            raise BadInput(f"'{name}' cannot be tested. {error}") from None
    main = [row for row in anova.rows if "map" in row]
    with_holm(main)
    for row in main:
        variable = known.read.get(row["variable"]) or Variable("", responses.shown * 0.0)
        row["excluded_cases"] = _excluded(doc, known, responses.cohort.names, variable)
    if reference and all(key_of(reference) not in map(key_of, v.levels) for v in known.read.values()):
        anova.notes.append(f"No group is called '{reference}', so the groups are in their usual order.")
    if found := responses.subject:
        held = f"{len(set(responses.subjects))} subjects of {len(responses.subjects)} cases"
        left_out.insert(
            0, {"column": found.name, "read_as": "subjects", "values": held, "remark": found.remark}
        )
        anova.notes += [f"Subjects were read from '{found.name}'. {found.remark}"] * bool(
            found.remark and anova.rows
        )
    rows = [row | {"response": response} for row in anova.rows] if response else anova.rows
    if table and rows:
        write_table(doc.folder / table, rows)
    remarks = [f"In '{key}', {found.remark}" for key, found in known.read.items() if found.remark]
    return {
        "tests": rows,
        "mesh_ids": [doc.add(layer) for layer in anova.maps],
        "notes": responses.doubts(subject) * bool(rows)
        + anova.notes
        + remarks
        + _mark_copies(doc, responses),
        "columns": known.used,
        "readings": known.readings() + left_out,
    }

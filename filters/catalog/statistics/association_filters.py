"""Filters that ask questions of a cohort's shapes."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Annotated, Any

import numpy as np

from shapefilters.catalog.models.corresponded import Corresponded, painted
from shapefilters.catalog.statistics.variables import Variable, Variables, grouping
from shapefilters.core.arrays import Floats, dots, lengths
from shapefilters.core.colors import NO_VALUE, diverging
from shapefilters.core.errors import BadInput
from shapefilters.core.statistics.association import Association, associate, holm
from shapefilters.document import Document
from shapefilters.io.metadata import read_metadata
from shapefilters.io.tables import key_of, write_table
from shapefilters.layers import Layer
from shapefilters.parameters import InputFile, OutputFile, Range, Seed
from shapefilters.registry import Result, register

ALPHA = 0.05
_MOST_GROUPS_IN_PAIRS = 6


@register("Attach Table of Cases", cohort=True)
def set_case_metadata(doc: Document, *, table: InputFile = InputFile("")) -> Result:
    """Give each layer its row of a table of groups and covariates, as `--metadata` does in a run.

    Args:
        table: A CSV or xlsx file, with the layers' names in a column `name`.

    Returns:
        `unmatched`, which lists the names that match no layer and the layers that have no row.
    """
    if not table:
        raise BadInput("Name the CSV or xlsx file as 'table'.")
    cases = {mesh_id: layer for mesh_id, layer in doc.layers.items() if layer.case}
    found = read_metadata(table, list(dict.fromkeys(layer.case for layer in cases.values())) or [""])
    for mesh_id, layer in cases.items():
        if layer.case in found.rows:
            row = found.table.rows[found.rows[layer.case]]
            doc[mesh_id] = replace(layer, metadata={key: cell for key, cell in row.items() if key != "name"})
    return {"unmatched": " ".join(found.notes)}


@dataclass(frozen=True)
class _Tester:
    doc: Document
    cohort: Corresponded
    known: Variables
    adjusting: list[Variable]
    permutations: int
    seed: int

    def test(self, variable: Variable, pair: tuple[int, ...] = ()) -> tuple[dict[str, Any], Association]:
        """The test of a variable, with its map; or that of two of its groups alone."""
        others = [other for other in self.adjusting if other.name != variable.name]
        cases = np.isfinite(np.sum([variable.values, *(other.values for other in others)], axis=0))
        missing = int((~cases).sum())
        cases &= np.isin(variable.values, pair) if pair else True
        if cases.sum() < 3 or not (term := variable.columns(cases)).size:
            raise BadInput("Too few cases have a value, or all have the same.")
        found = associate(
            self.cohort.shapes if cases.all() else self.cohort.shapes[cases],
            term,
            adjust=np.hstack([other.columns(cases) for other in others]) if others else None,
            observed=None if self.cohort.observed is None else self.cohort.observed[cases],
            permutations=self.permutations,
            seed=self.seed,
            vertex_map=not pair,
        )
        counts = {name: int((variable.values[cases] == i).sum()) for i, name in enumerate(variable.levels)}
        groups = [name for name, count in counts.items() if count]
        row = {
            "variable": variable.name,
            "test": "pair of groups" if pair else "groups" if variable.levels else "regression",
            "groups": "; ".join(f"{name}: {counts[name]}" for name in groups),
            "effect": " less ".join(groups[::-1]) if len(groups) == 2 else "" if groups else "per unit",
            "adjusted_for": ", ".join(other.name for other in others),
            "cases": int(cases.sum()),
            "cases_without_value": missing,
            "excluded_cases": "" if pair else self._excluded(variable),
            "f": found.f,
            "r_squared": found.r_squared,
            "p": found.p,
        }
        return row, found

    def _excluded(self, variable: Variable) -> str:
        """How many of a run's cases did not reach the test, by group."""
        cells = [
            self.known.renamed(row).get(variable.name, "")
            for name, row in self.doc.metadata.items()
            if name not in self.cohort.names
        ]
        if not variable.levels:
            return str(len(cells) or "")
        groups = grouping("", [cell or "no group" for cell in cells])
        return "; ".join(f"{name}: {(groups.values == i).sum()}" for i, name in enumerate(groups.levels))

    def map_of(self, variable: Variable, found: Association) -> Layer:
        """The mean shape, coloured by the effect where that is significant, and grey elsewhere."""
        mean, name = self.cohort.mean, f"map_{variable.name}"
        if len(found.effects) > 1:
            layer = painted(name, mean, f=found.vertex_f, p_familywise=found.vertex_p)
        else:
            outward: Floats = dots(found.effects[0], mean.vertex_normals)
            scalars = {"outward_effect": outward, "effect": lengths(found.effects[0]), "f": found.vertex_f}
            layer = Layer(
                name, mean, scalars=scalars | {"p_familywise": found.vertex_p}, colors=diverging(outward)
            )
        colors = np.where((found.vertex_p <= ALPHA)[:, None], np.asarray(layer.colors), NO_VALUE)
        return replace(layer, colors=colors.astype(np.uint8))


def _listed(names: str) -> list[str]:
    return [] if key_of(names) in ("auto", "none") else [name for name in names.split(",") if name.strip()]


def _with_holm(rows: list[dict[str, Any]]) -> None:
    for row, adjusted in zip(rows, holm(np.array([row["p"] for row in rows])), strict=True):
        row["p_holm"] = float(adjusted)


@register(
    "Test Shape against Groups and Covariates",
    cohort=True,
    algebra=True,
    methods="{% if tests %}Shape was tested against "
    "{{ tests | map(attribute='variable') | unique | join(', ') }}"
    "{% if adjust %}, adjusted for {{ adjust }},{% endif %} by Goodall's F over {{ permutations }} "
    "permutations of reduced-model residuals, with Holm's adjustment across variables. In the maps, the "
    "family-wise error was held at 5% by the largest statistic over the vertices.{% endif %}",
)
def generate_shape_association_maps(
    doc: Document,
    *,
    groups: str = "auto",
    covariates: str = "auto",
    adjust: str = "",
    permutations: Annotated[int, Range(19, 1_000_000)] = 10_000,
    seed: Seed = 0,
    table: OutputFile = OutputFile(""),
) -> Result:
    """Test whether shape differs between groups, or changes with a covariate, and map where.

    The visible layers must share their faces and be superimposed. Each variable gets a permutation
    test of the whole shape by Goodall's F, and a layer that is coloured where a vertex is significant
    at 5% with the family-wise error controlled. Red is outward: in the later of two groups by the
    alphabet, or for one more unit of a covariate. Three to six groups are also tested in pairs.

    Args:
        groups: Columns of the table that hold groups, with commas between them. If both this and
            `covariates` are auto, every column is tested that can be.
        covariates: Columns that hold numbers, figures of `cases.csv`, or `size`.
        adjust: Variables whose effect is removed first.
        permutations: How many. The smallest p is 1 / (permutations + 1).
        seed: The same seed gives the same p.
        table: A CSV file for the tests. Empty for none.

    Returns:
        `tests`, each with `f`, `r_squared`, `p`, `p_holm` (adjusted for the other variables, or the
        other pairs) and its counts of cases; `mesh_ids` of the maps; and `notes` on what was not tested.
    """
    cohort = Corresponded.of(doc)
    known = Variables(doc, cohort)
    asked = [(name, True) for name in _listed(groups)] + [(name, False) for name in _listed(covariates)]
    everything = key_of(groups) == key_of(covariates) == "auto"
    forced = {key_of(name): True for name in _listed(groups)}
    adjusting = [known.get(name, as_groups=forced.get(key_of(name))) for name in _listed(adjust)]
    tester = _Tester(doc, cohort, known, adjusting, permutations, seed)
    rows, main, ids, untested = [], [], [], []
    for name, as_groups in [(name, None) for name in known.columns] if everything else asked:
        try:
            variable = known.get(name, as_groups=as_groups)
            if everything and 2 * len(variable.levels) > np.isfinite(variable.values).sum():
                raise BadInput("Its texts differ too often to be groups.")
            row, found = tester.test(variable)
        except BadInput as error:
            if not everything:
                raise BadInput(f"'{name}' cannot be tested. {error}") from None
            untested.append(f"'{name}' was not tested. {error}")
            continue
        main.append(row | {"significant_share": float(np.mean(found.vertex_p <= ALPHA))})
        ids.append(doc.add(tester.map_of(variable, found)))
        levels = len(variable.levels) * (2 < len(variable.levels) <= _MOST_GROUPS_IN_PAIRS)
        pairs = []
        for pair in combinations(range(levels), 2):
            try:
                pairs.append(tester.test(variable, pair)[0])
            except BadInput as error:
                untested.append(
                    f"{' and '.join(variable.levels[i] for i in pair)} were not compared. {error}"
                )
        _with_holm(pairs)
        rows += [main[-1], *pairs]
    _with_holm(main)
    if table and rows:
        write_table(doc.folder / table, rows)
    return {"tests": rows, "mesh_ids": ids, "notes": untested}

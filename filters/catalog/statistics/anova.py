"""Tests of variables and of a formula's terms, as the rows of `tests.csv` and as maps."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Annotated, Any

import numpy as np

from shapefilters.catalog.statistics.formulas import Formula, Term
from shapefilters.catalog.statistics.responses import ALPHA, Responses
from shapefilters.catalog.statistics.variables import Variable
from shapefilters.core.arrays import Floats, Mask
from shapefilters.core.errors import BadInput, DegenerateInput
from shapefilters.core.statistics.association import Association, holm, permutation_test
from shapefilters.core.statistics.design import Design
from shapefilters.core.statistics.disparity import disparity
from shapefilters.layers import Layer
from shapefilters.parameters import Range

Row = dict[str, Any]
Permutations = Annotated[int, Range(19, 1_000_000)]


def with_holm(rows: Sequence[Row]) -> None:
    """Give rows that are one family of tests their `p_holm`."""
    for row, adjusted in zip(rows, holm(np.array([row["p"] for row in rows])), strict=True):
        row["p_holm"] = float(adjusted)


def _term_of(variable: Variable, cases: Mask) -> Term:
    return Term(variable.name, variable.columns(cases), frozenset([variable.name]), (variable.name,))


@dataclass(frozen=True)
class Question:
    """One term of a model of some of the cases."""

    cases: Mask
    term: Term
    before: Sequence[Term] = ()  # What it is adjusted for.
    after: Sequence[Term] = ()  # What is only taken out of the error.
    groups: Variable | None = None  # The groups that it compares, or whose slopes it does.
    slopes: bool = False

    def of_pair(self, groups: Variable, pair: tuple[int, int]) -> "Question":
        """The same question of two of its groups alone."""
        cases = self.cases & np.isin(groups.values, pair)
        term, *before = (replace(t, columns=t.columns[cases[self.cases]]) for t in [self.term, *self.before])
        return replace(self, cases=cases, term=term, before=before, after=())


@dataclass
class Anova:
    """Gathers the answers to questions about one set of responses."""

    responses: Responses
    permutations: int
    seed: int
    rows: list[Row] = field(default_factory=list)
    maps: list[Layer] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def _design(self, question: Question, within: bool | None = None) -> Design:
        """Subjects are a stratum, so their own terms are left out, unless one of those is tested."""
        subject = self.responses.subject.name if self.responses.subject else None
        own, count = subject in question.term.variables, int(question.cases.sum())

        def joined(terms: Sequence[Term]) -> Floats:
            kept = [term.columns for term in terms if own or subject not in term.variables]
            return np.hstack([np.empty((count, 0)), *kept])

        if count < 3 or not question.term.columns.size:
            raise DegenerateInput("Too few cases have a value, or all have the same.")
        subjects = (self.responses.originals if own else self.responses.subjects)[question.cases]
        return Design.of(
            question.term.columns, joined(question.before), joined(question.after), subjects, within
        )

    def _answer(self, question: Question, design: Design, *, mapped: bool) -> tuple[Row, Association]:
        sample, cases, groups = self.responses.sample, question.cases, question.groups
        whole, options = (
            sample.condensed.of_cases(cases),
            {"permutations": self.permutations, "seed": self.seed},
        )
        found = permutation_test(design, whole, sample.of_cases(cases) if mapped else None, **options)
        counts = groups.counts(cases) if groups else {}
        kind = "interaction" if len(question.term.factors) > 1 else "groups" if groups else "regression"
        effect = " less ".join([*counts][::-1]) if len(counts) == 2 else "per unit" * (kind == "regression")
        subjects = len(np.unique(self.responses.subjects[cases]))
        row: Row = {
            "variable": question.term.name,
            "test": kind,
            "groups": "; ".join(f"{name}: {count}" for name, count in counts.items()),
            "effect": f"slope of {effect}" if question.slopes and effect else effect,
            "adjusted_for": ", ".join(term.name for term in question.before),
            "cases": int(cases.sum()),
            "cases_without_value": int((~cases).sum()),
            "excluded_cases": "",
            "f": found.f,
            "r_squared": found.r_squared,
            "p": found.p,
            "significant_share": float(np.mean(found.vertex_p <= ALPHA)) if mapped else None,
            "p_holm": found.p,
            "z": found.z,
            "df": found.freedom,
            "error_df": found.error_freedom,
            "sum_of_squares": found.sum_of_squares,
            "error_sum_of_squares": found.error_sum_of_squares,
            "subjects": subjects if subjects < cases.sum() else None,
            "permuted": found.stratum,
            "spreads": "unequal" if found.weighted else "pooled",
        }
        if groups and kind == "groups" and design.stratum != "within subjects":
            members = np.eye(len(groups.levels))[groups.values[cases].astype(int)]
            variances, p = disparity(design, whole, members, int(self.responses.region.sum()), **options)
            shown = [f"{n}: {v:.4g}" for n, v in zip(groups.levels, variances, strict=True) if np.isfinite(v)]
            row |= {"disparity": "; ".join(shown), "p_disparity": p}
        return row, found

    def ask(self, question: Question, within: bool | None = None) -> Row:
        """Add a term's row and map, and the rows of its pairs of groups. Returns the first."""
        design = self._design(question, within)
        row, found = self._answer(question, design, mapped=True)
        row["map"] = "map_" + re.sub(r'[*<>"|?]', "_", question.term.name.replace(":", "_x_"))
        self.maps.append(self.responses.map_of(row["map"], found))
        self.rows.append(row)
        if (groups := question.groups) and len(groups.counts(question.cases)) > 2:
            self._compare_pairs(question, groups, row)
        return row

    def _compare_pairs(self, question: Question, groups: Variable, main: Row) -> None:
        present = np.unique(groups.values[question.cases]).astype(int).tolist()
        rows, failures = [], []
        for pair in combinations(present, 2):
            narrow = question.of_pair(groups, pair)
            try:
                row, _ = self._answer(narrow, self._design(narrow), mapped=False)
            except BadInput as error:
                failures.append(f"{' and '.join(groups.levels[i] for i in pair)} were not compared. {error}")
                continue
            kind = "pair of slopes" if question.slopes else "pair of groups"
            rows.append(row | {"test": kind, "cases_without_value": main["cases_without_value"]})
        with_holm(rows)
        self.rows += rows
        self.notes += failures[:3] + [f"Nor were {len(failures) - 3} more pairs."] * (len(failures) > 3)

    def _cases_with(self, variables: Sequence[Variable]) -> Mask:
        return np.all([self.responses.shown, *(variable.known for variable in variables)], axis=0)

    def test_variable(self, variable: Variable, adjusting: Sequence[Variable]) -> list[Row]:
        """Test one variable, given others. Returns its rows, without those of pairs.

        One such as age differs most between subjects, yet changes within them. It is tested both ways.
        """
        others = [other for other in adjusting if other.name != variable.name]
        cases = self._cases_with([variable, *others])
        question = Question(cases, _term_of(variable, cases), [_term_of(other, cases) for other in others])
        question = replace(question, groups=variable if variable.levels else None)
        rows = [self.ask(question)]
        changing = len(set(zip(self.responses.subjects[cases], variable.values[cases], strict=True)))
        if rows[0]["permuted"] == "between subjects" and changing >= 1.5 * rows[0]["subjects"]:
            term = replace(question.term, name=f"{variable.name} within subjects")
            try:
                rows.append(self.ask(replace(question, term=term), within=True))
            except DegenerateInput as error:
                self.notes.append(f"'{term.name}' was not tested. {error}")
        return rows

    def test_formula(
        self, formula: Formula, variables: dict[str, Variable], adjusting: Sequence[Variable], marginal: bool
    ) -> list[Row]:
        """Test each term, given those before it or, if `marginal`, all that do not contain it."""
        others = [other for other in adjusting if other.name not in variables]
        cases = self._cases_with([*variables.values(), *others])
        if cases.sum() < 3:
            raise BadInput(f"Too few cases have a value for every variable of '{formula.text}'.")
        terms, rows = formula.terms(variables, cases), []
        subject = self.responses.subject.name if self.responses.subject else None

        def question_of(term: Term, given: list[Term]) -> Question:
            grouped = [variables[name] for name in term.variables if variables[name].levels]
            return Question(
                cases,
                term,
                [*(_term_of(other, cases) for other in others), *given],
                [other for other in terms if other not in [term, *given]],
                groups=grouped[0] if len(grouped) == 1 and grouped[0].name != subject else None,
                slopes=len(term.factors) > len(grouped) == 1,
            )

        for place, term in enumerate(terms):
            rest = [other for other in terms if not term.factors <= other.factors]
            question = question_of(term, rest if marginal else terms[:place])
            try:
                rows.append(row := self.ask(question))
            except DegenerateInput as error:
                self.notes.append(f"The term '{term.name}' was not tested. {error}")
                continue
            # As in R: the share of all the variance, or of all that in the term's stratum.
            whole = self.responses.sample.condensed.of_cases(cases)
            row["r_squared"] = row["sum_of_squares"] / self._design(question).sum_of_squares(whole)
            if not marginal and len(rest) > place and row["p"] <= ALPHA:
                self._doubt_order(replace(question_of(term, rest), groups=None))
        if not rows:
            raise BadInput(self.notes[-1])
        return rows

    def _doubt_order(self, marginal: Question) -> None:
        """Say so if a term is significant only because it comes before another."""
        try:
            p = self._answer(marginal, self._design(marginal), mapped=False)[1].p
        except DegenerateInput:  # A later term is nested in it.
            return
        if p > ALPHA:
            self.notes.append(
                f"'{marginal.term.name}' is not significant once it is adjusted for the terms after it "
                f"(p = {p:.2g}). Put confounders first in the formula, or set sums=marginal."
            )

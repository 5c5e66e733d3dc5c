"""The steps that a session has applied. A model keeps them as its recipe, to treat new cases alike."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from shapefilters.session.steps import Step


@dataclass(frozen=True)
class History:
    # Each step with every value, and the one case that it was applied to; empty if it was for all.
    entries: tuple[tuple[Step, str], ...] = ()

    def then(self, step: Step, case: str = "") -> "History":
        """The history with one more step. One that chooses or compares layers is no treatment of a case."""
        return self if case and step.layer_ids else History((*self.entries, (step, case)))

    def steps_of(self, cases: Iterable[str] = ("",)) -> tuple[Step, ...]:
        """What was done to most of these cases, without the values that were given to a few alone."""
        courses = [[step for step, case in self.entries if case in ("", own)] for own in cases]
        names = [tuple(step.name for step in course) for course in courses]
        usual = Counter(names).most_common(1)[0][0]
        alike = [course for course, own in zip(courses, names, strict=True) if own == usual]
        return tuple(_as_most(steps) for steps in zip(*alike, strict=True))


def _as_most(steps: tuple[Step, ...]) -> Step:
    """One step for several of a name, with the values that most of them share."""
    given = [(key, value) for step in steps for key, value in step.values.items()]
    uses = Counter(map(repr, given))
    step = replace(steps[0], values=dict(pair for pair in given if 2 * uses[repr(pair)] > len(steps)))
    return replace(step, values=step.complete_values)

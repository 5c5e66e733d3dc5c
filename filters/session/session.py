"""The one way that a filter runs, whoever holds the layers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from shapefilters.document import Document, MeshId
from shapefilters.findings import Findings
from shapefilters.registry import Filter, Result
from shapefilters.session.history import History
from shapefilters.session.memory import Memory
from shapefilters.session.steps import Step

# Takes over a Document's changes. Returns the id that each changed layer has in the host, where it differs.
Commit = Callable[[Document], Mapping[int, int]]


class Applied(NamedTuple):
    step: Step  # With every value that it ran with.
    result: Result  # As the filter returned it, with the host's ids.
    shown: Result  # The same with the figures, status and reason, for a caller who has no `cases.csv`.
    figures: Result  # Those of its results that are no layers.
    warnings: list[str]


def _with_real_ids(value: Any, real: Mapping[int, int]) -> Any:
    """A result in which each MeshId, as a value or as a key, is the id that its layer got in the host."""
    if isinstance(value, dict):
        return {_with_real_ids(key, real): _with_real_ids(item, real) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_real_ids(item, real) for item in value]
    return int(real.get(value, value)) if isinstance(value, MeshId) else value


@dataclass
class Session:
    """All that passes from one filter to the next, beside the layers themselves.

    A host (a MeshSet, MeshLab, a run) lends its layers as a Document, and takes back the changes.
    """

    history: History = field(default_factory=History)
    handed: dict[str, Result] = field(default_factory=dict)  # What each cohort filter last handed on.
    side: dict[type, Any] = field(default_factory=dict)
    findings: dict[str, Findings] = field(default_factory=dict)  # By case.
    # The filters that doubt each case, until a cohort filter has left it out for that.
    objections: dict[str, set[str]] = field(default_factory=dict)
    memory: Memory = field(default_factory=Memory)

    def meet(self, labels: Mapping[int, str]) -> None:
        """See a host's layers. If all are new, as after `clear`, only a model stays of the last study."""
        if not labels.items() & self.memory.labels.items():
            vars(self).update(vars(Session(side=self.side)))
        self.memory.labels = dict(labels)

    def resolved(self, step: Step, doc: Document | None = None) -> Step:
        """The step with every value. One left at auto gets what it takes, unless that layer is gone."""
        if not step.spec:
            return step
        values = step.spec.check(step.values)
        for giver, keys in step.spec.takes.items():
            for key in keys:
                value = self.handed.get(giver, {}).get(key, "auto")
                gone = (
                    doc is not None and step.spec.parameters[key].kind is MeshId and value not in doc.layers
                )
                if values[key] == "auto" and not gone:
                    values[key] = value
        return replace(step, values=step.spec.check(values))

    def _leave_out(self, doc: Document) -> list[str]:
        """Hide the cases in doubt, as a run keeps them out of a cohort. One that is shown again stays in."""
        if not any(self.objections.values()):
            return []
        cohort = doc.cohort(at_least=0)
        doubted = {i: layer for i, layer in cohort.items() if self.objections.get(layer.case)}
        if len(cohort) - len(doubted) < 2:
            return []
        for mesh_id, layer in doubted.items():
            doc[mesh_id] = replace(layer, visible=False)
        return [
            f"{layer.case}: It is in doubt, so it was hidden and left out. Show it again to include it."
            for layer in doubted.values()
        ]

    def apply(
        self, step: Step, doc: Document, commit: Commit = lambda doc: {}, spec: Filter | None = None
    ) -> Applied:
        """Run one of our filters. Nothing is committed or kept if it fails.

        `spec` declares a step that the registry does not have, such as a pipeline in MeshLab's menu.
        """
        step, spec = self.resolved(step, doc), spec or step.declaration
        doc.side, doc.earlier = self.side | {History: self.history}, self.findings
        warnings = self._leave_out(doc) if spec.cohort else []
        case = "" if spec.cohort or doc.current_id not in doc.layers else doc.current.case
        returned = spec(doc, step.values)
        real = commit(doc)
        result = _with_real_ids(returned, real)

        self.side = {kind: value for kind, value in doc.side.items() if kind is not History}
        if step.spec and (case or spec.cohort):
            self.history = self.history.then(step, case)
        if spec.cohort:
            self.handed[spec.name] = {key: result[key] for key in spec.hands_on if key in result}
            self.objections = {}
        self.objections.get(case, set()).discard(spec.name)
        for name, found in doc.findings.items():
            self.findings.setdefault(name, Findings()).add(found)
            if found.reason:
                self.objections.setdefault(name, set()).add(spec.name)
                warnings.append(f"{name}: {found.reason}")
        figures = {key: value for key, value in returned.items() if not isinstance(value, MeshId)}
        if case:
            self.findings.setdefault(case, Findings()).add(Findings(figures))
        shown = _with_real_ids(doc.with_findings(returned, cohort=spec.cohort), real)
        return Applied(step, result, shown, figures, warnings)

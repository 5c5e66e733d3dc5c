"""What is kept out of a model's file, and what the filters say when they lack it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from shapefilters.core.procrustes.generalised import fit_to_mean, spread
from shapefilters.core.transform import transform
from shapefilters.io.models import Study
from shapefilters.io.tables import key_of
from shapefilters.registry import Result
from shapefilters.session.steps import Step

_FEW = 5  # With fewer cases, the mean and the modes leave little doubt of each one's shape.
_COPY = 0.25  # A template this much nearer to one case than the mean is, is that case.


def gives_template(step: Step) -> bool:
    """Whether a step takes the user's own surface as the template."""
    given = step.values.get("templatefile") or step.values.get("givenmesh", "auto") != "auto"
    return step.name == "generate_cohort_template" and bool(given)


def _is_one_case(study: Study) -> bool:
    """Whether the template has the shape of one of the cases, as when no other could be averaged."""
    model = study.model
    if study.template is None or not len(model.scores):
        return False
    template = transform(fit_to_mean(study.template, model.mean), study.template)
    for own in model.scores[np.argsort(-model.scores @ model.project(template))[:_FEW]]:
        case = model.mesh(own).vertices
        gaps = [
            spread(transform(fit_to_mean(shape, case, scaling=True), shape) - case)
            for shape in (template, model.mean)
        ]
        if gaps[0] < _COPY * gaps[1]:
            return True
    return False


def _without_names(stored: Mapping[str, Any], names: Sequence[str]) -> Mapping[str, Any]:
    """A stored step without the text that may name a case. Only a step that a new case repeats keeps any."""
    step = Step(stored["filter"])
    repeated = not step.cohort and not step.name.startswith("save_")

    def is_private(key: str, value: Any) -> bool:
        if step.spec:
            parameter = step.spec.parameters[key]
            return not repeated and issubclass(parameter.kind, str) and not parameter.choices
        text = key_of(value.get("value", "")) if value.get("type", "RichString") == "RichString" else ""
        worded = (name for name in map(key_of, names) if re.search(r"[^\W\d]", name))
        return any(re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", text) for name in worded)

    return {**stored, "values": {k: v for k, v in stored["values"].items() if not is_private(k, v)}}


def publishable(study: Study) -> tuple[Study, list[str]]:
    """The study as its file may hold it, and what the user should know before sharing that."""
    private = study.private_template or _is_one_case(study)
    notes = []
    if private:
        notes.append("The template may be one person's surface, so the model's file does not hold it.")
    if (count := study.model.case_count) < _FEW:
        notes.append(f"The model has only {count} cases, so their shapes can be worked out from its file.")
    steps = tuple(_without_names(step, study.names) for step in study.steps)
    return replace(study, steps=steps, private_template=private), notes


def without_scores(study: Study, consequence: str) -> list[str]:
    """A note, if the cases' scores are not known."""
    known = len(study.model.scores)
    return [] if known else [f"The model's own scores.csv does not lie beside it, so {consequence}."]


def without_template(study: Study) -> list[str]:
    """A note, if the template stayed in the run's folder."""
    lacking = study.private_template and study.template is None
    return ["The model's template is not in its file, so its mean was registered instead."] * lacking


def as_note(notes: Sequence[str]) -> Result:
    """Notes as one case's figure."""
    return {"note": " ".join(notes)} if notes else {}

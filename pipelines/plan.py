"""From a pipeline's name and the user's `--set` values to checked steps."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from shapefilters.catalog.mesh.segmentation_filters import READERS
from shapefilters.core.errors import BadInput, about
from shapefilters.document import MeshId
from shapefilters.parameters import OutputFile, suggestion
from shapefilters.session.steps import Step, read_steps

RUN_WIDE = (
    "method",
    "device",
    "unit",
    "meshformat",
    "subject",
    "time",
    "permutations",
    "response",
    "testregion",
    "regionfile",
    "sidecolumn",
)


def built_in_pipelines() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.mlx"))}


def load_pipeline(name: str) -> list[Step]:
    """The steps of a built-in pipeline, or of an `.mlx` file."""
    known = built_in_pipelines()
    if name not in known and not Path(name).is_file():
        raise BadInput(f"'{name}' is neither a file nor one of {', '.join(known)}.{suggestion(name, known)}")
    return read_steps(known.get(name, name))


def split_settings(line: str) -> list[str]:
    """The `NAME=VALUE` words of one line. Quotes hold spaces together, and a backslash stays as it is."""
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", ""
    return list(words)


def with_settings(steps: Sequence[Step], settings: Sequence[str]) -> list[Step]:
    """The steps with each `NAME=VALUE` or `FILTER.NAME=VALUE` applied. A filter's own value wins."""
    steps = list(steps)
    keys = {setting.partition("=")[0].strip().lower() for setting in settings}
    if "label" in keys and not any("label" in step.parameter_names for step in steps):
        steps.insert(0, Step(READERS[0]))
    if "meshformat" in keys and not any("meshformat" in s.parameter_names and not s.cohort for s in steps):
        steps.append(Step("save_case_mesh", {"folder": OutputFile(""), "world": True}))
    for setting in sorted(settings, key=lambda setting: "." in setting.partition("=")[0]):
        with about(f"--set {setting}"):
            _apply(steps, setting)
    return steps


def _apply(steps: list[Step], setting: str) -> None:
    target, equals, text = setting.partition("=")
    if not equals:
        raise BadInput("write NAME=VALUE.")
    owner, _, key = target.strip().lower().rpartition(".")
    having = [i for i, step in enumerate(steps) if key in step.parameter_names and owner in ("", step.name)]
    if not having:
        known = [f"{step.name}.{name}" if owner else name for step in steps for name in step.parameter_names]
        raise BadInput(f"no step has this parameter.{suggestion(target, known)}")
    names = list(dict.fromkeys(steps[i].name for i in having))
    if key in RUN_WIDE and not owner:
        # MeshLab's filters mean other things by these names, and a step may lack this method.
        ours = [i for i in having if steps[i].spec] or having
        having = [i for i in ours if _offers(steps[i], key, text)] or ours
    elif len(names) > 1 and not _handed_on([steps[i] for i in having], key):
        raise BadInput(
            f"several steps have it. Write one of: {', '.join(f'{name}.{key}' for name in names)}."
        )
    elif len(names) > 1:
        having = having[:1]
    for i in having:
        steps[i] = steps[i].with_value(key, {"value": text})


def _offers(step: Step, key: str, text: str) -> bool:
    choices = step.spec.parameters[key].choices if step.spec else ()
    return not choices or text.strip().lower() in choices


def _handed_on(steps: Sequence[Step], key: str) -> bool:
    """Whether a cohort step decides the value, and the later steps take it from there."""
    first, *later = steps
    return all(
        step.spec and key in step.spec.takes.get(first.name, ()) and step.complete_values[key] == "auto"
        for step in later
    )


def mesh_format(steps: Sequence[Step]) -> str:
    """That of the meshes which a run writes by itself: the last that a step has."""
    return ["ply", *filter(None, (step.complete_values.get("meshformat") for step in steps if step.spec))][-1]


def mesh_roles(steps: Sequence[Step]) -> tuple[str, ...]:
    """What a case's meshes are called if it needs several, such as before and after. Otherwise empty."""
    for step in steps:
        if step.spec:
            ids = {p.default: p.name for p in step.spec.parameters.values() if p.kind is MeshId}
        else:
            ids = {mesh_id: key for key, mesh_id in step.layer_ids.items()}
        if 0 in ids and 1 in ids and not step.cohort:
            return ids[0].removesuffix("mesh"), ids[1].removesuffix("mesh")
        if step.name.startswith(("generate_", "create_", "load_")):
            break  # The script makes its second layer itself.
    return ()

"""The filters, described from their declarations. As a program, this prints `docs/filters.md`."""

import textwrap

from shapefilters.document import MeshId
from shapefilters.parameters import InputFile, InputTable, OutputFile, Parameter
from shapefilters.pipelines.plan import built_in_pipelines, load_pipeline
from shapefilters.registry import Filter, filters
from shapefilters.session import stock
from shapefilters.session.steps import step_named

_KINDS = {
    bool: "true or false",
    int: "integer",
    float: "number",
    str: "text",
    MeshId: "layer id",
    InputFile: "path",
    InputTable: "path",
    OutputFile: "output path",
}


def _kind(parameter: Parameter) -> str:
    return ", ".join(parameter.choices) or _KINDS[parameter.kind] + " or auto" * parameter.auto


def _default(parameter: Parameter) -> str:
    return str(parameter.default).lower() if parameter.kind is bool else str(parameter.default) or '""'


def _paragraphs(spec: Filter) -> list[str]:
    scope = "once on the whole cohort" if spec.cohort else "once for each case"
    texts = [spec.help.short_description or "", *(spec.help.long_description or "").split("\n\n")]
    texts += [f"In MeshLab and in scripts it is “{spec.menu_name}”. A run calls it {scope}."]
    texts += [
        f"Left at auto, {', '.join(f'`{key}`' for key in keys)} take{'s' * (len(keys) == 1)} "
        f"what `{giver}` found earlier."
        for giver, keys in spec.takes.items()
    ]
    return [" ".join(text.split()) for text in texts if text]


def _returns(spec: Filter) -> str:
    return "Returns: " + " ".join(spec.function.__doc__.partition("Returns:")[2].split())  # type: ignore[union-attr]


def overview() -> str:
    """A line for each pipeline and filter."""
    width = max(map(len, filters()))
    lines = [f"  {name:{width}}  {spec.help.short_description}" for name, spec in filters().items()]
    return "\n".join([f"Pipelines: {', '.join(built_in_pipelines())}", "Filters:", *lines])


def describe(name: str) -> str:
    """A built-in pipeline's steps, or a filter's help, for the terminal."""
    if name in built_in_pipelines():
        return "\n".join(
            f"{step.name}({', '.join(f'{key}={value}' for key, value in step.complete_values.items())})"
            for step in load_pipeline(name)
        )
    step = step_named(name)
    if not (spec := step.spec):
        return f"{step.name} is MeshLab's own filter. Its parameters: {', '.join(stock.defaults(step.name))}"
    parameters = "\n".join(
        f"  {p.name} = {_default(p)}  ({_kind(p)})\n{textwrap.indent(textwrap.fill(p.help, 90), ' ' * 6)}"
        for p in spec.parameters.values()
    )
    blocks = [spec.name, *(textwrap.fill(text, 96) for text in _paragraphs(spec))]
    return "\n\n".join(filter(None, [*blocks, parameters, textwrap.fill(_returns(spec), 96)]))


def markdown() -> str:
    """The reference page."""
    blocks = [
        "# Filters",
        "This page is written from the filters' declarations by "
        "`python -m shapefilters.pipelines.reference > docs/filters.md`.",
        "\n".join(
            f"- [`{name}`](#{name}): {spec.help.short_description}" for name, spec in filters().items()
        ),
    ]
    for spec in filters().values():
        blocks += [f"## {spec.name}", *_paragraphs(spec)]
        rows = [f"| `{p.name}` | {_kind(p)} | `{_default(p)}` | {p.help} |" for p in spec.parameters.values()]
        if rows:
            blocks.append(
                "\n".join(["| Parameter | Takes | Default | Meaning |", "|---|---|---|---|", *rows])
            )
        blocks.append(_returns(spec))
    return "\n\n".join(blocks)


if __name__ == "__main__":
    print(markdown())

"""The steps of a script: read, checked, and written back as MeshLab's entries."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from shapefilters.core.errors import BadInput, about
from shapefilters.document import MeshId
from shapefilters.io.scripts import Entry, Param, read_script
from shapefilters.parameters import InputFile, OutputFile, Parameter, suggestion
from shapefilters.registry import Filter, filters
from shapefilters.session import stock

_RICH_TYPES = {bool: "RichBool", MeshId: "RichMesh"}


@dataclass(frozen=True)
class Step:
    """A filter by its Python name, with the values that were given. A stock filter's are XML attributes."""

    name: str
    values: Mapping[str, Any] = field(default_factory=dict)

    @property
    def spec(self) -> Filter | None:
        """Its declaration, or None for a stock filter."""
        return filters().get(self.name)

    @property
    def declaration(self) -> Filter:
        """That of a step which is known to be ours."""
        return filters()[self.name]

    @property
    def complete_values(self) -> Mapping[str, Any]:
        """The given values and, for a filter of ours, the defaults of the rest."""
        return self.spec.check(self.values) if self.spec else self.values

    @property
    def cohort(self) -> bool:
        return bool(self.spec and self.spec.cohort)

    @property
    def parameter_names(self) -> Iterable[str]:
        return self.spec.parameters if self.spec else stock.defaults(self.name)

    @property
    def layer_ids(self) -> dict[str, int]:
        """The layers that its given values name."""
        if self.spec:
            return {key: value for key, value in self.values.items() if isinstance(value, MeshId)}
        return {key: int(v["value"]) for key, v in self.values.items() if v.get("type") == "RichMesh"}

    @property
    def input_files(self) -> list[Path]:
        """The files and folders that it reads."""
        return [Path(value) for value in self.values.values() if isinstance(value, InputFile) and value]

    def with_value(self, key: str, given: stock.Attributes, folder: Path = Path()) -> "Step":
        """The step with one more value, checked. A file to read is looked for from `folder`."""
        if not self.spec:
            if stock.is_layer_id(key, stock.argument(self.name, key, given)):
                given = {**given, "type": "RichMesh"}
            return replace(self, values={**self.values, key: dict(given)})
        if "value" not in given:
            raise BadInput(f"'{key}' has no value.")
        text = given["value"].strip()
        if (
            key in self.spec.parameters
            and (choices := self.spec.parameters[key].choices)
            and text.isdecimal()
        ):
            text = given.get(f"enum_val{text}", choices[int(text)] if int(text) < len(choices) else text)
        return replace(
            self, values={**self.values, key: _confined(self.spec.check({key: text})[key], folder)}
        )

    def entry(self) -> Entry:
        """The step as MeshLab saves it."""
        if not self.spec:
            menu_name = next(menu for menu, name in stock.stock_names().items() if name == self.name)
            return Entry(menu_name, [Param({"name": key, **given}) for key, given in self.values.items()])
        values = self.spec.check(self.values)
        return Entry(
            self.spec.menu_name, [as_param(p, values[p.name]) for p in self.spec.parameters.values()]
        )


def _confined(value: Any, folder: Path) -> Any:
    if isinstance(value, InputFile) and value:
        if not (path := folder / Path(value).expanduser()).exists():
            raise BadInput(f"The file {path} does not exist.")
        return InputFile(path.resolve())
    if isinstance(value, OutputFile) and (Path(value).anchor or any(p[0] == "." for p in Path(value).parts)):
        raise BadInput(f"'{value}' must be a plain path inside the output folder.")
    return value


def as_param(parameter: Parameter, value: Any) -> Param:
    """A value as MeshLab holds it. A number is text, since MeshLab rounds its own and reads a typo as 0."""
    rich_type = "RichString" if parameter.auto else _RICH_TYPES.get(parameter.kind, "RichString")
    attributes = {"type": "RichEnum" if parameter.choices else rich_type, "name": parameter.name}
    attributes["value"] = str(value).lower() if parameter.kind is bool else str(value)
    if choices := parameter.choices:
        attributes |= {"value": str(choices.index(value)), "enum_cardinality": str(len(choices))}
        attributes |= {f"enum_val{index}": choice for index, choice in enumerate(choices)}
    return Param(attributes | {"description": parameter.name, "tooltip": parameter.help})


def step_named(name: str) -> Step:
    """The step for a filter's menu name or Python name, ours or MeshLab's."""
    if name in stock.FORMER_NAMES:
        name, method = stock.FORMER_NAMES[name]
        return Step(name, {"method": {"value": method}} if method else {})
    menu = {spec.menu_name: spec.name for spec in filters().values()} | stock.stock_names()
    if name not in menu and name not in menu.values():
        raise BadInput(f"There is no filter '{name}'.{suggestion(name, [*menu, *menu.values()])}")
    step = Step(menu.get(name, name))
    step.parameter_names  # noqa: B018  (Refuses the stock filters that touch files.)
    return step


def read_steps(path: str | Path) -> list[Step]:
    """The steps of an `.mlx` file, all checked. Files that it names are relative to it."""
    steps = []
    for entry in read_script(path):
        with about(f"{path}, line {entry.line}"):
            step = step_named(entry.name)
        for param in entry.params:
            key = stock.python_key(param.attributes["name"])
            if (step.name, key, param.attributes.get("value")) in stock.FORMER_DEFAULTS:
                continue
            with about(f"{path}, line {param.line}"):
                if key in step.values:
                    raise BadInput(f"'{key}' is given twice.")
                step = step.with_value(key, param.attributes, Path(path).parent)
        steps.append(step)
    if not steps:
        raise BadInput(f"{path}: the script has no filter.")
    return steps

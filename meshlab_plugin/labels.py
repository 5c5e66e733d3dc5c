"""What the menu and the dialogs call things. Scripts keep the titles and the parameters' names."""

import inspect
import re
from functools import cache
from pathlib import Path

from shapefilters.document import MeshId
from shapefilters.parameters import InputFile, OutputFile, Parameter
from shapefilters.pipelines.wording import WORKFLOWS
from shapefilters.registry import Filter, filters

# The submenu of each folder of the catalog, in the order of the work.
_TOPICS = {
    "mesh": "Prepare and compare surfaces",
    "alignment": "Align",
    "registration": "Register to a template",
    "landmarks": "Landmarks",
    "vessels": "Aortas and other vessels",
    "gpsa": "Specimens without landmarks (GPSA)",
    "dental": "Dental arches",
    "models": "Shape models",
    "statistics": "Statistics",
}
# Names that are no plain words, even when they are taken apart.
_FIELDS = {
    "out": "Folder for the results",
    "set": "Other settings",
    "metadata": "Table of cases",
    "beforemesh": "Earlier scan",
    "aftermesh": "Later scan",
    "givenmesh": "Template layer",
    "hidden": "Layers to hide",
    "first": "First mode",
    "when": "Which surfaces",
    "debris": "Drop pieces below this share",
    "pinholes": "Close holes below this share",
    "lining": "Keep the outer surface of a hollow tube",
    "ascases": "Treat the shapes as cases",
    "cfdfolder": "Folder to write in",
    "adjust": "Adjust for",
    "sums": "Sums of squares",
    "seed": "Random seed",
    "device": "Compute on",
    "islands": "Drop far islands too",
    "fittedmesh": "Layer after the fit",
    "anchor": "Measure the cuts from",
    "inletanchor": "Measure the inlet's cut from",
    "trunkanchor": "Measure the far cut from",
    "inlet": "Point near the inlet",
    "limbs": "Match the limbs by",
    "subject": "Column of subjects",
    "time": "Column of times",
    "sidecolumn": "Column of sides",
    "reference": "Reference group",
    "response": "Field in place of shape",
    "predict": "Column to predict",
    "predictfolds": "Folds",
    "allometry": "Compare slopes by",
    "testregion": "Region",
    "tpsfile": "TPS file to write",
    "changefolder": "Folder to write in",
    "changetable": "Table to write",
    "deviations": "Standard deviations",
    "measures": "Ranges of measures",
    "count": "How many",
    "samples": "Random shapes",
    "colorlimit": "End of the colour scale",
    "densevertices": "Copy above so many vertices",
    "resize": "Remove size",
    "inletextension": "Inlet extension (diameters)",
    "outletextension": "Outlet extension (diameters)",
    "beforelandmarks": "Landmarks of the earlier scan",
    "afterlandmarks": "Landmarks of the later scan",
    "leastshown": "Least share of the trunk",
    "beta1": "Adam's β₁",
    "beta2": "Adam's β₂",
    "referencearch": "Size of the reference arch",
}
_FIELDS_OF_A_FIT = {"sourcemesh": "Layer that moves", "referencemesh": "Layer that stays"}
_MORE_WORDS = "moving as by max gamma iterations trim target allowed faults"
_LONGEST = 52  # Letters.


@cache
def _vocabulary() -> frozenset[str]:
    """The words of all filters' help, of which the parameters' names are made."""
    text = " ".join(
        re.sub(r"`.*?`|\w+:|'\w+'", "", spec.function.__doc__ or "") for spec in filters().values()
    )
    return frozenset(re.findall(r"[a-z]{3,}", text.lower()) + _MORE_WORDS.split())


@cache
def _words(name: str) -> tuple[str, ...]:
    """A name as the fewest known words, or empty if it is not made of them."""
    if name in _vocabulary():
        return (name,)
    heads = [name[:cut] for cut in range(len(name) - 1, 1, -1) if name[:cut] in _vocabulary()]
    return min(((head, *rest) for head in heads if (rest := _words(name[len(head) :]))), key=len, default=())


def _topic(spec: Filter) -> str:
    """Its folder of the catalog. A workflow has none."""
    return Path(inspect.getfile(spec.function)).parent.name if spec.name in filters() else ""


def field_label(spec: Filter, parameter: Parameter) -> str:
    """A switch is called by what it does, and any other field by its name, in words."""
    if _topic(spec) in ("alignment", "registration") and parameter.name in _FIELDS_OF_A_FIT:
        return _FIELDS_OF_A_FIT[parameter.name]
    clause = re.split(r"[.,:;](?: |$)", parameter.help)[0].replace("`", "")
    if parameter.kind is bool and parameter.name not in _FIELDS and len(clause) <= _LONGEST:
        return clause
    label = _FIELDS.get(parameter.name) or " ".join(_words(parameter.name) or [parameter.name])
    label = re.sub(r"\bmesh$", "layer", label) if parameter.kind is MeshId else label
    if parameter.kind is OutputFile and parameter.name not in _FIELDS:
        label += " to write in" if browse_for(parameter) == "folder" else " to write"
    elif parameter.kind is float and re.search(r"^[^.;]*\bin mm\b", parameter.help):
        label += " (mm)"
    return label[0].upper() + label[1:]


def browse_for(parameter: Parameter) -> str:
    """What its Browse button chooses: a file to `open` or to `save`, a `folder`, or nothing."""
    if parameter.kind is OutputFile:
        return "folder" if re.search(r"folder$|^out$", parameter.name) else "save"
    return "open" if issubclass(parameter.kind, InputFile) else ""


def menu_group(spec: Filter) -> str:
    """Its submenu. Empty for a workflow, which stands in the menu itself."""
    return _TOPICS.get(_topic(spec), _topic(spec).capitalize())


def menu_label(spec: Filter) -> str:
    return WORKFLOWS.get(spec.name.removeprefix("run_"), spec.title)


def menu_order(spec: Filter) -> tuple[int, str, str]:
    topic = _topic(spec)
    return [*_TOPICS, topic].index(topic), topic, spec.title

"""What the menu, the dialogs and the panel say."""

import re
from itertools import groupby

import numpy as np

from shapefilters.core.colors import diverging
from shapefilters.document import Document
from shapefilters.layers import Layer
from shapefilters.meshlab_plugin import manifest
from shapefilters.meshlab_plugin.summary import panel
from tests.shapes import blob


def text_of(html):
    return " ".join(re.sub(r"<[^>]*>|&nbsp;", " ", html).split())


def test_workflows_come_first_and_every_field_has_a_label_of_its_own():
    entries = manifest.current()["entries"]
    groups = [(group, list(members)) for group, members in groupby(entries, lambda entry: entry["group"])]
    assert len(dict(groups)) == len(groups) and max(len(members) for _, members in groups) <= 16
    assert groups[0] == ("", [entry for entry in entries if entry["name"].startswith("run_")])
    for entry in entries:
        labels = [parameter["label"] for parameter in entry["parameters"]]
        assert len(set(labels)) == len(labels), entry["name"]
        assert not [label for label in labels if re.search(r"\wmesh\b|[a-z]{15}", label)]
    fields = next(entry for entry in entries if entry["name"] == "run_palatal_expansion")["parameters"]
    assert [field["browse"] for field in fields] == ["", "", "folder", "", "open"]


def test_the_panel_has_the_main_figures_with_units_and_the_whole_range_of_a_map():
    mesh, doc = blob(2), Document({})
    values = np.r_[np.linspace(-1, 1, len(mesh.vertices) - 1), 6.53]
    layer = Layer("<b>", mesh, scalars={"signed_distance": values}, colors=diverging(values))
    doc.add(layer.with_frame(world_unit="mm"))
    result = {"gum_likeness": 0.5, "molar_width_change": 4.25, "expansion_percent": 9.5, "mesh_id": 0}
    assert text_of(panel("Title", doc, result, ["a: Look <here>."])).startswith(
        "a: Look &lt;here&gt;. Title Expansion 9.5 % Molar width change 4.25 mm "
        "&lt;b&gt; Signed distance (mm) -1 6.53"
    )

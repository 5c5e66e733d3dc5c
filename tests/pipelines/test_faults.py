"""A faulty mesh gives the clean one's result, in each workflow."""

from itertools import takewhile

import pytest

from shapefilters.catalog.gpsa.specimens import without_scraps
from shapefilters.core.mesh.repair import repair
from shapefilters.document import Document
from shapefilters.findings import Findings
from shapefilters.io.meshes import write_mesh
from shapefilters.layers import Layer
from shapefilters.pipelines.demos._aortas import random_aorta
from shapefilters.pipelines.demos._arches import generate_arch, on_base, parted
from shapefilters.pipelines.plan import load_pipeline
from shapefilters.session.applying import apply_to_case
from tests.commands import cases, command
from tests.faults import ball, half_flipped, hollow, inner_surface, littered, soup, together
from tests.shapes import blob


def figures(steps, *meshes):
    findings = Findings()
    doc = Document({i: Layer(str(i), mesh, case="case") for i, mesh in enumerate(meshes)})
    apply_to_case(doc, steps, findings)
    assert findings.status == "ok", findings.reason
    return findings.figures


def test_aorta():
    aorta = random_aorta(1, voxel=1.8)
    steps = list(takewhile(lambda step: not step.cohort, load_pipeline("aorta_ssm")))
    wall = aorta.mesh()
    inside = together(inner_surface(wall, 1.0), ball(aorta.trunk.points[20], 8))
    clean = figures(steps, inner_surface(wall, 1.0).flipped())  # Of two surfaces, the lumen is measured.
    lengths = [key for key in clean if key.startswith("raw_length")]
    for faulty in (soup(half_flipped(littered(together(wall, inside)))), hollow(wall, 1.0)):
        found = figures(steps, faulty.with_vertices(faulty.vertices / 1000))
        assert found["unit"] == "m" and len(lengths) == 4
        assert [found[key] for key in lengths] == pytest.approx([clean[key] for key in lengths], abs=1.0)


def test_gpsa(tmp_path):
    bone = blob(3)
    meshes = {
        f"other{i}": bone.with_vertices(0.8 * bone.vertices + 0.2 * blob(3, i).vertices) for i in (1, 2)
    }
    meshes |= {
        "clean": bone,
        "cavity": together(bone, ball(bone.centroid, 0.4).flipped()),
        "shell": together(inner_surface(bone, 0.12), bone),
        "littered": soup(half_flipped(littered(bone))),
    }
    for name, mesh in meshes.items():
        write_mesh(tmp_path / "in" / f"{name}.ply", mesh)
    assert command("run", "gpsa", tmp_path / "in", "-o", tmp_path / "out").returncode == 0
    assert cases(tmp_path / "out")["littered"]["scraps_dropped"] == "1"
    psm = cases(tmp_path / "out", "psm.csv", "")["clean"]
    assert max(float(psm[name]) for name in ("cavity", "shell", "littered")) < 1e-4 < float(psm["other1"])


def test_a_small_far_piece_that_many_specimens_have_is_anatomy():
    bone = blob(2)
    pair = together(bone, ball(bone.centroid + 3 * bone.radius, bone.radius / 6))
    for count in (2, 3):
        layers = {i: Layer(str(i), pair if i < count else bone, case=str(i)) for i in range(6)}
        kept = without_scraps(Document(layers), layers)
        assert len(kept[0].mesh.faces) == len((bone if count == 2 else pair).faces)


def test_palatal_expansion():
    arch, steps = generate_arch(0, spacing=0.6).mesh, load_pipeline("palatal_expansion")[:5]
    cast, after = repair(on_base(arch, 8, flare=4)), arch.with_vertices(parted(arch.vertices, 4, 0))
    cavity = ball([*cast.centroid[:2], cast.vertices[:, 2].min() + 4], 3.5)
    faulty = littered(together(together(cast, inner_surface(cast, 1.5)), cavity))
    clean, found = figures(steps, cast, after), figures(steps, faulty, littered(after))
    for key in ("expansion_percent", "canine_width_before", "molar_width_change", "affine_error"):
        assert found[key] == pytest.approx(clean[key], rel=1e-4)

"""Specimens that show less, or more, than the others."""

from functools import cache
from itertools import combinations

import numpy as np
import pytest
from scipy.spatial import procrustes
from scipy.spatial.distance import pdist

from shapefilters.catalog.gpsa.correspondence_filters import generate_gpsa_corresponded_meshes
from shapefilters.catalog.gpsa.metric_filters import get_procrustes_surface_metric_matrix
from shapefilters.catalog.gpsa.prototype_filters import generate_gpsa_prototype
from shapefilters.catalog.models.projection_filters import generate_projection_on_model
from shapefilters.core.arrays import lengths
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.holes import close_holes
from shapefilters.core.mesh.remesh import remesh
from shapefilters.io.meshes import write_mesh
from shapefilters.parameters import InputFile
from shapefilters.pipelines.results import run_pipeline
from tests.crowns import crown, document, reasons
from tests.shapes import blob, sphere

BREAK = -3.6  # A fifth of a bone's length lies below this height.


@cache
def bone(seed):
    """A bent shaft, 12 long, with a head to one side and a flat, wide lower end."""
    head, lower, bow = np.random.default_rng(seed).normal(1, 0.06, 3)
    x, y, z = sphere(4).vertices.T
    width = np.minimum(3, 1 / np.sqrt(1 - 0.999 * z**2)) * 0.5
    top, bottom = head * np.exp(-(((z - 0.85) / 0.2) ** 2)), lower * np.exp(-(((z + 0.85) / 0.2) ** 2))
    across = x * width * (1 + 0.8 * top + 1.6 * bottom) + 1.2 * top
    deep = y * width * (1 + 0.8 * top + 0.5 * bottom) + 0.9 * bow * z**2 * (1 - 0.5 * z)
    return remesh(sphere(4).with_vertices(np.column_stack([across, deep, 6 * z])), 1500)


def broken(mesh, *, closed):
    cut = mesh.submesh(mesh.face_centres[:, 2] > BREAK)[0]
    cut = cut.with_vertices(np.where(cut.on_rim[:, None] & [False, False, True], BREAK, cut.vertices))
    return close_holes(cut, cut.rims) if closed else cut


def together(*meshes):
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
    faces = [mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)]
    return Mesh(np.vstack([mesh.vertices for mesh in meshes]), np.vstack(faces))


def analysed(meshes):
    """The Document, the result, each specimen's size, the metric of all pairs, and the fitted layers."""
    doc = document(meshes)
    result = generate_gpsa_prototype(doc)
    sizes = [doc.findings[f"s{i}"].figures["size"] for i in range(len(meshes))]
    psm = get_procrustes_surface_metric_matrix(doc)["psm_matrix"]
    return doc, result, sizes, psm, [doc[i] for i in generate_gpsa_corresponded_meshes(doc)["mesh_ids"]]


def test_a_broken_bone_has_the_size_and_shape_of_its_whole_twin():
    twins = {5: 1, 6: 2}
    doc, _, sizes, psm, layers = analysed(
        [*map(bone, range(5)), broken(bone(1), closed=False), broken(bone(2), closed=True)]
    )
    assert not reasons(doc)
    for part, whole in twins.items():
        assert sizes[part] == pytest.approx(sizes[whole], rel=0.02)
        assert psm[part, whole] < 0.7 * np.median(psm[:5, :5][np.triu_indices(5, 1)])
        heights, observed = layers[whole].mesh.vertices[:, 2], layers[part].scalars["observed"] == 1
        assert not observed[heights < BREAK - 0.5].any() and observed[heights > BREAK + 0.5].all()
        assert lengths(layers[part].mesh.vertices - layers[whole].mesh.vertices).mean() < 0.15


def test_scores_of_fragments_are_those_of_an_ordinary_procrustes_analysis(tmp_path):
    stout = bone(4).with_vertices(bone(4).vertices * [1.25, 1.25, 1])
    for k, mesh in enumerate([*map(bone, range(4)), broken(stout, closed=False)]):
        write_mesh(tmp_path / "in" / f"s{k}.ply", mesh)
    run = run_pipeline("gpsa", tmp_path / "in", tmp_path / "out")
    assert len(run.names) == 5 and run.observed[4].mean() < 0.85
    ordinary = [np.sqrt(procrustes(a, b)[2]) for a, b in combinations(run.shapes, 2)]
    ratios = pdist(run.scores) / ordinary
    np.testing.assert_allclose(ratios, ratios.mean(), rtol=0.003)

    projected = generate_projection_on_model(document([mesh]), model=InputFile(tmp_path / "out" / "model.h5"))
    np.testing.assert_allclose(projected["scores"], run.scores.iloc[4], atol=0.02 * run.scores["pc1"].std())


def test_a_scan_of_the_outside_equals_a_ct_of_the_same_specimen():
    def hollow(mesh):
        return together(mesh, mesh.with_vertices(0.8 * mesh.vertices).flipped())

    shapes = [blob(3).with_vertices(blob(3).vertices * [1 + 0.06 * k, 1, 1 - 0.04 * k]) for k in range(3)]
    doc, result, sizes, psm, _ = analysed([*map(hollow, shapes), *shapes])
    assert result["outside"] and not reasons(doc)
    np.testing.assert_allclose(sizes[:3], sizes[3:], rtol=0.005)
    assert psm[:3, 3:].diagonal().max() < 0.2 * psm[0, 1]


def with_second_part(mesh, scale):
    return together(mesh, mesh.with_vertices(scale * mesh.vertices + [14, 0, 0]))


def test_a_second_part_stays_in_every_specimen(tmp_path):
    for k, scale in enumerate([0.42, 0.44, 0.46, 0.48]):
        write_mesh(tmp_path / "in" / f"s{k}.ply", with_second_part(crown(0), scale))
    run = run_pipeline("gpsa", tmp_path / "in", tmp_path / "out")
    assert len(run.names) == 4 and Mesh(run.shapes[0], run.faces).components.max() == 1
    assert run.observed.mean(axis=1).min() > 0.97
    assert abs(np.corrcoef(run.scores["pc1"], range(4))[0, 1]) > 0.99


def test_a_part_that_the_others_lack_is_a_reason_for_review():
    doc = document([crown(0), crown(1), crown(2), with_second_part(crown(3), 0.25)])  # Over a scrap.
    generate_gpsa_prototype(doc)
    assert list(reasons(doc)) == ["s3"] and "separate part" in reasons(doc)["s3"]

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

import shapefilters
from shapefilters.catalog.gpsa.correspondence_filters import generate_gpsa_corresponded_meshes
from shapefilters.catalog.gpsa.metric_filters import get_procrustes_surface_metric_matrix
from shapefilters.catalog.gpsa.prototype_filters import (
    compute_coord_by_gpsa_prototype_update,
    generate_gpsa_prototype,
    generate_working_copy,
)
from shapefilters.catalog.gpsa.specimens import PrototypeFit
from shapefilters.core.arrays import lengths
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.quality import folds, self_intersections
from shapefilters.core.mesh.split import split_edges
from shapefilters.core.procrustes.generalised import spread
from shapefilters.core.search import Tree
from shapefilters.core.transform import compose, scale_of, transform
from shapefilters.document import Document
from shapefilters.layers import Layer
from tests.commands import cases
from tests.crowns import crown, cusp_tips, document, mirrored, reasons, with_hole
from tests.meshsets import meshset, world
from tests.shapes import blob, random_pose, shuffled, sphere

SEEDS = range(5)


def scaled(mesh, factor):
    return mesh.with_vertices(mesh.vertices * factor)


@cache
def _analysed(**values):
    doc = document([crown(seed) for seed in SEEDS])
    return doc, generate_gpsa_prototype(doc, **values)


def analysed(**values):
    """A Document of five superimposed crowns and their prototype, which is layer 5."""
    doc, result = _analysed(**values)
    return Document(dict(doc.layers)), result


def tips_in_world(doc):
    return np.array([transform(doc[seed].matrix, cusp_tips(seed)) for seed in SEEDS])


@pytest.mark.parametrize("method", ["default", "published"])
def test_specimens_are_superimposed_from_any_pose(method):
    doc, result = analysed(method=method)
    prototype = doc[result["mesh_id"]]
    assert not reasons(_analysed(method=method)[0])
    assert not prototype.case
    assert all(doc[seed].visible and np.linalg.det(doc[seed].matrix) > 0 for seed in SEEDS)
    assert lengths(tips_in_world(doc) - tips_in_world(doc).mean(axis=0)).mean() < 0.07 * prototype.mesh.radius
    doc[5] = replace(prototype, case="prototype")
    if method == "default":  # The prototype is its own fit, and shows all of itself.
        fit, vertices = doc[0].side[PrototypeFit], prototype.mesh.vertices
        doc[5] = doc[5].with_side(replace(fit, vertices=vertices, observed=np.ones(len(vertices), bool)))
    expected = get_procrustes_surface_metric_matrix(doc, method=method)["psm_matrix"][5, :5]
    np.testing.assert_allclose(result["psm"], expected, rtol=1e-3)


def test_the_prototype_is_clean_and_has_the_mean_area():
    doc, result = analysed()
    prototype = doc[result["mesh_id"]].mesh
    assert not len(folds(prototype)) and not self_intersections(prototype).any()
    assert prototype.area == pytest.approx(np.mean([doc[seed].world.area for seed in SEEDS]), rel=0.03)


def test_size_is_removed_or_kept():
    doc, _ = analysed()
    layers = [doc[i] for i in generate_gpsa_corresponded_meshes(doc)["mesh_ids"]]
    sizes = [found.figures["size"] for found in _analysed()[0].findings.values()]
    np.testing.assert_allclose(sizes, [spread(layer.mesh.vertices) for layer in layers])
    np.testing.assert_allclose(sizes, [crown(seed).radius for seed in SEEDS], rtol=0.015)
    np.testing.assert_allclose([spread(layer.world.vertices) for layer in layers], np.mean(sizes), rtol=1e-3)
    assert np.ptp([spread(layer.world.vertices) for layer in layers]) < 1e-9
    doc, _ = analysed(removesize=False)
    ids = generate_gpsa_corresponded_meshes(doc)["mesh_ids"]
    np.testing.assert_allclose([scale_of(doc[i].matrix) for i in [*SEEDS, *ids]], 1)


def test_distances_do_not_depend_on_the_start():
    distances = []
    for values in {"startmesh": 1}, {"startname": "S3"}:
        doc, result = analysed(**values)
        assert result["start"] in ("s1", "s3")
        ids = generate_gpsa_corresponded_meshes(doc)["mesh_ids"]
        distances.append(pdist([doc[i].world.vertices.ravel() for i in ids]))
    assert np.corrcoef(distances)[0, 1] > 0.99


def test_faulty_files_in_another_unit_give_the_same_distances():
    def soup(mesh):
        return Mesh(mesh.vertices[mesh.faces.ravel()], np.arange(mesh.faces.size).reshape(-1, 3))

    faults = [soup, Mesh.flipped, shuffled, lambda m: m.transformed(random_pose(9, 1e5)), lambda m: m]
    doc = document([scaled(fault(crown(seed)), 1e-3) for seed, fault in zip(SEEDS, faults, strict=True)])
    np.testing.assert_allclose(1e3 * generate_gpsa_prototype(doc)["psm"], analysed()[1]["psm"], rtol=0.05)


@pytest.mark.parametrize(("factor", "removesize"), [(1e-3, False), (1e3, True)])
def test_one_specimen_in_metres_or_microns_gives_the_clean_result(factor, removesize):
    doc = document([scaled(crown(seed), factor if seed == 2 else 1) for seed in SEEDS])
    psm = generate_gpsa_prototype(doc, removesize=removesize)["psm"]
    np.testing.assert_allclose(psm, analysed(removesize=removesize)[1]["psm"], rtol=0.01)
    assert not reasons(doc) and doc.findings["s2"].figures["unit_factor"] == 1 / factor
    assert doc.findings["s2"].figures["size"] == pytest.approx(
        _analysed()[0].findings["s2"].figures["size"], rel=1e-4
    )


def test_copies_of_one_shape_give_that_shape():
    dense = split_edges(blob(4), blob(4).vertices[blob(4).edges[:, 0], 0] > 0.5)
    doc = document([blob(4), scaled(dense, 2), shuffled(scaled(blob(4), 0.7))])
    assert generate_gpsa_prototype(doc)["psm"].max() < 0.002 * doc[0].world.radius


def test_doubted_specimens_are_named_and_have_no_part_in_the_prototype():
    cut = crown(7).submesh(crown(7).face_centres[:, 0] < 1.5)[0]
    ellipsoid = scaled(sphere(3), [5, 4, 3])
    odd = {"mirrored": mirrored(crown(5)), "times": scaled(crown(6), 10), "broken": cut, "pose": ellipsoid}
    doc = document([*(crown(seed) for seed in SEEDS), *odd.values(), Mesh(crown(8).vertices)])
    result = generate_gpsa_prototype(doc)
    assert list(reasons(doc)) == ["s9", "s5", "s6", "s7", "s8"]
    for case, word in enumerate([*odd, "point cloud"], 5):
        assert word in reasons(doc)[f"s{case}"]
    assert all(np.linalg.det(doc[i].matrix) > 0 for i in range(9))
    np.testing.assert_allclose(result["psm"][:5], analysed()[1]["psm"], rtol=0.05)


def test_scraps_among_the_specimens_stop_no_other():
    corners = np.array([[0.0, 0, 0], [9, 0, 0], [0, 7, 0], [0, 0, 5]])
    triangle, thread = Mesh(corners[:3], [[0, 1, 2]]), Mesh(corners[:3] * [1, 1e-9, 1], [[0, 1, 2]])
    tetrahedron = Mesh(corners, [[0, 2, 1], [0, 1, 3], [1, 2, 3], [0, 3, 2]])
    doc = document([*(crown(seed) for seed in range(4)), triangle, thread, tetrahedron])
    assert np.isfinite(generate_gpsa_prototype(doc)["psm"]).all()
    assert sorted(reasons(doc)) == ["s4", "s5", "s6"]


def test_a_coarse_cohort_gets_a_prototype():
    doc = document([blob(1), scaled(blob(1), 1.5)])
    assert generate_gpsa_prototype(doc)["psm"].max() < 0.01 * doc[0].world.radius


def test_an_unusual_shape_alone_is_no_reason_for_doubt():
    doc = document([crown(0), crown(1), crown(2), scaled(crown(3), [3.0, 2, 2.6])])
    generate_gpsa_prototype(doc)
    assert not reasons(doc)


@pytest.mark.parametrize(
    ("flipped", "values"),
    [({1}, {"mirror": "always"}), ({0, 4}, {"sidecolumn": "Side"}), ({0, 2, 4}, {})],
    ids=["on request", "by a column", "both sides common"],
)
def test_sides_are_pooled(flipped, values):
    seeds = range(max(5, 2 * len(flipped)))
    doc = document([mirrored(crown(seed)) if seed in flipped else crown(seed) for seed in seeds])
    for seed in seeds:
        doc[seed] = replace(
            doc[seed], metadata={"side": "L" if seed in flipped else ["right", "R"][seed % 2]}
        )
    result = generate_gpsa_prototype(doc, **values)
    assert result["pooled"] and not reasons(doc)
    assert {seed for seed in seeds if doc.findings[f"s{seed}"].figures["mirrored"]} in (
        flipped,
        {*seeds} - flipped,
    )
    assert result["psm"].max() < 1.5 * analysed()[1]["psm"].max()


def test_symmetric_shapes_keep_the_pose_of_their_files_or_of_their_landmarks():
    shapes = [scaled(sphere(3), axes) for axes in ([3, 2, 1], [3.2, 2, 1.1], [2.9, 2.1, 1])]
    doc = document(shapes, posed=False)
    generate_gpsa_prototype(doc)
    seeded = document(shapes)
    for i, shape in enumerate(shapes):
        seeded[i] = replace(seeded[i], landmarks=shape.vertices[[0, 3, 5, 9]])
    generate_gpsa_prototype(seeded)
    for found in doc, seeded:
        assert not reasons(found)
        assert max(lengths(found[i].world.vertices - found[0].world.vertices).max() for i in (1, 2)) < 0.3


def test_corresponded_layers_lie_on_their_specimens_and_mark_holes():
    centre = crown(1).vertices[500]
    doc = document([crown(0), with_hole(crown(1), centre, 1.5), crown(2)])
    prototype = doc[generate_gpsa_prototype(doc)["mesh_id"]].mesh
    layers = [doc[i] for i in generate_gpsa_corresponded_meshes(doc)["mesh_ids"]]
    assert not any(doc[i].visible for i in range(3))
    for i, layer in enumerate(layers):
        assert layer.case == f"s{i}" and layer.mesh.faces is prototype.faces
        gaps = Tree(crown(i)).nearest(layer.mesh.vertices).distance
        assert gaps[layer.scalars["observed"] == 1].max() < 0.01 * prototype.radius
        assert spread(layer.world.vertices) == pytest.approx(spread(prototype.vertices))
    over_hole = lengths(layers[1].mesh.vertices - centre) < 1
    assert over_hole.any() and not layers[1].scalars["observed"][over_hole].any()
    assert layers[0].scalars["observed"][over_hole].all()


@pytest.mark.parametrize("method", ["default", "published"])
def test_a_newcomer_in_any_pose_gets_the_fit_that_it_would_have_had(method):
    doc, result = analysed(method=method)
    member = doc[generate_gpsa_corresponded_meshes(doc, method=method)["mesh_ids"][2]]
    alone = Document({0: Layer("new", crown(2), random_pose(1), case="new"), 1: doc[result["mesh_id"]]})
    (new,) = generate_gpsa_corresponded_meshes(alone, prototypemesh=1, method=method)["mesh_ids"]
    assert not reasons(alone)
    assert lengths(alone[new].world.vertices - member.world.vertices).mean() < 0.015 * member.world.radius


@pytest.mark.parametrize("pooled", [False, True])
def test_a_mirrored_newcomer_is_doubted_unless_sides_were_pooled(pooled):
    doc = Document({0: Layer("new", mirrored(crown(6)), case="new"), 1: analysed()[0][5]})
    generate_gpsa_corresponded_meshes(doc, pooled=pooled)
    assert doc.findings["new"].figures["mirrored"] == pooled
    assert ("mirrored" in doc.findings["new"].reason) != pooled


@pytest.mark.parametrize("method", ["default", "published"])
def test_the_update_moves_the_prototype_to_the_mean(method):
    ms = meshset(prototype=sphere(3), small=scaled(sphere(3), 1.1), large=scaled(sphere(3), 1.3))
    result = shapefilters.compute_coord_by_gpsa_prototype_update(ms, prototypemesh=0, method=method)
    np.testing.assert_allclose(lengths(world(ms, result["mesh_id"]).vertices), 1.2, rtol=0.005)
    assert result["change"] == pytest.approx(0.2, rel=0.03)


def test_the_published_update_is_the_mean_of_nearest_vertices_without_duplicates():
    meshes = [blob(3), blob(2, seed=1), blob(2, seed=2)]
    nearest = [m.vertices[cdist(meshes[0].vertices, m.vertices).argmin(axis=1)] for m in meshes[1:]]
    doc = document(meshes, posed=False)
    compute_coord_by_gpsa_prototype_update(doc, method="published")
    expected = np.unique(np.mean(nearest, axis=0), axis=0)
    assert len(doc[0].mesh.vertices) == len(expected) < len(meshes[0].vertices)
    np.testing.assert_allclose(np.unique(doc[0].mesh.vertices, axis=0), expected)


def test_the_update_refuses_specimens_that_are_not_superimposed():
    doc = document([crown(0), crown(1).transformed(compose(np.eye(3), 30.0))], posed=False)
    with pytest.raises(BadInput, match="Superimpose"):
        compute_coord_by_gpsa_prototype_update(doc)


@pytest.mark.parametrize(
    ("count", "values", "message"),
    [
        (1, {}, "at least 2"),
        (2, {"startmesh": 7}, "no visible, usable specimen"),
        (2, {"startname": "other"}, "no usable specimen has that name"),
        (2, {"sidecolumn": "side"}, "must hold two sides"),
    ],
)
def test_bad_requests_are_refused(count, values, message):
    with pytest.raises(BadInput, match=message):
        generate_gpsa_prototype(document([crown(seed) for seed in range(count)]), **values)


def test_a_meshset_keeps_its_vertices_and_gains_the_prototype():
    meshes = {f"s{seed}": crown(seed).transformed(random_pose(seed)) for seed in range(3)}
    ms = meshset(**meshes)
    result = shapefilters.generate_gpsa_prototype(ms, startmesh=1)
    assert (result["mesh_id"], ms.mesh_number(), len(result["psm"])) == (3, 4, 3)
    np.testing.assert_array_equal(ms.mesh(2).vertex_matrix(), meshes["s2"].vertices)
    psm = shapefilters.get_procrustes_surface_metric(ms, sourcemesh=2, referencemesh=3)["psm"]
    assert psm == pytest.approx(result["psm"][2], rel=0.005)  # The cohort leaves out what overhangs a rim.


def test_only_a_dense_scan_gets_a_working_copy():
    doc = document([blob(4)])
    assert generate_working_copy(doc, densevertices=3000)["mesh_id"] == 0
    assert generate_working_copy(doc, densevertices=2000) == {"vertices": 1000, "mesh_id": 1}
    assert not doc[0].visible and doc[1].visible and doc[1].case == "s0"
    assert Tree(doc[0].world).nearest(doc[1].world.vertices).distance.max() < 1e-9


def test_the_demo_tells_its_species_apart(demo):
    out = demo("gpsa")
    rows = cases(out)
    blunt, sharp = (
        [float(r["pc1"]) for name, r in rows.items() if kind in name] for kind in ("blunt", "sharp")
    )
    assert max(blunt) < min(sharp) or max(sharp) < min(blunt)
    assert min(rows, key=lambda name: float(rows[name]["observed_share"])) == "blunt_2"
    assert list(cases(out, "psm.csv", key="")) == list(rows)
    for folder in "registered", "superimposed":
        assert {path.stem for path in (out / folder).iterdir()} == set(rows)

from dataclasses import replace

import numpy as np
import pytest

import shapefilters
from shapefilters.catalog.registration.deformation_filters import (
    compute_coord_by_chamfer_laplacian_registration as register_pair,
)
from shapefilters.catalog.registration.deformation_filters import generate_registered_cohort
from shapefilters.catalog.registration.template_filters import (
    compute_matrix_by_cohort_alignment,
    generate_cohort_template,
)
from shapefilters.core.arrays import lengths
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.mesh.quality import distances
from shapefilters.core.procrustes.pairwise import fit_rigid
from shapefilters.core.registration.cohort import Outline, most_typical_first, representatives
from shapefilters.core.transform import compose, scale_of, transform
from shapefilters.document import Document
from shapefilters.io.meshes import write_mesh
from shapefilters.layers import Layer
from tests.aortas import true_ends, wall
from tests.meshsets import meshset, world
from tests.shapes import blob, random_pose, shuffled, tube

SHORT = {"method": "published", "coarseiterations": 0, "middleiterations": 0, "fineiterations": 20}


def pair(source, reference):
    return Document({0: Layer("source", source), 1: Layer("reference", reference)})


def case(seed, kind="healthy", size=1.0, pose=0):
    """A wall in metres and in a pose of its own, under a matrix to millimetres."""
    mesh, stored = wall(seed, kind), compose(np.eye(3) * size / 1000) @ random_pose(seed + pose)
    ends = replace(true_ends(mesh), centres=transform(stored, true_ends(mesh).centres))
    layer = Layer(f"{seed}.stl", mesh.transformed(stored), compose(1000 * np.eye(3)), case=f"case{seed}")
    return replace(layer, metadata={"age": str(seed)}).with_side(ends)


def cohort(*layers):
    return Document(dict(enumerate(layers)))


def registered(doc, **options):
    generate_cohort_template(doc, **{"templatevertices": 6000, **options})
    return {doc[i].case: doc[i] for i in generate_registered_cohort(doc)["mesh_ids"]}


def test_a_pair_in_a_meshset_honours_matrices_and_reports_what_it_did():
    ms = meshset(source=wall(0), reference=wall(1))
    for mesh_id in (0, 1):
        ms.set_current_mesh(mesh_id)
        ms.set_matrix(transformmatrix=random_pose(mesh_id), freeze=False)
    result = shapefilters.compute_coord_by_chamfer_laplacian_registration(ms, sourcemesh=0, referencemesh=1)
    for name, value in vars(distances(world(ms, 0), world(ms, 1))).items():
        assert result[name] == pytest.approx(value, rel=1e-6)
    assert result["mean_distance"] < 0.06
    assert (result["folds"], result["self_intersections"], result["status"]) == (0, 0, "ok")
    assert np.sqrt(result["loss"][-1]) == pytest.approx(result["root_chamfer"], rel=0.2)
    assert np.array_equal(ms.mesh(0).face_matrix(), wall(0).faces)
    assert ms.mesh(0).transform_matrix() == pytest.approx(random_pose(0))


def test_a_fit_that_lies_far_off_is_doubted():
    doc = pair(blob(4), wall(0))
    register_pair(doc)
    assert doc.findings["source"].status == "review"


@pytest.mark.parametrize(
    "change",
    [
        {"endweight": 0.0},
        {"finegamma": 5.0},
        {"finestep": 0.005},
        {"beta1": 0.5},
        {"beta2": 0.5},
        {"coarseiterations": 5, "coarsevertices": 200},
        {"middleiterations": 5, "middlevertices": 400, "blendwidth": 0.3},
    ],
)
def test_the_papers_hyperparameters_take_effect(change):
    docs = [pair(tube(), tube(1.3, 7)) for _ in range(2)]
    register_pair(docs[0], align=False, **SHORT)
    result = register_pair(docs[1], align=False, **(SHORT | change))
    assert len(result["loss"]) == 20 + change.get("coarseiterations", 0) + change.get("middleiterations", 0)
    assert np.abs(docs[0][0].mesh.vertices - docs[1][0].mesh.vertices).max() > 1e-3


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"device": "cuda:7"}, "'cuda:7' is not available"),
        ({"referencemesh": 0}, "two different layers"),
        ({"finegamma": 1.0}, "method=published"),
    ],
)
def test_wrong_values_are_refused(values, message):
    with pytest.raises(BadInput, match=message):
        register_pair(pair(blob(2), blob(2)), **values)


def test_alignment_changes_matrices_alone_and_keeps_sizes():
    layers = [case(0), case(1), case(0, size=0.4, pose=5)]
    doc = cohort(*layers)
    compute_matrix_by_cohort_alignment(doc, referencemesh=0)
    assert all(doc[k].mesh is layer.mesh for k, layer in enumerate(layers))
    assert [scale_of(doc[k].matrix) for k in range(3)] == pytest.approx([1000] * 3)
    assert fit_rigid(doc[2].world.vertices, doc[0].world.vertices)[:3, :3] == pytest.approx(
        np.eye(3), abs=1e-4
    )
    assert distances(doc[1].world, doc[0].world).mean_distance < 5


@pytest.fixture(scope="module")
def mixed():
    return [case(0), case(1, size=0.35), case(2, "aneurysm"), case(3, "coarctation", size=0.6)]


def test_a_mixed_cohort_gets_a_settled_template_and_clean_fits_in_each_inputs_frame(mixed):
    doc = cohort(*mixed)
    made = generate_cohort_template(doc, templatevertices=6000)
    template, ids = doc[made["templatemesh"]], generate_registered_cohort(doc)["mesh_ids"]
    assert made["template_moves"][-1] < 0.1 < made["template_moves"][0]
    assert (template.case, made["template_cases"]) == ("", 4)
    assert set(template.find(NamedEnds).names) == set(true_ends(wall(0)).names)
    assert list(doc.cohort()) == ids
    for layer, fitted in zip(mixed, map(doc.__getitem__, ids), strict=True):
        assert (fitted.case, fitted.metadata, doc.findings[layer.case].status) == (
            layer.case,
            layer.metadata,
            "ok",
        )
        assert np.array_equal(fitted.mesh.faces, template.mesh.faces)
        in_metres = distances(fitted.mesh, layer.mesh).mean_distance
        assert doc.findings[layer.case].figures["mean_distance"] == pytest.approx(1000 * in_metres)


def test_the_template_s_sample_spans_the_cohort_and_has_its_ends():
    outlines = [Outline((5, 5, -3), np.array([size])) for size in np.linspace(0, 1, 60)]
    outlines += [Outline((2, 2, 0), np.array([0.5]))] * 20
    ranked = [outlines[k] for k in most_typical_first(outlines)]
    sample = [ranked[k] for k in representatives(ranked)]
    sizes = np.array([outline.proportions[0] for outline in sample])
    assert len(set(sizes)) == 12 and {outline.topology for outline in sample} == {(5, 5, -3)}
    assert abs(sizes[0] - 0.5) < 0.01 and np.ptp(sizes) > 0.8


def test_the_order_of_the_files_changes_nothing():
    layers = [case(0), case(1), case(2)]
    forward, backward = registered(cohort(*layers)), registered(cohort(*layers[::-1]))
    assert all(np.array_equal(forward[name].mesh.vertices, backward[name].mesh.vertices) for name in forward)


def test_bad_cases_stop_nothing_and_stay_out_of_the_template():
    good = [case(0), case(1), case(2)]
    strangers = [Layer("cloud", Mesh(blob().vertices), case="cloud"), Layer("lump", blob(), case="lump")]
    doc, clean = cohort(*strangers, *good), cohort(*good)
    compute_matrix_by_cohort_alignment(doc)
    compute_matrix_by_cohort_alignment(clean)
    fits, expected = registered(doc), registered(clean)
    assert [doc.findings[name].status for name in ("cloud", "lump", "case0")] == ["failed", "review", "ok"]
    assert [layer.case for layer in doc.cohort().values()] == ["case0", "case1", "case2"]
    assert lengths(fits["case1"].world.vertices - expected["case1"].world.vertices).max() < 1e-6


def test_a_given_template_keeps_its_vertices_and_learns_unit_and_names(tmp_path):
    given = shuffled(wall(4)).transformed(compose(np.eye(3) / 10))
    write_mesh(tmp_path / "mine.ply", given)
    doc = cohort(case(0), case(1))
    fits = registered(doc, templatefile=str(tmp_path / "mine.ply"))
    ends, truth = doc[2].find(NamedEnds), true_ends(wall(4))
    assert doc[2].world.vertices == pytest.approx(10 * given.vertices, abs=1e-4)
    assert ends.centres[[ends.names.index(name) for name in truth.names]] == pytest.approx(
        truth.centres, abs=1e-3
    )
    assert np.array_equal(fits["case1"].mesh.faces, given.faces)


def test_the_cohort_filters_chain_in_a_meshset():
    ms = meshset(**{f"lump{k}": blob(3, k).transformed(random_pose(k)) for k in range(3)})
    shapefilters.compute_matrix_by_cohort_alignment(ms)
    shapefilters.generate_cohort_template(ms, templatevertices=1000)
    result = shapefilters.generate_registered_cohort(ms)
    assert [ms.mesh(i).vertex_number() for i in result["mesh_ids"]] == [1000] * 3
    assert shapefilters.generate_shape_model(ms)["scores"].shape == (3, 2)


def test_registering_a_cohort_needs_a_template():
    with pytest.raises(BadInput, match="no template"):
        generate_registered_cohort(cohort(case(0), case(1)))

import numpy as np
import pymeshlab
import pytest

import shapefilters
from shapefilters.core.mesh import Mesh
from shapefilters.core.search import Tree
from tests.cohorts import varied_shapes
from tests.meshsets import meshset, world
from tests.shapes import blob, random_pose, shuffled

SHAPES, FACES = varied_shapes(21, noise=0.0005)


def modelled(shapes=SHAPES[:20]):
    ms = meshset(
        **{f"s{i}": Mesh(shape, FACES).transformed(random_pose(i)) for i, shape in enumerate(shapes)}
    )
    shapefilters.compute_matrix_by_generalised_procrustes(ms)
    return ms, shapefilters.generate_shape_model(ms)


def test_shapes_come_from_a_saved_model_as_from_the_one_built(tmp_path):
    ms, _ = modelled()
    built = shapefilters.generate_shape_model(ms, table=tmp_path / "scores.csv")
    shapefilters.save_shape_model(ms, file=tmp_path / "model.h5")
    other = pymeshlab.MeshSet()
    loaded = shapefilters.load_shape_model(other, model=tmp_path / "model.h5")
    assert loaded["names"] == built["names"] == [f"s{i}" for i in range(20)]
    coefficients = " ".join(map(str, built["scores"][4] / np.sqrt(built["variances"])))
    rebuilt = shapefilters.generate_model_shape(other, coefficients=coefficients)["mesh_id"]
    assert np.allclose(world(other, rebuilt).vertices, world(ms, 4).vertices, atol=1e-4)
    low, high = shapefilters.generate_model_mode_shapes(other, first=2, modes=1, deviations=2)["mesh_ids"]
    span = np.linalg.norm(world(other, high).vertices - world(other, low).vertices)
    assert span == pytest.approx(4 * np.sqrt(built["variances"][1]), rel=1e-4)
    samples = [shapefilters.generate_model_samples(m, count=1, seed=3)["mesh_ids"][0] for m in (ms, other)]
    assert np.allclose(world(ms, samples[0]).vertices, world(other, samples[1]).vertices, atol=1e-4)


def test_the_variance_map_sums_to_the_models_variance_and_a_region_is_judged_alone():
    ms, built = modelled()
    heat = shapefilters.generate_variance_map(ms)
    assert ms.mesh(heat["mesh_id"]).vertex_scalar_array().sum() == pytest.approx(built["variances"].sum())
    whole = shapefilters.get_model_quality(ms)
    ms.compute_selection_by_condition_per_vertex(
        condselect=f"q < {np.percentile(heat['vertex_variance'], 20)}"
    )
    assert (
        shapefilters.get_model_quality(ms, region="selection")["generalisation"][0]
        < whole["generalisation"][0]
    )


def test_layers_that_do_not_correspond_and_a_missing_model_are_named():
    ms = meshset(a=blob(2), b=shuffled(blob(2)))
    with pytest.raises(shapefilters.BadInput, match="'b' and 'a' do not share their faces"):
        shapefilters.generate_shape_model(ms)
    with pytest.raises(shapefilters.BadInput, match="no shape model yet"):
        shapefilters.generate_model_samples(ms)


def test_a_part_in_any_pose_is_completed_in_its_own_frame():
    ms, _ = modelled()
    truth = Mesh(SHAPES[20], FACES).transformed(random_pose(50))
    part = truth.submesh(Mesh(SHAPES[20], FACES).face_centres[:, 0] < 0.5)[0]
    ms.add_mesh(pymeshlab.Mesh(part.vertices, part.faces))
    result = shapefilters.generate_completion_from_model(ms)
    assert Tree(truth).nearest(world(ms, result["mesh_id"]).vertices).distance.max() < 0.03


def asked(tmp_path, **values):
    shapes = SHAPES[:18].copy()
    shapes[12:] += np.where(np.arange(642) < 25, 0.8, 0)[:, None] * blob(3).vertex_normals
    stages = ["none"] * 6 + ["Mild ", "mild"] * 3 + ["severe"] * 6
    rows = [f"S{i};{stage};{20 + i % 5},5;note {i}" for i, stage in enumerate(stages)]
    (tmp_path / "t.csv").write_text(
        "\n".join(["Name;Stage;Age;Remark", *rows, "ghost;none;1;x"]).replace("20,5", "", 1)
    )
    ms, _ = modelled(shapes)
    assert "ghost" in shapefilters.set_case_metadata(ms, table=tmp_path / "t.csv")["unmatched"]
    return ms, shapefilters.generate_shape_association_maps(ms, permutations=999, **values)


def test_size_is_the_one_before_scaling():
    factors = np.linspace(0.3, 3, 12)
    shapes = [k * shape * [1, 1, 1 + 0.2 * k] for k, shape in zip(factors, SHAPES, strict=False)]
    ms = meshset(**{f"s{i}": Mesh(shape, FACES) for i, shape in enumerate(shapes)})
    for _ in range(2):
        shapefilters.compute_matrix_by_generalised_procrustes(ms, scaling=True)
    (test,) = shapefilters.generate_shape_association_maps(ms, covariates="size", permutations=99)["tests"]
    sizes = [np.sqrt(shape.var(axis=0).sum()) for shape in shapes]
    scaled = np.array([world(ms, i).vertices.ravel() for i in range(12)])
    unexplained = np.polyfit(sizes, scaled, 1, full=True)[1].sum()
    assert test["r_squared"] == pytest.approx(1 - unexplained / scaled.var(axis=0).sum() / 12, abs=1e-4)


def test_a_column_with_a_figures_name_is_told_from_it(tmp_path):
    ms, _ = modelled()
    (tmp_path / "t.csv").write_text("\n".join(["name,Size", *(f"s{i},{i % 7}" for i in range(20))]))
    shapefilters.set_case_metadata(ms, table=tmp_path / "t.csv")
    with pytest.raises(shapefilters.BadInput, match="'table_size' for the column"):
        shapefilters.generate_shape_association_maps(ms, covariates="size")
    for asked_for in "auto", "table_size":
        (test,) = shapefilters.generate_shape_association_maps(ms, covariates=asked_for, permutations=19)[
            "tests"
        ]
        assert test["variable"] == "table_size"


def test_every_usable_column_is_tested_and_the_rest_are_named(tmp_path):
    ms, result = asked(tmp_path)
    stage, *pairs, age = result["tests"]
    assert (stage["groups"], stage["p"] < 0.05) == ("none: 6; Mild: 6; severe: 6", True)
    assert [pair["p_holm"] < 0.05 for pair in pairs] == [False, True, True]
    assert (age["test"], age["cases"], age["cases_without_value"], age["p"] > 0.05) == (
        "regression",
        17,
        1,
        True,
    )
    assert "'remark' was not tested" in result["notes"][0]
    found = ms.mesh(result["mesh_ids"][0]).vertex_custom_scalar_attribute_array("p_familywise") < 0.01
    assert found[:25].all() and found[25:].mean() < 0.02


def test_chosen_variables_are_tested_or_refused(tmp_path):
    (size,) = asked(tmp_path, covariates="size", adjust="stage")[1]["tests"]
    assert (size["adjusted_for"], size["p"] < 0.01) == ("stage", True)
    for values, message in [
        ({"groups": "stag"}, "Did you mean 'stage'"),
        ({"covariates": "remark"}, "has 'note 0'"),
    ]:
        with pytest.raises(shapefilters.BadInput, match=message):
            asked(tmp_path, **values)

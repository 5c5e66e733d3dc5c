"""A model's file gives no case away, and its filters do without what it lacks."""

from dataclasses import replace

import numpy as np
import pymeshlab
import pytest

import shapefilters
from shapefilters.catalog.models.privacy import publishable
from shapefilters.core.mesh import Mesh
from shapefilters.core.statistics.pca import fit_model
from shapefilters.core.transform import transform
from shapefilters.io.meshes import write_mesh
from shapefilters.io.models import Study, read_model, write_model
from tests.cohorts import varied_shapes
from tests.meshsets import meshset
from tests.shapes import random_pose

SHAPES, FACES = varied_shapes(8, subdivisions=2)
STUDY = Study(fit_model(SHAPES, FACES), ("Ann Lee", "1", *"cdefgh"))


def test_the_recipe_loses_every_name_and_keeps_what_a_new_case_needs():
    steps = (
        {"filter": "generate_surface_from_segmentation", "values": {"label": "1"}},
        {"filter": "set_mesh_name", "values": {"newname": {"value": "ann lee_copy"}}},
        {"filter": "meshing_close_holes", "values": {"maxholesize": {"value": "1"}}},
        {"filter": "save_case_mesh", "values": {"folder": "Ann Lee and others", "world": True}},
        {"filter": "generate_gpsa_prototype", "values": {"startname": "ANN LEE", "mirror": "never"}},
    )
    kept = [step["values"] for step in publishable(replace(STUDY, steps=steps))[0].steps]
    assert kept == [{"label": "1"}, {}, steps[2]["values"], {"world": True}, {"mirror": "never"}]


def test_a_template_that_is_one_case_stays_in_the_runs_folder(tmp_path):
    assert not publishable(replace(STUDY, template=SHAPES[:4].mean(axis=0)))[0].private_template
    template = transform(random_pose(1), 1.2 * SHAPES[3])
    study, notes = publishable(replace(STUDY, template=template))
    write_model(tmp_path / "model.h5", study)
    assert "one person's" in notes[0] and read_model(tmp_path / "model.h5").template is None
    for vertices, found in (SHAPES[2], False), (template, True):
        write_mesh(tmp_path / "shapes" / "template.ply", Mesh(vertices, FACES))
        assert (read_model(tmp_path / "model.h5").template is not None) == found


def test_a_model_of_very_few_cases_says_that_it_gives_them_away():
    assert "only 2 cases" in publishable(Study(fit_model(SHAPES[:2], FACES)))[1][0]


def test_filters_do_without_the_scores_and_say_so(tmp_path):
    write_model(path := tmp_path / "model.h5", STUDY)
    quality = shapefilters.get_model_quality(pymeshlab.MeshSet(), model=path)
    assert quality["compactness"] == pytest.approx(STUDY.model.compactness, abs=1e-5)
    assert "generalisation" not in quality and "scores.csv" in quality["notes"][0]
    modes = shapefilters.generate_model_mode_shapes(pymeshlab.MeshSet(), model=path, extent="observed")
    assert "±3 SD" in modes["notes"][0]
    case = Mesh(SHAPES[0], FACES)
    projected = shapefilters.generate_projection_on_model(meshset(a=case), model=path)
    assert (
        np.isnan(projected["p_value"]) and projected["mahalanobis"] > 0 and "scores.csv" in projected["note"]
    )
    completed = shapefilters.generate_completion_from_model(meshset(a=case), model=path, searchpose=False)
    assert completed["part_distance"] < 0.01 and "scores.csv" in completed["note"]

"""Landmarks that settle a pose, and landmarks that steer the fit."""

from dataclasses import replace

import numpy as np
import pytest

from shapefilters.catalog.gpsa.correspondence_filters import generate_gpsa_corresponded_meshes
from shapefilters.catalog.gpsa.prototype_filters import generate_gpsa_prototype
from shapefilters.catalog.landmarks.analysis_filters import compute_landmarks_by_correspondence
from shapefilters.catalog.landmarks.file_filters import save_case_landmarks
from shapefilters.core.arrays import lengths
from shapefilters.core.errors import BadInput
from shapefilters.core.landmarks import carried
from shapefilters.core.transform import transform
from shapefilters.marks import Marks
from shapefilters.pipelines.demos.gpsa import Crown
from tests.commands import cases
from tests.crowns import crown, document, reasons
from tests.shapes import sphere


def on_the_wall(seed, turn):
    """Landmarks where the surface gives no hint of them. Each specimen's are turned by its own angle."""
    angles = np.arange(8) * np.pi / 4 + turn
    return Crown.random(seed).at(0.8 * np.column_stack([np.cos(angles), np.sin(angles)]))


def test_landmarks_steer_the_fit_and_are_judged_without_their_own_pull(tmp_path):
    given, found = [on_the_wall(seed, 0.12 * (seed - 1)) for seed in range(3)], {}
    for steer in False, True:
        doc = document([crown(seed) for seed in range(4)])
        for i, points in enumerate(given):
            doc[i] = replace(doc[i], landmarks=points)
        generate_gpsa_prototype(doc, steer=steer)
        fits = [doc[i].mesh for i in generate_gpsa_corresponded_meshes(doc)["mesh_ids"]]
        miss = lengths(carried(given[0], fits[0], [fits[2].vertices])[0] - given[2]).mean()
        found[steer] = miss, compute_landmarks_by_correspondence(doc)["landmark_transfer_error"]
    assert found[True][0] < 0.25 * found[False][0]
    assert found[True][0] < found[True][1] < found[False][1]
    doc.folder = tmp_path
    save_case_landmarks(doc)
    sources = {name: row["source"] for name, row in cases(tmp_path, "landmarks.csv", key="specimen").items()}
    assert sources == {"s0": "given", "s1": "given", "s2": "given", "s3": "carried"}


@pytest.mark.parametrize(
    ("values", "message"), [({}, "need landmarks"), ({"method": "published"}, "cannot steer")]
)
def test_steering_without_the_means_is_refused(values, message):
    with pytest.raises(BadInput, match=message):
        generate_gpsa_prototype(document([crown(0), crown(1)]), steer=True, **values)


def knobbed(height):
    """An ellipsoid, which fits itself in four poses but for a knob of this height."""
    ball = sphere(3).vertices
    knob = 1 + height * np.exp(-((lengths(ball - [0.6, 0.6, 0.53]) / 0.5) ** 2))
    return sphere(3).with_vertices(ball * knob[:, None] * [3, 2, 1.3])


@pytest.mark.parametrize("other", [None, 0, 2])
def test_three_landmarks_on_a_doubtful_specimen_and_any_other_settle_its_pose(other):
    doc = document([knobbed(0.7), knobbed(0.8), knobbed(0.9), knobbed(0)])
    for i in () if other is None else (other, 3):
        doc[i] = replace(doc[i], landmarks=doc[i].mesh.vertices[[0, 3, 9]])
    generate_gpsa_prototype(doc)
    if other is None:
        assert list(reasons(doc)) == ["s3"] and "three landmarks" in reasons(doc)["s3"]
        (rival,) = doc[3].side[Marks].poses.values()
        moved = transform(rival, vertices := doc[3].mesh.vertices)
        assert lengths(moved - vertices).mean() > 1
        np.testing.assert_allclose(moved.std(axis=0), vertices.std(axis=0), rtol=0.15)
    else:
        assert not reasons(doc)
        assert np.median(lengths(doc[3].world.vertices - doc[1].world.vertices)) < 0.5

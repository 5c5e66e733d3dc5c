import numpy as np
import pytest

from shapefilters.core.gpsa.consensus import agreed
from shapefilters.core.gpsa.links import Link
from shapefilters.core.gpsa.poses import Poses, alike
from shapefilters.core.gpsa.specimen import MIRROR, Specimen, placed
from shapefilters.core.gpsa.survey import survey
from shapefilters.core.transform import is_reflection
from shapefilters.pipelines.demos.gpsa import Crown
from tests.shapes import blob, random_pose, shuffled


def in_one_frame(matrices):
    return alike(np.array(matrices), matrices[0][None]).all()


@pytest.mark.parametrize("seed", range(3))
def test_diverse_crowns_are_placed_from_any_pose_side_and_unit(seed):
    rng = np.random.default_rng(seed)
    meshes = [Crown.random(10 * seed + k, rng.uniform(0.6, 1.8)).mesh(600 + 90 * k) for k in range(6)]
    poses = [random_pose(k) @ (MIRROR if rng.random() < 0.5 else np.eye(4)) for k in range(6)]
    specimens = [Specimen.of(placed(shuffled(m), pose)) for m, pose in zip(meshes, poses, strict=True)]
    found = survey(specimens, pooling="always")
    assert not any(found.doubts)
    assert in_one_frame(
        [a @ s.standardising @ b for a, s, b in zip(found.poses, specimens, poses, strict=True)]
    )


def test_repeated_scans_of_symmetric_specimens_give_them_no_sides():
    def skull(seed):
        x, y, z = blob(3).vertices.T / np.linalg.norm(blob(3).vertices, axis=1)
        rng = np.random.default_rng(seed)
        radii = 1 + rng.normal(0.4, 0.08) * np.exp(4 * (x - 1)) + rng.normal(0.3, 0.08) * z**3
        radii += rng.normal(0, 0.1) * x * z + rng.normal(0, 0.03) * y * x  # The last is its own asymmetry.
        return blob(3).with_vertices(radii[:, None] * np.column_stack([1.5 * x, 0.8 * y, z]))

    found = survey([Specimen.of(placed(skull(k % 3), random_pose(k))) for k in range(12)])
    assert not found.sided and not any(found.doubts) and not any(map(is_reflection, found.poses))


def link(margin):
    """The identity is right. It costs so much less than the mirror image."""
    return Link(Poses(np.array([np.eye(4), MIRROR]), np.array([-3.5, -3.5 + margin])), False)


def test_one_misleading_link_is_outvoted():
    links = {(i, j): link(0.5) for j in range(5) for i in range(j)} | {(0, 4): link(-0.3)}
    verdicts = agreed(5, links, sided=True)
    assert in_one_frame([v.matrix for v in verdicts]) and min(v.handedness for v in verdicts) > 0.1


def test_a_group_that_agrees_only_with_itself_is_in_doubt_as_a_whole():
    links = {(i, j): link(0.5 if (i < 3) == (j < 3) else 0.01) for j in range(5) for i in range(j)}
    assert [v.handedness < 0.1 for v in agreed(5, links, sided=True)] == [False] * 3 + [True] * 2

import numpy as np
import pytest
from scipy import stats

from shapefilters.catalog.statistics.asymmetry_filters import generate_asymmetry_maps
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.core.mesh.remesh import remesh
from shapefilters.core.statistics.asymmetry import asymmetry
from tests.cohorts import varied_shapes
from tests.questions import document
from tests.shapes import blob, random_pose

SHAPES, FACES = varied_shapes(12, subdivisions=2)
SUBJECT, RIGHT = np.repeat(np.arange(12), 4), np.tile([0, 0, 1, 1], 12)


def test_pairs_give_the_two_way_analysis_of_variance():
    rng, mean = np.random.default_rng(0), Mesh(SHAPES.mean(axis=0), FACES)
    own = rng.normal(0, 0.01, (24, 162, 3))
    own[:2] *= 3
    shapes = SHAPES[SUBJECT] + own[2 * SUBJECT + RIGHT] + rng.normal(0, 0.004, (48, 162, 3))
    shapes[:, :20] += 0.06 * RIGHT[:, None, None] * mean.vertex_normals[:20]
    doc = document(shapes, FACES, individual=SUBJECT, side=np.array(["left", "R"])[RIGHT])
    result = generate_asymmetry_maps(doc, permutations=999)

    scans = shapes.reshape(12, 2, 2, -1)
    cells = scans.mean(axis=2)
    sides = cells.mean(axis=0) - cells.mean(axis=(0, 1))
    squares = [
        24 * (sides**2).sum(),
        2 * ((cells - cells.mean(axis=1, keepdims=True) - sides) ** 2).sum() / 11,
        ((scans - cells[:, :, None]) ** 2).sum() / 24,
    ]
    directional, fluctuating, _ = rows = result["asymmetry_anova"]
    assert [row["mean_square"] for row in rows] == pytest.approx(np.array(squares) / 162)
    assert max(directional["p"], fluctuating["p"]) < 0.01
    assert result["measurement_error"] == pytest.approx(0.004 * np.sqrt(3), rel=0.03)
    found = doc[result["mesh_ids"][0]].scalars
    assert found["outward_effect"][:20].mean() == pytest.approx(0.06, abs=0.005)
    assert (found["p_familywise"][:20] <= 0.05).all() and (found["p_familywise"][20:] > 0.01).all()
    scores = [doc.findings[f"s{4 * i}"].figures["fluctuating_asymmetry"] for i in range(12)]
    assert scores[0] > 2 * max(scores[1:])


def test_measurement_error_alone_is_no_fluctuating_asymmetry():
    found = []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        values = np.tensordot(rng.normal(size=(48, 5)), rng.normal(size=(5, 8, 3)), 1)
        found.append(asymmetry(values, np.ones((48, 8), bool), SUBJECT, RIGHT == 1, permutations=19, seed=0))
    low, high = stats.binom.interval(0.995, 200, 0.05)
    assert low <= sum(one.fluctuating.p <= 0.05 for one in found) <= high


def test_repeats_give_the_repeatability_and_nothing_happens_unasked():
    rng = np.random.default_rng(0)
    shapes = (SHAPES[0] + rng.normal(0, 0.03, (12, 162, 3)))[SUBJECT] + rng.normal(0, 0.01, (48, 162, 3))
    doc = document(shapes, FACES, specimen=SUBJECT)
    assert generate_asymmetry_maps(doc) == {}
    assert generate_asymmetry_maps(doc, symmetry="repeats")["repeatability"] == pytest.approx(0.9, abs=0.01)
    with pytest.raises(BadInput, match="no column 'side'"):
        generate_asymmetry_maps(doc, symmetry="pairs")


@pytest.fixture(scope="module")
def head():
    """A shape that is symmetric in x, on a mesh that is not, as a function of its unit directions."""
    mesh = remesh(blob(4), 1200)
    x, y, z = (mesh.vertices / np.linalg.norm(mesh.vertices, axis=1, keepdims=True)).T

    def bump(centre):
        return np.exp(-((np.column_stack([x, y, z]) - centre) ** 2).sum(axis=1) / 0.15)

    def shape(rng, left):
        ears = rng.normal(0.2, 0.03) * (bump([0.9, 0.3, 0.3]) + bump([-0.9, 0.3, 0.3]))
        radii = 1 + ears + rng.normal(0.3, 0.05) * bump([0, 1, 0]) + 0.2 * bump([0, -0.6, 0.8])
        radii += left * bump([-0.7, -0.7, 0]) + rng.normal(0, 0.002, len(x))
        points = np.column_stack([0.8 * x, 1.2 * y, z]) * radii[:, None]
        return Mesh(points, mesh.faces).transformed(random_pose(3)).vertices

    return shape, mesh.faces, bump([-0.7, -0.7, 0]) > 0.8, bump([0.7, -0.7, 0]) > 0.8


def test_a_symmetric_object_has_no_directional_asymmetry_on_an_uneven_mesh(head):
    shape, faces, *_ = head
    rng = np.random.default_rng(0)
    doc = document([shape(rng, rng.normal(0, 0.02)) for _ in range(16)], faces)
    result = generate_asymmetry_maps(doc, symmetry="object", permutations=999)
    assert result["asymmetry_anova"][0]["p"] > 0.05
    assert np.mean(doc[result["mesh_ids"][0]].scalars["p_familywise"] <= 0.05) < 0.02


def test_an_objects_swelling_is_found_on_its_side_and_scored(head):
    shape, faces, left, right = head
    rng, swellings = np.random.default_rng(1), np.linspace(0.04, 0.1, 12)
    doc = document([shape(rng, swelling) for swelling in swellings], faces)
    result = generate_asymmetry_maps(doc, symmetry="object", permutations=999)
    effect = doc[result["mesh_ids"][0]].scalars["effect"]
    assert result["asymmetry_anova"][0]["p"] < 0.01
    assert (effect[left].mean(), effect[right].mean()) == pytest.approx((0.058, -0.058), abs=0.012)
    assert (
        np.corrcoef([found.figures["asymmetry"] for found in doc.findings.values()], swellings)[0, 1] > 0.98
    )


def test_a_shape_with_no_plane_of_symmetry_is_refused():
    shapes, faces = varied_shapes(4)
    turns = 1.5 * shapes[..., 2]
    x, y = 2 * shapes[..., 0], shapes[..., 1] / 2
    twisted = np.stack(
        [x * np.cos(turns) - y * np.sin(turns), x * np.sin(turns) + y * np.cos(turns), 2 * turns], axis=2
    )
    with pytest.raises(BadInput, match="no plane of symmetry"):
        generate_asymmetry_maps(document(twisted, faces), symmetry="object")


def test_growth_between_visits_is_no_measurement_error():
    years, rng = np.tile([0, 2], 24), np.random.default_rng(0)
    shapes = SHAPES[SUBJECT] * (1 + 0.05 * years[:, None, None]) + rng.normal(0, 0.01, (48, 162, 3))
    columns = {"patient": SUBJECT, "side": np.array(["L", "R"])[RIGHT], "years": years}
    result = generate_asymmetry_maps(document(shapes, FACES, **columns), permutations=19)
    assert "measurement_error" not in result and "24 later scans" in result["notes"][0]
    assert result["asymmetry_anova"][1]["mean_square"] == pytest.approx(3 * 0.01**2, rel=0.05)

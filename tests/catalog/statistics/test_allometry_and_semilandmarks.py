import numpy as np
import pandas as pd
import pytest
from scipy.spatial import cKDTree

import shapefilters
from shapefilters.catalog.statistics.allometry_filters import generate_size_corrected_shapes
from shapefilters.catalog.statistics.semilandmark_filters import save_semilandmarks
from shapefilters.core.mesh import Mesh
from shapefilters.io.landmarks import read_landmarks
from tests.meshsets import meshset
from tests.questions import document
from tests.shapes import blob

BASE = blob(3)
CENTRED = BASE.vertices - BASE.vertices.mean(axis=0)
SPECIES = np.repeat([0, 1], 12)
LOGS = np.tile(np.linspace(-0.3, 0.3, 12), 2) + SPECIES


def grown(slopes):
    """Two species of different sizes. Each grows longer by its slope, and the larger is also flatter."""
    stretch = np.column_stack([1 + np.take(slopes, SPECIES) * LOGS, np.ones(24), 1 - 0.1 * SPECIES])
    shapes = CENTRED * stretch[:, None] + np.random.default_rng(0).normal(0, 0.003, (24, *CENTRED.shape))
    return shapes * (np.exp(LOGS) / np.sqrt(shapes.var(axis=1).sum(axis=1)))[:, None, None]


def test_the_correction_takes_out_growth_and_keeps_what_tells_species_apart():
    doc = document(grown([0.1, 0.1]), BASE.faces, species=SPECIES)
    result = generate_size_corrected_shapes(doc, allometry="species", permutations=199)
    assert [row["p"] <= 0.01 for row in result["allometry_tests"]][:2] == [True, True]
    extents = np.array([doc[i].world.vertices.std(axis=0) for i in result["mesh_ids"]])
    longer, flatter = (extents[:, [0, 2]] / extents[:, 1:2]).T
    assert np.ptp(longer) < 0.01 * longer.mean()
    assert flatter[12:].mean() / flatter[:12].mean() == pytest.approx(0.9, abs=0.005)
    assert list(doc.cohort()) == result["mesh_ids"]


def test_slopes_differ_only_if_they_do():
    def p(slopes):
        doc = document(grown(slopes), BASE.faces, species=SPECIES)
        return [
            row["p"]
            for row in generate_size_corrected_shapes(doc, allometry="species", permutations=199)[
                "allometry_tests"
            ]
        ]

    size, _, slopes = p([0, 0])  # Mere enlargement is no allometry.
    assert min(size, slopes) > 0.01 >= p([0, 0.1])[2]


def test_semilandmarks_are_the_superimposed_shapes_with_their_own_sizes(tmp_path):
    shapes = grown([0.1, 0.1])[::4]
    ms = meshset(**{f"s{i}": Mesh(shape, BASE.faces) for i, shape in enumerate(shapes)})
    shapefilters.compute_matrix_by_generalised_procrustes(ms, scaling=True)
    chosen = shapefilters.save_semilandmarks(ms, semilandmarks=60, tpsfile=tmp_path / "s.tps")[
        "semilandmark_vertices"
    ]
    sets = read_landmarks(tmp_path / "s.tps")
    assert [s.specimen for s in sets] == [f"s{i}" for i in range(6)]
    table = pd.read_csv(tmp_path / "s.csv")
    points = table.loc[:, "x1":"z60"].to_numpy().reshape(6, 60, 3)
    assert np.abs(points[0] - points[5]).max() < 0.2 * np.ptp(points[0])
    sizes = [np.linalg.norm(s[chosen] - s[chosen].mean(axis=0)) for s in shapes]
    assert table["centroid_size"].tolist() == pytest.approx(sizes, rel=1e-3)
    for own, superimposed, size in zip(sets, points, sizes, strict=True):
        scale = size / np.linalg.norm(superimposed - superimposed.mean(axis=0))
        assert own.points == pytest.approx(scale * superimposed, rel=1e-3)
    gaps = cKDTree(sets[0].points).query(sets[0].points, 2)[0][:, 1]
    assert gaps.max() < 2 * gaps.min()


def test_semilandmarks_avoid_what_most_cases_lack_and_mark_what_one_does(tmp_path):
    observed = np.ones((4, len(CENTRED)), bool)
    observed[1:, CENTRED[:, 0] > 0.5] = observed[0, CENTRED[:, 0] < -0.5] = False
    doc = document(grown([0, 0])[:4], BASE.faces, {"observed": observed})
    doc.folder = tmp_path
    chosen = save_semilandmarks(doc, semilandmarks=50)["semilandmark_vertices"]
    marked = np.array([s.points for s in read_landmarks(tmp_path / "semilandmarks_observed.tps")])
    assert observed[1, chosen].all() and np.array_equal(np.isfinite(marked[..., 0]), observed[:, chosen])

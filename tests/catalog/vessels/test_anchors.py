"""Cuts follow the anatomy, wherever a segmentation ends, and a user can correct them."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from shapefilters.catalog.registration.deformation_filters import generate_registered_cohort
from shapefilters.catalog.vessels.aorta_filters import (
    compute_matrix_by_aortic_anatomy,
    meshing_clip_vessel_branches,
)
from shapefilters.catalog.vessels.stretch_filters import get_aortic_clip_lengths
from shapefilters.core.arrays import lengths
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh.ends import NamedEnds
from shapefilters.core.mesh.holes import rim_centre
from shapefilters.core.mesh.remesh import remesh
from shapefilters.pipelines.demos._aortas import ARCHES, GeneratedAorta, Swelling, Twig, open_wall_of
from tests.vessels import USUAL, clip_all, document, generated, reasons

AORTA = GeneratedAorta(width=100, height=44, ascending=50, descending=150, sway=25)


@cache
def segmented(start=0, end=np.inf, branches=0):
    """One aorta between two positions."""
    whole = replace(AORTA, twigs=ARCHES.get(branches, ()))
    return open_wall_of([whole.trunk.between(start, min(end, whole.trunk.length)), *whole.branches], 2.0)


def ends(doc):
    return np.array([doc[i].find(NamedEnds).centres[:2] for i in doc.ids])


def written(point):
    return " ".join(f"{x:.1f}" for x in point)


def test_one_aorta_is_cut_alike_whatever_its_ends_and_branches():
    doc = document(segmented(), segmented(25, branches=3), segmented(10, 250, branches=2))
    choice, results = clip_all(doc)
    assert (choice["trunkonly"], choice["inletanchor"], reasons(doc)) == (True, "apex", "")
    assert "case 1" in choice["notes"][1] and [result["shown_share"] for result in results] == [1, 1, 1]
    assert lengths(ends(doc) - ends(doc)[0]).max() < 1.2


def test_elongation_stays_in_the_model_if_all_show_their_root():
    def rooted(ascending):
        start = -(ascending + np.pi * 19)
        root = Swelling(start + 12, 19.5, 5), Swelling(start, 12, 4), Swelling(start + 25, 14, 4)
        return GeneratedAorta(ascending=ascending, swellings=root, twigs=(), voxel=1.5).mesh()

    choice, _ = clip_all(doc := document(rooted(50), rooted(65)))
    assert choice["inletanchor"] == "root"
    assert lengths(np.diff(ends(doc), axis=0))[0] == pytest.approx([15, 0], abs=1.5)


def test_the_published_method_keeps_the_inlet():
    choice, _ = clip_all(
        doc := document(segmented(branches=3), segmented(25, branches=3)), method="published"
    )
    assert (choice["inletanchor"], choice["trunkonly"]) == ("end", False)
    assert lengths(ends(doc)[:, 0] - AORTA.trunk.point_at(np.array([0, 25]))).max() < 0.5


def test_a_short_case_shortens_nobody_and_its_end_is_not_pinned():
    whole = get_aortic_clip_lengths(document(segmented()))
    choice, results = clip_all(doc := document(*[segmented()] * 4, segmented(28, 235, 3)))
    assert (choice["inletlength"], choice["trunklength"]) == (whole["inletlength"], whole["trunklength"])
    assert not reasons(doc) and 0.7 < results[-1]["shown_share"] < 0.85

    pair = document(*(remesh(doc[i].mesh, 2500) for i in (0, 4)))
    pair[0], pair[1] = (pair[k].with_side(doc[i].find(NamedEnds)) for k, i in enumerate((0, 4)))
    fit = pair[generate_registered_cohort(pair, templatemesh=0)["mesh_ids"][0]]
    seen, template = fit.scalars["observed"] > 0.5, pair[0].mesh
    assert seen.mean() == pytest.approx(results[-1]["shown_share"], abs=0.04)
    assert lengths(fit.mesh.vertices - template.vertices)[seen].mean() < 1.5
    assert max(lengths(rim_centre(fit.mesh, r) - rim_centre(template, r)) for r in template.rims) < 10


@pytest.mark.parametrize("values", [{}, {"leastshown": 0.9}])
def test_a_wall_too_short_for_given_lengths_is_doubted(values):
    meshing_clip_vessel_branches(doc := document(segmented(28, 235, 3)), trunklength=140, **values)
    assert "descending aorta ends or forks after" in reasons(doc)


def test_a_trunk_model_of_0_2_still_measures_from_the_last_branch():
    meshing_clip_vessel_branches(doc := document(segmented(branches=3)), trunklength=100, trunkonly=True)
    last = AORTA.trunk.project(AORTA.branches[2].points[:1])[0][0]
    assert lengths(ends(doc)[0] - AORTA.trunk.point_at(np.array([0, last + 100]))).max() < 1.5


def test_branches_that_part_after_the_shortest_has_ended_give_a_model_of_the_trunk():
    touching = Twig(-22, 6.2, 7.5, lean=0), Twig(1, 4.2, 55, lean=-2), Twig(6.3, 4.8, 55, lean=2)
    doc = document(GeneratedAorta(twigs=touching, voxel=1.2).mesh())
    assert compute_matrix_by_aortic_anatomy(doc)["arch_variant"] == "usual"
    assert clip_all(doc)[0]["trunkonly"] and not reasons(doc)


def test_the_table_moves_one_case_s_cuts():
    points = AORTA.trunk.point_at(np.array([20, 230]))
    row = {"inlet_cut": written(points[0]), "descending_cut": written(points[1])}
    meshing_clip_vessel_branches(doc := document(segmented(), metadata=row), trunklength=140)
    assert lengths(ends(doc)[0] - points).max() < 0.5 and not reasons(doc)


@pytest.mark.parametrize("by_points", [False, True])
def test_the_table_names_one_case_s_branches(by_points):
    truth, mesh = generated(twigs=ARCHES[4])
    main = [truth.branches[k] for k in (0, 1, 3)]
    cell = "; ".join(written(branch.points[-2]) for branch in main) if by_points else "3"
    result = meshing_clip_vessel_branches(doc := document(mesh, metadata={"branches": cell}))
    assert (result["arch_variant"], reasons(doc)) == ("usual", "")
    for branch, centre in zip(main, doc.current.find(NamedEnds).centres[2:], strict=True):
        assert branch.project(centre[None])[1][0] < -branch.radii[0] / 2


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"branches": "5"}, "has 3 that can be traced"),
        ({"branches": "bovine"}, "must be their number"),
        ({"branches": "38 0 -50"}, "not on a branch of its own"),
        ({"inlet_cut": "500 0 0"}, "mm from the aorta"),
        ({"descending_cut": "low"}, "x y z"),
    ],
)
def test_a_wrong_correction_says_why(row, message):
    with pytest.raises(BadInput, match=message):
        meshing_clip_vessel_branches(document(generated(twigs=USUAL)[1], metadata=row))

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from shapefilters.catalog.statistics.association_filters import generate_shape_association_maps
from shapefilters.core.errors import BadInput
from shapefilters.core.mesh import Mesh
from shapefilters.io.meshes import write_mesh
from shapefilters.registry import filters
from tests.cohorts import varied_shapes
from tests.questions import adonis, document, needs_vegan

SHAPES, FACES = varied_shapes(30, subdivisions=2)
MEAN = Mesh(SHAPES.mean(axis=0), FACES)
CAP = MEAN.vertices[:, 2] > 0.6 * MEAN.vertices[:, 2].max()
BULGE = CAP[:, None] * MEAN.vertex_normals
RNG = np.random.default_rng(0)
TABLE = {
    "sex": RNG.choice(["F", "M"], 30),
    "species": RNG.choice(list("abc"), 30),
    "age": RNG.uniform(2, 9, 30),
}


def asked(doc, **values):
    result = generate_shape_association_maps(doc, **{"permutations": 199} | values)
    return {row["variable"]: row for row in result["tests"] if "map" in row}, result


@needs_vegan
@pytest.mark.parametrize(
    ("formula", "sums", "by"),
    [
        ("log(size) + sex * species + I(age^2)", "sequential", "terms"),
        ("sex + age + species", "marginal", "margin"),
    ],
)
def test_a_formula_gives_vegans_table(tmp_path, formula, sums, by):
    rows, _ = asked(document(SHAPES, FACES, **TABLE), formula=formula, sums=sums, permutations=19)
    frame = pd.DataFrame(TABLE | {"size": np.sqrt(SHAPES.var(axis=1).sum(axis=1))})
    ours = [[row[key] for key in ("df", "sum_of_squares", "r_squared", "f")] for row in rows.values()]
    assert np.array(ours) == pytest.approx(adonis(tmp_path, SHAPES, frame, formula, by)[0], rel=1e-8)


def test_an_interaction_is_found_with_its_pairs_and_its_map():
    sex, species = np.tile(["F", "M"], 15), np.repeat(list("abc"), 10)
    shapes = SHAPES + 0.5 * ((sex == "M") * (species == "c"))[:, None, None] * BULGE
    doc = document(shapes, FACES, sex=sex, species=species, **{"body mass": TABLE["age"]})
    rows, result = asked(doc, formula="shape ~ log(`Body Mass`) + Sex*species", sums="marginal")
    assert list(rows) == ["log(body mass)", "sex", "species", "sex:species"]
    assert rows["sex:species"]["p"] <= 0.01 < rows["log(body mass)"]["p"]
    assert [row["effect"] for row in result["tests"][3:6]] == ["b less a", "c less a", "c less b"]
    layer = doc[result["mesh_ids"][-1]]
    assert layer.name == "map_sex_x_species" and np.array_equal(layer.scalars["p_familywise"] <= 0.01, CAP)


def test_a_term_that_a_later_one_explains_is_pointed_out():
    old = TABLE["age"] + np.tile([1, -1], 15) > 5.5
    doc = document(SHAPES + 0.1 * TABLE["age"][:, None, None] * BULGE, FACES, group=old, age=TABLE["age"])
    rows, result = asked(doc, formula="group + age")
    assert rows["group"]["p"] <= 0.01 and "'group' is not significant once" in result["notes"][0]
    assert asked(doc, formula="age + group")[0]["group"]["p"] > 0.05


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"groups": "sexx"}, "Did you mean 'sex'"),
        ({"subject": "patient"}, "no column 'patient'"),
        ({"adjust": "agge"}, "Did you mean 'age'"),
        ({"formula": "log(size) + no_such_thing"}, "no column 'no_such_thing'"),
        ({"formula": "sex + diameter_cr"}, "Did you mean 'diameter_ct'"),
        ({"formula": "sex + diameter_mean + curvature_mx"}, "Did you mean 'curvature_max'"),
        ({"covariates": "tortuousity"}, "Did you mean 'tortuosity'"),
        ({"formula": "sex + crp"}, "'crp' is unclear"),
        ({"covariates": "sex"}, "should hold numbers"),
        ({"groups": "site"}, "the same for all"),
        ({"formula": "sex +"}, "out of place"),
        ({"formula": "0 + sex"}, "keep its constant"),
        ({"formula": "sex + (1 | species)"}, "'|' is no part"),
        ({"formula": "print(age)"}, "none of the functions"),
        ({"formula": "I(age.real.__class__())"}, "none of the functions"),
        ({"formula": "I(age + 9^9^9)"}, "power"),
    ],
)
def test_a_bad_name_or_formula_is_refused_before_a_run(values, message):
    spec, table = filters()["generate_shape_association_maps"], {}
    for name, sex, age, crp in zip("abc", "FMF", "345", ["<5", "7", "9"], strict=True):
        table[name] = {"sex": sex, "age": age, "species": name, "crp": crp, "site": "x", "diameter_ct": age}
    with pytest.raises(BadInput, match=message.replace("|", r"\|")):
        spec.precheck(spec.check(values), table)
    spec.precheck(spec.check({"formula": "log(size) * SEX + pc1", "covariates": "diameter_max"}), table)


@pytest.mark.parametrize("formula", ["scale(site)", "poly(site, 2)", "sex * center(site)", "log(site)"])
def test_a_function_never_takes_the_numbering_of_groups_for_amounts(formula):
    amounts = np.tile([1, 2, 50], 10)
    doc = document(SHAPES, FACES, site=amounts, dose=amounts, sex=TABLE["sex"])
    with pytest.raises(BadInput, match="'site' was read as groups"):
        asked(doc, formula=formula)
    named, _ = asked(doc, formula=formula, covariates="site", permutations=19)
    plain, _ = asked(doc, formula=formula.replace("site", "dose"), permutations=19)
    assert [row["f"] for row in named.values()] == [row["f"] for row in plain.values()]


@pytest.mark.parametrize("title", ["surname", "last_name", "table_name", "post code", "address"])
def test_names_and_addresses_that_twins_share_are_not_tested_unasked(title):
    doc = document(SHAPES, FACES, sex=TABLE["sex"], **{title: np.repeat([f"Zq{c}" for c in "abcdef"], 5)})
    rows, result = asked(doc, permutations=19)
    assert list(rows) == result["columns"] == ["sex"] and "zq" not in repr(result).lower()
    assert asked(doc, groups=title, permutations=19)[0][title]["df"] == 5


def test_subjects_under_an_unknown_title_are_pointed_out():
    twice = np.repeat(np.arange(15), 2)
    columns = {"sex": TABLE["sex"][twice], "weight": twice + 50.5, "usnm": 7 * twice + 100}
    doc = document(SHAPES[twice] + 0.3 * (SHAPES - SHAPES.mean(axis=0)), FACES, **columns)
    (note,) = asked(doc, groups="sex", permutations=19)[1]["notes"]
    assert "set subject=usnm" in note
    for given, subject in [(doc, "usnm"), (doc, "none"), (document(SHAPES, FACES, **columns), "auto")]:
        assert not asked(given, groups="sex", subject=subject, permutations=19)[1]["notes"]


def test_subjects_are_permuted_whole_or_within():
    patient, years = np.repeat(np.arange(7), 2), np.tile([0, 2], 7)
    shapes = SHAPES[patient] + 0.01 * years[:, None, None] * BULGE + RNG.normal(0, 0.002, SHAPES[:14].shape)
    columns = {"patient": patient, "years": years, "coin": np.array(list("xy"))[patient % 2]}
    doc = document(shapes, FACES, **columns, age=40 + 5 * patient + years)
    rows, result = asked(doc, permutations=9999)
    assert (
        list(rows) == ["years", "coin", "age", "age within subjects"] and "patient" not in result["columns"]
    )
    assert rows["years"]["p"] == pytest.approx(1 / 64, abs=0.004) == rows["age within subjects"]["p"]
    growth = doc[result["mesh_ids"][0]].scalars["outward_effect"]
    assert growth[CAP].mean() == pytest.approx(0.01, abs=0.001)
    means = shapes.reshape(7, 2, -1, 3).mean(axis=1)
    alone = asked(document(means, FACES, coin=columns["coin"][::2]), permutations=9999)[0]["coin"]
    assert (rows["coin"]["f"], rows["coin"]["p"]) == pytest.approx((alone["f"], alone["p"]))
    assert (
        asked(document(shapes, FACES, **columns), subject="none", covariates="years")[0]["years"]["p"] > 0.5
    )


def test_a_copy_is_marked_and_adds_no_evidence():
    doc = document(SHAPES[[*range(8), 2, 5]], FACES, group=[*"aaaabbbb", "a", "b"])
    rows, result = asked(doc)
    assert {case: found.figures["same_as"] for case, found in doc.findings.items()} == {
        "s8": "s2",
        "s9": "s5",
    }
    assert "s8 and s2" in result["notes"][0]
    assert rows["group"]["f"] == pytest.approx(
        asked(document(SHAPES[:8], FACES, group="aaaabbbb"))[0]["group"]["f"]
    )


def test_a_field_is_tested_in_place_of_shape():
    group, field = np.repeat(["ill", "well"], 15), RNG.normal(size=SHAPES.shape[:2])
    field[:15, CAP] += 4
    field[3], field[20, :50] = np.nan, np.nan
    doc = document(SHAPES, FACES, {"WSS": field}, group=group)
    rows, result = asked(doc, response="wss", reference="Well")
    assert (rows["group"]["cases"], rows["group"]["effect"], rows["group"]["p"]) == (
        29,
        "ill less well",
        0.005,
    )
    scalars = doc[result["mesh_ids"][0]].scalars
    assert scalars["effect"] == pytest.approx(np.nanmean(field[:15], axis=0) - np.nanmean(field[15:], axis=0))
    assert scalars["f"] == pytest.approx(stats.f_oneway(field[:15], field[15:], nan_policy="omit").statistic)
    with pytest.raises(BadInput, match="Did you mean 'wss'"):
        asked(doc, response="wsss")


@pytest.mark.parametrize("way", ["selection", "values", "file"])
def test_a_region_sees_nothing_of_the_rest(tmp_path, way):
    group, low = np.repeat([0, 1], 15), MEAN.vertices[:, 2] < 0
    shapes = SHAPES + 0.5 * group[:, None, None] * BULGE
    piece, kept = MEAN.submesh(low[FACES].all(axis=1))
    low = np.isin(np.arange(len(low)), kept)
    doc = document(shapes, FACES, {"base": np.tile(low, (30, 1))}, group=group)
    doc.current = replace(doc.current, selection=low)
    write_mesh(tmp_path / "piece.ply", piece)
    ways = {"selection": {"testregion": way}, "values": {"testregion": "base"}}
    rows, result = asked(doc, **ways.get(way, {"regionfile": tmp_path / "piece.ply"}))
    parts = np.split(shapes[:, low].reshape(30, -1), 2)
    between = 7.5 * ((parts[0].mean(axis=0) - parts[1].mean(axis=0)) ** 2).sum()
    assert rows["group"]["sum_of_squares"] == pytest.approx(between) and rows["group"]["p"] > 0.05
    assert np.array_equal(np.isfinite(doc[result["mesh_ids"][0]].scalars["f"]), low)


def test_disparity_is_each_groups_variance_and_no_difference_in_the_mean():
    shapes = MEAN.vertices + RNG.normal(0, 0.01, SHAPES.shape) * np.repeat([3, 1], [6, 24])[:, None, None]
    row = asked(document(shapes, FACES, group=np.repeat(["a", "b"], [6, 24])))[0]["group"]
    first, second = (part.var(axis=0, ddof=1).sum(axis=1).mean() for part in np.split(shapes, [6]))
    assert row["disparity"] == f"a: {first:.4g}; b: {second:.4g}" and row["spreads"] == "unequal"
    assert row["p_disparity"] <= 0.01 < row["p"] and row["f"] > 2


def test_how_each_column_was_read_holds_no_cell_of_one_that_was_left_out():
    secret = {"mrn": [f"0077{i:04}" for i in range(30)], "surname": [f"Secret{i}" for i in range(30)]}
    _, result = asked(document(SHAPES, FACES, sex=TABLE["sex"], **secret), permutations=19)
    assert [row["read_as"] for row in result["readings"]] == ["groups", "left out", "left out"]
    assert result["columns"] == ["sex"] and "0077" not in str(result) and "Secret" not in str(result)


def test_a_column_that_may_name_subjects_is_pointed_out_and_a_second_one_is_not_tested():
    owner = [f"Secret{chr(97 + i // 2)}" for i in range(30)]
    notes = asked(document(SHAPES, FACES, owner=owner), permutations=19)[1]["notes"]
    assert "set subject=owner" in notes[0]
    doc = document(SHAPES, FACES, owner=owner[:28] + owner[:2], patient=np.arange(30) // 2)
    assert "Secret" not in str(asked(doc, permutations=19)[1])

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.multitest import multipletests

from shapefilters.core.errors import DegenerateInput
from shapefilters.core.statistics.association import associate, holm, indicators, vertex_variances
from tests.cohorts import varied_shapes


def on_one_axis(values):
    """(N, n) values as shapes that vary along x alone, for which Goodall's F is the usual F."""
    return values[:, :, None] * [1.0, 0, 0]


def test_groups_give_scipys_f_and_exact_permutation_p():
    values = np.random.default_rng(0).normal(size=(9, 5)) + np.repeat([0, 0.5, 1.5], 3)[:, None]
    term = indicators(np.repeat([0, 1, 2], 3))
    assert np.allclose(
        associate(on_one_axis(values), term).vertex_f, stats.f_oneway(*np.split(values, 3)).statistic
    )

    def largest_f(*groups):
        return stats.f_oneway(*(values[group] for group in groups)).statistic.max()

    exact = stats.permutation_test(
        np.split(np.arange(9), 3), largest_f, alternative="greater", n_resamples=np.inf
    )
    assert associate(on_one_axis(values), term, permutations=40_000).vertex_p.min() == pytest.approx(
        exact.pvalue, abs=0.006
    )


def test_an_adjusted_regression_gives_statsmodels_values():
    rng = np.random.default_rng(1)
    age, sex = rng.uniform(20, 80, 40), rng.integers(0, 2, 40).astype(float)
    values = rng.normal(size=40) + 0.015 * age + 2 * sex
    peer = sm.OLS(values, sm.add_constant(np.column_stack([sex, age]))).fit()
    found = associate(on_one_axis(values[:, None]), age[:, None], adjust=sex[:, None], permutations=40_000)
    assert found.f == pytest.approx(peer.tvalues[2] ** 2) == pytest.approx(found.vertex_f[0])
    assert found.effects[0, 0, 0] == pytest.approx(peer.params[2])
    assert found.p == pytest.approx(peer.pvalues[2], abs=0.01) == pytest.approx(found.vertex_p[0], abs=0.01)


@pytest.mark.parametrize("case", ["groups", "confounded", "holes"])
def test_false_positives_come_at_the_stated_rate(case):
    whole, anywhere, trials = 0, 0, 500
    for seed in range(trials):
        rng = np.random.default_rng(seed)
        shapes, group, adjust, observed = (
            rng.normal(size=(24, 12, 3)),
            np.repeat([[0.0], [1]], [9, 15], axis=0),
            None,
            None,
        )
        shapes += rng.normal(size=(24, 1, 3))
        if case == "confounded":
            adjust = group + rng.normal(0, 0.5, (24, 1))
            shapes += 3 * adjust[:, :, None]
        if case == "holes":
            observed = rng.random((24, 12)) > 0.15
            shapes[~observed] += 50 * np.broadcast_to(group, observed.shape)[~observed, None]
        found = associate(shapes, group, adjust=adjust, observed=observed, permutations=199, seed=seed)
        whole, anywhere = whole + (found.p <= 0.05), anywhere + (np.nanmin(found.vertex_p) <= 0.05)
    low, high = stats.binom.interval(0.995, trials, 0.05)
    assert low <= whole <= high and low <= anywhere <= high


def test_a_local_difference_is_found_where_it_is():
    shapes, _ = varied_shapes(30)
    group = np.repeat([[0.0], [1]], 15, axis=0)
    shapes[15:, 100:130] += [0, 0, 0.4]
    found = associate(shapes, group, permutations=999)
    assert np.flatnonzero(found.vertex_p <= 0.01).tolist() == list(range(100, 130))
    assert found.effects[0, 100:130].mean(axis=0) == pytest.approx([0, 0, 0.4], abs=0.03)


def test_a_vertex_that_one_group_never_shows_is_not_tested():
    shapes, observed = varied_shapes(10, subdivisions=1)[0], np.ones((10, 42), bool)
    observed[:5, 7] = observed[1:, 8] = False
    found = associate(shapes, np.repeat([[0.0], [1]], 5, axis=0), observed=observed, permutations=99)
    assert np.flatnonzero(np.isnan(found.vertex_p)).tolist() == [7, 8]
    variances = vertex_variances(shapes, observed)
    assert variances[7] == pytest.approx(np.trace(np.cov(shapes[5:, 7].T))) and np.isnan(variances[8])


def test_a_variable_that_adds_nothing_is_refused():
    shapes, age = varied_shapes(10, subdivisions=1)[0], np.arange(10.0)[:, None]
    for term, adjust in ((np.ones((10, 1)), None), (age, 12 * age)):
        with pytest.raises(DegenerateInput, match="constant, or follows"):
            associate(shapes, term, adjust=adjust)


def test_holm_is_statsmodels():
    p = np.array([0.04, 0.001, 0.3, 0.03, 0.9])
    assert np.allclose(holm(p), multipletests(p, method="holm")[1])


def _widening(rng):
    size = rng.lognormal(0, 0.6, (30, 1))
    return {"shapes": rng.normal(size=(30, 20, 3)) * (1 + size[..., None]), "term": size}


def _own_trends(rng):
    subjects, time = np.repeat(np.arange(5), 4), np.tile(np.arange(4.0), 5)[:, None]
    shapes = rng.normal(size=(20, 20, 3)) + time[..., None] * rng.normal(size=(5, 20, 3))[subjects]
    return {"shapes": shapes, "term": time, "subjects": subjects}


def _unequal_groups(rng):
    small = np.repeat([[1.0], [0]], [6, 24], axis=0)
    return {"shapes": rng.normal(size=(30, 20, 3)) * (1 + small[..., None]), "term": small}


@pytest.mark.parametrize("study", [_widening, _own_trends, _unequal_groups])
def test_cases_that_cannot_be_exchanged_keep_the_rate_and_show_a_true_effect(study):
    found = [
        associate(**study(np.random.default_rng(seed)), permutations=99, seed=seed) for seed in range(200)
    ]
    low, high = stats.binom.interval(0.999, 200, 0.05)
    assert low <= sum(one.p <= 0.05 for one in found) <= high
    assert low <= sum(one.vertex_p.min() <= 0.05 for one in found) <= high
    made = study(np.random.default_rng(0))
    made["shapes"] += 2 * made["term"][..., None]
    assert associate(**made, permutations=999).p <= 0.005

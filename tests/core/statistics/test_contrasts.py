import numpy as np
import pytest
from scipy import stats

from shapefilters.core.statistics.contrasts import differences, mean_of

RNG = np.random.default_rng(0)
GROUPS, MONTHS = np.repeat([0, 1], [7, 12]), RNG.uniform(6, 24, 19)
VALUES = 0.2 * MONTHS + GROUPS + RNG.normal(0, 1 + GROUPS)


def test_a_mean_and_a_difference_agree_with_scipy():
    one, two = stats.ttest_1samp(VALUES, 0), stats.ttest_ind(VALUES[7:], VALUES[:7], equal_var=False)
    assert mean_of(VALUES)[1:] == pytest.approx((*one.confidence_interval(), one.pvalue))
    found = differences(VALUES, GROUPS, np.empty((19, 0)))[0, 1]
    assert found[1:] == pytest.approx((*two.confidence_interval(), two.pvalue))


def test_an_adjusted_difference_is_the_slope_between_residuals():
    """Frisch, Waugh and Lovell's theorem, with one degree of freedom less."""
    left = [own - np.polyval(np.polyfit(MONTHS, own, 1), MONTHS) for own in (GROUPS, VALUES)]
    line, found = stats.linregress(*left), differences(VALUES, GROUPS, MONTHS[:, None])[0, 1]
    assert found.value == pytest.approx(line.slope)
    assert found.p == pytest.approx(2 * stats.t.sf(abs(line.slope) / line.stderr * (16 / 17) ** 0.5, 16))


def test_groups_that_a_covariate_tells_apart_cannot_be_compared():
    assert np.isnan(differences(VALUES, GROUPS, 6.0 + 6 * GROUPS[:, None])[0, 1].value)

import numpy as np

from shapefilters.core.colors import NO_VALUE, color_limit, diverging, sequential


def test_diverging_is_blue_white_red_and_grey_without_a_value():
    blue, white, red, beyond, unknown = diverging(np.array([-1, 0, 1, 9, np.nan]), 1.0).astype(int)
    assert blue[2] > blue[0] + 100 and red[0] > red[2] + 100 and white.min() > 240
    assert (beyond == red).all() and tuple(unknown) == NO_VALUE


def test_sequential_grows_lighter():
    assert (np.diff(sequential(np.linspace(0, 1, 9))[:, :3] @ [0.3, 0.6, 0.1]) > 0).all()


def test_the_limit_ignores_outliers_and_is_never_zero():
    assert color_limit(np.r_[np.ones(200), 1e6]) == 1
    assert color_limit(np.zeros(5)) > 0 and color_limit(np.full(5, np.nan)) > 0

import math

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import minrisk as mr

COVARIANCE = np.array([[1, 0, 0], [0, 5, 2], [0, 2, 5]])
GAUSSIAN = mr.Gaussian([1, 2, 2], covariance=COVARIANCE)


def test_distance_density_and_entropy():
    assert GAUSSIAN.squared_mahalanobis([0.5, 0, 1]) == approx([1.0595238095238095], rel=1e-14)
    assert np.exp(GAUSSIAN.log_density([0.5, 0, 1])) == approx([0.008157327113891187], rel=1e-14)
    assert GAUSSIAN.entropy() == approx(5.77907681847573, rel=1e-14)
    assert GAUSSIAN.entropy(unit="bits") == approx(5.77907681847573 / math.log(2), rel=1e-14)


def test_variances_twelve_orders_apart():
    assert mr.Gaussian([0, 0], covariance=[1e-6, 1e6]).log_density([0, 0]) == approx([-1.837877], abs=1e-6)


def test_the_determinant_may_underflow():
    wide = mr.Gaussian(np.zeros(1000), sd=1e-3)
    assert wide.log_density(np.zeros(1000)) == approx([1000 * stats.norm.logpdf(0, scale=1e-3)])


def test_principal_axes_and_whitening():
    variances, axes = GAUSSIAN.principal_axes()
    assert variances == approx([7, 3, 1])
    assert axes[:, 0] == approx([0, 0.5**0.5, 0.5**0.5])
    assert GAUSSIAN.whitening() == approx(axes / np.sqrt([7, 3, 1]))
    assert GAUSSIAN.transform(GAUSSIAN.whitening()).covariance == approx(np.eye(3), abs=1e-14)


def test_a_transform_takes_its_columns_as_the_new_features():
    total = GAUSSIAN.transform([1, 1, 1])
    assert (total.mean[0], total.covariance[0, 0]) == approx((5, 15))
    a = np.array([[1, 0], [2, 1], [0, -1]])
    assert GAUSSIAN.transform(a).covariance == approx(a.T @ COVARIANCE @ a)


def test_a_conditional_is_the_joint_over_the_marginal():
    rest = GAUSSIAN.conditional({1: 7})
    assert rest.mean == approx([1, 4])
    assert rest.covariance == approx(np.diag([1, 4.2]))
    joint = GAUSSIAN.log_density([0, 7, 3])
    assert rest.log_density([0, 3]) + GAUSSIAN.marginal(1).log_density([7]) == approx(joint)


def test_each_row_has_its_own_holes():
    rows = [[np.nan, 0, 1], [0.5, np.nan, 1], [np.nan] * 3]
    first = stats.multivariate_normal.logpdf([0, 1], [2, 2], [[5, 2], [2, 5]])
    second = stats.multivariate_normal.logpdf([0.5, 1], [1, 2], [1, 5])
    assert GAUSSIAN.log_density(rows) == approx([first, second, 0])


def test_samples_have_the_stated_moments():
    x = GAUSSIAN.sample(100_000, seed=0)
    assert x.mean(axis=0) == approx([1, 2, 2], abs=0.03)
    assert np.cov(x.T) == approx(COVARIANCE, abs=0.08)


@pytest.mark.parametrize(
    ("spread", "message"),
    [
        ({"covariance": [[1, 0.5], [0.2, 1]]}, "not symmetric"),
        ({"covariance": [[1, 2], [2, 1]]}, "not positive definite"),
        ({"covariance": [[1, 1], [1, 1]]}, "not positive definite"),
        ({"covariance": [1, 0]}, "not positive definite"),
        ({"covariance": [1, 1, 1]}, "there are 2 features"),
        ({"covariance": np.nan}, "finite"),
        ({"sd": -1}, "positive"),
        ({"sd": 1, "covariance": 1}, "one of the two"),
    ],
)
def test_a_bad_covariance_is_refused(spread, message):
    with pytest.raises(mr.InputError, match=message):
        mr.Gaussian([0, 0], **spread)

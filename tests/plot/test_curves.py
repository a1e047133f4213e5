import numpy as np
import pytest
from scipy.stats import norm

import minrisk as mr
from minrisk import plot
from tests.plot.drawn import FISH, point, points

PAIR = mr.Model({"noise": mr.Gaussian(0, sd=1), "signal": mr.Gaussian(2, sd=1)})
THREE = mr.Model({label: mr.Gaussian(mean, sd=1) for mean, label in enumerate("abc")})


def test_the_fixed_rule_is_a_tangent_and_the_peak_is_minimax(ax):
    loss = mr.Loss({"salmon": {"salmon": 0, "sea bass": 5}, "sea bass": {"salmon": 1, "sea bass": 0}})
    plot.risk_curve(FISH, loss, ax=ax)
    assert point(ax, "peak") == pytest.approx([0.5261215800494382, 0.27413146512242637], abs=1e-4)
    [bayes], [fixed] = points(ax, "bayes"), points(ax, "fixed")
    assert (fixed[:, 1] >= bayes[:, 1] - 1e-12).all()
    assert point(ax, "current") == pytest.approx([2 / 3, np.interp(2 / 3, *fixed.T)])


@pytest.mark.parametrize("ready", [False, True])
def test_the_roc_of_two_normals_is_a_shift_by_d_prime(ax, ready):
    plot.roc(mr.roc(PAIR, positive="signal") if ready else PAIR, ax=ax)
    false_alarms, hits = points(ax, "roc")[0].T
    assert hits == pytest.approx(norm.cdf(norm.ppf(false_alarms) + 2))
    assert point(ax, "operating") == pytest.approx([norm.sf(1), norm.cdf(1)])


def test_the_chernoff_curve_of_two_normals(ax):
    s, bound = points(plot.chernoff(PAIR, ax=ax), "bound")[0].T
    assert bound == pytest.approx(np.exp(-2 * s * (1 - s)) / 2)
    assert point(ax, "chernoff") == pytest.approx([0.5, np.exp(-0.5) / 2])


def test_error_against_reject_follows_a_lane_round_the_midpoint(ax):
    plot.error_reject(PAIR, mr.Loss.zero_one(PAIR.classes).with_reject(0.2), ax=ax)
    rejected, wrong = points(ax, "trade")[0].T
    half_width = norm.isf(wrong) - 1
    assert rejected == pytest.approx(norm.cdf(1 + half_width) - norm.cdf(1 - half_width), abs=1e-9)
    assert np.diff(rejected).max() < 0.07
    assert point(ax, "operating")[1] == pytest.approx(norm.sf(1 + np.log(4) / 2))


def test_error_against_reject_of_a_discrete_feature(ax):
    plot.error_reject(mr.Model({"a": mr.Bernoulli(0.2), "b": mr.Bernoulli(0.6)}), ax=ax)
    # A no comes 60% of the time and misleads in a third; a yes misleads in a quarter.
    assert points(ax, "trade")[0] == pytest.approx(np.array([[0, 0.3], [0.6, 0.1], [1, 0]]))


def test_on_rows_the_most_doubtful_are_rejected_first(ax):
    plot.error_reject(PAIR, rows=[1.1, -1, 4, 0.5], target=["noise", "noise", "noise", "noise"], ax=ax)
    assert (4 * points(ax, "trade")[0]).tolist() == [[0, 2], [1, 1], [2, 1], [3, 1], [4, 0]]


@pytest.mark.parametrize("draw", [plot.roc, plot.chernoff, plot.likelihood_ratio])
def test_figures_of_two_classes_refuse_three(draw):
    with pytest.raises(mr.InputError, match="needs two classes"):
        draw(THREE)

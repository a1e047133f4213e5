import numpy as np
import pytest

import minrisk as mr
from minrisk import plot
from minrisk.plot.palette import class_colour
from tests.plot.drawn import legend_texts, parts, points

TEST = mr.Model({"well": mr.Bernoulli(0.25), "ill": mr.Bernoulli(0.75)})
LOSS = mr.Loss({"wait": {"well": 0, "ill": 2}, "treat": {"well": 1, "ill": 0}})
SIGNS = mr.Model(
    {"well": mr.Bernoulli([0.1, 0.5]), "ill": mr.Bernoulli([0.9, 0.25])},
    priors=[0.75, 0.25],
    features=["fever", "rash"],
)


@pytest.fixture
def scored():
    return mr.score(TEST, [0, 0, 0, 0, 0, 1, 1, 1], ["well"] * 4 + ["ill"] * 3 + ["well"], LOSS)


def cells(ax):
    return {text.xy[::-1]: text.get_text() for text in ax.texts}


def bars(ax):
    names = [tick.get_text() for tick in ax.get_yticklabels()]
    return dict(zip(names, [bar.get_width() for bar in parts(ax, "bar")], strict=True))


def test_calibration_sets_frequency_against_probability(ax, scored):
    plot.calibration(scored, ax=ax)
    assert points(ax, "reliability")[0] == pytest.approx(np.array([[0.25, 1 / 5], [0.75, 2 / 3]]))
    assert parts(ax, "reliability")[0].get_color() == class_colour(1)


def test_outcomes_count_the_rows_and_price_them(ax, scored):
    plot.outcomes(scored, ax=ax)
    assert cells(ax) == {(0, 0): "4", (0, 1): "1\ncost 0.25", (1, 0): "1\ncost 0.12", (1, 1): "2"}
    assert parts(ax, "cells")[0].get_array().tolist() == [[0, 1], [0.5, 0]]


def test_a_models_outcomes_are_its_joint_probabilities(ax):
    plot.outcomes(TEST, LOSS, ax=ax)
    assert (cells(ax)[0, 0], cells(ax)[0, 1]) == ("37.5%", "12.5%\ncost 0.25")


def test_a_risk_needs_the_loss_that_it_was_found_for():
    with pytest.raises(mr.InputError, match="Pass the loss"):
        plot.outcomes(mr.bayes_risk(TEST, LOSS))


def test_reasons_are_log_likelihood_ratios(ax):
    plot.reasons(mr.explain(SIGNS, {"fever": [0, 1], "rash": [0, 1]}), row=1, ax=ax)
    odds = {"prior": 1 / 3, "fever": 9, "rash": 1 / 2, "in all": 3 / 2}
    assert bars(ax) == pytest.approx({name: np.log(ratio) for name, ratio in odds.items()})
    assert legend_texts(ax) == ["speaks for well", "speaks for ill"]


def test_a_conclusive_reason_is_the_longest_bar(ax):
    model = mr.Model({"a": mr.Bernoulli([0, 0.2]), "b": mr.Bernoulli([0.5, 0.9])}, features=["sure", "hint"])
    plot.reasons(mr.explain(model, {"sure": 1, "hint": 1}), top=1, ax=ax)
    assert np.inf > bars(ax)["sure"] > bars(ax)["1 more"] == pytest.approx(np.log(4.5))
    assert "+∞" in [text.get_text() for text in ax.texts]


def test_measurements_show_gain_and_price_best_first(ax):
    model = mr.Model(
        {"a": mr.Bernoulli([0.1, 0.3]), "b": mr.Bernoulli([0.9, 0.7])}, features=["scan", "swab"]
    )
    plot.measurements(mr.value_of_information(model, {}, prices={"scan": 0.3, "swab": 0.05}), ax=ax)
    assert list(bars(ax)) == ["swab", "scan"]
    assert bars(ax) == pytest.approx({"swab": 0.2, "scan": 0.4})
    assert points(ax, "prices")[0].tolist() == [[0.05, 0], [0.3, 1]]


def test_information_is_not_called_a_fall_in_risk(ax):
    plot.measurements(mr.mutual_information(SIGNS, {}), ax=ax)
    assert "information" in ax.get_xlabel()


def test_a_row_that_is_not_there_is_refused():
    with pytest.raises(mr.InputError, match="no row 3 among 1"):
        plot.reasons(mr.explain(SIGNS, {}), row=3)

"""Posteriors and decisions that are known in closed form, on both paths."""

import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx
from scipy import stats

import minrisk as mr

pytestmark = pytest.mark.usefixtures("path")

SHARED = [[1.1, 0.3], [0.3, 1.9]]


def fish():
    densities = {"salmon": mr.Gaussian(4, sd=1), "sea bass": mr.Gaussian(7, sd=1.5)}
    return mr.Model(densities, priors={"sea bass": 1 / 3, "salmon": 2 / 3}, features=["lightness"])


def pair(features=("x1", "x2")):
    densities = {
        "first": mr.Gaussian([0, 0], covariance=SHARED),
        "second": mr.Gaussian([3, 3], covariance=SHARED),
    }
    return mr.Model(densities, features=features)


def test_the_fish_posteriors():
    expected = [0.815702916741807, 0.6162383795379072, 0.33644758222273824]
    assert fish().posterior([5, 5.5, 6])[:, 0] == approx(expected, rel=1e-13)


def test_likelihood_evidence_and_posterior_obey_bayes_formula():
    x = np.array([2.0, 5, 9])
    likelihood = np.column_stack([stats.norm.pdf(x, 4, 1), stats.norm.pdf(x, 7, 1.5)])
    evidence = likelihood @ [2 / 3, 1 / 3]
    assert np.exp(fish().log_likelihood(x)) == approx(likelihood, rel=1e-13)
    assert np.exp(fish().log_evidence(x)) == approx(evidence, rel=1e-13)
    assert np.exp(fish().log_posterior(x)) == approx(
        likelihood * [2 / 3, 1 / 3] / evidence[:, None], rel=1e-13
    )


def test_the_action_changes_at_the_known_cut():
    loss = mr.Loss({"as salmon": {"sea bass": 2, "salmon": 0}, "as bass": {"salmon": 1, "sea bass": 0}})
    cut = 5.397324635738877
    assert fish().decide([cut - 1e-9, cut + 1e-9], loss).action.tolist() == ["as salmon", "as bass"]


def test_a_point_nearer_the_second_mean_can_belong_to_the_first():
    distances = [density.squared_mahalanobis([1, 2.2])[0] for density in pair().densities.values()]
    assert distances == approx([2.952, 3.672], rel=1e-13)
    assert pair().posterior([1, 2.2])[0, 0] == approx(0.589040434058665, rel=1e-13)


@pytest.mark.parametrize("row", [[np.nan, 2.2], [None, 2.2], {"x2": 2.2}, {"x1": None, "x2": 2.2}])
def test_a_missing_feature_is_integrated_out(row):
    assert pair().posterior(row)[0, 0] == approx(0.24875503663129223, rel=1e-13)


def test_a_marginal_model_answers_as_if_the_rest_were_missing():
    assert pair().marginal(["x2"]).posterior([2.2])[0, 0] == approx(0.24875503663129223, rel=1e-13)
    assert pair(None).marginal([1]).posterior([2.2])[0, 0] == approx(0.24875503663129223, rel=1e-13)
    assert pair().marginal(["x2", "x1"]).posterior([2.2, 1])[0, 0] == approx(0.589040434058665, rel=1e-13)


def test_noise_widens_the_covariance():
    assert pair().with_noise({"x1": 4}).posterior([1, 2.2])[0, 0] == approx(0.3100255188723874, rel=1e-13)


def test_correlated_noise_joins_independent_gaussians():
    def stated(mean):
        return mr.Independent({"x1": mr.Gaussian(mean, sd=1), "x2": mr.Gaussian(mean, sd=1)})

    model = mr.Model({"first": stated(0), "second": stated(3)})
    noisy = model.with_noise({("x2", "x1"): [[0.9, 0.3], [0.3, 0.1]]})
    assert noisy.posterior([1, 2.2])[0, 0] == approx(0.589040434058665, rel=1e-13)


def test_nothing_observed_gives_the_priors():
    decisions = fish().decide({})
    assert decisions.posterior[0] == approx([2 / 3, 1 / 3], rel=1e-15)
    assert (decisions.action[0], decisions.risk[0]) == ("salmon", approx(1 / 3))
    assert pair().log_likelihood([np.nan, np.nan]).tolist() == [[0, 0]]


def test_new_priors_multiply_the_odds():
    p = fish().with_priors({"salmon": 0.2, "sea bass": 0.8}).posterior([5])[0]
    assert p[0] / p[1] == approx(0.815702916741807 / (1 - 0.815702916741807) / 2 / 4)
    assert fish().with_priors([0, 1]).decide([4]).action[0] == "sea bass"


def test_log_posteriors_are_not_clipped():
    model = mr.Model({"A": mr.Gaussian(0, sd=1), "B": mr.Gaussian(2, sd=1)})
    assert model.log_posterior([21, 1001])[:, 0] == approx([-40, -2000], rel=1e-12)
    assert model.log_posterior([21])[0, 1] == approx(-math.exp(-40), rel=1e-12, abs=0)
    assert model.decide([21]).risk[0] == approx(math.exp(-40), rel=1e-12, abs=0)


def test_a_far_class_and_a_far_origin_cost_no_digits():
    densities = {name: mr.Gaussian(1e9 + mean, sd=1) for name, mean in {"A": 0, "B": 2, "C": 1e12}.items()}
    assert mr.Model(densities).posterior([1e9 + 2])[0, 1] == approx(1 / (1 + math.exp(-2)), rel=1e-13)


def test_yes_no_features_give_the_linear_dichotomizer():
    model = mr.Model({1: mr.Bernoulli([0.8] * 3), 2: mr.Bernoulli([0.5] * 3)})
    for row in ([1, 0, 1], [True, False, True], ["yes", "No", "TRUE"]):
        p = model.posterior(row)[0]
        assert math.log(p[0] / p[1]) == approx(2 * 1.3862943611198906 - 2.7488721956224653)
    with pytest.raises(mr.InputError, match="yes/no feature, but holds 2"):
        model.posterior([1, 2, 0])


def test_an_impossible_row_does_not_stop_the_rest():
    model = mr.Model({"A": mr.Categorical({"a": 1, "z": 0}), "B": mr.Categorical({"a": 0.5, "b": 0.5})})
    decisions = model.decide(["a", "z", "b"])
    assert decisions.action.tolist() == ["A", None, "B"]
    assert decisions.action_index.tolist() == [0, 2, 1]
    assert decisions.impossible.tolist() == [False, True, False]
    assert decisions.risk == approx([1 / 3, np.nan, 0], nan_ok=True)
    assert decisions.to_frame().row(1) == (None, None, None, None)
    assert model.log_evidence(["z"])[0] == -np.inf


@pytest.mark.parametrize(("values", "unseen"), [(("a", "b"), "c"), ((3, 4), 2), ((3, 4), 3.5), ((3, 9), 5)])
def test_an_unknown_category_is_treated_as_missing(values, unseen):
    densities = {
        k: mr.Categorical(dict(zip(values, p, strict=True))) for k, p in enumerate([(0.9, 0.1), (0.3, 0.7)])
    }
    model = mr.Model(densities, features=["kind"])
    with pytest.warns(mr.MinriskWarning, match=f"'kind' holds {unseen!r}") as caught:
        assert model.decide([values[0], unseen]).posterior[:, 0] == approx([0.75, 0.5])
    assert len(caught) == 1


def test_ties_go_to_the_action_listed_first():
    model = mr.Model({"b": mr.Gaussian(0.1, sd=0.3), "a": mr.Gaussian(0.7, sd=0.3)})
    assert model.decide([0.4]).action[0] == "b"
    even = model.with_priors([0.9, 0.1])  # The gain and the loss cancel, but for rounding.
    actions = {"lend": {"b": -1, "a": 9}, "refuse": {"b": 0, "a": 0}}
    for order in (["lend", "refuse"], ["refuse", "lend"]):
        assert even.decide([0.4], mr.Loss({name: actions[name] for name in order})).action[0] == order[0]


def test_scipy_distributions_serve_as_densities():
    model = mr.Model({"left": stats.cauchy(0), "right": stats.cauchy(2)})
    assert model.posterior([0, 1, np.nan])[:, 0] == approx([5 / 6, 0.5, 0.5])
    counts = mr.Model({"few": stats.poisson(1), "many": stats.poisson(2)})
    assert counts.posterior([3])[0, 0] == approx(1 / (1 + 8 / math.e))


def test_a_density_of_ones_own_needs_three_methods():
    class Uniform:
        def log_density(self, x):
            return np.where((x[:, 0] >= 0) & (x[:, 0] <= 2), -math.log(2), -np.inf)

        def sample(self, n, *, seed=None):
            return np.random.default_rng(seed).uniform(0, 2, n)

        def entropy(self):
            return math.log(2)

    model = mr.Model({"flat": Uniform(), "falling": stats.expon()})
    assert model.posterior([0, 3])[:, 0] == approx([1 / 3, 0])
    assert model.sample(50, seed=0).filter(pl.col("class") == "flat")["x0"].is_between(0, 2).all()


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
def test_columns_are_found_by_name_in_any_frame(frame):
    rows = frame({"note": ["p", "q"], " X2": [2.2, 2.2], "x1": [1, None]})
    assert pair().posterior(rows)[:, 0] == approx([0.589040434058665, 0.24875503663129223], rel=1e-13)


def test_a_formula_may_use_columns_that_are_not_features():
    loss = mr.Loss({"sell": {"salmon": 0, "sea bass": "2 * weight"}, "hold": {"salmon": 1, "sea bass": 1}})
    decisions = fish().decide({"lightness": [5, 5], "weight": [1, 4]}, loss)
    assert decisions.action.tolist() == ["sell", "hold"]
    assert decisions.risks[:, 0] == approx(np.array([2, 8]) * (1 - 0.815702916741807))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (pl.DataFrame({"x1": [1.0], "x_2": [1.0]}), "no column 'x2'.*Did you mean 'x_2'"),
        ({"x1": 1, "x3": 1}, "'x3' is not one of"),
        (np.array([[1, 1], [1, np.inf]]), "'x2' is infinite in row 1"),
        ({"x1": ["1", "heavy"], "x2": [1, 2]}, "row 1 .* has 'heavy'"),
        (np.zeros((4, 3)), "3 values, but there are 2 features"),
        ({"x1": [1, 2], "x2": [1]}, "differ in length"),
        ([[1, 2], [1]], "different lengths"),
    ],
)
def test_bad_rows_are_refused(rows, message):
    with pytest.raises(mr.InputError, match=message):
        pair().decide(rows)


def test_a_model_without_names_takes_arrays_only():
    with pytest.raises(mr.InputError, match="must be an array"):
        pair(None).decide(pl.DataFrame({"x1": [1], "x2": [2]}))


def test_no_rows_give_no_decisions():
    decisions = pair().decide(np.empty((0, 2)))
    assert (decisions.posterior.shape, decisions.risks.shape, len(decisions.action)) == ((0, 2), (0, 2), 0)


def test_models_are_frozen_and_picklable():
    model = pair()
    model.decide([1, 2.2])
    assert pickle.loads(pickle.dumps(model)).posterior([1, 2.2])[0, 0] == approx(0.589040434058665)
    with pytest.raises(AttributeError):
        model.priors = {}
    with pytest.raises(TypeError):
        model.priors["first"] = 1
    with pytest.raises(ValueError, match="read-only"):
        model.densities["first"].mean[0] = 1

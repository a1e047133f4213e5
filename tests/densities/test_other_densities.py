import math

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

import minrisk as mr

TABLE = mr.Categorical({("light", 1): 0.5, ("light", 2): 0.125, ("dark", 2): 0.375})


def test_entropies_of_discrete_densities():
    assert mr.Bernoulli([0.5, 1, 0.25]).entropy(unit="bits") == approx(1 + stats.entropy([1, 3], base=2))
    assert TABLE.entropy() == approx(stats.entropy([4, 1, 3]))
    mixed = mr.Mixture([mr.Bernoulli([0, 0]), mr.Bernoulli([1, 1])], [0.5, 0.5])
    assert mixed.entropy(unit="bits") == approx(1)


def test_a_table_over_two_features_sums_over_a_hole():
    rows = [["light", 1], ["Light", None], [None, "2"], ["dark", 1], ["grey", 1], [None, None]]
    assert np.exp(TABLE.log_density(rows)) == approx([0.5, 0.625, 0.5, 0, 0, 1])


def test_categorical_samples_keep_their_labels():
    drawn = mr.Categorical({"a": 0.2, 7: 0.8}).sample(10_000, seed=0).tolist()
    assert drawn.count(7) / 10_000 == approx(0.8, abs=0.02)
    assert set(map(tuple, TABLE.sample(200, seed=0))) == set(TABLE.probabilities)


def test_a_mixture_on_a_line():
    mixture = mr.Mixture([mr.Gaussian(0, sd=1), stats.norm(3, 0.1)], [0.3, 0.7])

    def pdf(x):
        return 0.3 * stats.norm.pdf(x) + 0.7 * stats.norm.pdf(x, 3, 0.1)

    assert np.exp(mixture.log_density([0, 3])) == approx(pdf(np.array([0, 3])))
    expected = integrate.quad(lambda x: -pdf(x) * math.log(pdf(x)), -12, 12, points=[0, 2.5, 3, 3.5])[0]
    assert mixture.entropy() == approx(expected, rel=1e-8)
    assert mixture.sample(50_000, seed=0).mean() == approx(2.1, abs=0.03)


def test_a_simulated_entropy_says_so():
    apart = mr.Mixture([mr.Gaussian([0, 0], sd=1), mr.Gaussian([100, 0], sd=1)], [0.5, 0.5])
    with pytest.warns(mr.MinriskWarning, match="simulated.*±"):
        assert apart.entropy() == approx(math.log(2 * math.pi * math.e) + math.log(2), abs=0.006)


def test_independent_parts_multiply():
    density = mr.Independent({"wait": stats.expon(scale=2), ("shade", "fins"): TABLE})
    assert np.exp(density.log_density({"fins": 1, "wait": 2})) == approx([0.5 * math.exp(-1) / 2])
    assert density.entropy() == approx(1 + math.log(2) + stats.entropy([4, 1, 3]))
    assert density.sample(3, seed=0).columns == ["wait", "shade", "fins"]


def test_components_may_list_their_features_in_any_order():
    a, b = mr.Gaussian(0, sd=1), mr.Categorical({"p": 0.25, "q": 0.75})
    first, second = mr.Independent({"x": a, "y": b}), mr.Independent({"y": mr.Categorical({"p": 1}), "x": a})
    mixture = mr.Mixture([first, second], [0.5, 0.5])
    assert np.exp(mixture.log_density({"x": 0, "y": "p"})) == approx([0.625 * stats.norm.pdf(0)])
    assert (mixture.sample(20_000, seed=0)["y"] == "p").mean() == approx(0.625, abs=0.02)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: mr.Bernoulli(1.2), "from 0 to 1"),
        (lambda: mr.Categorical({"a": 0.5, "b": 0.4}), "sum to 0.9"),
        (lambda: mr.Categorical({("a", "b"): 0.5, "c": 0.5}), "differ in length"),
        (lambda: mr.Mixture([mr.Bernoulli(0.5)], [0.5, 0.5]), "1 components but 2 weights"),
        (lambda: mr.Independent({"x": mr.Bernoulli([0.5, 0.5])}), "has 2 features"),
        (lambda: mr.Independent({"x": mr.Bernoulli(0.5), ("x",): mr.Bernoulli(0.5)}), "twice"),
        (lambda: mr.Independent({"x": stats.gamma}), "with its parameters"),
        (lambda: mr.Independent({"x": stats.gamma(-1)}), "not valid"),
    ],
)
def test_bad_parameters_are_refused(make, message):
    with pytest.raises(mr.InputError, match=message):
        make()

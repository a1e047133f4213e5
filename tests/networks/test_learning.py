import warnings
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import minrisk as mr
from tests.networks.enumeration import enumerated, posterior, random_network, with_blanks
from tests.networks.shapes import naive_bayes

CASES = {"class": ["a", "a", "a", "b"], "x0": ["yes", "yes", "no", "no"]}


def rows_of(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def quietly_fitted(net, cases, **options):
    with warnings.catch_warnings(action="ignore", category=mr.MinriskWarning):
        return net.fit(cases, **options)


def scrambled(net, seed):
    random = np.random.default_rng(seed)
    tables = {n: random.dirichlet(np.ones(len(v.states)), v.table.shape[:-1]) for n, v in net.nodes.items()}
    return mr.Network({name: replace(node, table=tables[name]) for name, node in net.nodes.items()})


@pytest.mark.parametrize(
    ("options", "prior", "hits"),
    [
        ({"smoothing": 0}, 3 / 4, [2 / 3, 0]),
        ({}, 4 / 6, [3 / 5, 1 / 3]),
        ({"prior_weight": 10}, 8 / 14, [11 / 13, 2 / 11]),
        ({"smoothing": 0, "weights": [1, 0, 3, 2]}, 4 / 6, [1 / 4, 0]),
        ({"smoothing": 0, "weights": "count"}, 1, [1 / 2, 0.2]),
    ],
)
def test_complete_cases_are_counted(options, prior, hits):
    fitted = naive_bayes([(0.9, 0.2)]).fit({**CASES, "count": [1, 1, 2, 0]}, **options)
    assert_allclose(fitted.nodes["class"].table[0], prior)
    assert_allclose(fitted.nodes["x0"].table[:, 0], hits)


def test_a_pass_of_em_counts_each_case_by_its_posterior(route):
    for seed in range(15):
        net = random_network(seed, most_variables=6)
        cases = with_blanks(net.sample(20, seed=seed), 0.3)
        weights = np.random.default_rng(seed).random(20)
        fitted = quietly_fitted(net, cases, smoothing=0.5, weights=weights, max_passes=1)
        for name, node in net.nodes.items():
            families = [posterior(net, [*node.parents, name], case) for case in rows_of(cases)]
            counts = np.tensordot(weights, families, 1) + 0.5
            assert_allclose(fitted.nodes[name].table, counts / counts.sum(axis=-1, keepdims=True), rtol=1e-11)


@pytest.mark.parametrize("seed", range(12))
def test_the_likelihood_never_falls(seed, compiled):
    truth = random_network(seed, most_variables=6)
    cases = with_blanks(truth.sample(30, seed=seed).drop("v0"), 0.3)
    start = scrambled(truth, seed)
    nets = [
        start,
        *(quietly_fitted(start, cases, smoothing=0, tolerance=0, max_passes=k) for k in range(1, 7)),
    ]
    log_likelihoods = [sum(np.log(enumerated(net, [], case)) for case in rows_of(cases)) for net in nets]
    assert (np.diff(log_likelihoods) > -1e-10).all()
    assert log_likelihoods[-1] >= log_likelihoods[0]


def test_em_recovers_the_tables_from_cases_with_blanks(fish, compiled):
    fitted = scrambled(fish, 0).fit(with_blanks(fish.sample(30_000, seed=0), 0.2))
    for name, node in fish.nodes.items():
        assert_allclose(fitted.nodes[name].table, node.table, atol=0.035)


def test_a_hidden_class_is_found_from_flat_tables(compiled):
    hits = np.array([(0.9, 0.2), (0.1, 0.7), (0.8, 0.1), (0.3, 0.9)])
    cases = naive_bayes(hits).sample(10_000, seed=0).drop("class")
    with pytest.warns(mr.MinriskWarning, match="hidden 'class'"):
        fitted = naive_bayes([(0.5, 0.5)] * 4).fit(cases)
    found = np.array([fitted.nodes[f"x{i}"].table[:, 0] for i in range(4)])
    assert_allclose(found if found[0, 0] > 0.5 else found[:, ::-1], hits, atol=0.03)


def test_cases_that_the_present_tables_rule_out_are_learned_from(route):
    cases = {"class": ["a", "a", "b", "b"], "x0": ["no", None, "yes", "no"]}
    with pytest.warns(mr.MinriskWarning, match="impossible under the present tables"):
        fitted = naive_bayes([(1, 0.5)]).fit(cases, smoothing=0, tolerance=1e-12)
    assert_allclose(fitted.nodes["x0"].table[:, 0], [0, 0.5], atol=1e-9)


def test_a_table_that_the_cases_say_nothing_of_is_kept():
    net = naive_bayes([(0.9, 0.2), (0.7, 0.1)])
    with pytest.warns(mr.MinriskWarning, match="say nothing of 'x1'"):
        assert net.fit(CASES).nodes["x1"] == net.nodes["x1"]


def test_stopping_early_is_reported():
    with pytest.warns(mr.MinriskWarning, match="max_passes=1"):
        naive_bayes([(0.9, 0.2)]).fit({**CASES, "class": ["a", None, "a", "b"]}, max_passes=1)


@pytest.mark.parametrize(
    "options",
    [
        {"smoothing": -1},
        {"prior_weight": np.inf},
        {"max_passes": 0},
        {"weights": [1, -1, 1, 1]},
        {"weights": [1]},
    ],
)
def test_faulty_options_are_named(options):
    with pytest.raises(mr.InputError, match=next(iter(options))):
        naive_bayes([(0.9, 0.2)]).fit(CASES, **options)

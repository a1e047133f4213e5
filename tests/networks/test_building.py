import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import minrisk as mr

YES_NO = ["yes", "no"]


def pair(table, parents=("rain",)):
    return mr.Network({"rain": mr.Node(YES_NO, [0.2, 0.8]), "wet": mr.Node(YES_NO, table, parents)})


@pytest.mark.parametrize("third", [0.3333, 0.333])
def test_a_rounded_row_is_renormalised(third):
    net = mr.Network({"die": mr.Node([1, 2, 3], [third] * 3)})
    assert_allclose(net.nodes["die"].table, 1 / 3, rtol=1e-15)


def test_renormalising_twice_changes_no_bit():
    random = np.random.default_rng(0)
    for states in (2, 3, 7, 100):
        table = random.dirichlet(np.ones(states), size=500) * random.uniform(0.9991, 1.0009, (500, 1))
        once = mr.Network({"a": mr.Node(range(500), [0.002] * 500), "b": mr.Node(range(states), table, "a")})
        assert mr.Network(once.nodes) == once
        assert_allclose(once.nodes["b"].table.sum(axis=1), 1, rtol=1e-13)


@pytest.mark.parametrize(
    ("table", "parents", "message"),
    [
        ([[0.5, 0.5], [0.5, 0.4]], ["rain"], "'wet', in the row for rain = 'no', sums to 0.9"),
        ([[1.2, -0.2], [0.5, 0.5]], ["rain"], "'wet', in the row for rain = 'yes', holds 1.2"),
        ([np.nan, 1], [], "'wet' holds nan"),
        ([0.5, 0.5], ["rain"], r"'wet' has the shape \(2,\), but needs \(2, 2\)"),
        (np.eye(2), ["rian"], "'wet' has the parent 'rian'.*Did you mean 'rain'"),
        (np.full((2, 2, 2), 0.5), ["rain", "rain"], "'wet' lists the parent 'rain' 2 times"),
        (np.eye(2), ["wet"], "cycle: 'wet' → 'wet'"),
        ([[1, 0], [1]], ["rain"], "rows of equal length"),
    ],
)
def test_a_faulty_node_is_refused(table, parents, message):
    with pytest.raises(mr.InputError, match=message):
        pair(table, parents)


def test_a_cycle_is_named_in_the_direction_of_its_arrows():
    parents = {"below": "a", "a": "c", "b": "a", "c": "b"}
    with pytest.raises(mr.InputError, match="'a' → 'b' → 'c' → 'a'"):
        mr.Network({name: mr.Node(YES_NO, np.eye(2), [parent]) for name, parent in parents.items()})


@pytest.mark.parametrize("states", [["a", "a"], [1, "1"], [], "ab", [None, "a"]])
def test_states_must_be_distinct_labels(states):
    with pytest.raises(mr.InputError, match="state"):
        mr.Network({"x": mr.Node(states, [0.5, 0.5])})


def test_a_network_keeps_its_own_frozen_tables_through_pickling(fish):
    table = np.eye(2)
    net = pair(table)
    table[0] = 0.5
    assert net.query("wet")["yes"] == pytest.approx(0.2)
    for copy in (net, pickle.loads(pickle.dumps(net))):
        assert copy == net != fish
        assert hash(copy) == hash(net)
        with pytest.raises(ValueError, match="read-only"):
            copy.nodes["wet"].table[0] = 0
        with pytest.raises(AttributeError):
            copy.title = "another"


def test_noisy_or_fails_only_if_every_cause_fails():
    node = mr.Node.noisy_or(YES_NO, {"flu": 0.8, "cold": [0.5, 0.2, 0]}, leak=0.1)
    assert node.parents == ("flu", "cold")
    assert_allclose(node.table[..., 1], 0.9 * np.outer([0.2, 1], [0.5, 0.8, 1]))


def test_noisy_or_keeps_tiny_probabilities():
    node = mr.Node.noisy_or(YES_NO, {"a": 1e-30}, leak=1e-40)
    assert_allclose(node.table[:, 0], [1e-30 + 1e-40, 1e-40], rtol=1e-14)


def test_one_strength_is_not_given_to_a_parents_absence():
    def fever(strength):
        flu = mr.Node(["no", "yes"], [0.9, 0.1])
        return mr.Network({"flu": flu, "fever": mr.Node.noisy_or(YES_NO, {"flu": strength})})

    with pytest.raises(mr.InputError, match=r"'flu' of 'fever' would go to its first state, 'no'.*\[0, p\]"):
        fever(0.8)
    assert fever([0, 0.8]).query("fever", {"flu": "yes"})["yes"] == pytest.approx(0.8)
    assert mr.Node.noisy_or(YES_NO, {"flu": 0.5}) == mr.Node(YES_NO, [[0.5, 0.5], [0, 1]], "flu")


def test_faulty_noisy_parameters_are_refused():
    with pytest.raises(mr.InputError, match="not as a list"):
        mr.Node.noisy_or(YES_NO, [0.8])
    with pytest.raises(mr.InputError, match="present and then absent"):
        mr.Node.noisy_or(["no", "yes"], {"flu": 0.8})
    with pytest.raises(mr.InputError, match=r"'flu' holds 1\.5"):
        mr.Node.noisy_or(YES_NO, {"flu": 1.5})
    with pytest.raises(mr.InputError, match="'flu' has the shape"):
        mr.Node.noisy_max(["high", "mild", "none"], {"flu": [0.5, 0.3, 0.2]})
    with pytest.raises(mr.TooLargeError, match="40 parents"):
        mr.Node.noisy_or(YES_NO, dict.fromkeys(range(40), 0.5))


def test_a_common_effect_couples_its_causes(fish):
    assert fish.d_separated("season", "locale")
    assert not fish.d_separated("season", "locale", given="width")
    assert fish.d_separated(["season", "locale"], ["width", "lightness"], given=["fish"])
    assert fish.markov_blanket("season") == ("locale", "fish")

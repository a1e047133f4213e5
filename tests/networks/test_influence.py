import itertools
import math
import pickle

import numpy as np
import pytest

import minrisk as mr
from tests.networks.random_diagrams import random_diagram

pytestmark = pytest.mark.filterwarnings("ignore:The arrows leave the order")


@pytest.fixture(scope="module")
def oil(examples):
    return mr.load(examples / "networks/oil.toml")


def of_kind(diagram, kind):
    return {name: node for name, node in diagram.nodes.items() if isinstance(node, kind)}


def outcomes(diagram, evidence):
    """Every full assignment that fits the findings, with its product of probabilities and its utility."""
    variables = of_kind(diagram, mr.Node | mr.Choice)

    def entry(node, names, world):
        return node.table[tuple(variables[name].states.index(world[name]) for name in names)]

    ranges = [[evidence[name]] if name in evidence else node.states for name, node in variables.items()]
    for states in itertools.product(*ranges):
        world = dict(zip(variables, states, strict=True))
        chances = of_kind(diagram, mr.Node).items()
        p = math.prod(entry(node, [*node.parents, name], world) for name, node in chances)
        yield (
            world,
            p,
            sum(entry(node, node.parents, world) for node in of_kind(diagram, mr.Utility).values()),
        )


def best_of_all_strategies(diagram, evidence):
    """List every strategy in which each decision sees all that was seen or decided before it."""
    worlds = list(outcomes(diagram, evidence))
    seen, followed = [], []
    for name, choice in of_kind(diagram, mr.Choice).items():
        seen += choice.parents
        if name not in evidence:
            keys = [tuple(world[other] for other in seen) for world, _, _ in worlds]
            places = np.unique(["/".join(key) for key in keys], return_inverse=True)[1]
            actions = np.array([choice.states.index(world[name]) for world, _, _ in worlds])
            if len(choice.states) ** (places.max() + 1) > 600:
                return None
            policies = itertools.product(range(len(choice.states)), repeat=places.max() + 1)
            followed.append([np.array(policy)[places] == actions for policy in policies])
        seen.append(name)
    p, utility = np.array([(p, utility) for _, p, utility in worlds]).T
    weights = (p * np.all(strategy, axis=0) for strategy in itertools.product(*followed))
    return max(weight @ utility / weight.sum() for weight in weights)


def by_decision_tree(diagram, worlds, history):
    """Roll back the full decision tree. Gives the best Σ p × utility."""
    if not history:
        return sum(p * utility for _, p, utility in worlds)
    name, *rest = history
    branches = [[row for row in worlds if row[0][name] == state] for state in diagram.nodes[name].states]
    values = [by_decision_tree(diagram, branch, rest) for branch in branches if branch]
    return max(values) if isinstance(diagram.nodes[name], mr.Choice) else sum(values)


def played(solution, worlds):
    """The probability of the findings and the expected utility when the policies are followed."""
    rows = [
        (p, utility)
        for world, p, utility in worlds
        if p and all(policy.action(world) == world[name] for name, policy in solution.policies.items())
    ]
    total = sum(p for p, _ in rows)
    return total, sum(p * utility for p, utility in rows) / total


def test_solving_matches_the_best_of_all_strategies():
    pairs = [
        (diagram.solve().expected_utility, best)
        for diagram in (random_diagram(seed, chances=3) for seed in range(60))
        if (best := best_of_all_strategies(diagram, {})) is not None
    ]
    assert len(pairs) > 40
    np.testing.assert_allclose(*np.transpose(pairs), atol=1e-10)


@pytest.mark.parametrize("seed", range(60))
def test_solving_with_findings_matches_the_decision_tree_and_the_policies_earn_it(seed):
    diagram, rng = random_diagram(seed, decisions=3, utilities=3), np.random.default_rng(seed)
    found = rng.permutation(list(of_kind(diagram, mr.Node | mr.Choice)))[: seed % 3].tolist()
    for name in found:  # A finding needs the decisions above it.
        node = diagram.nodes[name]
        found += [parent for parent in node.parents if isinstance(node, mr.Node) and parent not in found]
    evidence = {name: "s1" for at, name in enumerate(found) if at < seed % 3 or name.startswith("d")}
    worlds = list(outcomes(diagram, evidence))
    if not any(p for _, p, _ in worlds):
        with pytest.raises(mr.ImpossibleEvidenceError):
            diagram.solve(evidence)
        return
    events = [event for name, node in of_kind(diagram, mr.Choice).items() for event in (*node.parents, name)]
    solution = diagram.solve(evidence)
    probability, earned = played(solution, worlds)
    best = by_decision_tree(diagram, worlds, list(dict.fromkeys(events))) / probability
    assert [solution.expected_utility, earned] == pytest.approx([best, best], abs=1e-10)


def test_the_wildcatter_tests_and_drills_unless_the_pattern_is_diffuse(oil):
    solution = oil.solve()
    assert solution.expected_utility == pytest.approx(22.5)
    assert list(solution.policies) == ["test", "drill"]
    assert dict(solution.policies["test"]) == {(): "yes"}
    assert solution.policies["drill"].given == ("test", "seismic")
    assert dict(solution.policies["drill"]) == {
        ("yes", "closed"): "yes",
        ("yes", "open"): "yes",
        ("yes", "diffuse"): "no",
        ("no", "untested"): "yes",
    }


def test_findings_may_settle_a_decision_and_what_followed_it(oil):
    solution = oil.solve({"Test": "yes", "seismic": "closed", "oil": None})
    assert solution.expected_utility == pytest.approx((-70 * 0.05 + 50 * 0.09 + 200 * 0.1) / 0.24 - 10)
    assert {name: policy.action() for name, policy in solution.policies.items()} == {"drill": "yes"}


@pytest.mark.parametrize(
    ("evidence", "error", "message"),
    [
        ({"seismic": "open"}, mr.InputError, "'test' influences 'seismic'"),
        ({"oil": "damp"}, mr.InputError, "'damp' is not one of the states of 'oil'"),
        ({"profit": 0}, mr.InputError, "'profit' is not one of the chance nodes and decisions"),
        ({"test": "no", "seismic": "open"}, mr.ImpossibleEvidenceError, "cannot occur"),
    ],
)
def test_faulty_findings_are_refused(oil, evidence, error, message):
    with pytest.raises(error, match=message):
        oil.solve(evidence)


def test_a_policy_refuses_what_is_missing_or_impossible(oil):
    policy = oil.solve().policies["drill"]
    assert ("no", "open") not in policy
    assert "yes" not in policy
    with pytest.raises(mr.InputError, match="needs the state of 'test'"):
        policy.action({"seismic": "open"})
    with pytest.raises(mr.ImpossibleEvidenceError):
        policy.action({"test": "no", "seismic": "open"})


def test_a_later_decision_remembers_what_an_earlier_one_saw():
    nodes = {
        "coin": mr.Node(["heads", "tails"], [0.5, 0.5]),
        "look": mr.Choice(["only"], "coin"),
        "call": mr.Choice(["heads", "tails"], "look"),
        "prize": mr.Utility(np.eye(2), ["coin", "call"]),
    }
    assert mr.InfluenceDiagram(nodes).solve().expected_utility == 1


def test_decisions_that_no_arrow_orders_go_as_listed_with_a_warning():
    nodes = {
        "call": mr.Choice(["heads", "tails"]),
        "look": mr.Choice(["only"], "coin"),
        "coin": mr.Node(["heads", "tails"], [0.5, 0.5]),
        "prize": mr.Utility(np.eye(2), ["coin", "call"]),
    }
    with pytest.warns(mr.MinriskWarning, match="taken as 'call', 'look'"):
        assert mr.InfluenceDiagram(nodes).solve().expected_utility == 0.5
    with pytest.warns(mr.MinriskWarning, match="taken as 'look', 'call'"):
        assert mr.InfluenceDiagram(dict(reversed(nodes.items()))).solve().expected_utility == 1


def test_a_tie_goes_to_the_action_listed_first():
    nodes = {"act": mr.Choice(["a", "b"]), "gain": mr.Utility([0.3, 0.1 + 0.2], "act")}
    assert mr.InfluenceDiagram(nodes).solve().policies["act"].action() == "a"


def test_three_hundred_decisions_in_a_row_match_dynamic_programming():
    rng = np.random.default_rng(0)
    moves, rewards = rng.dirichlet(np.ones(3), size=(3, 2)), rng.normal(size=(3, 2))
    nodes, value = {"x0": mr.Node(range(3), [1, 0, 0])}, np.zeros(3)
    for t in range(300):
        nodes[f"d{t}"] = mr.Choice(range(2), f"x{t}")
        nodes[f"u{t}"] = mr.Utility(rewards, [f"x{t}", f"d{t}"])
        nodes[f"x{t + 1}"] = mr.Node(range(3), moves, [f"x{t}", f"d{t}"])
        value = (rewards + moves @ value).max(axis=1)
    solution = mr.InfluenceDiagram(nodes).solve()
    assert solution.expected_utility == pytest.approx(value[0], rel=1e-12)
    assert solution.policies["d150"].given == ("x150",)


def test_very_unlikely_findings_do_not_underflow():
    nodes = {
        "coin": mr.Node(["heads", "tails"], [0.5, 0.5]),
        "call": mr.Choice(["heads", "tails"]),
        "prize": mr.Utility(np.eye(2), ["coin", "call"]),
    }
    signs = [[0.001, 0.999], [0.002, 0.998]]
    clues = {f"clue{at}": mr.Node(["seen", "not"], signs[:: (-1) ** at], "coin") for at in range(301)}
    solution = mr.InfluenceDiagram(nodes | clues).solve(dict.fromkeys(clues, "seen"))
    assert solution.expected_utility == pytest.approx(2 / 3)


def test_a_policy_too_large_for_memory_is_refused():
    clues = {f"clue{at}": mr.Node(["a", "b"], [[0.6, 0.4], [0.4, 0.6]], "coin") for at in range(40)}
    nodes = {
        "coin": mr.Node(["heads", "tails"], [0.5, 0.5]),
        "call": mr.Choice(["heads", "tails"], list(clues)),
        "prize": mr.Utility(np.eye(2), ["coin", "call"]),
    }
    with pytest.raises(mr.TooLargeError, match="max_memory"):
        mr.InfluenceDiagram(nodes | clues).solve()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"profit": mr.Utility([1, 2], "oil")}, r"'profit' has the shape \(2,\), but needs \(3,\)"),
        ({"profit": mr.Utility([1, -np.inf], "drill")}, "'profit' must be finite"),
        ({"profit": mr.Utility([1, 2], "test_cost")}, "'profit' has the utility 'test_cost' as a parent"),
        ({"test": mr.Choice(["yes", "no"], "drill")}, "cycle"),
        ({"test": mr.Choice(["yes", "yes"])}, "'test' repeats"),
        ({"oil": mr.Node(["dry", "wet", "soaking"], [0.5, 0.3, 0.1])}, "'oil' sums to 0.9"),
        ({"oil": [0.5, 0.5]}, "'oil' is a list"),
    ],
)
def test_faulty_diagrams_are_refused_naming_the_node(oil, change, message):
    with pytest.raises(mr.InputError, match=message):
        mr.InfluenceDiagram({**oil.nodes, **change})


def test_diagrams_and_solutions_are_frozen_and_survive_pickling(oil):
    diagram, solution = pickle.loads(pickle.dumps((oil, oil.solve())))
    assert (diagram, solution) == (oil, oil.solve())
    assert hash(diagram) == hash(oil)
    assert not diagram.nodes["profit"].table.flags.writeable
    with pytest.raises(AttributeError):
        diagram.title = "another"

"""Learning the graph. The cases are simulated, but for those that need the public data."""

import itertools
import math

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import special, stats

import minrisk as mr
from benchmarks.equivalence import distance, essential
from minrisk.core.kernels import gate
from minrisk.core.rows.table import as_rows
from minrisk.networks.discovery import graphs, scores
from minrisk.networks.discovery.observations import variables_of


@pytest.fixture(params=["numpy", "compiled"])
def counting(request, monkeypatch):
    monkeypatch.setitem(gate.WORTH_LOADING, "graphs", -1 if request.param == "compiled" else math.inf)


@pytest.fixture
def body():
    return mr.Network(
        {
            "sex": mr.Node(["f", "m"], [0.5, 0.5]),
            "age": mr.GaussianNode(50, sd=10),
            "weight": mr.GaussianNode([65e3, 80e3], sd=9e3, parents="sex"),
            "pressure": mr.GaussianNode(0.06, sd=0.008, coefficients={"age": 6e-4, "weight": 5e-7}),
        }
    )


def family_score(cases, child, parents, score):
    """The textbook's sum over the parents' combinations."""
    codes = {name: np.unique(column, return_inverse=True)[1] for name, column in cases.items()}
    counts = np.zeros([codes[name].max() + 1 for name in (*parents, child)])
    np.add.at(counts, tuple(codes[name] for name in (*parents, child)), 1)
    counts = counts.reshape(-1, counts.shape[-1])
    (q, r), totals = counts.shape, counts.sum(axis=1, keepdims=True)
    if score == "bic":
        return special.xlogy(counts, counts / totals.clip(1)).sum() - np.log(counts.sum()) / 2 * q * (r - 1)
    cells = special.gammaln(counts + 1 / (q * r)) - special.gammaln(1 / (q * r))
    return cells.sum() - (special.gammaln(totals + 1 / q) - special.gammaln(1 / q)).sum()


def all_graphs(names):
    pairs = list(itertools.combinations(names, 2))
    for order in itertools.permutations(names):
        for kept in itertools.product([0, 1], repeat=len(pairs)):
            yield frozenset(tuple(sorted(p, key=order.index)) for p in itertools.compress(pairs, kept))


def columns_of(frame):
    return {name: frame[name].to_numpy().astype(str) for name in frame.columns}


@pytest.fixture(scope="module")
def compiled_rate():
    import numba

    from minrisk.networks.kernels import counting  # noqa: F401
    from minrisk.networks.kernels.graph_search import rate

    kernel = numba.njit(lambda *arguments: rate(*arguments))

    def with_each(counts, child, parents, extras):
        rated = np.empty(len(extras))
        kernel(counts, np.array([child, *parents, *extras]), 1 + len(parents), len(extras), rated)
        return rated.tolist()

    return with_each


@pytest.mark.parametrize("score", ["bdeu", "bic"])
def test_scores_are_the_textbook_sums(compiled_rate, score):
    rng = np.random.default_rng(0)
    cases = {n: rng.integers(size, size=5003).astype(str) for n, size in enumerate([2, 3, 5, 30, 9, 2])}
    found = scores.Scores(variables_of(as_rows(cases), None), score)
    for child, parents in [(0, []), (1, [0]), (5, [0, 1, 2]), (3, [2, 4]), (0, [1, 2, 3, 4])]:
        extras = [extra for extra in cases if extra not in (child, *parents)]
        expected = [family_score(cases, child, [*parents, extra], score) for extra in extras]
        assert found.with_each(child, parents, extras) == approx(expected, rel=1e-10)
        assert compiled_rate(found.counts, child, parents, extras) == approx(expected, rel=1e-10)


@pytest.mark.parametrize("score", ["bdeu", "bic", 1.0])
@pytest.mark.parametrize("room", [2**20, 4000])  # In the second, the sums that are kept soon overflow.
def test_the_kernel_scores_numbers_as_numpy_does(compiled_rate, score, room):
    rng = np.random.default_rng(0)
    labels = [rng.integers(size, size=503) for size in (2, 3, 40, 30)]
    numbers = rng.normal(size=(4, 4)) @ rng.normal(size=(4, 503)) * (1 + labels[0]) + labels[1] + 1e3
    cases = dict(enumerate([numbers[0], *(each.astype(str) for each in labels), *numbers[1:]]))
    found = scores.Scores(variables_of(as_rows(cases), None), score)
    counts = found.counts._replace(moments=found.counts.moments._replace(sums=np.empty(room)))
    for child, parents in [(0, []), (5, [0]), (0, [1]), (7, [2, 5, 1]), (6, [3, 0]), (0, [1, 2, 5, 6])] * 2:
        extras = [extra for extra in cases if extra not in (child, *parents)]
        expected = found.with_each(child, parents, extras)
        assert compiled_rate(counts, child, parents, extras) == approx(expected, rel=1e-9)


def test_the_score_of_numbers_is_their_marginal_likelihood():
    x, y = stats.zscore(np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 30)).T
    found = scores.Scores(variables_of(as_rows({"x": x, "y": y}), None), "bdeu")

    def log_marginal(rows):
        """Each row's Student t, given those before it."""
        k, total = rows.shape[1], 0.0
        mean, scatter = np.zeros(k), np.eye(k)
        for n, row in enumerate(rows):
            total += stats.multivariate_t(mean, scatter * (n + 2) / (n + 1) / (n + 3), df=n + 3).logpdf(row)
            scatter = scatter + (n + 1) / (n + 2) * np.outer(row - mean, row - mean)
            mean = mean + (row - mean) / (n + 2)
        return total

    gain = log_marginal(np.c_[x, y]) - log_marginal(x[:, None]) - log_marginal(y[:, None])
    assert found.family(1, 0b01) - found.family(1, 0) == approx(gain)


@pytest.mark.parametrize("score", ["bdeu", "bic"])
@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_the_best_of_all_graphs(fish, counting, score, seed):
    cases = columns_of(fish.sample(600, seed=seed).drop("locale"))
    families = {
        (child, frozenset(parents)): family_score(cases, child, parents, score)
        for child in cases
        for size in range(4)
        for parents in itertools.combinations(cases.keys() - {child}, size)
    }

    def total(arcs):
        return sum(families[child, frozenset(a for a, b in arcs if b == child)] for child in cases)

    assert total(mr.learn_network(cases, score=score).arcs) == approx(
        max(map(total, all_graphs(list(cases))))
    )


def test_the_compiled_search_takes_the_same_path_among_numbers(body, monkeypatch):
    cases, found = body.sample(2000, seed=0), []
    for threshold in (math.inf, -1):
        monkeypatch.setitem(gate.WORTH_LOADING, "graphs", threshold)
        found.append(mr.learn_network(cases).arcs)
    assert found[0] == found[1]
    assert set(found[0]) == set(body.arcs)


def test_the_compiled_search_takes_the_same_path(examples, monkeypatch):
    cases = mr.load(examples / "networks/clinic.toml").sample(1000, seed=0)
    limits = {"required": [("smoker", "fever")], "tiers": ["disease", "xray"], "max_parents": 2}
    found = {}
    for threshold in (math.inf, -1):
        monkeypatch.setitem(gate.WORTH_LOADING, "graphs", threshold)
        found[threshold] = [mr.learn_network(cases, **each).arcs for each in ({}, {"score": "bic"}, limits)]
    assert found[-1] == found[math.inf]


@pytest.mark.parametrize("name", ["child", "alarm"])
def test_standard_networks_are_learned_better_than_by_tabu_search(shared, name):
    from benchmarks.graph_peers import LEARNERS
    from benchmarks.graphs import log_likelihood

    truth = mr.load(shared / f"networks/{name}.bif.gz")
    cases, fresh = truth.sample(20_000, seed=0), truth.sample(20_000, seed=1)
    ours, theirs = (
        mr.learn_network(cases, arcs=arcs) for arcs in (None, LEARNERS["pyAgrum tabu, BDeu"](cases))
    )
    assert distance(ours.arcs, truth.arcs) <= distance(theirs.arcs, truth.arcs)
    assert log_likelihood(ours, fresh) >= log_likelihood(theirs, fresh)


def test_a_hub_may_have_more_children_than_a_variable_has_candidates():
    rng = np.random.default_rng(0)
    hub = rng.random(400) < 0.5
    cases = {"hub": hub} | {f"x{i}": hub ^ (rng.random(400) < 0.1) for i in range(52)}
    arcs = mr.learn_network(cases, max_parents=1).arcs
    assert set(map(frozenset, arcs)) == {frozenset(("hub", f"x{i}")) for i in range(52)}


def test_the_distance_is_between_classes_of_graphs():
    for graph in set(all_graphs("abcd")):

        def marks(arcs):
            joined = set(map(frozenset, arcs))
            pairs = itertools.permutations(arcs, 2)
            return joined, {(a, b) for (a, b), (c, d) in pairs if b == d and {a, c} not in joined}

        if len(graph) == 4 and ("a", "b") in graph:
            orders = itertools.permutations("abcd")
            turned = [{tuple(sorted(arc, key=order.index)) for arc in graph} for order in orders]
            assert essential(graph) == set().union(*(arcs for arcs in turned if marks(arcs) == marks(graph)))
    assert distance([("a", "b"), ("b", "c")], [("a", "b"), ("c", "b")]) == 2


def test_the_graph_and_tables_are_recovered(fish):
    net = mr.learn_network(fish.sample(20_000, seed=0))
    assert set(net.arcs) == set(fish.arcs)
    assert net.nodes["season"].states == ("autumn", "spring", "summer", "winter")
    assert net.query("fish", {"width": "thin"}) == approx(fish.query("fish", {"width": "thin"}), abs=0.01)
    assert "no proof of cause" in repr(net)


@pytest.mark.parametrize("score", ["bdeu", "bic"])
def test_numbers_become_gaussian_nodes_whatever_their_units(body, score):
    net = mr.learn_network(body.sample(3000, seed=0), score=score)
    assert set(net.arcs) == set(body.arcs)
    assert dict(net.nodes["pressure"].coefficients) == approx({"age": 6e-4, "weight": 5e-7}, rel=0.1)


@pytest.mark.parametrize("name", ["fish", "body"])
def test_blanks_are_used_where_no_row_is_whole(request, name):
    truth = request.getfixturevalue(name)
    drawn = truth.sample(6000, seed=0)
    lost = pl.Series(np.random.default_rng(0).integers(drawn.width, size=len(drawn)))
    cases = drawn.select(pl.when(lost != at).then(c).alias(c) for at, c in enumerate(drawn.columns))
    net, fresh = mr.learn_network(cases), truth.sample(200, seed=1).to_dicts()
    assert set(net.arcs) == set(truth.arcs)
    assert np.mean([truth.log_probability(case) - net.log_probability(case) for case in fresh]) < 0.02


def test_bins_are_remembered_and_take_raw_values(body, tmp_path):
    cases = body.sample(2000, seed=0)
    bins = {"age": [40, 62.5], "weight": 4}
    mr.save(mr.learn_network(cases, bins=bins, arcs=[("weight", "sex")]), tmp_path / "net.json")
    net = mr.load(tmp_path / "net.json")
    assert net.nodes["age"].states == ("below 40", "40 to 62.5", "62.5 or more")
    assert net.nodes["weight"].table == approx([0.25] * 4, abs=0.001)
    heavy = cases.filter(pl.col("weight") >= net.nodes["weight"].cuts[-1])
    expected = ((heavy["sex"] == "m").sum() + 0.5) / (len(heavy) + 1)
    assert net.query("sex", {"weight": 99_000})["m"] == approx(expected)
    assert net.model("sex").posterior(heavy)[:, 1] == approx(expected)


def test_constraints_hold(fish, counting):
    cases, tiers = fish.sample(3000, seed=0), [["width", "lightness"], ["fish"], ["season"]]
    arcs = mr.learn_network(
        cases, required=[("width", "season")], forbidden=[("fish", "locale")], tiers=tiers
    ).arcs
    assert {("width", "season"), ("lightness", "fish"), ("fish", "season")} <= set(arcs)
    assert not {("fish", "locale"), ("fish", "width"), ("season", "fish")} & set(arcs)
    assert max(len(node.parents) for node in mr.learn_network(cases, max_parents=1).nodes.values()) == 1


def test_strengths_tell_real_arcs_from_chance_and_are_drawn(fish):
    rng = np.random.default_rng(0)
    cases = fish.sample(1500, seed=0).with_columns(coin=rng.random(1500) < 0.5)
    net = mr.learn_network(cases, bootstrap=10, required=[("locale", "fish")])
    assert net.strengths.keys() == set(net.arcs)
    assert all(share == 1 for arc, share in net.strengths.items() if set(arc) == {"fish", "lightness"})
    weak = mr.learn_network({"a": [0] * 30 + [1] * 30, "b": [0] * 20 + [1] * 30 + [0] * 10}, bootstrap=40)
    assert 0.2 < weak.strengths[weak.arcs[0]] < 0.9
    shown = mr.Network(fish.nodes, strengths={("fish", "width"): 0.2, ("fish", "lightness"): 1})
    assert '"fish" -> "width" [penwidth=0.78, style=dotted, label="20%"' in mr.plot.dot(shown)
    edges = [each for each in mr.plot.network(shown).get_children() if each.get_gid() == "edge"]
    assert sorted(edge.get_linewidth() for edge in edges) == approx([0.776, 0.9, 0.9, 2.6])


def test_the_graph_stays_cheap_enough_to_query(fish, monkeypatch):
    monkeypatch.setattr(graphs, "MOST_ENTRIES", 8)
    with pytest.warns(mr.MinriskWarning, match="to keep exact queries cheap"):
        net = mr.learn_network(fish.sample(5000, seed=0))
    assert net.plan().largest_table <= 8
    assert len(net.arcs) == 3


def test_constant_empty_and_coded_columns(fish):
    cases = fish.sample(200, seed=0).with_columns(
        same=pl.lit("x"), none=pl.lit(None, pl.Float64), grade=pl.int_range(200) % 3, one=pl.lit(1.5)
    )
    with pytest.warns(mr.MinriskWarning) as told:
        net = mr.learn_network(cases)
    assert [str(each.message)[:24] for each in told] == [
        "Left out column 'none', ",
        "Column 'grade' holds onl",
    ]
    assert (net.nodes["grade"].states, net.query("same")) == ((0, 1, 2), {"x": 1})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"required": [("sex", "age")], "forbidden": [("sex", "age")]},
            "'sex' → 'age' is required, but it is forb",
        ),
        ({"required": [("sex", "age")], "tiers": ["age", "sex"]}, "later tier to an earlier"),
        ({"required": [("age", "weight"), ("weight", "age")]}, "cycle"),
        ({"required": [("age", "weight")], "max_parents": 0}, "max_parents is 0"),
        ({"required": [("age", "sex")]}, "cannot have a continuous parent"),
        ({"required": [("age", "wieght")]}, "weight"),
        ({"required": ("age", "weight")}, "list of \\(parent, child\\)"),
        ({"tiers": [["age"], ["age"]]}, "two tiers"),
        ({"arcs": [], "bootstrap": 5}, "fixes the whole graph"),
        ({"bins": 1}, "from 2 to 256"),
        ({"bins": {"age": [50, 40]}}, "each above the last"),
        ({"score": "aic"}, "Choose 'bdeu' or 'bic'"),
    ],
)
def test_contradictions_are_refused(body, options, message):
    with pytest.raises(mr.InputError, match=message):
        mr.learn_network(body.sample(50, seed=0), **options)


def test_cases_that_are_all_alike_are_refused():
    with pytest.raises(mr.InputError, match="Every column holds a single value"):
        mr.learn_network({"town": ["Ayr", "Ayr"], "age": [40, None]})


def test_a_column_with_thousands_of_states_is_refused():
    with pytest.raises(mr.TooLargeError, match=r"'town' has 3,000 different values.*Drop the column"):
        mr.learn_network({"town": [f"t{i % 3000}" for i in range(6000)], "ill": [0, 1] * 3000})


@pytest.fixture(scope="module")
def patients():
    rng = np.random.default_rng(1)
    age = rng.normal(55, 12, 4000)
    ill = np.where(rng.random(4000) < 1 / (1 + np.exp((55 - age) / 6)), "yes", "no")
    return {"age": age, "ill": ill, "height": rng.normal(size=4000), "born": rng.normal(2020 - age, 3)}


@pytest.mark.parametrize("stated", [{"tiers": [["age", "height"], ["ill"]]}, {"forbidden": [("ill", "age")]}])
def test_a_number_that_must_come_before_a_state_is_cut_into_intervals(patients, stated):
    with pytest.warns(mr.MinriskWarning, match="Column 'age' was cut"):
        net = mr.learn_network({name: patients[name] for name in ("age", "ill", "height")}, **stated)
    assert net.arcs == (("age", "ill"),)
    assert net.query("ill", {"age": 80})["yes"] == pytest.approx(1 / (1 + np.exp(-25 / 6)), abs=0.025)
    assert isinstance(net.nodes["height"], mr.GaussianNode)


def test_so_is_a_number_that_must_come_before_that_one(patients):
    with pytest.warns(mr.MinriskWarning, match="'age', 'born' was cut"):
        net = mr.learn_network(patients, tiers=["born", "age", "ill"], forbidden=[("born", "ill")])
    assert set(net.arcs) == {("born", "age"), ("age", "ill")}

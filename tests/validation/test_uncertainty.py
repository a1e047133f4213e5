"""The saving under uncertain costs and the values of information, against closed forms and brute force."""

import pickle
import tracemalloc

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import optimize, stats

import minrisk as mr
from minrisk import plot

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")

SCORE = mr.Scores({"leaves": "p"}, classes=["stays", "leaves"])
LEVELS = np.arange(0.5, 150) / 150


def offer(gain, cost="10", /, **parameters):
    table = {"wait": {"stays": 0, "leaves": 0}, "offer": {"stays": cost, "leaves": f"{cost} - ({gain})"}}
    return mr.Rule(SCORE, mr.Loss(table, parameters=parameters))


def customers(n, seed=0):
    rng = np.random.default_rng(seed)
    p, value = rng.beta(1.2, 5, n), rng.lognormal(5, 0.7, n)
    return pl.DataFrame({"p": p, "value": value, "left": np.where(rng.random(n) < p, "leaves", "stays")})


def normal_worth(mean, sd):
    """Of learning a normal advantage of one action over the other, by the unit normal loss integral."""
    z = np.abs(mean) / sd
    return np.mean(sd * (stats.norm.pdf(z) - z * stats.norm.sf(z)))


def matches(found, exact):
    assert found == approx(exact, rel=0.02)
    assert abs(found - exact) <= found.uncertainty
    assert found.uncertainty < 0.05 * exact


@pytest.mark.parametrize("p", [[0.2], [0.13] * 700, customers(20_000)["p"].to_list()], ids=len)
def test_the_three_values_match_the_normal_closed_forms(p):
    found = mr.uncertainty(offer("gain", "cost", gain=stats.norm(50, 10), cost=stats.norm(11, 2)), {"p": p})
    p = np.array(p)
    advantage = 50 * p - 11
    matches(found.perfect_information, normal_worth(advantage, np.hypot(10 * p, 2)))
    matches(found.by_parameter["gain"], normal_worth(advantage, 10 * p))
    matches(found.by_parameter["cost"], normal_worth(advantage, 2))
    for n in (10, 300):
        learned = 2 * (4 / (4 + 6**2 / n)) ** 0.5
        matches(found.study("cost", n, sd=6), normal_worth(advantage, learned))


def binomial_worth(a, b, n, gains):
    successes = np.arange(n + 1)
    best = np.maximum(np.outer((a + successes) / (a + b + n), gains) - 10, 0).mean(axis=1)
    return stats.betabinom(n, a, b).pmf(successes) @ best - np.maximum(a / (a + b) * gains - 10, 0).mean()


@pytest.mark.parametrize(("a", "b", "scale"), [(3, 7, 1), (0.5, 0.5, 1), (2, 998, 100)])
def test_a_rate_matches_the_beta_binomial_closed_forms(a, b, scale):
    rows, rate = customers(500), stats.beta(a, b)
    gains, mean = scale * (rows["p"] * rows["value"]).to_numpy(), rate.mean()
    found = mr.uncertainty(offer(f"rate * value * {scale}", rate=rate), rows)
    known = gains * mean * stats.beta(a + 1, b).sf(10 / gains) - 10 * rate.sf(10 / gains)
    matches(found.perfect_information, np.mean(known - np.maximum(gains * mean - 10, 0)))
    assert found.by_parameter == {"rate": found.perfect_information}
    for n in (1, 20, 400, 5000):
        matches(found.study("rate", n), binomial_worth(a, b, n, gains))
    assert found.study("rate", 0) == 0
    assert found.study("Rate", 10**9) == approx(found.perfect_information, rel=1e-3)


def test_the_best_pilot_has_the_greatest_exact_gain():
    found = mr.uncertainty(offer("100 * rate", rate=stats.beta(3, 7)), {"p": [0.3]})
    sizes = [10, 15, 20, 30, 50, 70, 100, 150, 200, 300, 500]
    gains = [5000 * binomial_worth(3, 7, n, np.array([30])) - 4 * n for n in sizes]
    assert found.pilot("rate", cases=5000, price=4) == sizes[np.argmax(gains)]
    assert found.pilot("rate", cases=10, price=40) == 0


def test_the_saving_is_that_of_the_fixed_rule_with_the_doubt_of_parameters_and_rows():
    rows = customers(1500)
    rule = offer("gain", gain=stats.norm(40, 5))
    found, scored = mr.uncertainty(rule, rows, "left"), mr.score(rule, rows, "left")
    assert (found.saving, found.baseline_action) == (approx(scored.baseline - scored.cost), "wait")
    offered, left = rows["p"].to_numpy() > 0.25, (rows["left"] == "leaves").to_numpy()
    savings = np.array(
        [offered * (gain * left - 10) for gain in stats.norm(40, 5).ppf(np.arange(0.5, 500) / 500)]
    )
    given = stats.norm(savings.mean(axis=1), savings.std(axis=1) / 1500**0.5)
    assert [given.cdf(end).mean() for end in found.interval] == approx([0.025, 0.975], abs=1e-3)
    assert found.chance_of_loss == approx(given.cdf(0).mean(), abs=1e-3)


def test_the_rows_of_a_group_count_as_one_draw():
    rule, rows = offer("gain", gain=stats.norm(40, 0.5)), customers(1500).with_row_index("who")
    alone, copied = mr.uncertainty(rule, rows, "left"), pl.concat([rows] * 4)
    assert mr.uncertainty(rule, copied, "left", groups="who").interval == approx(alone.interval, abs=0.05)
    assert np.ptp(mr.uncertainty(rule, copied, "left").interval) < 0.6 * np.ptp(alone.interval)


def test_a_formula_that_is_not_linear_matches_brute_force():
    rows, cap, rate = customers(3000), stats.lognorm(0.8, scale=150), stats.beta(3, 3)
    found = mr.uncertainty(offer("rate ^ 2 * min(value, cap)", rate=rate, cap=cap), rows)
    levels = (np.arange(400) + 0.5) / 400
    capped = rows["p"].to_numpy() * np.minimum(rows["value"].to_numpy(), cap.ppf(levels)[:, None])
    squares = rate.ppf(levels) ** 2
    today = squares.mean() * capped.mean(axis=0) - 10
    value = np.maximum(today, 0).mean()
    savings = np.outer(squares, (capped * (today > 0)).mean(axis=1)) - 10 * (today > 0).mean()
    assert found.saving == approx(value, rel=2e-3)
    assert found.interval == approx(np.quantile(savings, [0.025, 0.975]), abs=0.12)
    assert found.chance_of_loss == approx((savings < 0).mean(), abs=0.005)
    matches(found.by_parameter["cap"], np.maximum(squares.mean() * capped - 10, 0).mean() - value)
    matches(
        found.by_parameter["rate"], np.maximum(np.outer(squares, capped.mean(axis=0)) - 10, 0).mean() - value
    )
    both = np.mean([np.maximum(square * capped[2::5] - 10, 0).mean() for square in squares[2::5]])
    assert found.perfect_information == approx(both - value, rel=0.02)


def test_more_knowledge_is_never_worth_less_and_a_cost_of_every_action_is_worth_nothing():
    table = {
        "wait": {"stays": "rent", "leaves": "rent"},
        "offer": {"stays": "10 + rent", "leaves": "rent - gain"},
    }
    loss = mr.Loss(table, parameters={"rent": stats.expon(0, 1000), "gain": stats.gamma(4, scale=10)})
    found = mr.uncertainty(SCORE, customers(300), "left", loss)
    studies = [found.study("gain", n, sd=50) for n in (0, 1, 10, 1000, 10**6)]
    assert [*studies, found.by_parameter["gain"]] == sorted([*studies, found.by_parameter["gain"]])
    assert found.by_parameter["gain"] <= found.perfect_information == approx(found.by_parameter["gain"], 0.01)
    assert found.by_parameter["rent"] == approx(0, abs=1e-9)
    assert list(found.swings) == ["gain", "rent"]


def test_a_rule_that_is_the_constant_action_saves_nothing_for_certain():
    found = mr.uncertainty(offer("gain", gain=stats.uniform(0, 5)), customers(200), "left")
    assert (found.saving, found.interval, found.chance_of_loss, found.perfect_information) == (
        0,
        (0, 0),
        0,
        0,
    )


def test_an_action_that_is_forbidden_in_some_rows_stays_so():
    rule = offer("gain", "if(value > 100, inf, 10)", gain=stats.norm(50, 10))
    found = mr.uncertainty(rule, {"p": [0.2, 0.9] * 50, "value": [1, 200] * 50})
    matches(found.perfect_information, normal_worth(0, 2) / 2)
    matches(found.study("gain", 1, sd=10), normal_worth(0, 2**0.5) / 2)


def test_a_rule_that_randomises_is_measured_by_its_chances():
    model = mr.Model({"stays": mr.Bernoulli(0.1), "leaves": mr.Bernoulli(0.6)})
    table = {"wait": {"stays": 0, "leaves": "miss"}, "offer": {"stays": 1, "leaves": 0}}
    rule = mr.minimax(model, mr.Loss(table, parameters={"miss": stats.gamma(9, scale=0.2)}))
    rows, left = np.array([0, 0, 0, 1, 0, 1] * 20), np.array([0, 0, 0, 0, 1, 1] * 20)
    offered = rule.action_probabilities(rows)[:, 1]
    assert 0 < offered[0] < 1
    found = mr.uncertainty(rule, rows, np.array(["stays", "leaves"])[left])
    assert found.saving == approx(0.6 - np.where(left, 1.8 * (1 - offered), offered).mean())
    with pytest.raises(mr.InputError, match="guarantee"):
        found.study("miss", 10, sd=1)


def test_exact_costs_leave_the_doubt_of_the_rows():
    found = mr.uncertainty(offer("40"), rows := customers(4000), "left")
    savings = (rows["p"].to_numpy() > 0.25) * (40 * (rows["left"] == "leaves").to_numpy() - 10)
    assert found.interval == approx(stats.norm(savings.mean(), stats.sem(savings)).interval(0.95), abs=0.005)
    assert (found.perfect_information, found.by_parameter) == (0, {})
    assert "taken as exact" in repr(found)
    with pytest.raises(mr.InputError, match="No parameter is uncertain"):
        found.study("gain", 10)


@pytest.fixture(scope="module")
def result():
    rule = offer(
        "rate * 200 - (odd - 2) ^ 2",
        "cost",
        rate=stats.beta(3, 7),
        cost=stats.norm(10, 1),
        odd=stats.norm(2, 2),
    )
    return mr.uncertainty(rule, customers(500), "left")


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("rtae", 10), {}, "'rtae'.*'rate'"),
        (("rate", -1), {}, "whole number"),
        (("rate", 2.5), {}, "whole number"),
        (("cost", 10), {}, "no rate.*`sd`"),
        (("cost", 10), {"sd": 0}, "above 0"),
    ],
)
def test_a_study_that_makes_no_sense_is_refused(result, arguments, options, message):
    with pytest.raises(mr.InputError, match=message):
        result.study(*arguments, **options)


def test_a_pickled_result_keeps_its_errors_and_its_studies(result):
    again = pickle.loads(pickle.dumps(result))
    assert again.perfect_information.uncertainty == result.perfect_information.uncertainty > 0
    assert again.study("rate", 30) == result.study("rate", 30)


def test_the_tornado_has_the_widest_on_top_under_its_own_name_and_reaches_a_peak_in_the_middle(result):
    ax = plot.tornado(result)
    assert [label.get_text().split()[0] for label in ax.get_yticklabels()] == ["rate", "cost", "odd"]
    assert "8.04 to 12" in ax.get_yticklabels()[1].get_text()
    assert ax.yaxis_inverted()
    rows = customers(500)
    hits = ((rows["p"] * 56 > 10) == (result.baseline_action == "wait")) & (rows["left"] == "leaves")
    low = [bar for bar in ax.patches if bar.get_gid() == "low"][2]
    assert low.get_width() == approx(hits.mean() * (2 * 1.959964) ** 2)
    plt.close("all")


def test_the_command_gives_the_librarys_figures(run_cli, tmp_path):
    rule, rows = offer("rate * value", rate={"low": 0, "likely": 0.3, "high": 0.5}), customers(300)
    mr.save(rule, "rule.json")
    rows.write_csv("rows.csv")
    asked = "uncertainty", "rule.json", "rows.csv", "--target", "left", "--study", "rate=20,50"
    said = run_cli(*asked, "--pilot", "rate", "--cases", 900, "--price", 2, "--json", "-o", "t.csv").json()
    found = mr.uncertainty(rule, rows, "left")
    assert said["interval"] == approx(found.interval)
    assert said["uncertainties"]["by_parameter"] == approx({"rate": found.perfect_information.uncertainty})
    assert said["study"][1]["worth"] == approx(found.study("rate", 50))
    assert said["pilot"]["size"] == found.pilot("rate", cases=900, price=2) > 0
    assert pl.read_csv(tmp_path / "t.csv")["information"].to_list() == approx([found.perfect_information])
    assert "go together" in run_cli(*asked, "--pilot", "rate", status=2).err


def test_many_rows_and_five_parameters_take_little_memory():
    spreads = {name: stats.norm(1, 0.2) for name in "abcde"}
    rule, rows = offer("a * 30 + b * 10 + c * 10", "(5 * d + 5 * e)", **spreads), customers(100_000)
    tracemalloc.start()
    found = mr.uncertainty(rule, rows, "left")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    p = rows["p"].to_numpy()
    matches(found.perfect_information, normal_worth(50 * p - 10, 0.2 * np.sqrt(1100 * p**2 + 50)))
    assert peak < 100e6


def least_cost(advantages, uses, rooms):
    return optimize.linprog(-advantages, uses, rooms, bounds=(0, 1)).fun / len(advantages)


@pytest.mark.parametrize("count", [1, 2])
def test_within_limits_the_rule_is_made_anew_within_them(count):
    rows, fee = customers(300), stats.norm(10, 4)
    limits = [mr.Limit("offer", at_most=0.2), mr.Limit("offer", spend="value", at_most=45)][:count]
    rule = offer("0.4 * value", "fee * 150 / value", fee=fee).within(limits, rows)
    found, (p, value) = mr.uncertainty(rule, rows), (rows[name].to_numpy() for name in ("p", "value"))
    uses, rooms = [np.ones(300), value][:count], [60, 45 * 300][:count]
    costs = [least_cost(0.4 * p * value - x * 150 / value, uses, rooms) for x in (10, *fee.ppf(LEVELS))]
    assert found.perfect_information == approx(costs[0] - np.mean(costs[1:]), rel=0.05)
    assert 0 < found.study("fee", 5, sd=10) < found.perfect_information
    constant = max((0.4 * p * value - 1500 / value).mean(), 0) * (found.baseline_action == "offer")
    assert found.saving == approx(-costs[0] - constant)


def test_what_cannot_change_who_gets_the_few_slots_is_worth_nothing():
    rows = customers(3000)
    rule = offer("gain", "1", gain=stats.uniform(40, 60)).within([mr.Limit("offer", at_most=0.05)], rows)
    found, scored = mr.uncertainty(rule, rows, "left"), mr.score(rule, rows, "left")
    assert found.perfect_information == approx(0, abs=1e-3)
    assert found.saving == approx(scored.baseline - scored.cost)


@pytest.fixture(scope="module")
def trial(examples):
    rows = mr.read_table(examples / "offers" / "trial.csv").drop("id")
    table = {"none": {"stays": 0, "leaves": "lost"}, "offer": {"stays": 8, "leaves": "lost + 8"}}
    model = mr.fit(rows[::2], "outcome", action="action", propensity=0.5, method="additive")
    return mr.Rule(model, mr.Loss(table, parameters={"lost": stats.norm(100, 25)})), rows[1::2]


def test_where_actions_change_the_class_each_has_its_own_probabilities(trial):
    rule, rows = trial
    leaving = rule.model.posterior_by_action(rows, ["none", "offer"])[
        :, :, rule.model.classes.index("leaves")
    ]
    effects, found = leaving[:, 0] - leaving[:, 1], mr.uncertainty(rule, rows)
    advantages = 100 * effects - 8
    assert found.saving == approx(np.maximum(advantages, 0).mean() - max(advantages.mean(), 0))
    matches(found.perfect_information, normal_worth(advantages, 25 * np.abs(effects)))


def test_on_a_log_of_actions_the_saving_is_the_doubly_robust_one(trial):
    rule, rows = trial
    found = mr.uncertainty(rule, rows, "outcome", propensity=0.5)
    scored = mr.score(rule, rows, "outcome", propensity=0.5)
    assert (found.saving, found.baseline_action) == (approx(scored.gain), scored.baseline_action)
    sure = mr.Rule(rule, rule.loss.with_parameters(lost=stats.norm(100, 0.01)))
    assert mr.uncertainty(sure, rows, "outcome", propensity=0.5).interval == approx(
        scored.gain_interval, 0.01
    )


def test_outcomes_that_the_rule_hid_give_no_saving():
    rows = customers(2000).with_columns(pl.when(pl.col("p") < 0.25).then("left"))
    with pytest.raises(mr.InputError, match="cannot show what the rule saves"):
        mr.uncertainty(offer("gain", gain=stats.norm(40, 5)), rows, "left")


def test_parameters_may_outnumber_the_rows():
    names = [f"part{at}" for at in range(12)]
    rule = offer(" + ".join(names), **dict.fromkeys(names, stats.norm(4, 1)))
    found = mr.uncertainty(rule, {"p": [0.2]})
    matches(found.perfect_information, normal_worth(0.4, 0.2 * 12**0.5))
    matches(found.by_parameter["part7"], normal_worth(0.4, 0.2))

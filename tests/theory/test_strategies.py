import functools
import itertools
import json
import math
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

import minrisk as mr
from minrisk import plot
from minrisk.plot.canvas import sheet
from minrisk.theory.strategies.steps import Step, possible_results
from tests.reporting.browsing import text_of

pytestmark = pytest.mark.filterwarnings("ignore:Possible target leakage")

SAVED = Path(__file__).parents[1] / "formats/saved/strategy-2.json"
LOSS = mr.Loss({"wait": {"well": 0, "ill": 100}, "treat": {"well": 100, "ill": 0}})
TESTS = mr.Model(
    {"well": mr.Bernoulli([0.1, 0.3]), "ill": mr.Bernoulli([0.9, 0.7])}, features=["scan", "swab"]
)


def random_problem(seed):
    """A network with a hidden variable and impossible results, its joint table, a loss and prices."""
    rng = np.random.default_rng(seed)
    names = rng.permutation(["y", "hidden", *"abcd"]).tolist()
    sizes, nodes = dict(zip(names, rng.integers(2, 4, 6).tolist(), strict=True)), {}
    joint = np.ones(list(sizes.values()))
    for at, name in enumerate(names):
        parents = [other for other in names[:at] if rng.random() < 0.7]
        table = rng.dirichlet(np.full(sizes[name], 0.5), [sizes[parent] for parent in parents])
        table[table < 0.02] = 0
        table /= table.sum(axis=-1, keepdims=True)
        nodes[name] = mr.Node(range(sizes[name]), table, parents)
        joint *= table.reshape([sizes[other] if other in (*parents, name) else 1 for other in names])
    joint = joint.transpose([names.index(name) for name in ["hidden", "y", *"abcd"]]).sum(axis=0)
    matrix = rng.uniform(-20, 30, (3, sizes["y"])) + 100 * (1 - np.eye(3, sizes["y"]))
    loss = mr.Loss.from_matrix(matrix, actions=list("pqr"), classes=range(sizes["y"]), rows_are="actions")
    each = dict(zip("abcd", rng.uniform(0, 6, 4).tolist(), strict=True))
    lower = {name: each[name] * rng.random() for name in "bcd"}
    return mr.Network(nodes).model("y"), joint, loss, mr.Prices(each, groups={"blood": lower})


def brute_force(joint, matrix, prices, free=""):
    """Every way to go on from every history, with nothing remembered."""

    def least(table, had):
        options = [(matrix @ table.sum(axis=(1, 2, 3, 4))).min()]
        for axis, name in enumerate("abcd", 1):
            if name not in had:
                shared = name != "a" and set(had + free) & set("bcd")
                price = 0 if name in free else (prices.groups["blood"] if shared else prices.each)[name]
                parts = np.split(table, table.shape[axis], axis)
                options.append(price * table.sum() + sum(least(part, had + name) for part in parts))
        return min(options)

    return least(joint, "")


def realised(plan, rows, truth, loss=LOSS):
    followed = plan.follow(rows)
    return (
        loss.matrix()[followed.action_index, [loss.classes.index(label) for label in truth]] + followed.spent
    )


def labels(ill):
    return np.where(ill, "ill", "well")


@pytest.mark.parametrize("seed", range(12))
def test_the_exact_strategy_costs_what_brute_force_finds_and_so_does_following_it(seed):
    model, joint, loss, prices = random_problem(seed)
    free = "b" * (seed % 3 == 0)
    plan = mr.strategy(model, loss, prices, known=list(free))
    assert (plan.method, plan.uncertainty) == ("exact", 0)
    assert plan.expected_cost == approx(brute_force(joint, loss.matrix(), prices, free), abs=1e-9)
    truth, *results = np.indices(joint.shape).reshape(5, -1)
    rows = dict(zip("abcd", results, strict=True))
    assert joint.ravel() @ realised(plan, rows, truth, loss) == approx(plan.expected_cost, abs=1e-9)
    assert joint.ravel() @ plan.follow(rows).spent == approx(plan.expected_spent, abs=1e-9)


def test_findings_condition_the_strategy_and_open_their_group():
    model, joint, loss, prices = random_problem(1)
    state = int(joint.sum(axis=(0, 1, 3, 4)).argmax())
    given = joint[:, :, [state]] / joint[:, :, state].sum()
    plan = mr.strategy(model, loss, prices, known={"b": state})
    assert plan.expected_cost == approx(brute_force(given, loss.matrix(), prices, "b"), abs=1e-9)
    with pytest.raises(mr.InputError, match=f"for cases in which 'b' is {state}"):
        plan.follow({"a": [0], "b": [int(not state)], "c": [0], "d": [0]})


def test_a_useless_test_is_bought_if_that_is_the_cheap_way_into_its_group():
    model = mr.Model(
        {"well": mr.Bernoulli([0, 0.5]), "ill": mr.Bernoulli([1, 0.5])}, features=["scan", "fee"]
    )
    plan = mr.strategy(
        model, LOSS, mr.Prices({"scan": 60, "fee": 3}, groups={"visit": {"scan": 2, "fee": 1}})
    )
    assert plan.expected_cost == approx(5)


def test_a_forbidden_action_is_taken_only_once_its_class_is_ruled_out():
    model = mr.Model({"well": mr.Bernoulli(0.5), "ill": mr.Bernoulli(1.0)})
    loss = mr.Loss({"wait": {"well": 0, "ill": math.inf}, "treat": {"well": 100, "ill": 0}})
    plan = mr.strategy(model, loss, {0: 1})
    assert plan.expected_cost == approx(26)
    assert plan.follow(np.array([[0], [1], [np.nan]])).action.tolist() == ["wait", "treat", "treat"]


def test_alarm_is_exact_with_ten_findings_and_says_that_it_searched_past_the_limit(shared, monkeypatch):
    model = mr.load(shared / "networks/alarm.bif.gz").model("HYPOVOLEMIA")
    loss = mr.Loss({"treat": {"TRUE": 0, "FALSE": 300}, "wait": {"TRUE": 1000, "FALSE": 0}})
    names = "HISTORY CVP PCWP HRBP HREKG HRSAT BP CO EXPCO2 MINVOL PRESS PAP SAO2 FIO2 TPR".split()  # noqa: SIM905
    ten, more = (mr.strategy(model, loss, dict.fromkeys(names[:count], 2)) for count in (10, 15))
    assert (ten.method, more.method) == ("exact", "search")
    assert "rollouts" in more.how
    assert "too many combinations" in repr(more)
    assert more.expected_cost == approx(ten.expected_cost, abs=more.uncertainty)


def test_a_cheap_number_screens_for_a_dear_one_at_round_cuts():
    # The sure test pays while 100 × P(error) > 10, that is while the log-odds 2x are within ln 9.
    densities = {"well": mr.Gaussian([-1, -9], sd=1), "ill": mr.Gaussian([1, 9], sd=1)}
    plan = mr.strategy(mr.Model(densities, features=["rough", "sure"]), LOSS, {"rough": 1, "sure": 10})
    edge = math.log(9) / 2
    best = 1 + 100 * norm.cdf(-edge - 1) + 10 * (norm.cdf(edge - 1) - norm.cdf(-edge - 1))
    assert plan.expected_cost == approx(best, abs=0.03 * best + plan.uncertainty)
    followed = plan.follow({"rough": [-1.6, -0.7, 0.7, 1.6], "sure": [9, 9, -9, -9]})
    assert followed.action.tolist() == ["wait", "treat", "wait", "treat"]
    assert followed.spent.tolist() == [1, 11, 11, 1]
    assert all(cut == round(cut, 2) for scale in plan.scales for cut in scale.cuts)


def test_findings_of_a_correlated_number_are_allowed_for():
    spread = [[1, 0.9], [0.9, 1]]
    densities = {
        "well": mr.Gaussian([0, -0.5], covariance=spread),
        "ill": mr.Gaussian([0, 0.5], covariance=spread),
    }
    plan = mr.strategy(mr.Model(densities, features=["u", "v"]), LOSS, {"v": 1}, known={"u": 1})
    assert plan.expected_cost == approx(
        1 + 100 * norm.cdf(-0.5 / math.sqrt(0.19)), abs=0.5 + plan.uncertainty
    )
    assert plan.follow({"v": [0.6, 1.2]}).action.tolist() == ["wait", "treat"]


def test_two_tests_that_pay_only_together_are_found_among_noise():
    def rows(seed):
        x = np.random.default_rng(seed).uniform(-1, 1, (1500, 5))
        return x, labels((x[:, 1] > 0) == (x[:, 3] > 0))

    x, truth = rows(0)
    blind = mr.fit(x, truth, method="gaussian", covariance="diagonal")
    plan = mr.strategy(blind, LOSS, dict.fromkeys(range(5), 3), rows=x, target=truth)
    assert set(plan.follow(x).bought) == {1, 3}
    assert realised(plan, *rows(1)).mean() < 12


def test_rows_overrule_a_model_that_believes_in_a_useless_test():
    rng = np.random.default_rng(0)
    ill = rng.random(1500) < 0.5
    rows = {"scan": rng.random(1500) < 0.5, "swab": ill ^ (rng.random(1500) < 0.3)}
    prices = {"scan": 4, "swab": 5}
    assert "scan" in mr.strategy(TESTS, LOSS, prices).follow(rows).bought
    plan = mr.strategy(TESTS, LOSS, prices, rows=rows, target=labels(ill))
    assert set(plan.follow(rows).bought) == {"swab"}
    assert plan.expected_cost == approx(35, abs=plan.uncertainty)


def test_the_stakes_of_each_row_are_looked_at_before_buying():
    loss = mr.Loss({"wait": {"well": 0, "ill": "stake"}, "treat": {"well": "stake", "ill": 0}})
    rows = TESTS.sample(600, seed=0).with_columns(stake=np.tile([1, 100], 300))
    plan = mr.strategy(TESTS, loss, {"scan": 10, "swab": 30}, rows=rows, target="class")
    assert plan.follow(rows[:4]).spent.tolist() == [0, 10, 0, 10]
    assert mr.strategy(TESTS, loss, {"scan": 10}, known={"stake": 100}).expected_cost == approx(20)
    with pytest.raises(mr.InputError, match="differs from row to row, by 'stake'"):
        mr.strategy(TESTS, loss, {"scan": 10})


def test_another_library_s_classifier_is_planned_for_on_rows():
    x = np.random.default_rng(0).normal(size=(400, 2))
    model = mr.Classifier(LogisticRegression().fit(x, truth := labels(x[:, 1] > 0.5)))
    plan = mr.strategy(model, LOSS, {0: 2, 1: 2}, rows=x, target=truth)
    assert plan.follow([[0, 0.3], [0, 0.7]]).action.tolist() == ["wait", "treat"]
    with pytest.raises(mr.InputError, match="without labelled `rows`"):
        mr.strategy(model, LOSS, {0: 2})


@functools.cache
def awkward():
    """Ill if the dose is 0.45 or more; or, for a blank dose, if flagged. One name is of a single person."""
    rng = np.random.default_rng(0)
    dose, flag = rng.choice([0.25, 0.44, 0.45, np.nan], 600), rng.random(600) < 0.5
    town = np.array(["Ann Onymous", *rng.choice(["a", "b"], 599)])
    rows = pl.DataFrame({"dose": dose, "flag": flag, "town": town, "one": 1, "none": np.full(600, np.nan)})
    truth = labels(np.where(np.isnan(dose), flag, dose > 0.445))
    with pytest.warns(mr.MinriskWarning):
        model = mr.fit(rows, truth, method="gaussian", features=rows.columns)
    prices = dict.fromkeys(model.features, 1)
    return rows, truth, mr.strategy(model, LOSS, prices, rows=rows, target=truth)


def test_blanks_flags_and_constant_columns_give_the_shortest_protocol():
    rows, truth, plan = awkward()
    assert realised(plan, rows, truth).tolist() == np.where(rows["dose"].is_nan(), 2, 1).tolist()
    assert plan.to_frame().select("do", "result", "then").rows()[:3] == [
        ("measure dose (1)", "under 0.45", "wait"),
        ("measure dose (1)", "0.45 or more", "treat"),
        ("measure dose (1)", "no result", "go to 2"),
    ]


def test_a_value_on_a_cut_goes_as_printed_even_as_a_float32():
    on_it = pl.DataFrame({"dose": np.float32([0.45, 0.44]), "flag": [False, True]})
    assert awkward()[2].follow(on_it).action.tolist() == ["treat", "wait"]


def test_following_needs_just_the_columns_that_it_looks_at_in_any_spelling():
    plan = awkward()[2]
    assert plan.follow({" Dose": [0.5], "flag": [True]}).action.tolist() == ["treat"]
    assert len(plan.follow(awkward()[0][:0]).action) == 0
    with pytest.raises(mr.InputError, match="no column 'flag'"):
        plan.follow({"dose": [0.5]})


def test_a_lacking_or_unknown_result_is_paid_for_and_named(examples):
    plan = mr.load(SAVED)
    followed = plan.follow({"fever": "high", "cough": "yes"})
    assert (followed.lacking.tolist(), followed.spent.tolist()) == (["swab"], [8])
    with pytest.warns(mr.MinriskWarning, match="'spoiled', unknown"):
        assert plan.follow({"fever": "high", "cough": "yes", "swab": "spoiled"}).action == followed.action
    # With no swab, the action is the one for these findings alone.
    clinic = mr.load(examples / "networks/clinic.toml").model("disease")
    loss = mr.read_loss(examples / "networks/clinic_loss.csv")
    assert followed.action == clinic.decide({"fever": "high", "cough": "yes"}, loss).action


def test_a_rule_s_prices_may_take_the_place_of_the_loss():
    assert mr.strategy(mr.Rule(TESTS, LOSS), {"scan": 5, "swab": 99}).expected_cost == approx(15)


def test_a_textbook_s_oil_survey_is_worth_its_price():
    survey = mr.Node(["good", "poor"], [[0.6, 0.4], [0.2, 0.8]], "ground")
    model = mr.Network({"ground": mr.Node(["oil", "dry"], [0.25, 0.75]), "survey": survey}).model("ground")
    loss = mr.Loss({"drill": {"oil": -700, "dry": 100}, "sell": {"oil": -90, "dry": -90}})
    assert mr.strategy(model, loss, {"survey": 30}).expected_cost == approx(30 - 0.3 * 300 - 0.7 * 90)


def test_a_matched_sample_is_planned_for_under_the_priors_of_its_fit():
    # With one in a hundred ill, nothing that the scan shows is reason to treat.
    rows, prices = TESTS.sample(400, seed=0), {"scan": 1, "swab": 99}
    model = mr.fit(rows, "class", method="gaussian", priors={"ill": 0.01, "well": 0.99})
    plan = mr.strategy(model, LOSS, prices, rows=rows, target="class")
    assert set(plan.follow(rows).action) == {"wait"}
    with pytest.warns(mr.MinriskWarning, match="but a prior of .*goes by the rows"):
        plan = mr.strategy(model, LOSS, prices, rows=rows[:300], target="class")
    assert plan.follow({"scan": [0, 1]}).action.tolist() == ["wait", "treat"]


@pytest.mark.parametrize(
    ("values", "results"), [(["6%", "7%"], ["under 7%", "7% or more"]), ([0, 1], ["0", "1"])]
)
def test_results_are_worded_as_the_table_has_them(values, results):
    rows = pl.DataFrame({"x": values * 50, "health": ["well", "ill"] * 50})
    model = mr.fit(rows, "health", method="additive")
    plan = mr.strategy(model, LOSS, {"x": 1}, rows=rows, target="health")
    assert [text.removesuffix(", or no result") for text in plan.to_frame()["result"]] == results
    assert plan.follow({"x": values}).action.tolist() == ["wait", "treat"]


def test_a_long_list_of_labels_is_printed_whole_on_short_lines():
    towns = [f"town{number}" for number in range(40)]
    node = mr.Node(towns, np.eye(2).repeat(20, axis=1) / 20, "y")
    model = mr.Network({"y": mr.Node(["well", "ill"], [0.5, 0.5]), "town": node}).model("y")
    text = repr(mr.strategy(model, LOSS, {"town": 1}))
    assert max(map(len, text.splitlines())) < 100
    assert set(towns) <= set(text.replace(",", "").split())


def test_a_page_has_the_steps_that_are_too_many_to_print(tmp_path):
    chances = np.linspace(0.6, 0.8, 10)
    model = mr.Model({"well": mr.Bernoulli(1 - chances), "ill": mr.Bernoulli(chances)})
    plan = mr.strategy(model, LOSS, dict(enumerate(np.linspace(0.01, 0.5, 10))))
    last = plan.to_frame()["step"].max()
    assert f"the first 60 of {last} steps" in repr(plan)
    mr.write_report(plan, tmp_path / "plan.html")
    assert f">{last}.<" in (tmp_path / "plan.html").read_text()


def test_a_network_s_intervals_take_numbers():
    age = mr.Node(["young", "old"], [[0.9, 0.1], [0.1, 0.9]], "y", cuts=[60])
    plan = mr.strategy(
        mr.Network({"y": mr.Node(["well", "ill"], [0.5, 0.5]), "age": age}).model("y"), LOSS, {"age": 1}
    )
    assert plan.follow({"age": [59.9, 60]}).action.tolist() == ["wait", "treat"]
    assert plan.follow({"age": ["old"]}).action.tolist() == ["treat"]


@pytest.mark.parametrize("prices", [{"scan": 99, "swab": 99}, {"scan": math.inf, "swab": math.inf}])
def test_where_nothing_pays_it_acts_at_once(prices, tmp_path):
    mr.save(mr.strategy(TESTS.with_priors([0.2, 0.8]), LOSS, prices), tmp_path / "plan.json")
    plan = mr.load(tmp_path / "plan.json")
    assert (plan.expected_cost, plan.expected_spent) == approx((20, 0))
    assert plan.follow({"scan": [0, 1]}).action.tolist() == ["treat", "treat"]
    assert "measure nothing" in repr(plan)
    assert "treat" in [text.get_text() for text in plot.strategy(plan, ax=sheet()).texts]


def test_no_step_leads_all_its_results_the_same_way():
    for seed, price in itertools.product(range(4), [0, 1]):
        model, _, loss, _ = random_problem(seed)
        steps = mr.strategy(model, loss, dict.fromkeys("abc", price), known=["d"]).to_frame()
        assert steps.group_by("step").len()["len"].min() > 1 or len(steps) == 1


def test_a_saved_strategy_does_the_same_and_holds_nobody_s_data(tmp_path):
    rows, _, plan = awkward()
    mr.save(plan, tmp_path / "plan.json")
    assert "Onymous" not in (tmp_path / "plan.json").read_text()
    for twin in (mr.load(tmp_path / "plan.json"), pickle.loads(pickle.dumps(plan))):
        assert repr(twin) == repr(plan)
        assert twin.follow(rows).to_frame().equals(plan.follow(rows).to_frame())


@pytest.mark.parametrize("then", [[0, 0, 0, 0], [1, 2, -9, 1], [1]])
def test_a_file_whose_steps_loop_or_lead_nowhere_is_refused(then, tmp_path):
    fields = json.loads(SAVED.read_text())
    fields["steps"][0][2] = then
    (tmp_path / "plan.json").write_text(json.dumps(fields))
    with pytest.raises(mr.InputError, match="do not fit together"):
        mr.load(tmp_path / "plan.json")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prices": None}, "Give `prices`"),
        ({"prices": {"scam": 1}}, "'scam' is not one of"),
        ({"known": ["age"]}, "'age' is not one of"),
        ({"known": {"scan": [0, 1]}}, "one value for each"),
        ({"target": "class"}, "together with"),
        ({"rows": TESTS.sample(12, seed=0), "target": "class"}, "too few"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(mr.InputError, match=message):
        mr.strategy(TESTS, LOSS, **{"prices": {"scan": 1}} | arguments)


def test_the_report_has_the_protocol_with_names_as_text(tmp_path):
    model = mr.Model({"well": mr.Bernoulli(0.1), "ill": mr.Bernoulli(0.9)}, features=["<b>scan"])
    mr.write_report(model, tmp_path / "rule.html", LOSS, prices={"<b>scan": 5})
    mr.write_report(mr.strategy(model, LOSS, {"<b>scan": 5}), tmp_path / "plan.html")
    for page in (tmp_path / "rule.html", tmp_path / "plan.html"):
        assert "It costs 15 a case, of which 5 goes on measurements." in text_of(page)
        assert "measure &lt;b&gt;scan (5)" in page.read_text()


def test_the_command_plans_saves_and_follows(run_cli, examples):
    stem = examples / "networks/clinic"
    stated = ["--target", "disease", "--loss", f"{stem}_loss.csv", "--prices", f"{stem}_prices.csv"]
    made = run_cli(
        "strategy", f"{stem}.toml", *stated, "--known", "fever,cough", "-o", "a.json", "-o", "a.csv"
    )
    assert made.out.strip() == repr(mr.load(SAVED)) == repr(mr.load("a.json"))
    assert pl.read_csv("a.csv")["do"][0] == "look at fever"
    Path("ward.csv").write_text(
        "id,fever,cough,swab,xray\n007,high,yes,positive,\n008,normal,no,,\n009,high,yes,,\n"
    )
    assert run_cli("strategy", "a.json", "--follow", "ward.csv").out.splitlines()[1:] == [
        "007,high,yes,positive,,antiviral,8.0,",
        "008,normal,no,,,rest,0.0,",
        "009,high,yes,,,antibiotic,8.0,swab",
    ]
    assert "no bearing" in run_cli("strategy", "a.json", "--known", "fever", status=2).err


def test_the_command_follows_a_protocol_only_for_the_cases_that_it_is_for(run_cli, examples):
    model = mr.load(examples / "networks/clinic.toml").model("disease")
    loss = mr.read_loss(examples / "networks/clinic_loss.csv")
    mr.save(plan := mr.strategy(model, loss, {"swab": 8}, known={"fever": "high"}), "plan.json")
    Path("ward.csv").write_text("fever,swab\nhigh,positive\nnormal,positive\n")
    refused = run_cli("strategy", "plan.json", "--follow", "ward.csv", status=2)
    assert "for cases in which 'fever' is 'high'" in refused.err
    assert "where fever is high" in [each.get_text() for each in plot.strategy(plan, ax=sheet()).texts]


def test_a_finding_that_the_model_does_not_know_is_refused():
    rows = {"fever": ["no", "yes"] * 50, "x": np.sin(np.arange(100)), "y": ["well", "ill", "ill", "ill"] * 25}
    with pytest.raises(mr.InputError, match="'Y' is not one of the values of 'fever'"):
        mr.strategy(mr.fit(rows, "y", method="gaussian"), LOSS, {"x": 1}, known={"fever": "Y"})


def test_what_was_taken_as_free_is_named_and_so_are_prices_in_other_units():
    assert "taken as free: 'scan'" in mr.strategy(TESTS, LOSS, {"swab": 1}).how
    with pytest.warns(mr.MinriskWarning, match="Every price is above 1"):
        mr.strategy(TESTS, prices={"scan": 30, "swab": 5})


def test_a_step_lists_only_the_results_that_can_come_to_it():
    steps = [Step(0, 1.0, (~0, 1, 1, ~0)), Step(1, 1.0, (2, ~1, 2)), Step(0, None, (~0, ~0, ~1, ~1))]
    assert list(possible_results(steps)) == [[0, 1, 2, 3], [0, 1, 2], [1, 2]]


def test_the_report_of_a_saved_strategy_passes_over_no_option(run_cli, no_pictures):
    run_cli("report", SAVED, "-o", "plan.html")
    assert "measure swab" in Path("plan.html").read_text()
    for option in (["--target", "disease"], ["--given", "fever=high"]):
        assert "takes only --title" in run_cli("report", SAVED, *option, "-o", "plan.html", status=2).err

"""Measuring a rule on a log of other actions, and on outcomes that some actions hide."""

import math
import re
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import minrisk as mr
from benchmarks.logs import FEATURES, lent, offers
from minrisk.core.measuring.logs import Log
from minrisk.serving.answering import Answerer
from minrisk.serving.log import Log as ServiceLog

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")

KNOWN = {"action": "action", "propensity": "propensity"}
QUICK = {"method": "additive", "folds": 3}
LENDING = mr.Loss({"approve": {"good": 0, "bad": 5}, "decline": {"good": 1, "bad": 0}})
CREDIT = mr.Model(
    {"good": mr.Gaussian(0, sd=1), "bad": mr.Gaussian(1.5, sd=1)}, priors=[0.85, 0.15], features=["x"]
)
LENDER = mr.Rule(CREDIT, LENDING)
APPLICANTS = CREDIT.sample(3000, seed=0)
TRUE_COST = mr.score(LENDER, APPLICANTS, "class").cost
DECLINED = lent(LENDER, APPLICANTS, "class", seed=0)


class ByHand(mr.PosteriorModel):
    """It knows nothing, and leaves the choice to the loss."""

    classes, features = ("leaves", "stays"), tuple(FEATURES)

    def log_posterior(self, rows):
        return np.log(np.full((len(self.read(rows)), 2), 0.5))


def by_hand():
    """The rule that makes the offer where x1 is above 0, by a cost too small to matter."""
    cells = {"none": 0, "offer": "if(x1 > 0, -1e-9, 1e-9)"}
    return mr.Rule(ByHand(), mr.Loss({a: {"stays": c, "leaves": f"10 + {c}"} for a, c in cells.items()}))


@pytest.fixture(scope="module")
def learned():
    past = offers("confounded", 2000, seed=0)
    return mr.Rule(mr.fit(past.rows, "outcome", method="additive", **KNOWN), past.loss)


@pytest.fixture
def poor_outcome_model(monkeypatch):
    """It says 30% whatever the row, which is quick, and leaves everything to the propensities."""
    monkeypatch.setattr(Log, "_posteriors", lambda *given: np.tile([0.3, 0.7], (*given[-1].shape, 1)))


def inside(value, interval):
    return interval[0] <= value <= interval[1]


def page_text(path):
    return re.sub(
        r"\s+", " ", re.sub(r"<(script|style|svg).*?</\1>|<[^>]*>", " ", path.read_text(), flags=re.S)
    )


def served(rule, cases, outcomes):
    """The log of a service that decides these cases, and is told the `outcomes` of its actions."""
    with closing(ServiceLog(Path("log.db"))) as log:
        answers, _ = log.keep(Answerer(rule).decided(cases.with_row_index("id").to_dicts()))
        seen = outcomes(np.array([each["action"] for each in answers]))
        log.add_outcomes([(str(at), outcome) for at, outcome in enumerate(seen.tolist())])
    return mr.read_table("log.db")


def test_the_estimate_is_the_doubly_robust_formula_with_no_weight_clipped(poor_outcome_model):
    log = offers("poor overlap", 20_000, seed=1)
    rows = log.rows.filter(pl.col("x0").abs() < 3)
    leaves, offered = (rows["outcome"] == "leaves").to_numpy(), (rows["action"] == "offer").to_numpy()
    weights = (offered == (rows["x1"].to_numpy() > 0)) / rows["propensity"].to_numpy()
    result = mr.score(by_hand(), rows, "outcome", **KNOWN)
    assert weights.max() > 100
    assert result.cost == pytest.approx(np.mean(3 + weights * (10 * leaves - 3)), abs=1e-7)
    assert result.done.cost.value == pytest.approx(10 * leaves.mean(), abs=1e-7)


def test_intervals_cover_and_no_effect_gives_no_gain(poor_outcome_model):
    rule, truth = by_hand(), offers("no effect", 300_000, seed=0).costs.mean()
    results = [
        mr.score(rule, offers("no effect", 1000, seed).rows, "outcome", **KNOWN) for seed in range(1, 201)
    ]
    assert 0.92 <= np.mean([inside(truth, each.interval) for each in results]) <= 0.98
    gains = np.array([each.gain for each in results])
    assert abs(gains.mean()) < 2.5 * gains.std() / len(gains) ** 0.5


def test_estimated_propensities_undo_confounding_and_the_result_says_what_it_rests_on(learned):
    log = offers("confounded", 3000, seed=2)
    result = mr.score(learned, log.rows.drop("propensity"), "outcome")
    offered = log.rows.filter(action="offer")
    assert inside(log.cost_of(learned), result.interval)
    assert inside(log.costs[:, 1].mean(), result.constants["offer"].cost.interval)
    assert not inside(
        1 + 10 * (offered["outcome"] == "leaves").mean(), result.constants["offer"].cost.interval
    )
    assert "nothing unrecorded" in result.caveat
    assert not mr.score(learned, log.rows, "outcome", **KNOWN).caveat


def test_evaluate_finds_the_gain_of_three_actions_and_takes_arrays():
    log = offers("three actions", 3000, seed=3)
    rows = log.rows
    named = mr.evaluate(rows, "outcome", log.loss, by=rows["x1"] > 0, **KNOWN, **QUICK)
    assert inside(log.costs.min(axis=1).mean(), named.interval)
    assert named.verdict == ""
    assert named.gain == pytest.approx(named.baseline - named.cost)
    assert sum(each.rows * each.cost for each in named.by.values()) == pytest.approx(3000 * named.cost)
    values = {name: rows[name].to_numpy() for name in KNOWN}
    bare = mr.evaluate(rows[FEATURES].to_numpy(), rows["outcome"].to_numpy(), log.loss, **values, **QUICK)
    assert bare.cost == pytest.approx(named.cost, abs=0.02)


def test_evaluate_takes_times_limits_and_a_test_table():
    log, later = offers("trial", 1200, seed=4), offers("trial", 500, seed=5).rows
    options = {**KNOWN, **QUICK, "features": FEATURES}
    assert mr.evaluate(log.rows, "outcome", log.loss, time=np.arange(1200), **options).rows == 900
    result = mr.evaluate(
        log.rows, "outcome", log.loss, test=later, limits=mr.Limit("offer", at_most=0.1), **options
    )
    assert (result.rows, result.action_shares["offer"]) == (500, pytest.approx(0.1, abs=0.04))


def test_the_curve_runs_from_no_gain_to_that_of_treating_all_in_unequal_arms(learned):
    result = mr.score(learned, offers("confounded", 2000, seed=6).rows, "outcome", **KNOWN)
    curve, none, offer = result.curve, *(result.constants[a].cost.value for a in ("none", "offer"))
    assert curve.untreated == "none"
    assert curve.gains[[0, -1]] == pytest.approx([0, none - offer])
    own = np.interp(result.action_shares["offer"], curve.shares, curve.gains)
    assert own == pytest.approx(none - result.cost, abs=0.08)


def test_rows_that_tie_give_a_straight_curve_in_any_order():
    log = offers("trial", 400, seed=7)
    rows = log.rows.sort("action", "outcome")
    curve = mr.score(ByHand(), rows, "outcome", log.loss, action="action", propensity=0.5).curve
    np.testing.assert_allclose(curve.gains, curve.shares * curve.gains[-1], atol=1e-12)


def test_an_action_that_was_never_tried_on_some_rows_gets_bounds_and_no_guess():
    log = offers("trial", 1000, seed=8)
    offered = log.rows["x0"].to_numpy() > 0
    rows = log.rows.with_columns(action=np.where(offered, "offer", "none"))
    result = mr.score(by_hand(), rows, "outcome", action="action")
    unseen = np.mean(offered != (rows["x1"].to_numpy() > 0))
    assert math.isnan(result.cost)
    assert np.ptp(result.bounds) == pytest.approx(10 * unseen, rel=0.2)
    assert "withheld" in result.verdict
    assert "never tried" in result.verdict


def test_an_action_that_the_loss_lacks_is_left_aside_and_a_misspelt_one_refused(poor_outcome_model):
    log = offers("three actions", 3000, seed=9)
    result = mr.score(by_hand(), log.rows, "outcome", **KNOWN)
    assert result.done is None
    assert inside(log.costs[:, 0].mean(), result.constants["none"].cost.interval)
    with pytest.raises(mr.InputError, match="Did you mean 'offer'"):
        mr.score(
            by_hand(), log.rows.with_columns(pl.col("action").replace("offer", "ofer")), "outcome", **KNOWN
        )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (pl.when(action="none").then(1 - pl.col("propensity")).otherwise("propensity"), "action that it got"),
        (pl.lit(0.2), "not taken as often"),
        (pl.lit(0.0), "row 0 .* is 0"),
        (pl.col("propensity") * 100, "at most 1"),
        (pl.when(pl.col("x0") < 2).then("propensity"), "is nan"),
    ],
)
def test_propensities_that_cannot_be_right_are_refused(change, message, learned):
    rows = offers("confounded", 3000, seed=10).rows.filter(pl.col("x0") > -0.5)
    with pytest.raises(mr.InputError, match=message):
        mr.score(learned, rows.with_columns(propensity=change), "outcome", **KNOWN)


def test_outcomes_that_are_amounts_and_options_that_do_not_apply_are_refused(learned):
    rows = offers("trial", 100, seed=0).rows
    with pytest.raises(mr.InputError, match="the model's classes are"):
        mr.score(learned, rows.with_columns(outcome="x0"), "outcome")
    with pytest.raises(mr.InputError, match="`capacity` does not apply"):
        mr.score(learned, rows, "outcome", capacity={"offer": 3})
    with pytest.raises(mr.InputError, match="what was done"):
        mr.score(LENDER, APPLICANTS, "class", propensity=0.5)


def test_numbers_for_actions_and_outcomes_in_a_shuffled_pandas_frame_give_the_same():
    log = offers("trial", 900, seed=11)
    named = mr.evaluate(log.rows, "outcome", log.loss, **KNOWN, **QUICK)
    frame = pd.DataFrame(log.rows.to_dict(as_series=False), index=np.arange(900)[::-1])
    frame = frame.assign(action=1 + (frame.action == "offer"), outcome=1 * (frame.outcome == "stays"))
    loss = mr.Loss({1: {0: 10, 1: 0}, 2: {0: 11, 1: 1}})
    assert mr.evaluate(frame, "outcome", loss, **KNOWN, **QUICK).cost == pytest.approx(named.cost)


def test_an_action_of_one_row_does_not_stop_the_folds():
    log = offers("trial", 600, seed=12)
    rows = log.rows.with_columns(action=np.array(["call", *log.rows["action"][1:]])).drop("propensity")
    loss = offers("three actions", 1, seed=0).loss
    result = mr.evaluate(rows, "outcome", loss, action="action", **QUICK)
    assert result.action_shares["call"] == 0
    assert math.isnan(result.constants["call"].cost.value)


def test_a_forbidden_action_costs_infinity_and_spoils_nothing_else(poor_outcome_model):
    rows = offers("trial", 500, seed=13).rows
    barred = "if(x0 > 1, inf, -1)"
    loss = mr.Loss(
        {"none": {"stays": 0, "leaves": 10}, "offer": {"stays": barred, "leaves": f"10 + {barred}"}}
    )
    result = mr.score(ByHand(), rows, "outcome", loss, **KNOWN)
    assert result.constants["offer"].cost.value == math.inf
    assert result.baseline_action == "none"
    assert np.isfinite([*result.interval, *result.curve.gains]).all()


def test_declines_with_no_outcome_are_noticed_and_bounded():
    with pytest.warns(
        mr.MinriskWarning, match="verdict is withheld.*100% of the rows that the rule gives 'decline'"
    ):
        result = mr.score(LENDER, DECLINED, "class", by=DECLINED["x"] > 0)
    known, unknown = 5 * (DECLINED["class"] == "bad").sum(), DECLINED["class"].null_count()
    assert result.hidden.bounds == pytest.approx((known / 3000, (known + unknown) / 3000))
    assert inside(TRUE_COST, result.hidden.interval)
    assert result.hidden.baseline_action is None
    assert "withheld" in result.verdict
    assert "withheld" in result.by[True].verdict
    assert "no better" not in repr(result)
    stated = mr.score(LENDER, DECLINED, "class", **KNOWN)
    assert stated.bounds == pytest.approx(result.hidden.bounds)
    assert "not seen after 'decline'" in stated.verdict


@pytest.mark.parametrize("method", ["gaussian", "additive"])
def test_evaluate_notices_them_too(method):
    rows = DECLINED.select("x", "class")
    assert "withheld" in mr.evaluate(rows, "class", LENDING, method=method, folds=3).verdict


def test_outcomes_that_are_blank_by_chance_are_just_left_out():
    blank = np.random.default_rng(0).random(3000) < 0.3
    assert (
        mr.score(LENDER, APPLICANTS.with_columns(pl.when(~pl.lit(blank)).then("class")), "class").hidden
        is None
    )


def test_one_sided_outcomes_break_no_guarantee_and_no_limit():
    for rule in (
        mr.neyman_pearson(CREDIT, protect="bad", alpha=0.4),
        LENDER.within(mr.Limit("approve", at_most=0.4, among="bad"), APPLICANTS, "class"),
    ):
        result = mr.score(rule, DECLINED, "class")
        assert not result.limits
        assert "guarantee" not in result.verdict


def test_exploring_makes_the_true_cost_known():
    rule = mr.Rule(LENDER, explore=0.05)
    results = [
        mr.score(LENDER, lent(rule, APPLICANTS, "class", seed), "class", **KNOWN) for seed in range(20)
    ]
    assert sum(inside(TRUE_COST, each.interval) for each in results) >= 18
    assert np.mean([each.cost for each in results]) == pytest.approx(TRUE_COST, abs=0.01)
    assert results[0].verdict == ""


def test_a_service_s_log_needs_no_options_to_measure_a_lender_that_explores(run_cli, no_pictures):
    explorer, classes = mr.Rule(LENDER, explore=0.05), APPLICANTS["class"].to_numpy()
    log = served(explorer, APPLICANTS.select("x"), lambda done: np.where(done == "approve", classes, None))
    stated = mr.score(LENDER, log.drop("rule_fingerprint"), "outcome", **KNOWN)
    assert inside(TRUE_COST, stated.interval)
    assert mr.score(LENDER, log, "outcome").hidden.cost == pytest.approx(stated.cost)
    mr.save(LENDER, "rule.json")
    APPLICANTS.write_csv("past.csv")
    given = "log.db", "--target=outcome"
    found = run_cli("evaluate", "rule.json", *given, "--json").json()
    assert found["hidden"]["cost"] == pytest.approx(stated.cost)
    watched = run_cli("monitor", "rule.json", *given, "--reference=past.csv", "--json").json()
    assert watched["periods"][0]["cost"] == pytest.approx(stated.cost)
    run_cli("report", "rule.json", "--data", *given, "-o=r.html")
    assert "Follow this rule" in page_text(Path("r.html"))


def test_a_service_s_log_and_a_file_of_decisions_give_their_own_actions_and_propensities(run_cli):
    past, now = offers("trial", 1000, seed=19), offers("trial", 1500, seed=20)
    rows = past.rows.drop("propensity").rename({"action": "letter"})
    model = mr.fit(rows, "outcome", action="letter", propensity=0.5, method="additive")
    mr.save(rule := mr.Rule(model, past.loss, explore=0.2), "rule.json")
    leaves = np.random.default_rng(0).random((1500, 1)) < now.leaving

    def outcomes(done):
        return np.where(np.where(done == "offer", leaves[:, 1], leaves[:, 0]), "leaves", "stays")

    log = served(rule, now.rows.select(FEATURES), outcomes)
    plain = log.select(*FEATURES, *KNOWN, "outcome")
    stated = mr.score(rule, plain, "outcome", **KNOWN)
    assert inside(now.costs[:, 1].mean(), stated.constants["offer"].cost.interval)
    now.rows.select(FEATURES).with_row_index("id").write_csv("cases.csv")
    decisions = run_cli("decide", "rule.json", "cases.csv").frame()
    decisions.with_columns(outcome=outcomes(decisions["action"].to_numpy())).write_csv("decisions.csv")
    refitted = mr.fit(plain, "outcome", method="additive", **KNOWN).posterior(plain)
    for path in ("log.db", "decisions.csv"):
        found = run_cli("evaluate", "rule.json", path, "--json").json()
        assert (found["gain_interval"], found["caveat"]) == (pytest.approx(stated.gain_interval), "")
        run_cli("fit", path, "--target=outcome", "--action=action", "--method=additive", "-o=next.json")
        np.testing.assert_allclose(mr.load("next.json").posterior(plain), refitted, atol=1e-6)
    np.testing.assert_allclose(
        mr.fit(log, "outcome", action="action", method="additive").posterior(plain), refitted, atol=1e-6
    )


def test_an_offer_whose_outcomes_are_still_to_come_is_not_taken_to_change_nothing(learned):
    rows = offers("trial", 600, seed=21).rows.with_columns(pl.when(action="none").then("outcome"))
    result = mr.score(learned, rows, "outcome", **KNOWN)
    assert result.constants["offer"].cost.bounds == pytest.approx((1, 11))
    assert "withheld" in result.verdict


def test_monitor_gives_no_baseline_that_the_outcomes_cannot_support(tmp_path):
    result = mr.monitor(LENDER, DECLINED, reference=APPLICANTS, target="class")
    assert (result[0].baseline_action, result[0].alerts) == (None, ())
    assert "withheld" in repr(result)
    mr.write_report(result, tmp_path / "m.html")
    assert "No verdict" in (text := page_text(tmp_path / "m.html"))
    assert not re.search(r"no better|\bnan\b", text)


def test_monitor_measures_each_period_of_a_log_and_sees_an_offer_stop_working(learned):
    first, second = offers("confounded", 3000, seed=14), offers("no effect", 12_000, seed=15)
    pending = offers("confounded", 50, seed=16).rows.with_columns(outcome=pl.lit(None, pl.String))
    months = [rows.with_columns(month=at) for at, rows in enumerate([first.rows, second.rows, pending])]
    result = mr.monitor(
        learned, pl.concat(months), reference=first.rows.select(FEATURES), by="month", **KNOWN
    )
    assert inside(first.cost_of(learned), result[0].interval)
    assert result[0].alerts == result[2].alerts == ()
    assert {"real cost", "constant action"} <= set(result[1].alert_kinds)


def test_the_report_withholds_its_verdict_and_says_how_the_rule_explores(tmp_path, no_pictures):
    mr.write_report(mr.Rule(LENDER, explore=0.05), tmp_path / "r.html", rows=DECLINED, target="class")
    text = page_text(tmp_path / "r.html")
    assert "No verdict" in text
    assert "expected to add" in text
    assert not re.search(r"Follow this rule|adds nothing|\bnan\b", text)


def test_the_report_speaks_of_unrecorded_causes_unless_actions_were_drawn(learned, tmp_path, monkeypatch):
    monkeypatch.setattr(Log, "_posteriors", lambda *given: np.tile([0.3, 0.7], (*given[-1].shape, 1)))
    rows, path = offers("confounded", 190, seed=17).rows, tmp_path / "r.html"
    mr.write_report(learned, path, rows=rows, target="outcome", **KNOWN)
    assert "nothing unrecorded" not in page_text(path)
    mr.write_report(learned, path, rows=rows, target="outcome")
    assert "nothing unrecorded" in page_text(path)
    observed = mr.fit(rows, "outcome", action="action", features=FEATURES, method="additive")
    mr.write_report(observed, path, learned.loss)
    assert "nothing unrecorded" in page_text(path)


def test_the_commands_give_the_library_s_figures(learned, run_cli):
    rows = offers("confounded", 600, seed=18).rows
    rows.write_csv("log.csv")
    mr.save(learned, "rule.json")
    mr.save(learned.loss, "loss.json")
    known = "--action=action", "--propensity=propensity", "--json"
    result = mr.score(learned, rows, "outcome", **KNOWN)
    found = run_cli("evaluate", "rule.json", "log.csv", *known, "--gain-curve", "-o=curve.csv").json()
    assert found["gain_interval"] == pytest.approx(result.gain_interval)
    assert pl.read_csv("curve.csv")["gain"].to_list() == pytest.approx(result.curve.gains)
    watched = run_cli("monitor", "rule.json", "log.csv", "--reference=log.csv", *known).json()
    assert watched["periods"][0]["cost"] == pytest.approx(result.cost)
    fitting = "log.csv", "--target=outcome", "--loss=loss.json", "--method=additive"
    assert run_cli("evaluate", *fitting, "--test=log.csv", *known).json()["rows"] == 600
    assert "--action" in run_cli("evaluate", "rule.json", "log.csv", "--decision-curve", status=2).err
    assert "'chance'" in run_cli("evaluate", "rule.json", "log.csv", "--propensity=chance", status=2).err


def test_each_subset_of_a_log_has_its_own_figures(learned):
    rows = offers("trial", 600, seed=3).rows.with_columns(side=pl.col("x0") > 0)
    result = mr.score(learned, rows, "outcome", by="side", **KNOWN)
    parts = result.by.values()
    assert sum(each.rows * each.cost for each in parts) / 600 == pytest.approx(result.cost)


def test_blanks_that_stand_for_a_class_give_bounds_and_no_verdict(learned):
    rows = offers("trial", 1000, seed=3).rows
    truth = mr.score(learned, rows, "outcome", **KNOWN).done.cost.value
    ticked = rows.with_columns(pl.when(outcome="leaves").then("outcome"))
    result = mr.score(learned, ticked, "outcome", **KNOWN)
    assert "If a blank stands for another class" in result.verdict
    assert math.isnan(result.cost)
    assert inside(truth, result.done.cost.interval)


@pytest.mark.parametrize("propensity", [0.5, 0.9])
def test_one_propensity_for_all_is_no_more_than_an_equal_share(propensity):
    world = offers("three actions", 600, seed=0)
    with pytest.raises(mr.InputError, match="not taken as often as the propensities say"):
        mr.score(mr.Rule(ByHand(), world.loss), world.rows, "outcome", action="action", propensity=propensity)


def test_a_log_that_has_lost_its_declines_is_refused():
    explorer = LENDER.exploring(0.1, APPLICANTS)
    approved = lent(explorer, APPLICANTS, "class", seed=0).filter(action="approve")
    with pytest.raises(mr.InputError, match="keep the rows of every action"):
        mr.score(explorer, approved, "class", **KNOWN)


def test_the_monitor_does_not_call_the_cost_of_the_approved_real():
    watched = mr.monitor(LENDER, DECLINED, reference=APPLICANTS, target="class")
    assert "unknown" in str(watched).splitlines()[3]
    assert inside(TRUE_COST, watched[0].of_all.interval)


def test_a_fit_takes_no_feature_from_what_decide_added():
    decided = APPLICANTS.hstack(LENDER.decide(APPLICANTS).to_frame())
    assert mr.fit(decided, "class", method="gaussian").features == ("x",)


def test_the_report_of_an_offer_shows_its_limits(learned, tmp_path, no_pictures):
    rows = offers("trial", 2000, seed=3).rows
    rule = learned.within([mr.Limit("offer", at_most=0.3)], rows)
    mr.write_report(rule, tmp_path / "page.html", rows=rows, target="outcome", **KNOWN)
    assert "the cheapest rule within its limit" in (tmp_path / "page.html").read_text()


def test_a_trial_that_is_evaluated_with_no_action_is_told_which_column_to_name():
    world = offers("trial", 500, seed=0)
    with pytest.warns(mr.MinriskWarning, match="Column 'action' holds the loss's actions"):
        mr.evaluate(world.rows.drop("propensity"), "outcome", world.loss, method="gaussian", folds=3)

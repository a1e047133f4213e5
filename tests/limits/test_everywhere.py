"""A rule under limits in files, commands, measurements, the monitor and the report."""

from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest

import minrisk as mr
from benchmarks.limit_problems import scored
from minrisk import plot
from tests.limits.test_within import ERRORS, GAP, LOSS, REVIEWS, RULE
from tests.reporting.browsing import text_of

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")

HELD, NEW = (pl.DataFrame(scored(seed, 3000)).drop("p") for seed in (0, 1))
TOML = """
[loss]
approve = { good = 0, bad = 5 }
decline = { good = 1, bad = 0 }
review = 0.45

[[limits]]
action = "review"
at_most = "3%"

[[limits]]
action = "approve"
by = "group"
within = 0.1
"""


@pytest.fixture(scope="module")
def rule():
    return RULE.within([REVIEWS, ERRORS, GAP], HELD, "outcome")


def test_score_gives_where_the_rows_stand_and_what_the_limits_cost(rule):
    result, rows = (
        mr.score(rule, NEW, "outcome"),
        NEW.with_columns(action=pl.Series(rule.decide(NEW).action.tolist())),
    )
    rates = rows.group_by("group").agg((pl.col("action") == "approve").mean())["action"]
    declined = (rows.filter(outcome="good")["action"] == "decline").mean()
    expected = [(rows["action"] == "review").mean(), declined, rates.max() - rates.min()]
    assert [each.value for each in result.limits.values()] == pytest.approx(expected)
    assert result.verdict == ""
    assert result.comparison["with no limits"].cost == pytest.approx(mr.score(RULE, NEW, "outcome").cost)


def test_a_broken_limit_is_the_verdict_and_an_alert(rule):
    worse = pl.DataFrame(scored(2, 3000, 1, 1)).drop("p")
    with pytest.warns(mr.MinriskWarning, match="'good' rows that get 'decline' is at most 5% is broken"):
        assert mr.score(rule, worse, "outcome").limits[ERRORS].broken
    rows = pl.concat([NEW.with_columns(month=1), worse.with_columns(month=2)])
    fine, broken = mr.monitor(rule, rows, reference=HELD, by="month", target="outcome")
    assert "limits" not in fine.alert_kinds
    assert broken.alert_kinds[0] == "limits"
    (unlabelled,) = mr.monitor(rule, worse.drop("outcome"), reference=HELD)
    assert list(unlabelled.limits) == [REVIEWS, GAP]


def test_the_outcomes_of_the_approved_alone_say_nothing_of_an_error_rate(rule):
    approved = pl.Series(rule.decide(NEW).action.tolist()) == "approve"
    rows = NEW.with_columns(pl.when(approved).then("outcome"))
    assert ERRORS not in mr.monitor(rule, rows, reference=HELD, target="outcome")[0].limits


def test_evaluate_sets_the_limits_inside_each_fold(monkeypatch):
    seen, within = [], mr.Rule.within

    def noting(self, limits, rows, *rest, **options):
        seen.append((set(rows["score"]), self.model.summary.rows))
        return within(self, limits, rows, *rest, **options)

    monkeypatch.setattr(mr.Rule, "within", noting)
    options = {"method": "gaussian", "features": ["score"], "folds": 3}
    result = mr.evaluate(HELD, "outcome", LOSS, limits=[REVIEWS, ERRORS, GAP], **options)
    assert [len(rows) + fitted for rows, fitted in seen] == [2000] * 3
    assert [each.value for each in result.limits.values()] == pytest.approx([0.03, 0.05, 0.1], abs=0.035)
    assert result.action_shares["review"] == pytest.approx(0.03, abs=0.012)
    tested = mr.evaluate(HELD, "outcome", LOSS, limits=[GAP], test=NEW, method="gaussian", features=["score"])
    assert not tested.limits[GAP].broken


def test_a_saved_sample_opens():
    rule = mr.load(Path(__file__).with_name("limited_rule.json"))
    assert rule.limits == (mr.Limit("review", at_most=0.1), mr.Limit("approve", by="group", within=0.5))
    assert rule.action_probabilities({"score": 0.2, "group": "a"})[0] == pytest.approx([0, 0.6, 0.4])


def test_the_commands_set_the_limits_of_a_loss_file_and_never_pass_them_over(run_cli):
    Path("loss.toml").write_text(TOML)
    HELD.write_csv("held.csv")
    scores = "--scores", "bad=score", "--loss", "loss.toml"
    assert "states limits" in run_cli("decide", "held.csv", *scores, status=2).err
    assert "Name some with --data" in run_cli("rule", *scores, status=2).err
    run_cli(
        "rule", *scores, "--data", "held.csv", "--target", "outcome", "--confidence", "90%", "-o", "r.json"
    )
    expected = RULE.within(mr.read_limits("loss.toml"), HELD, "outcome", confidence=0.9)
    assert (
        run_cli("decide", "r.json", "held.csv").frame()["action"].to_list()
        == expected.decide(HELD).action.tolist()
    )
    assert "with 90% confidence" in run_cli("rule", "r.json").out
    Path("costs.csv").write_text("action,good,bad\napprove,0,6\ndecline,1,0\nreview,0.4,0.4\n")
    assert "Name some with --data" in run_cli("rule", "r.json", "--loss", "costs.csv", status=2).err
    run_cli("rule", "r.json", "--loss", "costs.csv", "--data", "held.csv", "-o", "r.json")
    assert (mr.load("r.json").limits, mr.load("r.json").confidence) == ((REVIEWS, GAP), 0.9)
    fitting = "--method", "gaussian", "--features", "score", "--folds", "3", "--json"
    found = run_cli("evaluate", "held.csv", "--target", "outcome", "--loss", "loss.toml", *fitting).json()
    assert found["limits"][str(REVIEWS)]["value"] == pytest.approx(0.03, abs=0.012)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[limits]\naction = "review"', "double brackets"),
        ('[[limits]]\naction = "review"\natmost = 0.1', "Limit 1: .*unknown field `atmost`"),
        ('[[limits]]\naction = "review"\nat_most = 3', "Limit 1: .*no share"),
        ("", "states no limits"),
    ],
)
def test_a_slip_in_a_file_of_limits_is_placed(tmp_path, text, message):
    (tmp_path / "limits.toml").write_text(text)
    with pytest.raises(mr.InputError, match=message):
        mr.read_limits(tmp_path / "limits.toml")


def test_the_figure_shows_the_cost_of_the_rule_that_each_bound_would_give(rule):
    (line,) = (each for each in plot.limit(rule, NEW, REVIEWS).lines if each.get_gid() == "cost")
    for bound, cost in line.get_xydata()[[0, 3]]:
        other = RULE.within([mr.Limit("review", at_most=bound / 100), ERRORS, GAP], NEW)
        assert cost == pytest.approx(other.cost)


def test_the_report_has_the_limits_with_or_without_rows(rule, tmp_path, no_pictures):
    for rows in ({}, {"rows": NEW, "target": "outcome"}):
        mr.write_report(rule, tmp_path / "page.html", **rows)
        text = text_of(tmp_path / "page.html")
        assert "cheapest rule within 3 limits" in text
        assert "What group adds to the cost of “approve”" in text
        assert ("On these 3,000 cases" in text) == bool(rows)


def test_a_budget_for_offers_goes_to_those_who_gain_most(tmp_path):
    rng = np.random.default_rng(0)
    x, offered = rng.random(3000), rng.random(3000) < 0.5
    stays = rng.random(3000) < 0.2 + 0.7 * x * offered
    rows = {"x": x, "did": np.where(offered, "offer", "wait"), "y": np.where(stays, "stays", "leaves")}
    loss = mr.Loss({"wait": {"stays": 0, "leaves": 10}, "offer": {"stays": 1, "leaves": 11}})
    model = mr.fit(rows, "y", action="did", propensity=0.5, method="additive")
    rule = mr.Rule(model, loss).within([mr.Limit("offer", at_most=0.2)], rows, "y")
    assert x[rule.decide(rows).action == "offer"].mean() > 0.85
    assert rule.action_probabilities(rows)[:, 1].mean() == pytest.approx(0.2)
    assert mr.export_file(rule, tmp_path / "rule.onnx", rows={"x": rng.random(300)}).ties == 0


def test_three_limits_on_credit_hold_on_other_rows_through_every_door(shared, tmp_path, request):
    rows = mr.read_table(shared / "tables" / "give_me_credit.csv.gz").sample(fraction=1, shuffle=True, seed=0)
    rows = rows.with_columns(band=np.digitize(rows["age"], [35, 50, 65], right=True).astype(str))
    past, held, new = rows[:4000], rows[4000:8000], rows[8000:]
    loss = mr.Loss({"approve": {"c0": 0, "c1": 10}, "decline": {"c0": 1, "c1": 0}}).with_reject(0.4, "review")
    limits = [
        REVIEWS,
        mr.Limit("decline", among="c0", at_most=0.05),
        mr.Limit("approve", by="band", within=0.05),
    ]
    method = "best" if request.config.getoption("thorough") else "additive"
    rule = mr.Rule(mr.fit(past, "class", ignore="band", method=method), loss).within(limits, held, "class")
    for limit, found in mr.score(rule, new, "class").limits.items():
        luck = 1.5 * (found.interval[1] - found.value)  # Of both sets of rows.
        assert abs(found.value - (limit.at_most or limit.within)) < luck
    actions = rule.decide(new).action.tolist()
    assert [rule.decide(row).action[0] for row in new[:300].iter_rows(named=True)] == actions[:300]
    assert duckdb.sql(mr.to_sql(rule, table="new")).pl()["action"].to_list() == actions
    check = mr.export_file(rule, tmp_path / "rule.onnx", rows=new)
    assert (check.unanswered, check.ties) == (0, 0)


def test_an_action_that_a_limit_rations_is_no_rival_for_all_rows():
    cheap = mr.Loss({"approve": {"good": 0, "bad": 5}, "decline": {"good": 1, "bad": 0}})
    free = mr.Rule(RULE.model, cheap.with_reject(0.05, "review"))
    rule, good = free.within([REVIEWS], HELD, "outcome"), (NEW["outcome"] == "good").mean()
    assert mr.score(free, NEW, "outcome").baseline_action == "review"
    result = mr.score(rule, NEW, "outcome")
    assert (result.baseline_action, result.baseline) == ("decline", pytest.approx(good))
    for target in ("outcome", None):
        assert mr.uncertainty(rule, NEW, target).baseline_action == "decline"
    assert mr.monitor(rule, NEW, reference=HELD, target="outcome")[0].baseline_action == "decline"
    tried = np.random.default_rng(0).choice(rule.loss.actions, len(NEW))
    logged = mr.score(rule, NEW.with_columns(done=tried), "outcome", action="done", propensity=1 / 3)
    assert (logged.baseline_action, logged.verdict) == ("decline", "")
    assert "that its limits allow" in str(logged)


@pytest.mark.parametrize("title", ["[[limit]]", "[[Limits]]", "[limit]", "[[constraints]]"])
@pytest.mark.parametrize("read", [mr.read_limits, mr.read_loss])
def test_a_limit_under_another_title_is_not_passed_over(tmp_path, title, read):
    (path := tmp_path / "loss.toml").write_text(TOML.replace("[[limits]]", title, 1))
    with pytest.raises(mr.InputError, match=r"Begin each limit with the line \[\[limits\]\]"):
        read(path)


def test_a_limit_may_not_read_the_class():
    with pytest.raises(mr.InputError, match="reads the class"):
        RULE.within([mr.Limit("approve", by="Outcome", within=0.1)], HELD, "outcome")


def test_a_case_with_no_group_gets_a_caution(rule):
    with pytest.warns(mr.MinriskWarning, match="no 'group', so the limit across it puts no price"):
        rule.decide({"score": 0.2})

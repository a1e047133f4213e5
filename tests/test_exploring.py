import pickle
import sqlite3
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import minrisk as mr

LOSS = mr.Loss({"approve": {"good": 0, "bad": 5}, "decline": {"good": 1, "bad": 0}})
MODEL = mr.Model(
    {"good": mr.Gaussian(0, sd=1), "bad": mr.Gaussian(1.5, sd=1)}, priors=[0.85, 0.15], features=["x"]
)
SCORES = mr.Scores({"bad": "pd"}, classes=["good", "bad"])
ROWS = MODEL.sample(40_000, seed=1)
PD = {"pd": MODEL.posterior(ROWS)[:, 1]}


def moved(rule, usual, rows):
    """For each row, the chance of another action than the usual."""
    return np.abs(rule.action_probabilities(rows) - usual.action_probabilities(rows)).sum(axis=1) / 2


@pytest.mark.parametrize("share", [0.005, 0.05, 0.3])
def test_the_share_that_explores_is_the_one_asked_for(share):
    usual, rule = mr.Rule(MODEL, LOSS), mr.Rule(MODEL, LOSS, explore=share)
    assert rule.explore == share
    assert moved(rule, usual, ROWS).mean() == pytest.approx(share, rel=0.05)
    assert (rule.decide(ROWS, seed=0).action != usual.decide(ROWS).action).mean() == pytest.approx(share, 0.2)
    assert rule.action_probabilities(ROWS).min() > share / 20


def test_it_costs_what_it_says_and_less_than_exploring_evenly():
    rule, usual = mr.Rule(MODEL, LOSS, explore=0.05), mr.Rule(MODEL, LOSS).decide(ROWS)
    extra = (rule.action_probabilities(ROWS) * usual.risks).sum(axis=1).mean() - usual.risk.mean()
    assert rule.exploration.cost == pytest.approx(extra, rel=0.05)
    assert extra < 0.7 * 0.05 * np.ptp(usual.risks, axis=1).mean()
    assert f"expected to add {rule.exploration.cost:.4g}" in repr(rule)


def test_the_propensity_is_the_chance_of_the_action_that_was_drawn():
    rule = mr.Rule(MODEL, LOSS.with_reject(0.6), explore=0.1)
    made, chances = rule.decide(ROWS, seed=3), rule.action_probabilities(ROWS)
    np.testing.assert_allclose(made.propensity, chances[np.arange(len(ROWS)), made.action_index])
    for action in range(2):
        assert ((made.action_index == action) / made.propensity).mean() == pytest.approx(1, abs=0.12)


def test_who_explores_does_not_follow_from_rows_that_were_sampled_with_the_same_seed():
    made = mr.Rule(SCORES, LOSS, explore=0.1).decide(PD, seed=1)
    explored, bad = made.propensity < 0.5, (ROWS["class"] == "bad").to_numpy()
    assert bad[explored].mean() == pytest.approx(0.15, abs=0.02)


def test_a_score_explores_evenly_until_it_is_given_rows():
    usual, even = mr.Rule(SCORES, LOSS), mr.Rule(SCORES, LOSS, explore=0.05)
    np.testing.assert_allclose(moved(even, usual, PD), 0.05)
    chances = moved(even.exploring(0.05, PD), usual, PD)
    assert chances.mean() == pytest.approx(0.05)
    assert abs(PD["pd"][chances.argmax()] - 1 / 6) < 0.001


def test_a_forbidden_action_is_never_tried():
    loss = mr.Loss({"approve": {"good": "if(age < 18, inf, 0)", "bad": 5}, "decline": {"good": 1, "bad": 0}})
    chances = mr.Rule(SCORES, loss, explore=0.5).action_probabilities(
        {"pd": [0.5, 1, 0.5], "age": [17, 17, 30]}
    )
    assert chances[:, 0].tolist() == [0, 0, 0.5]


def test_one_action_alone_can_be_tried():
    rule, usual = mr.Rule(MODEL, LOSS, explore={"approve": 0.05}), mr.Rule(MODEL, LOSS)
    more = (rule.action_probabilities(ROWS) - usual.action_probabilities(ROWS))[:, 0]
    assert more.min() == 0
    assert more.mean() == pytest.approx(0.05, rel=0.05)
    with pytest.warns(mr.MinriskWarning, match="Only 1.\\.\\d% of these rows can explore"):
        usual.exploring({"approve": 0.4}, ROWS)


def test_a_case_explores_alike_alone_and_in_a_table():
    rule, rows = mr.Rule(MODEL, LOSS, explore=0.3), ROWS[:60].with_row_index("id")
    alone = [rule.decide(row).action[0] for row in rows.iter_rows(named=True)]
    assert alone == rule.decide(rows).action.tolist()


def test_an_impossible_row_still_gets_no_action():
    made = mr.Rule(SCORES, LOSS, explore=0.2).decide({"pd": [np.nan, 0.5]}, seed=0)
    assert made.impossible.tolist() == [True, False]


@pytest.mark.parametrize(
    "usual",
    [
        lambda: mr.Rule(MODEL, LOSS),
        lambda: mr.minimax(MODEL, LOSS),
        lambda: mr.neyman_pearson(MODEL, protect="bad", alpha=0.1),
    ],
)
def test_any_rule_explores_and_is_saved_so(usual, tmp_path):
    usual = usual()
    rule = mr.Rule(usual, explore=0.1)
    assert type(rule) is type(usual)
    assert moved(rule, usual, usual.model.sample(9000, seed=2)).mean() == pytest.approx(0.1, rel=0.06)
    mr.save(rule, tmp_path / "rule.json")
    for copy in (mr.load(tmp_path / "rule.json"), pickle.loads(pickle.dumps(rule))):
        np.testing.assert_array_equal(copy.action_probabilities(ROWS), rule.action_probabilities(ROWS))
        assert "about 10% of the cases" in repr(copy)
    assert mr.Rule(rule, explore=0).explore == 0


def test_a_saved_sample_opens():
    rule = mr.load(Path(__file__).parent / "formats/saved/exploring-rule-2.json")
    # At the cut-off nothing is lost by trying, and the chance is ten times the scale.
    assert rule.action_probabilities({"pd": 1 / 6 + 1e-9})[0, 0] == pytest.approx(10 * rule.exploration.scale)
    assert rule.explore == 0.02


def test_a_rule_that_is_made_again_goes_on_exploring():
    rule = mr.Rule(MODEL, LOSS, explore=0.05)
    assert mr.Rule(rule, priors=[0.5, 0.5]).explore == mr.Rule(rule, LOSS.with_reject(1)).explore == 0.05
    assert mr.calibrate(rule, ROWS[:2000], "class").explore == 0.05


def test_score_counts_what_exploring_costs():
    rule = mr.Rule(MODEL, LOSS, explore=0.2)
    extra = mr.score(rule, ROWS, "class").cost - mr.score(MODEL, ROWS, "class", LOSS).cost
    assert extra == pytest.approx(rule.exploration.cost, abs=0.015)


def test_an_export_takes_the_usual_action_and_says_so(tmp_path):
    rule = mr.Rule(SCORES, LOSS, explore=0.5)
    with pytest.warns(mr.MinriskWarning, match="does not explore"):
        query = mr.to_sql(rule, table="t", dialect="sqlite")
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE t AS SELECT 0.1 AS pd UNION ALL SELECT 0.2")
    assert [row[1] for row in database.execute(query)] == ["approve", "decline"]
    database.close()
    with pytest.warns(mr.MinriskWarning, match="does not explore"):
        check = mr.export_file(
            rule, tmp_path / "r.sql", rows={"pd": PD["pd"][:99]}, table="t", dialect="sqlite"
        )
    assert check.unanswered == check.ties == 0


@pytest.mark.parametrize("explore", [2, -0.1, np.nan, "a lot", {"aprove": 0.1}, {}])
def test_a_bad_share_is_refused(explore):
    with pytest.raises(mr.InputError, match=r"explore|Did you mean 'approve'"):
        mr.Rule(MODEL, LOSS, explore=explore)


def test_the_command_saves_a_rule_that_explores_in_files(run_cli):
    mr.save(mr.Rule(SCORES, LOSS), "usual.json")
    pl.DataFrame(PD).write_csv("rows.csv")
    assert (
        "expected to add" in run_cli("rule", "usual.json", "--explore=5%", "--data=rows.csv", "-o=r.json").out
    )
    made = run_cli("decide", "r.json", "rows.csv").frame()["action"].to_numpy()
    assert (made != mr.Rule(SCORES, LOSS).decide(PD).action).mean() == pytest.approx(0.05, abs=0.005)
    assert "undo" in run_cli("decide", "r.json", "rows.csv", "--capacity=decline=3", status=2).err
    assert "getting 'approve'" in run_cli("rule", "usual.json", "--explore=approve=1%").out
    assert "explores" not in run_cli("rule", "r.json", "--explore=0").out

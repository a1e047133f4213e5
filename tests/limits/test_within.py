import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import binom

import minrisk as mr
from benchmarks.limit_problems import SCORES, holds, problem, scored, true_value

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")

LOSS = mr.Loss({"approve": {"good": 0, "bad": 5}, "decline": {"good": 1, "bad": 0}}).with_reject(
    0.45, "review"
)
RULE = mr.Rule(SCORES, LOSS)
REVIEWS = mr.Limit("review", at_most=0.03)
ERRORS = mr.Limit("decline", among="good", at_most=0.05)
GAP = mr.Limit("approve", by="group", within=0.1)


@pytest.fixture
def runs(request):
    return 10 if request.config.getoption("thorough") else 1


@pytest.mark.parametrize("values", [None, 4])
def test_the_risk_is_that_of_the_linear_programme_over_all_rows(values, runs):
    for seed in range(30 * runs):
        case = problem(seed, 200, values=values)
        risk, excess = case.risk_of(case.rule.within(case.limits, case.rows))
        assert risk == pytest.approx(case.solved_by_scipy(), rel=1e-7)
        assert excess < 1e-8


def test_a_price_is_what_loosening_the_limit_saves():
    for seed in range(12):
        case = problem(seed, 3000, actions=5, limits=2)
        rule = case.rule.within(case.limits, case.rows)
        for at, limit in enumerate(case.limits):
            ((name, bound),) = limit.bounds.items()
            step = 1e-5 * bound * (-1 if name == "at_least" else 1)
            looser = [*case.limits[:at], mr.Limit(**{**limit.__getstate__(), name: bound + step})]
            saved = rule.cost - case.rule.within(looser + case.limits[at + 1 :], case.rows).cost
            assert saved / abs(step) == pytest.approx(
                rule.limit_prices[limit], rel=0.05, abs=1e-4 * rule.cost
            )


def test_a_share_has_the_price_and_the_actions_of_a_capacity():
    rows = scored(0, 1001)
    capped = RULE.decide(rows, capacity={"review": 30})
    rule = RULE.within([mr.Limit("review", at_most=30.5 / 1001)], rows)
    assert list(rule.limit_prices.values()) == pytest.approx([capped.slot_values["review"]])
    assert (rule.action_probabilities(rows)[np.arange(1001), capped.action_index] > 0.49).all()


def test_a_limit_that_does_not_bind_changes_nothing():
    rows = scored(0, 500)
    rule = RULE.within(mr.Limit("decline", at_most=0.99), rows, "outcome")
    assert rule.decide(rows).action.tolist() == RULE.decide(rows).action.tolist()
    assert list(rule.limit_prices.values()) == [0]
    assert rule.cost == rule.free_cost == pytest.approx(mr.score(RULE, rows, "outcome").cost)
    assert RULE.within([], rows) is RULE


def test_a_share_of_none_holds_for_any_row_to_come():
    rows = {"score": [0.05, 0.1, 0.9]}
    rule = RULE.within([mr.Limit("review", at_most=0)], rows)
    assert "review" not in rule.decide({"score": np.linspace(0, 1, 101)}).action


def test_a_second_limit_is_kept_beside_the_first():
    rows = scored(0, 500)
    assert RULE.within([REVIEWS], rows).within([ERRORS], rows).limits == (REVIEWS, ERRORS)


def test_forbidden_actions_and_rows_with_no_answer_stay_so():
    loss = mr.Loss(
        {"approve": {"good": 0, "bad": "if(amount > 2, inf, 5)"}, "decline": {"good": 1, "bad": 0}}
    )
    rows = scored(0, 400)
    rows["score"][:5] = np.nan
    decided = mr.Rule(SCORES, loss).within([mr.Limit("decline", at_most=0.3)], rows).decide(rows)
    assert decided.impossible.tolist() == [True] * 5 + [False] * 395
    assert set(decided.action[5:][rows["amount"][5:] > 2]) == {"decline"}
    assert (decided.action == "decline").sum() in (118, 119)


@pytest.mark.parametrize("bend", [(1, 0), (4, 2), (0.2, 0), (12, -3)])
def test_with_a_target_the_limits_hold_by_the_true_classes_however_wrong_the_score(bend):
    rows = scored(1, 2000, *bend)
    limits = [REVIEWS, ERRORS, GAP, mr.Limit("decline", finds="bad", at_least=0.7)]
    rule = RULE.within(limits, rows, "outcome")
    known = rows | {"p": 1.0 * (rows["outcome"] == "bad")}
    values = [true_value(rule, limit, known) for limit in limits]
    assert values[:3] == pytest.approx([0.03, 0.05, 0.1], abs=0.002)
    assert (np.array(values) * [1, 1, 1, -1] <= np.array([0.03, 0.05, 0.1, -0.7]) + 1e-9).all()
    assert not rule.drawn


def test_equal_odds_are_met_exactly_by_drawing():
    rows, limits = (
        scored(2, 1500, 2),
        [mr.Limit("bad", among=c, by="group", within=0) for c in ("good", "bad")],
    )
    rule = mr.Rule(SCORES).within(limits, rows, "outcome")
    known = rows | {"p": 1.0 * (rows["outcome"] == "bad")}
    assert [true_value(rule, limit, known) for limit in limits] == pytest.approx([0, 0], abs=1e-8)
    assert rule.cost < 0.25 < known["p"].mean()


def test_parity_is_as_cheap_as_the_best_equal_share_even_where_the_score_is_bent():
    rows, future = scored(3, 5000, 3, 2), scored(4, 100_000, 3, 2)
    rule = mr.Rule(SCORES).within([mr.Limit("bad", by="group", within=0)], rows, "outcome")
    ranks = pd.Series(future["p"]).groupby(future["group"]).rank(pct=True).to_numpy()
    errors = [np.where(ranks > cut, 1 - future["p"], future["p"]).mean() for cut in np.linspace(0, 1, 101)]
    ours = np.where(rule.decide(future).action == "bad", 1 - future["p"], future["p"]).mean()
    assert ours < min(errors) + 0.002


def test_stated_priors_weigh_the_labelled_rows():
    rows = scored(0, 3000)
    model = mr.Scores({"bad": "score"}, classes=["good", "bad"], priors=[0.65, 0.35])
    rule = mr.Rule(model, LOSS, priors=[0.9, 0.1]).within([REVIEWS], rows, "outcome")
    bad, taken = rows["outcome"] == "bad", rule.action_probabilities(rows)[:, 2]
    assert 0.9 * taken[~bad].mean() + 0.1 * taken[bad].mean() == pytest.approx(0.03)


def test_the_limits_leave_room_for_exploring():
    rows = scored(0, 4000)
    rule = mr.Rule(SCORES, LOSS, explore=0.05).within([ERRORS], rows, "outcome")
    known = rows | {"p": 1.0 * (rows["outcome"] == "bad")}
    assert rule.explore == 0.05
    assert true_value(rule, ERRORS, known) == pytest.approx(0.05, abs=0.001)
    assert "on top" not in repr(rule)


class TestTies:
    rows = pl.DataFrame({"score": np.resize([0.02, 0.2, 0.3, 0.9], 4000), "case": np.arange(4000) + 7})
    limit = mr.Limit("review", at_most=0.1)

    def test_a_case_gets_the_same_action_alone_in_any_order_and_from_a_file(self, tmp_path):
        rule = RULE.within([self.limit], self.rows)
        actions = rule.decide(self.rows).action
        assert np.mean(actions == "review") == pytest.approx(0.1, abs=0.015)
        assert [rule.decide(row).action[0] for row in self.rows[:60].to_dicts()] == actions[:60].tolist()
        assert rule.decide(self.rows.reverse()).action.tolist() == actions[::-1].tolist()
        assert rule.decide(self.rows.cast({"case": pl.String})).action.tolist() == actions.tolist()
        assert rule.decide(self.rows, seed=1).action.tolist() != actions.tolist()
        self.rows.write_csv(tmp_path / "in.csv")
        mr.decide_file(rule, tmp_path / "in.csv", tmp_path / "out.csv")
        written = pl.read_csv(tmp_path / "out.csv")
        assert written["action"].to_list() == actions.tolist()
        assert set(written["propensity"].round(6)) == {1, 0.4, 0.6}

    def test_nameless_cases_that_come_one_at_a_time_keep_the_limit(self):
        rule = RULE.within([self.limit], self.rows.drop("case"))
        reviewed = sum(rule.decide({"score": 0.2}).action[0] == "review" for _ in range(600))
        assert binom(600, 0.4).ppf(1e-9) < reviewed < binom(600, 0.4).isf(1e-9)

    def test_an_export_says_that_it_cannot_draw(self, tmp_path):
        rule = RULE.within([self.limit], self.rows)
        with pytest.warns(mr.MinriskWarning, match="no action for a row with an action that the rule leaves"):
            check = mr.export_file(rule, tmp_path / "rule.sql", rows=self.rows, table="t")
        assert check.unanswered == 1000

    def test_a_stray_tie_leaves_no_gap_in_an_export(self, tmp_path):
        rows = scored(0, 1010)
        rule = RULE.within([REVIEWS], rows)
        assert (rule.action_probabilities(rows).max(axis=1) < 1).sum() == 1
        with warnings.catch_warnings(action="error"):
            assert mr.export_file(rule, tmp_path / "rule.sql", rows=rows, table="t").unanswered == 0


class TestGroups:
    def test_spellings_are_one_group_and_blanks_another(self):
        rows = scored(0, 900)
        names = np.array(["young", "Young ", "old", "", None], dtype=object)
        kinds = np.where(rows["group"] == 1, 2, rows["group"] // 2 * 3 + np.arange(900) % 2)
        rule = RULE.within([mr.Limit("approve", by="Age Band", within=0)], rows | {"age band": names[kinds]})
        taken = rule.action_probabilities(rows | {"age band": names[kinds]})[:, 0]
        assert np.ptp(np.bincount(rows["group"], taken) / np.bincount(rows["group"])) < 1e-9

    def test_a_new_group_is_decided_with_a_warning(self):
        rule = RULE.within([GAP], scored(0, 900))
        with pytest.warns(mr.MinriskWarning, match="holds 7, which was no group"):
            assert rule.decide({"score": 0.01, "group": 7}).action[0] == "approve"

    def test_one_group_alone_is_no_constraint(self):
        rows = scored(0, 100) | {"group": np.zeros(100)}
        assert RULE.within([GAP], rows).decide(rows).action.tolist() == RULE.decide(rows).action.tolist()

    def test_a_bound_with_groups_holds_in_each(self):
        rows = scored(0, 900)
        taken = RULE.within([mr.Limit("decline", at_most=0.1, by="group")], rows).action_probabilities(rows)
        assert np.bincount(rows["group"], taken[:, 1]) / np.bincount(rows["group"]) == pytest.approx(
            [0.1] * 3
        )

    def test_a_number_must_be_cut_into_bands(self):
        with pytest.raises(mr.TooLargeError, match="Cut it into bands"):
            RULE.within([mr.Limit("approve", by="amount", within=0.1)], scored(0, 900))


class TestConfidence:
    @pytest.mark.parametrize("bend", [(1, 0), (3, 1), (0.3, 0)])
    def test_one_error_rate_gives_the_neyman_pearson_rule(self, bend, runs):
        future, limit = scored(99, 50_000, *bend), mr.Limit("bad", among="good", at_most=0.03)
        for seed in range(2 * runs):
            held = {"rows": scored(seed, 1000, *bend), "target": "outcome", "confidence": 0.9}
            theirs = mr.neyman_pearson(SCORES, protect="good", alpha=0.03, **held)
            ours = mr.Rule(SCORES).within([limit], **held)
            assert ours.decide(future).action.tolist() == theirs.decide(future).action.tolist()

    def test_all_the_limits_hold_for_new_rows_as_often_as_was_asked(self, runs):
        spending = mr.Limit("review", spend="amount", at_most=0.1)
        limits = [
            spending,
            mr.Limit("decline", finds="bad", at_least=0.7),
            mr.Limit("approve", by="group", within=0.2),
        ]
        future, count = scored(99, 100_000, 3, 1), 10 * runs
        rules = (
            RULE.within(limits, scored(seed, 1500, 3, 1), "outcome", confidence=0.9) for seed in range(count)
        )
        assert sum(holds(rule, future) for rule in rules) >= 0.9 * count

    def test_too_few_rows_are_told_how_many_are_needed(self):
        rows = scored(0, 60)
        good = (rows["outcome"] == "good").sum()
        # 0.95 ** 45 < 0.1 < 0.95 ** 44
        with pytest.raises(mr.InputError, match=f"at least 45 rows of class 'good', but there are {good}"):
            RULE.within([ERRORS], rows, "outcome", confidence=0.9)
        with pytest.raises(mr.InputError, match=r"about [\d,]+ rows, but there are 60"):
            RULE.within([GAP], rows, confidence=0.9)

    def test_limits_that_only_the_margins_rule_out_are_told_so(self):
        limits = [mr.Limit("review", at_least=0.1), mr.Limit("review", at_most=0.13)]
        with pytest.raises(mr.InputError, match=r"can meet the limits, but to be 90% sure.*about 1,600"):
            RULE.within(limits, scored(0, 200), confidence=0.9)

    def test_a_limit_on_a_class_needs_the_classes(self):
        with pytest.raises(mr.InputError, match="takes the true classes"):
            RULE.within([ERRORS], scored(0, 600), confidence=0.9)

    def test_repeated_rows_of_a_person_count_once(self):
        rows = pl.DataFrame(scored(0, 30)).with_row_index("customer_id")
        with pytest.raises(mr.InputError, match="at least 76 rows, but there are 30"):
            RULE.within([REVIEWS], pl.concat([rows] * 10), "outcome", confidence=0.9)


def test_limits_in_conflict_are_named_with_the_nearest_that_can_be_met():
    limits = [REVIEWS, mr.Limit("approve", at_most=0.5), mr.Limit("decline", at_most=0.3), GAP]
    with pytest.raises(mr.InputError, match="cannot all be met") as refusal:
        RULE.within(limits, scored(0, 300))
    named, nearest = str(refusal.value).split("The nearest")
    assert [str(limit) in named for limit in limits] == [True, True, True, False]
    assert any(text in nearest for text in ("'review' is at most 20%", "at most 67%", "at most 47%"))


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ({}, "has no bound"),
        ({"at_most": 3}, "no share. Write 0.03"),
        ({"at_most": float("nan")}, "Give a number"),
        ({"at_most": 0.1, "at_least": 0.2}, "Swap them"),
        ({"within": 0.1}, "column of groups"),
        ({"at_most": 0.1, "finds": "bad", "among": "good"}, "State two limits"),
        ({"at_most": 0.1, "by": ["sex", "race"]}, "Give one name"),
        ({"at_most": 0.1, "among": "god"}, "Did you mean 'good'"),
        ({"at_most": 0.1, "by": "grup"}, "Did you mean 'group'"),
        ({"at_most": 1, "spend": "__import__('os')"}, "calls '__import__'"),
    ],
)
def test_a_slip_in_a_limit_is_named(stated, message):
    with pytest.raises(mr.InputError, match=message):
        RULE.within([mr.Limit("review", **stated)], scored(0, 50))

"""`fit(action=)`, on simulated customers whose true probabilities are known, and on a real trial."""

import json
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

import minrisk as mr
from minrisk import plot
from minrisk.effects import history
from tests.reporting.browsing import text_of

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")

LOSS = mr.Loss({"wait": {"stays": 0, "leaves": 100}, "offer": {"stays": 8, "leaves": 108}})
ACTIONS = ["wait", "offer"]
SAVED = Path(__file__).parents[1] / "formats" / "saved" / "action-model-2.json"


def customers(n=3000, seed=0, effect=lambda x, y: -1.5 * (y > 0), chance=lambda x, y: 0.5 + 0 * x):
    """The rows, and the true probability of leaving under each action."""
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(2, n))
    offered, leaving = rng.random(n) < chance(x, y), expit(np.column_stack([x, x + effect(x, y)]))
    leaves = rng.random(n) < leaving[np.arange(n), offered.astype(int)]
    done, outcome = np.where(offered, "offer", "wait"), np.where(leaves, "leaves", "stays")
    return pd.DataFrame({"x": x, "y": y, "done": done, "outcome": outcome}), leaving


def fit(rows, **options):
    return mr.fit(rows, "outcome", **{"action": "done", "method": "additive"} | options)


def leaving(model, rows, actions=ACTIONS):
    return model.posterior_by_action(rows, actions)[:, :, model.classes.index("leaves")]


def regret(model, rows, truth):
    risks = 100 * truth + [0, 8]
    return np.mean(risks[np.arange(len(rows)), model.decide(rows, LOSS).action_index] - risks.min(axis=1))


@cache
def trial():
    return fit(customers()[0], propensity=0.5)


@cache
def with_a_gap():
    """Nobody with x above 1 was ever offered anything."""
    return fit(customers(effect=lambda x, y: -2 + 0 * x, chance=lambda x, y: 0.5 * (x < 1))[0])


@pytest.mark.parametrize("method", [None, "additive", "boosted", "gaussian", LogisticRegression()], ids=str)
def test_every_method_finds_whom_the_offer_keeps(method):
    model, (rows, truth) = fit(customers()[0], method=method), customers(seed=1)
    assert np.abs(leaving(model, rows) - truth).mean() < 0.045
    assert regret(model, rows, truth) < 0.8  # A constant action has 4 or more.
    assert (model.action_column, model.features, model.randomised) == ("done", ("x", "y"), False)


def test_an_offer_that_went_to_those_likely_to_leave_is_not_blamed_for_it():
    rows, _ = customers(6000, effect=lambda x, y: 0 * x, chance=lambda x, y: expit(1.5 * x))
    rates = (rows["outcome"] == "leaves").groupby(rows["done"]).mean()
    effects = np.diff(leaving(fit(rows), rows))
    assert rates["offer"] - rates["wait"] > 0.15
    assert abs(effects.mean()) < 0.03
    assert effects.std() < 0.02


def test_an_effect_that_takes_two_columns_is_found_and_exported(tmp_path):
    rows, truth = customers(effect=lambda x, y: -1.5 * np.sign(x * y))
    model = fit(rows)
    assert regret(model, rows, truth) < 1.5  # A constant action has 10.
    mr.save(model, tmp_path / "model.json")
    check = mr.export_file(mr.Rule(mr.load(tmp_path / "model.json"), LOSS), tmp_path / "rule.onnx", rows=rows)
    assert (check.unanswered, check.ties) == (0, 0)


def test_known_propensities_undo_what_an_unrecorded_column_did():
    rng = np.random.default_rng(0)
    x, hidden = rng.normal(size=(2, 8000))
    chance = np.where(hidden > 0, 0.8, 0.2)
    offered, leaves = rng.random((2, len(x))) < [chance, expit(x + 1.5 * hidden)]
    rows = {
        "x": x,
        "done": np.where(offered, "offer", "wait"),
        "outcome": np.where(leaves, "leaves", "stays"),
    }
    told = fit(rows | {"p": np.where(offered, chance, 1 - chance)}, propensity="p")
    assert np.diff(leaving(fit(rows), rows)).mean() > 0.15
    assert abs(np.diff(leaving(told, rows)).mean()) < 0.03
    assert (told.randomised, told.features) == (True, ("x",))


def test_three_classes_and_coupons_of_three_amounts():
    rng = np.random.default_rng(0)
    x, coupon = rng.normal(size=6000), rng.integers(3, size=6000)
    truth = softmax(x[:, None, None] * [0, 1, -0.5] + np.array([[0, 0, 0], [0, 1, 0], [0, 0, -1]]), axis=2)
    classes = (rng.random((6000, 1)) > truth[np.arange(6000), coupon].cumsum(axis=1)).sum(axis=1)
    model = mr.fit(pd.Series(x), classes, action=5 * coupon, method="additive")
    assert np.abs(model.posterior_by_action(x, [10, "0", 5.0]) - truth[:, [2, 0, 1]]).mean() < 0.02


def test_risks_follow_each_actions_own_posterior_under_a_formula():
    rows = customers(50, 1)[0].assign(worth=np.arange(50.0) * 10)
    loss = mr.Loss({"offer": {"stays": 8, "leaves": "8 + worth"}, "wait": {"stays": 0, "leaves": "worth"}})
    found, p = mr.Rule(trial(), loss).decide(rows), leaving(trial(), rows, ["offer", "wait"])
    np.testing.assert_allclose(found.risks, rows[["worth"]].to_numpy() * p + [8, 0])
    np.testing.assert_allclose(found.to_frame()["p_leaves_if_offer", "p_leaves_if_wait"], p)
    np.testing.assert_allclose(found.posterior, trial().posterior(rows.assign(done=found.action)))


def test_a_capacity_goes_to_those_who_gain_most_and_moves_their_posterior():
    rows = customers(200, 1)[0]
    found, p = trial().decide(rows, LOSS, capacity={"offer": 20}), leaving(trial(), rows)
    assert set(np.flatnonzero(found.action == "offer")) == set(np.argsort(p[:, 1] - p[:, 0])[:20])
    np.testing.assert_allclose(found.to_frame()["p_leaves"], p[np.arange(200), found.action_index])


def test_an_action_is_not_recommended_where_it_was_never_tried():
    rows = {"x": [-0.5, 0.5, 1.3, 2, 3], "y": 0}
    for found in (with_a_gap().decide(rows, LOSS), with_a_gap().decide(rows, LOSS, capacity={"offer": 4})):
        assert found.action.tolist() == ["offer"] * 2 + ["wait"] * 3
        assert found.risks[2:, 1] == pytest.approx(108)
        assert found.to_frame()["p_leaves_if_offer"].null_count() == 3
    assert trial().decide(customers(seed=1)[0], LOSS).tried.all()
    assert with_a_gap().summary.actions[0].untried == pytest.approx(0.159, abs=0.02)


def test_a_column_that_records_the_action_is_suspected():
    rows = customers(300)[0]
    with pytest.warns(mr.MinriskWarning, match="never tried.*If a column records the action"):
        fit(rows.assign(discount=10.0 * (rows["done"] == "offer")))


def test_a_rare_action_of_a_trial_counts_as_tried_but_one_of_two_rows_does_not():
    rows = customers(chance=lambda x, y: 0.02 + 0 * x)[0]
    rows.loc[:1, "done"] = "call"
    rows["done"] = pd.Categorical(rows["done"], ["never used", "wait", "offer", "call"])
    loss = mr.Loss(LOSS.as_mapping() | {"call": {"stays": 0, "leaves": 100}})
    found = fit(rows).decide(rows, loss)
    assert (found.tried.mean(axis=0) > [0.99, 0.99, -1]).all()
    assert not found.tried[:, 2].any()
    assert "call" not in found.action


def test_declined_loans_have_no_outcome_and_the_unknown_are_not_approved():
    rng = np.random.default_rng(0)
    x, bankrupt = rng.normal(size=3000), rng.random(3000) < 0.1
    outcome = np.where(bankrupt, None, np.where(rng.random(3000) < expit(x - 2), "bad", "good"))
    rows = {
        "x": x,
        "bankrupt": bankrupt,
        "done": np.where(bankrupt, "decline", "approve"),
        "outcome": outcome,
    }
    with pytest.warns(mr.MinriskWarning, match="No outcome is seen after 'decline'"):
        model = fit(rows)
    loss = mr.Loss({"approve": {"good": 0, "bad": 5}, "decline": {"good": 1, "bad": 0}})
    found = model.decide({"x": [-2, -0.2, 1, -2], "bankrupt": [False, False, False, True]}, loss)
    assert found.action.tolist() == ["approve", "approve", "decline", "decline"]
    np.testing.assert_allclose(found.posterior_by_action[:3, :, 0].T, [expit([-4, -2.2, -1])] * 2, atol=0.03)


def test_a_table_of_counts_gives_its_own_rates():
    cells = [(g, a, c) for g in ("new", "old") for a in ACTIONS for c in ("leaves", "stays")]
    rows = pd.DataFrame(cells, columns=["group", "done", "outcome"])
    model = fit(rows, weights=[600, 400, 300, 700, 400, 1600, 100, 400])
    np.testing.assert_allclose(leaving(model, {"group": ["new", "old"]}), [[0.6, 0.3], [0.2, 0.2]], atol=0.02)


def test_an_action_after_which_nobody_left_and_tables_of_a_few_rows_or_no_features():
    rows = customers(400, effect=lambda x, y: -50 + 0 * x)[0]
    assert leaving(fit(rows), rows)[:, 1].mean() < 0.05
    assert np.isfinite(fit(customers(5, 3)[0], method=None).decide(rows, LOSS).risks).all()
    bare = fit(rows[["done", "outcome"]].assign(same=1))
    np.testing.assert_allclose(leaving(bare, {"same": 1}), [[0.5, 0]], atol=0.07)


def test_names_values_streams_and_files_give_one_model(tmp_path, run_cli):
    rows = customers(400)[0].round(3)
    rows.to_csv(tmp_path / "past.csv", index=False)
    options = "--target", "outcome", "--action", "done", "--propensity", "1/2", "--method", "additive"
    assert "Past actions" in run_cli("fit", tmp_path / "past.csv", *options, "-o", "model.json").out
    first, *others = [
        fit(rows, propensity=0.5),
        fit(rows, action=rows["done"], propensity=np.full(400, 0.5)),
        fit([rows[:150], rows[150:]], propensity=0.5),
        mr.fit_file(tmp_path / "past.csv", "outcome", action="done", propensity=0.5, method="additive"),
        mr.load("model.json"),
    ]
    for model in others:
        assert (model.action_column, model.features, model.randomised) == ("done", ("x", "y"), True)
        np.testing.assert_allclose(leaving(model, rows), leaving(first, rows), atol=1e-9)


def test_true_and_false_are_actions_and_an_array_may_hold_them():
    rows, truth = customers(2000)
    treated, leaves = (rows["done"] == "offer").to_numpy(), (rows["outcome"] == "leaves").to_numpy()
    x = np.column_stack([treated, rows["x"], rows["y"]])
    by_values = mr.fit(x[:, 1:], leaves, action=treated, method="additive")
    by_place = mr.fit(x, leaves, action=0, method="additive")
    assert np.abs(by_values.posterior_by_action(x[:, 1:], [False, True])[..., 1] - truth).mean() < 0.045
    assert np.abs(by_place.posterior_by_action(x, [0, 1])[..., 1] - truth).mean() < 0.045


def test_of_too_many_rows_a_sample_is_kept_whatever_their_order(monkeypatch):
    monkeypatch.setattr(history, "_MOST_ROWS", 1000)
    rows = customers()[0].sort_values("done")
    with pytest.warns(mr.MinriskWarning, match="a sample of 1,000 of the 3,000 rows"):
        model = fit(rows[start : start + 500] for start in range(0, 3000, 500))
    assert [use.rows for use in model.summary.actions] == pytest.approx([500, 500], abs=50)


def test_the_reasons_add_up_to_the_margin_and_name_what_changes_the_effect():
    reasons = mr.explain(trial(), {"x": [0, 0], "y": [1.5, -1.5]}, LOSS)
    assert (reasons.action.tolist(), reasons.runner_up.tolist()) == (["offer", "wait"], ["wait", "offer"])
    np.testing.assert_allclose(reasons.prior + reasons.contributions.sum(axis=1), reasons.margin)
    assert reasons.to_frame()["reason_1"].to_list() == ["y", "y"]
    assert plot.reasons(reasons).get_xlabel() == "saving of offer against wait"
    guess = mr.explain(with_a_gap(), {"x": 2, "y": 0}, LOSS)
    assert guess.prior + guess.contributions.sum() == pytest.approx(guess.margin)


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({}, {"action": None, "propensity": 0.5}, "Name the column of actions too"),
        ({}, {"action": "dose"}, "'dose'"),
        ({}, {"action": "outcome"}, "both the target and the action"),
        ({}, {"action": "y"}, "cut a dose into a few bands"),
        ({"done": "wait"}, {}, "give rows that got another action"),
        ({"done": None}, {}, "No row has an action"),
        ({"outcome": None}, {}, "Next to no row has an outcome"),
        ({"outcome": lambda rows: rows["x"]}, {}, "continuous measurement"),
        ({}, {"features": ["x", "done"]}, "is the action, so it cannot be a feature"),
        ({}, {"priors": [0.5, 0.5]}, "priors does not apply"),
        ({}, {"monotone": {"x": {"leaves": 1}}}, "monotone does not apply"),
        ({"p": lambda rows: rows["done"] == "offer"}, {"propensity": "p"}, "propensity of row .* is 0"),
        ({"p": 0.2}, {"propensity": "p"}, "probability of the action that it got"),
    ],
)
def test_what_cannot_be_fitted_is_refused(change, options, words):
    with pytest.raises(mr.InputError, match=words):
        fit(customers(300, chance=lambda x, y: 0.2 + 0 * x)[0].assign(**change), **options)


def test_a_loss_must_name_past_actions_unless_they_cost_the_same_whatever_follows():
    rows = {"x": [-4, 4], "y": -1}
    assert trial().decide(rows, LOSS.with_reject(50, "sell")).action.tolist() == ["wait", "sell"]
    with pytest.raises(mr.InputError, match=r"No past row got the action 'ofer'.*Did you mean 'offer'"):
        mr.Rule(trial(), mr.Loss({"wait": {"stays": 0, "leaves": 9}, "ofer": {"stays": 1, "leaves": 10}}))
    with pytest.raises(mr.InputError, match="needs a loss"):
        trial().decide(rows)
    for refused in (trial().posterior, trial().with_priors, lambda _: mr.discriminants(trial())):
        with pytest.raises(mr.InputError, match="needs a class that is the same whatever is done"):
            refused(rows)


def test_the_page_says_what_it_rests_on_and_its_form_knows_what_was_never_tried(read, tmp_path):
    mr.write_report(trial(), tmp_path / "trial.html", LOSS)
    assert "drawn at random, with known chances" in (text := text_of(tmp_path / "trial.html"))
    assert "unrecorded" not in text
    reader = read(with_a_gap(), LOSS, evidence={"x": 0, "y": 0})
    assert "holds only if nothing unrecorded" in reader.text()
    expected = dict(zip(ACTIONS, leaving(with_a_gap(), {"x": 0, "y": 0})[0], strict=True))
    assert (reader.text("#action"), reader.table("#by-action")) == ("offer", pytest.approx(expected))
    reader.enter({"x": 2, "y": 0})
    assert (reader.text("#action"), reader.table("#cheapest")["offer"]) == ("wait", pytest.approx(108))
    assert "not tried on such cases" in reader.text("#by-action")


def test_a_saved_sample_gives_the_rates_of_its_table(tmp_path):
    """It was fitted to counts, in which the offer takes the new from 0.6 to 0.3 and leaves the old at 0.2."""
    found = leaving(mr.load(SAVED), {"group": ["new", "old"]})
    np.testing.assert_allclose(found, [[0.6, 0.3], [0.2, 0.2]], atol=0.02)
    (tmp_path / "cut.json").write_text(json.dumps(json.loads(SAVED.read_text()) | {"cuts": [0.1]}))
    with pytest.raises(mr.InputError, match="actions do not fit together"):
        mr.load(tmp_path / "cut.json")


def test_most_patients_of_the_colon_trial_get_the_treatment_that_worked(shared):
    rows = pl.read_csv(shared / "data" / "colon_trial.csv")
    loss = mr.Loss({rx: {"alive": 0, "died": 1} for rx in ("Obs", "Lev", "Lev+5FU")})
    with warnings.catch_warnings(action="error"):
        found = mr.fit(rows, "outcome", action="rx").decide(rows, loss)
    assert np.mean(found.action == "Lev+5FU") > 0.8
    np.testing.assert_allclose(found.risks.mean(axis=0)[[0, 2]], [0.48, 0.37], atol=0.03)

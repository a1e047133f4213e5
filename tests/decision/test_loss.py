"""Losses, and decisions on probabilities from anywhere."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import minrisk as mr

AB = ["a", "b"]


def test_the_least_risky_action_need_not_be_the_likeliest_class():
    cells = [[0, 1, 10], [1, 0, 1], [1, 1, 0]]
    names = {"actions": [1, 2, 3], "classes": [1, 2, 3]}
    by_action = mr.Loss.from_matrix(cells, **names, rows_are="actions")
    by_class = mr.Loss.from_matrix(np.transpose(cells), **names, rows_are="classes")
    for loss in (by_action, by_class):
        decisions = mr.decide([0.5, 0.3, 0.2], loss, classes=[1, 2, 3])
        assert decisions.risks[0] == approx([2.3, 0.7, 0.8])
        assert (decisions.action.tolist(), decisions.risk[0]) == ([2], approx(0.7))


def test_reject_wins_where_no_class_is_likely_enough():
    posterior = np.random.default_rng(0).dirichlet(np.ones(3), size=500)
    decisions = mr.decide(posterior, mr.Loss.zero_one(range(3)).with_reject(0.3), classes=range(3))
    assert ((decisions.action == "reject") == (posterior.max(axis=1) < 0.7)).all()


def test_classes_are_matched_by_name():
    loss = mr.Loss({"go": {"B ": 4, "a": 0}, "stop": {"a": 1, "b": 0}})
    assert loss.matrix(AB).tolist() == [[0, 4], [1, 0]]
    for columns in (["b", "a"], ["p_b", "p_a"]):
        assert mr.decide(pd.DataFrame([[0.1, 0.9]], columns=columns), loss, classes=AB).risk == approx([0.4])


@pytest.mark.parametrize("forbidden", [np.inf, "inf", [np.inf, np.inf]])
def test_infinity_forbids_only_where_the_class_is_possible(forbidden):
    loss = mr.Loss({"go": {"a": 0, "b": forbidden}, "stop": {"a": 1, "b": 1}})
    decisions = mr.decide([[1, 0], [1, 1e-200]], loss, classes=AB)
    assert decisions.action.tolist() == ["go", "stop"]
    assert decisions.risks.tolist() == [[0, 1], [np.inf, 1]]


def test_cells_may_differ_by_row():
    by_array = mr.Loss({"lend": {"a": np.array([-1, -10]), "b": [5, 50]}}).with_reject(0, "refuse")
    by_formula = mr.Loss({"lend": {"a": "-amount / 10", "b": "amount / 2"}}).with_reject(0, "refuse")
    for loss in (by_array, by_formula):
        decisions = mr.decide([[0.9, 0.1], [0.8, 0.2]], loss, classes=AB, rows={"amount": [10, 100]})
        assert decisions.risks[:, 0] == approx([-0.4, 2])
        assert decisions.action.tolist() == ["lend", "refuse"]


def test_probabilities_move_from_training_priors_to_real_ones():
    decisions = mr.decide([0.2, 0.8], classes=AB, priors={"b": 0.01, "a": 0.99}, trained_priors=[0.5, 0.5])
    assert decisions.posterior[0, 1] == approx(0.038835, abs=1e-6)


def test_a_row_of_nan_is_impossible():
    assert mr.decide([[np.nan, np.nan], [0, 1]], classes=AB).action.tolist() == [None, "b"]


@pytest.mark.parametrize(
    ("loss", "options", "message"),
    [
        ({"go": {"a": 0, "c": 1}}, {}, "'c', which is no class"),
        ({"go": {"a": 0}}, {}, "no cost for 'b'"),
        ({"go": {"a": 0, "b": np.nan}}, {}, "'go' in class 'b' is missing"),
        ({"go": {"a": 0, "b": -np.inf}}, {}, "infinite gain"),
        ({"go": {"a": 0, "b": [1, 2]}}, {}, "2 values, but there are 1 rows"),
        ({"go": {"a": 0, "b": "x"}}, {}, "Pass those columns as `rows`"),
        ({"go": {"a": 0, "b": "x"}}, {"rows": {"x": [None]}}, "row 0 .* 'x' is missing"),
        ({"go": {"a": 0, "b": "log(x)"}}, {"rows": {"x": -1}}, "it gives nan"),
        ({"go": {"a": 0, "b": 1}}, {"priors": [0.5, 0.5]}, "needs both"),
    ],
)
def test_a_bad_loss_is_refused(loss, options, message):
    with pytest.raises(mr.InputError, match=message):
        mr.decide([[0.5, 0.5]], mr.Loss(loss), classes=AB, **options)


@pytest.mark.parametrize("posterior", [[[30, 70]], [[1.2, -0.2]], [[0.5, np.nan]], [[0.2, 0.3, 0.5]]])
def test_what_is_no_posterior_is_refused(posterior):
    with pytest.raises(mr.InputError, match="probabilities"):
        mr.decide(posterior, classes=AB)


@pytest.mark.parametrize("classes", [[0, 1], [False, True], [2, 7]])
def test_probabilities_under_labels_that_are_not_text_are_matched_by_label(classes):
    frame = pd.DataFrame([[0.9, 0.1]], columns=classes[::-1])
    for posterior in (frame, frame.iloc[0], frame.iloc[:, ::-1]):
        assert mr.decide(posterior, classes=classes).posterior[0] == approx([0.1, 0.9])
    unlabelled = pd.DataFrame([[0.9, 0.1]])
    assert mr.decide(unlabelled, classes=classes[::-1]).action.tolist() == classes[1:]


def test_a_matrix_in_a_frame_is_matched_by_its_labels():
    frame = pd.DataFrame([[0, 5], [1, 2]], index=["stop", "go"], columns=["b", "a"])
    names = {"actions": ["go", "stop"], "classes": AB}
    assert mr.Loss.from_matrix(frame, **names, rows_are="actions").matrix().tolist() == [[2, 1], [5, 0]]
    assert mr.Loss.from_matrix(frame.T, **names, rows_are="classes").matrix().tolist() == [[2, 1], [5, 0]]
    unlabelled = pd.DataFrame(frame.to_numpy())
    assert mr.Loss.from_matrix(unlabelled, **names, rows_are="actions").matrix().tolist() == [[0, 5], [1, 2]]
    with pytest.raises(mr.InputError, match="Check `rows_are`"):
        mr.Loss.from_matrix(frame, **names, rows_are="classes")


@pytest.mark.parametrize("matrix", [["12", "34"], [{0: 5, 1: 7}, {0: 5, 1: 7}]])
def test_text_and_mappings_are_no_rows_of_a_matrix(matrix):
    with pytest.raises(mr.InputError, match="2 rows of 2 cells"):
        mr.Loss.from_matrix(matrix, actions=AB, classes=AB, rows_are="actions")


def test_a_set_cannot_give_the_order_of_classes():
    with pytest.raises(mr.InputError, match="are a set"):
        mr.decide([0.9, 0.1], classes={"a", "b"})

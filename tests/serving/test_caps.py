"""Caps over time, on a simulated clock."""

import time
from contextlib import closing
from datetime import datetime

import numpy as np
import pytest
from pytest import approx

import minrisk as mr
from minrisk.core.base.errors import withheld
from minrisk.serving.answering import Answerer
from minrisk.serving.caps import Cap
from minrisk.serving.log import Log
from tests.serving.servers import LOSS

DAY = 86_400
MIDNIGHT = datetime(2027, 1, 11).timestamp()
SCORES = mr.Scores({"bad": "p"}, classes=["bad", "good"])
BY_SCORE = Answerer(mr.Rule(SCORES, LOSS))


def gains(p):
    return np.minimum(5 * p, 1 - p) - 0.5


@pytest.fixture
def ask(tmp_path):
    """Decide cases at a time, under the caps that the first call gives."""
    logs = []

    def answers(cases, now=MIDNIGHT, by=BY_SCORE, **caps):
        if caps:
            logs.append(Log(tmp_path / "log.db", [Cap("=".join(each)) for each in caps.items()]))
            logs[-1]._db.execute("PRAGMA synchronous = OFF")
        logs[-1].clock = lambda: now
        return logs[-1].keep(by.decided(cases))[0] if cases else []

    yield answers
    for log in logs:
        log.close()


def reviewed(answers):
    return np.array([each["action"] == "review" for each in answers])


def test_within_a_list_the_slots_go_as_a_capacity_gives_them(ask):
    cases = [{"p": p} for p in np.random.default_rng(0).random(1000).tolist()]
    answers, best = ask(cases, review="90/day"), BY_SCORE.rule.decide(cases, capacity={"review": 90})
    assert [each["action"] for each in answers] == best.action.tolist()
    assert [each["risk"] for each in answers] == approx(best.risk)
    displaced = [bool(each["cautions"]) for each in answers]
    assert displaced == (best.action != BY_SCORE.rule.decide(cases).action).tolist()


def test_a_cap_holds_over_a_restart_a_repeat_and_a_clock_set_back_and_opens_at_midnight(ask, tmp_path):
    with closing(Log(tmp_path / "log.db")) as uncapped:
        uncapped.clock = lambda: MIDNIGHT + 5
        uncapped.keep(BY_SCORE.decided([{"p": 0.2}]))
        uncapped.clock = lambda: MIDNIGHT + 999 * DAY  # A clock that was wrong for a while.
        uncapped.keep(BY_SCORE.decided([{"p": 0.2}]))
    assert reviewed(ask([{"id": 1, "p": 0.2}] * 3, MIDNIGHT + 9, review="3/day")).all()
    assert reviewed(ask([{"p": 0.2}] * 5, MIDNIGHT + 20, review="3/day")).sum() == 1
    for now in (MIDNIGHT + 1, MIDNIGHT + DAY - 0.001):
        (answer,) = ask([{"p": 0.2}], now)
        assert answer["cautions"] == ["The rule chose 'review', but its capacity of 3/day is used up."]
    assert reviewed(ask([{"p": 0.2}] * 5, MIDNIGHT + DAY)).sum() == 3


def test_the_day_is_the_local_one_even_when_it_has_25_hours(ask, monkeypatch):
    monkeypatch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
    time.tzset()
    try:
        start = datetime(2027, 11, 7).timestamp()
        ask([], review="1/day")
        taken = [
            reviewed(ask([{"p": 0.2}], start + hours * 3600))[0] for hours in (0.1, 1.5, 2.5, 24.9, 25.1)
        ]
    finally:
        monkeypatch.undo()
        time.tzset()
    assert taken == [True, False, False, False, True]


def days_of(ask, counts, hours, seed=0):
    """Each day's slots that were used; and their gain and first-come's, over the most with hindsight."""
    rng, found = np.random.default_rng(seed), []
    ask([], review="30/day")
    for day, count in enumerate(counts):
        p, times = rng.uniform(0.1, 0.5, count), np.sort(hours(rng, count, day)) * 3600 + MIDNIGHT + day * DAY
        taken = reviewed([ask([{"p": own}], now)[0] for own, now in zip(p.tolist(), times, strict=True)])
        best = np.sort(gains(p))[-30:].sum()
        found.append([taken.sum(), gains(p)[taken].sum() / best, gains(p)[:30].sum() / best])
    return np.transpose(found)


def test_pacing_gains_nearly_as_much_as_hindsight_when_cases_come_in_office_hours(ask):
    used, paced, first_come = days_of(ask, [150] * 5, lambda rng, n, _: rng.triangular(8, 10, 18, n))
    assert used.max() <= 30
    assert used[1:].mean() > 28
    assert paced[1:].mean() > 0.92 > 0.65 > first_come.mean()


def test_pacing_starts_on_the_first_day_and_follows_quiet_and_busy_ones(ask):
    used, paced, first_come = days_of(ask, [150, 150, 50, 300], lambda rng, n, _: rng.uniform(0, 24, n))
    assert (used <= 30).all()
    assert (paced > np.maximum(first_come, 0.8)).all()


def test_a_daily_burst_that_comes_early_still_gets_its_slots(ask):
    used, _, _ = days_of(ask, [150] * 3, lambda rng, n, day: rng.uniform(0, 0.01, n) + 5 - day)
    assert used.min() >= 27


def test_a_displaced_case_takes_no_other_full_action_and_none_that_is_forbidden(ask):
    assert [each["action"] for each in ask([{"p": 0.4}] * 3, review="1/day", decline="1/hour")] == [
        "review",
        "decline",
        "approve",
    ]
    loss = mr.Loss({"treat": {"bad": 0, "good": 1}, "wait": {"bad": np.inf, "good": 0}})
    answers = ask([{"p": 0.4}] * 2, by=Answerer(mr.Rule(SCORES, loss)), treat="1/week")
    assert [each["action"] for each in answers] == ["treat", None]


def test_the_propensity_is_that_of_the_action_taken(ask):
    sides = {"no": {"a": 0.5, "b": 0.5}, "yes": {"a": 0.1, "b": 0.9}}
    model = mr.Model({label: mr.Categorical(own) for label, own in sides.items()}, features=["k"])
    by = Answerer(mr.neyman_pearson(model, protect="no", alpha=0.2))
    with withheld() as said:  # A warning would print the case.
        ask([{"k": "a secret"}], MIDNIGHT - 30 * DAY, by, yes="5/day")
    assert said == []
    answers = [ask([{"id": n, "k": "b"}], by=by)[0] for n in range(60)]
    full = max(n for n, each in enumerate(answers) if each["action"] == "yes") + 1
    assert {each["action"]: each["propensity"] for each in answers[:full]} == approx({"yes": 0.4, "no": 0.6})
    assert [each["propensity"] for each in answers[full:]] == approx([1] * (60 - full))


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--capacity", "review=90/day"], "Add --log FILE"),
        (["--log", "a.db", "--capacity", "review=90"], "such as review=90/day"),
        (["--log", "a.db", "--capacity", "reveiw=90/day"], "Did you mean 'review'?"),
        (["--log", "a.db", "--capacity", "review=1/day,approve=1/day,decline=1/day"], "one action without"),
    ],
)
def test_a_cap_that_cannot_be_kept_is_refused_at_the_start(run_cli, path, options, said):
    assert said in run_cli("serve", path, "--port", 0, *options, status=2).err

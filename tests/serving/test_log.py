"""The log: what it keeps, and how the commands read it."""

import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx

import minrisk as mr
from minrisk.serving.answering import Answerer
from minrisk.serving.caps import Cap
from minrisk.serving.log import Log
from tests.serving.servers import LOSS, RULE, in_thread

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")

OWN = ["id", "time", "action", "risk", "p_bad", "p_good", "propensity", "outcome", "rule_fingerprint"]


def logged(path, rule, cases, outcomes=()):
    with closing(Log(path)) as log:
        answers, _ = log.keep(Answerer(rule).decided(cases))
        log.add_outcomes(
            [(str(each["id"]), outcome) for each, outcome in zip(answers, outcomes, strict=False)]
        )
    return path


def test_a_decision_and_its_outcome_can_be_read_while_the_service_runs(path):
    with in_thread(path, log=(log := path.with_name("log.db"))) as client:
        first, _ = client.decide([{"id": "007", "x": 1.5, "job": "b", "branch": "north"}, {"X": -1}])
        assert client.send("/outcomes", {"id": "007", "outcome": "Bad"}).json == {"kept": 1}
        table = mr.read_table(log)
    assert table.columns == [*OWN, "x", "job", "branch"]
    row = table.row(0, named=True)
    assert abs((datetime.now(UTC) - row.pop("time").replace(tzinfo=UTC)).total_seconds()) < 60
    assert row == {name: first[name] for name in first if name in row} | {
        "p_bad": first["probabilities"]["bad"],
        "p_good": first["probabilities"]["good"],
        "outcome": "bad",
        "x": 1.5,
        "job": "b",
    }
    assert table.select("x", "job", "outcome").row(1) == (-1, None, None)
    assert stat.S_IMODE(log.stat().st_mode) == 0o600


def test_a_repeated_id_gets_the_same_answer_and_one_row_even_under_a_new_rule(path):
    with in_thread(path, log=(log := path.with_name("log.db"))) as client:
        first, twin = client.decide([{"id": 7, "x": 3}, {"id": "7", "x": 3}])
        assert client.decide({"id": 7.0, "x": 3}, "?reasons=1")["reasons"]["contributions"]["x"] == approx(6)
        assert client.metric("minrisk_decisions_total") == 1
    mr.save(mr.Rule(RULE, priors={"bad": 1e-9, "good": 1 - 1e-9}), path)
    with in_thread(path, log=log) as client:
        assert client.decide({"id": 7, "x": 3}) == first == twin
        other = client.decide({"id": 7, "x": -3})
        assert client.decide({"id": 8, "x": 3})["action"] == "approve"
    assert other == first | {
        "cautions": ["This id was decided before, with other fields. That answer stands."]
    }
    table = mr.read_table(log)
    assert (table["id"].to_list(), table["rule_fingerprint"].n_unique()) == ([7, 8], 2)


def test_outcomes_are_checked_and_a_list_is_kept_whole_or_not_at_all(path):
    with in_thread(path, log=(log := path.with_name("log.db"))) as client:
        client.decide([{"id": n, "x": 0} for n in range(3)])
        good = {"id": 0, "outcome": "good"}
        for bad, status, said in [
            ({"id": 9, "outcome": "bad"}, 404, "No decision has the id '9'"),
            ({"id": 1, "outcome": "late"}, 422, "'late' is not one of the classes"),
            ({"id": 1}, 422, "`outcome`"),
            ({"outcome": "bad"}, 422, "`id`"),
        ]:
            reply = client.send("/outcomes", [good, bad])
            assert (reply.status, said in reply.json["error"]) == (status, True)
        assert mr.read_table(log)["outcome"].null_count() == 3
        client.send("/outcomes", [{"id": n, "outcome": "bad"} for n in range(3)])
        client.send("/outcomes", [good, {"id": "2", "outcome": None}])
        assert mr.read_table(log)["outcome"].to_list() == ["good", "bad", None]
    with in_thread(path) as client:
        assert "--log FILE" in client.send("/outcomes", good).json["error"]


def test_the_commands_run_from_the_log_and_a_fit_takes_no_decision_for_a_feature(run_cli, tmp_path):
    rows = RULE.model.sample(400, seed=0).rename({RULE.model.sample(1, seed=0).columns[-1]: "status"})
    rows.write_csv("past.csv")
    mr.save(rule := mr.Rule(mr.fit(rows, "status", method="gaussian"), LOSS), "rule.json")
    # Callers send the true class along, and ids that are mostly numbers.
    cases = [case | {"id": n or "first", "outcome": case["status"]} for n, case in enumerate(rows.to_dicts())]
    log = logged(tmp_path / "log.db", rule, cases, rows["status"][:300])
    paid = LOSS.matrix(["good", "bad"])[rule.decide(rows).action_index, (rows["status"] == "bad").cast(int)]
    assert run_cli("evaluate", "rule.json", log, "--json").json()["cost"] == approx(paid[:300].mean())
    watched = run_cli("monitor", "rule.json", log, "--reference", "past.csv", "--by", "time", "--json")
    assert [period["cost"] for period in watched.json()["periods"]] == approx([paid[:300].mean()])
    assert run_cli("decide", "rule.json", log).frame()["decision_action"].equals(mr.read_table(log)["action"])
    run_cli("evaluate", log, "--target", "outcome", "--method", "gaussian")
    for target in ("outcome", "status"):
        run_cli("fit", log, "--target", target, "--method", "gaussian", "-o", "next.json")
        assert mr.load("next.json").features == ("x", "job")
        assert mr.fit(mr.read_table(log), target, method="gaussian").features == ("x", "job")
    assert mr.fit_file(log, "outcome", features=["x", "risk"], method="gaussian").features == ("x", "risk")
    assert set(mr.fit_file(log, method="network").nodes) >= {"x", "job"}
    assert "risk" not in mr.fit_file(log, method="network").nodes


def test_a_feature_keeps_its_name_and_a_carried_field_gives_way(tmp_path):
    sides = {label: mr.Gaussian([at, at], sd=1) for at, label in enumerate(["bad", "good"])}
    rule = mr.Rule(mr.Model(sides, features=["Time", "p_bad"]))
    cases = [
        {"Time": 3, "p_bad": 0.5, "ACTION": "call"},
        {"time": 4, "Note": [1], "": 0},
        {"Time": 5, "note": "x"},
    ]
    table = mr.read_table(logged(tmp_path / "log.db", rule, cases))
    own = [f"decision_{name}" if name in ("time", "p_bad") else name for name in OWN]
    assert table.columns == [*own, "Time", "p_bad", "case_action", "Note", "unnamed"]
    assert table.select("Time", "case_action", "Note").rows() == [
        (3, "call", None),
        (4, None, "[1]"),
        (5, None, "x"),
    ]
    assert rule.decide(table).action.tolist() == table["action"].to_list()


def test_fields_that_come_late_or_without_end_leave_the_log_readable(tmp_path, monkeypatch):
    monkeypatch.setattr("minrisk.tables.decision_log._ROWS", 50)
    monkeypatch.setattr("minrisk.tables.decision_log._MOST_CARRIED", 3)
    cases = [{"id": n, "x": n} if n < 100 else {"x": n + 0.5, "job": "a", f"own {n}": n} for n in range(150)]
    with pytest.warns(mr.MinriskWarning, match="only the first 3 are columns"):
        table = mr.read_table(logged(tmp_path / "log.db", RULE, cases, [None] * 120 + ["bad"]))
    assert table.columns[len(OWN) :] == ["x", "job", "own 100", "own 101", "own 102"]
    assert table["x"].to_list() == [case["x"] for case in cases]
    assert (table["id"][3], table["outcome"][120], table["own 101"].sum()) == ("3", "bad", 101)


def test_classes_keep_their_type(tmp_path):
    rule = mr.Rule(mr.Model({False: mr.Gaussian(0, sd=1), True: mr.Gaussian(1, sd=1)}, features=["x"]))
    table = mr.read_table(logged(tmp_path / "log.db", rule, [{"x": 0}, {"x": 1}], ["True"]))
    assert table.select("action", "outcome").rows() == [(False, True), (True, None)]


def test_a_file_that_is_no_log_is_refused_and_left_alone(path, run_cli):
    with closing(sqlite3.connect("theirs.db")) as db:
        db.execute("CREATE TABLE customers (name)")
    for name, said in [("theirs.db", "no log of `minrisk serve`"), ("rule.json", "not a database")]:
        before = Path(name).read_bytes()
        assert said in run_cli("serve", path, "--port", 0, "--log", name, status=2).err
        assert Path(name).read_bytes() == before
    with pytest.raises(mr.InputError, match="no log of `minrisk serve`"):
        mr.read_table("theirs.db")
    Log(Path("empty.db")).close()
    with pytest.raises(mr.InputError, match="no decisions yet"):
        mr.read_table("empty.db")


def test_a_log_that_is_removed_under_the_service_gives_503(path):
    with in_thread(path, log=(log := path.with_name("log.db"))) as client:
        client.decide({"x": 0})
        log.unlink()
        assert client.send("/decide", {"x": 0}).status == 503


def test_a_lock_that_is_held_for_long_gives_an_error_and_does_no_harm(tmp_path, monkeypatch):
    monkeypatch.setattr("minrisk.serving.log._PATIENCE", 0.05)
    batch = Answerer(RULE).decided([{"x": 0}])
    with closing(Log(tmp_path / "log.db")) as log, closing(sqlite3.connect(log.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(mr.MinriskError, match="database is locked"):
            log.keep(batch)
        other.rollback()
        assert len(log.keep(batch)[1]) == 1


def test_a_log_of_version_1_is_read_and_added_to(tmp_path):
    with closing(sqlite3.connect(tmp_path / "log.db")) as db:
        db.executescript(Path(__file__).with_name("log_version_1.sql").read_text(encoding="utf-8"))
    table = mr.read_table(logged(tmp_path / "log.db", RULE, [{"id": "A1", "x": 0}, {"id": "A2", "x": 0}]))
    assert table.select("id", "x", "action", "outcome").rows() == [
        ("A1", 2, "decline", "bad"),
        ("A2", 0, "review", None),
    ]
    assert table["time"][0] == datetime(2027, 1, 15, 8)
    assert table["p_bad"].to_list() == approx([1 / (1 + 7 / 3 * np.exp(-4)), 0.3])
    assert isinstance(table.schema["time"], pl.Datetime)


def test_services_that_start_together_share_one_new_log(tmp_path):
    for attempt in range(3):
        with ThreadPoolExecutor(4) as pool:
            logs = list(pool.map(Log, [tmp_path / f"{attempt}.db"] * 4))
        for log in logs:
            log.keep(Answerer(RULE).decided([{"x": 0}]))
            log.close()
    assert len(mr.read_table(tmp_path / "*.db")) == 12


def test_an_exploring_rules_log_teaches_what_each_action_does(run_cli, tmp_path):
    """An offer halves the chance of leaving, from 0.6. The rule knows nothing of it, and hardly makes one."""
    loss = mr.Loss({"wait": {"leaves": 10, "stays": 0}, "offer": {"leaves": 11, "stays": 1}})
    model = mr.Model({label: mr.Gaussian(0, sd=1) for label in ("leaves", "stays")}, features=["x"])
    mr.save(rule := mr.Rule(model, loss, explore=0.3), "rule.json")
    rng = np.random.default_rng(0)
    cases = [{"id": n, "x": x} for n, x in enumerate(rng.normal(size=1500).tolist())]
    with in_thread(tmp_path / "rule.json", log=(log := tmp_path / "log.db")) as client:
        actions = [each["action"] for each in client.decide(cases)]
        leaves = rng.random(len(cases)) < np.where(np.equal(actions, "offer"), 0.3, 0.6)
        client.send(
            "/outcomes",
            [{"id": n, "outcome": "leaves" if left else "stays"} for n, left in enumerate(leaves)],
        )
    table, expected = mr.read_table(log), rule.decide(cases)
    assert actions == expected.action.tolist()
    assert table["propensity"].to_list() == approx(expected.propensity)
    done = "--target", "outcome", "--action", "action", "--propensity", "propensity"
    run_cli("fit", log, *done, "--method", "additive", "-o", "model.json")
    assert mr.load("model.json").features == ("x",)
    with pytest.warns(mr.MinriskWarning, match="Left out the log's own columns"):
        assert mr.fit(
            table, "outcome", action="action", propensity="propensity", method="additive"
        ).features == ("x",)
    mr.save(mr.Rule(mr.load("model.json"), loss), "next.json")
    assert run_cli("evaluate", "next.json", log, *done, "--json").json()["cost"] == approx(1 + 3, abs=0.7)
    run_cli("monitor", "next.json", log, "--reference", log, *done)
    with in_thread(tmp_path / "next.json", log=log, caps=[Cap("offer=1/week")]) as client:
        assert client.send("/").status == 200
        answer = client.decide({"x": 0}, "?reasons=1")  # The week's offers were made above.
    by_action = answer["probabilities_by_action"]
    assert (answer["action"], answer["probabilities"]) == ("wait", by_action["wait"])
    assert [by_action[each]["leaves"] for each in ("wait", "offer")] == approx([0.6, 0.3], abs=0.08)


def test_true_for_a_number_is_one_in_the_answer_and_in_the_log(tmp_path):
    table = mr.read_table(logged(tmp_path / "log.db", RULE, [{"x": True}, {"x": 1.0}, {"x": 0.5}]))
    assert table["x"].to_list() == [1, 1, 0.5]
    assert table["risk"][0] == table["risk"][1]


def test_the_monitor_counts_the_actions_that_a_cap_left_but_decides_anew_for_another_rule(tmp_path):
    cases = [{"x": x} for x in np.linspace(-3, 3, 400).tolist()]
    with closing(Log(tmp_path / "log.db", [Cap("review=4/day")])) as log:
        log.keep(Answerer(RULE).decided(cases))
    table, other = mr.read_table(tmp_path / "log.db"), mr.Rule(RULE, priors={"bad": 0.31, "good": 0.69})
    usual = RULE.model.sample(500, seed=0)
    assert mr.monitor(RULE, table, reference=usual)[0].action_shares["review"] == approx(0.01)
    assert mr.monitor(other, table, reference=usual)[0].action_shares["review"] > 0.1


def test_reasons_for_a_value_that_rules_out_every_class_are_no_fault(path):
    with in_thread(path) as client:
        assert client.send("/decide?reasons=true", {"x": 1e308}).status in (200, 422)

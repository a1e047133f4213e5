"""What /decide answers, and what it refuses."""

import asyncio
import json
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pytest import approx

import minrisk as mr
from minrisk.serving.answering import Answerer
from minrisk.serving.service import Service
from tests.reporting.browsing import Reader
from tests.serving.servers import LOSS, MODEL, RULE, in_thread, settings_for


def p_bad(x, job=None):
    odds = 3 / 7 * math.exp(2 * x) * {"a": 0.2 / 0.6, "b": 0.8 / 0.4, None: 1}[job]
    return odds / (1 + odds)


def test_a_case_gets_bayes_answer_with_its_own_fields(client):
    answer = client.decide({"id": 17, "X ": 2, "job": "b", "branch": {"town": "Ørsta"}, "risk": "high"})
    p = p_bad(2, "b")
    assert answer.pop("rule_fingerprint")
    assert answer == {
        "id": 17,
        "action": "decline",
        "risk": approx(1 - p),
        "probabilities": approx({"bad": p, "good": 1 - p}),
        "propensity": 1,
        "cautions": [],
        "branch": {"town": "Ørsta"},
        "case_risk": "high",
    }


@pytest.mark.parametrize("count", [0, 1, 3, 200])
def test_a_list_is_answered_in_its_order_with_fresh_ids(client, count):
    xs = np.linspace(-2, 2, count).tolist()
    answers = client.decide([{"x": x} for x in xs])
    assert [each["probabilities"]["bad"] for each in answers] == approx(list(map(p_bad, xs)))
    assert len({each["id"] for each in answers}) == count


def test_null_nan_and_a_key_left_out_are_all_not_observed(client):
    answers = client.decide(b'[{"x": null, "job": "a"}, {"x": NaN, "job": "a"}, {"job": "a"}, {"x": 1}]')
    assert [each["probabilities"]["bad"] for each in answers] == approx([p_bad(0, "a")] * 3 + [p_bad(1)])


def test_reasons_come_on_request_and_add_up(client):
    assert "reasons" not in client.decide({"x": 1}, "?reasons=false")
    reasons = client.decide({"x": 1, "job": "b"}, "?reasons=true")["reasons"]
    assert reasons["contributions"] == approx({"x": 2, "job": math.log(2)})
    assert reasons["log_odds"] == approx(2 + math.log(2) + math.log(3 / 7))
    assert (reasons["leading"], reasons["runner_up"]) == ("bad", "review")


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({"x": "high"}, "Column 'x' should hold numbers, but the case has 'high'"),
        ([{"x": 1}, {"x": "high"}], "row 1 (counting from 0) has 'high'"),
        ({"x": [1, 2]}, "Field 'x' holds a list"),
        ({"job": {"a": 1}}, "Field 'job' holds a list or an object"),
        (b'{"x": 1e999}', "Column 'x' is infinite"),
        (b'{"x": -Infinity}', "Column 'x' is infinite"),
        ({"x": 10**400}, "Column 'x'"),
        ({}, "The case has no field that the rule reads. Give some of 'x', 'job'"),
        ({"id": 1}, "no field that the rule reads"),
        ({"colour": "red"}, "'colour' is not one of 'x', 'job'"),
        ({"x": 1, "jobs": "a"}, "Did you mean 'job'?"),
        ({"Job": "a", "JOB": "b"}, "could each stand for 'job'"),
        ({"x": 1, "id": [1]}, "Field 'id'"),
        ({"x": 1, "id": "a\0b"}, "Field 'id'"),
        ([{"x": 1}, 3], "Row 1 (counting from 0) is no JSON object"),
        (b"", "not JSON"),
        (b"x=1", "not JSON"),
        (b'{"x": 1, "note": "\\ud800"}', "not JSON"),
        (b'{"x": 1, "note": "\xff"}', "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b'{"x": 1, "note": ' + b"[" * 500 + b"]" * 500 + b"}", "nested more than 20 deep"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_bad_case_gets_422_with_the_field_and_the_cause(client, body, said):
    before, reply = client.metric("minrisk_decisions_total"), client.send("/decide", body)
    assert reply.status == 422
    assert said in reply.json["error"]
    assert client.metric("minrisk_decisions_total") == before


def test_requests_that_are_decided_together_share_no_error_caution_or_answer(path, monkeypatch):
    service, sizes, decided = Service(settings_for(path)), [], Answerer.decided
    monkeypatch.setattr(Answerer, "decided", lambda by, cases: sizes.append(len(cases)) or decided(by, cases))
    cases = [{"x": x / 10} for x in range(40)]
    cases[7], cases[20]["job"], cases[21]["job"] = {"x": "high"}, "spy", "poet"

    async def together():
        return await asyncio.gather(*(service.decide([case]) for case in cases), return_exceptions=True)

    with ThreadPoolExecutor() as thread:  # A browser of other tests may hold this one's event loop.
        found = dict(enumerate(thread.submit(asyncio.run, together()).result()))
    assert sizes[0] == 40
    assert "'high'" in str(found.pop(7))
    assert [own[0]["probabilities"]["bad"] for own in found.values()] == approx(
        [p_bad(x / 10) for x in found]
    )
    cautions = {row: own[0]["cautions"] for row, own in found.items() if own[0]["cautions"]}
    told = "Column 'job' holds {!r}, unknown to the model and treated as missing."
    assert cautions == {20: [told.format("spy")], 21: [told.format("poet")]}


def test_true_is_read_alike_beside_any_other_case():
    sides = {"no": {"True": 0.1, "False": 0.9}, "yes": {"True": 0.8, "False": 0.2}}
    model = mr.Model({label: mr.Categorical(own) for label, own in sides.items()}, features=["flag"])
    answer = Answerer(mr.Rule(model)).decided([{"flag": True}, {"flag": 5}]).answers()[0]
    assert answer["probabilities"]["yes"] == approx(8 / 9)


def test_a_case_that_no_class_can_produce_has_no_action_and_stops_no_other(tmp_path):
    sides = {0: {"a": 1, "b": 0, "c": 0}, 1: {"a": 0.5, "b": 0.5, "c": 0}}
    model = mr.Model({label: mr.Categorical(own) for label, own in sides.items()}, features=["k"])
    mr.save(mr.Rule(model), tmp_path / "rule.json")
    with in_thread(tmp_path / "rule.json", log=tmp_path / "log.db") as client:
        lost, found = client.decide([{"k": "c"}, {"k": "b"}], "?reasons=1")
    assert (lost["action"], lost["risk"], found["action"]) == (None, None, 1)
    assert "No class can produce" in lost["cautions"][-1]
    assert mr.read_table(tmp_path / "log.db")["action"].to_list() == [None, 1]


def test_a_randomised_rule_draws_by_the_id_as_the_library_does(tmp_path):
    sides = {"no": {"a": 0.5, "b": 0.5}, "yes": {"a": 0.1, "b": 0.9}}
    model = mr.Model({label: mr.Categorical(own) for label, own in sides.items()}, features=["k"])
    mr.save(rule := mr.neyman_pearson(model, protect="no", alpha=0.2), tmp_path / "rule.json")
    cases = [{"ID": n, "k": "b"} for n in range(500)]
    with in_thread(tmp_path / "rule.json") as client:
        listed, singly = client.decide(cases), [client.decide(case) for case in cases[:20]]
        nameless = client.decide([{"k": "b"}] * 2000)
    assert [each["action"] for each in listed] == rule.decide(cases).action.tolist()
    assert singly == listed[:20]
    assert {each["action"]: each["propensity"] for each in listed} == approx({"yes": 0.4, "no": 0.6})
    assert np.mean([each["action"] == "yes" for each in nameless]) == approx(0.4, abs=0.07)


def test_a_rule_under_limits_reads_the_column_of_its_groups(tmp_path, no_pictures):
    rows = MODEL.sample(600, seed=0).select("x", "job").with_row_index("id")
    rows = rows.with_columns(band=(rows["x"] + rows["id"] % 3 > 1).cast(str))
    limits = [mr.Limit("review", at_most=0.05), mr.Limit("approve", by="band", within=0.05)]
    mr.save(rule := RULE.within(limits, rows), tmp_path / "rule.json")
    with in_thread(tmp_path / "rule.json", log=tmp_path / "log.db") as client:
        actions = [each["action"] for each in client.decide(rows.to_dicts())]
        assert "band" in client.send("/openapi.json").json["components"]["schemas"]["Case"]["properties"]
        assert client.send("/").status == 200
    assert actions == rule.decide(rows).action.tolist() != RULE.decide(rows).action.tolist()
    assert actions == rule.decide(mr.read_table(tmp_path / "log.db", model=rule)).action.tolist()


def test_metrics_count_actions_risk_cautions_and_every_status(path):
    with in_thread(path) as client:
        assert b'minrisk_decisions_total{action="review"} 0.0' in client.send("/metrics").body
        client.decide([{"x": 3}, {"x": 4, "job": "spy"}, {"x": -3}])
        client.send("/decide", {"x": "high"})
        client.send("/no/such/call")
        assert client.metric("minrisk_decisions_total", action="decline") == 2
        assert client.metric("minrisk_risk", action="approve") == approx(5 * p_bad(-3))
        assert client.metric("minrisk_cautioned_total") == 1
        for call, status in [("decide", "200"), ("decide", "422"), ("none", "404")]:
            assert client.metric("minrisk_request_seconds_count", call=call, status=status) == 1


def test_the_openapi_document_has_the_rules_own_fields_and_actions(client):
    schemas = client.send("/openapi.json").json["components"]["schemas"]
    assert schemas["Case"]["properties"]["job"] == {"enum": ["a", "b", None]}
    assert schemas["Case"]["properties"]["x"] == {"type": ["number", "null"]}
    assert schemas["Answer"]["properties"]["action"] == {"enum": [*LOSS.actions, None]}


def test_the_front_page_is_the_rules_report(client, no_pictures, tmp_path):
    mr.write_report(RULE, tmp_path / "page.html")
    assert client.send("/").body.decode() == (tmp_path / "page.html").read_text(encoding="utf-8")


def test_where_costs_differ_by_case_the_form_asks_for_them_and_agrees_with_the_service(browser, tmp_path):
    loss = mr.Loss({"approve": {"bad": "amount", "good": 0}, "decline": {"bad": 0, "good": 100}})
    mr.save(mr.Rule(MODEL, loss), tmp_path / "rule.json")
    with in_thread(tmp_path / "rule.json") as client:
        (tmp_path / "page.html").write_bytes(client.send("/").body)
        refusal = client.send("/decide", {"x": 0})
        actions = {amount: client.decide({"x": 0, "amount": amount})["action"] for amount in (200, 300)}
    assert (refusal.status, actions) == (422, {200: "approve", 300: "decline"})  # They tie at 233.
    assert "amount" in json.loads(refusal.body)["error"]
    reader = Reader(browser.new_page(), tmp_path / "page.html")
    assert "Enter amount to see the answer." in reader.text()
    for amount, action in actions.items():
        reader.enter({"x": 0, "amount": amount})
        assert reader.text("#action") == action
    assert reader.complaints == []

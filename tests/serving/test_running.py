"""The command as a process: its defaults, its guards, and how it stops."""

import base64
import gzip
import json
import resource
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import minrisk as mr
from tests.serving.servers import MODEL, RULE, as_command, in_thread, under_load, wait_until

CASE = {"x": 0}


def test_killed_under_load_it_has_logged_every_answer_once(path):
    with (
        as_command(path, "--log", log := path.with_name("log.db")) as client,
        under_load(client) as (answers, _),
    ):
        wait_until(lambda: len(answers) > 300)
        client.process.kill()
    table = mr.read_table(log)
    assert table["id"].is_unique().all()
    assert {(each["id"], each["action"]) for each in answers} <= set(table.select("id", "action").rows())
    assert len(table) <= len(answers) + 4


def test_a_full_disk_gives_503_and_never_an_unlogged_answer(path):
    with as_command(path, "--log", log := path.with_name("log.db")) as client:
        answered, process = [client.decide(CASE)["id"]], psutil.Process(client.process.pid)
        process.rlimit(resource.RLIMIT_FSIZE, (150_000, resource.RLIM_INFINITY))
        while (reply := client.send("/decide", CASE)).status == 200:
            answered.append(reply.json["id"])
        assert (reply.status, client.send("/decide", [CASE] * 100).status) == (503, 503)
        assert "Cannot write the log" in reply.json["error"]
        process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        answered.append(client.decide(CASE)["id"])
    assert mr.read_table(log)["id"].to_list() == answered


def test_two_workers_under_a_cap_of_90_give_exactly_90_and_end_with_their_parent(path):
    options = "--workers", 2, "--log", (log := path.with_name("log.db")), "--capacity", "review=90/week"
    with as_command(path, *options) as client:
        parent = psutil.Process(client.process.pid)

        def workers():
            return [
                each for each in parent.children() if str(log) in [file.path for file in each.open_files()]
            ]

        wait_until(lambda: len(workers()) == 2)
        answers, both = [], workers()
        for resting in both:  # So that each surely gives some of the slots.
            resting.suspend()
            answers += [client.decide(CASE) for _ in range(20)]
            resting.resume()
        with ThreadPoolExecutor(8) as pool:
            answers += pool.map(client.decide, [{"id": n % 200, "x": 0} for n in range(300)])
        assert len({each["id"] for each in answers if each["action"] == "review"}) == 90
        assert client.metric("minrisk_decisions_total", action="review") == 90
        client.process.kill()
        wait_until(lambda: not any(each.is_running() and each.status() != "zombie" for each in both))
    assert dict(mr.read_table(log)["action"].value_counts().rows()) == {"review": 90, "decline": 150}


def test_by_default_it_keeps_and_prints_no_case_and_sigterm_finishes_what_is_in_flight(path):
    with as_command(path) as client, client.connect() as slow:
        assert client.decide({"job": "a secret"})["cautions"]
        assert client.send("/decide?a=secret", {"x": "a secret"}).status == 422
        listening = [each for each in psutil.Process(client.process.pid).net_connections() if not each.raddr]
        assert {each.laddr.ip for each in listening} == {"127.0.0.1"}
        slow.request("POST", "/decide", b'{"x":', {"Content-Length": "8"})
        client.send("/v2/health/ready")
        client.process.send_signal(signal.SIGTERM)
        wait_until(lambda: all(each.raddr for each in psutil.Process(client.process.pid).net_connections()))
        slow.send(b" 3}")
        assert json.load(slow.getresponse())["action"] == "decline"
        assert client.process.communicate()[0] == b"No case is kept.\n"
        assert client.process.returncode == 0
    assert list(path.parent.iterdir()) == [path]


def test_a_new_rule_is_taken_up_with_no_request_lost_and_a_damaged_one_is_not(path):
    with as_command(path) as client, under_load(client, 2) as (answers, failures):
        old = client.decide(CASE)
        spoilers = [
            lambda: path.write_text(path.read_text()[:200]),
            path.unlink,
            lambda: mr.save(MODEL, path),
        ]
        for spoil in spoilers:
            before = client.metric("minrisk_refused_rules_total")
            spoil()
            wait_until(lambda before=before: client.metric("minrisk_refused_rules_total") > before)
        assert client.decide({"id": old["id"], **CASE}) == old
        mr.save(mr.Rule(RULE, priors={"bad": 0.9, "good": 0.1}), path)
        wait_until(lambda: answers[-1]["rule_fingerprint"] != old["rule_fingerprint"])
        assert (old["action"], client.decide(CASE)["action"], failures) == ("review", "decline", [])


def test_another_address_needs_a_token_or_a_waiver(run_cli, path, monkeypatch):
    started = []
    monkeypatch.setattr("minrisk.serving.running.run", lambda settings, *_: started.append(settings))
    for host in ("0.0.0.0", "::", ""):
        assert "MINRISK_TOKEN" in run_cli("serve", path, "--host", host, "--token", "", status=2).err
    run_cli("serve", path, "--host", "::1")
    run_cli("serve", path, "--host", "0.0.0.0", "--no-token")
    monkeypatch.setenv("MINRISK_TOKEN", "sesame")
    run_cli("serve", path, "--host", "0.0.0.0")
    assert [(each.token, each.local_only) for each in started] == [
        (None, True),
        (None, False),
        ("sesame", False),
    ]


def test_a_port_in_use_is_said(run_cli, path):
    with socket.create_server(("127.0.0.1", 0)) as ours:
        assert "Cannot listen" in run_cli("serve", path, "--port", ours.getsockname()[1], status=2).err


def test_a_token_guards_all_but_the_health_calls(path):
    basic = f"Basic {base64.b64encode(b'anyone:sesame').decode()}"
    with in_thread(path, token="sesame", local_only=False) as client:
        for call in ("/", "/decide", "/outcomes", "/metrics", "/openapi.json", "/v2/models/rule"):
            assert client.send(call).status == 401
        assert client.send("/v2/health/ready").status == 200
        for given, status in {"Bearer sesame": 200, basic: 200, "Bearer ses": 401, "Basic é": 401}.items():
            assert (
                client.send("/decide", CASE, {"Authorization": given, "Host": "rules.test"}).status == status
            )


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "localhost:80", "Origin": "http://localhost:80"}, 200),
        ({"Host": "rules.test:8000"}, 403),
        ({"Origin": "https://shop.test"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_without_a_token_only_this_machines_programs_are_answered(client, headers, status):
    assert client.send("/decide", CASE, headers).status == status


def test_a_body_past_the_limit_is_refused_before_it_is_read(client):
    with client.connect() as connection:
        connection.request("POST", "/decide", None, {"Content-Length": str(10**12)})
        assert connection.getresponse().status == 413
    with client.connect() as connection:  # In chunks that never end.
        connection.request("POST", "/decide", None, {"Transfer-Encoding": "chunked"})
        connection.send((b"400\r\n" + b" " * 1024 + b"\r\n") * 1000)
        assert connection.getresponse().status == 413
    assert client.send("/decide", [CASE] * 10_001).status == 413
    assert client.send("/decide", b'{"x": 0}'.ljust(1_000_000)).status == 200


def test_a_compressed_body_is_told_so(client):
    reply = client.send("/decide", gzip.compress(b'{"x": 0}'), {"Content-Encoding": "gzip"})
    assert (reply.status, "compressed" in reply.json["error"]) == (415, True)

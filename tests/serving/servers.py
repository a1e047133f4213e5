"""Services on this machine's loopback, in a thread or as the command, and a small client."""

import http.client
import itertools
import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import NamedTuple

import psutil
import uvicorn
from prometheus_client.parser import text_string_to_metric_families

import minrisk as mr
from minrisk.serving.app import application
from minrisk.serving.service import Settings

LOSS = mr.Loss({"approve": {"bad": 5, "good": 0}, "decline": {"bad": 0, "good": 1}}).with_reject(
    0.5, "review"
)
MODEL = mr.Model(
    {
        label: mr.Independent({"x": mr.Gaussian(mean, sd=1), "job": mr.Categorical({"a": a, "b": 1 - a})})
        for label, mean, a in [("bad", 1, 0.2), ("good", -1, 0.6)]
    },
    priors=[0.3, 0.7],
)
RULE = mr.Rule(MODEL, LOSS)


class Reply(NamedTuple):
    status: int
    body: bytes
    headers: http.client.HTTPMessage

    @property
    def json(self):
        return json.loads(self.body)


class Client:
    def __init__(self, port, process=None):
        self.port, self.process, self.address = port, process, f"127.0.0.1:{port}"

    def connect(self):
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60))

    def send(self, path, body=None, headers=None):
        """A GET, or with a body a POST."""
        data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        with self.connect() as connection:
            connection.request("GET" if data is None else "POST", path, data, headers or {})
            found = connection.getresponse()
            return Reply(found.status, found.read(), found.headers)

    def decide(self, body, query=""):
        reply = self.send(f"/decide{query}", body)
        assert reply.status == 200, reply.body
        return reply.json

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.send("/metrics").body.decode())
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def settings_for(path, **options):
    return Settings(path, mr.load(path), partial(mr.load, path), **options)


@contextmanager
def in_thread(path, **options):
    config = uvicorn.Config(application(settings_for(path, **options)), log_config=None, ws="none")
    server, listener = uvicorn.Server(config), socket.create_server(("127.0.0.1", 0))
    client, thread = Client(listener.getsockname()[1]), threading.Thread(target=server.run, args=[[listener]])
    thread.start()
    try:
        yield client
    finally:
        server.should_exit = True
        thread.join()


@contextmanager
def as_command(path, *options, **environment):
    command = [sys.executable, "-m", "minrisk", "serve", path, "--port", "0", *map(str, options)]
    environment = {**os.environ, "MINRISK_COMPILE": "never", **environment}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        try:
            line = process.stdout.readline().decode()
            found = re.search(r"http://127\.0\.0\.1:(\d+)", line)
            assert found, line
            yield Client(int(found[1]), process)
        finally:
            with suppress(psutil.NoSuchProcess):
                for each in psutil.Process(process.pid).children() if process.poll() is None else ():
                    each.kill()
            process.kill()


def wait_until(holds, seconds=60):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, "It never came about."
        time.sleep(0.02)


@contextmanager
def under_load(client, threads=4):
    """Lists of the answers and the failures so far, which callers add to until the block ends."""
    answers, failures, done = [], [], threading.Event()

    def ask(name):
        with client.connect() as connection:
            for n in itertools.count():
                try:
                    connection.request("POST", "/decide", json.dumps({"id": f"{name}-{n}", "x": n % 7 - 3}))
                    reply = connection.getresponse()
                    (answers if reply.status == 200 else failures).append(json.loads(reply.read()))
                except (OSError, http.client.HTTPException) as error:
                    failures.append(error)
                    return
                if done.is_set():
                    return

    callers = [threading.Thread(target=ask, args=[name]) for name in range(threads)]
    for caller in callers:
        caller.start()
    try:
        yield answers, failures
    finally:
        done.set()
        for caller in callers:
            caller.join()

"""`minrisk serve` on single cases, beside an empty endpoint on its stack and MLflow's server with LightGBM.

The peer needs `mlflow` and `lightgbm`, in this Python or in the one that MLFLOW_PYTHON names.
"""

import itertools
import json
import os
import re
import selectors
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

import minrisk as mr
from benchmarks.harness import show

LOANS = Path(__file__).parents[1] / "examples" / "loans"
PEER = os.environ.get("MLFLOW_PYTHON", sys.executable)
CONNECTIONS, SECONDS, ROUNDS = 64, 2, 3
_SAVE_PEER = """
import sys, lightgbm, mlflow.lightgbm, pandas
rows = pandas.read_csv(sys.argv[1])
model = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(rows, rows.pop("outcome")))
mlflow.lightgbm.save_model(model, sys.argv[2], pip_requirements=[])
"""
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


async def _nothing(_: object) -> Response:
    return Response(b"{}", media_type="application/json")


EMPTY = Starlette(routes=[Route("/decide", _nothing, methods=["POST"])])


class Server:
    """A running server, and the bodies that it is sent in turn."""

    def __init__(self, process: psutil.Process, port: int, path: str, bodies: Sequence[object]) -> None:
        self.process, self.port, self.path, self.bodies = process, port, path, bodies

    def ask(self, body: object) -> dict:
        address, headers = f"http://127.0.0.1:{self.port}{self.path}", {"Content-Type": "application/json"}
        return json.load(_DIRECT.open(urllib.request.Request(address, json.dumps(body).encode(), headers)))

    def processor_time(self) -> float:
        return sum(
            sum(each.cpu_times()[:2]) for each in (self.process, *self.process.children(recursive=True))
        )

    def load(self, connections: int, seconds: float = np.inf, most: float = np.inf) -> tuple[float, ...]:
        """Requests a second, the same for a second of the server's processor, and the 99th percentile in ms.

        Each connection sends its next request as soon as it has the whole answer to its last.
        """
        head = f"POST {self.path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        texts = map(json.dumps, self.bodies)
        requests = itertools.cycle(
            [f"{head}Content-Length: {len(text)}\r\n\r\n{text}".encode() for text in texts]
        )
        waits, sent, received = [], {}, {}
        with ExitStack() as stack, selectors.DefaultSelector() as selector:
            start, spent = time.perf_counter(), self.processor_time()
            for _ in range(connections):
                link = stack.enter_context(socket.create_connection(("127.0.0.1", self.port)))
                selector.register(link, selectors.EVENT_READ)
                sent[link], received[link] = time.perf_counter(), b""
                link.sendall(next(requests))
            while selector.get_map():
                for link in (key.fileobj for key, _ in selector.select()):
                    more = link.recv(1 << 16)
                    assert more, "The server closed a connection."
                    headers, _, body = (data := received[link] + more).partition(b"\r\n\r\n")
                    if not body or len(body) < int(re.search(rb"content-length: (\d+)", headers)[1]):
                        received[link] = data
                        continue
                    assert headers.startswith(b"HTTP/1.1 200"), data
                    waits.append((now := time.perf_counter()) - sent[link])
                    sent[link], received[link] = now, b""
                    if now - start < seconds and len(waits) + connections <= most:
                        link.sendall(next(requests))
                    else:
                        selector.unregister(link)
        rates = len(waits) / (time.perf_counter() - start), len(waits) / (self.processor_time() - spent)
        return *rates, 1e3 * np.quantile(waits, 0.99)


@contextmanager
def started(command: Sequence[object], path: str, bodies: Sequence[object]) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words, quiet = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)], subprocess.DEVNULL
    tools = {"PATH": f"{Path(words[0]).parent}{os.pathsep}{os.environ['PATH']}"}
    process = psutil.Popen(words, env=os.environ | tools, stdout=quiet, stderr=quiet)
    try:
        server = Server(process, port, path, bodies)
        while process.poll() is None:
            with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.2)
        server.ask(bodies[0])
        yield server
    finally:
        with suppress(psutil.NoSuchProcess):
            for each in (*process.children(recursive=True), process):
                each.kill()


def run() -> None:
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    past, recent = (mr.read_table(LOANS / name).drop("month") for name in ("past.csv", "recent.csv"))
    rule = mr.Rule(mr.fit(past, "outcome"), mr.read_loss(LOANS / "loss.toml"))
    cases, expected = recent.drop("outcome").to_dicts(), rule.decide(recent)
    with tempfile.TemporaryDirectory(prefix="minrisk-") as scratch, ExitStack() as stack:
        mr.save(rule, (folder := Path(scratch)) / "rule.json")
        ours = [sys.executable, "-m", "minrisk", "serve", folder / "rule.json"]
        empty = [
            sys.executable,
            "-m",
            "uvicorn",
            f"{__name__}:EMPTY",
            "--no-access-log",
            "--no-proxy-headers",
        ]
        commands = {
            "empty endpoint": empty,
            "minrisk": ours,
            "minrisk --log": [*ours, "--log", folder / "log.db"],
        }
        servers = {
            name: stack.enter_context(started(words, "/decide", cases)) for name, words in commands.items()
        }
        for name in ("minrisk", "minrisk --log"):
            assert [servers[name].ask(case)["action"] for case in cases[:200]] == expected.action[
                :200
            ].tolist()
        servers |= _peer(stack, folder, past, recent, expected.posterior[:, 0])
        _race(servers)
        _memory(servers["minrisk --log"], cases)


def _peer(stack: ExitStack, folder: Path, past: pl.DataFrame, recent: pl.DataFrame, ours: np.ndarray) -> dict:
    """It gets the category as a number, which spares it some work."""
    numbers = pl.col("purpose").rank("dense"), (pl.col("outcome") == "defaulted").cast(int)
    past.with_columns(numbers).write_csv(folder / "past.csv")
    if subprocess.run(
        [PEER, "-c", _SAVE_PEER, folder / "past.csv", folder / "peer"], capture_output=True
    ).returncode:
        print("MLflow is skipped: it needs `pip install mlflow lightgbm`, here or in MLFLOW_PYTHON.\n")
        return {}
    cases = recent.with_columns(numbers).drop("outcome").to_dicts()
    command = [PEER, "-m", "mlflow", "models", "serve", "-m", folder / "peer", "--env-manager", "local"]
    bodies = [{"dataframe_records": [case]} for case in cases]
    server = stack.enter_context(started(command, "/invocations", bodies))
    theirs = np.array(server.ask({"dataframe_records": cases})["predictions"])
    print(f"LightGBM names the same class in {np.mean((theirs > 0.5) == (ours > 0.5)):.0%} of the cases.\n")
    return {"MLflow with LightGBM": server}


def _race(servers: dict[str, Server]) -> None:
    for connections, seconds in ((CONNECTIONS, SECONDS), (1, SECONDS / 2)):
        rounds = [[server.load(connections, seconds) for server in servers.values()] for _ in range(ROUNDS)]
        found = dict(zip(servers, np.median(rounds, axis=0).tolist(), strict=True))
        peers = [name for name in servers if not name.startswith("minrisk")]
        rows = [[name, *own, *(own[0] / found[peer][0] for peer in peers)] for name, own in found.items()]
        header = ["", "a second", "a processor second", "99% within, ms", *(f"× {name}" for name in peers)]
        show(f"Single cases, {connections} at a time, one worker", header, rows)


def _memory(server: Server, cases: list[dict]) -> None:
    server.bodies, rows = [cases[at : at + 10] for at in range(0, len(cases), 10)], []
    for step in range(1, 6):
        server.load(CONNECTIONS, most=20_000)
        rows.append([200_000 * step, server.process.memory_info().rss / 1e6])
    show("Memory with the log on, in lists of ten", ["cases", "MB"], rows)

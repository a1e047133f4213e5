"""Listening, in this process or in several workers."""

import os
import signal
import socket
from collections.abc import Callable
from functools import partial

import uvicorn
from uvicorn.supervisors import Multiprocess

from minrisk.core.base.errors import InputError
from minrisk.core.base.scratch import scratch_folder
from minrisk.core.kernels import gate
from minrisk.serving.app import application
from minrisk.serving.log import Log
from minrisk.serving.metrics import SHARED_FOLDER
from minrisk.serving.service import Settings

_GRACE = 20  # Seconds, for the requests in flight at a stop.
_IDLE = 75  # Seconds. A connection outlasts a load balancer's usual minute, so that side closes it.
_STARTING = 60  # Seconds, for which a worker may be too busy to answer its parent.


def run(settings: Settings, host: str, port: int, workers: int, announce: Callable[[str], None]) -> None:
    """Serve until SIGTERM or Ctrl-C. `announce` is told the address."""
    if settings.log:  # Any fault shows now, and workers do not race to make the tables.
        Log(settings.log, settings.caps).close()
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"Cannot listen on {host}, port {port}: {cause}. Check --host and --port.") from None
    config = uvicorn.Config(
        partial(_worker, settings),
        factory=True,
        workers=workers,
        ws="none",
        lifespan="on",
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_IDLE,
        timeout_graceful_shutdown=_GRACE,
        timeout_worker_healthcheck=_STARTING,
    )
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    if workers == 1:
        server = uvicorn.Server(config)
        signal.signal(signal.SIGTERM, server.handle_exit)  # An orderly stop is no failure.
        announce(address)
        server.run([listener])
        return
    with scratch_folder() as folder:
        os.environ[SHARED_FOLDER] = str(folder)
        supervisor = Multiprocess(config, [listener])
        announce(address)
        supervisor.run()


def _worker(settings: Settings) -> object:
    gate.spent.update(gate.WORTH_LOADING)  # A service lives long enough to repay any kernel.
    return application(settings)

"""What every request passes: the checks on its sender, the limit on its body, the clock, and any refusal."""

import base64
import hmac
import ipaddress
import json
import re
import time
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from minrisk.core.base.errors import InputError, MinriskError
from minrisk.serving.log import LogError, UnknownIdError
from minrisk.serving.service import Service

_OPEN_TO_ALL = ("/v2/health/live", "/v2/health/ready")
_STATUSES: dict[type, int] = {LogError: 503, UnknownIdError: 404}
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="minrisk"'}  # A browser then asks for the token.


def json_response(value: object, status: int = 200, headers: Any = None) -> Response:
    """NaN and the infinities become null."""
    return Response(msgspec.json.encode(value), status, headers, "application/json")


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host.lower() == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self.app, self.settings, self.metrics = app, service.settings, service.metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        start, status = time.perf_counter(), 500

        def noting(message: Message) -> Any:
            nonlocal status
            status = message.get("status", status)
            return send(message)

        try:
            if scope["path"] not in _OPEN_TO_ALL:
                self._check(dict(scope["headers"]))
            await self.app(scope, receive, noting)
        except HTTPException as error:
            status = error.status_code
            await json_response({"error": error.detail}, status, error.headers)(scope, receive, send)
        except (MinriskError, msgspec.ValidationError) as error:
            status = _STATUSES.get(type(error), 400 if scope["path"].startswith("/v2/") else 422)
            await json_response({"error": str(error)}, status)(scope, receive, send)
        finally:
            call = getattr(scope.get("endpoint"), "__name__", "none")
            self.metrics.latency(call, status).observe(time.perf_counter() - start)

    def _check(self, headers: dict[bytes, bytes]) -> None:
        token, host = self.settings.token, headers.get(b"host", b"localhost")
        if token and not hmac.compare_digest(_token_in(headers.get(b"authorization", b"")), token.encode()):
            raise HTTPException(401, "Send the header Authorization: Bearer TOKEN.", _CHALLENGE)
        # Any web page can make a browser post here, and can point its own host name at this machine.
        if b"origin" in headers and headers[b"origin"].partition(b"//")[2] != host:
            raise HTTPException(403, "Requests from the pages of other sites are refused.")
        if self.settings.local_only and not _names_this_machine(host):
            raise HTTPException(403, "Ask for localhost, or start the service with a token or --no-token.")
        _check_size(int(headers.get(b"content-length", 0)), self.settings.max_body)


@lru_cache(16)
def _names_this_machine(host: bytes) -> bool:
    return is_loopback(re.sub(r":\d+$", "", host.decode("latin-1")))


def _token_in(authorization: bytes) -> bytes:
    scheme, _, given = authorization.partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(ValueError):
            return base64.b64decode(given).partition(b":")[2]
    return given.strip() if scheme.lower() == b"bearer" else b""


def _check_size(size: int, most: int) -> None:
    if size > most:
        raise HTTPException(413, f"The body is over {most:,} bytes. Send fewer cases, or raise --max-body.")


async def body_of(request: Request, most: int) -> bytes:
    """A body that came in chunks has stated no length, so it is measured as it comes."""
    if request.headers.get("content-encoding", "identity") != "identity":
        raise HTTPException(415, "The body is compressed. Send it as it is, with no Content-Encoding.")
    body, more = bytearray(), True
    while more:
        message = await request.receive()
        if message["type"] != "http.request":
            raise HTTPException(400, "The request broke off.")
        body += message.get("body", b"")
        more = message.get("more_body", False)
        _check_size(len(body), most)
    return bytes(body)


def parsed(body: bytes) -> Any:
    try:
        return msgspec.json.decode(body)
    except (ValueError, RecursionError):
        pass
    try:  # Python writes NaN for a blank, which only its own reader takes.
        value = json.loads(body, parse_constant=lambda word: None if word == "NaN" else float(word))
        msgspec.json.encode(value)  # Refuses half a surrogate pair.
    except (ValueError, RecursionError) as error:
        cause = error if isinstance(error, json.JSONDecodeError) else "it is too deep, or no valid text"
        raise InputError(f"The body is not JSON: {cause}. Send an object, or a list of them.") from None
    return value

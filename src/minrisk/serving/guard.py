"""What every request passes: the checks on its sender, the limit on its body, and the clock."""

import base64
import hmac
import ipaddress
import json
import time
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from minrisk.core.base.errors import InputError
from minrisk.serving.service import Service

_OPEN_TO_ALL = ("/v2/health/live", "/v2/health/ready")
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="minrisk"'}  # A browser then asks for the token.


def json_response(value: object, status: int = 200, headers: Any = None) -> Response:
    """NaN and the infinities become null."""
    return Response(msgspec.json.encode(value), status, headers, "application/json")


@lru_cache(16)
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
            refusal = None if scope["path"] in _OPEN_TO_ALL else self._refusal(dict(scope["headers"]))
            return await (refusal or self.app)(scope, receive, noting)
        finally:
            call = getattr(scope.get("endpoint"), "__name__", "none")
            self.metrics.latency(call, status).observe(time.perf_counter() - start)

    def _refusal(self, headers: dict[bytes, bytes]) -> Response | None:
        token, host = self.settings.token, headers.get(b"host", b"localhost").decode("latin-1")
        if token and not hmac.compare_digest(_token_in(headers.get(b"authorization", b"")), token.encode()):
            return json_response({"error": "Send the header Authorization: Bearer TOKEN."}, 401, _CHALLENGE)
        # Any web page can make a browser post here, and can point its own host name at this machine.
        if b"origin" in headers and headers[b"origin"].decode("latin-1").partition("//")[2] != host:
            return json_response({"error": "Requests from the pages of other sites are refused."}, 403)
        if self.settings.local_only and not is_loopback(
            host.rstrip("0123456789").rstrip(":") if ":" in host else host
        ):
            error = (
                "The service answers only as localhost. For other names, start it with a token or --no-token."
            )
            return json_response({"error": error}, 403)
        if int(headers.get(b"content-length", 0)) > self.settings.max_body:
            return json_response({"error": _too_large(self.settings.max_body)}, 413)
        return None


def _token_in(authorization: bytes) -> bytes:
    scheme, _, given = authorization.partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(ValueError):
            return base64.b64decode(given).partition(b":")[2]
    return given.strip() if scheme.lower() == b"bearer" else b""


def _too_large(most: int) -> str:
    return f"The body is over the limit of {most:,} bytes. Send fewer cases at once, or raise --max-body."


async def body_of(request: Request, most: int) -> bytes:
    """A body that came in chunks has stated no length, so it is measured as it comes."""
    body, more = bytearray(), True
    while more:
        message = await request.receive()
        if message["type"] != "http.request":
            raise HTTPException(400, "The request broke off.")
        body += message.get("body", b"")
        more = message.get("more_body", False)
        if len(body) > most:
            raise HTTPException(413, _too_large(most))
    return bytes(body)


def parsed(body: bytes) -> Any:
    try:
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(body)
        # Python writes NaN for a blank, which only its own reader takes.
        value = json.loads(body, parse_constant=lambda word: None if word == "NaN" else float(word))
        msgspec.json.encode(value)  # Refuses half a surrogate pair.
    except (ValueError, RecursionError) as error:
        cause = error if isinstance(error, json.JSONDecodeError) else "it is too deep, or no valid text"
        raise InputError(f"The body is not JSON: {cause}. Send an object, or a list of them.") from None
    return value

"""The service's calls."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import Any
from urllib.parse import quote

import msgspec
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp

from minrisk import __version__
from minrisk.core.base.errors import InputError, RowError, withheld
from minrisk.core.base.labels import Matcher
from minrisk.serving import inference_protocol as protocol
from minrisk.serving.answering import Answerer, checked_id
from minrisk.serving.guard import Guard, body_of, json_response, parsed
from minrisk.serving.openapi import openapi
from minrisk.serving.service import Service, Settings

_MOST_CASES = 10_000


def application(settings: Settings) -> ASGIApp:
    calls = Calls(service := Service(settings))

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        watching = asyncio.create_task(service.watch())
        yield
        watching.cancel()
        if service.log:
            service.log.close()

    routes = [
        Route("/decide", calls.decide, methods=["POST"]),
        Route("/outcomes", calls.outcomes, methods=["POST"]),
        Route("/", calls.report),
        Route("/openapi.json", calls.schema),
        Route("/metrics", calls.metrics),
        Route("/v2", calls.server),
        *(Route(f"/v2/health/{state}", calls.health) for state in ("live", "ready")),
    ]
    for model in ("/v2/models/{name}", "/v2/models/{name}/versions/{version}"):
        routes += [Route(model, calls.model), Route(f"{model}/ready", calls.health)]
        routes.append(Route(f"{model}/infer", calls.infer, methods=["POST"]))
    return Guard(Router(routes, lifespan=lifespan), service)


class Outcome(msgspec.Struct):
    id: Any
    outcome: str | int | float | bool | None


class Calls:
    def __init__(self, service: Service) -> None:
        self.service, self.settings, self.name = service, service.settings, service.settings.path.stem
        self._page, self._drawing = lru_cache(1)(self._report), asyncio.Lock()

    async def decide(self, request: Request) -> Response:
        given = parsed(await body_of(request, self.settings.max_body))
        asked = request.query_params.get("reasons", "0") if request.scope["query_string"] else "0"
        reasons = asked.lower() not in ("0", "false", "no")
        if type(given) is list:
            return json_response(await self.service.decide(_not_too_many(given), reasons=reasons))
        try:
            return json_response((await self.service.decide([given], reasons=reasons))[0])
        except RowError as error:
            raise InputError(error.at("the case" if error.args[0] else "The case")) from None

    async def outcomes(self, request: Request) -> Response:
        given = parsed(await body_of(request, self.settings.max_body))
        if self.service.log is None:
            raise HTTPException(404, "Outcomes are kept in the log. Start the service with --log FILE.")
        classes, found = Matcher(self.service.answerer.rule.loss.classes), []
        for row, each in enumerate(msgspec.convert(given if type(given) is list else [given], list[Outcome])):
            at = (
                None
                if each.outcome is None
                else classes.index(each.outcome, "classes that an outcome may be")
            )
            key = checked_id(each.id, row)
            found.append(("" if key is None else str(key), None if at is None else str(classes.declared[at])))
        self.service.log.add_outcomes(found)
        return json_response({"kept": len(found)})

    async def report(self, _: Request) -> Response:
        async with self._drawing:
            return HTMLResponse(await asyncio.to_thread(self._page, self.service.answerer))

    def _report(self, answerer: Answerer) -> str:
        from minrisk.reporting.report import rule_page

        with withheld():
            return rule_page(answerer.rule, self.settings.report_rows, self.settings.report_target)

    async def schema(self, _: Request) -> Response:
        needs_token = bool(self.settings.token)
        return json_response(openapi(quote(self.name), self.service.answerer, needs_token=needs_token))

    async def metrics(self, _: Request) -> Response:
        return Response(self.service.metrics.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def server(self, _: Request) -> Response:
        return json_response(
            {"name": "minrisk", "version": __version__, "extensions": ["binary_tensor_data"]}
        )

    async def health(self, request: Request) -> Response:
        self._answerer_for(request)
        return json_response({**request.path_params, request.scope["path"].rpartition("/")[2]: True})

    async def model(self, request: Request) -> Response:
        return json_response(protocol.metadata(self.name, self._answerer_for(request)))

    async def infer(self, request: Request) -> Response:
        body, stated = (
            await body_of(request, self.settings.max_body),
            request.headers.get(protocol.JSON_LENGTH, ""),
        )
        cut, answerer = int(stated[:18]) if stated.isdecimal() else len(body), self._answerer_for(request)
        asked = msgspec.convert(parsed(body[:cut]), protocol.InferenceRequest)
        answers = await self.service.decide(_not_too_many(asked.cases(body[cut:], answerer)))
        head, binary = asked.reply(answers, self.name, answerer)
        if not binary:
            return json_response(head)
        text = msgspec.json.encode(head)
        return Response(
            text + binary, 200, {protocol.JSON_LENGTH: str(len(text))}, "application/octet-stream"
        )

    def _answerer_for(self, request: Request) -> Answerer:
        own = {"name": self.name, "version": (answerer := self.service.answerer).fingerprint}
        if not request.path_params.items() <= own.items():
            raise HTTPException(404, f"The only model here is {self.name!r}, version {own['version']}.")
        return answerer


def _not_too_many(cases: list[Any]) -> list[Any]:
    if len(cases) > _MOST_CASES:
        raise HTTPException(413, f"There are over {_MOST_CASES:,} cases. Send fewer at once.")
    return cases

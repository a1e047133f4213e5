"""The service's OpenAPI document, whose cases are those of the rule's own schema."""

import msgspec

from minrisk import __version__
from minrisk.serving.answering import Answerer, Record
from minrisk.serving.inference_protocol import InferenceRequest

_NUMBER, _TEXT = {"type": ["number", "null"]}, {"type": "string"}
_ID = {"type": ["string", "integer"], "maxLength": 200}
_ERRORS = {
    "4XX": "Refused. `error` names the field and the cause.",
    "503": "The log cannot be written, so nothing was answered.",
}


def openapi(name: str, answerer: Answerer, *, needs_token: bool) -> Record:
    loss = answerer.rule.loss
    fields = {field: _field(answerer, field) for field in answerer.fields}
    answer = {
        "id": _ID,
        "action": {"enum": [*loss.actions, None]},
        "risk": _NUMBER,
        "probabilities": {"type": "object", "properties": dict.fromkeys(map(str, loss.classes), _NUMBER)},
        "propensity": _NUMBER,
        "cautions": {"type": "array", "items": _TEXT},
        "rule_fingerprint": _TEXT,
    }
    (inference,), schemas = msgspec.json.schema_components(
        [InferenceRequest], ref_template="#/components/schemas/{name}"
    )
    schemas |= {
        "Case": {"type": "object", "properties": {"id": _ID, **fields}, "minProperties": 1},
        "Answer": _object(answer, reasons={"type": "object"}, probabilities_by_action={"type": "object"}),
        "Outcome": _object({"id": _ID, "outcome": {"enum": [*loss.classes, None]}}),
    }
    decide = _post("Decide one case, or a list of them.", _one_or_list("Case"), _one_or_list("Answer"))
    decide["post"]["parameters"] = [{"name": "reasons", "in": "query", "schema": {"type": "boolean"}}]
    paths = {
        "/decide": decide,
        "/outcomes": _post(
            "Log what happened.", _one_or_list("Outcome"), _object({"kept": {"type": "integer"}})
        ),
        f"/v2/models/{name}/infer": _post(
            "Decide, by the Open Inference Protocol.", inference, {"type": "object"}
        ),
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": f"minrisk: {name}", "version": f"{__version__}+{answerer.fingerprint}"},
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"token": []}] if needs_token else [],
    }


def _field(answerer: Answerer, name: str) -> Record:
    field = answerer.fields[name]
    if name not in answerer.numbers:
        scalar = {"type": ["string", "number", "boolean", "null"]}
        return {"enum": [*field.labels, *field.words, None]} if field.labels else scalar
    found: Record = {"type": ["number", "string", "null"]} if field.per_cent or field.words else _NUMBER
    return found | ({"description": "Usually from {:g} to {:g}.".format(*field.usual)} if field.usual else {})


def _object(required: Record, **optional: Record) -> Record:
    return {"type": "object", "properties": required | optional, "required": list(required)}


def _one_or_list(name: str) -> Record:
    one = {"$ref": f"#/components/schemas/{name}"}
    return {"oneOf": [one, {"type": "array", "items": one}]}


def _post(summary: str, body: Record, answer: Record) -> Record:
    def content(schema: Record, **more: object) -> Record:
        return {"content": {"application/json": {"schema": schema}}, **more}

    errors = {
        status: content(_object({"error": _TEXT}), description=text) for status, text in _ERRORS.items()
    }
    responses = {"200": content(answer, description="Done."), **errors}
    return {"post": {"summary": summary, "requestBody": content(body, required=True), "responses": responses}}

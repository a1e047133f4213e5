"""Our own files as text: versioned JSON in and out, and hand-written TOML in."""

import hashlib
import json
import tomllib
from difflib import get_close_matches
from typing import Any

import msgspec

from minrisk.core.base.documents import at, check_version, converted, restored, versioned
from minrisk.core.base.errors import InputError
from minrisk.core.decision.limit import BOUNDS, Limit
from minrisk.core.decision.loss import Loss
from minrisk.core.documents.limits import LimitDocument
from minrisk.core.documents.loss import HandWrittenLoss, hand_written_loss, stated_parameters
from minrisk.core.documents.model import ModelDocument


def to_json(thing: Any) -> str:
    """The text of the JSON file that holds a value."""
    fields = versioned(thing)
    try:
        return _laid_out({"format": "minrisk", **fields}) + "\n"
    except ValueError:
        raise InputError("JSON cannot hold an infinite label. Use text in its place.") from None


def fingerprint_of(thing: Any) -> str:
    """A digest of that text, which tells one version of a rule from another."""
    return hashlib.sha256(to_json(thing).encode()).hexdigest()[:16]


def from_json(text: str) -> Any:
    """The value in the text of a JSON file."""
    try:
        fields = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(
            f"The JSON is damaged at line {error.lineno}, column {error.colno} ({error.msg}). "
            "Restore the file, or save it again."
        ) from None
    if not isinstance(fields, dict) or fields.pop("format", None) != "minrisk":
        raise InputError(
            'This JSON lacks "format": "minrisk". Use a file written by `minrisk fit` or mr.save.'
        )
    return restored(fields)


def from_toml(text: str) -> tuple[Any, Loss | None]:
    """The value in the text of a TOML file, and the loss that is stated beside it, if any."""
    fields = toml_fields(text)
    check_version(fields.pop("version", 1))  # A file that does not say is version 1, for good.
    loss, limits = None, limits_in(fields.pop("limits", []))  # Those are for `read_limits`.
    if limits and not fields:
        raise InputError("It states only limits. Give it as the limits (--limits), or add a [loss].")
    if "loss" in fields:
        with at("[loss]"):
            loss = hand_written_loss(msgspec.convert(fields.pop("loss"), HandWrittenLoss))
        with at("[parameters]"):
            stated = msgspec.convert(fields.pop("parameters", {}), dict[str, float | dict[str, Any]])
            loss = loss.with_parameters(**stated_parameters(stated))
    if "classes" in fields:
        return converted(fields, ModelDocument).build(), loss
    if loss is not None and fields.keys() <= {"priors"}:  # Those are for `priors_beside_loss`.
        return loss, loss
    from minrisk.networks.formats.documents import hand_written_network

    return hand_written_network(fields), loss


def toml_fields(text: str) -> dict[str, Any]:
    try:
        fields = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"This is not valid TOML: {error}. Names with spaces go in quotes.") from None
    for name in fields.keys() - {"limits"}:  # A limit under another title would be passed over.
        if get_close_matches(name.lower(), ["limits"], cutoff=0.7) or _holds_limits(fields[name]):
            raise InputError(f"It has a section {name!r}. Begin each limit with the line [[limits]].")
    return fields


def _holds_limits(section: Any) -> bool:
    entries = section if isinstance(section, list) else [section]
    return any(isinstance(each, dict) and "action" in each and each.keys() & BOUNDS for each in entries)


def limits_in(stated: object) -> tuple[Limit, ...]:
    """Those of a TOML file's `[[limits]]`."""
    if not isinstance(stated, list):
        raise InputError("Begin each limit with a line [[limits]], in double brackets.")
    found = []
    for number, fields in enumerate(stated, 1):
        with at(f"Limit {number}"):
            found.append(msgspec.convert(fields, LimitDocument).build())
    return tuple(found)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise InputError(f"The field {key!r} stands twice in one object. Remove one.")
        fields[key] = value
    return fields


def _laid_out(value: Any, indent: str = "") -> str:
    """JSON with short values and lists of numbers on one line, so that a matrix looks like one."""
    is_object = isinstance(value, dict)
    members = list(value.values()) if is_object else value if isinstance(value, list | tuple) else []
    if not any(isinstance(member, dict | list | tuple) for member in members):
        line = json.dumps(value, ensure_ascii=False, allow_nan=False)
        if not is_object or len(line) <= 90:
            return line
    inner = indent + "  "
    lines = [_laid_out(member, inner) for member in members]
    if is_object:
        lines = [f"{_laid_out(key)}: {line}" for key, line in zip(value, lines, strict=True)]
    opening, closing = "{}" if is_object else "[]"
    return f"{opening}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{closing}"

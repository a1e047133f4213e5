"""Saving and loading models, losses, rules, networks and diagrams."""

import gzip
import os
import re
import tomllib
from pathlib import Path
from typing import Any

from minrisk.core.base.errors import InputError, MinriskError, TooLargeError
from minrisk.core.base.files import read_bytes, replacing
from minrisk.core.base.text import decode
from minrisk.core.decision.limit import Limit
from minrisk.core.decision.loss import Loss

_NETWORK_SUFFIXES = (".bif", ".xmlbif", ".bifxml", ".xml", ".net", ".xdsl", ".uai", ".dne")
# A byte order mark, blanks, and the zero bytes of UTF-16 may come before JSON's opening brace.
_JSON_START = re.compile(rb"[\xef\xbb\xbf\xfe\xff\x00\s]*\{")


def save(thing: Any, path: str | os.PathLike[str]) -> None:
    """Write a model, loss, rule, network or diagram. If that fails, an existing file stays as it was.

    The file is versioned JSON, unless its name ends in `.bif`, `.xmlbif`, `.net`, `.xdsl` or `.uai`,
    which are other tools' formats for networks. A further `.gz` compresses it.
    """
    from minrisk.core.base.documents import at
    from minrisk.saving.documents import to_json

    _check_path(path)
    suffix = _suffix(Path(path))
    with at(f"Cannot write {path}"):
        if suffix in _NETWORK_SUFFIXES:
            text = _network_text(thing, suffix)
        elif suffix in (".toml", ".csv", ".xlsx", ".parquet"):
            raise InputError(f"minrisk reads {suffix} files, but does not save this in one. Name it .json.")
        else:
            text = to_json(thing)
        try:
            data = text.encode()
        except UnicodeEncodeError as error:
            raise InputError(
                f"The name with {text[error.start]!r} is not valid Unicode. Rename it."
            ) from None
    with replacing(path) as draft:
        draft.write_bytes(gzip.compress(data, mtime=0) if Path(path).suffix.lower() == ".gz" else data)


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote, a hand-written `.toml` file, or another tool's network file.

    A TOML file may state a loss beside its model or network; `read_loss` reads that one.
    """
    return load_with_loss(path)[0]


def load_with_loss(path: str | os.PathLike[str]) -> tuple[Any, Loss | None]:
    """What `load` gives, and the loss that the file holds, if any."""
    _check_path(path)
    data, suffix, source = read_bytes(Path(path)), _suffix(Path(path)), os.fspath(path)
    if suffix not in (".toml", ".json") and not _JSON_START.match(data):
        from minrisk.networks.formats.dispatch import read_network

        return read_network(data, source), None
    return _read_document(decode(data, source), suffix, source)


def _read_document(text: str, suffix: str, source: str) -> tuple[Any, Loss | None]:
    from minrisk.core.base.documents import at
    from minrisk.core.rules.rule import Rule
    from minrisk.saving.documents import from_json, from_toml

    with at(source):
        try:
            if suffix == ".toml":
                return from_toml(text)
            thing = from_json(text)
        except RecursionError:
            raise TooLargeError(
                "It nests far deeper than any model does. Check that it is the right file."
            ) from None
        except MinriskError:
            raise
        except ValueError as error:  # msgspec's, or that of a number with thousands of digits.
            raise InputError(f"{error}. Correct the file, or save it again.") from None
    if isinstance(thing, Loss):
        return thing, thing
    return thing, thing.loss if isinstance(thing, Rule) else None


def priors_beside_loss(path: str | os.PathLike[str]) -> dict[str, float] | None:
    """The `[priors]` that a TOML file states beside a loss, as one saved from a report may."""
    if _suffix(Path(path)) != ".toml":
        return None
    load_with_loss(path)  # It words whatever else is wrong with the file.
    stated = tomllib.loads(decode(read_bytes(Path(path)), os.fspath(path))).get("priors")
    if stated is not None and not (
        isinstance(stated, dict) and all(type(p) in (int, float) for p in stated.values())
    ):
        raise InputError(f"{path}: [priors] should give a number for each class, as in: bad = 0.05.")
    return stated


def read_limits(path: str | os.PathLike[str]) -> list[Limit]:
    """The `[[limits]]` of a `.toml` file, which may state a loss too. Each has the fields of a `Limit`."""
    _check_path(path)
    if not (limits := limits_beside_loss(path)):
        raise InputError(f"{path} states no limits. They go in a .toml file, each under a line [[limits]].")
    return list(limits)


def limits_beside_loss(path: str | os.PathLike[str] | None) -> tuple[Limit, ...]:
    """As `read_limits`, for a file of any kind, which need have none."""
    if path is None or _suffix(Path(path)) != ".toml":
        return ()
    from minrisk.core.base.documents import at
    from minrisk.saving.documents import limits_in, toml_fields

    text = decode(read_bytes(Path(path)), os.fspath(path))
    with at(os.fspath(path)):
        return limits_in(toml_fields(text).get("limits", []))


def is_model_file(name: str | os.PathLike[str]) -> bool:
    """Whether its suffix says that a file is one for `load`, and no table."""
    return _suffix(Path(name)) in (".json", ".toml", *_NETWORK_SUFFIXES)


def _check_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"The path is a {type(path).__name__}. Call load(path), or save(thing, path).")


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _network_text(thing: Any, suffix: str) -> str:
    from minrisk.networks.formats.dispatch import write_network

    if not hasattr(thing, "nodes"):
        raise InputError(f"A {suffix} file holds a network, not a {type(thing).__name__}. Name it .json.")
    return write_network(thing, suffix)


def is_saved(name: str) -> bool:
    """As `is_model_file`, where a .json file might be a table of records too."""
    if not (is_model_file(name) and Path(name).is_file()):
        return False
    return _suffix(Path(name)) != ".json" or b'"minrisk"' in read_bytes(Path(name))[:100]

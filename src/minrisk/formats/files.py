"""Saving and loading models, losses, rules, networks and diagrams."""

import gzip
import io
import os
import re
import tomllib
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from minrisk.decision.loss import Loss
from minrisk.errors import InputError, MinriskError, TooLargeError
from minrisk.formats.atomic import replacing
from minrisk.formats.text import decode

MOST_BYTES = 2**30

_NETWORK_SUFFIXES = (".bif", ".xmlbif", ".bifxml", ".xml", ".net", ".xdsl", ".uai", ".dne")
# A byte order mark, blanks, and the zero bytes of UTF-16 may come before JSON's opening brace.
_JSON_START = re.compile(rb"[\xef\xbb\xbf\xfe\xff\x00\s]*\{")


def save(thing: Any, path: str | os.PathLike[str]) -> None:
    """Write a model, loss, rule, network or diagram. If that fails, an existing file stays as it was.

    The file is versioned JSON, unless its name ends in `.bif`, `.xmlbif`, `.net`, `.xdsl` or `.uai`,
    which are other tools' formats for networks. A further `.gz` compresses it.
    """
    from minrisk.formats.documents.base import at
    from minrisk.formats.documents.envelope import to_json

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
        from minrisk.formats.networks.dispatch import read_network

        return read_network(data, source), None
    return _read_document(decode(data, source), suffix, source)


def _read_document(text: str, suffix: str, source: str) -> tuple[Any, Loss | None]:
    from minrisk.formats.documents.base import at
    from minrisk.formats.documents.envelope import from_json, from_toml
    from minrisk.models.checks import is_model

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
    return thing, getattr(thing, "loss", None) if is_model(thing) else None


def priors_in(path: str | os.PathLike[str]) -> dict[str, float] | None:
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


def is_model_file(name: str | os.PathLike[str]) -> bool:
    """Whether its suffix says that a file is one for `load`, and no table."""
    return _suffix(Path(name)) in (".json", ".toml", *_NETWORK_SUFFIXES)


def read_bytes(path: Path) -> bytes:
    """A file's bytes, unpacked if it is gzipped."""
    try:
        _check_size(path.stat().st_size, path)
        with path.open("rb") as file:
            data = b"".join(_pieces(file, path))
        if data.startswith(b"\x1f\x8b"):
            with gzip.GzipFile(fileobj=io.BytesIO(data)) as unpacked:
                for _ in _pieces(unpacked, path):  # Measure it before keeping any.
                    pass
                unpacked.seek(0)
                return unpacked.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}). Restore it.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the name and the folder.") from None
    return data


def _pieces(file: io.BufferedIOBase, path: Path) -> Iterator[bytes]:
    size = 0
    while piece := file.read(2**20):
        _check_size(size := size + len(piece), path)
        yield piece


def _check_size(size: int, path: Path) -> None:
    if size > MOST_BYTES:
        raise TooLargeError(f"{path} holds more than the limit of 1 GiB. Check that it is the right file.")


def _check_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"The path is a {type(path).__name__}. Call load(path), or save(thing, path).")


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _network_text(thing: Any, suffix: str) -> str:
    from minrisk.formats.networks.dispatch import write_network

    if not hasattr(thing, "nodes"):
        raise InputError(f"A {suffix} file holds a network, not a {type(thing).__name__}. Name it .json.")
    return write_network(thing, suffix)

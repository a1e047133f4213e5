"""Bytes to text: the one place that guesses encodings."""

import codecs
import re

from minrisk.errors import InputError, warn

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # Before UTF-16, whose mark it begins with.
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_RESAVE = "Save it as UTF-8."


def decode(data: bytes, source: str, encoding: str | None = None) -> str:
    r"""The text of a file, with no byte-order mark and with every line ending in a line feed.

    >>> decode("Größe\r\n".encode("utf-16"), "sizes.csv")
    'Größe\n'
    """
    codec = evident_encoding(data, source, encoding)
    try:
        try:
            text = data.decode(codec or "utf-8")
        except UnicodeDecodeError:
            if codec:
                raise
            codec = legacy_encoding(data, source, _RESAVE)
            text = data.decode(codec)
    except UnicodeError as error:
        raise undecodable(source, codec or "utf-8", error, _RESAVE) from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def evident_encoding(head: bytes, source: str, stated: str | None = None) -> str | None:
    """The encoding that the user stated or that a file's first bytes show, if any."""
    if stated is not None:
        try:
            "a".encode(stated)  # Also refuses codecs that are not for text.
        except (LookupError, ValueError):
            raise InputError(f"There is no encoding {stated!r}. Try utf-8, cp1252 or mac_roman.") from None
    for mark, codec in _MARKS.items():
        if head.startswith(mark):
            return codec
    if stated is not None:
        return codecs.lookup(stated).name
    even, odd = head[:4000:2].count(0), head[1:4000:2].count(0)
    if max(even, odd) > max(min(len(head), 4000) / 5, 8 * min(even, odd)):
        warn(f"{source} has no byte-order mark, and was read as UTF-16.")
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def legacy_encoding(sample: bytes, source: str, way_out: str) -> str:
    """Guess the encoding of bytes that are not UTF-8, and say so. Only Western ones are guessed."""
    escaped = sample.decode("utf-8", "surrogateescape")
    stray = re.search("[\udc80-\udcff]+", escaped)
    near = ascii(escaped[max(stray.start() - 20, 0) : stray.end() + 20][:60]) if stray else ""
    if re.search("[^\x00-\x7f\udc80-\udcff]", escaped) or re.search(rb"[\x80-\xff]{4}", sample):
        near = near.replace("\\udc", "\\x")
        raise InputError(f"{source} is neither UTF-8 nor a Western encoding, near {near}. {way_out}")
    # Only the classic Mac OS ended lines with a carriage return alone.
    codec = "mac_roman" if sample.count(b"\r") > 2 * sample.count(b"\n") else "cp1252"
    word = re.search(rb"[A-Za-z]{0,20}[\x80-\xff][A-Za-z\x80-\xff]{0,20}", sample)
    try:
        example = (word.group() if word else b"").decode(codec)
    except UnicodeDecodeError as error:
        raise undecodable(source, f"UTF-8 or {codec}", error, way_out) from None
    warn(f"{source} is not UTF-8, and was read as {codec}, which gives {example!r}. Is that wrong? {way_out}")
    return codec


def undecodable(source: str, codec: str, error: UnicodeError, way_out: str) -> InputError:
    """The error for bytes that the encoding does not allow."""
    near = ""
    if isinstance(error, UnicodeDecodeError):
        near = f", near {ascii(bytes(error.object[max(error.start - 20, 0) : error.end + 20]))[1:]}"
    return InputError(f"{source} is not {codec} text{near}. {way_out}")

"""Any delimited text, brought to the one form that is read fast: UTF-8, line feeds, and regular quotes.

Most files have that form and are only checked. The rest are copied into it, line for line.
"""

import csv
import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np

from minrisk.core.base.errors import InputError
from minrisk.core.base.text import decoding, is_utf8
from minrisk.tables.numbers import looks_numeric

SPACES = " "
NO_SEPARATOR = "\x1f"  # For a single column, whose cells may hold any of the others.
_SEPARATORS = "\t;|,"  # A tie goes to the earlier, because commas also turn up inside numbers.
_BLOCK = 1 << 18
_WAY_OUT = "Name its encoding with --encoding, such as mac_roman or cp1251, or save it as UTF-8."


def as_utf8(path: Path, copy: Path, source: str, encoding: str | None) -> Path:
    """`path` if it is UTF-8 with no line ending in a lone carriage return, and else `copy`, which then is."""
    foreign, lone_returns = _inspect(path)
    with decoding(foreign, source, encoding, _WAY_OUT) as codec:
        if codec == "utf-8" and not foreign and not lone_returns:
            return path
        with path.open(encoding=codec) as reader, copy.open("w", encoding="utf-8", newline="") as writer:
            shutil.copyfileobj(reader, writer, _BLOCK)
    return copy


def head_of(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(4096)


def _inspect(path: Path) -> tuple[bytes, bool]:
    """A sample that is not UTF-8, if there is one, and whether a line ends in a lone carriage return."""
    lone_returns, accented = False, b""
    with path.open("rb") as stream:
        while block := stream.read(_BLOCK) + stream.readline():  # So that none parts a letter or a line end.
            if not is_utf8(block):
                return accented + block, lone_returns
            if not block.isascii():  # So that a file in two encodings is not taken for the second.
                accented = accented or re.sub("[\x00-\x7f]+", "", block.decode())[:1].encode()
            if not lone_returns and b"\r" in block:
                codes = np.frombuffer(block, np.uint8)
                lone_returns = block[-1] == 13 or bool(((codes[:-1] == 13) & (codes[1:] != 10)).any())
    return b"", lone_returns


def find_separator(path: Path) -> str:
    """The separator that cuts the most lines into the same number of fields."""
    with path.open(encoding="utf-8-sig") as stream:
        head = stream.read(1 << 18)
    lines = [line.strip(" ") for line in head.split("\n", 200)[:200] if line.strip()]
    if lines and (stated := re.fullmatch(r'"?sep=([\t;|,: ])"?', lines[0])):
        return stated.group(1)
    lines = [line[:100_000] for line in lines if not line.startswith(("#", ";;; ", "```"))] or lines[:1]
    if not lines:
        return ","
    one_name = next((at for at, line in enumerate(lines) if looks_numeric(line)), 0)
    if one_name and "," not in lines[one_name - 1] and all(map(_is_one_number, lines[one_name:])):
        return NO_SEPARATOR
    best = max(_SEPARATORS, key=lambda separator: _agreement(lines, separator))
    if _agreement(lines, best) >= 0.3 or len(_fields(lines[0], best)) > 1:
        return best
    spaced = _agreement(lines, SPACES) > 0.7 and any(map(looks_numeric, lines[-1].split()))
    return SPACES if spaced else NO_SEPARATOR


def _is_one_number(line: str) -> bool:
    return re.fullmatch(r"[-+]?[\d.]+(,\d+)?|[^,;|\t ]*", line) is not None


def _fields(line: str, separator: str) -> list[str]:
    return next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])


def _agreement(lines: list[str], separator: str) -> float:
    widths = Counter(width for line in lines if (width := len(_fields(line, separator))) > 1)
    return max(widths.values(), default=0) / len(lines)


def requote(path: Path, copy: Path, separator: str, source: str) -> str:
    """Copy a file that has stray quotes, padded quotes or aligned columns. Returns the copy's separator."""
    padding = re.compile(f'(?<=") +(?=[{re.escape(separator)}]|$)' if separator != SPACES else "^ +| +$")
    regular = "," if separator == SPACES else separator
    with path.open(encoding="utf-8-sig") as stream, copy.open("w", encoding="utf-8", newline="") as output:
        lines = (padding.sub("", line) for line in stream)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        writer, line = csv.writer(output, delimiter=regular, lineterminator="\n"), 0
        try:
            for record in reader:
                writer.writerow(record)
                line = reader.line_num
        except csv.Error:
            raise InputError(
                f"{source}, line {line + 1}: a field opens with a quote that does not close where the field "
                "ends. Close it, and double any quotes inside it."
            ) from None
    return regular

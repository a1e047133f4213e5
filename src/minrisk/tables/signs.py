"""Finding the quotes, separators and line ends in a block of CSV, with a bit for each byte."""

import numpy as np
from numpy.typing import NDArray

from minrisk.core.base.arrays import Ints, spans


class Signs:
    """A block, whose last line is given its end."""

    def __init__(self, block: bytes) -> None:
        self._codes = np.frombuffer(block + b"\n" if block[-1:] not in (b"", b"\n") else block, np.uint8)
        self._feeds = self._bits("\n")
        self._quotes = self._bits('"') if b'"' in block else np.zeros_like(self._feeds)
        # Summing the quotes modulo 2, within words and then across them, marks what lies inside them.
        self._inside = inside = self._quotes.copy()
        if inside.any():
            for shift in (1, 2, 4, 8, 16, 32):
                inside ^= inside << shift
            inside[1:] ^= -np.bitwise_xor.accumulate(inside[:-1] >> 63)
        self.lines = _count(self._feeds)
        self.records = _count(self._feeds & ~inside)
        self.ends_inside = _count(self._quotes) % 2 == 1

    def count(self, sign: str) -> int:
        """How often a sign stands outside quotes."""
        return _count(self._bits(sign) & ~self._inside)

    def places(self, sign: str, *, quoted: bool = False) -> Ints:
        """Where a sign stands outside quotes, or inside them too."""
        words = self._bits(sign) if quoted else self._bits(sign) & ~self._inside
        return np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little").view(bool))

    def are_regular(self, separator: str) -> bool:
        """Whether quotes only enclose whole fields, so that counting them tells what is inside one."""
        if not self._quotes.any():
            return True
        others = ~(self._quotes | self._feeds | self._bits(separator) | self._bits("\r"))
        opening, closing = self._quotes & self._inside, self._quotes & ~self._inside
        return not (_next(others) & opening | _next(closing) & others).any()

    def _bits(self, sign: str) -> NDArray[np.uint64]:
        words = np.zeros(-(-len(self._codes) // 64), "<u8")
        for span in spans(len(self._codes), 1 << 18):  # Stretches that stay in the cache.
            bits = np.packbits(self._codes[span] == ord(sign), bitorder="little")
            words.view(np.uint8)[span.start // 8 :][: len(bits)] = bits
        return words


def _count(words: NDArray[np.uint64]) -> int:
    return int(np.bitwise_count(words).sum())


def _next(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The bytes that follow these."""
    shifted: NDArray[np.uint64] = words << 1 | np.pad(words[:-1] >> 63, (1, 0))
    return shifted

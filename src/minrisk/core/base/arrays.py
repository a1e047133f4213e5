"""Array types, and the few operations on arrays that every layer needs."""

from collections.abc import Iterator
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = "int | np.random.Generator | None"

_Array = TypeVar("_Array", bound=NDArray[Any])


def frozen(array: _Array) -> _Array:
    """Make an array that we own read-only."""
    array.flags.writeable = False
    return array


def log(p: Any) -> Floats:
    """The logarithm, with log 0 = −∞ and no warning."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(p), dtype=np.float64)


def log_sum_exp(terms: Floats, axis: int = -1) -> Floats:
    """log Σ exp(terms). SciPy has one too, but its import would double the time of a small job."""
    top = terms.max(axis=axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0.0)
    shifted = np.asarray(terms - top, dtype=np.float64)
    return log(np.exp(shifted, out=shifted).sum(axis=axis)) + top.squeeze(axis)


def extremes(x: Floats) -> tuple[Floats, Floats]:
    """The least and the greatest of each column of (rows, columns), whatever is NaN."""
    if len(x) > 64 and x.size and x.flags.c_contiguous:  # NumPy is slow over short rows: lay 32 end to end.
        long = x[: len(x) // 32 * 32].reshape(-1, 32 * x.shape[1])
        x = np.vstack([np.r_[np.fmin.reduce(long), np.fmax.reduce(long)].reshape(64, -1), x[-32:]])
    return np.fmin.reduce(x), np.fmax.reduce(x)


def triangular_inverse(lower: Floats) -> Floats:
    """The inverses of lower triangular matrices. Upper ones need no pivoting, so their zeros stay exact."""
    return np.asarray(np.linalg.inv(lower.mT).mT, dtype=np.float64)


def missing_patterns(holes: Flags) -> tuple[Ints, Ints]:
    """For flags (rows, features): the first row of each distinct pattern, and each row's pattern."""
    packed = np.ascontiguousarray(np.packbits(holes, axis=1))  # Sorting whole rows as bytes is far quicker.
    _, first, pattern = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], True, True)
    return first, pattern


def by_number_missing(missing: Flags, cells: int) -> Iterator[tuple[Ints, Ints]]:
    """Rows that each miss m features, and those as (m, rows), in batches of about `cells` / m² rows."""
    counts = missing.sum(axis=1)
    for count in (np.flatnonzero(np.bincount(counts)[1:]) + 1).tolist():
        alike = np.flatnonzero(counts == count)
        for span in spans(len(alike), max(cells // count**2, 1)):
            columns = np.flatnonzero(missing[alike[span]]) % missing.shape[1]
            yield alike[span], columns.reshape(-1, count).T.copy()


def picked(options: Floats, index: Ints) -> Floats:
    """Of (options, rows), the one that each row picks. It is several times quicker than indexing."""
    return np.asarray(options.take(index * np.intp(len(index)) + np.arange(len(index))))


def spans(n: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most `size` that cover range(n)."""
    return (slice(start, min(start + size, n)) for start in range(0, n, size))

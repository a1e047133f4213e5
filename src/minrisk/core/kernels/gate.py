"""The one gate between NumPy and compiled code. Importing this does not load Numba.

Loading a kernel costs about a second, which one small job never repays, but many small jobs do.
"""

import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cache, cached_property
from typing import Any

import numpy as np

from minrisk.core.base.errors import warn
from minrisk.core.kernels.background import is_ready, mode

_COMPILING = 20  # Seconds, roughly, for a family.
WORTH_LOADING = {
    "deciding": 0.5,
    "fitting": 0.0,
    "trees": 0.5,
    "queries": 0.5,
    "cases": 0.25,
    "graphs": 0.75,
}
"""For each family of kernels, the seconds on NumPy that repay loading it. A fit asks only for large jobs."""

spent: dict[str, float] = dict.fromkeys(WORTH_LOADING, 0.0)
"""The time that each family's work has taken so far in this process, or would have without compiled code.

These are estimates, not readings of a clock, so with a full cache a program always takes the same path.
"""

parts_left: ContextVar[int] = ContextVar("parts_left", default=0)
"""In a pass over a file, how many parts are left with the one in hand, each of them much the same work."""

_FORESIGHT = 5
"""The estimates are so many times what the kernels would save one job, as a caller tends to call again."""


def should_compile(family: str, seconds: float) -> bool:
    """Count a job that takes so long on NumPy, and say whether to run it compiled.

    Kernels that are not in the cache are compiled in the background. Where that is impossible, it is done
    here, once NumPy has spent as long as it will take.
    """
    left = parts_left.get()
    spent[family] += seconds / _FORESIGHT if left else seconds
    # Loading pays only on the parts to come, so those that are done count for little.
    expected = max(spent[family], left * seconds) / _FORESIGHT if left else spent[family]
    # Most of the price is Numba's own import.
    if expected <= WORTH_LOADING[family] / (20 if "numba" in sys.modules else 1):
        return False
    if (chosen := mode()) != "background":
        return chosen == "wait" and _numba_compiles()
    ready = is_ready(family)
    return (expected > _COMPILING if ready is None else ready) and _numba_compiles()


@cache
def _numba_compiles() -> bool:
    """Load Numba, and say whether it compiles. Kernels use vectors, which plain Python cannot run."""
    try:
        import numba
    except (ImportError, OSError) as error:
        warn(f"Large jobs will be slow, as Numba cannot be loaded ({error}). Install it again.")
        return False
    return not numba.config.DISABLE_JIT


class OptionalKernel:
    """A function, and the parts that it calls, written so that either Python or Numba can run them."""

    def __init__(
        self,
        function: Callable[..., Any],
        *parts: Callable[..., object],
        inlined: Sequence[Callable[..., object]] = (),
        allocates: bool = True,
    ) -> None:
        self._function, self._parts, self._inlined = function, parts, inlined
        # Parts that allocate nothing need not count references to their arrays.
        self._options = {} if allocates else {"_nrt": False, "error_model": "numpy"}

    def __call__(self, *arguments: object, compiled: bool) -> Any:
        if compiled:
            return self._kernel(*arguments)
        # Python indexes lists several times faster than arrays.
        return self._function(*(a.tolist() if isinstance(a, np.ndarray) else a for a in arguments))

    @cached_property
    def _kernel(self) -> Callable[..., Any]:
        from numba import extending

        from minrisk.core.kernels.jit import kernel

        for part in (*self._parts, *self._inlined):
            extending.register_jitable(forceinline=part in self._inlined, **self._options)(part)
        return kernel(self._function)

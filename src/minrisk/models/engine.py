"""When a model leaves NumPy for the compiled kernel."""

import sys
from typing import TYPE_CHECKING, Any

from minrisk.arrays import Floats, Ints
from minrisk.densities.independent import Independent
from minrisk.models.calibration import Calibration
from minrisk.rows import Rows

if TYPE_CHECKING:
    from minrisk.models.compiled import Compiled

# Work is counted in rows × features × classes, of which NumPy does about 10⁸ a second.
_WORTH_LOADING = 10_000_000  # Numba and the kernel take about a second to load, once.
_WORTH_PREPARING = 20_000  # Laying a model out for a kernel that is loaded takes under a millisecond.
_CALL = 10_000  # What a call costs NumPy however few rows it has.


class Engine:
    """Counts the work that a model is given, and hands out the kernel once that would have paid for it."""

    def __init__(
        self, parts: list[Independent], log_priors: Floats | None, calibration: Calibration | None
    ) -> None:
        self._model = parts, log_priors, calibration
        self._work_a_row = len(parts) * max(parts[0].dimension, 4)
        self._work = 0
        self._ready = False
        self._compiled: Compiled | None = None

    def run(self, rows: Rows, *arguments: Any) -> tuple[Floats, Ints, Floats] | None:
        """What `Compiled.run` gives, or None if these rows should go through NumPy."""
        if not self._ready:
            self._work += len(rows) * self._work_a_row + _CALL
            loaded = getattr(
                getattr(sys.modules.get("minrisk.kernels.deciding"), "run", None), "overloads", ()
            )
            if self._work >= (_WORTH_PREPARING if loaded else _WORTH_LOADING):
                from minrisk.models.compiled import compile_model

                self._compiled = compile_model(*self._model)
                self._ready = True
        return self._compiled.run(rows, *arguments) if self._compiled else None

    def __reduce__(self) -> Any:
        return Engine, self._model  # Another machine may have other vectors.

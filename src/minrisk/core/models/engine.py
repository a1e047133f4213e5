"""When a model leaves NumPy for the compiled kernel."""

from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.base.labels import Name
from minrisk.core.densities.independent import Independent
from minrisk.core.kernels.gate import should_compile
from minrisk.core.models.calibration import Calibration
from minrisk.core.rows.schema import Schema
from minrisk.core.rows.table import Rows

if TYPE_CHECKING:
    from minrisk.core.models.compiled import Compiled


_FEW_SECONDS = 0.5  # A job that is longer even without its blanks need not count them.


class Engine:
    """Runs a model on the kernel, once the process has done enough deciding to pay for loading that."""

    def __init__(
        self,
        parts: list[Independent],
        log_priors: Floats | None,
        calibration: Calibration | None,
        schema: Schema | None = None,
    ) -> None:
        self._model = parts, log_priors, calibration, schema
        # Roughly NumPy's seconds, for a call and for each of its rows.
        features = parts[0].dimension
        self._a_call = 5e-5 * len(parts) * max(len(parts[0].parts), 1)
        self._a_row = 1e-8 * len(parts) * (4 + features + features**2 / 100)

    def run(self, rows: Rows, *arguments: Any) -> tuple[Floats, Ints, Floats, bool] | None:
        """What `Compiled.run` gives, or None if these rows should go through NumPy."""
        seconds = self._a_call + self._a_row * len(rows)
        compiled = should_compile("deciding", seconds)
        if not compiled and seconds < _FEW_SECONDS:
            compiled = should_compile("deciding", self._seconds_for_blanks(rows))
        if compiled and self._compiled:
            return self._compiled.run(rows, *arguments)
        return None

    def _seconds_for_blanks(self, rows: Rows) -> float:
        """Under each correlated Gaussian, NumPy factors a matrix for every row, over what it lacks."""
        seconds = 0.0
        for names, gaussians in self._correlated.items() if len(rows) > 1 else ():
            missing = np.isnan(rows.matrix(names)).sum(axis=1)
            seconds += gaussians * float(1.2e-6 * np.count_nonzero(missing) + 3e-8 * (missing @ missing))
        return seconds

    @cached_property
    def _correlated(self) -> Counter[tuple[Name, ...]]:
        leaves = (leaf for part in self._model[0] for leaf in part.leaves())
        return Counter(names for names, leaf in leaves if not leaf.factorises and leaf.gaussians())

    @cached_property
    def _compiled(self) -> "Compiled | None":
        from minrisk.core.models.compiled import compile_model

        return compile_model(*self._model)

    def __reduce__(self) -> Any:
        return Engine, self._model  # Another machine may have other vectors.

"""A model made ready for the deciding kernel, and rows handed to it. Importing this loads Numba."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minrisk.core.base.arrays import Floats, Ints, frozen, log
from minrisk.core.base.labels import Label, Name
from minrisk.core.decision.risks import TIE
from minrisk.core.densities.base import Gaussians
from minrisk.core.densities.bernoulli import yes_or_no
from minrisk.core.densities.gaussian import Gaussian
from minrisk.core.densities.independent import Independent, categories_of
from minrisk.core.kernels import deciding, program, tiles
from minrisk.core.kernels.simd import LANES
from minrisk.core.kernels.threads import in_parallel, shrinking_spans
from minrisk.core.models.calibration import Calibration
from minrisk.core.rows.columns import Coded
from minrisk.core.rows.schema import Schema
from minrisk.core.rows.table import Rows

_TASK = 2**24  # Multiply-adds in a thread's shortest turn: some tenths of a millisecond.
_EMPTY = frozen(np.zeros((0, 0)))
_FEW_ROWS = 1000  # Fewer do not repay working out a shortcut.

_Table = Mapping[Any, float]
_Recode = Callable[[Rows, Sequence[Name]], Rows]


@dataclass(frozen=True, eq=False)
class Compiled:
    """The kernel's view of a model whose numbers are Gaussian and whose other features have a table each."""

    numbers: tuple[Name, ...]
    tables: Mapping[Name, tuple[Label, ...] | None]  # Each table's labels in order; None for a Bernoulli.
    block: program.Gaussians
    classes: program.Classes
    normalised: bool  # Whether it gives posteriors, or else log-likelihoods.
    usual: Floats  # (numbers, 2): each one's usual range, from its centre. Empty if there are none.
    _layouts: dict[Any, tuple[Ints, Floats]] = field(default_factory=dict)

    def run(
        self, rows: Rows, known: _Recode, loss: Floats = _EMPTY, actions_only: bool = False
    ) -> tuple[Floats, Ints, Floats, bool] | None:
        """The result (rows, classes), action indices, risks, and whether a decided row has a number that is
        far out; or None if the rows need the NumPy path.

        `known` recodes categorical columns, and `loss` is what `Loss.kernel_matrix` gives.
        """
        n = len(rows)
        room = n + -n % LANES
        decided, kept = room if len(loss) else 0, 0 if actions_only else room
        results = (
            np.empty((len(self.classes.ends), kept)),
            np.empty(decided, np.intp),
            np.empty(min(decided, kept)),
        )
        quick = actions_only and n >= _FEW_ROWS
        usual = self.usual if len(loss) and not actions_only else _EMPTY
        rule = self.normalised, loss, TIE, program.own_actions(loss[:-1]) if quick else _EMPTY, usual
        ending = self._pass(self._columns(rows, known, trusting=True), n, rule, results)
        if ending == deciding.UNKNOWN_CATEGORY:
            ending = self._pass(self._columns(rows, known, trusting=False), n, rule, results)
        if ending > deciding.FAR_OUT:
            return None
        return results[0][:, :n].T, results[1][:n], results[2][:n], ending == deciding.FAR_OUT

    def _pass(self, columns: tuple[int, Ints, Floats, object], n: int, rule: Any, results: Any) -> int:
        def work(span: slice) -> int:
            return deciding.run(
                self.block, self.classes, (*columns[:3], span.start, span.stop), rule, results
            )

        if n <= 16 * LANES:
            return work(slice(0, n))
        triangles = 0 if len(self.block.slopes) else self.block.panels.size
        cost = triangles + (len(columns[1]) + 20) * (len(self.block.means) + 20)
        return max(in_parallel(work, shrinking_spans(n, 16 * LANES * max(1, _TASK // (16 * LANES * cost)))))

    def _columns(self, rows: Rows, known: _Recode, *, trusting: bool) -> tuple[int, Ints, Floats, object]:
        """The columns' origin and layout, the value that each counts from, and what keeps them in memory.

        While `trusting`, a column of numbers is read as it stands by a table of consecutive whole numbers.
        """
        array = rows.array
        key = None if array is None or not trusting else (array.dtype, array.strides, rows.names)
        if array is not None and (layout := self._layouts.get(key)):
            return tiles.address(array), *layout, array
        columns: list[NDArray[Any]] = []
        for name in self.numbers:
            column = rows.column(name)
            columns.append(rows.numbers(name) if isinstance(column, Coded) else tiles.readable(column))
        codes, zeros = [False] * len(columns), list(self.block.centre)
        for name, labels in self.tables.items():
            column = rows.column(name)
            low = 0 if labels is None else _lowest_of_range(labels)
            if trusting and low is not None and not isinstance(column, Coded):
                columns.append(tiles.readable(column))
            elif labels is None:
                columns.append(yes_or_no(rows, name))
            else:
                columns.append(
                    known(rows, [name]).labels(name).recode(labels)[0].astype(np.int32, copy=False)
                )
                low = None
            codes.append(low is None)
            zeros.append(low or 0)
        origin = 0 if array is None else tiles.address(array)
        layout = tiles.layout_of(columns, codes, origin), np.array(zeros, dtype=np.float64)
        if key and len(self._layouts) < 8 and all(np.may_share_memory(column, array) for column in columns):
            self._layouts[key] = layout  # Another array of this kind needs only its origin.
        return origin, *layout, columns


def compile_model(
    parts: Sequence[Independent],
    log_priors: Floats | None,
    calibration: Calibration | None,
    schema: Schema | None = None,
) -> Compiled | None:
    """The classes' densities for the kernel, or None if it does not cover them.

    With priors it gives posteriors, and without them log-likelihoods.
    """
    pieces = [piece for part in parts if (piece := _split(part))]
    if len(pieces) < len(parts) or any(set(piece[0]) != set(pieces[0][0]) for piece in pieces):
        return None
    numbers = pieces[0][0]
    runs = [[(w, _reordered(g, names, numbers)) for w, g in components] for names, components, _ in pieces]
    slope, offsets = (calibration.slope, calibration.offsets) if calibration else (1.0, [0.0] * len(parts))
    per_feature = np.array(offsets) / max(parts[0].dimension, 1)
    categories = categories_of(parts)
    tables = {name: _in_order(categories[name]) if name in categories else None for name in pieces[0][2]}
    entries = [np.zeros((len(parts), 1))]
    for name, labels in tables.items():
        p = np.array([[piece[2][name].get(label, 0.0) for label in labels or (0, 1)] for piece in pieces])
        entries.append(np.where(p > 0, slope * log(np.where(p > 0, p, 1)) + per_feature[:, None], -np.inf))
    sizes = np.array([table.shape[1] for table in entries], dtype=np.float64)
    constants = np.zeros(len(parts)) if log_priors is None else log_priors.copy()
    flag_slopes, flag_intercepts = program.flag_form([] if numbers else entries[1:], constants)
    block = _block([each for run in runs for each in run], len(parts), relative=log_priors is not None)
    classes = program.Classes(
        ends=np.cumsum([max(len(run), 1) for run in runs]),
        slope=float(slope),
        per_number=per_feature,
        constants=constants,
        entries=program.in_lanes(np.concatenate(entries, axis=1)),
        starts=sizes.cumsum()[:-1],
        lasts=sizes[1:] - 1,
        flag_slopes=flag_slopes,
        flag_intercepts=flag_intercepts,
        folded=program.folded(block, slope, constants + per_feature * len(numbers)),
    )
    ranges = [schema[name].usual for name in numbers] if schema else []
    usual = _EMPTY
    if any(ranges):
        usual = frozen(np.array([ends or (-np.inf, np.inf) for ends in ranges]) - block.centre[:, None])
    return Compiled(numbers, tables, block, classes, log_priors is not None, usual)


def _split(density: Independent) -> tuple[tuple[Name, ...], Gaussians, dict[Name, _Table]] | None:
    """One class's numeric features, their weighted Gaussians, and its tables."""
    numbers: tuple[Name, ...] = ()
    components: Gaussians = []
    tables: dict[Name, _Table] = {}
    for names, part in density.with_gaussians_joined().items():
        if len(own := part.probability_tables()) == len(names):
            tables.update(zip(names, own, strict=True))
        elif not numbers and (components := part.gaussians()):
            numbers = names
        else:
            return None
    return numbers, components, tables


def _reordered(gaussian: Gaussian, names: tuple[Name, ...], wanted: tuple[Name, ...]) -> Gaussian:
    return gaussian if names == wanted else gaussian.marginal(list(map(names.index, wanted)))


def _block(components: Gaussians, classes: int, *, relative: bool) -> program.Gaussians:
    """The Gaussian block. If only `relative` scores matter, a shared covariance takes the linear form."""
    if not components:
        return program.diagonal_block(np.zeros((classes, 0)), np.ones((classes, 0)), np.zeros(classes))
    gaussians = [gaussian for _, gaussian in components]
    means, variances = np.array([g.mean for g in gaussians]), np.array([g.variances for g in gaussians])
    constants = np.array([np.log(weight) - 0.5 * g.log_normaliser for weight, g in components])
    if all(g.cholesky is None for g in gaussians):
        block, spreads = program.diagonal_block(means, variances, constants), variances
    else:
        spreads = np.array([g.whitener for g in gaussians])
        block = program.full_block(means, variances, spreads, constants)
    shared = (spreads == spreads[0]).all()
    return program.with_linear_form(block, means, gaussians[0].whitener) if relative and shared else block


def _in_order(labels: tuple[Label, ...]) -> tuple[Label, ...]:
    return labels if any(isinstance(label, str) for label in labels) else tuple(sorted(labels))


def _lowest_of_range(labels: tuple[Label, ...]) -> int | None:
    """The first label, if the labels count up from it by ones."""
    first = labels[0]
    if isinstance(first, str) or not abs(first) < 2**31:
        return None
    return int(first) if labels == tuple(range(int(first), int(first) + len(labels))) else None

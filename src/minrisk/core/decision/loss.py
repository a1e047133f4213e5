"""What each action costs in each class."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any, Literal, TypeAlias

import numpy as np

from minrisk.core.base.arrays import Floats, frozen
from minrisk.core.base.display import Displayed, Table
from minrisk.core.base.errors import InputError, MinriskError, RowError, hint, listing
from minrisk.core.base.labels import FrozenMap, Label, Matcher, Name, distinct_labels, match_names
from minrisk.core.base.saveable import Saveable
from minrisk.core.decision.formula import Formula
from minrisk.core.decision.means import mean_formula
from minrisk.core.decision.parameters import Uncertain, parameter_value
from minrisk.core.rows.columns import check_index, is_instance, own_labels, shared_index
from minrisk.core.rows.table import Rows, check_formula_names

Cell: TypeAlias = float | Formula | Floats


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Loss(Displayed, Saveable):
    """The loss λ(action | class) of each action in each class.

    Parameters
    ----------
    table
        From action to class to loss. A cell is a number, a formula over the row's columns such as
        ``"0.75 * amount"``, or an array with one value a row. Gains are negative. Infinity forbids an
        action wherever that class is possible. A tie goes to the action listed first.
    parameters
        Numbers that the formulas use by name, such as ``{"lgd": 0.6}``. Any other name is a column.
        One that is uncertain is a SciPy distribution, or ``{"low": 0.3, "likely": 0.6, "high": 0.8}``.
        They are independent, and each cell stands for its mean over them.

    Attributes
    ----------
    actions, classes
        The labels, in the order given.
    columns
        The columns that the formulas use.
    parameters
        By name. One that is uncertain is its mean, which has the attribute `distribution`.

    Examples
    --------
    >>> mr.Loss({"approve": {"good": 0, "bad": "0.6 * amount"}, "decline": {"good": 100, "bad": 0}})
    Loss
      action   good           bad
      approve     0  0.6 * amount
      decline   100             0
    """

    saved_as = "loss"

    actions: tuple[Label, ...]
    classes: tuple[Label, ...]
    columns: tuple[str, ...]
    cells: tuple[tuple[Cell, ...], ...]  # By action, then class.

    parameters: Mapping[str, float]
    index: Any = None  # Of the cells that came as pandas Series.

    def __init__(
        self, table: Mapping[Any, Mapping[Any, Any]], *, parameters: Mapping[str, Any] | None = None
    ) -> None:
        if not (
            isinstance(table, Mapping) and table and all(isinstance(r, Mapping) and r for r in table.values())
        ):
            raise InputError(
                "A Loss takes a mapping from each action to a mapping from each class to a loss. "
                "For a matrix, use Loss.from_matrix."
            )
        actions, rows = distinct_labels(table, "actions"), list(table.values())
        classes = distinct_labels(rows[0], "classes")
        stated = []
        for action, row in zip(actions, rows, strict=True):
            keys = classes if tuple(row) == classes else _spellings(classes, row, f"The action {action!r}")
            stated.append(tuple(_cell(row[key], action, key) for key in keys))
        cells, values = stated, FrozenMap(dict[str, float]())
        if parameters is not None and len(parameters):
            values = _checked_parameters(parameters, [cell for row in stated for cell in row])
            cells = [
                tuple(
                    _cell(c, action, label, values) if isinstance(c, Formula) else c
                    for label, c in zip(classes, row, strict=True)
                )
                for action, row in zip(actions, stated, strict=True)
            ]
        columns = (
            name for row in cells for cell in row if isinstance(cell, Formula) for name in cell.columns
        )
        vars(self).update(actions=actions, classes=classes, columns=tuple(dict.fromkeys(columns)))
        vars(self).update(cells=tuple(cells), _stated=tuple(stated), parameters=values)
        vars(self)["index"] = shared_index(("loss's cells", cell) for row in rows for cell in row.values())

    @classmethod
    def zero_one(cls, classes: Iterable[Any]) -> "Loss":
        """One action for each class, which costs 0 when it is right and 1 when it is wrong."""
        labels = distinct_labels(classes, "classes")
        return cls({action: {label: float(label != action) for label in labels} for action in labels})

    @classmethod
    def from_matrix(
        cls,
        matrix: Any,
        *,
        actions: Iterable[Any],
        classes: Iterable[Any],
        rows_are: Literal["actions", "classes"],
    ) -> "Loss":
        """A loss from a matrix of cells. `rows_are` has no default, because both ways are common.

        Where a frame's rows or columns have labels, they are matched by those.
        """
        if rows_are not in ("actions", "classes"):
            raise InputError(f"`rows_are` is {rows_are!r}. Say 'actions' or 'classes'.")
        names, labels = distinct_labels(actions, "actions"), distinct_labels(classes, "classes")
        down, across = (names, labels) if rows_are == "actions" else (labels, names)
        grid = _grid(matrix)
        if len(grid) != len(down) or any(len(row) != len(across) for row in grid):
            raise InputError(
                f"With {len(names)} actions and {len(labels)} classes, and rows that are {rows_are}, "
                f"the matrix needs {len(down)} rows of {len(across)} cells. Check its shape and `rows_are`."
            )
        if is_instance(matrix, "pandas", "DataFrame") or is_instance(matrix, "polars", "DataFrame"):
            rows = _order(down, getattr(matrix, "index", None), "rows")
            columns = _order(across, matrix.columns, "columns")
            grid = [[grid[i][j] for j in columns] for i in rows]
        by_action = grid if rows_are == "actions" else zip(*grid, strict=True)
        return cls({a: dict(zip(labels, row, strict=True)) for a, row in zip(names, by_action, strict=True)})

    def with_reject(self, cost: Any, name: Label = "reject") -> "Loss":
        """This loss and one more action, which costs the same in every class."""
        distinct_labels([*self.actions, name], "actions")
        return Loss(
            {**self.with_series(), name: dict.fromkeys(self.classes, cost)}, parameters=self.parameters
        )

    def with_parameters(self, /, **values: Any) -> "Loss":
        """This loss with other values for some parameters. A name that stood for a column becomes one.

        Examples
        --------
        >>> loss = mr.Loss({"lend": {"bad": "lgd * 1000"}}, parameters={"lgd": 0.6})
        >>> loss.with_parameters(lgd=0.45).matrix()
        array([[450.]])
        """
        kept = self.parameters.keys() - match_names(list(self.parameters), values).keys()
        return Loss(
            self.with_series(), parameters={k: v for k, v in self.parameters.items() if k in kept} | values
        )

    @property
    def uncertain(self) -> dict[str, Uncertain]:
        """The parameters that have distributions."""
        return {name: value for name, value in self.parameters.items() if isinstance(value, Uncertain)}

    def needs(self, present: Sequence[Name]) -> dict[str, tuple[str, ...] | None]:
        """For each column of the formulas, the text that it is compared with, or None for numbers."""
        check_formula_names(self.columns, present)
        pairs = [
            pair for row in self.cells for cell in row if isinstance(cell, Formula) for pair in cell.labels
        ]
        return {
            name: tuple(dict.fromkeys(text for of, text in pairs if of == name)) or None
            for name in self.columns
        }

    def matrix(self, classes: Sequence[Label] | None = None) -> Floats:
        """The cells as an array (actions, classes), with the classes in the order given."""
        numbers = (self if classes is None else aligned(self, tuple(classes))).numbers
        if numbers is None:
            raise InputError(
                "This needs a loss whose cells are all numbers, but some differ by row. "
                "Put typical values in their place."
            )
        return numbers

    @cached_property
    def numbers(self) -> Floats | None:
        """The matrix, unless a cell differs by row."""
        fixed = all(isinstance(cell, float) for row in self.cells for cell in row)
        return frozen(np.array(self.cells)) if fixed else None

    @cached_property
    def kernel_matrix(self) -> Floats | None:
        """The matrix above a row of each class's greatest gain, if all cells are finite numbers."""
        if self.numbers is None or np.isinf(self.numbers).any():
            return None
        return frozen(np.vstack([self.numbers, greatest_gains(self.numbers)]))

    @property
    def has_arrays(self) -> bool:
        """Whether some cell lists its values, and so suits one table alone."""
        return any(isinstance(cell, np.ndarray) for row in self.cells for cell in row)

    def __reduce__(self) -> Any:
        """For a loss with arrays, which has no document. They are frozen again."""
        return partial(Loss, parameters=self.parameters), (self.with_series(),)

    def for_any_table(self) -> "Loss":
        """The loss itself, unless it lists the costs of particular rows."""
        if self.has_arrays:
            raise InputError(
                "A loss with an array for a cell works only in memory, for one table. "
                "Name a column of the rows in the cell."
            )
        return self

    def as_mapping(self) -> dict[Label, dict[Label, Cell]]:
        """The cells as they were stated, with the parameters' names still in them."""
        rows = zip(self.actions, vars(self)["_stated"], strict=True)
        return {action: dict(zip(self.classes, row, strict=True)) for action, row in rows}

    def with_series(self) -> dict[Label, dict[Label, Any]]:
        """`as_mapping`, with the arrays under any index that they came with."""
        table: dict[Label, dict[Label, Any]] = self.as_mapping()
        if self.index is not None:
            import pandas as pd

            for row in table.values():
                listed = [label for label, cell in row.items() if np.shape(cell) == self.index.shape]
                row.update({label: pd.Series(row[label], self.index) for label in listed})
        return table

    def check_order(self, index: Any) -> None:
        """Refuse rows that have the index of its cells in another order."""
        check_index(index, self, "loss's cells")

    def take(self, index: Any) -> "Loss":
        """The loss for some of the rows, where cells are arrays."""
        if not self.has_arrays:
            return self
        table = self.as_mapping()
        for row in table.values():
            row.update({label: cell[index] for label, cell in row.items() if isinstance(cell, np.ndarray)})
        return Loss(table, parameters=self.parameters)

    def cell_values(self, action: int, label: int, n: int, rows: Rows | None) -> float | Floats:
        """One cell for n rows: a number, or one a row."""
        cell = self.cells[action][label]
        place = _place(self.actions[action], self.classes[label])
        if isinstance(cell, np.ndarray) and len(cell) != n:
            raise InputError(f"{place} has {len(cell):,} values, but there are {n:,} rows. Give one a row.")
        if not isinstance(cell, Formula):
            return cell
        if rows is None:
            raise InputError(f"{place} uses {listing(cell.columns)}. Pass those columns as `rows`.")
        values = cell.evaluate(rows.numbers, rows.labels)
        if not (usable := values > -np.inf).all():
            row = int(usable.argmin())
            blank = [name for name in cell.columns if not rows.observed(name)[row]]
            raise RowError(
                f"{place}, {cell.text!r}, has no value in ",
                row,
                f", where {f'{listing(blank)} is missing' if blank else f'it gives {values[row]}'}. "
                "Fill in or correct the row, or leave it out.",
            )
        return values

    def _tables(self) -> list[Table]:
        def shown(cell: Cell) -> object:
            return cell.text if isinstance(cell, Formula) else cell if isinstance(cell, float) else "by row"

        rows = [[action, *map(shown, row.values())] for action, row in self.as_mapping().items()]
        where = ", ".join(
            f"{name} = {value:g}{' on average' * isinstance(value, Uncertain)}"
            for name, value in self.parameters.items()
        )
        return [Table(f"Loss, with {where}" if where else "Loss", ["action", *self.classes], rows)]


def greatest_gains(matrix: Floats) -> Floats:
    """For each class, the most that any action gains in it, or 0."""
    return np.asarray(-matrix.min(axis=0, initial=0))


def aligned(loss: Loss | None, classes: tuple[Label, ...]) -> Loss:
    """The loss with exactly these classes, in this order. No loss means zero-one loss."""
    if loss is None:
        return _zero_one(*classes)
    if not isinstance(loss, Loss):
        raise InputError(
            f"The loss is a {type(loss).__name__}. Make a Loss with Loss(...), Loss.from_matrix or read_loss."
        )
    if loss.classes == classes:
        return loss
    # Deciding row after row must not rebuild the table every time.
    known, reordered = vars(loss).get("_reordered", ((), loss))
    if known != classes:
        keys = _spellings(classes, loss.classes, "The loss")
        reordered = Loss(
            {a: dict(zip(classes, map(row.get, keys), strict=True)) for a, row in loss.with_series().items()},
            parameters=loss.parameters,
        )
        vars(loss)["_reordered"] = classes, reordered
    return reordered  # type: ignore[no-any-return]


@lru_cache(maxsize=8, typed=True)
def _zero_one(*classes: Label) -> Loss:
    return Loss.zero_one(classes)


def _checked_parameters(stated: Mapping[str, Any], cells: Sequence[Cell]) -> FrozenMap[str, float]:
    """The values under the formulas' spellings of their names."""
    if not hasattr(stated, "items"):
        raise InputError("`parameters` takes a mapping from names to numbers, such as {'lgd': 0.6}.")
    names = list(dict.fromkeys(name for cell in cells if isinstance(cell, Formula) for name in cell.columns))
    matcher, values = Matcher(names), dict[str, float]()
    for name, value in stated.items():
        own = names[matcher.index(name, "names in the loss's formulas")]
        values[own] = parameter_value(name, value)
    return FrozenMap(values)


def _spellings(classes: tuple[Label, ...], stated: Iterable[Any], whose: str) -> list[Any]:
    """How each class is spelled among the stated labels, which must name all the classes and no more."""
    found = match_names(classes, stated)
    lacking = [label for label in classes if label not in found]
    if others := [label for label in stated if label not in found.values()]:
        twice = Matcher(classes).find(others[0]) is not None
        raise InputError(
            f"{whose} has a cost for {listing(others)}, {'a second time' if twice else 'which is no class'}. "
            f"The classes are {listing(classes)}.{hint(others[0], lacking)}"
        )
    if lacking:
        raise InputError(f"{whose} has no cost for {listing(lacking)}. Give one for every class.")
    return [found[label] for label in classes]


def _grid(matrix: Any) -> list[list[Any]]:
    """The cells row by row, or none if this is no matrix."""
    try:
        rows = np.asarray(matrix) if hasattr(matrix, "__array__") else matrix
        return [[] if isinstance(row, str | Mapping) else list(row) for row in rows]
    except TypeError:
        return []


def _order(wanted: tuple[Label, ...], axis: Any, what: str) -> list[int]:
    """Where each label stands along a frame's axis. One without labels is in order already."""
    if axis is None or (stated := own_labels(axis)) is None:
        return list(range(len(wanted)))
    if len(found := match_names(wanted, stated)) < len(wanted):
        raise InputError(
            f"The frame's {what} are {listing(stated)}, but should be {listing(wanted)}. "
            "Check `rows_are`, or pass an array to read the cells by their places."
        )
    return [stated.index(found[label]) for label in wanted]


def _place(action: object, label: object) -> str:
    return f"The loss of {action!r} in class {label!r}"


def _cell(value: Any, action: object, label: object, parameters: Mapping[str, float] | None = None) -> Cell:
    if isinstance(value, str) or parameters:
        try:
            value = mean_formula(value, parameters) if parameters else Formula.parse(value)
        except MinriskError as error:
            raise type(error)(f"{_place(action, label)}: {error}") from None
    if isinstance(value, Formula):
        if value.columns:
            return value
        value = value.evaluate(str)
    if type(value) is float and value > -np.inf:
        return value
    try:
        numbers = np.array(np.nan if np.iscomplexobj(value) else value, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        numbers = np.array(np.nan)
    if numbers.ndim > 1 or not (numbers > -np.inf).all():
        raise InputError(
            f"{_place(action, label)} is missing, not a number, or an infinite gain. "
            "Give a number, a formula, or an array with one number a row."
        )
    return frozen(numbers) if numbers.ndim else float(numbers)

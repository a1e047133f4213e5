"""A frame's columns standing in for a matrix, so that their moments can be found without a copy."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minrisk.arrays import Floats


class Columns:
    """Of shape (rows, columns). A slice of rows is a `Columns` again, and any other choice is an array."""

    def __init__(self, columns: Sequence[Floats]) -> None:
        self.columns = columns
        self.shape = len(columns[0]), len(columns)
        self.size = self.shape[0] * self.shape[1]

    @staticmethod
    def suit(column: object) -> bool:
        return isinstance(column, np.ndarray) and column.dtype == np.float64 and column.flags.c_contiguous

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Any:
        picked = [column[rows] for column in self.columns]
        return Columns(picked) if isinstance(rows, slice) else np.array(picked).T

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.columns, dtype=dtype).T

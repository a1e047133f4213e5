"""All that one pass over the rows must keep. The statistics of two chunks add up to those of both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from minrisk.arrays import Floats, Ints
from minrisk.columns import Coded, Kind
from minrisk.errors import InputError, TooLargeError, listing
from minrisk.labels import Label, Name
from minrisk.learning.cases import Cases, positions, read_cases, union
from minrisk.learning.chunks import Chunk, Layout
from minrisk.learning.moments import Moments, moments_of, observed_moments
from minrisk.learning.options import MOST_CATEGORIES, MOST_CLASSES, MOST_PARAMETERS, Options
from minrisk.learning.sample import Sample

_SAMPLE_ROWS = 20_000
_SAMPLE_CELLS = 2**23
_SMALL_SAMPLE_ROWS = 4096
_HUGE = 1e140


@dataclass(frozen=True, eq=False)
class Tally:
    """The weight of each category in each class. Past the limits it overflows, and keeps none."""

    values: tuple[Label, ...]
    counts: Floats  # (classes, values)
    rows: int  # In which the column was observed.
    kind: Kind
    overflowed: bool = False

    @classmethod
    def of(cls, column: Coded, cases: Cases) -> "Tally":
        classes, width = len(cases.labels.values), len(column.values) + 1
        rows = int(np.count_nonzero(column.codes >= 0))
        if _overflows(classes, len(column.values)):
            return cls((), np.zeros((classes, 0)), rows, column.kind, overflowed=True)
        cells = cases.labels.codes * np.intp(width) + column.codes + 1
        counts = np.bincount(cells, cases.weights, classes * width).reshape(classes, width)
        return cls(column.values, counts[:, 1:].astype(np.float64), rows, column.kind)

    def __add__(self, other: "Tally") -> "Tally":
        values, rows = union(self.values, other.values), self.rows + other.rows
        if self.overflowed or other.overflowed or _overflows(len(self.counts), len(values)):
            return Tally((), self.counts[:, :0], rows, self.kind, overflowed=True)
        counts = np.pad(self.counts, [(0, 0), (0, len(values) - len(self.values))])
        counts[:, positions(other.values, values)] += other.counts
        return Tally(values, counts, rows, self.kind)

    def placed(self, at: Ints, classes: int) -> "Tally":
        return replace(self, counts=_placed(self.counts, at, classes))


@dataclass(frozen=True, eq=False)
class Statistics:
    """What some chunks showed. Classes are in the order first seen."""

    layout: Layout
    classes: tuple[Label, ...]
    weights: Floats  # (classes,)
    rows: int  # That have a label and a weight.
    unlabelled: int
    numeric: tuple[Name, ...]
    complete: Moments  # (classes,), of the rows that have every number
    partial: Moments  # (classes, numeric), of each number in the other rows
    incomplete: int  # How many those other rows are.
    tallies: Mapping[Name, Tally]
    sample: Sample

    def __add__(self, other: "Statistics") -> "Statistics":
        if differing := set(self.layout.columns) ^ set(other.layout.columns):
            raise InputError(
                f"Only some of the chunks have the column {listing(sorted(differing, key=str))}. "
                "Give them all the same columns, or choose columns with `features`."
            )
        classes = union(self.classes, other.classes)
        tabled = tuple({**self.tallies, **other.tallies})
        numeric = tuple(name for name in self.numeric if name not in tabled)
        _check_size(len(classes), len(numeric))
        a, b = self.arranged(classes, numeric, tabled), other.arranged(classes, numeric, tabled)
        return replace(
            a,
            weights=a.weights + b.weights,
            rows=a.rows + b.rows,
            unlabelled=a.unlabelled + b.unlabelled,
            complete=a.complete + b.complete,
            partial=a.partial + b.partial,
            incomplete=a.incomplete + b.incomplete,
            tallies={name: a.tallies[name] + b.tallies[name] for name in tabled},
            sample=a.sample + b.sample,
        )._within_limits()

    def arranged(
        self, classes: tuple[Label, ...], numeric: tuple[Name, ...], tabled: Sequence[Name]
    ) -> "Statistics":
        """The statistics of these columns, for these classes in this order."""
        tallies = {name: self.tallies.get(name) or self._blank_tally(name) for name in tabled}
        found = replace(self, tallies=tallies)
        if numeric != self.numeric:
            kept = positions(numeric, self.numeric)
            complete, partial = self.complete.select(kept), self.partial[:, kept]
            found = replace(found, numeric=numeric, complete=complete, partial=partial)
        if classes == self.classes:
            return found
        at, count = positions(self.classes, classes), len(classes)
        return replace(
            found,
            classes=classes,
            weights=_placed(self.weights, at, count),
            complete=found.complete.placed(at, count),
            partial=found.partial.placed(at, count),
            tallies={name: tally.placed(at, count) for name, tally in tallies.items()},
        )

    @property
    def observed(self) -> Moments:
        """The moments of each number wherever it was observed, in groups of (classes, numeric)."""
        return self.complete.by_feature() + self.partial

    def _blank_tally(self, name: Name) -> Tally:
        if self.observed.count[:, self.numeric.index(name)].any():
            raise InputError(
                f"Column {name!r} holds numbers in one chunk but labels in another. "
                "Give it one type, or name it in `categorical`."
            )
        return Tally((), np.zeros((len(self.classes), 0)), 0, "text")

    def _within_limits(self) -> "Statistics":
        for name, tally in self.tallies.items():
            if tally.overflowed and name in self.layout.asked:
                most = min(MOST_CATEGORIES, MOST_PARAMETERS // len(self.classes))
                raise TooLargeError(
                    f"Column {name!r} has more than {most:,} categories, which is the limit. "
                    "Group its values, or leave it out."
                )
        return self


def summarise(chunk: Chunk, options: Options) -> tuple[Statistics, Cases]:
    """The statistics of a chunk, and the rows of it that EM would need to see again."""
    cases, unlabelled = read_cases(chunk)
    classes, codes = cases.labels.values, cases.labels.codes
    _check_size(len(classes), len(cases.numeric))
    complete, partial, incomplete = split_moments(cases)
    weights = complete.count + np.bincount(incomplete.labels.codes, incomplete.weights, len(classes))
    counts = weights.astype(np.intp) if cases.weights is None else np.bincount(codes, minlength=len(classes))
    size = _sample_size(len(chunk.rows.names), options)
    statistics = Statistics(
        layout=chunk.layout,
        classes=classes,
        weights=weights,
        rows=len(cases),
        unlabelled=unlabelled,
        numeric=cases.numeric,
        complete=complete,
        partial=partial,
        incomplete=len(incomplete),
        tallies={name: Tally.of(column, cases) for name, column in cases.categories.items()},
        sample=Sample.draw(cases, counts, chunk.start, size, options.seed),
    )
    kept = incomplete if options.components == 1 else replace(cases, categories={})
    return statistics._within_limits(), kept


def split_moments(cases: Cases) -> tuple[Moments, Moments, Cases]:
    """The moments of the complete rows; those of each number in the other rows; and those other rows."""

    def moments(some: Cases) -> Moments:
        return moments_of(some.numbers, some.labels.codes, classes, some.weights)

    cases, classes = replace(cases, categories={}), len(cases.labels.values)
    # Sums over all rows are finite unless there are holes, so complete data needs no pass to check it.
    if np.isfinite(cases.numbers[:64]).all() and np.isfinite((complete := moments(cases)).scatter).all():
        return complete, Moments.empty((classes, len(cases.numeric)), 1), cases[np.arange(0)]
    x = cases.numbers
    if max(np.fmax.reduce(x, axis=None, initial=0), -np.fmin.reduce(x, axis=None, initial=0)) > _HUGE:
        row, column = np.argwhere(np.abs(x) > _HUGE)[0]
        raise InputError(
            f"Column {cases.numeric[column]!r} holds {x[row, column]:g}, which is infinite or too large to "
            "square. Correct the value, or mark it as not observed with NaN or an empty cell."
        )
    holes = cases.incomplete
    complete, rest = moments(cases[~holes]), cases[holes]
    return complete, observed_moments(rest.numbers, rest.labels.codes, classes, rest.weights), rest


def _sample_size(columns: int, options: Options) -> int:
    wanted = _SAMPLE_ROWS if options.learns_from_sample else max(_SMALL_SAMPLE_ROWS, 256 * columns)
    return min(wanted, _SAMPLE_ROWS, _SAMPLE_CELLS // max(columns, 1))


def _placed(values: Floats, at: Ints, length: int) -> Floats:
    wider = np.zeros((length, *values.shape[1:]))
    wider[at] = values
    return wider


def _overflows(classes: int, categories: int) -> bool:
    return categories > MOST_CATEGORIES or classes * categories > MOST_PARAMETERS


def _check_size(classes: int, numbers: int) -> None:
    if classes > MOST_CLASSES:
        raise TooLargeError(
            f"The target has {classes:,} different values or more, and the limit is {MOST_CLASSES:,} "
            "classes. If it is a measurement, cut it into a few bands; or check that it is the right column."
        )
    if classes * numbers**2 > MOST_PARAMETERS:
        raise TooLargeError(
            f"The covariances of {numbers:,} numeric columns in {classes:,} classes would pass the limit of "
            f"{MOST_PARAMETERS:,} numbers. Choose fewer columns with `features`."
        )

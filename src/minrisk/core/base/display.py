"""Small tables as text and HTML, for `repr`, notebooks and the terminal."""

import html
import numbers
import re
import sys
import textwrap
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

if TYPE_CHECKING:
    import polars as pl
    from rich.progress import Progress

_Item = TypeVar("_Item")

_bars: "list[Progress]" = []  # The display that is open, if any. A terminal has room for only one.

# Control characters, and the marks that reorder text, could forge what a terminal shows.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    r"""Text with its control characters spelled out.

    >>> print(printable("red\x1b[31m"))
    red\x1b[31m
    """
    return _UNPRINTABLE.sub(lambda found: ascii(found.group())[1:-1], str(text))


def cell_text(value: object) -> str:
    """A value as a table shows it: floats to four significant digits, None as a blank."""
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value + 0.0:.4g}"
    return printable(value)


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(letter) else 2 if unicodedata.east_asian_width(letter) in "WF" else 1
        for letter in text
    )


@dataclass(frozen=True)
class Table:
    """A titled table. Without a header or rows it is just a line of text.

    >>> print(Table("Priors", ["class", "prior"], [["salmon", 2 / 3], ["sea bass", 1 / 3]]).text())
    Priors
      class      prior
      salmon    0.6667
      sea bass  0.3333
    """

    title: str = ""
    header: Sequence[object] = ()
    rows: Sequence[Sequence[object]] = ()

    def _grid(self) -> list[list[str]]:
        return [[cell_text(cell) for cell in row] for row in (self.header, *self.rows) if len(row)]

    def _numeric(self) -> list[bool]:
        """For each column, whether it holds numbers, which align to the right."""
        columns = list(zip(*self.rows, strict=True)) or [()] * len(self.header)
        return [any(isinstance(cell, numbers.Real) for cell in column) for column in columns]

    def text(self) -> str:
        grid, numeric = self._grid(), self._numeric()
        widths = [max(map(_width, column)) for column in zip(*grid, strict=True)]
        lines = [printable(self.title)] if self.title else []
        for row in grid:
            padding = (" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True))
            cells = (
                pad + cell if right else cell + pad
                for cell, pad, right in zip(row, padding, numeric, strict=True)
            )
            lines.append(("  " + "  ".join(cells)).rstrip())
        return "\n".join(lines)

    def html(self) -> str:
        sides = ["right" if right else "left" for right in self._numeric()]
        lines = []
        for number, row in enumerate(self._grid()):
            tag = "th" if number == 0 and len(self.header) else "td"
            cells = (
                f'<{tag} style="text-align:{side}">{html.escape(cell)}</{tag}>'
                for cell, side in zip(row, sides, strict=True)
            )
            lines.append(f"<tr>{''.join(cells)}</tr>")
        title = f"<p><strong>{html.escape(printable(self.title))}</strong></p>" if self.title else ""
        return title + (f"<table>{''.join(lines)}</table>" if lines else "")


def paragraph(text: str) -> Table:
    """Sentences, wrapped for a terminal."""
    first, *rest = textwrap.wrap(text, 100)
    return Table(first, (), [[line] for line in rest])


class Displayed:
    """Gives a value its `repr` and its notebook display from one list of tables."""

    def _tables(self) -> list[Table]:
        raise NotImplementedError

    def __post_init__(self) -> None:
        """Values are frozen, and so are the arrays that they hold."""
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray) and value.flags.writeable:
                vars(self)[name] = view = value.view()
                view.flags.writeable = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        Displayed.__post_init__(self)

    def __repr__(self) -> str:
        return "\n".join(table.text() for table in self._tables())

    def _repr_html_(self) -> str:
        # The classes keep MathJax from reading a label's dollar signs as mathematics.
        tables = "".join(table.html() for table in self._tables())
        return f'<div class="tex2jax_ignore mathjax_ignore">{tables}</div>'


def tables_of(value: Displayed) -> list[Table]:
    return value._tables()  # noqa: SLF001  (private only to keep it out of every result's attributes)


def plus_or_minus(uncertainty: float) -> str:
    """What follows a simulated number, and nothing for an exact one."""
    return f" ± {uncertainty:.2g}" if uncertainty else ""


def frame_of(table: Table) -> "pl.DataFrame":
    import polars as pl

    columns = list(zip(*table.rows, strict=True)) or [()] * len(table.header)
    named = zip(map(str, table.header), columns, strict=True)
    return pl.DataFrame([pl.Series(name, column, strict=False, nan_to_null=True) for name, column in named])


def progress(items: Sequence[_Item], title: str) -> Iterator[_Item]:
    """The items, with a bar on standard error while they last, if it is a terminal and there are several."""
    if len(items) < 2:
        yield from items
        return
    with working(title, len(items)) as advance:
        for item in items:
            yield item
            advance()


@contextmanager
def working(title: str, steps: int | None = None) -> Iterator[Callable[[], None]]:
    """A bar on a terminal, below any others, and a call that advances it. With no `steps` it pulses."""
    if not (bars := next(iter(_bars), None)) and not (sys.stderr and sys.stderr.isatty()):
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    with ExitStack() as stack:
        if bars is None:
            columns = *Progress.get_default_columns(), TimeElapsedColumn()
            bars = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
            _bars.append(stack.enter_context(bars))
            stack.callback(_bars.remove, bars)
        task = bars.add_task(title, total=steps)
        stack.callback(bars.remove_task, task)
        yield lambda: bars.advance(task)

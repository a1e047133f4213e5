"""`-o` for a result: a table, a figure or a page, by the file's suffix."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from minrisk.batch.source import check_output
from minrisk.cli.output import tell
from minrisk.core.base.files import replacing
from minrisk.tables.writing import output_format, write_table

if TYPE_CHECKING:
    import polars as pl

_FIGURES = (".png", ".svg", ".pdf")
_PAGES = (".html", ".htm")


def is_figure(path: Path) -> bool:
    return path.suffix.lower() in _FIGURES


def check_outputs(paths: Sequence[Path], inputs: Sequence[str | Path | None], *, pages: bool = False) -> None:
    for path in paths:
        check_output(path, inputs)
        if path.suffix.lower() not in (_FIGURES + _PAGES if pages else _FIGURES):
            output_format(path)


def save_result(paths: Sequence[Path], table: "pl.DataFrame", figure: str, result: Any) -> None:
    """`figure` names the function in `minrisk.plot` that draws the result."""
    for path in paths:
        if is_figure(path):
            from minrisk import plot
            from minrisk.plot.canvas import sheet

            ax = getattr(plot, figure)(result, ax=sheet())
            with replacing(path) as draft:
                ax.figure.savefig(draft, format=path.suffix[1:].lower(), dpi=150)
        elif path.suffix.lower() in _PAGES:
            from minrisk.reporting.report import write_report

            write_report(result, path)
        else:
            write_table([table], path)
        tell(f"Saved {path}")

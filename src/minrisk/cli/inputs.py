"""From a command's arguments to the models, losses and tables that they name."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from minrisk.cli.options import AS_FOUND, Fitting, Reading, names, numbers_by_name
from minrisk.cli.output import progress
from minrisk.decision.loss import Loss, aligned
from minrisk.errors import InputError, listing
from minrisk.formats.files import load_with_loss
from minrisk.labels import Label, match_names
from minrisk.models.base import BaseModel

if TYPE_CHECKING:
    import polars as pl

    from minrisk.formats.tables.cells import TableFile
    from minrisk.formats.tables.conversion import Part
    from minrisk.formats.tables.planning import Conventions, Survey

Data = str | Sequence[str]


def load_problem(
    path: str | Path, *, target: str | None = None, loss: str | Path | None = None, priors: Sequence[str] = ()
) -> tuple[BaseModel, Loss | None]:
    """A model or a network's model of `target`, under any stated priors, and the named or its own loss."""
    thing, own_loss = load_with_loss(path)
    model = as_model(thing, str(path), target)
    if priors:
        model = model.with_priors(numbers_by_name(priors, "--priors"))
    if loss is not None:
        return model, load_loss(loss, model.classes)
    return model, own_loss and aligned(own_loss, model.classes)


def as_model(thing: Any, source: str, target: str | None, **options: float) -> BaseModel:
    """A loaded model as it is, or a network's model of the target under the options of `Network.model`."""
    if isinstance(thing, BaseModel):
        return thing
    if not (hasattr(thing, "nodes") and hasattr(thing, "model")):
        raise InputError(f"{source} holds {sort_of(thing)}. Name a model or a belief network.")
    if target is None:
        raise InputError(
            f"{source} is a network. Name the class with --target: one of {listing(thing.nodes)}."
        )
    model: BaseModel = thing.model(target, **options)
    return model


def sort_of(thing: object) -> str:
    """What a file held, in words, such as "an influence diagram"."""
    words = re.sub("(?<=[a-z])(?=[A-Z])", " ", type(thing).__name__).lower()
    return f"{'an' if words[0] in 'aeiou' else 'a'} {words}"


def load_loss(path: str | Path, classes: Sequence[Label] | None, reading: Reading = AS_FOUND) -> Loss:
    """The loss in a file. The options for the data serve it too, but only if it cannot be read without."""
    from minrisk.formats.tables.losses import read_loss

    encoding = reading.encoding if reading.encoding and not _is_utf8(Path(path)) else None
    try:
        return read_loss(path, classes=classes, encoding=encoding)
    except InputError as error:
        sheet = reading.sheet if "--sheet" in str(error) else None
        decimal = reading.decimal if "--decimal" in str(error) else None
        if sheet is None and decimal is None:
            raise
    return read_loss(path, classes=classes, encoding=encoding, sheet=sheet, decimal=decimal)


def _is_utf8(path: Path) -> bool:
    return path.is_file() and "\ufffd" not in path.read_bytes().decode(errors="replace")


def check_output(path: Path | None, inputs: Sequence[str]) -> None:
    """Refuse, before any long work, a file that could not be written or that would replace an input."""
    if path is None:
        return
    if path.is_dir() or not path.parent.is_dir():
        cause = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
        raise InputError(f"Cannot write {path}: {cause}. Name a file in a folder that exists.")
    if path.is_file() and any(Path(name).is_file() and path.samefile(name) for name in inputs):
        raise InputError(f"Writing {path} would replace the input. Name another file.")


@contextmanager
def opened(data: Data, reading: Reading, expected: Sequence[object]) -> Iterator[list["TableFile"]]:
    """The tables that the arguments name. `expected` names help to find the header and the sheet."""
    from minrisk.formats.tables.layout import Hints
    from minrisk.formats.tables.sources import open_tables

    for word in () if isinstance(data, str) else data[1:]:
        if not re.search(r"[/\\*?[]|\.[A-Za-z]", word) and not Path(word).exists():
            raise InputError(
                f"There is no file {word}. If it belongs to an option, put commas between that option's "
                "values, and quotes around any with spaces."
            )
    # A lone number is more likely a column's position than its name.
    hints = Hints(
        [str(name) for name in expected if len(expected) > 1 or not str(name).lstrip("-").isdigit()]
    )
    with open_tables(data, hints, sheet=reading.sheet, encoding=reading.encoding) as tables:
        yield tables


def conventions(reading: Reading, table: "TableFile", categorical: Sequence[str] = ()) -> "Conventions":
    from minrisk.formats.tables.planning import Conventions

    missing: dict[str | None, tuple[str, ...]] = {}
    for stated in reading.missing:
        column, _, marker = stated.rpartition("=")
        missing[column or None] = (*missing.get(column or None, ()), marker.strip())
    return Conventions(reading.decimal, missing, categorical, names(reading.numeric, table.names))


@dataclass(frozen=True)
class Training:
    """Labelled rows that are ready to be read, and what to pass to `fit` with them."""

    parts: list["Part"]
    target: str
    options: dict[str, Any]


def training(
    tables: Sequence["TableFile"],
    target: str,
    fitting: Fitting,
    reading: Reading,
    extra: Sequence[str] = (),
    survey: "Survey | None" = None,
) -> Training:
    """Survey the columns that a fit will use, and the `extra` numeric ones. Others may hold anything."""
    from minrisk.formats.tables.planning import find_column, infer, refuse_twins, survey_in_turn

    first = tables[0]

    def columns(stated: Sequence[str]) -> list[str]:
        return [find_column(name, first, by_position=True) for name in names(stated, first.names)]

    target = find_column(target, first, by_position=True)
    weights = fitting.weights and find_column(fitting.weights, first, by_position=True)
    features, ignore, categorical = map(columns, (fitting.features, fitting.ignore, fitting.categorical))
    refuse_twins(first, [target, *features])
    special = {target, weights, *(find_column(name, first) for name in extra)}
    used = [
        name
        for name in first.names
        if name in special or (name in (features or first.names) and name not in ignore)
    ]
    parts = infer(
        tables,
        used,
        conventions(reading, first, categorical),
        labels=[target],
        survey=survey or partial(survey_in_turn, watch=partial(progress, title="Surveying")),
    )
    options = vars(fitting) | {
        "features": features or None,
        "ignore": [name for name in ignore if name in used],
        "categorical": [name for name in categorical if name in used and name != target],
        "priors": numbers_by_name(fitting.priors, "--priors") or None,
        "smoothing": 1 if fitting.smoothing is None else fitting.smoothing,
        "weights": weights,
    }
    return Training(parts, target, options)


def model_parts(
    model: Any,
    tables: Sequence["TableFile"],
    reading: Reading,
    *,
    target: str | None = None,
    extra: Sequence[str] = (),
) -> list["Part"]:
    """Parts that read a model's or a network's columns, a column of its classes, and `extra` numbers."""
    from minrisk.formats.tables.needs import needs_of
    from minrisk.formats.tables.planning import prescribe

    present = tables[0].names
    needs = dict(needs_of(model, present))
    spelling = {column: name for name, column in match_names(list(needs), present).items()}
    for name, column in match_names(extra, present).items():
        needs[spelling.setdefault(column, name)] = None
    needs |= {name: None for name in extra if not match_names([name], present)}
    if target is not None:
        needs[spelling.get(target, target)] = model.classes
    if hasattr(getattr(model, "network", model), "nodes"):  # A network warns of names that nearly match.
        needs = {**{name: () for name in present if name not in spelling and name != target}, **needs}
    return prescribe(tables, needs, conventions(reading, tables[0]))


def model_frame(
    model: Any, data: Data, reading: Reading, *, target: str | None = None, extra: Sequence[str] = ()
) -> tuple["pl.DataFrame", str | None]:
    """The columns of `model_parts` in memory, and the target's name among them."""
    from minrisk.formats.tables.planning import find_column
    from minrisk.formats.tables.reading import gathered

    with opened(data, reading, [*model.features, *extra]) as tables:
        column = target and find_column(target, tables[0], by_position=True)
        parts = model_parts(model, tables, reading, target=column, extra=extra)
        return gathered(parts), next(
            (rule.name for rule in parts[0].conversions if rule.column == column), None
        )

"""The part of the page that follows the reader's edits: its fields, and what its script needs."""

from collections.abc import Iterator
from typing import Any

from minrisk.core.base.labels import match_names
from minrisk.core.decision.formula import Formula
from minrisk.core.decision.loss import Cell
from minrisk.plot.lettering import feature_text
from minrisk.reporting.blocks import Block, Editor, Field, Note
from minrisk.reporting.cost import Costs
from minrisk.reporting.packing import packed
from minrisk.reporting.sample import sample_for
from minrisk.reporting.subject import Subject
from minrisk.reporting.wording import chance

MOST_FIELDS = 4096
_SCORE_CUTS = (
    "Under other shares, the chance above is not {} itself. For the cut-offs on that, save the loss file "
    "and make the page again with it. With --scores, add --trained-priors."
)


def editor_blocks(subject: Subject, costs: Costs | None) -> Iterator[Block]:
    """Without `costs` there is no sample, and edits move only the cut-offs and the case."""
    loss = subject.loss
    if not subject.rule.is_bayes:
        yield "Other costs or shares would break this rule's guarantee. Make a new rule to try them."
        return
    if (fields := len(loss.actions) * len(loss.classes)) > MOST_FIELDS:
        yield f"The loss has {fields:,} cells, and a page can edit no more than {MOST_FIELDS:,}."
        return
    data, notes = stated_numbers(subject) | {"sample": None, "file": _file(subject)}, []
    if costs is not None:
        sample = sample_for(subject, costs)
        data["sample"], notes = sample.page_data(subject, costs), [Note(sample.origin)]
    if subject.model.value_range is not None:
        notes.append(Note(_SCORE_CUTS.format(feature_text(subject.features[0]))))
    if (grid := subject.line) is not None:
        data["line"] = {"places": packed(grid.places), "logs": packed(grid.logs), "digits": grid.digits}
    yield (
        "Change what an action costs, or how common the classes are. The results here, and the answer for a "
        "single case, follow at once. The rest of the page stays as stated. This browser remembers the edits."
    )
    yield Editor(
        [str(label) for label in loss.classes],
        [chance(prior).removesuffix("%") for prior in (subject.model.priors or {}).values()],
        [(str(action), list(map(_field, row))) for action, row in zip(loss.actions, loss.cells, strict=True)],
        feature_text(subject.features[0]) if subject.features else "",
        data,
    )
    yield from notes


def stated_numbers(subject: Subject) -> dict[str, Any]:
    """The priors and the loss. A cell that differs by row is a factor of 1, with its typical value beside."""
    typical, priors = subject.typical.matrix(), subject.model.priors
    return {
        "actions": [str(action) for action in subject.loss.actions],
        "classes": [str(label) for label in subject.loss.classes],
        "focus": subject.sought,
        "colours": subject.colours,
        "countsErrors": subject.counts_errors,
        "namesClasses": subject.names_classes,
        "priors": None if priors is None else list(priors.values()),
        "loss": packed(subject.matrix(dict.fromkeys(subject.varying, 1.0))),
        "varying": list(subject.varying),
        "typical": packed([typical[place] for place in subject.varying]),
    }


def _field(cell: Cell) -> Field:
    if isinstance(cell, float):
        return Field(f"{cell + 0.0:.10g}")
    return Field("1", f"({cell.text})" if isinstance(cell, Formula) else "its own cost")


def _file(subject: Subject) -> dict[str, Any] | None:
    """What a saved loss file needs beyond the fields: each formula as stated, and the parameters in it."""
    if (loss := subject.loss).has_arrays:
        return None
    stated = [cell for row in loss.as_mapping().values() for cell in row.values()]
    return {
        "formulas": [
            {"text": cell.text, "parameters": list(match_names(list(loss.parameters), cell.columns))}
            if isinstance(cell, Formula)
            else None
            for cell in stated
        ],
        "parameters": [[name, repr(value)] for name, value in loss.parameters.items()],
        "withPriors": subject.origin == "stated",
        "assumed": subject.origin == "rows",
    }

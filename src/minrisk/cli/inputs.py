"""From a command's arguments to the rule and the rows that they name."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from minrisk.cli.options import AS_FOUND, Reading, RuleOptions, as_flags, refuse, size_in_bytes
from minrisk.cli.output import tell
from minrisk.core.base.errors import AmbiguityError, InputError, listing
from minrisk.core.base.files import read_bytes
from minrisk.core.base.labels import Label, match_names
from minrisk.core.base.option_text import numbers_by_name
from minrisk.core.base.text import is_utf8
from minrisk.core.decision.limit import Limit, as_limits
from minrisk.core.decision.loss import Loss
from minrisk.core.models.checks import as_model
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.rows.logged import LAST_LOGGED, log_marks
from minrisk.core.rules.rule import Rule, as_rule
from minrisk.saving.files import limits_beside_loss, load_with_loss, priors_beside_loss, read_limits

if TYPE_CHECKING:
    import polars as pl

    from minrisk.batch.source import FileSource
    from minrisk.tables.cells import TableFile


@dataclass(frozen=True)
class StatedRule:
    """The arguments that describe a rule: a rule's own file; or a model or scores, with a loss and priors."""

    path: Path | None
    options: RuleOptions
    target: str | None = None
    max_memory: str = "2GB"
    shared_loss: Loss | None = None  # In place of any that the file has.
    may_change_loss: bool = False  # Of a saved rule.
    sets_limits: bool = False  # Whether the caller sees to those of the files, and of a saved rule.

    @cached_property
    def saved(self) -> tuple[Any, Loss | None]:
        """What the file holds, and any loss beside it; or nothing, if scores stand in its place."""
        if self.path is None:
            return None, None
        refuse(as_flags(vars(self.options.scoring)), "is for a column of scores in place of a model")
        if not (self.sets_limits or self.options.loss):
            refuse_limits(self.path)
        return load_with_loss(self.path)

    @contextmanager
    def opened(self, data: Sequence[str] = ()) -> Iterator[tuple[Rule, "FileSource", list["TableFile"]]]:
        """The rule, and the tables of the data. Scores are found among their columns."""
        from minrisk.cli.scores import score_columns, scores_model

        files, scoring = self.options.reading.of(data), self.options.scoring
        rule = None if self.path is None else self._rule(self._model())
        wanted = [*rule.model.features, *rule.columns] if rule else score_columns(scoring).values()
        with files.opened([*wanted, *filter(None, [self.target])]) if data else nullcontext([]) as tables:
            if rule is None:
                labels = partial(_labels, files, tables, self.target)
                rule = self._rule(scores_model(scoring, tables, lambda: labels() or self._loss_classes()))
            yield files.with_markers(rule), files, tables

    def with_rows(
        self,
        data: Sequence[str] = (),
        *,
        weights: str | None = None,
        others: Sequence[str | None] = (),
        needs_classes: bool = True,
        log: Mapping[str, Any] | None = None,
    ) -> tuple[Rule, "pl.DataFrame | None", str | None]:
        """The rule, any rows in memory, and the name of their column of classes."""
        from minrisk.tables.reading import per_cent_fields

        if self.path is None and not self.options.scoring.scores:
            raise InputError("Name either a model's file, or a column of scores with --scores CLASS=COLUMN.")
        with self.opened(data) as (rule, files, tables):
            if not tables:
                return rule, None, None
            # A network's variable is read if it has a column.
            target = None if hasattr(self.saved[0], "nodes") and not needs_classes else self.target
            own = None if self.target else self.own_target(tables[0].names)
            rows, column = model_frame(rule, files, tables, target or own, weights, others, log)
            model = rule.model
            if fields := list(per_cent_fields(rows, model.schema, tables[0])):
                rule = rule.with_model(model.replace(fitted_schema=model.fitted_schema.updated(fields)))
            return rule, rows, None if own and column and rows[column].is_null().all() else column

    def own_target(self, present: Sequence[str]) -> str | None:
        """The column that a saved rule or model was fitted to, if it is among these."""
        saved = self.saved[0]
        target = as_model(saved).target if isinstance(saved, Rule | PosteriorModel) else None
        return target if target and match_names([target], present) else None

    def _model(self) -> PosteriorModel | Rule:
        thing = self.saved[0]
        if isinstance(thing, Rule) and thing.limits and self.sets_limits:
            return thing.without_limits().with_exploration(thing.exploration)
        if isinstance(thing, PosteriorModel | Rule):
            return thing
        if not (hasattr(thing, "nodes") and hasattr(thing, "model")):
            raise InputError(f"{self.path} holds {sort_of(thing)}. Name a rule, a model or a belief network.")
        if self.target is None:
            raise InputError(
                f"{self.path} is a network. Name the class with --target: one of {listing(thing.nodes)}."
            )
        model: PosteriorModel = thing.model(self.target, max_memory=size_in_bytes(self.max_memory))
        return model

    def _rule(self, thing: PosteriorModel | Rule) -> Rule:
        path = self.options.loss
        loss = path and load_loss(path, as_model(thing).classes, self.options.reading, self.sets_limits)
        loss, priors = loss or self.shared_loss or self.saved[1], stated_priors(self.options.priors, path)
        rule = (Rule if self.may_change_loss and path else as_rule)(thing, loss, priors=priors)
        if self.options.parameters:
            refuse({"--parameters": loss is None}, "is for the formulas of a --loss")
            rule = rule.with_loss(
                rule.loss.with_parameters(**numbers_by_name(self.options.parameters, "--parameters"))
            )
        return rule

    def _loss_classes(self) -> Sequence[Label]:
        return (
            load_loss(self.options.loss, None, self.options.reading, True).classes
            if self.options.loss
            else ()
        )


def model_frame(
    rule: Rule,
    files: "FileSource",
    tables: Sequence["TableFile"],
    target: str | None,
    weights: str | None = None,
    others: Sequence[str | None] = (),
    log: Mapping[str, Any] | None = None,
) -> tuple["pl.DataFrame", str | None]:
    """In memory, the columns that these need and any `others`; and the target's name among them.

    `log` has the `action` and the `propensity`, whose columns are read if the table has them.
    """
    from minrisk.core.learning.people import is_person
    from minrisk.tables.column_types import find_column
    from minrisk.tables.reading import gathered, model_parts

    column = target and find_column(target, tables[0], by_position=True)
    extra = rule.needs(tables[0].names) | ({weights: None} if weights else {})
    if log is not None:
        extra |= _needs_of_log(rule, tables[0].names, log["action"], log["propensity"])
    # The rows of a patient count as one draw. As labels, the ids may hold anything.
    needed = [name for name in (*rule.model.features, *extra, *others, column) if name is not None]
    people = [
        name for name in filter(is_person, tables[0].names) if column and not match_names([name], needed)
    ]
    conventions, inferred = files.conventions(tables[0], people), [*filter(None, others), *people]
    parts = model_parts(rule.model, tables, conventions, target=column, extra=extra, inferred=inferred)
    return gathered(parts), next((each.name for each in parts[0].conversions if each.column == column), None)


def _needs_of_log(
    rule: Rule, present: Sequence[str], action: str | None, propensity: str | float | None
) -> dict[str, tuple[str, ...] | None]:
    """As `Loss.needs`. Read as the loss spells them, an action such as "none" is no blank."""
    actions = tuple(map(str, rule.loss.actions))
    labels = {"action": actions, LAST_LOGGED: (LAST_LOGGED,)}
    needs = {name: labels.get(mark) for mark, name in log_marks(present).items()}
    for name, kind in (action or rule.model.action_column, actions), (propensity, None):
        if isinstance(name, str) and match_names([name], present):
            needs[name] = kind
    return needs


def stated_priors(option: Sequence[str], loss: Path | None) -> dict[str, float] | None:
    """Those of --priors, or else any that the loss file states."""
    if option or loss is None:
        return numbers_by_name(option, "--priors") or None
    if priors := priors_beside_loss(loss):
        tell(f"Using the priors in {loss}.")
    return priors


def load_loss(
    path: str | Path, classes: Sequence[Label] | None, reading: Reading = AS_FOUND, sets_limits: bool = False
) -> Loss:
    """The loss in a file. The options for the data serve it too, but only if it cannot be read without."""
    from minrisk.tables.losses import loss_in

    if not sets_limits:
        refuse_limits(path)
    encoding = reading.encoding if reading.encoding and not is_utf8(read_bytes(Path(path))) else None
    try:
        return loss_in(path, classes=classes, encoding=encoding)
    except AmbiguityError as error:
        if (stated := getattr(reading, error.option)) is None:
            raise
        return loss_in(path, classes=classes, encoding=encoding, **{error.option: stated})


def refuse_limits(path: str | Path) -> None:
    """A command that cannot set limits must not pass them over."""
    if limits_beside_loss(path):
        raise InputError(
            f"{path} states limits, which must first be set on some rows. Make the rule with "
            "`minrisk rule MODEL --loss FILE --data ROWS -o rule.json`, and give that in place of both."
        )


def stated_limits(option: Path | None, loss: Path | None) -> tuple[Limit, ...]:
    """Those of --limits, with any that the loss file states."""
    return as_limits([*limits_beside_loss(loss), *(read_limits(option) if option else ())])


def _labels(files: "FileSource", tables: Sequence["TableFile"], target: str | None) -> list[Label]:
    """The classes in the column of the target."""
    from minrisk.tables.column_types import find_column, infer
    from minrisk.tables.reading import gathered

    if not tables or target is None:
        return []
    column = [find_column(target, tables[0], by_position=True)]
    labels = gathered(infer(tables, column, files.conventions(tables[0]), labels=column)).to_series()
    return labels.drop_nulls().unique().sort().to_list()


def sort_of(thing: object) -> str:
    """What a file held, in words, such as "an influence diagram"."""
    words = re.sub("(?<=[a-z])(?=[A-Z])", " ", type(thing).__name__).lower()
    return f"{'an' if words[0] in 'aeiou' else 'a'} {words}"

"""The rule: what people deploy, and what everything downstream takes."""

import copy
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import FrozenInstanceError
from typing import Any, ClassVar, Self

import numpy as np

from minrisk.core.base import registry
from minrisk.core.base.arrays import Floats, Seed
from minrisk.core.base.display import Displayed, Table, tables_of
from minrisk.core.base.errors import InputError
from minrisk.core.base.labels import FrozenMap, Label, Name, match_names
from minrisk.core.base.probabilities import Priors
from minrisk.core.base.saveable import Saveable
from minrisk.core.decision.decisions import Capacity, Decisions
from minrisk.core.decision.limit import Limit
from minrisk.core.decision.loss import Loss
from minrisk.core.models.checks import HasModel, as_model
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.plans.inputs import Inputs
from minrisk.core.plans.values import Value
from minrisk.core.rows.table import Rows, with_names
from minrisk.core.rules.bayes import VANISHING, BayesRule
from minrisk.core.rules.draws import ID, Lottery, drawn
from minrisk.core.rules.exploring import Exploration, Explore


class Rule(HasModel, Displayed, Saveable):
    """A model with its loss and priors. It decides each row by itself, and is saved as one file.

    It stands for the model wherever a model and a loss are taken, and the loss is then left out.

    Parameters
    ----------
    model
        Of any kind. Another rule gives its model, and whatever is left out here.
    loss
        Zero-one if left out.
    priors
        The classes' real shares, where those are not the model's own. Labelled rows on which the rule is
        measured are then weighted to match.
    explore
        The share of the rows that get another action at random, such as 0.02, so that every action's outcomes
        go on being seen. ``{"approve": 0.02}`` tries that action alone. It is 0 if left out.

    Attributes
    ----------
    model, loss, priors
        The model under those priors; the loss, with its classes in the model's order; and the priors.
    limits, limit_prices
        Those that `within` gave it; and for each, what loosening its bound by 1 would save a row.

    Examples
    --------
    >>> loss = mr.Loss({"approve": {"good": 0, "bad": 5}, "decline": {"good": 1, "bad": 0}})
    >>> rule = mr.Rule(mr.Scores({"bad": "pd"}, classes=["good", "bad"]), loss)
    >>> rule.decide({"pd": [0.1, 0.3]}).action
    array(['approve', 'decline'], dtype=object)
    """

    saved_as = "rule"
    is_bayes: ClassVar[bool] = True
    """Whether it takes the action of least expected loss. If not, it keeps a guarantee."""

    loss: Loss
    priors_are_stated = False
    keys: tuple[Name, ...] = ()
    """The columns by which it tells cases apart to draw their actions, where they have no `id`."""
    confidence: float | None = None
    room_to_explore = 0.0
    """The `explore` that any limits allow for."""
    exploration: Exploration | None = None

    def __init__(
        self,
        model: Any,
        loss: Loss | None = None,
        *,
        priors: Priors | None = None,
        explore: Explore | None = None,
    ) -> None:
        keeps_guarantee = isinstance(model, Rule) and not model.is_bayes and loss is None and priors is None
        if keeps_guarantee and explore is not None:
            object.__setattr__(self, "__class__", type(model))  # It stays the kind of rule that it is.
            vars(self).update(vars(model.exploring(explore)))
            return
        stated = priors is not None
        if isinstance(model, Rule):
            loss = model.bayes("A rule with the same loss").loss if loss is None else loss
            stated = stated or model.priors_are_stated
        own = as_model(model) if priors is None else as_model(model).with_priors(priors)
        vars(self).update(model=own, loss=own.aligned_loss(loss), priors_are_stated=stated)
        if explore is not None:
            vars(self).update(vars(self.exploring(explore)))
        elif isinstance(model, Rule):
            vars(self).update(vars(self.exploring_as(model)))

    @property
    def explore(self) -> float:
        """The share of the rows that get another action at random."""
        return 0.0 if self.exploration is None else self.exploration.share

    def exploring(self, explore: Explore, rows: Any = None) -> "Rule":
        """The same rule with this `explore`, placed where it costs least among rows like these.

        Without `rows` they are simulated. If the model cannot do that, every row has the same chance.
        """
        asked = Exploration.of(explore, self.loss)
        return self.with_exploration(asked.placed(self, rows) if asked.share else None)

    @property
    def priors(self) -> Mapping[Label, float] | None:
        return self.model.priors

    def decide(self, rows: Any, seed: Seed = None, *, capacity: Capacity | None = None) -> Decisions:
        """An action for each row. `rows` and `capacity` are as a model's `decide` takes them.

        Where the rule leaves an action to chance, the draw follows from the row's `id` and the `seed`.
        """
        if not self.draws or capacity is not None:
            return self.model.decide(rows, self.for_capacity().loss, capacity=capacity)
        return self.decide_part(rows, seed, None)

    def action_probabilities(self, rows: Any) -> Floats:
        """The chance of each of `loss.actions` for each row, as (rows, actions); NaN if it is impossible."""
        return self.lottery(self.model.read(rows, self.columns))[1].chances(len(self.loss.actions))

    def within(
        self, limits: Any, rows: Any, target: Any = None, *, confidence: float | None = None
    ) -> "Rule":
        """The cheapest rule that meets some limits on these rows, beside any that this one has.

        Parameters
        ----------
        limits
            A list of `Limit`s.
        rows, target
            Rows like those to come, which the model was not fitted to; and their classes, or the name of that
            column. With no target, the limits are met by the model's probabilities.
        confidence
            The probability with which all the limits are to hold for new rows too, whatever the model is
            worth.

        Examples
        --------
        >>> rule = mr.Rule(mr.Scores({"bad": "pd"}, classes=["good", "bad"]))
        >>> rows = {"pd": [0.2, 0.6, 0.7, 0.9]}
        >>> rule.within([mr.Limit("bad", at_most=0.5)], rows).decide(rows).action
        array(['good', 'good', 'bad', 'bad'], dtype=object)
        """
        found: Rule = pkgutil.resolve_name(registry.WITHIN)(self, limits, rows, target, confidence)
        return found

    @property
    def limits(self) -> tuple[Limit, ...]:
        return ()

    @property
    def limit_prices(self) -> Mapping[Limit, float]:
        return FrozenMap()

    # The rest serves the package.

    def without_limits(self) -> "Rule":
        """The rule of least expected loss that any limits were set on. It does not explore."""
        if not self.limits:
            return self.bayes("A limit").with_exploration(None)
        free = Rule(self.model, self.loss)
        vars(free)["priors_are_stated"] = self.priors_are_stated
        return free

    @property
    def draws(self) -> bool:
        """Whether it may leave an action to chance."""
        return not self.is_bayes or self.exploration is not None

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that it needs beside the model's features."""
        return self.loss.columns

    def needs(self, present: Sequence[Name]) -> dict[str, tuple[str, ...] | None]:
        """As `Loss.needs`, for every column that it reads beside the features. An id is read as text."""
        names = [name for name in self._names_of_cases(present) if name not in self.model.modelled]
        return {str(name): (ID,) for name in names} | self.loss.needs(present)

    def weighed(self, table: Rows) -> tuple[Decisions, Lottery]:
        """For rows that the model has read: their posteriors and risks, and the actions to draw among."""
        found = self.model.decide(table, self.loss)
        return found, Lottery(found.action_index[None], np.ones((1, 1)))

    def lottery(self, table: Rows) -> tuple[Decisions, Lottery]:
        """`weighed`, with any exploring."""
        found, usual = self.weighed(table)
        return found, self.exploration.lottery(found, usual, self.loss, table) if self.exploration else usual

    def decide_part(self, rows: Any, seed: Seed, part: int | None) -> Decisions:
        """`decide`, for one of the numbered parts of a table."""
        if not self.draws:
            return self.decide(rows)
        whole = with_names(rows)
        table = self.model.read(rows if whole is None else whole, self.columns)
        found, lottery = self.lottery(table)
        if whole is not None and (names := self._names_of_cases(whole.names)):
            return drawn(found, lottery, [whole.labels(names[0])], seed, part)
        features = [name for name in self.keys if name in self.model.features]
        table = self.model.schema.respelled(table.select(features))
        return drawn(found, lottery, list(map(table.labels, features)), seed, part)

    def _names_of_cases(self, present: Sequence[Name]) -> list[Name]:
        """The columns among these that say which case a row is, if the rule has a use for one."""
        names = [ID, *(name for name in self.keys if name not in self.model.features)]
        found = match_names(names, present) if self.draws else {}
        return [found[name] for name in names if name in found]

    def mixture(self) -> list[tuple[float, Floats]]:
        """The Bayes rules among which it draws: each one's share, and the log priors that it acts on."""
        return [(1.0, self.model.log_priors)]

    def fixed_rules(self) -> list[tuple[float, BayesRule]]:
        """The same as rules of the model's scaled likelihoods."""
        return [(share, BayesRule(self.loss.matrix(), log_priors)) for share, log_priors in self.mixture()]

    def bayes_rules(self, seen: PosteriorModel) -> list[tuple[float, BayesRule]]:
        """Those, likeliest first, for the model or a view of it."""
        ranked = sorted(self.fixed_rules(), key=lambda each: -each[0])
        return [(share, BayesRule.of(seen, rule.matrix, rule.log_priors)) for share, rule in ranked]

    def priced_costs(self, costs: Value, inputs: Inputs) -> list[Value]:
        """The loss's cells with any limits' prices, for each way to settle ties that an export must heed."""
        return [costs]

    @property
    def class_weights(self) -> Floats:
        """How much more than the model the likeliest of those rules makes of each class. The most is 1."""
        acted_on = max(self.mixture(), key=lambda each: each[0])[1]
        logs = np.subtract(*np.maximum([acted_on, self.model.log_priors], np.log(VANISHING)))
        return np.asarray(np.maximum(np.exp(logs - logs.max()), VANISHING))

    @property
    def implied_loss(self) -> Loss:
        """The loss under which the least expected loss gives this rule's actions, and so its cut-offs."""
        if self.is_bayes:
            return self.loss
        matrix, loss = self.loss.matrix() * self.class_weights, self.loss
        return Loss.from_matrix(matrix, actions=loss.actions, classes=loss.classes, rows_are="actions")

    def class_limits(self) -> Floats:
        """The mean cost in each class that the rule guarantees not to pass."""
        return np.full(len(self.loss.classes), np.inf)

    def bayes(self, what: str) -> Self:
        """The rule itself if it takes the action of least expected loss. Otherwise the one refusal."""
        if not self.is_bayes:
            raise InputError(guarantee_refusal(what))
        return self

    def for_capacity(self) -> Self:
        """The rule itself, unless a capacity would undo what it draws."""
        if self.exploration is not None:
            raise InputError("A capacity would undo the rule's exploring. State it as a limit of the rule.")
        return self.bayes("A capacity")

    def with_exploration(self, exploration: Exploration | None) -> "Rule":
        """The same rule, which explores so, or not at all."""
        if exploration is self.exploration:
            return self
        is_own_model = isinstance(self, PosteriorModel)  # As a scorecard is, which cannot explore.
        rule = Rule(self.model, self.loss) if is_own_model else copy.copy(self)
        vars(rule)["exploration"] = exploration
        return rule

    def exploring_as(self, other: "Rule") -> "Rule":
        """The same rule with the other's exploring, placed afresh if rows can be simulated."""
        if (before := other.exploration) is None:
            return self
        if self.loss.actions != other.loss.actions:
            return self.exploring(dict.fromkeys(before.only, before.share) or before.share)
        return self.with_exploration(before.placed(self))

    def with_model(self, model: PosteriorModel) -> "Rule":
        """The same rule with the same probabilities, from a model that reads its columns otherwise."""
        rule = copy.copy(self)
        vars(rule)["model"] = model
        return rule

    def remade(self, model: PosteriorModel, what: str) -> "Rule":
        """The rule with the same loss and any stated priors, around a model that `what` has changed."""
        priors = self.priors if self.priors_are_stated else None
        return Rule(model, self.bayes(what).loss, priors=priors).exploring_as(self)

    def with_loss(self, loss: Loss) -> "Rule":
        """The same rule, under a loss for other rows or with other parameters."""
        return self if loss is self.loss else Rule(self.bayes("Another loss"), loss)

    @property
    def title(self) -> str:
        return "Rule: the action of least expected loss"

    def _tables(self) -> list[Table]:
        stated = " under stated priors" if self.priors_are_stated else ""
        return [Table(self.title + stated), *tables_of(self.model), *tables_of(self.loss), *self.notes]

    @property
    def notes(self) -> list[Table]:
        """The lines that say how it explores, if it does."""
        on_top = not self.is_bayes and self.explore > self.room_to_explore
        lines = self.exploration.sentences(guarantees=on_top) if self.exploration else []
        return list(map(Table, lines))

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"cannot assign to field {name!r}")


def as_rule(thing: Any, loss: Loss | None = None, priors: Priors | None = None) -> Rule:
    """The rule that a function's `model`, `loss` and `priors` state between them."""
    if not isinstance(thing, Rule):
        return Rule(thing, loss, priors=priors)
    # A scorecard is a model too, and so takes any loss.
    if loss is not None and loss is not thing.loss and thing.model is not thing:
        thing.bayes("Another loss")
        raise InputError(
            "The rule has its own loss. Leave the other out, or make a new rule: Rule(rule.model, loss), or "
            "`minrisk rule` with --loss."
        )
    rule = thing if loss is None else thing.with_loss(loss)
    return rule if priors is None else Rule(rule.bayes("Moving to other priors"), priors=priors)


def guarantee_refusal(what: str) -> str:
    return (
        f"{what} needs the rule of least expected loss, and would break the rule's guarantee. "
        "Give its model and its loss in its place, or make a new rule."
    )

"""From a model, a loss and prices to a strategy: exactly if that can be done, and otherwise by search."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

import numpy as np

from minrisk.core.base.arrays import Seed
from minrisk.core.base.errors import ImpossibleEvidenceError, InputError, listing, warn
from minrisk.core.base.labels import FrozenMap, Label, Matcher, Name, one_or_many
from minrisk.core.base.probabilities import generator
from minrisk.core.decision.loss import Loss
from minrisk.core.learning.answers import features_of
from minrisk.core.learning.chunks import Chunk
from minrisk.core.measuring.holdout import each_warning_once, with_groups
from minrisk.core.measuring.ledger import Ledger
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.rows.schema import Field
from minrisk.core.rows.table import Rows, as_rows
from minrisk.core.rules.rule import Rule, as_rule
from minrisk.theory.prices import Prices
from minrisk.theory.rates.table import Z_99
from minrisk.theory.strategies.blending import Blend, blended
from minrisk.theory.strategies.cases import Cases, Menu, pooled
from minrisk.theory.strategies.exact import best_strategy, is_within_limit
from minrisk.theory.strategies.protocol import Strategy
from minrisk.theory.strategies.scales import FEWEST, Scale
from minrisk.theory.strategies.search import Search
from minrisk.theory.strategies.sources import DRAWS, Source
from minrisk.theory.strategies.steps import Draft, completed, costs_of


def strategy(
    model: PosteriorModel | Rule,
    loss: Loss | Prices | Mapping[Any, float] | None = None,
    prices: Prices | Mapping[Any, float] | None = None,
    *,
    known: Iterable[Name] | Mapping[Any, Any] = (),
    rows: Any = None,
    target: Any = None,
    seed: Seed = 0,
) -> Strategy:
    """Which measurement to take first, then which, and when to act, at the least cost in loss and prices.

    It is the best of all strategies if the measurements are discrete and few, and no rows are given.
    Otherwise it is searched several steps ahead, and pruned on cases that the search has not seen.

    Parameters
    ----------
    model, loss
        A model, such as `network.model(variable)`, and its loss. A rule stands for both.
    prices
        `Prices`, or a mapping from measurements to prices. A network's variable with no price cannot be
        measured. Any other feature with no price is known from the start.
    known
        The names of further features that are known from the start, and cost nothing. Or a mapping, for
        cases that have just those findings.
    rows, target
        Labelled rows, as `score` takes them. The model is then believed only as far as they bear it out.
    seed
        For the search.

    Examples
    --------
    >>> model = mr.Model({"well": mr.Bernoulli([0.1, 0.3]), "ill": mr.Bernoulli([0.9, 0.7])},
    ...                  features=["scan", "swab"])
    >>> plan = mr.strategy(model, prices={"scan": 0.3, "swab": 0.05})
    >>> round(plan.expected_cost, 6), plan.follow({"swab": [0, 1]}).action
    (0.35, array(['well', 'ill'], dtype=object))
    """
    if isinstance(loss, Prices | Mapping) and prices is None:
        loss, prices = None, loss
    if prices is None:
        raise InputError("A strategy needs what each measurement costs. Give `prices` (--prices).")
    rule = as_rule(model, cast("Loss | None", loss)).bayes("A strategy")
    own, costs = rule.model.unaffected("A strategy"), rule.loss
    findings = known if isinstance(known, Mapping) else {}
    if (rows is None) != (target is None) or (findings and rows is not None):
        raise InputError(
            "Give `rows` together with `target`, their classes, and with names alone in `known`. "
            "For cases with certain findings, give just the rows that have them."
        )
    if any(map(np.ndim, findings.values())):
        raise InputError("`known` takes names, or one value for each name. Give many cases to `follow`.")
    with each_warning_once():
        row = own.read(findings, costs.columns if findings else ())
        if findings and (lacking := [name for name in costs.columns if not row.observed(name)[0]]):
            raise InputError(f"The loss uses {listing(lacking)}, which the findings lack. Add it to `known`.")
        stated = own.schema.optional and own.summary is None  # A network, most of which nobody can see.
        menu = Menu(
            own.features,
            prices,
            _findings(row) if isinstance(known, Mapping) else one_or_many(known),
            costs.columns,
            unpriced_are_known=not (stated or findings),
            settled=bool(findings),
        )
        _check_findings(row, own)
        _check_units(menu, costs)
        source = Source(own, costs, menu, row, generator(seed))
        if rows is None:
            return _from_model(source)
        return searched(source, blended(source, *_labelled(rule, rows, target)))


def _check_findings(row: Rows, model: PosteriorModel) -> None:
    """One that the model does not know would count as a blank, and yet stand in the protocol's title."""
    for name, value in _findings(row).items():
        if (labels := model.categories.get(name)) and model.schema.field(name).other is None:
            Matcher(labels).index(value, f"values of {name!r}")


def _check_units(menu: Menu, loss: Loss) -> None:
    cheapest = min((menu.prices.each[name] for name in menu.for_sale), default=0)
    if loss.numbers is not None and cheapest >= (most := loss.numbers.max() - loss.numbers.min()) > 0:
        warn(
            f"Every price is above {most:g}, the most that a mistake can cost, so nothing is worth "
            "measuring. Give a loss (--loss) in the units of the prices."
        )


def _labelled(rule: Rule, rows: Any, target: Any) -> tuple[Rows, Ledger]:
    model, table = rule.model, as_rows(rows)
    chunk = with_groups(Chunk.read(table, target, None), table, None)
    read = model.read(features_of(chunk, rows, model.features))
    # A fit's priors differ from the shares of its own rows only if they were stated, as for a matched sample.
    are_its_own = model.summary is not None and model.summary.rows == chunk.counted().sum()
    priors = model.priors if rule.priors_are_stated or are_its_own else None
    ledger = Ledger.of(chunk, table if table.named else read, model.classes, rule.loss, priors)
    if len(ledger) < 3 * FEWEST:
        raise InputError(f"{len(ledger)} labelled rows are too few to plan on. Give {3 * FEWEST} or more.")
    if priors is None and model.priors is not None:
        _check_shares(model, ledger)
    return read.take(ledger.kept), ledger


def _check_shares(model: PosteriorModel, ledger: Ledger) -> None:
    priors = model.prior_array
    shares = np.bincount(ledger.truth, ledger.weights, len(priors))[: len(priors)]
    excess = np.abs(shares - priors) - np.maximum(4 * np.sqrt(priors * (1 - priors) / len(ledger)), 0.02)
    if excess[at := int(excess.argmax())] > 0:
        warn(
            f"Class {model.classes[at]!r} has {shares[at]:.1%} of the rows, but a prior of {priors[at]:.1%}. "
            "The strategy goes by the rows. If the priors are right, state them in a Rule (--priors)."
        )


def _findings(row: Rows) -> Mapping[Name, Label]:
    return FrozenMap(
        (name, row.labels(name).decoded().tolist()[0]) for name in row.names if row.observed(name)[0]
    )


def _from_model(source: Source) -> Strategy:
    names, loss, draft, reason = source.menu.names, source.loss, Draft(), ""
    if source.simulator is None:
        source.model.simulator("A strategy without labelled `rows`")  # Raises if the model is the cause.
        raise InputError(
            f"The loss differs from row to row, by {listing(loss.columns) or 'its arrays'}, which the model "
            "cannot simulate. Give labelled `rows`, or put typical values in the loss."
        )
    if np.isnan(source.posterior(source.findings)).any():
        raise ImpossibleEvidenceError("No class can produce these findings. Check their values.")
    scales = list(filter(None, map(source.stated_scale, names)))
    is_discrete = len(scales) == len(names) and not source.simulator.is_simulated
    if is_discrete or not names:
        sizes = [len(scale.labels) for scale in scales]
        if is_within_limit(sizes, loss):
            cases = source.enumerated(scales)
            start = best_strategy(cases, sizes, source.menu, draft)
            return _finished(source, draft, start, scales, cases, [], "Exact: no strategy costs less.")
        reason = " There are too many combinations of results for an exact answer."
    rows, weights = source.drawn(3 * DRAWS)
    scales, third = source.scales(rows, np.ones(len(rows))), source.rng.permutation(len(rows)) % 3
    cases = source.cases(rows, weights, scales, source.posterior(rows), loss)
    grown, held, fresh = (pooled((1, cases.take(third == number))) for number in range(3))
    start = Search(grown, scales, source.menu).pruned(held, draft)
    how = f"Searched by rollouts on {DRAWS:,} simulated cases, and pruned on as many others.{reason}"
    how += " The cost is that of the model, with no blanks."
    return _finished(source, draft, start, scales, cases, [fresh], how)


def searched(source: Source, blend: Blend) -> Strategy:
    """The strategy that labelled rows, with the model's help, bear out."""
    grown = pooled(*((part.share, part.cases.take(~part.held)) for part in blend.parts))
    held = pooled(*((part.share, part.cases.take(part.held)) for part in blend.parts))
    draft = Draft()
    start = Search(grown, blend.scales, source.menu).pruned(held, draft)
    count = len(blend.parts[0].rows)
    how = f"Searched by rollouts on {count:,} rows with the model's help, and pruned on a third of them."
    return _finished(source, draft, start, blend.scales, pooled((1, grown), (1, held)), blend.tests, how)


def _finished(
    source: Source,
    draft: Draft,
    start: int,
    scales: Sequence[Scale],
    cases: Cases,
    tests: Sequence[Cases],
    how: str,
) -> Strategy:
    """Its shares are of all the `cases`. So is its cost, unless that is the highest on some `tests`."""
    steps = draft.steps_from(start)
    start = 0 if steps else start
    steps = completed(steps, start, scales, cases)
    means, errors = [], []
    for some in tests or [cases]:
        costs = costs_of(steps, some, start, np.arange(len(some.weights)))
        means.append(float(some.weights @ costs))
        if means[-1] == math.inf:
            raise InputError("In some cases every action is forbidden, whatever is measured. Allow one.")
        errors.append(float(np.linalg.norm(some.weights * (costs - means[-1]))))
    # It keeps the labels of only those measurements that it looks at.
    used, findings = sorted({step.scale for step in steps}), _findings(source.findings)
    needed, schema = {*findings, *(scales[at].name for at in used)}, source.model.schema
    if free := [name for name in source.menu.taken_as_free if name in needed]:
        how += f" With no price, and so taken as free: {listing(free)}."
    return Strategy(
        expected_cost=max(means),
        uncertainty=Z_99 * max(errors) if tests else 0.0,
        method="search" if tests else "exact",
        how=how,
        actions=source.loss.actions,
        findings=findings,
        fields=tuple(schema.field(name) if name in needed else Field(name) for name in source.model.features),
        scales=tuple(scales[at] for at in used),
        steps=tuple(step._replace(scale=used.index(step.scale)) for step in steps),
        start=start,
    )

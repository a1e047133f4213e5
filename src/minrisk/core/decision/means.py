"""The mean of a formula over its uncertain parameters, as a formula over the row's columns alone.

The formula is multiplied out into terms. Parameters are independent, so the mean of a term is the product of
the means of its factors, once those that share a parameter are joined. A factor such as min(amount, cap),
in which a column and a parameter cannot be parted, becomes a weighted sum over values of the parameter.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from minrisk.core.base.arrays import Floats
from minrisk.core.base.errors import InputError, TooLargeError, listing
from minrisk.core.decision.formula import IF, Formula
from minrisk.core.decision.parameters import FINE, LEVELS, Uncertain, sobol

Term: TypeAlias = tuple[Formula, ...]
"""Factors."""

_MOST_TERMS = 64
_MOST_STEPS = 50_000
_NODES = 256  # For a factor with a column and one parameter. With more it has twice as many.
_NEGLIGIBLE = 1e-6  # The probability of values at which a factor may be undefined.


def mean_formula(formula: Formula, parameters: Mapping[str, float]) -> Formula:
    """`Formula.bound`, where some of the parameters may be `Uncertain`."""
    uncertain = {name: value for name, value in parameters.items() if isinstance(value, Uncertain)}
    if not uncertain:
        return formula.bound(parameters)
    means: list[Formula] = []
    for term in terms_of(formula, parameters):
        factors = [_mean(factor, uncertain, formula) for factor in _independent(term, uncertain)]
        means.append(folded(np.multiply, factors))
        if sum(len(each.steps) for each in means) > _MOST_STEPS:
            raise TooLargeError(
                f"The mean of {formula.text!r} takes over {_MOST_STEPS:,} steps, which is the limit. "
                "Compute its parts that have no uncertain parameter as columns."
            )
    return Formula(formula.text, folded(np.add, means).steps)


def terms_of(formula: Formula, parameters: Mapping[str, float]) -> list[Term]:
    """Products that add up to the formula. Only the uncertain parameters are still there by name."""
    names = {name: name for name, value in parameters.items() if isinstance(value, Uncertain)}
    stack: list[tuple[Formula, list[Term]]] = []
    for step in formula.bound({**parameters, **names}).steps:
        parts = [stack.pop() for _ in range(getattr(step, "nin", 0))][::-1]
        whole = _applied(step, *(part for part, _ in parts))
        terms = _multiplied_out(step, parts, names) if names.keys() & whole.columns else []
        stack.append((whole, terms if 0 < len(terms) <= _MOST_TERMS else [(whole,)]))
    return stack[0][1]


def folded(operator: np.ufunc, parts: Sequence[Formula]) -> Formula:
    """Their sum or product, taken by halves, since SQL limits the depth of an expression."""
    if len(parts) < 2:
        return parts[0] if parts else _applied(float(operator.identity))
    half = len(parts) // 2
    return _applied(operator, folded(operator, parts[:half]), folded(operator, parts[half:]))


def is_among(factor: Formula, names: Collection[str]) -> bool:
    """Whether it uses some of these names, and no other."""
    return bool(factor.columns) and all(name in names for name in factor.columns)


def _applied(step: Any, *arguments: Formula) -> Formula:
    return Formula("", (*(own for argument in arguments for own in argument.steps), step))


def _multiplied_out(
    step: Any, parts: Sequence[tuple[Formula, list[Term]]], names: Collection[str]
) -> list[Term]:
    """The terms of a step's result, from those of its arguments; or none if it does not come apart."""
    terms, one, zero = [own for _, own in parts], _applied(1.0), _applied(0.0)
    if step in (np.add, np.positive):
        return [term for own in terms for term in own]
    if step in (np.subtract, np.negative):
        kept = terms[0] if step is np.subtract else []
        return kept + [(_applied(-1.0), *term) for term in terms[-1]]
    if step is np.multiply:
        return [left + right for left in terms[0] for right in terms[1]]
    if step is np.divide:
        divisors = terms[1][0] if len(terms[1]) == 1 else (parts[1][0],)
        return [(*term, *(_applied(step, one, each) for each in divisors)) for term in terms[0]]
    if step is not IF:
        return []
    test = parts[0][0]

    def guarded(factor: Formula, order: int) -> Formula:
        """A branch may have no value where the test fails. So a factor that the test bears on is 1 there."""
        apart = factor.columns and set(test.columns).isdisjoint(factor.columns)
        if apart and (is_among(factor, names) or is_among(test, names)):
            return factor
        return _applied(IF, test, *(factor, one)[::order])

    return [
        (_applied(IF, test, *(one, zero)[::order]), *(guarded(factor, order) for factor in term))
        for branch, order in ((terms[1], 1), (terms[2], -1))
        for term in branch
    ]


def _independent(term: Term, uncertain: Mapping[str, Uncertain]) -> list[Formula]:
    """The factors, with those that share a parameter joined."""
    factors: list[Formula] = []
    for factor in term:
        own = uncertain.keys() & factor.columns
        joined = folded(np.multiply, [*(other for other in factors if own & {*other.columns}), factor])
        factors = [*(other for other in factors if own.isdisjoint(other.columns)), joined]
    return factors


def _mean(factor: Formula, uncertain: Mapping[str, Uncertain], whole: Formula) -> Formula:
    own = {name: uncertain[name] for name in sorted(uncertain.keys() & factor.columns)}
    if not own or len(factor.steps) == 1:
        return factor.bound({name: float(mean) for name, mean in own.items()})
    if not is_among(factor, own):
        values, weights = _nodes(own, _NODES, 2 * _NODES)
        cases = (factor.bound(dict(zip(own, case, strict=True))) for case in values.T.tolist())
        parts = zip(weights.tolist(), cases, strict=True)
        return folded(np.add, [_applied(np.multiply, _applied(weight), case) for weight, case in parts])
    return _applied(_number(factor, own, whole))


def _number(factor: Formula, own: Mapping[str, Uncertain], whole: Formula) -> float:
    """The mean of a factor that has no column."""
    values, weights = _nodes(own, FINE, LEVELS)
    found = factor.evaluate(dict(zip(own, values, strict=True)).__getitem__)
    if np.inf in factor.steps and np.inf in found:
        return np.inf
    if weights @ (blank := ~np.isfinite(found)) > _NEGLIGIBLE:
        case = zip(own, values[:, (weights * blank).argmax()], strict=True)
        raise InputError(
            f"{whole.text!r} has no value where {' and '.join(f'{name} = {x:.4g}' for name, x in case)}. "
            "Use a distribution that stays within bounds, such as a low, likely and high value."
        )
    parts = weights * np.where(blank, 0, found)
    # A mean that does not exist shows as a sum that hangs on one node, or on the farthest tails.
    sizes = np.abs(parts)
    heaviest = max(sizes.max(), sizes[weights < 1e-12].sum())
    if len(parts) >= FINE and weights @ (found != 0) > 0.5 and heaviest > 0.02 * sizes.sum():
        raise InputError(
            f"{whole.text!r} has no mean to decide by: rare values of {listing(own)} outweigh the rest, as "
            "when a divisor can be 0. Use a distribution that stays clear of them."
        )
    return float(parts.sum())


def _nodes(own: Mapping[str, Uncertain], alone: int, jointly: int) -> tuple[Floats, Floats]:
    """Values (parameters, nodes) and their weights: so many for one parameter, or so many for several."""
    if len(own) == 1:
        values, weights = next(iter(own.values())).nodes(alone)
        return values[None], weights
    places = sobol(len(own), jointly) // (LEVELS // jointly)
    strata = [each.equally_likely.reshape(jointly, -1).mean(axis=1) for each in own.values()]
    return np.take_along_axis(np.array(strata), places, axis=1), np.full(jointly, 1 / jointly)

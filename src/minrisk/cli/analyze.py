"""`minrisk analyze`."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from minrisk.cli.options import Json
from minrisk.cli.output import show, show_json
from minrisk.errors import InputError, warn

if TYPE_CHECKING:
    from minrisk.decision.loss import Loss
    from minrisk.models.base import BaseModel

_MOST_SIDES = 5  # With more classes or actions than this, their boundaries would fill the screen.
_DERIVED = {"MinimaxRule": ("priors", "randomised"), "NeymanPearsonRule": ("threshold",)}


def analyze(
    model: Path,
    /,
    *,
    loss: Path | None = None,
    target: str | None = None,
    priors: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    positive: str | None = None,
    protect: str | None = None,
    alpha: float | None = None,
    precision: float | None = None,
    seed: int = 0,
    json: Json = False,
) -> None:
    """Show how good any rule can be under a model, and what the best rule looks like.

    Prints what applies of: the Bayes risk, bounds on the error, thresholds, regions, discriminants,
    boundaries, the ROC curve, the risk as a prior varies, and the minimax and Neyman-Pearson rules.

    Parameters
    ----------
    model
        A saved or hand-written model, or a network.
    loss
        A file with the loss. By default the model file's own, or else zero-one.
    target
        For a network, the variable whose states are the classes.
    priors
        Other priors, as CLASS=P. Separate them with commas, or repeat the option.
    positive
        The class that the ROC curve detects. By default the second.
    protect
        With --alpha: the class whose error the Neyman-Pearson rule limits.
    alpha
        The greatest error allowed in the protected class.
    precision
        The uncertainty to reach where the risk is simulated: by default a thousandth of the loss's range.
        The minimax gap may be ten times this.
    seed
        The seed of any simulation.
    """
    from minrisk.analysis.error_control import neyman_pearson
    from minrisk.analysis.rates.structure import uncalibrated
    from minrisk.cli.inputs import load_problem

    if (protect is None) != (alpha is None):
        raise InputError("The Neyman-Pearson rule needs both --protect and --alpha.")
    subject, costs = load_problem(model, target=target, loss=loss, priors=priors)
    subject = uncalibrated(subject)
    limited = {}
    if alpha is not None:  # First, so that a mistake in these options shows at once.
        limited["neyman_pearson"] = neyman_pearson(subject, protect=protect, alpha=alpha, seed=seed)
    results = dict(_results(subject, costs, positive, precision, seed)) | limited
    if json:
        show_json(_plain(results))
    else:
        lists = (result if isinstance(result, list) else [result] for result in results.values())
        show(*itertools.chain(*lists))


def _results(
    model: "BaseModel", loss: "Loss | None", positive: str | None, precision: float | None, seed: int
) -> Iterator[tuple[str, Any]]:
    """The analyses that apply to the model, each under the name of its function."""
    from minrisk.analysis.bounds import error_bounds
    from minrisk.analysis.curves import risk_curve, roc
    from minrisk.analysis.cuts import thresholds
    from minrisk.analysis.least_favourable import minimax
    from minrisk.analysis.overall_risk import bayes_risk
    from minrisk.analysis.rates.table import finite_part
    from minrisk.decision.loss import aligned

    matrix = finite_part(aligned(loss, model.classes).matrix())
    if precision is None:
        precision = 1e-3 * (float(matrix.max() - matrix.min()) or 1.0)
    yield "bayes_risk", bayes_risk(model, loss, precision=precision, seed=seed)
    yield "error_bounds", error_bounds(model, seed=seed)
    if len(model.classes) == 2:
        yield "thresholds", thresholds(model, loss)
    yield from _geometry(model, loss)
    if len(model.classes) == 2 or positive is not None:
        yield "roc", roc(model, loss, positive=positive or model.classes[1], seed=seed)
        yield "risk_curve", risk_curve(model, loss, points=11, seed=seed)
    try:
        yield "minimax", minimax(model, loss, precision=10 * precision, seed=seed)
    except InputError as error:
        warn(f"There is no minimax rule. {error}")


def _geometry(model: "BaseModel", loss: "Loss | None") -> Iterator[tuple[str, Any]]:
    from minrisk.analysis.discriminant import discriminants
    from minrisk.analysis.line import regions
    from minrisk.analysis.quadrics import boundary

    if found := _where_it_exists(regions, model, loss):
        yield "regions", found
    if (functions := discriminants(model)).linear:
        yield "discriminants", functions
    sides = model.classes if loss is None else loss.actions
    pairs = itertools.combinations(sides if len(sides) <= _MOST_SIDES else (), 2)
    if quadrics := [found for a, b in pairs if (found := _where_it_exists(boundary, model, a, b, loss))]:
        yield "boundaries", quadrics


def _where_it_exists(analysis: Any, *arguments: Any) -> Any:
    """The input has been checked by now, so a refusal means only that the model has no such thing."""
    try:
        return analysis(*arguments)
    except InputError:
        return None


def _plain(value: Any) -> Any:
    """Results as their public attributes, without the model and the loss, which the caller has."""
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
        names += _DERIVED.get(type(value).__name__, ())
        shown = (name for name in names if not name.startswith("_") and name not in ("model", "loss"))
        return {name: _plain(getattr(value, name)) for name in shown}
    if isinstance(value, Mapping):
        if all(isinstance(key, tuple) for key in value) and value:
            return [[*key, item] for key, item in value.items()]
        return {key: _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list) else value

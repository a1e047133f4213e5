"""`fit`: from labelled rows to a model."""

import pkgutil
from collections.abc import Iterable
from typing import Any, Literal, cast, overload

from minrisk.core.base import registry
from minrisk.core.base.arrays import Seed
from minrisk.core.base.labels import Name
from minrisk.core.base.probabilities import Priors
from minrisk.core.learning.chunks import is_stream
from minrisk.core.learning.methods import learner_for
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.models.model import Model
from minrisk.core.rows.logged import logged_propensity
from minrisk.core.rows.table import as_rows


@overload
def fit(rows: Any, target: Any, *, method: Literal["gaussian"], **options: Any) -> Model: ...
@overload
def fit(rows: Any, target: Any, *, method: Any = None, **options: Any) -> PosteriorModel: ...
def fit(
    rows: Any,
    target: Any,
    *,
    method: Any = None,
    features: Name | Iterable[Name] | None = None,
    ignore: Name | Iterable[Name] = (),
    categorical: Name | Iterable[Name] = (),
    calibrate: bool = False,
    priors: Priors | None = None,
    weights: Any = None,
    action: Any = None,
    propensity: Any = None,
    groups: Any = None,
    time: Any = None,
    seed: Seed = 0,
    **options: Any,
) -> PosteriorModel:
    """Learn a model from labelled rows.

    Rows with missing values are used; rows with no label are dropped. `model.summary` says what was inferred
    and chosen. An option that does not apply to the method is refused.

    Parameters
    ----------
    rows
        An array (rows, features), a frame or a mapping of columns; or an iterable of those, read once.
    target
        The name of the column of classes, or the classes themselves (for an iterable, chunk by chunk).
    method
        "best": several learners, pooled by how they do on held-out rows; it gives the cheapest decisions.
        "additive": a logistic model with a smooth curve for each column. "boosted": gradient-boosted trees.
        "gaussian": in each class the numeric columns form one Gaussian, and every other column has a table of
        its own. "network": a belief network in which features may depend on each other; it suits
        advice on what to measure. Or an unfitted scikit-learn classifier, or a `Learner`.
        By default it is "best", or "gaussian" if any option of that method is given, such as `covariance`.
    features
        The columns to use, by name or by position in an array; or names for all the columns of an array.
        By default all are used but row numbers, dates, free text and text that never repeats.
    ignore
        Columns not to use.
    categorical
        Columns to take for categories whatever they hold.
    calibrate
        Correct the log-odds so that out-of-fold probabilities mean what they say. "additive", "boosted" and
        "best" always do.
    priors
        From each class to its probability. By default, its share of the rows.
    weights
        How many times each row counts, given as `target` is.
    action, propensity
        What was done to each row, given as `target` is; and the probability with which that action was drawn,
        if it was, which may be one number. The model is then of P(class | x, action).
    groups, time
        Columns, given as `target` is, for the folds on which the fit chooses and calibrates: a group's rows
        stay together, and no fold is fitted to its future.
    seed
        For the sample, the folds and the start of mixtures.
    **options
        The method's own, such as `covariance` for "gaussian" and `monotone` for "best". The manual's page
        on each method lists them, and so does `minrisk fit --help`.

    Examples
    --------
    >>> model = mr.fit({"x": [-1, 1, 1, 3], "class": ["a", "a", "b", "b"]}, "class", method="gaussian")
    >>> model.posterior({"x": 2}).round(4)
    array([[0.1192, 0.8808]])
    """
    columns = {"features": features, "ignore": ignore, "categorical": categorical}
    options |= {"groups": groups, "time": time}
    learner = learner_for(method, **columns, calibrate=calibrate, priors=priors, seed=seed, **options)
    if action is None and propensity is None:
        return learner.learn(rows, target, weights)
    if not is_stream(rows):
        propensity = logged_propensity(as_rows(rows).names, action, propensity)
    fit_with_actions = pkgutil.resolve_name(registry.FIT_WITH_ACTIONS)
    return cast("PosteriorModel", fit_with_actions(learner, rows, target, weights, action, propensity))

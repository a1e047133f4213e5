"""`fit`: from labelled rows to a model."""

from collections.abc import Iterable
from functools import partial
from typing import Any, Literal

from minrisk.arrays import Seed
from minrisk.labels import Name
from minrisk.learning.chunks import Chunk, batches
from minrisk.learning.learner import model_of
from minrisk.learning.options import Options
from minrisk.learning.sources import Local, Source
from minrisk.learning.statistics import summarise
from minrisk.models.model import Model
from minrisk.probabilities import Priors


def fit(
    rows: Any,
    target: Any,
    *,
    features: Name | Iterable[Name] | None = None,
    ignore: Name | Iterable[Name] = (),
    categorical: Name | Iterable[Name] = (),
    covariance: Literal["auto", "spherical", "shared", "diagonal", "full"] = "auto",
    shrinkage: float | Literal["auto"] | None = None,
    unbiased: bool = False,
    smoothing: float = 1,
    components: int | Literal["auto"] = 1,
    calibrate: bool = False,
    priors: Priors | None = None,
    weights: Any = None,
    seed: Seed = 0,
) -> Model:
    """Learn a model from labelled rows.

    In each class the numeric columns form one Gaussian, and every other column has a table of its own. Rows
    with holes are used; rows with no label are dropped. `model.summary` says what was inferred and chosen.

    Parameters
    ----------
    rows
        An array (rows, features), a frame or a mapping of columns; or an iterable of those, read once.
    target
        The name of the column of classes, or the classes themselves (for an iterable, chunk by chunk).
    features
        The columns to use, by name or by position in an array; or names for all the columns of an array.
        By default all are used but row numbers, dates, free text and text that never repeats.
    ignore
        Columns not to use.
    categorical
        Columns to take for categories whatever they hold.
    covariance
        "spherical": one variance for all features and classes. "shared": one matrix for all classes.
        "diagonal": each class's own variances. "full": each class's own matrix. "auto" chooses among the last
        three and blends of them, by held-out Brier score.
    shrinkage
        How far to move each covariance toward the pooled diagonal, from 0 to 1, or "auto". If left out it is
        chosen with an "auto" covariance, and otherwise 0, or 0.01 for mixtures.
    unbiased
        Divide a class's scatter by its rows less one, and the pooled scatter by all rows less the classes.
    smoothing
        The count added to every cell of a table.
    components
        The number of Gaussians in each class's mixture, or "auto".
    calibrate
        Correct the log-odds so that out-of-fold probabilities mean what they say.
    priors
        From each class to its probability. By default, its share of the rows.
    weights
        How many times each row counts, given as `target` is.
    seed
        For the sample, the folds and the start of mixtures.

    Examples
    --------
    >>> model = mr.fit({"x": [-1, 1, 1, 3], "class": ["a", "a", "b", "b"]}, "class")
    >>> model.posterior({"x": 2}).round(4)
    array([[0.1192, 0.8808]])
    """
    options = Options.checked(
        features=features,
        ignore=ignore,
        categorical=categorical,
        covariance=covariance,
        shrinkage=shrinkage,
        unbiased=unbiased,
        smoothing=smoothing,
        components=components,
        calibrate=calibrate,
        priors=priors,
        seed=seed,
    )
    return fit_source(Local(batches(rows, target, weights, options)), options)


def fit_source(source: Source[Chunk], options: Options, *, novelty: bool = True) -> Model:
    """Fit to chunks wherever they are. Only merged statistics and a bounded sample come back from them."""
    statistics, kept = source.sift(partial(summarise, options=options))
    return model_of(statistics, options, kept, novelty=novelty)

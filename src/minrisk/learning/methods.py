"""The table behind `method=`."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import fields
from functools import partial
from typing import NamedTuple

from minrisk.errors import InputError, hint, listing
from minrisk.kernels.threads import one_blas_thread
from minrisk.learning.chunks import Chunk
from minrisk.learning.gaussian.learner import model_of
from minrisk.learning.learner import as_learner, learned
from minrisk.learning.options import DISCRIMINATIVE, Options
from minrisk.learning.roles import column_uses, plain_uses
from minrisk.learning.sources import Source
from minrisk.learning.statistics import Statistics, summarise
from minrisk.models.contract import PosteriorModel
from minrisk.models.summary import ColumnUse

_MANY_ROWS, _NARROW = 10_000, 128
_COMMON = ("method", "features", "ignore", "calibrate", "priors", "groups", "time", "seed")


class Method(NamedTuple):
    """How to fit, given the options and whether to learn what is unusual; and the method's own options."""

    fit: Callable[[Source[Chunk], Options, bool], PosteriorModel]
    options: tuple[str, ...] = ()
    uses: Callable[[Statistics], tuple[ColumnUse, ...]] = column_uses


def _gaussian(source: Source[Chunk], options: Options, novelty: bool) -> PosteriorModel:
    """Only merged statistics and a bounded sample come back from the chunks."""
    statistics, kept = source.sift(partial(summarise, options=options))
    # After even a small product, BLAS's threads spin for a while, on cores that the next job wants.
    with (
        one_blas_thread()
        if statistics.rows > _MANY_ROWS and len(statistics.numeric) <= _NARROW
        else nullcontext()
    ):
        return model_of(statistics, options, kept, novelty=novelty)


def _discriminative(source: Source[Chunk], options: Options, novelty: bool) -> PosteriorModel:
    started = time.monotonic()
    from minrisk.learning.discriminative.learner import pooled_model  # Loads scikit-learn and SciPy.

    return pooled_model(source, options, started)


def _network(source: Source[Chunk], options: Options, novelty: bool) -> PosteriorModel:
    from minrisk.learning.network import network_model

    return network_model(source, options)


METHODS = {
    "gaussian": Method(
        _gaussian, ("categorical", "covariance", "shrinkage", "unbiased", "smoothing", "components")
    ),
    **dict.fromkeys(
        DISCRIMINATIVE, Method(_discriminative, ("categorical", "monotone", "time_budget", "loss"))
    ),
    "network": Method(_network, ("categorical", "bins", "max_parents")),
}


def method_of(options: Options) -> Method:
    """The method that the options name. Any of them that does not apply to it is refused."""
    stated = options.method
    if not isinstance(stated, str):
        learner, stated = as_learner(stated), type(stated).__name__
        method = Method(lambda source, options, _: learned(learner, source, options), uses=plain_uses)
    elif stated in METHODS:
        method = METHODS[stated]
    else:
        raise InputError(
            f"method is {stated!r}. Choose from {listing(METHODS)}, or give a classifier."
            f"{hint(stated, METHODS)}"
        )
    for field in fields(options):
        if field.name not in (*_COMMON, *method.options) and getattr(options, field.name) != field.default:
            raise InputError(f"{field.name} does not apply to the method {stated!r}. Leave it out.")
    return method


def fit_source(source: Source[Chunk], options: Options, *, novelty: bool = True) -> PosteriorModel:
    """Fit to chunks wherever they are."""
    return method_of(options).fit(source, options, novelty)

"""The scikit-learn face: classifiers whose `predict` gives the action of least expected loss."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.metrics._scorer import _Scorer  # What make_scorer gives, which shows a metric no X.
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from minrisk.core.base.arrays import Floats, Ints, Seed, log
from minrisk.core.base.errors import InputError, UnavailableError, listing, warn
from minrisk.core.base.labels import Label, Matcher, distinct_labels
from minrisk.core.base.probabilities import Priors, class_priors
from minrisk.core.decision.decisions import Capacity, Decisions
from minrisk.core.decision.loss import Loss, aligned
from minrisk.core.decision.posteriors import decide, reweighted
from minrisk.core.decision.rescaled import check_units
from minrisk.core.learning.answers import widened
from minrisk.core.learning.chunks import batches
from minrisk.core.learning.gaussian.learner import model_without_codes
from minrisk.core.learning.gaussian.options import GaussianOptions
from minrisk.core.learning.in_memory import fit_keyword
from minrisk.core.learning.methods import declared_options, learner_for, method_for
from minrisk.core.learning.sources import Local
from minrisk.core.learning.statistics import Statistics, summarise
from minrisk.core.learning.trained_priors import (
    class_shares,
    implied_priors,
    layers,
    reweighs_classes,
    stated_priors,
)
from minrisk.core.measuring.evaluation import or_priors
from minrisk.core.measuring.holdout import priors_among
from minrisk.core.measuring.ledger import Ledger
from minrisk.core.models.classifier import Classifier
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.models.model import Model
from minrisk.core.rows.columns import Coded, as_array, as_column, coded, index_of, shared_index
from minrisk.core.rows.table import Rows, as_rows, formula_columns

__all__ = ["BayesClassifier", "MinimumRiskClassifier", "loss_scorer"]

_FEWEST_OF_A_CLASS = 10  # Rows, from which to tell the priors that a frozen estimator assumes.
_CHECKED_LABELS = 10_000  # Of Python's objects, which are slow to sort.


class _Deciding(ClassifierMixin, BaseEstimator):
    """From `predict_proba` and a loss to actions."""

    loss: Loss | None
    classes_: NDArray[Any]
    predict_proba: Callable[..., Floats]

    def decide(self, X: Any, *, capacity: Capacity | None = None) -> Decisions:
        """The actions with their risks, within any caps on how many rows may take each."""
        return decide(self.predict_proba(X), self.loss, classes=self._labels, rows=X, capacity=capacity)

    def predict(self, X: Any) -> NDArray[Any]:
        """The action of least expected loss for each row. Without a loss it is the most probable class."""
        decisions = self.decide(X)
        classes = list(map(Matcher(self._labels).find, decisions.actions))
        if None in classes or decisions.impossible.any():
            return decisions.action
        return np.asarray(self.classes_[np.array(classes)[decisions.action_index]])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The negative mean loss, or the accuracy if there is no loss."""
        if self.loss is not None:
            return _negative_mean_loss(self, X, y, sample_weight, loss=self.loss)
        _check_pairing(X, y, sample_weight)
        return float(np.average(self.predict(X) == column_or_1d(y), weights=sample_weight))

    @property
    def _labels(self) -> tuple[Label, ...]:
        return distinct_labels(self.classes_.tolist(), "classes")


@dataclass(eq=False)
class _Learned:
    """The statistics so far. A stream of batches pays for a model only when it asks for one."""

    statistics: Statistics
    options: GaussianOptions
    classes: tuple[Label, ...]  # All that there are, though the rows so far may lack some.
    rows: int
    streamed: bool = True  # Whether it is from `partial_fit`.

    def fitted(self, kept: Any = None) -> Model:
        priors = priors_among(self.statistics.classes, self.options.priors, self.classes)
        return model_without_codes(self.statistics, replace(self.options, priors=priors), kept)

    @cached_property
    def model(self) -> Model:
        sampled = len(self.statistics.sample.cases)
        if self.statistics.incomplete and sampled < self.statistics.rows:
            warn(f"partial_fit learned from rows with missing numbers through a sample of {sampled:,} rows.")
        return self.fitted()


_OPTIONS = tuple(name for name in declared_options() if name != "loss")


def _with_declared_options(signature: inspect.Signature) -> inspect.Signature:
    *own, _ = signature.parameters.values()
    keyword = partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
    return signature.replace(parameters=[*own, *(keyword(name, default=None) for name in _OPTIONS)])


class BayesClassifier(_Deciding):
    """`minrisk.fit` as a classifier. It takes missing values, and frames with columns of text.

    Parameters
    ----------
    loss
        What `predict` minimises and `score` measures. Its formulas use the columns of X.
    method, features, ignore, categorical, calibrate, priors, seed
        As for `minrisk.fit`, and so are the method's own options, of which those that are None count as
        left out. The method is thus "best" by default, and "gaussian" once an option of that is set.
    weights
        The name of a column of X that holds the weights, in place of `sample_weight`.

    Attributes
    ----------
    model_
        The fitted model, for saving, explaining and analysing.
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from minrisk.estimators import BayesClassifier
    >>> classifier = BayesClassifier(loss=mr.Loss.zero_one(["a", "b"]).with_reject(0.2), method="gaussian")
    >>> classifier.fit([[-1], [1], [1], [3]], ["a", "a", "b", "b"]).predict([[0], [1], [2]])
    array(['a', 'reject', 'b'], dtype=object)
    """

    _learned: _Learned | None

    def __init__(
        self,
        *,
        loss: Loss | None = None,
        method: Any = None,
        features: Any = None,
        ignore: Any = (),
        categorical: Any = (),
        calibrate: bool = False,
        priors: Priors | None = None,
        weights: str | int | None = None,
        seed: Seed = 0,
        **options: Any,
    ) -> None:
        self.loss = loss
        self.method = method
        self.features = features
        self.ignore = ignore
        self.categorical = categorical
        self.calibrate = calibrate
        self.priors = priors
        self.weights = weights
        self.seed = seed
        if unknown := sorted(options.keys() - _OPTIONS):
            raise TypeError(f"BayesClassifier has no parameter {listing(unknown)}.")
        for name in _OPTIONS:
            setattr(self, name, options.get(name))

    # scikit-learn finds an estimator's parameters in its signature.
    __init__.__signature__ = _with_declared_options(inspect.signature(__init__))  # type: ignore[attr-defined]

    def __getstate__(self) -> dict[str, Any]:
        """The statistics hold a sample of the rows, so after a plain `fit` only the model is pickled."""
        state, learned = dict(super().__getstate__()), vars(self).get("_learned")
        if learned is not None and not learned.streamed:
            state.update(_model=learned.model, _learned=None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Options declared since it was pickled are left out. One from before `method` is Gaussian."""
        super().__setstate__(vars(BayesClassifier(method="gaussian")) | state)

    def __getattr__(self, name: str) -> Any:
        if name == "partial_fit":  # `available_if` hides it without saying why.
            raise UnavailableError(
                "partial_fit is for one Gaussian a class. Make the classifier with method='gaussian', "
                "and leave out `components`."
            )
        return object.__getattribute__(self, name)  # For the usual error, or a property's own.

    def _given(self) -> dict[str, Any]:
        """The keywords for `minrisk.fit`."""
        stated = self.get_params(deep=False)
        left_out = {"loss", *(name for name in _OPTIONS if stated[name] is None)}
        return {name: value for name, value in stated.items() if name not in left_out}

    def _learns_in_batches(self) -> bool:
        given = self._given()
        return bool(method_for(self.method, given) == "gaussian" and given.get("components", 1) == 1)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows alone."""
        return self._learn(X, y, sample_weight, classes=None, before=None)

    @available_if(_learns_in_batches)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch. The first call names all the `classes`.

        Only `method="gaussian"` has it, with one Gaussian a class.
        """
        before = getattr(self, "_learned", None)
        if before is None and self.__sklearn_is_fitted__():
            raise InputError(
                "This classifier has kept only the model of its `fit`, as a pickle or a copy does, so "
                "partial_fit cannot add to it. Learn the first rows with partial_fit too, on a clone."
            )
        if before is None and classes is None:
            raise InputError("classes must be passed on the first call to partial_fit. List them all.")
        if before is not None:
            if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
                raise InputError(f"`classes` is not the same as on the first call: {listing(self._labels)}.")
            classes = self.classes_
        return self._learn(X, y, sample_weight, classes=classes, before=before)

    @property
    def model_(self) -> Any:
        check_is_fitted(self)
        return self._model if self._learned is None else self._learned.model

    def predict_proba(self, X: Any) -> Floats:
        """P(class | x), with the columns in the order of `classes_`."""
        posterior = self.model_.posterior(self._table(X, reset=False))
        if np.isnan(posterior[:, 0]).any():
            posterior = np.exp(or_priors(log(posterior), self.model_))
        return widened(posterior, self.model_, self._labels, 0.0)

    def predict_log_proba(self, X: Any) -> Floats:
        """ln P(class | x), which holds where the probability underflows."""
        log_posterior = self.model_.log_posterior(self._table(X, reset=False))
        return widened(or_priors(log_posterior, self.model_), self.model_, self._labels)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_learned")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _learn(self, X: Any, y: Any, sample_weight: Any, *, classes: Any, before: _Learned | None) -> Self:
        if self.weights is not None and sample_weight is not None:
            raise InputError("Both `weights` and `sample_weight` are given. Keep one.")
        _check_pairing(X, y, sample_weight)
        check_units(X, self.loss)
        weights = self.weights if sample_weight is None else check_array(sample_weight, ensure_2d=False)
        options: Any = learner_for(**self._given()) if before is None else before.options
        table, y = self._table(X, reset=before is None), _checked_target(y)
        self.classes_ = np.unique(_distinct(y) if classes is None else classes)
        aligned(self.loss, self._labels)
        target, seen = Coded(self._labels, _indices(y, self._labels, "classes")), before.rows if before else 0
        source = Local(batches(table, target, weights, options, seen))
        if not isinstance(options, GaussianOptions):
            self._model, self._learned = options.fit(source), None
            return self
        statistics, kept = source.sift(partial(summarise, options=options))
        total = before.statistics + statistics if before else statistics
        learned = _Learned(total, options, self._labels, seen + len(y), streamed=classes is not None)
        if classes is None:  # All the rows are at hand, so EM need not make do with the sample.
            learned.model = learned.fitted(kept)
        self._learned = learned
        return self

    def _table(self, X: Any, *, reset: bool) -> Any:
        """X in the form that it had when fitting: with names, or as an array."""
        if not hasattr(X, "columns"):
            text = isinstance(X, np.ndarray | list) and _has_text(X := as_array(X, "X"))
            X = check_array(X, dtype=None if text else [np.float64, np.float32], ensure_all_finite=False)
        validate_data(self, X, reset=reset, skip_check_array=True)
        if not hasattr(self, "feature_names_in_"):
            array = X.to_numpy() if hasattr(X, "columns") else X
            # A column of weights is no feature, so the others are then picked out by their positions.
            return array if self.weights is None else as_rows(array)
        return X if hasattr(X, "columns") else Rows.of_array(X, self.feature_names_in_.tolist())


class MinimumRiskClassifier(MetaEstimatorMixin, _Deciding):
    """Any classifier with `predict_proba`, made to take the action of least expected loss.

    Parameters
    ----------
    estimator
        It is cloned and fitted. Wrap one that is fitted already in scikit-learn's `FrozenEstimator`.
    loss
        What `predict` minimises and `score` measures. Its formulas use the columns of X.
    priors
        The classes' real shares, to which the probabilities are moved. If left out, only the tilt that
        class weights give is undone.
    trained_priors
        The shares that the estimator assumes. If left out they are those of `y`; or for one that is frozen
        or has class weights, they are measured on the rows given to `fit`.

    Attributes
    ----------
    estimator_, model_
        The fitted estimator; and the same as a model under the priors, for measuring and explaining.
    classes_, n_features_in_, feature_names_in_
        The estimator's.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        loss: Loss | None = None,
        priors: Priors | None = None,
        trained_priors: Priors | None = None,
    ) -> None:
        self.estimator = estimator
        self.loss = loss
        self.priors = priors
        self.trained_priors = trained_priors

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Fit a clone of the estimator, passing on the weights and any other parameters."""
        if not _is_estimator(self.estimator):
            raise InputError(
                f"MinimumRiskClassifier takes an instance of a scikit-learn classifier, and "
                f"{getattr(self.estimator, '__name__', type(self.estimator).__name__)} is not one. Give one, "
                "such as LogisticRegression(), or derive your class from BaseEstimator. To decide with any "
                "fitted object that has predict_proba and classes_, use minrisk.Classifier."
            )
        if not hasattr(self.estimator, "predict_proba"):
            raise InputError(
                f"{type(self.estimator).__name__} has no predict_proba. Wrap it in CalibratedClassifierCV."
            )
        if self.priors is None and self.trained_priors is not None:
            raise InputError("`trained_priors` says where the probabilities come from. Give `priors` too.")
        _check_pairing(X, y, sample_weight, **params)
        check_units(X, self.loss)
        y, (keyword, wanted) = _checked_target(y), _weighting(self.estimator)
        if sample_weight is not None and wanted is not False:
            params.setdefault(keyword, sample_weight)
        self.estimator_ = clone(self.estimator).fit(X, y, **params)
        self.classes_ = np.asarray(self.estimator_.classes_)
        aligned(self.loss, self._labels)
        weights = None if wanted is False else params.get(keyword)
        self._shift = self._move(X, y, None if weights is None else np.asarray(weights, dtype=np.float64))
        return self

    def _move(self, X: Any, y: Any, weights: Floats | None) -> tuple[Floats, Floats] | None:
        """The priors to which the probabilities must be moved, and those from which."""
        labels, tilted = self._labels, reweighs_classes(self.estimator_)
        if self.priors is None and not tilted:
            return None
        truth = _indices(y, labels, "classes")
        shares = class_shares(truth, weights, len(labels))
        trained = stated_priors(self.estimator_) if self.trained_priors is None else self.trained_priors
        frozen = any(isinstance(layer, FrozenEstimator) for layer in layers(self.estimator_))
        if (
            trained is None
            and frozen
            and np.bincount(truth, minlength=len(labels)).min() < _FEWEST_OF_A_CLASS
        ):
            raise InputError(
                "These rows are too few to show which priors the frozen estimator assumes. State "
                f"`trained_priors` and `priors`, or give {_FEWEST_OF_A_CLASS} rows or more of each class."
            )
        if trained is None and (frozen or tilted):
            trained = implied_priors(np.asarray(self.estimator_.predict_proba(X)), truth, weights)
        return (
            shares if self.priors is None else class_priors(self.priors, labels),
            shares if trained is None else class_priors(trained, labels, "The trained priors"),
        )

    def predict_proba(self, X: Any) -> Floats:
        """The estimator's probabilities, moved to `priors` if there are any."""
        check_is_fitted(self)
        posterior = np.asarray(self.estimator_.predict_proba(X))
        return posterior if self._shift is None else reweighted(posterior, *self._shift)

    @property
    def model_(self) -> PosteriorModel:
        check_is_fitted(self)
        if self._shift is None:
            return Classifier(self.estimator_)
        return Classifier(self.estimator_, priors=self._shift[1]).with_priors(self._shift[0])

    def get_metadata_routing(self) -> Any:
        """Unless told otherwise, it asks for whatever the estimator does, such as weights or groups."""
        request = super().get_metadata_routing()
        if request.fit.requests.get("sample_weight") is None:
            request.fit.add_request(param="sample_weight", alias=_weighting(self.estimator)[1])
        for name, alias in _requests(self.estimator).items():
            if request.fit.requests.get(name) is None:
                request.fit.add_request(param=name, alias=alias)
        return request

    @property
    def n_features_in_(self) -> int:
        return int(self.estimator_.n_features_in_)

    @property
    def feature_names_in_(self) -> Any:
        return self.estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if not _is_estimator(self.estimator):  # `fit` says so.
            return tags
        inner = get_tags(self.estimator)
        tags.input_tags = inner.input_tags
        if inner.classifier_tags is not None:
            tags.classifier_tags.multi_class = inner.classifier_tags.multi_class
            tags.classifier_tags.poor_score = inner.classifier_tags.poor_score
        return tags


def _is_estimator(thing: Any) -> bool:
    needed = ("fit", "get_params", "__sklearn_tags__")
    return not isinstance(thing, type) and all(hasattr(thing, name) for name in needed)


def _requests(estimator: Any) -> dict[str, Any]:
    """Under metadata routing, what an estimator's `fit` asks for, and by which name."""
    if not get_config()["enable_metadata_routing"]:
        return {}
    routing = get_routing_for_object(estimator)
    if not isinstance(routing, MetadataRouter):
        return dict(routing.fit.requests)
    # No public method lists the names that a router knows.
    names = routing._get_param_names(method="fit", return_alias=True, ignore_self_request=False)  # noqa: SLF001
    return dict.fromkeys(routing.consumes("fit", names), True)


def _check_pairing(X: Any, y: Any, sample_weight: Any, **others: Any) -> None:
    shared_index({"rows": X, "target": y, "weights": sample_weight, **others}.items())


def _weighting(estimator: Any) -> tuple[str, bool | str | None]:
    """The keyword by which weights reach the classifier, and under routing whether it wants them."""
    last = estimator
    while hasattr(last, "steps"):
        last = last.steps[-1][1]
    routing = get_config()["enable_metadata_routing"] and hasattr(last, "set_fit_request")
    own = getattr(last.get_metadata_routing(), "fit", None) if routing else None
    return fit_keyword(estimator), own and own.requests.get("sample_weight")


def loss_scorer(loss: Loss) -> Callable[..., float]:
    """A scorer for `scoring=`: the negative mean loss of the actions that an estimator predicts.

    The loss's formulas use the columns of X, as the search was given them.
    """
    if not isinstance(loss, Loss):
        raise InputError(
            f"A scorer is made from a Loss, not a {type(loss).__name__}. Make one with Loss(...)."
        )
    return _LossScorer(_mean_loss, -1, {"loss": loss})


class _LossScorer(_Scorer):
    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None, **more: Any) -> float:
        return float(super().__call__(estimator, X, y_true, sample_weight=sample_weight, **more))

    def _score(self, _: object, estimator: Any, X: Any, y_true: Any, **weights: Any) -> float:
        return _negative_mean_loss(estimator, X, y_true, **weights, **self._kwargs)


def _negative_mean_loss(estimator: Any, X: Any, y: Any, sample_weight: Any = None, *, loss: Loss) -> float:
    _check_pairing(X, y, sample_weight)
    loss.check_order(index_of(X))
    return 0.0 - _mean_loss(y, estimator.predict(X), sample_weight, loss=loss, X=X)


def _mean_loss(y: Any, actions: Any, sample_weight: Any = None, *, loss: Loss, X: Any = None) -> float:
    if loss.columns and X is None:
        raise InputError(
            f"The loss uses {listing(loss.columns)}, but this search shows its scorer no rows. "
            "MinimumRiskClassifier needs no tuned threshold, and finds each row's own."
        )
    advice = " To predict actions, wrap the classifier in MinimumRiskClassifier."
    chosen = _indices(actions, loss.actions, "loss's actions", advice)
    truth = _indices(column_or_1d(y), loss.classes, "loss's classes")
    if len(truth) != len(chosen):
        raise InputError(
            f"There are {len(chosen):,} rows, but {len(truth):,} classes in y. Give one for each."
        )
    columns = formula_columns(X, loss.columns) if loss.columns else None
    weights = np.ones(len(truth)) if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != truth.shape or not (weights >= 0).all() or not weights.any():
        raise InputError("`sample_weight` needs a weight from 0 up for each row, and some above 0.")
    ledger = Ledger.of_classes(truth, weights, loss, columns)
    return ledger.mean(ledger.costs_of(chosen).costs)


def _indices(values: Any, labels: tuple[Label, ...], what: str, advice: str = "") -> Ints:
    codes, unknown = coded(as_column(values, what)).recode(labels)
    if (codes < 0).any():
        raise InputError(f"{listing(unknown or [None])} is not among the {what}: {listing(labels)}.{advice}")
    return codes


def _checked_target(y: Any) -> NDArray[Any]:
    if y is None:
        raise InputError("This classifier requires y to be passed, but the target y is None.")
    labels = check_array(column_or_1d(y, warn=True), dtype=None, ensure_2d=False, input_name="y")
    check_classification_targets(labels[:_CHECKED_LABELS] if labels.dtype == object else labels)
    return np.asarray(labels)


def _distinct(labels: NDArray[Any]) -> NDArray[Any]:
    return np.fromiter(dict.fromkeys(labels), object) if labels.dtype == object else labels


def _has_text(array: NDArray[Any]) -> bool:
    return array.dtype.kind in "OU" and any(isinstance(value, str) for value in array.flat)

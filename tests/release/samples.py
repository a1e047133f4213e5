"""What a release is sampled by: each value, and what to ask it.

A question is a Python expression in `x`, the value; `rows`, from its line of the table; and the
names of this module and of `makers`. Recorded questions use those names, and pickles name the classes
and functions defined here, so add to them, and change none.
All data is simulated. Paths are relative to a release's folder, which keeps its own copy of `examples`.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special, stats

import minrisk as mr
from minrisk.estimators import BayesClassifier, MinimumRiskClassifier, loss_scorer
from tests.release import makers
from tests.release.makers import (
    ARRAY,
    FEVERS,
    FISH,
    FLAGS,
    LINE,
    LOANS,
    PAIRS,
    PATIENT,
    PATIENTS,
    TANGLED,
    TESTS,
    UNTIDY,
    VISITS,
    WHOLE_FISH,
    batch,
    biopsy,
    by_length,
    card,
    clinic,
    conditions,
    continuous,
    discrete,
    fish,
    fitted,
    in_scratch,
    independent,
    joint,
    lender,
    lending,
    loans,
    marked,
    mixture,
    normal,
    numbers,
    oil,
    old_score,
    packing,
    past,
    plane,
    pool,
    raised,
    read_text,
    recalibrated,
    shifted,
    streaming,
    tangled,
    treating,
    two,
    untidy,
    validated,
    visits,
    watched,
)


@dataclass(frozen=True)
class Sample:
    make: Callable[[], Any]
    questions: tuple[str, ...] = ()
    rows: Any = None
    saved: bool = False  # Whether `mr.save` takes it.
    compiled: bool = False  # Whether to pickle it once more, after enough rows to reach the kernel.


@dataclass(frozen=True)
class Uniform:
    """A user's own density."""

    width: float

    def log_density(self, x):
        return np.where((x >= 0) & (x <= self.width), -np.log(self.width), -np.inf).ravel()

    def sample(self, n, *, seed=None):
        return np.random.default_rng(seed).uniform(0, self.width, (n, 1))

    def entropy(self):
        return np.log(self.width)


def laplace(x):
    """A user's own density, as a plain function."""
    return np.exp(-abs(x - 4)) / 2


class Lightness(mr.PosteriorModel):
    """A user's own model of the posterior."""

    classes, features = ("salmon", "sea bass"), ("lightness",)
    priors = {"salmon": 2 / 3, "sea bass": 1 / 3}  # noqa: RUF012

    def log_posterior(self, rows):
        log_odds = 2 * (self.read(rows)["lightness"] - 5.7)
        return -np.logaddexp(0, np.column_stack([log_odds, -log_odds]))


class Normals(mr.GenerativeModel):
    """A user's own model of each class, with state of its own."""

    classes, features = ("salmon", "sea bass"), ("lightness",)
    priors = {"salmon": 0.6, "sea bass": 0.4}  # noqa: RUF012

    def __init__(self, means=(4.0, 7.0)):
        self.means = np.array(means)

    def log_likelihood(self, rows):
        return np.nan_to_num(stats.norm.logpdf(self.read(rows)["lightness"][:, None], self.means))

    def sample(self, n, *, seed=None):
        rng = np.random.default_rng(seed)
        drawn = rng.choice(2, n, p=list(self.priors.values()))
        return {"lightness": rng.normal(self.means[drawn]), "class": np.array(self.classes)[drawn]}


class LightnessLearner(mr.Learner):
    """A user's own method of fitting."""

    def learn(self, rows, target, weights):
        return Lightness()


class Bare:
    """A user's own model of the posterior, with no base class."""

    classes, features, priors = Lightness.classes, Lightness.features, Lightness.priors

    def log_posterior(self, rows):
        return Lightness().log_posterior(rows)


class BareNormals:
    """A user's own model of each class, with no base class."""

    classes, features, priors = Normals.classes, Normals.features, Normals.priors

    def log_likelihood(self, rows):
        return Normals().log_likelihood(rows)

    def sample(self, n, *, seed=None):
        return Normals().sample(n, seed=seed)


class Centroids:
    """A user's own estimator, with no base class."""

    def get_params(self, deep=True):
        return {}

    def fit(self, rows, y):
        rows, y = np.asarray(rows, dtype=float), np.asarray(y)
        self.classes_ = np.unique(y)
        self.n_features_in_ = rows.shape[1]
        self.means_ = np.array([np.nanmean(rows[y == label], axis=0) for label in self.classes_])
        return self

    def predict_proba(self, rows):
        gaps = np.nansum((np.asarray(rows, dtype=float)[:, None] - self.means_) ** 2, axis=2)
        return special.softmax(-np.sqrt(gaps), axis=1)


def ask(name, x, question):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", mr.MinriskWarning)
        return eval(question, vars(makers) | globals() | {"x": x, "rows": SAMPLES[name].rows})


DENSITY = ("x.log_density(rows)", "x.sample(2, seed=0)")
ENTROPY = (*DENSITY, "x.entropy()", "x.entropy(unit='bits')")
GAUSSIAN = (
    *(*ENTROPY, "x.squared_mahalanobis(rows)", "x.principal_axes()[0]", "abs(x.whitening())"),
    *("x.transform([[1, 2], [0, 1]])", "x.marginal([1])", "x.conditional({0: 5})"),
)
POSTERIOR = (
    *("x.posterior(rows)", "x.log_posterior(rows)", "x.log_likelihood(rows)", "x.log_evidence(rows)"),
    *("x.decide(rows).action", "x.decide(rows, rejecting(x)).to_frame()", "x.sample(2, seed=0)"),
    "x.decide(rows, rejecting(x), capacity={'reject': 0}).risk",
    "x.with_priors(dict.fromkeys(x.classes, 1 / len(x.classes))).posterior(rows)",
    "mr.explain(x, rows).contributions",
)
MODEL = (*POSTERIOR, "x.marginal(x.features[:1]).log_likelihood([None])")
FITTED = (*MODEL, "mr.unusual(x, rows)")
OF_FISH = (
    *(*FITTED, "x.decide(PAIRS | {'length': [55, 60, 71], 'ground': [None] * 3}, by_length()).risks"),
    *("x.marginal('lightness').posterior(LINE)", "x.with_noise({'lightness': 0.5}).posterior(rows)"),
    "mr.score(x, past(80, 120), 'species', packing()).cost",
)
THEORY = ("mr.bayes_risk(x, packing()).value", "mr.thresholds(x, packing())", "mr.discriminants(x)")
LOSS = (
    "x.with_reject(0.25, 'ask').actions",
    "mr.decide([[0.9, 0.1], [0.4, 0.6]], x, classes=x.classes, rows=rows)",
)
MATRIX = (*LOSS, "x.matrix()", "x.matrix(x.classes[::-1])")
RULE = ("x.action_probabilities(rows)", "x.decide(rows, seed=0)")
NETWORK = (
    *("x.query('disease', PATIENT)", "x.marginals(PATIENT)", "x.joint(['virus', 'swab'], PATIENT)"),
    *("x.probability(PATIENT)", "x.log_probability(PATIENT)", "x.most_probable(PATIENT, top=2)"),
    "x.query('disease', likelihoods={'xray': {'shadow': 4, 'clear': 1}})",
    *("x.posteriors(rows, 'disease')", "x.model('disease').decide(rows, treating())", "x.sample(2, seed=0)"),
    *("x.plan(PATIENT, 'disease').passes", "x.estimate(PATIENT, 'disease', samples=500)"),
    "x.fit(rows, prior_weight=5, max_passes=3).nodes['fever'].table",
    *("x.d_separated('virus', 'smoker')", "x.markov_blanket('disease')", "x == repickled(x)"),
    "hash(x) == hash(repickled(x))",
)
OF_CLINIC = (
    *POSTERIOR,
    "mr.value_of_information(x, PATIENT, treating(), prices=TESTS)",
    "x.posterior({'Fever': 'HIGH'})",  # Loose spellings leave their own caches behind.
    "x.network.query('Disease', {'Fever': 'HIGH'})",
)
EQUAL = ("x == repickled(x)",)
CLASSIFIER = ("x.predict(rows()[0])", "x.predict_proba(rows()[0])", "x.decide(rows()[0])", "x.score(*rows())")
WRAPPER = (*CLASSIFIER, "x.estimator_.predict_proba(rows()[0])")
BAYES = (*CLASSIFIER, "x.predict_log_proba(rows()[0])", "repickled(x).fit(*batch(0, 60)).model_.priors")
STREAM = (*BAYES, "repickled(x).partial_fit(*batch(40, 80)).model_")
ANY_MODEL = (
    *("x.posterior(rows)", "x.log_posterior(rows)", "x.actions(rows)", "x.action_index(rows, rejecting(x))"),
    *("x.decide(rows, rejecting(x)).to_frame()", "x.decide(rows, rejecting(x), capacity={'reject': 0}).risk"),
)
WITH_PRIORS = (*ANY_MODEL, "x.with_priors(dict.fromkeys(x.classes, 1 / len(x.classes))).posterior(rows)")
LEARNED = (*WITH_PRIORS, "x.summary")
EXPLAINED = (*LEARNED, "mr.explain(x, rows).contributions")
POOLED = (*LEARNED, "mr.explain(x, rows).log_odds")  # A pool's reasons rest on random orders.
MARKED = (*WITH_PRIORS, "x.posterior(mr.read_table('marked.csv', model=x)[:10])")
OWN = (*WITH_PRIORS, "mr.score(x, past(80, 120), 'species', packing()).cost")
CARD = (*ANY_MODEL, "x.points(rows)", "x.reasons(rows, top=2)", "x.decide(rows)", "x.to_frame()")
FRAME = ("x.to_frame()",)


def model(make, rows, questions=MODEL, **options):
    return Sample(make, (*questions, "resaved(x).posterior(rows)"), rows, saved=True, **options)


def classifier(make, questions, data=batch):
    return Sample(make, questions, lambda: data(100, 103))


def variants(name, make, rows, questions, calibrate=recalibrated, saved=True):
    """A model as it is, calibrated, under new priors, and both."""
    sample = model if saved else lambda make, rows, questions: Sample(make, questions, rows)
    return {
        name: sample(make, rows, questions),
        f"{name}_calibrated": sample(lambda: calibrate(make()), rows, WITH_PRIORS),
        f"{name}_reweighted": sample(lambda: shifted(make()), rows, WITH_PRIORS),
        f"{name}_both": sample(lambda: shifted(calibrate(make())), rows, WITH_PRIORS),
    }


def rules(name, make, rows, labelled, target, loss, saved=True):
    """Both kinds of rule, measured on labelled rows."""

    def neyman_pearson():
        protect = loss().classes[0]
        return mr.neyman_pearson(make(), protect=protect, alpha=0.2, rows=labelled(), target=target)

    def minimax():
        return mr.minimax(make(), loss(), rows=labelled(), target=target)

    return {f"{each.__name__}_{name}": Sample(each, RULE, rows, saved) for each in (minimax, neyman_pearson)}


def on_visits(model):
    return mr.calibrate(model, visits(400, 600), "finding")


def held_out():
    return past(80, 200)


SAMPLES = {
    # Densities
    "gaussian": Sample(normal, GAUSSIAN, ARRAY),
    "gaussian_diagonal": Sample(lambda: mr.Gaussian([4, 60], sd=[1, 5]), GAUSSIAN, ARRAY),
    "bernoulli": Sample(lambda: mr.Bernoulli([0.2, 0.7]), ENTROPY, FLAGS),
    "categorical": Sample(lambda: mr.Categorical({"u": 0.8, "v": 0.2}), ENTROPY, ["u", "v", None]),
    "categorical_joint": Sample(lambda: joint(0.3), ENTROPY, [["u", 1], ["v", None]]),
    "mixture": Sample(mixture, DENSITY, ARRAY),
    "independent": Sample(independent, ENTROPY, FISH),
    # Stated models
    "stated_line": model(fish, LINE, (*MODEL, *THEORY, "mr.regions(x, packing())")),
    "stated_plane": model(plane, PAIRS, (*MODEL, *THEORY, "mr.boundary(x, *x.classes)"), compiled=True),
    "stated_unnamed": model(lambda: two(normal(), normal(3)), ARRAY),
    "stated_bernoulli": model(
        lambda: two(mr.Bernoulli([0.2, 0.7]), mr.Bernoulli([0.6, 0.5])), FLAGS, MODEL + THEORY
    ),
    "stated_categorical": model(discrete, ["u", "v", None]),
    "stated_joint": model(lambda: two(joint(0.3), joint(0.7), ["a", "b"]), {"a": ["u", "v"], "b": [1, None]}),
    "stated_mixture": model(lambda: two(mixture(), mixture(3), list(PAIRS)), PAIRS, compiled=True),
    "stated_independent": model(lambda: two(independent(), independent(3, 0.4)), FISH),
    "stated_scipy": model(lambda: two(stats.gamma(4), stats.lognorm(0.3, scale=7), ["lightness"]), LINE),
    "stated_scipy_counts": model(lambda: two(stats.poisson(2), stats.poisson(5)), [0, 3, 9]),
    "stated_whole_labels": model(
        lambda: mr.Model({k: mr.Gaussian(k, sd=1) for k in (3, 1, 2)}), [0.0, 1.8, 4.0]
    ),
    "stated_boolean_labels": model(lambda: mr.Model({True: normal(), False: normal(2)}), ARRAY),
    "stated_own_density": Sample(lambda: two(Uniform(2), Uniform(5)), POSTERIOR[:7], [1.0, 3.0, 9.0]),
    # Fitted models
    **{
        f"fitted_{structure}": model(lambda structure=structure: fitted(covariance=structure), FISH, OF_FISH)
        for structure in ("auto", "spherical", "shared", "diagonal", "full")
    },
    "fitted_shrunk": model(
        lambda: fitted(covariance="full", shrinkage=0.3, unbiased=True, smoothing=0.5), FISH, OF_FISH
    ),
    "fitted_mixture": model(lambda: fitted(covariance="full", components=2), FISH, OF_FISH),
    "fitted_calibrated": model(lambda: fitted(calibrate=True), FISH, OF_FISH),
    "fitted_calibrated_numbers": model(
        lambda: fitted(calibrate=True, ignore="ground"), PAIRS, FITTED, compiled=True
    ),
    "fitted_reweighted": model(
        lambda: fitted(calibrate=True).with_priors({"salmon": 0.1, "sea bass": 0.9}), FISH, OF_FISH
    ),
    "fitted_categories": model(lambda: fitted(features=["ground"]), FISH, FITTED),
    "fitted_ignored_columns": model(lambda: mr.fit(untidy(), "species", covariance="full"), UNTIDY, FITTED),
    "fitted_no_column_left": model(
        lambda: mr.fit({"boat": [1.0] * 4}, list("aaab"), method="gaussian"), {"boat": [1.0, 2.0]}, POSTERIOR
    ),
    "fitted_unnamed": model(lambda: mr.fit(*numbers(0, 80), method="gaussian"), ARRAY, FITTED),
    "fitted_unnamed_ignored": model(
        lambda: mr.fit(*numbers(0, 80), method="gaussian", ignore=[1]), ARRAY, FITTED
    ),
    # Losses and decisions
    "loss": Sample(packing, MATRIX, saved=True),
    "loss_formulas": Sample(by_length, LOSS, {"length": [50, 70]}, saved=True),
    "loss_infinite": Sample(lambda: mr.Loss({0: {1: -1, 2: np.inf}, 5: {1: 3, 2: 1}}), MATRIX, saved=True),
    "loss_arrays": Sample(
        lambda: mr.Loss({"go": {"a": 0, "b": np.array([1.0, 9.0])}}).with_reject(0.5), LOSS
    ),
    "prices": Sample(
        lambda: mr.Prices(TESTS, groups={"lab": {"swab": 3, "culture": 15}}),
        (*EQUAL, "x.total(['swab', 'culture'])", "x.total(['culture'], paid=['swab'])"),
    ),
    "decisions": Sample(lambda: fish().decide(LINE, packing()), ("len(x)", "x.to_frame()")),
    "decisions_formulas": Sample(
        lambda: fish().decide(LINE | {"length": [50, 60, 70, 80]}, by_length()), ("x.to_frame()",)
    ),
    "decisions_capped": Sample(
        lambda: fish().decide(LINE, packing(), capacity={"reject": 1}), ("x.to_frame()",)
    ),
    "decisions_impossible": Sample(lambda: two(Uniform(2), Uniform(5)).decide([1.0, 9.0]), ("x.to_frame()",)),
    # Rules
    "minimax": Sample(lambda: mr.minimax(fish(), packing()), RULE, LINE, saved=True),
    "minimax_randomised": Sample(lambda: mr.minimax(discrete()), RULE, ["u", "v", "u"], saved=True),
    "neyman_pearson": Sample(
        lambda: mr.neyman_pearson(fish(), protect="sea bass", alpha=0.01), RULE, LINE, saved=True
    ),
    "neyman_pearson_randomised": Sample(
        lambda: mr.neyman_pearson(discrete(), protect="salmon", alpha=0.1), RULE, ["u", "v", "v"], saved=True
    ),
    "neyman_pearson_measured": Sample(
        lambda: mr.neyman_pearson(
            fitted(calibrate=True), protect="salmon", alpha=0.1, rows=past(80, 300), target="species"
        ),
        RULE,
        FISH,
        saved=True,
    ),
    "minimax_network": Sample(
        lambda: mr.minimax(mr.load("examples/networks/fish.toml").model("fish")),
        RULE,
        {"lightness": ["light", "dark"]},
        saved=True,
    ),
    # What a model implies
    "risk": Sample(lambda: mr.bayes_risk(fish(), packing()), ("float(x)",)),
    "error_bounds": Sample(lambda: mr.error_bounds(fish())),
    "roc": Sample(lambda: mr.roc(fish(), positive="sea bass", points=9)),
    "risk_curve": Sample(lambda: mr.risk_curve(fish(), packing(), points=5)),
    "thresholds": Sample(lambda: mr.thresholds(fish())),
    "discriminants": Sample(
        lambda: mr.discriminants(plane()),
        ("x.values(rows)", "x.dichotomizer(rows)"),
        {"lightness": [3, 8], "length": [55, 71]},
    ),
    "boundary": Sample(lambda: mr.boundary(plane(), "salmon", "sea bass")),
    "boundary_points": Sample(lambda: mr.boundary(fish(), "salmon", "sea bass")),
    "regions": Sample(lambda: mr.regions(fish(), packing()), ("len(x)", "x['reject']")),
    "value_of_information": Sample(
        lambda: mr.value_of_information(
            clinic().model("disease"), PATIENT, treating(), prices=TESTS, among=[*TESTS, ("xray", "swab")]
        ),
        ("x['xray'] + 1",),
    ),
    "measurement": Sample(
        lambda: mr.mutual_information(clinic().model("disease"), PATIENT)["xray"], ("x * 2",)
    ),
    # What rows show
    "evaluation": Sample(
        lambda: mr.evaluate(past(0, 30), "species", packing(), folds=3, covariance="shared", compare=True),
        ("x.decisions.to_frame()",),
    ),
    "evaluation_scored": Sample(lambda: mr.score(fish(), past().drop_nulls()[:20], "species", by_length())),
    "comparison": Sample(lambda: SAMPLES["backtest"].make().comparison["nothing"], ("tuple(x)",)),
    "reliability": Sample(lambda: mr.score(fish(), past(), "species").reliability, ("tuple(x)",)),
    "backtest": Sample(
        lambda: mr.backtest(
            past(0, 30), "species", packing(), prices={"length": 0.03}, folds=2, covariance="shared"
        )
    ),
    "estimated_priors": Sample(lambda: mr.estimate_priors(fish(), past()), ("fish().with_priors(x).priors",)),
    "reasons": Sample(
        lambda: mr.explain(fitted(calibrate=True), FISH, packing()), ("len(x)", "x.to_frame(top=2)")
    ),
    "unusual": Sample(lambda: mr.unusual(fitted(), FISH), ("x.to_frame()",)),
    # Networks and influence diagrams
    "node": Sample(
        lambda: mr.Node([0, 1], [[0.3, 0.7], [0.6, 0.4]], ["a"], title="B", position=(1, 2)), EQUAL
    ),
    "node_noisy": Sample(
        lambda: mr.Node.noisy_or(["yes", "no"], {"flu": 0.8, "cold": 0.5}, leak=0.1),
        ("mr.Network(CAUSES | {'cough': x}).query('cough')",),
    ),
    "network": Sample(clinic, (*NETWORK, "resaved(x).query('disease', PATIENT)"), PATIENTS, saved=True),
    "network_model": model(lambda: clinic().model("disease"), PATIENTS, OF_CLINIC),
    "network_model_reweighted": model(
        lambda: clinic().model("virus").with_priors({"yes": 0.1, "no": 0.9}), PATIENTS, POSTERIOR
    ),
    "explanation": Sample(lambda: clinic().most_probable(PATIENT)[0], EQUAL),
    "estimate": Sample(lambda: clinic().estimate(PATIENT, "disease", samples=500), EQUAL),
    "plan": Sample(lambda: clinic().plan(PATIENT, "disease"), EQUAL),
    "choice": Sample(lambda: oil().nodes["drill"], EQUAL),
    "utility": Sample(lambda: oil().nodes["profit"], EQUAL),
    "influence_diagram": Sample(
        oil,
        (*EQUAL, "x.solve()", "x.solve({'test': 'yes', 'seismic': 'closed'})", "resaved(x).solve()"),
        saved=True,
    ),
    "solution": Sample(lambda: oil().solve(), EQUAL),
    "policy": Sample(
        lambda: oil().solve().policies["drill"],
        ("len(x)", "x['yes', 'diffuse']", "x.action({'test': 'no', 'seismic': 'untested'})"),
    ),
    # scikit-learn. None holds one of its estimators, so that the pickles load under any version of it.
    "classifier_unfitted": Sample(
        lambda: BayesClassifier(loss=packing(), covariance="full"),
        ("repickled(x).fit(*batch(0, 60)).predict_proba(batch(100, 104)[0])",),
    ),
    "classifier": classifier(
        lambda: BayesClassifier(loss=by_length(), method="gaussian", calibrate=True).fit(*batch(0, 40)),
        BAYES,
    ),
    "classifier_unnamed": classifier(
        lambda: BayesClassifier(covariance="full", components=2).fit(*numbers(0, 60)), BAYES, numbers
    ),
    "classifier_streaming": classifier(lambda: streaming(covariance="full"), STREAM),
    "classifier_streaming_auto": classifier(lambda: streaming(calibrate=True), STREAM),
    "classifier_streaming_diagonal": classifier(lambda: streaming(covariance="diagonal"), STREAM),
    "classifier_streaming_blanks": Sample(
        lambda: BayesClassifier(covariance="full").partial_fit(
            np.vstack([numbers(0, 40)[0], ARRAY]),
            [*numbers(0, 43)[1]],
            classes=["salmon", "sea bass", "trout"],
        ),
        ("x.predict_proba(rows)", "repickled(x).partial_fit(*numbers(40, 80)).predict_proba(rows)"),
        ARRAY,
    ),
    "minimum_risk": classifier(
        lambda: MinimumRiskClassifier(BayesClassifier(method="gaussian"), loss=packing()).fit(*batch(0, 40)),
        WRAPPER,
    ),
    "minimum_risk_reweighted": classifier(
        lambda: MinimumRiskClassifier(
            BayesClassifier(method="gaussian"), priors={"salmon": 0.2, "sea bass": 0.8}
        ).fit(*numbers(0, 40)),
        WRAPPER,
        numbers,
    ),
    "loss_scorer": Sample(
        lambda: loss_scorer(packing()), ("x(streaming(covariance='full'), *batch(100, 200))",)
    ),
    **{
        f"classifier_{method}": classifier(
            lambda method=method: BayesClassifier(loss=packing(), method=method).fit(*batch(0, 40)),
            (*CLASSIFIER, "x.predict_log_proba(rows()[0])", "x.model_.summary"),
        )
        for method in ("additive", "best", "network")
    },
    "classifier_unfitted_additive": Sample(
        lambda: BayesClassifier(method="additive", monotone={"lightness": {"sea bass": 1}}),
        ("repickled(x).fit(*batch(0, 40)).classes_",),
    ),
    # The other methods of fitting
    **variants("additive", lambda: fitted(method="additive"), FISH, EXPLAINED),
    **variants("boosted", lambda: mr.fit(past(0, 50), "species", method="boosted"), FISH, EXPLAINED),
    **variants("best", lambda: pool(56), TANGLED, POOLED, lambda x: mr.calibrate(x, tangled(0), "y")),
    "best_all_members": model(lambda: pool(141), TANGLED, POOLED),
    **variants(
        "fitted_network", lambda: fitted(method="network"), FISH, (*LEARNED, "x.log_likelihood(rows)")
    ),
    "fitted_network_options": model(
        lambda: fitted(method="network", bins=3, max_parents=2, calibrate=True), FISH, WITH_PRIORS
    ),
    **{
        f"{method}_monotone": model(
            lambda method=method: fitted(
                method=method, monotone={"lightness": {"sea bass": 1}}, ignore="ground"
            ),
            PAIRS,
            LEARNED,
            compiled=True,
        )
        for method in ("additive", "boosted")
    },
    "additive_loans": model(lender, LOANS, (*EXPLAINED, "x.decide(rows, lending())")),
    "additive_many_classes": model(
        lambda: mr.fit(clinic().sample(150, seed=0), "disease", method="additive", features=list(PATIENTS)),
        PATIENTS,
        EXPLAINED,
    ),
    "additive_ignored_columns": model(
        lambda: mr.fit(untidy(), "species", method="additive"), UNTIDY, EXPLAINED
    ),
    "additive_unnamed": model(lambda: mr.fit(*numbers(0, 80), method="additive"), ARRAY, EXPLAINED),
    "stated_calibrated": model(lambda: recalibrated(fish()), LINE, WITH_PRIORS),
    # Models that remember the markers of missing values in their files
    "marked_gaussian": model(marked, FISH, (*MARKED, "x.summary")),
    "marked_additive": model(lambda: marked(method="additive"), FISH, (*MARKED, "x.summary")),
    "marked_calibrated": model(lambda: marked(calibrate=True), FISH, MARKED),
    "marked_additive_calibrated": model(lambda: recalibrated(marked(method="additive")), FISH, MARKED),
    # Scores, and a user's own models
    "scores_without_priors": model(old_score, VISITS, (*ANY_MODEL, "mr.thresholds(x, biopsy())")),
    **variants(
        "scores", lambda: old_score(priors={"benign": 0.8, "cancer": 0.2}), VISITS, WITH_PRIORS, on_visits
    ),
    "scores_floored": model(
        lambda: mr.calibrate(
            mr.Scores({"a": "p", "b": "q"}),
            {"p": [0, 0.3, 0.6, 1] * 8, "q": [1, 0.7, 0.4, 0] * 8},
            list("bbaabaab") * 4,
        ),
        {"p": [0, 0.5, 1], "q": [1, 0.5, 0]},
        WITH_PRIORS,
    ),
    **variants("own_posterior", Lightness, WHOLE_FISH, OWN, saved=False),
    **variants("own_generative", Normals, LINE, (*OWN, "x.log_evidence(rows)"), saved=False),
    "own_bare": Sample(lambda: recalibrated(Bare()), OWN, WHOLE_FISH),
    "own_bare_generative": Sample(lambda: mr.minimax(BareNormals(), packing(), precision=0.02), RULE, LINE),
    "own_learner": Sample(
        LightnessLearner, ("fitted(method=x, features=['lightness']).posterior(rows)",), WHOLE_FISH
    ),
    "own_estimator": Sample(lambda: mr.Classifier(Centroids().fit(*numbers(0, 80))), ANY_MODEL, ARRAY),
    **variants(
        "own_method", lambda: fitted(method=Centroids(), features=list(PAIRS)), PAIRS, OWN, saved=False
    ),
    "stated_function": Sample(lambda: two(laplace, mr.Gaussian(7, sd=1), ["lightness"]), OWN, LINE),
    "stated_scipy_objects": Sample(
        lambda: two(stats.Normal(mu=4), stats.Uniform(a=2, b=9)), WITH_PRIORS, [3.0, 8.0]
    ),
    "stated_scipy_multivariate": Sample(
        lambda: two(
            stats.multivariate_t([4, 60], [1, 30], df=4), stats.multivariate_normal([7, 65], [2, 30])
        ),
        WITH_PRIORS,
        ARRAY,
    ),
    "stated_shared_far": model(
        lambda: two(normal(), mr.Gaussian([7, 65], covariance=normal().covariance)),
        [[3, 55], [1e12, -1e15]],
        ANY_MODEL,
    ),
    "nearest_mean": model(lambda: mr.nearest_mean(plane()), PAIRS, WITH_PRIORS),
    # Scorecards, and rules measured on labelled rows
    **variants("scorecard", card, VISITS, (*CARD, "x.cutoffs", "x.rounding"), on_visits),
    "scorecard_formulas": model(
        lambda: mr.scorecard(lender(), lending(), points_to_double=40), LOANS, CARD[:-1]
    ),
    **rules("scores", old_score, VISITS, visits, "finding", biopsy),
    **rules("additive", lambda: fitted(method="additive"), FISH, held_out, "species", packing),
    **rules("rows", fish, LINE, held_out, "species", packing),
    **rules("own", Lightness, WHOLE_FISH, held_out, "species", packing, saved=False),
    "minimax_ranges": Sample(
        lambda: mr.minimax(fish(), packing(), ranges={"salmon": (0.6, 0.9)}), RULE, LINE, saved=True
    ),
    # Losses with parameters and conditions
    "loss_parameters": Sample(lending, (*LOSS, "x.with_parameters(lgd=0.3).parameters"), LOANS, saved=True),
    "loss_conditions": Sample(
        conditions,
        ("fish().decide(rows, x).risks", "fish().decide(rows, x.with_parameters(refund=30)).risks"),
        WHOLE_FISH,
        saved=True,
    ),
    "loss_with_priors": Sample(
        lambda: mr.read_loss("edited.toml"), (*MATRIX, "mr.read_loss('edited.toml')"), saved=True
    ),
    # Continuous and learned networks
    "gaussian_node": Sample(lambda: continuous().nodes["pulse"], EQUAL),
    "node_cuts": Sample(lambda: continuous().nodes["age"], EQUAL),
    "network_continuous": Sample(
        continuous,
        (
            *(*EQUAL, "x.marginals({'pulse': 92, 'age': 64})", "x.log_probability({'pulse': 92})"),
            *("x.posteriors(rows, 'flu')", "x.most_probable({'pulse': 92})", "resaved(x).query('pulse')"),
        ),
        FEVERS,
        saved=True,
    ),
    "network_continuous_model": model(lambda: continuous().model("flu"), FEVERS, WITH_PRIORS),
    "continuous_marginals": Sample(lambda: continuous().marginals({"pulse": 92})),
    **{
        name: Sample(
            lambda options=options: mr.learn_network(past(), **options),
            (*EQUAL, "x.posteriors(rows, 'species')", "resaved(x).strengths"),
            FISH,
            saved=True,
        )
        for name, options in {"network_learned": {}, "network_binned": {"bins": 3, "bootstrap": 4}}.items()
    },
    # Validation, monitoring and deployment
    "evaluation_validated": Sample(
        validated,
        (
            *FRAME,
            "x.compare(validated(old_score(priors=[0.8, 0.2]).with_priors([0.6, 0.4])))",
            "mr.decision_curve(x, thresholds=[0.1, 0.2])",
        ),
    ),
    "evaluation_by_time": Sample(
        lambda: mr.evaluate(
            loans(0, 3000)[::40], "outcome", lending(), time="month", folds=2, covariance="shared"
        ),
        ("mr.sweep(x, over={'lgd': [0.3, 0.9]}).costs",),
    ),
    "evaluation_capped": Sample(
        lambda: mr.score(old_score(), visits(0, 30), "finding", biopsy(), capacity={"biopsy": 0.2}), FRAME
    ),
    "cutoffs": Sample(lambda: card().cutoffs),
    "difference": Sample(lambda: validated().compare(validated(card()))),
    "decision_curve": Sample(lambda: mr.decision_curve(validated(), thresholds=[0.1, 0.2]), FRAME),
    "decision_curves": Sample(
        lambda: mr.decision_curve({"old": validated(), "card": validated(card())}, thresholds=[0.1, 0.2])
    ),
    "sweep": Sample(
        lambda: mr.sweep(lender(), loans(400, 480), "outcome", lending(), over={"lgd": [0.01, 0.3, 0.9]}),
        FRAME,
    ),
    "threshold_table": Sample(
        lambda: mr.thresholds(lender(), lending(), over={"amount": [1000, 20000]}), (*FRAME, "x[1000]")
    ),
    "roc_measured": Sample(
        lambda: mr.roc(old_score(), positive="cancer", rows=visits(0, 30), target="finding")
    ),
    "monitoring": Sample(watched, ("len(x)", "list(x)", "[len(each.alerts) for each in x]")),
    "period": Sample(lambda: watched()[-1]),
    "totals": Sample(
        lambda: in_scratch(
            "out.csv",
            lambda path: mr.decide_file(
                fish(), "examples/fish/new.csv", path, packing(), capacity={"reject": 1}, unusual=True
            ),
        )
    ),
    "export_check": Sample(
        lambda: in_scratch(
            "rule.sql", lambda path: mr.export_file(fish(), path, packing(), rows=past(), table="fish")
        )
    ),
    # Errors cross between processes as pickles.
    "error_in_a_row": Sample(
        lambda: raised(lambda: old_score().posterior({"old_score": [0.5, 7]})), ("'1' in str(x)",)
    ),
    "error_of_ambiguity": Sample(lambda: raised(lambda: read_text("a;b\n1,000;x\n2,500;y\n"))),
    **{
        name: Sample(lambda name=name: getattr(mr, name)("why"), ("x.args",))
        for name in (
            "MinriskError",
            "InputError",
            "ImpossibleEvidenceError",
            "TooLargeError",
            "MinriskWarning",
        )
    },
}

"""A cell whose parameters have distributions stands for its mean, in Python, in files and in every engine."""

import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import minrisk as mr
from minrisk.export.engines import run_onnx, run_sql

SCORE = mr.Scores({"bad": "pd"}, classes=["good", "bad"])
NORMAL, UNIFORM = stats.norm(5, 1), stats.uniform(0, 1)
X = np.array([0.5, 3, 4.6, 5, 7.25])
Z = X - 5


def mean(formula, **parameters):
    loss = mr.Loss({"act": {"good": formula, "bad": formula}}, parameters=parameters)
    return SCORE.decide({"pd": np.full(len(X), 0.5), "x": X}, loss).risk


@pytest.mark.parametrize(
    ("formula", "expected", "tolerance"),
    [
        ("3 * a * b - x * (1 - b)", 7.5 - X / 2, 1e-14),
        ("a * a", 26, 1e-9),
        ("x * (a - b) * (a + b)", X * (26 - 1 / 3), 1e-9),
        ("exp(A) * b", np.exp(5.5) / 2, 1e-8),
        ("x / (x * (1 + b))", np.log(2), 1e-9),
        ("max(a - 5, 0)", (2 * np.pi) ** -0.5, 1e-7),
        ("log(b)", -1, 1e-8),
        ("max(a - c, 0)", np.pi**-0.5, 1e-4),
        ("a > c", 0.5, 1e-3),
        ("k ^ 2 + (k > 3)", 12 + stats.poisson(3).sf(3), 1e-9),
        ("min(x, k)", [stats.poisson(3).expect(lambda k, x=x: np.minimum(x, k)) for x in X], 1e-9),
        ("if(b > 0.3, x, 0)", 0.7 * X, 1e-4),
        ("if(x > 4, a * a * log(x - 4), b)", np.where(X > 4, 26 * np.log(np.abs(X - 4)), 0.5), 1e-9),
        ("if(x > 4, inf, a)", np.where(X > 4, np.inf, 5), 1e-14),
        ("if(b > 2, inf, 1)", 1, 1e-12),
        ("exp(-b * x)", -np.expm1(-X) / X, 1e-9),
        ("min(x, a)", X - Z * stats.norm.cdf(Z) - stats.norm.pdf(Z), 1e-5),
        ("a * (a < x) + 5", 5 * stats.norm.cdf(Z) - stats.norm.pdf(Z) + 5, 4e-3),
        ("max(x, a + c - 5)", X + 2**0.5 * stats.norm.pdf(Z / 2**0.5) - Z * stats.norm.sf(Z / 2**0.5), 1e-3),
    ],
)
def test_a_cell_is_its_mean_and_not_the_formula_at_the_means(formula, expected, tolerance):
    stated = {"a": NORMAL, "b": UNIFORM, "c": NORMAL, "k": stats.poisson(3)}
    used = {name: each for name, each in stated.items() if name in mr.Loss({0: {0: formula.lower()}}).columns}
    assert mean(formula, **used) == approx(np.broadcast_to(expected, X.shape), rel=tolerance)


@pytest.mark.parametrize("points", [(50, 60, 65), (-1, 0, 1), (0.1, 0.2, 0.3), (1, 1, 2), (5, 25, 25)])
def test_three_points_are_the_pert_distribution_wherever_the_likely_one_lies(points):
    low, likely, high = points
    stated, centre = {"low": low, "likely": likely, "high": high}, (low + 4 * likely + high) / 6
    assert mean("a", a=stated) == approx(centre)
    assert mean(f"(a - {centre}) ^ 2", a=stated) == approx((centre - low) * (high - centre) / 7)
    assert mean(f"a < {low} or a > {high}", a=stated) == approx(0)


def test_three_equal_points_are_a_number_and_a_triangle_is_not_taken_for_its_mode():
    assert not mr.Loss({0: {0: "a"}}, parameters={"a": {"low": 2, "likely": 2, "high": 2}}).uncertain
    assert mean("a", a=stats.triang(0, 0, 3)) == approx(1)


@pytest.mark.parametrize(
    ("formula", "stated", "message"),
    [
        ("a", stats.cauchy(), "'a' has no finite mean"),
        ("a", stats.beta, "'a' has no finite mean"),
        ("a", stats.norm([1, 2]), "'a' has no finite mean"),
        ("a", stats.norm(0, -1), "'a' has no finite mean"),
        ("a", [1, 2, 3], "'low', 'likely' and 'high'"),
        ("a", {"low": 3, "likely": 2, "high": 4}, "low ≤ likely ≤ high"),
        ("a", {"low": 1, "mode": 2, "high": 4}, "low ≤ likely ≤ high"),
        ("1 / a", UNIFORM, "'act' in class 'good'.*no mean"),
        ("1 / a", stats.norm(0.5, 1), "no mean"),
        ("a ^ 2", stats.t(2), "no mean"),
        ("sqrt(a)", stats.norm(1, 1), "no value where a = -"),
    ],
)
def test_what_has_no_mean_is_refused(formula, stated, message):
    with pytest.raises(mr.InputError, match=message):
        mean(formula, a=stated)


def test_a_mean_of_too_many_steps_is_refused():
    with pytest.raises(mr.TooLargeError, match="limit"):
        mean(f"max(a, b, {'x + ' * 200} 1)", a=NORMAL, b=UNIFORM)


def lending():
    return mr.Loss(
        {
            "approve": {"bad": "lgd ^ 2 * min(amount, cap)", "good": "max(fee - lgd * amount / 100, 0)"},
            "decline": {"bad": 0, "good": "if(amount > 500, margin * amount, fee)"},
        },
        parameters={
            "lgd": {"low": 0.2, "likely": 0.7, "high": 0.9},
            "cap": stats.lognorm(0.5, scale=2000),
            "fee": stats.Normal(mu=20, sigma=4),
            "margin": 0.1,
        },
    )


LOANS = {"pd": np.linspace(0.01, 0.6, 60), "amount": np.random.default_rng(0).uniform(100, 6000, 60)}


def test_the_distributions_survive_files_pickles_and_other_changes(tmp_path):
    rule = mr.Rule(SCORE, lending())
    mr.save(rule, tmp_path / "rule.json")
    sample = mr.load(Path(__file__).parents[1] / "formats" / "saved" / "loss-distributions-1.json")
    others = [mr.Rule(SCORE, each) for each in (sample, lending().with_reject(1e9))]
    for again in (mr.load(tmp_path / "rule.json"), pickle.loads(pickle.dumps(rule)), *others):
        assert again.decide(LOANS).risk == approx(rule.decide(LOANS).risk, rel=1e-12)
        assert again.loss.parameters["cap"].distribution.median() == approx(2000)
    assert list(rule.loss.with_parameters(cap=1000).uncertain) == ["lgd", "fee"]


def test_a_distribution_that_no_file_holds_is_still_pickled(tmp_path):
    listed = stats.rv_discrete(values=([1, 2.5], [0.25, 0.75]))
    loss = mr.Loss({0: {0: "a ^ 2"}}, parameters={"a": listed})
    assert pickle.loads(pickle.dumps(loss)).matrix()[0, 0] == approx(0.25 + 0.75 * 6.25)
    with pytest.raises(mr.InputError, match=r"'a'.*cannot be saved"):
        mr.save(loss, tmp_path / "loss.json")


def test_toml_takes_three_points_or_a_named_distribution(tmp_path):
    path, table = tmp_path / "loss.toml", '[loss.act]\ngood = "a"\nbad = "b ^ 2"\n[parameters]\n'
    stated = 'b = { type = "scipy", name = "gamma", parameters = { a = 3 } }\n'
    path.write_text(f"{table}{stated}a = {{ low = 0, likely = 1, high = 8 }}")
    assert mr.read_loss(path).matrix()[0] == approx([2, 12])
    path.write_text(f"{table}{stated}a = {{ low = 0, high = 8 }}")
    with pytest.raises(mr.InputError, match=r"loss.toml: \[parameters\]: The parameter 'a'"):
        mr.read_loss(path)


@pytest.mark.parametrize("engine", ["duckdb", "sqlite", "postgres", "onnx"])
def test_exports_decide_by_the_same_means(engine, request):
    rule, rows = mr.Rule(SCORE, lending()), pl.DataFrame(LOANS)
    if engine == "onnx":
        theirs = run_onnx(mr.to_onnx(rule), rows)
    else:
        database = request.getfixturevalue("postgres") if engine == "postgres" else None
        theirs = run_sql(mr.to_sql(rule, table="loans", dialect=engine), rows, "loans", engine, database)
    ours = rule.decide(rows)
    assert theirs.risk == approx(ours.risk, rel=1e-5 if engine == "onnx" else 1e-9)
    assert theirs.action == ours.action.tolist()

"""Every kind of model and rule, through every door and analysis, on a table as it was written.

Each gives the rule's answer in memory on the same table without its blemishes, or else the one refusal.
"""

import inspect
import pickle
import re
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import dask.dataframe as dd
import duckdb
import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest

import minrisk as mr
from minrisk import distributed, plot
from minrisk.core.models.checks import as_model
from minrisk.reporting.wording import amount
from tests.conformance import cases
from tests.conformance.cases import CODE, EVERY_PAIR, KINDS, NEW, tables
from tests.reporting.browsing import text_of
from tests.serving.servers import in_thread

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")

CLEAN, WRITTEN = tables(NEW)
IS_CODE = "cannot be saved: it is Python code|computed by code that cannot leave Python"
GUARANTEE = "needs the rule of least expected loss, and would break the rule's guarantee"
NO_DENSITIES = "needs to know how each class's rows are distributed|needs a density for each class"
NO_CURVES = "needs log-odds that are a sum of one curve a feature"
BY_ACTION = "needs a class that is the same whatever is done"
NO_MATRIX = "needs a loss whose cells are all numbers"


def pytest_generate_tests(metafunc):
    if "case" in metafunc.fixturenames:
        metafunc.parametrize(
            "case", EVERY_PAIR if metafunc.config.getoption("thorough") else KINDS, indirect=True
        )


@dataclass
class Case:
    name: str
    rule: mr.Rule
    folder: Path

    def __post_init__(self):
        self.expected, self.chances = self.rule.decide(CLEAN, seed=0), self.rule.action_probabilities(CLEAN)
        self.is_code = self.name.partition("-")[2] in CODE
        self.keeps_guarantee = self.name.startswith(("minimax", "protecting", "limited"))
        self.by_action = self.name.endswith("action")
        self.csv = self.folder / "new.csv"

    def check(self, actions, posterior, rows=slice(None), tolerance=1e-6):
        """Where the rule leaves a row to chance, any action that it may draw will do."""
        places = [self.rule.loss.actions.index(action) for action in actions]
        assert self.chances[rows][np.arange(len(places)), places].all()
        np.testing.assert_allclose(posterior, self.expected.posterior[rows], atol=tolerance)

    def check_frame(self, frame, rows=slice(None)):
        self.check(frame["action"].to_list(), np.c_[frame["p_bad"], frame["p_good"]], rows)

    def check_cost(self, cost):
        """That of other actions comes from fresh fits, which the labels' order and types can move."""
        if self.by_action:
            assert abs(cost - self.estimate.cost) < 0.1 * np.ptp(self.estimate.interval)
        else:
            assert cost == pytest.approx(self.paid())

    @cached_property
    def estimate(self):
        return mr.score(self.rule, CLEAN, "outcome")

    def paid(self):
        """What each row really costs, and its weight."""
        bad, actions = (CLEAN["outcome"] == "bad").to_numpy(), self.expected.action
        if self.name.startswith("formula"):
            costs = CLEAN["amount"].to_numpy() * np.where(actions == "approve", 0.5 * bad, 0.1 * ~bad)
        else:
            costs = self.rule.loss.matrix(["good", "bad"])[self.expected.action_index, bad.astype(int)]
        stated = np.where(bad, 0.2 / bad.mean(), 0.8 / (~bad).mean())
        return np.average(costs, weights=stated if self.name.startswith("priors") else None)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("conformance")
    WRITTEN.to_csv(made / "new.csv", index=False)
    return made


@pytest.fixture(scope="module")
def case(request, folder):
    return Case(request.param, cases.rule(request.param, folder), folder)


@pytest.fixture
def saved(case, tmp_path):
    if case.is_code:
        with pytest.raises(mr.InputError, match=IS_CODE):
            mr.save(case.rule, tmp_path / "rule.json")
        return None
    mr.save(case.rule, tmp_path / "rule.json")
    return tmp_path / "rule.json"


def test_the_clean_answer_is_the_action_of_least_expected_loss_or_keeps_the_guarantee(case):
    rule, posterior = case.rule, case.rule.model.posterior(CLEAN)
    assert isinstance(rule, mr.Rule)
    assert len(set(case.expected.action)) > 1 or case.name not in KINDS
    if case.by_action:
        by_action, tried = rule.model.posterior_by_action(CLEAN, rule.loss.actions), case.expected.tried
        amounts = CLEAN["amount"].to_numpy()[:, None, None]
        costs = amounts * [[0.5, 0], [0, 0.1]] if rule.loss.columns else rule.loss.matrix()[None]
        risks = np.where(tried, (by_action * costs).sum(axis=2), costs.max(axis=2))
        assert (risks.argmin(axis=1) == case.expected.action_index).all()
        assert (tried[:, 0] == (CLEAN["grade"] != "C").to_numpy()).all()
    elif case.name.startswith("protecting"):
        ratio = posterior[:, 1] / posterior[:, 0] * rule.priors["bad"] / rule.priors["good"]
        assert ((case.expected.action == "good") == (ratio > rule.threshold * (1 + 1e-9))).all()
    elif case.name.startswith("formula"):
        assert ((case.expected.action == "decline") == (posterior[:, 0] > 1 / 6)).all()
    elif case.name.startswith("limited"):
        held, written = tables(2)
        chances, good = rule.action_probabilities(written), (held["outcome"] == "good").to_numpy()
        approved = held.select(pl.Series("x", chances[:, 0]), "grade").group_by("grade").mean()["x"]
        assert np.mean(0.1 * held["amount"].to_numpy() * chances[:, 2]) <= 30 + 1e-7
        assert chances[good, 1].mean() <= 0.3 + 1e-9
        assert approved.max() - approved.min() <= 0.1 + 1e-9
    else:
        sure = case.chances.max(axis=1) == 1
        risks = posterior @ rule.loss.matrix().T
        assert sure.mean() > 0.8
        assert (risks[sure, case.expected.action_index[sure]] <= risks[sure].min(axis=1) + 1e-6).all()


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow", "records"])
def test_frames(case, library):
    frame = pl.from_pandas(WRITTEN)
    rows = {
        "pandas": WRITTEN,
        "polars": frame,
        "arrow": frame.to_arrow(),
        "records": WRITTEN.to_dict("records"),
    }
    decisions = case.rule.decide(rows[library], seed=0)
    assert decisions.action.tolist() == case.expected.action.tolist()
    case.check(decisions.action, decisions.posterior)


def test_an_array(case):
    features = [*case.rule.model.features]
    if case.rule.columns:  # An array has no room for them.
        with pytest.raises(mr.InputError, match="amount"):
            case.rule.decide(WRITTEN[features].to_numpy())
        return
    decisions = case.rule.decide(WRITTEN[features].to_numpy())
    case.check(decisions.action, decisions.posterior)


def test_one_row_with_keys_of_its_own(case):
    for at, row in enumerate(WRITTEN[:25].to_dict("records")):
        decisions = case.rule.decide(row | {"request_id": at})
        case.check(decisions.action, decisions.posterior, [at])


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_files(case, tmp_path, suffix):
    source = tmp_path / f"new.{suffix}"
    getattr(WRITTEN, f"to_{suffix}".replace("xlsx", "excel"))(source, index=False)
    totals = mr.decide_file(case.rule, source, tmp_path / "out.parquet")
    case.check_frame(decided := pl.read_parquet(tmp_path / "out.parquet"))
    assert decided["action"].to_list() == case.expected.action.tolist()
    assert sum(totals.counts.values()) == len(CLEAN)


def test_dask(case):
    case.check_frame(
        distributed.decide(case.rule, dd.from_pandas(WRITTEN, npartitions=3)).compute(scheduler="sync")
    )


def test_a_file_and_a_pickle_hold_the_whole_rule(case, saved):
    for again in (pickle.loads(pickle.dumps(case.rule)), *([mr.load(saved)] if saved else [])):
        assert type(again) is type(case.rule)
        assert again.model.schema == case.rule.model.schema
        case.check_cost(mr.score(again, WRITTEN, "outcome").cost)
        case.check_frame(again.decide(WRITTEN).to_frame())


def test_the_commands_need_only_the_rule(case, saved, run_cli, no_pictures):
    if saved is None:
        return
    case.check_frame(run_cli("decide", saved, case.csv).frame())
    labelled = case.csv, "--target", "outcome"
    case.check_cost(run_cli("evaluate", saved, *labelled, "--json").json()["cost"])
    (period,) = run_cli("monitor", saved, case.csv, "--reference", case.csv, "--json").json()["periods"]
    assert period["expected_cost"] == pytest.approx(case.expected.risk.mean())
    run_cli("report", saved, "--data", *labelled, "-o", "page.html")
    check_headline(case, Path("page.html"))
    if "best" not in case.name:  # Its query takes minutes to plan.
        said = run_cli("export", saved, "-o", "rule.sql", "--table", "loans", "--data", case.csv).out
        assert f"{(case.chances.max(axis=1) == 1).sum()} of 300 rows" in said


def test_the_service_and_its_log(case, saved):
    if saved is None:
        return
    written = pl.from_pandas(WRITTEN).to_dicts()
    with in_thread(saved, log=(log := saved.with_name("log.db"))) as client:
        answers = [*map(client.decide, written[:10]), *client.decide(written[10:])]
    case.check([each["action"] for each in answers], [[*each["probabilities"].values()] for each in answers])
    case.check_frame(table := mr.read_table(log, model=case.rule))
    expected = case.rule.decide(CLEAN.with_columns(table["id"]))
    assert [each["action"] for each in answers] == expected.action.tolist()
    for name in ("risk", "propensity"):
        assert [each[name] for each in answers] == pytest.approx(getattr(expected, name).tolist(), rel=1e-5)
    assert case.rule.decide(table).action.tolist() == table["action"].to_list()


def test_mlflow(case, tmp_path, monkeypatch):
    import mlflow.pyfunc

    if case.is_code:
        with pytest.raises(mr.InputError, match=IS_CODE):
            mr.to_mlflow(case.rule, tmp_path)
        return
    monkeypatch.setattr("sys.path", [*sys.path])
    mr.to_mlflow(case.rule, tmp_path)
    case.check_frame(mlflow.pyfunc.load_model(str(tmp_path)).predict(WRITTEN))


def check_headline(case, path):
    if case.by_action:
        case.check_cost(float(re.search(r"the rule ([\d.]+) \(", text_of(path))[1]))
        return
    cost = case.paid()
    errors = case.name.startswith("protecting")
    assert (f"Error rate {amount(100 * cost, 3)}%" if errors else f"Cost per case {amount(cost)}") in text_of(
        path
    )


def test_sql_reads_the_file_as_it_is(case):
    if case.is_code:
        with pytest.raises(mr.InputError, match=IS_CODE):
            mr.to_sql(case.rule, table="loans")
        return
    if "best" in case.name:
        return  # As above. ONNX has the same plan.
    with duckdb.connect() as database:
        database.execute("CREATE TABLE loans AS FROM read_csv(?, types={'used': 'FLOAT'})", [str(case.csv)])
        found = pl.from_pandas(database.sql(mr.to_sql(case.rule, table="loans")).df())
    sure = case.chances.max(axis=1) == 1
    assert found["action"].is_null().to_list() == (~sure).tolist()
    case.check_frame(found.filter(sure), sure)


@pytest.mark.parametrize("engine", ["onnx", "sqlite"])
def test_other_engines(case, tmp_path, engine):
    path = tmp_path / f"rule.{engine.replace('sqlite', 'sql')}"
    if case.is_code:
        with pytest.raises(mr.InputError, match=IS_CODE):
            mr.export_file(case.rule, path, table="loans")
    elif engine == "onnx" or not re.search("best|boosted", case.name):
        check = mr.export_file(case.rule, path, rows=WRITTEN, table="loans", dialect="sqlite")
        assert (check.unanswered, check.ties) == ((case.chances.max(axis=1) < 1).sum(), 0)


def test_the_page(case, read, no_pictures):
    reader = read(case.rule, rows=WRITTEN, target="outcome")
    check_headline(case, Path(reader.address.removeprefix("file://")))
    if not (case.keeps_guarantee or case.by_action):
        assert reader.number("edited-cost") == pytest.approx(case.paid())
    if case.is_code:
        assert "computed by code that cannot run in a page" in reader.text()
        return
    for at, row in enumerate(CLEAN[:12].iter_rows(named=True)):
        typed = {name: value for name, value in row.items() if value is not None} | {
            "rate": WRITTEN["rate"][at]
        }
        if "network" in case.name:  # Its page offers the intervals.
            typed |= {
                name: str(state)
                for name, state in case.rule.model.network.findings({"used": row["used"]}).items()
            }
        reader.enter(typed | ({"debt": -999} if WRITTEN["debt"][at] == "-999" else {}))
        chances = reader.table("#likeliest")
        case.check([reader.text("#action")], [[chances["bad"], chances["good"]]], [at])


def _curves(ax):
    found = np.concatenate([np.ravel(line.get_xydata()) for line in ax.get_lines()] or [[len(ax.texts)]])
    plt.close("all")
    return np.nan_to_num(found).tolist()


def _first(rows, model):
    """Some of the first row's findings, of those that the model has."""
    known = {"rate", "job"}.intersection(as_model(model).features) | {"amount", "used"}
    return {name: value for name, value in pl.DataFrame(rows).row(0, named=True).items() if name in known}


# From each analysis to the numbers that it gives for a model or a rule, any loss, and some rows.
ANALYSES = {
    "score": lambda m, loss, rows: [(r := mr.score(m, rows, "outcome", loss)).cost, r.auc, r.sensitivity],
    "explain": lambda m, loss, rows: mr.explain(m, rows[:4], loss).contributions,
    "sweep": lambda m, loss, rows: mr.sweep(m, rows, "outcome", loss, over={"lgd": [0.2, 0.8]}).costs,
    "uncertainty": lambda m, loss, rows: mr.uncertainty(m, rows, "outcome", loss).interval,
    "monitor": lambda m, loss, rows: (
        mr.monitor(m, rows, loss, reference=rows, target="outcome").reference.cost
    ),
    "decision_curve": lambda m, _, rows: mr.decision_curve(m, rows, "outcome").net_benefit,
    "calibrate": lambda m, _, rows: as_model(mr.calibrate(m, rows, "outcome")).calibration.slope,
    "estimate_priors": lambda m, _, rows: list(mr.estimate_priors(m, rows).values()),
    "unusual": lambda m, _, rows: mr.unusual(m, rows).score,
    "thresholds": lambda m, loss, _: mr.thresholds(m, loss and loss.with_parameters()).posteriors,
    "roc": lambda m, loss, rows: mr.roc(m, loss, rows=rows, target="outcome").operating_point,
    "minimax": lambda m, loss, rows: mr.minimax(m, loss, rows=rows, target="outcome").risk,
    "bayes_risk": lambda m, loss, _: mr.bayes_risk(m, loss, precision=0.02).value,
    "value_of_information": lambda m, loss, rows: float(
        mr.value_of_information(m, _first(rows, m), loss, among=["grade"])["grade"]
    ),
    "scorecard": lambda m, loss, rows: mr.scorecard(m, loss, rows=rows).points(rows),
    "plot.roc": lambda m, loss, rows: _curves(plot.roc(m, loss, rows=rows, target="outcome")),
    "plot.error_reject": lambda m, loss, rows: _curves(
        plot.error_reject(m, loss, rows=rows, target="outcome")
    ),
}
FOR_BAYES_RULES = {
    "calibrate",
    "sweep",
    "bayes_risk",
    "value_of_information",
    "scorecard",
    "plot.error_reject",
}
FOLLOW_A_GUARANTEE = {"score", "uncertainty", "explain", "monitor", "thresholds", "roc", "plot.roc"}


@pytest.mark.parametrize("name", ANALYSES)
def test_analyses(case, name):
    analysis, rule = ANALYSES[name], case.rule
    if case.keeps_guarantee and name in FOR_BAYES_RULES:
        with pytest.raises(mr.InputError, match=GUARANTEE):
            analysis(rule, None, WRITTEN)
        return
    if case.by_action and name in ("score", "monitor"):
        case.check_cost(
            mr.score(rule, WRITTEN, "outcome").cost if name == "score" else analysis(rule, None, WRITTEN)
        )
        return
    if case.by_action and name == "uncertainty":
        saving = mr.uncertainty(rule, WRITTEN, "outcome").saving
        assert saving == pytest.approx(mr.score(rule, WRITTEN, "outcome").gain, rel=0.05)
        return
    if case.by_action and name != "explain":
        with pytest.raises(mr.InputError, match=f"{BY_ACTION}|{NO_MATRIX}|A sweep needs a Loss"):
            analysis(rule, None, WRITTEN)
        return
    if name == "thresholds" and rule.loss.columns:
        assert mr.thresholds(rule)[10.0].posteriors == pytest.approx([1 / 6])
        return
    whole = (case.keeps_guarantee and name in FOLLOW_A_GUARANTEE) or (
        case.name.startswith("priors")
        and name in ("score", "uncertainty", "decision_curve")  # They weight rows.
    )
    try:
        expected = analysis(rule, None, CLEAN) if whole else analysis(rule.model, rule.loss, CLEAN)
    except mr.InputError as error:
        refusal = str(error)
    else:
        np.testing.assert_allclose(analysis(rule, None, WRITTEN), expected, rtol=1e-5, atol=1e-5)
        return
    assert re.search("|".join([NO_DENSITIES, NO_CURVES, NO_MATRIX, "A sweep needs a Loss"]), refusal)
    with pytest.raises(mr.InputError, match=re.escape(refusal)):
        analysis(rule, None, WRITTEN)


def test_a_rule_refuses_a_second_loss_wherever_a_model_and_a_loss_are_taken(tmp_path):
    """So no function can drop a rule's own loss unnoticed."""
    twins = {label: mr.Gaussian([at, 0], sd=1) for at, label in enumerate(["bad", "good"])}
    rule, tried = mr.Rule(mr.Model(twins, features=["debt", "rate"]), cases.LOSS), set()
    arguments = {
        "rows": CLEAN,
        "reference": CLEAN,
        "target": "outcome",
        "evidence": {},
        "table": "t",
        "source": "new.csv",
        "output": tmp_path / "rule.sql",
        "path": tmp_path / "page.html",
        "folder": tmp_path / "model",
        "over": {"lgd": [1]},
        "a": "approve",
        "b": "decline",
        "rule": rule.model,
    }
    for module in (mr, plot, distributed):
        for name in module.__all__:
            call = getattr(module, name)
            parameters = inspect.signature(call).parameters if inspect.isfunction(call) else {}
            if "loss" in parameters and next(iter(parameters)) in ("model", "result"):
                needed = {n: arguments[n] for n, p in list(parameters.items())[1:] if p.default is p.empty}
                needed |= {"output": tmp_path / "out.csv"} if name == "decide_file" else {}
                needed |= {"prices": {"debt": 1}} if name == "strategy" else {}
                needed |= {"rows": dd.from_pandas(WRITTEN)} if module is distributed else {}
                with pytest.raises(mr.InputError, match="The rule has its own loss"):
                    call(rule, loss=cases.BY_AMOUNT, **needed)
                tried.add(call)
    assert len(tried) > 25

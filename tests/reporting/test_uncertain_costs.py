"""The page of a rule whose costs are uncertain."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import minrisk as mr
from minrisk.plot.lettering import percent
from tests.reporting.browsing import text_of

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")

SCORE = mr.Scores({"leaves": "p"}, classes=["stays", "leaves"])
OFFER = mr.Loss(
    {
        "wait": {"stays": 0, "leaves": "value"},
        "offer": {"stays": "fee", "leaves": "value - rate ^ 2 * min(value, cap)"},
    },
    parameters={
        "rate": {"low": 0, "likely": 0.5, "high": 1},
        "cap": stats.truncnorm(-2, np.inf, 400, 100),
        "fee": 20,
    },
)
_RNG = np.random.default_rng(0)
ROWS = {"p": _RNG.beta(1.5, 6, 600).round(3), "value": _RNG.lognormal(6, 0.5, 600).round()}
ROWS["left"] = np.where(_RNG.random(600) < ROWS["p"], "leaves", "stays")


@pytest.mark.parametrize("target", ["left", None])
def test_the_headline_gives_the_chance_of_a_loss(tmp_path, no_pictures, target):
    mr.write_report(SCORE, path := tmp_path / "page.html", OFFER, rows=ROWS, target=target)
    found = mr.uncertainty(SCORE, ROWS, target, OFFER)
    assert f"the chance of a loss is {percent(found.chance_of_loss)}." in text_of(path)
    assert "Follow this rule" not in text_of(path)
    assert "taken as exact" not in text_of(path)


def test_without_rows_the_doubt_is_that_of_the_parameters(tmp_path, no_pictures):
    model = mr.Model({"well": mr.Bernoulli(0.2), "ill": mr.Bernoulli(0.8)})
    table = {"wait": {"well": 0, "ill": "miss"}, "treat": {"well": 2, "ill": 0}}
    mr.write_report(
        model, path := tmp_path / "page.html", mr.Loss(table, parameters={"miss": stats.uniform(0, 2)})
    )
    assert "between −0.18 and 0.58 per case" in text_of(path)  # It is 0.4 × miss − 0.2.
    assert "the chance that it loses is 25" in text_of(path)
    mr.write_report(model, path, mr.Loss(table, parameters={"miss": 1}))
    assert "The costs were taken as exact." in text_of(path)


def test_the_page_decides_by_the_means_and_saves_the_distributions(read, tmp_path, no_pictures):
    reader = read(SCORE, OFFER, rows=ROWS, target="left")
    for case in ({"p": 0.15, "value": 450}, {"p": 0.3, "value": 900}):
        reader.enter(case)
        assert reader.table("#cheapest") == approx(
            dict(zip(OFFER.actions, SCORE.decide(case, OFFER).risks[0], strict=True))
        )
    with reader.page.expect_download() as saved:
        reader.page.click("#save")
    saved.value.save_as(path := tmp_path / "loss.toml")
    assert SCORE.decide(ROWS, mr.read_loss(path)).risks == approx(SCORE.decide(ROWS, OFFER).risks)

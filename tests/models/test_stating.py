"""What a stated model accepts, and what it draws."""

import numpy as np
import polars as pl
import pytest

import minrisk as mr

UNIT = mr.Gaussian(0, sd=1)


def test_priors_that_sum_to_one_but_for_rounding_are_accepted():
    model = mr.Model(dict.fromkeys("abc", UNIT), priors=[0.7, 0.2, 0.1])
    assert dict(model.priors) == {"a": 0.7, "b": 0.2, "c": 0.1}


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ([1.5, -0.5], "cannot be negative"),
        ([1], "number 1"),
        ({"a": 1}, "lack 'b'"),
        ({"a": 0.5, "c": 0.5}, "'c' is not one of the classes"),
        ([0.5, 0.4], "sum to 0.9"),
    ],
)
def test_bad_priors_are_refused(priors, message):
    with pytest.raises(mr.InputError, match=message):
        mr.Model(dict.fromkeys("ab", UNIT), priors=priors)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (mr.Gaussian([0, 0], sd=1), "has 2 features"),
        (mr.Categorical({"x": 1}), "categorical in one density but not in another"),
        (mr.Independent({"width": UNIT}), "'width'"),
        ("normal", "not a density"),
    ],
)
def test_classes_must_share_their_features(other, message):
    with pytest.raises(mr.InputError, match=message):
        mr.Model({"a": UNIT, "b": other}, features=["length"])


def test_samples_follow_the_priors_and_densities():
    def density(mean, fins):
        return mr.Independent({"size": mr.Gaussian(mean, sd=1), "fin": mr.Categorical(fins)})

    model = mr.Model({7: density(0, {"p": 1}), 3: density(5, {"q": 0.8, "p": 0.2})}, priors=[0.25, 0.75])
    rows = model.sample(20_000, seed=0)
    assert rows.columns == ["size", "fin", "class"]
    assert rows.equals(model.sample(20_000, seed=0))
    found = rows.group_by("class").agg(pl.len() / 20_000, pl.mean("size"), (pl.col("fin") == "p").mean())
    assert found.sort("class").rows() == [
        pytest.approx((3, 0.75, 5, 0.2), abs=0.04),
        pytest.approx((7, 0.25, 0, 1), abs=0.04),
    ]


def test_labels_stay_text_in_a_terminal_and_a_notebook():
    model = mr.Model({"<b>$x$</b>": UNIT, "\x1b[2J": UNIT})
    assert "\x1b" not in repr(model)
    assert "&lt;b&gt;$x$&lt;/b&gt;" in model._repr_html_()


PAIR = mr.Model({"a": mr.Gaussian([0, 0], sd=1), "b": mr.Gaussian([1, 1], sd=1)})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: PAIR.sample(1, seed=-1), "`seed` is -1"),
        (lambda: UNIT.sample(1, seed="x"), "`seed` is 'x'"),
        (lambda: mr.explain(PAIR, [0, 0], seed=1.5), "`seed` is 1.5"),
        (lambda: mr.value_of_information(PAIR, among=[(0, 1)], seed=-1), "`seed` is -1"),
        (lambda: PAIR.with_noise(5), "takes a mapping"),
        (lambda: PAIR.marginal(None), "not one of the features"),
        (lambda: PAIR.densities["a"].conditional([1]), "takes a mapping"),
        (lambda: PAIR.densities["a"].marginal([[0]]), "distinct positions"),
        (lambda: mr.Mixture(UNIT, [1]), "takes a list"),
        (lambda: mr.load(PAIR), "The path is a Model"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(call, message):
    with pytest.raises(mr.InputError, match=message):
        call()


def test_likelihoods_that_a_subclass_keeps_are_left_as_they_are():
    class Kept(mr.Model):
        table = np.log([[0.2, 0.8], [0.6, 0.4]])

        def log_likelihood(self, rows):
            return self.table

    model = Kept({label: mr.Gaussian(label, sd=1) for label in (0, 1)})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MINRISK_COMPILE", "never")
        assert model.posterior(np.zeros(2)) == pytest.approx(np.array([[0.2, 0.8], [0.6, 0.4]]))
    assert np.exp(Kept.table).tolist() == [[0.2, 0.8], [0.6, 0.4]]

"""Rows for the tests of fitting, and a comparison of models."""

import numpy as np
import polars as pl

import minrisk as mr

STRUCTURES = ["spherical", "shared", "diagonal", "full"]


def blobs(rows=300, features=3, classes=3, seed=0, holes=0.0):
    """Overlapping Gaussian classes, each with a covariance of its own."""
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=rows)
    mixing = np.eye(features) + rng.normal(0, 0.4, (classes, features, features))
    x = np.einsum("rij,rj->ri", mixing[y], rng.normal(size=(rows, features)))
    x += rng.normal(size=(classes, features))[y]
    x[rng.random(x.shape) < holes] = np.nan
    return x, y


def mixed(rows=300, seed=0, holes=0.0):
    """A frame of numbers, a category, a flag, a weight and the class."""
    x, y = blobs(rows, seed=seed, holes=holes)
    rng = np.random.default_rng(seed + 1)
    return pl.DataFrame(x, schema=["a", "b", "c"]).with_columns(
        colour=np.array(["red", "green", "blue", "grey"])[y + rng.integers(2, size=rows)],
        flag=rng.random(rows) < (y + 1) / 4,
        weight=rng.integers(4, size=rows),
        kind=np.array(["cod", "bass", "sole"])[y],
    )


def assert_alike(first, second, rows, tolerance=1e-9):
    assert (first.classes, first.features) == (second.classes, second.features)
    np.testing.assert_allclose(first.posterior(rows), second.posterior(rows), rtol=0, atol=tolerance)
    np.testing.assert_allclose(first.log_evidence(rows), second.log_evidence(rows), tolerance, tolerance)


def uses(model):
    return {use.name: (use.role, use.reason) for use in model.summary.columns}


def gaussian(model, label):
    density = model.densities[label]
    return density if isinstance(density, mr.Gaussian) else next(iter(density.parts.values()))


def read(shared, name):
    return pl.read_csv(shared / "data" / f"{name}.csv", infer_schema_length=None)

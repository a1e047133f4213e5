"""Models to draw, and ways to read back what was drawn."""

import numpy as np

import minrisk as mr

FISH = mr.Model(
    {"salmon": mr.Gaussian(4, sd=1), "sea bass": mr.Gaussian(7, sd=1.5)},
    priors=[2 / 3, 1 / 3],
    features=["lightness"],
)
LOSS = mr.Loss({"as salmon": {"salmon": 0, "sea bass": 2}, "as bass": {"salmon": 1, "sea bass": 0}})
SHARED = np.array([[1.1, 0.3], [0.3, 1.9]])
SLANTED = mr.Model(
    {"a": mr.Gaussian([0, 0], covariance=SHARED), "b": mr.Gaussian([3, 3], covariance=SHARED)},
    priors=[0.8, 0.2],
    features=["u", "v"],
)


def parts(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def points(ax, gid):
    return [line.get_xydata() for line in parts(ax, gid)]


def point(ax, gid):
    [[place]] = points(ax, gid)
    return place


def legend_texts(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def area(vertices):
    x, y = vertices.T
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2


def boundary_points(ax, action):
    """The corners of a region's outline that are in sight."""
    vertices = parts(ax, f"region-{action}")[0].get_path().vertices
    low, high = np.array([ax.get_xlim(), ax.get_ylim()]).T
    return vertices[((low < vertices) & (vertices < high)).all(axis=1)]

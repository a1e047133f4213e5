import numpy as np
import pytest
from scipy import stats

import minrisk as mr
from minrisk import plot
from minrisk.plot.palette import class_colour
from tests.plot.drawn import FISH, SHARED, SLANTED, area, boundary_points, legend_texts, parts, point, points


def test_the_boundary_is_the_textbook_parabola(ax):
    densities = {"up": mr.Gaussian([3, 6], covariance=[0.5, 2]), "down": mr.Gaussian([3, -2], covariance=2)}
    x, y = boundary_points(plot.regions(mr.Model(densities), ax=ax), 0).T
    assert len(x) > 100
    assert y == pytest.approx(3.5142132048600137 - 1.125 * x + 0.1875 * x**2, abs=1e-8)


def test_a_reject_lane_round_an_island_is_a_ring_of_the_right_radii(ax):
    model = mr.Model({"in": mr.Gaussian([0, 0], sd=1), "out": mr.Gaussian([0, 0], sd=3)})
    plot.regions(model, mr.Loss.zero_one(model.classes).with_reject(0.2), ax=ax)
    # The odds of "in" are 9 exp(−4r²/9), and the lane runs from 4 to 1/4.
    squares = 9 / 4 * np.log(9 / np.array([4, 1 / 4]))
    assert np.unique((boundary_points(ax, 2) ** 2).sum(axis=1).round(6)) == pytest.approx(squares)
    assert area(boundary_points(ax, 0)) == pytest.approx(np.pi * squares[0], rel=1e-3)


def test_the_boundary_stays_exact_where_posteriors_underflow(ax):
    model = mr.Model({"a": mr.Gaussian([1e6, 0], sd=1), "b": mr.Gaussian([1e6 + 2000, 0], sd=1)})
    vertices = parts(plot.regions(model, ax=ax), "region-0")[0].get_path().vertices
    assert vertices[:, 0].max() == pytest.approx(1e6 + 1000, abs=1e-6)


def test_ellipses_and_axes_lie_at_their_mahalanobis_distance(ax):
    plot.regions(SLANTED, ellipses=[1.5], principal_axes=True, ax=ax)
    ring = points(ax, "ellipse")[1] - 3
    assert (ring @ np.linalg.inv(SHARED) * ring).sum(axis=1) == pytest.approx(1.5**2)
    halves = np.array([line[1] for line in points(ax, "axis")[:2]])
    assert halves @ SHARED == pytest.approx(halves * [[1], [2]])  # The eigenvalues are 1 and 2.
    assert (halves**2).sum(axis=1) == pytest.approx(1.5**2 * np.array([1, 2]))


def test_rows_are_found_by_name_and_coloured_by_class(ax):
    rows = {"kind": ["b", "a", "b", "b"], "v": [1, 2, 3, None], "u": [4, 5, 6, 7]}
    plot.regions(SLANTED, rows=rows, target="kind", ax=ax)
    drawn = {line.get_color(): line.get_xydata().tolist() for line in parts(ax, "rows")}
    assert drawn == {class_colour(0): [[5, 2]], class_colour(1): [[4, 1], [6, 3]]}


def test_a_chosen_pair_is_drawn_in_the_order_given(ax):
    model = mr.Model({"a": mr.Gaussian([0, 1, 2], sd=1), "b": mr.Gaussian([3, 4, 6], sd=1)})
    plot.regions(model, features=[2, 0], rows=np.array([[7.0, 8, 5]]), ax=ax)
    assert np.concatenate(points(ax, "mean")).tolist() == [[2, 0], [6, 3]]
    assert point(ax, "rows").tolist() == [5, 7]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x2", "x0")


def test_the_discriminating_plane_keeps_the_distances_between_three_means(ax):
    rng = np.random.default_rng(0)
    means, root = rng.normal(size=(3, 6)), rng.normal(size=(6, 6))
    model = mr.Model({i: mr.Gaussian(mean, covariance=root @ root.T) for i, mean in enumerate(means)})
    drawn = np.concatenate(points(plot.regions(model, rows=means, ax=ax), "mean"))
    whitened = np.linalg.solve(root, (means - np.roll(means, 1, axis=0)).T)
    assert np.hypot(*(drawn - np.roll(drawn, 1, axis=0)).T) == pytest.approx(np.linalg.norm(whitened, axis=0))
    assert points(ax, "rows")[0] == pytest.approx(drawn)


def test_with_two_classes_the_second_direction_is_where_the_spreads_differ(ax):
    model = mr.Model({"a": mr.Gaussian([0] * 4, sd=1), "b": mr.Gaussian([2, 0, 0, 0], sd=[1, 1, 7, 1])})
    plot.regions(model, rows=np.array([[1.0, 9, 5, 9]]), ax=ax)
    assert np.abs(point(ax, "rows")) == pytest.approx([0, 1])  # The pooled deviation there is 5.


def test_mixtures_and_other_densities_have_regions_too(ax):
    pair = mr.Mixture([mr.Gaussian([-3, 0], sd=1), mr.Gaussian([3, 0], sd=1)], [0.5, 0.5])
    tails = mr.Independent({0: stats.cauchy(), 1: stats.laplace()})
    x, y = boundary_points(plot.regions(mr.Model({"pair": pair, "tails": tails}), ax=ax), 0).T
    first = (stats.norm.pdf(x, -3) + stats.norm.pdf(x, 3)) / 2 * stats.norm.pdf(y)
    assert first == pytest.approx(stats.cauchy.pdf(x) * stats.laplace.pdf(y))


def test_a_plane_has_its_point_and_its_normal(ax):
    plot.hyperplane(SLANTED, ax=ax)
    assert point(ax, "x0") == pytest.approx([1.88508177, 1.88508177])
    arrow = np.subtract(parts(ax, "w")[0].xy, point(ax, "x0"))
    assert arrow / np.hypot(*arrow) == pytest.approx(np.array([-2.4, -1.2]) / np.hypot(2.4, 1.2))
    assert points(ax, "means")[0].tolist() == [[3, 3], [0, 0]]
    assert "w = (−2.4, −1.2)" in legend_texts(ax)


def test_whitening_turns_ellipses_into_circles(ax):
    _, after = plot.transform(SLANTED, ax=ax).child_axes
    means, rings = np.concatenate(points(after, "mean")), points(after, "ellipse")
    assert np.hypot(*(rings[1] - means[0]).T) == pytest.approx(2)
    assert np.sum((means[1] - means[0]) ** 2) == pytest.approx(10.8)


def test_a_map_moves_the_mean_and_the_rows_alike(ax):
    matrix = np.array([[1, 2], [0, 3]])
    before, after = plot.transform(mr.Gaussian([1, 1], sd=1), matrix, ax=ax).child_axes
    assert point(after, "mean").tolist() == [1, 5]
    assert points(after, "rows")[0] == pytest.approx(points(before, "rows")[0] @ matrix)


def test_the_surface_peaks_at_the_likelier_mean(ax):
    space = plot.surfaces(SLANTED, limits=[(-4, 4), (-4, 4)], ax=ax)
    assert space.zz_dataLim.xmax == pytest.approx(0.8 / (2 * np.pi * np.sqrt(2)))


CURVED = mr.Model({"a": mr.Gaussian([0, 0], sd=1), "b": mr.Gaussian([1, 0], sd=2)})


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.regions(FISH), "plot.densities"),
        (lambda: plot.regions(SLANTED, features="u"), "two or more continuous"),
        (lambda: plot.regions(SLANTED, target="kind"), "Pass both"),
        (lambda: plot.regions(SLANTED, rows=[[1, 2]], target=["a", "b"]), "one a row"),
        (lambda: plot.regions(SLANTED, ellipses=[0]), "positive"),
        (lambda: plot.hyperplane(CURVED), "no plane: its kind is 'sphere'"),
        (lambda: plot.hyperplane(SLANTED, between="a"), "Name two"),
        (lambda: plot.transform(SLANTED, [[1, 2], [2, 4]]), "invertible"),
    ],
)
def test_what_cannot_be_drawn_is_explained(draw, message):
    with pytest.raises(mr.InputError, match=message):
        draw()

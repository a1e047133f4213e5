"""What holds for all figures: names show as typed, nothing is cut off, and the manual has each one."""

import io
import re
import runpy
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib import font_manager
from matplotlib.figure import Figure
from PIL import Image

import minrisk as mr
from minrisk import plot
from minrisk.plot.canvas import sheet
from minrisk.plot.lettering import typed, width_of, wrapped
from tests.plot.drawn import SHARED

DOCS = Path(__file__).parents[2] / "docs"
ODD, FEATURE = "_<b>$5&$^Жλ", "_$x_$<i>"
LONG = "a class with a name that goes on for far longer than one line can hold"
MODEL = mr.Model(
    {ODD: mr.Gaussian([0, 0], covariance=SHARED), LONG: mr.Gaussian([3, 1], covariance=SHARED)},
    features=[FEATURE, LONG],
)


def arguments(name):
    rows = MODEL.sample(40, seed=0)
    by_name = mr.Loss({ODD: {ODD: 0, LONG: f"`{FEATURE}`"}, LONG: {ODD: 1, LONG: 0}})
    guess = {"low": 0, "likely": 1, "high": 5}
    special = {
        "calibration": lambda: mr.score(MODEL, rows, "class"),
        "costs": lambda: mr.score(MODEL, rows, "class", by=rows["class"]),
        "decision_curve": lambda: mr.decision_curve(MODEL, rows, "class", positive=ODD),
        "gain_curve": lambda: mr.score(MODEL, rows, "class", action=[ODD, LONG] * 20, propensity=0.5),
        "monitor": lambda: mr.monitor(MODEL, rows, reference=rows, by=rows["class"], target="class"),
        "sweep": lambda: mr.sweep(MODEL, rows, "class", by_name, over={FEATURE: [1, 2, 4]}),
        "tornado": lambda: mr.uncertainty(MODEL, rows, "class", by_name.with_parameters(**{FEATURE: guess})),
        "thresholds": lambda: mr.thresholds(MODEL, by_name),
        "effect": lambda: mr.fit(rows, "class", method="additive"),
        "reasons": lambda: mr.explain(MODEL, rows),
        "measurements": lambda: mr.value_of_information(MODEL, {}),
        "strategy": lambda: mr.strategy(MODEL, prices={FEATURE: 0.01, LONG: 1}),
        "limit": lambda: mr.Rule(MODEL).within([mr.Limit(ODD, at_most=0.2)], rows),
        "network": lambda: mr.Network({FEATURE: mr.Node([ODD, LONG], [0.5, 0.5])}),
    }
    return special.get(name, lambda: MODEL)()


def draw(name, subject, **options):
    rows = [MODEL.sample(40, seed=0)] if name == "limit" else []
    return getattr(plot, name)(subject, *rows, **options)


@pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")
@pytest.mark.parametrize("name", sorted(set(plot.__all__) - {"dot"}))
def test_names_show_as_typed_and_nothing_is_cut_off(name):
    figure, svg = draw(name, arguments(name), ax=sheet(5.2, 3.7)).figure, io.BytesIO()
    with mpl.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg, format="svg")
    shown = " ".join(text.text or "" for text in ElementTree.fromstring(svg.getvalue()).findall(".//{*}text"))
    assert (
        ODD in shown
        or FEATURE in shown
        or name == "error_reject"
        or (name == "calibration" and LONG in shown)
    )
    figure.draw_without_rendering()
    drawn = figure.get_tightbbox()
    assert (drawn.min > -0.01).all()
    assert (drawn.max < figure.get_size_inches() + 0.01).all()


@pytest.mark.parametrize("name", ["densities", "regions", "reasons", "outcomes"])
def test_without_a_layout_engine_the_axes_make_way(name):
    figure = getattr(plot, name)(arguments(name), ax=Figure().add_subplot()).figure
    figure.draw_without_rendering()
    assert (figure.get_tightbbox().min > 0).all()


@pytest.mark.parametrize("name", plot.__all__)
def test_the_wrong_kind_of_thing_is_refused(name):
    with pytest.raises(mr.InputError, match=r"Pass "):
        draw(name, "model.json")


def test_letters_that_the_font_lacks_come_from_another():
    if not any("CJK" in font.name for font in font_manager.fontManager.ttflist):
        pytest.skip("needs a font with Japanese letters")
    last = font_manager.findfont(font_manager.FontProperties(family=typed("鮭")["fontfamily"][-1:]))
    assert ord("鮭") in font_manager.get_font(last).get_charmap()


@pytest.mark.parametrize("text", [LONG, "x" * 50, "some_column_name_from_a_database_table"])
def test_wrapping_keeps_every_letter_within_the_width(text):
    lines = wrapped(text, 120)
    assert width_of(lines) <= 120
    assert "".join(lines.split()) == "".join(text.split())


def test_given_axes_neither_pyplot_nor_the_settings_are_touched():
    code = """
import sys, matplotlib, minrisk as mr
from matplotlib.figure import Figure
before = dict.copy(matplotlib.rcParams)
from minrisk import plot
model = mr.Model({"a": mr.Gaussian([0, 0], sd=1), "b": mr.Gaussian([2, 1], sd=1)})
figure = Figure(figsize=(9, 3))
for draw, ax in zip([plot.regions, plot.densities, plot.outcomes], figure.subplots(1, 3)):
    assert draw(model, ax=ax) is ax
assert "matplotlib.pyplot" not in sys.modules and "numba" not in sys.modules
assert dict.copy(matplotlib.rcParams) == before and figure.get_size_inches().tolist() == [9, 3]
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_manual_draws_every_figure_and_has_no_stray_picture():
    pages = [DOCS.parent / "README.md", *DOCS.glob("*.md")]
    manual = "".join(page.read_text(encoding="utf-8") for page in pages)
    assert set(re.findall(r"\bplot\.(\w+)\(", manual)) == set(plot.__all__)
    assert set(re.findall(r"\]\((?:docs/)?figures/(.+?)\)", manual)) == {
        path.name for path in (DOCS / "figures").iterdir()
    }


def test_the_script_saves_the_figure_that_a_block_drew(tmp_path):
    page = (
        "```python\n>>> import matplotlib.pyplot as plt\n>>> colour = 'red'\n```\n![](figures/borrowed.png)\n"
        "```python\nplt.figure(facecolor=colour).text(0.5, 0.5, 'a')\n```\n![A square](figures/drawn.png)\n"
    )
    runpy.run_path(str(DOCS / "draw_figures.py"))["draw_page"](page, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["drawn.png"]
    with Image.open(tmp_path / "drawn.png") as picture:
        assert np.array(picture.convert("RGB"))[0, 0] == pytest.approx([255, 0, 0], abs=2)

"""Redraw the manual's figures by running its own code: `python docs/draw_figures.py [PAGE.md ...]`.

A picture `![…](figures/NAME.png)` is the figure that the last block of code before it drew or saved.
If that block wrote NAME.html, the picture is the top of that page.
"""

import contextlib
import doctest
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image
from playwright.sync_api import sync_playwright

DOCS = Path(__file__).resolve().parent
BLOCK = r"^```(\w*)\n(.*?)^```$"
PICTURE = r"!\[[^\]]*\]\((?:docs/)?figures/([\w-]+\.png)\)"
STEPS = re.compile(f"{BLOCK}|{PICTURE}", re.MULTILINE | re.DOTALL)


def run_python(code, names):
    examples = doctest.DocTestParser().get_examples(code)
    with contextlib.redirect_stdout(io.StringIO()):
        if not examples:
            exec(code, names)
        for example in examples:
            if example.exc_msg is None:
                exec(example.source, names)


def run_console(code):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for command in re.findall(r"^\$ (.*)", code.replace("\\\n", ""), re.MULTILINE):
        subprocess.run(
            ["bash", "-c", command], env={**os.environ, "PATH": path}, check=True, capture_output=True
        )


def save(figure, path):
    drawn = io.BytesIO()
    figure.savefig(drawn, dpi=130, bbox_inches="tight")
    compress(drawn, path)


def photograph(html, path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1000, "height": 770})
        tab.goto(html.resolve().as_uri())
        compress(io.BytesIO(tab.screenshot()), path)


def compress(drawn, path):
    """With 256 colours a file is a third of the size."""
    picture = Image.open(drawn).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1).save(path, optimize=True)


def draw_page(text, folder):
    """Run a page's blocks in a scratch folder that holds the examples, and save its pictures in `folder`."""
    names, steps = {}, STEPS.findall(text)
    while steps and not steps[-1][-1]:  # What follows the last picture need not run, and may start a service.
        steps.pop()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        shutil.copytree(DOCS.parent / "examples", "examples")
        for language, code, picture in steps:
            if picture and Path(picture).exists():
                compress(picture, folder / picture)
            elif picture and (html := Path(picture).with_suffix(".html")).exists():
                photograph(html, folder / picture)
            elif picture and plt.get_fignums():  # With none open, the page borrows another's picture.
                save(plt.gcf(), folder / picture)
            if picture or language == "python":
                plt.close("all")
            if language == "python":
                run_python(code, names)
            elif language == "console":
                run_console(code)
            elif language == "toml" and (named := re.match(r"# (\S+\.toml)\n", code)):
                Path(named[1]).write_text(code, encoding="utf-8")
    plt.close("all")


if __name__ == "__main__":
    plt.switch_backend("agg")
    (DOCS / "figures").mkdir(exist_ok=True)
    for page in list(map(Path, sys.argv[1:])) or [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]:
        if re.search(PICTURE, text := page.read_text(encoding="utf-8")):
            print(page.name)
            draw_page(text, DOCS / "figures")

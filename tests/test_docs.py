import re
import runpy
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

import symeq

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("Agg")
    yield
    pyplot.close("all")


@each_page
def test_the_code_runs(page):
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "docs"}
    for block in BLOCK.finditer(text):
        # Padded, so that a traceback gives the line in the page.
        exec(compile("\n" * text.count("\n", 0, block.start(1)) + block[1], str(page), "exec"), namespace)


@each_page
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in symeq.__all__ if not re.search(rf"`(symeq\.)?{name}\b", reference)] == []


def test_the_example_goes_from_noise_to_a_tex_file(tmp_path, capsys):
    runpy.run_path(str(ROOT / "examples" / "lorenz_to_paper.py"))["main"](tmp_path)
    assert "FixedPoint(x=8.48528, y=8.48528, z=27, saddle)" in capsys.readouterr().out
    assert r"""
\dot{x} &= 10 (y - x) \\
\dot{y} &= x (28 - z) - y \\
\dot{z} &= x y - \frac{8}{3} z
""" in (tmp_path / "lorenz.tex").read_text()

"""The manual's examples run, and its lists are complete."""

import inspect
import re
from operator import attrgetter
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import sparsemetrics as spm

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCK = re.compile(r"^```(?:python3?|py)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PRINTED = {
    "effects.md": "Selected 2 of 3 instruments: z0, z1.",
    "production.md": "['x0' 'x1'",
    "reporting.md": "Selected instruments",
    "scale.md": "Rows: 50,000",
    "simulation.md": "coverage",
    "trials.md": "Measure roster, test. Enrol 2,040 units",
}
WRITTEN = {"reporting.md": {"figure.png", "table.tex"}, "scale.md": {"run"}}
CALLS = [
    *(name for name in spm.__all__ if inspect.isfunction(getattr(spm, name))),
    *(f"designs.{name}" for name in ("sparse_linear", "many_controls", "many_instruments")),
    *("CV", "Plugin", "Budget", "Draw", "Moments.from_frames"),
]


def read(page):
    return PAGES[page].read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(read(page))])
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    text, namespace = read(page), {"__name__": "__main__"}
    try:
        for block in BLOCK.finditer(text):
            # Padded so that a traceback gives the page's own line numbers.
            code = "\n" * text.count("\n", 0, block.start(1)) + block[1]
            exec(compile(code, PAGES[page], "exec"), namespace)
    finally:
        plt.close("all")
    assert PRINTED.get(page, "") in capsys.readouterr().out
    assert WRITTEN.get(page, set()) <= {path.name for path in tmp_path.iterdir()}


def test_the_reference_has_every_public_name():
    assert set(spm.__all__) <= set(re.findall(r"`(\w+)", read("reference.md")))


@pytest.mark.parametrize("name", CALLS)
def test_the_reference_has_every_parameter_and_default(name):
    signature = inspect.signature(attrgetter(name)(spm))
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    expected = f"{name}{inspect.Signature(bare)}".replace("'", '"')
    assert expected in re.findall(r"^\| `(.*?)`", read("reference.md"), re.MULTILINE)


def test_every_script_is_listed():
    scripts = {path.name for path in ROOT.glob("examples/*.py")}
    assert set(re.findall(r"\w+\.py", read("examples.md"))) == scripts

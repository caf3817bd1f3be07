import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def test_the_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = (DOCS / "reporting.md").read_text(encoding="utf-8")
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert "Selected instruments" in capsys.readouterr().out
    assert {path.suffix for path in tmp_path.iterdir()} == {".png", ".tex"}


def test_every_script_is_listed():
    page = (DOCS / "examples.md").read_text(encoding="utf-8")
    scripts = {path.name for path in (DOCS.parent / "examples").glob("*.py")}
    assert set(re.findall(r"\w+\.py", page)) == scripts

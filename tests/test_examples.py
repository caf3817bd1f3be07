"""Every example runs, and prints what it is about."""

import re
import subprocess
import sys
from pathlib import Path

from support import shared

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


def run(name, *arguments, cwd=None):
    command = [sys.executable, EXAMPLES / name, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, cwd=cwd)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_schooling_on_card():
    output = run("schooling.py")
    assert "2SLS of lwage" in output
    assert "instruments: nearc4" in output


def test_schooling_on_the_census():
    shared.require()
    output = run("schooling.py", shared.ROOT / "data" / "ak91.csv.gz")
    assert all(text in output for text in ("0.09572", "0.02087", "C(qob)[1], C(qob)[4]."))


def data(name):
    shared.require()
    return shared.ROOT / "data" / name


def written(folder):
    return {path.name for path in folder.iterdir()}


def figures(output, label):
    """The numbers on each line that holds `label`, after it."""
    lines = [line.split(label)[1] for line in output.splitlines() if label in line]
    return [[float(number) for number in re.findall(r"-?\d+\.\d+", line)] for line in lines]


def test_quarter_of_birth(tmp_path):
    output = run("quarter_of_birth.py", data("ak91.csv.gz"), "--out", tmp_path / "new")
    table = [0.0709, 0.0673, 0.1020, 0.1134, 0.1042, 0.1077, 0.0869, 0.0570]
    assert figures(output, "Years of schooling") == [table]
    assert figures(output, "educ ")[0] == [0.1079, 0.0928, 0.0712, 0.0957]
    assert written(tmp_path / "new") >= {"cohorts.png", "returns.tex", "selected_instruments.png"}


def test_wage_curve(tmp_path):
    output = run("wage_curve.py", data("ak91.csv.gz"), cwd=tmp_path)
    errors = [figures(output, f" {method} ") for method in ("post-lasso", "lasso", "OLS")]
    assert len(errors[0]) == 3
    assert all(post < lasso < ols for post, lasso, ols in zip(*errors, strict=True))
    assert not written(tmp_path)


def test_institutions(tmp_path):
    output = run("institutions.py", data("ajr_controls.csv"), "--out", tmp_path)
    assert figures(output, "Protection from expropriation") == [[0.944, 0.996, 0.713, 0.854]]
    assert written(tmp_path) == {"institutions.png", "institutions.tex"}


def test_literacy(tmp_path):
    output = run("literacy.py", data("emerge.csv"), cwd=tmp_path)
    for phrase in ("Best subset of literacy: 2 of 8", "lambda 100", "cv1se", "Measure roster"):
        assert phrase in output
    assert not written(tmp_path)


def test_bias_and_variance():
    output = run("bias_variance.py", "--reps", "10")
    ridge, lasso = (figures(output, f"120 100  {method}")[0] for method in ("ridge", "lasso"))
    assert lasso[1] < ridge[1] < ridge[4] / 2
    assert "lasso, plugin" in output
    assert abs(1 + ridge[2] + ridge[3] - ridge[1]) < 1e-3


def test_riboflavin():
    output = run("riboflavin.py", data("riboflavin.csv.gz"), "--subsamples", "100")
    assert re.search(r"YXLD_at +0\.\d+ +stable", output)

"""Every example runs, and prints what it is about."""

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

"""The designs of benches/coverage.py with fewer replications."""

import runpy
from pathlib import Path

import pytest

BENCH = runpy.run_path(str(Path(__file__).parents[2] / "benches" / "coverage.py"))
DESIGNS = [design for design in BENCH["DESIGNS"] if design.expected]


@pytest.mark.parametrize("design", DESIGNS, ids=lambda design: design.name)
def test_coverage(design):
    ours, naive = BENCH["coverage"](design, 300).values()
    assert design.expected[0] <= ours <= design.expected[1]
    assert naive < ours

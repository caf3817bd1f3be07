"""Public data and other tools' results, read from `shared` beside the checkout."""

import functools
import json
import os
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[3] / "shared"


def require():
    """Skips the test where the folder is absent, except in CI, where that is a failure."""
    if not ROOT.is_dir():
        reason = "needs the data and reference values in ../shared"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def data(name):
    """A fresh copy of a data file."""
    require()
    return _read(name).copy()


@functools.cache
def _read(name):
    return pd.read_csv(ROOT / "data" / name)


def entries(name, keep=lambda entry: True):
    """Runs a test once for each chosen `entry` of a reference file."""
    if not ROOT.is_dir():
        return pytest.mark.parametrize("entry", [None], ids=["absent"], indirect=True)
    found = json.loads((ROOT / "reference" / name).read_text())["entries"]
    chosen = [entry for entry in found if keep(entry)]
    assert chosen, f"no entry of {name} is chosen"
    return pytest.mark.parametrize("entry", chosen, ids=[e["id"] for e in chosen], indirect=True)

"""Forks, Python threads, interrupts and imports. Timeouts here only guard against hangs."""

import multiprocessing
import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from support.entries import ENTRIES, findings

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")

PRELUDE = """
import os, signal, sys, threading
import numpy as np
import sparsemetrics as spm
rng = np.random.default_rng(0)
X = rng.normal(size=(2000, 100))
y = X[:, 0] + rng.normal(size=2000)
"""


def run(script):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def everything(_=None):
    """Each entry point on enough rows to use its threads."""
    entries = (
        entry for name, entry in ENTRIES.items() if name not in ("lasso loo", "lasso simulated")
    )
    return pd.concat([findings(entry(entry.data(n=12_000), threads=2)) for entry in entries])


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_python_threads_and_a_forked_child_get_the_same_results():
    expected = everything()
    with ThreadPoolExecutor(2) as pool:
        assert all(expected.equals(found) for found in pool.map(everything, range(2)))
    with multiprocessing.get_context("fork").Pool(1) as children:
        assert expected.equals(children.apply_async(everything).get(timeout=120))


#: Each would run for minutes, so one that ignored the signal would meet the guard.
ENDLESS = [
    "spm.lasso(X, y > 0, spm.CV(repeats=1000), family='binomial', threads=2)",
    "spm.lasso(X, y > 0, spm.CV(repeats=1000), family='binomial', threads=1)",
    "spm.lasso(X, y, spm.Plugin(x_dependent=True, draws=10_000_000))",
    "spm.ridge(X, y > 0, spm.CV(repeats=1000), family='binomial')",
    "spm.lasso_path(np.tile(X, (20, 1)), np.tile(y > 0, 20), 'binomial', n_lambdas=100_000)",
    "spm.best_subset(X, y, time_limit=None)",
    "spm.stepwise(X, y, criterion=spm.CV(20, repeats=1000))",
    "spm.stability_selection(X, y > 0, q=60, family='binomial', n_subsamples=100_000)",
    "spm.double_selection(X, y, d=X[:, 0] * y, selection='crossfit', folds=100, repeats=1000)",
    "spm.lasso_iv(X[:, 1:], y + X[:, 1], d=y, Z=X[:, 0], penalty=spm.CV(20, repeats=1000))",
    "spm.compare(X, y, ['cv'], folds=spm.CV(20, repeats=1000))",
    "spm.plan_trial(X[:, :20], y, budget=1e4, unit_cost=1, costs=0.01, resamples=100_000)",
    "spm.Moments.from_frames(itertools.repeat({'x': X[:, 0], 'y': y}), 'y')",
    "spm.simulate(spm.designs.sparse_linear(), lambda s: spm.lasso(s.X, s.y), 10**5, n_jobs=1)",
]


@posix
def test_an_interrupt_stops_any_long_call_and_the_next_one_works():
    script = f"""
        import itertools, joblib, pandas, scipy.stats
        signal.signal(signal.SIGINT, signal.default_int_handler)
        before = spm.lasso(X, y).cv.mean
        for call in {ENDLESS!r}:
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                eval("lambda: " + call)()
            except KeyboardInterrupt:
                print((spm.lasso(X, y).cv.mean == before).all())
    """
    assert run(script).split() == ["True"] * len(ENDLESS)


def test_fits_on_arrays_import_no_heavy_package():
    script = """
        X, y, g = X[:200, :8], y[:200], np.arange(200) % 25
        spm.lasso_path(X, y).coef
        for rule in (0.1, "cv", "cp", "plugin", spm.Budget(1)):
            spm.lasso(X, y, rule, keep=1, cluster=g / 2).post.predict(X)
        for outcome in (y > 0, 1.0 * (y > 0)):
            spm.elastic_net(X, outcome, "bic", family="binomial").selected
        spm.ridge(X, y, "loo")
        print(sorted({"pandas", "scipy", "formulaic", "narwhals"} & set(sys.modules)))
    """
    assert run(script) == "[]"

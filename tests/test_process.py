"""Forks, Python threads, interrupts and imports. Timeouts here only guard against hangs."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sparsemetrics as spm
from support.selection import frame, problem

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


@posix
def test_a_forked_child_fits_in_parallel():
    script = """
        before = spm.lasso(X, y, threads=2).cv.mean
        if (child := os.fork()) == 0:
            signal.alarm(60)
            os._exit(int((spm.lasso(X, y, threads=2).cv.mean != before).any()))
        print(os.waitpid(child, 0)[1], (spm.lasso(X, y, threads=2).cv.mean == before).all())
    """
    assert run(script) == "0 True"


def test_python_threads_get_the_same_results():
    X, y = problem(0, 1500, 50)
    data = frame(X, y)

    def fit(k):
        inputs = ("y ~ .", data) if k % 2 else (X, y)
        return spm.lasso(*inputs, ["cv", "plugin", "bic"][k % 3], threads=2).post.coef

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(fit, range(12))), list(map(fit, range(12))))


@posix
@pytest.mark.parametrize(
    "call",
    [
        "spm.lasso(X, y > 0, spm.CV(repeats=1000), family='binomial', threads=2)",
        "spm.lasso(X, y > 0, spm.CV(repeats=1000), family='binomial', threads=1)",
        "spm.lasso(X, y, spm.Plugin(x_dependent=True, draws=10_000_000))",
    ],
    ids=["two threads", "one thread", "plugin"],
)
def test_an_interrupt_stops_a_fit_and_the_next_one_works(call):
    # Each call would run for minutes, so a fit that ignored the signal would meet the guard.
    script = f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        before = spm.lasso(X, y).cv.mean
        threading.Timer(0.4, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {call}
        except KeyboardInterrupt:
            print("stopped", (spm.lasso(X, y).cv.mean == before).all())
    """
    assert run(script) == "stopped True"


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

"""Pickles and silence."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import sparsemetrics as spm
from sparsemetrics import progress


def frame(rows):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcy"))
    return data.assign(y=data.y + data.a, g=rng.choice(list("uvw"), rows))


FITS = [
    lambda data: spm.lasso("y ~ center(a) + b + c | g", data),
    lambda data: spm.ridge("y ~ .", data),
    lambda data: spm.lasso("y ~ .", data.assign(y=data.y > 0), "plugin", family="binomial"),
    lambda data: spm.best_subset("y ~ .", data),
    lambda data: spm.lasso(spm.Moments.from_frames(data, "y", columns=list("abc"))),
]
OTHERS = [
    lambda data: spm.ols("y ~ a + lasso(b + c) | g", data),
    lambda data: spm.iv("b ~ lasso(c) | y ~ a", data),
    lambda data: spm.stability_selection("y ~ .", data),
]


@pytest.mark.parametrize("fit", FITS + OTHERS)
def test_a_pickle_holds_no_rows(fit):
    assert len(pickle.dumps(fit(frame(40_000)))) < 40_000


def test_fits_predict_in_another_process():
    data = frame(300)
    fits = [fit(data) for fit in FITS]
    script = (
        "import pickle, sys; fits, new = pickle.load(sys.stdin.buffer); "
        "pickle.dump([fit.predict(new) for fit in fits], sys.stdout.buffer)"
    )
    sent = pickle.dumps((fits, data[:9]))
    done = subprocess.run([sys.executable, "-c", script], input=sent, capture_output=True)
    assert done.stderr == b""
    np.testing.assert_allclose(
        pickle.loads(done.stdout), [f.predict(data)[:9] for f in fits], 1e-12
    )


def test_nothing_prints_and_a_bar_needs_long_work_and_a_watcher(capfd, monkeypatch):
    def work():
        for fit in FITS + OTHERS:
            fit(frame(300))
        spm.simulate(lambda rng: rng.normal(), float, 20, n_jobs=1)
        return "".join(capfd.readouterr())

    monkeypatch.setattr(progress, "PATIENCE", -1)
    assert work() == ""
    monkeypatch.setattr(progress, "watched", lambda: True)
    assert "Replications" in work()
    monkeypatch.setattr(progress, "PATIENCE", np.inf)
    assert work() == ""

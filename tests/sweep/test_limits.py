"""Input past a size limit is refused before anything large is allocated."""

import subprocess
import sys

import pytest

PRELUDE = """
import resource
import numpy as np, pandas as pd, sparsemetrics as spm
from scipy import sparse
rng, n = np.random.default_rng(0), 200_000
data = pd.DataFrame({"y": rng.normal(size=n), "x": rng.normal(size=n), "g": np.arange(n) // 2})
wide = pd.DataFrame(rng.normal(size=(50, 400))).add_prefix("v").assign(y=rng.normal(size=50))
S = sparse.eye_array(n, 20_000, format="csc")
widest, square = rng.normal(size=(50, 12_000)), rng.normal(size=(400, 350))
resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30, 2 * 2**30))
"""


REFUSALS = {
    "spm.ols('y ~ C(g)', data)": "99,999 by 99,999",
    "spm.iv('y ~ 1 | x ~ C(g)', data)": "99,999 by 99,999",
    "spm.lasso('y ~ (.)**4', wide)": "past the limit of 250,000",
    "spm.lasso(S, data.y, spm.CV(folds=n))": "past the limit of 20,000",
    "spm.lasso(S, data.y, spm.CV(repeats=10**4))": "at most 1,000",
    "spm.lasso(S, data.y, spm.Plugin(draws=10**8))": "at most 10,000,000",
    "spm.lasso(sparse.eye_array(n, 50_000), data.y, 'cp')": "50,000 by 50,000",
    "spm.lasso(sparse.coo_array((2**32, 2)), [1, 2])": "past the limit of 2,147,483,646",
    "spm.lasso_path(S, data.y, n_lambdas=10**6)": "at most 100,000",
    "spm.best_subset(S, data.y)": "200,000 by 20,000",
    "spm.best_subset(widest, wide.y)": "at most 5000 columns",
    "spm.best_subset(square, square[:, 0], max_size=300)": "at most 256",
    "spm.stepwise(S, data.y)": "200,000 by 20,000",
    "spm.stability_selection(S, data.y, n_subsamples=10**6)": "at most 100,000",
    "spm.double_selection(S, data.y, d=data.x, selection='crossfit', folds=n)": "at most 1,000",
    "spm.lasso_iv(None, data.y, d=data.x, Z=sparse.eye_array(n, 40_000), select='none')": "GB",
    "spm.compare(S, data.y, ['subset'])": "200,000 by 20,000",
    "spm.plan_trial('y ~ x', data, budget=1e12, unit_cost=1, costs=1)": "10,000,000,000 units",
    "spm.Moments.from_frames(pd.DataFrame(widest).assign(y=1.0), 'y')": "10 folds",
    "spm.lasso(wide, wide.y, threads=5000)": "at most 1,024",
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on a process's data")
def test_refusals_give_the_size_under_a_memory_cap():
    script = f"""{PRELUDE}
for call in {list(REFUSALS)!r}:
    try:
        print("No refusal:", eval(call))
    except ValueError as error:
        print(error)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    for size, message in zip(REFUSALS.values(), done.stdout.splitlines(), strict=True):
        assert size in message

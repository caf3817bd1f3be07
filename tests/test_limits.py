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
resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30, 2 * 2**30))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on a process's data")
@pytest.mark.parametrize(
    ("call", "size"),
    [
        ("spm.ols('y ~ C(g)', data)", "99,999 by 99,999"),
        ("spm.iv('y ~ 1 | x ~ C(g)', data)", "99,999 by 99,999"),
        ("spm.lasso('y ~ (.)**4', wide)", "past the limit of 250,000"),
        ("spm.lasso(S, data.y, spm.CV(folds=n))", "past the limit of 20,000"),
        ("spm.best_subset(S, data.y)", "200,000 by 20,000"),
        ("spm.stepwise(S, data.y)", "200,000 by 20,000"),
        ("spm.lasso_path(S, data.y, n_lambdas=10**6)", "at most 100,000"),
    ],
)
def test_refusal_gives_the_size_under_a_memory_cap(call, size):
    script = f"{PRELUDE}\ntry:\n    {call}\nexcept ValueError as error:\n    print(error)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    assert size in done.stdout

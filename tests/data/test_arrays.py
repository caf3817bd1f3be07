"""Bad arrays and values are named, under every rule and option."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sparsemetrics as spm
from support.selection import close, frame, problem


def test_masked_and_broadcast_arrays():
    X, y = problem()
    fit = spm.lasso(np.ma.masked_invalid(X), y, 0.1, weights=np.broadcast_to(2.0, 100))
    close(fit.coef, spm.lasso(X, y, 0.1).coef)


@pytest.mark.parametrize("rule", [0.1, "cv", "cp", "plugin", spm.Budget(1)])
@pytest.mark.parametrize("options", [{}, {"keep": 3}, {"family": "binomial"}, {"adaptive": True}])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array, frame])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "missing"), (-np.inf, "infinite")])
def test_a_bad_value_is_located(value, word, storage, options, rule):
    X, y = problem(logit=True)
    X[17, 3] = value
    rule = "bic" if (rule, *options) in (("cp", "family"), ("plugin", "adaptive")) else rule
    with pytest.raises(ValueError, match=f"{word} value.* in row 17, column 'x3'"):
        spm.lasso(storage(X), y, rule, weights=np.arange(100), **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: {"y": np.where(np.arange(100) == 5, np.nan, y)}, "y has a missing.* row 5"),
        (lambda X, y: {"y": np.ma.array(y, mask=np.arange(100) == 5)}, "y has a missing.* row 5"),
        (lambda X, y: {"y": y[1:]}, "X has 100 rows, but y has 99"),
        (lambda X, y: {"y": X[:, :2]}, "one outcome"),
        (lambda X, y: {"y": None}, "y is required"),
        (lambda X, y: {"y": ["a", "b"] * 50}, "y must hold numbers"),
        (lambda X, y: {"X": X[:, :0]}, "no columns"),
        (lambda X, y: {"X": X[:1], "y": y[:1]}, "X has 1 row,"),
        (lambda X, y: {"X": X[:, :, None]}, "rows and columns"),
        (lambda X, y: {"X": X + 1j}, "real numbers"),
        (lambda X, y: {"X": [[1, 2], [3]]}, "rectangular"),
        (lambda X, y: {"X": X * 1e200}, "overflow"),
        (lambda X, y: {"weights": 1.0 - 2 * (np.arange(100) == 8)}, "negative, but row 8"),
        (lambda X, y: {"weights": np.zeros(100)}, "weights are zero"),
        (lambda X, y: {"weights": np.r_[np.inf, np.ones(99)]}, "weights has an infinite.* row 0"),
        (lambda X, y: {"weights": np.ones(5)}, "weights has 5"),
        (lambda X, y: {"cluster": np.r_[np.ones(99), np.nan]}, "cluster has a missing.* row 99"),
        (lambda X, y: {"cluster": [np.ones(5), np.ones(100)]}, "cluster has 5"),
        (lambda X, y: {"X": frame(X), "y": pd.Series(y)[::-1]}, "different indexes"),
        (lambda X, y: {"X": frame(X), "cluster": frame(X[:, :2])[::-1]}, "different indexes"),
    ],
)
def test_bad_arrays_are_named(change, message):
    X, y = problem()
    with pytest.raises((ValueError, TypeError), match=message):
        spm.lasso(**{"X": X, "y": y} | change(X, y))

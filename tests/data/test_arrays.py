"""Every way to store the same numbers gives the same fit, and bad values are located."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import sparsemetrics as spm
from support.selection import close, frame, problem


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


def unaligned(values):
    moved = np.zeros(values.nbytes + 1, np.uint8)[1:].view(float).reshape(values.shape)
    moved[...] = values
    return moved


def scrambled(X):
    """Each entry is stored as two halves, and rows run backwards."""
    n, p = X.shape
    halves = np.vstack([X[::-1], X[::-1]]).T.ravel() / 2
    rows = np.tile(np.arange(n)[::-1], 2 * p)
    return sparse.csc_array((halves, rows, 2 * n * np.arange(p + 1)), shape=X.shape)


ARRAYS = {
    "strided": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "column-major": np.asfortranarray,
    "read-only": read_only,
    "unaligned": unaligned,
    "big-endian": lambda a: a.astype(">f8"),
    "float32": lambda a: a.astype("f4"),
    "float16": lambda a: a.astype("f2"),
    "int8": lambda a: a.astype("i1"),
    "object": lambda a: a.astype(object),
    "list": np.ndarray.tolist,
    "masked": np.ma.masked_invalid,
}
MATRICES = {
    "csc": sparse.csc_array,
    "csr matrix": sparse.csr_matrix,
    "coo int8": lambda X: sparse.coo_array(X.astype("i1")),
    "lil": sparse.lil_array,
    "scrambled": scrambled,
    "pandas": frame,
    "polars": lambda X: pl.from_pandas(frame(X)),
    "arrow": lambda X: pa.Table.from_pandas(frame(X)),
}


def whole_numbers(p):
    X, y = problem(0, 60, p)
    return X.round(), (3 * y).round(), 1.0 + np.arange(60) % 3


@pytest.mark.parametrize("p", [6, 250])
@pytest.mark.parametrize("rule", [spm.CV(3), "plugin"], ids=["cv", "plugin"])
@pytest.mark.parametrize("form", [*ARRAYS, *MATRICES])
def test_storage_changes_nothing(form, rule, p):
    X, y, w = whole_numbers(p)
    expected = spm.lasso(X, y, rule, weights=w)
    matrix, vector = (ARRAYS | MATRICES)[form], ARRAYS.get(form, lambda a: a[:, None])
    fit = spm.lasso(matrix(X), vector(y), rule, weights=vector(w))
    assert fit.selected == expected.selected
    close(fit.coef, expected.coef, 1e-6)
    close(fit.post.predict(matrix(X)), expected.post.predict(X))


def test_boolean_and_broadcast_arrays():
    X, y = problem()
    fit = spm.lasso(X > 0, y, 0.1, weights=np.broadcast_to(2.0, 100))
    close(fit.coef, spm.lasso(1.0 * (X > 0), y, 0.1).coef)


def test_inputs_are_not_modified():
    X, y, w = whole_numbers(6)
    matrix, factors = scrambled(X), np.ones(6)
    arrays = [X, y, w, factors, matrix.data, matrix.indices, matrix.indptr]
    before = [array.copy() for array in arrays]
    for design in (X, matrix):
        assert spm.lasso(design, y, weights=w, penalty_factor=factors, keep=1).post.selected
    assert all(map(np.array_equal, arrays, before))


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

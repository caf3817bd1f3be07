"""Every way to hold the same numbers gives the same result, and nothing passed is changed."""

import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from sparsemetrics.data.block import LONG
from support.entries import ENTRIES, Data, assert_alike, every_entry, findings
from support.files import SAVED


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


def unaligned(values):
    return np.frombuffer(b"\0" + values.tobytes(), offset=1).reshape(values.shape)


def scrambled(X):
    """Each entry is stored as two halves, and rows run backwards."""
    n, p = X.shape
    halves = np.vstack([X[::-1], X[::-1]]).T.ravel() / 2
    rows = np.tile(np.arange(n)[::-1], 2 * p)
    return sparse.csc_array((halves, rows, 2 * n * np.arange(p + 1)), shape=X.shape)


def named(X, prefix):
    return pd.DataFrame(X).add_prefix(prefix)


ARRAYS = {
    "strided": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "column-major": np.asfortranarray,
    "read-only": read_only,
    "unaligned": unaligned,
    "big-endian": lambda a: a.astype(">f8"),
    "float32": lambda a: a.astype("f4"),
    "float32 by columns": lambda a: a.astype("f4", order="F"),
    "float16": lambda a: a.astype("f2"),
    "int8": lambda a: a.astype("i1"),
    "object": lambda a: a.astype(object),
    "list": np.ndarray.tolist,
}
MATRICES = {
    "csc": lambda X, _: sparse.csc_array(X),
    "csr matrix": lambda X, _: sparse.csr_matrix(X),
    "coo int8": lambda X, _: sparse.coo_array(X.astype("i1")),
    "lil": lambda X, _: sparse.lil_array(X),
    "scrambled": lambda X, _: scrambled(X),
    "pandas": named,
    "polars": lambda *given: pl.from_pandas(named(*given)),
    "arrow": lambda *given: pa.Table.from_pandas(named(*given)),
}
FRAMES = {
    "plain": lambda d: d,
    "mixed types": lambda d: d.astype({"x0": "f4", "x1": "i2", "x2": "i8"}),
    "unaligned": lambda d: pd.DataFrame({c: unaligned(d[c].to_numpy()) for c in d}, copy=False),
    "nullable": lambda d: d.convert_dtypes(),
    "arrow dtypes": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "object": lambda d: d.astype(object),
    "repeated index": lambda d: d.set_axis(np.arange(len(d)) % 7),
    "polars": pl.from_pandas,
    "polars mixed": lambda d: pl.from_pandas(d.astype({"x0": "f4", "x1": "i2"})),
    **SAVED,
}


def whole_numbers(estimator):
    return Data(*(np.round(2 * part) for part in vars(estimator.data(n=150, p=6)).values()))


@every_entry(lambda entry: entry.takes_arrays)
@pytest.mark.filterwarnings("ignore:A column-vector y was passed")
def test_arrays(estimator, subtests):
    data, weights = whole_numbers(estimator), 1.0 + np.arange(150) % 3
    expected = findings(estimator(data, weights=weights))
    for name, form in ARRAYS.items():
        with subtests.test(name):
            found = estimator(Data(*map(form, vars(data).values())), weights=form(weights))
            assert_alike(findings(found), expected)
    for name, form in MATRICES.items():
        with subtests.test(name):
            changed = Data(form(data.X, "x"), data.y[:, None], data.d[:, None], form(data.Z, "z"))
            assert_alike(findings(estimator(changed, weights=weights)), expected)


@every_entry(
    lambda entry: entry.takes_arrays and not entry.has("narrow") and "max_size" not in entry.options
)
def test_wide_arrays(estimator):
    data = estimator.data(n=100, p=1010)
    data = replace(data, X=data.X.astype("f4").astype("f8"))
    expected = findings(estimator(data))
    for X in (data.X.astype("f4"), data.X.astype("f4", order="F"), sparse.csc_array(data.X)):
        assert_alike(findings(estimator(replace(data, X=X))), expected)


@every_entry(
    lambda entry: entry is not ENTRIES["lasso loo"] and entry is not ENTRIES["lasso simulated"]
)
def test_long_frames_which_are_read_in_place(estimator):
    data = Data(*(np.round(4 * part) for part in vars(estimator.data(n=LONG, p=6)).values()))
    frame, expected = estimator.frame(data), findings(estimator(data))
    by_rows = pd.DataFrame(np.ascontiguousarray(frame), columns=frame.columns, copy=False)
    mixed = frame.astype({"x0": "f4", "x1": "i2"})
    for table in (by_rows, mixed, pl.from_pandas(mixed)):
        assert_alike(findings(estimator.on_frame(table)), expected)
    with pytest.raises(ValueError, match=r"x3"):
        estimator.on_frame(mixed.assign(x3=frame.x3.mask(frame.index == 17, np.inf)))


@every_entry(lambda entry: entry.takes_arrays)
def test_booleans(estimator):
    data = estimator.data()
    flags, numbers = (replace(data, X=(data.X > 0).astype(kind)) for kind in (bool, float))
    assert_alike(findings(estimator(flags)), findings(estimator(numbers)))


@every_entry()
def test_frames(estimator, subtests):
    data = whole_numbers(estimator)
    expected = findings(estimator(data))
    for name, form in FRAMES.items():
        with subtests.test(name):
            assert_alike(findings(estimator.on_frame(form(estimator.frame(data)))), expected)


@every_entry()
@pytest.mark.parametrize("long", [False, True])
def test_inputs_are_neither_changed_nor_kept(estimator, long):
    n = (
        LONG
        if long and estimator not in (ENTRIES["lasso loo"], ENTRIES["lasso simulated"])
        else 200
    )
    data, weights = estimator.data(n=n, p=6), 0.5 + np.arange(n) % 3
    columns = {name: np.array(column) for name, column in estimator.frame(data).items()}
    arrays = [*vars(data).values(), *columns.values(), weights]
    call = (
        partial(estimator.on_frame, pd.DataFrame(columns, copy=False))
        if long
        else partial(estimator, data)
    )
    before, expected = [array.copy() for array in arrays], call(weights=weights)
    # A pickle holds all that is computed on first use.
    expected, found = pickle.loads(pickle.dumps(expected)), call(weights=weights)
    assert all(map(np.array_equal, arrays, before))
    for array in arrays:
        array[...] = 0
    # Parts of a result are computed when first read, and must not see the new values.
    assert findings(found).equals(findings(expected))
    if hasattr(found, "summary"):
        assert found.summary() == expected.summary()
    if hasattr(found, "path") and hasattr(found, "l1_ratio") and found.l1_ratio:
        assert found.post.coef.equals(expected.post.coef)


@every_entry(lambda entry: entry.takes_arrays)
def test_a_sparse_matrix_is_not_tidied_in_place(estimator):
    data = whole_numbers(estimator)
    X, before = scrambled(data.X), scrambled(data.X)
    estimator(replace(data, X=X))
    for part in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(X, part), getattr(before, part))

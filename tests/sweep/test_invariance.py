"""What changes no selection and no t statistic: units, origins, order, labels and threads."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import sparsemetrics as spm
from support.entries import ENTRIES, Data, assert_alike, every_entry, findings

pytestmark = pytest.mark.filterwarnings("ignore:.*(largest|holds the selection back)")


@pytest.fixture(params=["tall", "wide"])
def data(request, estimator):
    if request.param == "tall":
        return estimator.data(0)
    return estimator.data(1, 120, 14 if estimator.has("narrow") else 140)


def check(estimator, changed, data, tolerance=1e-6):
    found, expected = (findings(estimator(part), part) for part in (changed, data))
    assert_alike(found, expected, tolerance)


@every_entry()
@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_units(estimator, data, unit):
    rng = np.random.default_rng(0)
    X, Z = (part * rng.choice([1e-8, 1, 1e8], part.shape[1]) for part in (data.X, data.Z))
    check(estimator, Data(X, data.y * (1 if estimator.logit else unit), data.d / unit, Z), data)


@every_entry()
@pytest.mark.parametrize("shift", [1e6, 1e9])
def test_origins(estimator, data, shift):
    shifts = [shift * (np.arange(data.X.shape[1]) % 2 == 0), shift, shift, [shift, 0, 0, shift]]
    moved = Data(*map(np.add, vars(data).values(), shifts))
    # Subtracting the shift again leaves exactly the digits that the shifted data hold.
    back = Data(*map(np.subtract, vars(moved).values(), shifts))
    tolerance = max(1e-6, shift * 1e-14)
    check(estimator, moved, back, tolerance)
    if estimator.takes_arrays:
        found = estimator(replace(moved, X=sparse.csc_array(moved.X)))
        assert_alike(findings(found), findings(estimator(back)), tolerance)


@every_entry(lambda entry: not entry.has("draws"))
def test_the_order_of_rows(estimator, data):
    check(estimator, data.rows(np.random.default_rng(0).permutation(len(data.y))), data)


@pytest.mark.parametrize(
    ("name", "option"),
    [("lasso cv", "penalty"), ("logit cv", "penalty"), ("subset cv", "criterion")]
    + [(name, "folds") for name in ("compare", "plan", "crossfit")],
)
def test_the_order_of_rows_whose_folds_are_given(name, option):
    estimator, order = ENTRIES[name], np.random.default_rng(0).permutation(200)
    results = []
    for rows in (order, np.arange(200)):
        more = {option: rows % 4 if option == "folds" else spm.CV(rows % 4)}
        more |= {"repeats": 1} if name == "crossfit" else {}
        results.append(findings(estimator(estimator.data().rows(rows), **more)))
    assert_alike(*results)


@every_entry()
def test_the_order_of_columns(estimator, data):
    frame = estimator.frame(data)
    shuffled = frame[np.random.default_rng(0).permutation(frame.columns)]
    assert_alike(*(findings(estimator.on_frame(table)) for table in (shuffled, frame)))


@every_entry(lambda entry: entry.has("clusters"))
def test_the_names_of_clusters(estimator):
    data, groups = estimator.data(n=300), np.arange(300) % 30
    renamed = np.array([f"g{-g}" for g in groups])
    assert_alike(*(findings(estimator(data, cluster=labels)) for labels in (renamed, groups)))


@every_entry(lambda entry: entry.kind not in ("adapter", "moments"))
def test_the_names_of_levels(estimator):
    data = estimator.data()
    frame, codes = estimator.frame(data), np.digitize(data.X[:, 0], [-0.7, 0.4])
    results = []
    for labels in (["a", "b", "c"], ["z", "k", "m"]):
        figures = findings(estimator.on_frame(frame.assign(x0=np.array(labels)[codes])))
        # An unpenalised factor has a base level, which its names decide.
        results.append(figures[~figures.index.str.startswith("x0")])
    assert_alike(*results)


@every_entry()
def test_zero_weights_remove_rows_and_the_scale_of_weights_is_free(estimator, data):
    weights = np.random.default_rng(0).choice([0, 0.7, 1.3, 2.1], len(data.y), p=[0.1] + [0.3] * 3)
    used = weights > 0
    spoilt = replace(data, X=np.where(used[:, None], data.X, np.nan), y=data.y + 7 * ~used)
    found = estimator(spoilt, weights=weights)
    expected = estimator(data.rows(used), weights=np.pi * 1e6 * weights[used])
    assert_alike(findings(found), findings(expected))
    assert getattr(found, "nobs", None) == getattr(expected, "nobs", None)


@every_entry()
def test_threads_change_no_bit(estimator):
    slow = estimator.has("narrow") or estimator is ENTRIES["lasso loo"]
    data = estimator.data(2, *((3000, 16) if slow else (600, 400)))
    one, two = (findings(estimator(data, threads=threads)) for threads in (1, 2))
    assert one.equals(two)

"""Degenerate columns, outcomes and sizes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sparsemetrics as spm
from support.entries import assert_alike, every_entry, findings, selected

pytestmark = pytest.mark.filterwarnings("ignore:.*(largest|holds the selection back)")


def storages(estimator, data):
    return [data, *([replace(data, X=sparse.csc_array(data.X))] * estimator.takes_arrays)]


def noted(result, *words):
    """`compare_iv` gives a plain table, which has no notes on columns."""
    plain = isinstance(result, pd.DataFrame)
    return plain or any(all(word in note for word in words) for note in result.notes)


@every_entry()
@pytest.mark.parametrize("constant", [[7.0], [0.0], [0.3, 0.1 + 0.2]])
def test_a_constant_column_is_left_out_and_named(estimator, constant):
    data = estimator.data()
    # The rounding error follows the outcome, which is what tempts a selector.
    values = np.where(data.y > data.y.mean(), constant[0], constant[-1])
    expected = findings(estimator(data.with_column("X", 9, 0)))
    for stored in storages(estimator, data.with_column("X", 9, values)):
        result = estimator(stored)
        assert_alike(findings(result), expected)
        assert "x9" not in selected(result)
        assert noted(result, "x9", "onstant")


@every_entry()
def test_duplicates_go_to_the_first_or_are_shared_and_are_named(estimator):
    data = estimator.data()
    for stored in storages(estimator, data.with_column("X", 9, data.X[:, 0])):
        result = estimator(stored)
        figures = findings(result)
        if estimator.has("smooth"):
            assert figures["x9"] == pytest.approx(figures["x0"], rel=1e-6)
        elif estimator.kind != "table":
            assert {"x0", "x9"} & {*selected(result)} == {"x0"}
        assert noted(result, "x0", "x9")


@every_entry()
@pytest.mark.parametrize("dependence", ["sum", "dummies"])
def test_dependent_columns_keep_the_signal(estimator, dependence):
    data = estimator.data()
    X = data.X.copy()
    if dependence == "sum":
        X[:, 9] = X[:, 7] + X[:, 8]
    else:
        X[:, 7:] = np.eye(3)[np.arange(200) % 3]
    result = estimator(replace(data, X=X))
    assert np.isfinite(findings(result)).all()
    assert estimator.kind == "table" or {"x0", "x1"} <= {*selected(result)}


@every_entry(lambda entry: not {"q", "keep"} & {*entry.options})
def test_one_column(estimator):
    result = estimator(estimator.data(p=1))
    assert estimator.kind == "table" or selected(result) == ["x0"]


@every_entry(lambda entry: not entry.has("narrow"))
def test_more_columns_than_rows(estimator):
    result = estimator(estimator.data(n=300 if estimator.logit else 150, p=320))
    assert np.isfinite(findings(result)).all()
    assert estimator.kind == "table" or {"x0", "x1"} <= {*selected(result)}


def tuned_least_squares(entry):
    fixed = entry.function is spm.lasso_path or {"q", "keep"} & {*entry.options}
    return entry.roles == "Xy" and not (fixed or entry.logit or entry.has("smooth"))


@every_entry(tuned_least_squares)
def test_a_perfect_fit_selects_the_smallest_exact_set(estimator):
    data = estimator.data()
    result = estimator(replace(data, y=data.X[:, :3] @ [2, -1.5, 1]))
    assert selected(result) == ["x0", "x1", "x2"]


@every_entry(lambda entry: entry.roles == "Xy" and "keep" not in entry.options)
def test_a_constant_outcome_selects_nothing_or_is_named(estimator):
    data = estimator.data()
    flat = replace(data, y=np.where(data.X[:, 0] > 0, 0.3, 0.1 + 0.2))
    if estimator.logit:
        with pytest.raises(ValueError, match="class"):
            estimator(replace(data, y=np.ones(200)))
    elif "folds" in estimator.options:
        with pytest.raises(ValueError, match="'y' is constant"):
            estimator(flat)
    else:
        result = estimator(flat)
        assert selected(result) == []
        assert noted(result, "outcome is constant")


@every_entry()
def test_two_rows_have_a_fit_or_a_refusal_that_says_why(estimator):
    data = replace(estimator.data(n=2), y=np.array([0.0, 1.0]))
    if estimator.function is spm.lasso_path:
        assert estimator(data).df.max() >= 1
        return
    try:
        figures = findings(estimator(data))
    except ValueError as error:
        figures = str(error)
    if isinstance(figures, str):
        assert "too few" in figures or "rows can fit only" in figures
    else:
        assert estimator.roles == "Xy"
        assert not estimator.has("draws")
        assert "plugin" not in estimator.options.values()
        assert np.isfinite(figures).all()


@every_entry()
def test_a_dummy_that_most_folds_and_half_samples_lack_is_harmless(estimator):
    data = estimator.data()
    result = estimator(data.with_column("X", 9, np.isin(np.arange(200), [5, 12])))
    assert np.isfinite(findings(result)).all()


@every_entry(lambda entry: entry.logit)
def test_separation_does_not_stop_a_penalised_fit(estimator):
    data = estimator.data()
    assert "x9" in selected(estimator(data.with_column("X", 9, data.y + data.X[:, 9] / 100)))


@every_entry(lambda entry: entry.logit)
@pytest.mark.parametrize("positives", [1, 2, 3, 4])
def test_a_rare_class_is_spread_evenly_or_counted(estimator, positives):
    data = replace(estimator.data(n=100), y=np.arange(100) < positives)
    if positives == 1 and (estimator.has("draws") or "q" in estimator.options):
        with pytest.raises(ValueError, match="99 and 1 rows"):
            estimator(data)
    else:
        assert np.isfinite(findings(estimator(data))).all()


@every_entry(lambda entry: entry.logit)
def test_any_two_labels_are_classes_and_three_are_not(estimator):
    data = estimator.data()
    expected = findings(estimator(data))
    for labels in [(False, True), ("no", "yes"), (1, 2)]:
        labelled = replace(data, y=np.array(labels)[data.y.astype(int)])
        for result in (estimator(labelled), estimator.on_frame(estimator.frame(labelled))):
            assert_alike(findings(result), expected)
            assert f"Class 1 is {labels[1]!r}" in " ".join(result.summary().split())
    with pytest.raises(ValueError, match=r"two classes, but y has 3|Only binary"):
        estimator(replace(data, y=np.arange(200) % 3))

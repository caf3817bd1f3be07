"""Selection procedures against their descriptions, and what their results hold."""

import dataclasses
import pickle

import numpy as np
import pytest
from scipy import sparse

import sparsemetrics as spm
from support.effects import CONTROLS, INSTRUMENTS, close, frame, market, panel, same

SELECTIONS = ["double", "partial", "crossfit"]


@pytest.mark.parametrize("penalty", ["plugin", "cv", "cv1se", "bic", 0.2, spm.Plugin(sqrt=True)])
def test_double_selection_is_least_squares_on_the_union(penalty):
    data, options = panel(), {"weights": "w", "cluster": "g"}
    result = spm.ols(f"y ~ d + lasso({CONTROLS}) | f1", data, penalty=penalty, **options)
    for name in ("y", "d"):
        own = spm.lasso(f"{name} ~ {CONTROLS} | f1", data, penalty=penalty, **options).selected
        assert own == [x for x, by in result.chosen_by.items() if name in by]
    union = " + ".join(result.selected_controls)
    same(result, spm.ols(f"y ~ d + {union} | f1", data, targets="d", **options))
    bare = spm.ols("y ~ d | f1", data, **options)
    same(result.without_candidates, bare)
    assert "without candidates" in result.summary()
    assert "x0" in result.summary()
    assert "(for y, d)" in result.summary() or "(for d, y)" in result.summary()


def test_cross_fitting_predicts_each_fold_from_the_others():
    X, y, d, _ = market()
    folds, (u, v) = np.arange(500) % 4, np.empty((2, 500))
    for held in (folds == k for k in range(4)):
        for left, values in ((u, y), (v, d)):
            fit = spm.lasso(X[~held], values[~held], penalty="plugin").post
            left[held] = values[held] - fit.predict(X[held])
    slope = v @ u / (v @ v)
    result = spm.double_selection(X, y, d=d, selection="crossfit", folds=folds, vcov="HC0")
    close([*result.coef, *result.se], [slope, np.linalg.norm(v * (u - slope * v)) / (v @ v)])


def test_repeated_cross_fitting_takes_medians():
    from sparsemetrics.selection.folds import random_folds

    X, y, d, _ = market()
    fits = [
        spm.double_selection(X, y, d=d, selection="crossfit", folds=folds)
        for folds in random_folds(500, 5, 3, 7, None)
    ]
    coef, se = np.array([[*fit.coef, *fit.se] for fit in fits]).T
    result = spm.double_selection(X, y, d=d, selection="crossfit", repeats=3, seed=7)
    close(result.coef, np.median(coef))
    close(result.se**2, np.median(se**2 + (coef - np.median(coef)) ** 2))


@pytest.mark.parametrize("selection", SELECTIONS)
def test_absorbed_effects_equal_unpenalised_dummies(selection):
    data = panel(n=1000).assign(y=lambda t: t.y + 30 * t.f1, x0=lambda t: t.x0 + 5 * t.f1)
    options = {"selection": selection, "targets": "d", "weights": "w"}
    absorbed = spm.ols(f"y ~ d + lasso({CONTROLS}) | f1", data, **options)
    explicit = spm.ols(f"y ~ d + C(f1) + lasso({CONTROLS})", data, **options)
    # Cross-fitting estimates dummies on the training folds, and absorbed effects on all rows.
    same(absorbed, explicit, 0.05 if selection == "crossfit" else 1e-9)


@pytest.mark.parametrize("selection", SELECTIONS)
@pytest.mark.parametrize("rest", ["d + lasso({x}) | f1", "lasso({x}) | d ~ lasso({z})"])
def test_several_outcomes_equal_separate_calls(selection, rest):
    data = panel().assign(u=lambda t: t.x7 + t.z19, v=lambda t: t.z18.where(t.index > 9))
    rest = rest.format(x=CONTROLS, z="z0 + z1 + z2")
    estimator = spm.iv if "~" in rest else spm.ols
    with pytest.warns(spm.SparsemetricsWarning, match="10 rows"):
        results = estimator(f"y + u + v ~ {rest}", data, selection=selection)
    for name, result in results.items():
        alone = estimator(f"{name} ~ {rest}", data.dropna(subset=name), selection=selection)
        same(result, alone)
        assert result.chosen_by == alone.chosen_by
    assert results.tidy().outcome.tolist() == ["y", "u", "v"]
    assert pickle.loads(pickle.dumps(results)).summary() == results.summary()


@pytest.mark.parametrize("selection", SELECTIONS)
def test_selection_with_two_endogenous_regressors_finds_the_truth(selection):
    formula = f"y ~ lasso({CONTROLS}) | f1 | d + d2 ~ lasso({INSTRUMENTS})"
    result = spm.iv(formula, panel(n=4000), selection=selection)
    assert result.selected_instruments == ["z0", "z1", "z2"]
    assert (np.abs(result.coef - [1, -0.5]) < 3 * result.se).all()
    assert "optimistic" in result.summary()


def test_arrays_equal_formulas():
    X, y, d, Z = market()
    data, rest = frame(X, y, d, Z), CONTROLS.removesuffix(" + x9")
    expected = spm.ols(f"y ~ d + x9 + lasso({rest})", data, targets="d")
    same(spm.double_selection(X, y, d=d, keep=9), expected)
    formula = f"y ~ x9 + lasso({rest}) | d ~ z19 + lasso({INSTRUMENTS.removesuffix(' + z19')})"
    found = spm.lasso_iv(X, y, d=d, Z=Z, select="both", keep=["x9", "z19"])
    same(found, spm.iv(formula, data, targets="d"))
    expected = spm.iv(f"y ~ 1 | d ~ lasso({INSTRUMENTS})", data, targets="d")
    same(spm.lasso_iv(None, y, d=d, Z=Z), expected)


@pytest.mark.parametrize("select", ["instruments", "controls", "both", "none"])
@pytest.mark.parametrize("selection", SELECTIONS)
@pytest.mark.parametrize("form", [np.array, sparse.csc_array])
def test_results_keep_no_data_and_share_none(select, selection, form):
    def fit(X, y, d, Z, weights, cluster):
        options = {"select": select, "selection": selection, "repeats": 1}
        return spm.lasso_iv(X, y, d=d, Z=Z, weights=weights, cluster=cluster, **options)

    def inputs():
        X, y, d, Z = market(n=3000)
        return form(X), y, d, form(Z), np.ones(3000), np.arange(3000, dtype=np.int32) % 100

    given, expected = inputs(), fit(*inputs())
    result = fit(*given)
    for part, fresh in zip(given, inputs(), strict=True):
        assert (part != fresh).sum() == 0
        (part.data if sparse.issparse(part) else part)[...] = 0
    stored = pickle.dumps(result)
    assert len(stored) < 3000 * 8
    for found in (result, pickle.loads(stored)):
        assert found.summary() == expected.summary()
        assert found.weak_iv_set() == expected.weak_iv_set()
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.nobs = 0


def test_tables_agree_with_each_other():
    result = spm.ols("y ~ d + x0", panel())
    tidy = result.tidy(0.9).set_index("term")
    assert list(tidy.index) == ["Intercept", "d", "x0"]
    close(tidy[["lower", "upper"]], result.confint(0.9))
    close(np.diag(result.vcov), tidy.se**2)
    assert repr(result).startswith("<OLS of y: d ")

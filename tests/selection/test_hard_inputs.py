"""Degenerate columns, outcomes and classes."""

import numpy as np
import pytest

import sparsemetrics as spm
from support.selection import EVERY_RULE, close, frame, problem

every_rule = pytest.mark.parametrize("rule", EVERY_RULE)


@every_rule
def test_collinear_unpenalised_columns_work(rule):
    X, y = problem()
    X[:, 3] = X[:, 0] + X[:, 1]
    fit = spm.lasso(X, y, rule, keep=[0, 1, 3])
    expected = spm.lasso(np.delete(X, 3, axis=1), y, rule, keep=[0, 1])
    close(fit.predict(X), expected.predict(np.delete(X, 3, axis=1)), 1e-6)


@pytest.mark.parametrize("p", [10, 200])
@pytest.mark.parametrize("rule", EVERY_RULE[1:])
def test_a_perfect_fit_selects_the_exact_set(rule, p):
    X, _ = problem(p=p)
    fit = spm.lasso(X, X[:, :3] @ [2, -1.5, 1], rule)
    assert fit.selected == ["x0", "x1", "x2"]
    close(fit.post.coef[:3], [2, -1.5, 1])


@pytest.mark.parametrize("rule", [*EVERY_RULE, "loo", "adjr2", "cp", spm.Budget(1)])
def test_a_constant_outcome_gives_the_intercept_alone(rule):
    X, _ = problem()
    y = np.where(X[:, 0] > 0, 0.3, 0.1 + 0.2)
    for fitter in (spm.lasso,) if rule == "plugin" else (spm.lasso, spm.ridge):
        fit = fitter(X, y, rule)
        assert fit.selected == []
        close(fit.intercept, 0.3)
        assert any("outcome is constant" in note for note in fit.notes)


def test_two_rows_have_a_path_but_no_tuning():
    X, y = problem(n=2)
    assert spm.lasso_path(X, y).df.max() == 1
    for rule in ("cv", "loo", "plugin", spm.CV(2)):
        for fitter in (spm.lasso,) if rule == "plugin" else (spm.lasso, spm.ridge):
            with pytest.raises(ValueError, match=r"too few"):
                fitter(X, y, rule)


@pytest.mark.parametrize("complete", [True, False])
def test_separation_stops_only_unpenalised_fits(complete):
    X, y = problem(n=200, logit=True)
    X[:, 4] = y + X[:, 4] / 100 if complete else y * (X[:, 5] > 0)
    data = frame(X, y).rename(columns={"x4": "tell"})
    for rule in (0.01, "cv", "bic", "plugin"):
        fit = spm.lasso("y ~ .", data, rule, family="binomial")
        assert fit.coef["tell"] > 0
        assert fit.kkt <= 1e-7
        with pytest.raises(ValueError, match=r"separated by .*tell"):
            _ = fit.post
    kept = [{"keep": "tell", "penalty": rule} for rule in ("cv", "bic", "plugin", spm.Budget(1))]
    for options in ({"penalty": 0}, *kept):
        with pytest.raises(ValueError, match=r"separated by .*tell"):
            spm.lasso("y ~ .", data, family="binomial", **options)


@pytest.mark.parametrize("positives", [2, 3, 4])
def test_a_rare_class_is_spread_over_the_folds(positives):
    X, y = problem()[0], np.arange(100) < positives
    assert np.isfinite(spm.lasso(X, y, family="binomial").cv.mean).all()
    with pytest.raises(ValueError, match=f"{100 - positives} and {positives} rows"):
        spm.lasso(X, y, spm.CV(score="auc"), family="binomial")


@pytest.mark.parametrize("labels", [(False, True), ("no", "yes"), (1, 2), (-0.5, 0.5)])
def test_any_two_labels_are_classes(labels):
    X, y = problem(logit=True)
    expected, named = spm.lasso(X, y, 0.02, family="binomial"), np.array(labels)[y.astype(int)]
    for inputs in ((X, named), (X, named.tolist()), ("y ~ .", frame(X, named))):
        fit = spm.lasso(*inputs, 0.02, family="binomial")
        close(fit.coef, expected.coef)
        assert f"Class 1 is {labels[1]!r}" in fit.summary()


@pytest.mark.parametrize("classes", [1, 3])
def test_other_numbers_of_classes_are_refused(classes):
    with pytest.raises(ValueError, match=f"two classes, but y has {classes}"):
        spm.lasso(problem()[0], np.arange(100) % classes, family="binomial")

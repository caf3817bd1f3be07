"""Budgets, adaptive weights, unpenalised columns, refits, predictions and options."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn import metrics

import sparsemetrics as spm
from support.selection import (
    EVERY_RULE,
    close,
    dummies,
    family,
    frame,
    least_squares,
    logit_fit,
    problem,
)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("logit", [False, True])
@pytest.mark.parametrize("p", [10, 150])
@pytest.mark.parametrize(("fitter", "norm"), [(spm.lasso, 1), (spm.ridge, 2)])
def test_a_budget_is_spent_by_a_penalised_fit(fitter, norm, p, logit, standardize):
    X, y = problem(0, 100, p, logit=logit)
    X *= np.linspace(1, 3, p)
    options = {"family": family(logit), "standardize": standardize}
    fit = fitter(X, y, spm.Budget(0.7), **options)
    close(np.linalg.norm(fit.coef * (X.std(axis=0) if standardize else 1), norm), 0.7, 1e-7)
    close(fit.coef, fitter(X, y, fit.lambda_, **options).coef, 1e-6)


@pytest.mark.parametrize("fitter", [spm.lasso, spm.ridge])
def test_a_budget_that_does_not_bind_gives_least_squares(fitter):
    X, y = problem()
    fit = fitter(X, y, spm.Budget(100))
    close(fit.coef, least_squares(X, y)[1:])
    assert "does not bind" in fit.notes[0]


@pytest.mark.parametrize("p", [10, 150])
def test_adaptive_weights_come_from_a_light_ridge(p):
    X, y = problem(1, 100, p)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    first = np.linalg.solve(Z.T @ Z + np.eye(p) * p / 4, Z.T @ y / y.std())
    expected = spm.lasso(X, y, 0.02, penalty_factor=1 / np.abs(first))
    close(spm.lasso(X, y, 0.02, adaptive=True).coef, expected.coef, 1e-6)


@pytest.mark.parametrize("logit", [False, True])
def test_the_adaptive_lasso_finds_the_true_model(logit):
    X, y = problem(2, 600, logit=logit)
    assert spm.lasso(X, y, "bic", adaptive=True, family=family(logit)).selected == [
        "x0",
        "x1",
        "x2",
    ]


@pytest.mark.parametrize("logit", [False, True])
@pytest.mark.parametrize("rule", [*EVERY_RULE, 100, spm.Budget(1)])
def test_kept_columns_are_unpenalised_and_the_refit_is_too(rule, logit):
    X, y = problem(3, 200, logit=logit)
    fit = spm.lasso(X, y, rule, keep=["x7", 9], family=family(logit))
    assert {"x7", "x9"} <= set(fit.selected)
    assert np.abs(X[:, [7, 9]].T @ (y - fit.predict(X))).max() / 200 <= 1e-7 * fit.lambda_
    expected = (logit_fit if logit else least_squares)(X[:, fit.coef != 0], y)
    close([fit.post.intercept, *fit.post.coef[fit.selected]], expected)
    assert fit.kkt <= 1e-7
    deviance = metrics.log_loss if logit else metrics.mean_squared_error
    close(fit.explained, 1 - deviance(y, fit.predict(X)) / deviance(y, np.full(200, y.mean())))


@pytest.mark.parametrize("logit", [False, True])
def test_the_refit_of_nothing_is_the_mean(logit):
    X, y = problem(logit=logit)
    close(spm.lasso(X, y, 100, family=family(logit)).post.predict(X), np.full(100, y.mean()))


@pytest.mark.parametrize("rule", EVERY_RULE)
def test_penalty_factors_by_name_and_infinity_excludes(rule):
    X, y = problem()
    factors = {"x0": np.inf, "x4": 0}
    by_name = spm.lasso(X, y, rule, penalty_factor=factors)
    close(by_name.coef[1:], spm.lasso(X[:, 1:], y, rule, keep=3).coef, 1e-6)
    assert by_name.coef["x0"] == 0
    assert by_name.coef.equals(spm.lasso(X, y, rule, penalty_factor=pd.Series(factors)).coef)


def test_a_large_refit_equals_least_squares():
    X, y = problem(4, 30_000, 40, rho=0.5)
    w = 1.0 + np.arange(30_000) % 3
    fit = spm.lasso(X + 5, y, 1e-4, weights=w)
    assert len(fit.selected) > 34
    expected = least_squares(X[:, fit.coef != 0] + 5, y, w)
    close([fit.post.intercept, *fit.post.coef[fit.selected]], expected, 1e-10)


@pytest.mark.parametrize("rule", ["plugin", "bic", 0.1])
def test_fixed_effects_predict_like_dummies(rule):
    X, y = problem(5)
    g, h, w = np.arange(100) % 6, np.arange(100) // 25, 1 + np.arange(100) % 4
    data = frame(X, y + g * h, g=g, h=h)
    fit = spm.lasso("y ~ . | g + h", data, rule, weights=w)
    design = np.c_[X[:, fit.coef != 0], dummies(g, h)]
    expected = least_squares(design, y + g * h, w)
    close(fit.post.predict(data), expected[0] + design @ expected[1:])
    assert np.abs(dummies(g, h).T @ (w * (data.y - fit.predict(data)))).max() < 1e-8


def exact_least_squares(X, y):
    """The intercept and slopes in rational arithmetic."""
    rows = np.vectorize(Fraction, otypes=[object])(np.c_[np.ones(len(y)), X, y])
    system = rows[:, :-1].T @ rows
    for j in range(len(system)):
        system[j] /= system[j, j]
        for i in set(range(len(system))) - {j}:
            system[i] -= system[i, j] * system[j]
    return system[:, -1].astype(float)


def test_refits_keep_their_digits_on_longleys_data():
    datasets = pytest.importorskip("statsmodels.datasets")
    data = datasets.longley.load_pandas()
    post = spm.lasso(data.exog, data.endog, 1e-4).post
    expected = exact_least_squares(data.exog, data.endog)
    np.testing.assert_allclose([post.intercept, *post.coef], expected, rtol=1e-12)


@pytest.mark.parametrize("options", [{"l1_ratio": 0.01}, {"l1_ratio": 1, "keep": range(10)}])
def test_refits_keep_their_digits_on_a_polynomial(options):
    x = np.linspace(-9, -3, 82)
    X = x[:, None] ** np.arange(1, 11)
    y = np.sin(x) + np.random.default_rng(0).normal(size=82) / 100
    post = spm.elastic_net(X, y, 1e-5, **options).post
    np.testing.assert_allclose([post.intercept, *post.coef], exact_least_squares(X, y), rtol=1e-6)


def test_logits_predict_probabilities_or_the_index():
    X, y = problem(logit=True)
    fit = spm.lasso(X, y, 0.02, family="binomial")
    index = fit.intercept + X @ fit.coef
    close(fit.predict(X, kind="link"), index)
    close(fit.predict(X), special.expit(index))
    close(fit.predict(X[0]), special.expit(index[:1]))


@pytest.mark.parametrize("rule", [*EVERY_RULE, spm.Budget(1)])
def test_results_pickle_and_outlive_their_inputs(rule):
    X, y = problem(n=2000)
    fit, expected = spm.lasso(X, y, rule), spm.lasso(X.copy(), y.copy(), rule)
    X[:], y[:] = 0, 0
    stored = pickle.dumps(fit)
    copy = pickle.loads(stored)
    assert copy.post.coef.equals(expected.post.coef)
    assert copy.summary() == expected.summary()
    assert copy.tidy().term.tolist() == ["Intercept", *fit.selected]
    assert len(stored) < X.nbytes / 4
    with pytest.raises(AttributeError):
        fit.intercept = 0


def test_a_ridge_has_no_refit():
    with pytest.raises(ValueError, match="selects nothing"):
        _ = spm.ridge(*problem(), 1).post


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalty": "plugn"}, "Did you mean 'plugin'"),
        ({"famly": "binomial"}, "Did you mean 'family'"),
        ({"family": "binomal"}, "Did you mean 'binomial'"),
        ({"keep": "x11"}, "Did you mean 'x1'"),
        ({"keep": 10}, "there are 10 columns"),
        ({"penalty": -1}, "penalty must be at least 0"),
        ({"penalty": np.nan}, "penalty must be"),
        ({"penalty": [1, 2]}, "lasso_path"),
        ({"l1_ratio": 2}, "l1_ratio must be"),
        ({"penalty": "plugin"}, "is for the lasso"),
        ({"penalty": spm.Budget(1)}, "not for an elastic net"),
        ({"penalty": 0.1, "l1_ratio": [0.5, 1]}, "needs cross-validation"),
        ({"penalty": spm.CV(score="auc")}, "binomial"),
        ({"penalty_factor": [1, 2]}, "2 values, but there are 10"),
        ({"penalty_factor": {"x3": -1}}, "for 'x3' it is -1"),
        ({"threads": 0}, "threads must be at least 1"),
        ({"standardize": "no"}, "True or False"),
        ({"weights": "w"}, "Without a formula"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        spm.elastic_net(*problem(), **options)


def test_rules_check_themselves():
    with pytest.raises(TypeError, match="Did you mean 'folds'"):
        spm.CV(fold=5)
    with pytest.raises(ValueError, match="gamma must be"):
        spm.Plugin(gamma=1)
    with pytest.raises(ValueError, match="budget t must be above 0"):
        spm.Budget(0)

"""Criteria against their definitions, with degrees of freedom from the hat matrix."""

import numpy as np
import pytest
from scipy import special

import sparsemetrics as spm
from support.selection import close, dummies, family, frame, partial, problem

CAPPED = "ignore:.*largest model:sparsemetrics.SparsemetricsWarning"


def by_hand(fit, X, y, name, logit=False, factors=1.0, base=1):
    n, p, path = *X.shape, fit.path
    ridge = (1 - fit.l1_ratio) * factors * X.var(axis=0) / (1 if logit else y.std())
    sizes, misfits = [], []
    for level, coef, intercept in zip(path.lambdas, path.coef, path.intercept, strict=True):
        index = X @ coef + (intercept if base == 1 else 0)
        curvature = special.expit(index) * special.expit(-index) if logit else np.ones(n)
        used = np.c_[np.ones(n), X[:, coef != 0]]
        gram = (used.T * curvature) @ used / n
        hat = np.linalg.solve(gram + np.diag(np.r_[0, level * ridge[coef != 0]]), gram)
        sizes.append(np.trace(hat) - 1 + base)
        losses = 2 * (np.logaddexp(0, index) - y * index) if logit else (y - index) ** 2
        misfits.append(losses.sum())
    k, rss = np.array(sizes), np.array(misfits)
    misfit = rss if logit else n * np.log(rss / n)
    xi = np.clip(1 - np.log(n) / (2 * np.log(np.count_nonzero(factors * np.ones(p)))), 0, 1)
    if name == "cp":
        variance = np.sum(partial(y, np.c_[np.ones(n), X]) ** 2) / (n - p - base)
        return rss / variance - n + 2 * k, k - base
    values = {
        "aic": misfit + 2 * k,
        "aicc": misfit + 2 * k + 2 * k * (k + 1) / (n - k - 1),
        "bic": misfit + k * np.log(n),
        "ebic": misfit
        + k * np.log(n)
        + 2 * xi * k * np.log(np.count_nonzero(factors * np.ones(p))),
        "adjr2": 1 - rss / (n - k) / (n * y.var() / (n - base)),
    }
    return values[name], k - base


def assert_criterion(fit, values, df):
    allowed = ~np.isnan(fit.criterion.values)
    close(fit.criterion.df, df, 1e-7)
    close(fit.criterion.values[allowed], values[allowed], 1e-7)
    losses = (-values if fit.criterion.name == "adjr2" else values)[allowed]
    assert fit.lambda_ == fit.path.lambdas[allowed][losses.argmin()]


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize("name", ["aic", "aicc", "bic", "ebic", "cp", "adjr2"])
def test_least_squares(name, l1_ratio):
    X, y = problem(0, 100, 20, rho=0.4)
    X *= np.arange(1, 21)
    fit = spm.elastic_net(X, y, name, l1_ratio=l1_ratio)
    assert_criterion(fit, *by_hand(fit, X, y, name))


@pytest.mark.filterwarnings(CAPPED)
@pytest.mark.parametrize("l1_ratio", [1, 0.3, 0])
@pytest.mark.parametrize("p", [15, 70])
@pytest.mark.parametrize("logit", [False, True])
@pytest.mark.parametrize("name", ["aic", "ebic"])
def test_wide_data_logits_and_penalty_factors(name, logit, p, l1_ratio):
    X, y = problem(1, 60, p, logit=logit)
    factors = np.r_[np.linspace(0.5, 2, p - 1), 0]
    options = {"l1_ratio": l1_ratio, "family": family(logit), "penalty_factor": factors}
    fit = spm.elastic_net(X, y, name, **options)
    assert_criterion(fit, *by_hand(fit, X, y, name, logit, factors))


@pytest.mark.parametrize("name", ["aicc", "cp", "adjr2"])
def test_fixed_effects_count_as_coefficients(name):
    X, y = problem(2)
    g = np.arange(100) % 8
    fit = spm.elastic_net("y ~ . | g", frame(X, y, g=g), name)
    assert_criterion(
        fit, *by_hand(fit, partial(X, dummies(g)), partial(y, dummies(g)), name, base=8)
    )


def test_adjusted_r_squared_credits_kept_columns():
    X, y = problem()
    fit = spm.lasso(X, y, "adjr2", keep=0)
    assert_criterion(fit, *by_hand(fit, X, y, "adjr2"))


def test_a_winner_at_the_cap_gets_a_warning():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 18))
    with pytest.warns(spm.SparsemetricsWarning, match="largest model.*penalty="):
        fit = spm.lasso(X, X @ 0.6 ** np.arange(18), "aic")
    assert len(fit.selected) == fit.path.df.max() == 10


def test_auto_is_ebic_only_when_columns_crowd_the_rows():
    assert spm.lasso(*problem(0, 100, 50), "auto").criterion.name == "bic"
    assert spm.lasso(*problem(0, 100, 51), "auto").criterion.name == "ebic"


def test_criteria_that_do_not_apply_are_refused():
    with pytest.raises(ValueError, match="Cp needs the error variance"):
        spm.lasso(*problem(0, 20, 30), "cp")
    with pytest.raises(ValueError, match="for least squares"):
        spm.lasso(*problem(logit=True), "adjr2", family="binomial")

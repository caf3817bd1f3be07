"""Without standardising, columns in huge units must not hide the others from a tuning rule."""

import numpy as np
import pytest
from scipy import sparse

import sparsemetrics as spm
from support.selection import close, dummies, family, frame, problem

LAMBDAS = np.geomspace(10, 1e-3, 5)


def mixed(n, p, unit, logit=False):
    """Column 1 has an effect, and column 5 none. They are in units so much larger."""
    X, y = problem(0, n, p, 0.2, logit)
    X[:, [1, 5]] *= unit
    return X, y


def hat_matrix(X, free, w, penalties):
    """In rows scaled by the root of their weight, from a QR that no scale disturbs."""
    design, sd = np.c_[free, X] * np.sqrt(w / w.sum())[:, None], X.std(axis=0)
    design[:, free.shape[1] :] /= sd
    prior = np.c_[np.zeros((len(sd), free.shape[1])), np.diag(np.sqrt(penalties) / sd)]
    q = np.linalg.qr(np.r_[design, prior])[0][: len(X)]
    return q @ q.T


def leave_one_out(hat, y, w):
    rooted = y * np.sqrt(w / w.sum())
    return np.sum(((rooted - hat @ rooted) / (1 - np.diag(hat))) ** 2)


@pytest.mark.parametrize("unit", [1e2, 1e5, 1e8])
@pytest.mark.parametrize("shape", [(80, 10), (80, 50), (40, 100)])
@pytest.mark.parametrize("variant", ["plain", "sparse", "kept", "effects", "twins"])
def test_a_ridge_scores_each_row_left_out(variant, shape, unit):
    X, y = mixed(*shape, unit)
    if variant == "twins":
        X[:, 6], X[:, 7] = X[:, 1], X[:, 0] + X[:, 2]
    w, g = 1.0 + np.arange(len(y)) % 3, np.arange(len(y)) % (4 if variant == "effects" else 1)
    factors = 1.0 * (np.arange(shape[1]) >= 2 * (variant == "kept"))
    data = {"effects": ("y ~ . | g", frame(X, y, g=g)), "sparse": (sparse.csc_array(X), y)}
    rule = spm.CV(folds="loo", lambdas=LAMBDAS)
    options = {"weights": w, "penalty_factor": factors, "standardize": False}
    fit = spm.ridge(*data.get(variant, (X, y)), rule, **options)
    hats = [hat_matrix(X, dummies(g), w, level * factors) for level in LAMBDAS]
    close(fit.cv.mean, [leave_one_out(hat, y, w) for hat in hats], 1e-6)


@pytest.mark.parametrize("shape", [(80, 10), (40, 100)])
def test_a_ridge_counts_its_degrees_of_freedom(shape):
    X, y = mixed(*shape, 1e7)
    curve, ones = spm.ridge(X, y, "bic", standardize=False).criterion, np.ones(len(y))
    hats = [hat_matrix(X, ones[:, None], ones, level) for level in curve.lambdas]
    close(curve.df, [np.trace(hat) - 1 for hat in hats], 1e-6)


@pytest.mark.parametrize("unit", [1e3, 1e7, 1e12])
@pytest.mark.parametrize("rule", ["cv", "bic"])
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize(
    ("shape", "logit"), [((300, 10), False), ((300, 10), True), ((90, 100), False)]
)
def test_tuning_reaches_the_small_columns(shape, logit, l1_ratio, rule, unit):
    options = {"l1_ratio": l1_ratio, "family": family(logit), "standardize": False}
    fit, even = (spm.elastic_net(*mixed(*shape, u, logit), rule, **options) for u in (unit, 1))
    assert fit.coef["x0"] > 0.7 * even.coef["x0"]


@pytest.mark.parametrize("shape", [(80, 10), (40, 100)])
@pytest.mark.parametrize(("fitter", "norm"), [(spm.lasso, 1), (spm.ridge, 2)])
def test_a_budget_is_spent_on_the_small_columns(fitter, norm, shape):
    fit = fitter(*mixed(*shape, 1e10), spm.Budget(0.5), standardize=False)
    close(np.linalg.norm(fit.coef, norm), 0.5, 1e-5)


def test_leave_one_out_keeps_its_digits_where_a_wide_ridge_interpolates():
    X, y = problem(0, 30, 90)
    errors = []
    for i in range(30):
        x, rest = np.delete(X, i, axis=0), np.delete(y, i)
        slopes = np.linalg.lstsq(x - x.mean(axis=0), rest, rcond=1e-10)[0]
        errors.append(y[i] - rest.mean() - (X[i] - x.mean(axis=0)) @ slopes)
    fit = spm.ridge(1e8 * X, y, spm.CV(folds="loo", lambdas=LAMBDAS), standardize=False)
    close(fit.cv.mean, np.full(5, np.mean(np.square(errors))))


def test_leave_one_out_is_refused_where_no_digit_would_be_left():
    with pytest.raises(ValueError, match="within a factor of 1e10"):
        spm.ridge(*mixed(80, 10, 1e12), "loo", standardize=False)

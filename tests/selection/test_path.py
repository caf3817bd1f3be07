"""Paths carry a certificate, which is recomputed here, and agree with scikit-learn."""

import dataclasses
import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model

import sparsemetrics as spm
from support.selection import close, dummies, family, frame, kkt, least_squares, partial, problem


def random_case(seed, logit):
    rng = np.random.default_rng(seed)
    n, p = [(80, 12), (40, 90), (60, 55), (300, 40), (25, 400)][seed % 5]
    X, y = problem(seed, n, p, rng.choice([0, 0.5, 0.95]), logit)
    options = {"family": family(logit), "l1_ratio": rng.choice([1, 1, 1, 0.5, 0.05, 0])}
    is_sparse = rng.random() < 0.35
    if is_sparse:
        # Column 4 stays full, since unpenalised and rare it would separate the classes.
        X[:, 3:] *= (rng.random((n, p - 3)) < 0.2) | (np.arange(3, p) == 4)
    if rng.random() < 0.5:
        X[:, 5], X[:, 7], X[:, 8] = X[:, 0], -3 * X[:, 1], X[:, 0] + X[:, 2]
    if rng.random() < 0.5:
        options["weights"] = rng.exponential(size=n) * (rng.random(n) < 0.9)
    if rng.random() < 0.4:
        options["penalty_factor"] = rng.uniform(0.5, 2, p) * (np.arange(p) != 4)
    if rng.random() < 0.3:
        options |= {"standardize": False, "intercept": bool(rng.random() < 0.5)}
    else:
        X *= 10.0 ** rng.uniform(-3, 3, p)
    return sparse.csc_array(X) if is_sparse else X, y, options


@pytest.mark.parametrize("logit", [False, True])
@pytest.mark.parametrize("seed", range(60))
def test_whole_paths_and_cold_starts_are_optimal(seed, logit):
    X, y, options = random_case(seed, logit)
    path = spm.lasso_path(X, y, **options)
    assert path.coef.shape == (100, X.shape[1])
    assert kkt(path, X, y, **options).max() <= 1e-7
    assert path.kkt.max() <= 1e-7
    cold = spm.lasso_path(X, y, lambdas=path.lambdas[-1], **options)
    assert kkt(cold, X, y, **options).max() <= 1e-7


@pytest.mark.parametrize("logit", [False, True])
@pytest.mark.parametrize("rho", [0, 0.9])
def test_a_cold_tiny_penalty_is_optimal_on_wide_data(rho, logit):
    X, y = problem(1, 50, 300, rho, logit)
    path = spm.lasso_path(X, y, family(logit), lambdas=[1e-5])
    assert kkt(path, X, y, family(logit)).max() <= 1e-7
    assert path.df[0] < 50


def test_a_path_ends_where_single_precision_cannot_screen():
    X, y = problem(0, 4000, 1000, 0.9, logit=True)
    y = np.random.default_rng(0).permutation(y)
    path = spm.lasso_path(X, y, "binomial", n_lambdas=24, lambda_min_ratio=0.01)
    assert kkt(path, X, y, "binomial").max() <= 1e-7


@pytest.mark.parametrize("seed", range(40))
def test_a_cold_logit_does_not_overshoot_on_rare_columns_and_rare_positives(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((46, 600)) * (rng.random((46, 600)) < 0.01)
    y = (np.arange(46) < 3).astype(float)
    top = spm.lasso_path(X, y, "binomial", n_lambdas=1).lambdas
    for share in (0.1, 0.03, 0.01):
        path = spm.lasso_path(X, y, "binomial", lambdas=share * top)
        assert kkt(path, X, y, "binomial").max() <= 1e-7


def test_a_nearly_separated_logit_keeps_its_digits():
    X, y = problem(0, 450, 250, 0.99, logit=True)
    y = np.random.default_rng(0).permutation(y)
    assert kkt(spm.lasso_path(X, y, "binomial"), X, y, "binomial").max() <= 1e-7


@pytest.mark.parametrize("logit", [False, True])
@pytest.mark.parametrize("fill", [0.015, 0.08, 0.2, 0.6])
@pytest.mark.parametrize("shape", [(2000, 60), (250, 500)])
def test_sparse_fits_are_the_dense_ones_at_any_fill(shape, fill, logit):
    rng = np.random.default_rng(2)
    X = rng.standard_normal(shape) * (rng.random(shape) < fill)
    y = X[:, :40].sum(axis=1) + rng.standard_normal(len(X))
    y = (y > 0).astype(float) if logit else y
    options = {"family": family(logit), "weights": rng.uniform(0.5, 2, len(X))}
    top = spm.lasso_path(X, y, n_lambdas=1, **options).lambdas[0]
    rule = spm.CV(folds=3, lambdas=top * np.geomspace(1, 0.03, 20))
    held, full = (spm.lasso(x, y, rule, **options) for x in (sparse.csc_array(X), X))
    assert kkt(held.path, X, y, **options).max() <= 1e-7
    close(held.path.explained, full.path.explained, 1e-7)
    # Rare columns that a wide fold cannot tell apart may differ in the rows held out.
    if shape[0] > shape[1] or fill > 0.05:
        close(held.cv.mean, full.cv.mean, 1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_a_sparse_logit_converges_beside_columns_such_as_the_year(seed):
    X, y = problem(seed, 300, 75, 0.95, logit=True)
    X[:, ::3] += 900
    path = spm.lasso_path(sparse.csc_array(X), y, "binomial", lambda_min_ratio=1e-5)
    close(path.coef, spm.lasso_path(X, y, "binomial", lambda_min_ratio=1e-5).coef, 1e-6)
    assert path.kkt.max() <= 1e-7


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize(("p", "effects"), [(8, "g"), (8, "g + h"), (150, "g + h"), (20, "g^h")])
def test_fixed_effects_are_partialled_out(p, effects, l1_ratio):
    X, y = problem(2, 120, p)
    rng = np.random.default_rng(2)
    g, h, w = rng.integers(0, 7, 120), rng.integers(0, 4, 120), rng.uniform(0.5, 2, 120)
    data = frame(X + g[:, None], y + h, g=g, h=h, w=w)
    formula = f"y ~ . - h | {effects}"
    path = spm.lasso_path(formula, data, l1_ratio=l1_ratio, weights="w")
    D = dummies(*{"g": [g], "g + h": [g, h], "g^h": [4 * g + h]}[effects])
    within = partial(X, D, w), partial(y + h, D, w)
    centred = dataclasses.replace(path, intercept=np.zeros(100))
    assert kkt(centred, *within, l1_ratio=l1_ratio, weights=w).max() <= 1e-7


@pytest.mark.parametrize("shape", [(100, 10), (40, 80)])
@pytest.mark.parametrize("l1_ratio", [1, 0.3])
@pytest.mark.parametrize("intercept", [True, False])
def test_elastic_net_matches_scikit_learn(shape, l1_ratio, intercept):
    X, y = problem(3, *shape, rho=0.3)
    w = np.random.default_rng(3).uniform(0.5, 2, len(y))
    theirs = linear_model.ElasticNet(
        alpha=0.1, l1_ratio=l1_ratio, fit_intercept=intercept, tol=1e-14, max_iter=100_000
    ).fit(X + 1, y, w)
    options = {"l1_ratio": l1_ratio, "intercept": intercept, "standardize": False, "weights": w}
    ours = spm.elastic_net(X + 1, y, 0.1, **options)
    close([ours.intercept, *ours.coef], [theirs.intercept_, *theirs.coef_], 1e-7)


@pytest.mark.parametrize("shape", [(100, 10), (40, 80)])
def test_ridge_matches_scikit_learn(shape):
    X, y = problem(4, *shape)
    theirs = linear_model.Ridge(alpha=0.3 * len(y)).fit(X, y)
    close(spm.ridge(X, y, 0.3, standardize=False).predict(X), theirs.predict(X))


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
def test_logit_matches_scikit_learn(l1_ratio):
    X, y = problem(5, 200, 8, logit=True)
    theirs = linear_model.LogisticRegression(
        C=1 / (200 * 0.02),
        l1_ratio=l1_ratio,
        solver="saga",
        tol=1e-12,
        max_iter=9999,
        random_state=0,
    ).fit(X, y)
    ours = spm.elastic_net(X, y, 0.02, l1_ratio=l1_ratio, family="binomial", standardize=False)
    close(ours.coef, theirs.coef_[0], 1e-6)
    close(ours.predict(X), theirs.predict_proba(X)[:, 1], 1e-6)


def test_the_default_grid_starts_where_a_column_enters():
    X, y = problem()
    path = spm.lasso_path(X, y, n_lambdas=30, lambda_min_ratio=0.1)
    top = np.abs((X / X.std(axis=0)).T @ (y - y.mean())).max() / len(y)
    close(path.lambdas, np.geomspace(top, top / 10, 30))
    assert path.df[0] == 0 < path.df[1]


def test_lambdas_come_back_in_the_order_given():
    X, y = problem()
    path = spm.lasso_path(X, y, lambdas=[0.1, 0, 5, 0.1])
    assert path.lambdas.tolist() == [0.1, 0, 5, 0.1]
    close(path.coef[1], least_squares(X, y)[1:])
    close(path.coef[0], path.coef[3])
    assert path.df[2] == 0


def test_a_path_describes_itself_and_pickles():
    path = pickle.loads(pickle.dumps(spm.lasso_path(*problem())))
    assert len(path.tidy()) == path.df.sum()
    assert "100 lambdas, 0 to 10 of 10 columns" in repr(path)
    assert "KKT" in path.summary()

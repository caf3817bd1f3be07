"""A fit at one penalty takes short cuts, and must still land on the path."""

import numpy as np
import pytest
from scipy import sparse

import sparsemetrics as spm
from support.selection import close, dummies, family, frame, kkt, partial


def options_for(n, p):
    rng = np.random.default_rng(0)
    return [
        {},
        {"l1_ratio": 0.4, "weights": rng.exponential(size=n)},
        {"standardize": False, "intercept": False},
        {"penalty_factor": rng.uniform(0.5, 2, p)},
    ]


def paired(rng, n, p, pairing, fill=1.0):
    """The second half of the columns has this correlation with the first."""
    X = rng.standard_normal((n, p))
    X[:, p // 2 :] = pairing * X[:, : p // 2] + np.sqrt(1 - pairing**2) * X[:, p // 2 :]
    return X * np.tile(rng.random((n, p // 2)) < fill, 2)


def check_against_the_path(X, y, least, **options):
    path = spm.lasso_path(X, y, n_lambdas=10, lambda_min_ratio=0.02, **options)
    one = spm.lasso_path(X, y, lambdas=path.lambdas[-1], **options)
    assert one.df[0] == path.df[-1] > least
    assert kkt(one, X, y, **options).max() <= 1e-7
    close(one.coef[0], path.coef[-1], 1e-7)
    close(one.explained[0], path.explained[-1])
    again = spm.lasso_path(X, y, lambdas=path.lambdas[-1], threads=1, **options)
    assert (again.coef == one.coef).all()


@pytest.mark.parametrize("options", options_for(900, 500))
@pytest.mark.parametrize("pairing", [0, 0.9999])
@pytest.mark.parametrize("order", ["C", "F"])
def test_hundreds_of_columns_in_use(order, pairing, options):
    rng = np.random.default_rng(1)
    X = np.asarray(paired(rng, 900, 500, pairing), order=order)
    y = X @ rng.standard_normal(500) + rng.standard_normal(900)
    check_against_the_path(X, y, 200, **options)


@pytest.mark.parametrize("options", options_for(1500, 1100))
def test_hundreds_in_use_and_most_far_from_it(options):
    rng = np.random.default_rng(2)
    X = rng.standard_normal((1500, 1100))
    y = X[:, :20] @ rng.standard_normal(20) + 2.5 * rng.standard_normal(1500)
    check_against_the_path(X, y, 200, **options)


@pytest.mark.parametrize("options", options_for(4000, 240))
@pytest.mark.parametrize("pairing", [0, 0.95])
@pytest.mark.parametrize(("fill", "logit"), [(0.08, False), (0.08, True), (1, True)])
def test_tall_data_that_a_diagonal_suits_or_does_not(fill, logit, pairing, options):
    rng = np.random.default_rng(3)
    X = paired(rng, 4000, 240, pairing, fill)
    y = X[:, :40].sum(axis=1) + 8 * fill**0.5 * rng.standard_normal(4000)
    X, y = sparse.csc_array(X) if fill < 1 else X, 1.0 * (y > 0) if logit else y
    check_against_the_path(X, y, 80, family=family(logit), **options)


@pytest.mark.parametrize("keep", [0, 3])
@pytest.mark.parametrize("power", [0, 3])
@pytest.mark.parametrize(("n", "fill"), [(90, 0.01), (90, 0.3), (400, 0.02)])
def test_a_wide_sparse_ridge_solves_its_normal_equations(n, fill, power, keep):
    rng = np.random.default_rng(4)
    X = 1.0 * (rng.random((n, 1200)) < fill)
    X[:, :4] = rng.normal([0, 0, 0, 2000], size=(n, 4))
    y, w = rng.standard_normal(n), rng.exponential(size=n) ** power * (np.arange(n) > 4)
    options = {"l1_ratio": 0, "weights": w, "penalty_factor": 1.0 * (np.arange(1200) >= keep)}
    for lambdas in ([1e-3], [10, 1e-3], np.geomspace(10, 1e-3, 6)):
        path = spm.lasso_path(sparse.csc_array(X), y, lambdas=lambdas, **options)
        assert kkt(path, X, y, **options).max() <= 1e-7


def test_a_wide_ridge_on_dummies_absorbs_fixed_effects():
    rng = np.random.default_rng(5)
    labels = {f"c{k}": rng.integers(60, size=120) for k in range(25)}
    g, h, y = np.arange(120) % 7, np.arange(120) // 30, rng.standard_normal(120)
    data = frame(np.empty((120, 0)), y, g=g, h=h, **labels)
    terms = " + ".join(f"C({name})" for name in labels)
    fit = spm.ridge(f"y ~ {terms} | g + h", data, 0.01, standardize=False)
    X, y = (partial(values, dummies(g, h)) for values in (dummies(*labels.values()), y))
    close(fit.coef, X.T @ np.linalg.solve(X @ X.T + 1.2 * np.eye(120), y))

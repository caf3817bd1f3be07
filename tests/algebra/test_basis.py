"""Both routes to a basis against each other, and least squares against exact arithmetic."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sparsemetrics as spm
from sparsemetrics.algebra.absorbed import absorbed_leverage, absorbed_rank
from sparsemetrics.algebra.basis import Basis
from sparsemetrics.algebra.within import Within
from sparsemetrics.data.block import Block
from sparsemetrics.data.factor import Factor
from support.effects import close, hat, same

N = 3000


def setting(effects, intercept=True):
    rng = np.random.default_rng(effects)
    factors = tuple(Factor.of("f", rng.integers(size, size=N)) for size in (30, 8, 5)[:effects])
    return rng, Within(rng.uniform(0.5, 2, N), intercept, factors, 1)


@pytest.mark.parametrize(("effects", "intercept"), [(0, False), (0, True), (1, True), (3, True)])
def test_sparse_and_dense_routes_agree(effects, intercept):
    rng, within = setting(effects, intercept)
    levels, x = np.eye(50)[rng.integers(50, size=N)], rng.normal(size=N)
    absorbed = [within.effects[0].codes == 3] if effects else []
    # Without an intercept, a column further out is so near the dummies' sum that QR takes over.
    far = x + (1e4 if intercept else 1e2)
    X = np.column_stack([far, levels, levels[:, 0], 1 - levels[:, 1], *absorbed, 0 * x, x**2])
    names, u = [f"x{j}" for j in range(X.shape[1])], rng.normal(size=(N, 2))
    dense, lean = (Basis.of(within, Block(values, names)) for values in (X, sparse.csc_array(X)))
    assert lean.span.sparse is not None
    assert lean.kept.tolist() == dense.kept.tolist()
    close(lean.split(u)[1], dense.split(u)[1], 0, 1e-10)
    close(lean.regress(u[:, 0], len(names))[0], dense.regress(u[:, 0], len(names))[0], 1e-6)
    close(lean.span.row_squares(), dense.span.row_squares(), 1e-7)
    for cluster in (None, Factor.of("g", np.arange(N) % 70)):
        found, expected = (b.span.times(b.to_coef.T).meat(u, cluster) for b in (lean, dense))
        close(found, expected, 1e-6, 1e-9 * np.abs(expected).max())


@pytest.mark.parametrize("method", ["2sls", "liml", "gmm", "ujive"])
def test_estimators_agree_on_both_routes(method):
    rng = np.random.default_rng(0)
    X, Z = (np.eye(size)[rng.integers(size, size=N)] for size in (20, 60))
    d = Z @ rng.normal(size=60) + rng.normal(size=N)
    y, options = d + rng.normal(size=N), {"select": "none", "method": method}
    dense = spm.lasso_iv(X, y, d=d, Z=Z, **options)
    lean = spm.lasso_iv(sparse.csc_array(X), y, d=d, Z=sparse.csc_array(Z), **options)
    same(lean, dense)
    close(lean.first_stage, dense.first_stage)
    close(lean.reduced_form[["estimate", "se"]], dense.reduced_form[["estimate", "se"]], 1e-8)
    close([lean.hansen_j, lean.wu_hausman], [dense.hansen_j, dense.wu_hausman], 1e-8)


def test_ill_conditioned_sparse_columns_keep_their_digits():
    rng, within = setting(0)
    t, groups = rng.uniform(1000, 1001, N), np.eye(15)[rng.integers(15, size=N)]
    X, y = np.hstack([groups * t[:, None] ** k for k in range(3)]), rng.normal(size=(N, 1))
    dense, lean = (Basis.of(within, Block(v, ["x"] * 45)) for v in (X, sparse.csc_array(X)))
    close(lean.split(y)[1], dense.split(y)[1], 0, 1e-9)


@pytest.mark.parametrize("effects", [1, 2, 3])
def test_absorbed_effects_have_the_rank_and_leverage_of_dummies(effects):
    within = setting(effects)[1].take(np.arange(60))
    dummies = np.hstack([e.dummies().toarray() for e in within.effects]) * within.root[:, None]
    assert absorbed_rank(within) == np.linalg.matrix_rank(dummies)
    close(absorbed_leverage(within), hat(dummies).diagonal(), 1e-8)


def exact_least_squares(X, y):
    rows = np.array([[1, *map(Fraction, row)] for row in np.column_stack([X, y]).tolist()])
    system = rows[:, :-1].T @ rows
    for j in range(len(system)):
        pivot = system[j] / Fraction(system[j, j])
        system = system - np.outer(system[:, j], pivot)
        system[j] = pivot
    return system[:, -1].astype(float)


def test_longley():
    from statsmodels.datasets import longley

    data = longley.load_pandas().data
    expected = exact_least_squares(data.iloc[:, 1:], data.TOTEMP)
    close(spm.ols("TOTEMP ~ .", data).coef, expected, 1e-12)


def test_polynomial_of_degree_ten():
    x = np.linspace(-9, -3, 82)
    X = pd.DataFrame({f"p{k}": x**k for k in range(1, 11)})
    y = np.sin(x) + 0.01 * np.random.default_rng(0).normal(size=82)
    close(spm.ols("y ~ .", X.assign(y=y)).coef, exact_least_squares(X, y), 1e-6)


@pytest.mark.parametrize("effects", [0, 2])
@pytest.mark.parametrize("filled", [0.1, 1.0])
def test_sparse_columns_that_are_not_dummies(effects, filled):
    rng, within = setting(effects)
    X, u = rng.normal(size=(N, 40)) * (rng.random((N, 40)) < filled), rng.normal(size=(N, 1))
    dense, lean = (Basis.of(within, Block(v, ["x"] * 40)) for v in (X, sparse.csc_array(X)))
    assert lean.span.sparse is not None
    close(lean.split(u)[1], dense.split(u)[1], 0, 1e-10)
    close(lean.span.row_squares(), dense.span.row_squares(), 1e-7)
    close(lean.span.meat(u), dense.span.meat(u), 0, 1e-10)


def faint_reference(weight):
    """Dummies whose omitted level has two rows of this weight, and a nearly exact fit."""
    rng = np.random.default_rng(0)
    g, d, weights = rng.integers(1, 60, N), rng.normal(size=N), np.ones(N)
    g[:2], weights[:2] = 0, weight
    y = d + 1e3 * np.sin(g) + 1e-3 * rng.normal(size=N)
    return pd.DataFrame({"y": y, "d": d, "g": g}), weights


@pytest.mark.parametrize("weight", [1, 1e-2, 1e-5, 1e-7, 1e-12])
def test_dummies_keep_their_digits_under_uneven_weights(weight):
    data, weights = faint_reference(weight)
    dense = data.drop(columns="g").join(pd.get_dummies(data.g, "g", drop_first=True, dtype=float))
    found = spm.ols("y ~ d + C(g)", data, weights=weights)
    expected = spm.ols("y ~ .", dense, weights=weights)
    assert not found.notes
    close((found.coef.to_numpy() - expected.coef.to_numpy()) / found.se.to_numpy(), 0, 0, 2e-5)
    close(found.se.to_numpy(), expected.se.to_numpy(), 1e-6)


def test_dummies_that_weights_hide_are_refused_where_too_large_for_qr(monkeypatch):
    monkeypatch.setattr("sparsemetrics.algebra.basis._AFFORDABLE", 0)
    data, weights = faint_reference(1e-12)
    with pytest.raises(ValueError, match="weights are too uneven"):
        spm.ols("y ~ d + C(g)", data, weights=weights)
    # A dummy that is truly redundant is dropped under the same weights.
    weights = np.roll(weights, 2)
    assert spm.ols("y ~ d + C(g) + C(h)", data.assign(h=data.g > 30), weights=weights).notes

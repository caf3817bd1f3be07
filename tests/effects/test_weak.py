"""Exact confidence sets against tests made from scratch at every point of a grid."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sparsemetrics as spm
from support.effects import close, market, matrix, net, panel, robust_wald

GRID = np.tan(np.linspace(-1.57, 1.57, 61))
N, GROUPS = 200, np.arange(200) % 40


def cases():
    """Strong, weak and irrelevant instruments, then invalid ones."""
    for seed, (strength, flaw) in enumerate([(1, 0), (1, 3)] + [(0.12, 0), (0, 0), (0, 0.3)] * 5):
        X, y, d, Z = market(seed, N, strength)
        yield X[:, :2], y + flaw * Z[:, 1], d, Z[:, :3]


def check(found, margin):
    """`margin` is positive where the test rejects. Returns the shape of the set."""
    assert [a in found for a in GRID] == [margin(a) <= 0 for a in GRID]
    for end in filter(np.isfinite, np.ravel(found)):
        assert abs(margin(end)) < 1e-7
    shape = "split" if len(found) > 1 else "interval" if found.bounded else "unbounded"
    shape = "empty" if found.empty else shape
    assert shape == "interval" or shape in repr(found)
    return shape


@pytest.mark.parametrize("vcov", ["iid", "HC1", "CRV1"])
def test_anderson_rubin(vcov):
    groups, shapes = GROUPS if vcov == "CRV1" else None, set()
    critical = stats.f.isf(0.05, 3, N - 6 if groups is None else 39)
    for X, y, d, Z in cases():
        W = np.column_stack([np.ones(N), X])

        def margin(a, y=y, d=d, Z=Z, W=W):
            u = net(y - a * d, W)
            left = np.sum(net(u, np.column_stack([Z, W])) ** 2)
            classical = (u @ u - left) / left * (N - 6)
            return (classical if vcov == "iid" else robust_wald(u, Z, W, groups)) / 3 - critical

        result = spm.lasso_iv(X, y, d=d, Z=Z, select="none", vcov=vcov, cluster=groups)
        shapes.add(check(result.weak_iv_set(), margin))
    assert shapes == {"interval", "empty", "split", "unbounded"}


@pytest.mark.filterwarnings("ignore:No instrument was selected")
@pytest.mark.parametrize("vcov", ["iid", "HC1", "CRV1"])
def test_sup_score(vcov):
    groups, shapes = GROUPS if vcov == "CRV1" else None, set()
    critical = 1.1 * stats.norm.isf(0.05 / 6)
    for X, y, d, Z in cases():
        W = np.column_stack([np.ones(N), X])

        def margin(a, y=y, d=d, Z=net(Z, W), W=W):  # noqa: B008
            u = net(y - a * d, W)
            scores = Z * u[:, None]
            if groups is not None:
                scores = scores.reshape(-1, 40, 3).sum(axis=0)
            spread = np.linalg.norm(Z * u.std() if vcov == "iid" else scores, axis=0)
            return np.max(np.abs(Z.T @ u) / spread) - critical

        result = spm.lasso_iv(X, y, d=d, Z=Z, vcov=vcov, cluster=groups)
        shapes.add(check(result.weak_iv_set(), margin))
    assert shapes == {"interval", "empty", "split", "unbounded"}


def test_sup_score_with_weights_and_fixed_effects_equals_that_with_dummies():
    data, tail = panel(), "d ~ lasso(z0 + z1 + z2)"
    absorbed = spm.iv(f"y ~ x0 | f1 + f2 | {tail}", data, weights="w", cluster="g")
    explicit = spm.iv(f"y ~ x0 + C(f1) + C(f2) | {tail}", data, weights="w", cluster="g")
    close(absorbed.weak_iv_set().intervals, explicit.weak_iv_set().intervals, 1e-7)


def test_sup_score_residualises_every_variable_by_its_own_lasso():
    X, y, d, Z = market()
    Z = Z[:, :4] + X[:, 3:7]
    left = [v - spm.lasso(X, v, penalty="plugin").post.predict(X) for v in (y, d, *Z.T)]
    scores = np.array(left[2:]) * (left[0] - 0.9 * left[1])
    statistic = np.max(np.abs(scores.sum(axis=1)) / np.linalg.norm(scores, axis=1))
    result = spm.lasso_iv(X, y, d=d, Z=Z, select="both")
    close(result.weak_iv_pvalue(0.9), min(1, 8 * stats.norm.sf(statistic / 1.1)))


def test_subset_anderson_rubin_minimises_over_the_other_effect():
    from scipy.optimize import minimize_scalar

    data = panel()
    result = spm.iv("y ~ x0 | d + d2 ~ z0 + z1 + z2", data, vcov="iid")
    W, A = matrix(data, ["x0"]), matrix(data, ["x0", "z0", "z1", "z2"])

    def statistic(other, a):
        u = (data.y - a * data.d - other * data.d2).to_numpy()
        return (np.sum(net(u, W) ** 2) / np.sum(net(u, A) ** 2) - 1) * 395 / 2

    (ends,) = result.weak_iv_set(term="d")
    for end in ends:
        close(minimize_scalar(statistic, args=(end,)).fun, stats.f.isf(0.05, 2, 395), 1e-7)
    with pytest.raises(ValueError, match="term"):
        result.weak_iv_set()


def test_summaries_lead_with_the_set_only_when_needed():
    X, y, d, Z = market(strength=0.1)
    assert "Anderson-Rubin" in spm.lasso_iv(X, y, d=d, Z=Z, select="none").summary().split("\n")[2]
    X, y, d, Z = market()
    assert "set:" not in spm.lasso_iv(X, y, d=d, Z=Z).summary()
    few = spm.lasso_iv(X, y, d=d, Z=Z, cluster=pd.Series(np.arange(500) % 15))
    assert "sup-score" in few.summary().split("\n")[2]

"""The plug-in rule against a direct transcription of it, and its simulated error rates."""

from statistics import NormalDist

import numpy as np
import pytest
from scipy import sparse, special, stats

import sparsemetrics as spm
from support.selection import close, partial, problem, violation


def level(n, p, groups=None):
    return 1.1 * stats.norm.isf(0.1 / np.log(groups or n) / (2 * p)) / np.sqrt(n)


def loadings(X, e, kind, g, guard):
    n, plain = len(e), X.std(axis=0) * e.std()
    if kind == "homoskedastic":
        return plain
    if kind == "heteroskedastic":
        robust = np.sqrt(np.mean((X.T * e) ** 2, axis=1))
        rare = np.sum(X**2, axis=0) ** 2 / np.sum(X**4, axis=0) < 15
        return np.where(rare & guard, np.maximum(robust, plain), robust)
    members = np.equal.outer(np.unique(g), g)
    sizes = members.sum(axis=1)
    means = members @ e / sizes
    within = np.sum((e - means @ members) ** 2) / (n - len(sizes))
    between = max(0, (sizes @ means**2 - len(sizes) * within) / n)
    floor = between * np.sum((members @ X) ** 2, axis=0) + within * np.sum(X**2, axis=0)
    return np.sqrt(np.maximum(np.sum((members @ (X.T * e).T) ** 2, axis=0), guard * floor) / n)


def by_hand(X, y, controls, kind, g, guard):
    X, y = partial(X, controls), partial(y, controls)
    top = np.argsort(-np.abs(y @ X) / X.std(axis=0))[:5]
    e, penalty = partial(y, X[:, top]), level(*X.shape, len(set(g)) if kind == "cluster" else None)
    for factor in [0.5] + [1] * 14:
        psi = loadings(X, e, kind, g, guard)
        coef = spm.lasso(X, y, factor * penalty, penalty_factor=psi, standardize=False).coef
        e = partial(y, X[:, coef != 0])
    return coef, penalty


@pytest.mark.parametrize("storage", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("kept", [0, 2])
@pytest.mark.parametrize("guard", [False, True])
@pytest.mark.parametrize("kind", ["homoskedastic", "heteroskedastic", "cluster"])
def test_loadings_and_iteration(kind, guard, kept, storage):
    X, y = problem(0, 200, 40, rho=0.3)
    rng = np.random.default_rng(1)
    g = rng.integers(0, 30, 200)
    X[:, 20:38] = np.eye(200, 18) + np.eye(200, 18, -50) + np.eye(200, 18, -100)
    y += 4 * X[:, 20] + rng.normal(size=200) * X[:, 0] + rng.normal(size=30)[g]
    rule, p = spm.Plugin(loadings=kind, guard=guard), 40 - kept
    fit = spm.lasso(storage(X), y, rule, cluster=g, keep=range(p, 40))
    controls = np.c_[np.ones(200), X[:, p:]]
    coef, penalty = by_hand(X[:, :p], y, controls, kind, g, guard)
    close(fit.lambda_, penalty)
    close(fit.coef[:p], coef, 1e-6)
    assert np.abs(controls.T @ (y - fit.predict(X))).max() < 1e-9


@pytest.mark.parametrize("kind", ["homoskedastic", "heteroskedastic"])
@pytest.mark.parametrize("p", [20, 300])
def test_the_square_root_lasso_is_optimal(p, kind):
    X, y = problem(1, 150, p)
    X, y = X - X.mean(axis=0), y - y.mean()
    fit = spm.lasso(X, y, spm.Plugin(sqrt=True, loadings=kind, guard=False))
    post, e = y - fit.post.predict(X), y - fit.predict(X)
    psi = np.maximum(X.std(axis=0), loadings(X, post, kind, None, False) / post.std())
    gaps = violation(X.T @ e / (150 * e.std()), fit.coef, level(150, p) * psi)
    assert (gaps / psi).max() <= 1e-7 * level(150, p)
    assert fit.selected == ["x0", "x1", "x2"]


@pytest.mark.parametrize("kind", ["homoskedastic", "heteroskedastic", "cluster"])
def test_the_x_dependent_level_is_the_simulated_quantile(kind):
    X, y = problem(2, 150, 30, rho=0.8)
    X, g = X - X.mean(axis=0), np.arange(150) // 3
    rule = spm.Plugin(x_dependent=True, loadings=kind, guard=False, gamma=0.05, draws=20_000)
    fit = spm.lasso(X, y, rule, cluster=g)
    e = y - fit.post.predict(X)
    scores = X.T * (e.std() if kind == "homoskedastic" else e)
    scores = scores.reshape(30, 50, 3).sum(axis=2) if kind == "cluster" else scores
    draws = scores @ np.random.default_rng(0).normal(size=(scores.shape[1], 40_000))
    largest = np.abs(draws.T / loadings(X, e, kind, g, False)).max(axis=1) / np.sqrt(150)
    close(fit.lambda_, 1.1 * np.quantile(largest, 0.95) / np.sqrt(150), 0.02)
    assert fit.lambda_ != spm.lasso(X, y, rule, cluster=g, seed=1).lambda_


@pytest.mark.parametrize("guard", [False, True])
def test_the_logit_level(guard):
    X, y = problem(3, 400, 20, logit=True)
    X -= X.mean(axis=0)
    fit = spm.lasso(X, y, spm.Plugin(guard=guard), family="binomial")
    robust = loadings(X, y - y.mean(), "heteroskedastic", None, False)
    psi = np.maximum(robust, X.std(axis=0) * y.std()) if guard else X.std(axis=0) / 2
    gaps = violation(X.T @ (y - fit.predict(X)) / 400, fit.coef, level(400, 20) * psi)
    assert (gaps / psi).max() <= 1e-7 * level(400, 20)
    assert fit.selected[:2] == ["x0", "x1"]


@pytest.mark.parametrize("ones", [1, 3, 10])
def test_rare_dummies_do_not_pass_for_signal(ones):
    rng, found = np.random.default_rng(ones), []
    for _ in range(300):
        rare = rng.random((200, 50)).argsort(axis=0) < ones
        X = np.c_[rng.normal(size=(200, 20)), rare]
        found.append(bool(spm.lasso(X, rng.normal(size=200), "plugin").selected))
    assert np.mean(found) <= 0.06


@pytest.mark.parametrize("clusters", [20, 50])
def test_clustered_noise_does_not_pass_for_signal(clusters):
    rng, false, true = np.random.default_rng(clusters), [], []
    for _ in range(200):
        g = np.repeat(np.arange(clusters), rng.integers(5, 16, clusters))
        draws = rng.normal(size=(clusters, 101))[g] + rng.normal(size=(len(g), 101))
        X, noise = draws[:, 1:], draws[:, 0]
        false.append(bool(spm.lasso(X, noise, "plugin", cluster=g).selected))
        true.append("x0" in spm.lasso(X, noise + 1.5 * X[:, 0], "plugin", cluster=g).selected)
    assert np.mean(false) <= 0.08
    assert np.mean(true) >= 0.9


def test_a_predictor_of_a_rare_outcome_is_found():
    rng, found = np.random.default_rng(0), []
    for _ in range(40):
        X = rng.normal(size=(2000, 20))
        y = rng.random(2000) < special.expit(X[:, 0] - 4.35)
        found.append("x0" in spm.lasso(X, y, "plugin", family="binomial").selected)
    assert np.mean(found) >= 0.7


def test_few_clusters_get_a_note_and_one_is_refused():
    X, y = problem()
    assert "only 5 clusters" in spm.lasso(X, y, "plugin", cluster=np.arange(100) % 5).notes[0]
    with pytest.raises(ValueError, match="only one cluster"):
        spm.lasso(X, y, "plugin", cluster=np.zeros(100))


def test_the_guard_stops_a_runaway_on_very_wide_data_and_spares_many_true_signals():
    def sizes(n, p, signals, guard):
        found = []
        for seed in range(12):
            rng = np.random.default_rng(seed)
            X = rng.normal(size=(n, p))
            y = X[:, :signals].sum(axis=1) + rng.normal(size=n)
            support = spm.lasso(X, y, spm.Plugin(guard=guard)).support
            found.append([np.sum(support < signals), np.sum(support >= signals)])
        return np.array(found)

    assert np.median(sizes(100, 4000, 0, guard=False)[:, 1]) > 50
    assert sizes(100, 4000, 0, guard=True)[:, 1].mean() < 1
    assert (sizes(200, 1000, 20, guard=True)[:, 0] == sizes(200, 1000, 20, guard=False)[:, 0]).all()


def test_summary_scales_the_kept_columns_too():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 6)) * np.arange(1, 7)
    fit = spm.lasso(X, X[:, 1] + X[:, 4] + rng.normal(size=200), "plugin", keep=[0, 2])
    assert fit.path.support.tolist() == [0, 1, 2, 4]
    assert np.allclose(fit.path.sd, X[:, [0, 1, 2, 4]].std(axis=0))
    assert "per sd" in str(fit.summary())


@pytest.mark.parametrize("level", [0.9, 0.999, 1.001, 1.1])
def test_the_square_root_lasso_settles_when_its_level_just_balances_an_exact_column(level):
    X = problem(n=30, p=1)[0]
    y = X[:, 0] + 1e-7 * problem(1, n=30)[1]
    c = level * np.sqrt(30) / NormalDist().inv_cdf(0.975)
    rule = spm.Plugin(c, 0.05, "homoskedastic", guard=False, sqrt=True, max_fits=1)
    assert spm.lasso(X, y, rule).selected == ["x0"] * (level < 1)

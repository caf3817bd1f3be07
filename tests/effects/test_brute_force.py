"""Estimators, errors and diagnostics against their definitions on dense matrices."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sparsemetrics as spm
from support.effects import close, hat, matrix, net, panel, robust_wald, same, two_stage

EFFECTS = [[], ["f1"], ["f1", "f2"], ["sub", "f2", "f3"]]


def model(data, effects, instrumented):
    """The formula, and its outcome, regressors and exogenous columns times root weights."""
    absorbed = f" | {' + '.join(effects)}" if effects else ""
    formula = f"y ~ x0{absorbed} | d ~ z0 + z1" if instrumented else f"y ~ d + x0{absorbed}"
    W, root = matrix(data, ["x0"], effects), np.sqrt(data[["w"]].to_numpy())
    R = np.column_stack([data.d, W])
    A = np.column_stack([data.z0, data.z1, W]) if instrumented else R
    return formula, data.y.to_numpy() * root[:, 0], R * root, A * root


@pytest.mark.parametrize("effects", EFFECTS)
@pytest.mark.parametrize("estimator", [spm.ols, spm.iv])
@pytest.mark.parametrize(("vcov", "power"), [("HC0", 0), ("HC2", 1), ("HC3", 2)])
def test_leverage_counts_the_fixed_effects(effects, estimator, vcov, power):
    data = panel(3, 600)
    formula, y, R, A = model(data, effects, estimator is spm.iv)
    fitted, residuals = hat(A) @ R, y - R @ two_stage(y, R, A)
    scores = np.linalg.pinv(fitted)[0] * residuals
    variance = np.sum(scores**2 / (1 - hat(fitted).diagonal()) ** power)
    close(estimator(formula, data, weights="w", vcov=vcov).se["d"], np.sqrt(variance), 1e-8)


@pytest.mark.parametrize("effects", EFFECTS)
@pytest.mark.parametrize("estimator", [spm.ols, spm.iv])
def test_crv3_is_the_jackknife_given_the_first_stage(effects, estimator):
    data = panel(3, 600)
    formula, y, R, A = model(data, effects, estimator is spm.iv)
    fitted, residuals = hat(A) @ R, y - R @ two_stage(y, R, A)
    moves = [
        np.linalg.pinv(fitted[data.g != g], 1e-9)[0] @ residuals[data.g != g] for g in range(25)
    ]
    result = estimator(formula, data, weights="w", cluster="g", vcov="CRV3")
    close(result.se["d"], np.sqrt(24 / 25 * np.sum(np.square(moves))), 1e-8)


def judges(seed=0, n=600):
    rng = np.random.default_rng(seed)
    judge, v, x = rng.integers(40, size=n), rng.normal(size=n), rng.normal(size=n)
    d = 0.6 * rng.normal(size=40)[judge] + x + v
    y = 3 + d + x + 0.7 * v + rng.normal(size=n)
    return pd.DataFrame({"y": y, "d": d, "x": x, "judge": judge, "court": judge // 8})


JUDGES = "y ~ x | court | d ~ C(judge)"


@pytest.mark.parametrize("method", ["liml", "fuller"])
def test_bekker(method):
    data = judges()
    W, A, n = matrix(data, ["x"], ["court"]), matrix(data, ["x"], ["judge"]), len(data)
    Y, P = net(data[["y", "d"]].to_numpy(), W), hat(A) - hat(W)
    kappa = np.linalg.eigvals(np.linalg.solve(Y.T @ (Y - P @ Y), Y.T @ Y)).min()
    kappa -= (method == "fuller") / (n - A.shape[1])
    y, d = Y.T
    v = d - kappa * (d - P @ d)
    e = y - d * (v @ y) / (v @ d)
    alpha, x = e @ P @ e / (e @ e), d - e * (e @ d) / (e @ e)
    filling = (1 - alpha) ** 2 * (x @ P @ x) + alpha**2 * (x @ x - x @ P @ x)
    se = np.sqrt(e @ e / (n - W.shape[1] - 1) * filling) / (d @ P @ d - alpha * d @ d)
    result = spm.iv(JUDGES, data, method=method, vcov="bekker")
    close([result.coef["d"], result.se["d"], result.kappa], [v @ y / (v @ d), se, kappa])

    sandwich = spm.iv(JUDGES, data, method=method, vcov="HC1").se["d"]
    default = spm.iv(JUDGES, data, method=method)
    close(default.se["d"], max(se, sandwich))
    assert ("Bekker, being larger" if se > sandwich else "HC1, being larger") in default.summary()


def test_ujive_leaves_each_row_out_and_drops_lone_ones():
    data = judges(1, 300)
    data = data[data.groupby("judge").y.transform("size") > 1]
    W, A = matrix(data, ["x"], ["court"]), matrix(data, ["x"], ["judge"])
    y, d = (data[["y", "d"]] - data[["y", "d"]].mean()).to_numpy().T

    def left_out(columns, i):
        return columns[i] @ np.linalg.lstsq(np.delete(columns, i, 0), np.delete(d, i), None)[0]

    v = np.array([left_out(A, i) - left_out(W, i) for i in range(len(d))])
    slope = v @ y / (v @ d)
    result = spm.iv(JUDGES, data, method="ujive", vcov="HC0")
    se = np.linalg.norm(v * net(y - slope * d, W)) / abs(v @ d)
    close([result.coef["d"], result.se["d"]], [slope, se])
    lone = spm.iv(JUDGES, pd.concat([data, data[:1].assign(judge=99)]), method="ujive", vcov="HC0")
    same(lone, result)
    assert any("drops 1 row" in note for note in lone.notes)


def test_comparison_holds_each_estimator_on_both_sets():
    data, formula = judges(), "y ~ x | court | d ~ lasso(C(judge))"
    table = spm.compare_iv(formula, data)
    assert len(table) == 10
    for row in table.itertuples():
        text = formula if row.instruments == "selected" else JUDGES
        result = spm.iv(text, data, method=row.method, targets="d")
        close([row.estimate, row.se], [*result.coef, *result.se])


def test_comparison_explains_what_it_cannot_compute():
    data = judges().assign(g=lambda data: data.index % 20)
    table = spm.compare_iv(JUDGES, data, cluster="g").set_index("method")
    assert table.estimate.isna().tolist() == [False, False, False, True, False]
    assert "singular" in table.note["gmm"]


@pytest.mark.parametrize("vcov", ["iid", "HC1", "CRV1"])
def test_sanderson_windmeijer(vcov):
    data, groups = panel(4), "g" if vcov == "CRV1" else None
    result = spm.iv("y ~ x0 | d + d2 ~ z0 + z1 + z2 + z3", data, vcov=vcov, cluster=groups)
    W, Z = matrix(data, ["x0"]), data[["z0", "z1", "z2", "z3"]].to_numpy()
    A = np.column_stack([Z, W])
    for own, other in (("d", "d2"), ("d2", "d")):
        R = np.column_stack([data[other], W])
        u = data[own].to_numpy() - R @ two_stage(data[own], R, A)
        classical = (u @ hat(A) @ u) / (u @ net(u, A) / (len(u) - 6))
        statistic = classical if vcov == "iid" else robust_wald(u, Z, W, data.get(groups))
        close(result.first_stage.conditional_f[own], statistic / 3)
    assert "Sanderson-Windmeijer" in result.summary()


@pytest.mark.parametrize("cluster", [None, "g"])
def test_endogeneity_test_is_that_of_the_control_function(cluster):
    data = panel(5)
    data["v"] = net(data.d.to_numpy(), matrix(data, ["x0", "z0", "z1"], ["f1"]))
    direct = spm.ols("y ~ v + d + x0 | f1", data, cluster=cluster)
    test = spm.iv("y ~ x0 | f1 | d ~ z0 + z1", data, cluster=cluster).wu_hausman
    close([test.statistic, test.pvalue], [direct.tstat["v"] ** 2, direct.pvalue["v"]])


def test_one_instrument_has_the_published_threshold():
    close(spm.iv("y ~ x0 | d ~ z0", panel()).first_stage.threshold, 23.1, 0, 0.05)


def test_negative_two_way_variances_are_repaired_aloud():
    data = panel(0, 200)
    result = spm.ols("y ~ C(g) + C(h) + x0", data, cluster=["g", "h"])
    assert (result.se > 0).all()
    assert "where that is negative" in " ".join(result.summary().split())


def test_simultaneous_bands_and_romano_wolf_match_a_bootstrap_of_the_scores():
    rng = np.random.default_rng(0)
    n, X = 400, rng.normal(size=(400, 30))
    D = rng.normal(size=(n, 4)) @ rng.normal(size=(4, 4)) + X[:, :4]
    y = D @ [0.3, 0.1, 0, 0] + X[:, 0] + rng.normal(size=n) * (1 + np.abs(X[:, 5]))
    result = spm.double_selection(X, y, d=D, small_sample=False)
    R = np.column_stack([D, np.ones(n), X[:, [int(x[1:]) for x in result.selected_controls]]])
    scores = np.linalg.pinv(R)[:4].T * net(y, R)[:, None]
    draws = np.abs(rng.normal(size=(40_000, n)) @ scores) / np.linalg.norm(scores, axis=0)
    critical = (result.confint(simultaneous=True).upper - result.coef) / result.se
    close(critical, np.quantile(draws.max(axis=1), 0.95), 0.015)
    assert stats.norm.isf(0.025) < critical.iloc[0] < stats.norm.isf(0.025 / 4)

    t, expected = np.abs(result.tstat.to_numpy()), np.zeros(4)
    for j in np.argsort(-t):
        expected[j] = max(expected.max(), np.mean(draws[:, t <= t[j]].max(axis=1) >= t[j]))
    close(result.romano_wolf(), expected, 0, 0.012)
    assert result.romano_wolf().equals(result.romano_wolf())

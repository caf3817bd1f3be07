"""Seeded designs for the estimators, and textbook formulas on dense matrices."""

import numpy as np
import pandas as pd

CONTROLS = " + ".join(f"x{j}" for j in range(10))
INSTRUMENTS = " + ".join(f"z{j}" for j in range(20))


def close(found, expected, rtol=1e-9, atol=0.0):
    np.testing.assert_allclose(found, expected, rtol=rtol, atol=atol, equal_nan=False)


def same(found, expected, rtol=1e-9):
    """Two results agree in estimates and errors."""
    close(found.coef, expected.coef, rtol)
    close(found.se, expected.se, rtol)


def market(seed=0, n=500, strength=1.0):
    """Ten controls and twenty instruments, of which the first matter. The effect of d is 1."""
    rng = np.random.default_rng(seed)
    X, Z = rng.normal(size=(n, 10)), rng.normal(size=(n, 20))
    v = rng.normal(size=n)
    d = strength * (Z[:, 0] + 0.6 * Z[:, 1]) + X[:, 0] + 0.7 * X[:, 1] + v
    y = d + X[:, 0] - X[:, 2] + 0.6 * v + 0.8 * rng.normal(size=n)
    return X, y, d, Z


def frame(X, y, d, Z):
    columns = {f"x{j}": x for j, x in enumerate(X.T)} | {f"z{j}": z for j, z in enumerate(Z.T)}
    return pd.DataFrame({"y": y, "d": d, **columns})


def panel(seed=0, n=400):
    """Heteroskedastic, with two endogenous regressors, weights, and factors; `sub` nests in `g`."""
    rng = np.random.default_rng(seed)
    data = frame(*market(seed + 100, n))
    sizes = {"f1": 12, "f2": 7, "f3": 4, "g": 25, "h": 15}
    data = data.assign(**{name: rng.integers(size, size=n) for name, size in sizes.items()})
    data["sub"] = 2 * data.g + rng.integers(2, size=n)
    data["w"] = rng.uniform(0.3, 3, n)
    data["d2"] = data.z2 + 0.5 * data.z0 + 0.1 * data.f2 + rng.normal(size=n)
    shocks = rng.normal(size=25)[data.g] + rng.normal(size=15)[data.h]
    data["y"] += 0.2 * data.f1 - 0.5 * data.d2 + shocks + data.x1 * rng.normal(size=n)
    return data


def matrix(data, columns=(), factors=()):
    """Independent columns that span the intercept, `columns` and the dummies of `factors`."""
    dummies = [pd.get_dummies(data[name]).to_numpy(float) for name in factors]
    full = np.column_stack([np.ones(len(data)), data[list(columns)], *dummies])
    directions, singular, _ = np.linalg.svd(full, full_matrices=False)
    return directions[:, singular > 1e-10 * singular[0]]


def hat(columns):
    return columns @ np.linalg.pinv(columns, 1e-11)


def net(values, columns):
    return values - columns @ np.linalg.lstsq(columns, values, rcond=None)[0]


def two_stage(y, regressors, exogenous):
    fitted = regressors - net(regressors, exogenous)
    return np.linalg.lstsq(fitted, y, rcond=1e-11)[0]


def robust_wald(u, Z, W, groups=None):
    """The HC1 or CRV1 Wald statistic of Z in the regression of u on Z and W."""
    n, free = len(u), len(u) - Z.shape[1] - W.shape[1]
    Z, u = net(Z, W), net(u, W)
    scores, factor = Z * net(u, Z)[:, None], n / free
    if groups is not None:
        scores = pd.DataFrame(scores).groupby(np.asarray(groups)).sum().to_numpy()
        factor = len(scores) / (len(scores) - 1) * (n - 1) / free
    return (Z.T @ u) @ np.linalg.solve(factor * scores.T @ scores, Z.T @ u)

"""Seeded problems, and plain NumPy versions of what the selectors compute."""

import numpy as np
import pandas as pd
from scipy import sparse, special

EVERY_RULE = [0.1, "cv", "cv1se", "aic", "bic", "ebic", "plugin"]


def problem(seed=0, n=100, p=10, rho=0.0, logit=False):
    """`y = 2 x0 - 1.5 x1 + x2 + e`, with equally correlated normal columns."""
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - rho) * rng.normal(size=(n, p)) + np.sqrt(rho) * rng.normal(size=(n, 1))
    index = X[:, :3] @ [2, -1.5, 1][:p]
    if logit:
        return X, (rng.random(n) < special.expit(index)).astype(float)
    return X, index + rng.normal(size=n)


def frame(X, y=None, **more):
    columns = {f"x{j}": column for j, column in enumerate(X.T)}
    return pd.DataFrame(columns | ({} if y is None else {"y": y}) | more)


def survey(seed=0, n=120):
    """Numbers, a whole number, a flag, and factors of two and three levels."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "a": rng.normal(size=n),
            "b": rng.normal(size=n),
            "age": rng.integers(18, 70, n),
            "flag": rng.random(n) < 0.5,
            "sex": rng.choice(["f", "m"], n),
            "region": rng.choice(["east", "north", "west"], n),
        }
    )
    signal = 2 * data.a + 0.05 * data.age + (data.sex == "m") - 2 * (data.region == "west")
    return data.assign(y=signal + rng.normal(size=n))


def family(logit):
    return "binomial" if logit else "gaussian"


def close(actual, expected, tolerance=1e-8):
    """Equal to within a share of the largest expected value."""
    expected = np.asarray(expected, dtype=float)
    limit = tolerance * np.abs(expected).max(initial=0)
    np.testing.assert_allclose(np.asarray(actual, dtype=float), expected, rtol=0, atol=limit)


def dummies(*labels):
    return np.hstack([np.equal.outer(g, np.unique(g)).astype(float) for g in labels])


def partial(values, controls, weights=None):
    """Residuals from weighted least squares on `controls`."""
    root = np.sqrt(np.ones(len(controls)) if weights is None else weights)
    solved = np.linalg.lstsq(controls * root[:, None], (values.T * root).T, rcond=1e-10)[0]
    return values - controls @ solved


def least_squares(X, y, weights=None):
    """The intercept, then the slopes."""
    root = np.sqrt(np.ones(len(y)) if weights is None else weights)
    return np.linalg.lstsq(np.c_[root, X * root[:, None]], y * root, rcond=None)[0]


def logit_fit(X, y):
    """The intercept, then the slopes, by Newton's method."""
    design = np.c_[np.ones(len(y)), X]
    coef = np.zeros(design.shape[1])
    for _ in range(30):
        mean = special.expit(design @ coef)
        coef += np.linalg.solve((design.T * mean * (1 - mean)) @ design, design.T @ (y - mean))
    return coef


def violation(gradient, coef, l1, l2=0.0):
    """How far each column is from its optimality condition."""
    active = np.abs(gradient - l2 * coef - l1 * np.sign(coef))
    return np.where(coef == 0, np.maximum(np.abs(gradient) - l1, 0), active)


def kkt(
    path,
    X,
    y,
    family="gaussian",
    l1_ratio=1.0,
    weights=None,
    penalty_factor=1.0,
    standardize=True,
    intercept=True,
):
    """The largest violation at each lambda, as a share of it, from the coefficients alone."""
    X = X.toarray() if sparse.issparse(X) else X
    share = np.ones(len(y)) / len(y) if weights is None else weights / weights.sum()
    scale, unit = np.ones(X.shape[1]), 1.0
    if standardize:
        scale = np.sqrt(share @ (X - share @ X) ** 2)
        unit = np.sqrt(share @ (y - share @ y) ** 2) if family == "gaussian" else 1.0
    index = path.coef @ X.T + path.intercept[:, None]
    residuals = (y - (index if family == "gaussian" else special.expit(index))) * share
    level = path.lambdas[:, None] * penalty_factor
    gaps = violation(
        residuals @ (X - share @ X if intercept else X),
        path.coef,
        level * l1_ratio * scale,
        level * (1 - l1_ratio) * scale**2 / unit,
    )
    worst = (gaps[:, scale > 1e-12] / scale[scale > 1e-12]).max(axis=1)
    return np.maximum(worst, np.abs(residuals.sum(axis=1)) * intercept) / path.lambdas

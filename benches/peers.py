"""For each kind of workload, a Python peer's call to time, on the input that it likes best."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

Call = Callable[[], Any]
THREADS = 2


def by_columns(X: Any) -> Any:
    from scipy import sparse

    return np.asfortranarray(X) if isinstance(X, np.ndarray) else sparse.csc_matrix(X)


def path(tool: str, X: Any, y: Any, lambdas: Any, weights: Any = None, **options: Any) -> Call:
    if tool == "numpy":
        return lambda: X.T @ X
    if tool == "lars":
        from sklearn.linear_model import lars_path

        gram, steps = "auto" if len(X) > X.shape[1] else None, 10 * min(X.shape)
        return lambda: lars_path(
            X, y - y.mean(), Gram=gram, alpha_min=lambdas[-1], method="lasso", max_iter=steps
        )
    import adelie

    x = by_columns(X)
    loss = adelie.glm.gaussian if options["family"] == "gaussian" else adelie.glm.binomial
    matrix = adelie.matrix.dense if isinstance(X, np.ndarray) else adelie.matrix.sparse
    return lambda: adelie.grpnet(
        matrix(x, n_threads=THREADS),
        loss(y, weights=weights),
        alpha=options["l1_ratio"],
        lmda_path=lambdas,
        early_exit=False,
        progress_bar=False,
        n_threads=THREADS,
    )


def coefficients(tool: str, result: Any, inputs: dict[str, Any]) -> Any:
    """One row for each lambda: the intercept, then the slopes."""
    if tool == "adelie":
        return np.column_stack([result.intercepts, result.betas.toarray()])
    (knots, _, coef), lambdas = result, inputs["lambdas"]
    slopes = np.array([np.interp(-lambdas, -knots, row) for row in coef]).T
    return np.column_stack([np.full(len(lambdas), inputs["y"].mean()), slopes])


def fit(tool: str, X: Any, y: Any, lambdas: Any, weights: Any = None, **options: Any) -> Call:
    """One penalty, the last."""
    if tool != "sklearn":
        return path(tool, X, y, lambdas[-1:], weights, **options)
    from sklearn.linear_model import ElasticNet, LogisticRegression, Ridge

    penalty, ratio = float(lambdas[-1]), options["l1_ratio"]
    if options["family"] == "binomial":
        model = LogisticRegression(C=1 / (len(y) * penalty), l1_ratio=1, solver="liblinear")
        return partial(model.fit, X, y, weights)
    if ratio == 0:
        return partial(Ridge(len(y) * penalty).fit, X, y, weights)
    return partial(ElasticNet(penalty, l1_ratio=ratio).fit, by_columns(X), y, weights)


def predict(tool: str, **inputs: Any) -> Call:
    return partial(fit(tool, **inputs)().predict, inputs["X"])


def validation(tool: str, X: Any, y: Any, lambdas: Any, l1_ratio: float, **_: Any) -> Call:
    from sklearn.linear_model import ElasticNetCV

    return partial(ElasticNetCV(l1_ratio=l1_ratio, alphas=lambdas, cv=10).fit, X, y)


def ridge(tool: str, X: Any, y: Any, **_: Any) -> Call:
    from sklearn.linear_model import RidgeCV

    return partial(RidgeCV(alphas=len(y) * np.geomspace(1e2, 1e-4, 100)).fit, X, y)


def plugin(tool: str, X: Any, y: Any, **_: Any) -> Call:
    import hdmpy

    return partial(hdmpy.rlasso, X, y)


def double_selection(tool: str, X: Any, y: Any, d: Any, **_: Any) -> Call:
    import hdmpy

    return partial(hdmpy.rlassoEffect, X, y, d, method="double selection")


def plan(tool: str, frame: Any, **_: Any) -> Call:
    from sklearn.linear_model import LassoCV

    X, y = frame.drop(columns="literacy"), frame["literacy"].to_numpy()
    x = ((X - X.mean()) / X.std()).to_numpy()
    return lambda: [LassoCV().fit(x, y) for _ in X.columns]


def regression(tool: str, frame: Any, peer_formula: str, **options: Any) -> Call:
    import pyfixest

    vcov = {"CRV1": options["cluster"]} if "cluster" in options else "hetero"

    def estimate() -> Any:
        result = pyfixest.feols(peer_formula, frame, vcov=vcov)
        with contextlib.redirect_stdout(io.StringIO()):
            return result.summary() if options.get("summary") else result.se()

    return estimate

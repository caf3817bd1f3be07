"""What is timed: each workload's data, its peers, and the speed-up that is aimed at."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
Arrays = dict[str, Any]


@dataclass(frozen=True)
class Workload:
    name: str
    #: The function of `contenders.py` and `contenders.R` that runs it.
    kind: str
    make: Callable[[], Arrays]
    peers: tuple[str, ...]
    #: The fastest peer's time over ours. NumPy's `X.T @ X`, where listed, is a floor and no peer.
    target: float
    options: dict[str, Any] = field(default_factory=dict)


def _outcome(index: Any, rng: np.random.Generator, logit: bool) -> Any:
    """The signal has three times the variance of the noise."""
    noise = (
        rng.logistic(scale=3**0.5 / np.pi, size=len(index))
        if logit
        else rng.standard_normal(len(index))
    )
    y = index - index.mean() + noise * index.std() / 3**0.5
    return (y > 0).astype(float) if logit else y


def _standardized(x: Any) -> Any:
    return np.ascontiguousarray((x - x.mean(axis=0)) / x.std(axis=0))


def simulated(n: int, p: int, rho: float, k: int, *, logit: bool = False) -> Arrays:
    """Normal columns with equal correlation `rho`, of which `k` have normal coefficients."""
    rng = np.random.default_rng(0)
    x = _standardized(
        (1 - rho) ** 0.5 * rng.standard_normal((n, p)) + rho**0.5 * rng.standard_normal((n, 1))
    )
    return {"X": x, "y": _outcome(x[:, :k] @ rng.standard_normal(k), rng, logit)}


def scattered(n: int, p: int, density: float, k: int, *, logit: bool = False) -> Arrays:
    rng = np.random.default_rng(0)
    size = int(n * p * density)
    x = sparse.csc_array(
        (
            rng.standard_normal(size),
            (
                rng.integers(n, size=size, dtype=np.int32),
                rng.integers(p, size=size, dtype=np.int32),
            ),
        ),
        shape=(n, p),
    )
    return {"X": x, "y": _outcome(x[:, :k] @ rng.choice([-1.0, 1.0], k), rng, logit)}


def public(name: str, outcome: str, columns: int | None = None) -> Arrays:
    frame = pd.read_csv(DATA / name)
    y = frame.pop(outcome)
    x = _standardized(frame.to_numpy(float)[:, :columns])
    return {
        "X": x,
        "y": y.to_numpy(float) if y.dtype.kind in "fi" else (y == "Yes").to_numpy(float),
    }


def weak_effects() -> Arrays:
    """Twenty equal effects that are each hard to see, which leaves many subsets nearly as good."""
    x = simulated(1000, 40, 0.5, 20)["X"]
    return {
        "X": x,
        "y": 0.1 * x[:, :20].sum(axis=1) + np.random.default_rng(1).standard_normal(1000),
    }


def confounded(n: int, p: int) -> Arrays:
    """Toeplitz correlation 0.5, coefficients 1/j^2, and R-squared 0.5 in both equations."""
    rng = np.random.default_rng(0)
    lags = np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
    x = rng.standard_normal((n, p)) @ np.linalg.cholesky(0.5**lags).T
    index = x @ (1 / np.arange(1, p + 1) ** 2)
    d = index / index.std() + rng.standard_normal(n)
    return {"X": x, "d": d, "y": 0.5 * d + index / index.std() + rng.standard_normal(n)}


def pilot() -> Arrays:
    frame = pd.read_csv(DATA / "emerge.csv").drop(columns=["strata", "enumerator"])
    return {"frame": frame}


def census() -> Arrays:
    frame = pd.read_csv(DATA / "ak91.csv.gz")
    return {"frame": frame.assign(x=np.random.default_rng(0).standard_normal(len(frame)))}


TINY, TALL = partial(simulated, 120, 100, 0, 5), partial(simulated, 100_000, 200, 0.5, 20)
SQUARE = partial(simulated, 2000, 1000, 0.5, 50)
RIBOFLAVIN, DIABETES = (
    partial(public, "riboflavin.csv.gz", "y"),
    partial(public, "diabetes64.csv.gz", "y"),
)
DESCENT = ("glmnet", "adelie")
EXACT = (*DESCENT, "lars")
THREE = "lwage ~ 1 | yob + sob | educ ~ C(qob)"


def path(
    name: str,
    make: Callable[[], Arrays],
    share: float,
    target: float,
    peers: tuple[str, ...] = DESCENT,
    **options: Any,
) -> Workload:
    return Workload(
        f"path: {name}",
        "path",
        make,
        peers,
        target,
        {"share": share, "l1_ratio": 1.0, "family": "gaussian"} | options,
    )


def logit(name: str, make: Callable[[], Arrays], share: float) -> Workload:
    return path(f"logit {name}", make, share, 2, family="binomial")


def fit(n: int, p: int, rho: float, share: float, form: str, family: str = "gaussian") -> Workload:
    logit = family == "binomial"
    name = f"one {'logit ' * logit}fit: {n:,} x {p:,}, rho {rho}, {form}"
    options = {"share": share, "l1_ratio": 1.0, "family": family, "form": form}
    make = partial(simulated, n, p, rho, min(p, 20), logit=logit)
    return Workload(name, "fit", make, ("glmnet",) if logit else ("glmnet", "sklearn"), 2, options)


def validation(
    name: str,
    make: Callable[[], Arrays],
    share: float,
    target: float,
    peers: tuple[str, ...] = ("glmnet", "sklearn"),
) -> Workload:
    return Workload(
        f"10-fold CV: {name}", "validation", make, peers, target, {"share": share, "l1_ratio": 1.0}
    )


def regression(
    name: str,
    formula: str,
    target: float,
    peers: tuple[str, ...] = ("pyfixest", "fixest"),
    **options: Any,
) -> Workload:
    return Workload(
        f"AK91: {name}",
        "regression",
        census,
        peers,
        target,
        {"formula": formula, "peer_formula": formula} | options,
    )


WORKLOADS = [
    path("tiny, 120 x 100", TINY, 1e-3, 6, EXACT),
    path("tall, 100,000 x 200", TALL, 1e-3, 1 / 1.15, ("numpy", *EXACT)),
    path("square, 2,000 x 1,000", SQUARE, 1e-3, 3, EXACT),
    path("wide, 500 x 20,000", partial(simulated, 500, 20_000, 0.2, 20), 1e-2, 4),
    path("sparse, 10,000 x 50,000", partial(scattered, 10_000, 50_000, 0.002, 100), 5e-2, 2),
    path("riboflavin", RIBOFLAVIN, 1e-2, 4, EXACT),
    path("diabetes64", DIABETES, 1e-3, 10, EXACT),
    logit("5,000 x 500", partial(simulated, 5000, 500, 0.3, 20, logit=True), 1e-2),
    logit("300 x 10,000", partial(simulated, 300, 10_000, 0.2, 10, logit=True), 5e-2),
    logit("caravan", partial(public, "caravan.csv.gz", "Purchase"), 1e-2),
    path("other, 50 x 5", partial(simulated, 50, 5, 0.3, 2), 1e-3, 2, EXACT),
    path("other, 300 x 5,000, rho 0.9", partial(simulated, 300, 5000, 0.9, 15), 1e-2, 2),
    path("other, 3,000 x 6,000", partial(simulated, 3000, 6000, 0.1, 40), 3e-2, 2),
    path("other, 100 x 200,000", partial(simulated, 100, 200_000, 0, 5), 5e-2, 2),
    path(
        "other, 2,000,000 x 10",
        partial(simulated, 2_000_000, 10, 0.3, 5),
        1e-3,
        2,
        ("numpy", *EXACT),
    ),
    path(
        "other, elastic net 1,000 x 400",
        partial(simulated, 1000, 400, 0.6, 30),
        1e-3,
        2,
        l1_ratio=0.5,
    ),
    path(
        "other, elastic net 200 x 8,000",
        partial(simulated, 200, 8000, 0.3, 20),
        1e-2,
        2,
        l1_ratio=0.3,
    ),
    path("other, sparse 200,000 x 2,000", partial(scattered, 200_000, 2000, 0.005, 50), 1e-2, 2),
    logit("other, 100,000 x 40", partial(simulated, 100_000, 40, 0.5, 10, logit=True), 1e-3),
    logit(
        "other, sparse 20,000 x 20,000",
        partial(scattered, 20_000, 20_000, 0.003, 100, logit=True),
        1e-1,
    ),
    fit(50, 5, 0.3, 0.05, "C order"),
    fit(50, 5, 0.3, 0.05, "formula"),
    fit(500, 50, 0.5, 0.05, "scikit-learn"),
    fit(500, 50, 0.5, 0.05, "pandas"),
    fit(20_000, 100, 0.9, 0.05, "polars"),
    fit(20_000, 100, 0, 0.05, "formula"),
    fit(1000, 1000, 0.5, 0.005, "Fortran order"),
    fit(200, 10_000, 0.7, 0.05, "pandas"),
    fit(1_000_000, 10, 0.3, 0.05, "float32"),
    fit(20_000, 100, 0.5, 0.1, "C order", "binomial"),
    validation("tiny", TINY, 1e-3, 25),
    validation("tall", TALL, 1e-3, 40),
    validation("square", SQUARE, 1e-3, 8),
    validation("riboflavin", RIBOFLAVIN, 1e-2, 12, ("glmnet",)),
    Workload("ridge, leave-one-out: tall", "ridge", TALL, ("sklearn",), 20),
    Workload("ridge, leave-one-out: square", "ridge", SQUARE, ("sklearn",), 8),
    Workload(
        "best subset: diabetes64, 40 columns", "subsets", partial(DIABETES, 40), ("leaps",), 730
    ),
    Workload("best subset: 1,000 x 40, weak effects", "subsets", weak_effects, ("leaps",), 730),
    Workload("best subset: diabetes64, 50 columns", "subsets", partial(DIABETES, 50), (), 0),
    Workload("best subset: diabetes64, all 64", "subsets", DIABETES, (), 0),
    Workload(
        "best subset: diabetes64, BIC winner", "subsets", DIABETES, (), 0, {"all_sizes": False}
    ),
    Workload("stability selection: riboflavin", "stability", RIBOFLAVIN, ("stabs",), 20),
    Workload(
        "double selection: 5,000 x 500",
        "double_selection",
        partial(confounded, 5000, 500),
        ("hdmpy",),
        15,
    ),
    Workload(
        "double selection: 100 x 200",
        "double_selection",
        partial(confounded, 100, 200),
        ("hdmpy",),
        100,
    ),
    Workload("trial plan: emerge, against a LassoCV per covariate", "plan", pilot, ("sklearn",), 1),
    regression("OLS", "lwage ~ educ | yob + sob", 2),
    regression("2SLS, 3 instruments", THREE, 2),
    regression(
        "2SLS, 30 instruments", "lwage ~ 1 | yob + sob | educ ~ C(qob):C(yob)", 10, ("fixest",)
    ),
    regression(
        "lasso IV, against 3 instruments",
        "lwage ~ 1 | yob^sob | educ ~ lasso(C(qob)*C(yob)*C(sob))",
        1,
        ("pyfixest",),
        peer_formula=THREE,
    ),
    regression(
        "the same with a continuous control",
        "lwage ~ x | yob^sob | educ ~ lasso(C(qob)*C(yob)*C(sob))",
        0.1,
        ("pyfixest",),
        peer_formula=THREE,
    ),
]

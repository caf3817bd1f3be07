"""The data that the benchmarks run on: simulated, or public and read from `../shared/data`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
Arrays = dict[str, Any]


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


def weighted(n: int, p: int, rho: float, k: int, *, logit: bool = False) -> Arrays:
    weights = np.random.default_rng(1).exponential(size=n)
    return simulated(n, p, rho, k, logit=logit) | {"weights": weights / weights.mean()}


def dummies(n: int, factors: int, levels: int, *, logit: bool = False) -> Arrays:
    """Every level of each factor, of which one in ten has an effect."""
    rng = np.random.default_rng(0)
    codes, p = rng.integers(levels, size=(n, factors), dtype=np.int32), factors * levels
    columns = (codes + levels * np.arange(factors, dtype=np.int32)).ravel()
    starts = np.arange(0, codes.size + 1, factors, dtype=np.int32)
    x = sparse.csr_array((np.ones(codes.size), columns, starts), shape=(n, p)).tocsc()
    effects = rng.standard_normal(p) * (np.arange(p) % 10 == 0)
    return {"X": x, "codes": codes, "y": _outcome(x @ effects, rng, logit)}


def panel(n: int, controls: int) -> Arrays:
    """An endogenous d with three instruments, and factors of n/20 and of 12 levels."""
    rng = np.random.default_rng(0)
    names = [*(f"x{j}" for j in range(controls)), "z0", "z1", "z2"]
    frame = pd.DataFrame(rng.standard_normal((n, len(names))), columns=names)
    unit, time, shock = rng.integers(n // 20, size=n), rng.integers(12, size=n), rng.normal(size=n)
    d = frame["z0"] + frame["z1"] + frame["x0"] + shock
    y = d + frame["x0"] + np.sin(unit) + 0.1 * time + shock + rng.normal(size=n)
    return {"frame": frame.assign(y=y, d=d, unit=unit, time=time)}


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

"""Pilots with known truths, and trials simulated without the package."""

import numpy as np
import pandas as pd
from scipy import stats


def pilot(seed, n=300, coef=(1.0, 0.5, 0.0, 0.0), rho=0.0):
    """Columns x0, x1, ... with equal correlation `rho`, and errors of variance one."""
    rng, p = np.random.default_rng(seed), len(coef)
    x = (1 - rho) ** 0.5 * rng.normal(size=(n, p)) + rho**0.5 * rng.normal(size=(n, 1))
    frame = pd.DataFrame(x, columns=[f"x{j}" for j in range(p)])
    return frame.assign(y=x @ np.array(coef) + rng.normal(size=n))


def villages(seed, clusters=60, size=12):
    """The variance is 0.2 between clusters, half of it from `w`, and 0.8 within, half from `x`."""
    rng, village = np.random.default_rng(seed), np.repeat(np.arange(clusters), size)
    w, u, idle = rng.normal(size=(3, clusters))[:, village]
    x, e, noise = rng.normal(size=(3, len(village)))
    y = 0.1**0.5 * (w + u) + 0.4**0.5 * (x + e)
    return pd.DataFrame({"y": y, "x": x, "w": w, "noise": noise, "idle": idle, "village": village})


def rejects(y, columns, alpha=0.05):
    """By replicate, whether least squares finds the first of `columns` significant."""
    x = np.stack(np.broadcast_arrays(*columns, np.ones(y.shape)), axis=2)
    inverse = np.linalg.inv(x.transpose(0, 2, 1) @ x)
    coef = inverse @ (x.transpose(0, 2, 1) @ y[:, :, None])
    df = x.shape[1] - x.shape[2]
    variance = np.sum((y - (x @ coef)[:, :, 0]) ** 2, axis=1) / df
    return np.abs(coef[:, 0, 0]) / np.sqrt(variance * inverse[:, 0, 0]) > stats.t.isf(alpha / 2, df)


def assignment(units, treated=0.5):
    return (np.arange(units) < round(units * treated)).astype(float)


def village_power(effect, clusters, size, reps=4000):
    """A trial in the population of `villages` that adjusts for `x` and `w`, on cluster means."""
    rng, d = np.random.default_rng(1), assignment(clusters)
    w, u = rng.normal(size=(2, reps, clusters))
    x, e = rng.normal(size=(2, reps, clusters, size))
    x_in, e_in = x - x.mean(2, keepdims=True), e - e.mean(2, keepdims=True)
    slope = 0.4**0.5 * (1 + (x_in * e_in).sum((1, 2)) / (x_in**2).sum((1, 2)))
    y = effect * d + 0.1**0.5 * (w + u) + 0.4**0.5 * (x + e).mean(2)
    return rejects(y - slope[:, None] * x.mean(2), [d, w]).mean()

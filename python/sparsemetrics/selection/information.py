"""Choosing a penalty by an information criterion."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ..algebra.basis import Basis
from ..algebra.within import Within
from ..data.block import Floats
from ..data.checks import check_size, warn
from .criteria import LABELS, Criteria
from .engine import Choice, Fits, Grid, Task
from .search import search


@dataclass(frozen=True, eq=False)
class CriterionCurve:
    name: str
    lambdas: Floats
    #: NaN where the model is too large for the criterion.
    values: Floats
    #: The degrees of freedom of each fit, without the intercept or fixed effects.
    df: Floats
    #: The least value, turned so that smaller is better.
    loss: float


def by_criterion(task: Task, name: str) -> Choice:
    n, objective = task.nobs, task.objective
    kept = int(np.count_nonzero(objective.factors == 0))
    variance = full_variance(task) if name == "cp" and not objective.logit else math.nan
    shape = Criteria(n, task.penalized, 1.0, task.absorbed + kept, variance, objective.logit)
    name = shape.resolve(name)
    cap = kept + shape.cap

    def evaluate(grid: Grid) -> tuple[Fits, Floats, tuple[Floats, Floats, Floats, bool]]:
        capped = shape.crowded and objective.l1_ratio > 0
        fits = task.path(grid, max_size=cap if capped else None, refit=True)
        criteria = replace(shape, total=n * task.total_deviance(fits), base=task.absorbed)
        df = degrees_of_freedom(task, fits)
        arguments = (name, n * fits.deviance, task.absorbed + df)
        loss = np.where(df <= cap + 1e-6, criteria.loss(*arguments), np.nan)
        values = np.where(np.isnan(loss), np.nan, criteria.value(*arguments))
        return fits, loss, (loss, values, df, len(df) < grid.count + grid.extra)

    fits, best, (loss, values, df, cut) = search(Grid(), evaluate)
    notes = []
    beyond = df[best + 1 :]
    stopped = cut or bool((beyond > cap).any())
    if shape.crowded and stopped and not ((beyond > df[best]) & (beyond <= cap)).any():
        notes.append(
            warn(
                f"{LABELS[name]} chose the largest model that it is allowed with so few rows "
                f"({shape.cap} variables, half the rows), and may overfit. "
                'Try penalty="ebic", "plugin" or "cv".'
            )
        )
    curve = CriterionCurve(name, fits.lambdas, values, df, float(loss[best]))
    return Choice(fits, best, LABELS[name], objective.l1_ratio, curve, notes)


def full_variance(task: Task) -> float:
    """The error variance of least squares on every column, or NaN if no residual is left."""
    columns = np.flatnonzero(task.objective.factors < np.inf)
    n = task.nobs
    if len(columns) + task.absorbed >= n:
        return math.nan
    basis = Basis.of(task.within, task.x if len(columns) == task.x.width else task.chosen(columns))
    residuals = basis.split(task.y[:, None])[1]
    return float(n * np.sum(residuals**2)) / (n - task.absorbed - len(basis.kept))


def degrees_of_freedom(task: Task, fits: Fits) -> Floats:
    """The trace of each fit's hat matrix: for a lasso its size, and with a ridge term, less."""
    active = fits.values != 0
    if len(fits.trace):
        return fits.trace
    if task.objective.l1_ratio == 1:
        return np.asarray(active.sum(axis=1), dtype=np.float64)
    check_size(
        "The degrees of freedom of these fits",
        task.within.rows,
        len(fits.support),
        "use cross-validation",
    )
    gram = None if fits.normal is None else fits.normal[0]
    x = task.chosen(fits.support).dense() if gram is None else gram
    whitened = task.within.whiten(x).values if gram is None and not task.objective.logit else x
    if gram is None and not task.objective.logit and len(fits.support) <= len(x):
        gram = whitened.T @ whitened
    traces = np.zeros(len(active))
    for m, used in enumerate(active):
        ridge = fits.lambdas[m] * fits.columns.ridge[used]
        if gram is not None:
            traces[m] = _trace(gram[np.ix_(used, used)], ridge)
        elif task.objective.logit:
            traces[m] = _trace_of_rows(_curved(task, x, fits, m)[:, used], ridge)
        else:
            traces[m] = _trace_of_rows(whitened[:, used], ridge)
    return traces


def _curved(task: Task, x: Floats, fits: Fits, m: int) -> Floats:
    """The columns weighted by the curvature of the logit loss at fit `m`."""
    odds = np.exp(-np.abs(x @ fits.values[m] + fits.intercept[m]))
    curvature = task.within.share * odds / (1 + odds) ** 2
    within = Within(curvature, task.within.intercept, (), task.within.threads)
    return within.whiten(x).values * math.sqrt(curvature.sum())


def _trace_of_rows(rows: Floats, ridge: Floats) -> float:
    if len(ridge) <= len(rows):
        return _trace(rows.T @ rows, ridge)
    # With more columns than rows, the same trace comes from the rows' products.
    free = np.linalg.qr(rows[:, ridge == 0])[0]
    scaled = rows[:, ridge > 0] / np.sqrt(ridge[ridge > 0])
    scaled -= free @ (free.T @ scaled)
    products = scaled @ scaled.T
    if products.trace() < 1e9:
        return int(free.shape[1]) + _trace(products, np.ones(len(rows)))
    # Beside columns so large, the products have lost the small ones.
    values = np.linalg.svd(scaled, compute_uv=False) ** 2
    return int(free.shape[1]) + float(np.sum(values / (1 + values)))


def _trace(gram: Floats, ridge: Floats) -> float:
    """The trace of `gram (gram + diag(ridge))^-1`."""
    penalized = ridge > 0
    inverse = np.linalg.solve(gram + np.diag(ridge), np.diag(ridge)[:, penalized])
    return len(ridge) - float(np.trace(inverse[penalized]))

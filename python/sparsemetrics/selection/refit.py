"""The unpenalised fit on the columns that a selector has chosen."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .. import _core
from ..algebra.basis import Basis
from ..data.block import Floats, Indices
from ..data.checks import listing
from ..deferred import Deferred
from .engine import Choice, Fits, Grid, Task
from .linear import Layout, LinearFit, fixed_effects

#: Up to this many entries, a copy of the chosen columns is kept until the refit is read.
_CHEAP_COPY = 1_000_000
#: Normal equations with no more variance inflation than this lose at most about four digits.
_SAFE_INFLATION = 1e4


def linear_fit(
    method: str, layout: Layout, task: Task, columns: Indices, values: Floats, intercept: float
) -> LinearFit:
    """`task` holds all columns, or only `columns`."""
    used = values != 0
    if not task.within.effects:
        return LinearFit(method, layout, columns[used], values[used], intercept)
    x = task.x if task.x.width == len(columns) else task.chosen(columns)
    return LinearFit(
        method,
        layout,
        columns[used],
        values[used],
        0.0,
        fixed_effects(task.within, x, values, task.y),
    )


def deferred_refit(layout: Layout, task: Task, choice: Choice) -> Deferred[LinearFit]:
    fits, position = choice.fits, choice.position
    active = fits.support[fits.values[position] != 0]
    kept = (task.objective.factors == 0).nonzero()[0]
    # QR can tell apart unpenalised columns that were too nearly collinear for the solver.
    columns = np.union1d(active, kept) if len(kept) else active
    method = "Post-selection logit" if task.objective.logit else "Post-selection least squares"
    within, size = task.within, len(columns)
    if choice.l1_ratio == 0:
        return _refusal(
            "A ridge selects nothing, so it has no refit. Use ols() for the unpenalised fit."
        )
    if len(active) + within.lead > within.rows:
        return _refusal(
            f"{len(active):,} columns are selected, too many to refit on {within.rows:,} rows."
        )
    large = within.rows * size > _CHEAP_COPY and size == len(active)
    if large and (solved := _from_normal(fits, position, within.threads)):
        fit = linear_fit(method, layout, task, columns, *solved)
        return Deferred(lambda: fit)
    chosen = Task(
        task.chosen(columns),
        task.y.copy(),
        within,
        task.objective._replace(factors=np.ones(size), l1_ratio=1.0),
    )
    return Deferred(lambda: refit(method, layout, chosen, columns))


def refit(method: str, layout: Layout, task: Task, columns: Indices) -> LinearFit:
    """The fit on all of the task's columns, which are `columns` of the layout."""
    if task.objective.logit:
        fits = task.path(Grid(np.zeros(1)))
        values, intercept = np.zeros(len(columns)), float(fits.intercept[0])
        values[fits.support] = fits.values[0]
    else:
        values, intercept = Basis.of(task.within, task.x).regress(task.y, len(columns))
    fit = linear_fit(method, layout, task, columns, values, intercept)
    dropped = [task.x.names[j] for j in np.flatnonzero(values == 0).tolist()]
    return (
        replace(fit, notes=[f"Left at 0, being explained by other columns: {listing(dropped)}."])
        if dropped
        else fit
    )


def residuals_from(task: Task, training: Task, columns: Indices) -> Floats:
    """In every row of `task`, what least squares on the training rows leaves."""
    coef, intercept = Basis.of(training.within, training.chosen(columns)).regress(
        training.y, len(columns)
    )
    left = task.y - task.chosen(columns).times(coef) - intercept
    return (
        task.within.whiten(left[:, None]).values[:, 0] / task.within.root
        if task.within.effects
        else left
    )


def _from_normal(fits: Fits, position: int, threads: int) -> tuple[Floats, float] | None:
    """The refit from the cross-products at hand, unless that would lose digits."""
    if fits.normal is None:
        return None
    used = np.flatnonzero(fits.values[position])
    gram, products, means = fits.normal
    gram = gram[np.ix_(used, used)]
    inverse, kept = _core.factor_gram(gram, np.zeros(len(used)), threads)
    if (
        len(kept) < len(used)
        or np.max(np.sum(inverse**2, axis=0) * gram.diagonal()) > _SAFE_INFLATION
    ):
        return None
    values = inverse.T @ (inverse @ products[used])
    return values, float(means[-1] - means[used] @ values)


def _refusal(reason: str) -> Deferred[LinearFit]:
    def refuse() -> LinearFit:
        raise ValueError(reason)

    return Deferred(refuse)

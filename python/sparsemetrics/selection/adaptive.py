"""The adaptive lasso (Zou 2006), whose penalty on a column is inverse to a first estimate."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .engine import Grid, Task


def adapt(task: Task) -> Task:
    """The task with each penalty factor divided by the size of a standardised ridge coefficient.

    The ridge's penalty, p / 4n, vanishes fast enough for it to act as the unpenalised fit when n is
    large, and unlike that fit it exists when p exceeds n or the classes are separated.
    """
    factors = task.objective.factors
    spread = (
        1.0
        if task.objective.logit
        else float(np.linalg.norm(task.within.whiten(task.y[:, None]).values))
    )
    even = np.where((factors > 0) & (factors < np.inf), 1.0, factors)
    first = replace(task, y=task.y / (spread or 1.0)).changed(
        factors=even, l1_ratio=0.0, standardize=True
    )
    ridge = first.path(Grid(np.array([max(task.penalized, 1) / (4 * task.nobs)])))
    sizes = np.zeros(len(factors))
    sizes[ridge.support] = np.abs(ridge.values[0]) * (
        ridge.columns.sd if task.objective.standardize else 1
    )
    adapted = np.divide(factors, sizes, out=np.full(len(factors), np.inf), where=sizes > 0)
    return task.changed(factors=np.where(factors == 0, 0.0, adapted))

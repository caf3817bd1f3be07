"""The search along a grid of penalties that cross-validation and the criteria share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ..data.block import Floats
from .engine import Fits, Grid

T = TypeVar("T")

#: A last step that gains less than this share of the whole range of the loss has nothing beyond it.
_FLAT = 1e-7
#: A grid is extended until it spans this many powers of ten, and at the least by half as many.
_DECADES = 8
#: The first of those limits, once a grid has fallen short of columns in small units.
_MOST_DECADES = 40


def search(grid: Grid, evaluate: Callable[[Grid], tuple[Fits, Floats, T]]) -> tuple[Fits, int, T]:
    """The fits, the position of the least loss, and the rest of what `evaluate` gave.

    A default grid is extended while its best point is its last, or while it has not reached a
    column that plainly belongs. Ties go to the larger penalty.
    """
    most = _DECADES
    while True:
        fits, loss, rest = evaluate(grid)
        usable = loss[np.isfinite(loss)]
        if not len(usable):
            raise ValueError(
                "No penalty on the grid has a finite score. There may be too few rows, or a logit "
                "may select columns that separate the classes, which leaves it no refit."
            )
        best = int(np.argmin(np.where(np.isfinite(loss), loss, np.inf)))
        last = grid.count + grid.extra - 1
        if grid.given is not None or len(loss) <= last or len(usable) < 2:
            return fits, best, rest
        decades = np.log10(fits.lambdas[0] / fits.lambdas[-1])
        added = np.log10(fits.lambdas[grid.count - 1] / fits.lambdas[-1])
        room = 0
        if fits.holds_back:
            most, room = _MOST_DECADES, _MOST_DECADES - decades
        if best == last and usable[-2] - usable[-1] > _FLAT * np.ptp(usable):
            room = max(most - decades, _DECADES / 2 - added)
        if room < 0.1:
            return fits, best, rest
        grid = grid._replace(extra=grid.extra + max(round(last * min(2, room) / decades), 1))

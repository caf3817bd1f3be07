"""How a pilot's variance divides between and within its clusters, by analysis of variance."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..algebra.basis import Basis
from ..data.block import Floats, Indices
from ..data.factor import Factor
from ..selection.engine import Task
from ..selection.folds import coarsest

#: A column with no more than this share of its variance within clusters is of cluster level.
_CONSTANT = 1e-12


class Squares(NamedTuple):
    """Mean squares."""

    between: float
    within: float


@dataclass(frozen=True)
class Clustering:
    task: Task
    factor: Factor
    #: Each row's weight, with a mean of one, and their sum in each cluster.
    weights: Floats
    sizes: Floats
    df_between: int
    df_within: int

    @staticmethod
    def of(task: Task) -> Clustering | None:
        """None unless the pilot has variation both between and within clusters to measure."""
        factor, within = coarsest(task.clusters), task.within
        if factor is None or any(effect.nested_in(factor) for effect in within.effects):
            return None
        strata = max((e.count for e in within.effects if factor.nested_in(e)), default=1)
        if factor.count in (strata, within.rows):
            return None
        weights = within.share * within.rows
        df = factor.count - strata, within.rows - factor.count
        return Clustering(task, factor, weights, factor.sums(weights), *df)

    @property
    def size(self) -> float:
        """The multiple of the variance between clusters that their mean square holds."""
        rows = len(self.weights)
        return float(rows - self.sizes @ self.sizes / rows) / (self.factor.count - 1)

    def squares(self, residuals: Floats) -> Squares:
        means = self.factor.sums(self.weights * residuals) / self.sizes
        left = residuals - means[self.factor.codes]
        return Squares(
            float(self.sizes @ means**2) / self.df_between,
            float(self.weights @ left**2) / self.df_within,
        )

    def _squares_of(self, column: Floats) -> Squares:
        within = self.task.within
        return self.squares(within.whiten(column[:, None]).values[:, 0] / within.root)

    def _correlation(self, squares: Squares, quantile: float = 1.0) -> float:
        excess = squares.between / quantile - squares.within
        return excess / (excess + self.size * squares.within) if excess > 0 else 0.0

    def icc(self) -> float:
        """The outcome's intracluster correlation."""
        return self._correlation(self._squares_of(self.task.y))

    def interval(self) -> tuple[float, float]:
        """A 95% interval for `icc`, which is exact for normal outcomes in equal clusters."""
        from scipy.special import fdtri

        squares = self._squares_of(self.task.y)
        low, high = fdtri(self.df_between, self.df_within, [0.975, 0.025]).tolist()
        return self._correlation(squares, low), self._correlation(squares, high)

    def _columns(self, columns: Indices) -> list[Squares]:
        return [self._squares_of(self.task.x.take([j]).dense()[:, 0]) for j in columns.tolist()]

    def level(self, columns: Indices) -> Indices:
        """Those of the columns that are constant within clusters."""
        return columns[[s.within <= _CONSTANT * s.between for s in self._columns(columns)]]

    def inflation(self, columns: Indices, offered: Indices) -> float:
        """The most by which clustering multiplies what an offered column explains by chance.

        It is Moulton's factor. Covariates may raise or lower the errors' correlation, so the
        larger of those with none and with all `columns` counts.
        """
        task = self.task
        left = Basis.of(task.within, task.chosen(columns)).residual(task.y) / task.within.root
        errors = max(self.icc(), self._correlation(self.squares(left)))
        regressors = max(map(self._correlation, self._columns(offered)), default=0.0)
        return 1 + (float(np.average(self.sizes, weights=self.sizes)) - 1) * errors * regressors
